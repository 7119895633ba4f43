"""The estimate of serial dependence, on rows whose dependence is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from sksig._stats.serial_dependence import (
    compute_gram_features,
    estimate_dependence_lag,
    estimate_dependence_lags,
    estimate_variance_inflation,
)


def estimate_lags(make_rows, run_count=40):
    rngs = map(np.random.default_rng, range(run_count))
    return np.array([estimate_dependence_lag(make_rows(rng)) for rng in rngs])


@pytest.mark.parametrize("shape", [(100,), (100, 5), (40, 300)])
def test_independent_rows_have_lag_zero(shape):
    assert np.mean(estimate_lags(lambda rng: rng.normal(size=shape)) == 0) >= 0.95


@pytest.mark.parametrize("order", [1, 4])
def test_moving_average_has_its_order_as_lag(order):
    weights = np.ones(order + 1)
    lags = estimate_lags(lambda rng: lfilter(weights, 1, rng.normal(size=(1000, 4)), axis=0))
    assert np.median(lags) == order


@pytest.mark.parametrize("noise", [0, 1])
def test_random_walk_is_persistent(noise):
    lags = estimate_lags(lambda rng: rng.normal(size=200).cumsum() + noise * rng.normal(size=200))
    assert np.mean(lags >= 5) >= 0.9


@pytest.mark.parametrize("counts", [(80, 20), (40, 20, 40), (25, 25, 25, 25, 25)])
def test_regimes_are_not_persistent(counts):
    means = np.repeat(6 * np.eye(5)[: len(counts)], counts, axis=0)
    assert np.mean(estimate_lags(lambda rng: means + rng.normal(size=means.shape)) == 0) >= 0.9


def test_dependence_within_regimes_is_detected():
    means = np.repeat([0, 20], 300)
    assert (
        np.median(estimate_lags(lambda rng: means + lfilter([1, 1], 1, rng.normal(size=600)))) == 1
    )


def test_change_point_of_one_group_applies_to_all():
    noise = np.random.default_rng(0).normal(size=(2, 200, 1))
    regime = np.repeat([0, 1], 100)[:, None]
    assert estimate_dependence_lag(noise[0] + 1.5 * regime) > 0
    assert not estimate_dependence_lags([noise[0] + 1.5 * regime, noise[1] + 10 * regime]).any()


def test_strata_remove_many_small_classes():
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(50), 4)
    rows = rng.normal(size=(50, 6))[classes] + rng.normal(size=(200, 6))
    assert estimate_dependence_lag(rows) > 0
    assert estimate_dependence_lag(rows, strata=classes) == 0


@pytest.mark.parametrize("rows", [np.full((50, 2), 0.1), np.zeros((50, 0)), np.arange(2.0)])
def test_degenerate_rows_have_lag_zero(rows):
    assert estimate_dependence_lag(rows) == 0


def test_gram_features_reproduce_a_gram_of_low_rank():
    rows = np.random.default_rng(0).normal(size=(300, 7))
    features = compute_gram_features(rows @ rows.T)
    np.testing.assert_allclose(features @ features.T, rows @ rows.T, atol=1e-8)


@pytest.mark.parametrize("coefficient", [0.0, 0.5, -0.7, 0.9])
def test_variance_inflation_of_an_autoregression(coefficient):
    values = lfilter([1], [1, -coefficient], np.random.default_rng(0).normal(size=50_000))
    expected = (1 + coefficient**2) / (1 - coefficient**2)
    assert estimate_variance_inflation(values) == pytest.approx(expected, rel=0.1)
