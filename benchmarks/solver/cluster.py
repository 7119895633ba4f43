"""Compare two one-thread Dask workers with two local threads, and count the bytes moved.

Usage: python -m benchmarks.solver.cluster
"""

import pickle

import joblib
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.common import best_time, brownian
from sksig import signature_kernel
from sksig._solver import Solver, StaticKernelSpec


def main():
    X = brownian(np.random.default_rng(0), 1900, 200, 3)
    signature_kernel(X[:9])
    local, expected = best_time(signature_kernel, X, static_kernel="rbf", n_jobs=2, repeats=1)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(2, **options) as cluster, Client(cluster), joblib.parallel_config("dask"):
        signature_kernel(X[:60])  # the workers import the package
        remote, gram = best_time(signature_kernel, X, static_kernel="rbf", repeats=1)
    np.testing.assert_allclose(gram, expected, rtol=1e-12)
    print(f"threads {local:.1f} s, workers {remote:.1f} s: {local / remote:.0%} of the speed")

    solver = Solver(StaticKernelSpec("rbf"), 1e-6, False)
    side = solver.prepare_paths(X.reshape(-1, 3), np.arange(len(X) + 1) * X.shape[1])
    block = next(solver.iterate_blocks(side, side, symmetric=True)).values
    print(f"paths {X.nbytes / 1e6:.1f} MB, {len(pickle.dumps(side)) / 1e6:.1f} MB for each worker")
    print(f"a tile of {block.size} pairs returns {block.nbytes / 1e3:.1f} kB")


if __name__ == "__main__":
    main()
