"""The CPU's float32 sweep, against the float64 sweep at a tight tolerance."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksig import signature_kernel
from sksig._solver import Solver, StaticKernelSpec
from sksig._solver.adjoint import Differentiable, compute_weighted_sum
from sksig._solver.float32 import assign_pairs
from sksig._solver.tiles import Tile
from support.families import FAMILIES, brownian

TOL = 1e-3


def prepare_paths(solver, X):
    lengths = np.array([len(x) for x in X])
    durations = np.repeat(1 / lengths, lengths) if solver.accumulate else None
    offsets = np.cumsum([0, *lengths])
    return Differentiable.prepare_paths(solver, np.concatenate(X), offsets, durations)


def count_float32_pairs(solver, x, y):
    tile = Tile(0, len(x.indices), 0, len(y.indices), False)
    jobs, _ = assign_pairs(x, y, [tile], solver.error_budget, True)
    return 0 if jobs is None else jobs.mask.sum()


def check_against_float64(X, Y, rng, kernel, normalize=False, accumulate=False):
    """Compare the Gram and a weighted sum's gradients. Return the number of float32 pairs."""
    weights, results = rng.standard_normal((len(X), len(Y or X))), []
    for tol in 1e-10, TOL:
        solver = Solver(StaticKernelSpec(kernel, 0.8), tol, normalize, accumulate=accumulate)
        x, y = prepare_paths(solver, X), Y and prepare_paths(solver, Y)
        operands = x.prepared, (y or x).prepared
        gram = solver.compute_gram(*operands, symmetric=not Y)
        result = compute_weighted_sum(solver, x, y, weights)
        results.append((gram, result.value, np.vstack([result.x, result.y] if Y else [result.x])))
    (exact, exact_value, exact_gradient), (gram, value, gradient) = results
    x_norms, y_norms = (solver.compute_gram(z, z).diagonal() ** 0.5 for z in operands)
    assert np.abs((gram - exact) / np.outer(x_norms, y_norms)).max() <= TOL
    assert abs(value - exact_value) <= TOL * x_norms @ np.abs(weights) @ y_norms
    assert np.abs(gradient - exact_gradient).max() <= 10 * TOL * np.abs(exact_gradient).max()
    return count_float32_pairs(solver, *operands)


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from([1, 2, 5, 38, 41, 42, 67, 90]), max_size=11),
    st.sampled_from([2, 3, 13]),
    st.sampled_from(["linear", "rbf"]),
    st.tuples(st.booleans(), st.booleans()),
    st.integers(0, 2**32 - 1),
)
def test_ragged_batches(lengths, n_channels, kernel, flags, seed):
    rng, (normalize, symmetric) = np.random.default_rng(seed), flags
    X, Y = ([brownian(rng, n, n_channels) / 2 for n in [*lengths, *[20] * 9]] for _ in range(2))
    assert check_against_float64(X, None if symmetric else Y, rng, kernel, normalize)


@pytest.mark.parametrize(("kernel", "accumulate"), [("matern32", False), ("polynomial", True)])
def test_other_static_kernels(kernel, accumulate, rng):
    X = [brownian(rng, 45, 2) / 3 for _ in range(16)]
    assert check_against_float64(X, X[::-1], rng, kernel, accumulate=accumulate) == 256


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family(family, rng):
    X = [FAMILIES[family](rng, 60, 3) / 2 for _ in range(16)]
    assert check_against_float64(X, None, rng, "rbf")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_long_periodic_paths_whose_rounding_errors_add_up(kernel, rng):
    X = [FAMILIES[name](rng, 1000, 2) * 0.3 for name in ("periodic", "zigzag") * 4]
    gram, exact = (signature_kernel(X, static_kernel=kernel, tol=tol) for tol in (TOL, 1e-6))
    assert np.abs(gram.diagonal() / exact.diagonal() - 1).max() <= TOL


def test_paths_that_float32_would_round_go_to_float64(rng):
    X = [brownian(rng, 20, 2) / 2 for _ in range(16)]
    X[3], X[4] = X[3] + 1e6, X[4] + 1e6
    assert check_against_float64(X, X[::-1], rng, "rbf") == 14 * 14
