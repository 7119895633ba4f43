"""What the estimators above ``kernels`` need to know of the solver's back ends."""

from .._solver import BACKENDS, SUM_BACKENDS, StaticKernelSpec, UnsolvableError, keops
from .._typing import FloatArray

__all__ = ["BACKENDS", "SUM_BACKENDS", "UnsolvableError", "compute_keops_gaussian_sums"]


def compute_keops_gaussian_sums(points: FloatArray, gamma: float) -> FloatArray:
    """Return each point's sum of RBF kernels with all of them, computed by KeOps."""
    return keops.compute_row_sums(StaticKernelSpec("rbf", gamma), points, points)
