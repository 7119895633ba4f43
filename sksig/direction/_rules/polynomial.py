"""A polynomial autoregression, the alternative that can reject the linear model."""

import math
from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray
from .._arma.order_selection import MIN_LENGTH_PER_COEFFICIENT
from .._arma.vector_autoregression import find_complete_steps
from .goodness_of_fit import standardise_rows
from .posterior import GAUSSIAN_PRIOR_ODDS, DirectionFit, compute_log_odds

_N_LAGS, _N_TERMS = 2, 6
_SPACING_ORDER = 3
#: For each innovation. Only the sharpest noise distributions gain this much on the Gaussian.
_SATURATED_LOG_FACTOR = 1.5


class _PolynomialFit(NamedTuple):
    #: Schwarz's approximation, against the linear model. Both have Gaussian noise.
    log_bayes_factor: float
    residuals: FloatArray


def _fit_polynomial(x: FloatArray, linear_variance: float, n_coefficients: int) -> _PolynomialFit:
    time_indices = find_complete_steps(x, _N_LAGS)
    n = len(time_indices)
    if n < MIN_LENGTH_PER_COEFFICIENT * _N_TERMS:
        return _PolynomialFit(-math.inf, np.zeros(1))
    target, lag1, lag2 = (x[time_indices - lag] for lag in range(_N_LAGS + 1))
    terms = standardise_rows(
        [lag1, lag2, lag1 * lag1, lag1 * lag1 * lag1, lag1 * lag2, lag2 * lag2]
    )
    target = target - target.mean()
    coef = np.linalg.solve(terms @ terms.T / n + 1e-12 * np.eye(_N_TERMS), terms @ target / n)
    residuals = target - coef @ terms
    variance_ratio = max(float(residuals @ residuals / n) / linear_variance, 1e-6)
    log_factor = -0.5 * (n * math.log(variance_ratio) + (_N_TERMS - n_coefficients) * math.log(n))
    return _PolynomialFit(log_factor, residuals)


def _estimate_entropy(values: FloatArray) -> float:
    """Return the entropy of any distribution from its sample's spacings, up to a constant."""
    ordered = np.sort(values)
    spacings = ordered[_SPACING_ORDER:] - ordered[:-_SPACING_ORDER]
    return float(np.log(len(values) * np.maximum(spacings, 1e-9)).mean())


def _has_discrete_noise(linear: DirectionFit, variance: float, polynomial: _PolynomialFit) -> bool:
    """Return whether the innovations may be more concentrated than any noise distribution's."""
    if linear.log_bayes_factor > _SATURATED_LOG_FACTOR * linear.innovations.size:
        return True
    entropy = min(map(_estimate_entropy, linear.innovations)) + 0.5 * math.log(variance)
    return entropy < _estimate_entropy(polynomial.residuals)


def compute_nonlinear_log_odds(
    z: FloatArray, forward: DirectionFit, backward: DirectionFit
) -> float | None:
    """Return the log-odds of forward if a polynomial in some channel beats the linear model."""
    best = forward if forward.log_bayes_factor >= backward.log_bayes_factor else backward
    fits = [
        [
            _fit_polynomial(channel, variance, sum(best.order))
            for channel, variance in zip(x.T, best.variances, strict=True)
        ]
        for x in (z, z[::-1])
    ]
    log_factors = np.array([[fit.log_bayes_factor for fit in channels] for channels in fits])
    if log_factors.max() <= np.logaddexp(best.log_bayes_factor, math.log(GAUSSIAN_PRIOR_ODDS)):
        return None
    direction, channel = np.unravel_index(log_factors.argmax(), log_factors.shape)
    # Run backward, a linear series with discrete noise is a nonlinear map, so the odds stay linear.
    if _has_discrete_noise(best, best.variances[channel], fits[direction][channel]):
        return compute_log_odds(forward.log_bayes_factor, backward.log_bayes_factor)
    return float(np.subtract(*log_factors[:, log_factors.max(axis=0) > 0]).sum())
