import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sksig import SignatureKernel, SignatureNystroem, signature_kernel
from support.families import FAMILIES, brownian
from tests.real_data import load_basic_motions, load_japanese_vowels


@pytest.fixture
def X(rng):
    return np.stack([brownian(rng, 12, 2) for _ in range(30)])


def make_plain_kernel(**options):
    return SignatureKernel(**{"scale": 1.0, "normalize": False, "add_time": False} | options)


def test_a_numeric_scale_multiplies_only_the_data(X):
    gram = make_plain_kernel(scale=2.0, gamma=0.3, add_time=True).fit(X[:5]).transform(X)
    expected = signature_kernel(2 * X, 2 * X[:5], static_kernel="rbf", gamma=0.3, add_time=True)
    assert_allclose(gram, expected, rtol=1e-12)


def test_basepoint_and_lead_lag():
    paths = [[1.0, 3.0], [2.0]]
    options = {"basepoint": True, "lead_lag": True, "add_time": True}
    explicit = [
        [[0, 0, 0], [1, 0, 0], [1, 1, 0], [3, 1, 0.5], [3, 3, 1]],
        [[0, 0, 0], [2, 0, 0], [2, 2, 0]],
    ]
    gram = make_plain_kernel(static_kernel="linear", **options).fit_transform(paths)
    assert_allclose(gram, signature_kernel(explicit), rtol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "polynomial", "matern12"])
@pytest.mark.parametrize("family", ["brownian", "smooth", "jumping", "white_noise"])
def test_auto_scale_puts_the_median_near_a_fifth(family, kernel, rng):
    gram = SignatureKernel(kernel).fit_transform([FAMILIES[family](rng, 25, 3) for _ in range(50)])
    assert 0.12 < np.median(gram[np.triu_indices(50, 1)]) < 0.3


@pytest.mark.parametrize("basepoint", [False, True])
@pytest.mark.parametrize(("factor", "shift"), [([1e-200, 1e200], 0), (1e3, 1e9), ([3, 1e-9], 0)])
def test_auto_scale_ignores_units(X, factor, shift, basepoint):
    kernel = SignatureKernel(basepoint=basepoint)
    assert_allclose(kernel.fit_transform(X * factor + shift), kernel.fit_transform(X), atol=2e-6)


def test_auto_scale_ignores_the_order_of_paths_and_gamma(X):
    scale = SignatureKernel().fit(X).scale_
    assert_allclose(SignatureKernel(gamma=7.0).fit(X[::-1]).scale_, scale, rtol=1e-9)


@pytest.mark.parametrize("outlier", [9999, 1e300])
def test_one_outlier_does_not_erase_its_channel(X, outlier):
    spoiled = X.copy()
    spoiled[3, 7, 0] = outlier
    assert_allclose(
        SignatureKernel().fit(spoiled).scale_, SignatureKernel().fit(X).scale_, rtol=0.25
    )


def test_degenerate_training_sets(X):
    assert_allclose(SignatureKernel().fit_transform(np.ones((4, 5, 2))), 1)
    assert_allclose(SignatureKernel().fit_transform([X[0]] * 3), 1)
    with pytest.raises(ValueError, match="only one point"):
        SignatureKernel().fit([[1.0], [2.0]])
    with_constant = np.dstack([X, np.full(X.shape[:2], 0.1)])
    assert_allclose(
        SignatureKernel().fit_transform(with_constant),
        SignatureKernel().fit_transform(X),
        atol=1e-6,
    )
    levels = SignatureKernel().fit_transform(np.arange(6.0)[:, None].repeat(4, axis=1))
    assert 0.2 < levels.min() < 0.9


@pytest.mark.parametrize("kernel", ["linear", "rbf", "polynomial"])
def test_mostly_flat_paths_do_not_inflate_the_scale(X, kernel):
    flat = [np.full((5, 2), level) for level in np.linspace(0, 1, 30)]
    gram = SignatureKernel(kernel, add_time=False).fit_transform([*X[:5], *flat])
    assert np.median(gram[:5, 5:]) > 0.1


def test_gram_is_symmetric_and_positive(rng):
    X = rng.random((100, 10, 2))
    X[50:70] = X[:20]
    for gram in signature_kernel(X), SignatureKernel().fit_transform(X):
        assert_array_equal(gram, gram.T)
        assert np.linalg.eigvalsh(gram)[0] > -1e-6 * gram.diagonal().max()


def test_large_paths(rng):
    gram = signature_kernel(rng.standard_normal((4, 500, 3)).cumsum(1), normalize=True)
    assert_allclose(gram, np.eye(4), atol=1e-6)
    assert signature_kernel([[[0], [400]]], normalize=True) == 1
    with pytest.raises(OverflowError, match=r"overflows.*normalize=True"):
        signature_kernel([[[0], [400]]])
    prices = 1e9 * np.exp(0.01 * rng.standard_normal((3, 250, 2)).cumsum(1))
    with pytest.raises(ValueError, match=r"X, path 0 moves too far.*scale='auto'"):
        signature_kernel(prices, normalize=True)
    with pytest.raises(ValueError, match="lost to rounding"):
        signature_kernel(1e9 + rng.random((3, 5, 2)), static_kernel="polynomial")


@pytest.mark.parametrize(
    "options",
    [
        {"static_kernel": "gauss"},
        {"gamma": np.nan},
        {"gamma": True},
        {"scale": "median"},
        {"scale": 0},
        {"tol": 0.1},
        {"tol": 1e-13},
        {"add_time": "no"},
        {"backend": "gpu"},
        {"n_jobs": 0},
        {"verbose": -1},
    ],
)
def test_bad_parameters_are_named(X, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SignatureKernel(**options).fit(X)


def test_a_bad_callable_is_named(X):
    with pytest.raises(ValueError, match="static_kernel must return an array of shape"):
        signature_kernel(X, static_kernel=lambda a, b: (a * b).sum(axis=1))


def test_grid_search_on_ragged_paths(rng):
    y = np.arange(36) % 2
    X = [brownian(rng, n, 2) + 3 * label for n, label in zip([5, 9, 14] * 12, y, strict=True)]
    model = make_pipeline(SignatureKernel(n_jobs=-1), SVC(kernel="precomputed"))
    searches = [
        GridSearchCV(model, {"signaturekernel__gamma": [0.1, 1]}, cv=3, n_jobs=n_jobs).fit(X, y)
        for n_jobs in (1, 2)
    ]
    assert_array_equal(*(search.decision_function(X) for search in searches))
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in searches))
    assert searches[1].best_score_ > 0.9


@pytest.mark.parametrize(
    ("load", "floor"), [(load_japanese_vowels, 0.98), (load_basic_motions, 0.95)]
)
def test_untuned_accuracy_on_real_recordings(load, floor):
    model = make_pipeline(SignatureKernel(), SVC(kernel="precomputed", C=10))
    train, test = load()
    assert model.fit(*train).score(*test) >= floor


@pytest.mark.parametrize("normalize", [False, True])
def test_nystroem_is_exact_on_its_landmarks(X, normalize):
    kernel = SignatureKernel(normalize=normalize)
    features = SignatureNystroem(kernel, n_components=99).fit_transform(np.vstack([X, X[:3]]))
    gram = kernel.fit_transform(np.vstack([X, X[:3]]))
    scale = np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    assert_allclose(features @ features.T / scale, gram / scale, atol=1e-6)


def test_nystroem_improves_with_landmarks_and_feeds_a_linear_model(rng):
    y = np.arange(200) % 2
    X = [brownian(rng, 10, 2) + np.linspace(0, 4 * label, 10)[:, None] for label in y]
    gram = SignatureKernel().fit_transform(X)
    features = [
        SignatureNystroem(n_components=n, random_state=0).fit_transform(X) for n in (5, 25, 125)
    ]
    errors = [np.abs(f @ f.T - gram).mean() for f in features]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    model = make_pipeline(SignatureNystroem(n_components=25, random_state=0), RidgeClassifier())
    assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95
