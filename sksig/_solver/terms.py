"""The terms of a weighted sum of kernels, which is what every gradient differentiates."""

from typing import Any, NamedTuple


class GramTerm(NamedTuple):
    """A weighted sum over the Gram between two samples, which are named by their indices."""

    first: int
    second: int
    weights: float | Any  # one number, or a matrix on the host or the device
    diagonal: bool = True  # whether a path's kernel with itself counts
    #: Each sample is split into this many equal parts, and only corresponding parts are paired.
    n_grams: int = 1
