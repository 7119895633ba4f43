"""Gram matrices of paths that were prepared on the host, solved on the device in dense blocks."""

import itertools
import math
from collections.abc import Iterator
from types import ModuleType

import numpy as np

from ..._parallel import get_caller_device_id, iterate_tasks
from ..._typing import IntArray
from ..batch import SAFE_VARIATION, Batch, Pairs, Scaled, check_overflow
from ..blocks import PROGRESS_DESCRIPTION, DenseBlock, GramJob
from ..prepared import PreparedBatch
from ..static import StaticKernelSpec
from .device import DeviceArray, load_cupy
from .layout import Layout, Operand, pack_paths
from .source import PADDING, PrefixOutput, SweepVariant
from .sweep import Outputs, PairSet, compute_diagonal, launch_sweep, select_scheme_and_dtype

#: The maximum work in a block, as time on one CPU core, so that Ctrl-C is handled promptly.
BLOCK_NANOSECONDS = 1e11
#: The maximum number of values in a block.
BLOCK_ENTRIES = 2**25


class CudaBackend:
    """Solves on the device that is current in the thread that called sksig."""

    max_task_nanoseconds = BLOCK_NANOSECONDS

    def solve_pairs(
        self, static: StaticKernelSpec, x: Batch, y: Batch, pairs: Pairs, width: int, rescale: bool
    ) -> Scaled:
        cupy, n_channels = load_cupy(), x.points.shape[1]
        scheme_index = int(pairs.scheme_indices.max())
        variant = SweepVariant(
            static, scheme_index, "float64", n_channels > PADDING, rescale, PrefixOutput(width > 1)
        )
        with cupy.cuda.Device(get_caller_device_id()):
            first, time_indices = _upload_paths(cupy, variant, x, pairs.rows)
            second = first
            if x is not y or pairs.rows is not pairs.columns:
                second = _upload_paths(cupy, variant, y, pairs.columns)[0]
            values = compute_diagonal(cupy, variant, n_channels, first, second, width, time_indices)
            values = values.get()
        return Scaled(values[..., 0], values[..., 1].astype(np.int32))

    def iterate_blocks(
        self, job: GramJob, n_jobs: int | None, verbose: int
    ) -> Iterator[DenseBlock]:
        return iterate_tasks(
            _solve_block,
            _plan_blocks(job),
            shared=(job,),
            n_jobs=n_jobs,
            verbose=verbose,
            description=PROGRESS_DESCRIPTION,
        )


def _plan_blocks(job: GramJob) -> list[tuple[slice, slice]]:
    x, y = job.x, job.y
    n_x, n_y = len(x.indices), len(y.indices)
    cell_cost = max(x.estimate_cell_nanoseconds(), y.estimate_cell_nanoseconds())
    pair_cost = x.sort_by_cost()[1].mean() * y.sort_by_cost()[1].mean() * cell_cost
    n_pairs = min(BLOCK_ENTRIES / job.width, BLOCK_NANOSECONDS / pair_cost * (1 + job.symmetric))
    n_pairs = max(int(n_pairs), 1)
    n_rows = n_columns = math.isqrt(n_pairs)
    if not job.symmetric:
        n_rows = max(n_rows, n_pairs // n_y)
        n_columns = max(n_pairs // min(n_rows, n_x), 1)
    return [
        (slice(row, row + n_rows), slice(column, column + n_columns))
        for row, column in itertools.product(range(0, n_x, n_rows), range(0, n_y, n_columns))
        if column <= row or not job.symmetric
    ]


def _upload_paths(
    cupy: ModuleType, variant: SweepVariant, batch: Batch, paths: IntArray
) -> tuple[Operand, DeviceArray | None]:
    """Return some paths of a batch as an operand, and their time indices if it needs them."""
    starts = batch.offsets[paths]
    row_counts = batch.offsets[paths + 1] - starts
    offsets = np.concatenate([[0], row_counts.cumsum()])
    rows = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], row_counts)
    first_row, stop_row = starts.min(), (starts + row_counts).max()
    layout = Layout.copy_to_device(cupy, rows - first_row, batch.weights[rows], offsets)
    points = cupy.asarray(batch.points[first_row:stop_row], order="C")
    time_indices = cupy.asarray(batch.time_indices[rows]) if variant.prefixes else None
    return pack_paths(cupy, variant.static, points, layout, variant.dtype), time_indices


def _upload_norms(
    cupy: ModuleType, prepared: PreparedBatch, paths: IntArray, width: int
) -> DeviceArray | None:
    if prepared.norms is None:
        return None
    return cupy.asarray(np.stack([array[paths, -width:] for array in prepared.norms], axis=-1))


def _solve_block(job: GramJob, block: tuple[slice, slice]) -> DenseBlock:
    """A pure function, so that blocks can run on a cluster."""
    x, y, width, cupy = job.x, job.y, job.width, load_cupy()
    rows, columns, n_channels = x.indices[block[0]], y.indices[block[1]], x.batch.points.shape[1]
    scheme_index, dtype = select_scheme_and_dtype(
        x.features[rows].max(axis=0, keepdims=True),
        y.features[columns].max(axis=0, keepdims=True),
        max(x.float32_errors[rows].max(), y.float32_errors[columns].max()),
        job.tol,
    )
    rescale = dtype == "float64" and x.variation * y.variation > SAFE_VARIATION**2
    variant = SweepVariant(
        job.static, scheme_index, dtype, n_channels > PADDING, rescale, PrefixOutput(width > 1)
    )
    triangular = job.symmetric and block[0] == block[1]
    with cupy.cuda.Device(get_caller_device_id()):
        first, time_indices = _upload_paths(cupy, variant, x.batch, rows)
        second = first
        if x.batch is not y.batch or not np.array_equal(rows, columns):
            second = _upload_paths(cupy, variant, y.batch, columns)[0]
        first = first._replace(norms=_upload_norms(cupy, x, rows, width))
        second = second._replace(norms=_upload_norms(cupy, y, columns, width))
        values = cupy.empty((width, len(rows), len(columns)))
        outputs = Outputs(values, None, width, time_indices)
        launch_sweep(cupy, variant, n_channels, first, second, PairSet(1, triangular), outputs)
        values = values.get()
    return DenseBlock(*block, check_overflow(values) if rescale else values)
