"""The signature kernel's Gram matrix, with gradients."""

from typing import Any

import torch

from .._input import count_samples
from ..kernels._gradients import check_has_gradients, make_plain_kernel
from ._arrays import encode_collection
from ._autograd import Encoding, GramFunction
from ._operators import GRAM_OPTIONS


def _count_paths(X: Any) -> int:
    if torch.is_tensor(X):
        return X.shape[0] if X.ndim else 0
    return len(X) if isinstance(X, list | tuple) else count_samples(X)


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
) -> torch.Tensor:
    """Compute :func:`sksig.signature_kernel`, with gradients in both collections of paths.

    Parameters
    ----------
    X : tensor or list of tensors
        Of shape (n_paths, n_steps, n_channels) or (n_paths, n_steps), or a list of paths of any
        lengths. Any other :ref:`form of paths <data>` is a constant.
    Y : tensor or list of tensors, default=None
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
        Where the values and gradients are computed. See :ref:`backends`.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show progress bars if positive.

    Returns
    -------
    tensor of shape (n_paths_X, n_paths_Y)
        The Gram matrix, with the paths' dtype and device.

    See Also
    --------
    MMDLoss : A loss between two samples, which never holds their Gram.

    Examples
    --------
    >>> import torch
    >>> from sksig.torch import signature_kernel
    >>> X = torch.tensor([[0.0, 0.5]], requires_grad=True)
    >>> signature_kernel(X).sum().backward()
    >>> X.grad
    tensor([[-1.1303,  1.1303]])
    """
    options: tuple[Any, ...] = (
        static_kernel,
        gamma,
        add_time,
        normalize,
        tol,
        backend,
        n_jobs,
        verbose,
    )
    # The operator checks the options too, but only after its schema has refused a wrong type.
    if not torch.compiler.is_compiling():
        check_has_gradients(make_plain_kernel(**dict(zip(GRAM_OPTIONS, options, strict=True))))
    shape = _count_paths(X), _count_paths(X if Y is None else Y)
    x_encoding, x = encode_collection(X)
    y_encoding, y = encode_collection(None if Y is X else Y)
    return GramFunction.apply(Encoding(len(x), x_encoding, y_encoding), shape, options, *x, *y)
