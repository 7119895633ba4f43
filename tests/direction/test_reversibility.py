"""The test of reversibility. The benchmarks run the same studies at full size."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sksig import reversibility_test, sliding_windows
from sksig.datasets import make_arma_series, make_logistic_series
from support import recorded_samples as cases
from tests.direction.simulations import (
    REVERSIBLE_PROCESSES,
    load_ecg,
    load_returns,
    load_sunspots,
    simulate_reversible,
)


def run_test(X, **options):
    return reversibility_test(X, random_state=0, **options)


def compute_rejection_rate(X):
    pvalues = [reversibility_test([x], random_state=seed).pvalue for seed, x in enumerate(X)]
    return np.mean(np.array(pvalues) <= 0.05)


def test_type_i_error_on_reversible_series():
    rng = np.random.RandomState(0)
    rates = [
        compute_rejection_rate(simulate_reversible(name, (15, 300), rng))
        for name in REVERSIBLE_PROCESSES
    ]
    assert np.mean(rates) <= 0.07


def test_type_i_error_on_independent_series(rng):
    # Each is as likely as its reversal, but none is stationary.
    X = rng.exponential(size=(100, 40, 8)).cumsum(axis=2)
    X = np.where(rng.random((100, 40, 1)) < 0.5, X, X[..., ::-1])
    assert np.mean([run_test(series).pvalue <= 0.1 for series in X]) <= 0.16


@pytest.mark.parametrize("load", [load_ecg, load_sunspots, load_returns])
def test_real_series_are_irreversible(load):
    assert run_test(load()).pvalue < 0.01


def test_a_lag_between_reversible_channels_is_detected():
    (x,) = make_arma_series(1, 601, power=1, random_state=0)
    assert run_test(x).pvalue > 0.05
    assert run_test([np.column_stack([x[1:], x[:-1]])]).pvalue == 0.001


def test_a_drift_is_detected_by_the_net_change(rng):
    result = run_test(rng.normal(0.2, size=(300, 10)).cumsum(axis=1))
    assert result.pvalue == 0.001
    assert result.views["net change"] > 5
    assert list(result.views.values()) == sorted(result.views.values(), reverse=True)


def test_result_is_invariant_to_input_form_scale_and_n_jobs():
    (x,) = make_arma_series(1, 320, power=1.5, random_state=0)
    expected = run_test(x)
    dated = pd.Series(x, pd.date_range("2020", periods=320))
    for form in [x], x.tolist(), dated, dated[::-1], np.exp(x):
        assert_array_equal(run_test(form).null_distribution, expected.null_distribution)
    assert run_test(x, n_jobs=2).statistic == expected.statistic
    assert expected.pvalue == (1 + np.sum(expected.null_distribution >= expected.statistic)) / 1000


def test_ragged_series():
    X = [x[: 20 + 9 * i] for i, x in enumerate(make_logistic_series(12, 120, random_state=0))]
    assert run_test([*X, X[0][:1]]).pvalue == 0.001


@pytest.mark.filterwarnings("error")
def test_constant_series_has_pvalue_one():
    assert run_test(np.full(200, 0.1)).pvalue == 1


def test_a_cycle_has_no_direction(rng):
    # An integer period would repeat a few values, in an order that does have a direction.
    X = [
        np.sin(2 * np.pi * (np.arange(640) / period + rng.random())) + rng.normal(0, 0.05, 640)
        for period in (4.13, 8.1, 16.2, 31.3, 96.7) * 8
    ]
    assert compute_rejection_rate(X) <= 0.1


@pytest.mark.parametrize("stride", [1, 20])
def test_overlapping_windows_give_the_result_of_their_recording(stride, rng):
    x = cases.simulate_autoregression(rng, 400, 0.7)
    windows = rng.permutation(sliding_windows(x, 40, stride=stride))
    assert run_test(windows).statistic == run_test([x]).statistic


def test_copies_count_once(rng):
    X = cases.simulate_paths(rng, 20)
    assert run_test(np.concatenate([X, X[::-1]])).statistic == run_test(X).statistic


def test_too_few_blocks_give_a_reason(rng):
    x = pd.Series(rng.normal(size=100), pd.date_range("2020", periods=100))
    windows = [window.ewm(span=30).mean() for window in sliding_windows(x, 30, stride=2)]
    with pytest.warns(UserWarning, match="nearly independent blocks") as caught:
        result = run_test(windows)
    assert np.isnan(result.pvalue)
    assert (caught[0].filename, str(caught[0].message)) == (__file__, result.reason)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.arange(50.0), {}, "too few"),
        (np.ones((500, 1)), {}, r"\[X\]"),
        (np.ones((500, 3)), {}, r"ambiguous.*\[X\].*X\.T"),
        (np.r_[np.ones(200), np.inf], {}, "infinity"),
        (np.ones(200), {"n_permutations": 0}, "n_permutations"),
        (np.ones(200), {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_input_raises(X, options, message):
    with pytest.raises(ValueError, match=message):
        reversibility_test(X, **options)
