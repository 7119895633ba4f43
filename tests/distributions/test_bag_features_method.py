import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sksig import DistributionKernelRidge, HigherOrderMMDKernel, SignatureKernel
from sksig._input import as_bags
from sksig.datasets import make_filtration_bags
from sksig.distributions._features_method.group_kernels import create_group_kernels
from support import bag_tasks
from support.sample_pairs import draw_increments, sum_increments

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def hurst_model():
    return DistributionKernelRidge().fit(
        *bag_tasks.make_hurst_bags(np.random.default_rng(1), 60, 20)
    )


def test_features_method_outperforms_a_ridge_on_moments(rng):
    bags, y = bag_tasks.make_bergomi_bags(rng, 90, 60)
    ours, theirs = (
        r2_score(y[60:], model.fit(bags[:60], y[:60]).predict(bags[60:]), multioutput="raw_values")
        for model in (DistributionKernelRidge(order=1), bag_tasks.make_moment_ridge())
    )
    assert (ours > theirs).all()


def test_a_bag_is_the_mean_of_its_paths_at_every_order(rng):
    bags = as_bags([sum_increments(draw_increments(rng, 2, 8, 5)) for _ in range(5)])
    fitted = DistributionKernelRidge(order=3).fit(bags, np.arange(5))._regression.bags.training
    assert {group.spec.order for group in fitted.groups} == {1, 2, 3}
    whole, first, rest = fitted.compute_means(
        [bags[0], bags[0].take([0]), bags[0].take(range(1, 8))], 1, 0
    )
    assert_allclose(8 * whole, first + 7 * rest, atol=1e-7)


def test_each_target_selects_its_feature_groups_and_orders(rng):
    bags, y = bag_tasks.make_hint_bags(rng, 70, 60, 0.005)
    volatility = rng.uniform(1, 2, 70)
    bags, targets = bags * volatility[:, None, None, None], np.column_stack([y, volatility])
    first, second = (DistributionKernelRidge(order=k).fit(bags[:50], targets[:50]) for k in (1, 2))
    assert "order 2: step 4 and its future" in dict(second.views_[0])
    assert second.views_[1] == [("all views of order 1", pytest.approx(1))]
    before, after = first.predict(bags[50:]), second.predict(bags[50:])
    assert r2_score(y[50:], before[:, 0]) < 0.3 < 0.7 < r2_score(y[50:], after[:, 0])
    assert_allclose(before[:, 1], after[:, 1], rtol=1e-6)


@pytest.mark.parametrize("hint", [0.3, 0.005])
def test_the_filtration_is_read_at_any_size_of_hint(hint):
    bags, y = make_filtration_bags(70, hint=hint, random_state=0)
    products = (bags[:, :, 1, 0] * bags[:, :, 2, 0]).mean(axis=1) / hint
    assert abs(np.mean(products - y)) < 0.03
    assert DistributionKernelRidge().fit(bags[:40], y[:40]).score(bags[40:], y[40:]) > 0.8


def test_bag_size_does_not_leak(rng):
    y = np.arange(180) % 2
    bags = [sum_increments(draw_increments(rng, 1, 10 + 30 * label, 5)) for label in y]
    ridge = DistributionKernelRidge().fit(bags[:60], y[:60])
    classifier = make_pipeline(HigherOrderMMDKernel(), SVC(kernel="precomputed"))
    assert np.mean((ridge.predict(bags[60:]) > 0.5) == y[60:]) <= 0.65
    assert classifier.fit(bags[:60], y[:60]).score(bags[60:], y[60:]) <= 0.65


@pytest.mark.parametrize(("n_paths", "min_r2"), [(3, 0.7), (20, 0.93), (60, 0.96)])
def test_intervals_cover_at_every_size_of_bag(hurst_model, n_paths, min_r2, rng):
    bags, y = bag_tasks.make_hurst_bags(rng, 100, n_paths)
    predicted, std = hurst_model.predict(bags, return_std=True)
    assert r2_score(y, predicted) > min_r2
    assert np.mean(np.abs(predicted - y) < 1.96 * std) >= 0.87
    assert std.mean() < 2 * np.sqrt(np.mean((predicted - y) ** 2))


@pytest.mark.parametrize("kernel", [None, SignatureKernel()])
def test_intervals_widen_for_an_outlier_bag(kernel, rng):
    bags, y = bag_tasks.make_hurst_bags(rng, 26, 20)
    model = DistributionKernelRidge(order=1, path_kernel=kernel).fit(bags[:20], y[:20])
    stds = model.predict([*bags[20:], bags[0] + np.linspace(0, 6, 10)[:, None]], True)[1]
    assert stds[-1] > 1.3 * stds[:-1].max()


def test_gradients_match_finite_differences(hurst_model, rng):
    fitted, coefficients = hurst_model._regression.bags.training, rng.normal(size=60)
    direction = 1e-6 * rng.normal(size=fitted.means.shape[1])
    for kernel in create_group_kernels(fitted, None)[0]:
        displacement = kernel.compute_points(fitted.means[:1] + direction) - kernel.compute_points(
            fitted.means[:1]
        )
        ends = kernel.compute_gram(
            kernel.training_points[:1] + np.vstack([displacement, -displacement]),
            kernel.training_points,
        )
        gradient = kernel.compute_gradients(coefficients, np.array([0]))[0]
        expected = gradient @ (direction[kernel.group.columns] @ kernel.group.whitener)
        assert_allclose((ends[0] - ends[1]) @ coefficients / 2, expected, rtol=1e-5)


def test_targets_are_paired_by_id_and_threads_change_nothing(rng):
    bags, y = bag_tasks.make_hurst_bags(rng, 12, 90)
    ids = list("lkjihgfedcba")
    index = pd.MultiIndex.from_product([ids, range(90), range(10)])
    panel, target = pd.DataFrame(np.ravel(bags), index), pd.Series(y, ids).sort_index()
    model = DistributionKernelRidge(order=1, n_jobs=2).fit(panel, target)
    assert_array_equal(
        model.predict(bags), DistributionKernelRidge(order=1).fit(bags, y).predict(bags)
    )
    assert model.score(panel, target) > 0.9


def test_bags_of_single_points(rng):
    y = rng.uniform(1, 3, 30)
    bags = y[:, None, None, None] * rng.normal(size=(30, 60, 1, 1))
    assert DistributionKernelRidge().fit(bags[:20], y[:20]).score(bags[20:], y[20:]) > 0.7
    with pytest.raises(ValueError, match="only one point"):
        DistributionKernelRidge(path_kernel=SignatureKernel()).fit(bags, y)
