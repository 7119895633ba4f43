"""The Bayesian linear model of each direction, and the posterior odds between the two."""

import math
from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray, IntArray
from .._arma.order_selection import (
    Order,
    OrderConfig,
    compute_standardised_residuals,
    fit_best_models,
)
from .._arma.vector_autoregression import (
    compute_var_residuals,
    find_complete_steps,
    select_var_order,
)
from .arma_bayes_factor import compute_arma_log_bayes_factors
from .independent_components import fit_unmixing_matrix
from .noise_distributions import compute_sample_log_bayes_factors

#: The prior odds of Gaussian noise against one direction: the priors are 0.2, 0.4 and 0.4.
GAUSSIAN_PRIOR_ODDS = 0.5


class DirectionFit(NamedTuple):
    """The linear model of one direction."""

    #: Of non-Gaussian noise against Gaussian noise.
    log_bayes_factor: float
    order: Order
    #: A row of standardised innovations for each component, and of the values that they drive.
    innovations: FloatArray
    values: FloatArray
    #: The least-squares residual variance of each channel.
    variances: FloatArray
    #: The time index of each innovation in ``values``, which is NaN where it was not observed.
    time_indices: IntArray


def fit_directions(z: FloatArray, config: OrderConfig) -> list[DirectionFit]:
    """Fit the standardised channels ``z`` forward and backward."""
    directions = np.array([z, z[::-1]])
    if z.shape[1] == 1 and not np.isnan(z).any():
        return _fit_arma_directions(directions[..., 0], config)
    p = select_var_order(directions, config)
    return [fit_var_direction(x, p) for x in directions]


def _fit_arma_directions(directions: FloatArray, config: OrderConfig) -> list[DirectionFit]:
    """Average the Bayes factors over the best orders. Innovations are those of the likeliest."""
    models, log_weights = fit_best_models(directions, config)
    results = [compute_arma_log_bayes_factors(directions, model) for model in models]
    log_factors, coefs = zip(*results, strict=True)
    weighted_log_factors = np.array(log_factors) + log_weights[:, None]
    variances = np.array([min(model.variance for model in models)])
    fits = []
    for direction, x in enumerate(directions):
        best = weighted_log_factors[:, direction].argmax()
        log_factor = float(np.logaddexp.reduce(weighted_log_factors[:, direction]))
        innovations = compute_standardised_residuals(x, coefs[best][direction], models[best].p)
        order, time_indices = models[best].order, np.arange(models[best].p, len(x))
        fits.append(
            DirectionFit(log_factor, order, innovations[None], x[None], variances, time_indices)
        )
    return fits


def fit_var_direction(x: FloatArray, p: int) -> DirectionFit:
    """Fit a vector autoregression of order ``p`` whose innovations are independent components."""
    residuals = compute_var_residuals(x, p, p)
    unmixing, log_occam_factor = fit_unmixing_matrix(residuals)
    innovations, values = (residuals @ unmixing).T, (x @ unmixing).T
    log_factor = float(compute_sample_log_bayes_factors(innovations).sum()) + log_occam_factor
    values /= np.nanstd(values, axis=1, keepdims=True)
    return DirectionFit(
        log_factor, (p, 0), innovations, values, residuals.var(axis=0), find_complete_steps(x, p)
    )


def compute_log_odds(log_factor: float, opposite_log_factor: float) -> float:
    """Return the posterior log-odds of a direction. Gaussian noise counts half to each."""
    log_posteriors = np.logaddexp(
        [log_factor, opposite_log_factor], math.log(GAUSSIAN_PRIOR_ODDS / 2)
    )
    return float(log_posteriors[0] - log_posteriors[1])
