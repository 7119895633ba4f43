"""The CUDA back end: C++ that is generated from the one cell update, and launched by CuPy."""

from .affine import AffineMap
from .assessment import NonFiniteError
from .backend import CudaBackend
from .device import DeviceArray, get_stream_key, is_device_array, load_cupy
from .resident import ResidentBatch

__all__ = [
    "AffineMap",
    "CudaBackend",
    "DeviceArray",
    "NonFiniteError",
    "ResidentBatch",
    "get_stream_key",
    "is_device_array",
    "load_cupy",
]
