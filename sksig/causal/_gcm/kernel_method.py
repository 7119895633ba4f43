"""``method="kernel"``: test entire samples, on the principal components of one path kernel."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import override

import numpy as np

from ..._paths import Paths
from ..._typing import FloatArray
from .._tasks import ConditioningSet, Pair
from .._variable_kernel import compute_kernel_components
from .base import GCMTest
from .channel import Channel, clip_outliers
from .conditional_paths import ConditionalPathModel
from .design import Design, Role, build_channels, check_design_size, is_scalar
from .projection import orthonormalise_rows, remove_projection
from .regression import Regression
from .residuals import (
    FeatureResiduals,
    Residualizer,
    Residuals,
    TargetResiduals,
    VariableResiduals,
    compute_magnitude_residuals,
)
from .sample_design import (
    SampleFeature,
    build_sample_design,
    iterate_summary_features,
    iterate_variation_features,
)
from .statistics import compute_dependence_ratio, compute_pillai_ratio

#: Cosines of time that weight a condition's means, when components are tested against components.
_N_COSINES = 4
#: Sets of features that each condition adds, for the memory check.
_FEATURE_SETS_PER_CONDITION = 3
#: The weight at which Pillai's trace affects the critical value about as much as the mixture does.
_PILLAI_PRIOR = 4
_RESET_DEGREES = (2, 3)
#: A residual whose norm falls below this on orthogonalising is a combination of earlier ones.
_MIN_ORTHOGONAL_NORM = 1e-3


def _generate_regressors(
    design: Design, model: ConditionalPathModel, pair: Pair, conditioning_set: ConditioningSet
) -> FloatArray:
    """Return the prediction of each leading component of both variables."""
    predictions = []
    for variable in pair:
        leading = design.regression.features[design.get_indices(Role.LEVEL, [variable])]
        by_sample = (leading / design.weights)[:, np.argsort(design.order)]
        predictions.append(model.predict_components(variable, conditioning_set, by_sample))
    return (np.vstack(predictions)[:, design.order] * design.weights).astype(np.float32)


def _select_shared_regressors(
    design: Design,
    model: ConditionalPathModel | None,
    pair: Pair,
    conditioning_set: ConditioningSet,
) -> FloatArray:
    """Return one set of regressors for all tested components of both variables.

    Samples are few, and a selection for each component would exhaust the degrees of freedom.
    """
    tested = design.get_indices(Role.LEVEL | Role.TESTED, pair)
    candidate_mask = design.get_candidate_mask(past_of=pair, path_of=conditioning_set)
    if model is not None and conditioning_set:
        generated = _generate_regressors(design, model, pair, conditioning_set)
        errors = remove_projection(
            design.regression.features[tested], orthonormalise_rows(generated)
        )
        indices = design.regression.regress_values(errors, candidate_mask).regressors
        return np.vstack([design.regression.features[indices], generated])
    selected = set(design.regression.regress_features(tested, candidate_mask).regressors)
    for condition in conditioning_set:
        # The conditions' levels are always regressors, up to half as many as the observations.
        max_levels = max(design.n_observations // (2 * len(conditioning_set)), 1)
        selected.update(design.get_indices(Role.LEVEL, [condition])[:max_levels])
    return design.regression.features[sorted(selected)]


def _build_reset_regression(
    design: Design, regressors: FloatArray, levels: FloatArray
) -> Regression:
    """Add powers of the fitted ``levels`` as candidates, as in Ramsey's RESET.

    Later components are partly polynomials in the leading ones.
    """
    coefficients = np.linalg.lstsq(regressors.T, levels.T, rcond=1e-6)[0]
    fitted = coefficients.T @ regressors / design.weights
    monomials = [
        clip_outliers(np.prod(factors, axis=0)) * design.weights
        for degree in _RESET_DEGREES
        for factors in combinations_with_replacement(fitted, degree)
    ]
    features = np.vstack([regressors, *monomials])
    return Regression(
        features,
        np.arange(len(features)),
        design.regression.fold_offsets,
        unpenalised_indices=range(len(regressors)),
    )


def _orthogonalise_rows(rows: FloatArray) -> FloatArray:
    """Return uncorrelated rows of mean square 1, so that no dependence is counted twice."""
    q, r = np.linalg.qr(rows.T)
    return (q * (np.abs(r.diagonal()) > _MIN_ORTHOGONAL_NORM)).T * len(q) ** 0.5


def _compute_joint_residuals(
    design: Design,
    model: ConditionalPathModel | None,
    pair: Pair,
    conditioning_set: ConditioningSet,
) -> Iterator[VariableResiduals]:
    """Yield the residuals of each variable's components. The leading ones are also its targets."""
    shared_regressors = _select_shared_regressors(design, model, pair, conditioning_set)
    candidate_mask = design.get_candidate_mask(past_of=pair, path_of=conditioning_set)
    for variable in pair:
        leading = design.get_tested_group(Role.LEVEL, variable)
        trailing = design.get_tested_group(Role.TESTED, variable)
        components = design.regression.features[leading.indices + trailing.indices]
        n_leading = len(leading.indices)
        regression = _build_reset_regression(design, shared_regressors, components[:n_leading])
        result = regression.regress_values(components, np.ones(len(regression.features), bool))
        errors = _orthogonalise_rows(result.residuals)
        regressors = [result.regressors] * len(components)
        levels = Residuals(errors[:n_leading], leading.priors, regressors[:n_leading])
        others = Residuals(errors[n_leading:], trailing.priors, regressors[n_leading:])
        magnitudes = compute_magnitude_residuals(
            design, levels.values / design.weights, candidate_mask, levels.priors
        )
        yield VariableResiduals(
            TargetResiduals(levels, magnitudes), FeatureResiduals(levels, others)
        )


class KernelTest(GCMTest):
    """Tests each path by its kernel principal components, with an observation for each sample."""

    @override
    def _build_designs(self, variables: list[Paths]) -> None:
        n_extra_sets = _FEATURE_SETS_PER_CONDITION * len(self._conditions)
        check_design_size(variables, len(variables[0]), n_extra_sets)
        channels = build_channels(variables, self._verbose)
        components = {
            variable: compute_kernel_components(self._kernel, paths)
            for variable, paths in enumerate(variables)
            if not is_scalar(paths)
        }
        self._component_variables = {
            variable for variable in range(self._n_tested) if len(components.get(variable, ()))
        }
        n_cosines = _N_COSINES if len(self._component_variables) > 1 else 1

        def featurize_path(variable: int, channel: Channel) -> Iterator[SampleFeature]:
            if variable in self._conditions:
                paths = variables[variable]
                yield from iterate_summary_features(paths, channel, n_cosines=n_cosines)
                yield from iterate_variation_features(paths, channel)

        self._design = build_sample_design(
            variables, channels, self._conditions, featurize_path, components
        )
        self._path_model = ConditionalPathModel.from_variables(
            variables, self._n_tested, self._conditions
        )

    @override
    def iterate_draws(
        self, conditioning_set: ConditioningSet, pairs: list[Pair]
    ) -> Iterator[FloatArray]:
        design, signs = self._design, self._signs
        residualizer = Residualizer(design, conditioning_set, Role.TARGET)
        for pair in pairs:
            if self._component_variables.issuperset(pair):
                x, y = _compute_joint_residuals(design, self._path_model, pair, conditioning_set)
                mixture = compute_dependence_ratio(design, signs, conditioning_set, x, y)
                component_pairs = product(x.features, y.features)
                pillai = compute_pillai_ratio(design, signs, component_pairs)
                yield mixture + _PILLAI_PRIOR * pillai
            else:
                x, y = residualizer.compute_residuals(pair)
                yield compute_dependence_ratio(design, signs, conditioning_set, x, y)
