"""Differentiate a weighted sum of Gram entries, for each kind of fitted kernel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._paths import Paths
from ..._solver import GramTerm, UnsolvableError
from ..._solver.adjoint import Differentiable, compute_weighted_sum
from ..._typing import FloatArray
from .._device import DeviceEvaluation, DeviceSamples, Samples, load_cupy, to_host
from .._multiscale import SumKernel
from .._nystroem import NystroemKernel
from .._path_kernel import PathKernel
from .._protocol import FittedKernel

#: A NumPy or a CuPy array.
type Array = Any


class SumRequest(NamedTuple):
    """A weighted sum to compute, and how to compute it."""

    terms: Sequence[GramTerm]
    requires_grad: Sequence[bool]  # for each sample
    backend: str
    dtype: np.dtype = np.dtype(np.float64)  # the value must be within its range
    tol_factor: float = 1.0  # multiplies the tolerance of the pairs


class SumResult(NamedTuple):
    """A value, and its gradient in each sample's points, or None where it is not required.

    They are on the device if the samples are.
    """

    value: Array
    gradients: list[Array | None]


def _sum_on_cpu(kernel: PathKernel, samples: list[Paths], request: SumRequest) -> SumResult:
    solver, operands = replace(kernel.solver, backend=request.backend), []
    for name, paths in zip("XY", samples, strict=False):
        nodes, durations = kernel.compute_nodes(paths), kernel.compute_durations(paths)
        try:
            operands.append(
                Differentiable.prepare_paths(solver, nodes.points, nodes.offsets, durations)
            )
        except UnsolvableError as error:
            raise error.locate_path([name], [len(paths)]) from None

    solver = replace(solver, tol=request.tol_factor * solver.tol)
    value, node_gradients = 0.0, list[Any]([0.0] * len(samples))
    for i, j, weights, diagonal, n_grams in request.terms:
        result = compute_weighted_sum(
            solver,
            operands[i],
            None if i == j else operands[j],
            weights,
            requires_grad=(request.requires_grad[i], request.requires_grad[j]),
            diagonal=diagonal,
            n_grams=n_grams,
        )
        value += result.value
        node_gradients[i] += result.x
        node_gradients[j] += result.y
    gradients = [
        kernel.pull_back_gradient(paths, gradient) if flag else None
        for paths, gradient, flag in zip(
            samples, node_gradients, request.requires_grad, strict=True
        )
    ]
    return SumResult(value, gradients)


def _sum_on_device(kernel: PathKernel, samples: Samples, request: SumRequest) -> SumResult:
    kernel = kernel.with_tol(request.tol_factor * kernel.tol)
    evaluation = DeviceEvaluation(kernel, samples, for_gradients=any(request.requires_grad))
    value, gradients = evaluation.compute_weighted_sum(
        request.terms, request.requires_grad, request.dtype
    )
    if isinstance(samples, DeviceSamples):
        return SumResult(value, gradients)
    return SumResult(to_host(value), to_host(gradients))


def _sum_kernels(kernel: SumKernel, samples: Samples, request: SumRequest) -> SumResult:
    total = None
    for weight, part in zip(kernel.weights.tolist(), kernel.kernels, strict=True):
        terms = [term._replace(weights=weight * term.weights) for term in request.terms]
        result = compute_gram_sum(part, samples, request._replace(terms=terms))
        if total is not None:
            pairs = zip(total.gradients, result.gradients, strict=True)
            gradients = [None if a is None else a + b for a, b in pairs]
            result = SumResult(total.value + result.value, gradients)
        total = result
    assert total is not None
    return total


def _sum_landmarks(kernel: NystroemKernel, samples: list[Paths], request: SumRequest) -> SumResult:
    features = [kernel.embed_paths(paths) for paths in samples]
    adjoints: list[FloatArray] = [np.zeros_like(rows) for rows in features]
    for i, j, weight, diagonal, n_grams in request.terms:
        for target, source in (i, j), (j, i):
            sums = features[source].reshape(n_grams, -1, features[source].shape[1]).sum(axis=1)
            partners = sums.repeat(len(features[target]) // n_grams, axis=0)
            adjoints[target] += weight * (partners - (not diagonal) * features[target])

    gradients: list[Array | None] = [None] * len(samples)
    for i in np.flatnonzero(request.requires_grad).tolist():
        terms = [GramTerm(0, 1, adjoints[i] @ kernel.normalization.T)]
        landmark_request = SumRequest(terms, [True, False], request.backend)
        result = compute_gram_sum(kernel.kernel, [samples[i], kernel.paths], landmark_request)
        gradients[i] = result.gradients[0]
    # The sum is a quadratic form in the features.
    return SumResult(sum(map(np.vdot, features, adjoints)) / 2, gradients)


def compute_gram_sum(kernel: FittedKernel, samples: Samples, request: SumRequest) -> SumResult:
    """Return the sum of the terms, and its gradients."""
    if isinstance(kernel, SumKernel):
        return _sum_kernels(kernel, samples, request)
    if isinstance(kernel, PathKernel):
        if isinstance(samples, DeviceSamples) or request.backend == "cuda":
            return _sum_on_device(kernel, samples, request)
        return _sum_on_cpu(kernel, samples, request)
    if not isinstance(kernel, NystroemKernel):
        raise ValueError(
            "This path_kernel has no gradient. Use a SignatureKernel, a MultiscaleSignatureKernel "
            "or a SignatureNystroem of either."
        )
    if not isinstance(samples, DeviceSamples):
        return _sum_landmarks(kernel, samples, request)
    value, gradients = _sum_landmarks(kernel, samples.to_paths(), request._replace(backend="cuda"))
    upload = load_cupy().asarray
    return SumResult(upload(value), [None if part is None else upload(part) for part in gradients])


def restore_layouts(collections: Sequence[Any], gradients: Sequence[Array | None]) -> list[Any]:
    """Give each gradient the layout of its array or list of arrays."""
    return [
        None if gradient is None else _restore_layout(X, gradient)
        for X, gradient in zip(collections, gradients, strict=False)
    ]


def _restore_layout(X: Any, gradient: Array) -> Any:
    if isinstance(X, list | tuple):
        flat, paths, start = gradient.ravel(), [], 0
        for path in X:
            paths.append(flat[start : start + path.size].reshape(path.shape))
            start += path.size
        return paths
    if gradient.size == X.size:
        return gradient.reshape(X.shape)
    # The missing entries are NaN padding, whose gradient is 0.
    xp, X = (np, to_host(X)) if isinstance(gradient, np.ndarray) else (load_cupy(), X)
    out = xp.zeros(X.shape)
    out[~xp.isnan(xp.asarray(X))] = gradient.ravel()
    return out
