import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sksig._stats.folds import make_group_folds
from sksig._stats.forest import Forest, fit_stacking_weight, predict_held_out_by_forest


def test_a_forest_learns_an_interaction_on_any_number_of_threads(rng):
    X = rng.uniform(-1, 1, (400, 2)).astype(np.float32)
    y = np.sign(X[:, :1] * X[:, 1:]).astype(np.float64)
    serial, parallel = (
        Forest.fit(X[:200], y[:200], np.ones(200), 0, n_jobs, 20).predict(X[200:])
        for n_jobs in (1, 2)
    )
    assert np.mean(np.sign(serial) == y[200:]) > 0.9
    assert_array_equal(parallel, serial)


def test_held_out_predictions_do_not_see_their_group(rng):
    groups = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 5)).astype(np.float32)[groups], rng.normal(size=(60, 1))[groups]
    grouped, ungrouped = (
        np.mean((predict_held_out_by_forest(X, y, np.ones(240), folds, 0, 1) - y) ** 2) / y.var()
        for folds in (make_group_folds(groups, y), None)
    )
    assert grouped > 0.8 > 0.1 > ungrouped


def test_the_stacking_weight_is_that_of_inverse_variances(rng):
    y, first, second = rng.normal(size=(3, 4000, 1))
    weight = fit_stacking_weight(y + first, y + 2 * second, y, np.ones(4000), np.arange(4000))
    assert weight == pytest.approx(0.2, abs=0.02)
