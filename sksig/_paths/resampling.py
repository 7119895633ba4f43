"""Read paths at other times than those at which they were observed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from .._typing import FloatArray, IntArray
from .missing import fill_forward
from .packed import SAME_TIME, Paths, compute_offsets, normalise_timestamps


def compute_common_time_grid(paths: Paths) -> FloatArray:
    """Return all the paths' times if they nearly coincide, or else an even grid."""
    longest = int(paths.lengths.max())
    if paths.times is not None:
        times = np.unique(paths.times)
        times = times[np.append(True, np.diff(times) > SAME_TIME)]
        if len(times) <= 2 * longest:
            return times
    return np.linspace(0, 1, longest)


def _find_last_rows(paths: Paths, grid: FloatArray) -> IntArray:
    """Return the row of each path's last observation by each time, or else of its first."""
    # Each path gets its own stretch of the line, so that one search serves them all.
    shifts = 2.0 * np.arange(len(paths))
    shifted_times = paths.get_times() + np.repeat(shifts, paths.lengths)
    rows = np.searchsorted(
        shifted_times, shifts[:, None] + np.clip(grid, 0, 1) + 2 * SAME_TIME, "right"
    )
    # Of several observations at the very start, the first is where the path begins.
    firsts = paths.offsets[:-1, None]
    return np.where(grid <= 0, firsts, np.maximum(rows - 1, firsts))


def _select_latest_rows(paths: Paths, rows: IntArray, offsets: IntArray) -> Paths:
    """Select non-decreasing rows of each path, each with the observations since the one before."""
    selected = fill_forward(paths).select_rows(rows, offsets)
    if paths.observed is None:
        return selected
    counts = np.zeros((len(paths.points) + 1, paths.n_channels), dtype=np.int32)
    np.cumsum(paths.observed, axis=0, out=counts[1:])
    starts = np.roll(rows + 1, 1)
    starts[offsets[:-1]] = paths.offsets[:-1]
    return replace(selected, observed=counts[rows + 1] > counts[starts])


def read_between_rows(
    paths: Paths,
    positions: FloatArray,
    queries: FloatArray,
    offsets: IntArray,
    how: Literal["last", "linear"],
) -> Paths:
    """Read the paths at ``queries``, on a line along which all their rows have ``positions``.

    Both are sorted. Path ``i`` gets ``queries[offsets[i]:offsets[i + 1]]``, which start at its
    first position and end at its last.
    """
    left = np.searchsorted(positions, queries, "right") - 1
    if how == "last":
        return replace(_select_latest_rows(paths, left, offsets), ids=paths.ids)
    right = np.minimum(left + 1, len(positions) - 1)
    width = positions[right] - positions[left]
    fraction = np.divide(queries - positions[left], width, np.zeros(len(left)), where=width > 0)
    return _interpolate_rows(paths, left, right, fraction, offsets)


def _interpolate_rows(
    paths: Paths, left: IntArray, right: IntArray, fraction: FloatArray, offsets: IntArray
) -> Paths:
    """Return the points at a ``fraction`` of the way from the rows ``left`` to ``right``."""
    # With the flag set, the rows are selected as they are, and only the mask is pooled.
    selected = _select_latest_rows(replace(paths, is_filled_forward=True), left, offsets)
    points = paths.points[right] - selected.points
    points *= fraction[:, None]
    points += selected.points
    return replace(selected, points=points, ids=paths.ids, is_filled_forward=False)


def resample_paths(paths: Paths, grid: int | FloatArray, how: Literal["last", "linear"]) -> Paths:
    """Read every path at the same times from 0 to 1, or at so many even times.

    "last" repeats the last observation, time and all, and so never looks ahead. "linear"
    interpolates. A 2-D grid has a row for each path. If the paths have a mask, the result's tells
    where a channel has been observed since the time before.
    """
    new_times = np.linspace(0, 1, grid) if isinstance(grid, int | np.integer) else np.asarray(grid)
    n_times = new_times.shape[-1]
    even = bool((new_times == np.linspace(0, 1, n_times)).all())
    if even and paths.times is None and (paths.lengths == n_times).all():
        return fill_forward(paths) if how == "last" else paths
    left, point_times = _find_last_rows(paths, new_times), paths.get_times()
    offsets = np.arange(len(paths) + 1) * n_times
    if how == "last":
        previous = _select_latest_rows(paths, left.ravel(), offsets)
        return replace(previous, times=point_times[left.ravel()], ids=paths.ids)
    right = np.minimum(left + 1, paths.offsets[1:, None] - 1)
    gap = point_times[right] - point_times[left]
    fraction = np.divide(new_times - point_times[left], gap, out=np.zeros_like(gap), where=gap > 0)
    fraction = np.clip(fraction, 0, 1).ravel()
    resampled = _interpolate_rows(paths, left.ravel(), right.ravel(), fraction, offsets)
    times = None if even else np.broadcast_to(new_times, left.shape).ravel()
    spans = paths.get_time_spans()
    timestamps = None if spans is None else (spans[:, :1] + new_times * np.diff(spans)).ravel()
    return replace(resampled, times=times, timestamps=timestamps)


def _crop_to_spans(paths: Paths, spans: FloatArray) -> Paths:
    """Cut each stamped path to its row of ``spans``, a first and a last real time.

    At a new end, a path has its last observation by then.
    """
    assert paths.timestamps is not None
    firsts, lasts, timestamps = paths.offsets[:-1], paths.offsets[1:] - 1, paths.timestamps
    starts, stops = (np.repeat(end, paths.lengths) for end in spans.T)
    copies = ((timestamps >= starts) & (timestamps <= stops)).astype(np.int64)
    before = np.add.reduceat(timestamps < starts, firsts, dtype=np.int64)
    until = np.add.reduceat(timestamps <= stops, firsts, dtype=np.int64)
    opening = timestamps[np.minimum(firsts + before, lasts)] != spans[:, 0]
    closing = timestamps[firsts + np.maximum(until - 1, 0)] != spans[:, 1]
    copies[firsts + np.maximum(before - 1, 0)] += opening
    copies[firsts + np.maximum(until - 1, 0)] += closing
    offsets = compute_offsets(np.add.reduceat(copies, firsts))
    rows = np.repeat(np.arange(len(timestamps)), copies)
    timestamps = timestamps[rows]
    timestamps[offsets[:-1]], timestamps[offsets[1:] - 1] = spans.T
    times = normalise_timestamps(timestamps, offsets)
    cropped = _select_latest_rows(paths, rows, offsets)
    return replace(cropped, times=times, ids=paths.ids, timestamps=timestamps)


def _has_default_index(paths: Paths) -> bool:
    timestamps = paths.timestamps
    return timestamps is not None and np.array_equal(timestamps, paths.get_time_indices())


def align_time_spans(variables: Sequence[Paths]) -> list[Paths]:
    """Cut the variables of each sample to the span of real time that all of them cover.

    Scalars and variables without real times stay as they are, and so does a sample whose variables
    never overlap.
    """
    stamped = [
        i for i, p in enumerate(variables) if p.timestamps is not None and len(p.points) > len(p)
    ]
    dated = [i for i in stamped if variables[i].dated]
    if dated:
        stamped = dated  # numbers cannot be placed among dates
    elif all(_has_default_index(variables[i]) for i in stamped):
        stamped = []  # a default index only counts the steps
    spans = np.array([variables[i].get_time_spans() for i in stamped])
    if len(stamped) < 2 or (spans == spans[0]).all():
        return list(variables)
    shared = np.column_stack([spans[..., 0].max(axis=0), spans[..., 1].min(axis=0)])
    overlap = shared[:, :1] < shared[:, 1:]
    targets = np.where(overlap, shared, spans)
    aligned = {i: _crop_to_spans(variables[i], to) for i, to in zip(stamped, targets, strict=True)}
    return [aligned.get(i, paths) for i, paths in enumerate(variables)]
