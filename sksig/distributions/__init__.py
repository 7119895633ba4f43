"""Distances, tests and regression between distributions of paths."""

from ._bag_kernel import HigherOrderMMDKernel
from ._bag_regressor import DistributionKernelRidge
from ._result import MMDTestResult
from ._squared_mmd import squared_mmd
from ._two_sample import mmd_test

__all__ = [
    "DistributionKernelRidge",
    "HigherOrderMMDKernel",
    "MMDTestResult",
    "mmd_test",
    "squared_mmd",
]
