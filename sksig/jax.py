"""The signature kernel for JAX. Read more in :ref:`gradients`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ._input import as_pandas, as_paths, frames
from ._paths import unify_channels
from .kernels import signature_kernel as numpy_kernel
from .kernels._gradients import (
    NO_SECOND_DERIVATIVE,
    check_has_gradients,
    compute_gram_gradients,
    make_plain_kernel,
)

__all__ = ["signature_kernel"]


def _is_labelled(X: Any) -> bool:
    """Return whether a collection has an index or column labels that an array would lose."""
    members = X if isinstance(X, list | tuple) else [X]
    return any(
        frames.is_xarray(member) or frames.is_pandas(as_pandas(member))
        for member in members
        if not isinstance(member, jax.Array)
    )


def _read_labelled(collections: dict[str, Any], add_time: bool) -> list[Any]:
    """Turn the frames and series among the collections into arrays, as the NumPy function does."""
    samples = {
        name: as_paths(X, name, allow_nan=True)
        for name, X in collections.items()
        if _is_labelled(X)
    }
    if samples:
        unified = unify_channels(list(samples.values()), list(samples))
        samples = dict(zip(samples, unified, strict=True))
    for name, paths in samples.items():
        if add_time and paths.times is not None:
            raise ValueError(
                f"{name} has an irregular time index, but add_time=True takes even steps under "
                "JAX. Pass arrays with the time as a channel, or use sksig.signature_kernel."
            )
    return [list(samples[name]) if name in samples else X for name, X in collections.items()]


def _as_arrays(X: Any, name: str) -> Any:
    """Return a collection as one array of floats, or a list of them."""
    is_list = isinstance(X, list | tuple)
    arrays = [jnp.asarray(path) for path in (X if is_list else [X])]
    arrays = [a if jnp.issubdtype(a.dtype, jnp.inexact) else a.astype(float) for a in arrays]
    if not arrays or any(a.ndim + is_list not in (2, 3) or not a.size for a in arrays):
        raise ValueError(
            f"{name} must be an array of shape (n_paths, n_steps, n_channels) or (n_paths, "
            f"n_steps), or a list of paths, and not empty; got shapes {[a.shape for a in arrays]}."
        )
    return arrays if is_list else arrays[0]


def _call_on_host(function: Callable[..., Any], result_type: Any, *arguments: Any) -> Any:
    """Call a NumPy function of float64 arrays, with results shaped and typed as ``result_type``."""

    def cast_result(value: Any, expected: Any) -> Any:
        with np.errstate(over="ignore"):
            result = value.astype(expected.dtype)
        if np.isinf(result).any() and not np.isinf(value).any():
            raise OverflowError(f"The kernel overflows {expected.dtype}. Use normalize=True.")
        return result

    def callback(*arrays: Any) -> Any:
        wide = jax.tree.map(
            lambda a: np.asarray(a, complex if np.iscomplexobj(a) else float), arrays
        )
        return jax.tree.map(cast_result, function(*wide), result_type)

    @jax.custom_jvp
    def call(*arrays: Any) -> Any:
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arrays)):
            return jax.pure_callback(callback, result_type, *arrays, vmap_method="sequential")
        return jax.tree.map(jnp.asarray, callback(*arrays))  # so that errors keep their types

    @call.defjvp
    def refuse_derivative(primals: Any, tangents: Any) -> Any:
        raise NotImplementedError(NO_SECOND_DERIVATIVE)

    return call(*arguments)


def signature_kernel(
    X: Any,
    Y: Any = None,
    *,
    static_kernel: str = "linear",
    gamma: float = 1.0,
    add_time: bool = False,
    normalize: bool = False,
    tol: float = 1e-6,
    backend: str = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
) -> jax.Array:
    """Compute :func:`sksig.signature_kernel` under ``jit``, ``grad`` and ``vmap``.

    The keywords are plain Python values, and so must be static under ``jit``.

    Parameters
    ----------
    X : array or list of arrays
        Of shape (n_paths, n_steps, n_channels) or (n_paths, n_steps), or a list of paths of any
        lengths. Shorter paths in an array may end in rows of NaN. Any other NaN is a missing
        value, and then there is no gradient.
    Y : array or list of arrays, default=None
        The second collection. None means `X`, and halves the work.
    static_kernel : str, default="linear"
        The name of a :ref:`static kernel <static-kernels>`.
    gamma : float, default=1.0
        The static kernel's inverse squared length scale. To learn it, scale the paths instead.
    add_time : bool, default=False
        Append time, from 0 to 1, as a channel before the static kernel applies.
    normalize : bool, default=False
        Divide by ``sqrt(k(x, x) k(y, y))``. This is right even where the raw kernel overflows.
    tol : float, default=1e-6
        The largest ``|error| / sqrt(k(x, x) k(y, y))`` to allow, as the solver estimates it.
    backend : {"auto", "cpu", "keops", "cuda"}, default="auto"
        Where the values and gradients are computed. The arrays pass through the host.
    n_jobs : int, default=None
        Number of threads. None means one.
    verbose : int, default=0
        Show progress bars if positive.

    Returns
    -------
    array of shape (n_paths_X, n_paths_Y)
        The Gram matrix, with the paths' dtype.

    Examples
    --------
    >>> import jax
    >>> from sksig.jax import signature_kernel
    >>> gradient = jax.jit(jax.grad(lambda X: signature_kernel(X).sum()))
    >>> print(gradient(jax.numpy.array([[0.0, 0.5]])).round(2))
    [[-1.13  1.13]]
    """
    options: dict[str, Any] = {"static_kernel": static_kernel, "gamma": gamma, "tol": tol}
    options |= {"add_time": add_time, "normalize": normalize, "backend": backend}
    options |= {"n_jobs": n_jobs, "verbose": verbose}
    kernel = make_plain_kernel(**options)
    X, Y = _read_labelled({"X": X, "Y": None if Y is X else Y}, add_time)
    x, y = _as_arrays(X, "X"), None if Y is None else _as_arrays(Y, "Y")
    shape = len(x), len(x if y is None else y)
    result_type = jax.ShapeDtypeStruct(shape, jnp.result_type(*jax.tree.leaves((x, y))))

    @jax.custom_vjp
    def compute_gram(x: Any, y: Any) -> Any:
        return _call_on_host(functools.partial(numpy_kernel, **options), result_type, x, y)

    def forward(*operands: Any) -> Any:
        check_has_gradients(kernel)
        x, y = jax.tree.map(lambda leaf: leaf.value, operands)
        # An empty tuple marks a operand that needs a gradient, in the tree's static structure.
        markers = [
            () if any(a.perturbed for a in jax.tree.leaves(operand)) else None
            for operand in operands
        ]
        return _call_on_host(functools.partial(numpy_kernel, **options), result_type, x, y), (
            x,
            y,
            markers,
        )

    def backward(saved: Any, adjoint: Any) -> Any:
        x, y, markers = saved
        if isinstance(adjoint, jax.custom_derivatives.SymbolicZero):
            return None, None
        requires_grad = [marker is not None for marker in markers]
        operands = [
            operand if needed else None
            for operand, needed in zip((x, y), requires_grad, strict=True)
        ]
        shapes = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), operands)

        def pull_back_gradient(x: Any, y: Any, weights: Any) -> Any:
            return compute_gram_gradients(kernel, x, y, weights, requires_grad)

        return tuple(_call_on_host(pull_back_gradient, shapes, x, y, adjoint))

    compute_gram.defvjp(forward, backward, symbolic_zeros=True)
    return compute_gram(x, y)
