"""Read two samples, and remove the differences in their recording that a test would detect."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from .._input import as_paths
from .._paths import (
    Paths,
    TimeGrid,
    mask_paths,
    normalise_timestamps,
    resample_paths,
    unify_channels,
)
from .._paths.overlap import find_overlap
from .._typing import Collection, FloatArray, IntArray
from ._observation_patterns import match_observation_patterns
from ._precision import match_precision

#: The largest root mean square error in a time step's duration, as a fraction of that duration.
_MAX_TIMING_ERROR = 0.1
_LENGTH_TEST_LEVEL = 1e-3


def count_paths(bags: Sequence[Paths]) -> IntArray:
    """Return the size of each bag."""
    return np.array([len(bag) for bag in bags])


def read_samples(X: Collection, Y: Collection, unbiased: bool) -> tuple[Paths, Paths]:
    """Read two samples that have the same channels."""
    samples = [as_paths(X, allow_nan=True), as_paths(Y, "Y", allow_nan=True)]
    x, y = unify_channels(samples, ["X", "Y"])
    for name, sample in (("X", x), ("Y", y)):
        if unbiased and len(sample) < 2:
            raise ValueError(f"The unbiased MMD needs at least two paths, but {name} has one.")
    return match_precision(x, y)


class ArrangedSample(NamedTuple):
    """A sample without copies, in which overlapping windows are consecutive."""

    paths: Paths
    #: For each given path, its index in ``paths``, or that of its original.
    positions: IntArray
    purge_distance: int


def arrange_paths(sample: Paths, detects_overlap: bool) -> ArrangedSample:
    """Drop the copies, and sort overlapping windows by time."""
    indices = np.arange(len(sample))
    if not detects_overlap or not (overlap := find_overlap(sample)).purge_distance:
        return ArrangedSample(sample, indices, 0)
    kept = overlap.order[(overlap.originals == indices)[overlap.order]]
    indices[kept] = np.arange(len(kept))
    purge_distance = overlap.take(kept).purge_distance
    return ArrangedSample(sample.take(kept), indices[overlap.originals], purge_distance)


def _have_different_lengths(x: Paths, y: Paths) -> bool:
    if np.ptp(x.lengths) == np.ptp(y.lengths) == 0:
        return bool(x.lengths[0] != y.lengths[0])
    pvalue = mannwhitneyu(x.lengths, y.lengths, method="asymptotic").pvalue
    return bool(pvalue < _LENGTH_TEST_LEVEL)


def _has_timestamps(paths: Paths) -> bool:
    """Return whether the paths have timestamps other than an index that counts the time steps."""
    if paths.timestamps is None:
        return False
    return not np.array_equal(paths.timestamps, paths.get_time_indices())


def _compute_duration_ratio(coarse: Paths, fine: Paths) -> float | None:
    """Return the ratio of the median durations if only the rates differ, and otherwise None."""
    coarse_spans, fine_spans = coarse.get_time_spans(), fine.get_time_spans()
    if coarse_spans is None or fine_spans is None or coarse.dated != fine.dated:
        return None
    coarse_duration = float(np.median(np.diff(coarse_spans)))
    fine_duration = float(np.median(np.diff(fine_spans)))
    coarse_interval = coarse_duration / max(np.median(coarse.lengths) - 1, 1)
    fine_interval = fine_duration / max(np.median(fine.lengths) - 1, 1)
    # Grids that omit their endpoint, as np.arange does, differ by less than one coarse interval.
    tolerance = 0.999 * coarse_interval + 0.02 * coarse_duration
    if abs(coarse_duration - fine_duration) < tolerance and fine_interval < 0.99 * coarse_interval:
        return coarse_duration / fine_duration
    return None


def _resample_to_coarse_times(
    coarse: Paths, fine: Paths, duration_ratio: float
) -> tuple[Paths, Paths]:
    """Take from each fine path the observations nearest to a coarse path's times.

    Interpolation would smooth one sample only. Both samples are subsampled with a growing stride
    until the timing error is at most ``_MAX_TIMING_ERROR``.
    """
    n_steps = max(int(np.quantile(coarse.lengths, 0.1)) - 1, 1)
    coarse_indices = np.arange(len(fine)) % len(coarse)
    half_intervals = 0.5 / np.maximum(fine.lengths[:, None] - 1, 1)
    for stride in range(1, n_steps + 1):
        fractions = np.linspace(0, 1, n_steps // stride + 1)
        time_indices = np.outer(coarse.lengths - 1, fractions).round().astype(int)
        rows = coarse.offsets[:-1, None] + time_indices
        coarse_times = coarse.get_times()[rows]
        target_times = duration_ratio * coarse_times[coarse_indices]
        nearest = resample_paths(fine, target_times + half_intervals * (target_times > 0), "last")
        errors = np.diff(nearest.get_times().reshape(target_times.shape) - target_times)
        if np.sqrt(np.mean(errors**2)) * (len(fractions) - 1) <= _MAX_TIMING_ERROR:
            break

    def create_paths(source: Paths, times: FloatArray) -> Paths:
        normalised = normalise_timestamps(times.ravel(), source.offsets)
        paths = Paths(source.points, source.offsets, normalised, coarse.channels)
        return mask_paths(paths, source.get_observed())

    thinned = coarse.select_rows(rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1])
    return create_paths(thinned, coarse_times), create_paths(nearest, coarse_times[coarse_indices])


def match_sampling_rates(x: Paths, y: Paths) -> tuple[Paths, Paths]:
    """Put samples of equal duration on a common grid."""
    if not _have_different_lengths(x, y):
        if _has_timestamps(x) != _has_timestamps(y):
            # Pair the time steps by index. Otherwise weekends would separate dated from simulated.
            return _drop_times(x), _drop_times(y)
        return x, y
    x_is_coarse = x.lengths.mean() <= y.lengths.mean()
    coarse, fine = (x, y) if x_is_coarse else (y, x)
    duration_ratio = _compute_duration_ratio(coarse, fine)
    if duration_ratio is None or _skips_steps(coarse, fine):
        return x, y
    coarse, fine = _resample_to_coarse_times(coarse, fine, duration_ratio)
    return (coarse, fine) if x_is_coarse else (fine, coarse)


def _drop_times(paths: Paths) -> Paths:
    return replace(paths, times=None, timestamps=None, dated=False)


def _skips_steps(coarse: Paths, fine: Paths) -> bool:
    """Return whether ``coarse`` has the sampling interval of ``fine``, with rows left out."""
    if coarse.times is None or coarse.timestamps is None or fine.timestamps is None:
        return False
    return math.isclose(TimeGrid.fit(coarse).interval, TimeGrid.fit(fine).interval, rel_tol=0.01)


def match_sampling(x: Paths, y: Paths) -> tuple[Paths, Paths]:
    """Remove differences in rate and in gaps, and warn if the lengths still differ."""
    x, y = match_observation_patterns(*match_sampling_rates(x, y))
    if _have_different_lengths(x, y):
        warnings.warn(
            f"The paths of X and Y differ in length, with medians of {np.median(x.lengths):g} and "
            f"{np.median(y.lengths):g} points, and that alone can make the test reject. Truncate "
            "them to one length. If they cover one span at different rates, index them by their "
            "timestamps.",
            stacklevel=3,
        )
    return x, y
