import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from sksig.datasets import make_sde_graph, make_springs


def compute_first_acceleration(X):
    """Return the acceleration over the first time step, without the effect of the box."""
    wall_velocity = 500 / np.clip(X[:, :, 1] + 75, 2, 20) + 500 / np.clip(X[:, :, 1] - 75, -20, -2)
    return (np.diff(X[:, :, :3], 2, axis=2)[:, :, 0] / 0.02 - wall_velocity) / 0.02


def test_bodies_start_apart_and_stay_near_the_box():
    X, _ = make_springs(200, random_state=0)
    assert abs(X[:, :, 0]).max() < 60
    assert min(pdist(episode[:, 0]).min() for episode in X) >= 30
    assert abs(X).max() < 90


def test_springs_obey_hookes_law_up_to_a_uniform_force():
    X, adjacency = make_springs(500, rest_length=45, random_state=1)
    random_force = compute_first_acceleration(X)
    for i, j in np.argwhere(adjacency):
        displacement = X[:, j, 1] - X[:, i, 1]
        length = np.linalg.norm(displacement, axis=1, keepdims=True)
        random_force[:, i] -= 20 * (length - 45) * displacement / length
    assert abs(random_force).max() < 300 + 1e-6
    assert random_force.std() == pytest.approx(300 / np.sqrt(3), rel=0.03)


def test_a_drawn_rest_length_holds_for_every_episode():
    mean_rest_lengths = []
    for seed in range(8):
        X, _ = make_springs(500, 2, rest_length=(20, 120), edge_probability=1, random_state=seed)
        displacement = X[:, 1, 1] - X[:, 0, 1]
        length = np.linalg.norm(displacement, axis=1)
        rest_lengths = (
            length - (compute_first_acceleration(X)[:, 0] * displacement).sum(axis=1) / length / 20
        )
        assert rest_lengths.std() < 10
        mean_rest_lengths.append(rest_lengths.mean())
    assert 19 < min(mean_rest_lengths) < max(mean_rest_lengths) - 30 < 91


@pytest.mark.parametrize("nonlinear", [False, True])
def test_regression_recovers_the_drift_of_the_sde_graph(nonlinear):
    X, adjacency = make_sde_graph(
        3000, 5, strength=2, edge_probability=0.5, nonlinear=nonlinear, random_state=0
    )
    states = X[:, :, :-1, 0].transpose(0, 2, 1).reshape(-1, 5)
    drift = 19 * np.diff(X[..., 0]).transpose(0, 2, 1).reshape(-1, 5) + 0.5 * states
    drive = np.sin(3 * states) if nonlinear else states
    weights = np.linalg.lstsq(drive, drift, rcond=None)[0]
    assert_allclose(abs(weights), 2 * adjacency, atol=0.15)
    assert_allclose(np.cov((drift - drive @ weights).T) / 19, np.eye(5), atol=0.03)
    assert X[:, :, 0].std() == pytest.approx(0.3, rel=0.03)


@given(
    st.integers(1, 5), st.integers(2, 10), st.integers(2, 30), st.floats(0, 1), st.integers(0, 9)
)
def test_output_is_finite_and_reproducible(n_samples, n_nodes, n_steps, probability, seed):
    sizes, graphs = (n_samples, np.int8(n_nodes), n_steps), []
    for make, n_channels in (make_springs, 2), (make_sde_graph, 1):
        X, adjacency = make(*sizes, edge_probability=probability, random_state=seed)
        assert X.shape == (*sizes, n_channels)
        assert np.isfinite(X).all()
        assert_array_equal(X, make(*sizes, edge_probability=probability, random_state=seed)[0])
        graphs.append(adjacency)
    assert_array_equal(graphs[0], graphs[0].T)
    assert not np.linalg.matrix_power(graphs[1], n_nodes).any()


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (make_springs, {"n_bodies": 11}),
        (make_springs, {"rest_length": (50, 20)}),
        (make_springs, {"rest_length": "drawn"}),
        (make_sde_graph, {"edge_probability": 2}),
        (make_sde_graph, {"strength": (1, 2, 3)}),
        (make_sde_graph, {"n_samples": 10**12}),
    ],
)
def test_invalid_parameters_are_named(make, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make(**options)
