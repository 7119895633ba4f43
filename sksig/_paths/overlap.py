"""Find the paths that share observations: copies, and overlapping windows of one recording."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._typing import FloatArray, IntArray
from .duplicates import compute_path_digests
from .packed import Paths, compute_offsets, normalise_timestamps
from .window_matching import NO_PARENT, WindowMatches, match_windows

#: Equal paths are copies if fewer ties than this are expected by chance.
_MAX_EXPECTED_TIES = 0.05


@dataclass(frozen=True, eq=False)
class Overlap:
    """Where each path lies in its unit: the paths that copies or a chain of overlaps connect."""

    #: The first path that each path is a copy of, or else its own index.
    originals: IntArray
    #: Numbered from 0, by first appearance.
    units: IntArray
    #: The times of each path's first and last point, comparable within a unit.
    starts: FloatArray
    ends: FloatArray
    #: Whether only the timestamps overlap. Otherwise the times above are time indices.
    by_timestamps: bool = False

    @cached_property
    def order(self) -> IntArray:
        """The indices that sort the paths by unit, and then by time. Copies become adjacent."""
        return np.lexsort((self.originals, self.ends, self.starts, self.units))

    @cached_property
    def purge_distance(self) -> int:
        """The largest distance, in ``order``, between two paths that share an observation."""
        unit_offsets = self.units * (2 * (self.ends.max() - self.starts.min()) + 1)
        starts, ends = ((times + unit_offsets)[self.order] for times in (self.starts, self.ends))
        return int((np.searchsorted(starts, ends, side="right") - 1 - np.arange(len(starts))).max())

    def take(self, indices: IntArray) -> Self:
        """Return the overlap among the paths at ``indices``, none of which is a copy of another."""
        units, starts, ends = self.units[indices], self.starts[indices], self.ends[indices]
        return replace(
            self, originals=np.arange(len(indices)), units=units, starts=starts, ends=ends
        )

    def join_windows(self, paths: Paths) -> Paths:
        """Return the recordings that ``paths`` were cut from, with every observation once.

        Windows that overlap only in their timestamps have different values, and stay separate.
        """
        is_original = self.originals == np.arange(len(paths))
        if self.by_timestamps or self.units.max() + 1 == is_original.sum():
            return paths if is_original.all() else paths.take(np.flatnonzero(is_original))
        windows = self.order[is_original[self.order]]
        by_unit = np.split(windows, np.flatnonzero(np.diff(self.units[windows])) + 1)
        recordings = [_join_unit(paths, unit, self.starts[unit]) for unit in by_unit]
        offsets = compute_offsets([len(rows) for rows, _ in recordings])
        rows, points = (np.concatenate(arrays) for arrays in zip(*recordings, strict=True))
        joined = replace(paths.select_rows(rows, offsets), points=points, times=None)
        if joined.timestamps is None:
            return joined
        if (np.diff(joined.timestamps)[joined.get_time_indices()[1:] > 0] <= 0).any():
            return replace(joined, timestamps=None, dated=False)  # each window has its own origin
        return replace(joined, times=normalise_timestamps(joined.timestamps, offsets))


def _join_unit(paths: Paths, windows: IntArray, starts: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return a recording's rows of ``paths``, and its points on the scale of its first window."""
    first_indices = (starts - starts[0]).astype(np.int64)
    n_points = (first_indices + paths.lengths[windows]).max()
    rows, points = np.empty(n_points, np.int64), np.empty((n_points, paths.n_channels))
    n_filled = 0
    for window, first in zip(windows, first_indices, strict=True):
        values, n_shared = paths[window], n_filled - first
        if n_shared >= len(values):
            continue
        if n_shared and not np.array_equal(shared := points[first:n_filled], values[:n_shared]):
            ranges, expected_ranges = np.ptp(values[:n_shared], axis=0), np.ptp(shared, axis=0)
            factors = np.divide(expected_ranges, ranges, np.ones_like(ranges), where=ranges > 0)
            values = shared[-1] + factors * (values - values[n_shared - 1])
        new = slice(n_filled, first + len(values))
        rows[new] = paths.offsets[window] + np.arange(n_shared, len(values))
        points[new], n_filled = values[n_shared:], new.stop
    return rows, points


def _compute_log_probabilities(distinct: Paths) -> FloatArray:
    """Estimate the log probability of drawing each path, from how many others share its values.

    A value that repeats the previous one adds nothing, so a constant path has probability 1.
    """
    time_indices = distinct.get_time_indices()
    is_scalar = np.repeat(distinct.lengths == 1, distinct.lengths)
    totals = np.bincount(time_indices)[time_indices]
    log_frequencies = np.zeros(len(time_indices))
    for values in distinct.points.T:
        cells = np.unique_inverse(np.unique_inverse(values)[1] * len(values) + time_indices)[1]
        has_changed = (time_indices > 0) & (values != np.roll(values, 1))
        log_frequencies += np.log(np.bincount(cells)[cells] / totals) * (has_changed | is_scalar)
    return np.add.reduceat(log_frequencies, distinct.offsets[:-1])


def _find_copies(paths: Paths, firsts: IntArray, codes: IntArray) -> IntArray:
    """Return each path's original. Path ``i`` equals path ``firsts[codes[i]]``."""
    n_paths = len(paths)
    if len(firsts) == n_paths:
        return np.arange(n_paths)
    log_ties = _compute_log_probabilities(paths.take(firsts)) + math.log(len(firsts))
    # A path that makes up much of the sample is an atom of the distribution.
    is_rare = np.bincount(codes) <= max(math.sqrt(n_paths), 2)
    is_copied = is_rare & (log_ties < math.log(_MAX_EXPECTED_TIES))
    return np.where(is_copied[codes], firsts[codes], np.arange(n_paths))


def _locate_windows(matches: WindowMatches) -> tuple[IntArray, FloatArray]:
    """Return each window's earliest ancestor, and its time index from the start of that one."""
    indices = np.arange(len(matches.parents))
    is_root = matches.parents == NO_PARENT
    roots, starts = np.where(is_root, indices, matches.parents), matches.shifts * ~is_root
    for _ in range(len(indices).bit_length()):  # pointer doubling
        roots, starts = roots[roots], starts + starts[roots]
    # Circular shifts of one series have no earliest window, and are left separate.
    return np.where(is_root[roots], roots, indices), np.where(is_root[roots], starts, 0.0)


def _find_timestamp_overlap(paths: Paths, originals: IntArray) -> Overlap | None:
    """Return the overlap of windows that slide along a time axis, or None if they do not.

    Paths that all cover about the same time, such as subjects observed from time 0, do not.
    """
    if paths.timestamps is None or (spans := paths.get_time_spans()) is None:
        return None
    starts, ends = spans[originals].T - spans.min()
    if np.subtract(*np.quantile(starts, [0.9, 0.1])) <= np.median(ends - starts):
        return None
    order = np.argsort(starts, kind="stable")
    is_first = np.r_[True, starts[order][1:] > np.maximum.accumulate(ends[order])[:-1]]
    # Paths that begin together are a panel, and not windows of one recording.
    if np.mean(~is_first[1:] & (np.diff(starts[order]) > 0)) < 0.5:
        return None
    labels = np.empty(len(paths), np.int64)
    labels[order] = np.cumsum(is_first)
    return Overlap(originals, _number_by_appearance(labels), starts, ends, by_timestamps=True)


def _number_by_appearance(labels: IntArray) -> IntArray:
    _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def find_overlap(paths: Paths) -> Overlap:
    """Find copies and overlapping windows, in any order, by shared values or else by timestamps.

    Constant paths, and equal paths of discrete values that could tie by chance, are not copies.
    """
    digests = np.array(compute_path_digests(paths))
    _, firsts, codes = np.unique(digests, return_index=True, return_inverse=True)
    originals = _find_copies(paths, firsts, codes)

    distinct = np.sort(firsts)
    matches = match_windows(paths if len(distinct) == len(paths) else paths.take(distinct))
    if (matches.parents == NO_PARENT).all() and (
        overlap := _find_timestamp_overlap(paths, originals)
    ):
        return overlap
    roots, starts = np.arange(len(paths)), np.zeros(len(paths))
    distinct_roots, starts[distinct] = _locate_windows(matches)
    roots[distinct] = distinct[distinct_roots]
    units, starts = _number_by_appearance(roots[originals]), starts[originals]
    return Overlap(originals, units, starts, starts + paths.lengths - 1)
