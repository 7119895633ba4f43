import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import recall_score

from sksig import SignatureClassifier, SignatureRegressor
from sksig._stats.calibration import fit_temperature
from tests.real_data import load_gunpoint, load_japanese_vowels


def simulate_walks(rng, volatility, n_steps=30):
    return (rng.normal(size=(len(volatility), n_steps)) * volatility[:, None]).cumsum(axis=1)


@pytest.mark.parametrize("load", [load_gunpoint, load_japanese_vowels])
def test_real_recordings(load):
    train, test = load()
    assert SignatureClassifier().fit(*train).score(*test) > 0.975


def test_probabilities_are_near_those_of_the_true_model(regime, rng):
    y = (rng.uniform(size=650) < 0.3).astype(int)
    X = simulate_walks(rng, 1 + 0.3 * y)
    model = SignatureClassifier().fit(X[:150], y[:150])
    squares = (np.diff(X[150:], prepend=0) ** 2).sum(axis=1)
    odds = 0.3 / 0.7 * 1.3**-30 * np.exp(squares * (1 - 1.3**-2) / 2)
    actual = model.predict_proba(X[150:])[:, 1]
    assert np.abs(actual - odds / (1 + odds)).mean() < 0.15
    confidence = np.maximum(actual, 1 - actual).mean()
    assert abs(confidence - model.score(X[150:], y[150:])) < 0.06


def test_exact_kernels_are_used_on_small_jobs_only(regime, rng):
    # The class is the order of two bumps, which a kernel on wide windows detects.
    y, times = np.arange(110) % 2, np.linspace(0, 1, 40)
    centers = np.sort(rng.uniform(0.1, 0.9, (110, 2, 1)), axis=1)
    bumps = np.exp(-(((times - centers) / 0.06) ** 2))
    X = (2 * y[:, None] - 1) * (bumps[:, 0] - bumps[:, 1]) + 0.3 * rng.normal(size=(110, 40))
    model = SignatureClassifier().fit(X, y)
    assert any("exact" in group.name for group in model.views_) == (regime == "exact")


def test_noise_gives_no_confidence(rng):
    X = simulate_walks(rng, np.ones(300))
    assert SignatureClassifier().fit(X[:100], np.arange(100) % 2).predict_proba(X[100:]).std() < 0.1


def test_calibration_recovers_a_known_temperature(rng):
    scores, priors = rng.normal(size=(5000, 3)), np.full(3, 1 / 3)
    labels = rng.multinomial(1, softmax(2 * scores, axis=1))
    assert fit_temperature(scores, labels, np.ones(5000), priors)[0] == pytest.approx(2, rel=0.06)


def test_class_weights_are_sample_weights_and_move_the_decision(rng):
    y = (np.arange(400) % 8 == 0).astype(int)
    X = simulate_walks(rng, 1 + 0.25 * y)
    train, test = (X[:120], y[:120]), X[120:]
    plain, balanced = (SignatureClassifier(class_weight=w).fit(*train) for w in (None, "balanced"))
    weighted = SignatureClassifier().fit(*train, sample_weight=1 + 6 * y[:120])
    assert_allclose(balanced.predict_proba(test), weighted.predict_proba(test), atol=1e-6)
    assert_allclose(balanced.decision_function(test) - plain.decision_function(test), np.log(7))
    recalls = [recall_score(y[120:], model.predict(test)) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2


def test_a_class_without_weight_is_never_predicted(rng):
    y = np.arange(30) % 3
    X = simulate_walks(rng, 2.0**y)
    model = SignatureClassifier().fit(X, y, sample_weight=y != 1)
    assert_array_equal(model.predict_proba(X)[:, 1], 0)
    with pytest.raises(ValueError, match="two classes"):
        model.fit(X, y, sample_weight=y == 1)


def test_one_example_of_each_class_is_enough(rng):
    shapes = np.sin(np.outer([1, 2, 3], np.linspace(0, 6, 40)))
    y = np.array([0] * 9 + [1, 1, 2])
    model = SignatureClassifier().fit(shapes[y], y)
    assert_array_equal(model.predict(shapes + 0.02 * rng.normal(size=shapes.shape)), [0, 1, 2])


def test_the_fit_ignores_order_copies_units_and_threads(rng):
    y = np.arange(40) % 2
    X, test = simulate_walks(rng, 1 + y), simulate_walks(rng, np.linspace(1, 2, 9))
    expected = SignatureClassifier().fit(X, y).predict_proba(test)
    order = rng.permutation(np.tile(np.arange(40), 2))
    twice = SignatureClassifier(n_jobs=2).fit(X[order], y[order])
    assert_allclose(twice.predict_proba(test), expected, atol=1e-9)
    moved = SignatureClassifier().fit(1e6 * X - 3e7, y)
    assert_allclose(moved.predict_proba(1e6 * test - 3e7), expected, atol=1e-3)


def test_targets_are_paired_by_id(rng):
    y = pd.Series(np.arange(20) % 2 + 1.0, index=[f"p{i}" for i in range(20)])
    index = pd.MultiIndex.from_product([y.index, range(30)])
    panel = pd.DataFrame({"x": simulate_walks(rng, y.to_numpy()).ravel()}, index=index)
    for model in (SignatureClassifier(), SignatureRegressor()):
        assert_allclose(
            model.fit(panel, y[::-1]).predict(panel), model.fit(panel, y).predict(panel)
        )


def test_error_bars_cover(regime, rng):
    volatility = rng.uniform(1, 3, 550)
    X, y = simulate_walks(rng, volatility), np.column_stack([volatility, 1e6 * volatility**2 + 1e9])
    model = SignatureRegressor().fit(X[:150], y[:150])
    mean, std = model.predict(X[150:], return_std=True)
    assert model.score(X[150:], y[150:]) > 0.7
    assert_allclose(np.mean(np.abs(mean - y[150:]) < 1.96 * std, axis=0), 0.94, atol=0.04)
    unlike = model.predict(50 * np.sin(X[150:]), return_std=True)[1]
    assert (np.median(unlike, axis=0) > 1.3 * np.median(std, axis=0)).all()


def test_degenerate_training_sets(rng):
    X = simulate_walks(rng, np.ones(8))
    assert_allclose(SignatureRegressor().fit(X, np.full(8, 3.0)).predict(2 * X), 3)
    assert_allclose(SignatureRegressor().fit(X[:1], [3.0]).predict(X), 3)
    mean, std = SignatureRegressor().fit(0 * X, np.arange(8.0)).predict(X, return_std=True)
    assert_allclose(mean, 3.5)
    assert np.isfinite(std).all()
    flat = SignatureClassifier().fit(0 * X, [0] * 6 + [1] * 2)
    assert_allclose(flat.predict_proba(X)[:, 1], 0.25, atol=0.01)
