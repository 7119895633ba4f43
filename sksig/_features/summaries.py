"""Summary statistics of whole paths, with a row for each path."""

from typing import NamedTuple

import numpy as np

from .._jit import in_place
from .._paths import Paths
from .._typing import FloatArray, IntArray


class PathStatistics(NamedTuple):
    """Each is ``[path, channel]``. Magnitudes are mean absolute values, which cannot overflow."""

    means: FloatArray
    deviations: FloatArray
    increment_magnitudes: FloatArray


def compute_path_statistics(paths: Paths) -> PathStatistics:
    """Return the level, the dispersion and the roughness of each path."""
    starts, lengths = paths.offsets[:-1], paths.lengths[:, None]
    means = np.add.reduceat(paths.points, starts) / lengths
    deviations = np.abs(paths.points - np.repeat(means, paths.lengths, axis=0))
    increments = np.abs(np.diff(paths.points, axis=0, prepend=0.0))
    increments[starts] = 0.0
    return PathStatistics(
        means,
        np.add.reduceat(deviations, starts) / lengths,
        np.add.reduceat(increments, starts) / np.maximum(lengths - 1, 1),
    )


@in_place
def _fill_recent_moments(values: FloatArray, spans: FloatArray, out: FloatArray) -> None:
    """Write ``out[power - 1, channel, span]``: the EWMA of the values or their squares."""
    for channel in range(values.shape[1]):
        for k in range(len(spans)):
            decay, total, mean, square = 1 - 1 / spans[k], 0.0, 0.0, 0.0
            for value in values[:, channel]:
                total = decay * total + 1
                mean, square = decay * mean + value, decay * square + value * value
            out[0, channel, k], out[1, channel, k] = mean / total, square / total


@in_place
def _fill_each_path(
    values: FloatArray, starts: IntArray, stops: IntArray, spans: FloatArray, out: FloatArray
) -> None:
    for path in range(len(starts)):
        if stops[path] > starts[path]:
            _fill_recent_moments(values[starts[path] : stops[path]], spans, out[path])


def compute_recent_moments(paths: Paths, spans: FloatArray, of_increments: bool) -> FloatArray:
    """Return ``[path, mean or mean square, channel, span]``, exponentially weighted from the end.

    A span of 1 gives the last value or increment alone.
    """
    values = np.diff(paths.points, axis=0, prepend=0.0) if of_increments else paths.points
    out = np.zeros((len(paths), 2, paths.n_channels, len(spans)))
    starts, stops = paths.offsets[:-1] + of_increments, paths.offsets[1:]
    _fill_each_path(np.ascontiguousarray(values), starts, stops, spans, out)
    return out


def compute_levels(paths: Paths) -> FloatArray:
    """Return ``[path, statistic, channel]``: the first, last, least, greatest and mean values."""
    points, starts = paths.points, paths.offsets[:-1]
    extremes = [function.reduceat(points, starts) for function in (np.minimum, np.maximum)]
    means = np.add.reduceat(points, starts) / paths.lengths[:, None]
    return np.stack([points[starts], points[paths.offsets[1:] - 1], *extremes, means], axis=1)


def compute_observation_pattern(paths: Paths) -> FloatArray:
    """Return ``[path, statistic, channel]``: how often, and until when, each was observed."""
    observed, starts = paths.get_observed(), paths.offsets[:-1]
    counts = np.add.reduceat(observed, starts, dtype=np.int64)
    times = paths.get_times()[:, None] * observed
    mean_times = (np.add.reduceat(times, starts) + 0.5) / (counts + 1)
    return np.stack([np.log1p(counts), mean_times, np.maximum.reduceat(times, starts)], axis=1)
