"""Conditional least squares for one ARMA model, fitted to both directions of a series.

``directions`` is a ``(2, n_steps)`` array that holds a standardised series and its reversal, and
``coef`` holds the ``p`` autoregressive coefficients, then the moving-average ones. Sums of squares
begin at time step ``start``. Every sum over the two directions is one addition of two complete
terms, so the results for a series and for its reversal are bitwise equal.
"""

import numpy as np

from ..._jit import compiled
from ..._typing import FloatArray

# Keeps the normal equations of a constant or exactly periodic series solvable.
MIN_DAMPING = 1e-10
_MAX_DAMPING = 1e6


@compiled
def is_invertible(ma: FloatArray) -> bool:
    """Return whether ``1 + ma[0] z + ...`` has no root in the unit disc (Schur-Cohn test)."""
    a = ma.copy()
    for m in range(len(a) - 1, -1, -1):
        reflection = a[m]
        if not abs(reflection) < 1.0:
            return False
        denominator = 1.0 - reflection * reflection
        for i in range((m + 1) // 2):
            low, high = a[i], a[m - 1 - i]
            a[i] = (low - reflection * high) / denominator
            a[m - 1 - i] = (high - reflection * low) / denominator
    return True


@compiled
def _apply_inverse_ma(rows: FloatArray, ma: FloatArray) -> None:
    """Apply ``1 / (1 + ma[0] B + ...)`` to each row in place, with zero initial conditions."""
    # The recursion is serial in time, so rows are interleaved. Unsigned indices avoid wraparound.
    for t in range(1, rows.shape[1] if len(ma) else 0):
        for j in range(min(t, len(ma)), 0, -1):
            weight, current, lagged = ma[j - 1], np.uint64(t), np.uint64(t - j)
            for i in range(np.uint64(len(rows))):
                rows[i, current] -= weight * rows[i, lagged]


@compiled
def _apply_ar_filter(x: FloatArray, ar: FloatArray, out: FloatArray) -> None:
    """Write the autoregression's residuals at the last ``len(out)`` time steps into ``out``."""
    start = len(x) - len(out)
    for t in range(len(out)):
        out[t] = x[start + t]
    for i, weight in enumerate(ar):
        lagged = x[start - 1 - i :]
        for t in range(len(out)):
            out[t] -= weight * lagged[t]


@compiled(fastmath={"reassoc"})
def _centre_row(row: FloatArray) -> None:
    mean = 0.0
    for t in range(len(row)):
        mean += row[t]
    mean /= len(row)
    for t in range(len(row)):
        row[t] -= mean


@compiled
def compute_residuals(x: FloatArray, coef: FloatArray, p: int) -> FloatArray:
    """Return the centred residuals from time step ``p`` on."""
    out = np.empty((1, len(x) - p))
    _apply_ar_filter(x, coef[:p], out[0])
    _apply_inverse_ma(out, coef[p:])
    _centre_row(out[0])
    return out[0]


@compiled
def _add_cross_products(rows: FloatArray, out: FloatArray) -> None:
    # Centring profiles out an intercept for each direction, so a drift does not bias the fit.
    for i in range(len(rows)):
        _centre_row(rows[i])
    products = np.dot(rows, rows.T)
    for i in range(len(rows)):
        for j in range(len(rows)):
            out[i, j] += products[i, j]


@compiled
def _copy_values(source: FloatArray, out: FloatArray) -> None:
    for t in range(len(out)):
        out[t] = source[t]


@compiled
def compute_normal_equations(
    directions: FloatArray, coef: FloatArray, p: int, start: int
) -> FloatArray:
    """Return the Gram of minus the residuals' derivatives and, last, of the residuals."""
    k, n = len(coef), directions.shape[1] - start
    gram = np.zeros((k + 1, k + 1))
    # For each direction: its residuals and its lags, and then the residuals filtered again.
    filtered, refiltered, rows = np.empty((2 * (p + 1), n)), np.zeros((2, n)), np.zeros((k + 1, n))
    for direction, x in enumerate(directions):
        _apply_ar_filter(x, coef[:p], filtered[direction])
        for i in range(p):
            _copy_values(x[start - 1 - i :], filtered[2 * (i + 1) + direction])
    _apply_inverse_ma(filtered, coef[p:])
    for direction in range(2):
        _copy_values(filtered[direction], refiltered[direction, 1:])
    _apply_inverse_ma(refiltered, coef[p:])
    for direction in range(2):
        for i in range(p):
            _copy_values(filtered[2 * (i + 1) + direction], rows[i])
        for lag in range(k - p):
            rows[p + lag, :lag] = 0.0
            _copy_values(refiltered[direction], rows[p + lag, lag:])
        _copy_values(filtered[direction], rows[k])
        _add_cross_products(rows, gram)
    return gram


@compiled
def _solve_damped(gram: FloatArray, damping: float) -> FloatArray:
    """Regress the last variable of a Gram on the others, with Marquardt's damping."""
    k = len(gram) - 1
    a = gram.copy()
    for i in range(k):
        a[i, i] += damping * a[i, i] + 1e-30
    for i in range(k):
        for row in range(k):
            if row != i:
                factor = a[row, i] / a[i, i]
                for column in range(i, k + 1):
                    a[row, column] -= factor * a[i, column]
    solution = np.empty(k)
    for i in range(k):
        solution[i] = a[i, k] / a[i, i]
    return solution


@compiled
def fit_hannan_rissanen(
    directions: FloatArray, innovations: FloatArray, p: int, q: int, start: int
) -> FloatArray:
    """Regress each value on the ``p`` values and ``q`` estimated innovations before it."""
    n = directions.shape[1] - start
    gram = np.zeros((p + q + 1, p + q + 1))
    rows = np.empty((p + q + 1, n))
    for direction in range(2):
        for i in range(p + q + 1):
            source = innovations[direction] if p <= i < p + q else directions[direction]
            first = start - (i + 1 if i < p else (i - p + 1) % (q + 1))
            for t in range(n):
                rows[i, t] = source[first + t] if first + t >= 0 else 0.0
        _add_cross_products(rows, gram)
    coef = _solve_damped(gram, MIN_DAMPING if q == 0 else 1e-3)
    for _ in range(1000):
        if is_invertible(coef[p:]):
            break
        for j in range(q):
            coef[p + j] *= 0.9 ** (j + 1)
    return coef


@compiled
def iterate_levenberg_marquardt(
    directions: FloatArray,
    coef: FloatArray,
    gram: FloatArray,
    p: int,
    start: int,
    damping: float,
    max_iter: int,
    tol: float,
) -> tuple[FloatArray, FloatArray, float]:
    """Run at most ``max_iter`` iterations that keep the moving average invertible.

    Returns the coefficients, their normal equations, and the damping for the next call. The
    damping is zero once an iteration gains less than ``tol`` in log-likelihood.
    """
    k, n = len(coef), directions.shape[1] - start
    for _ in range(max_iter):
        candidate = _solve_damped(gram, damping)
        for i in range(k):
            candidate[i] += coef[i]
        if is_invertible(candidate[p:]):
            candidate_gram = compute_normal_equations(directions, candidate, p, start)
            gain = 0.5 * n * (gram[k, k] - candidate_gram[k, k])
            if gain >= 0.0:
                coef, gram = candidate, candidate_gram
                if gain <= tol * gram[k, k]:
                    return coef, gram, 0.0
                damping = max(damping / 5.0, MIN_DAMPING)
                continue
        damping = max(damping * 8.0, 1e-3)
        if damping > _MAX_DAMPING:
            return coef, gram, 0.0
    return coef, gram, damping
