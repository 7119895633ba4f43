"""The noise distributions that the Bayes factor averages over, as a table of log-densities."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy import special, stats

from ..._stats.nulls import compute_log_mean_exp
from ..._typing import FloatArray

#: A standardised residual ``z`` maps to ``z / (GRID_SCALE + |z|)`` on a grid over (-1, 1), which
#: is fine near zero and still covers any outlier.
GRID_SCALE = 2.0
N_NODES = 193
# The weight of a Cauchy component in each density, which bounds the influence of one residual.
_CAUCHY_WEIGHT = 0.005
# Densities are averaged over this half-width: those of estimated residuals have no jump or cusp.
_SMOOTHING_RADIUS = 0.06

type _Cdf = Callable[[FloatArray], FloatArray]


def _make_mixture_cdf(
    weights: Sequence[float], means: Sequence[float], scales: Sequence[float]
) -> _Cdf:
    """Return the CDF of a standardised mixture of Gaussians."""
    w, m, s = np.array(weights), np.array(means), np.array(scales)
    m = m - w @ m
    std = np.sqrt(w @ (m * m + s * s))
    return lambda z: special.ndtr((std * z[:, None] - m) / s) @ w


def _make_standardised_cdf(family: stats.rv_continuous, shape: float) -> _Cdf:
    mean, variance = family.stats(shape)
    return lambda z: family.cdf(mean + np.sqrt(variance) * z, shape)


def compute_signed_power_std(power: float) -> float:
    """Return the standard deviation of ``sign(Z) |Z|^power`` for a standard Gaussian ``Z``."""
    return float(np.sqrt(2**power * special.gamma(power + 0.5) / np.sqrt(np.pi)))


def _make_signed_power_cdf(power: float) -> _Cdf:
    return lambda z: special.ndtr(
        np.sign(z) * np.abs(z * compute_signed_power_std(power)) ** (1 / power)
    )


def _reflect_cdf(cdf: _Cdf) -> _Cdf:
    return lambda z: 1 - cdf(-z)


def _build_noise_cdfs() -> list[_Cdf]:
    symmetric = [_make_standardised_cdf(stats.gennorm, shape) for shape in (0.6, 1, 1.4, 3, 5, 20)]
    symmetric += [_make_standardised_cdf(stats.t, df) for df in (3, 6)]
    symmetric += [stats.cauchy(scale=scale).cdf for scale in (0.03, 0.1, 0.25)]
    symmetric += [
        _make_signed_power_cdf(power) for power in (0.4, 0.6, 0.7, 0.8, 1.2, 1.4, 1.7, 2.2)
    ]
    symmetric += [_make_mixture_cdf((0.5, 0.5), (-1, 1), (s, s)) for s in (0.12, 0.35, 0.6)]
    symmetric += [_make_mixture_cdf((w, 1 - w), (0, 0), (0.15, 1)) for w in (0.4, 0.85)]
    symmetric += [_make_mixture_cdf((1 / 3,) * 3, (-1, 0, 1), (0.18,) * 3)]
    skewed = [_make_standardised_cdf(stats.gamma, shape) for shape in (0.25, 1, 2.5, 8)]
    skewed += [_make_standardised_cdf(stats.lognorm, shape) for shape in (0.7, 1.2)]
    skewed += [_make_mixture_cdf((0.75, 0.25), (0, 1), (0.17, 0.17))]
    skewed += [_make_mixture_cdf((0.94, 0.06), (0, 1), (0.015, 0.5))]
    return symmetric + skewed + [_reflect_cdf(cdf) for cdf in skewed]


@cache
def build_log_density_table() -> FloatArray:
    """Return the log-densities, a row for each node. The Gaussian is the first column."""
    u = np.linspace(-1, 1, N_NODES).clip(-0.999, 0.999)
    z = GRID_SCALE * u / (1 - np.abs(u))
    densities = np.array(
        [cdf(z + _SMOOTHING_RADIUS) - cdf(z - _SMOOTHING_RADIUS) for cdf in _build_noise_cdfs()]
    ) / (2 * _SMOOTHING_RADIUS)
    contaminated = (1 - _CAUCHY_WEIGHT) * densities + _CAUCHY_WEIGHT * stats.cauchy.pdf(z)
    table = np.column_stack([stats.norm.logpdf(z), *np.log(contaminated)])
    # Normalise the interpolated density, which is the one that the likelihood uses.
    fine_grid = np.linspace(-1, 1, 16 * N_NODES)[1:-1]
    widths = (fine_grid[1] - fine_grid[0]) * GRID_SCALE / (1 - np.abs(fine_grid)) ** 2
    return table - np.log([np.exp(np.interp(fine_grid, u, column)) @ widths for column in table.T])


def compute_sample_log_bayes_factors(samples: FloatArray) -> FloatArray:
    """Return each row's log Bayes factor of the non-Gaussian distributions against the Gaussian.

    Each row is standardised, and its values count as independent observations.
    """
    n_rows = len(samples)
    centred = samples - samples.mean(axis=1, keepdims=True)
    std = np.sqrt(np.mean(centred * centred, axis=1, keepdims=True)) + 1e-30
    positions = (N_NODES - 1) / 2 * (1 + centred / (GRID_SCALE * std + np.abs(centred)))
    nodes = np.minimum(positions.astype(np.int64), N_NODES - 2)
    fractions = (positions - nodes).ravel()
    bins = (nodes + N_NODES * np.arange(n_rows)[:, None]).ravel()
    counts = np.bincount(bins, 1 - fractions, n_rows * N_NODES)
    counts += np.bincount(bins + 1, fractions, n_rows * N_NODES)
    log_likelihoods = counts.reshape(n_rows, N_NODES) @ build_log_density_table()
    gaussian, non_gaussian = log_likelihoods[:, 0], log_likelihoods[:, 1:]
    return compute_log_mean_exp(non_gaussian, axis=1) - gaussian
