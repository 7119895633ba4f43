"""Load a group of pairs into the CPU's lanes, and fill a strip with its cells' coefficients."""

from typing import Any, NamedTuple

import numba
import numpy as np

from .._typing import FloatArray, IntArray
from .batch import FROM_FLOAT32_INCREMENTS, FROM_INCREMENTS, FROM_NODES, FROM_NODES_FAST_EXP, Batch
from .packing import (
    AUGMENTED_CHANNELS,
    AUGMENTED_POINTS,
    COEFFICIENT_METHOD,
    PLAIN_INCREMENTS,
    POINTS,
    WEIGHTED_INCREMENTS,
    WEIGHTS,
    X_START,
    X_STEPS,
    Y_START,
    Y_STEPS,
    Workspace,
    compile_internal,
    pack_lanes,
    pack_shared,
)
from .static import (
    DIFFERENCES,
    DISTANCE,
    DOT,
    GRID,
    INCREMENTS,
    PIECEWISE_CONSTANT,
    PROFILE_NAMES,
    StaticKernelSpec,
)
from .strips import (
    FLOAT32_DOT,
    difference_strip,
    integrate_strip,
    measure_strip,
    weight_strip,
)
from .vector import LANES


class CoefficientConfig(NamedTuple):
    """The parameters that determine the cells' coefficients."""

    metric: int
    profile: int
    gamma: float
    form: int
    overlap: int  # 1 if a cell needs the nodes at both ends of its increments
    rescale: bool  # whether values could leave float64's range

    @classmethod
    def from_static(
        cls, static: StaticKernelSpec, rescale: bool, from_grid: bool = False
    ) -> "CoefficientConfig":
        metric, name = (GRID, "linear") if from_grid else (static.metric, str(static.kernel))
        overlap = int(static.form == DIFFERENCES)
        profile = PROFILE_NAMES.index(name)
        return cls(metric, profile, float(static.gamma), static.form, overlap, bool(rescale))


class StripPosition(NamedTuple):
    """The position of a strip in its group's grids."""

    node: int
    n_rows: int
    column: int
    n_steps: int
    shared: int  # 1 if all lanes have the same first path
    first: bool  # whether no values are carried from the preceding strip


# numba would otherwise compile each of these twice: alone, and again inside its caller.
compile_inline = numba.njit(inline="always")


@compile_inline
def summarize_lanes(lanes: IntArray) -> tuple[int, int, int]:
    """Return a group's maximum step counts in x and y, and 1 if all lanes share their x path."""
    # Read from the table, as numba would compile the callees again for a literal.
    n_x_steps, n_y_steps = lanes[X_STEPS, 0], lanes[Y_STEPS, 0]
    shared = min(n_x_steps + 1, 1)
    for lane in range(LANES):
        n_x_steps = max(n_x_steps, lanes[X_STEPS, lane])
        n_y_steps = max(n_y_steps, lanes[Y_STEPS, lane])
        shared &= lanes[X_START, lane] == lanes[X_START, 0]
        shared &= lanes[X_STEPS, lane] == lanes[X_STEPS, 0]
    return n_x_steps, n_y_steps, shared


@compile_inline
def _get_increment_content(config: CoefficientConfig) -> int:
    """Return the content code of an increment, for the methods that take inner products."""
    if config.form == PIECEWISE_CONSTANT:
        return AUGMENTED_POINTS if config.metric == DISTANCE else POINTS
    return WEIGHTED_INCREMENTS if config.form == INCREMENTS else PLAIN_INCREMENTS


@compile_internal
def _load_lanes(
    config: CoefficientConfig,
    batch: Batch,
    lanes: IntArray,
    columns: int,
    n_steps: int,
    destination: Any,
) -> None:
    """Copy a path to each lane, in the forms that the coefficient method reads.

    ``destination`` holds the buffers for weights, nodes and increments. With an overlap, a weight
    is stored at the end node of its increment, and so is the increment of a row.
    """
    coefficient_method, table = lanes[COEFFICIENT_METHOD, 0], lanes[Y_START if columns else X_START]
    reads_nodes = config.form == DIFFERENCES or (
        config.form == PIECEWISE_CONSTANT and coefficient_method == FROM_NODES
    )
    is_needed = (
        config.form != INCREMENTS,
        reads_nodes and config.metric != GRID,
        coefficient_method >= FROM_INCREMENTS,
    )
    contents = (np.int64(WEIGHTS), np.int64(POINTS), np.int64(_get_increment_content(config)))
    for stage in range(3):
        first = -config.overlap * (stage == 0 or (stage == 2 and not columns))
        float32 = int(stage == 2 and coefficient_method == FROM_FLOAT32_INCREMENTS)
        count = (n_steps + config.overlap) * is_needed[stage]
        shape = (contents[stage], float32, columns, first, count, batch.points.shape[1])
        pack_lanes(shape + (table, batch.points, batch.weights, destination[stage]))  # noqa: RUF005


@compile_inline
def load_columns(
    config: CoefficientConfig, y: Batch, lanes: IntArray, n_steps: int, workspace: Workspace
) -> None:
    """Copy the lanes' second paths into the workspace."""
    destination = (workspace.y_weights[0], workspace.y_nodes, workspace.y_increments)
    _load_lanes(config, y, lanes, np.int64(1), n_steps, destination)


@compile_inline
def load_rows(
    config: CoefficientConfig,
    x: Batch,
    lanes: IntArray,
    n_steps: int,
    shared: int,
    workspace: Workspace,
) -> None:
    """Copy the lanes' first paths into the workspace. A shared path's nodes are not copied."""
    if not shared:
        destination = (workspace.x_weights[0], workspace.x_nodes, workspace.x_increments)
        _load_lanes(config, x, lanes, np.int64(0), n_steps, destination)
        return
    coefficient_method, start, content = (
        lanes[COEFFICIENT_METHOD, 0],
        lanes[X_START, 0],
        _get_increment_content(config),
    )
    for step in range(0 if config.form == INCREMENTS else n_steps):
        weight = x.weights[start + step]
        for lane in range(LANES):
            workspace.x_weights[step + config.overlap, lane] = weight
    first, count = -config.overlap, n_steps + config.overlap
    if coefficient_method == FROM_FLOAT32_INCREMENTS:
        pack_shared(content, x, start, first, count, workspace.x_float32_increments)
    elif coefficient_method == FROM_INCREMENTS:
        pack_shared(content, x, start, first, count, workspace.x_increments)


@compile_inline
def compute_metric(
    config: CoefficientConfig,
    x: Batch,
    lanes: IntArray,
    position: StripPosition,
    workspace: Workspace,
    strip: FloatArray,
) -> None:
    """Fill the strip with the metric between nodes or, for the linear kernel, increments."""
    coefficient_method, n_channels, piecewise_constant = (
        lanes[COEFFICIENT_METHOD, 0],
        x.points.shape[1],
        config.form == PIECEWISE_CONSTANT,
    )
    # The increment methods have three stages: the preceding row of nodes, the strip's first column
    # of nodes, and the products of increments. They share one call site, as its code is large.
    from_nodes = coefficient_method < FROM_INCREMENTS and config.form != INCREMENTS
    first = 1 if from_nodes else int(not position.first) if config.overlap else 2
    for stage in range(first, 2 if from_nodes else 3):
        rows = x.points[lanes[X_START, 0]] if position.shared else workspace.x_nodes
        columns, target, kind, row = workspace.y_nodes, strip[0, 0], config.metric, position.node
        n_rows, n_columns = position.n_rows, position.n_steps + config.overlap if from_nodes else 1
        if stage == 0:
            row, n_rows, n_columns, target = (
                max(row - 1, 0),
                1,
                position.n_steps + 1,
                workspace.distances,
            )
        elif stage == 2:
            rows, columns = workspace.x_increments, workspace.y_increments
            n_columns, target = position.n_steps, strip[0, config.overlap]
            kind = FLOAT32_DOT if coefficient_method == FROM_FLOAT32_INCREMENTS else DOT
            n_channels += AUGMENTED_CHANNELS * (piecewise_constant and config.metric == DISTANCE)
        options = (kind, position.shared, int(piecewise_constant))
        block = (row, n_rows, position.column, n_columns, n_channels)
        measure_strip(options + block + (rows, columns, target))
    if config.overlap and not from_nodes:
        integrate_strip((position.n_rows, position.n_steps, workspace.distances, strip))


@compile_inline
def apply_profile(
    config: CoefficientConfig,
    coefficient_method: int,
    position: StripPosition,
    workspace: Workspace,
    targets: Any,
) -> None:
    """Turn the metric into coefficients: with an overlap, of the cells below left of the nodes.

    ``targets`` is a tuple of the strip and, optionally, a buffer for the profile's derivatives.
    """
    weights = (workspace.x_weights[position.node :], workspace.y_weights[position.column :])
    profile, sizes = (config.profile, config.gamma), (position.n_rows, position.n_steps)
    if config.form == DIFFERENCES:
        fast_exp = (int(coefficient_method in (FROM_NODES_FAST_EXP, FROM_FLOAT32_INCREMENTS)),)
        previous = (workspace.differences,)
        difference_strip(profile + fast_exp + sizes + weights + previous + targets)
    elif config.form == PIECEWISE_CONSTANT:
        float32 = (int(coefficient_method == FROM_FLOAT32_INCREMENTS),)
        weight_strip(profile + float32 + sizes + weights + targets)
