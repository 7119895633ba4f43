"""Evaluate a kernel on CuPy arrays without copying them to the host."""

from ..._solver.cuda import load_cupy
from .evaluation import DeviceEvaluation, compute_device_gram
from .samples import (
    DEVICE_BACKENDS,
    DeviceSamples,
    Samples,
    apply_to_samples,
    is_on_device,
    read_host_samples,
    to_host,
)

__all__ = [
    "DEVICE_BACKENDS",
    "DeviceEvaluation",
    "DeviceSamples",
    "Samples",
    "apply_to_samples",
    "compute_device_gram",
    "is_on_device",
    "load_cupy",
    "read_host_samples",
    "to_host",
]
