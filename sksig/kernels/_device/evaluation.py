"""Take samples through a kernel's node map to the CUDA solver, and their gradients back."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._paths import Paths, PathScaler
from ..._solver import GramTerm, UnsolvableError, check_backend
from ..._solver.cuda import DeviceArray, ResidentBatch, is_device_array, load_cupy
from ..._typing import Collection, FloatArray, IntArray
from .._options import PathOptions
from .._path_kernel import PathKernel
from .node_maps import get_node_map, has_affine_nodes
from .samples import DeviceSamples, Samples, apply_to_samples


class _DeviceNodes:
    """Nodes that are computed on the device."""

    def __init__(self, kernel: PathKernel, samples: DeviceSamples) -> None:
        self._samples, self._affine_map, self.sizes = samples, None, samples.sizes
        is_unscaled = not np.ndim(kernel.scaler.scale) and kernel.scaler == PathScaler()
        if is_unscaled and kernel.options == PathOptions() and not kernel.solver.accumulate:
            self.points = samples.points.astype(np.float64, copy=False)
            self.offsets, self.durations = samples.offsets, None
            return
        node_map = get_node_map(kernel, samples.offsets, samples.points.shape[1])
        self._affine_map, self.offsets, self.durations = node_map
        self.points = self._affine_map.transform_points(samples.points)

    def pull_back_gradient(self, gradient: DeviceArray) -> list[DeviceArray]:
        if self._affine_map is not None:
            gradient = self._affine_map.pull_back_gradient(gradient, self._samples.points.shape)
        return [gradient[int(o[0]) : int(o[-1])] for o in self._samples.list_offsets()]


class _HostNodes:
    """Nodes that are computed on the host, for paths that are there or a map that is not affine."""

    def __init__(self, kernel: PathKernel, samples: list[Paths]) -> None:
        self._kernel, self._samples, self.sizes = kernel, samples, tuple(map(len, samples))
        nodes = [kernel.compute_nodes(paths) for paths in samples]
        self._ends = [0, *itertools.accumulate(len(part.points) for part in nodes)]
        joined = Paths.concatenate(nodes)
        self.points: DeviceArray = load_cupy().asarray(joined.points, order="C")
        self.offsets: IntArray = joined.offsets
        self.durations: FloatArray | None = None
        if kernel.solver.accumulate:
            self.durations = np.concatenate([kernel.compute_durations(paths) for paths in samples])

    def pull_back_gradient(self, gradient: DeviceArray) -> list[DeviceArray]:
        parts = zip(self._samples, np.split(gradient.get(), self._ends[1:-1]), strict=True)
        return [load_cupy().asarray(self._kernel.pull_back_gradient(*part)) for part in parts]


class DeviceEvaluation:
    """A kernel on one or two samples. All results are float64 CuPy arrays."""

    def __init__(self, kernel: PathKernel, samples: Samples, for_gradients: bool) -> None:
        check_backend("cuda", kernel.solver.static)
        nodes: _DeviceNodes | _HostNodes
        if not isinstance(samples, DeviceSamples):
            nodes = _HostNodes(kernel, samples)
        elif has_affine_nodes(kernel):
            nodes = _DeviceNodes(kernel, samples)
        else:
            nodes = _HostNodes(kernel, samples.to_paths())
        self._nodes = nodes
        try:
            self._batch = ResidentBatch(
                kernel.solver,
                nodes.points,
                nodes.offsets,
                nodes.durations,
                nodes.sizes,
                for_gradients,
            )
        except UnsolvableError as error:
            raise error.locate_path("XY"[: len(nodes.sizes)], nodes.sizes) from None

    def compute_gram(self, dtype: np.dtype) -> DeviceArray:
        """Return the Gram of the first and the last sample, which must fit in ``dtype``."""
        return self._batch.compute_gram(dtype)

    def compute_weighted_sum(
        self, terms: Sequence[GramTerm], requires_grad: Sequence[bool], dtype: np.dtype
    ) -> tuple[DeviceArray, list[DeviceArray | None]]:
        """Return the sum of the terms, and its gradient in the points of the samples that ask."""
        value, gradient = self._batch.compute_weighted_sum(terms, requires_grad, dtype)
        if gradient is None:
            return value, [None] * len(requires_grad)
        gradients = zip(self._nodes.pull_back_gradient(gradient), requires_grad, strict=True)
        return value, [gradient if flag else None for gradient, flag in gradients]


def _find_result_dtype(*collections: Any) -> np.dtype:
    """Return the common floating-point type of the CuPy arrays."""
    arrays = [a for X in collections for a in (X if isinstance(X, list | tuple) else [X])]
    dtypes = [a.dtype for a in arrays if is_device_array(a) and a.dtype.kind == "f"]
    return np.result_type(*dtypes) if dtypes else np.dtype(np.float64)


def compute_device_gram(kernel: PathKernel, X: Collection, Y: Collection | None) -> DeviceArray:
    """Return the Gram of two collections as a CuPy array with their dtype."""
    dtype = _find_result_dtype(X, Y)

    def compute_gram(samples: Samples) -> DeviceArray:
        return DeviceEvaluation(kernel, samples, for_gradients=False).compute_gram(dtype)

    return apply_to_samples(compute_gram, X, Y, fitted=False).astype(dtype, copy=False)
