import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksig import HSCICTest, KPCSkeleton, LocalIndependenceGraph
from sksig.causal._gcm.lags import LongLags
from support.causal import recordings
from support.causal.held_out import lag_series
from support.causal.systems import simulate_lagged_edge


@pytest.mark.parametrize("seed", range(6))
def test_an_edge_has_its_lag_and_its_signed_effect_in_the_units_of_the_data(seed):
    X, lag, effect = simulate_lagged_edge(seed, n_steps=2000)
    model = LocalIndependenceGraph().fit(X * [10, 1000, 1])
    assert np.argwhere(model.adjacency_matrix_).tolist() == [[0, 1]]
    assert_array_equal(model.lags_, lag * model.adjacency_matrix_)
    assert_allclose(model.effects_, 100 * effect * model.adjacency_matrix_, rtol=0.25)
    edge = model.to_networkx().edges[0, 1]
    assert (edge["lag"], edge["effect"]) == (lag, model.effects_[0, 1])


def test_max_lag_bounds_the_lags_that_are_tested(rng):
    x = rng.normal(size=(1, 600))
    X = np.vstack([x, lag_series(x, 40) + rng.normal(size=600)]).T
    assert not LocalIndependenceGraph().fit(X).adjacency_matrix_.any()
    assert LocalIndependenceGraph(max_lag=40).fit(X).lags_[0, 1] == 40
    assert HSCICTest(max_lag=40).fit(*X.T[:, None]).pvalue_ < 1e-6
    assert KPCSkeleton(max_lag=40).fit(X.T[None]).adjacency_matrix_[0, 1]
    X[:, 1] = 0.3 * lag_series(x, 6) + rng.normal(size=600)
    assert not LocalIndependenceGraph(max_lag=1).fit(X).adjacency_matrix_.any()
    assert LocalIndependenceGraph(max_lag=6).fit(X).lags_[0, 1] == 6


def test_auto_reaches_two_seasons_as_far_as_the_paths_allow(rng):
    noise = rng.normal(size=(1000, 2))
    season = np.resize(rng.normal(size=(24, 1)), (1000, 1))
    for X, expected in (noise, 30), (noise + season, 48), (noise[:41], 21):
        assert LocalIndependenceGraph().fit(X).max_lag_ == expected


def test_a_common_cause_at_long_lags_is_no_edge_between_its_effects(rng):
    z = rng.normal(size=(1, 1000))
    effects = [lag_series(z, lag) + rng.normal(size=1000) for lag in (2, 25)]
    model = LocalIndependenceGraph().fit(np.vstack([z, *effects]).T)
    assert model.lags_.tolist() == [[0, 2, 25], [0, 0, 0], [0, 0, 0]]


def test_a_volatility_edge_has_its_lag(rng):
    X = rng.normal(size=(2000, 2))
    X[5:, 1] *= np.exp(0.4 * X[:-5, 0])
    assert LocalIndependenceGraph().fit(X).lags_[0, 1] == 5


def test_lagged_products_stay_within_each_path(rng):
    time_indices = np.tile(np.arange(15), 2)
    rows = rng.permutation(30)
    effect, cause = rng.normal(size=(2, 2, 15))
    long_lags = LongLags.from_rows(time_indices, rows, np.array([0, 11]), max_lag=12)
    sums = long_lags.sum_products(effect.ravel()[rows], cause.ravel()[rows]).sum(axis=1)
    expected = [(effect[:, lag:] * cause[:, :-lag]).sum() for lag in long_lags.lags]
    assert_allclose(sums, expected, atol=1e-5)


@pytest.mark.parametrize("case", recordings.GRAPH_NULLS, ids=lambda case: case.__name__)
def test_unrelated_recordings_rarely_have_edges(case, rng):
    models = [LocalIndependenceGraph().fit(pd.concat(case(rng, 4), axis=1)) for _ in range(4)]
    assert sum(model.adjacency_matrix_.sum() for model in models) <= 1
    assert sum(np.triu(model.instantaneous_matrix_).sum() for model in models) <= 1
