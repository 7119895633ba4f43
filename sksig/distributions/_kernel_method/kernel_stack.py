"""Fit the kernel of each order on pooled paths."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.base import clone

from ..._parallel import limit_blas_threads
from ..._paths import (
    Paths,
    PathScaler,
    compute_common_time_grid,
    resample_paths,
    select_representatives,
)
from ..._typing import FloatArray
from ...kernels import BaseKernel, FittedKernel, FlatKernel, PathKernel, SignatureKernel, fit_kernel
from ...kernels._signature import check_kernel_input, fit_lifted_kernel
from .._conditional_embedding import compute_conditional_weights, create_paths_on_grid
from .._config import MMDConfig

#: The size of the reference bag, if ``lifted_kernel`` learns its scale and if it does not.
_REFERENCE_PATHS, _FIXED_SCALE_REFERENCE_PATHS = 100, 16


@dataclass(frozen=True)
class KernelStack:
    """The kernel on the paths, then the kernel on the predictive paths of each higher order."""

    base: FittedKernel
    higher: tuple[PathKernel, ...]
    ridge: float

    @property
    def kernels(self) -> tuple[FittedKernel, ...]:
        return (self.base, *self.higher)

    @property
    def order(self) -> int:
        return 1 + len(self.higher)

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        higher = tuple(kernel.with_n_jobs(n_jobs, verbose) for kernel in self.higher)
        return replace(self, base=self.base.with_n_jobs(n_jobs, verbose), higher=higher)


def check_path_lengths(config: MMDConfig, pooled: Paths) -> None:
    """Reject paths of one point, if the kernel uses only their increments."""
    kernel = getattr(config.path_kernel, "path_kernel", config.path_kernel) or SignatureKernel()
    check_kernel_input(kernel, pooled)


def _tighten_tol[Kernel: FittedKernel](kernel: Kernel, ridge: float, magnitude: float) -> Kernel:
    # Inverting K + m ridge I amplifies the solver's error by about magnitude / ridge.
    return kernel.with_tol(kernel.tol * min(1.0, 100 * ridge / magnitude))


def _loosen_tol[Kernel: FittedKernel](kernel: Kernel) -> Kernel:
    # The landmarks' approximation error is far larger than this, and the solver is much faster.
    return kernel.with_tol(min(100 * kernel.tol, 1e-2))


def _embed_reference_bag[Kernel: FittedKernel](
    kernel: Kernel, paths: Paths, time_grid: FloatArray, ridge: float
) -> tuple[Kernel, Paths]:
    """Return ``kernel`` at the tolerance that conditioning needs, and the predictive paths."""
    accurate_kernel = _tighten_tol(kernel, ridge, 1.0)
    prepared = accurate_kernel.prepare_paths(paths, prefixes=True)
    prefix_grams = accurate_kernel.compute_prefix_grams(prepared, prepared, symmetric=True)
    eigenvalues, eigenvectors = np.linalg.eigh(prefix_grams[-1])
    features = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0.0))
    embeddings = compute_conditional_weights(prefix_grams, ridge) @ features
    magnitude = float(np.median(prefix_grams[-1].diagonal()))
    return _tighten_tol(kernel, ridge, magnitude), create_paths_on_grid(embeddings, time_grid)


def fit_kernel_stack(config: MMDConfig, pooled: Paths, approximate: bool = False) -> KernelStack:
    """Fit the scale of every order's kernel. The result is invariant to permuting the paths."""
    if not isinstance(config.path_kernel, BaseKernel):
        flat = FlatKernel(clone(config.path_kernel), int(pooled.lengths[0]), config.backend)
        return KernelStack(flat, (), config.ridge)
    base = fit_kernel(config.path_kernel, pooled).with_n_jobs(config.n_jobs)
    if config.order == 1:
        return KernelStack(base, (), config.ridge)

    # The scale of predictive paths is learned from a subsample, which is embedded as one bag.
    learns_scale = isinstance(config.lifted_kernel.scale, str)
    n_paths = _REFERENCE_PATHS if learns_scale else _FIXED_SCALE_REFERENCE_PATHS
    standardised = PathScaler.fit(pooled).transform_paths(pooled)
    paths = pooled.take(select_representatives(standardised, n_paths))
    time_grid = compute_common_time_grid(paths)
    paths = resample_paths(paths, time_grid, "last")
    with limit_blas_threads():
        base, paths = _embed_reference_bag(base, paths, time_grid, config.ridge)
        higher = [fit_lifted_kernel(config.lifted_kernel, paths)]
        for _ in range(config.order - 2):
            higher[-1], paths = _embed_reference_bag(higher[-1], paths, time_grid, config.ridge)
            higher.append(fit_lifted_kernel(config.lifted_kernel, paths))
    if approximate:
        base, higher = _loosen_tol(base), [_loosen_tol(kernel) for kernel in higher]
    return KernelStack(base, tuple(higher), config.ridge)
