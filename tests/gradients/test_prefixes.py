"""The adjoint sweep with a seed at every equal-time prefix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksig._solver import Solver, StaticKernelSpec
from sksig._solver.adjoint import pairs, prefixes
from sksig._solver.adjoint.prefixes import PrefixGrams
from support.families import brownian, straight


def check_prefix_gradient(solver, X, rng, duration=2.0):
    n_paths, n_points, n_channels = X.shape
    durations = np.full(n_paths * n_points, duration / n_points) if solver.accumulate else None

    def compute_grams(points):
        return PrefixGrams.compute(solver, points, np.arange(n_paths + 1) * n_points, durations)

    points = X.reshape(-1, n_channels)
    grams, direction = compute_grams(points), rng.standard_normal(points.shape)
    weights = rng.standard_normal(grams.values.shape)
    up, down = (compute_grams(points + step * direction).values for step in (1e-6, -1e-6))
    expected = np.vdot(weights, up - down) / 2e-6
    assert abs(expected) > 1e-3
    assert_allclose(np.vdot(grams.backpropagate(weights), direction), expected, rtol=1e-5)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("n_paths", "n_points", "n_channels"), [(11, 5, 1), (3, 140, 13)])
@pytest.mark.parametrize(
    ("kernel", "accumulate"), [("linear", False), ("rbf", False), ("rbf", True)]
)
def test_gradient_matches_central_differences(
    kernel, accumulate, n_paths, n_points, n_channels, normalize, rng, monkeypatch
):
    monkeypatch.setattr(prefixes, "TILE_NANOSECONDS", 1e4)
    X = np.stack([brownian(rng, n_points, n_channels) for _ in range(n_paths)])
    X[0, 3:, 0] += 2.5  # an increment that every path must subdivide
    solver = Solver(StaticKernelSpec(kernel), 1e-10, normalize, accumulate=accumulate)
    check_prefix_gradient(solver, X, rng)


@pytest.mark.parametrize(("accumulate", "long_cells"), [(False, pairs.LONG_CELLS), (True, 50_000)])
def test_prefix_kernels_past_float64(accumulate, long_cells, rng, monkeypatch):
    monkeypatch.setattr(pairs, "LONG_CELLS", long_cells)
    line = straight(rng, 6, 2)
    line *= (0.01 if accumulate else 450) / np.linalg.norm(line[-1])
    X = np.stack([line + brownian(rng, 6, 2) * (0.02 if accumulate else 1) for _ in range(2)])
    static = StaticKernelSpec("rbf" if accumulate else "linear")
    check_prefix_gradient(Solver(static, 1e-10, True, accumulate=accumulate), X, rng, 450.0)
