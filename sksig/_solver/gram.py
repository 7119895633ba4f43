"""The solver's entry points: prepare paths once, then compute Gram matrices between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._limits import check_memory
from .._parallel import iterate_tasks, split_into_batches
from .._typing import FloatArray, IntArray
from . import explicit
from .accuracy import Nodes, assess_paths
from .backends import Backend, select_backend
from .batch import SAFE_VARIATION, Batch, Pairs, Scaled
from .blocks import GramBlock, GramJob
from .increments import append_padding_rows, list_chord_rows, pad_durations, subdivide_paths
from .prepared import PreparedBatch
from .scheme_selection import select_diagonal_schemes
from .static import StaticKernelSpec
from .vector import LANES


@dataclass(frozen=True)
class Solver:
    """The settings of one signature kernel."""

    static: StaticKernelSpec
    tol: float
    normalize: bool
    backend: str = "auto"
    n_jobs: int | None = None
    verbose: int = 0
    accumulate: bool = False
    #: Use only the float64 PDE. The other methods make a value depend on its batch, within ``tol``.
    batch_invariant: bool = False

    @property
    def cell_kernel(self) -> StaticKernelSpec:
        """The static kernel with ``accumulate`` set, which defines a cell's coefficient."""
        return self.static._replace(accumulate=self.accumulate)

    @property
    def error_budget(self) -> float:
        # A normalised value also carries the errors of its two norms.
        return self.tol / 2 if self.normalize else self.tol

    def to_serial(self) -> "Solver":
        """Return these settings for use inside a task."""
        return replace(self, n_jobs=1, verbose=0)

    def prepare_paths(
        self,
        points: FloatArray,
        offsets: IntArray,
        *,
        dual_points: FloatArray | None = None,
        prefixes: bool = False,
        durations: FloatArray | None = None,
    ) -> PreparedBatch:
        """Subdivide and assess packed paths. ``prefixes`` needs paths of one length.

        When accumulating, the path is constant at each point for its entry of ``durations``, so a
        path of ``n`` points has ``n`` steps and ``n + 1`` prefixes.
        """
        assert (durations is not None) == self.accumulate
        if self.static.is_one_dimensional(points.shape[1]) and dual_points is None and not prefixes:
            points, offsets, durations = _replace_by_chords(points, offsets, durations)
        if durations is not None:
            offsets, durations = pad_durations(offsets, durations)
            points = append_padding_rows(points, offsets)
            dual_points = None if dual_points is None else append_padding_rows(dual_points, offsets)
        nodes = Nodes(points, points if dual_points is None else dual_points, offsets, durations)
        assessment = assess_paths(self.cell_kernel, nodes, self.error_budget, prefixes)
        scheme_indices = select_diagonal_schemes(assessment.features, self.error_budget)
        batch = subdivide_paths(points, assessment.subdivision_counts, offsets, durations)
        indices = np.arange(len(scheme_indices))
        prepared = PreparedBatch(
            batch,
            indices,
            assessment.features,
            assessment.coefficient_methods,
            assessment.float32_errors + (np.inf if self.batch_invariant else 0.0),
            scheme_indices,
            None,
            assessment.variation,
            assessment.subdivision_counts,
            offsets,
            durations,
        )
        if not self.normalize:
            return prepared
        dual = (
            batch
            if dual_points is None
            else subdivide_paths(nodes.y, assessment.subdivision_counts, offsets, durations)
        )
        return prepared._replace(
            norms=self._compute_norms(prepared, dual, int(offsets[1]) if prefixes else 1)
        )

    def _compute_norms(self, prepared: PreparedBatch, dual: Batch, width: int) -> Scaled:
        order, nodes = prepared.sort_by_cost()
        costs = nodes * (nodes * prepared.estimate_cell_nanoseconds())
        backend = select_backend(self.backend)
        batches = [
            order[slice(*bounds)]
            for bounds in split_into_batches(costs, backend.max_task_nanoseconds, LANES)
        ]
        shared = (self.to_serial(), backend, prepared, dual, width)
        norms = Scaled.ones(len(order), width)
        results = iterate_tasks(_solve_diagonal, batches, shared=shared, n_jobs=self.n_jobs)
        for values, paths in zip(results, batches, strict=True):
            norms.mantissa[paths], norms.exponent[paths] = values
        return norms

    def find_signatures(self, job: GramJob, extra_depth: int = 0) -> explicit.SignaturePair | None:
        """Return truncated signatures that give the job's Gram, if they are the faster method."""
        if self.batch_invariant or self.backend not in ("auto", "cpu"):
            return None
        return explicit.find_signatures(job, self.n_jobs, extra_depth)

    def iterate_blocks(
        self, x: PreparedBatch, y: PreparedBatch, *, symmetric: bool = False, width: int = 1
    ) -> Iterator[GramBlock]:
        """Yield the Gram in blocks. When ``symmetric``, they cover its lower triangle."""
        job = GramJob(self.cell_kernel, self.error_budget, x, y, width, symmetric)
        if (signatures := self.find_signatures(job)) is not None:
            return explicit.iterate_explicit_blocks(job, signatures, self.n_jobs, self.verbose)
        return select_backend(self.backend).iterate_blocks(job, self.n_jobs, self.verbose)

    def compute_prefix_grams(
        self, x: PreparedBatch, y: PreparedBatch, width: int, *, symmetric: bool = False
    ) -> FloatArray:
        """Return the kernels of equal-time prefixes, of shape ``(width, n_x, n_y)``."""
        n_x, n_y = len(x.indices), len(y.indices)
        check_gram_memory(n_x * width, n_y)
        out = np.empty((width, n_x, n_y))
        for block in self.iterate_blocks(x, y, symmetric=symmetric, width=width):
            block.copy_to(out, symmetric)
        if symmetric and self.normalize:
            out.reshape(width, -1)[:, :: n_y + 1] = 1.0
        return out

    def compute_gram(
        self, x: PreparedBatch, y: PreparedBatch, *, symmetric: bool = False
    ) -> FloatArray:
        """Return the kernel between all selected paths of ``x`` and of ``y``."""
        return self.compute_prefix_grams(x, y, 1, symmetric=symmetric)[0]

    def compute_row_sums(self, x: PreparedBatch, y: PreparedBatch) -> FloatArray:
        """Return the Gram's row sums, without storing it."""
        sums = np.zeros(len(x.indices))
        for block in self.iterate_blocks(x, y):
            block.add_row_sums(sums)
        return sums

    def compute_sum_and_trace(self, x: PreparedBatch, y: PreparedBatch) -> tuple[float, float]:
        """Return a symmetric Gram's sum and trace, without storing it."""
        total = trace = 0.0
        for block in self.iterate_blocks(x, y, symmetric=True):
            block_total, block_trace = block.compute_sum_and_trace()
            total, trace = total + block_total, trace + block_trace
        return total, trace


def _replace_by_chords(
    points: FloatArray, offsets: IntArray, durations: FloatArray | None
) -> tuple[FloatArray, IntArray, FloatArray | None]:
    """On a line the signature is that of the chord, whose solution cancels nothing."""
    if durations is None:
        rows, chord_offsets = list_chord_rows(offsets)
        return points[rows], chord_offsets, None
    totals = np.add.reduceat(points * durations[:, None], offsets[:-1])
    return totals, np.arange(len(offsets)), np.ones(len(totals))


def check_gram_memory(n_rows: int, n_columns: int) -> None:
    """Raise ValueError if a Gram matrix of this shape exceeds the memory limit."""
    check_memory(
        8.0 * n_rows * n_columns,
        f"A Gram matrix of {n_rows:,} by {n_columns:,}",
        "Use landmarks instead: SignatureNystroem, or n_components for bags.",
    )


def _solve_diagonal(
    solver: Solver,
    backend: Backend,
    prepared: PreparedBatch,
    dual: Batch,
    width: int,
    paths: IntArray,
) -> Scaled:
    pairs = Pairs(paths, paths, prepared.scheme_indices[paths], prepared.coefficient_methods[paths])
    rescale = prepared.variation > SAFE_VARIATION
    return backend.solve_pairs(solver.cell_kernel, prepared.batch, dual, pairs, width, rescale)
