"""Importances and attributions, against models whose dependence on the paths is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sksig import SignatureClassifier, SignatureFeatures
from sksig.inspection import compute_attributions, compute_importance
from support.planted_changes import CHANGES, make_planted_change


class FunctionRegressor(RegressorMixin, BaseEstimator):
    """Predicts ``function(X)``, and counts its calls."""

    def __init__(self, function):
        self.function, self.call_count = function, 0

    def fit(self, X, y):
        return self

    def predict(self, X):
        self.call_count += 1
        return np.asarray(self.function(X))


def find_top_cell(values):
    return np.unravel_index(values.argmax(), values.shape)


@pytest.mark.parametrize("process", ["white noise", "random walk"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_planted_change_is_located(rng, process, change):
    X, y = make_planted_change(rng, process, change, (90, 36, 2), 1, 12, 24)
    model = make_pipeline(SignatureFeatures(1000, random_state=0), LogisticRegression())
    model.fit(X[:70], y[:70])
    X, y = X[70:], y[70:]
    assert find_top_cell(compute_importance(model, X, y, n_intervals=3).importances_mean) == (1, 1)
    attributions = compute_attributions(model, X, n_intervals=3)
    assert np.mean([find_top_cell(values) == (1, 1) for values in attributions[y == 1]]) >= 0.9


def test_a_linear_model_gets_its_exact_contributions(rng):
    X = rng.normal(size=(2000, 12, 2))
    model = FunctionRegressor(lambda X: 3 * X[:, 4, 0] - X[:, 11, 1])
    expected = np.zeros((2000, 4, 2))
    expected[:, 1, 0], expected[:, 3, 1] = 3 * X[:, 4, 0], -X[:, 11, 1]
    attributions = compute_attributions(model, X, n_intervals=4, n_repeats=200)
    assert_array_equal(attributions[expected == 0], 0)
    assert np.sqrt(np.mean((attributions - expected)[expected != 0] ** 2)) < 0.2
    # Replacing a term adds twice its variance to the squared error.
    result = compute_importance(
        model, X, model.predict(X), n_intervals=4, scoring="neg_mean_squared_error"
    )
    assert_allclose(result.importances_mean, 2 * expected.var(axis=0), rtol=0.15)
    assert_allclose(result.importances_std, result.importances.std(axis=2))
    assert (result.channel_names, result.time_unit) == ([0, 1], "steps")
    assert_allclose(result.interval_edges, np.linspace(0, 11, 5))


def test_each_segment_and_repeat_costs_one_prediction(rng):
    X, model = rng.normal(size=(9, 12, 2)), FunctionRegressor(lambda X: X.sum(axis=(1, 2)))
    compute_importance(model, X, X[:, 0, 0], n_intervals=4, n_repeats=3)
    assert model.call_count == 1 + 4 * 2 * 3
    compute_attributions(model, X, n_intervals=4, n_repeats=3)
    assert model.call_count == 2 * (1 + 4 * 2 * 3)


def test_threads_and_seeds(rng):
    X, model = rng.normal(size=(9, 6, 2)), FunctionRegressor(lambda X: X.prod(axis=(1, 2)))
    expected = compute_attributions(model, X)
    assert expected.shape == (9, 6, 2)
    assert_array_equal(compute_attributions(model, X, n_jobs=2), expected)
    assert not np.allclose(compute_attributions(model, X, random_state=1), expected)


@pytest.mark.parametrize(
    "classifier", [LogisticRegression(), RidgeClassifier(), KNeighborsClassifier()]
)
@pytest.mark.parametrize("classes", [["a", "b"], ["a", "b", "c"]])
def test_the_predicted_class_is_explained_unless_a_target_is_set(rng, classifier, classes):
    X, codes = rng.normal(size=(60, 9)), np.arange(60) % len(classes)
    X[np.arange(60), 3 + codes] += 8
    y = np.take(classes, codes)
    model = classifier.fit(X, y)
    assert (compute_attributions(model, X, n_intervals=3)[:, 1] > 0).all()
    attributions = compute_attributions(model, X, n_intervals=3, target="a", n_repeats=30)
    assert_array_equal(attributions[:, 1, 0] > 0, y == "a")
    is_kept = y != "c"  # the test paths need not have every class
    result = compute_importance(model, X[is_kept], y[is_kept], n_intervals=3)
    assert find_top_cell(result.importances_mean) == (1, 0)


def test_one_path_against_a_background_with_other_column_order(rng):
    frames = [
        pd.DataFrame(x, columns=["a", "b"])
        for x in rng.normal(size=(30, 8, 2)) + np.array([0, 100])
    ]
    model = FunctionRegressor(lambda X: [frame["b"].iloc[:4].mean() for frame in X])
    path, background = (
        frames[0].assign(b=[110.0] * 4 + [100.0] * 4),
        [f[["b", "a"]] for f in frames],
    )
    attributions = compute_attributions(model, [path], n_intervals=2, background=background)
    assert_allclose(attributions, [[[0, 10], [0, 0]]], atol=1)


def test_the_target_selects_an_output(rng):
    X = rng.normal(size=(30, 4))
    model = LinearRegression().fit(X, X[:, [0, 3]])
    assert np.abs(compute_attributions(model, X, target=1)).sum(axis=0).argmax() == 3
    with pytest.raises(ValueError, match="predicts 2 outputs"):
        compute_attributions(model, X)


def test_covariates_are_replaced_whole_and_divided_among_intervals(rng):
    frames = [
        pd.DataFrame({"x": rng.normal(size=8), "age": 40 + i % 2, "site": "ns"[i // 10]})
        for i in range(20)
    ]

    def predict(X):
        assert all(len(set(frame["age"])) == len(set(frame["site"])) == 1 for frame in X)
        return [6.0 * (frame["site"].iloc[0] == "n") for frame in X]

    model = FunctionRegressor(predict)
    attributions = compute_attributions(model, frames, n_intervals=2, n_repeats=10)
    assert_array_equal(attributions[..., :2], 0)
    assert_allclose(attributions[..., 2], np.repeat([[1.5] * 2, [-1.5] * 2], 10, axis=0), atol=0.31)
    assert model.call_count == 1 + (2 + 1 + 1) * 10


def test_a_pipeline_with_missing_values_dates_and_ids(rng):
    X, y = make_planted_change(rng, "white noise", "level", (40, 18, 2), 1, 12, 18)
    X[rng.random(X.shape) < 0.2] = np.nan
    index = pd.date_range("2020-01-01", periods=18, freq="min")
    frames = [
        pd.DataFrame(x, index, ["a", "b"]).assign(site="ns"[i // 20]) for i, x in enumerate(X)
    ]
    panel = pd.concat(frames, keys=[f"p{i}" for i in range(40)], names=["id", "time"])
    labels = pd.Series(y, panel.index.unique("id")).iloc[::-1]
    model = make_pipeline(SignatureFeatures(1000, random_state=0), LogisticRegression())
    model.fit(panel, y)
    result = compute_importance(model, panel, labels, n_intervals=3, n_repeats=2)
    assert find_top_cell(result.importances_mean) == (2, 1)
    assert result.channel_names == ["a", "b", "site"]
    assert (result.interval_edges[-1], result.time_unit) == (17 * 60, "seconds")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_intervals": 0}, "n_intervals must be an integer"),
        ({"n_intervals": 7}, "more than the 6 steps"),
        ({"n_repeats": 0}, "n_repeats must be an integer"),
        ({"target": 2}, "not among the estimator's classes"),
        ({"background": np.ones((4, 6, 3))}, "background has 3 channels"),
        ({"X": np.ones((1, 6, 2))}, "X holds 1 path"),
        ({"X": np.full((4, 6, 2), np.inf)}, "infinity"),
    ],
)
def test_bad_input_is_rejected(rng, options, message):
    X = rng.normal(size=(8, 6, 2))
    model = make_pipeline(FunctionTransformer(lambda X: X[:, 0]), LogisticRegression())
    with pytest.raises(ValueError, match=message):
        compute_attributions(model.fit(X, np.arange(8) % 2), **{"X": X} | options)


def test_bad_targets_and_unfitted_models_are_rejected(rng):
    X, y = rng.normal(size=(8, 6)), np.arange(8) % 2
    model = LogisticRegression().fit(X, y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        compute_importance(model, X, y[1:])
    with pytest.raises(ValueError, match="the label 2"):
        compute_importance(model, X, y + 1)
    with pytest.raises(ValueError, match="scoring must be"):
        compute_importance(model, X, y, scoring=["accuracy"])
    with pytest.raises(NotFittedError):
        compute_attributions(SignatureClassifier(), X)
