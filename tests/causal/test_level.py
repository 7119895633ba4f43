import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sksig import HSCICTest, SignatureKernel
from sksig._stats.nulls import compute_pvalue, compute_ratio_pvalue
from sksig.causal._gcm.design import Design
from sksig.causal._gcm.regression import Regression, _cross_fit
from sksig.causal._gcm.residuals import Residuals
from sksig.causal._gcm.statistics import compute_pillai_ratio, draw_signs
from support.causal import recordings
from support.causal.cases import CASES, compute_pvalues
from support.causal.held_out import simulate_ar1, simulate_driven, simulate_fork
from support.causal.held_out_second import spread_of_two_conditions_is_the_drive


def count_rejections(case, n_samples, n_runs, path_kernel=None):
    runs = [compute_pvalues([case], n_samples, seed, path_kernel) for seed in range(n_runs)]
    return np.count_nonzero(np.array(runs) <= 0.05)


def has_valid_level(case, n_samples, n_runs, path_kernel=None):
    """Apply a binomial test at 1% to the type I errors: at most 5 of 30, or 4 of 20."""
    max_rejections = stats.binom.ppf(0.99, n_runs, 0.05)
    return count_rejections(case, n_samples, n_runs, path_kernel) <= max_rejections


@given(st.integers(1, 6), st.integers(2, 8), st.integers(0, 99))
def test_cross_fit_is_least_squares_on_the_other_folds(n_features, n_folds, seed):
    table = np.random.default_rng(seed).normal(size=(n_features + 1, 50)).astype(np.float32)
    fold_offsets, expected = np.arange(n_folds + 1) * 50 // n_folds, []
    design, target = table[:-1].T.astype(float), table[-1].astype(float)
    for fold in np.split(np.arange(50), fold_offsets[1:-1]):
        coefficients = np.linalg.lstsq(
            np.delete(design, fold, 0), np.delete(target, fold), rcond=None
        )[0]
        expected.extend(target[fold] - design[fold] @ coefficients)
    assert_allclose(_cross_fit(table, fold_offsets), expected, atol=1e-9)


def test_selection_finds_the_relevant_features_among_those_allowed(rng):
    features = np.vstack([np.ones(2500), rng.normal(size=(200, 2500))]).astype(np.float32)
    regression = Regression(features, np.arange(201), np.array([0, 1250, 2500]))
    target = features[[7, 90, 150]].sum(axis=0) + rng.normal(size=2500)
    selected = set(regression.regress_values(target[None], np.arange(201) != 150)[1])
    assert {0, 7, 90} <= selected
    assert 150 not in selected
    assert len(selected) <= 4
    assert not regression.regress_values(features[[3]] - features[4], np.ones(201, dtype=bool))[
        0
    ].any()


def test_the_extrapolated_tail_is_close_to_the_exact_one(rng):
    for z in 1.0, 3.0, 4.5:
        draws = np.exp(np.append(z, rng.normal(size=999)) ** 2 / 2)
        assert 0.7 < compute_ratio_pvalue(draws) / (2 * stats.norm.sf(z)) < 3


def test_pvalues_are_close_to_uniform_under_the_nulls():
    cases = [*CASES["null"].values(), *CASES["devised"].values()]
    p = np.array([compute_pvalues(cases, 60, seed) for seed in range(8)])
    assert np.mean(p <= 0.05) < 0.1
    assert 0.4 < p.mean() < 0.6
    assert np.count_nonzero(p <= 0.05, axis=0).max() <= 2


@pytest.mark.parametrize(
    "name",
    [
        "fork with drive 3 sin(8 Z)",
        "Z given as exp(2 Z)",
        "log prices with scattered starts",
        "prices on one market",
        "windows of one AR(0.9) fork",
        "windows of unrelated prices",
        "samples from one AR(1) series",
    ],
)
def test_hard_nulls_are_not_rejected(name):
    assert has_valid_level(CASES["stress"][name], 60, 30)


@pytest.mark.parametrize("case", recordings.NULLS, ids=lambda case: case.__name__)
def test_seasons_fills_gaps_copies_and_rare_events_are_not_dependence(case):
    assert has_valid_level(case, 100, 12)


@pytest.mark.parametrize("case", recordings.ALTERNATIVES, ids=lambda case: case.__name__)
def test_edges_are_detected_at_long_lags_and_with_missing_values(case):
    assert count_rejections(case, 100, 2) == 2


@pytest.mark.parametrize("case", ["range range' Z", "rough rough' Z"])
def test_regression_bias_does_not_grow_with_the_samples(case):
    assert has_valid_level(case, 1000, 6)


def test_selection_finds_a_cause_that_two_features_give_only_together(rng):
    features = np.vstack([np.ones(500), rng.normal(size=(50, 500))]).astype(np.float32)
    features[9] = features[4] + 0.05 * features[9]
    target = 10 * (features[9] - features[4]) + rng.normal(size=500)
    for searches_pairs in False, True:
        regression = Regression(
            features, np.arange(51), np.array([0, 250, 500]), searches_pairs=searches_pairs
        )
        selected = regression.regress_values(target[None], np.ones(51, dtype=bool)).regressors
        assert ({4, 9} <= set(selected)) == searches_pairs


def test_the_level_check_fails_on_a_hidden_cause():
    assert not has_valid_level(CASES["stress"]["a noisy fork, with history"], 60, 30)


def test_alternatives_are_rejected():
    assert max(compute_pvalues(CASES["alternative"].values(), 200, 0)) < 0.01
    assert max(compute_pvalues(["Z V collider"], 150, 0, SignatureKernel())) < 0.01


def test_a_near_copy_is_found_given_eight_channels(rng):
    Z, (U, V) = rng.normal(size=(50, 20, 8)).cumsum(1), rng.normal(size=(2, 50, 20)).cumsum(2)
    X = 4 * Z[..., 0] + U
    assert HSCICTest().fit(X, X + 0.3 * V, Z).pvalue_ < 1e-8


def test_pvalue_falls_with_the_length_of_the_paths(rng):
    U, V, Z = rng.normal(size=(3, 30, 320)).cumsum(axis=2)
    tests = [HSCICTest().fit(*(x[:, :n] for x in (U, V + U / 10, Z))) for n in (20, 80, 320)]
    assert tests[0].pvalue_ > tests[1].pvalue_ > tests[2].pvalue_ < 1e-6


def test_kernel_method_allows_for_any_function_of_where_a_condition_starts():
    case = CASES["devised"]["the start of Z is the cause"]
    p = np.array([compute_pvalues([case], 100, seed, SignatureKernel()) for seed in range(10)])
    assert np.mean(p <= 0.05) <= 0.2


def test_joint_selection_finds_a_feature_that_is_weak_in_each_target(rng):
    features = np.vstack([np.ones(100), rng.normal(size=(500, 100))]).astype(np.float32)
    regression = Regression(features, np.arange(501), np.arange(0, 101, 5))
    targets = 0.25 * features[7] + rng.normal(size=(16, 100))
    errors, selected = regression.regress_values(targets, np.ones(501, dtype=bool))
    assert list(selected) == [0, 7]
    alone = _cross_fit(
        np.vstack([features[selected], targets[3]], dtype=np.float32), regression.fold_offsets
    )
    assert_allclose(errors[3], alone / np.sqrt(np.mean(alone**2)), atol=1e-5)


@pytest.mark.parametrize("slope", [0.0, 0.12, 0.16])
def test_the_sum_of_squared_scores_agrees_with_bartletts_test(slope, rng):
    a = rng.normal(size=(400, 6))
    a, b = (np.linalg.qr(x)[0].T for x in (a, slope * a + rng.normal(size=a.shape)))
    pair = tuple(Residuals(x, np.ones(6), [[]] * 6) for x in (a, b))
    draws = compute_pillai_ratio(Design([], np.arange(400), 0), draw_signs(0), [pair])
    exact = stats.chi2.sf(400 * np.square(a @ b.T).sum(), 36)
    assert stats.norm.isf(compute_pvalue(draws)).clip(0) == pytest.approx(
        stats.norm.isf(exact).clip(0, 3.09), abs=0.6
    )


@pytest.mark.parametrize("case", ["sum sum' Z V A B", "huge huge' Z", "wave wave' wide"])
def test_kernel_method_removes_causes_that_act_through_its_nonlinear_components(case):
    assert has_valid_level(case, 100, 20, SignatureKernel())


@pytest.mark.parametrize("case", ["fork edge wide", "mixed mixed_copy walks"])
def test_kernel_method_keeps_its_power_beside_irrelevant_channels(case):
    assert count_rejections(case, 100, 10, SignatureKernel()) >= 7


def test_kernel_method_keeps_its_power_beside_many_conditions(rng):
    X, U, *Z = rng.normal(size=(32, 100, 8)).cumsum(axis=2)
    assert HSCICTest(path_kernel=SignatureKernel()).fit(X, X + U / 2, Z).pvalue_ < 0.01


def test_kernel_method_removes_a_cause_from_few_long_paths_and_keeps_its_power(rng):
    test, null_pvalues, edge_pvalues = HSCICTest(path_kernel=SignatureKernel()), [], []
    for Z in simulate_ar1(rng, (4 * 30, 50)).reshape(4, 30, 50):
        drive = 0.3 * Z + np.cos(Z)
        X, y, _ = simulate_fork(drive, Z, rng)
        null_pvalues.append(test.fit(X, y, Z).pvalue_)
        edge_pvalues.append(test.fit(X, simulate_driven(drive + 0.3 * X, rng), Z).pvalue_)
    assert np.median(edge_pvalues) < 0.05 < min(null_pvalues)


def test_kernel_method_removes_a_spread_of_two_conditions():
    assert has_valid_level(spread_of_two_conditions_is_the_drive, 100, 8, SignatureKernel())


def test_kernel_method_removes_a_sum_of_causes_from_few_samples():
    assert has_valid_level("sum sum' Z V A B", 30, 20, SignatureKernel())


def test_kernel_method_cannot_test_what_is_constant_or_conditioned_on(rng):
    Z, U = rng.normal(size=(2, 60, 8)).cumsum(axis=2)
    test = HSCICTest(path_kernel=SignatureKernel())
    assert "determined" in test.fit(Z, Z + U, Z).reason_
    assert "X is constant" in test.fit(0 * Z, U).reason_
