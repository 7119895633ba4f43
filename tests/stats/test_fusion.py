import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from sksig._stats.nulls import compute_log_mean_exp


def test_log_mean_exp_matches_scipy_past_overflow(rng):
    values, weights = 500 * rng.normal(size=(3, 5)), np.array([0.0, 0.3, 0.7])
    values[0] = 1e4  # without weight, it must not underflow the other rows
    assert_allclose(compute_log_mean_exp(values, axis=1), logsumexp(values, axis=1) - np.log(5))
    expected = logsumexp(values[1:], axis=0, b=weights[1:, None])
    assert_allclose(compute_log_mean_exp(values, weights=weights), expected)
