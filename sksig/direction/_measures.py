"""Public measures of the Gaussianity and the independence of scalar samples."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike
from scipy import stats

from .._input import align_by_id, as_pandas, as_paths, frames
from .._limits import MAX_HSIC_POINTS
from .._stats.scaling import standardise_columns, standardise_values
from .._typing import FloatArray
from .._validation import check_choice, check_flag, check_real
from ..kernels._backends import SUM_BACKENDS
from ._kernel_statistics import compute_hsic, compute_mmd_to_gaussian


class ScalarHSICResult(NamedTuple):
    """The outcome of :func:`scalar_hsic_test`."""

    statistic: float
    pvalue: float


def _read_columns(sample: ArrayLike, name: str, min_size: int) -> FloatArray:
    # The order of a sample is immaterial, so a pandas index must not be read as time.
    table = as_pandas(sample)
    columns = as_paths(
        [table.reset_index(drop=True) if frames.is_pandas(table) else table], name
    ).points
    if len(columns) < min_size:
        raise ValueError(f"{name} has {len(columns)} values, but at least {min_size} are needed.")
    return columns


def _read_sample(sample: ArrayLike, min_size: int) -> FloatArray:
    columns = _read_columns(sample, "sample", min_size)
    if columns.shape[1] > 1:
        raise ValueError(f"sample must be one column of numbers; got shape {columns.shape}.")
    return columns.ravel()


def gaussianity_mmd(
    sample: ArrayLike, *, bandwidth: float | None = None, backend: str = "auto"
) -> float:
    """Compute the squared MMD between a standardised sample and the standard Gaussian.

    With ``k(a, b) = exp(-(a - b)^2 / (2 s^2))`` and the standardised sample ``z``, it is::

        mean_ij k(z[i], z[j]) + s / sqrt(2 + s^2)
            - 2 s / sqrt(1 + s^2) mean_i exp(-z[i]^2 / (2 + 2 s^2))

    The result is exact to rounding, in linear memory and in the time of a sort.

    Parameters
    ----------
    sample : array-like of shape (n,)
        The values. A constant sample counts as all zeros.
    bandwidth : float, default=None
        The width ``s``, in standard deviations of the sample. None sets ``s^2`` to half the
        median distance between standardised values.
    backend : {"auto", "cpu", "keops"}, default="auto"
        The backend of the kernel sums. See :ref:`backends`.

    Returns
    -------
    float
        The squared MMD. It is higher for a less Gaussian sample.

    See Also
    --------
    gaussianity_kurtosis : A measure of the fourth cumulant alone.

    References
    ----------
    Hernández-Lobato, Morales-Mombiela and Suárez, "Gaussianity Measures for Detecting the
    Direction of Causal Time Series", equation 4.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import gaussianity_mmd
    >>> rng = np.random.default_rng(0)
    >>> [round(gaussianity_mmd(draw(size=10_000)), 2) for draw in (rng.normal, rng.exponential)]
    [0.0, 0.06]
    """
    if bandwidth is not None:
        bandwidth = check_real(bandwidth, "bandwidth", 1e-100, 1e100)
    z, _ = standardise_values(_read_sample(sample, 2))
    return compute_mmd_to_gaussian(z, bandwidth, check_choice(backend, "backend", SUM_BACKENDS))


def gaussianity_kurtosis(sample: ArrayLike, *, standardize: bool = True) -> float:
    """Compute the fourth k-statistic, the unbiased estimate of the fourth cumulant.

    Parameters
    ----------
    sample : array-like of shape (n,)
        At least four values.
    standardize : bool, default=True
        Scale the sample to unit variance first, so that the result estimates the excess kurtosis.

    Returns
    -------
    float
        The statistic. Its absolute value is higher for a less Gaussian sample.

    See Also
    --------
    gaussianity_mmd : A measure of any departure, with less variance under heavy tails.

    References
    ----------
    Hernández-Lobato, Morales-Mombiela and Suárez, "Gaussianity Measures for Detecting the
    Direction of Causal Time Series", equation 3.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import gaussianity_kurtosis
    >>> round(gaussianity_kurtosis(np.linspace(0, 1, 1000)), 1)
    -1.2
    """
    standardize = check_flag(standardize, "standardize")
    z, std = standardise_values(_read_sample(sample, 4))
    statistic = float(stats.kstat(z, 4))
    if not standardize:
        statistic = statistic * std * std * std * std
    if not math.isfinite(statistic):
        raise ValueError("The fourth cumulant overflows float64. Use standardize=True.")
    return statistic


def scalar_hsic_test(x: ArrayLike, y: ArrayLike, *, backend: str = "auto") -> ScalarHSICResult:
    """Test two paired samples of numbers for independence, by the Hilbert-Schmidt criterion.

    Each column is standardised and gets a Gaussian kernel whose squared width is half its median
    distance. Memory is linear in the number of points, and time is quadratic.

    Parameters
    ----------
    x : array-like of shape (n,) or (n, n_columns)
        At least six observations.
    y : array-like of shape (n,) or (n, n_columns)
        The observations paired with `x`.
    backend : {"auto", "cpu", "keops"}, default="auto"
        The backend of the kernel sums. See :ref:`backends`.

    Returns
    -------
    statistic : float
        The biased criterion ``trace(K H L H) / n^2``.
    pvalue : float
        The tail of a gamma distribution with the criterion's mean and variance under independence.

    See Also
    --------
    HSCICTest : A test between paths, which can condition on others.

    References
    ----------
    Gretton, Fukumizu, Teo, Song, Schölkopf and Smola (2008), "A Kernel Statistical Test of
    Independence".

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import scalar_hsic_test
    >>> x, y = np.random.default_rng(0).normal(size=(2, 200))
    >>> scalar_hsic_test(x, y).pvalue < 0.01, scalar_hsic_test(x, x * y).pvalue < 0.01
    (False, True)
    """
    if frames.count_index_levels(x) < 2 and frames.count_index_levels(y) < 2:
        y = align_by_id(y, x, "y", "x")
    samples = _read_columns(x, "x", 6), _read_columns(y, "y", 6)
    n, n_y = map(len, samples)
    if n != n_y:
        raise ValueError(f"x and y must be paired, but have {n} and {n_y} rows.")
    if n > MAX_HSIC_POINTS:
        raise ValueError(f"x has {n:,} rows, above the limit of {MAX_HSIC_POINTS:,}. Subsample it.")
    first, second = map(standardise_columns, samples)
    backend = check_choice(backend, "backend", SUM_BACKENDS)
    statistic, log_pvalue = compute_hsic(first, second, backend)
    return ScalarHSICResult(statistic, math.exp(log_pvalue))
