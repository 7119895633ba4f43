"""The inner loops over one block of cells. Each is compiled for one static kernel and scheme.

A cell has one point of each path. With ``DIFFERENCES`` its coefficient also takes the values below
and to the left of it, so the edges carry those, and the first row and column have weight 0.
"""

import functools
import itertools
from typing import Any, NamedTuple

from ..scheme import MOMENTS, advance_cell
from ..static import (
    DIFFERENCES,
    DISTANCE,
    INCREMENTS,
    PROFILE_DERIVATIVES,
    PROFILES,
    StaticKernelSpec,
)
from ..transpose import backpropagate_cell
from ..vector import (
    Cursor,
    Registers,
    Vector,
    broadcast,
    count_iterations,
    emit_loop,
    emitter,
    get_register_width,
    has_fast_division,
    specialized_emitter,
)

#: The loops take rows and columns in multiples of up to this, so buffers are padded to it.
PADDING = 4
#: After its channels, a packed point holds 1, which sums the adjoints, and then its weight.
EXTRA_ENTRIES = 2
_SWEPT_ROWS = 2  # rows in flight, which hide the latency of the cell update


def count_lanes() -> int:
    """Return how many float32 values fill a register."""
    return 2 * get_register_width()


class Variant(NamedTuple):
    """The settings that are compiled into the loops."""

    kernel: str
    accumulate: bool
    scheme_index: int

    @classmethod
    def parse(cls, name: str) -> "Variant":
        kernel, accumulate, scheme_index = name.split()
        return cls(kernel, accumulate == "True", int(scheme_index))

    @property
    def name(self) -> str:
        """The form in which numba takes the variant as a compile-time constant."""
        return " ".join(map(str, self))

    @property
    def static(self) -> StaticKernelSpec:
        return StaticKernelSpec(self.kernel, accumulate=self.accumulate)

    @property
    def moments(self) -> int:
        return MOMENTS[self.scheme_index]

    @property
    def overlap(self) -> bool:
        return self.static.form == DIFFERENCES

    @property
    def column_size(self) -> int:
        """A column's edge holds its moments, and then the static kernel's value."""
        return self.moments + self.overlap

    @property
    def row_size(self) -> int:
        """A row's edge holds its corner, its moments, and then the static kernel's difference."""
        return 1 + self.column_size

    @property
    def record_size(self) -> int:
        """The tape holds each cell's corner, bottom moments and left moments."""
        return 1 + 2 * self.moments


class _Vectors:
    """A position in a buffer of float32 vectors."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor.select_lanes(0, count_lanes())

    def skip(self, *factors: Any) -> "_Vectors":
        return _Vectors(self.cursor.skip(*factors, count_lanes()))

    def __getitem__(self, index: Any) -> Vector:
        return self.skip(index).cursor[0]

    def __setitem__(self, index: Any, vector: Vector) -> None:
        self.skip(index).cursor[0] = vector

    def load(self, count: int) -> list[Vector]:
        return [self[k] for k in range(count)]

    def store(self, vectors: list[Vector]) -> None:
        for k, vector in enumerate(vectors):
            self[k] = vector


class _Scalars(_Vectors):
    """A position in a buffer of scalars, each of which is read into every lane."""

    def skip(self, *factors: Any) -> "_Scalars":
        return _Scalars(self.cursor.skip(*factors))

    def __getitem__(self, index: Any) -> Vector:
        return self.skip(index).cursor.broadcast()


class _Block:
    """The arguments that every loop takes. Cells are stored row by row, ``width`` apart."""

    def __init__(self, builder: Any, arguments: tuple[Any, ...]) -> None:
        self.builder = builder
        self.n_rows, self.n_columns, self.width, self.n_channels, x, y, cells, derivatives = (
            arguments
        )
        self.x, self.y = _Scalars(x), _Vectors(y)
        self.cells, self.derivatives = _Vectors(cells), _Vectors(derivatives)
        self.stride = builder.add(self.n_channels, self.n_channels.type(EXTRA_ENTRIES))

    def load_weight(self, points: _Vectors, index: Any) -> Vector:
        return points.skip(index, self.stride).skip(self.n_channels)[1]

    def list_indices(self, iteration: Any, count: int) -> list[Any]:
        """Return the indices that one iteration of a loop with this step covers."""
        first = self.builder.mul(iteration, iteration.type(count))
        return [self.builder.add(first, first.type(k)) for k in range(count)]

    def emit_steps(self, count: Any, step: int) -> Any:
        return emit_loop(self.builder, count_iterations(self.builder, count, step))

    def reverse_index(self, count: Any, index: Any) -> Any:
        return self.builder.sub(self.builder.sub(count, index), count.type(1))


def _emit_metric(variant: Variant, block: _Block) -> None:
    """Fill the cells with inner products or squared distances, four rows by two columns at once."""
    builder, is_distance = block.builder, variant.static.metric == DISTANCE
    with (
        block.emit_steps(block.n_columns, 2) as column_step,
        block.emit_steps(block.n_rows, PADDING) as row_step,
    ):
        rows, columns = block.list_indices(row_step, PADDING), block.list_indices(column_step, 2)

        def add_channel(channel: Any, totals: list[Vector | None]) -> list[Vector]:
            column_values = [block.y.skip(column, block.stride)[channel] for column in columns]
            sums: list[Vector] = []
            for row in rows:
                a = block.x.skip(row, block.stride)[channel]
                for b in column_values:
                    term, total = (a - b) * (a - b) if is_distance else a * b, totals[len(sums)]
                    sums.append(term if total is None else term + total)
            return sums

        sums = Registers(builder, add_channel(0, [None] * (len(rows) * len(columns))))
        with emit_loop(builder, builder.sub(block.n_channels, block.n_channels.type(1))) as index:
            sums.set(add_channel(builder.add(index, index.type(1)), [*sums.get()]))
        for (row, column), metric in zip(itertools.product(rows, columns), sums.get(), strict=True):
            block.cells.skip(row, block.width)[column] = metric


def _emit_coefficients(
    variant: Variant,
    block: _Block,
    gamma: Any,
    row_edges: _Vectors,
    column_edges: _Vectors,
    taped: bool,
) -> None:
    """Replace each metric by the cell's coefficient. A taped block keeps the derivatives too."""
    builder = block.builder
    # Four registers at a time, because one exponential is a long chain of dependent operations.
    scale = broadcast(builder, gamma, PADDING * count_lanes())
    n_rows = builder.mul(
        count_iterations(builder, block.n_rows, _SWEPT_ROWS), block.n_rows.type(_SWEPT_ROWS)
    )
    with emit_loop(builder, n_rows) as row:
        cells, row_edge = block.cells.skip(row, block.width), row_edges.skip(row, variant.row_size)
        x_weight = block.load_weight(block.x, row)
        left = Registers(builder, [row_edge[variant.row_size - 1]])
        with block.emit_steps(block.n_columns, PADDING) as step:
            columns, width = block.list_indices(step, PADDING), PADDING * count_lanes()
            metric = cells.cursor.select_lanes(step, width)[0]
            if taped and variant.kernel != "linear":
                derivatives = PROFILE_DERIVATIVES[variant.kernel](metric, scale, Vector)
                block.derivatives.skip(row, block.width).cursor.select_lanes(step, width)[0] = (
                    derivatives
                )
            values = PROFILES[variant.kernel](metric, scale, Vector).split(PADDING)
            for column, r in zip(columns, values, strict=True):
                if variant.overlap:
                    column_edge = column_edges.skip(column, variant.column_size)
                    difference, column_edge[variant.moments] = r - column_edge[variant.moments], r
                    r = difference - left.get()[0]
                    left.set([difference])
                cells[column] = r * (x_weight * block.load_weight(block.y, column))
        row_edge[variant.row_size - 1] = left.get()[0]


def _emit_sweep(
    variant: Variant,
    block: _Block,
    row_edges: _Vectors,
    column_edges: _Vectors,
    tape: _Vectors | None,
) -> None:
    """Advance the edges across the block."""
    builder, moments = block.builder, variant.moments
    with block.emit_steps(block.n_rows, _SWEPT_ROWS) as row_step:
        rows = block.list_indices(row_step, _SWEPT_ROWS)
        edges = [row_edges.skip(row, variant.row_size) for row in rows]
        states = [Registers(builder, edge.load(1 + moments)) for edge in edges]
        with emit_loop(builder, block.n_columns) as column:
            column_edge = column_edges.skip(column, variant.column_size)
            below = column_edge.load(moments)
            for row, state in zip(rows, states, strict=True):
                r, (corner, *left) = block.cells.skip(row, block.width)[column], state.get()
                if tape is not None:
                    record = tape.skip(row, block.width, variant.record_size)
                    record.skip(column, variant.record_size).store([corner, *below, *left])
                corner, below, left = advance_cell(
                    variant.scheme_index, r, corner, below, left, not has_fast_division()
                )
                state.set([corner, *left])
            column_edge.store(below)
        for edge, state in zip(edges, states, strict=True):
            edge.store(state.get())


def _emit_adjoint_sweep(
    variant: Variant, block: _Block, row_edges: _Vectors, column_edges: _Vectors, tape: _Vectors
) -> None:
    """Carry the adjoint edges back, and leave the metric's adjoints in the cells."""
    builder, moments = block.builder, variant.moments
    with emit_loop(builder, block.n_rows) as row_step:
        row = block.reverse_index(block.n_rows, row_step)
        cells, row_edge = block.cells.skip(row, block.width), row_edges.skip(row, variant.row_size)
        records = tape.skip(row, block.width, variant.record_size)
        state = Registers(builder, row_edge.load(variant.row_size))
        with emit_loop(builder, block.n_columns) as column_step:
            column = block.reverse_index(block.n_columns, column_step)
            column_edge = column_edges.skip(column, variant.column_size)
            (corner, *right), top = state.get(), column_edge.load(variant.column_size)
            adjoint, (corner, *edges) = backpropagate_cell(
                variant.scheme_index,
                cells[column],
                records.skip(column, variant.record_size).load(variant.record_size),
                [corner, *top[:moments], *right[:moments]],
            )
            top[:moments], right[:moments] = edges[:moments], edges[moments:]
            if variant.static.form != INCREMENTS:
                adjoint *= block.load_weight(block.x, row) * block.load_weight(block.y, column)
            if variant.overlap:  # these two entries hold minus their adjoints
                difference = adjoint - right[-1]
                adjoint, top[-1], right[-1] = difference - top[-1], difference, adjoint
            if variant.kernel != "linear":
                adjoint *= block.derivatives.skip(row, block.width)[column]
            cells[column] = adjoint
            column_edge.store(top)
            state.set([corner, *right])
        row_edge.store(state.get())


def _emit_forward(builder: Any, name: str, *arguments: Any, taped: bool) -> None:
    """The arguments of this and the next two functions begin with those of ``_Block``."""
    *block_arguments, gamma, row_edges, column_edges, tape = arguments
    variant, block = Variant.parse(name), _Block(builder, tuple(block_arguments))
    edges = _Vectors(row_edges), _Vectors(column_edges)
    _emit_metric(variant, block)
    if variant.static.form != INCREMENTS:  # increments are packed with their weights
        _emit_coefficients(variant, block, gamma, *edges, taped)
    _emit_sweep(variant, block, *edges, _Vectors(tape) if taped else None)


def _emit_backward(builder: Any, name: str, *arguments: Any) -> None:
    *block_arguments, row_adjoints, column_adjoints, tape = arguments
    block = _Block(builder, tuple(block_arguments))
    edges = _Vectors(row_adjoints), _Vectors(column_adjoints)
    _emit_adjoint_sweep(Variant.parse(name), block, *edges, _Vectors(tape))


def _emit_products(builder: Any, *arguments: Any, of_rows: bool) -> None:
    """Multiply the cells by one path's points, and add the products to the other path's sums.

    The sums have the layout of ``y``, and ``n_sums`` entries for each point.
    """
    *block_arguments, n_sums, sums = arguments
    block = _Block(builder, tuple(block_arguments))
    n_targets, n_terms = (block.n_rows, block.n_columns)[:: 1 if of_rows else -1]
    target_stride, term_stride = (block.width, 1)[:: 1 if of_rows else -1]
    points = block.y if of_rows else block.x
    with block.emit_steps(n_targets, PADDING) as target_step, block.emit_steps(n_sums, 2) as step:
        targets, channels = block.list_indices(target_step, PADDING), block.list_indices(step, 2)
        outputs = [_Vectors(sums).skip(t, block.stride).skip(c) for t in targets for c in channels]
        totals = Registers(builder, [output[0] for output in outputs])
        with emit_loop(builder, n_terms) as term:
            values = [points.skip(term, block.stride)[channel] for channel in channels]
            line = block.cells.skip(term, term_stride)
            factors = [line.skip(target, target_stride)[0] for target in targets]
            products = [factor * value for factor in factors for value in values]
            totals.set([a + b for a, b in zip(products, totals.get(), strict=True)])
        for output, total in zip(outputs, totals.get(), strict=True):
            output[0] = total


advance_block = specialized_emitter(functools.partial(_emit_forward, taped=False))
record_block = specialized_emitter(functools.partial(_emit_forward, taped=True))
backpropagate_block = specialized_emitter(_emit_backward)
add_row_products = emitter(functools.partial(_emit_products, of_rows=True))
add_column_products = emitter(functools.partial(_emit_products, of_rows=False))
