"""The CPU sweep: eight pairs of paths at a time, a panel of columns at a time."""

from .._jit import in_place
from .._typing import FloatArray, IntArray
from .batch import RESCALE_BITS, Batch, Scaled
from .coefficients import (
    CoefficientConfig,
    StripPosition,
    apply_profile,
    compile_inline,
    compute_metric,
    load_columns,
    load_rows,
    summarize_lanes,
)
from .packing import (
    COEFFICIENT_METHOD,
    DIAGONAL,
    OUTPUT,
    SCHEME_INDEX,
    X_START,
    X_STEPS,
    Y_START,
    Workspace,
    compile_internal,
    gather_strip,
)
from .scheme import MOMENTS
from .static import GRID
from .strips import PANEL_STEPS, STRIP_ROWS, initialize_bottom, initialize_left, sweep_strip
from .vector import LANES


@compile_internal
def rescale_edges(bottom: FloatArray, n_bottom: int, left: FloatArray, moments: int) -> None:
    """Bring the edges that meet in a strip to one exponent, at which they are not too large."""
    for lane in range(LANES):
        exponent = bottom[-1, lane]
        for row in range(len(left)):
            exponent = max(exponent, left[row, 1, lane])
        max_magnitude = 0.0
        for column in range(0, n_bottom, moments):
            max_magnitude = max(max_magnitude, abs(bottom[column, lane]))
        if max_magnitude > 2.0**RESCALE_BITS:
            exponent = max(exponent, bottom[-1, lane] + RESCALE_BITS)
        for row in range(len(left)):
            if abs(left[row, 0, lane]) + abs(left[row, 2, lane]) > 2.0**RESCALE_BITS:
                exponent = max(exponent, left[row, 1, lane] + RESCALE_BITS)
        if exponent != bottom[-1, lane]:
            factor = 2.0 ** (bottom[-1, lane] - exponent)
            for column in range(n_bottom):
                bottom[column, lane] *= factor
            bottom[-1, lane] = exponent
        for row in range(len(left)):
            if exponent != left[row, 1, lane]:
                factor = 2.0 ** (left[row, 1, lane] - exponent)
                for entry in range(2 + moments):
                    left[row, entry, lane] *= factor
                left[row, 1, lane] = exponent


@compile_inline
def _advance_strip(
    config: CoefficientConfig,
    x: Batch,
    lanes: IntArray,
    position: StripPosition,
    workspace: Workspace,
    out: Scaled,
) -> None:
    """Carry the edges across the strip, and record the equal-time nodes below its rows."""
    skipped = config.overlap if position.node == 0 else 0  # the first row of nodes closes no cell
    first, n_rows = position.node - config.overlap + skipped, position.n_rows - skipped
    scheme_index, left, cells = (
        lanes[SCHEME_INDEX, 0],
        workspace.left[first : first + n_rows],
        workspace.strip[skipped:],
    )
    if config.rescale:
        rescale_edges(
            workspace.bottom, position.n_steps * MOMENTS[scheme_index], left, MOMENTS[scheme_index]
        )
    sweep_strip(
        (scheme_index, n_rows, position.n_steps, workspace.bottom, left, cells[0, config.overlap])
    )
    for lane in range(LANES if out.mantissa.shape[1] > 1 else 0):
        pair = lanes[OUTPUT, lane]
        for row in range(min(n_rows, lanes[X_STEPS, lane] - first)):
            diagonal = first + row + lanes[DIAGONAL, lane] - position.column - 1
            time_index = x.time_indices[lanes[X_START, lane] + first + row]
            if 0 <= diagonal < position.n_steps and time_index >= 0 and pair >= 0:
                out.mantissa[pair, time_index] = cells[row, diagonal + config.overlap, lane]
                out.exponent[pair, time_index] = workspace.bottom[-1, lane]


@in_place
def sweep_groups(
    config: CoefficientConfig,
    x: Batch,
    y: Batch,
    grid: FloatArray,
    groups: IntArray,
    resume: bool,
    workspace: Workspace,
    out: Scaled,
) -> None:
    """Solve groups of pairs. ``groups[g]`` is a table with a column for each lane.

    With ``resume`` there is one group, one panel wide, whose incoming edges are in ``workspace``.
    """
    loaded_steps = 0
    for group in range(len(groups)):
        lanes, previous = groups[group], groups[group - 1]
        moments = MOMENTS[lanes[SCHEME_INDEX, 0]]
        n_x_steps, n_y_steps, shared = summarize_lanes(lanes)

        # Successive groups usually have the same second paths, which are then already loaded.
        stale = (
            group == 0
            or n_y_steps > loaded_steps
            or lanes[COEFFICIENT_METHOD, 0] != previous[COEFFICIENT_METHOD, 0]
        )
        for lane in range(LANES):
            stale |= lanes[Y_START, lane] != previous[Y_START, lane]
        if stale:
            loaded_steps = n_y_steps
            load_columns(config, y, lanes, n_y_steps, workspace)
        initialize_left((0 if resume else n_x_steps, workspace.left))

        n_rows = n_x_steps + config.overlap
        load_rows(config, x, lanes, n_x_steps, shared, workspace)
        n_strips = (n_rows + STRIP_ROWS - 1) // STRIP_ROWS
        for column in range(0, n_y_steps, PANEL_STEPS):
            n_steps = min(PANEL_STEPS, n_y_steps - column)
            if not resume:
                initialize_bottom((n_steps * moments, workspace.bottom))
            for strip in range(n_strips):
                # Strips of even height, because a short one would leave the FMA units waiting.
                node, stop = strip * n_rows // n_strips, (strip + 1) * n_rows // n_strips
                position = StripPosition(node, stop - node, column, n_steps, shared, strip == 0)
                if config.metric == GRID:
                    gather_strip(grid, lanes, config.overlap, position, workspace.strip)
                else:
                    compute_metric(config, x, lanes, position, workspace, workspace.strip)
                apply_profile(
                    config, lanes[COEFFICIENT_METHOD, 0], position, workspace, (workspace.strip,)
                )
                _advance_strip(config, x, lanes, position, workspace, out)

        for lane in range(0 if resume or n_y_steps == 0 else LANES):
            pair, row = lanes[OUTPUT, lane], lanes[X_STEPS, lane] - 1
            if pair >= 0 and row >= 0:
                out.mantissa[pair, -1] = workspace.left[row, 0, lane] + workspace.left[row, 2, lane]
                out.exponent[pair, -1] = workspace.left[row, 1, lane]
