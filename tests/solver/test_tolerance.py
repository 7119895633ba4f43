import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import comb, i0, j0, perm

from sksig import signature_kernel
from sksig._solver import Solver, StaticKernelSpec, UnsolvableError
from sksig._solver.scheme import COLLOCATION_SCHEME_INDICES, SCHEMES, advance_cell
from sksig._solver.vector import get_register_width
from support import reference
from support.families import FAMILIES, brownian, straight
from tests.processes import run_python


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("family", FAMILIES)
def test_error_is_within_tol(family, kernel, rng):
    sizes = [(3, 0.1), (3, 3), (12, 1), (40, 3), (150, 0.1), (150, 1.5)]
    X = [FAMILIES[family](rng, n_points, 3) * scale for n_points, scale in sizes]
    exact = reference.gram(X, X, kernel)
    scale = np.sqrt(np.outer(exact.diagonal(), exact.diagonal()))
    for tol in 1e-2, 1e-3, 1e-6, 1e-9, 1e-12:
        raw = signature_kernel(X, static_kernel=kernel, tol=tol)
        assert np.abs((raw - exact) / scale).max() <= tol
        normalised = signature_kernel(X, static_kernel=kernel, tol=tol, normalize=True)
        assert np.abs(normalised - exact / scale).max() <= tol


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("tol", [1e-4, 1e-6, 1e-10])
def test_wide_paths_with_every_coefficient_method(kernel, tol, rng):
    X = [brownian(rng, 70, 40) for _ in range(9)] + [
        3 * straight(rng, 60, 40),
        brownian(rng, 4, 40),
    ]
    X[0] += 1e3
    gram = signature_kernel(X, X[-4:], static_kernel=kernel, tol=tol)
    X[0] = X[0] - (1e3 if kernel == "linear" else 0)
    assert reference.relative_error(gram, X, X[-4:], kernel) <= tol


@given(
    st.lists(st.sampled_from([1, 2, 3, 6, 11, 64, 65, 66, 130, 300]), min_size=1, max_size=11),
    st.sampled_from([2, 3, 14]),
    st.sampled_from(["linear", "rbf"]),
    st.integers(0, 2**32 - 1),
)
def test_a_value_does_not_depend_on_its_batch(lengths, n_channels, kernel, seed):
    rng = np.random.default_rng(seed)
    X = [brownian(rng, n, n_channels) * rng.uniform(0.2, 2) for n in lengths]
    options = {"static_kernel": kernel, "tol": 1e-8, "normalize": True}
    gram = signature_kernel(X, **options)
    for i, j in rng.integers(len(X), size=(4, 2)):
        assert_allclose(gram[i, j], signature_kernel([X[i]], [X[j]], **options), rtol=0, atol=1e-12)


@pytest.mark.parametrize("kernel", ["linear", "rbf", lambda a, b: a @ b.T])
@pytest.mark.parametrize("lengths", [(2, 3000), (7, 700), (1500, 1500), (700, 65)])
def test_single_long_pairs(kernel, lengths, rng):
    x, y = (brownian(rng, n, 2) for n in lengths)
    grid = reference.static_gram("rbf" if kernel == "rbf" else "linear", x, y)
    expected = reference.pde_solve(grid, degree=8 if min(lengths) > 100 else 16)[-1, -1]
    for first, second in (x, y), (y, x):
        value = signature_kernel([first], [second], static_kernel=kernel, tol=1e-9)
        assert_allclose(value, expected, atol=1e-8)


@pytest.mark.parametrize(("n_paths", "n_points"), [(9, 70), (2, 600)])
def test_prefix_kernels_lie_on_the_diagonal_of_the_grid(n_paths, n_points, rng):
    X = np.stack([brownian(rng, n_points, 2) for _ in range(n_paths)])
    X[0, 40:] += 2
    solver = Solver(StaticKernelSpec("rbf"), 1e-8, False)
    prepared = solver.prepare_paths(
        X.reshape(-1, 2), np.arange(n_paths + 1) * n_points, prefixes=True
    )
    assert len(prepared.batch.points) > n_paths * n_points  # the jump was subdivided
    grams = solver.compute_prefix_grams(prepared, prepared, n_points, symmetric=True)
    expected = reference.pde_solve(reference.static_gram("rbf", X[0], X[1]), degree=16).diagonal()
    assert_allclose(grams[:, 0, 1], expected, atol=1e-7)


def test_more_moments_are_closer_on_one_cell():
    r, errors = 0.5, {}
    for scheme_index, scheme in enumerate(SCHEMES):
        edge = [0.0] * scheme.moments
        _, top, right = advance_cell(scheme_index, r, 1.0, edge, edge)
        assert_allclose(top, right, atol=1e-13)
        error = abs(1 + top[0] - reference.pde_solve(np.array([[0, 0], [0, r]]))[-1, -1])
        errors.setdefault(scheme.moments, []).append(error)
    assert all(max(errors[m + 1]) < max(min(errors[m]), 1e-13) for m in range(1, max(errors)))
    assert errors[max(errors)][0] < 1e-14


@pytest.mark.parametrize(("moments", "scheme_index"), COLLOCATION_SCHEME_INDICES.items())
def test_collocation_is_the_kernel_of_pade_approximants(moments, scheme_index, rng):
    # On a line a signature is a power series: the product of its increments' approximants.
    x, y, n_terms = rng.uniform(-1.5, 1.5, 3), rng.uniform(-1.5, 1.5, 4), 40
    degrees = np.arange(moments + 1)
    # The closed form of the diagonal Pade approximant of the exponential.
    numerator = comb(moments, degrees) / perm(2 * moments, degrees)
    denominator = numerator * (-1.0) ** degrees
    signatures = np.eye(n_terms)[[0, 0]]
    for signature, increments in zip(signatures, (x, y), strict=True):
        for powers in increments[:, None] ** degrees:
            signature[:] = lfilter(numerator * powers, denominator * powers, signature)
    bottoms = [[0.0] * moments for _ in y]
    for a in x:
        corner, left = 1.0, [0.0] * moments
        for j, b in enumerate(y):
            corner, bottoms[j], left = advance_cell(scheme_index, a * b, corner, bottoms[j], left)
    assert_allclose(corner + left[0], signatures[0] @ signatures[1], rtol=1e-10)


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9, 1e-12])
def test_lines_of_very_different_lengths(tol):
    lengths = np.geomspace(0.02, 40, 60) * (-1) ** np.arange(60)
    products = np.outer(lengths, lengths)
    exact = np.where(products > 0, *(f(2 * np.abs(products) ** 0.5) for f in (i0, j0)))
    errors = signature_kernel(np.outer(lengths, [0, 1]), tol=tol) - exact
    assert np.abs(errors / np.sqrt(np.outer(exact.diagonal(), exact.diagonal()))).max() <= tol


@pytest.mark.parametrize("kernel", ["rbf", "matern52", "rational_quadratic"])
def test_large_noisy_increments_are_within_tol(kernel, rng):
    X = [np.column_stack([rng.normal(size=100) * s, np.linspace(0, 1, 100)]) for s in (0.4, 0.7, 1)]
    exact = np.array([reference.split_solve(x, x, kernel) for x in X])
    for tol in np.logspace(-11, -4, 15):
        values = signature_kernel(X, static_kernel=kernel, tol=tol).diagonal()
        assert np.abs(values / exact - 1).max() <= tol


@pytest.mark.parametrize(("amplitude", "n_points"), [(2, 61), (3.5, 41), (3.5, 120), (5, 90)])
def test_retracing_missed_by_coarsening_is_within_tol(amplitude, n_points):
    x = amplitude * np.sin(np.linspace(0, np.pi, n_points))[:, None]  # retraces itself, so k is 1
    for tol in np.logspace(-7, -2, 11):
        assert abs(signature_kernel([x], static_kernel="rbf", tol=tol)[0, 0] - 1) <= tol


def test_cancellation_beyond_float64_raises():
    retraced_path = [[0, 0], [30, 1], [0, 0]]
    with pytest.raises(ValueError, match="Y, path 1 goes so far out and back"):
        signature_kernel([[[0, 0]]], [[[0, 1]], retraced_path])


@pytest.mark.parametrize("gap", [1e-1, 1e-2, 1e-3, 5e-4, 1e-4, 1e-5, 1e-7])
@pytest.mark.parametrize("amplitude", [8, 30])
def test_nearly_closed_path_is_within_tol_or_raises(amplitude, gap):
    path = [[0, 0], [amplitude, 1], [0, gap]]
    exact, errors = reference.two_step_kernel(path), {}
    for tol in 1e-3, 1e-6, 1e-9, 1e-12:
        with contextlib.suppress(UnsolvableError):
            errors[tol] = abs(signature_kernel([path], tol=tol)[0, 0] / exact - 1)
    assert all(error <= tol for tol, error in errors.items())
    assert gap < 1e-2 or 1e-6 in errors


def test_the_other_register_width_gives_the_same_values(tmp_path, rng):
    # A machine has one width of its own, but LLVM can compile either for it.
    shapes = [(n_points, n_channels) for n_points in (7, 12, 71) for n_channels in (3, 16)]
    batches = [np.stack([brownian(rng, *shape) for _ in range(11)]) for shape in shapes]
    np.savez(tmp_path / "paths.npz", *batches)
    code = f"""
import numpy as np, sksig
from sksig._solver import strips, vector
strips.get_register_width = vector.get_register_width = lambda: {12 - get_register_width()}
print([
    sksig.signature_kernel(X, static_kernel=kernel).tolist()
    for X in np.load({str(tmp_path / "paths.npz")!r}).values() for kernel in ("linear", "rbf")
])
"""
    other = json.loads(run_python(code, NUMBA_CACHE_DIR=str(tmp_path)))
    native = [signature_kernel(X, static_kernel=k) for X in batches for k in ("linear", "rbf")]
    assert_allclose(other, native, rtol=1e-10, atol=1e-12)
