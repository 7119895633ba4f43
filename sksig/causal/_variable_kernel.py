"""Fit a path kernel to one variable, and compute its principal components."""

from copy import copy

import numpy as np

from .._paths import Paths, resample_paths, select_representatives
from .._paths.recordings import close_time_gaps
from .._stats.scaling import compute_principal_axes
from .._typing import FloatArray
from ..kernels import BaseKernel, FittedKernel, NystroemKernel, fit_kernel

#: The median kernel between samples. A kernel this flat is nearly linear in the path, and a
#: regression on a few hundred samples can remove a confounder only from features that simple.
MEDIAN_SIMILARITY = 0.96
#: A larger gamma on a smaller scale resolves time this much more finely, and values as before.
_GAMMA_FACTOR = 8
_N_LANDMARKS = 64
_N_COMPONENTS = 24


def has_learned_scale(kernel: BaseKernel) -> bool:
    return isinstance(getattr(kernel, "scale", "auto"), str)


def fit_variable_kernel(kernel: BaseKernel, paths: Paths) -> tuple[FittedKernel, Paths]:
    """Return the kernel fitted to a variable, and the paths on which to evaluate it."""
    gamma_factor, paths = 1, close_time_gaps(paths)
    if has_learned_scale(kernel):
        if paths.times is not None or np.ptp(paths.lengths):
            # On one grid, sampling times that variables share cannot appear as dependence.
            paths = resample_paths(paths, int(2 * paths.lengths.mean()), "linear")
        if getattr(kernel, "static_kernel", "linear") not in ("linear", "polynomial"):
            gamma_factor = _GAMMA_FACTOR
            kernel = copy(kernel).set_params(gamma=kernel.get_params()["gamma"] * gamma_factor)
    return fit_kernel(kernel, paths, similarity=MEDIAN_SIMILARITY ** (1 / gamma_factor)), paths


def compute_kernel_components(kernel: BaseKernel, paths: Paths) -> FloatArray:
    """Return the leading kernel principal components, one in each row, with unit variance."""
    landmark_indices = select_representatives(paths, _N_LANDMARKS)
    fitted, paths = fit_variable_kernel(kernel, paths)
    features = NystroemKernel.fit(fitted, paths, landmark_indices).embed_paths(paths)
    centred = features - features.mean(axis=0)
    variances, axes = compute_principal_axes(centred, _N_COMPONENTS, fitted.tol)
    above_solver_error = variances * len(paths) > fitted.tol * np.square(features).max()
    return (centred @ axes / np.sqrt(variances)).T[above_solver_error]
