"""Quantiles over dyadic intervals of a path, of its first two differences and of its spectrum."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._paths import Paths, resample_paths
from .._stats.subsampling import subsample_indices
from .._typing import FloatArray, FloatingArray, IntArray

_MAX_DEPTH, _N_SIGNALS = 6, 4
_POINTS_PER_QUANTILE, _MAX_QUANTILES = 4, 16
_SMOOTHING_WIDTH = 5


def _iterate_intervals(length: int, depth: int) -> Iterator[tuple[int, int]]:
    """Yield the halves, quarters and so on, and the intervals that straddle their boundaries."""
    for level in range(min(depth, length.bit_length())):
        edges = np.linspace(0, length, 2**level + 1).astype(np.int64).tolist()
        yield from pairwise(edges)
        if length >= 2 * 2**level:
            yield from pairwise((start + stop) // 2 for start, stop in pairwise(edges))


def _count_quantiles(length: int) -> int:
    return min(1 + (length - 1) // _POINTS_PER_QUANTILE, _MAX_QUANTILES)


def _compute_quantiles(values: FloatingArray) -> FloatingArray:
    """Return quantiles along the last axis. Every second one is relative to the mean."""
    length = values.shape[-1]
    count = _count_quantiles(length)
    ranks = np.arange(count) * (length - 1) // (count - 1) if count > 1 else [length // 2]
    quantiles = np.sort(values)[..., ranks]
    if count > 1:
        quantiles[..., 1::2] -= values.mean(axis=-1, keepdims=True)
    return quantiles


def _iterate_signals(values: FloatArray) -> Iterator[tuple[str, FloatArray]]:
    yield "values", values
    yield "steps", uniform_filter1d(np.diff(values), _SMOOTHING_WIDTH, mode="nearest")
    yield "second differences", np.diff(values, 2)
    yield "the spectrum", np.abs(np.fft.rfft(values, norm="ortho"))


@dataclass(frozen=True)
class QuantileMap:
    """Reads standardised paths at ``length`` even times, in some of their channels."""

    length: int
    depth: int
    channels: IntArray

    @classmethod
    def fit(cls, paths: Paths, max_features: int) -> Self:
        """Choose the finest intervals that give at most about ``max_features`` features."""
        length = max(int(np.median(paths.lengths)), 3)
        for depth in range(_MAX_DEPTH, 0, -1):
            intervals = _iterate_intervals(length, depth)
            size = _N_SIGNALS * sum(_count_quantiles(stop - start) for start, stop in intervals)
            if size * paths.n_channels <= max_features:
                break
        return cls(length, depth, subsample_indices(paths.n_channels, max_features // size))

    def compute_groups(self, paths: Paths) -> dict[str, FloatingArray]:
        """Return the features of each signal, by the name of their feature group."""
        resampled = resample_paths(paths.select_channels(self.channels), self.length, "linear")
        groups = {}
        for name, signal in _iterate_signals(resampled.to_array().swapaxes(1, 2)):
            values = np.ascontiguousarray(signal, dtype=np.float32)
            intervals = _iterate_intervals(values.shape[2], self.depth)
            quantiles = [_compute_quantiles(values[..., start:stop]) for start, stop in intervals]
            groups[f"quantiles of {name}"] = np.dstack(quantiles).reshape(len(paths), -1)
        return groups
