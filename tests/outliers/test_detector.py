"""The detector's false alarm rate and power, and the arithmetic of its p-values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksig import SignatureOutlierDetector, sliding_windows
from sksig._input import as_paths
from sksig.inspection import compute_attributions
from sksig.outliers._calibration import Calibration
from sksig.outliers._splits import Timeline
from support.faults import FAULTS, inject_fault
from support.planted_changes import filter_noise


def simulate_paths(rng, n_paths, n_steps=32):
    """Return four AR(0.8) channels with correlation 0.9."""
    noise = rng.normal(size=(n_paths, n_steps, 5))
    return filter_noise(noise[..., :4] + 3 * noise[..., 4:], "AR(0.8)")


@pytest.fixture(scope="module")
def detector():
    return SignatureOutlierDetector(0.05).fit(simulate_paths(np.random.default_rng(1), 200))


def test_normal_paths_have_uniform_pvalues(detector, rng):
    X = simulate_paths(rng, 600)
    pvalues, labels = detector.compute_pvalues(X), detector.predict(X)
    assert_array_equal(labels == -1, pvalues <= 0.05)
    assert 0.02 < np.mean(labels == -1) < 0.075
    assert np.mean(pvalues <= 0.5) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_one_channel_is_detected(detector, rng, fault):
    normal = simulate_paths(rng, 40)
    X = inject_fault(normal, fault, rng)
    assert np.mean(detector.predict(X) == -1) >= 0.9
    channels = (normal != X).any(axis=1).argmax(axis=1)
    assert np.mean(detector.compute_channel_scores(X).argmax(axis=1) == channels) >= 0.9


def test_attributions_locate_a_fault(detector, rng):
    X = simulate_paths(rng, 6)
    X[0, 20, 2] += 30
    attributions = compute_attributions(detector, X, n_intervals=4, n_repeats=1)[0]
    assert np.unravel_index(attributions.argmax(), attributions.shape) == (2, 2)


def test_a_score_depends_only_on_its_path(detector, rng):
    X = [simulate_paths(rng, 1, length)[0] for length in (1, 3, 32, 32, 90)]
    expected = detector.score_samples(X)
    assert_allclose([detector.score_samples([path])[0] for path in X], expected)
    assert_array_equal(pickle.loads(pickle.dumps(detector)).score_samples(X), expected)


@pytest.mark.parametrize("form", ["overlapping", "copied", "missing", "irregular"])
def test_the_false_alarm_rate_holds(rng, form):
    train, test = simulate_paths(rng, 60, 16), simulate_paths(rng, 200, 16)
    if form == "overlapping":
        train = rng.permutation(sliding_windows(simulate_paths(rng, 1, 960)[0], 16, stride=2))
    elif form == "copied":
        train = rng.permutation(np.repeat(train, 3, axis=0))
    elif form == "missing":
        train, test = (np.where(rng.random(X.shape) < 0.3, np.nan, X) for X in (train, test))
    else:
        train, test = (
            [pd.DataFrame(x).rename_axis("time")[rng.random(16) < 0.7] for x in X]
            for X in (train, test)
        )
    detector = SignatureOutlierDetector().fit(train)
    assert detector.n_independent_paths_ == 60
    assert 0.08 < np.mean(detector.compute_pvalues(test) <= 0.2) < 0.3


def test_references_share_no_step_with_the_held_out_windows(rng):
    recording = rng.normal(size=400)
    timeline = Timeline.from_paths(
        as_paths(rng.permutation(sliding_windows(recording, 10, stride=5)))
    )
    folds = timeline.assign_folds(rng.normal(size=(timeline.n_clusters, 3)))
    assert set(folds) == set(range(5))
    for fold in range(5):
        held_out = np.flatnonzero(folds == fold)
        values = timeline.paths.take(held_out).points
        expected = [i for i, path in enumerate(timeline.paths) if not np.isin(path, values).any()]
        assert_array_equal(timeline.select_references(held_out), expected)


def test_few_paths_still_flag_a_gross_outlier_and_a_constant_channel_that_moves(rng):
    X = np.concatenate([rng.normal(size=(33, 16, 1)), np.ones((33, 16, 1))], axis=2)
    X[31, 5, 0], X[32, 8:, 1] = 50, 2
    assert SignatureOutlierDetector().fit(X[:30]).predict(X[30:]).tolist() == [1, -1, -1]


def test_a_frequent_constant_path_is_normal(rng):
    X = rng.normal(size=(60, 16)) * (np.arange(60) % 2)[:, None]
    assert SignatureOutlierDetector(0.2).fit(X).predict(np.zeros((1, 16))) == 1


def test_fit_predict_flags_the_outliers_among_the_training_paths(rng):
    X = rng.normal(size=(100, 16))
    X[[7, 50]] *= [[6], [0.05]]
    assert {7, 50} <= set(np.flatnonzero(SignatureOutlierDetector(0.05).fit_predict(X) == -1))


def test_threads_change_nothing(rng):
    X = rng.normal(size=(25, 12))
    scores = [SignatureOutlierDetector(n_jobs=n).fit(X[:20]).decision_function(X) for n in (1, 2)]
    assert_array_equal(*scores)


def test_bad_input_is_rejected_and_keeps_the_fit(rng):
    X = rng.normal(size=(10, 12))
    detector = SignatureOutlierDetector().fit(X)
    expected = detector.decision_function(X + 1)
    with pytest.raises(ValueError, match="n_samples=109, of which 4 share no observation"):
        detector.fit(sliding_windows(rng.normal(size=138), 30, stride=1))
    with pytest.raises(ValueError, match="alpha must be"):
        detector.set_params(alpha=1.0).fit(X)
    assert_array_equal(detector.decision_function(X + 1), expected)


def test_pvalues_are_conformal_ranks():
    calibration = Calibration.fit(np.array([3.0, 1.0, 2.0, 2.0]), 4)
    assert_allclose(calibration.compute_pvalues(np.array([0, 2, 2.5, 3])), [1, 0.8, 0.4, 0.4])


@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.3])
def test_exponential_scores_get_exact_pvalues_past_the_largest(rng, alpha):
    calibrations = [Calibration.fit(scores, 19) for scores in rng.exponential(size=(2000, 19))]
    thresholds = np.array([calibration.compute_threshold(alpha) for calibration in calibrations])
    assert np.exp(-thresholds).mean() == pytest.approx(alpha, rel=0.25 if alpha < 0.05 else 0.06)
    below, above = calibrations[0].compute_pvalues(thresholds[0] + np.array([-1e-9, 1e-9]))
    assert below > alpha >= above
