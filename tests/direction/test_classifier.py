import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sksig import (
    MultiscaleSignatureKernel,
    SignatureFeatures,
    SignatureKernel,
    SignatureNystroem,
    TimeDirectionClassifier,
)
from sksig.datasets import make_arma_series, make_logistic_series, reverse_half

LINEAR_RULES = ["bayes", "mmd", "kurtosis", "hsic"]
RULES = [*LINEAR_RULES, "signature"]


def make_skewed_series(n_series, n_steps, seed=0):
    return make_arma_series(
        n_series, n_steps, noise=lambda rng, shape: rng.exponential(size=shape), random_state=seed
    )


@pytest.fixture(scope="module", params=RULES)
def fitted(request):
    return TimeDirectionClassifier(request.param).fit(list(make_skewed_series(12, 40)))


@pytest.fixture(scope="module")
def ragged():
    return [make_skewed_series(1, n, seed=n)[0] for n in (5, 9, 14, 60, 33, 90)]


@parametrize_with_checks([TimeDirectionClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@settings(max_examples=10)
@given(
    n=st.integers(1, 120),
    scale=st.sampled_from([1e-290, 1e-3, 7.0, 1e290]),
    shift=st.sampled_from([0.0, -1e4]),
    dtype=st.sampled_from([np.float64, np.float32, np.int32]),
)
def test_score_is_antisymmetric_in_time_and_affine_invariant(fitted, n, scale, shift, dtype):
    x = (100 * make_skewed_series(1, n, seed=n)[0]).astype(dtype)
    transformed = scale * (x.astype(np.float64) + shift)
    score, reversed_score, transformed_score = fitted.decision_function([x, x[::-1], transformed])
    assert reversed_score == pytest.approx(-score, abs=1e-9)
    assert transformed_score == pytest.approx(score, rel=1e-5, abs=1e-5)
    assert (score != 0) or n < 5


def test_score_is_invariant_to_a_large_offset(fitted):
    X = make_skewed_series(4, 100)
    assert_allclose(
        fitted.decision_function(list(X + 1e9)), fitted.decision_function(list(X)), rtol=1e-3
    )


@pytest.mark.parametrize("rule", LINEAR_RULES)
def test_linear_rules_ignore_the_sign(rule):
    X = make_skewed_series(4, 100)
    classifier = TimeDirectionClassifier(rule).fit(X)
    assert_allclose(classifier.decision_function(-X), classifier.decision_function(X), rtol=1e-8)


def test_invariants_on_ragged_series(fitted, ragged):
    expected = fitted.predict_proba(ragged)
    read_only = [np.array(x) for x in ragged]
    for x in read_only:
        x.setflags(write=False)
    padded = np.full((6, 90, 1), np.nan, order="F")
    for row, x in zip(padded, ragged, strict=True):
        row[: len(x), 0] = x
    restored = pickle.loads(pickle.dumps(fitted))
    for result in (
        np.vstack([fitted.predict_proba([x]) for x in read_only]),
        fitted.predict_proba(ragged[::-1])[::-1],
        fitted.predict_proba(padded),
        fitted.predict_proba([pd.Series(x) for x in ragged]),
        restored.set_params(n_jobs=2).predict_proba(ragged),
        clone(fitted).fit(make_skewed_series(12, 40)[..., None]).predict_proba(ragged),
    ):
        assert_allclose(result, expected, atol=1e-6)


def test_prediction_methods_are_consistent(fitted, ragged):
    report, proba = fitted.diagnose(ragged), fitted.predict_proba(ragged)
    assert_array_equal(report.score, fitted.decision_function(ragged))
    assert_array_equal(fitted.classes_[proba.argmax(axis=1)], fitted.predict(ragged))
    assert_allclose(proba, np.c_[1 - report.probability, report.probability], atol=1e-15)
    assert_array_equal(report.verdict == "undecided", report.reason != "")
    assert pd.DataFrame(report).shape == (6, 11)
    if fitted.rule in ("bayes", "signature"):
        assert_allclose(expit(report.score), report.probability)
        assert_array_equal(report.reason == "", proba.max(axis=1) >= 0.95)


def test_short_constant_and_random_walk_series_are_undecided(fitted, rng):
    X = [[2697, 1198, 599, 2997, 1199], [3.0], np.full(50, 0.1), rng.normal(size=200).cumsum()]
    report = fitted.diagnose(X)
    assert set(report.verdict) == {"undecided"}
    assert report.reason[:3].tolist() == ["too short", "too short", "constant series"]
    assert_allclose(report.probability[:3], 0.5, atol=0.005)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("order", ["auto", (1, 0), (2, 2), (0, 0)])
@pytest.mark.parametrize("rule", LINEAR_RULES)
def test_degenerate_series_are_undecided(rule, order, rng):
    t, half = np.arange(100.0), rng.exponential(size=50)
    X = [t, t**2, np.sin(t), (-1) ** t, t == 50, t > 30, np.r_[half, half[::-1]]]
    report = TimeDirectionClassifier(rule, order=order).fit(X).diagnose(X)
    assert set(report.verdict) == {"undecided"}
    assert np.isfinite(report.score).all()
    assert report.score[-1] == 0
    assert (report.reason[0] == "no noise") == (order != (0, 0))


@pytest.mark.parametrize(
    "labels", [("forward", "backward"), ("forward", "reversed"), (1, 0), (0, 1), ("a", "b")]
)
@pytest.mark.parametrize("rule", ["bayes", "signature"])
def test_any_two_labels(rule, labels):
    X, directions = reverse_half(make_skewed_series(40, 60), random_state=0)
    y = np.where(directions == "forward", *labels)
    classifier = TimeDirectionClassifier(rule, order=(1, 0)).fit(X[:30], y[:30])
    assert_array_equal(classifier.classes_, sorted(labels))
    assert classifier.score(X[30:], y[30:]) == 1
    assert_array_equal(classifier.predict_proba(X[30:]).argmax(1), y[30:] == max(labels))
    if rule == "signature":
        classifier.set_params(forward_label=labels[0]).fit(X[:30], y[:30])
    assert classifier.forward_label_ == labels[0]
    assert_array_equal(classifier.diagnose(X[30:]).score > 0, directions[30:] == "forward")


def test_named_labels_are_not_swapped_when_the_rule_contradicts_them():
    X, y = reverse_half(np.flip(make_skewed_series(20, 100), axis=1), random_state=0)
    classifier = TimeDirectionClassifier("bayes").fit(X, y)
    assert classifier.forward_label_ == "forward"
    assert classifier.score(X, y) < 0.5


@pytest.mark.parametrize("y", [None, ["forward"] * 3, ["backward"] * 3])
def test_series_of_one_direction_give_both_classes(y):
    classifier = TimeDirectionClassifier().fit(make_skewed_series(3, 30), y)
    assert classifier.classes_.tolist() == ["backward", "forward"]


def test_the_signature_rule_respects_uneven_times(rng):
    X = list(make_skewed_series(8, 30))
    classifier = TimeDirectionClassifier("signature").fit(X)
    times = np.cumsum(rng.exponential(size=30) ** 2)
    series = [pd.Series(X[0], times), pd.Series(X[0][::-1], -times[::-1]), pd.Series(X[0])]
    uneven, reversed_score, even = classifier.decision_function(series)
    assert reversed_score == pytest.approx(-uneven, rel=1e-5)
    assert even != pytest.approx(uneven, rel=1e-3)


def test_grid_search_on_ragged_series():
    X = [x[: 40 + i] for i, x in enumerate(make_logistic_series(16, 60, random_state=0))]
    X, y = reverse_half(X, random_state=0)
    pipeline = Pipeline([("direction", TimeDirectionClassifier())])
    grid = {"direction__rule": ["mmd", "signature"], "direction__path_kernel__gamma": [1.0, 2.0]}
    with joblib.parallel_config(backend="threading"):
        search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_["direction__rule"] == "signature"
    assert search.best_score_ == 1


def test_threads_give_the_serial_scores_and_only_verbose_prints(capsys):
    X = make_skewed_series(50, 200)
    classifier = TimeDirectionClassifier(order=(1, 0)).fit(X)
    serial = classifier.decision_function(X)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(classifier.set_params(n_jobs=2, verbose=1).decision_function(X), serial)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "n_channels"),
    [({"rule": "mmd"}, 2), ({"rule": "hsic"}, 2), ({"order": (1, 1)}, 2), ({}, 101)],
)
@pytest.mark.filterwarnings("ignore:.*transpose")
def test_too_many_channels_for_a_linear_rule_raise(options, n_channels):
    with pytest.raises(ValueError, match="rule='signature'"):
        TimeDirectionClassifier(**options).fit(np.ones((3, 30, n_channels)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rule", "best"),
        ("order", "aic"),
        ("order", (1.5, 0)),
        ("order", (-1, 0)),
        ("max_order", 5),
        ("criterion", "mdl"),
        ("confidence", 0.5),
        ("alpha", np.nan),
        ("delta", 2),
        ("lags", 0),
        ("C", 0),
        ("path_kernel", "rbf"),
        ("forward_label", "up"),
        ("n_jobs", 0),
        ("verbose", -1),
    ],
)
def test_invalid_parameter_is_named_and_preserves_the_fitted_state(name, value):
    X = make_skewed_series(2, 30)
    classifier = TimeDirectionClassifier().fit(X)
    before, default = classifier.decision_function(X), getattr(classifier, name)
    with pytest.raises(ValueError, match=name):
        classifier.set_params(**{name: value}).fit(X[:, :20])
    assert_array_equal(classifier.set_params(**{name: default}).decision_function(X), before)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2, 3], [1, np.inf, 3]], None, "path 1, step 1"),
        (np.ones((2, 9)), [0, 1, 0], "3 labels"),
        (np.ones((2, 9)), [1, 1], "one class"),
        (np.ones((3, 9)), [0, 1, 2], "binary"),
        (np.ones(9), None, "single path"),
        (pd.DataFrame(np.ones((50, 3)), pd.date_range("2020", periods=50)), None, "ambiguous"),
        (np.ones((1, 1_000_001)), None, "limit"),
    ],
)
def test_invalid_data_raises(X, y, message):
    with pytest.raises(ValueError, match=message):
        TimeDirectionClassifier().fit(X, y)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    "kernel",
    [
        SignatureKernel(),
        MultiscaleSignatureKernel(),
        SignatureNystroem(n_components=24, random_state=0),
        SignatureFeatures(500, random_state=0),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_signature_rule_accepts_every_path_kernel(kernel, frozen):
    X = make_logistic_series(24, 20, random_state=0)
    kernel = FrozenEstimator(clone(kernel).fit(X[:12])) if frozen else kernel
    classifier = TimeDirectionClassifier("signature", path_kernel=kernel).fit(X[:12])
    assert classifier.score(X[12:], ["forward"] * 12) > 0.9
    # Only a frozen kernel keeps the one channel that it was fitted on.
    assert classifier.path_kernel_.n_channels_in_ == (1 if frozen else 2)


def test_auto_selects_the_more_accurate_rule():
    chaotic, linear = (
        make_logistic_series(40, 60, random_state=0),
        make_arma_series(40, 60, power=0.4, random_state=0),
    )
    for series, rule in (chaotic, "signature"), (linear, "bayes"):
        X, y = reverse_half(series, random_state=0)
        classifier = TimeDirectionClassifier().fit(X[:20], y[:20])
        assert classifier.rule_ == rule
        assert classifier.cv_scores_[rule] >= 0.9
        assert classifier.score(X[20:], y[20:]) >= 0.95
        assert classifier.fit(series).rule_ == "bayes"
        assert not hasattr(classifier, "views_")


def test_duplicates_do_not_change_the_cv_scores():
    X = make_arma_series(12, 40, power=1, random_state=0)
    y = np.repeat(["forward", "backward"], 12)
    duplicated = TimeDirectionClassifier().fit(np.vstack([X, X[:, ::-1]]), y)
    assert duplicated.cv_scores_ == TimeDirectionClassifier().fit(X, y[:12]).cv_scores_


def test_a_labelled_series_is_not_sorted_back_by_its_dates():
    x = pd.Series(make_skewed_series(1, 50)[0], pd.date_range("2020", periods=50))
    classifier = TimeDirectionClassifier("bayes").fit([x])
    for method in classifier.fit, classifier.score:
        with pytest.raises(ValueError, match="out of order"):
            method([x, x[::-1]], ["forward", "backward"])
