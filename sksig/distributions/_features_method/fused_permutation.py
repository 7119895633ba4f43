"""The two-sample test that fuses the z-scores of all feature groups, under one set of splits."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from ..._limits import check_memory
from ..._paths import Paths, compute_offsets
from ..._stats.nulls import compute_log_mean_exp, compute_pvalue, compute_z_scores, rank_z_scores
from ..._typing import FloatArray, IntArray
from .._config import MMDConfig
from .._permutation import (
    FeatureGrams,
    PermutationOptions,
    choose_blocks,
    compute_permutation_statistics,
    compute_witness,
)
from .._result import MMDTestResult, create_untested_result
from .path_features import DEFAULT_LANDMARKS, FeatureGroup, PathFeatures

METHOD_NAME = "features"
#: The total weight of all higher orders, where order 1 has weight 1.
_HIGHER_ORDER_WEIGHT = 0.2
#: A statistic with less than this fraction of the largest contribution is not in the witness.
_MIN_WITNESS_FRACTION = 0.01


def _compute_pooled_features(
    pooled: Paths, config: MMDConfig, options: PermutationOptions
) -> tuple[FloatArray, tuple[FeatureGroup, ...]]:
    fitted, batches = PathFeatures.fit_transform(pooled, config, DEFAULT_LANDMARKS, options.seed)
    check_memory(
        fitted.n_features * (12.0 * len(pooled) + 8.0 * options.n_splits),
        f"A test on {len(pooled):,} paths with {options.n_permutations:,} permutations",
        "Test a subsample, or lower n_permutations.",
    )
    features, start = np.empty((len(pooled), fitted.n_features)), 0
    for batch in batches:
        features[start : start + len(batch)] = batch
        start += len(batch)
    return features, fitted.groups


def _list_statistic_starts(group: FeatureGroup) -> IntArray:
    """Return the first column of each of a group's statistics."""
    columns = np.arange(group.columns.start, group.columns.stop)
    return columns if group.spec.columnwise else columns[:1]


def _compute_group_weights(groups: Sequence[FeatureGroup], testable: list[str]) -> FloatArray:
    """Return weights that sum to 1, and are zero for the groups that cannot be tested."""
    is_higher = np.array([group.spec.order > 1 for group in groups])
    is_testable = np.array([group.spec.name in testable for group in groups])
    n_peers = np.where(is_higher, is_higher.sum(), (~is_higher).sum())
    weights = is_testable * np.where(is_higher, _HIGHER_ORDER_WEIGHT, 1.0) / n_peers
    return weights / weights.sum()


def _compute_fused_witness(
    grams: FeatureGrams, z_scores: FloatArray, weights: FloatArray, n_x: int
) -> FloatArray:
    """Sum the standardised witnesses, each weighted by its contribution to the fused statistic."""
    fractions = softmax(np.where(weights, z_scores, -np.inf))
    fractions *= weights / (fractions @ weights)
    fused_witness = np.zeros(len(grams))
    for index in np.flatnonzero(fractions > _MIN_WITNESS_FRACTION * fractions.max()):
        witness = compute_witness(grams.select_gram(int(index)), n_x)
        fused_witness += fractions[index] * witness / (witness.std() or 1.0)
    return fused_witness


def run_fused_test(
    pooled: Paths, n_x: int, config: MMDConfig, options: PermutationOptions
) -> MMDTestResult:
    """Test the first ``n_x`` paths against the rest."""
    features, groups = _compute_pooled_features(pooled, config, options)
    group_grams = {group.spec.name: FeatureGrams(features[:, group.columns]) for group in groups}
    level_groups = [group.spec.name for group in groups if group.spec.uses_level]
    blocks = choose_blocks(
        group_grams,
        n_x,
        len(pooled) - n_x,
        options.block_size,
        options.purge_distances,
        level_groups,
    )
    if not blocks.testable_groups:
        return create_untested_result(blocks, options.n_permutations, METHOD_NAME)

    # A group's weight is divided equally between its statistics.
    starts = [_list_statistic_starts(group) for group in groups]
    counts = np.array([len(group_starts) for group_starts in starts])
    weights = np.repeat(_compute_group_weights(groups, blocks.testable_groups) / counts, counts)
    grams = FeatureGrams(features, np.concatenate(starts)).subtract_mean()
    draws = compute_permutation_statistics(grams, blocks, options, config.n_jobs, config.verbose)
    z_scores = compute_z_scores(draws)
    fused_draws = compute_log_mean_exp(z_scores, weights=weights)

    observed = z_scores[:, 0]
    by_group = dict(
        zip(group_grams, np.split(observed, compute_offsets(counts)[1:-1]), strict=True)
    )
    group_scores = [float(compute_log_mean_exp(by_group[name])) for name in blocks.testable_groups]
    return MMDTestResult(
        statistic=float(fused_draws[0]),
        pvalue=compute_pvalue(fused_draws),
        null_distribution=fused_draws[1:],
        views=rank_z_scores(blocks.testable_groups, group_scores),
        witness=_compute_fused_witness(grams, observed, weights, n_x),
        block_size=blocks.size,
        method=METHOD_NAME,
    )
