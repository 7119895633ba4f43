"""The signature kernel as plain mathematics."""

from collections.abc import Callable
from typing import Any

from .._input import as_paths
from .._parallel import count_workers
from .._paths import Paths, unify_channels
from .._solver import (
    BACKENDS,
    PROFILE_NAMES,
    Solver,
    StaticKernelSpec,
    UnsolvableError,
    check_backend,
    check_gram_memory,
)
from .._typing import Collection, FloatArray
from .._validation import check_choice, check_flag, check_real, check_verbose
from ._device import DEVICE_BACKENDS, compute_device_gram, is_on_device
from ._options import PathOptions
from ._path_kernel import PathKernel

type StaticKernel = str | Callable[[FloatArray, FloatArray], Any]


def make_solver(
    static_kernel: StaticKernel,
    gamma: float,
    tol: float,
    normalize: bool,
    backend: str,
    n_jobs: int | None,
    verbose: int,
) -> Solver:
    """Check the parameters that every signature kernel has."""
    if not callable(static_kernel):
        check_choice(static_kernel, "static_kernel, unless it is a callable,", PROFILE_NAMES)
    if n_jobs is not None:
        count_workers(n_jobs)
    solver = Solver(
        StaticKernelSpec(static_kernel, check_real(gamma, "gamma")),
        check_real(tol, "tol", 1e-12, 1e-2, closed=True),
        check_flag(normalize, "normalize"),
        check_choice(backend, "backend", BACKENDS),
        n_jobs,
        check_verbose(verbose),
    )
    check_backend(solver.backend, solver.static)
    return solver


def signature_kernel(
    X: Collection,
    Y: Collection | None = None,
    *,
    static_kernel: StaticKernel = "linear",
    gamma: float = 1.0,
    add_time: bool = False,
    normalize: bool = False,
    tol: float = 1e-6,
    backend: str = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
) -> FloatArray:
    """Compute the signature kernel between two collections of paths.

    The paths are taken as they are, piecewise linear in the static kernel's feature space.
    Nothing is learned or rescaled; :class:`SignatureKernel` does that.

    Parameters
    ----------
    X : paths
        An array of shape (n_paths, n_steps, n_channels), a list of paths of any lengths, or any
        other :ref:`form of paths <data>`.
    Y : paths, default=None
        The second collection. None means `X`, and halves the work.
    static_kernel : str or callable, default="linear"
        The kernel between points: "linear", "polynomial", "rbf", "matern12", "matern32",
        "matern52" or "rational_quadratic" (see :ref:`their formulas <static-kernels>`), or a
        positive definite ``f(A, B)`` that returns the matrix between the rows of two arrays.
    gamma : float, default=1.0
        The static kernel's inverse squared length scale, as in ``exp(-gamma * |a - b|^2)``.
        The linear kernel and callables ignore it.
    add_time : bool, default=False
        Append time, from 0 to 1, as a channel before the static kernel applies.
    normalize : bool, default=False
        Divide by ``sqrt(k(x, x) k(y, y))``. This is right even where the raw kernel overflows.
    tol : float, default=1e-6
        Target for the estimate of ``|error| / sqrt(k(x, x) k(y, y))``, from 1e-12 to 1e-2.
    backend : {"auto", "cpu", "keops", "cuda"}, default="auto"
        Where the work is done. See :ref:`backends`.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show a progress bar if positive.

    Returns
    -------
    ndarray of shape (n_paths_X, n_paths_Y)
        The Gram matrix. If the paths are CuPy arrays, so is the Gram, and it has their dtype.

    See Also
    --------
    SignatureKernel : The same kernel as a transformer, with a learned scale.

    References
    ----------
    Salvi, Cass, Foster, Lyons and Yang (2021), "The Signature Kernel is the solution of a
    Goursat PDE".

    Examples
    --------
    A straight line of length 5 has the kernel ``I0(10)`` with itself.

    >>> from sksig import signature_kernel
    >>> signature_kernel([[0.0, 5.0]]).round(2)
    array([[2815.72]])
    """
    solver = make_solver(static_kernel, gamma, tol, normalize, backend, n_jobs, verbose)
    options = PathOptions(add_time=check_flag(add_time, "add_time"))
    if backend in DEVICE_BACKENDS and (is_on_device(X) or is_on_device(Y)):
        return compute_device_gram(PathKernel(solver, options), X, None if Y is X else Y)
    alone = Y is None or Y is X  # otherwise, joining the two copies them
    collections = [x_paths := as_paths(X, copy=alone, allow_nan=True)]
    if not alone:
        y_paths = as_paths(Y, "Y", copy=False, allow_nan=True)
        collections = unify_channels([x_paths, y_paths], "XY")
    check_gram_memory(len(x_paths), len(collections[-1]))
    nodes = options.transform_paths(Paths.concatenate(collections))
    try:
        both = solver.prepare_paths(nodes.points, nodes.offsets)
    except UnsolvableError as error:
        raise error.locate_path("XY", [len(x_paths), len(collections[-1])]) from None
    x, y = both.indices[: len(x_paths)], both.indices[-len(collections[-1]) :]
    return solver.compute_gram(both.take(x), both.take(y), symmetric=alone)
