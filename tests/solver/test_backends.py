import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import RBF, Matern

from sksig import (
    SignatureKernel,
    gaussianity_mmd,
    mmd_test,
    scalar_hsic_test,
    signature_kernel,
    squared_mmd,
)
from sksig._solver import StaticKernelSpec
from sksig._solver import keops as keops_backend
from support import reference
from support.families import brownian
from tests.processes import run_python


@pytest.mark.parametrize("order", [2, 3])
def test_higher_orders_agree_with_the_cpu(backend, order, rng):
    X, Y = ([brownian(rng, n, 1) for n in lengths] for lengths in ((4, 3, 4), (5, 5, 2)))
    options = {"order": order, "path_kernel": SignatureKernel(scale=1.0)}
    expected = squared_mmd(X, Y, backend="cpu", **options)
    assert_allclose(squared_mmd(X, Y, backend=backend, **options), expected, atol=1e-6)


def test_keops_fills_the_panels_of_a_long_pair(keops, rng):
    X = [brownian(rng, 2100, 2), brownian(rng, 2, 2)]
    assert_allclose(signature_kernel(X, backend=keops), signature_kernel(X), atol=1e-9)


@pytest.mark.parametrize("kernel", [RBF([1.0, 2.0, 3.0]), Matern(2.0, nu=1.5)])
def test_keops_reduces_the_baselines(keops, kernel, rng):
    X, Y = rng.normal(size=(2, 30, 3))
    expected = squared_mmd(X, Y, path_kernel=kernel)
    assert_allclose(squared_mmd(X, Y, path_kernel=kernel, backend=keops), expected, atol=1e-12)
    assert_allclose(
        mmd_test(X, Y, path_kernel=kernel, backend=keops).statistic, expected, atol=1e-12
    )


def test_keops_reduces_the_measures_of_direction(keops, rng):
    x, y = rng.laplace(size=(2, 300))
    assert_allclose(gaussianity_mmd(x, backend=keops), gaussianity_mmd(x), rtol=1e-9)
    assert_allclose(
        scalar_hsic_test(x, x * y, backend=keops), scalar_hsic_test(x, x * y), rtol=1e-8
    )


@pytest.mark.parametrize(("has_gpu", "n_sums"), [(False, 5), (True, 1)])
def test_keops_block_size_depends_on_device(keops, has_gpu, n_sums, rng, monkeypatch):
    formula, calls = keops_backend._build_formula, []
    monkeypatch.setattr(keops_backend, "_build_formula", lambda *a: calls.append(1) or formula(*a))
    monkeypatch.setattr(keops_backend, "_CPU_TERMS", 500)
    monkeypatch.setattr(keops_backend, "has_gpu", lambda: has_gpu)
    x = rng.normal(size=(50, 2))
    sums = keops_backend.compute_row_sums(StaticKernelSpec("rbf"), x, x)
    assert_allclose(sums, reference.static_gram("rbf", x, x).sum(axis=1))
    assert len(calls) == n_sums


def test_unavailable_backend_names_missing_dependency(tmp_path):
    (tmp_path / "pykeops.py").write_text("raise RuntimeError('broken install')")
    code = """
import os, sys, sksig
print(sksig.signature_kernel([[0, 1]]).round(3))
for backend, compiler in ("keops", sys.executable), ("keops", "no-such-c++"), ("cuda", ""):
    os.environ["CXX"] = compiler
    try:
        sksig.signature_kernel([[0, 1]], backend=backend)
    except ImportError as error:
        print(error)
"""
    environment = {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(tmp_path)}
    value, broken, compiler, gpu = run_python(code, **environment).splitlines()
    assert value == "[[2.28]]"
    assert "needs pykeops" in broken
    assert "broken install" in broken
    assert "needs a C++ compiler" in compiler
    assert "backend='cuda' needs" in gpu


@pytest.mark.parametrize("name", ["keops", "cuda"])
def test_callables_need_the_cpu(name):
    with pytest.raises(ValueError, match="not a callable"):
        signature_kernel([[0, 1]], static_kernel=np.dot, backend=name)
