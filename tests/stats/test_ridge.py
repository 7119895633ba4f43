"""The shared ridge and the weighing of kernels, against refits and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from sksig._stats.folds import make_lag_intervals, make_purged_folds
from sksig._stats.kernel_weights import fit_kernel_weights
from sksig._stats.ridge import compute_cross_products, fit_on_features, fit_on_gram


@pytest.fixture
def problem(rng):
    X = rng.normal(size=(30, 8)) + 0.3
    return X, X[:, :2] + rng.normal(size=(30, 2)), rng.uniform(0.5, 2, 30)


def fit_both_forms(X, y, weights, folds=None):
    def iterate_cross_products(rows):
        for batch in np.array_split(rows, 2):
            yield compute_cross_products(X[batch], y[batch], weights[batch])

    primal = fit_on_features(iterate_cross_products, X.__getitem__, y, weights, folds)
    return fit_on_gram(X @ X.T, y, weights, None, folds), primal


@pytest.mark.parametrize("lag", [1, 6], ids=["closed form", "refit"])
def test_predictions_in_purged_folds_are_those_of_refits(problem, rng, lag):
    (X, y, weights), order = problem, rng.permutation(30)
    folds = make_purged_folds(order, [make_lag_intervals(order, lag)])
    for ridge in fit_both_forms(X, y, weights, folds):
        assert len(ridge.rows) == 30
        for fold in folds.splits:
            train = fold.get_training_rows(30)
            refit = Ridge(ridge.alpha).fit(X[train], y[train], weights[train])
            assert_allclose(ridge.held_out[fold.test], refit.predict(X[fold.test]), atol=1e-8)
            dual = fit_on_gram(X[train] @ X[train].T, y[train], weights[train], ridge.alpha)
            cross, diagonal = X[fold.test] @ X[train].T, np.square(X[fold.test]).sum(axis=1)
            expected = dual.predict_variances(cross, diagonal)
            assert_allclose(ridge.held_out_variances[fold.test], expected, rtol=0.05)


def test_many_targets_get_the_weights_of_their_inner_products(rng):
    blocks, y = rng.normal(size=(4, 20, 3)), rng.normal(size=(20, 2))
    y[:, 0] += 2 * blocks[1, :, 0]
    order = np.arange(20)
    folds = make_purged_folds(order, [make_lag_intervals(order, 1)])
    few, many = (
        fit_kernel_weights([b @ b.T for b in blocks], targets, np.ones(20), True, folds)
        for targets in (y, np.tile(y, 50))
    )
    assert_allclose(many.fractions, few.fractions, atol=1e-4)
    assert_allclose(many.held_out, np.tile(few.held_out, 50), atol=1e-4)


def test_held_out_predictions_are_those_of_refits(problem):
    X, y, weights = problem
    for ridge in fit_both_forms(*problem):
        for row in (0, 17):
            rest = np.arange(30) != row
            refit = Ridge(ridge.alpha).fit(X[rest], y[rest], weights[rest])
            assert_allclose(ridge.held_out[row], refit.predict(X[[row]])[0], atol=1e-9)


def test_both_forms_are_one_gaussian_process(problem, rng):
    (X, y, weights), new = problem, rng.normal(size=(5, 8))
    weights = weights / weights.mean()
    dual, primal = fit_both_forms(X, y, weights)
    assert dual.alpha == pytest.approx(primal.alpha)
    expected = Ridge(dual.alpha).fit(X, y, weights).predict(new)
    assert_allclose(dual.predict(new @ X.T), expected, atol=1e-9)
    assert_allclose(primal.predict(new), expected, atol=1e-9)
    cross, diagonal = new @ X.T + 1e6, (new**2).sum(axis=1)  # the constant stands for the intercept
    solved = np.linalg.solve(X @ X.T + 1e6 + np.diag(dual.alpha / weights), cross.T)
    variances = diagonal + 1e6 + dual.alpha - np.einsum("ij,ji->i", cross, solved)
    assert_allclose(dual.predict_variances(new @ X.T, diagonal), variances, rtol=1e-5)
    assert_allclose(primal.predict_variances(new), variances, rtol=1e-5)


def test_the_penalty_covers_the_error_of_an_inexact_gram(rng):
    X = rng.normal(size=(80, 3))
    errors = rng.normal(scale=1e-3, size=(80, 80))
    gram = X @ X.T + errors + errors.T
    ridge = fit_on_gram(gram[:60, :60], X[:60, :1], np.ones(60))
    assert_allclose(ridge.predict(gram[60:, :60]), X[60:, :1], atol=0.02)


def test_weight_goes_to_the_kernel_that_made_the_target(rng):
    blocks = rng.normal(size=(20, 100, 5)) * rng.uniform(0.1, 10, (20, 1, 1))
    y = blocks[7, :, :1] / blocks[7].std() + 0.1 * rng.normal(size=(100, 1))
    grams = [*(block @ block.T for block in blocks), np.ones((100, 100))]
    result = fit_kernel_weights(grams, y, np.ones(100))
    assert result.fractions[7] > 0.9
    assert result.fractions[-1] == 0
    assert np.mean((result.held_out - y) ** 2) < 0.02


def test_held_out_predictions_find_nothing_in_noise(rng):
    gains = []
    for _ in range(8):
        y, blocks = rng.normal(size=(50, 1)), rng.normal(size=(100, 50, 3))
        held_out = fit_kernel_weights(
            (block @ block.T for block in blocks), y, np.ones(50)
        ).held_out
        gains.append(1 - np.mean((held_out - y) ** 2) / y.var())
    assert np.mean(gains) < 0.05


@pytest.mark.parametrize("seed", range(6))
def test_leave_one_out_is_right_under_a_tiny_penalty(seed):
    rng = np.random.default_rng(seed)
    points, y, weights = rng.normal(size=(12, 30)), rng.normal(size=(12, 1)), rng.uniform(1, 2, 12)
    gram, expected = 1 + 1e-4 * points @ points.T, []
    for i, rest in enumerate(~np.eye(12, dtype=bool)):
        refit = fit_on_gram(gram[np.ix_(rest, rest)], y[rest], weights[rest], 1e-9)
        expected.append(refit.predict(gram[np.ix_([i], rest)])[0])
    assert_allclose(fit_on_gram(gram, y, weights, 1e-9).held_out, expected, atol=1e-5)
