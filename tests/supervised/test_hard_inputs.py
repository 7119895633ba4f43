"""Forecasts, paths unlike the training ones, many targets, and series as they are recorded."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from sksig import SignatureClassifier, SignatureFeatures, SignatureRegressor, sliding_windows
from sksig._features.summaries import compute_recent_moments
from sksig._input import as_paths


def simulate_walks(rng, volatility, n_steps=100):
    return (rng.normal(size=(len(volatility), n_steps)) * volatility[:, None]).cumsum(axis=1)


def test_recent_moments_are_those_of_pandas(rng):
    X = [rng.normal(size=(length, 2)) for length in (7, 2, 12)]
    moments = compute_recent_moments(as_paths(X), np.array([1.0, 4.0]), True)
    for x, actual in zip(X, moments, strict=True):
        increments = pd.DataFrame(np.diff(x, axis=0))
        assert_allclose(actual[0, :, 0], increments.iloc[-1])
        assert_allclose(actual[1, :, 1], (increments**2).ewm(alpha=0.25).mean().iloc[-1])


def test_volatility_forecasts_match_har_regression():
    data = pytest.importorskip("arch.data.sp500")
    returns = 100 * np.log(data.load()["Adj Close"]).diff().dropna().to_numpy()
    windows = sliding_windows(returns[-1900:], 27, stride=1)
    X, y = windows[:, :22], np.log(np.mean(windows[:, 22:] ** 2, axis=1)) / 2
    terms = np.log(np.column_stack([np.mean(X[:, -k:] ** 2, axis=1) + 1e-3 for k in (1, 5, 22)]))
    har = LinearRegression().fit(terms[:900], y[:900])
    mean, std = SignatureRegressor().fit(X[:900], y[:900]).predict(X[905:], return_std=True)
    assert r2_score(y[905:], mean) > har.score(terms[905:], y[905:]) - 0.02
    assert 0.9 < np.mean(np.abs(mean - y[905:]) < 1.96 * std) < 0.98


def test_a_forecast_uses_the_end_of_its_window(rng):
    X = rng.normal(size=(160, 60))
    y = X[:, -1] + 0.5 * X[:, -2]
    model = SignatureRegressor().fit(X[:60], y[:60])
    assert model.views_[0].name.startswith("recent")
    assert model.score(X[60:], y[60:]) > 0.95


def test_intervals_cover_beyond_the_training_range(rng):
    volatility = rng.uniform(1, 3, 100)
    model = SignatureRegressor().fit(simulate_walks(rng, volatility), volatility)
    mean, std = model.predict(simulate_walks(rng, np.full(50, 6.0)), return_std=True)
    assert np.mean(np.abs(mean - 6) < 1.96 * std) > 0.9
    assert model.predict(simulate_walks(rng, np.full(50, 2.0)), return_std=True)[1].mean() < 0.2


def test_probabilities_fall_to_the_prior_away_from_the_data(rng):
    y = (np.arange(90) % 3 == 0).astype(int)
    X = simulate_walks(rng, 1.0 + y)
    model = SignatureClassifier().fit(X[:60], y[:60])
    for unlike in (X[60:, :3, None], 0 * X[60:], 1000 * X[60:]):
        assert_allclose(model.predict_proba(unlike)[:, 1], 1 / 3, atol=0.03)
    for length in (60, 300):
        probabilities = model.predict_proba(simulate_walks(rng, 1.0 + y, length)[..., None])
        assert probabilities[np.arange(90), y].mean() > 0.85


def test_many_targets_take_bounded_memory(rng):
    volatility = rng.uniform(1, 3, 80)
    X, y = simulate_walks(rng, volatility, 30), np.outer(volatility, rng.normal(size=4000))
    tracemalloc.start()
    try:
        model = SignatureRegressor().fit(X[:60], y[:60])
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1e8  # one coefficient for each feature and target would take 5e8
    assert model.score(X[60:], y[60:]) > 0.6


def test_a_channel_that_was_constant_stays_visible(rng):
    y = np.arange(20) % 2
    X = np.dstack([simulate_walks(rng, 1.0 + 2 * y, 30), np.full((20, 30), 0.1)])
    jumped, rounded = X.copy(), X.copy()
    jumped[:, 15:, 1], rounded[:, ::2, 1] = 1000.0, np.float32(0.1)
    features = SignatureFeatures(500, random_state=0).fit(X)
    assert np.abs(features.transform(jumped) - features.transform(X)).max(axis=1).min() > 3
    assert_allclose(features.transform(rounded), features.transform(X))
    assert_allclose(SignatureClassifier().fit(X, y).predict_proba(jumped), 0.5, atol=0.01)


def test_covariates_are_a_feature_group(rng):
    ages, sites = rng.uniform(20, 80, 120), rng.choice(["north", "south", "west"], 120)
    X = [
        pd.DataFrame({"x": rng.normal(size=20), "age": age, "site": site})
        for age, site in zip(ages, sites, strict=True)
    ]
    y = ages / 20 + (sites == "south")
    model = SignatureRegressor().fit(X[:60], y[:60])
    assert model.views_[0].name == "covariates"
    assert model.score(X[60:], y[60:]) > 0.98


def test_the_pattern_of_observation_is_a_feature_group(rng):
    y = np.arange(100) % 2
    X = np.dstack([rng.normal(size=(100, 30)), np.ones((100, 30))])
    X[rng.uniform(size=(100, 30)) < 0.3 + 0.4 * y[:, None], 1] = np.nan
    model = SignatureClassifier().fit(X[:50], y[:50])
    assert model.views_[0].name == "observation pattern"
    assert model.score(X[50:], y[50:]) > 0.9


def test_the_sampling_interval_is_learned(rng):
    def record_sines(labels, rate):
        times = np.arange(rate) / rate
        phases = (
            2 * np.pi * ((5 + 3 * labels[:, None]) * times + rng.uniform(size=(len(labels), 1)))
        )
        return [pd.Series(np.sin(each) + 0.3 * rng.normal(size=rate), times) for each in phases]

    y = np.arange(40) % 2
    assert SignatureClassifier().fit(record_sines(y, 100), y).score(record_sines(y, 150), y) >= 0.95
