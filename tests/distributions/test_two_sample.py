import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.gaussian_process.kernels import RBF

from sksig import SignatureFeatures, SignatureKernel, mmd_test, squared_mmd
from sksig._input import as_paths
from sksig.datasets import make_filtration_paths
from sksig.distributions._features_method.moments import MomentFeatures
from sksig.distributions._permutation import DenseGram, FeatureGrams, choose_blocks, compute_witness
from sksig.distributions._permutation.grams import compute_split_statistics
from sksig.distributions._samples import match_sampling_rates
from support import sample_pairs as cases
from support.sample_pairs import draw_increments, sum_increments

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@settings(max_examples=25)
@given(st.integers(0, 2**16), st.integers(2, 9), st.integers(2, 9), st.integers(1, 30))
def test_features_and_grams_give_the_textbook_statistics(seed, m, n, width):
    points = np.random.default_rng(seed).normal(size=(m + n, width))
    x, y, in_x = points[:m], points[m:], np.repeat([[1.0, 0.0]], [m, n], axis=1)
    own = sum((np.sum(a @ a.T) - np.sum(a * a)) / len(a) / (len(a) - 1) for a in (x, y))
    forms = (
        FeatureGrams(points.copy()).subtract_mean(),
        DenseGram(points @ points.T).subtract_mean(),
    )
    for gram in forms:
        result = compute_split_statistics(gram, gram.compute_diagonal(), in_x, False)
        assert_allclose(result, own - 2 * np.mean(x @ y.T), atol=1e-10)
    assert_allclose(*(compute_witness(gram, m) for gram in forms), atol=1e-10)
    features = [gram.compute_features(slice(None)) for gram in forms]
    assert_allclose(*(rows @ rows.T for rows in features), atol=1e-6)
    edges = np.array([0, 1, m, m + n])
    assert_allclose(*(gram.average_blocks(edges).compute_diagonal() for gram in forms), atol=1e-10)

    single, t = (
        FeatureGrams(points[:, :1].copy()).subtract_mean(),
        stats.ttest_ind(x, y, equal_var=False),
    )
    ratio = compute_split_statistics(single, single.compute_diagonal(), in_x, True)
    assert_allclose(ratio, t.statistic[0] ** 2 / (t.statistic[0] ** 2 + m + n - 2), atol=1e-10)


def test_moments_match_plain_loops_on_ragged_paths(rng):
    paths = as_paths([rng.normal(size=(n, 1)).cumsum(axis=0) for n in (30, 1, 7, 2)])
    moments = MomentFeatures.fit(paths)
    result = moments.compute_features(paths)
    for index, path in enumerate(paths):
        steps = moments.scaler.transform(np.diff(path, axis=0))[:, 0]
        sizes = np.abs(steps) - moments.mean_magnitude
        expected = [
            sum(steps[max(t - memory, 0) : t].sum() * size for t, size in enumerate(sizes))
            for memory in (1, 4, 16)
        ]
        assert_allclose(result["step sizes after steps"][index] * len(path), expected, atol=1e-12)
        assert_allclose(result["total move"][index], path[-1] - path[0], atol=1e-12)


@pytest.mark.parametrize(
    ("case", "view"),
    [
        ("Volatility x 1.1", "products of steps at lag 0"),
        ("One channel leads, 0.15", "products of steps at lag 1"),
        ("GARCH(1, 1), 0.15 and 0.8", "step sizes after step sizes"),
        ("Drift of 0.6", "total move"),
        ("Variance from 0.7 to 1.3", "trend of the products of steps"),
        ("Student(5) steps", "single steps"),
    ],
)
def test_the_largest_z_scores_name_the_difference(case, view, rng):
    X, Y = np.concatenate([cases.ALTERNATIVES[case](rng) for _ in range(3)], axis=1)
    result = mmd_test(X, Y, n_permutations=199, random_state=0, block_size=1)
    assert result.pvalue <= 0.01
    assert view in list(result.views)[:3]
    assert list(result.views.values()) == sorted(result.views.values(), reverse=True)


def test_the_result_depends_on_no_units_and_no_threads(rng):
    X, Y = (
        sum_increments(draw_increments(rng, 2, 700, 4)),
        sum_increments(draw_increments(rng, 2, 600, 4)),
    )
    one = mmd_test(X, Y, order=2, random_state=0)
    two = mmd_test(X, Y, order=2, random_state=0, n_jobs=2)
    assert_array_equal(one.null_distribution, two.null_distribution)
    moved = mmd_test(X * [1e6, 1e-3] + 7, Y * [1e6, 1e-3] + 7, order=2, random_state=0)
    assert_allclose(moved.statistic, one.statistic, atol=0.01)
    assert one.pvalue == (1 + np.sum(one.null_distribution >= one.statistic)) / 1000


@pytest.mark.parametrize("order", [1, 3])
def test_every_split_is_treated_as_the_observed_one(order, rng):
    """That is what makes the test exact. Paths of two a side split in three ways."""
    paths = sum_increments(draw_increments(rng, 1, 4, 6))
    splits = [[0, 1, 2, 3], [0, 2, 1, 3], [3, 0, 2, 1]]
    results = [mmd_test(*np.split(paths[s], 2), order=order, random_state=0) for s in splits]
    assert_allclose(sorted(result.pvalue for result in results), [1 / 3, 2 / 3, 1], atol=0.06)


@pytest.mark.parametrize("kernel", [None, SignatureKernel(), SignatureFeatures(random_state=0)])
def test_the_witness_finds_the_outliers(kernel, rng):
    X, Y = (
        sum_increments(draw_increments(rng, 1, 50, 10)),
        sum_increments(draw_increments(rng, 1, 50, 10)),
    )
    outliers = rng.permutation(50)[:20]
    Y[outliers] += np.linspace(0, 5, 11)[:, None]
    witness = mmd_test(X, Y, path_kernel=kernel, n_permutations=99, random_state=0).witness
    assert np.isin(np.argsort(witness)[:15] - 50, outliers).all()
    assert witness[:50].mean() > 0 > witness[50:].mean()


def test_a_kernel_of_features_needs_no_gram(rng):
    X, Y = (
        sum_increments(draw_increments(rng, 1, 9, 5)),
        sum_increments(draw_increments(rng, 1, 7, 5)),
    )
    options = {"path_kernel": SignatureFeatures(50, random_state=0)}
    assert_allclose(mmd_test(X, Y, **options).statistic, squared_mmd(X, Y, **options), atol=1e-9)


def test_order_two_finds_a_small_increment_in_a_long_path(rng):
    steps = rng.normal(size=(2, 60, 12))
    steps[..., 5] = 1e-3 * np.sign(steps[..., 5])
    steps[1, :, 5] = 1e-3 * np.sign(steps[1, :, 6:].sum(axis=1))
    X, Y = map(sum_increments, steps)
    result = mmd_test(X, Y, order=2, random_state=0)
    assert result.pvalue < 0.01 < mmd_test(X, Y, random_state=0).pvalue
    assert next(iter(result.views)) == "order 2: step 6 and its future"
    assert mmd_test(*make_filtration_paths(random_state=0), order=2, random_state=0).pvalue < 0.01


def test_paths_of_one_point(rng):
    values = rng.normal(size=(50, 1))
    assert mmd_test(values, values + 100, random_state=0).pvalue == 0.001
    for function, kernel in (mmd_test, SignatureKernel()), (squared_mmd, None):
        with pytest.raises(ValueError, match="only one point"):
            function(values, values + 100, path_kernel=kernel)


@pytest.mark.parametrize("kernel", [None, RBF(3.0)])
def test_overlapping_windows_control_the_type_i_error(kernel, rng):
    options = {"path_kernel": kernel, "n_permutations": 99, "random_state": 0}
    pairs = [cases.DEPENDENT_NULLS["Stride 5"](rng) for _ in range(12)]
    blocks = [mmd_test(*pair, **options) for pair in pairs]
    singles = [mmd_test(*pair, block_size=1, **options) for pair in pairs]
    assert all(10 <= result.block_size <= 20 for result in blocks)
    assert sum(r.pvalue <= 0.05 for r in blocks) <= 2 < sum(r.pvalue <= 0.05 for r in singles)
    X, Y = pairs[0]
    assert mmd_test(X, 3 * Y, **options).pvalue <= 0.05


def test_block_size_exceeds_the_dependence_lag(rng):
    def estimate_block_size(width):
        sums = np.lib.stride_tricks.sliding_window_view(rng.normal(size=(3000, 4)), width, 0)
        return choose_blocks({"": FeatureGrams(sums.sum(axis=2)[:2000])}, 1000, 1000, None).size

    assert sum(estimate_block_size(1) > 1 for _ in range(100)) <= 10
    assert 50 <= estimate_block_size(20) <= 150


@pytest.mark.parametrize("order", [1, 2])
def test_the_kernel_method_permutes_whole_blocks(order, rng):
    X, Y = (
        sum_increments(draw_increments(rng, 1, 8, 3)),
        sum_increments(draw_increments(rng, 1, 9, 3)),
    )
    options = {"order": order, "path_kernel": SignatureKernel(), "random_state": 0}
    result = mmd_test(X, Y, block_size=2, n_permutations=150, **options)
    assert result.block_size == 2
    assert 20 < len(np.unique(result.null_distribution.round(6))) <= 35  # 8 blocks, in two halves


def test_too_few_blocks_warns_and_never_rejects(rng):
    X, Y = cases.DEPENDENT_NULLS["Stride 1"](rng)
    for options in {}, {"block_size": 40}, {"path_kernel": SignatureKernel()}:
        with pytest.warns(UserWarning, match="too few blocks") as caught:
            result = mmd_test(X, 1.5 * Y, **options)
        assert caught[0].filename == __file__
        assert np.isnan(result.pvalue)
        assert (result.reason, result.views) == (str(caught[0].message), {})
        assert result.witness.shape == (200,)
    for bad in 0, 2.5, "none", None:
        with pytest.raises(ValueError, match="block_size"):
            mmd_test(X, Y, block_size=bad)


def test_windows_that_keep_their_level_are_tested_on_their_increments(rng):
    X, Y = rng.normal(size=(2, 2000)).cumsum(axis=1).reshape(2, 100, 20)
    with pytest.warns(UserWarning, match="left out: single values"):
        same, other = (mmd_test(X, factor * Y + 500, random_state=0) for factor in (1, 1.3))
    assert other.pvalue < 0.01 < same.pvalue
    assert "single values" not in same.views


def make_timestamped_paths(rng, n_paths, times, volatility=1.0):
    steps = np.sqrt(np.diff(times, prepend=times[0])) * rng.normal(size=(n_paths, len(times)))
    return [pd.Series(volatility * path, times) for path in steps.cumsum(axis=1)]


@pytest.mark.parametrize(
    ("coarse", "fine", "n_points"),
    [
        (np.linspace(0, 1, 11), np.linspace(0, 1, 41), 11),
        (np.linspace(0, 2, 31), np.linspace(5, 7, 51), 11),
        (np.arange(0, 1, 0.05), np.arange(0, 1, 0.01), 20),
        (np.linspace(0, 1, 12) ** 2, np.linspace(0, 1, 200), 12),
    ],
)
def test_two_rates_are_compared_on_a_common_grid(coarse, fine, n_points, rng):
    X, Y = make_timestamped_paths(rng, 80, fine), make_timestamped_paths(rng, 60, coarse)
    x, y = match_sampling_rates(as_paths(X), as_paths(Y))
    assert (len(x), len(y), {*x.lengths, *y.lengths}) == (80, 60, {n_points})
    assert mmd_test(X, Y, random_state=0).pvalue > 0.01
    assert mmd_test(X, make_timestamped_paths(rng, 60, coarse, 1.4), random_state=0).pvalue < 0.01


def test_dated_and_undated_samples_are_paired_by_time_index(rng):
    X, Y = (
        sum_increments(draw_increments(rng, 1, 40, 19)),
        sum_increments(draw_increments(rng, 1, 40, 19)),
    )
    days = np.split(pd.bdate_range("2020-01-01", periods=800).to_numpy(), 40)
    dated = [pd.DataFrame(path, index) for path, index in zip(X, days, strict=True)]
    assert mmd_test(dated, Y, random_state=0).statistic == mmd_test(X, Y, random_state=0).statistic


def test_different_lengths_warn(rng):
    X, Y = (
        sum_increments(draw_increments(rng, 1, 20, 10)),
        sum_increments(draw_increments(rng, 1, 20, 11)),
    )
    for form in np.asarray, lambda paths: [pd.DataFrame(path) for path in paths]:
        with pytest.warns(UserWarning, match="differ in length, with medians of 11 and 12"):
            assert "number of points" in list(mmd_test(form(X), form(Y)).views)[:3]
    mmd_test(*cases.INDEPENDENT_NULLS["Ragged, 2 channels, 20 a side"](rng), random_state=0)
