"""The squared MMD between two samples of paths."""

from .._typing import Collection, Seed
from .._validation import check_flag, check_integer
from ..kernels import SignatureKernel
from ._config import DEFAULT_RIDGE, MMDConfig, PathKernelParameter
from ._kernel_method import estimate_exact_mmd, estimate_grouped_mmd, estimate_landmark_mmd
from ._samples import read_samples


def squared_mmd(
    X: Collection,
    Y: Collection,
    *,
    order: int = 1,
    ridge: float = DEFAULT_RIDGE,
    path_kernel: PathKernelParameter = None,
    lifted_kernel: SignatureKernel | None = None,
    unbiased: bool = True,
    n_components: int | None = None,
    random_state: Seed = None,
    backend: str | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> float:
    """Estimate the squared maximum mean discrepancy between two processes.

    Order 1 compares their distributions. Order 2 compares those of their conditional embeddings,
    and so also detects *when* information arrives. Read more in :ref:`distributions`.

    Parameters
    ----------
    X, Y : paths
        A sample of each process, in any :ref:`form <data>`. They may differ in size and length.
    order : int, default=1
        The order of the MMD.
    ridge : float, default=1e-3
        Regularises the conditional embeddings from order 2, as ``K + n_paths * ridge * I``.
    path_kernel : :ref:`kernel <path-kernel>` or scikit-learn kernel, default=None
        The kernel on paths, fitted on both samples pooled. None means ``SignatureKernel()``.
        At order 1, a kernel from :mod:`sklearn.gaussian_process.kernels` compares flattened paths.
    lifted_kernel : SignatureKernel, default=None
        The kernel on predictive paths, from order 2. None means the settings of `path_kernel`.
    unbiased : bool, default=True
        Leave out each path's kernel with itself. The estimate can then be negative. From order 2
        the paths of a sample also share their conditional embeddings, so unless `path_kernel` is
        given, the samples are split into equal groups that are embedded separately. The estimate
        then averages zero for one process, at any sizes.
    n_components : int, default=None
        None is exact. An integer uses that many landmarks at each order, at a cost linear in the
        number of paths, and needs ``unbiased=False``.
    random_state : int, RandomState or None, default=None
        Fixes the draw of landmarks.
    backend : {"auto", "cpu", "keops", "cuda"}, default=None
        Where the work is done. None leaves it to the kernels.
    n_jobs : int, default=None
        Number of threads. None leaves it to `path_kernel`.
    verbose : int, default=0
        Show progress bars if positive.

    Returns
    -------
    float
        The estimate.

    See Also
    --------
    mmd_test : Whether the samples differ by more than chance.
    HigherOrderMMDKernel : The MMD between all of many bags.

    References
    ----------
    Salvi, Lemercier, Liu, Horvath, Damoulas and Lyons (2021), "Higher Order Kernel Mean
    Embeddings to Capture Filtrations of Stochastic Processes".

    Examples
    --------
    Two processes end alike, but the second reveals its end one time step early.

    >>> import numpy as np
    >>> from sksig import squared_mmd
    >>> w = np.tile([1.0, -1.0], 20)
    >>> X, Y = np.outer(w, [0, 0, 1]), np.outer(w, [0, 0.05, 1])
    >>> squared_mmd(X, Y, unbiased=False) < 0.01 < squared_mmd(X, Y, order=2, unbiased=False)
    True
    """
    config = MMDConfig.from_parameters(
        order, ridge, path_kernel, lifted_kernel, backend, n_jobs, verbose
    )
    unbiased = check_flag(unbiased, "unbiased")
    x, y = read_samples(X, Y, unbiased)
    if n_components is not None:
        if unbiased:
            raise ValueError(
                "Landmarks give the biased MMD. Pass unbiased=False with n_components."
            )
        n_components = check_integer(n_components, "n_components")
        return estimate_landmark_mmd(config, x, y, n_components, random_state)
    if unbiased and config.order > 1 and path_kernel is None:
        return estimate_grouped_mmd(config, x, y)
    return estimate_exact_mmd(config, x, y, unbiased)
