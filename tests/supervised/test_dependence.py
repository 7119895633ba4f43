"""Tuning on overlapping windows and on several records of each subject."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sksig import (
    MultiscaleSignatureKernel,
    SignatureClassifier,
    SignatureRegressor,
    sliding_windows,
)
from sksig._cross_validation import find_dependence
from sksig._input import as_paths
from sksig._stats.calibration import compute_skill_weight
from sksig._stats.folds import make_purged_folds
from sksig.kernels import PathKernel


def cut_random_walk(rng, n_windows):
    """Return windows of 22 steps at stride 1, and the sign of the next five steps' sum."""
    windows = sliding_windows(rng.normal(size=n_windows + 26).cumsum(), 27, stride=1)
    return windows[:, :22], (windows[:, -1] > windows[:, 21]).astype(int)


def simulate_subjects(rng, n_subjects, n_records=5):
    """Each subject has a waveform of its own, and a label that is unrelated to it."""
    subjects = np.repeat(np.arange(n_subjects), n_records)
    X = rng.normal(size=(n_subjects, 16))[subjects] + 0.3 * rng.normal(size=(len(subjects), 16))
    return X, rng.permutation(np.arange(n_subjects) % 2)[subjects], subjects


def test_a_random_walk_gives_no_confidence(regime, rng):
    X, y = cut_random_walk(rng, 1250)
    model = SignatureClassifier().fit(X[:250], y[:250])
    probabilities, base_rate = model.predict_proba(X[280:]), np.full(970, y[:250].mean())
    assert log_loss(y[280:], probabilities) < log_loss(y[280:], base_rate) + 0.02
    assert probabilities.max() < 0.8
    assert min(np.abs(train[:, None] - test).min() for train, test in model.cv_.split(X)) >= 22


@pytest.mark.parametrize("form", ["shuffled", "rebased", "dated"])
def test_overlap_is_detected_in_any_form(form, rng):
    X, y = cut_random_walk(rng, 200)
    starts = np.arange(200) if form == "rebased" else rng.permutation(200)
    X = X[starts] - X[starts, :1] * (form == "rebased")
    if form == "dated":  # the noise leaves only the dates to show the overlap
        dates = pd.date_range("2020-01-01", periods=230)
        noisy = X + 0.1 * rng.normal(size=X.shape)
        X = [pd.Series(x, dates[s : s + 22]) for x, s in zip(noisy, starts, strict=True)]
    order, intervals, _ = find_dependence(as_paths(X), y[starts, None] * 1.0)
    for fold in make_purged_folds(order, intervals).splits:
        train = fold.get_training_rows(200)
        assert len(train) > 100
        assert np.abs(starts[train, None] - starts[fold.test]).min() >= 22


@pytest.mark.parametrize("n_classes", [2, 12, None])
def test_sorting_by_the_target_is_not_dependence(n_classes, rng):
    y = np.sort(rng.uniform(size=120)) if n_classes is None else np.arange(120) * n_classes // 120
    X = rng.normal(size=(120, 20)) + 5 * y[:, None]
    targets = y[:, None] if n_classes is None else np.eye(n_classes)[y]
    assert find_dependence(as_paths(X), targets, None if n_classes is None else y) is None


@pytest.mark.parametrize("has_groups", [True, False], ids=["shuffled groups", "row order"])
def test_records_of_one_subject_do_not_validate_each_other(has_groups, rng):
    X, y, subjects = simulate_subjects(rng, 120)
    rows = rng.permutation(150) if has_groups else np.arange(150)
    groups = subjects[rows].astype(str) if has_groups else None
    model = SignatureClassifier().fit(X[rows], y[rows], groups=groups)
    assert log_loss(y[150:], model.predict_proba(X[150:])) < 0.75
    if has_groups:
        naive = SignatureClassifier(cv=LeaveOneOut()).fit(X[rows], y[rows])
        assert log_loss(y[150:], naive.predict_proba(X[150:])) > 0.9


@pytest.mark.parametrize(
    ("cv", "regime"), [("auto", "gram"), (GroupKFold(4), "stream")], indirect=["regime"], ids=str
)
def test_intervals_cover_new_subjects(cv, regime, rng):
    X, _, subjects = simulate_subjects(rng, 160, 3)
    y, rows = rng.normal(size=160)[subjects], rng.permutation(150)
    model = SignatureRegressor(cv=cv).fit(X[rows], y[rows], groups=subjects[rows])
    mean, std = model.predict(X[150:], return_std=True)
    assert np.mean(np.abs(mean - y[150:]) < 1.96 * std) > 0.87
    for train, test in model.cv_.split(X[rows], y[rows], subjects[rows]):
        assert not np.isin(subjects[rows][train], subjects[rows][test]).any()


@pytest.mark.parametrize(
    "cv",
    [
        3,
        TimeSeriesSplit(3, gap=2),
        ShuffleSplit(4, random_state=0),
        list(KFold(2).split(range(40))),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_any_splitter_tunes_the_model(cv, rng):
    y = np.arange(80) % 2
    X = rng.normal(size=(80, 12)) + 2 * y[:, None]
    model = SignatureClassifier(cv=cv).fit(X[:40], y[:40], sample_weight=np.arange(40) > 0)
    assert log_loss(y[40:], model.predict_proba(X[40:])) < 0.2
    assert model.cv_ is cv or not hasattr(cv, "split")


def test_windows_that_all_overlap_still_fit(rng):
    X = sliding_windows(rng.normal(size=70).cumsum(), 40, stride=1)
    model = SignatureRegressor().fit(X, X[:, -1])
    assert all(len(train) for train, _ in model.cv_.split(X))
    assert np.isfinite(model.predict(X, return_std=True)).all()


def test_groups_are_routed_by_default(rng):
    X, y, subjects = simulate_subjects(rng, 8)
    kernel = make_pipeline(MultiscaleSignatureKernel(), SVC(kernel="precomputed"))
    options = {"cv": GroupKFold(2), "params": {"groups": subjects}, "return_estimator": True}
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = cross_validate(SignatureClassifier(), X, y, **options)["estimator"][0]
        pipeline = cross_validate(kernel, X, y, **options)["estimator"][0]
    assert classifier.cv_.reason == pipeline[0].cv_.reason == "groups"


def test_groups_are_paired_by_id(rng):
    X, y, subjects = simulate_subjects(rng, 6)
    ids = pd.Index([f"record {i}" for i in range(30)])
    groups = pd.Series(subjects, ids).sample(frac=1, random_state=0)
    model = SignatureClassifier().fit(pd.DataFrame(X, ids), y, groups=groups)
    assert all(len(set(subjects[test])) == 1 for _, test in model.cv_.split())


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        ("loo", None, "cv must be 'auto'"),
        ("auto", [0, 1], "groups must have shape"),
        ("auto", [0, 1, np.nan] * 4, "groups is missing at index 2"),
        ("auto", ["a", None] * 6, "groups is missing at index 1"),
        (GroupKFold(2), None, "groups"),
        ([(np.arange(8), np.arange(7, 12))], None, "row 7 in both"),
    ],
)
def test_bad_folds_are_refused(cv, groups, message, rng):
    with pytest.raises(ValueError, match=message):
        SignatureRegressor(cv=cv).fit(rng.normal(size=(12, 9)), np.arange(12), groups=groups)


def test_fit_transform_computes_each_pair_once(rng, monkeypatch):
    X, y, pair_counts = rng.normal(size=(30, 12)), np.arange(30) % 2, []
    monkeypatch.setattr("sksig.kernels._multiscale.MAX_WEIGHTING_ROWS", 20)
    model, compute_gram = MultiscaleSignatureKernel(tol=1e-9), PathKernel.compute_gram

    def count_pairs(self, x, y, symmetric=False):
        gram = compute_gram(self, x, y, symmetric=symmetric)
        pair_counts.append(gram.size / (1 + symmetric))
        return gram

    monkeypatch.setattr(PathKernel, "compute_gram", count_pairs)
    model.fit(X, y)
    n_fit_pairs, n_kernels = sum(pair_counts), sum(group.weight > 0 for group in model.views_)
    gram = model.fit_transform(X, y)
    assert sum(pair_counts) - 2 * n_fit_pairs == n_kernels * (30**2 - 20**2) / 2
    assert_allclose(gram, model.transform(X), atol=1e-8)
    assert_array_equal(gram, gram.T)


def test_skill_counts_only_if_the_folds_agree(rng):
    labels, fold_indices = np.eye(2)[rng.integers(2, size=200)], np.arange(200) // 20
    signs = np.where(fold_indices < 6, 1.0, -1.0)[:, None]
    noisy = labels + rng.normal(size=(200, 2))
    assert compute_skill_weight(noisy, labels, np.ones(200), fold_indices) > 0.9
    assert compute_skill_weight(signs * labels, labels, np.ones(200), fold_indices) < 0.1
