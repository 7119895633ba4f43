"""The lags beyond those of the channels' features, up to ``max_lag``."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._jit import compiled
from ..._typing import FloatArray, IntArray
from .channel import N_SHORT_LAGS, Channel

_AUTO_MAX_LAG = 30
_AUTO_SEASONS = 2
#: ``"auto"`` stops at the last lag that this many observations have, or half of all.
_MIN_LAGGED_OBSERVATIONS = 500
#: The expected number of irrelevant lags that pass the screening for one target, at most.
_SCREENING_ALPHA = 0.05
_MAX_LAGS_PER_SOURCE = 3
_MAX_LAGS_PER_TARGET = 8


def choose_max_lag(time_indices: IntArray, longest_period: float) -> int:
    """Return the value of ``max_lag="auto"``, for observations at ``time_indices``."""
    n_lagged = max(min(_MIN_LAGGED_OBSERVATIONS, len(time_indices) // 2), 1)
    supported = max(int(np.partition(time_indices, -n_lagged)[-n_lagged]), N_SHORT_LAGS + 1)
    requested = max(_AUTO_MAX_LAG, math.ceil(_AUTO_SEASONS * longest_period))
    return min(requested, supported, int(time_indices.max()))


def _compute_padded_positions(time_indices: IntArray, max_lag: int) -> IntArray:
    """Return each point's position, if ``max_lag`` empty positions precede each path."""
    return np.arange(len(time_indices)) + max_lag * np.cumsum(time_indices == 0)


def iterate_relevant_lags(channels: Sequence[Channel], max_lag: int) -> Iterator[tuple[int, int]]:
    """Yield each channel index and long lag at which its innovations correlate with a channel's.

    Only these become candidate regressors, so a design's size does not grow with ``max_lag``.
    """
    lags = np.arange(N_SHORT_LAGS + 1, max_lag + 1)
    if not len(lags):
        return
    time_indices = channels[0].time_indices
    positions = _compute_padded_positions(time_indices, max_lag)
    padded = np.zeros((len(channels), positions[-1] + 1), np.float32)
    for row, channel in zip(padded, channels, strict=True):
        bounded = np.tanh(channel.innovation / 3)
        row[positions] = bounded / (np.sqrt(np.mean(bounded**2)) + 1e-6)
    pair_counts = np.cumsum(np.bincount(time_indices)[::-1])[::-1][lags]
    # Indexed [target, source, lag].
    sums = np.stack([padded[:, lag:] @ padded[:, :-lag].T for lag in lags], axis=-1)
    chi_squares = sums**2 / pair_counts
    threshold = 2 * np.log(len(lags) * len(channels) / _SCREENING_ALPHA)
    relevant = set()
    for table in chi_squares:
        best_lags = np.argsort(-table, axis=1)[:, :_MAX_LAGS_PER_SOURCE]
        best = np.take_along_axis(table, best_lags, axis=1)
        for index in np.argsort(-best, axis=None)[:_MAX_LAGS_PER_TARGET]:
            source, rank = divmod(int(index), best.shape[1])
            if best[source, rank] > threshold:
                relevant.add((source, int(lags[best_lags[source, rank]])))
    yield from sorted(relevant)


@compiled(fastmath=True)
def _sum_lagged_products(
    values: FloatArray, padded: FloatArray, starts: IntArray, block_offsets: IntArray, n_lags: int
) -> FloatArray:
    """Sum ``values[i] * padded[starts[i] + k]`` over each block's ``i``, for each ``k``."""
    sums: FloatArray = np.zeros((len(block_offsets) - 1, n_lags), np.float32)
    for block, block_sums in enumerate(sums):
        for i in range(block_offsets[block], block_offsets[block + 1]):
            value, window = values[i], padded[starts[i] : starts[i] + n_lags]
            for k in range(n_lags):
                block_sums[k] += value * window[k]
    return sums


class LongLags(NamedTuple):
    """Shifts series in time, although a design sorts their observations by fold."""

    lags: IntArray  # from the longest to the shortest
    pair_counts: IntArray  # the observations that have each lag
    positions: IntArray  # of the observations, in a padded series
    block_offsets: IntArray

    @classmethod
    def from_rows(
        cls, time_indices: IntArray, rows: IntArray, block_starts: IntArray, max_lag: int
    ) -> "LongLags":
        """Describe the observations that end at ``rows`` of packed paths."""
        lags = np.arange(max_lag, N_SHORT_LAGS, -1)
        pair_counts = np.cumsum(np.bincount(time_indices[rows])[::-1])[::-1][lags]
        positions = _compute_padded_positions(time_indices, max_lag)[rows]
        return cls(lags, pair_counts, positions, np.append(block_starts, len(rows)))

    def sum_products(self, effect: FloatArray, cause: FloatArray) -> FloatArray:
        """Return the sums of ``effect`` times the lagged ``cause``, indexed [lag, block]."""
        padded = np.zeros(self.positions.max() + 1, np.float32)
        padded[self.positions] = cause
        starts = self.positions - self.lags[0]
        effect = np.ascontiguousarray(effect, np.float32)
        return _sum_lagged_products(effect, padded, starts, self.block_offsets, len(self.lags)).T
