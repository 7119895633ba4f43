"""Put variables on a common time grid, and join windows that were cut from one recording."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._typing import FloatArray, IntArray
from .missing import fill_forward
from .overlap import find_overlap
from .packed import Paths, normalise_timestamps
from .resampling import compute_common_time_grid, resample_paths
from .time_grid import TimeGrid

#: Windows that share no more points than this are too short a match for ``find_overlap``.
_MAX_SEAM_POINTS = 4
#: In time steps.
_EVEN_TOL = 1e-4


def _resample_to_common_grid(variables: list[Paths], n_tested: int) -> list[Paths]:
    if any(paths.timestamps is None for paths in variables):
        # A variable without real times has no breaks to match those of the others.
        variables = list(map(close_time_gaps, variables))
    first = variables[0]
    if all(
        np.array_equal(each.offsets, first.offsets)
        and np.allclose(each.get_times(), first.get_times())
        for each in variables
    ):
        return list(map(fill_forward, variables))
    # A step in which a tested variable was not observed would say nothing about it.
    grid = compute_common_time_grid(min(variables[:n_tested], key=lambda paths: len(paths.points)))
    return [resample_paths(paths, grid, "last") for paths in variables]


def _join_overlapping_windows(paths: Paths) -> tuple[Paths, IntArray] | None:
    """Return the recordings of windows that overlap, and the window of each of their points."""
    overlap = find_overlap(paths)
    recordings = overlap.join_windows(paths)
    if overlap.by_timestamps or len(recordings) == len(np.unique(overlap.originals)):
        return None
    # A window contributes the points after the last one of the windows before it.
    order, units = overlap.order, overlap.units[overlap.order]
    unit_starts = np.minimum.reduceat(
        overlap.starts[order], np.flatnonzero(np.diff(units, prepend=-1))
    )
    stops = recordings.offsets[units] + overlap.ends[order] - unit_starts[units] + 1
    counts = np.diff(np.maximum.accumulate(stops), prepend=0).astype(np.int64)
    return recordings, np.repeat(order, counts)


def _join_consecutive_windows(paths: Paths) -> tuple[Paths, IntArray] | None:
    """Do the same for windows in order, of which each continues the one before."""
    points, time_indices, firsts = paths.points, paths.get_time_indices(), paths.offsets[1:-1]

    def compute_mean_gap(previous_rows: IntArray) -> FloatArray:
        return np.abs(points[firsts] - points[previous_rows]).mean(axis=0)

    shared_counts = range(1, min(_MAX_SEAM_POINTS + 1, int(paths.lengths.min())))
    n_shared = next((n for n in shared_counts if not compute_mean_gap(firsts - n).any()), 0)
    mean_increment = np.abs(np.diff(points, axis=0)[time_indices[1:] > 0]).mean(axis=0)
    seam_gap, random_gap = (
        compute_mean_gap(np.roll(firsts, shift) - max(n_shared, 1))
        for shift in (0, len(paths) // 2)
    )
    if not ((seam_gap <= 2 * mean_increment).all() and (seam_gap < random_gap / 2).any()):
        return None
    rows = np.flatnonzero((time_indices >= n_shared) | (paths.get_path_indices() == 0))
    recording = replace(paths.select_rows(rows, np.array([0, len(rows)])), times=None)
    if recording.timestamps is None or (np.diff(recording.timestamps) <= 0).any():
        recording = replace(recording, timestamps=None, dated=False)
    else:
        times = normalise_timestamps(recording.timestamps, recording.offsets)
        recording = replace(recording, times=times)
    return recording, paths.get_path_indices()[rows]


def close_time_gaps(paths: Paths) -> Paths:
    """Shorten each break in the recording to one time step, and keep every row."""
    if paths.times is None:
        return paths
    unmasked = replace(paths, observed=None)
    closed = replace(TimeGrid.fit(unmasked).close_gaps(unmasked), observed=paths.observed)
    even = replace(closed, times=None)
    # Beside a very long break, the other intervals have few significant digits.
    is_even = np.abs(closed.get_times() - even.get_times()).max() < _EVEN_TOL / paths.lengths.max()
    return even if is_even else closed


def split_channels(paths: Paths, channel_counts: Sequence[int]) -> list[Paths]:
    """Undo ``Paths.stack_channels``."""
    columns = np.split(np.arange(paths.n_channels), np.cumsum(channel_counts)[:-1])
    return list(map(paths.select_channels, columns))


def synchronise_variables(variables: list[Paths], n_tested: int) -> tuple[list[Paths], IntArray]:
    """Return the variables, and the sample that each point of their paths came from."""
    path_variables = [v for v, paths in enumerate(variables) if len(paths.points) > len(paths)]
    if not path_variables:
        return variables, np.arange(len(variables[0]))
    synchronised = _resample_to_common_grid(
        [variables[v] for v in path_variables], sum(v < n_tested for v in path_variables)
    )
    stacked = Paths.stack_channels(synchronised)
    samples = stacked.get_path_indices()
    if len(stacked) > 1 and (
        joined := _join_overlapping_windows(stacked) or _join_consecutive_windows(stacked)
    ):
        recordings, samples = joined
        synchronised = split_channels(recordings, [paths.n_channels for paths in synchronised])
    by_variable = dict(zip(path_variables, synchronised, strict=True))
    return [by_variable.get(v, paths) for v, paths in enumerate(variables)], samples
