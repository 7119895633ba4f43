"""Time the default two-sample test on one thread, on paths of 30 steps.

Usage: python -m benchmarks.distributions.mmd_speed
"""

import resource

import numpy as np

from benchmarks.common import best_time, brownian
from sksig import mmd_test


def main():
    rng = np.random.default_rng(0)
    for n_paths, order, repeats in (100, 1, 5), (100, 2, 3), (5000, 1, 1), (50_000, 1, 1):
        X, Y = brownian(rng, n_paths, 30, 1), 1.01 * brownian(rng, n_paths, 30, 1)
        seconds, result = best_time(mmd_test, X, Y, order=order, random_state=0, repeats=repeats)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{n_paths:,} a side, order {order}: {seconds:.2f} s, {peak:.2f} GB, "
            f"p = {result.pvalue:.3f} for a volatility 1% higher",
            flush=True,
        )


if __name__ == "__main__":
    main()
