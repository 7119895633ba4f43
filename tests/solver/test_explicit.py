import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sksig import compute_signature, signature_kernel
from sksig._solver import Solver, StaticKernelSpec
from sksig._solver.adjoint import Differentiable, compute_weighted_sum
from sksig._solver.blocks import GramJob
from sksig._solver.explicit import selection
from support import reference
from support.families import FAMILIES, brownian


def split_levels(signature, n_channels, depth):
    ends = np.cumsum(n_channels ** np.arange(1, depth))
    return [np.ones(1), *np.split(signature, ends)]


@given(st.integers(1, 4), st.integers(1, 5), st.integers(1, 9), st.integers(0, 2**32 - 1))
def test_chens_identity(n_channels, depth, split, seed):
    path = brownian(np.random.default_rng(seed), 10, n_channels)
    signatures = compute_signature([path, path[:split], path[split - 1 :]], depth)
    whole, head, tail = (split_levels(row, n_channels, depth) for row in signatures)
    for level in range(depth + 1):
        product = sum(np.kron(head[k], tail[level - k]) for k in range(level + 1))
        assert_allclose(whole[level], product, atol=1e-13)


def test_a_straight_line_gives_its_tensor_exponential():
    chord = np.array([0.5, -2.0])
    expected = [functools.reduce(np.kron, [chord / k for k in range(1, n + 1)]) for n in (1, 2, 3)]
    assert_allclose(
        compute_signature([np.outer([0, 0.3, 1], chord)], 3)[0], np.concatenate(expected)
    )


def test_inner_products_converge_to_the_kernel(rng):
    X = [brownian(rng, n, 2) for n in (1, 5, 30)]
    signatures = compute_signature(X, 13)
    assert_allclose(1 + signatures @ signatures.T, signature_kernel(X, tol=1e-11), atol=1e-8)


def test_clear_errors(rng):
    with pytest.raises(ValueError, match="depth must"):
        compute_signature([[0, 1]], 0)
    with pytest.raises(MemoryError, match="Lower depth"):
        compute_signature(rng.normal(size=(2, 30, 10)), 40)
    with pytest.raises(ValueError, match="overflows float64"):
        compute_signature([[0, 1e200]], 2)


@pytest.fixture
def depths(monkeypatch):
    """Make signatures the cheaper method up to depth 14, and list the depth that each call took."""
    results, find_signatures = [], Solver.find_signatures

    def record_depth(*arguments):
        signatures = find_signatures(*arguments)
        results.append(signatures and signatures.x.depth)
        return signatures

    monkeypatch.setattr(selection, "_find_max_depth", lambda *arguments: 14)
    monkeypatch.setattr(Solver, "find_signatures", record_depth)
    return results


@pytest.mark.parametrize("tol", [1e-2, 1e-6])
@pytest.mark.parametrize("family", FAMILIES)
def test_truncation_stays_within_tol(family, tol, depths, rng):
    X = [FAMILIES[family](rng, n, 2) / 2 for n in (3, 12, 12, 20, 7)]
    X.append(X[2] * 1.001)  # the omitted levels of similar paths do not cancel
    exact = reference.gram(X, X, "linear")
    norms = np.sqrt(exact.diagonal())
    depths.clear()
    errors = signature_kernel(X[:4], X[2:], tol=tol) - exact[:4, 2:]
    assert np.abs(errors / np.outer(norms[:4], norms[2:])).max() <= tol
    assert_allclose(
        signature_kernel(X, tol=tol, normalize=True),
        exact / np.outer(norms, norms),
        atol=tol,
        rtol=0,
    )
    assert all(depths)


def test_a_path_whose_first_levels_vanish_is_not_truncated_early(depths):
    loop = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0.0]])
    figure_eight = np.vstack([loop, loop[1:] * [-1, 1]]) / 2
    assert_allclose(compute_signature([figure_eight], 2), 0, atol=1e-15)
    expected = 1 + np.square(compute_signature([figure_eight], 14)).sum()
    assert_allclose(signature_kernel([figure_eight], tol=1e-4), expected, rtol=1e-4)
    assert depths[0] > 2


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("symmetric", [False, True])
def test_gradients_match_the_adjoint_sweep(symmetric, normalize, accumulate, depths, rng):
    lengths = np.array([4, 1, 9])
    offsets, samples = np.cumsum([0, *lengths]), rng.normal(size=(2, 14, 2)) / 6
    durations = np.repeat(2 / lengths, lengths) if accumulate else None
    for weights, diagonal in (rng.normal(size=(3, 3)), True), (0.7, False):
        results = []
        for tol, batch_invariant in (1e-8, False), (1e-11, True):
            solver = Solver(
                StaticKernelSpec("linear"),
                tol,
                normalize,
                accumulate=accumulate,
                batch_invariant=batch_invariant,
            )
            x, y = (
                Differentiable.prepare_paths(solver, points, offsets, durations)
                for points in samples
            )
            results.append(
                compute_weighted_sum(
                    solver, x, None if symmetric else y, weights, diagonal=diagonal
                )
            )
        assert depths[-2]
        assert not depths[-1]
        for actual, expected in zip(*results, strict=True):
            assert_allclose(actual, expected, atol=1e-7)


def test_the_method_is_chosen_by_cost(rng):
    def find_signatures(n_paths, n_channels):
        solver = Solver(StaticKernelSpec("linear"), 1e-3, False)
        points = np.concatenate([brownian(rng, 100, n_channels) for _ in range(n_paths)])
        prepared = solver.prepare_paths(points, np.arange(n_paths + 1) * 100)
        return solver.find_signatures(GramJob(solver.static, 1e-3, prepared, prepared, 1, True))

    assert find_signatures(100, 2) is not None
    assert find_signatures(3, 2) is None
    assert find_signatures(100, 12) is None
