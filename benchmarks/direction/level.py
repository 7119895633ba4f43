"""Measure the test's type I error and the classifier's false verdicts on reversible series.

python -m benchmarks.direction.level [--runs 500] [--steps 500] [--jobs 1]
"""

import argparse

import numpy as np
from scipy import stats

from sksig import TimeDirectionClassifier, reversibility_test
from sksig.datasets import make_arma_series


def simulate_gaussian(shape, rng, **model):
    """Return Gaussian series of about unit variance. By default, AR(1) with coefficient 0.5."""
    X = make_arma_series(*shape, power=1, random_state=rng, **({"ar": [0.5]} | model))
    return X / X.std()


def simulate_stochastic_volatility(shape, rng):
    return np.exp(simulate_gaussian(shape, rng, ar=[0.95]) / 2) * rng.normal(size=shape)


def simulate_two_channels(shape, rng):
    a, b = simulate_gaussian(shape, rng, ar=[0.8]), simulate_gaussian(shape, rng)
    return np.stack([a + b, np.exp(a - b)], axis=2)


#: Each takes a shape and a RandomState.
REVERSIBLE = {
    "Gaussian": simulate_gaussian,
    "rounded": lambda *args: np.round(simulate_gaussian(*args)),
    "clipped": lambda *args: np.clip(simulate_gaussian(*args), -1, 1),
    "cubed": lambda *args: simulate_gaussian(*args) ** 3,
    "exponentiated": lambda *args: np.exp(simulate_gaussian(*args)),
    "independent Student(2)": lambda shape, rng: rng.standard_t(2, shape),
    "exponentiated, AR 0.9": lambda *args: np.exp(simulate_gaussian(*args, ar=[0.9])),
    "smooth Gaussian": lambda *args: simulate_gaussian(*args, ar=[1.96, -0.9604]),
    "Gaussian cycle": lambda *args: simulate_gaussian(*args, ar=[1.6, -0.9], ma=[0.3]),
    "random walk": lambda shape, rng: rng.laplace(size=shape).cumsum(axis=1),
    "signs": lambda *args: np.sign(simulate_gaussian(*args, ar=[0.8])),
    "counts": lambda *args: stats.poisson(2).ppf(
        stats.norm.cdf(simulate_gaussian(*args, ar=[0.7]))
    ),
    "stochastic volatility": simulate_stochastic_volatility,
    "two channels": simulate_two_channels,
    "Gaussian plus outliers": lambda shape, rng: (
        simulate_gaussian(shape, rng) + 0.2 * rng.standard_t(2, shape)
    ),
    # The rest were not used for tuning.
    "squared": lambda *args: simulate_gaussian(*args, ar=[0.8]) ** 2,
    "two regimes": lambda shape, rng: (
        2 * np.sign(simulate_gaussian(shape, rng, ar=[0.97])) + rng.normal(size=shape)
    ),
    "noisy sine": lambda shape, rng: (
        np.sin(np.arange(shape[1]) / 4 + 7 * rng.rand(shape[0], 1)) + rng.laplace(0, 0.2, shape)
    ),
}


def compute_rejection_rate(X, n_jobs=None):
    results = (reversibility_test([x], random_state=i, n_jobs=n_jobs) for i, x in enumerate(X))
    return np.mean([result.pvalue <= 0.05 for result in results])


def compute_verdict_rate(X, n_jobs=None):
    report = TimeDirectionClassifier(n_jobs=n_jobs).fit(X).diagnose(X)
    return np.mean(report.verdict != "undecided")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for seed, (name, simulate) in enumerate(REVERSIBLE.items()):
        X = simulate((arguments.runs, arguments.steps), np.random.RandomState(seed))
        rates = compute_rejection_rate(X, arguments.jobs), compute_verdict_rate(X, arguments.jobs)
        print(f"{name:24}rejected {rates[0]:5.1%}  decided {rates[1]:5.1%}", flush=True)
