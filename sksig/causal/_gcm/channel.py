"""The features that describe the past of one channel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._jit import compiled
from ..._stats.scaling import compute_normal_scores, fit_standardisation
from ..._stats.smoothing import compute_ewma
from ..._typing import BoolArray, FloatArray, IntArray
from .projection import remove_projection

#: Standard deviations beyond which a value is an outlier.
OUTLIER_THRESHOLD = 10.0
#: Bound on standardised values, so that their squares fit in float32.
_MAX_MAGNITUDE = 1e15
#: Lags of the level and of the innovation that are features.
N_SHORT_LAGS = 8
#: Order of the autoregression whose errors are the innovations.
AR_ORDER = 3
#: Innovation variance, relative to later time steps, above which a time step is burn-in.
_BURN_IN_VARIANCE_RATIO = 4
_N_FOURIER_FREQUENCIES = 8
#: Standard deviations beyond which the argument of the Fourier features grows logarithmically.
_FOURIER_LINEAR_RANGE = 3
#: A level that correlates less with its normal scores also gives those as features.
_MIN_NORMAL_CORRELATION = 0.98
_TREND_SPANS = (3, 10, 30)
_VOLATILITY_SPANS = (1, 3, 10, 30)


def standardise(values: FloatArray, fitted_mask: BoolArray | slice = slice(None)) -> FloatArray:
    if not len(fitted := values[fitted_mask]):
        return np.zeros(len(values))
    offset, factor = fit_standardisation(fitted[:, None])
    return np.clip((values - offset) * factor, -_MAX_MAGNITUDE, _MAX_MAGNITUDE)


def clip_outliers(values: FloatArray) -> FloatArray:
    return values.clip(-OUTLIER_THRESHOLD, OUTLIER_THRESHOLD)


def compute_magnitude(values: FloatArray) -> FloatArray:
    """Return ``log(1 + values**2)``, a square of standardised values that resists heavy tails."""
    return np.log1p(values * values)


@compiled
def _compute_running_maximum(values: FloatArray, time_indices: IntArray) -> FloatArray:
    maxima, maximum = np.empty(len(values)), 0.0
    for row, value in enumerate(values):
        maximum = max(maximum, value) if time_indices[row] else value
        maxima[row] = maximum
    return maxima


def _is_geometric(values: FloatArray, has_increment: BoolArray) -> bool:
    """Return whether the Box-Cox likelihood prefers the logarithms to the values."""
    if not 0 < values.min() < values.max():
        return False
    scored_mask = has_increment if has_increment.any() else ~has_increment

    def compute_laplace_scale(series: FloatArray) -> float:
        if has_increment.any():
            return np.abs(np.diff(series)[scored_mask[1:]]).mean()
        return np.abs(series - np.median(series)).mean()

    relative_values = values / np.median(values)
    logs = np.log(relative_values)
    raw_scale, log_scale = compute_laplace_scale(relative_values), compute_laplace_scale(logs)
    if not log_scale:
        return False
    log_likelihood_ratio = (np.log(raw_scale / log_scale) - logs[scored_mask]).sum()
    return bool(log_likelihood_ratio > np.log(len(values)))


def _compute_unit(original: FloatArray, standardised: FloatArray) -> float:
    """Return the change in ``original`` for each unit of ``standardised``, or else 0."""
    if not len(original) or not np.ptp(standardised):
        return 0.0
    original_scale, scale = (np.abs(x - np.median(x)).mean() for x in (original, standardised))
    return float(original_scale / scale)


class Family(Enum):
    """A group of related features of one channel."""

    LEVEL = auto()
    FOURIER = auto()
    SQUARE = auto()
    RESCALED = auto()
    INNOVATIONS = auto()
    LAGS = auto()
    INCREMENTS = auto()
    TRENDS = auto()
    VOLATILITIES = auto()
    EXTREMES = auto()
    START = auto()


#: The families that depend on the current value alone, and so apply to scalars.
POINTWISE_FAMILIES = (Family.LEVEL, Family.FOURIER, Family.SQUARE, Family.RESCALED)


class ChannelFeature(NamedTuple):
    values: FloatArray
    family: Family
    is_tested: bool  # otherwise it is only a candidate regressor
    lag: int  # the time steps since the latest point that it reads
    missing_mask: BoolArray | None  # where that point, or the one before an increment, was filled


class Channel:
    """One channel of packed paths. ``time_indices`` count from 0 along each path.

    Where they are not ``observed``, the ``values`` are filled forward.
    """

    def __init__(
        self, values: FloatArray, time_indices: IntArray, observed: BoolArray | None = None
    ) -> None:
        self.values = values
        self.time_indices = time_indices
        self.observed = np.ones(len(values), dtype=bool) if observed is None else observed
        self.is_complete = bool(self.observed.all())
        #: An increment runs from the previous observation in the path to this one.
        earlier_counts = np.cumsum(self.observed) - self.observed
        self.has_increment = self.observed & (
            earlier_counts > self.lag_values(earlier_counts, len(values))
        )
        is_geometric = _is_geometric(values, self.has_increment)
        self.level = standardise(np.log(values) if is_geometric else values, self.observed)
        at_maximum = self.level == self.level.max()
        self.is_binary = bool((at_maximum | (self.level == self.level.min())).all())
        if self.is_binary and at_maximum.sum() == 1 < len(values):
            # No other fold can estimate the effect of a label that occurs once.
            self.level[at_maximum] = _MAX_MAGNITUDE
        self.clipped_level = clip_outliers(self.level)
        self.increment = self._compute_increments(self.level)
        #: The level and the increment on the other scales on which the channel may act.
        self.rescaled: list[FloatArray] = []
        for level in self._iterate_other_levels(is_geometric):
            self.rescaled += [level, self._compute_increments(level)]
        self.fit_innovation(np.zeros((0, len(values))))

    @classmethod
    def from_scalars(cls, values: FloatArray, observed: BoolArray | None = None) -> Self:
        """Treat each value as a path of one point."""
        return cls(values, np.zeros(len(values), dtype=np.int64), observed)

    def _iterate_other_levels(self, is_geometric: bool) -> Iterator[FloatArray]:
        if is_geometric:
            yield standardise(self.values, self.observed)
        if not self.is_binary:
            # A monotone map would otherwise hide a linear effect.
            normal_scores = compute_normal_scores(self.values)
            if np.corrcoef(normal_scores, self.level)[0, 1] < _MIN_NORMAL_CORRELATION:
                yield normal_scores

    @cached_property
    def level_unit(self) -> float:
        return _compute_unit(self.values[self.observed], self.level[self.observed])

    @cached_property
    def increment_unit(self) -> float:
        increments = self.values - self.lag_values(self.values, 1)
        return _compute_unit(increments[self.has_increment], self.increment[self.has_increment])

    def _compute_increments(self, values: FloatArray) -> FloatArray:
        increments = values - self.lag_values(values, 1)
        return standardise(increments, self.has_increment) * self.has_increment

    def fit_innovation(self, seasons: FloatArray) -> None:
        """Set ``innovation`` to the errors of an autoregression with these orthonormal seasons."""
        lagged_increments = [self.lag_values(self.increment, lag) for lag in range(1, AR_ORDER)]
        intercept = np.ones(len(self.values))
        table = np.array(
            [self.increment, self.lag_values(self.level, 1), *lagged_increments, intercept]
        )
        if len(seasons):
            table = remove_projection(clip_outliers(table), seasons)
        first_index = min(int(self.time_indices.max()), AR_ORDER)
        fitted_mask = self.has_increment & (self.time_indices >= first_index)
        fitted = clip_outliers(table[:, fitted_mask])
        moments = fitted @ fitted.T
        coefficients = np.linalg.lstsq(moments[1:, 1:], moments[0, 1:], rcond=1e-12)[0]
        errors = (table[0] - coefficients @ table[1:]) * self.has_increment
        if fitted_mask.any():
            errors /= max(clip_outliers(errors[fitted_mask]).std(), 1e-5)
        #: The first increments of a smooth path, which are far less predictable than the rest.
        self.n_burn_in = self._count_burn_in(errors)
        self.has_innovation = self.has_increment & (self.time_indices > self.n_burn_in)
        self.innovation = errors * self.has_innovation

    def _count_burn_in(self, errors: FloatArray) -> int:
        squares = np.bincount(self.time_indices, clip_outliers(errors) ** 2)
        variances = squares / np.maximum(np.bincount(self.time_indices, self.has_increment), 1)
        return int(np.cumprod(variances[1:AR_ORDER] > _BURN_IN_VARIANCE_RATIO).sum())

    def get_missing_mask(self, lag: int = 0, *, of_increment: bool = False) -> BoolArray | None:
        """Mark where the lagged value, or either end of the lagged increment, was filled in."""
        if self.is_complete:
            return None
        observed = self.observed & self.lag_values(self.observed, int(of_increment))
        return ~self.lag_values(observed, lag)

    def lag_values[T: np.generic](self, values: NDArray[T], lag: int) -> NDArray[T]:
        """Return the values ``lag`` time steps earlier, or at the start of the path."""
        return values[np.arange(len(values)) - np.minimum(self.time_indices, lag)]

    def compute_ewma(self, values: FloatArray, span: float) -> FloatArray:
        return compute_ewma(values, self.time_indices, float(span))

    def iterate_features(self, families: Iterable[Family] = Family) -> Iterator[ChannelFeature]:
        for family in families:
            spec = _FAMILY_SPECS[family]
            for index, values in enumerate(spec.compute(self)):
                lag = spec.lags[index] if spec.lags else 0
                missing_mask = self.get_missing_mask(lag, of_increment=spec.uses_increments)
                yield ChannelFeature(values, family, index < spec.n_tested, lag, missing_mask)


def _iterate_fourier_features(channel: Channel) -> Iterator[FloatArray]:
    """Yield the Fourier features of an RBF kernel on the level, with its tails compressed."""
    if channel.is_binary:
        return
    compressed = np.arcsinh(channel.level / _FOURIER_LINEAR_RANGE)
    harmonic = fundamental = np.exp(1j * _FOURIER_LINEAR_RANGE * compressed)
    for _ in range(_N_FOURIER_FREQUENCIES):
        yield harmonic.real
        yield harmonic.imag
        harmonic = harmonic * fundamental


def _iterate_square(channel: Channel) -> Iterator[FloatArray]:
    if not channel.is_binary:
        yield channel.clipped_level**2 / OUTLIER_THRESHOLD


def _iterate_innovations(channel: Channel) -> Iterator[FloatArray]:
    return (channel.lag_values(channel.innovation, lag) for lag in range(N_SHORT_LAGS))


def _iterate_lagged_levels(channel: Channel) -> Iterator[FloatArray]:
    return (channel.lag_values(channel.level, lag) for lag in range(1, N_SHORT_LAGS + 1))


def _iterate_increments(channel: Channel) -> Iterator[FloatArray]:
    yield channel.increment
    yield channel.lag_values(channel.increment, 1)


def _iterate_trends(channel: Channel) -> Iterator[FloatArray]:
    return (channel.compute_ewma(channel.clipped_level, span) for span in _TREND_SPANS)


def _iterate_volatilities(channel: Channel) -> Iterator[FloatArray]:
    magnitudes = compute_magnitude(channel.innovation)
    return (channel.compute_ewma(magnitudes, span) for span in _VOLATILITY_SPANS)


def _iterate_extremes(channel: Channel) -> Iterator[FloatArray]:
    """Yield the distances from the running maximum and from the running minimum."""
    for values in channel.clipped_level, -channel.clipped_level:
        yield _compute_running_maximum(values, channel.time_indices) - values


def _iterate_start(channel: Channel) -> Iterator[FloatArray]:
    yield channel.lag_values(channel.clipped_level, len(channel.values))


class _FamilySpec(NamedTuple):
    compute: Callable[[Channel], Iterable[FloatArray]]
    n_tested: int  # counted from the first feature
    lags: Sequence[int] = ()  # of each feature, if they are not all 0
    uses_increments: bool = False


_FAMILY_SPECS = {
    Family.LEVEL: _FamilySpec(lambda channel: [channel.level], n_tested=1),
    Family.FOURIER: _FamilySpec(_iterate_fourier_features, n_tested=6),
    Family.SQUARE: _FamilySpec(_iterate_square, n_tested=0),
    Family.RESCALED: _FamilySpec(lambda channel: channel.rescaled, n_tested=0),
    Family.INNOVATIONS: _FamilySpec(
        _iterate_innovations, n_tested=N_SHORT_LAGS, lags=range(N_SHORT_LAGS), uses_increments=True
    ),
    Family.LAGS: _FamilySpec(
        _iterate_lagged_levels, n_tested=N_SHORT_LAGS, lags=range(1, N_SHORT_LAGS + 1)
    ),
    Family.INCREMENTS: _FamilySpec(
        _iterate_increments, n_tested=1, lags=(0, 1), uses_increments=True
    ),
    Family.TRENDS: _FamilySpec(_iterate_trends, n_tested=2),
    Family.VOLATILITIES: _FamilySpec(_iterate_volatilities, n_tested=3),
    Family.EXTREMES: _FamilySpec(_iterate_extremes, n_tested=0),
    Family.START: _FamilySpec(_iterate_start, n_tested=0, lags=[np.iinfo(np.int64).max]),
}
