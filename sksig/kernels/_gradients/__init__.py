"""Gradients of kernels in the points of paths, on NumPy or CuPy arrays, for torch and jax."""

from .gram import check_has_gradients, compute_gram_gradients, make_plain_kernel
from .loss import FirstOrderLoss, Loss

NO_SECOND_DERIVATIVE = (
    "sksig has first derivatives only, in reverse mode. Its gradients cannot be differentiated "
    "again, as a Hessian or a gradient penalty would need."
)

__all__ = [
    "NO_SECOND_DERIVATIVE",
    "FirstOrderLoss",
    "Loss",
    "check_has_gradients",
    "compute_gram_gradients",
    "make_plain_kernel",
]
