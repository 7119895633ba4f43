"""Assemble each CUDA kernel's source from constants, generated functions and the ``.cu`` files."""

import enum
import functools
from collections.abc import Mapping
from importlib import resources
from typing import NamedTuple

from ..batch import RESCALE_BITS
from ..increments import N_SAMPLES, PAIRED_QUANTILES
from ..scheme import MOMENTS
from ..series import MAX_POWER
from ..static import DIFFERENCES, DISTANCE, INCREMENTS, StaticKernelSpec
from .codegen import write_cell_update, write_static_kernel, write_transposed_update
from .device import BLOCK_THREADS

#: The sweep loads cells and channels in groups of this size.
PADDING = 4
_C_TYPES = {"float32": "float", "float64": "double"}


class PrefixOutput(enum.IntEnum):
    """What the sweep writes for the cells on the grid's diagonal."""

    NO_PREFIXES = 0
    PREFIX_VALUES = 1  # the kernels of equal-time prefixes
    PREFIX_LOGS = 2  # their logarithms only, indexed by the rows of the batch


class Statistic(enum.IntEnum):
    """The columns that ``measure.cu`` writes for each path."""

    MAX_LENGTH = 0
    VARIATION = 1
    MAX_SQUARED_NORM = 2
    LOG_NORM = 3
    LOG_AMPLIFICATION = 4
    PEAK_COUNT = 5
    MISMATCH = 6
    COSINE_CUBES = 7
    COSINE_FIFTH_POWERS = 8
    REPEAT_COUNT = 9
    POWER_SUMS = 10  # the first of MAX_POWER columns


N_STATISTICS = Statistic.POWER_SUMS + MAX_POWER


class SweepVariant(NamedTuple):
    """The settings that are compiled into the sweep."""

    static: StaticKernelSpec
    scheme_index: int
    dtype: str
    wide: bool  # whether there are too many channels to keep a panel's points in registers
    rescale: bool
    prefixes: PrefixOutput = PrefixOutput.NO_PREFIXES
    adjoint: bool = False

    @property
    def moments(self) -> int:
        return MOMENTS[self.scheme_index]

    @property
    def panel_width(self) -> int:
        """The number of columns whose edges fit in one thread's registers."""
        widths = (4, 4, 2, 1, 1, 1) if self.adjoint else (4, 4, 4, 2, 2, 1)
        return widths[self.moments - 1]

    @property
    def resident_blocks(self) -> int:
        """The blocks per multiprocessor: 8 leave a thread 128 registers, and 4 leave it 255."""
        if self.dtype == "float32":
            return 6 if self.adjoint and self.moments > 1 else 8
        return 4

    def count_edge_entries(self) -> tuple[int, int, int]:
        """Return ``ROW_SIZE``, ``PANEL_SIZE`` and ``TAPE_SIZE`` of ``block.cuh``."""
        overlap, derivatives = self.static.form == DIFFERENCES, self.static.kernel != "linear"
        row_size = 1 + self.moments + overlap + self.rescale
        panel_size = self.panel_width * (self.moments + overlap) + self.rescale
        cell_records = self.panel_width * (self.moments + 1 + derivatives)
        return row_size, panel_size, 1 + self.moments + cell_records + self.rescale


def _read_file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text()


def _write_header(dtype: str, constants: Mapping[str, int], overlap: bool = False) -> str:
    constants = {"OVERLAP": overlap, "PADDING": PADDING, **constants}
    lines = [f"#define {name} {int(value)}" for name, value in constants.items()]
    return "\n".join([*lines, f"typedef {_C_TYPES[dtype]} real;", _read_file("common.cuh")])


@functools.cache
def write_affine_source(dtype: str) -> str:
    return _write_header(dtype, {}) + _read_file("affine.cu")


@functools.cache
def write_pack_source(form: int, dtype: str) -> str:
    header = _write_header(dtype, {"INCREMENTS": form == INCREMENTS}, form == DIFFERENCES)
    return header + _read_file("pack.cu")


@functools.lru_cache
def write_measure_source(static: StaticKernelSpec) -> str:
    constants = {
        "INCREMENTS": static.form == INCREMENTS,
        "DISTANCE": static.metric == DISTANCE,
        "MAX_POWER": MAX_POWER,
        "N_SAMPLES": N_SAMPLES,
        "N_STATISTICS": N_STATISTICS,
        **Statistic.__members__,
    }
    quantiles = ", ".join(map(str, PAIRED_QUANTILES))
    parts = [
        _write_header("float64", constants, static.form == DIFFERENCES),
        f"__device__ const int PAIRED_QUANTILES[] = {{{quantiles}}};",
        write_static_kernel(str(static.kernel)),
        _read_file("measure.cu"),
    ]
    return "\n".join(parts)


@functools.lru_cache(maxsize=512)
def write_sweep_source(variant: SweepVariant) -> str:
    static = variant.static
    constants = {
        "MOMENTS": variant.moments,
        "PANEL": variant.panel_width,
        "BLOCK_THREADS": BLOCK_THREADS,
        "RESIDENT_BLOCKS": variant.resident_blocks,
        "DISTANCE": static.metric == DISTANCE,
        "LINEAR": static.kernel == "linear",
        "WIDE": variant.wide,
        "RESCALE": variant.rescale,
        "RESCALE_BITS": RESCALE_BITS,
        "PREFIXES": variant.prefixes,
        "ADJOINT": variant.adjoint,
        **PrefixOutput.__members__,
    }
    sizes = "ROW_SIZE == {} && PANEL_SIZE == {} && TAPE_SIZE == {}"
    parts = [
        _write_header(variant.dtype, constants, static.form == DIFFERENCES),
        write_cell_update(variant.scheme_index),
        write_transposed_update(variant.scheme_index) if variant.adjoint else "",
        write_static_kernel(str(static.kernel)),
        _read_file("block.cuh"),
        f"static_assert({sizes.format(*variant.count_edge_entries())});",
        _read_file("sweep.cu"),
    ]
    return "\n".join(parts)
