"""Ridge regression from paths, on a weighted sum of feature groups and exact kernels.

The number of training paths selects the algorithm:

- up to ``MAX_WEIGHTING_ROWS``, the weighting has seen every path, and its work is reused;
- up to ``_MAX_GRAM_PATHS``, the ridge works on the Gram of the paths;
- past that, it works on features, of which one batch is held at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._features.summary_map import SummaryTable
from .._parallel import iterate_row_blocks, iterate_tasks, limit_blas_threads
from .._paths import Paths
from .._stats.folds import Folds
from .._stats.kernel_weights import MAX_WEIGHTING_ROWS
from .._stats.ridge import Ridge, compute_cross_products, fit_on_features, fit_on_gram
from .._typing import BoolArray, FloatArray, FloatingArray, IntArray
from ..kernels import SumKernel
from ..kernels._multiscale import FeatureGroupWeight
from ..kernels._protocol import PreparedPaths
from ._weighting import TrainingSet, WeightedFeatures, WeightedGroups, fit_group_weights

#: Up to this many paths the ridge works on their Gram. Past it, on as many features.
_MAX_GRAM_PATHS = 4096
_MAX_GRAM_FEATURES = 16_384


@dataclass(frozen=True)
class MultiscaleModel:
    """The kernel is the inner product of the features, plus the exact kernels if there are any."""

    feature_map: WeightedFeatures
    ridge: Ridge
    group_weights: list[FeatureGroupWeight]
    #: Of the features. None if there are more targets than training paths, to save memory.
    coefficients: FloatArray | None
    #: Of the training paths, where the ridge works on their Gram.
    features: FloatingArray | None = None
    exact_kernel: SumKernel | None = None
    prepared_paths: PreparedPaths = None  # the training paths, for ``exact_kernel``

    @staticmethod
    @limit_blas_threads()
    def fit(
        paths: Paths,
        targets: FloatArray,
        weights: FloatArray,
        seed: int,
        n_jobs: int | None,
        verbose: int,
        scored_mask: BoolArray | bool = True,
        folds: Folds | None = None,
        summaries: SummaryTable | None = None,
    ) -> "MultiscaleModel":
        """Fit distinct paths. The columns of ``targets`` should have similar scales.

        Only the paths in ``scored_mask`` count in choosing the weights and the penalty. With
        ``summaries``, which add feature groups, predict through ``predict_batch``.
        """
        summaries = summaries or SummaryTable.make_empty(len(paths))
        data = TrainingSet(paths, summaries, targets, weights, folds)
        groups = fit_group_weights(data, scored_mask, seed, n_jobs, verbose)
        if len(paths) > _MAX_GRAM_PATHS:
            return _fit_large(data, groups)
        if len(paths) > MAX_WEIGHTING_ROWS:
            return _fit_medium(data, groups)
        return _fit_small(data, groups)

    def drop_variances(self) -> Self:
        """Drop the large arrays that only variances need."""
        features = self.features if self.coefficients is None else None
        return replace(self, ridge=self.ridge.drop_variances(), features=features)

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        return replace(
            self,
            feature_map=self.feature_map.with_n_jobs(n_jobs, verbose),
            exact_kernel=self.exact_kernel and self.exact_kernel.with_n_jobs(n_jobs),
        )

    def list_batches(self, n_paths: int) -> list[slice]:
        """Split the paths to be predicted into batches whose features take little memory."""
        return list(iterate_row_blocks(n_paths, len(self.feature_map.window_map) // 2 + 2048))

    def predict_batch(
        self, paths: Paths, summaries: FloatingArray, with_variances: bool
    ) -> tuple[FloatArray, FloatArray]:
        """Return the results of ``predict`` for one of ``list_batches``."""
        features, ridge = self.feature_map.compute_features(paths, summaries), self.ridge
        inputs, exact_gram, exact_diagonal = features, None, 0.0
        if (kernel := self.exact_kernel) is not None:
            exact_gram = kernel.compute_gram(kernel.prepare_paths(paths), self.prepared_paths)
            exact_diagonal = kernel.weights.sum()
        if self.features is not None and (with_variances or self.coefficients is None):
            inputs = _multiply_in_float64(self.features, features).T
            inputs += 0.0 if exact_gram is None else exact_gram
        if self.coefficients is None:
            predictions = ridge.predict(inputs)
        else:
            predictions = _multiply_in_float64(features, self.coefficients.T) + ridge.intercept
            predictions += 0.0 if exact_gram is None else exact_gram @ ridge.coefficients
        if not with_variances:
            return predictions, np.empty(0)
        diagonal = exact_diagonal + np.einsum("ij,ij->i", features, features, dtype=np.float64)
        return predictions, ridge.predict_variances(inputs, diagonal)

    def predict(self, paths: Paths, with_variances: bool = False) -> tuple[FloatArray, FloatArray]:
        """Return the predictions and, if ``with_variances``, the ridge's variances."""
        n_jobs, verbose = self.feature_map.window_map.n_jobs, self.feature_map.window_map.verbose
        # The workers get whole batches if there are several, or else the tasks inside the one.
        results = iterate_tasks(
            _predict_rows,
            self.list_batches(len(paths)),
            shared=(self.with_n_jobs(n_jobs), paths, with_variances),
            n_jobs=n_jobs,
            verbose=verbose,
            description="Predictions",
        )
        predictions, variances = map(np.concatenate, zip(*results, strict=True))
        return predictions, variances


def _fit_small(data: TrainingSet, groups: WeightedGroups) -> MultiscaleModel:
    """Fit on the Gram, with the exact kernels, features and penalty of the weighting."""
    feature_map, features = groups.select_features(_MAX_GRAM_FEATURES)
    features = feature_map.append_summaries(features, data.summaries.values)
    gram, weights = (features @ features.T).astype(np.float64), groups.weights
    exact_kernel = prepared = None
    if kept := np.flatnonzero(weights.fractions[: len(groups.exact_kernels)]).tolist():
        gram += sum(weights.multipliers[i] * groups.exact_grams[i] for i in kept)
        kernels = tuple(groups.exact_kernels[i] for i in kept)
        exact_kernel = SumKernel(kernels, weights.multipliers[kept])
        exact_kernel = exact_kernel.with_n_jobs(groups.feature_map.n_jobs)
        prepared = exact_kernel.prepare_paths(data.paths)
    ridge = fit_on_gram(gram, data.targets, data.weights, weights.alpha, data.folds)
    # The weights have seen every path, so the ridge's own held-out errors are too low.
    ridge = replace(ridge, held_out=weights.held_out[ridge.rows])
    coefficients = _compute_primal_coefficients(features, ridge)
    return MultiscaleModel(
        feature_map, ridge, groups.ranking, coefficients, features, exact_kernel, prepared
    )


def _compute_correlation(predictions: FloatArray, targets: FloatArray) -> float:
    x, y = predictions - predictions.mean(axis=0), targets - targets.mean(axis=0)
    return float(np.vdot(x, y) / (np.linalg.norm(x) * np.linalg.norm(y) + 1e-300))


def _estimate_optimism(
    data: TrainingSet, groups: WeightedGroups, weighted: WeightedFeatures, features: FloatingArray
) -> float:
    """Return how much the weights inflate the correlation of held-out predictions and targets.

    They saw only a sample of the rows, but with it the targets of the rows that depend on those.
    """
    rows = groups.rows
    if data.folds is None or (folds := data.folds.take(rows)) is None:
        return 0.0
    features = weighted.append_summaries(features, data.summaries.values[rows])
    gram, targets = (features @ features.T).astype(np.float64), data.targets[rows]
    ridge = fit_on_gram(gram, targets, data.weights[rows], groups.weights.alpha, folds)
    biased, nested = (
        max(_compute_correlation(held_out, targets[ridge.rows]), 0.0)
        for held_out in (ridge.held_out, groups.weights.held_out[ridge.rows])
    )
    seen_fraction = min(len(rows) * data.folds.count_dependent_rows() / len(data.paths), 1.0)
    return max(biased - nested, 0.0) * seen_fraction


def _remove_optimism(ridge: Ridge, targets: FloatArray, optimism: float) -> Ridge:
    """Lower the correlation of the held-out predictions and the targets by ``optimism``."""
    if not optimism:
        return ridge
    deviations = targets[ridge.rows] - targets[ridge.rows].mean(axis=0)
    magnitude = np.linalg.norm(ridge.held_out - ridge.held_out.mean(axis=0))
    shifts = optimism * magnitude * deviations / (np.linalg.norm(deviations) + 1e-300)
    return replace(ridge, held_out=ridge.held_out - shifts)


def _fit_medium(data: TrainingSet, groups: WeightedGroups) -> MultiscaleModel:
    """Fit on the Gram of the features of all the paths, and tune the penalty again."""
    feature_map, weighting_features = groups.select_features(_MAX_GRAM_FEATURES)
    optimism = _estimate_optimism(data, groups, feature_map, weighting_features)
    features = feature_map.compute_features(data.paths, data.summaries.values)
    gram = (features @ features.T).astype(np.float64)
    ridge = fit_on_gram(gram, data.targets, data.weights, None, data.folds)
    ridge = _remove_optimism(ridge, data.targets, optimism)
    coefficients = _compute_primal_coefficients(features, ridge)
    return MultiscaleModel(feature_map, ridge, groups.ranking, coefficients, features)


def _fit_large(data: TrainingSet, groups: WeightedGroups) -> MultiscaleModel:
    """Fit on features, holding only a batch of them at a time."""
    feature_map, weighting_features = groups.select_features(_MAX_GRAM_PATHS)
    optimism = _estimate_optimism(data, groups, feature_map, weighting_features)

    def iterate_cross_products(rows: IntArray) -> Iterator[tuple[FloatingArray, FloatArray]]:
        return iterate_tasks(
            _compute_batch_cross_products,
            [rows[batch] for batch in iterate_row_blocks(len(rows), _MAX_GRAM_PATHS // 2)],
            shared=(feature_map.with_n_jobs(1), data._replace(folds=None)),
            n_jobs=groups.feature_map.n_jobs,
            verbose=groups.feature_map.verbose,
            description="Batches",
        )

    def compute_features(rows: IntArray) -> FloatingArray:
        return feature_map.compute_features(data.paths.take(rows), data.summaries.values[rows])

    ridge = fit_on_features(
        iterate_cross_products, compute_features, data.targets, data.weights, data.folds
    )
    ridge = _remove_optimism(ridge, data.targets, optimism)
    return MultiscaleModel(feature_map, ridge, groups.ranking, ridge.coefficients)


def _compute_batch_cross_products(
    feature_map: WeightedFeatures, data: TrainingSet, rows: IntArray
) -> tuple[FloatingArray, FloatArray]:
    features = feature_map.compute_features(data.paths.take(rows), data.summaries.values[rows])
    return compute_cross_products(features, data.targets[rows], data.weights[rows])


def _compute_primal_coefficients(features: FloatingArray, ridge: Ridge) -> FloatArray | None:
    n_paths, n_targets = ridge.coefficients.shape
    return None if n_targets > n_paths else _multiply_in_float64(features.T, ridge.coefficients.T)


def _multiply_in_float64(x: FloatingArray, y: FloatingArray) -> FloatArray:
    """Return ``x @ y.T`` in float64, as a small penalty would magnify float32's rounding."""
    right = np.asarray(y, dtype=np.float64).T
    blocks = (x[rows] @ right for rows in iterate_row_blocks(*x.shape))
    return np.concatenate([x[:0] @ right, *blocks])


def _predict_rows(
    model: MultiscaleModel, paths: Paths, with_variances: bool, rows: slice
) -> tuple[FloatArray, FloatArray]:
    batch = paths.take(np.arange(rows.start, rows.stop))
    return model.predict_batch(batch, SummaryTable.make_empty(len(batch)).values, with_variances)
