"""Choose how warps share the pairs of paths, and launch the sweep."""

import functools
import threading
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..._limits import TooLargeError
from ..._typing import FloatArray
from ..error_model import FLOAT32_ROUNDING_FRACTION, MAX_FLOAT32_SCHEME_INDEX
from ..scheme_selection import select_pair_schemes
from .device import BLOCK_THREADS, WARP_SIZE, DeviceArray, count_multiprocessors, launch_kernel
from .layout import Operand
from .source import SweepVariant, write_sweep_source

#: The usual maximum of device memory for checkpoints and tapes. One very long pair may need more.
WORKSPACE_BYTES = 2**30
#: The maximum number of rows in a block that is taped, or that has a launch of its own.
MAX_BAND_HEIGHT = 128
_UNCHECKED_BYTES = 2**20  # a smaller workspace is allocated without querying the free memory
_MAX_LAUNCH_CELLS = 2**35  # a fraction of a second, within a display driver's timeout
_MIN_GROUP_SIZE = 8  # smaller groups exchange too many of their edges through memory
_LAUNCH_TIME_STEPS = 40  # the latency of a launch, in time steps of a warp
_WORKSPACE_LOCK = threading.Lock()  # concurrent callers then reuse one workspace from the pool


class PairSet(NamedTuple):
    """``n_grams`` Gram matrices between successive equal parts of two operands."""

    n_grams: int = 1
    triangular: bool = False  # the operands are the same paths, so half of the pairs are solved
    allow_wavefront: bool = True


class Weights(NamedTuple):
    """The factors of each pair's weight in a sum."""

    matrix: DeviceArray | None = None
    common: float = 1.0
    diagonal: float = 1.0


class Outputs(NamedTuple):
    """Where the sweep writes each pair's kernel. See ``sweep.cu``."""

    values: DeviceArray | None = None
    scaled_values: DeviceArray | None = None
    n_prefixes: int = 1
    time_indices: DeviceArray | None = None


class _Plan(NamedTuple):
    group_size: int
    band_height: int
    n_bands: int
    n_strips: int
    n_workers: int  # the warps that share one pair, with a launch for each turn if above 1

    @property
    def pairs_per_warp(self) -> int:
        return WARP_SIZE // self.group_size


def select_scheme_and_dtype(
    x_features: FloatArray, y_features: FloatArray, float32_error: float, tol: float
) -> tuple[int, str]:
    """Return the scheme index and dtype for all pairs, from one row of maximum features each."""
    if float32_error <= FLOAT32_ROUNDING_FRACTION * tol:
        remainder = (1 - FLOAT32_ROUNDING_FRACTION) * tol
        scheme_index = int(select_pair_schemes(x_features, y_features, remainder)[0, 0])
        if scheme_index <= MAX_FLOAT32_SCHEME_INDEX:
            return scheme_index, "float32"
    return int(select_pair_schemes(x_features, y_features, tol)[0, 0]), "float64"


@functools.lru_cache(maxsize=1024)
def _choose_plan(
    n_pairs: int,
    n_rows: int,
    n_panels: int,
    adjoint: bool,
    resident_warps: int,
    max_height: int,
    allow_wavefront: bool,
) -> _Plan:
    """Return the plan with the fewest time steps, counting those of warps that must wait."""
    n_bands = -(-n_rows // max_height)
    band_height = -(-n_rows // n_bands)
    candidates = []
    for group_size in range(min(_MIN_GROUP_SIZE, n_panels), min(WARP_SIZE, n_panels) + 1):
        n_strips = -(-n_panels // group_size)
        occupancy = n_pairs / (WARP_SIZE // group_size) / resident_warps
        serial = _Plan(group_size, band_height, n_bands, n_strips, 1)
        if not adjoint:
            serial = serial._replace(band_height=n_rows, n_bands=1)
        n_blocks = serial.n_bands * n_strips
        # The adjoint solves every block but the last twice, at about a quarter of its total cost.
        n_sweeps = n_blocks + adjoint * (n_blocks - 1) / 3
        cost = max(occupancy, 1) * n_sweeps * (serial.band_height + group_size - 1)
        candidates.append((cost, serial))

        if allow_wavefront and (n_workers := min(n_bands, n_strips)) > 1:
            n_turns = (n_bands + n_strips - 1) * (1 + adjoint / 3)
            turn_cost = max(occupancy * n_workers, 1) * (band_height + group_size - 1)
            wavefront = _Plan(group_size, band_height, n_bands, n_strips, n_workers)
            candidates.append((n_turns * (turn_cost + _LAUNCH_TIME_STEPS), wavefront))
    return min(candidates)[1]


class _SlotLayout(NamedTuple):
    """The checkpoints of one pair, in entries. See ``sweep.cu``."""

    row_copy_size: int
    panel_copy_size: int
    panel_offset: int
    size: int


def _lay_out_workspace(variant: SweepVariant, plan: _Plan) -> tuple[_SlotLayout, int]:
    """Return the layout of a pair's checkpoints, and the size of the tapes for one warp's pairs."""
    row_size, panel_size, tape_size = variant.count_edge_entries()
    row_edges = plan.n_bands * plan.band_height * row_size
    panel_edges = plan.n_strips * plan.group_size * panel_size
    if not variant.adjoint:
        return _SlotLayout(row_edges, panel_edges, row_edges, row_edges + panel_edges), 0
    offset = row_edges * plan.n_strips
    slot = _SlotLayout(row_edges, panel_edges, offset, offset + panel_edges * plan.n_bands)
    n_time_steps = plan.band_height + plan.group_size - 1
    return slot, plan.n_workers * n_time_steps * tape_size * WARP_SIZE


def _limit_warps(cupy: ModuleType, n_warps: int, warp_bytes: int, grid: tuple[int, int]) -> int:
    """Return how many of ``n_warps`` have their workspace within the memory budget."""
    n_warps = max(min(n_warps, WORKSPACE_BYTES // warp_bytes), 1)
    pooled_bytes = cupy.get_default_memory_pool().free_bytes()
    if n_warps * warp_bytes <= max(_UNCHECKED_BYTES, pooled_bytes):
        return n_warps
    free_bytes = cupy.cuda.runtime.memGetInfo()[0] + pooled_bytes
    if warp_bytes > free_bytes:
        raise TooLargeError(
            f"Paths of {grid[0]:,} and {grid[1]:,} steps need {warp_bytes / 1e9:,.1f} GB of GPU "
            f"memory, and {free_bytes / 1e9:,.1f} GB is free. Subsample them, or cut them into "
            "windows."
        )
    return max(min(n_warps, free_bytes // 2 // warp_bytes), 1)


def launch_sweep(
    cupy: ModuleType,
    variant: SweepVariant,
    n_channels: int,
    x: Operand,
    y: Operand,
    pairs: PairSet,
    outputs: Outputs = Outputs(),  # noqa: B008
    weights: Weights = Weights(),  # noqa: B008
) -> None:
    """Solve the pairs, and write the outputs and the operands' totals and gradients."""
    n_x, n_y = len(x.paths) // pairs.n_grams, len(y.paths) // pairs.n_grams
    n_pairs = pairs.n_grams * (n_x * (n_x + 1) // 2 if pairs.triangular else n_x * n_y)
    n_rows, n_columns = x.count_max_cells(variant.static), y.count_max_cells(variant.static)
    resident_blocks = variant.resident_blocks * count_multiprocessors(
        cupy, cupy.cuda.get_device_id()
    )
    resident_warps = resident_blocks * BLOCK_THREADS // WARP_SIZE
    n_panels = -(-n_columns // variant.panel_width)
    plan = _choose_plan(
        n_pairs,
        n_rows,
        n_panels,
        variant.adjoint,
        resident_warps,
        MAX_BAND_HEIGHT,
        pairs.allow_wavefront,
    )

    slot, tape_size = _lay_out_workspace(variant, plan)
    checkpoint_size = plan.pairs_per_warp * slot.size
    warp_bytes = (checkpoint_size + tape_size) * np.dtype(variant.dtype).itemsize
    n_warps = min(-(-n_pairs // plan.pairs_per_warp), resident_warps)
    n_turns = (plan.n_bands + plan.n_strips - 2) * (1 + variant.adjoint) + 1
    job_arguments = (
        *x.list_arguments(),
        *y.list_arguments(),
        *(n_channels, float(variant.static.gamma), n_x, n_y, pairs.triangular, pairs.n_grams),
        *outputs,
        *(weights.matrix, float(weights.common), float(weights.diagonal)),
    )
    source = write_sweep_source(variant)

    with _WORKSPACE_LOCK:
        n_warps = _limit_warps(cupy, n_warps, warp_bytes, (n_rows, n_columns))
        workspace = cupy.empty(n_warps * (checkpoint_size + tape_size), variant.dtype)
        plan_arguments = (
            *(plan.group_size, plan.band_height, plan.n_workers, n_warps),
            *(workspace, *slot, n_warps * checkpoint_size),
        )
        launch_pairs = n_warps * plan.pairs_per_warp
        if plan.n_workers == 1:
            launch_pairs *= max(_MAX_LAUNCH_CELLS // (launch_pairs * n_rows * n_columns), 1)
        launch_turns = n_turns if plan.n_workers == 1 else 1
        for first_pair in range(0, n_pairs, launch_pairs):
            pair_range = (first_pair, min(first_pair + launch_pairs, n_pairs))
            for turn in range(0, n_turns, launch_turns):
                arguments = (
                    *job_arguments,
                    *plan_arguments,
                    *pair_range,
                    turn,
                    turn + launch_turns,
                )
                launch_kernel(
                    cupy, source, "sweep", n_warps * plan.n_workers * WARP_SIZE, *arguments
                )
        del workspace, plan_arguments, arguments


def compute_diagonal(
    cupy: ModuleType,
    variant: SweepVariant,
    n_channels: int,
    x: Operand,
    y: Operand,
    n_prefixes: int = 1,
    time_indices: DeviceArray | None = None,
) -> DeviceArray:
    """Return the kernels of corresponding paths, as ``[path, prefix, mantissa or exponent]``."""
    scaled_values = cupy.empty((len(x.paths), n_prefixes, 2))
    outputs = Outputs(None, scaled_values, n_prefixes, time_indices)
    launch_sweep(cupy, variant, n_channels, x, y, PairSet(len(x.paths)), outputs)
    return scaled_values
