"""The baselines: a kernel from scikit-learn on paths flattened to vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.gaussian_process.kernels import RBF, Matern

from .._parallel import iterate_row_blocks
from .._paths import Paths
from .._solver import StaticKernelSpec, check_gram_memory, keops
from .._typing import FloatArray
from ._protocol import PreparedPaths, WholePathKernel

_KEOPS_NAMES = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52", np.inf: "rbf"}


@dataclass(frozen=True)
class FlatKernel(WholePathKernel):
    """It takes paths of one length, and so has no prefixes."""

    kernel: Any
    n_steps: int
    backend: str | None

    @property
    def tol(self) -> float:
        return 1e-12

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        return self

    def embed_paths(self, paths: Paths) -> FloatArray:
        if (paths.lengths != self.n_steps).any():
            other = paths.lengths[paths.lengths != self.n_steps][0]
            raise ValueError(
                f"{self.kernel} compares flattened paths, so they need one length; got "
                f"{self.n_steps} and {other} steps. A SignatureKernel takes any lengths."
            )
        return paths.points.reshape(len(paths), -1)

    def compare_embeddings(self, x: FloatArray, y: FloatArray, symmetric: bool) -> FloatArray:
        check_gram_memory(2 * len(x), len(y))
        return np.concatenate(list(self._iterate_blocks(x, y)))

    def compute_row_sums(self, x: PreparedPaths, y: PreparedPaths) -> FloatArray:
        (a,), (b,) = x, y
        if static := self._get_keops_kernel():
            return keops.compute_row_sums(
                static, a / self.kernel.length_scale, b / self.kernel.length_scale
            )
        return np.concatenate([block.sum(axis=1) for block in self._iterate_blocks(a, b)])

    def compute_sum_and_trace(self, x: PreparedPaths, y: PreparedPaths) -> tuple[float, float]:
        return float(self.compute_row_sums(x, y).sum()), float(self.kernel.diag(x[-1]).sum())

    def _get_keops_kernel(self) -> StaticKernelSpec | None:
        """Return the kernel at unit length scale, if KeOps is to compute it."""
        name = _KEOPS_NAMES.get(getattr(self.kernel, "nu", np.inf))
        if self.backend != "cuda" and type(self.kernel) in (RBF, Matern) and name:
            static = StaticKernelSpec(name, 0.5 if name == "rbf" else 1.0)
            return static if self.backend == "keops" else None
        if self.backend in ("keops", "cuda"):
            raise ValueError(
                f"backend={self.backend!r} cannot run {self.kernel}. Flattened paths run on 'cpu', "
                "and on 'keops' under RBF, or Matern with nu of 0.5, 1.5 or 2.5."
            )
        return None

    def _iterate_blocks(self, x: FloatArray, y: FloatArray) -> Iterator[FloatArray]:
        static = self._get_keops_kernel()
        for rows in iterate_row_blocks(len(x), 4 * len(y)):
            block = x[rows]
            if static:
                yield keops.compute_grid(
                    static, block / self.kernel.length_scale, y / self.kernel.length_scale
                )
            else:
                yield self.kernel(block, y)
