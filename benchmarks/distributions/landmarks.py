"""Time an order-2 fit on 100 and on 1,000 bags of 100 paths of 20 steps, with two threads.

Usage: python -m benchmarks.distributions.landmarks [n_components]
With no argument it fits the default, and with one, a signature kernel on so many landmarks.
"""

import resource
import sys

import numpy as np

from benchmarks.common import best_time
from sksig import DistributionKernelRidge, SignatureKernel
from sksig.datasets import make_fractional_brownian_motion


def main(n_components=None):
    model = DistributionKernelRidge(random_state=0, n_jobs=2)
    if n_components is not None:
        model.set_params(path_kernel=SignatureKernel(), n_components=int(n_components))
    for n_bags in 100, 1000:
        hurst = np.random.default_rng(0).uniform(0.2, 0.8, n_bags)
        bags = [
            make_fractional_brownian_motion(100, 20, hurst=h, random_state=i)
            for i, h in enumerate(hurst)
        ]
        seconds, _ = best_time(model.fit, bags, hurst, repeats=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        score = 1 - model.loo_error_ / hurst.var()
        print(
            f"{n_bags} bags: {seconds:.0f} s, {peak:.2f} GB, leave-one-out R2 {score:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
