import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sksig import DistributionKernelRidge, HigherOrderMMDKernel, SignatureKernel, mmd_test


def run_test(bags, **options):
    result = mmd_test(*bags[:2], n_permutations=9, random_state=0, **options)
    return result.method, result.null_distribution


def run_regressor(bags, **options):
    model = DistributionKernelRidge(order=1, **options).fit(bags, np.arange(len(bags)))
    return model.method_, model.predict(bags)


def run_transformer(bags, **options):
    model = HigherOrderMMDKernel(order=1, **options).fit(bags)
    return model.method_, model.transform(bags)


ENTRY_POINTS = [run_test, run_regressor, run_transformer]


@pytest.fixture
def bags(rng):
    return rng.normal(size=(5, 8, 4, 1)).cumsum(axis=2) * np.arange(1, 6)[:, None, None, None]


@pytest.mark.parametrize("run_entry_point", ENTRY_POINTS)
def test_explicit_method_matches_auto(run_entry_point, bags):
    outputs = []
    for expected, path_kernel in ("features", None), ("kernel", SignatureKernel()):
        auto_method, auto_output = run_entry_point(bags, path_kernel=path_kernel)
        method, output = run_entry_point(bags, method=expected)
        assert auto_method == method == expected
        assert_array_equal(output, auto_output)
        outputs.append(output)
    assert not np.allclose(*outputs)


@pytest.mark.parametrize("run_entry_point", ENTRY_POINTS)
def test_invalid_method_raises(run_entry_point, bags):
    with pytest.raises(ValueError, match="method='features' takes no path_kernel"):
        run_entry_point(bags, method="features", path_kernel=SignatureKernel())
    with pytest.raises(ValueError, match="method must be one of"):
        run_entry_point(bags, method=None)


def test_precomputed_is_the_kernel_method_and_survives_a_failed_fit():
    squared_mmds = 1 - np.eye(3)
    model = HigherOrderMMDKernel(path_kernel="precomputed").fit(squared_mmds)
    with pytest.raises(ValueError, match="takes no path_kernel"):
        model.set_params(method="features").fit(squared_mmds)
    assert model.method_ == "kernel"
    assert_array_equal(model.squared_mmds(squared_mmds), squared_mmds)


def test_cache_distinguishes_methods(bags, tmp_path):
    options = {"n_components": 8, "random_state": 0}
    for method in "features", "kernel":
        _, cached = run_transformer(bags, method=method, memory=tmp_path, **options)
        assert_array_equal(cached, run_transformer(bags, method=method, **options)[1])
