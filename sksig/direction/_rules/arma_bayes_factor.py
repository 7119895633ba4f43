"""The Bayes factor of non-Gaussian against Gaussian ARMA noise, by importance sampling."""

import math
from functools import cache

import numpy as np
from scipy import special, stats

from ..._jit import compiled
from ..._typing import BoolArray, FloatArray
from .._arma.least_squares import is_invertible
from .._arma.order_selection import TIME_STEPS_PER_CALL, ARMAModel
from .noise_distributions import GRID_SCALE, N_NODES, build_log_density_table

_N_POINTS = 256
# The proposal is wider than the Gaussian posterior, because other noise shifts the mode.
_PROPOSAL_SCALE = 1.5
# Added to the precision of the draws, where cancelling roots leave coefficients unidentified.
_MIN_PRECISION = 4.0
_MAX_LANES = 32


@cache
def _draw_sobol_points(n_coefficients: int) -> tuple[FloatArray, FloatArray]:
    """Return fixed Gaussian Sobol points, and their log importance weights for a flat prior.

    The last two columns perturb the noise's location and scale. Each point comes with both signs of
    the location, so that the result is invariant to negating the series.
    """
    uniform = stats.qmc.Sobol(n_coefficients + 2, seed=0).random(_N_POINTS)
    points = np.repeat(special.ndtri(uniform), 2, axis=0)
    points[1::2, -2] *= -1
    return points, 0.5 * (points * points).sum(axis=1)


@compiled
def _mark_invertible_rows(ma: FloatArray, out: BoolArray) -> None:
    for i in range(len(ma)):
        out[i] = is_invertible(ma[i].copy())


@compiled(fastmath={"contract"})
def _bin_residuals(
    x: FloatArray, draws: FloatArray, p: int, n: int
) -> tuple[FloatArray, FloatArray]:
    """Bin each draw's last ``n`` standardised residuals linearly on the table's nodes.

    A column of ``draws`` is one draw, so that the inner loops vectorise across them. Returns the
    counts under each sign of each draw's location, and the scales that standardised the residuals.
    """
    k, n_lanes = len(draws) - 2, draws.shape[1]
    start, radius = len(x) - n, (N_NODES - 1) / 2
    residuals, counts = np.empty((n, n_lanes)), np.zeros((2 * n_lanes, N_NODES))
    centre, scale = np.zeros(n_lanes), np.zeros(n_lanes)
    for t in range(n):
        row, value = residuals[t], x[start + t]
        for lane in range(n_lanes):
            row[lane] = value
        for i in range(p):
            weights, value = draws[i], x[start + t - 1 - i]
            for lane in range(n_lanes):
                row[lane] -= weights[lane] * value
        for j in range(min(t, k - p)):
            weights, lagged = draws[p + j], residuals[t - 1 - j]
            for lane in range(n_lanes):
                row[lane] -= weights[lane] * lagged[lane]
        for lane in range(n_lanes):
            centre[lane] += row[lane]
            scale[lane] += row[lane] * row[lane]
    shift, positions = np.empty(n_lanes), np.empty(2 * n_lanes)
    for lane in range(n_lanes):
        mean, square = centre[lane] / n, scale[lane] / n
        std = math.sqrt(max(square - mean * mean, 1e-12 * square) + 1e-30)
        centre[lane], shift[lane] = mean, std * draws[k, lane] / math.sqrt(n)
        scale[lane] = std * math.exp(draws[k + 1, lane] / math.sqrt(2 * n))
    for t in range(n):
        row = residuals[t]
        for lane in range(n_lanes):
            centred, grid_scale = row[lane] - centre[lane], GRID_SCALE * scale[lane]
            low, high = centred - shift[lane], centred + shift[lane]
            positions[2 * lane] = radius + radius * low / (grid_scale + abs(low))
            positions[2 * lane + 1] = radius + radius * high / (grid_scale + abs(high))
        for lane in range(2 * n_lanes):
            node = np.uint32(positions[lane])
            fraction = positions[lane] - node
            counts[lane, node] += 1 - fraction
            counts[lane, node + np.uint32(1)] += fraction
    return counts, scale.repeat(2)


@compiled
def _find_nonzero_range(counts: FloatArray) -> tuple[int, int]:
    """Return the smallest range of nodes that contains every nonzero count."""
    start, stop = 0, N_NODES
    while start < stop and not counts[:, start].any():
        start += 1
    while start < stop and not counts[:, stop - 1].any():
        stop -= 1
    return start, stop


def _compute_log_likelihoods(x: FloatArray, draws: FloatArray, model: ARMAModel) -> FloatArray:
    """Return the log-likelihood of each draw (rows) under each noise density (columns)."""
    # The last innovation has no observed response, so it is indistinguishable from an outlier.
    x, n = x[:-1], model.n_residuals - 1
    batch_size = 2 * min(max(TIME_STEPS_PER_CALL // n // 8, 1) * 8, _MAX_LANES)
    table = build_log_density_table()
    out, scales = np.empty((len(draws), table.shape[1])), np.empty(len(draws))
    for i in range(0, len(draws), batch_size):  # the counts of a batch fit in the CPU cache
        # The two draws of a pair differ only in their location, so they have the same residuals.
        pairs = np.ascontiguousarray(draws[i : i + batch_size : 2].T)
        counts, scales[i : i + batch_size] = _bin_residuals(x, pairs, model.p, n)
        nodes = slice(*_find_nonzero_range(counts))
        np.matmul(counts[:, nodes], table[nodes], out=out[i : i + batch_size])
    out -= n * np.log(scales)[:, None]
    return out


def _marginalise_draws(values: FloatArray) -> tuple[float, FloatArray]:
    """Return the log marginal likelihood, and the posterior weight of each draw (row)."""
    maximum = values.max()
    terms = values - maximum
    # The clip keeps exp out of its slow subnormal range.
    rows = np.exp(terms.clip(-100.0, 0.0, out=terms), out=terms) @ np.ones(terms.shape[1])
    return float(maximum) + math.log(rows.sum() / terms.size), rows / rows.sum()


def compute_arma_log_bayes_factors(
    directions: FloatArray, model: ARMAModel
) -> tuple[FloatArray, FloatArray]:
    """Return each direction's log Bayes factor, and its posterior mean of the coefficients.

    Dividing by the Gaussian's average in the same direction cancels most of the sampling error.
    It also cancels the effect of the initial values, because a Gaussian process is reversible.
    """
    k = len(model.coef)
    points, log_weights = _draw_sobol_points(k)
    precision = model.gram[:-1, :-1] / (2 * model.variance)
    ridge = _MIN_PRECISION + 1e-12 * np.trace(precision)
    root = np.linalg.inv(np.linalg.cholesky(precision + ridge * np.eye(k)))
    draws = points.copy()
    draws[:, :k] = model.coef + _PROPOSAL_SCALE * points[:, :k] @ root
    is_valid = np.empty(len(draws), dtype=np.bool_)
    _mark_invertible_rows(np.ascontiguousarray(draws[:, model.p : k]), is_valid)
    if not is_valid.any():
        return np.zeros(2), np.array([model.coef, model.coef])
    draws, log_weights = draws[is_valid], log_weights[is_valid]
    log_marginals, gaussian_log_marginals, means = np.empty(2), np.empty(2), np.empty((2, k))
    for direction, x in enumerate(directions):
        terms = _compute_log_likelihoods(x, draws, model) + log_weights[:, None]
        log_marginals[direction], posterior_weights = _marginalise_draws(terms[:, 1:])
        gaussian_log_marginals[direction] = _marginalise_draws(terms[:, :1])[0]
        mean = posterior_weights @ draws[:, :k]
        means[direction] = (
            mean if is_invertible(mean[model.p :]) else draws[posterior_weights.argmax(), :k]
        )
    return log_marginals - gaussian_log_marginals, means
