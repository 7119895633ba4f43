"""Predict a variable's components from a conditioning set, through a model of its increments.

With fewer samples than time steps, a regression across samples cannot learn what a condition does
to a path. A regression across time steps can, and its predicted paths give generated regressors.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.signal import lfilter

from ..._paths import Paths
from ..._typing import FloatArray
from .._tasks import ConditioningSet
from .channel import AR_ORDER, Channel, clip_outliers, standardise
from .design import Role
from .increment_design import IncrementDesignBuilder

#: The ridge of the linear map from a path to a component, relative to the largest eigenvalue.
_RELATIVE_RIDGE = 1e-2


class ConditionalPathModel:
    """An autoregression of each channel, driven by the features of a conditioning set."""

    def __init__(self, builder: IncrementDesignBuilder, n_samples: int) -> None:
        self._channels, self._n_samples = builder.channels, n_samples
        self._design, _ = builder.build_design()
        self._next_rows = builder.next_rows[self._design.order]

    @classmethod
    def from_variables(
        cls, variables: list[Paths], n_tested: int, conditions: Sequence[int]
    ) -> Self | None:
        """Return the model, if there are conditions and all paths have one sufficient length."""
        lengths = np.concatenate([paths.lengths for paths in variables])
        n_samples = len(variables[0])
        if not conditions or np.ptp(lengths) or lengths[0] <= n_samples:
            return None
        builder = IncrementDesignBuilder(variables, n_tested, conditions, max_lag=None, verbose=0)
        return cls(builder, n_samples) if builder.preserves_samples else None

    def _predict_paths(
        self, channel: Channel, target: int, variable: int, conditioning_set: ConditioningSet
    ) -> FloatArray:
        """Return the channel's paths without their own innovations, one in each row."""
        design, rows = self._design, self._next_rows
        candidate_mask = design.get_candidate_mask(past_of=[variable], path_of=conditioning_set)
        selected = design.regression.regress_features([target], candidate_mask).regressors
        is_exogenous = design.get_candidate_mask(path_of=conditioning_set)[selected]
        exogenous = design.regression.features[selected[is_exogenous]]
        levels = [channel.lag_values(channel.level, lag)[rows] for lag in range(AR_ORDER + 1)]
        response, *lagged = np.array(levels) * design.weights
        coefficients = np.linalg.lstsq(np.vstack([lagged, exogenous]).T, response, rcond=1e-6)[0]
        drive = np.zeros(len(channel.level))
        drive[rows] = coefficients[AR_ORDER:] @ exogenous
        denominator = np.append(1, -coefficients[:AR_ORDER])
        predicted = lfilter([1], denominator, drive.reshape(self._n_samples, -1))
        return clip_outliers(np.nan_to_num(predicted))

    def predict_components(
        self, variable: int, conditioning_set: ConditioningSet, components: FloatArray
    ) -> FloatArray:
        """Apply each component's best linear approximation to the predicted paths."""
        channels = self._channels[variable]
        targets = self._design.get_indices(Role.TARGET, [variable])
        predicted = np.hstack(
            [
                self._predict_paths(channel, target, variable, conditioning_set)
                for channel, target in zip(channels, targets, strict=True)
            ]
        )
        observed = np.hstack([each.clipped_level.reshape(self._n_samples, -1) for each in channels])
        observed -= observed.mean(axis=0)
        gram = observed @ observed.T
        gram += _RELATIVE_RIDGE * np.linalg.norm(gram, 2) * np.eye(len(gram))
        loadings = observed.T @ np.linalg.solve(gram, components.T)
        return np.array([standardise(values) for values in (predicted @ loadings).T])
