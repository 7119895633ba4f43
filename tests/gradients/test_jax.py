import doctest
import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sksig
from support.families import brownian

jax = pytest.importorskip("jax")
module = pytest.importorskip("sksig.jax")
signature_kernel = module.signature_kernel
OPTIONS = {"static_kernel": "rbf", "add_time": True, "normalize": True}


def total(X, Y=None):
    return (signature_kernel(X, Y, **OPTIONS) ** 2).sum()


def test_examples_and_keywords():
    assert doctest.testmod(module) == (0, 4)
    ours, plain = (
        inspect.signature(f).parameters for f in (signature_kernel, sksig.signature_kernel)
    )
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in plain.values()
    ]


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
def test_gradients_of_ragged_lists_match_central_differences(transform, rng):
    X, Y = [brownian(rng, n, 2) for n in (1, 5, 3)], np.stack([brownian(rng, 4, 2)] * 2)
    moves = jax.tree.map(lambda a: rng.standard_normal(a.shape), (X, Y))

    def value(h):
        moved = jax.tree.map(lambda a, move: a + h * move, (X, Y), moves)
        return (sksig.signature_kernel(*moved, tol=1e-11, **OPTIONS) ** 2).sum()

    found, gradients = transform(jax.value_and_grad(total, (0, 1)))(X, Y)
    slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradients, moves)))
    assert found.dtype == gradients[1].dtype == np.float32
    assert_allclose([found, slope], [value(0), (value(1e-6) - value(-1e-6)) / 2e-6], rtol=1e-4)
    assert_allclose(transform(jax.grad(total, 1))(X, Y), gradients[1], atol=1e-6)


def test_vmap(rng):
    batches = rng.standard_normal((3, 2, 5)).astype(np.float32)
    for function in total, jax.grad(total):
        expected = np.stack([function(X) for X in batches])
        assert_allclose(jax.jit(jax.vmap(function))(batches), expected, rtol=1e-5)
    assert_allclose(jax.grad(lambda b: jax.vmap(total)(b).sum())(batches), expected, rtol=1e-5)
    assert jax.jacrev(signature_kernel)(batches[0]).shape == (2, 2, 2, 5)


def test_clear_errors(rng):
    X = rng.standard_normal((2, 4))
    for second in jax.hessian(total), jax.grad(lambda X: jax.grad(total)(X).sum()):
        with pytest.raises(NotImplementedError, match="first derivatives only"):
            second(X)
    with pytest.raises(ValueError, match="X must be an array of shape"):
        signature_kernel(X[0])
    with pytest.raises(ValueError, match="infinity"):
        signature_kernel(X * np.inf)
    with pytest.raises(OverflowError, match="float32"):
        signature_kernel([[0, 60]])


def test_series_give_the_numpy_value_or_an_error(rng):
    dates = pd.Timestamp("2020") + pd.to_timedelta([9, 4, 3, 1, 0], unit="D")
    X = [pd.Series(values, dates) for values in rng.normal(size=(3, 5)) / 3]
    X[0].iloc[1] = np.nan
    expected = sksig.signature_kernel(X, static_kernel="rbf")
    assert_allclose(signature_kernel(X, static_kernel="rbf"), expected, rtol=1e-5)
    with pytest.raises(ValueError, match="irregular time index"):
        signature_kernel(X, add_time=True)


def test_a_missing_value_has_no_gradient():
    X = jax.numpy.array([[0.0, np.nan, 0.5]])
    assert_allclose(signature_kernel(X), sksig.signature_kernel([[0.0, 0.5]]), rtol=1e-5)
    with pytest.raises(ValueError, match="step 1, channel 0 contains NaN"):
        jax.grad(lambda X: signature_kernel(X).sum())(X)
