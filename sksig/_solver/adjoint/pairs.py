"""Differentiate a list of pairs on the CPU."""

from typing import NamedTuple

import numpy as np

from ..._limits import check_memory
from ..._typing import IntArray
from ..batch import Batch, Pairs, RowGradient, Scaled
from ..coefficients import CoefficientConfig
from ..grids import NodeSubset
from ..grouping import group_pairs
from ..packing import (
    COEFFICIENT_METHOD,
    DIAGONAL,
    OUTPUT,
    SCHEME_INDEX,
    TABLE_ROWS,
    X_GRID,
    X_START,
    X_STEPS,
    Y_GRID,
    Y_START,
    Y_STEPS,
    Workspace,
)
from ..scheme import MOMENTS
from ..static import DISTANCE, INCREMENTS, StaticKernelSpec
from ..strips import BOTTOM_VECTORS, LEFT_VECTORS, PANEL_STEPS
from ..vector import LANES
from .sweep import FORWARD, FORWARD_BACKWARD, WHOLE, GradientAccumulator, Tape, backpropagate_groups

#: A pair with more cells is cut into squares, which fill the lanes and bound the checkpoints.
LONG_CELLS = 2**21
_SQUARES_ACROSS, _MAX_PANELS = 24, 16


class _Job(NamedTuple):
    config: CoefficientConfig
    x: Batch
    y: Batch
    x_accumulator: GradientAccumulator
    y_accumulator: GradientAccumulator


def _allocate_accumulator(
    static: StaticKernelSpec, batch: Batch, subset: NodeSubset, requires_grad: bool
) -> GradientAccumulator:
    factors = subset.get_grid_points(batch, static.form)
    if static.metric == DISTANCE:  # the ones collect the sum of the adjoints
        factors = np.column_stack([factors, np.ones(len(factors))])
    return GradientAccumulator(factors, np.zeros((len(factors) * requires_grad, factors.shape[1])))


def _compute_node_gradient(
    static: StaticKernelSpec, batch: Batch, subset: NodeSubset, accumulator: GradientAccumulator
) -> RowGradient:
    """Convert an operand's accumulated sums to the gradient in its nodes."""
    rows, sums = subset.nodes[: len(accumulator.sums)], accumulator.sums
    if static.metric == DISTANCE:
        sums = 2 * (sums[:, -1:] * accumulator.factors[: len(sums), :-1] - sums[:, :-1])
    elif static.form == INCREMENTS:
        sums = -np.diff(sums * batch.weights[rows, None], axis=0, prepend=0.0)
    return RowGradient(rows, sums)


def _backpropagate_long_pair(job: _Job, lane: IntArray, seed: Scaled, out: Scaled) -> None:
    """Differentiate the one pair that ``lane`` describes, an anti-diagonal of squares at a time."""
    step_counts, moments = lane[[X_STEPS, Y_STEPS]], MOMENTS[lane[SCHEME_INDEX]]
    panels = min(-(-int(step_counts.min()) // (_SQUARES_ACROSS * PANEL_STEPS)), _MAX_PANELS)
    size = panels * PANEL_STEPS
    n_down, n_across = -(-step_counts // size)
    shapes = (size, LEFT_VECTORS), (panels, BOTTOM_VECTORS)
    check_memory(
        8.0 * n_down * n_across * size * (LEFT_VECTORS + BOTTOM_VECTORS / PANEL_STEPS),
        f"The gradient for paths of {step_counts[0]:,} and {step_counts[1]:,} steps",
        "Subsample them, or cut them into windows.",
    )
    lefts = np.zeros((n_down, n_across + 1, *shapes[0]))
    bottoms = np.zeros((n_down + 1, n_across, *shapes[1]))
    rights, tops = np.zeros((n_down, *shapes[0])), np.zeros((n_across, *shapes[1]))
    lefts[:, 0, :, 0] = 1.0
    tops[..., :-1:moments] = seed.mantissa[0, -1]
    tops[..., -1] = rights[..., 1] = -seed.exponent[0, -1]

    def build_lane_table(i: IntArray, j: IntArray) -> IntArray:
        group = np.repeat(lane[None, :, None], LANES, axis=2)
        for (start, count, grid_row), squares in zip(
            ((X_START, X_STEPS, X_GRID), (Y_START, Y_STEPS, Y_GRID)), (i, j), strict=True
        ):
            skipped = np.resize(squares, LANES) * size
            group[0, [start, grid_row]] += skipped
            group[0, count] = np.minimum(lane[count] - skipped, size)
        group[0, DIAGONAL] = np.resize(i - j, LANES) * size
        group[0, OUTPUT] = np.where(np.arange(LANES) < len(i), 0, -1)
        return group

    full_table = build_lane_table(*np.zeros((2, 1), dtype=np.int64))
    workspace = Workspace.allocate(size, size, job.x.points.shape[1])
    full_table[0, [X_STEPS, Y_STEPS]] = size
    tape, unused = Tape.allocate(full_table, job.x_accumulator.factors.shape[1]), Scaled.ones(1, 1)
    batches = []
    for diagonal in range(n_down + n_across - 1):
        down = np.arange(max(diagonal - n_across + 1, 0), min(diagonal + 1, n_down))
        batches += [(i, diagonal - i) for i in np.split(down, range(LANES, len(down), LANES))]
    for mode, order in (FORWARD, batches), (FORWARD_BACKWARD, batches[::-1]):
        for i, j in order:
            buffers = (
                workspace.left[:size],
                tape.bottoms[:panels],
                tape.rights[:size],
                tape.tops[:panels],
            )
            left, bottom, right, top = (np.moveaxis(buffer, -1, 0) for buffer in buffers)
            used = slice(len(i))
            right[len(i) :] = top[len(i) :] = left[len(i) :] = bottom[len(i) :] = 0.0
            left[used], bottom[used] = lefts[i, j], bottoms[i, j]
            right[used], top[used] = rights[i], tops[j]
            values = out if mode == FORWARD else unused
            backpropagate_groups(*job, build_lane_table(i, j), mode, seed, workspace, tape, values)
            if mode == FORWARD:
                lefts[i, j + 1], bottoms[i + 1, j] = left[used], bottom[used]
            else:
                rights[i], tops[j] = right[used], top[used]


def backpropagate_pairs(
    static: StaticKernelSpec,
    x: Batch,
    y: Batch,
    pairs: Pairs,
    seeds: Scaled,
    rescale: bool,
    requires_grad: tuple[bool, bool],
) -> tuple[Scaled, RowGradient, RowGradient]:
    """Return the pairs' kernels, and the gradients in x and y of their sum weighted by seeds.

    ``seeds`` has a row for each pair. Its last column weights the kernel of the whole paths, and
    any others weight those of equal-time prefixes, for which all paths need one subdivision.
    """
    first, second = NodeSubset.from_paths(x, pairs.rows), NodeSubset.from_paths(y, pairs.columns)
    accumulators = (
        _allocate_accumulator(static, x, first, requires_grad[0]),
        _allocate_accumulator(static, y, second, requires_grad[1]),
    )
    job, out = (
        _Job(CoefficientConfig.from_static(static, rescale), x, y, *accumulators),
        Scaled.ones(len(pairs.rows), 1),
    )
    is_long = first.n_steps * second.n_steps > LONG_CELLS
    short = np.flatnonzero(~is_long)
    if len(short):
        short_pairs = Pairs(*(array[short] for array in pairs))
        groups, _ = group_pairs(
            x.offsets, y.offsets, short_pairs, x.points.shape[1], allow_wavefront=False
        )
        groups[:, OUTPUT] = np.where(groups[:, OUTPUT] < 0, -1, short[groups[:, OUTPUT]])
        groups[:, X_GRID] = np.searchsorted(first.nodes, groups[:, X_START])
        groups[:, Y_GRID] = np.searchsorted(second.nodes, groups[:, Y_START])
        step_counts = groups[:, X_STEPS].max(), groups[:, Y_STEPS].max()
        workspace = Workspace.allocate(*step_counts, x.points.shape[1])
        tape = Tape.allocate(groups, accumulators[0].factors.shape[1])
        backpropagate_groups(*job, groups, WHOLE, seeds, workspace, tape, out)
    for pair in np.flatnonzero(is_long):
        lane = np.zeros(TABLE_ROWS, dtype=np.int64)
        lane[[X_START, Y_START]] = x.offsets[pairs.rows[pair]], y.offsets[pairs.columns[pair]]
        lane[[X_STEPS, Y_STEPS]] = first.n_steps[pair], second.n_steps[pair]
        lane[[X_GRID, Y_GRID]] = first.starts[pair], second.starts[pair]
        lane[[SCHEME_INDEX, COEFFICIENT_METHOD]] = (
            pairs.scheme_indices[pair],
            pairs.coefficient_methods[pair],
        )
        pair_slice = slice(pair, pair + 1)
        _backpropagate_long_pair(job, lane, seeds.take(pair_slice), out.take(pair_slice))
    return (
        out,
        _compute_node_gradient(static, x, first, accumulators[0]),
        _compute_node_gradient(static, y, second, accumulators[1]),
    )
