"""The estimators' whole model: the ridge, a forest on the summaries, and the training range."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._features.standardiser import PathStandardiser
from .._features.summary_map import SummaryMap
from .._parallel import iterate_tasks, limit_blas_threads
from .._paths import Paths
from .._stats.folds import Folds
from .._stats.forest import Forest, fit_stacking_weight, predict_held_out_by_forest
from .._stats.ridge import Ridge
from .._stats.subsampling import subsample_indices
from .._typing import BoolArray, FloatArray, FloatingArray
from ._model import MultiscaleModel
from ._novelty import TrainingRange, compute_log_statistics

#: The forest needs this many paths, and past the second number is fitted on a sample.
_MIN_FOREST_PATHS, _MAX_FOREST_PATHS = 16, 4096
#: Every node of a tree stores a value for each target.
_MAX_FOREST_TARGETS = 64
_MIN_FOREST_WEIGHT = 0.05


class Predictions(NamedTuple):
    """Each has a row for each path. ``Novelty`` describes the last two."""

    means: FloatArray
    variances: FloatArray  # the ridge's, if they were requested
    reliabilities: FloatArray
    extrapolation_errors: FloatArray


class _StackedForest(NamedTuple):
    forest: Forest
    weight: float
    held_out: FloatArray  # of the ridge and the forest together, at the ridge's rows


def _fit_stacked_forest(
    ridge: Ridge,
    summaries: FloatingArray,
    targets: FloatArray,
    weights: FloatArray,
    scored_mask: BoolArray | bool,
    folds: Folds | None,
    seed: int,
    n_jobs: int | None,
) -> _StackedForest | None:
    """Return the forest, unless its held-out predictions add nothing to the ridge's."""
    n_paths, n_targets = targets.shape
    if n_paths < _MIN_FOREST_PATHS or n_targets > _MAX_FOREST_TARGETS or not summaries.shape[1]:
        return None
    rows = np.union1d(ridge.rows, subsample_indices(n_paths, _MAX_FOREST_PATHS))
    data = (np.asfortranarray(summaries[rows]), targets[rows], weights[rows])
    held_out = predict_held_out_by_forest(*data, folds.take(rows) if folds else None, seed, n_jobs)
    held_out = held_out[np.searchsorted(rows, ridge.rows)]

    weight = fit_stacking_weight(
        ridge.held_out,
        held_out,
        targets[ridge.rows],
        (weights * scored_mask)[ridge.rows],
        folds.get_fold_indices(ridge.rows) if folds else np.arange(len(ridge.rows)),
    )
    if weight < _MIN_FOREST_WEIGHT:
        return None
    blended = (1 - weight) * ridge.held_out + weight * held_out
    return _StackedForest(Forest.fit(*data, seed, n_jobs), weight, blended)


@dataclass(frozen=True)
class Ensemble:
    """``model.ridge.held_out`` has the held-out predictions of the whole ensemble."""

    standardiser: PathStandardiser
    summary_map: SummaryMap
    training_range: TrainingRange
    model: MultiscaleModel
    forest: Forest | None = None
    forest_weight: float = 0.0

    @staticmethod
    @limit_blas_threads()
    def fit(
        paths: Paths,
        targets: FloatArray,
        weights: FloatArray,
        seed: int,
        n_jobs: int | None,
        verbose: int,
        scored_mask: BoolArray | bool,
        folds: Folds | None,
    ) -> "Ensemble":
        """The arguments are those of ``MultiscaleModel.fit``."""
        standardiser = PathStandardiser.fit(paths)
        scaled = standardiser.transform_paths(paths)
        summary_map, table = SummaryMap.fit(scaled)
        training_range = TrainingRange.fit(compute_log_statistics(scaled), targets)
        model = MultiscaleModel.fit(
            scaled.resampled, targets, weights, seed, n_jobs, verbose, scored_mask, folds, table
        )
        ensemble = Ensemble(standardiser, summary_map, training_range, model)
        stacked = _fit_stacked_forest(
            model.ridge, table.values, targets, weights, scored_mask, folds, seed, n_jobs
        )
        if stacked is None:
            return ensemble
        model = replace(model, ridge=replace(model.ridge, held_out=stacked.held_out))
        return replace(ensemble, model=model, forest=stacked.forest, forest_weight=stacked.weight)

    def drop_variances(self) -> Self:
        return replace(self, model=self.model.drop_variances())

    def predict(
        self, paths: Paths, with_variances: bool, n_jobs: int | None, verbose: int
    ) -> Predictions:
        # The workers get whole batches if there are several, or else the tasks inside the one.
        results = iterate_tasks(
            _predict_batch,
            self.model.list_batches(len(paths)),
            shared=(replace(self, model=self.model.with_n_jobs(n_jobs)), paths, with_variances),
            n_jobs=n_jobs,
            verbose=verbose,
            description="Predictions",
        )
        return Predictions(*map(np.concatenate, zip(*results, strict=True)))


def _predict_batch(
    ensemble: Ensemble, paths: Paths, with_variances: bool, rows: slice
) -> Predictions:
    scaled = ensemble.standardiser.transform_paths(paths.take(np.arange(rows.start, rows.stop)))
    summaries = ensemble.summary_map.compute_summaries(scaled).values
    means, variances = ensemble.model.predict_batch(scaled.resampled, summaries, with_variances)
    if ensemble.forest is not None:
        means += ensemble.forest_weight * (ensemble.forest.predict(summaries) - means)
    novelty = ensemble.training_range.measure_novelty(compute_log_statistics(scaled))
    return Predictions(means, variances, *novelty)
