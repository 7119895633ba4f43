"""Regress a target on the observations at which it and its regressors were not filled in."""

import numpy as np

from ..._limits import MIN_TEST_SAMPLES
from ..._typing import BoolArray, FloatArray, IntArray
from .design import Design
from .regression import Regression, RegressionResult

#: With more candidates, only the families that a regression on all observations selects are used.
_MAX_CANDIDATES = 256
#: A regressor's missing values are excluded only if this many observations, and this fraction of
#: the target's, remain.
_MIN_COMPLETE_COUNT, _MIN_COMPLETE_FRACTION = 30, 0.125


class SubsetRegression:
    """A design's regression on some observations and features. Other residuals are 0."""

    def __init__(self, design: Design, row_mask: BoolArray, indices: IntArray) -> None:
        self._design, self._indices, self._rows = design, indices, np.flatnonzero(row_mask)
        self._regression = design.regression.select_subset(indices, self._rows)

    def regress_features(self, indices: list[int], candidate_mask: BoolArray) -> RegressionResult:
        return self.regress_values(self._design.regression.features[indices], candidate_mask)

    def regress_values(self, targets: FloatArray, candidate_mask: BoolArray) -> RegressionResult:
        residuals: FloatArray = np.zeros(targets.shape, np.float32)
        if len(self._rows) < MIN_TEST_SAMPLES - 1:
            return RegressionResult(residuals, self._indices[:1])
        result = self._regression.regress_values(
            targets[:, self._rows], candidate_mask[self._indices]
        )
        residuals[:, self._rows] = result.residuals
        return RegressionResult(residuals, self._indices[result.regressors])


def _list_candidates(design: Design, target: int, candidate_mask: BoolArray) -> IntArray:
    if candidate_mask.sum() > _MAX_CANDIDATES:
        regression = design.regression
        selected = regression.regress_features([target], candidate_mask).regressors
        is_related = np.isin(regression.families, regression.families[selected])
        is_own = design.get_candidate_mask(past_of=[design.get_variable(target)])
        candidate_mask = candidate_mask & (is_related | is_own | regression.linear_mask)
    return np.flatnonzero(candidate_mask)


def select_regression(
    design: Design, target: int, candidate_mask: BoolArray
) -> Regression | SubsetRegression:
    """Return the regression for one target, which omits the observations that it cannot trust.

    Where a common cause was filled in, its unobserved value is a hidden cause. So if another
    variable is a regressor, the missing values of the regressors are excluded, strongest first.
    Those that were selected only as proxies for a missing value then drop out.
    """
    if not design.missing_masks:
        return design.regression
    row_mask = ~design.missing_masks.get(target, np.zeros(design.n_observations, dtype=bool))
    indices = _list_candidates(design, target, candidate_mask)
    is_own = design.get_candidate_mask(past_of=[design.get_variable(target)])
    min_count = max(_MIN_COMPLETE_COUNT, _MIN_COMPLETE_FRACTION * row_mask.sum())
    while True:
        regression = SubsetRegression(design, row_mask, indices)
        selected = regression.regress_features([target], candidate_mask).regressors
        if is_own[selected].all():
            return regression
        masks = (row_mask & ~design.missing_masks[i] for i in selected if i in design.missing_masks)
        narrower = next((mask for mask in masks if min_count <= mask.sum() < row_mask.sum()), None)
        if narrower is None:
            return regression
        row_mask = narrower
