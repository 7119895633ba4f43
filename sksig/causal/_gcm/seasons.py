"""Find the periodic functions of time in the channels' means and volatilities.

Terms are added one at a time, each if it is significant at Bonferroni's bound. Removing terms that
the data do not need would bias the tests of persistent series, as a fitted trend does.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft, sparse

from ..._paths import Paths
from ..._typing import FloatArray, IntArray
from .channel import Channel, compute_magnitude
from .projection import orthonormalise_rows, remove_projection

#: The probability of adding a term of one kind to channels that have no season.
_SEARCH_ALPHA = 0.01
_MAX_TERMS = 24
#: The most functions in the basis, and so the longest period that gets an indicator for each phase.
_MAX_BASIS_SIZE = 256
_MIN_OBSERVATIONS_PER_FUNCTION = 4
#: A period is searched for only if it fits this often in the data.
_MIN_CYCLES = 3
#: Standard deviations at which a series is clipped, so that one outlier is no season.
_MAX_MAGNITUDE = 3
_ZERO_PADDING = 4
#: The periodogram's first band of background power. Each later band is an octave.
_FIRST_BAND_SIZE = 16
_N_CALENDAR_HARMONICS = 3
#: The most time steps, for each observation, that the periodogram may span.
_MAX_STEPS_PER_OBSERVATION = 20
#: The fraction of a time step by which the times of an even grid may vary, as months do.
_STEP_TOL = 0.15
_HOUR = 3600
_DAY = 24 * _HOUR
_YEAR = 365.2425 * _DAY


class Seasons(NamedTuple):
    basis: FloatArray  # orthonormal functions of time with mean 0, indexed [function, point]
    longest_period: float  # in time steps, or 0


class _Cycle(NamedTuple):
    phases: IntArray  # numbered from 0
    period: float


class _Term(NamedTuple):
    """A candidate for the basis. ``score`` is minus the log of its Bonferroni-adjusted p-value."""

    score: float
    period: float
    functions: FloatArray


class _TimeAxis(NamedTuple):
    positions: FloatArray  # of each point, in time steps from the earliest
    cycles: list[_Cycle]  # of the calendar
    calendar_periods: list[float]


def _build_cycle(labels: IntArray, period: float) -> _Cycle:
    return _Cycle(np.unique(labels, return_inverse=True)[1], period)


def _list_calendar_cycles(seconds: FloatArray, step: float) -> list[_Cycle]:
    # Timestamps are in UTC, so a local midnight belongs to the nearest day.
    days = np.floor(seconds / _DAY + 0.5 * (step > _DAY / 2)).astype(np.int64)
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    month_of_year = months.astype(np.int64) % 12
    day_of_month = (dates - months).astype(np.int64)
    hours = (seconds // _HOUR).astype(np.int64)
    labels_by_duration = [
        (hours % 24, _DAY),
        (days % 7, 7 * _DAY),
        (hours % (7 * 24), 7 * _DAY),
        (day_of_month, _YEAR / 12),
        (month_of_year, _YEAR),
        (31 * month_of_year + day_of_month, _YEAR),
    ]
    return [
        _build_cycle(labels, duration / step)
        for labels, duration in labels_by_duration
        if 1.5 * step < duration < np.ptp(seconds)
    ]


def _build_time_axis(grid: Paths) -> _TimeAxis:
    time_indices, timestamps = grid.get_time_indices(), grid.timestamps
    durations = np.diff(timestamps)[time_indices[1:] > 0] if timestamps is not None else np.zeros(0)
    if timestamps is None or not (durations > 0).any():
        return _TimeAxis(time_indices.astype(float), [], [])
    median = np.quantile(durations[durations > 0], 0.5, method="lower")
    step = durations[np.abs(durations / median - 1) < _STEP_TOL].mean()
    positions = (timestamps - timestamps.min()) / step
    if positions.max() > _MAX_STEPS_PER_OBSERVATION * len(positions):
        positions = time_indices.astype(float)
    elif np.abs(positions - positions.round()).max() < _STEP_TOL:
        positions = positions.round()
    if not grid.dated:
        return _TimeAxis(positions, [], [])
    harmonics = np.arange(1, _N_CALENDAR_HARMONICS + 1)
    periods = np.outer([_DAY, _YEAR], 1 / harmonics).ravel() / step
    periods = periods[(periods > 2) & (periods < positions.max())]
    return _TimeAxis(positions, _list_calendar_cycles(timestamps, step), periods.tolist())


def _score_chi_square(values: FloatArray, dof: FloatArray) -> FloatArray:
    """Return Chernoff's bound on minus the log of the chi-square distribution's tail."""
    ratios = np.maximum(values / dof, 1)
    return dof / 2 * (ratios - 1 - np.log(ratios))


class _SeasonSearch:
    """Scores periodic terms on the channels' innovations and on the magnitudes of those."""

    def __init__(self, channels: Sequence[Channel], axis: _TimeAxis, basis: FloatArray) -> None:
        self._axis = axis
        self._min_score = np.log(2 * len(channels) / _SEARCH_ALPHA)
        innovations = np.array([channel.innovation for channel in channels])
        self._observed = np.array([channel.has_innovation for channel in channels] * 2, dtype=float)
        self._counts = np.maximum(self._observed.sum(axis=1, keepdims=True), 1)
        series = np.vstack([innovations, compute_magnitude(innovations)])
        series = self._standardise_rows(remove_projection(self._standardise_rows(series), basis))
        self._series = self._centre_rows(series.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE))
        self._bins = axis.positions.round().astype(np.int64)
        self._n_bins = int(self._bins.max()) + 1
        self._fft_size = fft.next_fast_len(_ZERO_PADDING * self._n_bins, real=True)
        binned = np.array([np.bincount(self._bins, row) for row in self._series])
        self._powers = np.abs(fft.rfft(binned, self._fft_size)) ** 2 / self._counts

    def _centre_rows(self, series: FloatArray) -> FloatArray:
        means = (series * self._observed).sum(axis=1, keepdims=True) / self._counts
        return (series - means) * self._observed

    def _standardise_rows(self, series: FloatArray) -> FloatArray:
        centred = self._centre_rows(series)
        return centred / (np.sqrt((centred**2).sum(axis=1, keepdims=True) / self._counts) + 1e-6)

    def iterate_terms(self) -> Iterator[_Term]:
        """Yield the significant terms."""
        for cycle in self._axis.cycles:
            yield from self._iterate_cycle_terms(cycle, n_tests=1)
        max_period = min(self._n_bins // _MIN_CYCLES, _MAX_BASIS_SIZE)
        if max_period >= 2:
            yield from self._iterate_cycle_terms(self._find_cycle(max_period), max_period)
            terms = self._iterate_sinusoid_terms()
            yield from (term for term in terms if term.score > self._min_score)

    def _find_cycle(self, max_period: int) -> _Cycle:
        """Return the integer period whose phases differ most, by epoch folding."""
        autocovariances = fft.irfft(self._powers, self._fft_size)[:, : self._n_bins]
        periods = np.arange(2, max_period + 1)
        folded = np.array([autocovariances[:, period::period].sum(axis=1) for period in periods])
        chi_squares = periods[:, None] * (autocovariances[:, 0] + 2 * folded)
        scores = _score_chi_square(chi_squares, periods[:, None].astype(float) - 1).max(axis=1)
        period = int(periods[scores.argmax()])
        return _build_cycle(self._bins % period, period)

    def _iterate_cycle_terms(self, cycle: _Cycle, n_tests: int) -> Iterator[_Term]:
        """Yield the indicators of all phases, or if they are too many those of the extreme ones."""
        n_points, n_phases = len(cycle.phases), int(cycle.phases.max()) + 1
        indicators = sparse.csr_array((np.ones(n_points), (cycle.phases, np.arange(n_points))))
        counts = indicators @ self._observed.T
        squares = (indicators @ self._series.T) ** 2 / np.maximum(counts, 1)
        if n_phases <= min(_MAX_BASIS_SIZE, n_points / _MIN_OBSERVATIONS_PER_FUNCTION):
            dof = np.maximum(np.count_nonzero(counts, axis=0) - 1.0, 1)
            score = _score_chi_square(squares.sum(axis=0), dof).max() - np.log(n_tests)
            selected = np.arange(n_phases)
        else:
            scores = squares.max(axis=1) / 2 - np.log(n_tests * n_phases)
            score, selected = scores.max(), np.flatnonzero(scores > 0)
        if score > self._min_score:
            yield _Term(score, cycle.period, indicators[selected].toarray())

    def _iterate_sinusoid_terms(self) -> Iterator[_Term]:
        """Yield the calendar's sinusoids and the periodogram's most significant peak."""
        scores = self._score_frequencies()
        for period in self._axis.calendar_periods:
            score = scores[:, round(self._fft_size / period)].max()
            yield _Term(score, period, self._compute_sinusoids(period))
        first = int(_MIN_CYCLES * self._fft_size / self._n_bins)
        series, peak = np.unravel_index(scores[:, first:-1].argmax(), scores[:, first:-1].shape)
        peak += first
        left, centre, right = np.sqrt(self._powers[series, peak - 1 : peak + 2])
        offset = np.clip((right - left) / max(4 * centre - 2 * (left + right), 1e-30), -1, 1)
        period = self._fft_size / (peak + offset)
        sinusoids = self._compute_sinusoids(period)
        # The products with time absorb an error in the period, and a change in the amplitude.
        functions = np.vstack([sinusoids, sinusoids * self._axis.positions / self._n_bins])
        yield _Term(scores[series, peak] - np.log(self._n_bins), period, functions)

    def _score_frequencies(self) -> FloatArray:
        """Return minus the log p-value of each power, given the median power of its band."""
        scores, start, stop = np.empty_like(self._powers), 0, _FIRST_BAND_SIZE * _ZERO_PADDING
        while start < scores.shape[1]:
            stop = stop if 1.5 * stop < scores.shape[1] else scores.shape[1]
            band = self._powers[:, start:stop]
            background = np.median(band[:, ::_ZERO_PADDING], axis=1, keepdims=True) / np.log(2)
            # The tail of an F distribution. A median has half the efficiency of a mean.
            dof = band.shape[1] / _ZERO_PADDING / 2
            scores[:, start:stop] = dof * np.log1p(band / (dof * background + 1e-6))
            start, stop = stop, 2 * stop
        return scores

    def _compute_sinusoids(self, period: float) -> FloatArray:
        angles = 2 * np.pi * self._axis.positions / period
        return np.array([np.cos(angles), np.sin(angles)])


def remove_seasons(channels: Sequence[Channel], grid: Paths) -> Seasons:
    """Find the seasons of channels on the time steps of ``grid``, and refit their innovations."""
    axis, n_points = _build_time_axis(grid), len(grid.points)
    max_size = min(_MAX_BASIS_SIZE, n_points // _MIN_OBSERVATIONS_PER_FUNCTION)
    constant = np.full((1, n_points), n_points**-0.5)
    basis, longest_period = constant[:0], 0.0
    for _ in range(_MAX_TERMS):
        terms = _SeasonSearch(channels, axis, basis).iterate_terms()
        terms = (term for term in terms if len(basis) + len(term.functions) <= max_size)
        best = max(terms, key=lambda term: term.score, default=None)
        if best is None:
            break
        functions = remove_projection(remove_projection(best.functions, constant), basis)
        functions = orthonormalise_rows(functions, scale=np.square(best.functions).sum())
        if not len(functions):
            break
        basis, longest_period = np.vstack([basis, functions]), max(longest_period, best.period)
        for channel in channels:
            channel.fit_innovation(basis)
    return Seasons(basis, longest_period)
