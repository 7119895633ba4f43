"""Signature kernels and their losses for PyTorch. Read more in :ref:`gradients`."""

from ._gram import signature_kernel
from ._losses import KernelScore, MMDLoss

__all__ = ["KernelScore", "MMDLoss", "signature_kernel"]
