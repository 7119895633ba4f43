"""Load CuPy, and launch kernels on its current device and stream."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

import numpy as np

from ..batch import BackendError

#: A ``cupy.ndarray``. CuPy is optional, so its types cannot be imported.
type DeviceArray = Any

WARP_SIZE = 32
BLOCK_THREADS = 64


def load_cupy() -> ModuleType:
    """Import CuPy, or raise an error that names what is missing."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise BackendError("backend='cuda' needs CuPy: install sksig's gpu extra.") from error
    if not cupy.cuda.is_available():
        raise BackendError("backend='cuda' needs an NVIDIA GPU and its driver, and found none.")
    return cupy


def is_device_array(value: object) -> bool:
    """Tell whether ``value`` is a CuPy array, without importing CuPy."""
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def get_stream_key(cupy: ModuleType) -> tuple[ModuleType, int, int]:
    """Return a key for cached device arrays, which are valid on one device and one stream."""
    return cupy, cupy.cuda.get_device_id(), cupy.cuda.get_current_stream().ptr


@functools.cache
def count_multiprocessors(cupy: ModuleType, device_id: int) -> int:
    return int(cupy.cuda.runtime.getDeviceProperties(device_id)["multiProcessorCount"])


@functools.cache
def _get_kernel(cupy: ModuleType, source: str, name: str) -> Any:
    """Return a kernel, which CuPy compiles at its first launch and caches on disk."""
    return cupy.RawKernel(source, name, options=("--std=c++17",))


def _convert_argument(argument: Any) -> Any:
    # Some versions of CuPy pass None as an invalid pointer, so a null pointer is an integer 0.
    if argument is None or isinstance(argument, int | np.integer | np.bool):
        return np.int64(argument or 0)
    return np.float64(argument) if isinstance(argument, float) else argument


def launch_kernel(
    cupy: ModuleType, source: str, name: str, n_threads: int, *arguments: Any
) -> None:
    """Launch at least ``n_threads`` threads. Every scalar parameter has 64 bits."""
    grid = (-(-int(n_threads) // BLOCK_THREADS),)
    _get_kernel(cupy, source, name)(
        grid, (BLOCK_THREADS,), tuple(map(_convert_argument, arguments))
    )
