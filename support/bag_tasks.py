"""Regression tasks on bags, and the baselines that a user would try first."""

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sksig.datasets import make_fractional_brownian_motion, make_rough_bergomi


def make_bergomi_bags(rng, n_bags=200, n_paths=100):
    """Log prices, labelled with H, eta and rho."""
    y = rng.uniform([0.05, 0.5, -0.95], [0.45, 2.5, 0], (n_bags, 3))
    seeds = rng.integers(2**31, size=n_bags)
    bags = [
        np.log(make_rough_bergomi(n_paths, 21, hurst=h, eta=eta, rho=rho, random_state=seed))
        for (h, eta, rho), seed in zip(y, seeds, strict=True)
    ]
    return bags, y


def make_hurst_bags(rng, n_bags, n_paths):
    """Fractional Brownian paths of 10 points, labelled with their Hurst exponent."""
    y, seeds = rng.uniform(0.2, 0.8, n_bags), rng.integers(2**31, size=n_bags)
    return [
        make_fractional_brownian_motion(n_paths, 10, hurst=h, random_state=seed)
        for h, seed in zip(y, seeds, strict=True)
    ], y


def make_hint_bags(rng, n_bags, n_paths, hint, before=3, after=3):
    """A tiny normal step among ordinary ones, labelled with its correlation with the last step."""
    y, steps = rng.uniform(size=(n_bags, 1)), rng.normal(size=(n_bags, n_paths, before + after + 3))
    steps[..., 0] = 0.0
    steps[..., 1 : before + 1] *= 0.3
    steps[..., before + 2 : -1] *= 0.1
    steps[..., before + 1] = hint * (
        y * steps[..., -1] + np.sqrt(1 - y**2) * steps[..., before + 1]
    )
    return steps.cumsum(axis=2)[..., None], y[:, 0]


def compute_moments(bag):
    """Moments of the steps and of their logarithmic sizes, which heavy tails do not upset."""
    steps = np.diff(bag[..., 0], axis=1)
    signs, sizes = np.sign(steps), np.log(np.abs(steps) + 1e-12)
    centred, time = sizes - sizes.mean(), np.linspace(-1, 1, steps.shape[1])
    pairs = (signs, signs), (signs, centred), (centred, centred)
    lagged = [np.mean(a[:, :-lag] * b[:, lag:]) for a, b in pairs for lag in (1, 2, 4)]
    dispersions = np.log(steps.var()), sizes.mean(), sizes.std(), sizes.mean(axis=1).std()
    return [*dispersions, *lagged, np.mean(centred * time), np.mean(steps.sum(axis=1) > 0)]


def make_moment_ridge():
    return make_pipeline(
        FunctionTransformer(lambda bags: np.array([compute_moments(bag) for bag in bags])),
        StandardScaler(),
        RidgeCV(np.logspace(-3, 3, 13), alpha_per_target=True),
    )
