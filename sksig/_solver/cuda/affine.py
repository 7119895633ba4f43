"""A sparse affine map on the device, and its transpose."""

from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray, IntArray
from .device import DeviceArray, launch_kernel, load_cupy
from .source import write_affine_source


class AffineMap(NamedTuple):
    """``nodes = constants + (coefficients * points.flat[indices]).sum(axis=0)``."""

    indices: DeviceArray  # [term, node, channel]
    coefficients: DeviceArray
    constants: DeviceArray  # [node, channel]

    @classmethod
    def copy_to_device(
        cls, indices: IntArray, coefficients: FloatArray, constants: FloatArray
    ) -> "AffineMap":
        arrays, cupy = (indices, coefficients, constants), load_cupy()
        return cls._make(cupy.asarray(np.ascontiguousarray(array)) for array in arrays)

    def transform_points(self, points: DeviceArray) -> DeviceArray:
        """Map C-contiguous float32 or float64 points to float64 nodes."""
        cupy = load_cupy()
        nodes, source = cupy.empty(self.constants.shape), write_affine_source(points.dtype.name)
        arguments = (points, *self, len(self.indices), nodes.size, nodes)
        launch_kernel(cupy, source, "apply_affine_map", nodes.size, *arguments)
        return nodes

    def pull_back_gradient(self, gradient: DeviceArray, shape: tuple[int, int]) -> DeviceArray:
        """Turn a gradient in the nodes into one in the points, which have ``shape``."""
        cupy = load_cupy()
        out, source = cupy.zeros(shape), write_affine_source("float64")
        arguments = (
            gradient,
            self.indices,
            self.coefficients,
            len(self.indices),
            gradient.size,
            out,
        )
        launch_kernel(cupy, source, "apply_transposed_map", gradient.size, *arguments)
        return out
