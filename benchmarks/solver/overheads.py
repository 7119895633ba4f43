"""Start-up, small calls, memory, threads and ragged input.

Usage: python -m benchmarks.solver.overheads
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np

from benchmarks.common import best_time, brownian
from sksig import signature_kernel

START = """
import time, numba, numpy, sklearn.base
start = time.perf_counter()
import sksig
imported = time.perf_counter()
sksig.signature_kernel(numpy.random.rand(3, 10, 2), static_kernel="rbf")
print(f"import {imported - start:.2f} s, first call {time.perf_counter() - imported:.2f} s")
"""


def main():
    with tempfile.TemporaryDirectory() as cache:
        for name in "empty cache", "later process":
            print(name, end=": ", flush=True)
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", START], env=environment, check=True)

    rng = np.random.default_rng(0)
    x, y = brownian(rng, 1, 10, 3), brownian(rng, 1, 10, 3)
    times = [best_time(signature_kernel, x, y, repeats=1)[0] for _ in range(500)]
    print(f"one short pair: {1e3 * np.median(times):.2f} ms")

    X = brownian(rng, 300, 200, 3)
    one, two = (best_time(signature_kernel, X, n_jobs=n, repeats=3)[0] for n in (1, 2))
    print(f"two threads, 300 paths of 200 steps: {one / two:.2f} times one")

    ragged = [brownian(rng, 1, n, 3)[0] for n in rng.integers(20, 181, 200)]
    regular = brownian(rng, 200, round(np.mean([len(path) - 1 for path in ragged])), 3)
    ratio = best_time(signature_kernel, ragged)[0] / best_time(signature_kernel, regular)[0]
    print(f"ragged, 20 to 180 steps: {ratio:.2f} times regular input with as many cells")

    X = brownian(rng, 1000, 200, 3)
    tracemalloc.start()
    seconds, _ = best_time(signature_kernel, X, n_jobs=2, repeats=1)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    print(f"1,000 paths of 200 steps: {seconds:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
