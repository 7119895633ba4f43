"""``rule="mmd"``, ``"kurtosis"`` and ``"hsic"``: compare one measure of the ARMA residuals."""

import math
from dataclasses import dataclass
from functools import partial
from typing import override

import numpy as np
from scipy import stats

from ..._limits import MAX_HSIC_POINTS
from ..._paths import Paths
from ..._typing import FloatArray
from .._arma.order_selection import (
    ARMAModel,
    compute_standardised_residuals,
    fit_best_models,
)
from .._arma.vector_autoregression import fit_incomplete_model, has_enough_steps
from .._batching import map_series
from .._input_checks import check_channel_count, check_max_length
from .._kernel_statistics import compute_hsic, compute_mmd_to_gaussian
from .._observations import read_even_steps, standardise_observed
from .decision import (
    MIN_VERDICT_LENGTH,
    Decision,
    LinearRule,
    Reason,
    round_to_zero,
    shrink_log_odds,
)

_JARQUE_BERA_ALPHA = 0.05
# Near the Gaussian, the KL divergence for each time step is about this multiple of the squared
# MMD, or the squared excess kurtosis over this divisor.
_MMD_MULTIPLIER = 4.0
_KURTOSIS_DIVISOR = 48


@dataclass(frozen=True, kw_only=True)
class ResidualMeasureRule(LinearRule):
    """The rules of Hernández-Lobato, Morales-Mombiela and Suárez. ``name`` selects the measure."""

    delta: float
    lags: int

    @override
    def check_series(self, series: Paths) -> None:
        check_channel_count(series, 1)
        check_max_length(series)
        if self.name == "hsic":
            check_max_length(series, MAX_HSIC_POINTS)

    @override
    def compute_scores(self, series: Paths) -> FloatArray:
        self.check_series(series)
        score_series = partial(self._decide_direction, score_only=True)
        decisions = map_series(score_series, read_even_steps(series), self.n_jobs, self.verbose)
        return np.array([decision.score for decision in decisions])

    @override
    def decide_directions(self, series: Paths) -> list[Decision]:
        self.check_series(series)
        # Under every measure, the verdict needs the HSIC test, which takes quadratic time.
        check_max_length(series, MAX_HSIC_POINTS)
        return map_series(
            self._decide_direction, read_even_steps(series), self.n_jobs, self.verbose
        )

    def _decide_direction(self, x: FloatArray, *, score_only: bool = False) -> Decision:
        if len(x) < self.order_config.min_length:
            return Decision(reason=Reason.TOO_SHORT)
        z = standardise_observed(x)[:, 0]
        if not np.nan_to_num(z).any():
            return Decision(reason=Reason.CONSTANT)
        directions, config = np.array([z, z[::-1]]), self.order_config
        if not np.isnan(z).any():
            models, log_weights = fit_best_models(directions, config)
        elif has_enough_steps(x, config.fixed_var_order or 1):
            models, log_weights = [fit_incomplete_model(directions, config)], np.zeros(1)
        else:
            return Decision(reason=Reason.TOO_SHORT)
        if any(model.is_noiseless for model in models):
            return Decision(reason=Reason.NO_NOISE, order=models[0].order)
        forward, backward = (
            float(np.exp(log_weights) @ [self._compute_measure(z, model) for model in models])
            for z in directions
        )
        decision = Decision(
            round_to_zero(forward - backward), order=models[0].order, measures=(forward, backward)
        )
        return decision if score_only else self._add_verdict(decision, directions, models[0])

    def _compute_measure(self, x: FloatArray, model: ARMAModel) -> float:
        """Return the measure of one direction's residuals. It is higher in the true direction."""
        residuals = compute_standardised_residuals(x, model.coef, model.p)
        if self.name == "mmd":
            return compute_mmd_to_gaussian(_drop_missing(residuals))
        if self.name == "kurtosis":
            return abs(float(stats.kstat(_drop_missing(residuals), 4)))
        return _compute_hsic_log_pvalue(x, residuals, self.lags)

    def _add_verdict(
        self, decision: Decision, directions: FloatArray, model: ARMAModel
    ) -> Decision:
        """Apply the Jarque-Bera test, then the thresholds ``alpha`` and ``delta``."""
        residuals = [compute_standardised_residuals(x, model.coef, model.p) for x in directions]
        gaussianity = min(
            float(stats.jarque_bera(row).pvalue) if row.any() else 0.0
            for row in map(_drop_missing, residuals)
        )
        log_pvalues = decision.measures
        if self.name != "hsic":
            log_pvalues = (
                _compute_hsic_log_pvalue(directions[0], residuals[0], self.lags),
                _compute_hsic_log_pvalue(directions[1], residuals[1], self.lags),
            )
        pvalues = math.exp(log_pvalues[0]), math.exp(log_pvalues[1])
        min_pvalue, max_pvalue = sorted(pvalues)
        reason = Reason.NONE
        if model.n_residuals + model.p < MIN_VERDICT_LENGTH:
            reason = Reason.TOO_SHORT
        elif gaussianity >= _JARQUE_BERA_ALPHA:
            reason = Reason.GAUSSIAN
        elif max_pvalue <= self.alpha:
            reason = Reason.MISSPECIFIED
        elif (
            min_pvalue >= self.alpha or max_pvalue - min_pvalue <= self.delta or not decision.score
        ):
            reason = Reason.LOW_CONFIDENCE
        log_odds = self._approximate_log_odds(decision, model.n_residuals)
        return decision._replace(
            log_odds=shrink_log_odds(log_odds) if reason else round_to_zero(log_odds),
            reason=reason,
            independence_pvalues=pvalues,
            gaussianity=gaussianity,
        )

    def _approximate_log_odds(self, decision: Decision, n_residuals: int) -> float:
        """Convert the score to the approximate scale of a log-likelihood ratio."""
        if self.name == "mmd":
            return _MMD_MULTIPLIER * n_residuals * decision.score
        if self.name == "kurtosis":
            return n_residuals * sum(decision.measures) / _KURTOSIS_DIVISOR * decision.score
        return decision.score


def _compute_hsic_log_pvalue(x: FloatArray, residuals: FloatArray, lags: int) -> float:
    """Test each residual for independence of the ``lags`` values of ``x`` before it."""
    n_pairs = max(min(len(residuals), len(x) - lags), 0)
    lagged = [x[len(x) - n_pairs - lag :][:n_pairs] for lag in range(1, lags + 1)]
    pairs = np.column_stack([residuals[len(residuals) - n_pairs :], *lagged])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if len(pairs) < 2:
        return 0.0
    return compute_hsic(pairs[:, :1].copy(), pairs[:, 1:].copy())[1]


def _drop_missing(residuals: FloatArray) -> FloatArray:
    return residuals[~np.isnan(residuals)]
