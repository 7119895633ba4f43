"""The cell update as a power series, which is cheapest for small increments.

On a cell scaled to the unit square the kernel solves ``u_st = r u``. With ``c`` the lower left
value, ``f = u_s`` on the bottom edge, ``g = u_t`` on the left edge and ``I`` integration from 0,
the solution is ``sum_n r^n I_s^n I_t^n (c + I f + I g)``. A scheme keeps the first few Legendre
moments of each edge, and the terms of that series which matter at its design increment.
"""

import functools
from collections.abc import Sequence
from math import factorial
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from .._typing import FloatArray

#: Errors are bilinear in two paths' sums of increment lengths to each power below this.
MAX_POWER = 26
_SERIES_LENGTH = 16


class Design(NamedTuple):
    """A term is dropped if it adds less than ``error`` on a random walk with such increments."""

    increment_length: float  # a length in the static kernel's feature space
    error: float


def compute_moment_scale(k: int) -> float:
    """Return the k-th orthonormal Legendre coefficient of ``s^k / k!``."""
    return factorial(k) / factorial(2 * k) / (2 * k + 1) ** 0.5


def build_integration_matrix(size: int) -> FloatArray:
    """Return integration from 0, on the first Legendre polynomials of the unit interval."""
    weights = 1 / (4 * np.arange(size) + 2)
    integrate = np.diag(weights[:-1], -1) - np.diag(weights[1:], 1)
    integrate[0, 0] = 0.5
    return integrate


class _Series(NamedTuple):
    """Coefficients of ``r^(n + 1)`` in moment ``j`` of the top edge, indexed ``[j, k, n]``."""

    corner: FloatArray  # of c; the k axis has length 1
    along: FloatArray  # of f_k
    across: FloatArray  # of g_k


def _compute_exact_series(moments: int) -> _Series:
    integrate = build_integration_matrix(moments + _SERIES_LENGTH + 2)
    powers = [np.eye(len(integrate))]
    for _ in range(_SERIES_LENGTH):
        powers.append(integrate @ powers[-1])
    integrals = np.stack(powers, axis=-1)[:moments, :moments]
    # With orthonormal polynomials, along[k, j] is along[j, k] up to its sign.
    norms = np.sqrt(2.0 * np.arange(moments) + 1)
    integrals *= (norms / norms[:, None])[..., None]
    factorials = np.cumprod(np.arange(1.0, _SERIES_LENGTH + 1))
    monomials = integrals[:, :1, :-1]
    return _Series(
        monomials / factorials, integrals[..., 1:] / factorials, monomials * integrals[:1, :, 1:]
    )


@functools.cache
def truncate_series(moments: int, design: Design) -> tuple[_Series, FloatArray]:
    """Return the kept terms, and half of the bilinear form that estimates the rest."""
    increment_length, min_error = design
    sizes = np.array([compute_moment_scale(k) for k in range(moments)])
    form = np.zeros((MAX_POWER, MAX_POWER))
    kept = []
    for source, terms in zip(_Series._fields, _compute_exact_series(moments), strict=True):
        j, k, n = np.indices(terms.shape)
        # Moment k of an edge scales as length^(k + 1), and moment j propagates as length^j.
        effect = np.abs(terms) * sizes[k] * sizes[j]
        x_power = n + 1 + j + (k + 1) * (source == "along")
        y_power = n + 1 + (k + 1) * (source == "across")
        # The rest of the path must supply a signature word of this length, as a long path does.
        # The dropped terms mostly cancel.
        word_length = j + (k + 1) * (source != "corner")
        effect *= 0.2 * np.clip(2.3**word_length / scipy.special.factorial(word_length), 0.3, 1)
        keep = effect * increment_length ** (x_power + y_power - 4) >= min_error
        if source == "along":
            keep |= keep.transpose(1, 0, 2)
        kept.append(np.where(keep, terms, 0.0))
        dropped = ~keep & (x_power < MAX_POWER) & (y_power < MAX_POWER)
        # Moment 0 is one quantity shared by both edges, and the form is symmetrised below.
        effect[0] /= 2
        np.add.at(
            form, (np.extract(dropped, x_power), np.extract(dropped, y_power)), effect[dropped]
        )
    return _Series(*kept), form


def combine_terms(start: Any, weights: Sequence[Any], values: Sequence[Any]) -> Any:
    """Return ``start + weights @ values``, where None stands for an absent term."""
    # Small terms come first. That rounds least, and shortens the chain from one cell to the next.
    for weight, value in zip(weights[::-1], values[::-1], strict=True):
        if weight is not None and value is not None:
            start = value * weight if start is None else value * weight + start
    return start


def sum_series(
    design: Design, r: Any, corner: Any, bottom: Sequence[Any], left: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """Return the moments of a cell's top and right edges."""
    series = truncate_series(len(bottom), design)[0]

    def evaluate_series(rows: FloatArray) -> list[Any]:
        """Sum each series over ``r``, by Horner's rule. One that is constant stays a number."""
        sums = []
        for row in rows:
            total = None
            for c in np.trim_zeros(row, "b")[::-1].tolist():
                total = c if total is None else r * total + c if c else r * total
            sums.append(total)
        return sums

    top, right, alongs = [], [], list[list[Any]]()
    for j in range(len(bottom)):
        from_corner = combine_terms(None, evaluate_series(series.corner[j]), [corner])
        along = [
            None if row[j] is None else row[j] * -1.0 if (j + k) % 2 else row[j]
            for k, row in enumerate(alongs)
        ]
        along += evaluate_series(series.along[j, j:])
        alongs.append(along)
        if j == 0:
            # Both edges gain r times the integral of u over the cell.
            sums = [f + g for f, g in zip(bottom, left, strict=True)]
            gain = combine_terms(from_corner, along, sums) * r
            top.append(bottom[0] + gain)
            right.append(left[0] + gain)
            continue
        across = evaluate_series(series.across[j])
        # The left edge comes last in each sum, because it is the previous cell's last output.
        top.append(
            combine_terms(combine_terms(from_corner, along, bottom), across, left) * r + bottom[j]
        )
        right.append(
            combine_terms(combine_terms(from_corner, across, bottom), along, left) * r + left[j]
        )
    return top, right
