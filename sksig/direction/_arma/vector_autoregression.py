"""The linear model of several channels, or of a series with gaps: a vector autoregression.

NaN marks a missing value. A time step is regressed only if it and all its lags were observed.
"""

import math

import numpy as np

from ..._typing import FloatArray, IntArray
from .order_selection import MIN_LENGTH_PER_COEFFICIENT, MIN_VARIANCE, ARMAModel, OrderConfig


def find_complete_steps(x: FloatArray, p: int) -> IntArray:
    """Return the time indices that have no NaN in their row, nor in the ``p`` rows before it."""
    missing_counts = np.append(0, np.isnan(x.reshape(len(x), -1)).any(axis=1).cumsum())
    return p + np.flatnonzero(missing_counts[p + 1 :] == missing_counts[: -p - 1])


def has_enough_steps(x: FloatArray, p: int) -> bool:
    """Return whether ``x`` has enough complete time steps for an autoregression of order ``p``."""
    n_coefficients = x.shape[1] * max(p, 1) + 1
    return len(find_complete_steps(x, p)) >= MIN_LENGTH_PER_COEFFICIENT * n_coefficients


def _gather_lags(x: FloatArray, p: int, time_indices: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the centred rows at ``time_indices``, and the ``p`` rows before each."""
    lagged = x[time_indices[:, None] - np.arange(1, p + 1)].reshape(len(time_indices), -1)
    return x[time_indices] - x[time_indices].mean(axis=0), lagged - lagged.mean(axis=0)


def _solve_least_squares(target: FloatArray, lagged: FloatArray) -> FloatArray:
    gram = lagged.T @ lagged + 1e-10 * len(target) * np.eye(lagged.shape[1])
    return np.linalg.solve(gram, lagged.T @ target)


def compute_var_residuals(x: FloatArray, p: int, start: int) -> FloatArray:
    """Regress on the ``p`` rows before it each row that follows ``start`` complete ones."""
    target, lagged = _gather_lags(x, p, find_complete_steps(x, start))
    return target - lagged @ _solve_least_squares(target, lagged)


def select_var_order(directions: FloatArray, config: OrderConfig) -> int:
    """Return the order that minimises the information criterion summed over both directions."""
    if (p := config.fixed_var_order) is not None:
        return p
    n_channels = directions.shape[2]
    candidates = range(1, config.max_order[0] + 1)
    orders = [p for p in candidates if has_enough_steps(directions[0], p)] or [1]
    start = orders[-1]
    n_residuals = len(find_complete_steps(directions[0], start))
    penalty = math.log(n_residuals) if config.criterion == "bic" else 2.0

    def compute_criterion(p: int) -> float:
        log_determinant = 0.0
        for x in directions:
            residuals = compute_var_residuals(x, p, start)
            covariance = residuals.T @ residuals / n_residuals + MIN_VARIANCE * np.eye(n_channels)
            log_determinant += np.linalg.slogdet(covariance)[1]
        return n_residuals * log_determinant / 2 + p * n_channels**2 * penalty

    return min(orders, key=compute_criterion)


def fit_incomplete_model(directions: FloatArray, config: OrderConfig) -> ARMAModel:
    """Fit one autoregression to both directions of a series of one channel that has gaps."""
    p = select_var_order(directions[..., None], config)
    pairs = [_gather_lags(x[:, None], p, find_complete_steps(x, p)) for x in directions]
    target, lagged = (np.concatenate(arrays) for arrays in zip(*pairs, strict=True))
    coef = _solve_least_squares(target, lagged)
    columns = np.hstack([lagged, target - lagged @ coef])
    return ARMAModel(p, coef[:, 0], columns.T @ columns, len(target) // 2)
