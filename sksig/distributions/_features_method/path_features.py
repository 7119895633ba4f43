"""Reduce each group's raw features to a few of similar scale, in batches of paths."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._parallel import iterate_tasks, limit_blas_threads
from ..._paths import Paths, PathScaler, TimeGrid, select_training_indices
from ..._stats.scaling import compute_principal_axes
from ..._typing import FloatArray, FloatingArray, IntArray
from .._config import MMDConfig
from .asinh_scaler import AsinhScaler
from .raw_features import GroupSpec, RawFeatureExtractor, RawGroup

DEFAULT_LANDMARKS = 32
_MAX_COMPONENTS = 16
#: Components with less than this fraction of the first one's variance are not fully whitened.
_WHITENING_FLOOR = 0.01
_ROUNDING_ERROR = 1e-5  # of float32 features
_MIN_BATCH_PATHS, _MAX_BATCH_PATHS, _BATCH_VALUES = 16, 1024, 2**17
_PROGRESS_LABEL = "Features"


class FeatureGroup(NamedTuple):
    """A group's columns in the reduced features."""

    spec: GroupSpec
    columns: slice


@dataclass(frozen=True)
class _ColumnReducer:
    """Standardises each varying column separately."""

    varying_columns: IntArray
    scaler: AsinhScaler
    mean: FloatArray
    factors: FloatArray

    def transform(self, values: FloatingArray) -> FloatArray:
        return (self.scaler.transform(values[:, self.varying_columns]) - self.mean) * self.factors


@dataclass(frozen=True)
class _PCAReducer:
    """Whitens the leading principal components of the varying columns."""

    varying_columns: IntArray
    mean: FloatArray
    factors: FloatArray  # [column, component]

    def transform(self, values: FloatingArray) -> FloatArray:
        return (values[:, self.varying_columns] - self.mean) @ self.factors


def _fit_reducer(group: RawGroup) -> _ColumnReducer | _PCAReducer:
    varying_columns = np.flatnonzero(np.ptp(group.values, axis=0) > _ROUNDING_ERROR)
    values = group.values[:, varying_columns].astype(np.float64)
    if group.spec.columnwise or not len(varying_columns):
        scaler = AsinhScaler.fit(values)
        values = scaler.transform(values)
        return _ColumnReducer(varying_columns, scaler, values.mean(axis=0), 1 / values.std(axis=0))
    mean = values.mean(axis=0)
    variances, axes = compute_principal_axes(values - mean, _MAX_COMPONENTS, 1e-6)
    stds = np.sqrt(variances + _WHITENING_FLOOR * variances[0])
    return _PCAReducer(varying_columns, mean, axes / stds)


@dataclass(frozen=True)
class PathFeatures:
    """Maps each path to the reduced features of every group that is not constant.

    The fit is invariant to permuting the pooled paths, and so favours no split of them.
    """

    extractor: RawFeatureExtractor
    reducers: tuple[_ColumnReducer | _PCAReducer, ...]
    groups: tuple[FeatureGroup, ...]

    @classmethod
    @limit_blas_threads()
    def fit_transform(
        cls, pooled: Paths, config: MMDConfig, n_landmarks: int, seed: int
    ) -> tuple[Self, Iterable[FloatArray]]:
        """Return the fitted map, and the features of ``pooled`` in batches."""
        scaler = PathScaler.fit(pooled, TimeGrid.fit(pooled))
        sample_indices = select_training_indices(pooled, scaler)
        sample = pooled.take(sample_indices)
        extractor = RawFeatureExtractor.fit(sample, scaler, config, n_landmarks, seed)
        raw_groups = list(extractor.iterate_groups(sample))
        reducers = tuple(_fit_reducer(group) for group in raw_groups)
        groups, start = [], 0
        for group, reducer in zip(raw_groups, reducers, strict=True):
            if n_columns := reducer.factors.shape[-1]:
                groups.append(FeatureGroup(group.spec, slice(start, start + n_columns)))
                start += n_columns
        fitted = cls(extractor, reducers, tuple(groups))
        if len(sample) < len(pooled):
            return fitted, fitted.iterate_batches(pooled, config.n_jobs, config.verbose)
        # The sample is a permutation of the pooled paths, so its raw features are reused.
        batches = iterate_tasks(
            fitted.reduce_groups, [raw_groups], verbose=config.verbose, description=_PROGRESS_LABEL
        )
        return fitted, (features[sample_indices.argsort()] for features in batches)

    @property
    def n_features(self) -> int:
        return self.groups[-1].columns.stop if self.groups else 0

    def reduce_groups(self, raw_groups: Iterable[RawGroup]) -> FloatArray:
        pairs = zip(self.reducers, raw_groups, strict=True)
        return np.hstack([reducer.transform(group.values) for reducer, group in pairs])

    def iterate_batches(
        self, paths: Paths, n_jobs: int | None, verbose: int
    ) -> Iterator[FloatArray]:
        """Yield the features of consecutive batches of paths."""
        batch_size = _BATCH_VALUES * len(paths) // paths.points.size
        batch_size = int(np.clip(batch_size, _MIN_BATCH_PATHS, _MAX_BATCH_PATHS))
        indices = range(len(paths))
        return iterate_tasks(
            _compute_batch_features,
            [indices[start : start + batch_size] for start in indices[::batch_size]],
            shared=(self, paths),
            n_jobs=n_jobs,
            verbose=verbose,
            description=_PROGRESS_LABEL,
        )


def _compute_batch_features(features: PathFeatures, paths: Paths, indices: range) -> FloatArray:
    batch = paths.take(np.arange(indices.start, indices.stop))
    return features.reduce_groups(features.extractor.iterate_groups(batch))
