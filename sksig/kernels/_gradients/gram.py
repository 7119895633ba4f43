"""The product of a Gram matrix's Jacobian with a matrix of weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._solver import GramTerm
from ..._solver.adjoint import check_differentiable
from ..._validation import check_flag
from .._device import Samples, apply_to_samples, is_on_device
from .._function import make_solver
from .._options import PathOptions
from .._path_kernel import PathKernel
from .sums import Array, SumRequest, SumResult, compute_gram_sum, restore_layouts

#: A sweep whose values are discarded multiplies ``tol`` by this. Gradients stay within 100 ``tol``.
GRADIENT_TOL_FACTOR = 8


def make_plain_kernel(add_time: bool, **options: Any) -> PathKernel:
    """Return the kernel that ``signature_kernel`` computes with these options."""
    return PathKernel(make_solver(**options), PathOptions(check_flag(add_time, "add_time")))


def check_has_gradients(kernel: PathKernel) -> None:
    """Refuse a kernel that has no gradients, before its Gram is computed."""
    check_differentiable(kernel.solver)


def compute_gram_gradients(
    kernel: PathKernel, X: Any, Y: Any, weights: Array, requires_grad: Sequence[bool]
) -> list[Any]:
    """Return the gradient of ``sum(weights * gram)`` in X and in Y, or None where not required."""
    n_samples = 1 if Y is None else 2
    if not is_on_device(weights):
        weights = np.asarray(weights, dtype=np.float64)
    terms = [GramTerm(0, n_samples - 1, weights)]
    backend = "cuda" if is_on_device(weights) else kernel.solver.backend
    request = SumRequest(terms, requires_grad[:n_samples], backend, tol_factor=GRADIENT_TOL_FACTOR)

    def compute_sum(samples: Samples) -> SumResult:
        return compute_gram_sum(kernel, samples, request)

    gradients = apply_to_samples(compute_sum, X, Y, fitted=False).gradients
    return restore_layouts((X, Y), [*gradients, None])
