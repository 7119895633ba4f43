"""Express a kernel's map from points to nodes as a sparse affine map on the device."""

import functools
import pickle
from typing import NamedTuple

import numpy as np

from ..._features.window_specs import WindowExtractor, pad_paths
from ..._paths import Paths
from ..._solver.cuda import AffineMap, get_stream_key, load_cupy
from ..._typing import FloatArray, IntArray
from .._options import PathOptions
from .._path_kernel import PathKernel


class DeviceNodeMap(NamedTuple):
    """All that a kernel derives from the shape of a batch of evenly sampled paths."""

    affine_map: AffineMap
    offsets: IntArray  # of the nodes
    durations: FloatArray | None


def has_affine_nodes(kernel: PathKernel) -> bool:
    options = kernel.options
    if isinstance(options, WindowExtractor):
        return options.window_spec.form == "steps"
    return isinstance(options, PathOptions)


def _list_option_terms(options: PathOptions, paths: Paths) -> tuple[IntArray, FloatArray]:
    rows = options.find_source_rows(paths.offsets)[0]
    indices = (rows[..., None] * paths.n_channels + np.arange(paths.n_channels)).reshape(
        len(rows), -1
    )
    if options.add_time:
        indices = np.column_stack([indices, np.full(len(rows), -1)])
    # Negative indices stand for the origin and the time, which do not depend on the points.
    return np.maximum(indices, 0)[None], (indices >= 0)[None].astype(np.float64)


def _list_increment_terms(extractor: WindowExtractor, paths: Paths) -> tuple[IntArray, FloatArray]:
    spec = extractor.window_spec
    padded = pad_paths([spec], paths)
    centers, offsets = extractor.find_centers(padded)
    path = np.repeat(np.arange(len(paths)), np.diff(offsets))[:, None]
    tails = centers[:, None] - padded.starts[path] + spec.taps
    rows = paths.offsets[path] + np.clip([tails + spec.span, tails], 0, paths.lengths[path] - 1)
    # A node lists the taps of each channel in turn.
    indices = rows[:, :, None] * paths.n_channels + np.arange(paths.n_channels)[:, None]
    factors = extractor.factors[:, None] * extractor.multiplier / spec.span
    coefficients = np.broadcast_to(np.multiply.outer([1, -1], factors)[:, None], indices.shape)
    return indices.reshape(2, len(centers), -1), coefficients.reshape(2, len(centers), -1)


@functools.lru_cache(maxsize=8)
def _build_node_map(stream_key: object, pickled_arguments: bytes) -> DeviceNodeMap:
    kernel, offsets, n_channels = pickle.loads(pickled_arguments)
    zeros = Paths(np.zeros((offsets[-1], n_channels)), offsets)
    constants = kernel.compute_nodes(zeros)
    if isinstance(kernel.options, PathOptions):
        indices, coefficients = _list_option_terms(kernel.options, zeros)
    else:
        indices, coefficients = _list_increment_terms(kernel.options, zeros)
    coefficients = (
        coefficients * np.broadcast_to(kernel.scaler.scale, n_channels)[indices % n_channels]
    )
    affine_map = AffineMap.copy_to_device(indices, coefficients, constants.points)
    return DeviceNodeMap(affine_map, constants.offsets, kernel.compute_durations(zeros))


def get_node_map(kernel: PathKernel, offsets: IntArray, n_channels: int) -> DeviceNodeMap:
    """Return a kernel's map, cached because a training loop's batches mostly have one shape."""
    # The kernel holds arrays, so it is hashed through its pickle.
    return _build_node_map(get_stream_key(load_cupy()), pickle.dumps((kernel, offsets, n_channels)))
