"""The residuals of a variable's targets and tested features, given a conditioning set."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..._typing import BoolArray, FloatArray, IntArray
from .._tasks import Pair
from .channel import compute_magnitude
from .complete_cases import select_regression
from .design import Design, Role
from .regression import Regression, RegressionResult

#: The prior weight of a magnitude, relative to that of the residual itself.
_MAGNITUDE_PRIOR = 0.5
#: The total prior weight of a residual's interactions, relative to that of the residual itself.
_INTERACTION_PRIOR = 0.5
#: The bound on a target's residual, in mean absolute residuals.
_RESIDUAL_BOUND = 3


class Residuals(NamedTuple):
    """Residuals, one in each row, with the prior weight and the regressors of each."""

    values: FloatArray
    priors: FloatArray
    regressors: Sequence[IntArray] = ()

    @classmethod
    def from_results(
        cls, regression: Regression, results: list[RegressionResult], priors: FloatArray | float
    ) -> Self:
        """Stack the results of regressions of one target each. There may be none."""
        values = np.vstack([regression.features[:0], *(result.residuals for result in results)])
        regressors = [result.regressors for result in results]
        return cls(values, priors * np.ones(len(results)), regressors)

    def multiply_by(self, levels: FloatArray) -> "Residuals":
        """Return the product of each residual with each row of ``levels``."""
        values = (self.values[:, None] * levels).reshape(-1, levels.shape[1])
        priors = np.repeat(self.priors, len(levels)) * _INTERACTION_PRIOR / max(len(levels), 1)
        return Residuals(values, priors, [indices for indices in self.regressors for _ in levels])


class TargetResiduals(NamedTuple):
    """The unpredictable part of a variable's targets, and of their magnitudes."""

    signed: Residuals
    magnitudes: Residuals

    def list_regressors(self) -> list[int]:
        return [index for group in self for indices in group.regressors for index in indices]


class FeatureResiduals(NamedTuple):
    """The part of a variable's tested features that the conditioning set does not explain."""

    levels: Residuals
    others: Residuals


class VariableResiduals(NamedTuple):
    targets: TargetResiduals
    features: FeatureResiduals


def regress_each_feature(
    regression: Regression,
    indices: Sequence[int],
    candidate_mask: BoolArray,
    priors: FloatArray | float,
    cached: Residuals | None = None,
) -> Residuals:
    """Regress each feature alone. A row of ``cached`` is reused if its regressors are allowed."""
    results = []
    for row, index in enumerate(indices):
        if cached is not None and candidate_mask[cached.regressors[row]].all():
            results.append(RegressionResult(cached.values[row], cached.regressors[row]))
        else:
            results.append(regression.regress_features([index], candidate_mask))
    return Residuals.from_results(regression, results, priors)


def compute_magnitude_residuals(
    design: Design, errors: FloatArray, candidate_mask: BoolArray, priors: FloatArray | float
) -> Residuals:
    """Regress the magnitudes of unweighted ``errors``, whose own prior weights are ``priors``."""
    regression, rows = design.regression, compute_magnitude(errors) * design.weights
    results = [regression.regress_values(row[None], candidate_mask) for row in rows]
    return Residuals.from_results(regression, results, priors * _MAGNITUDE_PRIOR)


def _regress_target(
    design: Design, target: int, candidate_mask: BoolArray
) -> tuple[RegressionResult, RegressionResult]:
    """Return the bounded residual of one target, and the residual of its magnitude."""
    regression = select_regression(design, target, candidate_mask)
    unbounded = regression.regress_features([target], candidate_mask)
    errors = unbounded.residuals / design.weights.astype(float)
    # The bound keeps a few large errors from dominating the statistic.
    mean_error = np.abs(unbounded.residuals).sum() / max(np.count_nonzero(errors), 1)
    bounded, magnitudes = (
        regression.regress_values(values * design.weights, candidate_mask)
        for values in (
            np.tanh(errors / (_RESIDUAL_BOUND * mean_error + 1e-30)),
            compute_magnitude(errors),
        )
    )
    regressors = np.union1d(unbounded.regressors, bounded.regressors)
    return bounded._replace(regressors=regressors), magnitudes


def compute_target_residuals(
    design: Design, targets: list[int], candidate_mask: BoolArray
) -> TargetResiduals:
    regression, prior = design.regression, 1 / max(len(targets), 1)
    candidate_mask = candidate_mask.copy()
    # Selected in place of the original feature, a detrended one would leave a persistent error.
    candidate_mask[design.detrended_indices] = False
    results = [_regress_target(design, target, candidate_mask) for target in targets]
    signed, magnitudes = [pair[0] for pair in results], [pair[1] for pair in results]
    return TargetResiduals(
        Residuals.from_results(regression, signed, prior),
        Residuals.from_results(regression, magnitudes, prior * _MAGNITUDE_PRIOR),
    )


def compute_feature_residuals(
    design: Design,
    variable: int,
    candidate_mask: BoolArray,
    other_targets: TargetResiduals | None = None,
    cached: FeatureResiduals | None = None,
) -> FeatureResiduals:
    """Regress a variable's tested features on the candidates.

    The regressors of ``other_targets`` are candidates too. Any more of the other variable's past
    would fit the residuals of those targets, through its later values.
    """
    if other_targets is not None:
        candidate_mask = candidate_mask.copy()
        candidate_mask[other_targets.list_regressors()] = True

    def regress_group(role: Role, cached_group: Residuals | None) -> Residuals:
        group = design.get_tested_group(role, variable)
        return regress_each_feature(
            design.regression, group.indices, candidate_mask, group.priors, cached_group
        )

    return FeatureResiduals(
        levels=regress_group(Role.LEVEL, cached.levels if cached else None),
        others=regress_group(Role.TESTED, cached.others if cached else None),
    )


class Residualizer:
    """Computes residuals given one conditioning set, and caches those that several pairs share."""

    def __init__(self, design: Design, conditioning_set: Sequence[int], target_roles: Role) -> None:
        self.design = design
        self.conditioning_set = conditioning_set
        self._target_roles = target_roles
        self._target_cache: dict[int, TargetResiduals] = {}

    def _get_target_residuals(self, variable: int) -> TargetResiduals:
        if variable not in self._target_cache:
            design = self.design
            targets = design.get_indices(self._target_roles, [variable])
            mask = design.get_candidate_mask(past_of=[variable], path_of=self.conditioning_set)
            self._target_cache[variable] = compute_target_residuals(design, targets, mask)
        return self._target_cache[variable]

    def compute_residuals(self, pair: Pair) -> list[VariableResiduals]:
        """Return the residuals of each variable of ``pair``, for a test against the other."""
        mask = self.design.get_candidate_mask(path_of=self.conditioning_set)
        residuals = []
        for variable, other in pair, pair[::-1]:
            other_targets = self._get_target_residuals(other)
            features = compute_feature_residuals(self.design, variable, mask, other_targets)
            residuals.append(VariableResiduals(self._get_target_residuals(variable), features))
        return residuals
