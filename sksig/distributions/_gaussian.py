"""The Gaussian kernel on squared distances between bags."""

import numpy as np

from .._typing import FloatArray


def compute_gaussian_gram(squared_distances: FloatArray, sigma: float) -> FloatArray:
    """Return ``exp(-squared_distances / sigma**2)``."""
    with np.errstate(over="ignore"):
        return np.exp(squared_distances / -sigma / sigma)


def compute_median_distance(squared_distances: FloatArray) -> float:
    """Return the root of the median positive squared distance, or 1 if all are zero."""
    positive = squared_distances[squared_distances > 0]
    return float(np.sqrt(np.median(positive))) if len(positive) else 1.0
