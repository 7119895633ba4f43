import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from sksig._stats.nulls import compute_pvalue, draw_sign_flips, fuse_draws, sum_blocks


@given(st.integers(1, 40), st.integers(1, 50))
def test_blocks_are_even_and_cover_every_row(n_rows, n_blocks):
    sizes = sum_blocks(np.ones((n_rows, 2)), n_blocks)[:, 0]
    assert (len(sizes), sizes.sum()) == (min(n_rows, n_blocks), n_rows)
    assert np.ptp(sizes) <= 1


def test_fusion_is_the_log_mean_exp_of_standard_scores(rng):
    draws = rng.normal(size=(4, 50)) * [[1], [1e9], [1e-9], [3]]
    expected = special.logsumexp(stats.zscore(draws, axis=1), axis=0) - np.log(4)
    assert fuse_draws(draws) == pytest.approx(expected)
    assert compute_pvalue(fuse_draws(np.full((2, 50), 0.1))) == 1


def test_sign_flips_give_the_exact_pvalue_of_a_sum(rng):
    values = rng.normal(0.5, size=10)
    exact = stats.permutation_test(
        (values,), np.sum, permutation_type="samples", alternative="greater"
    )
    draws = draw_sign_flips(10, 20_000, np.random.RandomState(0)) @ values
    assert compute_pvalue(draws) == pytest.approx(exact.pvalue, abs=0.01)
