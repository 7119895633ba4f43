"""Compare simulated optimal stopping values with those published beside the paper's bags.

python -m benchmarks.datasets.stopping_values fbm_stopping.npz

The file holds ``bags`` (n_bags, n_paths, n_steps, 1), ``hurst`` and ``price``.
"""

import argparse
import time

import numpy as np
from scipy import stats

from sksig.datasets import make_optimal_stopping_bags


def compute_log_likelihood(bags, hurst, n_dates):
    """Return the log-likelihood of the bags as fractional Brownian motion on a given grid."""
    t = np.arange(1, bags.shape[2]) / n_dates
    total = 0.0
    for bag, h in zip(bags, hurst, strict=True):
        covariance = (t[:, None] ** (2 * h) + t ** (2 * h) - abs(t[:, None] - t) ** (2 * h)) / 2
        total += stats.multivariate_normal(cov=covariance).logpdf(bag[:, 1:, 0]).sum()
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    data = np.load(parser.parse_args().path)
    hurst, price = data["hurst"], data["price"]

    start = time.process_time()
    values = make_optimal_stopping_bags(hurst=hurst, random_state=0)[1]
    print(f"{len(hurst)} labelled bags in {time.process_time() - start:.2f} s")
    print("hurst  published  simulated     gap")
    for row in zip(hurst, price, values, values - price, strict=True):
        print("{:5.2f} {:10.3f} {:10.3f} {:+7.3f}".format(*row))

    print("\nLargest gap to the published values, by the number of dates on (0, 1]:")
    for n_dates in 9, 10, 20, 50:
        other = make_optimal_stopping_bags(hurst=hurst, n_dates=n_dates, random_state=0)[1]
        print(f"{n_dates:5d} {abs(other - price).max():7.3f}")
    repeats = [make_optimal_stopping_bags(hurst=hurst, random_state=s)[1] for s in range(10)]
    print(f"Largest standard deviation of a label over 10 seeds: {np.std(repeats, 0).max():.4f}")

    fits = {
        (n_dates, shift): compute_log_likelihood(data["bags"], hurst + shift, n_dates)
        for n_dates in (9, 10, 19, 20, 21)
        for shift in (-0.02, -0.01, 0.0, 0.01)
    }
    n_dates, shift = max(fits, key=fits.get)
    print(f"The bags fit best with a time step of 1/{n_dates} and the exponent hurst{shift:+.2f}.")


if __name__ == "__main__":
    main()
