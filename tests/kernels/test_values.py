"""The kernel's values, on every back end, against independent ones."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import i0, i0e, j0
from sklearn.gaussian_process.kernels import RBF, Matern, RationalQuadratic
from sklearn.metrics.pairwise import polynomial_kernel

from sksig import signature_kernel
from support import reference
from support.families import brownian, jumping

PEER = json.loads((Path(__file__).parents[1] / "peer_values.json").read_text())
STATIC = {
    "linear": lambda a, b: a @ b.T,
    "polynomial": lambda a, b: polynomial_kernel(a, b, gamma=0.25),
    "rbf": RBF(np.sqrt(2)),
    "matern12": Matern(2.0, nu=0.5),
    "matern32": Matern(2.0, nu=1.5),
    "matern52": Matern(2.0, nu=2.5),
    "rational_quadratic": RationalQuadratic(2.0),
}


@pytest.mark.parametrize("case", PEER["grams"])
def test_matches_pysiglib(backend, case):
    options = {"static_kernel": case["static_kernel"], "add_time": case["add_time"]}
    gram = signature_kernel(
        PEER["X"], PEER["Y"], gamma=case["gamma"] or 1, tol=1e-12, backend=backend, **options
    )
    assert_allclose(gram, case["value"], rtol=0, atol=1e-11)


@pytest.mark.parametrize("name", STATIC)
def test_static_kernels_are_scikit_learns(backend, name, rng):
    X = [brownian(rng, n, 2) for n in (2, 7, 19)]
    expected = [[reference.pde_solve(STATIC[name](x, y))[-1, -1] for y in X] for x in X]
    gram = signature_kernel(X, static_kernel=name, gamma=0.25, tol=1e-10, backend=backend)
    assert_allclose(gram, expected, rtol=1e-8)


@pytest.mark.parametrize("name", STATIC)
def test_callable_is_the_named_kernel(name, rng):
    X = [jumping(rng, n, 2) for n in (1, 2, 9, 80)]
    named = signature_kernel(X, static_kernel=name, gamma=0.25, normalize=True)
    assert_allclose(
        signature_kernel(X, static_kernel=STATIC[name], normalize=True), named, atol=2e-6
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_ragged_paths_with_jumps(backend, kernel, rng):
    X = [brownian(rng, n, 3) for n in (1, 2, 5, 35)]
    Y = [brownian(rng, n, 3) for n in (18, 1, 9)]
    X[3][20:] += 2.5
    gram = signature_kernel(X, Y, static_kernel=kernel, backend=backend)
    assert reference.relative_error(gram, X, Y, kernel) < 1e-6


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-12])
def test_straight_lines_give_bessel_functions(backend, tol):
    gram = signature_kernel([[0, 5], [0, -1]], tol=tol, backend=backend)
    expected = [[i0(10), j0(2 * np.sqrt(5))], [j0(2 * np.sqrt(5)), i0(2)]]
    norms = np.sqrt(np.diagonal(expected))
    assert np.abs((gram - expected) / np.outer(norms, norms)).max() < tol


def test_normalised_kernel_is_right_past_overflow(backend):
    lines = [[[0, 0], [400, 0]], [[0, 0], [390, 0]]]
    root = 2 * np.sqrt(400 * 390)
    expected = i0e(root) / np.sqrt(i0e(800) * i0e(780)) * np.exp(root - 790)
    gram = signature_kernel(lines[:1], lines[1:], normalize=True, tol=1e-2, backend=backend)
    assert_allclose(gram, expected, atol=1e-4)


def test_overflow_is_right_to_tol_on_long_lines():
    lines = [np.linspace([0, 0], [length, 0], 700) for length in (1500, 1490)]
    root = 2 * np.sqrt(1500 * 1490)
    expected = i0e(root) / np.sqrt(i0e(3000) * i0e(2980)) * np.exp(root - 2990)
    assert_allclose(
        signature_kernel(lines, normalize=True), [[1, expected], [expected, 1]], atol=1e-6
    )


def test_reparametrisation_changes_nothing(backend, rng):
    x, y = brownian(rng, 6, 2), brownian(rng, 5, 2)
    knots = np.sort(np.concatenate([np.arange(6), [2, 2], rng.uniform(0, 5, 7)]))
    slower = np.column_stack([np.interp(knots, np.arange(6), channel) for channel in x.T])
    gram = signature_kernel([x, slower], [y], tol=1e-10, backend=backend)
    assert_allclose(gram[0], gram[1], rtol=1e-9)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_retracing_cancels(backend, kernel, rng):
    x, y = brownian(rng, 6, 2), brownian(rng, 5, 2)
    there_and_back = np.vstack([x, x[-2::-1]])
    gram = signature_kernel([there_and_back], [y], static_kernel=kernel, tol=1e-10, backend=backend)
    assert_allclose(gram, 1, rtol=1e-9)


def test_one_channel_depends_on_its_ends_alone(rng):
    X = 3 * rng.standard_normal((4, 200, 1)).cumsum(axis=1)
    ends = np.abs(X[:, -1, 0] - X[:, 0, 0])
    assert_allclose(signature_kernel(X).diagonal(), i0(2 * ends), rtol=1e-6)
