"""Simulated and real series whose direction is known."""

from importlib.resources import files

import numpy as np
import pytest
from scipy import stats

from sksig.datasets import make_arma_series

#: Increasing transforms keep a Gaussian AR(1) reversible. Each entry has its AR coefficient.
_TRANSFORMS = {
    "Gaussian": (0.5, np.asarray),
    "rounded": (0.5, np.round),
    "clipped": (0.5, lambda z: z.clip(-1, 1)),
    "cubed": (0.5, lambda z: z**3),
    "exponentiated": (0.5, np.exp),
    "exponentiated, AR 0.9": (0.9, np.exp),
    "signs": (0.8, np.sign),
    "counts": (0.7, lambda z: stats.poisson.ppf(stats.norm.cdf(z), 2)),
    "squared": (0.8, np.square),
}
REVERSIBLE_PROCESSES = [
    *_TRANSFORMS,
    "independent Student(2)",
    "smooth Gaussian",
    "Gaussian cycle",
    "random walk",
    "stochastic volatility",
    "two channels",
    "Gaussian plus outliers",
    "two regimes",
    "noisy sine",
]


def simulate_reversible(name, shape, rng):
    """Return series of one of ``REVERSIBLE_PROCESSES``. ``rng`` is a RandomState."""

    def draw_gaussian(ar, ma=()):
        X = make_arma_series(*shape, ar=ar, ma=ma, power=1, random_state=rng)
        return X / X.std()

    match name:
        case "independent Student(2)":
            return rng.standard_t(2, shape)
        case "smooth Gaussian":
            return draw_gaussian([1.96, -0.9604])
        case "Gaussian cycle":
            return draw_gaussian([1.6, -0.9], [0.3])
        case "random walk":
            return rng.laplace(size=shape).cumsum(axis=1)
        case "stochastic volatility":
            return np.exp(draw_gaussian(0.95) / 2) * rng.normal(size=shape)
        case "two channels":
            first, second = draw_gaussian(0.8), draw_gaussian(0.5)
            return np.dstack([first + second, np.exp(first - second)])
        case "Gaussian plus outliers":
            return draw_gaussian(0.5) + 0.2 * rng.standard_t(2, shape)
        case "two regimes":
            return 2 * np.sign(draw_gaussian(0.97)) + rng.normal(size=shape)
        case "noisy sine":
            phases = 7 * rng.rand(shape[0], 1)
            return np.sin(np.arange(shape[1]) / 4 + phases) + rng.laplace(0, 0.2, shape)
    ar, transform = _TRANSFORMS[name]
    return transform(draw_gaussian(ar))


def simulate_protocol(n_series, rng):
    """Yield ``(X, order, hsic_lags)`` for the 24 settings of Hernández-Lobato et al."""
    for phi in 0.2, 0.618, 0.9:
        for power in 0.75, 1.25, 1.5:
            yield make_arma_series(n_series, 100, ar=phi, power=power, random_state=rng), (1, 0), 1
    for phi in 0.3, 0.618, 0.9:
        for power in 0.5, 0.75, 1.25, 1.5, 2:
            model = {"ar": [phi, -0.3], "ma": [-0.29, 0.5], "power": power}
            X = make_arma_series(n_series, 200, random_state=rng, **model)
            yield X, (2, 2), 2 if phi == 0.3 else 1


def simulate_var(n_series, n_steps, draw_noise, rng):
    """Return stationary VAR(1) series of three channels, each with its own random matrices."""
    burn_in = 100
    transitions, mixings = rng.normal(size=(2, n_series, 3, 3))
    spectral_radii = rng.uniform(0.3, 0.9, n_series)
    X = draw_noise(size=(n_series, burn_in + n_steps, 3)) @ mixings
    for x, transition, radius in zip(X, transitions, spectral_radii, strict=True):
        transition *= radius / np.abs(np.linalg.eigvals(transition)).max()
        for time_index in range(1, len(x)):
            x[time_index] += transition @ x[time_index - 1]
    return X[:, burn_in:]


def load_ecg():
    sktime = pytest.importorskip("sktime")
    return np.genfromtxt(files(sktime) / "datasets/data/mitdb/mitdb.csv", delimiter=",")[1:, 0]


def load_sunspots():
    sunspots = pytest.importorskip("statsmodels.datasets.sunspots")
    return sunspots.load().data["SUNACTIVITY"].to_numpy()


def load_returns():
    prices = pytest.importorskip("arch.data.sp500").load()["Adj Close"]
    return np.diff(np.log(prices.to_numpy()))
