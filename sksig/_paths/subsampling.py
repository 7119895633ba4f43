"""Order and sample training paths so that nothing learned depends on their order or units."""

import numpy as np

from .._stats.subsampling import subsample_indices
from .._typing import FloatArray, IntArray
from .duplicates import UniqueSamples, compute_path_digests
from .packed import Paths
from .scaler import PathScaler

#: Paths from which a bandwidth is learned.
SAMPLE_SIZE = 40
_SAMPLED_PATHS, _MAX_SAMPLED_VALUES = 512, 2**23


def select_training_indices(paths: Paths, scaler: PathScaler) -> IntArray:
    """Choose a sample of bounded size, from which to fit window extractors and draw shapelets."""
    order = np.argsort(compute_sort_keys(scaler.transform_paths(paths)), kind="stable")
    count = int(np.clip(_MAX_SAMPLED_VALUES * len(paths) // paths.points.size, 16, _SAMPLED_PATHS))
    return order[subsample_indices(len(paths), count)]


def select_training_paths(paths: Paths, scaler: PathScaler) -> Paths:
    return paths.take(select_training_indices(paths, scaler))


def merge_duplicate_paths(paths: Paths, targets: FloatArray, weights: FloatArray) -> UniqueSamples:
    """Merge the copies of each path, and drop the paths without weight."""
    merged = UniqueSamples.from_digests(compute_path_digests(paths), targets, weights)
    distinct = paths.take(merged.support)
    return merged.sort_by(compute_sort_keys(PathScaler.fit(distinct).transform_paths(distinct)))


def compute_sort_keys(paths: Paths) -> FloatArray:
    """Return a projection of each path, by which to order them whatever order they come in."""
    channels = np.cos(np.arange(paths.n_channels))
    signed = (paths.points * channels).sum(axis=1) * np.cos(
        1.0 + 2.4 * paths.get_time_indices() ** 2
    )
    return np.add.reduceat(signed, paths.offsets[:-1]) + 1e-3 * paths.lengths


def select_representatives(paths: Paths, size: int = SAMPLE_SIZE) -> IntArray:
    """Choose distinct paths at even quantiles of their keys."""
    keys = compute_sort_keys(paths)
    order = np.argsort(keys)
    rounding = 1e-11 * (np.abs(keys[order[1:]]) + np.median(np.abs(keys)))
    distinct = order[np.append(True, np.diff(keys[order]) > rounding)]
    count = min(len(distinct), size)
    return distinct[((np.arange(count) + 0.5) * len(distinct) / count).astype(np.int64)]
