"""Measure the errors of values and gradients on the GPU, against the CPU at a tight tolerance.

All pairs of a batch share the scheme of its hardest path, so each batch is of one family and size.

Usage: python -m benchmarks.solver.cuda_accuracy [SEED [STATIC_KERNEL ...]]
"""

import itertools
import sys
import warnings

import numpy as np

from sksig import signature_kernel
from sksig._solver import PROFILE_NAMES, UnsolvableError
from sksig._solver.cuda import load_cupy
from sksig.kernels._gradients import compute_gram_gradients, make_plain_kernel
from support.families import FAMILIES

TOLERANCES = (1e-2, 1e-3, 1e-4, 1e-6, 1e-9)
POINT_COUNTS, CHANNEL_COUNTS, SCALES = (3, 12, 60, 300), (2, 4, 16), (0.01, 0.3, 1, 3)


def measure_errors(X, weights, **options):
    """Yield, for each tolerance, the errors of the values and the gradients as multiples of it."""
    options |= {"gamma": 1.0, "add_time": False, "n_jobs": None, "verbose": 0}
    cupy, cpu = load_cupy(), options | {"tol": 1e-11, "backend": "cpu"}
    exact = signature_kernel(X, **cpu)
    exact_gradient = compute_gram_gradients(make_plain_kernel(**cpu), X, None, weights, [True])[0]
    scale, X = np.sqrt(np.outer(exact.diagonal(), exact.diagonal())), cupy.asarray(X)
    for tol in TOLERANCES:
        gpu = options | {"tol": tol, "backend": "cuda"}
        error = np.abs((signature_kernel(X, **gpu).get() - exact) / scale).max()
        gradient = compute_gram_gradients(make_plain_kernel(**gpu), X, None, weights, [True])[0]
        gradient_error = (
            np.abs(gradient.get() - exact_gradient).max() / np.abs(exact_gradient).max()
        )
        yield error / tol, gradient_error / tol


def main(seed=0, *kernels, fraction=0.5):
    rng = np.random.default_rng(int(seed))
    print(f"{'maximum error over tol':>30}", *(f"{tol:7.0e}" for tol in TOLERANCES))
    for kernel in kernels or PROFILE_NAMES:
        errors, n_refused = [], 0
        cases = itertools.product(FAMILIES.values(), POINT_COUNTS, CHANNEL_COUNTS, SCALES)
        for family, n_points, n_channels, scale in cases:
            if rng.random() > fraction:
                continue
            X = np.stack([family(rng, n_points, n_channels) for _ in range(3)]) * scale
            X /= 3 if kernel == "polynomial" else 1  # its increments are about three times as long
            options = {"static_kernel": kernel, "normalize": bool(rng.integers(2))}
            try:
                errors.append(list(measure_errors(X, rng.standard_normal((3, 3)), **options)))
            except UnsolvableError:
                n_refused += 1
        for name, maxima in zip(("values", "gradients"), np.max(errors, axis=0).T, strict=True):
            print(f"{kernel:>20} {name:>9}", *(f"{error:7.2f}" for error in maxima))
        print(f"{len(errors):>21} batches, and {n_refused} refused", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* steps and .* channels")  # they are not transposed
    main(*sys.argv[1:])
