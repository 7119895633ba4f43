"""Select the back end that solves pairs of paths."""

from collections.abc import Iterator
from typing import Protocol

from . import cpu, cuda, keops
from .batch import Batch, Pairs, Scaled
from .blocks import GramBlock, GramJob
from .static import StaticKernelSpec
from .tiled_backend import TiledBackend

#: "auto" means the CPU, until the tests have passed on a real GPU.
BACKENDS = ("auto", "cpu", "keops", "cuda")
#: Sums over pairs of points have no PDE, and so no CUDA sweep.
SUM_BACKENDS = BACKENDS[:3]


class Backend(Protocol):
    """Solves pairs of paths, and splits a Gram matrix into blocks that suit its hardware."""

    @property
    def max_task_nanoseconds(self) -> float:
        """The maximum work in one task, as time on one CPU core."""

    def solve_pairs(
        self, static: StaticKernelSpec, x: Batch, y: Batch, pairs: Pairs, width: int, rescale: bool
    ) -> Scaled:
        """Return the kernels of a list of pairs. A pure function."""

    def iterate_blocks(self, job: GramJob, n_jobs: int | None, verbose: int) -> Iterator[GramBlock]:
        """Yield blocks that cover the Gram, or its lower triangle if it is symmetric."""


def check_backend(name: str, static: StaticKernelSpec) -> None:
    """Raise an error that names the missing dependency if back end ``name`` cannot run."""
    if name in ("keops", "cuda") and callable(static.kernel):
        raise ValueError(f"backend={name!r} needs a named static_kernel, not a callable.")
    if name == "keops":
        keops.load()
    elif name == "cuda":
        cuda.load_cupy()


def select_backend(name: str) -> Backend:
    if name == "keops":
        return TiledBackend(keops.solve_pairs, *((1e8, 1e8) if keops.has_gpu() else (2e7, 6e7)))
    if name == "cuda":
        return cuda.CudaBackend()
    return TiledBackend(cpu.solve_pairs, 4e6, 6e7, has_float32=True)
