"""The CPU back end: solve a list of pairs, with a fused static kernel or from grids."""

import numpy as np

from .batch import FROM_NODES, Batch, Pairs, Scaled
from .coefficients import CoefficientConfig
from .grids import GridFunction, NodeSubset, split_grid_batches
from .grouping import group_pairs
from .packing import (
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
from .static import StaticKernelSpec
from .strips import PANEL_STEPS
from .sweep import sweep_groups
from .vector import LANES

GRID_ENTRIES = 2**22  # in the largest grid that is stored at once
_NO_GRID = np.empty((0, 0))


def _sweep_wavefront(
    config: CoefficientConfig,
    fill_grid: GridFunction | None,
    x: Batch,
    y: Batch,
    pairs: Pairs,
    pair: int,
    out: Scaled,
) -> None:
    """Solve one pair, with a band of rows per lane, each one panel behind the previous lane."""
    x_start, x_stop = x.offsets[pairs.rows[pair] :][:2]
    y_start, y_stop = y.offsets[pairs.columns[pair] :][:2]
    n_x_steps, n_y_steps = x_stop - x_start - 1, y_stop - y_start - 1
    if not n_x_steps or not n_y_steps:
        return
    lane = np.arange(LANES)
    bands = (np.arange(LANES + 1) * n_x_steps) // LANES
    height = -(-n_x_steps // LANES)
    column = (np.arange(-(-n_y_steps // PANEL_STEPS) + LANES - 1)[:, None] - lane) * PANEL_STEPS
    active = (column >= 0) & (column < n_y_steps)
    groups = np.zeros((len(column), 1, TABLE_ROWS, LANES), dtype=np.int64)
    groups[:, 0, X_START] = x_start + bands[:-1]
    groups[:, 0, X_STEPS] = bands[1:] - bands[:-1]
    groups[:, 0, Y_START] = y_start + column * active
    groups[:, 0, Y_STEPS] = np.minimum(n_y_steps - column, PANEL_STEPS) * active
    groups[:, 0, DIAGONAL] = bands[:-1] - column
    groups[:, 0, OUTPUT] = np.where(active, pair, -1)
    groups[:, 0, SCHEME_INDEX], groups[:, 0, COEFFICIENT_METHOD] = (
        pairs.scheme_indices[pair],
        pairs.coefficient_methods[pair],
    )
    groups[:, 0, X_GRID] = lane * (height + 1)

    workspace = Workspace.allocate(height, PANEL_STEPS, x.points.shape[1])
    workspace.left[:, 0] = 1.0
    grid = _NO_GRID
    if fill_grid is not None:
        grid = np.zeros((LANES * (height + 1), PANEL_STEPS + 1))
        x_points, y_points = (
            NodeSubset.from_paths(batch, paths[pair : pair + 1]).get_grid_points(batch, config.form)
            for batch, paths in ((x, pairs.rows), (y, pairs.columns))
        )
    for group in groups:
        if fill_grid is not None:
            for lanes in group[0].T[group[0, OUTPUT] >= 0]:
                rows = x_points[lanes[X_START] - x_start :][: lanes[X_STEPS] + 1]
                columns = y_points[lanes[Y_START] - y_start :][: lanes[Y_STEPS] + 1]
                grid[lanes[X_GRID] :][: len(rows), : len(columns)] = fill_grid(rows, columns)
        sweep_groups(config, x, y, grid, group, True, workspace, out)
        workspace.bottom[:, 1:] = workspace.bottom[:, :-1]
        workspace.bottom[:, 0] = 0.0
    node, exponent, gain = workspace.left[bands[-1] - bands[-2] - 1, :3, -1]
    out.mantissa[pair, -1], out.exponent[pair, -1] = node + gain, exponent


def _sweep_grids(
    config: CoefficientConfig,
    fill_grid: GridFunction,
    x: Batch,
    y: Batch,
    pairs: Pairs,
    entries: int,
    out: Scaled,
) -> None:
    """Solve pairs in batches, each on one static kernel grid."""
    for pair_slice, first, second in split_grid_batches(x, y, pairs.rows, pairs.columns, entries):
        batch_pairs = Pairs(*(array[pair_slice] for array in pairs))
        values = out.take(pair_slice)
        if len(first.nodes) * len(second.nodes) > entries:
            _sweep_wavefront(config, fill_grid, x, y, batch_pairs, 0, values)
            continue
        groups, _ = group_pairs(x.offsets, y.offsets, batch_pairs, 0, allow_wavefront=False)
        lanes = np.where(groups[:, OUTPUT] < 0, groups[:, OUTPUT, :1], groups[:, OUTPUT])
        groups[:, X_GRID], groups[:, Y_GRID] = first.starts[lanes], second.starts[lanes]
        grid = fill_grid(
            first.get_grid_points(x, config.form), second.get_grid_points(y, config.form)
        )
        workspace = Workspace.allocate(first.n_steps.max(), second.n_steps.max(), 0)
        sweep_groups(config, x, y, grid, groups, False, workspace, values)


def solve_pairs(
    static: StaticKernelSpec,
    x: Batch,
    y: Batch,
    pairs: Pairs,
    width: int,
    rescale: bool,
    fill_grid: GridFunction | None = None,
    grid_entries: int = GRID_ENTRIES,
) -> Scaled:
    """Solve pairs with the fused static kernel, or on the grids that ``fill_grid`` gives."""
    out = Scaled.ones(len(pairs.rows), width)
    if callable(static.kernel):
        fill_grid = static.compute_grid
    if fill_grid is not None:
        config = CoefficientConfig.from_static(static, rescale, from_grid=True)
        pairs = pairs._replace(
            coefficient_methods=np.full_like(pairs.coefficient_methods, FROM_NODES)
        )
        _sweep_grids(config, fill_grid, x, y, pairs, grid_entries, out)
        return out
    config, n_channels = CoefficientConfig.from_static(static, rescale), x.points.shape[1]
    groups, long_pairs = group_pairs(x.offsets, y.offsets, pairs, n_channels, allow_wavefront=True)
    if len(groups):
        workspace = Workspace.allocate(
            groups[:, X_STEPS].max(), groups[:, Y_STEPS].max(), n_channels
        )
        sweep_groups(config, x, y, _NO_GRID, groups, False, workspace, out)
    for pair in long_pairs:
        _sweep_wavefront(config, None, x, y, pairs, pair, out)
    return out
