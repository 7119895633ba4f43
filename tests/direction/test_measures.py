import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.spatial.distance import cdist, pdist

from sksig import gaussianity_kurtosis, gaussianity_mmd, scalar_hsic_test
from sksig.direction import _pairwise_sums
from sksig.direction._kernel_statistics import _compute_gamma_log_sf


@st.composite
def draw_samples(draw, min_size=2):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n = draw(st.integers(min_size, 150))
    return draw(
        st.sampled_from([rng.normal(size=n), rng.standard_cauchy(n), rng.poisson(2, n) + 0.0])
    )


@given(draw_samples(), st.sampled_from([1e-6, 0.5, 30.0, 1e12]), st.integers(1, 3))
def test_row_sums_match_the_dense_matrix(x, gamma, n_columns):
    points = np.column_stack([np.roll(x, shift) for shift in range(n_columns)])
    dense = np.exp(-gamma * cdist(points, points, "sqeuclidean")).sum(axis=1)
    assert_allclose(_pairwise_sums.compute_gaussian_row_sums(points, gamma), dense, rtol=1e-11)


def test_row_sums_do_not_depend_on_the_batch_size(rng, monkeypatch):
    points = rng.normal(size=(101, 2))
    expected = _pairwise_sums.compute_gaussian_row_sums(points, 0.5)
    monkeypatch.setattr(_pairwise_sums, "_PAIRS_PER_CALL", 1500)
    assert_allclose(_pairwise_sums.compute_gaussian_row_sums(points, 0.5), expected, rtol=1e-15)


@given(draw_samples())
def test_median_distance_is_exact(x):
    assert _pairwise_sums.compute_median_distance(x) == np.median(pdist(x[:, None], "cityblock"))


@pytest.mark.parametrize("bandwidth", [None, 0.3, 2.0])
def test_mmd_matches_the_integral_over_frequencies(rng, bandwidth):
    x = rng.exponential(size=60)
    z = stats.zscore(x)
    width = bandwidth or np.sqrt(np.median(pdist(z[:, None])) / 2)

    def evaluate_integrand(w):
        difference = np.exp(1j * w * z).mean() - np.exp(-w * w / 2)
        return abs(difference) ** 2 * stats.norm.pdf(w, scale=1 / width)

    expected = 2 * integrate.quad(evaluate_integrand, 0, 10 / width, limit=200, epsabs=1e-12)[0]
    assert gaussianity_mmd(x, bandwidth=bandwidth) == pytest.approx(expected, rel=1e-8)


def test_moment_statistics_match_scipy(rng):
    x = 3 + 2 * rng.gamma(20, size=80)
    assert gaussianity_kurtosis(x, standardize=False) == pytest.approx(stats.kstat(x, 4))
    assert gaussianity_kurtosis(x) == pytest.approx(stats.kstat(stats.zscore(x), 4))


def test_hsic_matches_the_trace_formula(rng):
    x, y = rng.normal(size=50), rng.exponential(size=(50, 2))

    def compute_gram(column):
        z = stats.zscore(column)[:, None]
        return np.exp(-cdist(z, z, "sqeuclidean") / np.median(pdist(z)))

    H = np.eye(50) - 1 / 50
    expected = (
        np.trace(compute_gram(x) @ H @ (compute_gram(y[:, 0]) * compute_gram(y[:, 1])) @ H) / 50**2
    )
    assert scalar_hsic_test(x, y).statistic == pytest.approx(expected, rel=1e-10)


def test_hsic_type_i_error_and_power(rng):
    x, y = rng.normal(size=(500, 80)), rng.exponential(size=(500, 80))
    null = np.array([scalar_hsic_test(a, b).pvalue for a, b in zip(x, y, strict=True)])
    assert 0.025 < np.mean(null < 0.05) < 0.08
    assert 0.43 < np.mean(null < 0.5) < 0.57
    assert scalar_hsic_test(x[0], x[0] ** 2).pvalue < 1e-6


def test_gamma_log_sf_is_accurate_past_underflow():
    # With shape 2, the tail is (1 + x) exp(-x).
    for x in 10.0, 680.0, 720.0, 1e5:
        assert _compute_gamma_log_sf(2.0, x) == pytest.approx(np.log1p(x) - x, abs=1e-4)


def test_memory_is_linear(rng):
    x = rng.normal(size=100_000)
    scalar_hsic_test(x[:10], x[:10])
    tracemalloc.start()
    assert gaussianity_mmd(x) < 1e-4
    assert scalar_hsic_test(x[:4000], x[-4000:]).pvalue > 0.001
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@given(
    draw_samples(min_size=6),
    st.sampled_from([1e-300, -2.0, 1e290]),
    st.sampled_from([np.float32, np.int64, object]),
)
def test_measures_are_invariant_to_scale_order_and_dtype(x, scale, dtype):
    x = np.round(50 * x)
    series = pd.Series(x.astype(dtype))[::-1]
    for measure in (
        gaussianity_mmd,
        gaussianity_kurtosis,
        lambda sample: scalar_hsic_test(sample, sample).statistic,
    ):
        expected = pytest.approx(measure(x), rel=1e-6)
        assert measure(series) == expected
        assert measure(scale * (x + 1e4)) == expected


def test_constant_samples(rng):
    constant = np.full(20, 0.1)
    assert gaussianity_kurtosis(constant) == 0
    assert gaussianity_mmd(constant, bandwidth=1) == pytest.approx(1 + 3**-0.5 - 2**0.5)
    assert scalar_hsic_test(constant, rng.normal(size=20)) == pytest.approx((0, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gaussianity_mmd([1.0, np.nan, 2.0]), "step 1.*NaN"),
        (lambda: gaussianity_mmd([]), "empty"),
        (lambda: gaussianity_mmd(np.ones((5, 2))), "one column"),
        (lambda: gaussianity_mmd([1, 2], bandwidth=0), "bandwidth"),
        (lambda: gaussianity_kurtosis([1, 2, 3]), "at least 4"),
        (lambda: gaussianity_kurtosis([0, 0, 0, 1e100], standardize=False), "overflows"),
        (lambda: scalar_hsic_test(np.ones(7), np.ones(8)), "paired"),
        (lambda: scalar_hsic_test(np.ones(200_001), np.ones(200_001)), "limit"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
