"""Orthogonal projections of the rows of a table."""

import numpy as np

from ..._typing import FloatArray

#: A fraction of variance that is only rounding error.
VARIANCE_TOL = 1e-10


def orthonormalise_rows(rows: FloatArray, scale: float | None = None) -> FloatArray:
    """Return an orthonormal basis of the rows' span.

    A direction is omitted if its sum of squares is negligible beside ``scale``, which defaults to
    that of ``rows``.
    """
    rows = rows.astype(float)
    squares, axes = np.linalg.eigh(rows @ rows.T)
    retained = squares > VARIANCE_TOL * (squares.sum() if scale is None else scale)
    return (axes[:, retained] / np.sqrt(squares[retained])).T @ rows


def remove_projection(rows: FloatArray, basis: FloatArray) -> FloatArray:
    """Return the residuals of ``rows`` on the orthonormal rows of ``basis``."""
    return rows - (rows @ basis.T) @ basis if len(basis) else rows
