"""The back ends that sweep on the CPU: each task solves the listed pairs of one tile."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._parallel import count_workers, iterate_tasks
from .._typing import FloatArray, IntArray
from .batch import SAFE_VARIATION, Batch, Pairs, Scaled, check_overflow
from .blocks import PROGRESS_DESCRIPTION, GramJob
from .float32 import assign_pairs, solve_jobs
from .static import StaticKernelSpec
from .tiles import Tile, plan_tiles, scatter_tile
from .vector import LANES

type PairSolver = Callable[[StaticKernelSpec, Batch, Batch, Pairs, int, bool], Scaled]

_TILES_PER_WORKER = 24


class TileValues(NamedTuple):
    """A solved tile. Entries to the right of its ``diagonal`` are 0."""

    rows: IntArray
    columns: IntArray
    diagonal: int
    values: FloatArray  # [row, column, prefix]

    def copy_to(self, out: FloatArray, symmetric: bool) -> None:
        scatter_tile(self.values, self.rows, self.columns, self.diagonal, symmetric, out)

    def add_row_sums(self, sums: FloatArray) -> None:
        sums[self.rows] += self.values.sum(axis=(1, 2))

    def compute_sum_and_trace(self) -> tuple[float, float]:
        trace = self.values[..., 0].trace(self.diagonal)
        return 2 * self.values.sum() - trace, trace


class TiledBackend(NamedTuple):
    """A function that solves pairs, and its range of tile sizes as time on one core."""

    pair_solver: PairSolver
    min_task_nanoseconds: float
    max_task_nanoseconds: float
    has_float32: bool = False  # whether the float32 sweep takes the pairs that it can

    def solve_pairs(
        self, static: StaticKernelSpec, x: Batch, y: Batch, pairs: Pairs, width: int, rescale: bool
    ) -> Scaled:
        return self.pair_solver(static, x, y, pairs, width, rescale)

    def iterate_blocks(
        self, job: GramJob, n_jobs: int | None, verbose: int
    ) -> Iterator[TileValues]:
        x, y = job.x, job.y
        n_x, n_y = len(x.indices), len(y.indices)
        # Lanes are filled along y, so transpose a narrow Gram if that leaves fewer lanes idle.
        if n_y < 3 * LANES and -n_y % LANES * n_x > -n_x % LANES * n_y:
            for block in self.iterate_blocks(job._replace(x=y, y=x), n_jobs, verbose):
                transposed = block.values.transpose(1, 0, 2).copy()
                yield TileValues(block.columns, block.rows, len(block.rows), transposed)
            return

        (rows, x_nodes), (columns, y_nodes) = x.sort_by_cost(), y.sort_by_cost()
        cell_cost = max(x.estimate_cell_nanoseconds(), y.estimate_cell_nanoseconds())
        total_cost = float(x_nodes.sum()) * float(y_nodes.sum()) * cell_cost / (1 + job.symmetric)
        n_workers = count_workers(n_jobs) if total_cost > 4 * self.min_task_nanoseconds else 1
        tile_cost = self.max_task_nanoseconds
        if n_workers > 1:
            balanced_cost = total_cost / (_TILES_PER_WORKER * n_workers)
            tile_cost = min(max(balanced_cost, self.min_task_nanoseconds), tile_cost)
        tiles = plan_tiles(x_nodes, y_nodes, tile_cost / cell_cost, job.symmetric)
        job = job._replace(x=x.take(x.indices[rows]), y=y.take(y.indices[columns]))

        if len(tiles) == 1 and not verbose:  # a small call is mostly overhead
            results = iter([_solve_tile(self, job, tiles[0])])
        else:
            results = iterate_tasks(
                _solve_tile,
                tiles,
                shared=(self, job),
                n_jobs=1 if n_workers == 1 else n_jobs,
                verbose=verbose,
                description=PROGRESS_DESCRIPTION,
            )
        for values, tile in zip(results, tiles, strict=True):
            yield TileValues(rows[tile.rows], columns[tile.columns], tile.diagonal, values)


def _solve_tile(backend: TiledBackend, job: GramJob, tile: Tile) -> FloatArray:
    """Return a tile's values, of shape ``(rows, columns, width)``. A pure function."""
    x, y = job.x, job.y
    allow_float32 = backend.has_float32 and job.width == 1
    jobs, listed = assign_pairs(x, y, [tile], job.tol, allow_float32)
    solved = []
    if jobs is not None:
        solved.append((*jobs.list_positions(), solve_jobs(job.static, x, y, jobs)))
    if listed is not None:
        rescale = x.variation * y.variation > SAFE_VARIATION**2
        scaled = backend.solve_pairs(job.static, x.batch, y.batch, listed.pairs, job.width, rescale)
        solved.append((listed.rows, listed.columns, scaled))

    n_rows, n_columns = tile.row_stop - tile.row_start, tile.column_stop - tile.column_start
    block = np.zeros((n_rows * n_columns, job.width))
    for rows, columns, scaled in solved:
        if x.norms is not None:
            scaled.normalize(x.norms, x.indices[rows])
            scaled.normalize(y.norms, y.indices[columns])
        values = scaled.mantissa
        if max(x.variation, y.variation) > SAFE_VARIATION:
            with np.errstate(over="ignore"):
                values = check_overflow(np.ldexp(values, scaled.exponent))
        if x.norms is not None:
            np.clip(values, -1.0, 1.0, out=values)
        block[(rows - tile.row_start) * n_columns + columns - tile.column_start] = values
    return block.reshape(n_rows, n_columns, job.width)
