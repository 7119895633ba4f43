"""Every kernel serves wherever a path_kernel is taken, frozen or not."""

import ast
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

import sksig
from sksig import (
    DistributionKernelRidge,
    HigherOrderMMDKernel,
    HSCICTest,
    KPCSkeleton,
    MultiscaleSignatureKernel,
    SignatureFeatures,
    SignatureKernel,
    SignatureNystroem,
    TimeDirectionClassifier,
    hscic,
    mmd_test,
    squared_mmd,
)
from sksig._input import as_paths
from sksig.kernels import NystroemKernel, PrefixNystroem, check_kernel, fit_kernel

KERNELS = [
    SignatureKernel(window=2, accumulate=True),
    MultiscaleSignatureKernel(),
    SignatureNystroem(n_components=12, random_state=0),
    SignatureFeatures(100, random_state=0),
]
every_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda k: type(k).__name__)


@pytest.fixture
def X(rng):
    return rng.normal(size=(40, 5, 1)).cumsum(axis=1)


def compute_gram(fitted, X):
    if isinstance(fitted, SignatureNystroem | SignatureFeatures):
        features = fitted.transform(X)
        return features @ features.T / (100 if isinstance(fitted, SignatureFeatures) else 1)
    prepared = fitted._kernel.prepare_paths(as_paths(X))
    return fitted._kernel.compute_gram(prepared, prepared)


@every_kernel
def test_the_methods_agree_with_the_gram(kernel, X):
    fitted = fit_kernel(check_kernel(kernel, "kernel"), paths := as_paths(X[:8]))
    prepared = fitted.prepare_paths(paths, prefixes=True)
    gram = fitted.compute_gram(prepared, prepared)
    assert_allclose(fitted.compute_row_sums(prepared, prepared), gram.sum(axis=1))
    assert_allclose(
        fitted.compute_sum_and_trace(prepared, prepared),
        (gram.sum(), gram.trace()),
        rtol=1e-4,
        atol=1e-12,
    )
    assert_allclose(
        fitted.compute_gram(fitted.take(prepared, np.array([5, 2])), prepared), gram[[5, 2]]
    )
    assert_allclose(
        fitted.compute_gram(fitted.concatenate([prepared, prepared]), prepared)[8:], gram
    )
    prefixes = fitted.compute_prefix_grams(prepared, prepared)
    assert prefixes.shape == (5, 8, 8)
    assert_allclose(prefixes[-1], gram)


@every_kernel
def test_a_frozen_kernel_keeps_what_it_learned(kernel, X):
    fitted = clone(kernel).fit(5 * X[::-1] + 1)
    gram = compute_gram(fitted, X)
    expected = gram[:20, :20].mean() + gram[20:, 20:].mean() - 2 * gram[:20, 20:].mean()
    options = {"unbiased": False, "n_jobs": 2}
    frozen = squared_mmd(X[:20], X[20:], path_kernel=FrozenEstimator(fitted), **options)
    assert frozen == pytest.approx(expected, rel=1e-3)
    assert frozen != pytest.approx(squared_mmd(X[:20], X[20:], path_kernel=fitted, **options), 1e-3)
    assert fitted.n_jobs is None


@every_kernel
@pytest.mark.parametrize("frozen", [False, True])
def test_every_estimator_accepts_it(kernel, frozen, X, rng):
    kernel = FrozenEstimator(clone(kernel).fit(X)) if frozen else kernel
    kernel_option, noisy = {"path_kernel": kernel}, X + 0.1 * rng.normal(size=X.shape)
    assert mmd_test(X[:20], 4 * X[20:], random_state=0, **kernel_option).pvalue < 0.05
    assert squared_mmd(X[:8], 4 * X[8:16], order=2, unbiased=False, **kernel_option) > 0
    bags, sizes = [X[:6], 3 * X[6:12], X[12:18], 3 * X[18:24]], [1, 3, 1, 3]
    assert HigherOrderMMDKernel(n_components=8, **kernel_option).fit_transform(bags).shape == (4, 4)
    assert (
        DistributionKernelRidge(1e-6, order=1, **kernel_option).fit(bags, sizes).score(bags, sizes)
        > 0.9
    )
    assert SignatureNystroem(n_components=5, **kernel_option).fit_transform(X).shape == (40, 5)
    assert hscic(X, noisy, **kernel_option) > hscic(X, noisy[::-1], **kernel_option)
    assert HSCICTest(random_state=0, **kernel_option).fit(X, noisy).pvalue_ < 0.05
    assert (
        KPCSkeleton(random_state=0, **kernel_option)
        .fit(np.stack([X, noisy], 1))
        .adjacency_matrix_[0, 1]
    )
    if not frozen:  # its paths gain a channel for each lag
        rule = TimeDirectionClassifier("signature", **kernel_option).fit(X, np.arange(40) % 2)
        assert np.isfinite(rule.decision_function(X)).all()


def test_a_frozen_kernel_matches_columns_and_refuses_others(rng):
    frames = [pd.DataFrame(rng.normal(size=(5, 2)) * [1, 50], columns=["a", "b"]) for _ in range(8)]
    frozen = FrozenEstimator(SignatureKernel().fit(frames))
    swapped = [frame[["b", "a"]] for frame in frames]
    expected = squared_mmd(frames[:4], frames[4:], path_kernel=frozen)
    assert squared_mmd(swapped[:4], swapped[4:], path_kernel=frozen) == pytest.approx(expected)
    with pytest.raises(ValueError, match="3 channels, but the data that the kernel was fitted on"):
        squared_mmd(*rng.normal(size=(2, 4, 5, 3)), path_kernel=frozen)
    with pytest.raises(NotFittedError):
        squared_mmd(frames, frames, path_kernel=FrozenEstimator(SignatureKernel()))
    with pytest.raises(ValueError, match="path_kernel must be"):
        squared_mmd(frames, frames, path_kernel="rbf")


def test_a_cache_tells_frozen_kernels_apart(X, tmp_path):
    bags = list(X.reshape(4, 10, 5, 1))
    kernels = [FrozenEstimator(SignatureKernel().fit(size * X)) for size in (1, 5)]
    first, second = (
        HigherOrderMMDKernel(1, path_kernel=k, memory=tmp_path).fit(bags).sigma_ for k in kernels
    )
    assert first != pytest.approx(second)


def test_only_kernels_import_the_solver():
    root = Path(sksig.__file__).parent
    for file in root.rglob("*.py"):
        if file.relative_to(root).parts[0] not in ("kernels", "_solver"):
            nodes = ast.walk(ast.parse(file.read_text()))
            imported = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
            # The compiled shapelet features use the SIMD code generator, which solves nothing.
            imported = [name for name in imported if name != "_solver.vector"]
            assert not [name for name in imported if name.startswith("_solver")], file


def test_prefix_and_mean_features_are_exact_on_the_landmarks(X):
    kernel = fit_kernel(check_kernel(None, "kernel"), paths := as_paths(X[:6]))
    prepared = kernel.prepare_paths(paths, prefixes=True)
    grams = kernel.compute_prefix_grams(prepared, prepared)
    features = PrefixNystroem.fit(kernel, paths, kernel.tol).embed_prefixes(paths)
    assert_allclose(features @ features.swapaxes(1, 2), grams, atol=1e-5)
    nystroem = NystroemKernel.fit(kernel, paths, np.arange(6))
    first, second = nystroem.compute_mean_features(paths, np.array([2, 4]))
    assert first @ second == pytest.approx(grams[-1, :2, 2:].mean(), abs=1e-5)
