import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from sksig.datasets import make_arma_series, make_logistic_series, reverse_half


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_the_noise_is_a_signed_power_of_unit_variance(power):
    noise = make_arma_series(1, 100_000, ar=[], power=power, random_state=0)[0]
    assert noise.var() == pytest.approx(1, rel=0.03)
    assert stats.jarque_bera(np.sign(noise) * np.abs(noise) ** (1 / power)).pvalue > 0.01


@pytest.mark.parametrize(("ar", "ma"), [([0.9, -0.3], [-0.29, 0.5]), ([0.98], [])])
def test_arma_series_are_stationary_from_the_first_step(ar, ma):
    X = make_arma_series(5000, 4, ar=ar, ma=ma, power=1, random_state=0)
    response = signal.lfilter([1, *ma], [1, *-np.array(ar)], np.arange(2000) == 0)
    expected = [response[lag:] @ response[: 2000 - lag] for lag in range(4)]
    assert_allclose(X[:, 0] @ X / 5000, expected, atol=0.06 * expected[0])


def test_the_logistic_map_follows_its_recursion():
    clean = make_logistic_series(50, rate=3.7, noise_scale=0, random_state=0)
    assert_allclose(clean[:, 1:], 3.7 * clean[:, :-1] * (1 - clean[:, :-1]))
    noisy = make_logistic_series(50, rate=3.7, noise_scale=0.1, random_state=0)
    assert (noisy - clean).std() == pytest.approx(0.1, rel=0.05)


@given(st.integers(1, 5), st.integers(1, 30), st.floats(-0.99, 0.99), st.floats(0.01, 10))
def test_simulators_are_seeded_and_finite(n_series, n_steps, phi, power):
    for make, options in (
        (make_arma_series, {"ar": phi, "power": power}),
        (make_logistic_series, {}),
    ):
        X = make(n_series, n_steps, random_state=1, **options)
        assert X.shape == (n_series, n_steps)
        assert np.isfinite(X).all()
        assert_array_equal(X, make(n_series, n_steps, random_state=1, **options))


@given(
    st.lists(st.integers(1, 7), min_size=2, max_size=3),
    st.sampled_from([np.float64, np.float32, np.int16]),
    st.booleans(),
)
def test_reverse_half_keeps_the_form(shape, dtype, as_list):
    X = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    X.setflags(write=False)
    input_X = [x[: 1 + i] for i, x in enumerate(X)] if as_list else X
    result, y = reverse_half(input_X, random_state=0)
    assert type(result) is type(input_X)
    assert np.sum(y == "backward") == len(X) // 2
    for x, out, label in zip(input_X, result, y, strict=True):
        assert_array_equal(out, x if label == "forward" else x[::-1])


def test_reverse_half_mirrors_uneven_times():
    frame = pd.DataFrame({"price": [1.0, 2.0, 4.0]}, index=[0, 1, 4])
    result, y = reverse_half([frame, frame], random_state=0)
    backward, forward = (result[i]["price"] for i in np.argsort(y))
    assert forward.to_dict() == {0: 1, 0.25: 2, 1: 4}
    assert backward.to_dict() == {0: 4, 0.75: 2, 1: 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ar": [1.0]}, "not stationary"),
        ({"ar": [0.5, 0.6]}, "not stationary"),
        ({"ma": [np.nan]}, "entry of ma"),
        ({"ar": [[0.1]]}, "ar must list"),
        ({"power": 0}, "power"),
        ({"noise": "laplace"}, "noise must be a function"),
        ({"noise": lambda rng, shape: 1.0}, "noise must return"),
        ({"n_series": 10**13}, "memory"),
    ],
)
def test_invalid_parameters_raise(options, message):
    with pytest.raises(ValueError, match=message):
        make_arma_series(**options)
