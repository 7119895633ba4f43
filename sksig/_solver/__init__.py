"""The Goursat PDE solver behind every signature kernel. It knows nothing of scikit-learn."""

from .backends import BACKENDS, SUM_BACKENDS, check_backend
from .batch import BackendError, KernelOverflowError
from .error_model import UnsolvableError
from .gram import Solver, check_gram_memory
from .prepared import PreparedBatch
from .static import INNER_PRODUCT_KERNELS, PROFILE_NAMES, StaticKernelSpec
from .terms import GramTerm

__all__ = [
    "BACKENDS",
    "INNER_PRODUCT_KERNELS",
    "PROFILE_NAMES",
    "SUM_BACKENDS",
    "BackendError",
    "GramTerm",
    "KernelOverflowError",
    "PreparedBatch",
    "Solver",
    "StaticKernelSpec",
    "UnsolvableError",
    "check_backend",
    "check_gram_memory",
]
