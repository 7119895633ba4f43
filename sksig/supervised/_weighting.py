"""Build the candidate terms of the ridge's kernel, and weigh them by the targets."""

import itertools
from typing import NamedTuple, Self

import numpy as np

from .._features.feature_map import FeatureMap
from .._features.summary_map import SummaryTable
from .._features.window_specs import WindowSpec, choose_window_specs
from .._parallel import iterate_row_blocks
from .._paths import Paths, PathScaler, TimeGrid, select_training_paths
from .._stats.folds import Folds, subsample_rows
from .._stats.kernel_weights import MAX_WEIGHTING_ROWS, KernelWeights, fit_kernel_weights
from .._stats.subsampling import subsample_indices
from .._typing import BoolArray, FloatArray, FloatingArray, IntArray
from ..kernels import PathKernel
from ..kernels._multiscale import FeatureGroupWeight, compute_symmetric_gram, fit_window_kernels

_N_SEQUENCES = 128
#: Up to this many paths, the windows of the two widest dilations also get their exact kernels.
#: It must not exceed ``MAX_WEIGHTING_ROWS``.
_MAX_EXACT_PATHS = 256
_EXACT_WINDOWS, _EXACT_TOL = 24, 1e-4
#: The initial weight of a group of summaries, relative to one of the many blocks of windows. It is
#: halved at this many paths, since few paths cannot lower it where the summaries are noise.
_SUMMARY_PRIOR, _HALF_PRIOR_PATHS = 3.0, 100
#: A group of summaries with any weight keeps this many columns.
_MIN_SUMMARIES = 256


class WeightedFeatures(NamedTuple):
    """The features of windows, then some columns of the summaries."""

    window_map: FeatureMap
    summary_columns: IntArray
    summary_factors: FloatingArray

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        return self._replace(window_map=self.window_map.with_n_jobs(n_jobs, verbose))

    def append_summaries(self, features: FloatingArray, summaries: FloatingArray) -> FloatingArray:
        return np.hstack([features, summaries[:, self.summary_columns] * self.summary_factors])

    def compute_features(self, paths: Paths, summaries: FloatingArray) -> FloatingArray:
        """Fill the result by batches, so that it is never held twice."""
        width = len(self.window_map) + len(self.summary_columns)
        features = np.empty((len(paths), width), np.float32)
        for rows in iterate_row_blocks(len(paths), width // 4):
            batch = self.window_map.compute_features(paths.take(np.arange(rows.start, rows.stop)))
            features[rows] = self.append_summaries(batch, summaries[rows])
        return features


class TrainingSet(NamedTuple):
    paths: Paths
    summaries: SummaryTable
    targets: FloatArray
    weights: FloatArray
    folds: Folds | None


class WeightedGroups(NamedTuple):
    """The candidate terms of the kernel: exact kernels, blocks of features, then summaries."""

    exact_kernels: list[PathKernel]
    exact_grams: list[FloatArray]
    feature_map: FeatureMap
    features: FloatingArray  # of the paths that the weighting used
    summary_groups: list[slice]
    weights: KernelWeights
    ranking: list[FeatureGroupWeight]
    rows: IntArray  # that the weighting used

    def select_features(self, count: int) -> tuple[WeightedFeatures, FloatingArray]:
        """Return the weighted map to about ``count`` features, and its window ``features``."""
        fractions, multipliers = self.weights.fractions, self.weights.multipliers
        first_summary = len(fractions) - len(self.summary_groups)
        columns, factors = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        for index, group in enumerate(self.summary_groups, first_summary):
            if fractions[index]:
                size = group.stop - group.start
                kept = subsample_indices(size, max(int(count * fractions[index]), _MIN_SUMMARIES))
                factor = np.sqrt(multipliers[index] * size / len(kept))
                columns.append(group.start + kept)
                factors.append(np.full(len(kept), factor, np.float32))
        windows = slice(len(self.exact_kernels), first_summary)
        window_map, chosen, window_factors = self.feature_map.apply_weights(
            fractions[windows],
            multipliers[windows],
            max(count - sum(map(len, columns)), count // 4),
        )
        weighted = WeightedFeatures(window_map, np.concatenate(columns), np.concatenate(factors))
        return weighted, self.features.take(chosen, axis=1) * window_factors


def _select_exact_specs(specs: list[WindowSpec], n_paths: int) -> list[WindowSpec]:
    if n_paths > _MAX_EXACT_PATHS:
        return []
    max_dilation = max(spec.dilation for spec in specs)
    return [spec for spec in specs if spec.window > 3 and 2 * spec.dilation >= max_dilation]


def fit_group_weights(
    data: TrainingSet, scored_mask: BoolArray | bool, seed: int, n_jobs: int | None, verbose: int
) -> WeightedGroups:
    """Build the candidate terms, and weigh them on at most ``MAX_WEIGHTING_ROWS`` paths."""
    paths, grid = data.paths, TimeGrid.fit(data.paths)
    scaler, specs = PathScaler.fit(paths, grid), choose_window_specs(grid.resample(paths))
    sample = select_training_paths(paths, scaler)
    rows, folds = subsample_rows(len(paths), MAX_WEIGHTING_ROWS, data.folds)
    feature_map = FeatureMap.from_sample(sample, scaler, specs, _N_SEQUENCES, seed, aligned=True)
    feature_map = feature_map.with_n_jobs(n_jobs, verbose)
    features = feature_map.compute_features(paths.take(rows))
    feature_map = feature_map.standardise_features(features).compress_outliers(features)

    kernels = []
    if exact_specs := _select_exact_specs(specs, len(paths)):
        kernels = fit_window_kernels(sample, scaler, exact_specs, _EXACT_WINDOWS, _EXACT_TOL)
    grams = [compute_symmetric_gram(paths, kernel.with_n_jobs(n_jobs)) for kernel in kernels]

    summary_groups, summaries = list(data.summaries.groups.values()), data.summaries.values[rows]
    blocks = [features[:, block.columns] for block in feature_map.blocks]
    summary_prior = _SUMMARY_PRIOR * len(paths) / (len(paths) + _HALF_PRIOR_PATHS)
    priors = np.repeat([1.0, summary_prior], [len(grams) + len(blocks), len(summary_groups)])
    blocks += [summaries[:, group] for group in summary_groups]
    names = [f"{spec.name}: exact kernel" for spec in exact_specs]
    names += [block.name for block in feature_map.blocks] + list(data.summaries.groups)
    weights = fit_kernel_weights(
        itertools.chain(grams, (block @ block.T for block in blocks)),
        data.targets[rows],
        data.weights[rows],
        np.broadcast_to(scored_mask, len(paths))[rows],
        folds,
        priors,
    )
    order = np.argsort(-weights.fractions, kind="stable")[: np.count_nonzero(weights.fractions)]
    ranking = [FeatureGroupWeight(names[i], float(weights.fractions[i])) for i in order]
    return WeightedGroups(
        kernels, grams, feature_map, features, summary_groups, weights, ranking, rows
    )
