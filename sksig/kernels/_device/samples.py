"""Read one or two collections of paths, and leave them on the device if they are there."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._input import as_paths
from ..._limits import MAX_CHANNELS
from ..._paths import Paths, compute_offsets
from ..._solver.cuda import DeviceArray, NonFiniteError, is_device_array, load_cupy
from ..._typing import Collection, IntArray

#: The back ends that solve paths on the device when they are already there.
DEVICE_BACKENDS = ("cuda",)


def is_on_device(X: object) -> bool:
    """Tell whether ``X`` is a CuPy array, or a list that contains one."""
    return any(map(is_device_array, X)) if isinstance(X, list | tuple) else is_device_array(X)


def to_host(X: Any) -> Any:
    """Copy a CuPy array, or those in a list, to the host. Return anything else as it is."""
    if not is_on_device(X):
        return X
    return [to_host(path) for path in X] if isinstance(X, list | tuple) else X.get()


class DeviceSamples(NamedTuple):
    """Evenly sampled paths of one or two samples, concatenated on the device."""

    points: DeviceArray  # C-contiguous float32 or float64, and not yet checked to be finite
    offsets: IntArray
    sizes: tuple[int, ...]  # the number of paths in each sample

    @classmethod
    def concatenate(cls, parts: Sequence[tuple[DeviceArray, IntArray]]) -> "DeviceSamples":
        """Concatenate each sample's points and path lengths."""
        cupy, (arrays, lengths) = load_cupy(), zip(*parts, strict=True)
        points = cupy.concatenate(arrays) if len(arrays) > 1 else arrays[0]
        dtype = np.float32 if points.dtype == np.float32 else np.float64
        offsets = compute_offsets(np.concatenate(lengths))
        return cls(cupy.asarray(points, dtype=dtype, order="C"), offsets, tuple(map(len, lengths)))

    def list_offsets(self) -> list[IntArray]:
        """Return each sample's offsets among all points."""
        ends = [0, *itertools.accumulate(self.sizes)]
        return [self.offsets[start : stop + 1] for start, stop in itertools.pairwise(ends)]

    def to_paths(self) -> list[Paths]:
        """Copy the samples to the host."""
        points = self.points.get().astype(np.float64, copy=False)
        if not np.isfinite(points).all():
            raise NonFiniteError
        return [Paths(points[o[0] : o[-1]], o - o[0]) for o in self.list_offsets()]


type Samples = DeviceSamples | list[Paths]


def read_host_samples(X: Collection, Y: Collection | None, fitted: bool) -> list[Paths]:
    x = as_paths(to_host(X), fitted=fitted)
    if Y is None:
        return [x]
    y = as_paths(to_host(Y), "Y", fitted=fitted)
    return [x, y.match_channels(x.n_channels, x.channels, "Y", "X")]


def _pack_collection(X: Any, strip_padding: bool) -> tuple[DeviceArray, IntArray] | None:
    """Return a collection's points and lengths, or None if it must be read on the host."""
    cupy, is_list = load_cupy(), isinstance(X, list | tuple)
    arrays = list(X) if is_list else [X]
    for array in arrays:
        is_array = is_device_array(array) or type(array) is np.ndarray
        if not (is_array and array.dtype.kind in "fiu" and array.size):
            return None
        if array.ndim + is_list not in (2, 3):
            return None
    if is_list:
        paths = [cupy.asarray(path).reshape(len(path), -1) for path in arrays]
        if len({path.shape[1] for path in paths}) != 1:
            return None
        return cupy.concatenate(paths), np.array([len(path) for path in paths])

    n_paths, n_steps = X.shape[:2]
    points = cupy.asarray(X).reshape(n_paths * n_steps, -1)
    if not strip_padding:
        return points, np.full(n_paths, n_steps)
    is_point = ~cupy.isnan(points).all(axis=1).reshape(n_paths, n_steps)
    lengths = (is_point * cupy.arange(1, n_steps + 1)).max(axis=1).get()
    if not lengths.all():
        return None
    rows = np.flatnonzero(np.arange(n_steps) < lengths[:, None])
    return points[cupy.asarray(rows)], lengths


def _read_device_samples(collections: list[Any], strip_padding: bool) -> DeviceSamples | None:
    parts = [part for X in collections if (part := _pack_collection(X, strip_padding))]
    channel_counts = {points.shape[1] for points, _ in parts}
    if (
        len(parts) < len(collections)
        or len(channel_counts) > 1
        or max(channel_counts) > MAX_CHANNELS
    ):
        return None
    return DeviceSamples.concatenate(parts)


def apply_to_samples[Result](
    function: Callable[[Samples], Result], X: Collection, Y: Collection | None, fitted: bool
) -> Result:
    """Read the collections, and call ``function`` on them.

    Looking for NaN would cost a synchronisation, so device arrays are first assumed to have none.
    Input that is not valid on the device goes to the host's reader, which names the cause.
    """
    collections = [X] if Y is None else [X, Y]
    for strip_padding in (False, True) if any(map(is_on_device, collections)) else ():
        if (samples := _read_device_samples(collections, strip_padding)) is None:
            break
        with contextlib.suppress(NonFiniteError):
            return function(samples)
    try:
        return function(read_host_samples(X, Y, fitted))
    except NonFiniteError:
        raise ValueError(
            "The paths overflow float64 in the kernel's units. Rescale them."
        ) from None
