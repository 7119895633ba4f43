"""Fit the ARMA models of one series, and rank their orders by an information criterion."""

import math
from typing import NamedTuple

import numpy as np

from ..._stats.scaling import standardise_values
from ..._typing import FloatArray
from . import least_squares

type Order = tuple[int, int]

#: Time steps filtered in one compiled call. KeyboardInterrupt is only raised between calls.
TIME_STEPS_PER_CALL = 1_000_000
#: A residual variance below this fraction of the series' variance is rounding error.
MIN_VARIANCE = 1e-12
#: No model is fitted to fewer time steps than this for each coefficient.
MIN_LENGTH_PER_COEFFICIENT = 3
_MIN_LENGTH = 5
# The order search is stricter, because information criteria overfit short series.
_SEARCH_LENGTH_PER_COEFFICIENT = 10
# The number of models that a rule averages over when the order is not specified.
_N_MODELS = 4


class OrderConfig(NamedTuple):
    """A fixed ``order``, or None and the parameters of the order search."""

    order: Order | None
    max_order: Order
    criterion: str

    @property
    def fixed_var_order(self) -> int | None:
        """The order of a pure autoregression. None selects one, as for a moving average."""
        return None if self.order is None or self.order[1] else self.order[0]

    @property
    def min_length(self) -> int:
        return max(_MIN_LENGTH, MIN_LENGTH_PER_COEFFICIENT * sum(self.order or (0, 0)) + 1)


class ARMAModel(NamedTuple):
    """An ARMA model shared by both directions of a standardised series."""

    p: int
    coef: FloatArray
    #: The normal equations at ``coef``, summed over both directions.
    gram: FloatArray
    n_residuals: int

    @property
    def order(self) -> Order:
        return self.p, len(self.coef) - self.p

    @property
    def variance(self) -> float:
        return max(float(self.gram[-1, -1]) / (2 * self.n_residuals), MIN_VARIANCE)

    @property
    def is_noiseless(self) -> bool:
        return self.variance <= MIN_VARIANCE

    def compute_criterion(self, criterion: str) -> float:
        """Return the BIC, or the AIC with Hurvich and Tsai's correction, up to a constant."""
        n_parameters, n = len(self.coef) + 2, self.n_residuals
        penalty = math.log(n) if criterion == "bic" else 2 * n / max(n - n_parameters - 1, 1)
        return n * math.log(self.variance) + n_parameters * penalty


def stack_directions(x: FloatArray) -> tuple[FloatArray, float]:
    """Stack a standardised series on its reversal, and return its standard deviation too."""
    z, std = standardise_values(x)
    return np.array([z, z[::-1]]), std


def compute_standardised_residuals(x: FloatArray, coef: FloatArray, p: int) -> FloatArray:
    """Return the residuals of one direction, with unit variance.

    An autoregression may have NaN in ``x``, and then in each residual that depends on it.
    """
    if np.isnan(x).any():
        residuals = np.convolve(x, np.append(1.0, -coef), "valid")
        residuals -= np.nanmean(residuals)
        std = float(np.nanstd(residuals))
    else:
        residuals = least_squares.compute_residuals(x, coef, p)
        std = math.sqrt(residuals @ residuals / len(residuals))
    # One direction can fit exactly when the other does not, as when only x[0] is nonzero.
    return residuals / std if std > 1e-9 else 0.0 * residuals


def fit_best_models(
    directions: FloatArray, config: OrderConfig, n_models: int = _N_MODELS
) -> tuple[list[ARMAModel], FloatArray]:
    """Fit the best ``n_models`` orders, best first, and return their log-weights too."""
    if config.order is not None:
        p, q = config.order
        innovations = _estimate_innovations(directions, p + q) if q else directions
        coef = least_squares.fit_hannan_rissanen(directions, innovations, p, q, p)
        return [_optimize_model(directions, coef, p, start=p)], np.zeros(1)
    candidates = _fit_candidate_orders(directions, config.max_order)
    candidates.sort(key=lambda model: model.compute_criterion(config.criterion))
    best = candidates[:n_models]
    log_weights = np.array([-0.5 * model.compute_criterion(config.criterion) for model in best])
    models = [_optimize_model(directions, model.coef, model.p, start=model.p) for model in best]
    return models, log_weights - np.logaddexp.reduce(log_weights)


def _fit_candidate_orders(directions: FloatArray, max_order: Order) -> list[ARMAModel]:
    """Fit every order to a loose tolerance, on the same time steps so that criteria compare.

    White noise has no direction, so (0, 0) is a candidate only if ``max_order`` allows no other.
    """
    max_coefficients = max(directions.shape[1] // _SEARCH_LENGTH_PER_COEFFICIENT, 1)
    max_p, max_q = min(max_order[0], max_coefficients), min(max_order[1], max_coefficients)
    orders = [
        (p, q) for p in range(max_p + 1) for q in range(max_q + 1) if 0 < p + q <= max_coefficients
    ]
    innovations = _estimate_innovations(directions, max_p + max_q) if max_q else directions
    models = []
    for p, q in orders or [(0, 0)]:
        coef = least_squares.fit_hannan_rissanen(directions, innovations, p, q, max_p)
        models.append(_optimize_model(directions, coef, p, start=max_p, max_iter=12, tol=0.05))
    return models


def _estimate_innovations(directions: FloatArray, n_coefficients: int) -> FloatArray:
    """Return the residuals of a long autoregression, with zeros before its first prediction."""
    n_steps = directions.shape[1]
    n_lags = max(min(max(n_coefficients + 2, round(2 * math.log(n_steps))), n_steps // 4), 1)
    coef = least_squares.fit_hannan_rissanen(directions, directions, n_lags, 0, n_lags)
    innovations = np.zeros_like(directions)
    innovations[:, n_lags:] = [least_squares.compute_residuals(x, coef, n_lags) for x in directions]
    return innovations


def _optimize_model(
    directions: FloatArray,
    coef: FloatArray,
    p: int,
    *,
    start: int,
    max_iter: int = 60,
    tol: float = 1e-6,
) -> ARMAModel:
    """Minimise the sum of squared residuals from time step ``start`` on, beginning at ``coef``."""
    gram = least_squares.compute_normal_equations(directions, coef, p, start)
    iterations_per_call = min(max(TIME_STEPS_PER_CALL // directions.size, 1), max_iter)
    # An autoregression is linear least squares, which one undamped iteration solves.
    damping = 1e-3 if len(coef) > p else least_squares.MIN_DAMPING
    for _ in range(0, max_iter, iterations_per_call):
        coef, gram, damping = least_squares.iterate_levenberg_marquardt(
            directions, coef, gram, p, start, damping, iterations_per_call, tol
        )
        if damping == 0.0:
            break
    return ARMAModel(p, coef, gram, directions.shape[1] - start)
