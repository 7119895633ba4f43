"""The two-sample permutation test."""

from dataclasses import replace

import numpy as np
from sklearn.utils import check_random_state

from .._limits import MAX_PERMUTATIONS
from .._parallel import limit_blas_threads
from .._paths import Paths
from .._typing import Collection, Seed
from .._validation import check_integer, resolve_method
from ..kernels import SignatureKernel
from ._config import DEFAULT_RIDGE, MMDConfig, PathKernelParameter
from ._method_selection import create_method
from ._permutation import PermutationOptions
from ._result import MMDTestResult
from ._samples import arrange_paths, match_sampling, read_samples


def _check_block_size(block_size: int | str) -> int | None:
    """Return a positive integer, or None for "auto"."""
    if not isinstance(block_size, str):
        return check_integer(block_size, "block_size")
    if block_size != "auto":
        raise ValueError(f"block_size must be 'auto' or a positive integer; got {block_size!r}.")
    return None


def mmd_test(
    X: Collection,
    Y: Collection,
    *,
    order: int = 1,
    method: str = "auto",
    ridge: float = DEFAULT_RIDGE,
    path_kernel: PathKernelParameter = None,
    lifted_kernel: SignatureKernel | None = None,
    block_size: int | str = "auto",
    n_permutations: int | None = None,
    random_state: Seed = None,
    backend: str | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> MMDTestResult:
    """Test whether two samples of paths come from the same process.

    The features method fuses the z-scores of many feature groups, at a cost linear in the number of
    paths. The kernel method tests the MMD of one kernel. For independent paths the p-value is
    exact, because everything is fitted on the pooled paths. Windows of one series are permuted in
    blocks. Read more in :ref:`distributions`.

    Parameters
    ----------
    X, Y : paths
        At least two paths from each process, in any :ref:`form <data>`. Give windows of one series
        in chronological order. Samples whose time stamps span the same duration at different
        rates are compared on a common grid. If their missing values differ, each sample also gets
        the gaps of the other.
    order : int, default=1
        From order 2, the test also compares what the paths' prefixes predict about their futures.
        With the kernel method, each permutation then costs about one :func:`squared_mmd`.
    method : {"auto", "features", "kernel"}, default="auto"
        The :ref:`algorithm <mmd-method>`. "auto" is "kernel" if `path_kernel` is set, and otherwise
        "features".
    ridge : float, default=1e-3
        As in :func:`squared_mmd`.
    path_kernel : :ref:`kernel <path-kernel>` or scikit-learn kernel, default=None
        The kernel of the kernel method, as in :func:`squared_mmd`. None means
        ``SignatureKernel()``. It must be None with ``method="features"``.
    lifted_kernel : SignatureKernel, default=None
        As in :func:`squared_mmd`.
    block_size : "auto" or int, default="auto"
        How many consecutive paths are permuted together. "auto" estimates their serial dependence,
        and is 1 where it finds none. It also counts copies of a path once, and sorts overlapping
        windows by time. If too few blocks remain, the test warns, and its p-value is NaN.
    n_permutations : int, default=None
        Number of random splits. None means 999, or 199 with the kernel method from order 2.
    random_state : int, RandomState or None, default=None
        Fixes the splits and the features, whatever `n_jobs` is.
    backend : {"auto", "cpu", "keops", "cuda"}, default=None
        Where the work is done. None leaves it to the kernels.
    n_jobs : int, default=None
        Number of threads. None leaves it to `path_kernel`.
    verbose : int, default=0
        Show progress bars if positive.

    Returns
    -------
    MMDTestResult
        Has `statistic`, `pvalue`, `null_distribution`, `block_size` and `method`. Its `views` name
        the feature groups in which the samples differ, and its `witness` scores each path. Its
        `reason` says why, if the test could not be run.

    See Also
    --------
    squared_mmd : The distance under one kernel.
    sksig.plot.NullDistributionDisplay : Draws the result.
    sksig.plot.WitnessDisplay : Draws the paths with the most extreme witness scores.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import mmd_test
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 40, 10, 1)).cumsum(axis=2)
    >>> result = mmd_test(X, 1.5 * Y, random_state=0)
    >>> result.pvalue, next(iter(result.views))
    (0.001, 'products of steps at lag 0')
    """
    method = resolve_method(method, path_kernel=path_kernel)
    config = MMDConfig.from_parameters(
        order, ridge, path_kernel, lifted_kernel, backend, n_jobs, verbose
    )
    algorithm = create_method(method, config)
    if n_permutations is None:
        n_permutations = algorithm.get_default_n_permutations()
    options = PermutationOptions(
        block_size=_check_block_size(block_size),
        n_permutations=check_integer(n_permutations, "n_permutations", 1, MAX_PERMUTATIONS),
        seed=int(check_random_state(random_state).randint(2**31 - 1)),
    )
    x, y = read_samples(X, Y, unbiased=True)
    x_sample, y_sample = (arrange_paths(paths, options.block_size is None) for paths in (x, y))
    options = options._replace(purge_distances=(x_sample.purge_distance, y_sample.purge_distance))
    x, y = match_sampling(x_sample.paths, y_sample.paths)
    with limit_blas_threads():
        result = algorithm.run_test(Paths.concatenate([x, y]), len(x), options)
    positions = np.concatenate([x_sample.positions, len(x) + y_sample.positions])
    return replace(result, witness=result.witness[positions])
