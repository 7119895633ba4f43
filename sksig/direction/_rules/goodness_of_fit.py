"""Goodness-of-fit tests for a linear model with independent noise.

Nonlinear dynamics and changing volatility also make residuals non-Gaussian, but then the less
Gaussian direction need not be the true one. They differ from non-Gaussian noise in leaving the
residuals predictable.
"""

import math

import numpy as np
from scipy import special

from ..._stats.smoothing import compute_ewma
from ..._typing import FloatArray

# The spans, in time steps, of the exponentially weighted averages of past squared residuals.
_EWMA_SPANS = (1.0, 3.0, 10.0, 40.0)
# Volatility clustering is the commonest misspecification. Its tests, and the Ljung-Box test, have
# this weight relative to the others.
_PRIMARY_WEIGHT = 3.0
_MAX_LJUNG_BOX_LAG = 52
# A transform with a smaller standard deviation is nearly constant, as the magnitude of binary
# noise is. Its variation is estimation error, which standardising must not amplify.
_MIN_TARGET_STD = 0.15


def standardise_rows(rows: list[FloatArray], min_std: float = 1e-6) -> FloatArray:
    matrix = np.array(rows)
    matrix -= matrix.mean(axis=1, keepdims=True)
    return matrix / np.sqrt((matrix * matrix).mean(axis=1, keepdims=True)).clip(min_std)


def _compute_correlation_z_scores(
    targets: list[FloatArray], predictors: list[FloatArray]
) -> FloatArray:
    """Return the correlation of each target with each predictor, as a z-score.

    Outliers skew a correlation's null distribution, which the Wilson-Hilferty transform corrects.
    """
    a, b = standardise_rows(targets, _MIN_TARGET_STD), standardise_rows(predictors)
    root = math.sqrt(a.shape[1])
    z = a @ b.T / root
    skew = np.outer((a * a * a).mean(axis=1), (b * b * b).mean(axis=1)) / root
    cube_root = np.cbrt(1 + skew * z / 2)
    return (3 * z / (cube_root * cube_root + cube_root + 1) + skew / 6).ravel()


def _compute_past_ewma(values: FloatArray, span: float) -> FloatArray:
    """Return ``span`` times the EWMA of the centred ``values`` before each time step."""
    delayed = np.concatenate([[0.0], values[:-1] - values.mean()])
    return span * compute_ewma(delayed, np.arange(len(values)), span)


def _compute_ljung_box_pvalue(values: FloatArray) -> float:
    n, z = len(values), standardise_rows([values])[0]
    lags = np.arange(1, max(min(n // 4, _MAX_LJUNG_BOX_LAG), 1) + 1)
    correlations = np.correlate(np.concatenate([z[1:], np.zeros(len(lags))]), z) / n
    return float(special.chdtrc(len(lags), n * (n + 2) * (correlations**2 / (n - lags)).sum()))


def compute_independence_pvalue(previous: FloatArray, residuals: FloatArray) -> float:
    """Test that standardised ``residuals`` are i.i.d., given the ``previous`` value at each.

    Each test correlates the value or the magnitude of a residual with a function of the past. All
    take linear time, and bounded transforms keep them valid under heavy tails. The p-values are
    pooled by their harmonic mean, which does not require them to be independent.
    """
    n_residuals, squares = len(residuals), residuals * residuals
    volatility_z_scores = [
        _compute_correlation_z_scores(
            [bounded], [_compute_past_ewma(bounded, span) for span in _EWMA_SPANS]
        )
        for bounded in (squares / (1 + squares), 3 * squares / (9 + squares))
    ]
    values, magnitudes = np.tanh(residuals / 2), np.minimum(np.abs(residuals), 3)
    time_grid = np.linspace(-1, 1, n_residuals)
    predictors = [
        np.tanh(previous / 2),
        np.minimum(np.abs(previous), 3),
        np.cos(2 * previous),
        _compute_past_ewma(values, 1.0),
        _compute_past_ewma(magnitudes, 1.0),
        time_grid,
        time_grid * time_grid,
    ]
    primary = np.append(
        special.ndtr(-np.concatenate(volatility_z_scores)), _compute_ljung_box_pvalue(values)
    )
    z_scores = _compute_correlation_z_scores([values, magnitudes], predictors)
    secondary = 2 * special.ndtr(-np.abs(z_scores))
    weights = np.repeat([_PRIMARY_WEIGHT, 1.0], [len(primary), len(secondary)])
    pvalues = np.maximum(np.concatenate([primary, secondary]), 1e-300)
    return float(weights.sum() / (weights / pvalues).sum())
