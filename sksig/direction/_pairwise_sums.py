"""Sums and medians over all pairs of points, in memory linear in the number of points.

Every Gaussian kernel sum of this subpackage goes through :func:`compute_gaussian_row_sums`.
"""

import math

import numpy as np

from .._jit import compiled
from .._typing import FloatArray
from ..kernels._backends import compute_keops_gaussian_sums

# exp(-d^2) is below rounding error past this distance.
_CUTOFF_DISTANCE = 6.0
# Taylor terms that bring a box of unit width to rounding error.
_N_TERMS = 24
# KeyboardInterrupt is only raised between compiled calls.
_PAIRS_PER_CALL = 20_000_000


def compute_gaussian_row_sums(
    points: FloatArray, gamma: float, backend: str = "auto"
) -> FloatArray:
    """Return ``sum_j exp(-gamma |points[i] - points[j]|^2)`` for each row ``i`` of ``(n, d)``.

    One column takes linear time after sorting. More columns take quadratic time.
    """
    n, n_columns = points.shape
    if backend == "keops":
        return compute_keops_gaussian_sums(points, gamma)
    sort_order = np.argsort(points[:, 0])
    z = points[sort_order] * math.sqrt(gamma)
    sums = np.zeros(n)
    if n_columns == 1:
        _add_fast_gauss_transform(z.ravel(), sums)
    else:
        batch_size = max(_PAIRS_PER_CALL // points.size, 1)
        for start in range(0, n, batch_size):
            _add_pairwise_terms(z, start, min(start + batch_size, n), sums)
    unsorted = np.empty(n)
    unsorted[sort_order] = sums
    return unsorted


@compiled
def _add_pairwise_terms(z: FloatArray, start: int, stop: int, sums: FloatArray) -> None:
    for i in range(start, stop):
        total = 1.0
        for j in range(i + 1, len(z)):
            if z[j, 0] - z[i, 0] > _CUTOFF_DISTANCE:
                break
            distance = 0.0
            for column in range(z.shape[1]):
                distance += (z[j, column] - z[i, column]) ** 2
            value = math.exp(-distance)
            total += value
            sums[j] += value
        sums[i] += total


@compiled(fastmath={"contract"})
def _add_fast_gauss_transform(z: FloatArray, sums: FloatArray) -> None:
    """Run a fast Gauss transform on sorted values.

    About a box's centre, ``exp(-(t - s)^2) = exp(-t^2) sum_k t^k exp(-s^2) (2 s)^k / k!``, so the
    box's points ``s`` collapse into one polynomial in ``t``.
    """
    n = len(z)
    moments, offsets, values = np.empty(_N_TERMS), np.empty(n), np.empty(n)
    source = first = last = 0
    while source < n:
        box_start = z[source]
        moments[:] = 0.0
        while source < n and z[source] - box_start <= 1.0:
            s = z[source] - box_start - 0.5
            term = math.exp(-s * s)
            for k in range(_N_TERMS):
                moments[k] += term
                term *= 2.0 * s / (k + 1)
            source += 1
        while box_start - z[first] > _CUTOFF_DISTANCE:
            first += 1
        while last < n and z[last] - box_start <= _CUTOFF_DISTANCE + 1.0:
            last += 1
        for i in range(last - first):
            offsets[i], values[i] = z[first + i] - box_start - 0.5, 0.0
        for k in range(_N_TERMS - 1, -1, -1):
            moment = moments[k]
            for i in range(last - first):
                values[i] = values[i] * offsets[i] + moment
        for i in range(last - first):
            sums[first + i] += values[i] * math.exp(-offsets[i] * offsets[i])


@compiled
def _count_distances(z: FloatArray, radius: float) -> tuple[int, float, float]:
    """Count the distances up to ``radius``, and find the nearest ones below and above it."""
    count, below, above, stop = 0, 0.0, math.inf, 0
    for i in range(len(z)):
        while stop < len(z) and z[stop] - z[i] <= radius:
            stop += 1
        count += stop - 1 - i
        below = max(below, z[stop - 1] - z[i])
        if stop < len(z):
            above = min(above, z[stop] - z[i])
    return count, below, above


@compiled
def _bisect_median_distance(z: FloatArray) -> float:
    n_pairs = len(z) * (len(z) - 1) // 2
    rank = (n_pairs + 1) // 2
    low, high = 0.0, z[-1] - z[0]
    while low < high:
        middle = 0.5 * (low + high)
        count, below, above = _count_distances(z, middle if middle < high else low)
        if count >= rank:
            high = below
        else:
            low = above
    count, _, above = _count_distances(z, high)
    return high if n_pairs % 2 or count > rank else 0.5 * (high + above)


def compute_median_distance(values: FloatArray) -> float:
    """Return the exact median of ``|values[i] - values[j]|`` over ``i < j``, by bisection."""
    return float(_bisect_median_distance(np.sort(values)))
