"""The KeOps back end: static kernel grids, and sums of kernels, on the GPU if there is one."""

import functools
import importlib
import os
import shutil
import threading
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._typing import FloatArray
from . import cpu
from .batch import BackendError, Batch, Pairs, Scaled
from .static import DISTANCE, PROFILES, StaticKernelSpec

_GPU_GRID_ENTRIES = 2**25
#: Terms in one sum, which should be short enough for SIGINT to be handled.
_CPU_TERMS, _GPU_TERMS = 2**26, 2**36
_GPU_ROWS = 2**16  # KeOps runs a thread for each row, so a GPU needs at least this many
_LOCK = threading.Lock()  # KeOps builds its formulas in shared global state
_SYMBOLS = SimpleNamespace(
    sqrt=lambda value: value.sqrt(),
    exp2=lambda value: (value * float(np.log(2))).exp(),
    maximum=lambda value, bound: (value - bound).relu() + bound,
)


@functools.cache
def load() -> Any:
    """Import KeOps' NumPy binding, or raise BackendError with the missing dependency."""
    compiler = os.environ.get("CXX", "g++")
    if shutil.which(compiler) is None:
        raise BackendError(f"backend='keops' needs a C++ compiler, and {compiler} was not found.")
    os.environ.setdefault("KEOPS_VERBOSE", "0")
    os.environ.setdefault("PYKEOPS_VERBOSE", "0")
    try:
        return importlib.import_module("pykeops.numpy")
    except Exception as error:  # it builds code on import, and fails in many ways
        raise BackendError(
            f"backend='keops' needs pykeops, which failed to import: {error}"
        ) from error


def has_gpu() -> bool:
    """Tell whether KeOps itself has found a GPU, which other libraries cannot say for it."""
    load()
    return bool(importlib.import_module("pykeops.config").gpu_available)


def _pad_points(points: FloatArray) -> FloatArray:
    """Copy points, with zeros up to a power of two of channels, as each width is compiled afresh.

    A single point also gets a second, or KeOps would take it for a parameter.
    """
    n_points, n_channels = points.shape
    padded = np.zeros((max(n_points, 2), max(4, 1 << (n_channels - 1).bit_length())))
    padded[:n_points, :n_channels] = points
    return padded


def _build_formula(static: StaticKernelSpec, a: Any, b: Any) -> Any:
    metric = a.sqdist(b) if static.metric == DISTANCE else a | b
    return PROFILES[str(static.kernel)](metric, static.gamma, _SYMBOLS)


def compute_grid(static: StaticKernelSpec, x: FloatArray, y: FloatArray) -> FloatArray:
    """Return the static kernel between two point sets."""
    points = _pad_points(x)[:, None, None], _pad_points(y)[None, :, None]
    # KeOps only reduces. So x runs along a batch axis, and the sum is over an axis of length 1.
    with _LOCK:
        values = _build_formula(static, *map(load().LazyTensor, points)).sum(dim=2)
    return np.ascontiguousarray(values[: len(x), : len(y), 0])


def compute_row_sums(static: StaticKernelSpec, x: FloatArray, y: FloatArray) -> FloatArray:
    """Return the row sums of the static kernel between two point sets, in linear memory."""
    if len(y) == 1:
        return compute_grid(static, x, y)[:, 0]
    lazy, columns, sums = load().LazyTensor, _pad_points(y)[None], []
    n_rows = max(_GPU_TERMS // len(y), _GPU_ROWS) if has_gpu() else max(_CPU_TERMS // len(y), 1)
    for block in np.array_split(x, -(-len(x) // n_rows)):
        with _LOCK:
            values = _build_formula(static, lazy(_pad_points(block)[:, None]), lazy(columns)).sum(
                dim=1
            )
        sums.append(values[: len(block), 0])
    return np.concatenate(sums)


def solve_pairs(
    static: StaticKernelSpec, x: Batch, y: Batch, pairs: Pairs, width: int, rescale: bool
) -> Scaled:
    """Solve pairs on the CPU, from grids that KeOps fills."""
    entries = _GPU_GRID_ENTRIES if has_gpu() else cpu.GRID_ENTRIES
    fill = functools.partial(compute_grid, static)
    return cpu.solve_pairs(static, x, y, pairs, width, rescale, fill, entries)
