"""Describe a batch of paths to the device, and pack its points for the sweep."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray, IntArray
from ..static import DIFFERENCES, StaticKernelSpec
from .device import WARP_SIZE, DeviceArray, launch_kernel
from .source import PADDING, write_pack_source


class Layout(NamedTuple):
    """The rows of a subdivided batch, as in ``Batch``, with indices in place of the points."""

    sources: DeviceArray  # for each row, the index of its point
    weights: DeviceArray
    table: DeviceArray  # see common.cuh
    row_counts: IntArray  # on the host, an upper bound for each path
    plane_size: int

    @classmethod
    def copy_to_device(
        cls, cupy: ModuleType, sources: IntArray, weights: FloatArray, offsets: IntArray
    ) -> "Layout":
        row_counts = np.diff(offsets)
        padded_counts = -(-row_counts // PADDING) * PADDING
        cell_ends = padded_counts.cumsum()
        table = np.column_stack([offsets[:-1], row_counts, cell_ends - padded_counts])
        sources, weights, table = map(cupy.asarray, (sources, weights, table))
        return cls(sources, weights, table, row_counts, int(cell_ends[-1]))


class Operand(NamedTuple):
    """A range of packed paths, as one argument of the kernel. See ``sweep.cu``."""

    planes: DeviceArray
    layout: Layout
    paths: range
    norms: DeviceArray | None = None
    totals: DeviceArray | None = None
    gradients: DeviceArray | None = None

    def count_max_cells(self, static: StaticKernelSpec) -> int:
        max_rows = int(self.layout.row_counts[self.paths.start : self.paths.stop].max())
        return max(max_rows - (static.form != DIFFERENCES), 1)

    def list_arguments(self) -> tuple[object, ...]:
        layout = self.layout
        location = (self.planes, layout.plane_size, layout.table, self.paths.start)
        return *location, self.norms, self.totals, self.gradients


def pack_paths(
    cupy: ModuleType, static: StaticKernelSpec, points: DeviceArray, layout: Layout, dtype: str
) -> Operand:
    """Return all paths of a layout, in ``dtype``. ``points`` is float64."""
    n_paths, n_channels = len(layout.row_counts), points.shape[1]
    planes = cupy.empty((1 + -(-n_channels // PADDING) * PADDING, layout.plane_size), dtype)
    inputs = (points, n_channels, layout.sources, layout.weights, layout.table, n_paths)
    source = write_pack_source(static.form, dtype)
    launch_kernel(
        cupy, source, "pack_paths", n_paths * WARP_SIZE, *inputs, planes, layout.plane_size
    )
    return Operand(planes, layout, range(n_paths))


def unpack_gradients(
    cupy: ModuleType, static: StaticKernelSpec, operand: Operand, shape: tuple[int, int]
) -> DeviceArray:
    """Return the gradient in the points, which have ``shape``, from that in the packed paths."""
    layout, out = operand.layout, cupy.zeros(shape)
    n_paths, source = len(layout.row_counts), write_pack_source(static.form, "float64")
    inputs = (layout.sources, layout.table, n_paths, operand.gradients, layout.plane_size)
    launch_kernel(cupy, source, "unpack_gradients", n_paths * WARP_SIZE, out, shape[1], *inputs)
    return out
