"""``method="kernel"``: the estimators of Salvi et al. (2021), on one ``path_kernel``."""

from .estimate import estimate_exact_mmd, estimate_grouped_mmd, estimate_landmark_mmd
from .kernel_method import KernelMethod, PrecomputedMethod

__all__ = [
    "KernelMethod",
    "PrecomputedMethod",
    "estimate_exact_mmd",
    "estimate_grouped_mmd",
    "estimate_landmark_mmd",
]
