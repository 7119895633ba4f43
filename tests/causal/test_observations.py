"""Missing values, stale values, copies and overlapping windows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sksig import HSCICTest, KPCSkeleton, LocalIndependenceGraph, SignatureKernel, sliding_windows
from sksig._input import as_paths
from sksig._paths import mark_stale_values
from sksig.causal._gcm.design import list_channels
from support.causal import recordings
from support.causal.held_out import simulate_ar1, simulate_fork


def test_no_feature_reads_a_later_observation(rng):
    values = rng.normal(size=60)
    values[[20, 21, 22]] = np.nan
    swapped = values.copy()
    swapped[[23, 40]] = values[[40, 23]]
    first, second = (
        list_channels(as_paths([each], allow_nan=True))[0] for each in (values, swapped)
    )
    assert first.level[:23] == pytest.approx(second.level[:23])
    assert not first.increment[20:23].any()
    assert not first.innovation[20:23].any()


def test_a_value_after_a_gap_does_not_reverse_an_edge(rng):
    x = rng.normal(size=1501).cumsum()
    X = np.column_stack([x[1:], x[:-1] + 0.3 * rng.normal(size=1500)])
    X[rng.random(1500) < 0.3, 1] = np.nan
    assert LocalIndependenceGraph().fit(X).lags_.tolist() == [[0, 1], [0, 0]]


def test_filled_and_missing_weekends_give_the_result_of_the_observed_days(rng):
    prices = recordings.split_columns(recordings.simulate_prices(rng, 400), "B")
    expected = HSCICTest().fit(*prices).statistic_
    daily = [series.asfreq("D") for series in prices]
    for fill in pd.Series.copy, pd.Series.ffill, pd.Series.interpolate:
        assert HSCICTest().fit(*map(fill, daily)).statistic_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_linear_interpolation_is_stale(dtype, rng):
    series = pd.Series(100 + rng.normal(size=300).cumsum())
    observed = rng.random(300) < 0.6
    observed[[0, -1]] = True
    paths = as_paths([series.where(observed).interpolate().astype(dtype)])
    assert_array_equal(mark_stale_values(paths).observed[:, 0], observed)


def test_too_few_observations_between_fills_are_not_tested(rng):
    x, y = recordings.fill_to_days(recordings.split_columns(rng.normal(size=(2, 8)), "MS"))
    test = HSCICTest().fit(x, y)
    assert np.isnan(test.pvalue_)
    assert "fewer than 10 observations" in test.reason_


def test_a_fork_with_missing_values_is_recovered(rng):
    Z = simulate_ar1(rng)
    X = np.stack(recordings.remove_values(simulate_fork(0.5 * Z, Z, rng), rng), axis=1)
    X[3, 1] = np.nan
    for estimator in LocalIndependenceGraph(), KPCSkeleton():
        adjacency = estimator.fit(X).adjacency_matrix_
        assert adjacency[2, :2].all()
        assert not adjacency[:2, :2].any()


def test_missing_scalars_are_left_out(rng):
    pvalues = []
    for z, u, v in rng.normal(size=(20, 3, 300)):
        x, y, z = recordings.remove_values([2 * z + u, 2 * z + v, z], rng)
        pvalues.append(HSCICTest().fit(x[:, None], y, z).pvalue_)
    assert np.mean(pvalues) > 0.35
    assert HSCICTest().fit(x[:, None], y).pvalue_ < 1e-4


@pytest.mark.parametrize("path_kernel", [None, SignatureKernel()])
def test_copies_give_the_result_of_the_distinct_samples(path_kernel, rng):
    X, Y = simulate_ar1(rng, (30, 10)), simulate_ar1(rng, (30, 10))
    copies, test = np.r_[:30, rng.integers(30, size=40)], HSCICTest(path_kernel=path_kernel)
    for y in Y, Y[:, 0]:
        assert test.fit(X[copies], y[copies]).statistic_ == test.fit(X, y).statistic_


def test_shuffled_windows_of_two_recordings_give_the_result_of_the_recordings(rng):
    series = simulate_ar1(rng, (2, 200, 2))
    windows = np.concatenate([sliding_windows(each, 20, stride=5) for each in series])
    windows = windows[np.r_[0, 1 + rng.permutation(len(windows) - 1)]]
    expected = HSCICTest().fit(series[..., 0], series[..., 1]).statistic_
    assert HSCICTest().fit(windows[..., 0], windows[..., 1]).statistic_ == pytest.approx(expected)


def test_overlapping_windows_are_not_independent_samples_beside_a_scalar(rng):
    pvalues = []
    for series in simulate_ar1(rng, (2 * 8, 309)).reshape(8, 2, 309, 1):
        X, Y = (sliding_windows(each, 10, stride=1) for each in series)
        pvalues.append(HSCICTest().fit(X, Y.mean(axis=(1, 2))).pvalue_)
    assert np.mean(pvalues) > 0.3
    assert HSCICTest().fit(X, X.mean(axis=(1, 2))).pvalue_ < 0.05
    assert "overlapping" in HSCICTest().fit(X[:30], Y[:30].mean(axis=(1, 2))).reason_
