import numpy as np
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from sksig._stats.smoothing import compute_ewma


def test_the_ewma_is_a_first_order_filter_that_restarts_on_each_path(rng):
    values = rng.normal(size=(3, 8))
    actual = compute_ewma(values.ravel(), np.tile(np.arange(8), 3), 4.0)
    assert_allclose(actual, lfilter([0.25], [1, -0.75], values).ravel())
