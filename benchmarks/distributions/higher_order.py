"""Time the exact MMD at orders 1 to 3 beside pysiglib's order 1, on one thread.

Usage: python -m benchmarks.distributions.higher_order
"""

import tracemalloc

import numpy as np
import pysiglib
import torch
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, brownian
from sksig import SignatureKernel, squared_mmd

PLAIN = SignatureKernel(scale=1.0, normalize=False)


def main():
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    for shape in (200, 19, 2), (500, 9, 1):
        X, Y = brownian(rng, *shape), brownian(rng, *shape)
        peer = {"method": "polynomial", "order": 5, "time_aug": True}
        peer["static_kernel"] = pysiglib.RBFKernel(1.0)
        theirs = min(
            best_time(pysiglib.sig_mmd, X, Y, max_batch=batch, repeats=2, **peer)[0]
            for batch in (-1, 32, 100)
        )
        print(f"{X.shape}: pysiglib, order 1: {theirs:.2f} s")
        for order in 1, 2, 3:
            seconds, _ = best_time(squared_mmd, X, Y, order=order, path_kernel=PLAIN)
            tracemalloc.start()
            squared_mmd(X, Y, order=order, path_kernel=PLAIN)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(
                f"  order {order}: {seconds:.2f} s, {seconds / theirs:.2f} of that, {peak:.0f} MB"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
