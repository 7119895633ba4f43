import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sksig import LocalIndependenceGraph
from sksig.datasets import make_springs
from support.causal.systems import SYSTEMS, compute_f1, simulate_system


@pytest.mark.parametrize("system", SYSTEMS)
def test_systems_are_recovered(system):
    paths, truths = zip(
        *(simulate_system(seed, **SYSTEMS[system]) for seed in range(3)), strict=True
    )
    models = [LocalIndependenceGraph().fit(X) for X in paths]
    assert compute_f1(truths, [model.adjacency_matrix_ for model in models]) >= 0.9
    for model, truth in zip(models, truths, strict=True):
        assert np.median(model.strengths_[truth]) > model.strengths_[~truth].max()
        assert_array_equal(model.adjacency_matrix_, model.pvalues_ <= 0.01)


def test_bodies_of_two_channels_drive_each_other_both_ways():
    X, springs = make_springs(100, random_state=0)
    assert np.mean(LocalIndependenceGraph().fit(X).adjacency_matrix_ == springs) >= 0.95


def test_pvalues_are_uniform_without_edges_and_adjusted_by_default(rng):
    X = rng.normal(size=(1000, 15)).cumsum(axis=0)
    pairs = ~np.eye(15, dtype=bool)
    raw, adjusted = (LocalIndependenceGraph(fdr=fdr).fit(X).pvalues_ for fdr in (False, True))
    assert stats.kstest(raw[pairs], "uniform").statistic < 0.12
    assert_allclose(adjusted[pairs], stats.false_discovery_control(raw[pairs]))


def test_instantaneous_edges_are_not_directed(rng):
    steps = rng.normal(size=(3000, 4))
    steps[:, :3] = steps[:, :3].cumsum(axis=1)
    steps[1:, 3] += 0.2 * steps[:-1, 0]
    model = LocalIndependenceGraph().fit(steps.cumsum(axis=0))
    assert np.argwhere(model.adjacency_matrix_).tolist() == [[0, 3]]
    assert np.argwhere(model.instantaneous_matrix_).tolist() == [[0, 1], [1, 0], [1, 2], [2, 1]]
    assert model.strengths_.argmax() == 3
    assert model.to_networkx().edges[0, 3]["strength"] == model.strengths_[0, 3]


def test_order_units_and_workers_do_not_matter(rng):
    X, order = simulate_system(0, n_paths=30)[0], rng.permutation(5)
    model = pickle.loads(pickle.dumps(LocalIndependenceGraph().fit(X)))
    other = LocalIndependenceGraph(n_jobs=2).fit(X[:, order] * np.logspace(-9, 9, 5)[:, None])
    assert_allclose(other.pvalues_, model.pvalues_[np.ix_(order, order)], rtol=0.02)
    assert_allclose(other.strengths_, model.strengths_[np.ix_(order, order)], rtol=1e-3)


def test_ragged_paths_outliers_constants_and_covariates(rng):
    X, truth = simulate_system(1, n_paths=100)
    X[3, 0, 7] = -9999
    samples = [[*x[:, : rng.integers(15, 31)], rng.normal()] for x in X]
    samples = [[*sample, np.ones(len(sample[0]))] for sample in samples]
    assert_array_equal(
        LocalIndependenceGraph().fit(samples).adjacency_matrix_, np.pad(truth, (0, 2))
    )


@settings(max_examples=20)
@given(
    st.tuples(st.integers(1, 12), st.integers(1, 3), st.integers(2, 12), st.integers(1, 2)),
    st.sampled_from([np.float32, np.float64, np.int16, bool]),
    st.sampled_from([1e-30, 0.4, 1e3]),
    st.integers(0, 99),
)
def test_unusual_input_gives_valid_results_or_a_message(shape, dtype, scale, seed):
    X = (scale * np.random.default_rng(seed).standard_t(2, shape).clip(-30, 30)).astype(dtype)
    if shape[0] * (shape[2] - 1) < 9:
        with pytest.raises(ValueError, match="at least 10"):
            LocalIndependenceGraph().fit(X)
        return
    model = LocalIndependenceGraph().fit(X)
    is_tested = ~np.isnan(model.pvalues_)
    assert ((model.pvalues_ > 0) & (model.pvalues_ <= 1))[is_tested].all()
    assert not model.adjacency_matrix_[~is_tested].any()
    assert np.isfinite(model.strengths_).all()
    assert not model.adjacency_matrix_.diagonal().any()


@pytest.mark.parametrize("options", [{"alpha": 0}, {"fdr": "yes"}, {"variable_names": ["a"]}])
def test_bad_parameters_are_named(options, rng):
    with pytest.raises(ValueError, match=next(iter(options))):
        LocalIndependenceGraph(**options).fit(rng.normal(size=(30, 2)))
