import pickle
from types import SimpleNamespace

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from sksig import HSCICTest, KPCSkeleton, SignatureKernel
from sksig.causal._pc import plan_tasks, search_skeleton
from sksig.datasets import make_sde_graph, make_springs

CHAIN = np.eye(4, k=1, dtype=bool) | np.eye(4, k=-1, dtype=bool)


@pytest.fixture
def chain(rng):
    return rng.normal(size=(80, 4, 6)).cumsum(axis=2).cumsum(axis=1)


def test_scikit_learn_checks():
    assert {result["status"] for result in check_estimator(KPCSkeleton())} == {"passed"}


@given(st.integers(2, 7), st.floats(0, 1), st.integers(0, 99))
def test_search_is_exact_given_d_separation(n_nodes, probability, seed):
    _, edges = make_sde_graph(1, n_nodes, edge_probability=probability, random_state=seed)
    graph = nx.DiGraph(edges)

    def compute_scores(task):
        return [nx.is_d_separator(graph, *pair, set(task.conditioning_set)) for pair in task.pairs]

    oracle = SimpleNamespace(cutoff=0.5, compute_scores=compute_scores)
    allowed = ~np.eye(n_nodes, dtype=bool)
    adjacency, _, separating_sets, _ = search_skeleton(
        oracle, allowed=allowed, required=allowed & False, duplicates=~allowed, max_depth=n_nodes
    )
    assert_array_equal(adjacency, edges | edges.T)
    assert len(separating_sets) == (allowed & ~adjacency).sum()
    assert all(nx.is_d_separator(graph, *pair, set(z)) for pair, z in separating_sets.items())


def test_chain_is_found_with_the_pvalues_of_the_single_test(chain):
    model = KPCSkeleton().fit(chain)
    assert_array_equal(model.adjacency_matrix_, CHAIN)
    assert_array_equal(model.pvalues_ <= 0.01, CHAIN)
    assert model.separating_sets_[0, 2] == model.separating_sets_[2, 0] == (1,)
    single = HSCICTest().fit(chain[:, 0], chain[:, 2], chain[:, 1])
    assert model.pvalues_[0, 2] == pytest.approx(single.pvalue_, abs=0.01)


def test_method_is_selected_and_reported(chain):
    default, kernel = KPCSkeleton().fit(chain), KPCSkeleton(method="kernel").fit(chain)
    tuned = KPCSkeleton(path_kernel=SignatureKernel()).fit(chain)
    assert (default.method_, kernel.method_, tuned.method_) == ("features", "kernel", "kernel")
    assert_array_equal(kernel.pvalues_, tuned.pvalues_)
    assert not np.allclose(kernel.pvalues_, default.pvalues_)
    assert KPCSkeleton(threshold=0.1).fit(chain).method_ == "kernel"


def test_diamond_needs_depth_two(rng):
    a, b, c, d = rng.normal(size=(4, 200))
    X = np.column_stack([a, a + b, a + c, 2 * a + b + c + d])
    assert KPCSkeleton(max_depth=1).fit(X).adjacency_matrix_[0, 3]
    assert KPCSkeleton().fit(X).separating_sets_[0, 3] == (1, 2)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.15}])
@pytest.mark.parametrize("make", [make_springs, make_sde_graph])
def test_permuting_variables_permutes_the_skeleton(make, options, rng):
    X, _ = make(50, 5, 10, edge_probability=0.5, random_state=3)
    order = rng.permutation(5)
    model = KPCSkeleton(**options).fit(X)
    other = KPCSkeleton(**options, n_jobs=2).fit(X[:, order])
    assert_array_equal(other.adjacency_matrix_, model.adjacency_matrix_[np.ix_(order, order)])
    assert_allclose(other.pvalues_, model.pvalues_[np.ix_(order, order)], rtol=1e-3, atol=0.002)
    for (i, j), conditioning_set in other.separating_sets_.items():
        assert set(order[list(conditioning_set)]) == set(model.separating_sets_[order[i], order[j]])


def test_springs_and_diffusions_are_recovered():
    springs = [make_springs(100, random_state=seed) for seed in range(4)]
    assert np.mean([KPCSkeleton().fit(X).score(X, graph) for X, graph in springs]) >= 0.93
    by_threshold = KPCSkeleton(threshold=0.099)
    assert np.mean([by_threshold.fit(X).score(X, graph) for X, graph in springs]) >= 0.85
    X, graph = make_sde_graph(200, 5, edge_probability=0.4, random_state=0)
    assert KPCSkeleton().fit(X).score(X, graph) >= 0.9


def test_springs_are_recovered_by_a_kernel():
    model = KPCSkeleton(path_kernel=SignatureKernel(gamma=0.25), alpha=0.05)
    springs = (make_springs(100, random_state=seed) for seed in range(16))
    assert np.mean([model.fit(X).score(X, graph) for X, graph in springs]) >= 0.85


@pytest.mark.parametrize("cycles", [1, 0.5])
def test_smooth_paths_keep_edges_that_leave_no_net_increment(cycles, rng):
    t = np.linspace(0, 1, 20)
    a, b, c = rng.normal(size=(3, 100, 1))
    amplitudes = np.stack([a, a + b, a + 2 * b + c], axis=1)
    X = amplitudes * np.sin(2 * np.pi * cycles * t) + rng.normal(size=(100, 3, 1)) * t
    assert KPCSkeleton().fit(X).adjacency_matrix_.sum() == 6


def test_constant_discrete_and_duplicated_variables(chain):
    a, b = chain[:, 0], chain[:, 1]
    X = [
        {"a": x, "copy": 1 - 2 * x, "b": y, "sign": int(y[-1] > 0), "flat": np.ones(3)}
        for x, y in zip(a, b, strict=True)
    ]
    model = KPCSkeleton().fit(X)
    assert np.isnan(model.pvalues_[4, :4]).all()
    graph = model.to_networkx()
    assert list(graph) == ["a", "copy", "b", "sign", "flat"]
    expected = [("a", "copy"), ("a", "b"), ("copy", "b"), ("b", "sign")]
    assert sorted(graph.edges) == sorted(expected)
    assert graph.edges["a", "b"]["pvalue"] < 0.05


def test_prior_knowledge_in_every_form(chain):
    table = pd.DataFrame(chain[:, :, -1], columns=list("wxyz"))
    matrix = np.zeros((4, 4), dtype=int)
    matrix[3, 0] = 1
    labelled = pd.DataFrame(matrix, list("wxyz"), list("wxyz")).iloc[[2, 0, 3, 1]]
    for required in [("w", "z")], {(3, 0)}, matrix, labelled, nx.DiGraph([("z", "w")]):
        model = KPCSkeleton(required_edges=required, forbidden_edges=[["y", "z"]]).fit(table)
        assert model.adjacency_matrix_[[0, 2], 3].tolist() == [True, False]
        assert model.pvalues_[[0, 2], 3].tolist() == [0, 1]


def test_score_against_a_known_graph(chain):
    model = KPCSkeleton(variable_names=list("abcd")).fit(chain)
    model = pickle.loads(pickle.dumps(model))
    assert model.score(chain, np.triu(CHAIN)) == model.score(chain) == 1
    assert model.score(y=[("a", "b"), ("a", "d")]) == pytest.approx(3 / 6)
    assert model.score(y=model.to_networkx()) == model.score(y=CHAIN.tolist()) == 1
    search = GridSearchCV(KPCSkeleton(), {"max_depth": [0, 1]}, cv=2)
    assert search.fit(chain, np.broadcast_to(CHAIN, (80, 4, 4))).best_index_ == 1
    with pytest.raises(ValueError, match=r"score\(y=graph\)"):
        model.score(CHAIN)
    with pytest.raises(ValueError, match="square"):
        model.score(chain, np.eye(3))


@pytest.mark.parametrize("options", [{}, {"threshold": 0.1}])
def test_dask_workers_give_the_serial_result(chain, options):
    distributed = pytest.importorskip("distributed")
    serial = KPCSkeleton(**options).fit(chain[:40])
    local = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(**local), joblib.parallel_config(backend="dask"):
        model = KPCSkeleton(**options, n_jobs=2).fit(chain[:40])
    assert_allclose(model.pvalues_, serial.pvalues_)
    assert model.separating_sets_ == serial.separating_sets_


@settings(max_examples=15)
@given(
    st.tuples(st.integers(10, 20), st.integers(1, 4), st.integers(1, 5), st.integers(1, 2)),
    st.sampled_from([np.float32, np.float64, np.int16, bool]),
    st.sampled_from([1e-30, 0.4, 1e3]),
    st.sampled_from([None, 0.1]),
    st.integers(0, 99),
)
def test_unusual_shapes_scales_and_dtypes_give_the_clean_result(
    shape, dtype, scale, threshold, seed
):
    X = (scale * np.random.default_rng(seed).normal(size=shape).cumsum(axis=1)).astype(dtype)
    X.setflags(write=False)
    model = KPCSkeleton(threshold=threshold).fit(X)
    clean = KPCSkeleton(threshold=threshold).fit([list(sample) for sample in X.astype(float)])
    assert_array_equal(model.adjacency_matrix_, clean.adjacency_matrix_.T)
    assert_array_equal(model.pvalues_, clean.pvalues_.T)
    assert not model.adjacency_matrix_.diagonal().any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"method": "gcm"}, "method must be one of"),
        ({"method": "features", "path_kernel": SignatureKernel()}, "takes no path_kernel"),
        ({"method": "features", "threshold": 0.1}, "takes no threshold"),
        ({"threshold": -1}, "threshold"),
        ({"max_depth": 1.5}, "max_depth"),
        ({"variable_names": list("aabc")}, "4 distinct names"),
        ({"required_edges": [(0, 4)]}, "names the variable 4"),
        ({"required_edges": (0, 1)}, "pairs"),
        ({"forbidden_edges": [(1, 1)]}, "to itself"),
        ({"required_edges": [(0, 1)], "forbidden_edges": [(1, 0)]}, "both"),
    ],
)
def test_bad_parameters_leave_the_old_fit(options, message, chain):
    model = KPCSkeleton().fit(chain[:, :, 0])
    before = model.pvalues_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(chain)
    assert model.pvalues_ is before


def test_sizes_past_the_limits_are_refused(chain):
    with pytest.raises(ValueError, match="at least 10"):
        KPCSkeleton().fit(chain[:9, :, 0])
    with pytest.raises(ValueError, match="GB"):
        KPCSkeleton(threshold=0.1).fit(np.zeros((10**6, 2)))
    with pytest.raises(ValueError, match="fewer variables"):
        KPCSkeleton().fit(np.zeros((10, 2100)))
    complete = ~np.eye(40, dtype=bool)
    with pytest.raises(ValueError, match="max_depth=2"):
        plan_tasks(complete, complete, 3)


def test_scalars_given_a_path_get_the_pvalue_of_the_single_test(rng):
    Z = rng.normal(size=(100, 12)).cumsum(axis=1)
    x, y = Z.max(axis=1) + rng.normal(size=(2, 100))
    model = KPCSkeleton().fit(list(zip(x, y, Z, strict=True)))
    assert model.pvalues_[0, 1] == pytest.approx(HSCICTest().fit(x[:, None], y, Z).pvalue_)


def test_a_dict_of_whole_variables_is_refused_by_name(chain):
    with pytest.raises(ValueError, match="is a dict, but"):
        KPCSkeleton().fit({"a": chain[:, 0], "b": chain[:, 1]})
