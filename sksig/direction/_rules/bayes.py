"""``rule="bayes"``: the posterior odds of the directions, and the checks of their robustness."""

import math
from dataclasses import dataclass
from typing import override

import numpy as np
from scipy import special

from ..._limits import MAX_SERIES_CHANNELS
from ..._paths import Paths
from ..._stats.scaling import compute_normal_scores, standardise_values
from ..._typing import FloatArray
from .._arma.order_selection import MIN_VARIANCE
from .._arma.vector_autoregression import has_enough_steps
from .._batching import map_series
from .._input_checks import check_channel_count, check_max_length
from .._observations import map_observed_values, read_even_steps, standardise_observed
from .decision import (
    MIN_VERDICT_LENGTH,
    Decision,
    LinearRule,
    Reason,
    round_to_zero,
    shrink_log_odds,
)
from .goodness_of_fit import compute_independence_pvalue
from .noise_distributions import compute_sample_log_bayes_factors
from .polynomial import compute_nonlinear_log_odds
from .posterior import (
    DirectionFit,
    compute_log_odds,
    fit_directions,
    fit_var_direction,
)

# The probability that a direction must keep without its largest innovation.
_MIN_TRIMMED_PROBABILITY = 0.9
# The probability that it needs against a monotone transform of a reversible series.
_MIN_TRANSFORM_PROBABILITY = 0.75
# Normal scores whose noise is Gaussian with a higher probability have no direction.
_MAX_GAUSSIAN_PROBABILITY = 0.99
# A channel with a smaller fraction of distinct values is discrete.
_MIN_DISTINCT_FRACTION = 0.25


@dataclass(frozen=True, kw_only=True)
class BayesRule(LinearRule):
    """Compare the directions by their Bayes factors against Gaussian noise."""

    name: str = "bayes"
    confidence: float

    @override
    def check_series(self, series: Paths) -> None:
        _, q = self.order_config.order or (0, 0)
        check_channel_count(series, 1 if q else MAX_SERIES_CHANNELS)
        check_max_length(series)

    @override
    def decide_directions(self, series: Paths) -> list[Decision]:
        self.check_series(series)
        return map_series(
            self._decide_direction, read_even_steps(series), self.n_jobs, self.verbose
        )

    def _decide_direction(self, x: FloatArray) -> Decision:
        """Decide one series of shape (n_steps, n_channels), with NaN for its missing values."""
        if len(x) < self.order_config.min_length:
            return Decision(reason=Reason.TOO_SHORT)
        z = standardise_observed(x)
        varies = np.nan_to_num(z).any(axis=0)
        if not varies.any():
            return Decision(reason=Reason.CONSTANT)
        z = map_observed_values(_dither_ties, z[:, varies])
        is_var = z.shape[1] > 1 or np.isnan(z).any()
        if is_var and not has_enough_steps(z, self.order_config.fixed_var_order or 1):
            return Decision(reason=Reason.TOO_SHORT)
        forward, backward = fit_directions(z, self.order_config)
        if min(forward.variances.min(), backward.variances.min()) <= MIN_VARIANCE:
            return Decision(reason=Reason.NO_NOISE, order=forward.order)
        return self._compare_fits(z, forward, backward, _is_discrete(x))

    def _compare_fits(
        self, z: FloatArray, forward: DirectionFit, backward: DirectionFit, is_discrete: bool
    ) -> Decision:
        """Compute the posterior odds, and report the first check that they fail."""
        log_factors = forward.log_bayes_factor, backward.log_bayes_factor
        log_odds = compute_log_odds(*log_factors)
        gaussianity = float(special.expit(math.log(2) - np.logaddexp(*log_factors)))
        pvalues = _compute_pooled_pvalue(forward), _compute_pooled_pvalue(backward)
        is_forward = forward.log_bayes_factor >= backward.log_bayes_factor
        best, opposite = (forward, backward) if is_forward else (backward, forward)
        min_log_odds = special.logit(self.confidence)

        nonlinear_log_odds = compute_nonlinear_log_odds(z, forward, backward)
        if nonlinear_log_odds is not None:  # it gives the direction, but never a verdict
            log_odds = nonlinear_log_odds

        is_reliable = False
        if _count_steps(best) < MIN_VERDICT_LENGTH:
            reason = Reason.TOO_SHORT
        elif pvalues[0 if is_forward else 1] <= self.alpha or nonlinear_log_odds is not None:
            reason = Reason.MISSPECIFIED
        elif abs(log_odds) < min_log_odds:
            reason = Reason.GAUSSIAN if gaussianity > 0.5 else Reason.LOW_CONFIDENCE
            is_reliable = True  # the model fits, so its low odds are reported unchanged
        elif _compare_with_random_walk(z, best) < min_log_odds:
            reason = Reason.LOW_CONFIDENCE
        elif _compute_trimmed_log_odds(best, opposite) < special.logit(_MIN_TRIMMED_PROBABILITY):
            reason = Reason.SINGLE_INNOVATION
        elif not (
            _is_more_gaussian_than_innovations(best)
            and self._is_confirmed_by_ranks(z if is_forward else z[::-1], best, is_discrete)
        ):
            reason = Reason.MARGINAL_TRANSFORM
        else:
            reason, is_reliable = Reason.NONE, True
        log_odds = round_to_zero(log_odds) if is_reliable else shrink_log_odds(log_odds)
        return Decision(log_odds, log_odds, reason, best.order, log_factors, pvalues, gaussianity)

    def _is_confirmed_by_ranks(self, z: FloatArray, best: DirectionFit, is_discrete: bool) -> bool:
        """Return whether the normal scores of ``z``, which runs as ``best`` does, favour it too.

        Clipping or another increasing transform gives no series a direction, and normal scores
        invert them all. The ranks of a discrete series are mostly dither, so they must reach
        ``confidence`` by themselves.
        """
        normal_scores = standardise_observed(map_observed_values(compute_normal_scores, z))
        fits = fit_directions(normal_scores, self.order_config._replace(order=best.order))
        log_factor, opposite_log_factor = (fit.log_bayes_factor for fit in fits)
        if is_discrete:
            log_odds = compute_log_odds(log_factor, opposite_log_factor)
            return log_odds >= special.logit(self.confidence)
        if -log_factor > special.logit(_MAX_GAUSSIAN_PROBABILITY):
            return False
        return log_factor - opposite_log_factor >= special.logit(_MIN_TRANSFORM_PROBABILITY)


def _count_steps(fit: DirectionFit) -> int:
    """Return the length of a complete series that has as many innovations."""
    return len(fit.time_indices) + fit.order[0]


def _is_discrete(x: FloatArray) -> bool:
    channels = (channel[~np.isnan(channel)] for channel in x.T)
    return any(1 < len(np.unique(c)) < _MIN_DISTINCT_FRACTION * len(c) for c in channels)


def _dither_ties(z: FloatArray) -> FloatArray:
    """Dither tied values over the gap to the nearest value, since quantisation is non-Gaussian."""
    values, value_indices, counts = np.unique(z, return_inverse=True, return_counts=True)
    if len(values) == len(z):
        return z
    gaps = np.pad(np.diff(values), 1, "edge")
    widths = np.minimum(gaps[:-1], gaps[1:]) * (counts > 1)
    # A palindromic, signed dither commutes with reversing and with negating the series.
    time_indices = np.arange(len(z))
    dither = np.random.default_rng(0).uniform(-0.5, 0.5, len(z))
    dither = dither[np.minimum(time_indices, time_indices[::-1])]
    sign = math.copysign(1.0, counts @ values**3)
    return standardise_values(z + sign * widths[value_indices] * dither)[0]


def _compute_pooled_pvalue(fit: DirectionFit) -> float:
    """Test the innovations for serial independence, pooling components by the harmonic mean."""
    previous = np.nan_to_num(np.pad(fit.values, [(0, 0), (1, 0)])[:, fit.time_indices])
    pvalues = list(map(compute_independence_pvalue, previous, fit.innovations))
    return len(pvalues) / sum(1 / pvalue for pvalue in pvalues)


def _compare_with_random_walk(z: FloatArray, fit: DirectionFit) -> float:
    """Return Schwarz's log Bayes factor of ``fit`` against independent increments."""
    random_walk = fit_var_direction(np.diff(z, axis=0), 0)
    n_steps, n_coefficients = _count_steps(fit), z.shape[1] ** 2 * sum(fit.order)
    variance_ratios = np.maximum(random_walk.variances, MIN_VARIANCE) / fit.variances
    schwarz = 0.5 * (n_steps * np.log(variance_ratios).sum() - n_coefficients * math.log(n_steps))
    return float(fit.log_bayes_factor - random_walk.log_bayes_factor + schwarz)


def _compute_trimmed_log_odds(best: DirectionFit, opposite: DirectionFit) -> float:
    """Return the log-odds of ``best`` without its largest innovation and the adjacent ones.

    One outlier or discontinuity can outweigh all other time steps.
    """
    # Both index the time steps in the direction of ``best``.
    best_indices = best.time_indices
    opposite_indices = best.values.shape[1] - 1 - opposite.time_indices
    peak_index = best_indices[np.square(best.innovations).sum(axis=0).argmax()]
    log_factors = []
    for fit, time_indices in (best, best_indices), (opposite, opposite_indices):
        is_kept = np.abs(time_indices - peak_index) > sum(best.order)
        if not is_kept.any():
            return 0.0
        full = compute_sample_log_bayes_factors(fit.innovations).sum()
        trimmed = compute_sample_log_bayes_factors(fit.innovations[:, is_kept]).sum()
        log_factors.append(fit.log_bayes_factor - (full - trimmed))
    return compute_log_odds(*log_factors)


def _is_more_gaussian_than_innovations(fit: DirectionFit) -> bool:
    """Return whether the values are closer to Gaussian, as sums of innovations must be."""
    innovation_log_factor = compute_sample_log_bayes_factors(fit.innovations).sum()
    values = fit.values[:, ~np.isnan(fit.values).any(axis=0)]
    value_log_factor = compute_sample_log_bayes_factors(values).sum()
    # A Bayes factor grows with the number of values, and gaps remove more innovations than values.
    difference = innovation_log_factor - value_log_factor * _count_steps(fit) / values.shape[1]
    return bool(difference >= special.logit(_MIN_TRANSFORM_PROBABILITY))
