"""Time Gram matrices beside pysiglib, at an error of 1e-6 and on one thread each.

pysiglib gets hindsight: the cheapest method whose measured error is within 1e-6, and its best
batch size. sksig runs at its defaults.

Usage: python -m benchmarks.solver.gram [DIRECTORY]
With a directory of recordings (see recordings.py) it times
those, with the RBF kernel at the learned scale. Without one it times Brownian paths.
"""

import itertools
import sys

import numpy as np
import pysiglib
import torch
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, brownian
from benchmarks.solver.recordings import load_recordings
from sksig import signature_kernel

TOL = 1e-6
SHAPES = {10: (203, 187), 50: (43, 53), 200: (19, 21), 1000: (7, 11)}
CHANNELS = (1, 3, 16, 64)
HEADER = "steps channels kernel  ns/cell    error  pysiglib ns         method speed-up"
PEER_METHODS = (
    [{"dyadic_order": order} for order in range(3)],
    [{"method": "polynomial", "order": order} for order in range(2, 20)],
)


def time_peer(X, Y, kernel, measure_error):
    """Return pysiglib's best time over the methods that are accurate enough, and the method."""
    static = pysiglib.RBFKernel(1.0) if kernel == "rbf" else None
    best = (np.inf, "none reaches it")
    for methods in PEER_METHODS:
        for method in methods:
            options = {"static_kernel": static, **method}
            # Most methods already fail on a corner of the Gram.
            if measure_error(pysiglib.sig_kernel_gram(X[:2].copy(), Y[:2].copy(), **options)) > TOL:
                continue
            batches = sorted({max(int(np.sqrt(cells) / len(X[0])), 1) for cells in (1e5, 1e6, 8e6)})
            if (
                measure_error(
                    pysiglib.sig_kernel_gram(X, Y, max_batch=batches[1 % len(batches)], **options)
                )
                > TOL
            ):
                continue
            for batch in batches:
                seconds, _ = best_time(
                    pysiglib.sig_kernel_gram, X, Y, max_batch=batch, repeats=1, **options
                )
                best = min(best, (seconds, " ".join(map(str, method.values()))))
            break
    return best


def compare_case(X, Y, kernel):
    n_steps, n_channels = X.shape[1] - 1, X.shape[2]
    exact = signature_kernel(np.concatenate([X, Y]), static_kernel=kernel, tol=1e-9)
    norms = np.sqrt(exact.diagonal())
    scale, exact = np.outer(norms[: len(X)], norms[len(X) :]), exact[: len(X), len(X) :]

    def measure_error(gram):
        corner = tuple(map(slice, gram.shape))
        return np.abs((gram - exact[corner]) / scale[corner]).max()

    seconds, gram = best_time(signature_kernel, X, Y, static_kernel=kernel)
    peer_seconds, method = time_peer(X, Y, kernel, measure_error)
    cells = gram.size * n_steps**2 / 1e9
    print(
        f"{n_steps:5} {n_channels:8} {kernel:>6} {seconds / cells:9.2f} {measure_error(gram):8.0e} "
        f"{peer_seconds / cells:12.1f} {method:>14} {peer_seconds / seconds:8.1f}",
        flush=True,
    )
    return peer_seconds / seconds


def time_recordings(directory):
    print(f"{'set':>25} {HEADER}")
    ratios = []
    for name, paths in load_recordings(directory):
        # About as many points as the Brownian cases have.
        count = min(max(4000 // paths.shape[1], 8), len(paths) // 2)
        print(f"{name:>25} ", end="")
        ratios.append(compare_case(paths[:count].copy(), paths[count : 2 * count].copy(), "rbf"))
    ratios = [ratio for ratio in ratios if ratio < np.inf]
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.1f}, least {min(ratios):.1f}")


def time_brownian():
    rng = np.random.default_rng(0)
    print(HEADER)
    ratios = {
        (steps, channels, kernel): compare_case(
            *(brownian(rng, n, steps, channels) for n in SHAPES[steps]), kernel
        )
        for steps, channels, kernel in itertools.product(SHAPES, CHANNELS, ("linear", "rbf"))
    }
    # The linear kernel on one channel has a shortcut that would flatter the mean.
    swept = [ratio for case, ratio in ratios.items() if case[1:] != (1, "linear")]
    print(f"geometric mean {np.exp(np.log(swept).mean()):.1f}, least {min(swept):.1f}")
    print(f"with the shortcut, {np.exp(np.log(list(ratios.values())).mean()):.1f}")

    X, Y = brownian(rng, 1, 10_000, 3), brownian(rng, 1, 10_000, 3)
    exact = signature_kernel(np.concatenate([X, Y]), tol=1e-9)
    seconds, _ = best_time(signature_kernel, X, Y)
    scale = np.sqrt(exact[0, 0] * exact[1, 1])
    peer_seconds, method = time_peer(
        X, Y, "linear", lambda gram: abs(gram - exact[0, 1]).max() / scale
    )
    print(f"one pair of 10,000 steps: {seconds:.2f} s against {peer_seconds:.2f} s ({method})")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        time_recordings(sys.argv[1]) if sys.argv[1:] else time_brownian()
