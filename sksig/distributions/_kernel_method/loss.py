"""The exact MMD of order 2 as a loss, with its gradients in the points of both samples.

A predictive path is ``weights @ coordinates``, where ``coordinates @ coordinates.T`` is the base
kernel's Gram. In those coordinates each term of the MMD is a sum of order 1. Its gradient goes back
to the weights, through the ridge regression to the prefix Grams, and from all Grams to the points.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, override

import numpy as np

from ..._limits import check_memory
from ..._parallel import limit_blas_threads
from ..._paths import Paths, compute_common_time_grid, resample_paths
from ..._typing import FloatArray, IntArray
from ...kernels import PathKernel, SignatureKernel
from ...kernels._backends import UnsolvableError
from ...kernels._device import read_host_samples
from ...kernels._gradients.gram import check_has_gradients
from ...kernels._gradients.loss import GramTerm, Loss, select_fitting_paths
from ...kernels._gradients.prefixes import PathPrefixGrams
from ...kernels._gradients.sums import SumRequest, SumResult, compute_gram_sum
from .._conditional_embedding import compute_conditional_weights, create_paths_on_grid
from .._config import MMDConfig
from .kernel_stack import check_path_lengths, fit_kernel_stack

#: How many arrays of the size of both samples' predictive paths exist at one time.
_N_WORK_ARRAYS = 8
#: Eigenvalues of a Gram are raised to this fraction of the largest, which is their rounding error.
_MIN_EIGENVALUE_RATIO = 1e-16
#: Multiplies the lifted kernel's ``tol``. At 1e-6 the solver may multiply wide paths in float32,
#: whose rounding would make the loss discontinuous, where that of the dual form is not.
_LIFTED_TOL_FACTOR = 0.1


class _Kernels(NamedTuple):
    base: PathKernel
    lifted: PathKernel


class _EmbeddedSample(NamedTuple):
    """A sample's conditional embeddings, and the results from which they were computed."""

    source_rows: IntArray  # for each resampled point, its row in the sample
    time_grid: FloatArray
    prefix_grams: PathPrefixGrams
    weights: FloatArray  # [path, time, predicted path]

    @classmethod
    def from_paths(cls, kernel: PathKernel, paths: Paths, ridge: float, name: str) -> Self:
        time_grid = compute_common_time_grid(paths)
        try:
            prefix_grams = PathPrefixGrams.compute(kernel, resample_paths(paths, time_grid, "last"))
        except UnsolvableError as error:
            raise error.locate_path([name], [len(paths)]) from None
        rows = Paths(np.arange(float(len(paths.points)))[:, None], paths.offsets, paths.times)
        source_rows = resample_paths(rows, time_grid, "last").points[:, 0].astype(np.int64)
        weights = compute_conditional_weights(prefix_grams.values, ridge)
        return cls(source_rows, time_grid, prefix_grams, weights)

    def backpropagate_weights(self, adjoint: FloatArray, ridge: float) -> FloatArray:
        """Turn a gradient in the weights into one in the prefix Grams."""
        # The weights are I - penalty (K + penalty I)^-1, so they already hold the inverse.
        n_paths = len(self.weights)
        residuals = np.eye(n_paths) - self.weights.swapaxes(0, 1)
        return residuals @ adjoint.swapaxes(0, 1) @ residuals / (n_paths * ridge)


class _TermResult(NamedTuple):
    """A term's value, and the gradients of those of its samples that require one."""

    value: float
    weight_adjoints: dict[int, FloatArray]
    gram_adjoints: dict[int, FloatArray]  # in the sample's rows of the term's Gram


def _evaluate_term(
    kernel: PathKernel,
    samples: dict[int, _EmbeddedSample],
    gram: FloatArray,
    term: GramTerm,
    requires_grad: Sequence[bool],
) -> _TermResult:
    """Evaluate a term on its one or two ``samples``, whose pooled base Gram is ``gram``."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    # No direction is dropped, as the Gram has a gradient in its null space too. Each channel of a
    # gradient is linear in that channel's coordinates, so dividing by a small root loses no digits.
    roots = np.sqrt(np.maximum(eigenvalues, _MIN_EIGENVALUE_RATIO * eigenvalues[-1]))
    first_size = len(next(iter(samples.values())).weights)
    coordinates = dict(zip(samples, np.split(eigenvectors * roots, [first_size]), strict=False))
    predictive_paths = [
        create_paths_on_grid(sample.weights @ coordinates[index], sample.time_grid)
        for index, sample in samples.items()
    ]
    local_term = GramTerm(0, len(samples) - 1, term.weights, term.diagonal)
    request = SumRequest([local_term], [requires_grad[index] for index in samples], "cpu")
    value, gradients = compute_gram_sum(kernel, predictive_paths, request)

    result = _TermResult(float(value), {}, {})
    for (index, sample), gradient in zip(samples.items(), gradients, strict=True):
        if gradient is not None:
            weights = sample.weights.reshape(len(gradient), -1)
            weight_adjoint = gradient @ coordinates[index].T
            result.weight_adjoints[index] = weight_adjoint.reshape(sample.weights.shape)
            result.gram_adjoints[index] = (weights.T @ gradient) @ (eigenvectors / roots).T / 2
    return result


def _compute_mmd(
    kernels: _Kernels,
    ridge: float,
    samples: list[Paths],
    terms: Sequence[GramTerm],
    requires_grad: Sequence[bool],
) -> SumResult:
    """Return the sum of the lifted kernel's ``terms``, and its gradients."""
    embedded = [
        _EmbeddedSample.from_paths(kernels.base, paths, ridge, name)
        for paths, name in zip(samples, "XY", strict=True)
    ]
    x, y = (sample.prefix_grams for sample in embedded)
    cross_gram = x.kernel.compute_gram(x.prepared, y.prepared)
    gram = np.block([[x.values[-1], cross_gram], [cross_gram.T, y.values[-1]]])
    sample_rows = np.split(np.arange(len(gram)), [len(samples[0])])

    value, gram_adjoint = 0.0, np.zeros_like(gram)
    weight_adjoints = [np.zeros_like(sample.weights) for sample in embedded]
    for term in terms:
        term_samples = {index: embedded[index] for index in term[:2]}
        rows = np.concatenate([sample_rows[index] for index in term_samples])
        result = _evaluate_term(
            kernels.lifted, term_samples, gram[np.ix_(rows, rows)], term, requires_grad
        )
        value += result.value
        for index, adjoint in result.weight_adjoints.items():
            weight_adjoints[index] += adjoint
            gram_adjoint[np.ix_(sample_rows[index], rows)] += result.gram_adjoints[index]
    if not any(requires_grad):
        return SumResult(value, [None, None])

    # The adjoint is symmetric, so the rows of either sample give both off-diagonal blocks.
    cross_block = np.ix_(*sample_rows)
    cross_adjoint = 2 * (gram_adjoint if requires_grad[0] else gram_adjoint.T)[cross_block]
    request = SumRequest([GramTerm(0, 1, cross_adjoint)], requires_grad, "cpu")
    gradients = compute_gram_sum(x.kernel, [x.paths, y.paths], request).gradients
    for index, cross_gradient in enumerate(gradients):
        if cross_gradient is None:
            continue
        sample, rows = embedded[index], sample_rows[index]
        prefix_adjoints = sample.backpropagate_weights(weight_adjoints[index], ridge)
        prefix_adjoints[-1] += gram_adjoint[np.ix_(rows, rows)]
        resampled_gradient = sample.prefix_grams.backpropagate(prefix_adjoints) + cross_gradient
        gradients[index] = gradient = np.zeros_like(samples[index].points)
        np.add.at(gradient, sample.source_rows, resampled_gradient)
    return SumResult(value, gradients)


def _check_samples(samples: Sequence[Paths]) -> None:
    for name, paths in zip("XY", samples, strict=True):
        if len(paths) < 2:
            raise ValueError(
                "order=2 estimates conditional embeddings from each sample, which needs at least "
                f"two paths, but {name} has one. Pass more paths, or order=1."
            )
    n_paths = sum(map(len, samples))
    n_times = max(len(compute_common_time_grid(paths)) for paths in samples)
    check_memory(
        8.0 * _N_WORK_ARRAYS * n_paths**2 * n_times,
        f"The loss of order 2 on {n_paths:,} paths of {n_times:,} time steps",
        "Use smaller batches.",
    )


def _configure_kernel(estimator: SignatureKernel, tol: float | None) -> None:
    """Set the CPU back end and ``tol`` on a private copy of a kernel, which may be frozen."""
    settings: dict[str, Any] = {"backend": "cpu"} | ({} if tol is None else {"tol": tol})
    estimator.set_params(**settings)
    if estimator._frozen:
        solver = replace(estimator._kernel.solver, **settings)
        estimator._kernel = replace(estimator._kernel, solver=solver)


class SecondOrderLoss(Loss):
    """The loss of order 2. It runs on the CPU, wherever the paths are."""

    kernels: _Kernels | None = None

    def __init__(
        self, path_kernel: Any, ridge: float, lifted_kernel: SignatureKernel | None, **options: Any
    ) -> None:
        super().__init__(path_kernel, **options)
        if not isinstance(self.estimator, SignatureKernel):
            raise ValueError(
                "order=2 differentiates the kernels of all prefixes in one sweep, which a "
                f"{type(self.estimator).__name__} does not provide. Pass a SignatureKernel as "
                "path_kernel, or order=1."
            )
        self.backend = "cpu"
        _configure_kernel(self.estimator, self.tol)
        self.config = MMDConfig.from_parameters(
            2, ridge, self.estimator, lifted_kernel, None, self.estimator.n_jobs, 0
        )
        _configure_kernel(self.config.lifted_kernel, self.tol)

    def _fit_kernels(self, samples: list[Paths]) -> _Kernels:
        paths = select_fitting_paths(samples)
        check_path_lengths(self.config, paths)
        stack = fit_kernel_stack(self.config, paths)
        assert isinstance(stack.base, PathKernel)
        (lifted,) = stack.higher
        kernels = _Kernels(stack.base, lifted.with_tol(_LIFTED_TOL_FACTOR * lifted.tol))
        for kernel in kernels:
            check_has_gradients(kernel)
        return kernels

    @override
    def _compute_loss(
        self, X: Any, Y: Any, requires_grad: Sequence[bool], dtype: np.dtype
    ) -> SumResult:
        if self.is_score and getattr(X, "ndim", 0) == 4:
            raise ValueError(
                f"X has shape {X.shape}, which is a batch of ensembles, but order=2 cannot "
                "estimate conditional embeddings from one observed path each. Pass order=1."
            )
        samples = read_host_samples(X, Y, fitted=self.kernels is not None)
        _check_samples(samples)
        kernels = self.kernels or self._fit_kernels(samples)
        terms = self._list_terms([len(paths) for paths in samples], 1)
        with limit_blas_threads():
            result = _compute_mmd(kernels, self.config.ridge, samples, terms, requires_grad)
        self.kernels = kernels
        return result
