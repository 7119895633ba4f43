"""The branches that only large inputs reach. Most tests lower the threshold to stay quick."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksig import DistributionKernelRidge, HigherOrderMMDKernel
from sksig.distributions._features_method import group_ridge, path_features
from sksig.distributions._kernel_method import gaussian_ridge, landmarks, pairwise


def make_volatility_bags(rng, n_bags, n_paths):
    y = rng.uniform(0.5, 3, n_bags)
    return y[:, None, None, None] * rng.normal(size=(n_bags, n_paths, 4, 1)).cumsum(axis=2), y


def test_sigma_is_tuned_on_a_subsample_and_the_ridge_fits_all_bags(rng, monkeypatch):
    points = rng.normal(size=60)
    squared_mmds, y = np.subtract.outer(points, points) ** 2, np.sin(2 * points)

    def fit_model(indices, **options):
        model = DistributionKernelRidge(0.01, path_kernel="precomputed", **options)
        return model.fit(squared_mmds[np.ix_(indices, indices)], y[indices])

    full_sigma = fit_model(np.arange(60)).sigma_
    monkeypatch.setattr(gaussian_ridge, "_MAX_TUNING_BAGS", 20)
    model = fit_model(np.arange(60))
    assert model.sigma_ == pytest.approx(fit_model(model.support_[:20]).sigma_)
    assert model.sigma_ != pytest.approx(full_sigma)
    assert_allclose(model.dual_coef_, fit_model(np.arange(60), sigma=model.sigma_).dual_coef_)


def test_selection_on_a_subsample_keeps_the_error_estimates_calibrated(rng, monkeypatch):
    monkeypatch.setattr(group_ridge, "_MAX_SELECTION_BAGS", 30)
    monkeypatch.setattr(group_ridge, "_MAX_GRADIENT_BAGS", 30)
    bags, y = make_volatility_bags(rng, 200, 15)
    model = DistributionKernelRidge(order=1).fit(bags[:100], y[:100])
    predicted, std = model.predict(bags[100:], return_std=True)
    test_error = np.mean((predicted - y[100:]) ** 2)
    assert model.dual_coef_.shape == (100,)
    assert test_error < 0.2 * y.var()
    assert 0.5 < model.loo_error_ / test_error < 2
    assert 0.5 < np.mean(std**2) / test_error < 2


@pytest.mark.parametrize(
    ("module", "threshold", "options"),
    [
        (pairwise, "_MAX_EMBEDDING_BYTES", {"method": "kernel"}),
        (pairwise, "_EXACT_BATCH_PATHS", {"method": "kernel"}),
        (pairwise, "_LANDMARK_BATCH_PATHS", {"method": "kernel", "n_components": 8}),
        (landmarks, "_SOURCE_BATCH_PATHS", {"method": "kernel", "n_components": 8}),
        (path_features, "_MAX_BATCH_PATHS", {"method": "features"}),
    ],
)
def test_batching_does_not_change_the_distances(module, threshold, options, rng, monkeypatch):
    bags, _ = make_volatility_bags(rng, 8, 11)
    model = HigherOrderMMDKernel(random_state=0, **options)
    expected = model.fit(bags[:4]).squared_mmds(bags)
    monkeypatch.setattr(module, threshold, 16)
    assert_allclose(model.fit(bags[:4]).squared_mmds(bags), expected, rtol=1e-3)


def test_source_bags_grow_until_they_hold_all_landmarks(rng, monkeypatch):
    monkeypatch.setattr(landmarks, "_SOURCE_BAG_PATHS", 2)
    monkeypatch.setattr(landmarks, "_MIN_SOURCE_BAGS", 1)
    bags, _ = make_volatility_bags(rng, 3, 7)
    exact, approximate = (
        HigherOrderMMDKernel(method="kernel", n_components=n_components, random_state=0).fit(bags)
        for n_components in (None, 21)
    )
    assert_allclose(approximate.squared_mmds(bags), exact.squared_mmds(bags), atol=1e-5)
