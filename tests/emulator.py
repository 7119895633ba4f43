"""A fake CuPy, which compiles the CUDA kernels for the CPU and runs each warp as coroutines."""

import contextlib
import ctypes
import functools
import os
import re
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

COMPILER = os.environ.get("CXX", "g++")
_PRELUDE = Path(__file__).with_suffix(".cpp").read_text()
_LAUNCHER = """
extern "C" void launch_{name}(long long n_blocks, long long n_threads, {parameters}) {{
    auto call = [&]() {{ {name}({arguments}); }};
    static decltype(call) *current;
    current = &call;
    emulator::launch(n_blocks, n_threads, []() {{ (*current)(); }});
}}
"""
_DTYPES = {"double": np.float64, "float": np.float32, "integer": np.int64}
_LAUNCH_LOCK = threading.Lock()  # the coroutines are global to each compiled source
_GUARD_SIZE, _GUARD_VALUE = 64, 12345


def _unwrap(value):
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrap, value))
    assert not isinstance(value, np.ndarray), "CuPy does not mix host and device arrays."
    return value.values if isinstance(value, DeviceArray) else value


def _wrap(function):
    def call(*arguments, **options):
        return DeviceArray(function(*_unwrap(arguments), **options))

    return call


class DeviceArray(NDArrayOperatorsMixin):
    """An array whose values reach the host only through ``get``, which counts their bytes."""

    downloaded_bytes = 0

    def __init__(self, values):
        self.values = values = np.asarray(values)
        self.shape, self.size = values.shape, values.size
        self.ndim, self.dtype = values.ndim, values.dtype

    def get(self):
        DeviceArray.downloaded_bytes += self.values.nbytes
        return self.values.copy()

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    __bool__ = __float__ = __array__

    def __array_ufunc__(self, ufunc, method, *inputs):
        return _wrap(getattr(ufunc, method))(*inputs)

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    def __len__(self):
        return len(self.values)

    def __setitem__(self, index, value):
        self.values[_unwrap(index)] = _unwrap(value)

    __getitem__ = _wrap(np.ndarray.__getitem__)
    all, argmax, astype, trace = map(_wrap, (np.all, np.argmax, np.ndarray.astype, np.trace))
    max, ravel, reshape, sum = map(_wrap, (np.max, np.ravel, np.ndarray.reshape, np.sum))


@functools.cache
def _compile_source(source):
    """Return each kernel's launcher, and each parameter's dtype and whether it is a pointer."""
    code = re.sub("//.*", "", source)
    dtypes = _DTYPES | {"real": _DTYPES[re.search(r"typedef (\w+) real;", code)[1]]}
    kernels = dict(
        re.findall(r"__global__ void (?:__launch.*?\) )?(\w+)\((.*?)\)", code, re.DOTALL)
    )
    for name, parameters in kernels.items():
        arguments = ", ".join(re.findall(r"(\w+)\s*(?:,|$)", parameters))
        code += _LAUNCHER.format(name=name, parameters=parameters, arguments=arguments)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "kernel.so")
        options = ["-xc++", "-std=c++17", "-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic"]
        command = [COMPILER, *options, "-o", path, "-"]
        subprocess.run(command, input=_PRELUDE + code, text=True, check=True)
        library = ctypes.CDLL(path)
    return {
        name: (
            getattr(library, f"launch_{name}"),
            [(dtypes[re.search("|".join(dtypes), p)[0]], "*" in p) for p in parameters.split(",")],
        )
        for name, parameters in kernels.items()
    }


def _convert_argument(argument, dtype, is_pointer):
    if not is_pointer:
        assert type(argument) is dtype
        return np.ctypeslib.as_ctypes_type(dtype)(argument)
    if type(argument) is np.int64 and argument == 0:
        return ctypes.c_void_p()
    assert argument.values.dtype == dtype
    assert argument.values.flags.c_contiguous
    return ctypes.c_void_p(argument.values.ctypes.data)


def _check_guards(argument):
    memory = argument.values.base if isinstance(argument, DeviceArray) else None
    if isinstance(memory, _GuardedMemory):
        guards = np.concatenate([memory[:_GUARD_SIZE], memory[-_GUARD_SIZE:]])
        assert (guards == _GUARD_VALUE).all(), "A kernel wrote outside an array."


class _GuardedMemory(np.ndarray):
    pass


class Emulator:
    """Records the kernel, source and device of each launch, and the bytes of each allocation."""

    ndarray = generic = DeviceArray  # SciPy asks for these, once CuPy has been imported
    arange, concatenate, isnan = (staticmethod(_wrap(f)) for f in (np.arange, np.concat, np.isnan))

    def __init__(self):
        self.launches, self.allocations, self.free_bytes = [], [], 2**33
        self._thread = threading.local()
        self.cuda = SimpleNamespace(
            Device=self._use_device,
            get_current_stream=lambda: SimpleNamespace(ptr=0),
            get_device_id=lambda: getattr(self._thread, "device_id", 0),
            is_available=lambda: True,
            runtime=SimpleNamespace(
                getDeviceProperties=lambda _: {"multiProcessorCount": 1},
                memGetInfo=lambda: (self.free_bytes, 2**33),
            ),
        )

    @contextlib.contextmanager
    def _use_device(self, device_id):
        previous, self._thread.device_id = self.cuda.get_device_id(), device_id
        try:
            yield
        finally:
            self._thread.device_id = previous

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0)

    def asarray(self, values, dtype=None, order="K"):
        if isinstance(values, DeviceArray):
            return DeviceArray(np.asarray(values.values, dtype, order))
        return DeviceArray(np.array(values, dtype, order=order))

    def from_dlpack(self, tensor):
        return DeviceArray(np.from_dlpack(tensor))

    def zeros(self, shape, dtype=np.float64):
        memory = _GuardedMemory(np.prod(shape) + 2 * _GUARD_SIZE, dtype)
        memory[:] = _GUARD_VALUE
        values = np.ndarray(shape, dtype, memory, _GUARD_SIZE * memory.itemsize)
        values[...] = 0
        self.allocations.append(values.nbytes)
        return DeviceArray(values)

    def empty(self, shape, dtype=np.float64):
        array = self.zeros(shape, dtype)
        array.values[...] = np.nan if array.dtype.kind == "f" else -(2**40)
        return array

    def RawKernel(self, source, name, options):
        launcher, parameters = _compile_source(source)[name]

        def launch(grid, block, arguments):
            assert all(type(size) is int and size > 0 for size in grid + block)
            device_id = self.cuda.get_device_id()
            self.launches.append(SimpleNamespace(name=name, source=source, device_id=device_id))
            converted = [
                _convert_argument(a, *p) for a, p in zip(arguments, parameters, strict=True)
            ]
            with _LAUNCH_LOCK:
                launcher(*map(ctypes.c_longlong, grid + block), *converted)
            for argument in arguments:
                _check_guards(argument)

        return launch
