"""A signature kernel with a fitted scale."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from .._paths import Paths, PathScaler
from .._solver import PreparedBatch, Solver
from .._typing import FloatArray, IntArray
from ._options import PathOptions
from ._protocol import FittedKernel


class NodeMap(Protocol):
    """Turns paths into the nodes that the static kernel compares."""

    def transform_paths(self, paths: Paths) -> Paths: ...

    def pull_back_gradient(self, paths: Paths, gradient: FloatArray) -> FloatArray:
        """Turn a gradient in the nodes into one in the points."""

    def compute_durations(self, paths: Paths) -> FloatArray:
        """Return the fraction of its path's time for which each node is held."""


@dataclass(frozen=True)
class PathKernel(FittedKernel):
    """Points are scaled, become nodes, and go to the solver."""

    solver: Solver
    options: NodeMap
    scaler: PathScaler = field(default_factory=PathScaler)
    #: Multiplies the static kernel, when accumulating.
    weight: float = 1.0

    @property
    def tol(self) -> float:
        return self.solver.tol

    def multiply_scale(self, multiplier: float) -> Self:
        return replace(self, scaler=self.scaler._replace(scale=self.scaler.scale * multiplier))

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        return replace(self, solver=replace(self.solver, n_jobs=n_jobs, verbose=verbose))

    def with_tol(self, tol: float) -> Self:
        return replace(self, solver=replace(self.solver, tol=max(tol, 1e-12)))

    def compute_nodes(self, paths: Paths) -> Paths:
        """Return the paths as the static kernel sees them."""
        return self.options.transform_paths(self.scaler.transform_paths(paths))

    def pull_back_gradient(self, paths: Paths, gradient: FloatArray) -> FloatArray:
        """Turn a gradient in ``nodes(paths).points`` into one in ``paths.points``."""
        return (
            self.options.pull_back_gradient(self.scaler.transform_paths(paths), gradient)
            * self.scaler.scale
        )

    def compute_durations(self, paths: Paths) -> FloatArray | None:
        """Return how long the solver holds each node, if the kernel accumulates."""
        if not self.solver.accumulate:
            return None
        return self.weight**0.5 * self.options.compute_durations(self.scaler.apply_grid(paths))

    def prepare_paths(self, paths: Paths, prefixes: bool = False) -> PreparedBatch:
        if prefixes and self.scaler.grid is not None:  # the caller's rows are the time steps
            return replace(self, scaler=self.scaler._replace(grid=None)).prepare_paths(paths, True)
        nodes, durations = self.compute_nodes(paths), self.compute_durations(paths)
        return self.solver.prepare_paths(
            nodes.points, nodes.offsets, prefixes=prefixes, durations=durations
        )

    def take(self, prepared: PreparedBatch, indices: IntArray) -> PreparedBatch:
        return prepared.take(prepared.indices[indices])

    def concatenate(self, operands: Sequence[PreparedBatch]) -> PreparedBatch:
        return PreparedBatch.concatenate(operands)

    def optimize_layout(self, prepared: PreparedBatch) -> PreparedBatch:
        return prepared.unify_lane_schemes()

    def compute_gram(
        self, x: PreparedBatch, y: PreparedBatch, *, symmetric: bool = False
    ) -> FloatArray:
        return self.solver.compute_gram(x, y, symmetric=symmetric)

    def compute_row_sums(self, x: PreparedBatch, y: PreparedBatch) -> FloatArray:
        return self.solver.compute_row_sums(x, y)

    def compute_sum_and_trace(self, x: PreparedBatch, y: PreparedBatch) -> tuple[float, float]:
        return self.solver.compute_sum_and_trace(x, y)

    def compute_prefix_grams(
        self, x: PreparedBatch, y: PreparedBatch, *, symmetric: bool = False
    ) -> FloatArray:
        assert isinstance(self.options, PathOptions)
        grams = self.solver.compute_prefix_grams(x, y, int(x.offsets[1]), symmetric=symmetric)
        stride = 1 + self.options.lead_lag
        return grams[self.solver.accumulate + stride * self.options.basepoint :: stride]
