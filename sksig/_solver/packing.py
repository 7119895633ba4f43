"""The CPU sweep's buffers, and the copying of paths into their lanes."""

import functools
import itertools
import math
from typing import Any, NamedTuple, SupportsInt

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from .._jit import in_place
from .._typing import FloatArray, IntArray
from .batch import Batch
from .strips import BOTTOM_VECTORS, LEFT_VECTORS, PADDING_COLUMNS, ROW_STRIDE, STRIP_ROWS
from .vector import (
    LANES,
    Cursor,
    Registers,
    Vector,
    broadcast,
    emit_loop,
    emit_minimum,
    emit_switch,
    emitter,
    gather_lanes,
)

#: For helpers that only compiled code calls.
compile_internal = in_place(no_cpython_wrapper=True)

#: Rows of the lane table, which has a column for each lane.
(
    X_START,
    X_STEPS,
    Y_START,
    Y_STEPS,
    DIAGONAL,
    OUTPUT,
    X_GRID,
    Y_GRID,
    SCHEME_INDEX,
    COEFFICIENT_METHOD,
) = range(10)
TABLE_ROWS = COEFFICIENT_METHOD + 1

#: Channels that turn an inner product into a squared distance.
AUGMENTED_CHANNELS = 2
#: What is copied of a path. For squared distances, piecewise-constant points are augmented:
#: a row's to ``(-2 a, |a|^2, 1)``, and a column's to ``(b, 1, |b|^2)``.
CONTENTS = POINTS, AUGMENTED_POINTS, PLAIN_INCREMENTS, WEIGHTED_INCREMENTS, WEIGHTS = range(5)


def allocate_aligned(shape: tuple[int, ...]) -> FloatArray:
    """Return zeros, aligned so that each vector fills one cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES)
    return memory[-memory.ctypes.data // 8 % LANES :][:size].reshape(shape)


class Workspace(NamedTuple):
    """Buffers for one thread. The lane is always the last axis."""

    bottom: FloatArray  # [column, moment], then one row of exponents
    left: FloatArray  # [row, LEFT_VECTORS]
    x_nodes: FloatArray
    y_nodes: FloatArray
    x_increments: FloatArray
    y_increments: FloatArray
    x_weights: FloatArray
    y_weights: FloatArray
    distances: FloatArray  # along the row below
    differences: FloatArray  # along the row below
    strip: FloatArray
    x_float32_increments: NDArray[np.float32]  # in the memory of the float64 increments

    @classmethod
    def allocate(cls, n_rows: SupportsInt, n_columns: SupportsInt, n_channels: int) -> "Workspace":
        size, slices = _compute_layout(int(n_rows), int(n_columns), n_channels + AUGMENTED_CHANNELS)
        memory = allocate_aligned((size,))
        buffers: list[Any] = [memory[buffer_slice].reshape(shape) for buffer_slice, shape in slices]
        return cls._make([*buffers, buffers[4].view(np.float32)])


@functools.lru_cache
def _compute_layout(
    n_rows: int, n_columns: int, n_channels: int
) -> tuple[int, list[tuple[slice, Any]]]:
    """Return the size of a workspace, and each float64 buffer's slice and shape in it."""
    shapes = [
        (BOTTOM_VECTORS, LANES),
        (n_rows + 1, LEFT_VECTORS, LANES),
        *[(n * n_channels * LANES,) for n in (n_rows + 1, n_columns + PADDING_COLUMNS)] * 2,
        (n_rows + 1, LANES),
        (n_columns + PADDING_COLUMNS, LANES),
        (ROW_STRIDE,),
        (ROW_STRIDE,),
        (STRIP_ROWS, ROW_STRIDE // LANES, LANES),
    ]
    ends = [0, *itertools.accumulate(map(math.prod, shapes))]
    return ends[-1], [(slice(*ends[i : i + 2]), shape) for i, shape in enumerate(shapes)]


def _get_lane_rows(builder: Any, table: Cursor, row: Any) -> list[Any]:
    """Return the batch index of a row of each lane's path, clamped to the path's range."""
    row = builder.select(builder.icmp_signed("<", row, row.type(0)), row.type(0), row)
    entries = [builder.load(table.skip(k).pointer) for k in range(2 * LANES)]
    pairs = zip(entries[:LANES], entries[LANES:], strict=True)
    return [builder.add(start, emit_minimum(builder, row, n_steps)) for start, n_steps in pairs]


def _copy_row(
    builder: Any,
    content: int,
    float32: int,
    columns: Any,
    row: Any,
    rows: list[list[Any]],
    n_channels: Any,
    points: Cursor,
    weight: Vector,
    destination: Cursor,
) -> None:
    """Emit the copy of one row of every lane, given the indices of that row and the next."""
    width = builder.add(
        n_channels, n_channels.type(AUGMENTED_CHANNELS * (content == AUGMENTED_POINTS))
    )
    # Columns of float32s are interleaved in pairs in each channel.
    paired = columns if float32 else row.type(0)
    pair_offset, spacing = builder.and_(row, paired), builder.shl(row.type(LANES), paired)
    destination = destination.view(ir.FloatType()) if float32 else destination
    destination = destination.skip(builder.sub(row, pair_offset), width, LANES).skip(
        pair_offset, LANES
    )

    def store_channel(channel: Any, value: Vector, extra: int = 0) -> None:
        destination.skip(channel, spacing).skip(extra, spacing)[0] = (
            value.to_float32() if float32 else value
        )

    tails, heads = (
        [points.skip(index, n_channels) for index in row_indices] for row_indices in rows
    )
    square = Registers(builder, [weight.make_constant(0.0)])
    is_column = builder.trunc(columns, ir.IntType(1))
    factor = broadcast(builder, builder.select(is_column, points.real(1.0), points.real(-2.0)))
    with emit_loop(builder, n_channels) as channel:
        value = gather_lanes([tail.skip(channel) for tail in tails])
        if content == AUGMENTED_POINTS:
            square.set([value * value + square.get()[0]])
            value = value * factor
        elif content != POINTS:
            value = gather_lanes([head.skip(channel) for head in heads]) - value
        store_channel(channel, value * weight if content == WEIGHTED_INCREMENTS else value)
    for operand in emit_switch(builder, columns, 2) if content == AUGMENTED_POINTS else ():
        store_channel(n_channels, square.get()[0], operand)
        store_channel(n_channels, weight.make_constant(1.0), 1 - operand)


@emitter
def pack_lanes(
    builder: Any,
    content: Any,
    float32: Any,
    columns: Any,
    first: Any,
    count: Any,
    n_channels: Any,
    table: Cursor,
    points: Cursor,
    weights: Cursor,
    destination: Cursor,
) -> None:
    """Copy ``count`` rows of each lane's path, from ``first`` on, as ``[row, channel, lane]``.

    ``table`` lists the paths' starts, then their numbers of steps.
    """
    for kind in emit_switch(builder, content, len(CONTENTS)):
        for is_float32 in [0] if kind == WEIGHTS else emit_switch(builder, float32, 2):
            with emit_loop(builder, count) as row:
                step = builder.add(first, row)
                rows = [
                    _get_lane_rows(builder, table, builder.add(step, step.type(k))) for k in (0, 1)
                ]
                weight = gather_lanes([weights.skip(index) for index in rows[0]])
                if kind == WEIGHTS:  # a lane may hold only a part of its path
                    ends = table[1].value
                    in_path = builder.icmp_signed(">", ends, broadcast(builder, step).value)
                    kept = builder.select(in_path, weight.value, weight.make_constant(0.0).value)
                    destination[row] = Vector(builder, kept)
                else:
                    source = (rows, n_channels, points, weight)
                    _copy_row(builder, kind, is_float32, columns, row, *source, destination)


@in_place(no_cpython_wrapper=True, fastmath={"reassoc", "contract"})
def pack_shared(
    content: int, batch: Batch, start: int, first: int, count: int, destination: Any
) -> None:
    """Copy the rows of a path that all lanes share, as ``[row, channel]``."""
    n_channels = batch.points.shape[1]
    for row in range(count):
        step = start + max(first + row, 0)
        tail, target = (
            batch.points[step],
            destination[row * (n_channels + AUGMENTED_CHANNELS * (content == AUGMENTED_POINTS)) :],
        )
        if content >= PLAIN_INCREMENTS:
            head = batch.points[start + first + row + 1]
            weight = batch.weights[step] if content == WEIGHTED_INCREMENTS else 1.0
            for channel in range(n_channels):
                target[channel] = (head[channel] - tail[channel]) * weight
            continue
        square, factor = 0.0, -2.0 if content == AUGMENTED_POINTS else 1.0
        for channel in range(n_channels):
            target[channel] = tail[channel] * factor
            square += tail[channel] * tail[channel]
        if content == AUGMENTED_POINTS:
            target[n_channels], target[n_channels + 1] = square, 1.0


@compile_internal
def gather_strip(
    grid: FloatArray, lanes: IntArray, overlap: int, position: Any, strip: Any
) -> None:
    """Fill a strip from a grid of static kernel values. Entries past a path's end are 0."""
    for lane in range(LANES):
        n_columns = max(min(position.n_steps, lanes[Y_STEPS, lane] - position.column) + overlap, 0)
        for row in range(position.n_rows):
            n_valid = n_columns if position.node + row < lanes[X_STEPS, lane] + overlap else 0
            node = lanes[X_GRID, lane] + min(position.node + row, lanes[X_STEPS, lane])
            values = grid[node, lanes[Y_GRID, lane] + position.column :]
            for column in range(n_valid):
                strip[row, column, lane] = values[column]
            for column in range(n_valid, position.n_steps + 1):
                strip[row, column, lane] = 0.0
