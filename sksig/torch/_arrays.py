"""Pass collections of paths to operators as tensors, and read those as NumPy or CuPy arrays."""

import contextlib
import functools
import importlib.util
import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ..kernels._device import DEVICE_BACKENDS, load_cupy

#: How a collection is encoded. Any form but tensors is a constant, whose pickle is one tensor.
ABSENT, ARRAY, LIST, CONSTANT = range(4)

_NUMPY_DTYPES: dict[torch.dtype, np.dtype] = {
    torch.float16: np.dtype(np.float16),
    torch.float64: np.dtype(np.float64),
}


@torch.compiler.disable
def _pickle_constant(X: object) -> torch.Tensor:
    return torch.frombuffer(bytearray(pickle.dumps(X)), dtype=torch.uint8)


def encode_collection(X: Any) -> tuple[int, list[torch.Tensor]]:
    """Return a collection's encoding and its tensors."""
    if X is None:
        return ABSENT, []
    if torch.is_tensor(X):
        return ARRAY, [X]
    if isinstance(X, list | tuple) and any(torch.is_tensor(path) for path in X):
        return LIST, [torch.as_tensor(path) for path in X]
    return CONSTANT, [_pickle_constant(X)]


def find_result_options(tensors: Sequence[torch.Tensor]) -> tuple[torch.dtype, torch.device]:
    """Return the common floating-point dtype, and the first device that is not the CPU."""
    dtypes = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
    devices = (tensor.device for tensor in tensors if not tensor.is_cpu)
    dtype = functools.reduce(torch.promote_types, dtypes or [torch.float64])
    return dtype, next(devices, torch.device("cpu"))


@functools.cache
def _has_cupy() -> bool:
    return importlib.util.find_spec("cupy") is not None


def _uses_cupy(device: torch.device, backend: str) -> bool:
    return device.type == "cuda" and backend in DEVICE_BACKENDS and _has_cupy()


class ArrayConverter:
    """Converts one call's tensors to arrays, and its results back."""

    def __init__(self, tensors: Sequence[torch.Tensor], backend: str) -> None:
        self.dtype, self.device = find_result_options(tensors)
        # bfloat16 has the range of float32.
        self.range_dtype = _NUMPY_DTYPES.get(self.dtype, np.dtype(np.float32))
        self.uses_device = _uses_cupy(self.device, backend)

    @contextlib.contextmanager
    def share_stream(self) -> Iterator[None]:
        """Make CuPy use the tensors' device and torch's current stream there."""
        if not self.uses_device:
            yield
            return
        cuda, stream = load_cupy().cuda, torch.cuda.current_stream(self.device)
        with torch.cuda.device(self.device), cuda.Stream.from_external(stream):
            yield

    def to_array(self, tensor: torch.Tensor) -> Any:
        tensor = tensor.detach().resolve_conj().resolve_neg()
        if not self.uses_device:
            tensor = tensor.cpu()
            return (tensor.double() if tensor.is_floating_point() else tensor).numpy()
        if tensor.dtype == torch.bfloat16:  # which CuPy lacks
            tensor = tensor.float()
        return load_cupy().from_dlpack(tensor.to(self.device))

    def decode_collection(self, encoding: int, tensors: Sequence[torch.Tensor]) -> Any:
        if encoding == CONSTANT:
            return pickle.loads(tensors[0].numpy().tobytes())
        arrays = [self.to_array(tensor) for tensor in tensors]
        return arrays if encoding == LIST else arrays[0] if encoding == ARRAY else None

    def to_value(self, array: Any) -> torch.Tensor:
        """Convert a kernel or a loss. The device has already checked the range of its own."""
        value = _copy_to_tensor(array, self.dtype, self.device)
        if not self.uses_device and not value.isfinite().all():
            raise OverflowError(
                f"The kernel overflows {self.dtype}. Use normalize=True, or float64."
            )
        return value


def _copy_to_tensor(array: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """An operator's results must be contiguous, and must not share memory."""
    tensor = torch.from_dlpack(np.asarray(array) if np.isscalar(array) else array)
    return tensor.to(device, dtype, copy=True, memory_format=torch.contiguous_format)


def encode_gradients(
    gradients: Sequence[Any], collections: Sequence[Sequence[torch.Tensor]]
) -> list[torch.Tensor]:
    """Return a gradient for each tensor of each collection whose gradient is not None."""
    results = []
    for gradient, tensors in zip(gradients, collections, strict=True):
        if gradient is not None:
            arrays = gradient if isinstance(gradient, list) else [gradient]
            for array, tensor in zip(arrays, tensors, strict=True):
                results.append(_copy_to_tensor(array, tensor.dtype, tensor.device))
    return results
