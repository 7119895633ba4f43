"""Windows, shapelet features and multiscale kernels, against plain transcriptions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sksig import MultiscaleSignatureKernel, SignatureFeatures
from sksig._features.feature_map import FeatureMap
from sksig._features.window_specs import WindowExtractor, WindowSpec, list_product_pairs, pad_paths
from sksig._input import as_paths
from sksig._paths import PathScaler
from support import reference


def compute_reference_windows(x, spec):
    """Return [center, channel, tap], from the definitions in the manual."""
    if "shapes" in spec.form:
        x = (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + 1e-18)
    increments, span = "step" in spec.form, spec.dilation // 2 + 1 if spec.dilation > 2 else 1

    def get_point(i):
        return x[min(max(i, 0), len(x) - 1)]

    def compute_tap(i):
        indices = range(i - span // 2, i - span // 2 + span)
        return np.mean(
            [get_point(k + 1) - get_point(k) if increments else get_point(k) for k in indices],
            axis=0,
        )

    available = max(len(x) - increments, 1)
    count = min(available, max(16, available // (spec.dilation // 2 + 1)))
    centers = (np.arange(count) * ((available - 1) / max(count - 1, 1)) + 0.5).astype(int)
    lags = (np.arange(spec.window) - spec.window // 2) * spec.dilation
    windows = np.array(
        [[compute_tap(center + lag) for lag in lags] for center in centers]
    ).swapaxes(1, 2)
    if spec.form == "shapes":
        windows -= windows.mean(axis=2, keepdims=True)
    if "shapes" in spec.form:
        windows /= np.sqrt((windows**2).sum(axis=2, keepdims=True) + 0.1)
    return windows


@given(
    st.sampled_from(["values", "steps", "shapes", "step shapes"]),
    st.sampled_from([1, 3, 5, 9]),
    st.sampled_from([1, 2, 4, 16]),
    st.lists(st.integers(1, 70), min_size=1, max_size=3),
)
def test_windows_follow_their_definition(form, window, dilation, lengths):
    spec, rng = WindowSpec(form, window, dilation), np.random.default_rng(0)
    X = [rng.normal(size=(length, 2)) for length in lengths]
    for x, nodes in zip(
        X, WindowExtractor(spec, np.ones(2)).transform_paths(as_paths(X)), strict=True
    ):
        assert_allclose(
            nodes, compute_reference_windows(x, spec).reshape(len(nodes), -1), atol=1e-6
        )


@pytest.mark.parametrize("n_channels", [1, 6])
@pytest.mark.parametrize(
    "spec", [WindowSpec("steps", 3), WindowSpec("shapes", 9, 4)], ids=lambda v: v.form
)
def test_features_are_iterated_sums_of_matches(spec, n_channels, rng):
    paths = as_paths([rng.normal(size=(length, n_channels)) for length in (2, 21, 70)])
    feature_map = FeatureMap.from_sample(paths, PathScaler(), [spec], 32, 0)
    (pooler,), padded = feature_map.poolers, pad_paths([spec], paths)
    centers, ends = pooler.extractor.find_centers(padded)
    windows = pooler.extractor.extract_windows(padded, centers).reshape(-1, len(centers))
    exponents = np.einsum("grp,grlw->plgw", windows[pooler.rows], pooler.shapelets[:, :-1])
    exponents = (exponents + pooler.shapelets[:, -1].swapaxes(0, 1)).reshape(len(centers), 3, 32)
    # Every shapelet is a window of these paths, and no match passes 1.
    assert exponents.max() < 1e-2
    assert spec.dilation > 1 or exponents.max(axis=0).min() > -1e-2
    for actual, expected_term in zip(
        feature_map.compute_features(paths), np.split(exponents, ends[1:-1]), strict=True
    ):
        count, matches = len(expected_term), 2 ** np.clip(expected_term, -30, 0)
        (a, b, c), ordered = matches.swapaxes(0, 1), np.triu(np.ones((count, count))) / count
        expected = [
            *matches.mean(axis=0) ** 0.5,
            *(0.3 + np.maximum(-expected_term.max(axis=0), 0)) ** 0.125,
            *(0.3 + np.maximum(-expected_term.min(axis=0), 0)) ** 0.125,
            (np.einsum("sw,st,tw->w", a, ordered, b) / count) ** 0.25,
            (np.einsum("sw,st,tw->w", b, ordered, c) / count) ** 0.25,
            (np.einsum("sw,st,tw,tu,uw->w", a, ordered, b, ordered, c, optimize=True) / count)
            ** 0.25,
            (ordered.sum(axis=1) @ c / count) ** 0.5,
        ]
        assert_allclose(actual, np.ravel(expected), rtol=2e-3)


def test_products_are_realised_covariances(rng):
    increments = rng.normal(size=(30, 2))
    paths = as_paths([np.vstack([[0, 0], increments.cumsum(axis=0)])])
    feature_map = FeatureMap.from_sample(paths, PathScaler(), [WindowSpec("products", 3)], 1, 0)
    increments = increments * feature_map.poolers[0].extractor.factors
    expected = [
        increments[: 30 - (j - i), a] @ increments[j - i :, b] / 30
        for a, i, b, j in list_product_pairs(2)
    ]
    assert len(expected) == 3 + 4 + 4
    assert_allclose(np.sinh(feature_map.compute_features(paths)[0, :11]), expected, atol=1e-6)
    assert len(list_product_pairs(5000)) <= 384


@pytest.mark.parametrize("count", [1, 37, 3000])
def test_there_are_as_many_features_as_asked_for(count, rng):
    X = rng.normal(size=(20, 30, 3))
    features = (transformer := SignatureFeatures(count, random_state=0)).fit_transform(X)
    assert features.shape == (20, count)
    assert sum(block.stop - block.start for block in transformer.blocks_.values()) == count
    assert_allclose(features.mean(axis=0), 0, atol=1e-3)
    assert 0.9 < np.median(features.std(axis=0)) <= 1


def test_features_ignore_units_order_and_threads(rng):
    X = rng.normal(size=(400, 50, 2)).cumsum(axis=1)
    expected = SignatureFeatures(500, random_state=0).fit_transform(X)
    other = SignatureFeatures(500, random_state=0).fit_transform(X[::-1] * [1e9, 1e-7] + [1e10, 0])
    assert_allclose(other[::-1], expected, atol=5e-3)
    assert_array_equal(SignatureFeatures(500, random_state=0, n_jobs=2).fit_transform(X), expected)


def test_irregular_paths_are_read_at_even_times(rng):
    transformer = SignatureFeatures(200, random_state=0).fit(rng.normal(size=(9, 20, 1)))
    times = np.sort(np.r_[0, 1, rng.uniform(size=18)])
    line, uneven = pd.Series(np.linspace(0, 1, 20)), pd.Series(times, index=times)
    assert_allclose(*transformer.transform([line, uneven]), atol=1e-3)


def test_features_stay_finite_on_outlying_flat_and_tiny_paths(rng):
    X = rng.normal(size=(12, 30, 2)) * (rng.uniform(size=(12, 30, 2)) < 0.05)
    outliers = [np.full((30, 2), 1e200), X[0] * 1e30, np.zeros((1, 2)), X[1, :2]]
    for training in (X, X[:1], 0 * X, [*X, X[0] * 1e30]):
        assert np.isfinite(SignatureFeatures(900).fit(training).transform(outliers)).all()
        assert np.isfinite(MultiscaleSignatureKernel().fit(training).transform(outliers[2:])).all()


@pytest.mark.parametrize("fault", ["calm", "volatile", "stale", "spike"])
def test_an_outlier_detector_finds_faults_in_the_features(fault, rng):
    increments, is_outlier = rng.normal(size=(105, 80)), np.arange(105) >= 100
    increments[is_outlier] *= {"calm": 0.5, "volatile": 2}.get(fault, 1)
    increments[is_outlier, 25:55] *= fault != "stale"
    increments[is_outlier, 40:42] += np.array([7, -7]) * (fault == "spike")
    features = SignatureFeatures(2000, random_state=0).fit_transform(increments.cumsum(axis=1))
    assert (
        roc_auc_score(is_outlier, -LocalOutlierFactor().fit(features).negative_outlier_factor_)
        > 0.9
    )


def test_the_multiscale_kernel_is_the_weighted_sum_that_it_reports(rng):
    X = [rng.normal(size=(length, 2)) for length in (3, 6, 9, 9)]
    gram = (fitted := MultiscaleSignatureKernel(tol=1e-7)).fit_transform(X)
    expected = np.zeros((4, 4))
    for (name, weight), kernel in zip(fitted.views_, fitted._kernel.kernels, strict=True):
        assert name == kernel.options.window_spec.name
        nodes = kernel.compute_nodes(as_paths(X))
        operands = [(x, np.full(len(x), kernel.weight**0.5 / len(x))) for x in nodes]
        static = "linear" if name == "products of steps" else "rbf"
        expected_term = np.array(
            [[reference.accumulated(a, b, static)[-1, -1] for b in operands] for a in operands]
        )
        expected += (
            weight
            * expected_term
            / np.sqrt(np.outer(expected_term.diagonal(), expected_term.diagonal()))
        )
    assert_allclose(gram, expected, atol=1e-6)
    assert_allclose(gram.diagonal(), 1)


@pytest.mark.parametrize(
    "encode", [lambda y: y, lambda y: np.array(["a", "b"])[y], lambda y: y / 3]
)
def test_labels_move_the_weight_to_the_groups_that_matter(encode, rng):
    y = np.arange(90) % 2
    X = (rng.normal(size=(90, 30)) * (1 + y[:, None])).cumsum(axis=1)
    model = make_pipeline(MultiscaleSignatureKernel(), SVC(kernel="precomputed"))
    assert model.fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    weights = dict(MultiscaleSignatureKernel().fit(X[:60], encode(y[:60])).views_)
    assert sum(weights.values()) == pytest.approx(1)
    assert sum(weight for name, weight in weights.items() if "shapes" in name) < 0.1
