"""Slow, plain implementations that share no code with the package."""

import decimal
import math

import numpy as np
from numba import njit
from scipy.spatial.distance import cdist


def static_gram(kernel, a, b, gamma=1.0):
    if kernel == "linear":
        return a @ b.T
    if kernel == "polynomial":
        return (1 + gamma * a @ b.T) ** 3
    squares = gamma * cdist(a, b, "sqeuclidean")
    if kernel == "rbf":
        return np.exp(-squares)
    if kernel == "rational_quadratic":
        return 1 / (1 + squares / 2)
    u = np.sqrt(int(kernel[-2]) * squares)
    return np.exp(-u) * {"matern12": 1, "matern32": 1 + u, "matern52": 1 + u + u**2 / 3}[kernel]


def two_step_kernel(path, n_terms=130):
    """Return the squared norm of exp(a) exp(b), for a path's two steps, summed to 120 digits."""
    with decimal.localcontext(prec=120):
        a, b = np.diff([[decimal.Decimal(value) for value in point] for point in path], axis=0)
        inverse = [1 / decimal.Decimal(math.factorial(n)) for n in range(2 * n_terms)]

        def bessel(square, order):
            return sum(square**n * inverse[n] * inverse[n + order] for n in range(n_terms))

        terms = [(a @ b) ** m * bessel(a @ a, m) * bessel(b @ b, m) for m in range(n_terms)]
        return float(2 * sum(terms) - terms[0])


@njit(cache=True)
def _taylor_sweep(cells, degree):
    """Solve u_st = r u with a full two-variable power series on each cell."""
    n_rows, n_columns = cells.shape
    nodes = np.ones((n_rows + 1, n_columns + 1))
    bottoms = np.zeros((n_columns, degree))
    bottoms[:, 0] = 1.0
    series = np.zeros((degree, degree))
    for i in range(n_rows):
        left = np.zeros(degree)
        left[0] = 1.0
        for j in range(n_columns):
            series[:, 0], series[0, :] = left, bottoms[j]
            for a in range(1, degree):
                for b in range(1, degree):
                    series[a, b] = cells[i, j] * series[a - 1, b - 1] / (a * b)
            left, bottoms[j] = series.sum(axis=1), series.sum(axis=0)
            nodes[i + 1, j + 1] = left.sum()
    return nodes


def pde_solve(static_values, degree=30):
    """Return the kernel of all pairs of prefixes, from the static kernel between the nodes."""
    return _taylor_sweep(np.diff(np.diff(static_values, axis=0), axis=1), degree)


def _extended_sweep(cells, degree):
    """Solve as ``_taylor_sweep`` does, in the cells' own precision, a diagonal at a time."""
    n_rows, n_columns = cells.shape
    lefts, bottoms = (np.zeros((n, degree), cells.dtype) for n in cells.shape)
    lefts[:, 0] = bottoms[:, 0] = 1
    divisors = np.arange(1, degree, dtype=cells.dtype)
    for diagonal in range(n_rows + n_columns - 1):
        i = np.arange(max(diagonal - n_columns + 1, 0), min(diagonal + 1, n_rows))
        j = diagonal - i
        terms, factors = bottoms[j], cells[i, j, None] / divisors
        for a in range(1, degree):
            lefts[i, a - 1] = terms.sum(axis=1)
            terms = np.column_stack([lefts[i, a], terms[:, :-1] * factors / a])
            bottoms[j] += terms
        lefts[i, -1] = terms.sum(axis=1)
    return float(lefts[-1].sum())


def split_solve(x, y, kernel, extended=False):
    """Return the kernel of two paths, cutting long steps so that a short series is enough."""

    def cells(a, b):
        if kernel in ("linear", "polynomial"):  # their values can dwarf their differences
            a, b = a.astype(np.longdouble), b.astype(np.longdouble)
        return np.diff(np.diff(static_gram(kernel, a, b), axis=0), axis=1)

    down, across = (1 + np.sqrt(np.abs(cells(z, z).diagonal())).astype(int) // 2 for z in (x, y))
    parts = (cells(x, y) / np.outer(down, across)).repeat(down, axis=0).repeat(across, axis=1)
    if extended:
        return _extended_sweep(parts.astype(np.longdouble), 22)
    return _taylor_sweep(parts.astype(np.float64), 20)[-1, -1]


def accumulated(x, y, kernel="linear", gamma=1.0, degree=50):
    """Return the kernel of all pairs of prefixes of two paths, each a pair (points, durations)."""
    cells = static_gram(kernel, x[0], y[0], gamma) * np.outer(x[1], y[1])
    return _taylor_sweep(cells, degree)


def gram(X, Y, kernel="linear", gamma=1.0):
    return np.array([[pde_solve(static_gram(kernel, x, y, gamma))[-1, -1] for y in Y] for x in X])


def relative_error(values, X, Y, kernel="linear", gamma=1.0):
    """Return the largest error, as ``tol`` defines it."""
    norms = [np.sqrt([gram([z], [z], kernel, gamma)[0, 0] for z in Z]) for Z in (X, Y)]
    return np.abs((values - gram(X, Y, kernel, gamma)) / np.outer(*norms)).max()


def _full_gram(products, x_squares, y_squares, kernel, gamma):
    """Algorithms 1 and 2, from inner products [i, j, p, q], with time appended."""
    s, t = (np.linspace(0, 1, n) for n in products.shape[2:])
    if kernel == "linear":
        static = products + np.outer(s, t)
    else:
        squares = x_squares[:, None, :, None] + y_squares[None, :, None, :] - 2 * products
        static = np.exp(-gamma * (squares + (s[:, None] - t) ** 2))
    return np.array([[pde_solve(grid) for grid in row] for row in static])


def _predictive_products(gxx, gxy, gyy, ridge):
    """Algorithm 6."""
    (m, n, n_x, n_y), products = gxy.shape, np.empty(gxy.shape)
    for p in range(n_x):
        wx = np.linalg.inv(gxx[:, :, p, p] + m * ridge * np.eye(m))
        for q in range(n_y):
            wy = np.linalg.inv(gyy[:, :, q, q] + n * ridge * np.eye(n))
            products[:, :, p, q] = gxx[:, :, p, p].T @ wx @ gxy[:, :, -1, -1] @ wy @ gyy[:, :, q, q]
    return products


def squared_mmd(X, Y, order, ridge, kernel, gamma, unbiased, normalize=False):
    """Algorithm 8 of Salvi et al. (2021), holding every four-dimensional tensor."""
    pairs = ((0, 0), (0, 1), (1, 1))
    products = {(a, b): np.einsum("ipd,jqd->ijpq", (X, Y)[a], (X, Y)[b]) for a, b in pairs}
    for _ in range(order):
        squares = [np.einsum("iipp->ip", products[a, a]) for a in (0, 1)]
        G = {
            (a, b): _full_gram(products[a, b], squares[a], squares[b], kernel, gamma)
            for a, b in pairs
        }
        if normalize:
            norms = [np.sqrt(np.einsum("iipp->ip", G[a, a])) for a in (0, 1)]
            G = {(a, b): G[a, b] / np.einsum("ip,jq->ijpq", norms[a], norms[b]) for a, b in pairs}
        products = {
            (a, b): _predictive_products(G[a, a], G[a, b], G[b, b], ridge) for a, b in pairs
        }
    xx, xy, yy = (G[pair][:, :, -1, -1] for pair in pairs)
    if unbiased:
        xx, yy = (own[~np.eye(len(own), dtype=bool)] for own in (xx, yy))
    return xx.mean() - 2 * xy.mean() + yy.mean()
