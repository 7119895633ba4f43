import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, signal, stats

from sksig import fit_arma
from sksig.datasets import make_arma_series
from sksig.direction._arma import order_selection
from sksig.direction._arma.least_squares import is_invertible


def compute_reference_residuals(x, ar, ma):
    e = signal.lfilter([1], [1, *ma], np.convolve(x - x.mean(), [1, *-ar], "valid"))
    return e - e.mean()


@pytest.mark.parametrize("phi", [-0.6, 0.3, 0.618, 0.9])
def test_backward_cumulants_match_the_closed_form(phi):
    X = make_arma_series(
        1, 400_000, ar=phi, noise=lambda rng, shape: rng.exponential(size=shape), random_state=0
    )
    (fit,) = fit_arma(X, (1, 0))
    for n, cumulant in (2, 1), (3, 2), (4, 6):
        forward = stats.kstat(fit.forward_residuals, n)
        ratio = stats.kstat(fit.backward_residuals, n) / forward
        assert forward == pytest.approx(cumulant, rel=0.05)
        assert ratio == pytest.approx((-phi) ** n + (1 - phi**2) ** n / (1 - phi**n), abs=0.01)


@pytest.mark.parametrize(
    ("ar", "ma"), [([0.618], []), ([], [0.5]), ([0.7], [0.4]), ([0.9, -0.3], [-0.29, 0.5])]
)
def test_agrees_with_statsmodels(ar, ma):
    arima = pytest.importorskip("statsmodels.tsa.arima.model")
    x = 5 + 3 * make_arma_series(1, 2000, ar=ar, ma=ma, random_state=0)[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        reference = arima.ARIMA(x, order=(len(ar), 0, len(ma))).fit()
    (fit,) = fit_arma([x], (len(ar), len(ma)))
    assert_allclose([*fit.ar, *fit.ma], reference.params[1:-1], atol=0.01)
    assert fit.noise_scale**2 == pytest.approx(reference.params[-1], rel=0.01)
    assert_allclose(
        fit.forward_residuals[-1900:], reference.resid[-1900:], atol=0.05 * fit.noise_scale
    )


@pytest.mark.parametrize("order", [(2, 0), (0, 3), (2, 2), (1, 3)])
def test_minimises_the_joint_sum_of_squares(order):
    x = make_arma_series(1, 300, ar=[0.9, -0.3], ma=[-0.29, 0.5], random_state=1)[0]
    (fit,) = fit_arma([x], order)

    def compute_joint_residuals(coef):
        return np.concatenate(
            [compute_reference_residuals(z, *np.split(coef, order[:1])) for z in (x, x[::-1])]
        )

    coef = np.concatenate([fit.ar, fit.ma])
    assert_allclose(
        np.r_[fit.forward_residuals, fit.backward_residuals],
        compute_joint_residuals(coef),
        atol=1e-10,
    )
    assert_allclose(optimize.least_squares(compute_joint_residuals, coef).x, coef, atol=1e-3)


def test_criteria_find_the_order():
    X = make_arma_series(10, 3000, ar=[0.9, -0.5], ma=[0.6], random_state=0)
    assert sum(fit.order == (2, 1) for fit in fit_arma(X, criterion="bic")) >= 9
    by_aic = fit_arma(X)
    assert all(sum(fit.order) >= 3 for fit in by_aic)
    assert_allclose([fit.noise_scale for fit in by_aic], 1, atol=0.07)
    assert {fit.order for fit in fit_arma(X, max_order=(2, 0))} == {(2, 0)}


def test_iterations_per_call_do_not_change_the_fit(monkeypatch):
    X = make_arma_series(1, 200, ma=[0.5], random_state=0)
    (expected,) = fit_arma(X, (1, 2))
    monkeypatch.setattr(order_selection, "TIME_STEPS_PER_CALL", 1)
    assert_array_equal(fit_arma(X, (1, 2))[0].ma, expected.ma)


def test_ragged_batches_match_single_calls():
    X = [make_arma_series(1, n, ma=[0.4], random_state=n)[0] for n in (5, 9, 14, 5000, 300)]
    for x, fit in zip(X, fit_arma(X, max_order=(2, 2), n_jobs=2), strict=True):
        (single_fit,) = fit_arma([x], max_order=(2, 2))
        assert_array_equal(fit.forward_residuals, single_fit.forward_residuals)


@given(st.integers(0, 6), st.integers(0, 1000))
def test_invertibility_matches_the_roots(q, seed):
    ma = np.random.default_rng(seed).normal(0, 0.6, q)
    assert is_invertible(ma) == (np.abs(np.roots([1, *ma])) < 1).all()


@given(
    n=st.integers(13, 120),
    order=st.just("auto") | st.tuples(st.integers(0, 2), st.integers(0, 2)),
    scale=st.sampled_from([1e-300, 1e-5, -3.0, 1e300]),
    dtype=st.sampled_from([np.float64, np.float32, np.int16]),
)
def test_fit_is_equivariant_to_reversal_and_scaling(n, order, scale, dtype):
    x = (100 * make_arma_series(1, n, random_state=n)[0]).astype(dtype)
    fit, reversed_fit, scaled = fit_arma([x, x[::-1], x.astype(np.float64) * scale], order)
    assert is_invertible(fit.ma)
    assert_array_equal(fit.forward_residuals, reversed_fit.backward_residuals)
    assert_allclose(scaled.forward_residuals / scale, fit.forward_residuals, atol=1e-3)
    assert scaled.noise_scale / abs(scale) == pytest.approx(fit.noise_scale)


def test_a_constant_has_no_noise():
    (fit,) = fit_arma([np.full(30, 7.0)], (2, 2))
    assert fit.noise_scale == 0
    assert not np.r_[fit.ar, fit.ma, fit.forward_residuals].any()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([np.ones(20), np.ones(4)], {}, "series 1 has 4 time steps"),
        (np.ones((1, 12)), {"order": (2, 2)}, "at least 13"),
        (np.ones((1, 20, 2)), {}, "2 channels"),
        (np.ones((1, 1_000_001)), {}, "limit of 1,000,000"),
        (np.ones((1, 20)), {"order": (1, 0, 1)}, "pair"),
        (np.ones((1, 20)), {"max_order": (31, 0)}, "max_order"),
    ],
)
def test_invalid_input_raises(X, options, message):
    with pytest.raises(ValueError, match=message):
        fit_arma(X, **options)
