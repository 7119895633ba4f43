"""The loops over jobs and blocks. Each variant is compiled at its first use."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..._jit import in_place
from ..._typing import FloatArray, IntArray
from ..static import DISTANCE
from .blocks import (
    EXTRA_ENTRIES,
    PADDING,
    Variant,
    add_column_products,
    add_row_products,
    advance_block,
    backpropagate_block,
    count_lanes,
    record_block,
)
from .packing import Float32Array, PackedGroups, allocate_float32

#: The most rows and columns of a block. A forward block fits the L1 cache, and a tape the L2.
_FORWARD_BLOCK, _TAPED_BLOCK = (8, 64), (40, 40)


@register_jitable
def _split_evenly(count: int, max_size: int) -> tuple[int, int]:
    """Return the number of blocks along a path, and their size, which is a multiple of PADDING."""
    size = -(-count // (-(-count // max_size) * PADDING)) * PADDING
    return -(-count // size), size


class Workspace(NamedTuple):
    """Flat buffers of vectors for one thread."""

    cells: Float32Array
    row_edges: Float32Array
    column_edges: Float32Array
    # The rest are empty without an adjoint.
    derivatives: Float32Array
    tape: Float32Array
    row_adjoints: Float32Array
    column_adjoints: Float32Array
    checkpoints: Float32Array
    row_sums: Float32Array

    @classmethod
    def allocate(
        cls, variant: Variant, x: PackedGroups, y: PackedGroups, n_channels: int, adjoint: bool
    ) -> "Workspace":
        height, width = _TAPED_BLOCK if adjoint else _FORWARD_BLOCK
        n_rows, n_columns = (int(z.cell_counts.max()) + PADDING for z in (x, y))
        n_cells = min(height, n_rows) * min(width, n_columns)
        edge_sizes = [n_rows * variant.row_size, n_columns * variant.column_size]
        n_blocks = -(-n_rows // height) * -(-n_columns // width)
        checkpoint_size = height * variant.row_size + width * variant.column_size
        adjoint_sizes = [
            *(n_cells, n_cells * variant.record_size, *edge_sizes),
            *((n_blocks - 1) * checkpoint_size, n_rows * (n_channels + EXTRA_ENTRIES)),
        ]
        sizes = np.array([n_cells, *edge_sizes, *(size * adjoint for size in adjoint_sizes)])
        ends = (sizes.cumsum() * count_lanes()).tolist()
        memory = allocate_float32(ends[-1])
        return cls._make(memory[start:stop] for start, stop in zip([0, *ends], ends, strict=False))


@in_place(no_cpython_wrapper=True)
def _fill_edges(edges: Float32Array, count: int, size: int, first_entry: Float32Array) -> None:
    """Set the first vector of ``count`` edges of ``size`` numbers, and clear the others."""
    for entry in range(count * size):
        edges[entry] = 0.0
    for edge in range(count):
        target = edges[edge * size :]
        for lane in range(len(first_entry)):
            target[lane] = first_entry[lane]


@in_place(no_cpython_wrapper=True)
def _copy_checkpoint(edges: Float32Array, saved: Float32Array, count: int, restore: bool) -> None:
    source, target = (saved, edges) if restore else (edges, saved)
    for entry in range(count):
        target[entry] = source[entry]


@in_place(no_cpython_wrapper=True, fastmath={"reassoc"})
def _move_lane_sums(vectors: Float32Array, count: int, n_lanes: int, totals: Float32Array) -> None:
    for entry in range(count):
        vector, total = vectors[entry * n_lanes :], np.float32(0.0)
        for lane in range(n_lanes):
            total += vector[lane]
            vector[lane] = 0.0
        totals[entry] += total


def _count_edge_entries(variant: Variant) -> tuple[np.int64, np.int64]:
    # numba would compile the helpers again for each value of a Python int.
    return np.int64(variant.row_size * count_lanes()), np.int64(variant.column_size * count_lanes())


def _compile_variant(closure: Callable[..., None], variant: Variant) -> Callable[..., None]:
    """Compile a closure, whose variables must be plain values for numba to cache it."""
    # Variants that shared a cache index could overwrite each other's code from two processes.
    closure.__qualname__ = "_".join([closure.__name__, *map(str, variant)])
    return in_place(closure)


@functools.cache
def compile_forward_sweep(variant: Variant) -> Callable[..., None]:
    name, n_lanes = variant.name, np.int64(count_lanes())
    row_size, column_size = _count_edge_entries(variant)

    def sweep_forward(
        gamma: np.float32,
        n_channels: int,
        x: PackedGroups,
        y: PackedGroups,
        jobs: IntArray,
        boundary: Float32Array,
        buffers: Workspace,
        values: FloatArray,
    ) -> None:
        """``jobs`` lists rows of ``values``, each with its path in ``x`` and its group in ``y``."""
        stride = n_channels + EXTRA_ENTRIES
        for job in range(len(jobs)):
            path, group = jobs[job, 1], jobs[job, 2]
            n_rows, n_columns = x.cell_counts[path], y.cell_counts[group]
            _fill_edges(buffers.row_edges, n_rows + 1, row_size, boundary[1])
            n_panels, width = _split_evenly(n_columns, _FORWARD_BLOCK[1])
            for panel in range(n_panels):
                column = panel * width
                y_points = y.values[(y.starts[group] + column) * stride * n_lanes :]
                panel_width = min(width, n_columns - column)
                _fill_edges(buffers.column_edges, panel_width, column_size, boundary[0])
                for row in range(0, n_rows, _FORWARD_BLOCK[0]):
                    shape = (min(_FORWARD_BLOCK[0], n_rows - row), panel_width, width, n_channels)
                    x_points = x.values[(x.starts[path] + row) * stride :]
                    block = (*shape, x_points, y_points, buffers.cells, buffers.derivatives)
                    edges = (buffers.row_edges[row * row_size :], buffers.column_edges)
                    advance_block(name, (*block, gamma, *edges, buffers.tape))
            edge = buffers.row_edges[(n_rows - 1) * row_size :]
            for lane in range(n_lanes):
                values[jobs[job, 0], lane] = edge[lane] + edge[n_lanes + lane]

    return _compile_variant(sweep_forward, variant)


@functools.cache
def compile_adjoint_sweep(variant: Variant) -> Callable[..., None]:
    name, n_lanes = variant.name, np.int64(count_lanes())
    row_size, column_size = _count_edge_entries(variant)
    is_distance = variant.static.metric == DISTANCE

    def sweep_adjoint(
        gamma: np.float32,
        n_channels: int,
        x: PackedGroups,
        y: PackedGroups,
        jobs: IntArray,
        boundary: Float32Array,
        buffers: Workspace,
        values: FloatArray,
        seeds: Float32Array,
        x_sums: Float32Array,
        y_sums: Float32Array,
    ) -> None:
        """Also add to the sums, which have the layouts of ``x`` and ``y``, or are empty.

        A first pass saves the edges that enter each block. Then, from the last block to the first,
        the block is solved again onto the tape, and the adjoint edges go back across it.
        """
        stride, n_sums = n_channels + EXTRA_ENTRIES, n_channels + is_distance
        for job in range(len(jobs)):
            path, group = jobs[job, 1], jobs[job, 2]
            n_rows, n_columns = x.cell_counts[path], y.cell_counts[group]
            _fill_edges(buffers.row_edges, n_rows + 1, row_size, boundary[1])
            _fill_edges(buffers.column_edges, n_columns, column_size, boundary[0])
            # A kernel is 1 plus the sum of the first moments along the top edge.
            _fill_edges(buffers.row_adjoints, n_rows, row_size, boundary[0])
            _fill_edges(buffers.column_adjoints, n_columns, column_size, seeds[jobs[job, 0]])
            n_bands, height = _split_evenly(n_rows, _TAPED_BLOCK[0])
            n_panels, width = _split_evenly(n_columns, _TAPED_BLOCK[1])
            last = n_bands * n_panels - 1

            for turn in range(2 * last + 1):
                index = last - abs(turn - last)
                row, column = index % n_bands * height, index // n_bands * width
                shape = (
                    min(height, n_rows - row),
                    min(width, n_columns - column),
                    width,
                    n_channels,
                )
                x_start, y_start = (
                    (x.starts[path] + row) * stride,
                    (y.starts[group] + column) * stride * n_lanes,
                )
                block = (
                    *shape,
                    x.values[x_start:],
                    y.values[y_start:],
                    buffers.cells,
                    buffers.derivatives,
                )
                edges = (
                    buffers.row_edges[row * row_size :],
                    buffers.column_edges[column * column_size :],
                )
                if turn != last:
                    saved = buffers.checkpoints[index * (height * row_size + width * column_size) :]
                    _copy_checkpoint(edges[0], saved, shape[0] * row_size, turn > last)
                    _copy_checkpoint(
                        edges[1], saved[height * row_size :], shape[1] * column_size, turn > last
                    )
                if turn < last:
                    advance_block(name, (*block, gamma, *edges, buffers.tape))
                    continue

                record_block(name, (*block, gamma, *edges, buffers.tape))
                if turn == last:
                    edge = buffers.row_edges[(n_rows - 1) * row_size :]
                    for lane in range(n_lanes):
                        values[jobs[job, 0], lane] = edge[lane] + edge[n_lanes + lane]
                adjoints = (
                    buffers.row_adjoints[row * row_size :],
                    buffers.column_adjoints[column * column_size :],
                )
                backpropagate_block(name, (*block, *adjoints, buffers.tape))
                if len(x_sums):
                    add_row_products((*block, n_sums, buffers.row_sums[row * stride * n_lanes :]))
                if len(y_sums):
                    add_column_products((*block, n_sums, y_sums[y_start:]))

            if len(x_sums) and (job + 1 == len(jobs) or jobs[job + 1, 1] != path):
                count = (x.starts[path + 1] - x.starts[path]) * stride
                _move_lane_sums(buffers.row_sums, count, n_lanes, x_sums[x.starts[path] * stride :])

    return _compile_variant(sweep_adjoint, variant)
