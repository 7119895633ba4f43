"""The two-sample test and the bag regression, on data with the defects of recordings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import LeaveOneOut

from sksig import DistributionKernelRidge, SignatureKernel, mmd_test, sliding_windows, squared_mmd
from sksig._input import as_paths
from sksig._paths import PathScaler
from sksig.distributions._config import MMDConfig
from sksig.distributions._features_method.raw_features import RawFeatureExtractor
from sksig.distributions._samples import read_samples
from support import recorded_samples as cases

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def compute_pvalues(case, run_count, **options):
    samples = (case(np.random.default_rng(seed)) for seed in range(run_count))
    return np.array(
        [mmd_test(*pair, n_permutations=99, random_state=0, **options).pvalue for pair in samples]
    )


@pytest.mark.filterwarnings("ignore:The serial dependence")
@pytest.mark.parametrize("name", cases.TWO_SAMPLE_NULLS)
def test_nulls_are_not_rejected(name):
    assert (compute_pvalues(cases.TWO_SAMPLE_NULLS[name], 2) > 0.02).all()


@pytest.mark.parametrize("name", cases.TWO_SAMPLE_ALTERNATIVES)
def test_alternatives_are_rejected(name):
    assert (compute_pvalues(cases.TWO_SAMPLE_ALTERNATIVES[name], 1) <= 0.05).all()


@pytest.mark.parametrize("kernel", [None, RBF(10.0)])
def test_copies_count_once(kernel, rng):
    X, Y = cases.simulate_walks(rng, 20, 10), cases.simulate_walks(rng, 20, 10)
    expected = mmd_test(X, Y, path_kernel=kernel, random_state=0)
    result = mmd_test(np.repeat(X, 2, axis=0), [*Y, *Y[:5]], path_kernel=kernel, random_state=0)
    assert result.pvalue == expected.pvalue
    sources = np.r_[np.repeat(np.arange(20), 2), 20:40, 20:25]
    assert_array_equal(result.witness, expected.witness[sources])


def test_shuffled_windows_give_the_result_of_sorted_ones(rng):
    X, Y = (sliding_windows(rng.normal(size=500), 10, stride=5) for _ in range(2))
    expected, result = (mmd_test(x, Y, random_state=0) for x in (X, rng.permutation(X)))
    assert result.block_size > 1
    assert result.statistic == expected.statistic


def test_a_short_sample_is_shifted_along_a_dependent_one(rng):
    X, Y = cases.split_windows(cases.simulate_autoregression(rng, 1000, 0.9), 5, 4)
    result = mmd_test(X, Y, path_kernel=RBF(3.0), random_state=0)
    assert result.block_size == 4
    assert len(np.unique(result.null_distribution.round(10))) <= len(X) + len(Y)


@pytest.mark.parametrize("options", [{"order": 2}, {"path_kernel": SignatureKernel(tol=1e-3)}])
def test_gaps_in_one_sample_are_no_difference(options):
    case = cases.TWO_SAMPLE_NULLS["30% missing in one"]
    assert (compute_pvalues(case, 2, **options) > 0.02).all()


@pytest.mark.filterwarnings("error::UserWarning")
def test_rows_absent_from_one_index_are_no_difference(rng):
    dates = pd.date_range("2020", periods=30)
    X, Y = (
        [pd.Series(path[:, 0], dates).dropna() for path in paths]
        for paths in cases.TWO_SAMPLE_NULLS["30% missing in one"](rng)
    )
    assert mmd_test(X, Y, random_state=0).pvalue > 0.05
    assert mmd_test(X, [1.5 * path for path in Y], random_state=0).pvalue < 0.01


def test_order_two_reads_no_value_from_the_future():
    """Interpolation would put half of the outcome in the time step before it."""
    outcomes = np.tile([1.0, -1.0], 20)
    complete = np.outer(outcomes, [0, 0, 1])
    gapped, leaking = np.outer(outcomes, [0, np.nan, 1]), np.outer(outcomes, [0, 0.5, 1])
    options = {"order": 2, "unbiased": False}
    assert squared_mmd(complete, gapped, **options) < 0.01 * squared_mmd(
        complete, leaking, **options
    )


def test_filtration_features_read_no_value_from_the_future(rng):
    values = cases.simulate_walks(rng, 30, 6)
    values[:, 2] = np.nan
    gapped = as_paths(values, allow_nan=True)
    values[:, 2] = values[:, 1]
    config = MMDConfig.from_parameters(2, 1e-3, None, None, None, None, 0)
    extractor = RawFeatureExtractor.fit(gapped, PathScaler.fit(gapped), config, 8, 0)
    actual, expected = (
        np.hstack(
            [group.values for group in extractor.iterate_groups(paths) if group.spec.order > 1]
        )
        for paths in (gapped, as_paths(values))
    )
    assert_allclose(actual, expected, atol=1e-12)


def test_time_computed_in_float32_is_no_difference(rng):
    X = cases.simulate_walks(rng, 20)
    exact = cases.add_channel(X, np.arange(30)[:, None] * 0.1)
    rounded = cases.add_channel(
        X.astype("f4"), np.arange(30, dtype="f4")[:, None] * np.float32(0.1)
    )
    assert_array_equal(*(paths.points for paths in read_samples(rounded, exact, unbiased=True)))


def test_bags_may_have_missing_values(rng):
    volatilities = rng.uniform(1, 3, 40)
    bags = [cases.remove_values(rng, v * cases.simulate_walks(rng, 20, 12)) for v in volatilities]
    model = DistributionKernelRidge().fit(bags[:25], volatilities[:25])
    assert model.score(bags[25:], volatilities[25:]) > 0.7


@pytest.mark.parametrize("options", [{}, {"path_kernel": RBF(3.0)}])
def test_overlapping_bags_do_not_validate_each_other(options, rng):
    paths = cases.simulate_walks(rng, 89, 5)
    bags = [paths[start : start + 10] for start in range(80)]
    y = np.convolve(rng.normal(size=89), np.ones(10), "valid")  # unrelated to the bags
    purged, single = (
        DistributionKernelRidge(order=1, cv=cv, **options).fit(bags, y)
        for cv in ("auto", LeaveOneOut())
    )
    assert single.loo_error_ < 0.4 * y.var() < 0.7 * y.var() < purged.loo_error_
    for train, test in purged.cv_.split(bags):
        assert np.abs(np.subtract.outer(train, test)).min() >= 10


def test_bags_of_one_group_do_not_validate_each_other(rng):
    groups = rng.permutation(np.repeat(np.arange(12), 3))
    bags = [np.exp(group / 5) * cases.simulate_walks(rng, 10, 5) for group in groups]
    model = DistributionKernelRidge(order=1).fit(bags, rng.normal(size=12)[groups], groups=groups)
    for train, test in model.cv_.split(bags):
        assert not set(groups[train]) & set(groups[test])
