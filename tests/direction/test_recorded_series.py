"""The rules and the test of direction on series with gaps, filled values, overlap or an order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksig import TimeDirectionClassifier, reversibility_test, sliding_windows
from sksig._input import as_paths
from sksig.datasets import make_arma_series, make_logistic_series, reverse_half
from sksig.direction._arma.order_selection import OrderConfig
from sksig.direction._arma.vector_autoregression import fit_incomplete_model
from sksig.direction._rules.signature import _make_validation_folds
from support import recorded_samples as cases

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LINEAR_RULES = ["bayes", "mmd", "kurtosis", "hsic"]


def compute_scores(X, rule="bayes"):
    return TimeDirectionClassifier(rule).fit(X).decision_function(X)


def make_series(series_count, step_count, power=2):
    return make_arma_series(series_count, step_count, ar=[0.6], power=power, random_state=0)


@pytest.mark.parametrize("rule", LINEAR_RULES)
def test_linear_rules_find_the_direction_with_missing_values(rule, rng):
    X = cases.remove_values(rng, make_series(8, 500))
    scores = compute_scores(X, rule)
    assert np.sum(scores > 0) >= 7
    assert_allclose(compute_scores(X[:, ::-1], rule), -scores, rtol=1e-6)


def test_incomplete_autoregression_uses_only_observed_pairs(rng):
    x = cases.remove_values(rng, make_series(1, 300)[0])
    pairs = pd.DataFrame({"previous": x[:-1], "current": x[1:]}).dropna()
    covariance = pairs.cov().to_numpy()
    model = fit_incomplete_model(np.array([x, x[::-1]]), OrderConfig((1, 0), (5, 5), "bic"))
    assert model.n_residuals == len(pairs)
    assert_allclose(model.coef, 2 * covariance[0, 1] / covariance.trace())


@pytest.mark.parametrize("fill", [lambda frame: frame, pd.DataFrame.ffill])
def test_gaps_give_a_gaussian_series_no_verdict(fill, rng):
    X = fill(pd.DataFrame(cases.remove_values(rng, make_series(20, 400, power=1)).T)).to_numpy().T
    assert set(TimeDirectionClassifier().fit(X).diagnose(X).verdict) == {"undecided"}


def test_rows_filled_forward_are_not_observations():
    X = make_series(3, 200)
    assert_array_equal(compute_scores(np.repeat(X, 3, axis=1)), compute_scores(X))


def test_rows_absent_from_an_index_are_missing_values(rng):
    x = pd.Series(cases.remove_values(rng, make_series(1, 300)[0], 0.2))
    assert_allclose(compute_scores([x.dropna()]), compute_scores([x.to_numpy()]))


@pytest.mark.parametrize("rule", LINEAR_RULES)
def test_series_without_adjacent_observations_is_too_short(rule):
    X = np.where(np.arange(100) % 2, np.nan, make_series(2, 100))
    assert set(TimeDirectionClassifier(rule).fit(X).diagnose(X).reason) == {"too short"}


def test_signature_rule_learns_nothing_from_missing_values(rng):
    X = cases.remove_values(rng, make_logistic_series(24, 60, random_state=0))
    classifier = TimeDirectionClassifier("signature").fit(X[:12])
    scores = classifier.decision_function(X[12:])
    assert np.sum(scores > 0) >= 11
    assert_allclose(classifier.decision_function(X[12:, ::-1]), -scores, rtol=1e-3)


@pytest.mark.parametrize("step_count", [30, 100])
def test_nonlinear_autoregression_gives_a_direction_but_no_verdict(step_count):
    X = make_logistic_series(20, step_count, random_state=0)
    classifier = TimeDirectionClassifier().fit(X)
    assert np.mean(classifier.predict(X) == "forward") >= 0.9
    assert set(classifier.diagnose(X).reason) == {"no linear model fits"}


def test_series_sorted_by_activity_get_the_learned_rule():
    datasets = pytest.importorskip("sktime.datasets")
    train, test = (
        datasets.load_basic_motions(split, return_type="numpy3D")[0][:, 0]
        for split in ("train", "test")
    )
    classifier = TimeDirectionClassifier().fit(*reverse_half(train, random_state=0))
    assert classifier.score(*reverse_half(test, random_state=1)) >= 0.8


def test_overlapping_windows_never_validate_each_other(rng):
    starts = rng.permutation(60)
    windows = sliding_windows(rng.normal(size=315), 20, stride=5)[starts]
    for fold in _make_validation_folds(as_paths(windows)):
        distances = np.subtract.outer(starts[fold.test], starts[fold.get_training_rows(60)])
        assert np.abs(distances).min() >= 4


@pytest.mark.parametrize("name", cases.REVERSIBLE_NULLS)
def test_reversible_series_are_not_rejected(name):
    samples = (cases.REVERSIBLE_NULLS[name](np.random.default_rng(seed)) for seed in range(4))
    assert sum(reversibility_test(X, random_state=0).pvalue > 0.05 for X in samples) >= 3


def test_gaps_that_have_a_direction_are_not_evidence(rng):
    X = cases.simulate_paths(rng, 100, 30, 0.8)
    X[:, 2:12] = np.nan
    assert reversibility_test(X, random_state=0).pvalue > 0.05


def test_irreversibility_is_detected_with_missing_values(rng):
    X = cases.remove_values(rng, make_series(1, 3000))
    assert reversibility_test([X[0]], random_state=0).pvalue < 0.01
