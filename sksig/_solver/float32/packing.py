"""Copy paths to float32 buffers with the lane as their last axis, and their gradients back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._jit import in_place
from ..._typing import FloatArray, IntArray
from ..batch import Batch
from ..packing import allocate_aligned
from ..static import DIFFERENCES, INCREMENTS
from .blocks import EXTRA_ENTRIES, PADDING

type Float32Array = NDArray[np.float32]


def allocate_float32(size: int) -> Float32Array:
    """Return zeros that start at a cache line."""
    return allocate_aligned((size // 2 + 1,)).view(np.float32)[:size]


class PackedGroups(NamedTuple):
    """Groups of paths, as ``[cell, entry, lane]``. A shorter path is padded with weight 0."""

    values: Float32Array  # flat
    starts: IntArray  # of each group, in cells
    cell_counts: IntArray


@in_place
def _fill_groups(
    batch: Batch, groups: IntArray, form: int, starts: IntArray, out: Float32Array
) -> None:
    points, n_channels = batch.points, batch.points.shape[1]
    for group in range(len(groups)):
        for lane in range(groups.shape[1]):
            first, last = (
                batch.offsets[groups[group, lane]],
                batch.offsets[groups[group, lane] + 1] - 1,
            )
            for cell in range(starts[group + 1] - starts[group]):
                row, increment = min(first + cell, last), first + cell - (form == DIFFERENCES)
                weight = batch.weights[increment] if first <= increment < last else 0.0
                entries = out[starts[group] + cell]
                if form == INCREMENTS:
                    head = min(row + 1, last)
                    for channel in range(n_channels):
                        entries[channel, lane] = (
                            points[head, channel] - points[row, channel]
                        ) * weight
                else:
                    for channel in range(n_channels):
                        entries[channel, lane] = points[row, channel]
                entries[n_channels, lane], entries[n_channels + 1, lane] = 1.0, weight


def pack_groups(batch: Batch, groups: IntArray, form: int) -> PackedGroups:
    """Pack the paths in each row of ``groups``."""
    row_counts = (batch.offsets[groups + 1] - batch.offsets[groups]).max(axis=1)
    cell_counts = np.maximum(row_counts - (form != DIFFERENCES), 1)
    starts = np.zeros(len(groups) + 1, dtype=np.int64)
    np.cumsum(-(-cell_counts // PADDING) * PADDING, out=starts[1:])
    shape = (int(starts[-1]), batch.points.shape[1] + EXTRA_ENTRIES, groups.shape[1])
    values = allocate_float32(shape[0] * shape[1] * shape[2])
    _fill_groups(batch, groups, form, starts, values.reshape(shape))
    return PackedGroups(values, starts, cell_counts)


@in_place
def add_node_gradients(
    batch: Batch,
    groups: IntArray,
    form: int,
    is_distance: bool,
    starts: IntArray,
    sums: Float32Array,
    first_rows: IntArray,
    out: FloatArray,
) -> None:
    """Turn packed sums of adjoints times points into gradients, at each path's ``first_rows``."""
    n_channels = batch.points.shape[1]
    for group in range(len(groups)):
        for lane in range(groups.shape[1]):
            first, last = (
                batch.offsets[groups[group, lane]],
                batch.offsets[groups[group, lane] + 1] - 1,
            )
            for cell in range(last - first + (form == DIFFERENCES)):
                entries, row = sums[starts[group] + cell], first_rows[group, lane] + cell
                for channel in range(n_channels):
                    value = np.float64(entries[channel, lane])
                    if is_distance:
                        point = np.float64(np.float32(batch.points[first + cell, channel]))
                        value = 2 * (entries[n_channels, lane] * point - value)
                    elif form == INCREMENTS:
                        value *= -batch.weights[first + cell]
                        out[row + 1, channel] -= value
                    out[row, channel] += value
