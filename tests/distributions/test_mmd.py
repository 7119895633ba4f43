import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.metrics.pairwise import rbf_kernel

from sksig import SignatureKernel, mmd_test, squared_mmd
from sksig._solver import PROFILE_NAMES
from sksig.datasets import make_filtration_paths
from support import reference
from support.families import brownian

PEER = json.loads((Path(__file__).parents[1] / "peer_values.json").read_text())
GIVEN = {"path_kernel": SignatureKernel()}


def make_unscaled_kernel(kernel="rbf", gamma=0.5, **options):
    return SignatureKernel(kernel, gamma=gamma, **{"scale": 1.0, "normalize": False} | options)


def draw_sample(rng, n_paths, n_points, n_channels=2):
    return np.stack([brownian(rng, n_points, n_channels) for _ in range(n_paths)])


@pytest.mark.parametrize("case", PEER["squared_mmds"])
def test_matches_the_authors_code(case):
    kernel = make_unscaled_kernel(case["static_kernel"], case["gamma"] or 1)
    options = {"order": case["order"], "ridge": case["ridge"], "unbiased": False}
    value = squared_mmd(PEER["X"], PEER["Y"], path_kernel=kernel, **options)
    assert_allclose(value, case["value"], atol=2e-6)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("unbiased", "normalize"), [(True, False), (False, False), (True, True)])
def test_matches_a_transcription_of_the_paper(order, kernel, unbiased, normalize, rng):
    X, Y = 0.6 * draw_sample(rng, 9, 4), 0.6 * draw_sample(rng, 5, 6)
    expected = reference.squared_mmd(X, Y, order, 0.02, kernel, 0.5, unbiased, normalize)
    path_kernel = make_unscaled_kernel(kernel, normalize=normalize, tol=1e-9)
    value = squared_mmd(X, Y, order=order, ridge=0.02, path_kernel=path_kernel, unbiased=unbiased)
    assert_allclose(value, expected, atol=1e-7)


@pytest.mark.parametrize("ridge", [1e-3, 1e-7])
def test_a_small_ridge_does_not_amplify_solver_error(ridge, rng):
    X, Y = draw_sample(rng, 30, 4, 1), draw_sample(rng, 25, 4, 1)
    expected = reference.squared_mmd(X, Y, 2, ridge, "rbf", 0.5, False, True)
    options = {"order": 2, "ridge": ridge, "unbiased": False}
    assert_allclose(
        squared_mmd(X, Y, path_kernel=make_unscaled_kernel(normalize=True), **options),
        expected,
        atol=1e-6,
    )


@pytest.mark.parametrize(
    "options", [{}, {"basepoint": True}, {"lead_lag": True, "basepoint": True}]
)
@pytest.mark.parametrize("order", [1, 2, 3])
def test_all_paths_as_landmarks_is_exact(order, options, rng):
    X, Y = draw_sample(rng, 7, 5), 1.5 * draw_sample(rng, 9, 5)
    shared = {"order": order, "unbiased": False, "path_kernel": SignatureKernel(**options)}
    assert_allclose(
        squared_mmd(X, Y, n_components=16, **shared), squared_mmd(X, Y, **shared), atol=1e-5
    )


@pytest.mark.parametrize("order", [2, 3])
def test_a_callable_works_on_predictive_paths(order, rng):
    X, Y = draw_sample(rng, 7, 4), draw_sample(rng, 5, 4)
    kernels = (
        make_unscaled_kernel(lambda a, b: rbf_kernel(a, b, gamma=0.5)),
        make_unscaled_kernel(),
    )
    assert_allclose(*(squared_mmd(X, Y, order=order, path_kernel=k) for k in kernels), atol=1e-5)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_identities(order, rng):
    X, Y = draw_sample(rng, 21, 6), draw_sample(rng, 12, 8)
    assert squared_mmd(X, X.copy(), order=order, unbiased=False) == 0
    value = squared_mmd(X, Y, order=order)
    assert_allclose(squared_mmd(Y, X[::-1], order=order), value, atol=1e-6)
    assert_allclose(squared_mmd(1e3 * X + 1e9, 1e3 * Y + 1e9, order=order), value, atol=1e-5)


@pytest.mark.parametrize("kernel", PROFILE_NAMES)
def test_mmd_to_a_copy_is_zero_under_every_kernel(kernel, rng):
    X = draw_sample(rng, 8, 6, 1)
    options = {"order": 4, "unbiased": False, "path_kernel": SignatureKernel(kernel)}
    assert squared_mmd(X, X.copy(), **options) < 1e-6


def test_ragged_paths_carry_their_last_observation_forward(rng):
    X, Y = [brownian(rng, n, 1) for n in (5, 3, 2, 5)], draw_sample(rng, 3, 5, 1)
    piecewise_constant = [x[np.floor(np.linspace(0, len(x) - 1, 5)).astype(int)] for x in X]
    options = {
        "order": 2,
        "path_kernel": make_unscaled_kernel(add_time=False),
        "lifted_kernel": make_unscaled_kernel(),
    }
    assert_allclose(
        squared_mmd(X, Y, **options), squared_mmd(piecewise_constant, Y, **options), atol=1e-12
    )


def test_irregular_paths_condition_on_their_own_times(rng):
    X, Y, times = draw_sample(rng, 5, 4, 1), draw_sample(rng, 4, 4, 1), np.array([0, 0.1, 0.15, 1])
    indexed = [[pd.DataFrame(path, times) for path in paths] for paths in (X, Y)]
    explicit = [[np.column_stack([path, times]) for path in paths] for paths in (X, Y)]
    options = {"order": 2, "lifted_kernel": make_unscaled_kernel(add_time=False)}
    assert_allclose(
        squared_mmd(*indexed, path_kernel=make_unscaled_kernel(), **options),
        squared_mmd(*explicit, path_kernel=make_unscaled_kernel(add_time=False), **options),
        atol=1e-9,
    )


@pytest.mark.parametrize("kernel", [RBF(2.0), Matern(2.0, nu=1.5)])
def test_baselines_on_flattened_paths(kernel, rng):
    X, Y = draw_sample(rng, 8, 5), draw_sample(rng, 6, 5)
    x, y = X.reshape(8, -1), Y.reshape(6, -1)
    expected = kernel(x).mean() + kernel(y).mean() - 2 * kernel(x, y).mean()
    assert_allclose(squared_mmd(X, Y, path_kernel=kernel, unbiased=False), expected)
    assert_allclose(
        squared_mmd(X, Y, path_kernel=kernel, unbiased=False, n_components=14), expected
    )
    with pytest.raises(ValueError, match="order=1"):
        squared_mmd(X, Y, path_kernel=kernel, order=2)
    with pytest.raises(ValueError, match="one length"):
        squared_mmd(X, Y[:, :3], path_kernel=kernel)


def test_one_path_needs_the_biased_estimator(rng):
    X, Y = draw_sample(rng, 1, 5), draw_sample(rng, 3, 5)
    assert squared_mmd(X, Y, order=2, unbiased=False) > 0
    for function in squared_mmd, mmd_test:
        with pytest.raises(ValueError, match="at least two paths, but X has one"):
            function(X, Y)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_test_reports_the_unbiased_mmd_whatever_n_jobs(order, rng):
    X, Y = draw_sample(rng, 9, 4), draw_sample(rng, 12, 4)
    one, two = (
        mmd_test(X, Y, order=order, n_permutations=9, random_state=3, n_jobs=n_jobs, **GIVEN)
        for n_jobs in (1, 2)
    )
    assert_allclose(one.statistic, squared_mmd(X, Y, order=order, **GIVEN), atol=1e-6)
    assert_array_equal(one.null_distribution, two.null_distribution)
    assert one.pvalue == two.pvalue == (1 + np.sum(one.null_distribution >= one.statistic)) / 10


@pytest.mark.parametrize("order", [1, 2])
def test_every_permutation_refits_the_embeddings(order, rng):
    paths = draw_sample(rng, 4, 4)
    splits = [([0, 1], [2, 3]), ([0, 2], [1, 3]), ([0, 3], [1, 2])]
    refitted = [squared_mmd(paths[a], paths[b], order=order, **GIVEN) for a, b in splits]
    null = mmd_test(
        paths[:2], paths[2:], order=order, n_permutations=20, random_state=0, **GIVEN
    ).null_distribution
    gaps = np.abs(null[:, None] - refitted)
    assert gaps.min(axis=0).max() < 1e-6
    assert gaps.min(axis=1).max() < 1e-6


@pytest.mark.parametrize("kernel", [None, SignatureKernel()])
@pytest.mark.parametrize("order", [1, 2])
def test_null_pvalues_are_uniform(order, kernel, rng):
    options = {"order": order, "path_kernel": kernel, "n_permutations": 9}
    pvalues = [
        mmd_test(draw_sample(rng, 6, 3), draw_sample(rng, 6, 3), random_state=i, **options).pvalue
        for i in range(30)
    ]
    assert 0.4 < np.mean(pvalues) < 0.7
    assert mmd_test(np.ones((5, 3)), np.ones((4, 3)), **options).pvalue == 1


def test_the_default_order_two_mmd_of_one_process_averages_zero(rng):
    pairs = [(draw_sample(rng, 10, 5, 1), draw_sample(rng, 17, 5, 1)) for _ in range(25)]
    default, paper = (
        np.array([squared_mmd(X, Y, order=2, **options) for X, Y in pairs])
        for options in ({}, GIVEN)
    )
    assert abs(default.mean()) < 3 * default.std() / 5 < paper.mean()
    assert squared_mmd(*make_filtration_paths(100, n=20, jump=1, random_state=0), order=2) > 0.05


def test_only_order_two_detects_the_filtration():
    X, Y = make_filtration_paths(100, random_state=0)
    options = {
        "path_kernel": make_unscaled_kernel(gamma=1e5),
        "lifted_kernel": make_unscaled_kernel(gamma=0.25),
        "ridge": 1e-8,
    }
    options |= {"random_state": 0}
    assert mmd_test(X, Y, order=2, **options).pvalue <= 0.05 < mmd_test(X, Y, **options).pvalue
    X, Y = make_filtration_paths(100, n=20, jump=1, random_state=0)
    assert mmd_test(X, Y, order=2, random_state=0).pvalue <= 0.05
