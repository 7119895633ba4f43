"""Feature groups of single channels, in which a fault is not diluted by the other channels."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._features.windows import CLIP_BOUND
from .._parallel import split_into_batches
from .._paths import Paths, PathScaler, TimeGrid
from .._stats.subsampling import subsample_indices
from .._typing import BoolArray, FloatArray, IntArray

#: The sizes of one channel's groups: its values, increments, residuals and correlations.
GROUP_SIZES = (3, 3, 3, 2)

#: Lag 0 comes first, so that the first columns of the design are the ones to predict.
_LAGS = (0, 1, 2, -1, -2)
#: A channel is regressed on the others in its block, which bounds the cost of wide paths.
_CHANNELS_PER_BLOCK = 32
_MAX_REGRESSION_ROWS = 2**15
_VALUES_PER_BATCH = 2**18
#: In standard deviations: the smallest variation that counts, and the largest in the regression.
_RESOLUTION, _REGRESSION_BOUND = 1e-3, 10.0


def _stack_lags(points: FloatArray, offsets: IntArray, rows: IntArray) -> FloatArray:
    path_indices = np.searchsorted(offsets, rows, side="right") - 1
    firsts, lasts = offsets[path_indices], offsets[path_indices + 1] - 1
    return np.hstack([points[np.clip(rows - lag, firsts, lasts)] for lag in _LAGS])


class _Regression(NamedTuple):
    """Linear regressions of each channel in a block on the rest of the block."""

    channels: IntArray
    means: FloatArray
    #: From the lagged values to each channel's standardised residual.
    residual_weights: FloatArray
    #: From the values to each channel's prediction by the other channels at the same step.
    prediction_weights: FloatArray

    @classmethod
    def fit(cls, channels: IntArray, design: FloatArray) -> Self:
        means, count = design.mean(axis=0), len(channels)
        covariance = (design - means).T @ (design - means) / len(design)
        covariance += (_RESOLUTION**2 + (len(means) / len(design)) ** 2) * np.eye(len(means))
        # A column of a precision matrix is one variable's regression on all the others.
        lagged = np.linalg.inv(covariance)[:, :count]
        instant = np.linalg.inv(covariance[:count, :count])
        residual_weights = lagged / np.sqrt(lagged.diagonal())
        return cls(channels, means, residual_weights, np.eye(count) - instant / instant.diagonal())


@dataclass(frozen=True)
class _Pooling:
    """Statistics ``[path, channel]`` over the valid steps. They are NaN where there are none."""

    is_valid: BoolArray
    offsets: IntArray

    def _average(self, signals: FloatArray) -> FloatArray:
        counts = np.add.reduceat(self.is_valid, self.offsets[:-1], dtype=np.int64)
        sums = np.add.reduceat(signals * self.is_valid, self.offsets[:-1])
        return sums / np.where(counts, counts, np.nan)

    def _centre(self, signals: FloatArray) -> FloatArray:
        return signals - np.repeat(self._average(signals), np.diff(self.offsets), axis=0)

    def summarise_signals(self, signals: FloatArray) -> list[FloatArray]:
        """Return the mean, the log standard deviation and the largest deviation."""
        squares = self._centre(signals) ** 2
        peaks = np.sqrt(np.maximum.reduceat(squares * self.is_valid, self.offsets[:-1]))
        return [self._average(signals), np.log(self._average(squares) ** 0.5 + _RESOLUTION), peaks]

    def correlate_signals(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """Return the correlation, under Fisher's variance-stabilising transformation."""
        first, second = self._centre(first), self._centre(second)
        stds = (self._average(first**2) * self._average(second**2)) ** 0.5 + _RESOLUTION**2
        return np.arctanh((1 - _RESOLUTION) * self._average(first * second) / stds)


@dataclass(frozen=True)
class ChannelFeatureMap:
    """Summarises each channel alone, and its agreement with the others.

    A residual is the error of a linear prediction from the other channels and the adjacent steps.
    The correlations are with a prediction from the other channels, in values and in increments.
    """

    scaler: PathScaler
    regressions: list[_Regression]

    @classmethod
    def fit(cls, paths: Paths) -> Self:
        scaler = PathScaler.fit(paths, TimeGrid.fit(paths))
        paths = scaler.transform_paths(paths)
        points = np.clip(paths.points, -_REGRESSION_BOUND, _REGRESSION_BOUND)
        rows = subsample_indices(len(points), _MAX_REGRESSION_ROWS)
        n_blocks = -(-paths.n_channels // _CHANNELS_PER_BLOCK)
        regressions = [
            _Regression.fit(channels, _stack_lags(points[:, channels], paths.offsets, rows))
            for channels in np.array_split(np.arange(paths.n_channels), n_blocks)
        ]
        return cls(scaler, regressions)

    def compute_features(self, paths: Paths) -> FloatArray:
        """Return a row for each path, with the groups of one channel after another."""
        batches = split_into_batches(paths.lengths * paths.n_channels, _VALUES_PER_BATCH, 1)
        return np.vstack([self._compute_batch(paths.take(np.arange(*batch))) for batch in batches])

    def _compute_batch(self, paths: Paths) -> FloatArray:
        paths = self.scaler.transform_paths(paths)
        points, rows = np.clip(paths.points, -CLIP_BOUND, CLIP_BOUND), np.arange(len(paths.points))
        residuals, predictions = np.empty((2, *points.shape))
        for channels, means, residual_weights, prediction_weights in self.regressions:
            design = _stack_lags(points[:, channels], paths.offsets, rows)
            residuals[:, channels] = (design - means) @ residual_weights
            predictions[:, channels] = points[:, channels] @ prediction_weights
        increments = [np.diff(a, axis=0, prepend=a[:1]) for a in (points, predictions)]

        observed, n_before = paths.get_observed(), paths.get_time_indices()[:, None]
        n_after = np.repeat(paths.lengths - 1, paths.lengths)[:, None] - n_before
        of_values, of_increments, of_residuals = (
            _Pooling(observed & is_defined, paths.offsets)
            for is_defined in (True, n_before > 0, np.minimum(n_before, n_after) >= max(_LAGS))
        )
        statistics = [
            *of_values.summarise_signals(points),
            *of_increments.summarise_signals(increments[0]),
            *of_residuals.summarise_signals(residuals),
            of_values.correlate_signals(points, predictions),
            of_increments.correlate_signals(*increments),
        ]
        return np.stack(statistics, axis=2).reshape(len(paths), -1)
