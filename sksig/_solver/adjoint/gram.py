"""The gradient of a weighted sum of a Gram matrix's entries, without storing the matrix."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._parallel import iterate_tasks, split_into_batches
from ..._typing import FloatArray, IntArray
from .. import cpu
from ..batch import SAFE_VARIATION, Pairs, RowGradient, Scaled, check_overflow
from ..blocks import GramJob
from ..error_model import compute_gradient_scale
from ..explicit import compute_explicit_sum
from ..float32 import assign_pairs, backpropagate_jobs, solve_jobs
from ..gram import Solver
from ..increments import append_padding_rows, list_chord_rows, subdivide_indices
from ..prepared import PreparedBatch
from ..scheme_selection import select_diagonal_schemes
from ..tiles import Tile, plan_tiles
from ..vector import LANES
from .pairs import backpropagate_pairs

TILE_NANOSECONDS = 3e7  # of the forward sweep alone


def check_differentiable(solver: Solver) -> None:
    if callable(solver.static.kernel):
        raise ValueError("Gradients need a named static_kernel, not a callable.")


class Differentiable(NamedTuple):
    """Prepared paths, and the linear map that takes a gradient in their nodes to their points."""

    prepared: PreparedBatch
    to_points: sparse.csc_array

    @classmethod
    def prepare_paths(
        cls,
        solver: Solver,
        points: FloatArray,
        offsets: IntArray,
        durations: FloatArray | None,
        prefixes: bool = False,
    ) -> "Differentiable":
        check_differentiable(solver)
        prepared = solver.prepare_paths(points, offsets, prefixes=prefixes, durations=durations)
        scale = compute_gradient_scale(prepared.features)
        features = prepared.features / scale
        prepared = prepared._replace(
            features=features,
            float32_errors=prepared.float32_errors / scale[:, 0],
            scheme_indices=select_diagonal_schemes(features, solver.error_budget),
        )

        n_points = len(prepared.subdivision_counts) - (durations is not None) * len(
            prepared.indices
        )
        rows = np.arange(n_points)
        if durations is not None:
            rows = append_padding_rows(rows, prepared.offsets)
        sources = subdivide_indices(
            rows, prepared.subdivision_counts, prepared.offsets, prepared.durations
        )[0]
        to_points = _build_scatter_matrix(sources, n_points)
        if solver.static.is_one_dimensional(points.shape[1]) and not prefixes:
            if durations is None:
                ends = list_chord_rows(offsets)[0]
                to_points = _build_scatter_matrix(ends, len(points)) @ to_points
            else:
                to_points = (
                    sparse.csc_array((durations, np.arange(len(points)), offsets)) @ to_points
                )
        return cls(prepared, to_points)


def _build_scatter_matrix(sources: IntArray, n_rows: int) -> sparse.csc_array:
    """Return the transpose of taking these rows."""
    columns = np.arange(len(sources) + 1)
    return sparse.csc_array((np.ones(len(sources)), sources, columns), (n_rows, len(sources)))


class WeightedSum(NamedTuple):
    """A number, and its gradients in two collections' points. One that is not required is 0."""

    value: float
    x: FloatArray
    y: FloatArray | float


class _Weights(NamedTuple):
    matrix: FloatArray
    symmetric: bool
    diagonal: bool  # whether a path's kernel with itself counts

    def get_pair_weights(self, i: IntArray, j: IntArray) -> FloatArray:
        if not self.symmetric:
            return self.matrix[i, j]
        direct = self.matrix[i, j]
        return np.where(i == j, direct * self.diagonal, direct + self.matrix[j, i])


class _TaskResult(NamedTuple):
    """The weighted sums over a task's pairs for each of their paths, and the gradients."""

    rows: IntArray
    row_sums: FloatArray
    columns: IntArray
    column_sums: FloatArray
    gradients: list[RowGradient]  # of the first and second paths, or empty if none is required


def _backpropagate_tiles(
    solver: Solver,
    x: PreparedBatch,
    y: PreparedBatch,
    weights: _Weights,
    requires_grad: tuple[bool, bool],
    tiles: list[Tile],
) -> list[_TaskResult]:
    """Solve and differentiate the pairs of some tiles together. A pure function."""

    def compute_seeds(rows: IntArray, columns: IntArray) -> Scaled:
        i, j = x.indices[rows], y.indices[columns]
        seeds = Scaled(weights.get_pair_weights(i, j)[:, None], np.zeros((len(i), 1), np.int32))
        seeds.normalize(x.norms, i)
        seeds.normalize(y.norms, j)
        return seeds

    def sum_terms(
        rows: IntArray, columns: IntArray, seeds: Scaled, values: Scaled, *gradients: RowGradient
    ) -> _TaskResult:
        terms = np.ldexp(values.mantissa * seeds.mantissa, values.exponent + seeds.exponent)[:, 0]
        row_sums = _sum_by_path(x.indices, rows, terms)
        return _TaskResult(*row_sums, *_sum_by_path(y.indices, columns, terms), list(gradients))

    static, results = solver.cell_kernel, []
    jobs, listed = assign_pairs(x, y, tiles, solver.error_budget, allow_float32=True)
    outputs: tuple[Any, ...]
    if jobs is not None:
        rows, columns = jobs.list_positions()
        seeds = compute_seeds(rows, columns)
        if any(requires_grad):
            outputs = backpropagate_jobs(static, x, y, jobs, seeds, requires_grad)
        else:
            outputs = (solve_jobs(static, x, y, jobs),)
        results.append(sum_terms(rows, columns, seeds, *outputs))
    if listed is not None:
        rows, columns, pairs = listed
        seeds, rescale = (
            compute_seeds(rows, columns),
            max(x.variation, y.variation) > SAFE_VARIATION,
        )
        if any(requires_grad):
            outputs = backpropagate_pairs(
                static, x.batch, y.batch, pairs, seeds, rescale, requires_grad
            )
        else:
            outputs = (cpu.solve_pairs(static, x.batch, y.batch, pairs, 1, rescale),)
        results.append(sum_terms(rows, columns, seeds, *outputs))
    return results


def _sum_by_path(
    paths: IntArray, positions: IntArray, terms: FloatArray
) -> tuple[IntArray, FloatArray]:
    first = positions.min()
    sums = np.bincount(positions - first, terms)
    return paths[first : first + len(sums)], sums


def _plan_tasks(
    x: PreparedBatch, y: PreparedBatch, symmetric: bool, n_grams: int
) -> tuple[IntArray, IntArray, list[list[Tile]]]:
    """Return an order of each batch's paths, and the tiles of each task in that order."""
    (rows, x_nodes), (columns, y_nodes) = x.sort_by_cost(), y.sort_by_cost()
    n_cells = TILE_NANOSECONDS / max(x.estimate_cell_nanoseconds(), y.estimate_cell_nanoseconds())
    if n_grams == 1:
        return rows, columns, [[tile] for tile in plan_tiles(x_nodes, y_nodes, n_cells, symmetric)]
    n_x, n_y = len(rows) // n_grams, len(columns) // n_grams
    tiles = [
        Tile(gram * n_x, (gram + 1) * n_x, gram * n_y, (gram + 1) * n_y, symmetric)
        for gram in range(n_grams)
    ]
    gram_cells = n_x * x_nodes.mean() * n_y * y_nodes.mean() / (1 + symmetric)
    batches = split_into_batches(np.full(n_grams, gram_cells), n_cells, 1)
    return np.arange(len(rows)), np.arange(len(columns)), [tiles[a:b] for a, b in batches]


def _backpropagate_norms(
    solver: Solver, prepared: PreparedBatch, path_sums: FloatArray, paths: IntArray
) -> RowGradient:
    """Return the gradient of the normalisation by these paths' norms."""
    assert prepared.norms is not None
    # The power is -1/2, and a path is both arguments of k(x, x).
    seeds = Scaled(
        -path_sums[paths, None] / prepared.norms.mantissa[paths], -prepared.norms.exponent[paths]
    )
    pairs = Pairs(paths, paths, prepared.scheme_indices[paths], prepared.coefficient_methods[paths])
    rescale = prepared.variation > SAFE_VARIATION
    return backpropagate_pairs(
        solver.cell_kernel, prepared.batch, prepared.batch, pairs, seeds, rescale, (True, False)
    )[1]


def _add_norm_gradients(
    solver: Solver, prepared: PreparedBatch, path_sums: FloatArray, gradient: FloatArray
) -> None:
    order, nodes = prepared.sort_by_cost()
    costs = nodes * (nodes * prepared.estimate_cell_nanoseconds())
    batches = [
        order[slice(*bounds)] for bounds in split_into_batches(costs, TILE_NANOSECONDS, LANES)
    ]
    shared = (solver.to_serial(), prepared, path_sums)
    for rows, values in iterate_tasks(
        _backpropagate_norms, batches, shared=shared, n_jobs=solver.n_jobs
    ):
        gradient[rows] += values


def _compute_pde_sum(
    solver: Solver,
    job: GramJob,
    pair_weights: _Weights,
    requires_grad: tuple[bool, bool],
    n_grams: int,
) -> tuple[float, FloatArray, FloatArray]:
    """Return a weighted sum and its gradients in the nodes. If symmetric, all of it is in x."""
    first, second = job.x, job.y
    rows, columns, tasks = _plan_tasks(first, second, job.symmetric, n_grams)
    shared = (
        solver.to_serial(),
        first.take(rows),
        second.take(columns),
        pair_weights,
        requires_grad,
    )
    results = iterate_tasks(
        _backpropagate_tiles,
        tasks,
        shared=shared,
        n_jobs=solver.n_jobs,
        verbose=solver.verbose,
        description="Signature kernel's gradient",
    )
    x_sums, x_gradient = np.zeros(len(rows)), np.zeros_like(first.batch.points)
    y_sums, y_gradient = x_sums, x_gradient
    if not job.symmetric:
        y_sums, y_gradient = np.zeros(len(columns)), np.zeros_like(second.batch.points)
    value = 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for result in itertools.chain.from_iterable(results):
            value += result.row_sums.sum()
            x_sums[result.rows] += result.row_sums
            y_sums[result.columns] += result.column_sums
            for total, gradient in zip((x_gradient, y_gradient), result.gradients, strict=False):
                total[gradient.rows] += gradient.values
    if solver.normalize and requires_grad[0]:
        _add_norm_gradients(solver, first, x_sums, x_gradient)
    if solver.normalize and requires_grad[1] and not job.symmetric:
        _add_norm_gradients(solver, second, y_sums, y_gradient)
    return value, x_gradient, y_gradient


def compute_weighted_sum(
    solver: Solver,
    x: Differentiable,
    y: Differentiable | None,
    weights: FloatArray | float,
    *,
    requires_grad: tuple[bool, bool] = (True, True),
    diagonal: bool = True,
    n_grams: int = 1,
) -> WeightedSum:
    """Return ``sum(weights * gram)`` and its gradients.

    If ``y`` is None the Gram is that of ``x`` with itself, and counts its diagonal only if asked.
    For ``n_grams``, see ``GramTerm``.
    """
    job = GramJob(solver.cell_kernel, solver.error_budget, x.prepared, (y or x).prepared, 1, not y)
    matrix = np.broadcast_to(weights, (len(job.x.indices), len(job.y.indices)))
    constant = matrix.trace() if job.symmetric and diagonal and solver.normalize else 0.0
    diagonal = diagonal and not solver.normalize
    requires_grad = requires_grad if y else (requires_grad[0], requires_grad[0])

    # A gradient has one level fewer than the value, so it needs one more for the same accuracy.
    signatures = solver.find_signatures(job, any(requires_grad)) if n_grams == 1 else None
    if signatures is None:
        pair_weights = _Weights(matrix, job.symmetric, diagonal)
        result = _compute_pde_sum(solver, job, pair_weights, requires_grad, n_grams)
    else:
        result = compute_explicit_sum(
            job, signatures, weights, diagonal, requires_grad, solver.n_jobs
        )
    value, x_gradient, y_gradient = result
    if np.isfinite(weights).all():
        check_overflow(np.asarray(value))
    y_result = y.to_points @ y_gradient if y else 0.0
    return WeightedSum(float(value + constant), x.to_points @ x_gradient, y_result)
