"""Windows and accumulation on SignatureKernel, against a plain solver."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sksig import SignatureKernel, signature_kernel
from sksig._input import as_paths
from sksig.kernels import check_kernel, fit_kernel
from support import reference
from support.families import brownian


def make_plain_kernel(**options):
    return SignatureKernel(**{"scale": 1.0, "normalize": False, "add_time": False} | options)


def list_windows(path, window, dilation):
    lags = [lag * dilation for lag in reversed(range(window))]
    return np.array([np.hstack([path[max(i - lag, 0)] for lag in lags]) for i in range(len(path))])


def make_piecewise_constant(path, window=1, dilation=1):
    return list_windows(path, window, dilation), np.full(len(path), 1 / len(path))


@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 99))
def test_windows_are_a_delay_embedding_padded_with_the_first_point(window, dilation, seed):
    rng = np.random.default_rng(seed)
    X = [rng.normal(size=(length, 2)) / 2 for length in (1, 2, 5, 9)]
    expected = signature_kernel([list_windows(x, window, dilation) for x in X], static_kernel="rbf")
    assert_allclose(
        make_plain_kernel(window=window, dilation=dilation).fit_transform(X), expected, rtol=1e-9
    )


@pytest.mark.parametrize("static", ["rbf", "linear"])
def test_the_accumulated_kernel_is_within_tol(static, backend, rng):
    X = [2 * rng.normal(size=(length, 2)) for length in (1, 3, 8)]
    operands = [make_piecewise_constant(x, 3, 2) for x in X]
    expected = np.array(
        [[reference.accumulated(a, b, static)[-1, -1] for b in operands] for a in operands]
    )
    kernel = make_plain_kernel(
        static_kernel=static, window=3, dilation=2, accumulate=True, backend=backend
    )
    norms = np.sqrt(expected.diagonal())
    assert np.abs((kernel.fit_transform(X) - expected) / np.outer(norms, norms)).max() < 1e-6


def test_level_one_is_the_mean_embedding_of_the_windows(rng):
    X, small = [rng.normal(size=(length, 2)) for length in (4, 7, 12)], 1e-5

    def compute_weak_gram(a, b):
        return small * reference.static_gram("rbf", a, b, 0.1)

    gram = make_plain_kernel(
        static_kernel=compute_weak_gram, window=3, accumulate=True, tol=1e-12
    ).fit_transform(X)
    means = [
        [compute_weak_gram(list_windows(x, 3, 1), list_windows(y, 3, 1)).mean() for y in X]
        for x in X
    ]
    assert_allclose(gram - 1, means, rtol=small)


def test_an_irregular_point_is_weighted_by_the_time_since_the_last(rng):
    x, y = rng.normal(size=(2, 4, 1))
    X = [pd.DataFrame(x, index=[0.0, 0.5, 1.0, 3.0]), pd.DataFrame(y)]
    expected = reference.accumulated(
        (x, np.array([1, 0.5, 0.5, 2]) / 4), make_piecewise_constant(y), "rbf"
    )[-1, -1]
    assert_allclose(make_plain_kernel(accumulate=True).fit_transform(X)[0, 1], expected, rtol=1e-6)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("options", [{}, {"basepoint": True, "lead_lag": True, "add_time": True}])
def test_prefix_grams_never_look_ahead(accumulate, options, rng):
    X = rng.normal(size=(3, 6, 1))
    changed = np.concatenate([X[:, :4], -X[:, 4:]], axis=1)
    template = make_plain_kernel(window=3, accumulate=accumulate, tol=1e-10, **options)
    kernel = fit_kernel(check_kernel(template, "kernel"), as_paths(X))
    operands = (kernel.prepare_paths(as_paths(paths), prefixes=True) for paths in (X, changed))
    before, after = (kernel.compute_prefix_grams(prepared, prepared) for prepared in operands)
    assert len(before) == 6
    assert_allclose(before[:4], after[:4], rtol=1e-8)
    assert np.abs(before[4] - after[4]).max() > 1e-3
    assert_allclose(before[-1], template.fit_transform(X), rtol=1e-8)


@pytest.mark.parametrize("static", ["rbf", "linear", "polynomial", "matern32"])
def test_the_learned_accumulated_kernel_ignores_units(static, rng):
    X = np.stack([brownian(rng, 20, 2) for _ in range(12)])
    kernel = SignatureKernel(static, window=4, accumulate=True)
    gram = kernel.fit_transform(X)
    assert 0.01 < np.median(gram) < 0.95
    assert_allclose(kernel.fit_transform(X[::-1] * [1e6, 1e-4] + 7), gram[::-1, ::-1], atol=1e-5)


def test_a_scale_for_each_channel(rng):
    X = rng.normal(size=(4, 5, 2))
    assert_allclose(
        make_plain_kernel(scale=[0.5, 0]).fit_transform(X),
        make_plain_kernel().fit_transform(X[..., :1] / 2),
    )
    with pytest.raises(ValueError, match="3 entries, for 2 channels"):
        make_plain_kernel(scale=[1, 2, 3]).fit(X)


@pytest.mark.parametrize(
    "bad", [{"window": 0}, {"dilation": 1.5}, {"accumulate": 1}, {"scale": [1, -1]}], ids=str
)
def test_bad_parameters_are_named(bad, rng):
    with pytest.raises(ValueError, match=next(iter(bad))):
        SignatureKernel(**bad).fit(rng.normal(size=(4, 5, 2)))
