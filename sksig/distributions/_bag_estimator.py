"""The parameters and input validation that the two estimators on bags share."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._input import count_samples, validate_bags
from .._limits import check_memory
from .._paths import Paths
from .._typing import Collection, FloatArray, IntArray, Seed
from .._validation import check_integer, check_verbose, resolve_method
from ..kernels import SignatureKernel
from ..kernels._parameters import KernelEstimator
from ._cache import MemoryParameter
from ._config import DEFAULT_RIDGE, MMDConfig, PathKernelParameter
from ._interfaces import BagMethod, FittedBags, JobOptions
from ._kernel_method import PrecomputedMethod
from ._method_selection import create_method

type BagInput = Sequence[Paths] | FloatArray

_PRECOMPUTED_RTOL = 1e-6


class BagEstimator(KernelEstimator):
    """The parameters are documented on the subclasses."""

    def __init__(
        self,
        order: int = 2,
        *,
        method: str = "auto",
        ridge: float = DEFAULT_RIDGE,
        sigma: float | str = "auto",
        path_kernel: PathKernelParameter | str = None,
        lifted_kernel: SignatureKernel | None = None,
        n_components: int | None = None,
        random_state: Seed = None,
        memory: MemoryParameter = None,
        backend: str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.order = order
        self.method = method
        self.ridge = ridge
        self.sigma = sigma
        self.path_kernel = path_kernel
        self.lifted_kernel = lifted_kernel
        self.n_components = n_components
        self.random_state = random_state
        self.memory = memory
        self.backend = backend
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _is_precomputed(self) -> bool:
        return isinstance(self.path_kernel, str) and self.path_kernel == "precomputed"

    @override
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        tags.input_tags.allow_nan = not self._is_precomputed()
        tags.input_tags.three_d_array = False
        return tags

    def _select_method(self) -> BagMethod[Any]:
        """Validate the parameters, and return the algorithm that takes ``_read_input``'s result."""
        name = resolve_method(self.method, path_kernel=self.path_kernel)
        if self._is_precomputed():
            return PrecomputedMethod()
        config = MMDConfig.from_parameters(
            self.order,
            self.ridge,
            self.path_kernel,
            self.lifted_kernel,
            self.backend,
            self.n_jobs,
            self.verbose,
        )
        return create_method(name, config)

    def _get_job_options(self) -> JobOptions:
        n_jobs = getattr(self.path_kernel, "n_jobs", None) if self.n_jobs is None else self.n_jobs
        return JobOptions(n_jobs, check_verbose(self.verbose), self.memory)

    def _read_input(self, X: Collection, reset: bool) -> BagInput:
        """Return bags, or a matrix of squared MMDs if ``path_kernel="precomputed"``."""
        if not reset:
            check_is_fitted(self)
        if self._is_precomputed():
            return self._read_precomputed(X, reset)
        if reset:
            n_bags = count_samples(X)
            check_memory(
                32.0 * n_bags**2, f"The MMD between all {n_bags:,} bags", "Use fewer bags."
            )
        return validate_bags(self, X, reset=reset)

    def _read_precomputed(self, X: Collection, reset: bool) -> FloatArray:
        matrix = validate_data(self, X, reset=reset, dtype=np.float64)
        if reset and (
            matrix.shape[0] != matrix.shape[1]
            or not np.allclose(matrix, matrix.T)
            or np.abs(matrix.diagonal()).max() > _PRECOMPUTED_RTOL * np.abs(matrix).max()
        ):
            raise ValueError(
                "With path_kernel='precomputed', X must be the symmetric matrix of biased squared "
                "MMDs between the training bags, whose diagonal is zero."
            )
        if matrix.min() < -_PRECOMPUTED_RTOL * matrix.max():
            raise ValueError("Negative values in data: pass biased squared MMDs.")
        return np.maximum(matrix, 0.0)

    def _fit_bags(self, data: BagInput, support: IntArray) -> FittedBags[BagInput]:
        """Select the method, and fit it on the bags at the indices ``support``."""
        method, n_components = self._select_method(), self.n_components
        if n_components is not None:
            n_components = check_integer(n_components, "n_components")
        self.method_ = method.name
        return method.fit_bags(data, support, n_components, self.random_state, self.memory)
