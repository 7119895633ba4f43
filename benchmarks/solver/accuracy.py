"""Measure the error against ``tol`` on many kinds of path, each also against all the others.

The reference is the tests' power series solver.

Usage: python -m benchmarks.solver.accuracy [seed [DIRECTORY]]
A directory adds real paths: see recordings.py.
"""

import itertools
import sys
import warnings
from collections import Counter
from unittest import mock

import numpy as np

from benchmarks.solver.recordings import load_recordings
from sksig import signature_kernel
from sksig._solver import PROFILE_NAMES
from sksig._solver.explicit import selection
from support import reference
from support.families import FAMILIES

TOLS = (1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-11, 1e-12)


def is_solvable(path, tol, kernel):
    try:
        signature_kernel([path], static_kernel=kernel, tol=tol)
    except ValueError:
        return False
    return True


def simulate_paths(rng, kernel):
    # The cubic kernel's steps are about three times as long.
    scales = np.array([0.3, 1, 3]) / (3 if kernel == "polynomial" else 1)
    for n_channels in 1, 2, 5, 16, 64:
        yield [
            family(rng, n_points, n_channels) * scale
            for family in FAMILIES.values()
            for n_points, scale in itertools.product((3, 12, 60, 300), scales)
            if rng.random() < {60: 0.2, 300: 0.04}.get(n_points, 0.5)
        ]


def measure_errors(paths, kernel, extended):
    """Yield each tol, the errors of all pairs as shares of it, and how many paths were refused."""
    n_paths, paths = len(paths), [path for path in paths if is_solvable(path, TOLS[0], kernel)]
    # On a line the chord has the same signature, and spares the reference its own rounding.
    on_a_line = kernel == "linear" and all(path.shape[1] == 1 for path in paths)
    chords = [path[[0, -1]] for path in paths] if on_a_line else paths
    exact = np.zeros((len(paths), len(paths)))
    for i, path in enumerate(chords):
        row = [reference.split_solve(path, y, kernel, extended) for y in chords[i:]]
        exact[i, i:] = exact[i:, i] = row
    norms = np.sqrt(np.abs(exact.diagonal()))
    for tol in TOLS:
        kept = [i for i, path in enumerate(paths) if is_solvable(path, tol, kernel)]
        if kept:
            gram = signature_kernel([paths[i] for i in kept], static_kernel=kernel, tol=tol)
            gaps = np.abs(gram - exact[np.ix_(kept, kept)]) / np.outer(norms[kept], norms[kept])
        yield tol, gaps[np.tril_indices(len(kept))] / tol if kept else [], n_paths - len(kept)


def simulate_narrow_paths(rng):
    """Yield batches that are small enough for a truncated signature at most tolerances."""
    for family, n_channels, scale in itertools.product(FAMILIES.values(), (1, 2, 3), (0.1, 0.4)):
        paths = [family(rng, n_points, n_channels) * scale for n_points in (3, 12, 12, 40)]
        yield [*paths, paths[-1] * 1.01]


def report_explicit_signatures(rng):
    """The cost model would leave these batches to the PDE, so it is overridden."""
    worst = dict.fromkeys(TOLS, 0.0)
    with mock.patch.object(selection, "_find_max_depth", return_value=11):
        for paths in simulate_narrow_paths(rng):
            for tol, ratios, _ in measure_errors(paths, "linear", False):
                worst[tol] = np.max(ratios, initial=worst[tol])
    print(f"{'linear, explicit signatures':>28}", *(f"{worst[tol]:6.2f}" for tol in TOLS))


def main(seed=0, directory=None):
    rng, n_pairs, n_refused = np.random.default_rng(int(seed)), Counter(), Counter()
    print(f"{'worst error over tol':>28}", *(f"{tol:6.0e}" for tol in TOLS))
    for kernel in PROFILE_NAMES:
        kinds = {"simulated": simulate_paths(rng, kernel)}
        if directory:
            kinds["real"] = (list(X[:4]) for _, X in load_recordings(directory, kernel, 16, 150))
        for kind, groups in kinds.items():
            worst = dict.fromkeys(TOLS, 0.0)
            for paths in groups:
                # Real paths swing far enough for float64 to round the reference itself.
                extended = (kind, kernel) == ("real", "linear")
                for tol, ratios, refused in measure_errors(paths, kernel, extended):
                    worst[tol] = np.max(ratios, initial=worst[tol])
                    n_pairs[tol] += len(ratios)
                    n_refused[tol] += refused
            print(f"{kernel:>18} {kind:>9}", *(f"{worst[tol]:6.2f}" for tol in TOLS), flush=True)
    report_explicit_signatures(rng)
    for name, counts in ("pairs", n_pairs), ("paths refused", n_refused):
        print(f"{name:>28}", *(f"{counts[tol]:6}" for tol in TOLS))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* steps and .* channels")  # they are not transposed
    main(*sys.argv[1:])
