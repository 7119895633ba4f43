"""The model of time: a learned sampling interval, and the gaps that are breaks."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from .._limits import check_memory
from .._typing import BoolArray, FloatArray, IntArray
from .missing import drop_empty_rows
from .packed import Paths, compute_offsets, normalise_timestamps
from .resampling import read_between_rows

#: A gap is a break past this multiple of the upper quartile of its path's intervals. Where
#: observations arrive or are lost at random, about one interval in 100,000 is that long.
_BREAK_RATIO = 8
#: An interval within this fraction of a step of a whole number of steps differs by jitter only.
_MAX_JITTER = 0.25
#: A path's rate is the grid's if they differ by less than this fraction.
_MAX_DRIFT = 0.02
#: Past this ratio between two sampling intervals, their units may differ.
_MAX_RATE_RATIO = 16


def _divide(durations: FloatArray, intervals: FloatArray | float) -> FloatArray:
    """Return ratios, rounded so that one on a threshold is on the same side in any unit of time."""
    return np.round(durations / intervals, 9)


class _Intervals(NamedTuple):
    """The time from each row of some paths to the next. Intervals of zero are kept."""

    values: FloatArray  # at the later row; 0 at each path's first
    offsets: IntArray

    @classmethod
    def from_paths(cls, paths: Paths) -> Self:
        values = np.diff(paths.get_times(), prepend=0.0)
        values[paths.offsets[:-1]] = 0.0
        return cls(values * np.repeat(_compute_durations(paths), paths.lengths), paths.offsets)

    def expand(self, per_path: FloatArray | BoolArray) -> FloatArray:
        return np.repeat(per_path, np.diff(self.offsets))

    def sum_by_path(self, per_row: FloatArray | BoolArray) -> FloatArray:
        return np.add.reduceat(per_row, self.offsets[:-1], dtype=np.float64)

    def compute_quartiles(self) -> FloatArray:
        """Return ``[quartile, path]`` of the positive intervals, or NaN where there are none."""
        path_indices = self.expand(np.arange(len(self.offsets) - 1.0))
        ordered = self.values[np.lexsort((self.values, path_indices))]
        counts = self.sum_by_path(self.values > 0).astype(np.int64)
        ranks = np.outer([1, 2, 3], np.maximum(counts - 1, 0)) // 4
        quartiles = ordered[self.offsets[1:] - np.maximum(counts, 1) + ranks]
        return np.where(counts > 0, quartiles, np.nan)

    def estimate_typical(self) -> FloatArray:
        """Return each path's sampling interval."""
        lower, median, upper = self.compute_quartiles()
        # Where rows were lost from an even grid, the median is a multiple of its interval.
        multiple = _divide(median, lower)
        is_lattice = (multiple < 3.5) & (np.abs(multiple - multiple.round()) < _MAX_DRIFT)
        typical = np.where(is_lattice, lower, median)
        # Rows that come in close pairs must not set the rate for the time between the pairs.
        typical = np.where(_divide(upper, typical) > _MAX_RATE_RATIO, upper, typical)
        # The mean of the similar intervals, which is 30.4 days for months.
        steps = _divide(self.values, self.expand(typical))
        is_similar = np.abs(steps - 1) < _MAX_JITTER
        # Random times have no interval that stands out, and keep their number of points.
        is_positive = self.values > 0
        is_regular = 2 * self.sum_by_path(is_similar) > self.sum_by_path(is_positive)
        is_regular |= self.sum_by_path(np.abs(steps - steps.round()) > _MAX_DRIFT) == 0
        is_ordinary = is_positive & (_divide(self.values, self.expand(upper)) <= _BREAK_RATIO)
        averaged = np.where(self.expand(is_regular), is_similar, is_ordinary)
        counts = self.sum_by_path(averaged)
        return np.divide(
            self.sum_by_path(self.values * averaged), counts, typical, where=counts > 0
        )


def _compute_durations(paths: Paths) -> FloatArray:
    """Return each path's duration, in time steps if it has no timestamps that resolve it."""
    step_counts = (paths.lengths - 1).astype(np.float64)
    if (spans := paths.get_time_spans()) is None:
        return step_counts
    durations = spans[:, 1] - spans[:, 0]
    return np.where(
        durations > np.spacing(np.abs(spans[:, 1])) / _MAX_DRIFT, durations, step_counts
    )


def _estimate_intervals(paths: Paths) -> FloatArray:
    """Return the sampling interval of each path's most observed channel, or NaN for one point."""
    if paths.times is None:
        return _compute_durations(paths) / np.where(paths.lengths > 1, paths.lengths - 1, np.nan)
    intervals = _Intervals.from_paths(paths)
    by_rows = intervals.estimate_typical()
    if paths.observed is None:
        return by_rows
    # Channels with their own times interleave, so the rows are closer than any channel's samples.
    counts = np.add.reduceat(paths.observed, paths.offsets[:-1], dtype=np.int64)
    # A static covariate is observed in every row, and says nothing of the sampling.
    highs, lows = (f.reduceat(paths.points, paths.offsets[:-1]) for f in (np.maximum, np.minimum))
    densest = np.repeat((counts * (highs > lows)).argmax(axis=1), paths.lengths)
    observed = paths.observed[np.arange(len(densest)), densest, None]
    channel = replace(paths, points=paths.points[:, :1], observed=observed, channels=None)
    return np.fmax(_Intervals.from_paths(drop_empty_rows(channel)).estimate_typical(), by_rows)


def _find_recurring_gap(steps: FloatArray) -> float:
    """Return the steps in a gap that recurs, such as a weekend or a night, or infinity.

    Random losses leave more gaps of two steps than of any greater length.
    """
    lengths, counts = np.unique(steps[steps >= 1.5].round(), return_counts=True)
    if not len(counts) or counts.max() <= max(counts.sum() / 2, 1):
        return np.inf
    length = float(lengths[counts.argmax()])
    return length if length > 2 else np.inf


def _counts_steps(paths: Paths) -> BoolArray:
    """Return which paths have no times, or a default index 0, 1, 2 and so on."""
    if paths.timestamps is None:
        return np.ones(len(paths), dtype=bool)
    return np.logical_and.reduceat(paths.timestamps == paths.get_time_indices(), paths.offsets[:-1])


@dataclass(frozen=True)
class TimeGrid:
    """Puts paths on time steps of one duration. A path's result does not depend on the others."""

    interval: float  # in the units of the timestamps
    dated: bool
    #: Whether the training paths had no unit of time but their steps.
    counts_steps: bool
    #: The length in steps of the gap that recurs in training, if any. Longer ones are breaks too.
    recurring_gap: float = np.inf
    #: The median number of steps in a training path, once it is known.
    step_count: float = np.nan
    #: Whether ``transform_paths`` resamples, or only closes gaps.
    resamples: bool = True

    @classmethod
    def fit(cls, paths: Paths, resamples: bool = True) -> Self:
        intervals = _estimate_intervals(paths)
        intervals = np.sort(intervals[intervals > 0])
        interval = float(intervals[(len(intervals) - 1) // 2]) if len(intervals) else 1.0
        grid = cls(interval, paths.dated, bool(_counts_steps(paths).all()), resamples=resamples)
        if grid._is_on_grid(paths):
            return replace(grid, step_count=float(np.median(paths.lengths) - 1))
        paths = drop_empty_rows(paths)
        rows = _Intervals.from_paths(paths)
        steps = _divide(rows.values, rows.expand(np.fmax(_estimate_intervals(paths), interval)))
        grid = replace(grid, recurring_gap=_find_recurring_gap(steps) if resamples else np.inf)
        step_counts = rows.sum_by_path(grid._measure_steps(paths)[0])
        return replace(grid, step_count=float(np.median(step_counts)))

    def _is_on_grid(self, paths: Paths) -> bool:
        if paths.times is not None:
            return False
        if paths.timestamps is None:
            return True
        drift = np.abs(_compute_durations(paths) / self.interval - (paths.lengths - 1))
        if (drift > _MAX_DRIFT * (paths.lengths - 1)).any():
            return False
        if paths.observed is None:
            return True
        # Empty rows are a gap, as if they had been left out.
        return not self._measure_steps(drop_empty_rows(paths))[1].any()

    def _restores_duration(self, proposed: FloatArray, current: FloatArray) -> BoolArray:
        """Return where one count of steps is far nearer than another to the training paths'."""
        errors = np.abs(np.log1p([proposed, current]) - np.log1p(self.step_count))
        return errors[0] < errors[1] / 4

    def _find_comparable(self, paths: Paths, rows: _Intervals, local: FloatArray) -> BoolArray:
        """Return which paths have the grid's unit of time.

        ``rows`` leaves out the long gaps, and ``local`` has each path's own sampling interval.
        """
        steps = _divide(rows.values, self.interval)
        lies_on_grid = rows.sum_by_path(np.abs(steps - steps.round()) > _MAX_DRIFT) == 0
        lies_on_grid &= rows.sum_by_path(steps.round() == 1) > 0
        has_unit = ~_counts_steps(paths) & (paths.dated == self.dated and not self.counts_steps)
        has_similar_rate = np.abs(np.log(local) - np.log(self.interval)) < np.log(_MAX_RATE_RATIO)
        durations = rows.sum_by_path(rows.values)
        has_duration = self._restores_duration(durations / self.interval, durations / local)
        return (has_similar_rate & (has_unit | lies_on_grid)) | has_duration

    def _measure_steps(self, paths: Paths) -> tuple[FloatArray, BoolArray]:
        """Return the number of time steps up to each row from the one before, and the breaks."""
        rows = _Intervals.from_paths(paths)
        local = np.nan_to_num(_estimate_intervals(paths), nan=self.interval)
        outlying = _BREAK_RATIO * np.fmax(rows.compute_quartiles()[2], local)
        is_ordinary = _divide(rows.values, rows.expand(outlying)) <= 1
        ordinary = rows._replace(values=rows.values * is_ordinary)
        intervals = np.where(self._find_comparable(paths, ordinary, local), self.interval, local)

        steps = _divide(rows.values, rows.expand(intervals))
        thresholds = np.minimum(
            np.maximum(_divide(outlying, intervals), _BREAK_RATIO),
            np.maximum(self.recurring_gap - 0.5, 2.5 * np.maximum(_divide(local, intervals), 1)),
        )
        breaks = steps > rows.expand(thresholds)
        # A dropout from a recording of the usual duration is interpolated, to keep it aligned.
        closed = rows.sum_by_path(np.where(breaks, 1.0, steps))
        breaks &= rows.expand(~self._restores_duration(rows.sum_by_path(steps), closed)) > 0
        return np.where(breaks, 1.0, steps), breaks

    def find_breaks(self, paths: Paths) -> BoolArray:
        """Return which rows are the first of a segment that follows a break."""
        if paths.times is None:
            return np.zeros(len(paths.points), dtype=bool)
        return self._measure_steps(paths)[1]

    def close_gaps(self, paths: Paths) -> Paths:
        """Shorten each break to one time step, and keep the observations."""
        if paths.times is None and (paths.observed is None or paths.timestamps is None):
            return paths
        occupied = drop_empty_rows(paths)
        steps, breaks = self._measure_steps(occupied)
        if not breaks.any():
            return paths
        times = normalise_timestamps(_accumulate(steps, occupied), occupied.offsets)
        return replace(occupied, times=times, timestamps=None, dated=False)

    def resample(self, paths: Paths, how: Literal["last", "linear"] = "linear") -> Paths:
        """Return evenly sampled paths, with a row for each time step.

        "last" repeats the latest observation, and so never looks ahead.
        """
        if self._is_on_grid(paths):
            return paths
        paths = drop_empty_rows(paths)
        positions = _compute_positions(self._measure_steps(paths)[0], paths)
        lengths = positions[paths.offsets[1:] - 1].round().astype(np.int64) + 1
        offsets = compute_offsets(lengths)
        job = f"Resampling to {offsets[-1]:,} time steps"
        check_memory(32.0 * offsets[-1] * (paths.n_channels + 2), job, "Pass fewer paths at once.")
        positions += np.repeat(offsets[:-1], paths.lengths)
        resampled = read_between_rows(paths, positions, np.arange(offsets[-1] + 0.0), offsets, how)
        return replace(resampled, times=None, timestamps=None, dated=False)

    def transform_paths(self, paths: Paths) -> Paths:
        return self.resample(paths) if self.resamples else self.close_gaps(paths)


def _accumulate(steps: FloatArray, paths: Paths) -> FloatArray:
    """Return the cumulative sums within each path."""
    sums = np.cumsum(steps)
    return sums - np.repeat(sums[paths.offsets[:-1]], paths.lengths)


def _compute_positions(steps: FloatArray, paths: Paths) -> FloatArray:
    """Return each row's position on its path's grid. The last is a whole number."""
    rows, whole = _Intervals(steps, paths.offsets), steps.round()
    totals = rows.sum_by_path(steps)
    # Interpolating between observations that are on the grid but for jitter would smooth them.
    is_off_grid = (np.abs(steps - whole) > _MAX_JITTER) | ((whole == 0) & (steps > 0))
    snaps = rows.sum_by_path(is_off_grid) == 0
    snaps &= np.abs(rows.sum_by_path(whole) - totals) <= np.maximum(_MAX_DRIFT * totals, 0.5)
    stretch = np.divide(
        np.maximum(totals.round(), 1), totals, np.ones(len(totals)), where=totals > 0
    )
    positions = _accumulate(
        np.where(rows.expand(snaps), whole, steps * rows.expand(stretch)), paths
    )
    nearest = positions.round()
    return np.where(np.abs(positions - nearest) < 1e-4, nearest, positions)
