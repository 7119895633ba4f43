"""Turn a ridge's scores into log probabilities, by temperature scaling."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from .._typing import FloatArray, IntArray

# Where the held-out scores cannot decide, as when all are right, the estimate stays near this.
_PRIOR_INVERSE_TEMPERATURE = 5.0
#: The t-statistic at which held-out scores get half their weight, and the folds that it needs.
_HALF_WEIGHT_T_STATISTIC, _MIN_FOLDS = 3.0, 5


def fit_temperature(
    scores: FloatArray, labels: FloatArray, weights: FloatArray, priors: FloatArray
) -> tuple[float, FloatArray]:
    """Return the inverse temperature ``b`` and the offsets in ``softmax(b * scores + offsets)``.

    ``scores`` are held out, and a row of ``labels`` has its fraction of each class. The offsets are
    a fitted multiple of the log priors, part of which the scores already hold.
    """

    def unpack_parameters(parameters: FloatArray) -> tuple[float, FloatArray]:
        inverse_temperature = _PRIOR_INVERSE_TEMPERATURE * float(np.exp(parameters[0]))
        return inverse_temperature, (1 + parameters[1]) * np.log(
            priors
        ) - inverse_temperature * priors

    def compute_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        inverse_temperature, offsets = unpack_parameters(parameters)
        logs = log_softmax(inverse_temperature * scores + offsets, axis=1)
        errors = weights[:, None] * (np.exp(logs) - labels)
        gradient = [
            inverse_temperature * np.vdot(errors, scores - priors),
            errors.sum(axis=0) @ np.log(priors),
        ]
        # Both parameters have a standard normal prior.
        log_likelihood = weights @ (labels * logs).sum(axis=1)
        return parameters @ parameters / 2 - log_likelihood, parameters + gradient

    options = {"ftol": 0.0, "gtol": 1e-9}
    return unpack_parameters(
        minimize(compute_loss, np.zeros(2), jac=True, bounds=[(-8, 8)] * 2, options=options).x
    )


def compute_skill_weight(
    scores: FloatArray, labels: FloatArray, weights: FloatArray, fold_indices: IntArray
) -> float:
    """Return a weight in [0, 1] for held-out scores, by how consistently the folds support them.

    Overlapping windows are few in effect, so the best of several models often fits them by chance.
    """
    if not weights.any():
        return 1.0
    deviations = [each - np.average(each, axis=0, weights=weights) for each in (scores, labels)]
    products = weights * (deviations[0] * deviations[1]).sum(axis=1)
    sums, totals = np.bincount(fold_indices, products), np.bincount(fold_indices, weights)
    if np.count_nonzero(totals) < _MIN_FOLDS:
        return 1.0
    standard_error = np.linalg.norm(sums - totals * sums.sum() / totals.sum())
    signal = max(sums.sum(), 0.0) ** 4
    return float(signal / (signal + (_HALF_WEIGHT_T_STATISTIC * standard_error) ** 4 + 1e-300))
