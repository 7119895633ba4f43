"""Extreme shapes, scales and dtypes give a finite right answer or a clear error."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sksig import (
    DistributionKernelRidge,
    HigherOrderMMDKernel,
    SignatureKernel,
    SignatureNystroem,
    mmd_test,
    signature_kernel,
    squared_mmd,
)
from sksig._solver import PROFILE_NAMES

REFUSALS = "overflow|lost to rounding|out and back"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@st.composite
def draw_samples(draw, count=1, least=1):
    """Collections of ragged paths that share their channels, units and dtype."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n_channels, dtype = draw(st.sampled_from([1, 2, 13])), draw(st.sampled_from("dddfeh?"))
    scale = draw(
        st.sampled_from([0, 1e-300, 1e-9, 1, 1, 5, 1e9, 1e300] if dtype == "d" else [1, 3])
    )
    shift = draw(st.sampled_from([0, 0, 1e9])) if dtype == "d" else 0
    lengths = st.lists(st.sampled_from([1, 2, 3, 8]), min_size=least, max_size=6)
    return [
        [(shift + scale * rng.normal(size=(n, n_channels))).astype(dtype) for n in draw(lengths)]
        for _ in range(count)
    ]


kernels = st.builds(
    SignatureKernel,
    st.sampled_from(PROFILE_NAMES),
    scale=st.sampled_from(["auto", "auto", 1.0]),
    add_time=st.booleans(),
    basepoint=st.booleans(),
    lead_lag=st.booleans(),
    normalize=st.sampled_from([True, True, False]),
)


def call_or_reject(function, may_refuse=True):
    try:
        return function()
    except ValueError as error:
        if not may_refuse:
            raise
        refusal = error
    with pytest.raises(ValueError, match=REFUSALS):
        raise refusal
    return None


@settings(max_examples=150)
@given(draw_samples(), st.sampled_from(PROFILE_NAMES), st.booleans())
def test_the_function_gives_a_correlation_matrix(collections, kernel, add_time):
    options = {"static_kernel": kernel, "add_time": add_time, "normalize": True}
    gram = call_or_reject(lambda: signature_kernel(collections[0], **options))
    if gram is not None:
        assert (gram.diagonal() == 1).all()
        assert np.linalg.eigvalsh(gram)[0] > -1e-5


@settings(max_examples=100)
@given(draw_samples(), kernels)
def test_features_reproduce_the_gram(collections, kernel):
    assume(kernel.basepoint or any(len(path) > 1 for path in collections[0]))
    gram = call_or_reject(lambda: kernel.fit_transform(collections[0]), kernel.scale != "auto")
    if gram is not None:
        features = SignatureNystroem(kernel).fit_transform(collections[0])
        norms = np.sqrt(gram.diagonal())[:, None]
        assert_allclose(
            (features / norms) @ (features / norms).T, gram / norms / norms.T, atol=1e-5
        )


@pytest.mark.filterwarnings("ignore:The paths of X and Y differ in length")
@settings(max_examples=50)
@given(draw_samples(2, least=2), kernels, st.integers(1, 3))
def test_mmds(collections, kernel, order):
    assume(any(len(path) > 1 for paths in collections for path in paths))
    options = {"order": order, "path_kernel": kernel}
    safe = kernel.scale == "auto" and kernel.normalize
    value = call_or_reject(lambda: squared_mmd(*collections, unbiased=False, **options), not safe)
    assert value is None or 0 <= value < np.inf
    result = call_or_reject(lambda: mmd_test(*collections, n_permutations=3, **options), not safe)
    assert result is None or (np.isfinite(result.statistic) and 0.25 <= result.pvalue <= 1)


@settings(max_examples=50)
@given(draw_samples(4), st.integers(1, 2), st.sampled_from([None, 1, 4]))
def test_defaults_on_bags_never_refuse(bags, order, n_components):
    options = {"order": order, "n_components": n_components, "random_state": 0}
    gram = HigherOrderMMDKernel(**options).fit(bags[:3]).transform(bags)
    assert ((gram >= 0) & (gram <= 1)).all()
    assert (gram.diagonal() == 1).all()
    assert np.isfinite(
        DistributionKernelRidge(**options).fit(bags[:3], [1, 2, 4]).predict(bags)
    ).all()
