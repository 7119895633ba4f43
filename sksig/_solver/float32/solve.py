"""Pack the paths of some jobs, and run the compiled sweep of each scheme that they use."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._typing import FloatArray, IntArray
from ..batch import Batch, RowGradient, Scaled
from ..grids import NodeSubset
from ..prepared import PreparedBatch
from ..static import DISTANCE, StaticKernelSpec
from .blocks import EXTRA_ENTRIES, Variant, count_lanes
from .jobs import Jobs
from .packing import Float32Array, PackedGroups, add_node_gradients, allocate_float32, pack_groups
from .sweep import Workspace, compile_adjoint_sweep, compile_forward_sweep


class _PackedJobs:
    def __init__(
        self, static: StaticKernelSpec, x: PreparedBatch, y: PreparedBatch, jobs: Jobs
    ) -> None:
        self.static, self.jobs, self.n_channels = static, jobs, x.batch.points.shape[1]
        self.x_groups, self.y_groups = x.indices[jobs.rows, None], y.indices[jobs.groups]
        self.x = pack_groups(x.batch, self.x_groups, static.form)
        self.y = pack_groups(y.batch, self.y_groups, static.form)
        self.values = np.empty(jobs.mask.shape)

    def iterate_variants(self, adjoint: bool) -> Iterator[tuple[Variant, tuple[Any, ...]]]:
        """Yield each scheme's variant, and the arguments with which both sweeps begin."""
        static, table = self.static, self.jobs.table
        boundary = np.repeat(np.array([[0], [1]], dtype=np.float32), count_lanes(), axis=1)
        for scheme_index in np.flatnonzero(np.bincount(table[:, 2])).tolist():
            selected = np.flatnonzero(table[:, 2] == scheme_index)
            variant = Variant(str(static.kernel), static.accumulate, scheme_index)
            workspace = Workspace.allocate(variant, self.x, self.y, self.n_channels, adjoint)
            job_list = np.column_stack([selected, table[selected, :2]])
            inputs = (np.float32(static.gamma), self.n_channels, self.x, self.y, job_list, boundary)
            yield variant, (*inputs, workspace, self.values)

    def get_values(self) -> Scaled:
        values = self.values[self.jobs.mask][:, None]
        return Scaled(values, np.zeros(values.shape, dtype=np.int32))


def solve_jobs(static: StaticKernelSpec, x: PreparedBatch, y: PreparedBatch, jobs: Jobs) -> Scaled:
    """Return the kernels of the pairs in ``jobs.list_positions()``."""
    packed = _PackedJobs(static, x, y, jobs)
    for variant, arguments in packed.iterate_variants(adjoint=False):
        compile_forward_sweep(variant)(*arguments)
    return packed.get_values()


def _unpack_gradient(
    static: StaticKernelSpec,
    batch: Batch,
    groups: IntArray,
    packed: PackedGroups,
    sums: Float32Array,
    scale: float,
) -> RowGradient:
    n_channels = batch.points.shape[1]
    if not len(sums):
        return RowGradient(np.empty(0, dtype=np.int64), np.empty((0, n_channels)))
    subset = NodeSubset.from_paths(batch, groups.ravel())
    gradient: FloatArray = np.zeros((len(subset.nodes), n_channels))
    sums = sums.reshape(-1, n_channels + EXTRA_ENTRIES, groups.shape[1])
    first_rows, is_distance = subset.starts.reshape(groups.shape), static.metric == DISTANCE
    add_node_gradients(
        batch, groups, static.form, is_distance, packed.starts, sums, first_rows, gradient
    )
    return RowGradient(subset.nodes, gradient * scale)


def backpropagate_jobs(
    static: StaticKernelSpec,
    x: PreparedBatch,
    y: PreparedBatch,
    jobs: Jobs,
    seeds: Scaled,
    requires_grad: tuple[bool, bool],
) -> tuple[Scaled, RowGradient, RowGradient]:
    """Return the pairs' kernels, and the gradients in x and y of their sum weighted by seeds."""
    packed = _PackedJobs(static, x, y, jobs)
    weights = np.ldexp(seeds.mantissa[:, 0], seeds.exponent[:, 0])
    scale = float(np.abs(weights).max()) or 1.0  # keeps the seeds within the range of float32
    lane_seeds = np.zeros(jobs.mask.shape, dtype=np.float32)
    lane_seeds[jobs.mask] = weights / scale
    x_sums = allocate_float32(len(packed.x.values) * requires_grad[0])
    y_sums = allocate_float32(len(packed.y.values) * requires_grad[1])
    for variant, arguments in packed.iterate_variants(adjoint=True):
        compile_adjoint_sweep(variant)(*arguments, lane_seeds, x_sums, y_sums)
    return (
        packed.get_values(),
        _unpack_gradient(static, x.batch, packed.x_groups, packed.x, x_sums, scale),
        _unpack_gradient(static, y.batch, packed.y_groups, packed.y, y_sums, scale),
    )
