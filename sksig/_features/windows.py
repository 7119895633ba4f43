"""Pad paths, and fill arrays with their windows."""

from dataclasses import dataclass

import numpy as np

from .._jit import in_place
from .._paths import Paths, compute_offsets, resample_paths
from .._typing import FloatArray, FloatingArray, IntArray

#: In standard deviations. It keeps an outlier from overflowing float32 or dominating a sum.
CLIP_BOUND = 1e6
#: Added to a window's squared norm, as a fraction of the median one, before normalising it.
NORM_OFFSET = 0.1
_ROUNDING = 1e-9  # in standard deviations; a path that varies less is constant

#: The arguments of ``fill_windows``: source, taps, span, centred and unit_norm.
type WindowConfig = tuple[FloatArray, IntArray, int, bool, bool]


def resample_evenly(paths: Paths) -> Paths:
    """Interpolate each irregular path at as many even times as it has points."""
    if paths.times is None:
        return paths
    points, lengths = np.empty_like(paths.points), paths.lengths
    for length in np.unique(lengths):
        indices = np.flatnonzero(lengths == length)
        rows = (paths.offsets[indices, None] + np.arange(length)).ravel()
        points[rows] = resample_paths(paths.take(indices), int(length), "linear").points
    return Paths(points, paths.offsets, channels=paths.channels)


@in_place
def _fill_padded(
    points: FloatArray, offsets: IntArray, margin: int, lines: FloatArray, stds: FloatArray
) -> None:
    for channel in range(points.shape[1]):
        start = 0
        for path in range(len(offsets) - 1):
            first, count = offsets[path], offsets[path + 1] - offsets[path]
            values, sums = lines[0, 0, channel, start:], lines[0, 1, channel, start:]
            for k in range(count + 2 * margin):
                value = points[first + min(max(k - margin, 0), count - 1), channel]
                values[k] = min(max(value, -CLIP_BOUND), CLIP_BOUND)
            mean = square = total = scaled_total = 0.0
            for k in range(margin, margin + count):
                mean += values[k] / count
            for k in range(margin, margin + count):
                square += (values[k] - mean) ** 2 / count
            stds[path, channel] = std = np.sqrt(square + _ROUNDING**2)
            scaled, scaled_sums = lines[1, 0, channel, start:], lines[1, 1, channel, start:]
            for k in range(count + 2 * margin):
                scaled[k], sums[k], scaled_sums[k] = (
                    (values[k] - mean) * (1 / std),
                    total,
                    scaled_total,
                )
                total, scaled_total = total + values[k], scaled_total + scaled[k]
            start += count + 2 * margin


@dataclass(frozen=True)
class PaddedPaths:
    """Evenly sampled paths, concatenated by channel, each padded with its edge values."""

    #: ``[as given or each path standardised, values or their cumulative sums, channel, time]``
    lines: FloatArray
    stds: FloatArray  # each path's standard deviation in each channel
    starts: IntArray
    lengths: IntArray

    @classmethod
    def from_paths(cls, paths: Paths, margin: int) -> "PaddedPaths":
        paths = resample_evenly(paths)
        ends = compute_offsets(paths.lengths + 2 * margin)
        lines = np.empty((2, 2, paths.n_channels, ends[-1]))
        stds = np.empty((len(paths), paths.n_channels))
        _fill_padded(paths.points, paths.offsets, margin, lines, stds)
        return cls(lines, stds, ends[:-1] + margin, paths.lengths)

    @property
    def n_channels(self) -> int:
        return int(self.stds.shape[1])


@in_place
def fill_centers(start: int, count_available: int, centers: IntArray) -> None:
    """Fill ``centers`` evenly, from ``start`` over ``n_available`` time steps."""
    gap = (count_available - 1) / max(len(centers) - 1, 1)
    for k in range(len(centers)):
        centers[k] = start + int(k * gap + 0.5)


@in_place
def fill_all_centers(
    starts: IntArray, count_available: IntArray, offsets: IntArray, centers: IntArray
) -> None:
    for path in range(len(starts)):
        fill_centers(
            starts[path], count_available[path], centers[offsets[path] : offsets[path + 1]]
        )


@in_place(fastmath={"contract", "arcp"})
def fill_windows(
    source: FloatArray,
    centers: IntArray,
    taps: IntArray,
    span: int,
    centred: bool,
    unit_norm: bool,
    factors: FloatArray,
    out: FloatingArray,
) -> None:
    """Write ``out[channel, tap, center]``, with each window's squared norm after its last tap.

    A tap is the change in ``source`` over ``span`` time steps: a mean of values, or of increments.
    """
    count, n_taps, real = len(centers), len(taps), out.dtype.type
    for channel in range(len(source)):
        line, factor, squared_norms = source[channel], factors[channel] / span, out[channel, n_taps]
        for tap in range(n_taps):
            row = out[channel, tap]
            for k in range(count):
                first = centers[k] + taps[tap]
                change = (line[np.uint64(first + span)] - line[np.uint64(first)]) * factor
                row[k] = min(max(change, -CLIP_BOUND), CLIP_BOUND)
        if centred:
            for k in range(count):
                squared_norms[k] = 0.0
            for tap in range(n_taps):
                row = out[channel, tap]
                for k in range(count):
                    squared_norms[k] += row[k]
            for tap in range(n_taps):
                row = out[channel, tap]
                for k in range(count):
                    row[k] -= squared_norms[k] * real(1 / n_taps)
        for k in range(count):
            squared_norms[k] = 0.0
        for tap in range(n_taps):
            row = out[channel, tap]
            for k in range(count):
                squared_norms[k] += row[k] * row[k]
        if unit_norm:
            for k in range(count):
                squared_norms[k] = real(1) / np.sqrt(squared_norms[k] + real(NORM_OFFSET))
            for tap in range(n_taps):
                row = out[channel, tap]
                for k in range(count):
                    row[k] *= squared_norms[k]
            for k in range(count):
                squared_norms[k] = real(1) - real(NORM_OFFSET) * squared_norms[k] * squared_norms[k]
