from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import i0e

from sksig._solver import PROFILE_NAMES, PreparedBatch, Solver, StaticKernelSpec, UnsolvableError
from sksig._solver.batch import FROM_FLOAT32_INCREMENTS, FROM_INCREMENTS, FROM_NODES
from support import reference
from support.families import FAMILIES, brownian


def draw_piecewise_constant(rng, points, total):
    durations = rng.exponential(size=len(points)) * (rng.random(len(points)) < 0.9)
    return points, durations * total / len(points)


def prepare_paths(solver, paths, **options):
    points, durations = map(np.concatenate, zip(*paths, strict=True))
    offsets = np.cumsum([0] + [len(path[0]) for path in paths])
    return solver.prepare_paths(points, offsets, durations=durations, **options)


def solve_gram(paths, kernel, tol, normalize=False, backend="cpu"):
    solver = Solver(StaticKernelSpec(kernel), tol, normalize, backend, accumulate=True)
    prepared = prepare_paths(solver, paths)
    return solver.compute_gram(prepared, prepared, symmetric=True)


def compute_reference(paths, kernel):
    gram = np.array([[reference.accumulated(x, y, kernel)[-1, -1] for y in paths] for x in paths])
    return gram, np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))


@pytest.mark.parametrize("kernel", PROFILE_NAMES)
@pytest.mark.parametrize("n_channels", [1, 9])
def test_error_is_within_tol(kernel, n_channels, rng):
    sizes = [(1, 3), (3, 0.1), (16, 5), (70, 6), (2, 2), (33, 1), (20, 3), (12, 2), (9, 4)]
    paths = [
        draw_piecewise_constant(
            rng, family(rng, n_points, n_channels), total / (1 + 2 * (kernel == "polynomial"))
        )
        for family, (n_points, total) in zip(FAMILIES.values(), sizes, strict=True)
    ]
    gram, scale = compute_reference(paths, kernel)
    for tol in 1e-2, 1e-4, 1e-6, 1e-9, 1e-12:
        assert np.abs((solve_gram(paths, kernel, tol) - gram) / scale).max() <= tol
        assert np.abs(solve_gram(paths, kernel, tol, normalize=True) - gram / scale).max() <= tol


@pytest.mark.parametrize(("kernel", "n_channels"), [("linear", 2), ("rbf", 3), ("rbf", 17)])
def test_every_backend_matches_reference(backend, kernel, n_channels, rng):
    paths = [draw_piecewise_constant(rng, brownian(rng, n, n_channels), 2) for n in (1, 5, 19)]
    gram, scale = compute_reference(paths, kernel)
    assert np.abs((solve_gram(paths, kernel, 1e-6, backend=backend) - gram) / scale).max() <= 1e-6


@pytest.mark.parametrize("kernel", ["linear", "matern32"])
def test_callable_kernels_match_reference(kernel, rng):
    paths = [draw_piecewise_constant(rng, brownian(rng, n, 2), 4) for n in (1, 5, 70)]
    gram, scale = compute_reference(paths, kernel)
    values = solve_gram(paths, partial(reference.static_gram, kernel), 1e-8)
    assert np.abs((values - gram) / scale).max() <= 1e-8


def test_first_signature_level_is_the_mean_embedding(rng):
    X, weight = [brownian(rng, n, 5) for n in (4, 30, 11)], 1e-3
    gram = solve_gram([(x, np.full(len(x), weight / len(x))) for x in X], "rbf", 1e-12)
    means = [[reference.static_gram("rbf", x, y).mean() for y in X] for x in X]
    assert_allclose((gram - 1) / weight**2, means, atol=weight**2)


def test_float32_is_used_only_near_the_origin(rng):
    paths = [
        draw_piecewise_constant(rng, brownian(rng, 40, 30) + shift, 3)
        for shift in (0, 0, 1e2, 1e2, 1e7, 1e7)
    ]
    coefficient_methods = prepare_paths(
        Solver(StaticKernelSpec("rbf"), 1e-4, False, accumulate=True), paths
    ).coefficient_methods
    assert (
        coefficient_methods.tolist()
        == [FROM_FLOAT32_INCREMENTS] * 2 + [FROM_INCREMENTS] * 2 + [FROM_NODES] * 2
    )
    gram, scale = compute_reference(paths, "rbf")
    assert np.abs((solve_gram(paths, "rbf", 1e-4) - gram) / scale).max() <= 1e-4


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_prefixes_in_dual_coordinates(kernel, rng):
    paths = [draw_piecewise_constant(rng, brownian(rng, 12, 3), total) for total in (1, 3, 9)]
    points = np.concatenate([path[0] for path in paths])
    x, y = points * 2, points / 2
    if kernel == "rbf":
        squares, ones = (points**2).sum(axis=1), np.ones(len(points))
        x, y = np.column_stack([-x, squares, ones]), np.column_stack([points, ones, squares])
    solver = Solver(StaticKernelSpec(kernel, dual=True), 1e-8, True, accumulate=True)
    durations = np.concatenate([path[1] for path in paths])
    prepared = solver.prepare_paths(
        x, np.arange(4) * 12, dual_points=y, prefixes=True, durations=durations
    )
    grams = solver.compute_prefix_grams(prepared, prepared.with_points(y), 13, symmetric=True)
    between, first, second = (
        reference.accumulated(paths[i], paths[j], kernel).diagonal()
        for i, j in ((1, 2), (1, 1), (2, 2))
    )
    assert_allclose(grams[:, 1, 2], between / np.sqrt(first * second), atol=1e-8)


def test_long_duration_is_subdivided_and_rescaled():
    solver = Solver(StaticKernelSpec("rbf"), 1e-6, True, accumulate=True)
    prepared = PreparedBatch.concatenate(
        [prepare_paths(solver, [(np.ones((1, 2)), [t])]) for t in (400.0, 420.0)]
    )
    mean = np.sqrt(400 * 420)
    expected = i0e(2 * mean) / np.sqrt(i0e(800) * i0e(840)) * np.exp(2 * mean - 820)
    assert_allclose(solver.compute_gram(prepared, prepared)[0, 1], expected, atol=1e-6)


@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_single_long_pair(tol, rng):
    paths = [draw_piecewise_constant(rng, brownian(rng, n, 6), 4) for n in (700, 500)]
    expected = reference.accumulated(*paths, "rbf", degree=6)[-1, -1]
    gram = solve_gram(paths, "rbf", tol)
    assert abs(gram[0, 1] - expected) <= tol * np.sqrt(gram[0, 0] * gram[1, 1])


def test_cancellation_beyond_float64_raises():
    with pytest.raises(UnsolvableError, match="out and back"):
        solve_gram([(np.array([[30.0, 1], [-30, -1]]), np.ones(2))], "linear", 1e-6)
