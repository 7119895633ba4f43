"""Tests of local independence, or Granger causality, between all ordered pairs of variables."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..._parallel import limit_blas_threads, run_tasks
from ..._paths import Paths
from ..._typing import BoolArray, FloatArray, IntArray, Seed
from .design import Design, Role
from .edge_effects import EdgeEffectEstimator
from .increment_design import IncrementDesignBuilder
from .lags import LongLags
from .observations import remove_copies
from .regression import Regression
from .residuals import (
    Residuals,
    TargetResiduals,
    compute_feature_residuals,
    compute_target_residuals,
    regress_each_feature,
)
from .statistics import (
    ResidualPair,
    compute_long_lag_ratio,
    compute_mixture_ratio,
    compute_rms_correlation,
    compute_test_pvalue,
    draw_signs,
)

#: The smallest fraction of a feature's variance that counts as left by a projection.
_MIN_UNEXPLAINED_FRACTION = 1e-6


class EdgeTests(NamedTuple):
    """Unadjusted results, indexed ``[source, target]``. An untestable pair's p-value is NaN."""

    lagged_pvalues: FloatArray
    lagged_correlations: FloatArray  # given the pasts of all other variables
    pairwise_correlations: FloatArray  # given only the target's past
    instantaneous_pvalues: FloatArray  # above the diagonal, and 1 elsewhere
    instantaneous_correlations: FloatArray  # above the diagonal, and 0 elsewhere


class _TargetFit(NamedTuple):
    residuals: TargetResiduals  # given the pasts of all variables
    pairwise_correlations: list[float]  # with each source


class _EdgeResult(NamedTuple):
    pvalue: float = 1.0
    correlation: float = 0.0


def _compute_pairwise_correlations(design: Design, target: int) -> list[float]:
    """Return each variable's partial correlation with ``target``, given the target's past."""
    gram, features = design.regression.gram, design.regression.features
    past_mask = design.get_candidate_mask(past_of=[target])
    target_indices = design.get_indices(Role.TARGET, [target])
    target_residuals = compute_target_residuals(design, target_indices, past_mask)
    # The residuals are nearly orthogonal to the past, so it is removed from the norms alone.
    past = np.flatnonzero(past_mask)
    coefficients = np.linalg.pinv(gram[np.ix_(past, past)], 1e-10, hermitian=True) @ gram[past]
    squares = np.diag(gram)
    unexplained = squares - (coefficients * gram[past]).sum(axis=0)
    unexplained = np.maximum(unexplained, _MIN_UNEXPLAINED_FRACTION * squares)
    scales = np.sqrt(design.n_observations / (unexplained[:, None] + 1e-30)).astype(np.float32)
    correlations = []
    for source in range(design.n_variables):
        groups = [design.get_tested_group(role, source) for role in (Role.LEVEL, Role.TESTED)]
        scaled = [Residuals(features[rows] * scales[rows], priors) for rows, priors in groups]
        correlations.append(compute_rms_correlation(product(target_residuals, scaled)))
    return correlations


def _fit_target(design: Design, target: int) -> _TargetFit:
    target_indices = design.get_indices(Role.TARGET, [target])
    all_pasts = design.get_candidate_mask(past_of=range(design.n_variables))
    residuals = compute_target_residuals(design, target_indices, all_pasts)
    return _TargetFit(residuals, _compute_pairwise_correlations(design, target))


def _test_products(
    design: Design,
    signs: FloatArray,
    pairs: list[ResidualPair],
    other_draws: FloatArray | float = 0.0,
) -> _EdgeResult:
    draws = compute_mixture_ratio(design, signs, pairs) + other_draws
    return _EdgeResult(compute_test_pvalue(draws), compute_rms_correlation(pairs))


def _test_lagged_edges(
    design: Design, long_lags: LongLags, signs: FloatArray, fits: list[_TargetFit], source: int
) -> list[_EdgeResult]:
    """Test the edge from ``source`` to each variable, given the pasts of all but ``source``."""
    others = [variable for variable in range(design.n_variables) if variable != source]
    other_pasts = design.get_candidate_mask(past_of=others)
    cached_features = compute_feature_residuals(design, source, other_pasts)
    results = [_EdgeResult()] * design.n_variables
    for target in others:
        residuals = fits[target].residuals
        # A regression that selected none of the source's features is the same without them.
        if not other_pasts[residuals.list_regressors()].all():
            target_indices = design.get_indices(Role.TARGET, [target])
            residuals = compute_target_residuals(design, target_indices, other_pasts)
        third_pasts = design.get_candidate_mask(past_of=[v for v in others if v != target])
        features = compute_feature_residuals(
            design, source, third_pasts, residuals, cached_features
        )
        interactions = features.levels.multiply_by(design.get_interaction_levels(others, [target]))
        pairs = [*product(residuals, features), (residuals.signed, interactions)]
        long_lag_draws = compute_long_lag_ratio(
            design, signs, long_lags, residuals.signed, fits[source].residuals
        )
        results[target] = _test_products(design, signs, pairs, long_lag_draws)
    return results


def _build_instantaneous_regression(design: Design, fits: list[_TargetFit]) -> Regression:
    """Return a regression among the targets' residuals, whose families are their variables."""
    rows = [design.weights[None], *(fit.residuals.signed.values for fit in fits)]
    variables = np.repeat(np.arange(-1, len(fits)), [len(each) for each in rows])
    return Regression(np.vstack(rows), variables, design.regression.fold_offsets)


def _test_instantaneous_edges(
    design: Design, signs: FloatArray, regression: Regression, first: int
) -> list[_EdgeResult]:
    """Test ``first`` against each later variable, given the residuals of all the others."""
    results = [_EdgeResult()] * design.n_variables
    for second in range(first + 1, design.n_variables):
        candidate_mask = ~np.isin(regression.families, (first, second))
        left, right = (
            regress_each_feature(regression, np.flatnonzero(mask).tolist(), candidate_mask, 1.0)
            for mask in (regression.families == first, regression.families == second)
        )
        results[second] = _test_products(design, signs, [(left, right)])
    return results


def _test_source(
    design: Design,
    long_lags: LongLags,
    signs: FloatArray,
    fits: list[_TargetFit],
    regression: Regression,
    source: int,
) -> tuple[list[_EdgeResult], list[_EdgeResult]]:
    """Run both kinds of test in one task, so that the design reaches each worker once."""
    return (
        _test_lagged_edges(design, long_lags, signs, fits, source),
        _test_instantaneous_edges(design, signs, regression, source),
    )


class LocalIndependenceTest:
    """Fits each variable on all pasts once, for the tests of all edges and for their effects."""

    def __init__(
        self, variables: list[Paths], max_lag: int | None, n_jobs: int | None, verbose: int
    ) -> None:
        self._indices, self._n_jobs, self._verbose = range(len(variables)), n_jobs, verbose
        with limit_blas_threads():
            variables = remove_copies(variables)
            self._builder = IncrementDesignBuilder(variables, len(variables), (), max_lag, verbose)
            self._design, self._long_lags = self._builder.build_design()
            self._fits = run_tasks(
                _fit_target, self._indices, shared=(self._design,), n_jobs=n_jobs, verbose=verbose
            )
        self.max_lag = self._builder.max_lag

    def test_edges(self, random_state: Seed) -> EdgeTests:
        with limit_blas_threads():
            regression = _build_instantaneous_regression(self._design, self._fits)
        shared = (self._design, self._long_lags, draw_signs(random_state), self._fits, regression)
        results = run_tasks(
            _test_source, self._indices, shared=shared, n_jobs=self._n_jobs, verbose=self._verbose
        )
        lagged, instantaneous = zip(*results, strict=True)
        lagged_pvalues, lagged_correlations = np.moveaxis(np.array(lagged), -1, 0)
        instantaneous_pvalues, instantaneous_correlations = np.moveaxis(
            np.array(instantaneous), -1, 0
        )
        return EdgeTests(
            lagged_pvalues,
            lagged_correlations,
            np.transpose([fit.pairwise_correlations for fit in self._fits]),
            instantaneous_pvalues,
            instantaneous_correlations,
        )

    def estimate_effects(self, adjacency: BoolArray) -> tuple[IntArray, FloatArray]:
        """Return the lag and the effect of each edge, and 0 where there is none."""
        lags, effects = np.zeros(adjacency.shape, np.int64), np.zeros(adjacency.shape)
        estimator = EdgeEffectEstimator(self._builder, self._design, self._long_lags)
        with limit_blas_threads():
            for source, target in np.argwhere(adjacency).tolist():
                result = estimator.estimate_effect(source, target, self._fits[target].residuals)
                lags[source, target], effects[source, target] = result.lag, result.effect
        return lags, effects
