"""The validated parameters that define an MMD."""

from dataclasses import dataclass
from typing import Self

from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process.kernels import Kernel

from .._limits import MAX_ORDER
from .._parallel import count_workers
from .._validation import check_choice, check_integer, check_real, check_verbose
from ..kernels import BaseKernel, SignatureKernel, check_kernel
from ..kernels._backends import BACKENDS
from ..kernels._signature import check_lifted_kernel

DEFAULT_RIDGE = 1e-3

type PathKernelParameter = BaseKernel | FrozenEstimator | Kernel | None


@dataclass(frozen=True)
class MMDConfig:
    """The parameters that all public entry points share, with the default kernels filled in."""

    order: int
    ridge: float
    path_kernel: BaseKernel | Kernel
    lifted_kernel: SignatureKernel
    backend: str | None
    n_jobs: int | None
    verbose: int

    @classmethod
    def from_parameters(
        cls,
        order: int,
        ridge: float,
        path_kernel: PathKernelParameter,
        lifted_kernel: SignatureKernel | None,
        backend: str | None,
        n_jobs: int | None,
        verbose: int,
    ) -> Self:
        """Validate the parameters, and copy the kernels."""
        order = check_integer(order, "order", 1, MAX_ORDER)
        count_workers(n_jobs)
        if backend is not None:
            check_choice(backend, "backend", BACKENDS)
        if not isinstance(path_kernel, Kernel):
            path_kernel = check_kernel(path_kernel, "path_kernel", n_jobs, backend)
            n_jobs = path_kernel.n_jobs
        elif order > 1:
            raise ValueError(
                f"path_kernel={path_kernel} compares flattened paths, which have no prefixes to "
                f"condition on at order={order}. Pass order=1, or a SignatureKernel."
            )
        lifted_kernel = check_lifted_kernel(lifted_kernel, path_kernel, n_jobs, backend)
        ridge = check_real(ridge, "ridge")
        return cls(
            order, ridge, path_kernel, lifted_kernel, backend, n_jobs, check_verbose(verbose)
        )
