"""The adjoint sweep: eight pairs at a time, a block of cells at a time.

A first pass keeps only the edges that enter each block. Then, from the last block to the first,
the block is solved again onto a tape that fits the cache, and the adjoint edges go back across it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._jit import in_place
from ..._typing import FloatArray, IntArray
from ..batch import Batch, Scaled
from ..coefficients import (
    CoefficientConfig,
    StripPosition,
    apply_profile,
    compile_inline,
    compute_metric,
    load_columns,
    load_rows,
    summarize_lanes,
)
from ..packing import (
    COEFFICIENT_METHOD,
    OUTPUT,
    SCHEME_INDEX,
    X_GRID,
    X_STEPS,
    Y_GRID,
    Y_START,
    Y_STEPS,
    Workspace,
    allocate_aligned,
    compile_internal,
)
from ..scheme import MAX_MOMENTS, MOMENTS
from ..static import INCREMENTS
from ..strips import (
    BOTTOM_VECTORS,
    LEFT_VECTORS,
    PANEL_STEPS,
    ROW_STRIDE,
    STRIP_ROWS,
    initialize_bottom,
    initialize_left,
    sweep_strip,
)
from ..sweep import rescale_edges
from ..vector import LANES
from .seeds import seed_far_edges, seed_prefixes
from .strips import add_products, backpropagate_profile, backpropagate_strip

#: Solve whole pairs; or, between edges that the caller sets, go only forward, or forward and back.
WHOLE, FORWARD, FORWARD_BACKWARD = range(3)

_TAPE_VECTORS = 2**13
_MAX_BLOCK_ROWS = 64  # in a block


class GradientAccumulator(NamedTuple):
    """One operand's factors of the metric's adjoint, and the accumulated products."""

    factors: FloatArray
    sums: FloatArray  # has no rows if this operand's gradient is not required


class Tape(NamedTuple):
    """One thread's buffers for the backward pass. The lane is always the last axis.

    An adjoint edge stores the exponent of its forward edge, and is scaled by the inverse power.
    """

    bottoms: FloatArray  # [panel, BOTTOM_VECTORS]
    tops: FloatArray  # the adjoints of the same
    rights: FloatArray  # the adjoints of the workspace's left edges
    checkpoints: FloatArray
    records: FloatArray  # each cell's inputs, for one block
    cells: FloatArray  # [row, column]: coefficients, and later their adjoints
    derivatives: FloatArray
    exponents: FloatArray  # [strip]
    x_factors: FloatArray  # [row, channel]
    y_factors: FloatArray
    x_sums: FloatArray
    y_sums: FloatArray

    @classmethod
    def allocate(cls, groups: IntArray, n_channels: int) -> "Tape":
        heights, widths = groups[:, X_STEPS].max(axis=1), groups[:, Y_STEPS].max(axis=1)
        n_rows, n_columns = int(heights.max()) + 1, int(widths.max()) + 1
        n_panels, checkpoint_size = -(-n_columns // PANEL_STEPS), _count_checkpoint_vectors(groups)
        block = (min(n_rows, _MAX_BLOCK_ROWS + 1), ROW_STRIDE // LANES)
        shapes = [(n_panels, BOTTOM_VECTORS)] * 2 + [(n_rows, LEFT_VECTORS), (checkpoint_size,)]
        shapes += [(min(_TAPE_VECTORS, n_rows * n_columns * (1 + 2 * MAX_MOMENTS)),), block, block]
        stride = n_channels | 1  # an odd one spreads the rows over the cache's sets
        shapes += [(_MAX_BLOCK_ROWS,), *[(n_rows, stride), (n_columns, stride)] * 2]
        return cls._make(allocate_aligned((*shape, LANES)) for shape in shapes)


@compile_inline
def _plan_blocks(n_x_steps: int, n_y_steps: int, moments: int) -> tuple[int, int, int]:
    """Return the number of bands in a panel, the number of blocks, and a checkpoint's vectors."""
    width = max(min(n_y_steps, PANEL_STEPS), 1)
    height = min(_TAPE_VECTORS // (width * (1 + 2 * moments)), _MAX_BLOCK_ROWS)
    n_bands = -(-n_x_steps // height)
    n_blocks = n_bands * -(-n_y_steps // PANEL_STEPS)
    return n_bands, n_blocks, width * moments + 1 + height * (2 + moments)


@in_place
def _count_checkpoint_vectors(groups: IntArray) -> int:
    max_count = 0
    for group in range(len(groups)):
        n_x_steps, n_y_steps, _ = summarize_lanes(groups[group])
        _, n_blocks, size = _plan_blocks(
            n_x_steps, n_y_steps, MOMENTS[groups[group, SCHEME_INDEX, 0]]
        )
        max_count = max(max_count, (n_blocks - 1) * size)
    return max_count


@compile_internal
def _copy_edge(edge: FloatArray, saved: FloatArray, restore: bool) -> None:
    source, target = (saved, edge) if restore else (edge, saved)
    for entry in range(len(edge)):
        for lane in range(LANES):
            target[entry, lane] = source[entry, lane]


@compile_internal
def _copy_checkpoint(
    bottom: FloatArray, n_bottom: int, left: FloatArray, moments: int, saved: Any, restore: bool
) -> None:
    """Save the edges that enter a block, or restore them."""
    _copy_edge(bottom[-1:], saved[0:], restore)
    _copy_edge(bottom[:n_bottom], saved[1:], restore)
    for row in range(len(left)):
        _copy_edge(left[row, : 2 + moments], saved[1 + n_bottom + row * (2 + moments) :], restore)


@compile_internal
def _align_exponents(
    top: FloatArray, n_top: int, right: FloatArray, moments: int, exponents: FloatArray
) -> None:
    """Bring the adjoint edges that meet in a strip to the exponents at which it was solved."""
    for lane in range(LANES):
        exponent = exponents[lane]
        if exponent != top[-1, lane]:
            factor = 2.0 ** (exponent - top[-1, lane])
            for column in range(n_top):
                top[column, lane] *= factor
            top[-1, lane] = exponent
        for row in range(len(right)):
            if exponent != right[row, 1, lane]:
                factor = 2.0 ** (exponent - right[row, 1, lane])
                for entry in range(2 + moments):
                    right[row, entry, lane] *= factor
                right[row, 1, lane] = exponent


@compile_internal
def _load_factors(
    factors: FloatArray, start: int, n_steps: int, lane: int, count: int, destination: FloatArray
) -> None:
    """Copy a path's factors to a lane, or to all of them if it is -1. Its last row repeats."""
    for row in range(count):
        source, target = factors[start + min(row, n_steps)], destination[row]
        if lane < 0:
            for channel in range(len(source)):
                value = source[channel]
                for other_lane in range(LANES):
                    target[channel, other_lane] = value
        else:
            for channel in range(len(source)):
                target[channel, lane] = source[channel]


@in_place(no_cpython_wrapper=True, fastmath={"reassoc"})
def _collect_sums(
    sums: FloatArray, start: int, n_steps: int, lane: int, count: int, source: FloatArray
) -> None:
    """Move a lane's sums, or those of all lanes if it is -1, to their path."""
    for row in range(count):
        values, target = source[row], sums[start + min(row, n_steps)]
        if lane < 0:
            for channel in range(len(target)):
                total = 0.0
                for other_lane in range(LANES):
                    total += values[channel, other_lane]
                    values[channel, other_lane] = 0.0
                target[channel] += total
        else:
            for channel in range(len(target)):
                target[channel] += values[channel, lane]
                values[channel, lane] = 0.0


@compile_inline
def _accumulate_block_gradient(
    config: CoefficientConfig,
    position: StripPosition,
    x_accumulator: GradientAccumulator,
    y_accumulator: GradientAccumulator,
    workspace: Workspace,
    tape: Tape,
) -> None:
    """Add the gradient of a block's coefficients to the accumulators."""
    cells, n_columns = tape.cells, position.n_steps + config.overlap
    for column in range(n_columns * config.overlap):
        for lane in range(LANES):
            cells[0, column, lane] = workspace.differences[column * LANES + lane] = 0.0
    for row in range(position.n_rows * config.overlap):
        for lane in range(LANES):
            cells[row, n_columns, lane] = 0.0
    if config.form != INCREMENTS:
        weights = (workspace.x_weights[position.node :], workspace.y_weights[position.column :])
        buffers = (workspace.differences, cells, tape.derivatives)
        backpropagate_profile((config.overlap, position.n_rows, n_columns) + weights + buffers)  # noqa: RUF005
    for operand in range(int(len(x_accumulator.sums) == 0), 1 + int(len(y_accumulator.sums) > 0)):
        rows, columns = (position.n_rows, np.int64(ROW_STRIDE)), (n_columns, np.int64(LANES))
        shape = columns + rows if operand else rows + columns
        factors = tape.x_factors[position.node :] if operand else tape.y_factors[position.column :]
        sums = tape.y_sums[position.column :] if operand else tape.x_sums[position.node :]
        channels = (x_accumulator.factors.shape[1], factors.shape[1])
        add_products(shape + channels + (cells, factors, sums))


@compile_inline
def _solve_block(
    config: CoefficientConfig,
    x: Batch,
    lanes: IntArray,
    position: StripPosition,
    taped: bool,
    workspace: Workspace,
    tape: Tape,
) -> None:
    """Advance the edges across a block. Unless ``taped``, each record overwrites the last."""
    scheme_index, bottom = lanes[SCHEME_INDEX, 0], tape.bottoms[position.column // PANEL_STEPS]
    n_strips, size = -(-position.n_rows // STRIP_ROWS), (1 + 2 * MOMENTS[scheme_index]) * taped
    for strip in range(n_strips):
        start, stop = strip * position.n_rows // n_strips, (strip + 1) * position.n_rows // n_strips
        strip_position = StripPosition(
            position.node + start,
            stop - start,
            position.column,
            position.n_steps,
            position.shared,
            strip == 0,
        )
        cells, derivatives = tape.cells[start * taped :], tape.derivatives[start * taped :]
        compute_metric(config, x, lanes, strip_position, workspace, cells)
        apply_profile(
            config, lanes[COEFFICIENT_METHOD, 0], strip_position, workspace, (cells, derivatives)
        )
        first = max(start - config.overlap, 0)
        left = workspace.left[position.node + first : position.node + stop - config.overlap]
        if config.rescale:
            rescale_edges(
                bottom, position.n_steps * MOMENTS[scheme_index], left, MOMENTS[scheme_index]
            )
            for lane in range(LANES):
                tape.exponents[strip, lane] = bottom[-1, lane]
        cells, records = (
            cells[stop - start - len(left), config.overlap],
            tape.records[first * position.n_steps * size :],
        )
        sweep_strip(
            (scheme_index, len(left), position.n_steps, bottom, left, cells, records, size * LANES)
        )


@compile_inline
def _backpropagate_block(
    config: CoefficientConfig,
    x: Batch,
    lanes: IntArray,
    position: StripPosition,
    seeds: Scaled,
    tape: Tape,
) -> None:
    """Carry the adjoint edges back across the block that is on the tape."""
    scheme_index, has_prefixes = lanes[SCHEME_INDEX, 0], seeds.mantissa.shape[1] > 1
    top, moments = tape.tops[position.column // PANEL_STEPS], MOMENTS[scheme_index]
    n_strips = -(-position.n_rows // STRIP_ROWS)
    for strip in range(n_strips - 1, -1, -1):
        first = max(strip * position.n_rows // n_strips - config.overlap, 0)
        stop = (strip + 1) * position.n_rows // n_strips - config.overlap
        right = tape.rights[position.node + first : position.node + stop]
        if config.rescale:
            _align_exponents(top, position.n_steps * moments, right, moments, tape.exponents[strip])
        # The seeds of prefixes enter between rows, so those rows go one at a time.
        n_rows = 1 if has_prefixes else max(stop - first, 1)
        for row in range(stop - n_rows, first - 1, -n_rows):
            cells = tape.cells[row + config.overlap, config.overlap]
            records = tape.records[row * position.n_steps * (1 + 2 * moments) :]
            backpropagate_strip(
                (scheme_index, n_rows, position.n_steps, top, right[row - first :], cells, records)
            )
            if has_prefixes:
                node = position.node + row
                seed_prefixes(seeds, x.time_indices, lanes, node, position, moments, top)


@in_place
def backpropagate_groups(
    config: CoefficientConfig,
    x: Batch,
    y: Batch,
    x_accumulator: GradientAccumulator,
    y_accumulator: GradientAccumulator,
    groups: IntArray,
    mode: int,
    seeds: Scaled,
    workspace: Workspace,
    tape: Tape,
    out: Scaled,
) -> None:
    """Solve groups of pairs, and add each pair's gradient, times its seed, to the accumulators."""
    stale = True
    for group in range(len(groups)):
        lanes, previous, following = (
            groups[group],
            groups[group - 1],
            groups[(group + 1) % len(groups)],
        )
        moments = MOMENTS[lanes[SCHEME_INDEX, 0]]
        n_x_steps, n_y_steps, shared = summarize_lanes(lanes)
        n_rows, n_columns = n_x_steps + config.overlap, n_y_steps + config.overlap
        changed = False
        for lane in range(LANES):
            if stale or lanes[Y_START, lane] != previous[Y_START, lane]:
                changed = True
                start, n_path_steps = lanes[Y_GRID, lane], lanes[Y_STEPS, lane]
                _load_factors(
                    y_accumulator.factors, start, n_path_steps, lane, n_columns, tape.y_factors
                )
        if changed:
            load_columns(config, y, lanes, n_y_steps, workspace)
        load_rows(config, x, lanes, n_x_steps, shared, workspace)
        first_lane, stop_lane = -shared, 0 if shared else LANES
        for lane in range(first_lane, stop_lane if len(y_accumulator.sums) else first_lane):
            start, n_path_steps = lanes[X_GRID, max(lane, 0)], lanes[X_STEPS, max(lane, 0)]
            _load_factors(x_accumulator.factors, start, n_path_steps, lane, n_rows, tape.x_factors)

        n_panels, n_bottom = -(-n_y_steps // PANEL_STEPS), min(n_y_steps, PANEL_STEPS) * moments
        if mode == WHOLE:
            initialize_left((n_x_steps, workspace.left))
            for panel in range(n_panels):
                initialize_bottom((n_bottom, tape.bottoms[panel]))
            tops, rights = tape.tops[:n_panels], tape.rights[:n_x_steps]
            seed_far_edges(seeds, lanes[OUTPUT], moments, tops, n_bottom, rights)

        n_bands, n_blocks, size = _plan_blocks(n_x_steps, n_y_steps, moments)
        last = n_blocks - 1
        for iteration in range(n_blocks if mode == FORWARD else 2 * n_blocks - 1):
            block = last - abs(iteration - last)
            panel, band = block // n_bands, block % n_bands
            node, stop = band * n_x_steps // n_bands, (band + 1) * n_x_steps // n_bands
            n_steps = min(PANEL_STEPS, n_y_steps - panel * PANEL_STEPS)
            height = stop - node + config.overlap
            position = StripPosition(node, height, panel * PANEL_STEPS, n_steps, shared, True)
            taped = iteration >= last and mode != FORWARD
            if iteration != last and mode != FORWARD:
                left, saved = workspace.left[node:stop], tape.checkpoints[block * size :]
                _copy_checkpoint(
                    tape.bottoms[panel], n_steps * moments, left, moments, saved, taped
                )
            _solve_block(config, x, lanes, position, taped, workspace, tape)
            for lane in range(LANES if iteration == last else 0):
                pair, corner = lanes[OUTPUT, lane], workspace.left[stop - 1]
                if pair >= 0:
                    out.mantissa[pair, 0] = corner[0, lane] + corner[2, lane]
                    out.exponent[pair, 0] = corner[1, lane]
            if taped:
                _backpropagate_block(config, x, lanes, position, seeds, tape)
                _accumulate_block_gradient(
                    config, position, x_accumulator, y_accumulator, workspace, tape
                )

        # Successive groups usually have the same second paths, whose sums then stay in the tape.
        stale = group + 1 == len(groups) or summarize_lanes(following)[1] != n_y_steps
        stale |= following[COEFFICIENT_METHOD, 0] != lanes[COEFFICIENT_METHOD, 0]
        for lane in range(LANES if len(y_accumulator.sums) else 0):
            if stale or following[Y_START, lane] != lanes[Y_START, lane]:
                start, n_path_steps = lanes[Y_GRID, lane], lanes[Y_STEPS, lane]
                _collect_sums(y_accumulator.sums, start, n_path_steps, lane, n_columns, tape.y_sums)
        for lane in range(first_lane, stop_lane if len(x_accumulator.sums) else first_lane):
            start, n_path_steps = lanes[X_GRID, max(lane, 0)], lanes[X_STEPS, max(lane, 0)]
            _collect_sums(x_accumulator.sums, start, n_path_steps, lane, n_rows, tape.x_sums)
