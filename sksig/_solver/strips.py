"""The inner loops of the CPU sweep. Each works on a strip that stays in the L1 cache.

A strip is up to ``STRIP_ROWS`` rows by ``PANEL_STEPS + 1`` columns of vectors, and each lane
belongs to a different pair of paths.
"""

import functools
from types import SimpleNamespace
from typing import Any

from llvmlite import ir

from .scheme import MAX_MOMENTS, MOMENTS, advance_cell
from .static import DISTANCE, PROFILE_DERIVATIVES, PROFILES
from .vector import (
    LANES,
    Cursor,
    Registers,
    Vector,
    broadcast,
    count_iterations,
    emit_loop,
    emit_switch,
    emitter,
    get_register_width,
    has_fast_division,
)

STRIP_ROWS = 6  # twelve accumulators keep both FMA units busy
PANEL_STEPS = 64
PADDING_COLUMNS = 4  # the maximum columns per loop iteration, which may pass the last
ROW_STRIDE = (PANEL_STEPS + PADDING_COLUMNS) * LANES
#: A metric besides DOT and DISTANCE: inner products of float32s.
FLOAT32_DOT = 2
#: A row's left edge holds its lower node, its power-of-two exponent, then its moments.
LEFT_VECTORS = 2 + MAX_MOMENTS
#: A panel's bottom edge holds each column's moments, and last its exponent.
BOTTOM_VECTORS = PANEL_STEPS * MAX_MOMENTS + 1


def _view_float32(row: Cursor) -> Cursor:
    """Return a row's float32 buffer, which can be converted in place from left to right."""
    return row.view(ir.FloatType()).skip(ROW_STRIDE)


def _measure_block(
    builder: Any, kind: int, shared: bool, n_rows: int, n_channels: Any, x: Cursor, ys: list[Cursor]
) -> list[Vector]:
    """Emit the sums over channels for a few rows and columns, all held in registers."""
    rows = [x.skip(row, n_channels, 1 if shared else LANES) for row in range(n_rows)]
    width = ys[0].width
    sums = Registers(builder, [broadcast(builder, x.real(0.0), width)] * (n_rows * len(ys)))
    with emit_loop(builder, n_channels) as channel:
        columns = [y.skip(channel, width)[0] for y in ys]
        totals = sums.get()
        for i, row in enumerate(rows):
            if shared:
                a = row.skip(channel).select_lanes(0, width).broadcast()
            else:
                a = row[channel].repeat_lanes(width)
            for j, b in enumerate(columns):
                difference = a - b
                totals[i * len(ys) + j] += difference * difference if kind == DISTANCE else a * b
        sums.set(totals)
    return sums.get()


@emitter
def measure_strip(
    builder: Any,
    metric_kind: Any,
    shared: Any,
    float32: Any,
    row: Any,
    n_rows: Any,
    column: Any,
    n_columns: Any,
    n_channels: Any,
    x: Cursor,
    y: Cursor,
    strip: Cursor,
) -> None:
    """Fill the strip with inner products or squared distances.

    ``y`` is ``[column, channel, lane]``. So is ``x``, unless all lanes share one path: it is then
    ``[row, channel]``, and this loop is the inner kernel of a matrix product. A register holds
    twice as many float32s, so their ``y`` interleaves two columns in each channel. With
    ``float32`` their sums stay float32s, in the second half of each row.
    """
    for kind in emit_switch(builder, metric_kind, FLOAT32_DOT + 1):
        real, n_interleaved = (ir.FloatType(), 2) if kind == FLOAT32_DOT else (ir.DoubleType(), 1)
        width = n_interleaved * LANES
        columns = y.view(real).skip(column, n_channels, LANES).select_lanes(0, width)
        for is_shared in emit_switch(builder, shared, 2):
            rows = x.view(real).skip(row, n_channels, 1 if is_shared else LANES)
            for last in emit_switch(builder, builder.sub(n_rows, n_rows.type(1)), STRIP_ROWS):
                # Two registers for each row, or four where a single row would stall on its sums.
                n_vectors = (
                    (2 if last or kind == FLOAT32_DOT else 4) * get_register_width() // LANES
                )
                count = n_vectors * n_interleaved
                with emit_loop(builder, count_iterations(builder, n_columns, count)) as iteration:
                    first = columns.skip(iteration, n_channels, count * LANES)
                    ys = [first.skip(j, n_channels, width) for j in range(n_vectors)]
                    block = (kind, bool(is_shared), last + 1, n_channels, rows, ys)
                    totals = _measure_block(builder, *block)
                    for keep_float32 in (
                        emit_switch(builder, float32, 2) if kind == FLOAT32_DOT else [0]
                    ):
                        for index, total in enumerate(totals):
                            i, j = divmod(index, n_vectors)
                            target = (
                                _view_float32(strip.skip(i * ROW_STRIDE))
                                if keep_float32
                                else strip.skip(i * ROW_STRIDE)
                            )
                            target = target.skip(iteration, count * LANES).select_lanes(j, width)
                            target[0] = total if keep_float32 else total.to_float64()


@emitter
def integrate_strip(builder: Any, n_rows: Any, n_steps: Any, below: Cursor, strip: Cursor) -> None:
    """Sum increment products into squared distances, given those in column 0 and ``below``."""
    with emit_loop(builder, n_rows) as row:
        values = strip.skip(row, ROW_STRIDE)
        half_difference = Registers(builder, [(values[0] - below[0]) * 0.5])
        below[0] = values[0]
        with emit_loop(builder, n_steps) as column:
            half = half_difference.get()[0] - values.skip(LANES)[column]
            square = half * 2.0 + below.skip(LANES)[column]
            values.skip(LANES)[column] = below.skip(LANES)[column] = square
            half_difference.set([half])


@emitter
def difference_strip(
    builder: Any,
    profile: Any,
    gamma: Any,
    fast_exp: Any,
    n_rows: Any,
    n_steps: Any,
    x_weights: Cursor,
    y_weights: Cursor,
    previous: Cursor,
    strip: Cursor,
    derivatives: Cursor | None = None,
) -> None:
    """Apply the static kernel, and leave its weighted double differences in the strip.

    Each node is replaced by the cell below left of it. ``previous`` carries the differences along
    the row below. ``derivatives`` receives the profile's derivatives.
    """
    # Four registers at a time, because one exponential is a long chain of dependent operations.
    width = 4 * get_register_width()
    scale = broadcast(builder, gamma, width)
    n_iterations = count_iterations(builder, builder.add(n_steps, n_steps.type(1)), width // LANES)
    exp2 = functools.partial(Vector.exp2, fast_exp=fast_exp)
    operations = SimpleNamespace(maximum=Vector.maximum, sqrt=Vector.sqrt, exp2=exp2)
    for kind in emit_switch(builder, profile, len(PROFILES)):
        name = list(PROFILES)[kind]
        with emit_loop(builder, n_rows) as row:
            preceding = Registers(builder, [scale])  # unused, as column 0 closes no cell
            with emit_loop(builder, n_iterations) as iteration:
                target, below = (
                    strip.skip(row, ROW_STRIDE).select_lanes(iteration, width),
                    previous.select_lanes(iteration, width),
                )
                metric = target[0]
                if derivatives is not None:
                    derivatives.skip(row, ROW_STRIDE).select_lanes(iteration, width)[0] = (
                        PROFILE_DERIVATIVES[name](metric, scale, Vector)
                    )
                value = PROFILES[name](metric, scale, operations)
                change = value - value.shift_columns(preceding.get()[0])
                target[0] = change - below[0]
                below[0] = change
                preceding.set([value])
    # Most increments are not subdivided, and have the weight 1.
    rows, columns = (x_weights, n_rows, ROW_STRIDE), (y_weights.skip(LANES), n_steps, LANES)
    for (weights, count, stride), (_, n_across, across) in (rows, columns), (columns, rows):
        with emit_loop(builder, count) as line:
            weight, cells = weights[line], strip.skip(LANES).skip(line, stride)
            with builder.if_then(weight.differs_from(1.0)), emit_loop(builder, n_across) as cell:
                cells.skip(cell, across)[0] *= weight


@emitter
def weight_strip(
    builder: Any,
    profile: Any,
    gamma: Any,
    float32: Any,
    n_rows: Any,
    n_steps: Any,
    x_weights: Cursor,
    y_weights: Cursor,
    strip: Cursor,
    derivatives: Cursor | None = None,
) -> None:
    """Apply the static kernel, and multiply by the points' durations."""
    width = 4 * get_register_width()
    n_iterations = count_iterations(builder, n_steps, width // LANES)
    for is_float32 in emit_switch(builder, float32, 2):
        scale = broadcast(
            builder, builder.fptrunc(gamma, ir.FloatType()) if is_float32 else gamma, width
        )
        for kind in emit_switch(builder, profile, len(PROFILES)):
            name = list(PROFILES)[kind]
            with emit_loop(builder, n_rows) as row:
                values = strip.skip(row, ROW_STRIDE)
                x_weight = x_weights[row].repeat_lanes(width)
                with emit_loop(builder, n_iterations) as iteration:
                    metric = (_view_float32(values) if is_float32 else values).select_lanes(
                        iteration, width
                    )[0]
                    weight = x_weight * y_weights.select_lanes(iteration, width)[0]
                    for table, target in (PROFILES, strip), (PROFILE_DERIVATIVES, derivatives):
                        if target is not None:
                            value = table[name](metric, scale, Vector).to_float64()
                            target.skip(row, ROW_STRIDE).select_lanes(iteration, width)[0] = (
                                value * weight
                            )


@emitter
def initialize_bottom(builder: Any, count: Any, bottom: Cursor) -> None:
    """Set the first vectors of a bottom edge, and its exponents, for a constant solution."""
    zero = broadcast(builder, bottom.real(0.0))
    bottom[BOTTOM_VECTORS - 1] = zero
    with emit_loop(builder, count) as entry:
        bottom[entry] = zero


@emitter
def initialize_left(builder: Any, n_rows: Any, left: Cursor) -> None:
    """Set the left edges of some rows, where the solution is 1."""
    one, zero = (broadcast(builder, left.real(value)) for value in (1.0, 0.0))
    with emit_loop(builder, n_rows) as row:
        for entry in range(LEFT_VECTORS):
            left.skip(row, LEFT_VECTORS * LANES)[entry] = zero if entry else one


def _sweep_rows(
    builder: Any,
    scheme: int,
    n_rows: int,
    n_steps: Any,
    bottom: Cursor,
    left: Cursor,
    strip: Cursor,
    tape: Cursor | None,
    stride: Any,
) -> None:
    """Emit the sweep of a few rows together, with their left edges held in registers."""
    slots = [0, *range(2, 2 + MOMENTS[scheme])]
    edges = [left.skip(row * LEFT_VECTORS * LANES) for row in range(n_rows)]
    states = [Registers(builder, [edge[k] for k in slots]) for edge in edges]
    with emit_loop(builder, n_steps) as column:
        below = bottom.skip(column, MOMENTS[scheme] * LANES)
        f = [below[k] for k in range(MOMENTS[scheme])]
        for row, state in enumerate(states):
            values, (corner, *g) = strip.skip(row * ROW_STRIDE), state.get()
            r = values[column]
            if tape is not None:
                record = tape.skip(row, n_steps, stride).skip(column, stride)
                for k, value in enumerate([corner, *f, *g]):
                    record[k] = value
            corner, f, right = advance_cell(scheme, r, corner, f, g, not has_fast_division())
            if tape is None:
                values[column] = corner
            state.set([corner, *right])
        for k, moment in enumerate(f):
            below[k] = moment
    for edge, state in zip(edges, states, strict=True):
        for k, value in zip(slots, state.get(), strict=True):
            edge[k] = value


@emitter
def sweep_strip(
    builder: Any,
    scheme_index: Any,
    n_rows: Any,
    n_steps: Any,
    bottom: Cursor,
    left: Cursor,
    strip: Cursor,
    tape: Cursor | None = None,
    stride: Any = None,
) -> None:
    """Advance the edges across the strip, replacing each coefficient by the node below right.

    Given a ``tape``, keep the coefficients and write each cell's inputs there, ``stride`` apart.
    """
    for scheme in emit_switch(builder, scheme_index, len(MOMENTS)):
        # The small schemes need two rows in flight to hide their latency.
        width, n_done = get_register_width(), n_rows.type(0)
        for height in (2, 1) if MOMENTS[scheme] <= 3 else (1,):
            n_iterations = builder.udiv(builder.sub(n_rows, n_done), n_rows.type(height))
            with (
                emit_loop(builder, n_iterations) as iteration,
                emit_loop(builder, LANES // width) as part,
            ):
                row = builder.add(n_done, builder.mul(iteration, iteration.type(height)))
                buffers = (
                    bottom,
                    left.skip(row, LEFT_VECTORS * LANES),
                    strip.skip(row, ROW_STRIDE),
                )
                below, left_edges, cells = (buffer.select_lanes(part, width) for buffer in buffers)
                record = tape and tape.skip(row, n_steps, stride).select_lanes(part, width)
                _sweep_rows(
                    builder, scheme, height, n_steps, below, left_edges, cells, record, stride
                )
            n_done = builder.add(n_done, builder.mul(n_iterations, n_rows.type(height)))
