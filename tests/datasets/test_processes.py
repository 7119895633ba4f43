import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from sksig.datasets import (
    make_filtration_paths,
    make_fractional_brownian_motion,
    make_optimal_stopping_bags,
    make_rough_bergomi,
)

exponents = st.floats(1e-6, 1 - 1e-6)


def compute_fbm_covariance(times, hurst):
    s, t = times[:, None], times
    return (s ** (2 * hurst) + t ** (2 * hurst) - abs(s - t) ** (2 * hurst)) / 2


def test_only_the_second_filtration_sample_reveals_its_end():
    X, Y = make_filtration_paths(4000, random_state=0)
    assert not X[:, :2].any()
    assert not np.signbit(X[:, :2]).any()
    assert_allclose(Y[:, 1] * 5e5, Y[:, 2] / 0.1)
    assert set(X[:, 2, 0]) == set(Y[:, 2, 0]) == {-0.1, 0.1}
    assert_allclose([X[:, 2].mean(), Y[:, 2].mean(), 10 * (X * Y)[:, 2].mean()], 0, atol=0.006)


@pytest.mark.parametrize("hurst", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("n_steps", [2, 14])
def test_fractional_brownian_motion_has_its_covariance(hurst, n_steps):
    X = make_fractional_brownian_motion(
        30_001, n_steps, 2, hurst=hurst, horizon=0.8, random_state=0
    )
    flat = X.transpose(0, 2, 1).reshape(len(X), -1)
    expected = np.kron(np.eye(2), compute_fbm_covariance(np.linspace(0, 0.8, n_steps), hurst))
    assert_allclose(flat.T @ flat / len(X), expected, atol=0.03)


def test_paths_from_one_fourier_transform_are_independent():
    X = make_fractional_brownian_motion(20_000, 5, hurst=0.8, random_state=0)[:, :, 0]
    assert_allclose(X[:10_000].T @ X[10_000:] / 10_000, 0, atol=0.04)


@pytest.mark.parametrize("hurst", [0.07, 0.3, 0.7])
def test_rough_bergomi_has_its_moments(hurst):
    eta, rho, xi, times = 1.2, -0.7, 0.09, np.linspace(0, 2, 21)
    X = make_rough_bergomi(
        40_000, 21, hurst=hurst, eta=eta, rho=rho, xi=xi, horizon=2, with_variance=True,
        random_state=0,
    )  # fmt: skip
    price, log_variance = X[..., 0], np.log(X[..., 1] / xi)
    assert_allclose(price.mean(axis=0), 1, atol=0.01)
    assert_allclose(log_variance.var(axis=0), eta**2 * times ** (2 * hurst), rtol=0.03)
    assert_allclose(log_variance.mean(axis=0), -(eta**2) * times ** (2 * hurst) / 2, atol=0.03)
    overlap = integrate.quad(lambda s: ((1 - s) * (2 - s)) ** (hurst - 0.5), 0, 1)[0]
    covariance = np.cov(log_variance[:, 10], log_variance[:, 20])[0, 1]
    assert covariance == pytest.approx(2 * hurst * eta**2 * overlap, abs=0.04)
    leverage = np.corrcoef(np.log(price[:, 1]), log_variance[:, 1])[0, 1]
    assert leverage == pytest.approx(rho * np.sqrt(2 * hurst) / (hurst + 0.5), abs=0.015)


def test_rough_bergomi_with_constant_variance_is_black_scholes():
    price = make_rough_bergomi(5000, eta=0, xi=0.25, random_state=0)[:, -1, 0]
    assert stats.kstest(np.log(price), stats.norm(-0.125, 0.5).cdf).pvalue > 0.01


def test_stopping_value_with_two_dates_has_its_closed_form():
    hurst = np.array([0.1, 0.3, 0.5, 0.9])
    _, values = make_optimal_stopping_bags(
        n_paths=1, n_steps=2, hurst=hurst, n_dates=2, n_simulations=200_000, random_state=0
    )
    # Continue from the middle date if the forecast of the last increment is positive.
    expected = abs(2 ** (2 * hurst - 1) - 1) * 0.5**hurst / np.sqrt(2 * np.pi)
    assert_allclose(values, expected, rtol=0.02, atol=1e-9)


@pytest.mark.parametrize("hurst", [0.15, 0.8])
def test_stopping_value_matches_plain_regression_on_the_history(hurst, rng):
    covariance = compute_fbm_covariance(np.arange(1, 9) / 8, hurst)
    paths = rng.multivariate_normal(np.zeros(8), covariance, 100_000)
    payoff = paths[:, -1]
    for date in range(7, 0, -1):
        history = np.column_stack([np.ones(len(paths)), paths[:, :date]])
        continuation_value = history @ np.linalg.solve(history.T @ history, history.T @ payoff)
        payoff = np.where(history[:, -1] > continuation_value, history[:, -1], payoff)
    _, value = make_optimal_stopping_bags(n_steps=2, hurst=[hurst], n_dates=8, random_state=0)
    assert value[0] == pytest.approx(payoff.mean(), abs=0.015)


def test_stopping_bags_show_the_first_dates():
    bags, values, hurst = make_optimal_stopping_bags(3, 8000, return_hurst=True, random_state=0)
    assert (bags.shape, values.shape) == ((3, 8000, 10, 1), (3,))
    assert_allclose(bags[..., 0].var(axis=1), (np.arange(10) / 20) ** (2 * hurst[:, None]), 0.06)


@given(st.integers(1, 5), st.integers(2, 40), exponents, st.floats(1e-6, 1e3), st.integers(0, 99))
def test_output_is_finite_and_reproducible(n_paths, n_steps, hurst, horizon, seed):
    sizes = np.int8(n_paths), np.uint16(n_steps)
    for make in make_fractional_brownian_motion, make_rough_bergomi:
        X = make(*sizes, hurst=hurst, horizon=horizon, random_state=seed)
        assert X.shape == (n_paths, n_steps, 1)
        assert np.isfinite(X).all()
        assert_array_equal(X, make(*sizes, hurst=hurst, horizon=horizon, random_state=seed))
    assert make_filtration_paths(sizes[0], n=horizon)[1].shape == (n_paths, 3, 1)
    _, value = make_optimal_stopping_bags(
        1, *sizes, hurst=hurst, n_dates=n_steps - 1, n_simulations=101, random_state=seed
    )
    assert 0 <= value[0] < 3


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (make_filtration_paths, {"n": 0}, "n must"),
        (make_fractional_brownian_motion, {"hurst": 1}, "hurst"),
        (make_fractional_brownian_motion, {"n_paths": 10**13}, "GB"),
        (make_rough_bergomi, {"rho": np.nan}, "rho"),
        (make_rough_bergomi, {"n_steps": 1}, "n_steps"),
        (make_optimal_stopping_bags, {"n_steps": 22}, "n_steps"),
        (make_optimal_stopping_bags, {"hurst": [0.2, 1.5]}, "hurst"),
        (make_optimal_stopping_bags, {"hurst": []}, "hurst"),
        (make_optimal_stopping_bags, {"n_bags": 10**12}, "GB"),
    ],
)
def test_invalid_parameters_are_named(make, options, message):
    with pytest.raises(ValueError, match=message):
        make(**options)
