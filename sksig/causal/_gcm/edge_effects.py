"""The lag and the signed effect of a directed edge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray, IntArray
from .channel import N_SHORT_LAGS, Channel, clip_outliers, compute_magnitude
from .design import Design, Role
from .increment_design import IncrementDesignBuilder
from .lags import LongLags
from .projection import VARIANCE_TOL, orthonormalise_rows, remove_projection
from .residuals import TargetResiduals

#: Of more long lags than this, only those with the largest cross-correlations are fitted.
_MAX_FITTED_LONG_LAGS = 24


class EdgeEffect(NamedTuple):
    squared_correlation: float  # of the single lagged term that fits best
    lag: int
    effect: float  # in units of the target for each unit of the source


class EdgeEffectEstimator:
    """Fits each lag of a source alone, given the other regressors of the target."""

    def __init__(self, builder: IncrementDesignBuilder, design: Design, long_lags: LongLags):
        self._builder, self._design, self._long_lags = builder, design, long_lags
        self._next_rows = builder.next_rows[design.order]

    def estimate_effect(self, source: int, target: int, residuals: TargetResiduals) -> EdgeEffect:
        """Return the best fit over all pairs of channels. ``residuals`` are given all pasts."""
        effects = self._iterate_effects(source, target, residuals)
        return max(effects, default=EdgeEffect(0.0, 0, 0.0))

    def _iterate_effects(
        self, source: int, target: int, residuals: TargetResiduals
    ) -> Iterator[EdgeEffect]:
        design, channels = self._design, self._builder.channels
        others = [variable for variable in range(design.n_variables) if variable != source]
        controls = np.union1d(residuals.list_regressors(), design.get_indices(Role.LEVEL, [target]))
        controls = controls[design.get_candidate_mask(past_of=others)[controls]]
        regressors = np.vstack([design.regression.basis, design.regression.features[controls]])
        regressors /= np.linalg.norm(regressors, axis=1, keepdims=True) + 1e-30
        for channel, signed in zip(channels[target], residuals.signed.values, strict=True):
            weights = design.weights * channel.has_increment[self._next_rows]
            basis = orthonormalise_rows(regressors * (weights > 0))
            responses = np.array([channel.increment[self._next_rows], compute_magnitude(signed)])
            responses = remove_projection(responses * weights, basis)
            for cause in channels[source]:
                fit = self._fit_lags(cause, responses, weights, basis)
                yield fit._replace(effect=fit.effect * channel.increment_unit)

    def _list_lags(self, cause: Channel, response: FloatArray) -> IntArray:
        lags = self._long_lags.lags
        if len(lags) > _MAX_FITTED_LONG_LAGS:
            sums = self._long_lags.sum_products(response, cause.innovation[self._next_rows])
            lags = lags[np.argsort(-np.abs(sums.sum(axis=1)))[:_MAX_FITTED_LONG_LAGS]]
        return np.append(1 + np.arange(min(N_SHORT_LAGS, self._builder.max_lag)), lags)

    def _fit_lags(
        self, cause: Channel, responses: FloatArray, weights: FloatArray, basis: FloatArray
    ) -> EdgeEffect:
        """Choose the lag by the drift or the volatility, and give the linear effect at that lag."""
        if cause.time_indices.any():
            lags = self._list_lags(cause, responses[0])
            rows = self._next_rows - np.minimum(cause.time_indices[self._next_rows], lags[:, None])
        else:  # a scalar, which acts at no particular lag
            lags, rows = np.zeros(1, int), self._builder.sample_indices[None, self._design.order]
        linear_forms = [cause.clipped_level, clip_outliers(cause.increment)]
        forms = [*linear_forms, compute_magnitude(cause.level), compute_magnitude(cause.innovation)]
        # Indexed [form, lag, response].
        covariances = np.empty((len(forms), len(lags), len(responses)))
        variances = np.empty((len(forms), len(lags), 1))
        for index, form in enumerate(forms):
            lagged = form[rows] * weights
            squares = np.square(lagged).sum(axis=1)
            unexplained = squares - np.square(lagged @ basis.T).sum(axis=1)
            variances[index, :, 0] = np.where(
                unexplained > VARIANCE_TOL * squares, unexplained, np.inf
            )
            covariances[index] = lagged @ responses.T
        scores = covariances**2 / variances / (np.square(responses).sum(axis=1) + 1e-30)
        best = scores.max(axis=(0, 2)).argmax()
        form = scores[: len(linear_forms), best, 0].argmax()
        coefficient = covariances[form, best, 0] / variances[form, best, 0]
        unit = (cause.level_unit, cause.increment_unit)[form]
        return EdgeEffect(scores.max(), int(lags[best]), coefficient / unit if unit else 0.0)
