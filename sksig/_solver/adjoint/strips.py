"""The inner loops of the adjoint sweep. Each lane belongs to a different pair of paths."""

from typing import Any

from ..scheme import MOMENTS
from ..strips import LEFT_VECTORS, ROW_STRIDE
from ..transpose import backpropagate_cell
from ..vector import (
    LANES,
    Cursor,
    Registers,
    count_iterations,
    emit_loop,
    emit_minimum,
    emit_switch,
    emitter,
    get_register_width,
)

_TARGETS = 4  # rows or columns whose gradients are summed together


def _reverse_index(builder: Any, count: Any, index: Any) -> Any:
    return builder.sub(builder.sub(count, index), count.type(1))


@emitter
def backpropagate_strip(
    builder: Any,
    scheme_index: Any,
    n_rows: Any,
    n_steps: Any,
    top: Cursor,
    right: Cursor,
    strip: Cursor,
    tape: Cursor,
) -> None:
    """Carry adjoint edges back across the strip, replacing each coefficient by its adjoint."""
    width = get_register_width()
    for scheme in emit_switch(builder, scheme_index, len(MOMENTS)):
        moments = MOMENTS[scheme]
        slots, size = [0, *range(2, 2 + moments)], 1 + 2 * moments
        with emit_loop(builder, n_rows) as iteration, emit_loop(builder, LANES // width) as part:
            row = _reverse_index(builder, n_rows, iteration)
            edge = right.skip(row, LEFT_VECTORS * LANES).select_lanes(part, width)
            values = strip.skip(row, ROW_STRIDE).select_lanes(part, width)
            records = tape.skip(row, n_steps, size * LANES).select_lanes(part, width)
            state = Registers(builder, [edge[k] for k in slots])
            with emit_loop(builder, n_steps) as index:
                column = _reverse_index(builder, n_steps, index)
                above = top.skip(column, moments * LANES).select_lanes(part, width)
                inputs = [records.skip(column, size * LANES)[k] for k in range(size)]
                corner, *g = state.get()
                adjoints = [corner, *(above[k] for k in range(moments)), *g]
                values[column], adjoints = backpropagate_cell(
                    scheme, values[column], inputs, adjoints
                )
                for k in range(moments):
                    above[k] = adjoints[1 + k]
                state.set([adjoints[0], *adjoints[1 + moments :]])
            for k, value in zip(slots, state.get(), strict=True):
                edge[k] = value


@emitter
def backpropagate_profile(
    builder: Any,
    overlap: Any,
    n_rows: Any,
    n_columns: Any,
    x_weights: Cursor,
    y_weights: Cursor,
    previous: Cursor,
    cells: Cursor,
    derivatives: Cursor,
) -> None:
    """Turn the coefficients' adjoints into the metric's, in place.

    With an overlap, a cell is at the node above right of it. The first row of ``cells``, the
    column past its last, and all of ``previous`` must then be 0.
    """
    for differenced in emit_switch(builder, overlap, 2):
        with emit_loop(builder, n_rows) as iteration:
            row = _reverse_index(builder, n_rows, iteration)
            values, x_weight = cells.skip(row, ROW_STRIDE), x_weights[row]
            preceding = Registers(builder, [x_weight.make_constant(0.0)])
            with emit_loop(builder, n_columns) as column:
                adjoint = values.skip(differenced * LANES)[column]
                if differenced:
                    weighted = adjoint * (x_weight * y_weights.skip(LANES)[column])
                    change = preceding.get()[0] - weighted
                    adjoint, previous[column] = change - previous[column], change
                    preceding.set([weighted])
                values[column] = adjoint * derivatives.skip(row, ROW_STRIDE)[column]


@emitter
def add_products(
    builder: Any,
    n_targets: Any,
    target_stride: Any,
    n_terms: Any,
    term_stride: Any,
    n_channels: Any,
    stride: Any,
    cells: Cursor,
    points: Cursor,
    sums: Cursor,
) -> None:
    """Add ``cells[target, term] @ points[term, channel]`` to ``sums[target, channel]``.

    Rows of ``points`` and of ``sums`` are ``stride`` vectors apart.
    """
    width = get_register_width()
    max_channels = 5 if width == LANES else 3  # channels whose sums fit in the registers
    n_batches, last = (
        count_iterations(builder, n_channels, max_channels),
        builder.sub(n_targets, n_targets.type(1)),
    )
    with emit_loop(builder, n_batches) as batch:
        start, stop = (
            builder.udiv(builder.mul(builder.add(batch, batch.type(k)), n_channels), n_batches)
            for k in range(2)
        )
        for extra in emit_switch(builder, _reverse_index(builder, stop, start), max_channels):
            channels = range(extra + 1)
            n_iterations = count_iterations(builder, n_targets, _TARGETS)
            with (
                emit_loop(builder, n_iterations) as iteration,
                emit_loop(builder, LANES // width) as part,
            ):
                # Past the end the last target repeats, and so stores the same sums again.
                first = builder.mul(iteration, iteration.type(_TARGETS))
                targets = [
                    emit_minimum(builder, builder.add(first, first.type(k)), last)
                    for k in range(_TARGETS)
                ]
                lines = [cells.skip(t, target_stride).select_lanes(part, width) for t in targets]
                outputs = [
                    sums.skip(t, stride, LANES).skip(start, LANES).select_lanes(part, width)
                    for t in targets
                ]
                totals = Registers(builder, [output[k] for output in outputs for k in channels])
                with emit_loop(builder, n_terms) as term:
                    point = points.skip(term, stride, LANES).skip(start, LANES)
                    values = [point.select_lanes(part, width)[k] for k in channels]
                    factors = [line.skip(term, term_stride)[0] for line in lines]
                    terms = [factor * value for factor in factors for value in values]
                    totals.set([a + b for a, b in zip(terms, totals.get(), strict=True)])
                for index, total in enumerate(totals.get()):
                    outputs[index // len(channels)][index % len(channels)] = total
