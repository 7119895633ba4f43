"""The squared MMD and the kernel score, with their gradients."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, override

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._features.window_specs import WindowSpec
from ..._paths import Paths, PathScaler, select_training_paths
from ..._solver import BACKENDS, GramTerm, StaticKernelSpec, check_backend
from ..._validation import check_choice, check_flag, check_real
from .._base import BaseKernel, fit_kernel
from .._device import DeviceSamples, Samples, apply_to_samples, read_host_samples
from .._multiscale import SumKernel, fit_window_kernels
from .._path_kernel import PathKernel
from .._protocol import FittedKernel
from .._signature import check_kernel
from .sums import Array, SumRequest, SumResult, compute_gram_sum, restore_layouts

#: The default kernel's tolerance. A minibatch's sampling noise is much larger.
TRAINING_TOL = 1e-3
#: The default loss adds a kernel on these windows, as the signature barely depends on volatility.
_INCREMENT_WINDOW, _MAX_WINDOWS = WindowSpec("steps", 3), 96


def _get_kernel_backend(estimator: Any) -> str:
    """Return the ``backend`` parameter of a kernel, or of the kernel that it wraps."""
    if isinstance(estimator, FrozenEstimator):
        return _get_kernel_backend(estimator.estimator)
    if hasattr(estimator, "path_kernel"):
        return _get_kernel_backend(estimator.path_kernel)
    return str(getattr(estimator, "backend", "auto"))


def _flatten_ensembles(X: Any, Y: Any) -> tuple[Any, int]:
    """Return the members of all ensembles as one collection, and the number of ensembles."""
    x_shape: tuple[int, ...] = getattr(X, "shape", ())
    y_shape: tuple[int, ...] = getattr(Y, "shape", ())
    if len(x_shape) == len(y_shape) == 3 and y_shape[1] == 1 < x_shape[1]:
        raise ValueError(
            f"Y has shape {y_shape}, so its paths have one time step, where those of X have "
            f"{x_shape[1]}. To score a batch of ensembles, pass X as (batch, members, steps, "
            "channels) and Y as (batch, steps, channels)."
        )
    if len(x_shape) != 4:
        return X, 1
    if len(y_shape) != 3 or y_shape[0] != x_shape[0]:
        raise ValueError(
            f"X has shape {x_shape}, which is (batch, members, steps, channels), so Y must be an "
            f"array of shape ({x_shape[0]}, steps, channels); got {y_shape or type(Y).__name__}."
        )
    return X.reshape(x_shape[0] * x_shape[1], *x_shape[2:]), x_shape[0]


def select_fitting_paths(samples: Sequence[Paths]) -> Paths:
    """Return the paths to which a loss fits its kernels: those of Y, if they can set a scale."""
    # One observed path cannot set a scale, and a constant channel would always be ignored.
    sets_scale = len(samples[1]) > 1 and np.ptp(samples[1].points, axis=0).all()
    return samples[1] if sets_scale else Paths.concatenate(samples)


class Loss(ABC):
    """A squared MMD or, without the term of Y with itself, a kernel score.

    A kernel that is not fitted yet is fitted once, to the first Y.
    """

    def __init__(
        self,
        path_kernel: Any,
        *,
        is_score: bool,
        unbiased: bool,
        tol: float | None,
        backend: str | None,
        n_jobs: int | None,
    ) -> None:
        if isinstance(path_kernel, BaseKernel) and hasattr(path_kernel, "_kernel"):
            path_kernel = FrozenEstimator(path_kernel)
        self.estimator = check_kernel(path_kernel, "path_kernel", n_jobs)
        self.is_score, self.unbiased = is_score, check_flag(unbiased, "unbiased")
        self.is_default = path_kernel is None
        self.tol = None if tol is None else check_real(tol, "tol", 1e-12, 1e-2, closed=True)
        if backend is None:
            backend = _get_kernel_backend(path_kernel)
        self.backend = check_choice(backend, "backend", BACKENDS)
        check_backend(self.backend, StaticKernelSpec("linear"))

    def _list_terms(self, sizes: Sequence[int], n_grams: int) -> list[GramTerm]:
        # The CPU fills its lanes with second paths, so those are the members of each ensemble.
        first, second = (1, 0) if n_grams > 1 else (0, 1)
        terms = [GramTerm(first, second, -2 * n_grams / (sizes[0] * sizes[1]), n_grams=n_grams)]
        for i, size in enumerate(sizes[: 1 if self.is_score else 2]):
            n_partners = size // n_grams - self.unbiased
            if not n_partners:
                raise ValueError(
                    f"An unbiased loss needs at least two paths, but {'XY'[i]} has one."
                )
            terms.append(GramTerm(i, i, 1 / (size * n_partners), not self.unbiased, n_grams))
        return terms

    def evaluate(
        self,
        X: Any,
        Y: Any,
        requires_grad: Sequence[bool],
        dtype: np.dtype = np.dtype(np.float64),  # noqa: B008
    ) -> tuple[Array, list[Any]]:
        """Return the loss, and its gradient in X and in Y, or None where it is not required.

        They are float64, and stay where they were computed. The loss must fit in ``dtype``.
        """
        if Y is None:
            raise ValueError("Y must hold the observed paths; got None.")
        value, gradients = self._compute_loss(X, Y, requires_grad, dtype)
        return value, restore_layouts((X, Y), gradients)

    @abstractmethod
    def _compute_loss(
        self, X: Any, Y: Any, requires_grad: Sequence[bool], dtype: np.dtype
    ) -> SumResult:
        """Return the loss, and its gradient in each sample's concatenated points."""


class FirstOrderLoss(Loss):
    """The loss of order 1, which is a weighted sum of one kernel's values."""

    kernel: FittedKernel | None = None

    def _fit_kernel(self, samples: list[Paths]) -> FittedKernel:
        paths = select_fitting_paths(samples)
        kernel = fit_kernel(self.estimator, paths)
        if self.is_default:
            scaler = PathScaler.fit(paths)
            sample = select_training_paths(paths, scaler)
            extra = fit_window_kernels(
                sample, scaler, [_INCREMENT_WINDOW], _MAX_WINDOWS, kernel.tol
            )
            assert isinstance(kernel, PathKernel)
            kernel = SumKernel((kernel, *extra), np.full(2, 0.5)).with_n_jobs(self.estimator.n_jobs)
            kernel = kernel.with_tol(TRAINING_TOL)
        return kernel if self.tol is None else kernel.with_tol(self.tol)

    @override
    def _compute_loss(
        self, X: Any, Y: Any, requires_grad: Sequence[bool], dtype: np.dtype
    ) -> SumResult:
        members, n_grams = _flatten_ensembles(X, Y) if self.is_score else (X, 1)
        kernel = self.kernel or self._fit_kernel(read_host_samples(members, Y, fitted=False))

        def compute_sum(samples: Samples) -> SumResult:
            sizes = samples.sizes if isinstance(samples, DeviceSamples) else list(map(len, samples))
            request = SumRequest(
                self._list_terms(sizes, n_grams), requires_grad, self.backend, dtype
            )
            return compute_gram_sum(kernel, samples, request)

        result = apply_to_samples(compute_sum, members, Y, fitted=True)
        self.kernel = kernel
        return result
