from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sksig._solver import PROFILE_NAMES, KernelOverflowError, Solver, StaticKernelSpec
from sksig._solver.adjoint import Differentiable, compute_weighted_sum, gram, pairs
from sksig._solver.scheme import MOMENTS, advance_cell
from sksig._solver.transpose import backpropagate_cell
from sksig.kernels._gradients.gram import GRADIENT_TOL_FACTOR
from support import reference
from support.families import FAMILIES, brownian, straight


def prepare_paths(solver, X, total=2.0):
    lengths = np.array([len(x) for x in X])
    durations = np.repeat(total / lengths, lengths) if solver.accumulate else None
    return Differentiable.prepare_paths(
        solver, np.concatenate(X), np.cumsum([0, *lengths]), durations
    )


def differentiate_along_random_direction(function, X, rng, h=1e-5):
    """Return a random direction, and the central difference along it."""
    directions = [rng.standard_normal(np.shape(x)) for x in X]
    up, down = (
        function([x + s * direction for x, direction in zip(X, directions, strict=True)])
        for s in (h, -h)
    )
    return np.concatenate(directions), (up - down) / (2 * h)


def check_gradient(solver, X, Y, rng, total=2.0, h=1e-6):
    weights, n_x = rng.standard_normal((len(X), len(Y or X))), len(X)

    def compute_value(Z):
        x, y = (prepare_paths(solver, part, total).prepared for part in (Z[:n_x], Z[n_x:] or Z))
        return (weights * solver.compute_gram(x, y)).sum()

    result = compute_weighted_sum(
        solver, prepare_paths(solver, X, total), Y and prepare_paths(solver, Y, total), weights
    )
    direction, expected = differentiate_along_random_direction(compute_value, X + (Y or []), rng, h)
    gradient = np.concatenate([result.x, result.y]) if Y else result.x
    assert_allclose(result.value, compute_value(X + (Y or [])), rtol=1e-9, atol=1e-9)
    assert_allclose((gradient * direction).sum(), expected, rtol=1e-5, atol=1e-7)
    return gradient


@pytest.mark.parametrize("scheme_index", range(len(MOMENTS)))
def test_the_transposed_cell_matches_a_complex_step(scheme_index, rng):
    moments = MOMENTS[scheme_index]
    values, adjoints = rng.standard_normal(2 + 2 * moments), rng.standard_normal(1 + 2 * moments)

    def compute_output(r, corner, *edges):
        following, top, right = advance_cell(
            scheme_index, r, corner, edges[:moments], edges[moments:]
        )
        return adjoints @ [following, *top, *right]

    expected = [
        compute_output(*(values + 1e-30j * unit)).imag * 1e30 for unit in np.eye(len(values))
    ]
    r, inputs = backpropagate_cell(scheme_index, values[0], values[1:], adjoints)
    assert_allclose([r, *inputs], expected, atol=1e-13)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("kernel", PROFILE_NAMES)
def test_every_entry_against_the_independent_solver(kernel, accumulate, rng):
    x, y = brownian(rng, 5, 2), brownian(rng, 4, 2)
    x[2], y[3] = x[1], y[3] + (0.5 if kernel == "polynomial" else 3)  # a repeat, and a large step
    y[0] = x[0]

    def compute_value(points):
        a, b = points[:5], points[5:]
        if accumulate:
            return reference.accumulated((a, [0.4] * 5), (b, [0.5] * 4), kernel, 0.7)[-1, -1]
        return reference.gram([a], [b], kernel, 0.7)[0, 0]

    both, perturbations = np.concatenate([x, y]), 1e-6 * np.eye(18).reshape(18, 9, 2)
    expected = (
        np.reshape(
            [compute_value(both + h) - compute_value(both - h) for h in perturbations], (9, 2)
        )
        / 2e-6
    )
    solver = Solver(StaticKernelSpec(kernel, 0.7), 1e-6, False, accumulate=accumulate)
    result = compute_weighted_sum(
        solver, prepare_paths(solver, [x]), prepare_paths(solver, [y]), 1.0
    )
    assert np.abs(np.concatenate(result[1:]) - expected).max() < 1e-5 * np.abs(expected).max()


@given(
    st.lists(st.sampled_from([1, 2, 3, 6, 11, 64, 65, 66, 130]), min_size=1, max_size=11),
    st.sampled_from([1, 2, 5, 6, 14]),
    st.sampled_from(["linear", "rbf", "matern32"]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
    st.integers(0, 2**32 - 1),
)
def test_ragged_batches(lengths, n_channels, kernel, flags, seed):
    rng, (normalize, accumulate, symmetric) = np.random.default_rng(seed), flags
    X, Y = ([brownian(rng, n, n_channels) for n in order] for order in (lengths, lengths[::-1]))
    solver = Solver(StaticKernelSpec(kernel), 1e-11, normalize, accumulate=accumulate)
    check_gradient(solver, X, None if symmetric else Y, rng)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_default_tol_gives_four_digits_at_any_size(family, kernel, rng):
    for n_points, n_channels, size in (
        (2, 2, 0.15),
        (9, 3, 1e-3),
        (9, 3, 3),
        (150, 20, 1),
        (40, 2, 0.3),
    ):
        X = [FAMILIES[family](rng, n_points, n_channels) * size for _ in range(4)]
        weights = rng.standard_normal((4, 4))
        for normalize in False, True:
            solvers = (Solver(StaticKernelSpec(kernel), tol, normalize) for tol in (1e-6, 1e-11))
            result, exact = (
                compute_weighted_sum(
                    replace(s, tol=GRADIENT_TOL_FACTOR * s.tol), prepare_paths(s, X), None, weights
                ).x
                for s in solvers
            )
            assert np.abs(result - exact).max() <= 1e-4 * np.abs(exact).max()


@pytest.mark.parametrize("long_cells", [pairs.LONG_CELLS, 5000])
@pytest.mark.parametrize("accumulate", [False, True])
def test_values_past_float64_under_normalize(accumulate, long_cells, rng, monkeypatch):
    monkeypatch.setattr(pairs, "LONG_CELLS", long_cells)
    line = straight(rng, 6, 2)
    line *= (0.01 if accumulate else 450) / np.linalg.norm(line[-1])
    X, Y = ([line + brownian(rng, 6, 2) * (0.02 if accumulate else 1)] for _ in range(2))
    static = StaticKernelSpec("rbf" if accumulate else "linear")
    gradient = check_gradient(
        Solver(static, 1e-10, True, accumulate=accumulate), X, Y, rng, 450.0, 1e-6
    )
    assert np.abs(gradient).max() > 1e-3
    raw = Solver(static, 1e-6, False, accumulate=accumulate)
    with pytest.raises(KernelOverflowError, match="normalize=True"):
        compute_weighted_sum(raw, prepare_paths(raw, X, 450.0), None, 1.0)


@pytest.mark.parametrize(
    ("kernel", "accumulate"), [("linear", False), ("rbf", False), ("rbf", True)]
)
def test_long_pairs_are_cut_into_squares(kernel, accumulate, rng, monkeypatch):
    monkeypatch.setattr(pairs, "LONG_CELLS", 5000)
    X = [brownian(rng, n, 13) for n in (150, 3, 700)]
    check_gradient(
        Solver(StaticKernelSpec(kernel), 1e-10, True, accumulate=accumulate), X, X[::-1], rng
    )


def test_tiles_threads_and_one_operand_give_the_same(rng, monkeypatch):
    X, Y = ([brownian(rng, n, 2) for n in rng.integers(2, 20, 30)] for _ in range(2))
    solver, weights = Solver(StaticKernelSpec("rbf"), 1e-6, True), rng.standard_normal((30, 30))
    x, y = prepare_paths(solver, X), prepare_paths(solver, Y)
    between, within = (
        compute_weighted_sum(solver, x, y, weights),
        compute_weighted_sum(solver, x, None, weights),
    )
    monkeypatch.setattr(gram, "TILE_NANOSECONDS", 1e4)
    solver = Solver(StaticKernelSpec("rbf"), 1e-6, True, n_jobs=2)
    assert_allclose(
        compute_weighted_sum(solver, x, y, weights, requires_grad=(True, False)).x,
        between.x,
        atol=1e-11,
    )
    assert_allclose(
        compute_weighted_sum(solver, x, y, weights, requires_grad=(False, True)).y,
        between.y,
        atol=1e-11,
    )
    assert_allclose(compute_weighted_sum(solver, x, None, weights).x, within.x, atol=1e-11)
