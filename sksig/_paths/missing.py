"""Fill, hide and detect missing observations."""

from dataclasses import replace

import numpy as np

from .._typing import BoolArray, FloatArray, IntArray
from .packed import Paths, compute_offsets

#: A channel with fewer changes than this cannot be shown to be continuous.
_MIN_CHANGES = 5
#: No magnitude of increment makes up more than this fraction of a continuous channel's changes.
_MAX_TIED_FRACTION = 0.2
#: Repeats are stale if they are this many times as frequent as the commonest other increment.
_STALE_RATIO = 2
#: The rounding error between the increments of a linear interpolation, in units in the last place.
_INTERPOLATION_ULPS = 4


def _find_previous_rows(observed: BoolArray, offsets: IntArray) -> IntArray:
    """Return the latest observed row of one channel in each row's path, or -1."""
    previous = np.maximum.accumulate(np.where(observed, np.arange(len(observed)), -1))
    return np.where(previous < np.repeat(offsets[:-1], np.diff(offsets)), -1, previous)


def _find_next_rows(observed: BoolArray, offsets: IntArray) -> IntArray:
    """Return the next observed row of one channel in each row's path, or -1."""
    mirrored = _find_previous_rows(observed[::-1], offsets[-1] - offsets[::-1])[::-1]
    return np.where(mirrored < 0, -1, len(observed) - 1 - mirrored)


def find_last_observations(paths: Paths) -> IntArray:
    """Return the row of each channel's latest observation at each point, or -1 before the first."""
    return np.column_stack(
        [_find_previous_rows(observed, paths.offsets) for observed in paths.get_observed().T]
    )


def mask_paths(paths: Paths, observed: BoolArray) -> Paths:
    """Hide the values that are not ``observed``, and interpolate each channel linearly in time.

    A channel is constant before its first observation and after its last, and 0 if it has none.
    """
    observed = observed & paths.get_observed()
    if observed.all():
        return replace(paths, observed=None)
    points, times = paths.points.copy(), paths.get_times()
    for channel in np.flatnonzero(~observed.all(axis=0)):
        mask = np.ascontiguousarray(observed[:, channel])
        values, rows = np.append(points[:, channel], 0.0), np.flatnonzero(~mask)
        left = _find_previous_rows(mask, paths.offsets)[rows]
        right = _find_next_rows(mask, paths.offsets)[rows]
        left, right = np.where(left < 0, right, left), np.where(right < 0, left, right)
        width = times[right] - times[left]
        fraction = np.divide(times[rows] - times[left], width, np.zeros(len(rows)), where=width > 0)
        points[rows, channel] = values[left] + fraction * (values[right] - values[left])
    return replace(paths, points=points, observed=observed, is_filled_forward=False)


def fill_forward(paths: Paths, initial: FloatArray | None = None) -> Paths:
    """Replace each missing value by its channel's latest observation.

    Before the first one, a channel has its ``initial`` value: by default, the mean over the paths
    of their first observations.
    """
    if paths.observed is None or (paths.is_filled_forward and initial is None):
        return paths
    points = paths.points.copy()
    for channel in np.flatnonzero(~paths.observed.all(axis=0)):
        values, mask = paths.points[:, channel], paths.observed[:, channel]
        if initial is None:
            firsts = _find_next_rows(mask, paths.offsets)[paths.offsets[:-1]]
            start = values[firsts[firsts >= 0]].mean() if mask.any() else 0.0
        else:
            start = initial[channel]
        points[:, channel] = np.append(values, start)[_find_previous_rows(mask, paths.offsets)]
    return replace(paths, points=points, is_filled_forward=True)


def drop_empty_rows(paths: Paths) -> Paths:
    """Remove the rows without an observation, except each path's first and last."""
    if paths.observed is None:
        return paths
    kept = paths.observed.any(axis=1)
    kept[paths.offsets[:-1]] = kept[paths.offsets[1:] - 1] = True
    if kept.all():
        return paths
    offsets = compute_offsets(np.add.reduceat(kept, paths.offsets[:-1], dtype=np.int64))
    timed = replace(paths, times=paths.get_times())
    return replace(timed.select_rows(np.flatnonzero(kept), offsets), ids=paths.ids)


def _find_repeats(values: FloatArray, path_indices: IntArray, tol: float = 0.0) -> BoolArray:
    """Return which values of a continuous series equal the previous one, to within ``tol``."""
    increments = np.diff(values, prepend=values[:1])
    has_previous = np.diff(path_indices, prepend=-1) == 0
    changes, repeats = (
        has_previous & (abs(increments) > tol),
        has_previous & (abs(increments) <= tol),
    )
    if not repeats.any() or changes.sum() < _MIN_CHANGES:
        return np.zeros(len(values), dtype=bool)
    # A value that the channel keeps returning to, such as no rainfall, is really observed.
    levels, counts = np.unique(values[~repeats], return_counts=True)
    repeats &= ~np.isin(values, levels[counts > max(2, _MAX_TIED_FRACTION / 4 * counts.sum())])
    repeats &= np.isin(path_indices, path_indices[changes])
    magnitudes = np.abs(increments[changes])
    # Rounded, because equal increments of decimal values differ in their last bits.
    tie_count = np.unique(np.round(magnitudes / np.median(magnitudes), 3), return_counts=True)[1]
    is_continuous = tie_count.max() <= _MAX_TIED_FRACTION * len(magnitudes)
    return repeats & (is_continuous and repeats.sum() > _STALE_RATIO * tie_count.max())


def _find_stale_values(values: FloatArray, path_indices: IntArray) -> BoolArray:
    """Return which observations of one channel were filled forward, or interpolated linearly."""
    stale = _find_repeats(values, path_indices)
    increments = np.diff(values)
    starts = np.flatnonzero((np.diff(path_indices) == 0) & (increments != 0))
    magnitude = np.abs(values).max(initial=0.0)
    is_single = magnitude < np.finfo(np.float32).max and (values.astype(np.float32) == values).all()
    tol = _INTERPOLATION_ULPS * magnitude * float(np.finfo(np.float32 if is_single else float).eps)
    # A point was interpolated if the increments on its two sides are equal.
    is_collinear = _find_repeats(increments[starts], path_indices[starts], tol)
    stale[starts[is_collinear & (np.diff(starts, prepend=-2) == 1)]] = True
    return stale


def mark_stale_values(paths: Paths) -> Paths:
    """Hide a continuous channel's exact repeats and linear interpolations, and fill them forward.

    Discrete channels, repeats that rounding explains, and constant paths stay as they are.
    """
    observed = paths.get_observed()
    path_indices, stale = paths.get_path_indices(), np.zeros_like(observed)
    for channel, rows in enumerate(observed.T):
        stale[rows, channel] = _find_stale_values(paths.points[rows, channel], path_indices[rows])
    if not stale.any():
        return paths
    return fill_forward(replace(paths, observed=observed & ~stale, is_filled_forward=False))
