"""The MMD to the Gaussian and the HSIC, with Gaussian kernels on validated arrays."""

import math

import numpy as np
from scipy import special

from .._typing import FloatArray
from ._pairwise_sums import compute_gaussian_row_sums, compute_median_distance

# Replaces a median distance of zero, in a sample where most values are tied.
_MIN_DISTANCE = 1e-6


def _compute_median_bandwidth(z: FloatArray) -> float:
    """Return the kernel width whose square is half the median distance."""
    return math.sqrt(max(compute_median_distance(z), _MIN_DISTANCE) / 2)


def compute_mmd_to_gaussian(
    z: FloatArray, bandwidth: float | None = None, backend: str = "auto"
) -> float:
    """Return the squared MMD between a sample and the standard Gaussian."""
    variance = (bandwidth or _compute_median_bandwidth(z)) ** 2
    n = len(z)
    within = compute_gaussian_row_sums(z[:, None], 0.5 / variance, backend).sum() / n**2
    between = math.sqrt(variance / (1 + variance)) * np.exp(z * z / (-2 * (1 + variance))).sum() / n
    return max(float(within + math.sqrt(variance / (2 + variance)) - 2 * between), 0.0)


def _compute_gram_moments(points: FloatArray, backend: str) -> tuple[FloatArray, float, float]:
    """Return a Gram's row sums and, off its diagonal, its mean and its centred mean square."""
    n = len(points)
    row_sums = compute_gaussian_row_sums(points, 0.5, backend)
    total = row_sums.sum()
    square = (
        compute_gaussian_row_sums(points, 1.0, backend).sum()
        - 2 * (row_sums @ row_sums) / n
        + (total / n) ** 2
    )
    diagonal = 1 - 2 * row_sums / n + total / n**2
    n_pairs = n * (n - 1)
    return row_sums, float(total - n) / n_pairs, float(square - diagonal @ diagonal) / n_pairs


def _compute_gamma_log_sf(shape: float, x: float) -> float:
    """Return the log survival function of a gamma distribution, also where it underflows."""
    if (tail := special.gammaincc(shape, x)) > 1e-300:
        return math.log(tail)
    return (shape - 1) * math.log(x) - x - math.lgamma(shape) - math.log1p(-(shape - 1) / x)


def _divide_by_bandwidths(z: FloatArray) -> FloatArray:
    return z / np.array([_compute_median_bandwidth(column) for column in z.T])


def compute_hsic(x: FloatArray, y: FloatArray, backend: str = "auto") -> tuple[float, float]:
    """Return the biased HSIC of two samples of standardised columns, and its log p-value."""
    n = len(x)
    x, y = _divide_by_bandwidths(x), _divide_by_bandwidths(y)
    row_sums_x, mean_x, square_x = _compute_gram_moments(x, backend)
    row_sums_y, mean_y, square_y = _compute_gram_moments(y, backend)
    # A product of Gaussian kernels is the Gaussian kernel of the joined columns.
    joint = compute_gaussian_row_sums(np.hstack([x, y]), 0.5, backend).sum()
    trace = joint - 2 * (row_sums_x @ row_sums_y) / n + row_sums_x.sum() * row_sums_y.sum() / n**2
    statistic = max(float(trace) / n**2, 0.0)
    if n < 6 or min(square_x, square_y) < 1e-12:
        return statistic, 0.0
    mean = (1 - mean_x) * (1 - mean_y) / n
    variance = 2 * (n - 4) * (n - 5) / (n * (n - 1) * (n - 2) * (n - 3)) * square_x * square_y
    return statistic, _compute_gamma_log_sf(mean**2 / variance, statistic * mean / variance)
