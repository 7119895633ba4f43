"""Other rates, gaps, missing values and covariates, through every public entry."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import sksig
from sksig.datasets import reverse_half
from support import recordings
from tests.input.entries import (
    IDS,
    LABELS,
    PATH_ENTRIES,
    VARIABLE_ENTRIES,
    WALKS,
    make_frames,
    make_panel,
)

ENTRIES = PATH_ENTRIES | VARIABLE_ENTRIES
#: These take the paths as they are, and learn nothing.
UNFITTED = {"signature_kernel", "signature_kernel's Y", "reverse_half"}
#: Each maps paths of a fitted estimator to numbers, by way of windows.
WINDOW_METHODS = [
    (sksig.SignatureKernel(window=3, accumulate=True), "transform"),
    (sksig.SignatureKernel(window=3, scale=0.5), "transform"),
    (sksig.SignatureKernel(lead_lag=True), "transform"),
    (sksig.SignatureNystroem(sksig.SignatureKernel(window=3), random_state=0), "transform"),
    (sksig.MultiscaleSignatureKernel(), "transform"),
    (sksig.SignatureFeatures(100, random_state=0), "transform"),
    (sksig.SignatureClassifier(), "predict_proba"),
    (sksig.SignatureRegressor(), "predict"),
]


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


# Rates and gaps


@pytest.mark.parametrize(("estimator", "method"), WINDOW_METHODS, ids=repr)
def test_windows_span_the_same_time_at_any_rate(estimator, method):
    times = np.arange(12) / 4 + 1
    frames = make_frames(index=times)
    apply = getattr(estimator.fit(frames, LABELS == "forward"), method)
    finer = [f.reindex(np.arange(34) / 12 + 1).interpolate("index") for f in frames]
    dropped = [f.drop(times[[2, 3, 7]]) for f in frames]
    interpolated = [f.reindex(times).interpolate("index") for f in dropped]
    # A supervised model also summarises the observations themselves, before they are resampled.
    tolerance = 1e-4 if method == "transform" else 0.02
    assert_allclose(apply(finer), apply(frames), atol=tolerance)
    assert_allclose(apply(dropped), apply(interpolated), atol=tolerance)


@pytest.mark.parametrize("entry", [entry for entry in ENTRIES if entry not in UNFITTED])
def test_the_length_of_a_break_does_not_matter(entry):
    short, long = (make_frames(index=np.r_[:6, gap : gap + 6]) for gap in (500, 10**9))
    assert_close(ENTRIES[entry](long), ENTRIES[entry](short))


def test_half_of_the_test_rows_are_dropped(rng):
    times, y = np.arange(120), np.arange(80) % 2
    values = np.sin(np.outer(1 + 0.2 * y, times) / 5 + rng.uniform(0, 6, (80, 1)))
    X = [pd.Series(path, times) for path in values + 0.02 * rng.normal(size=values.shape)]
    model = sksig.SignatureClassifier().fit(X[:40], y[:40])
    assert model.score(recordings.drop_rows(rng, X[40:], 0.5), y[40:]) >= 0.95


def test_sines_at_another_rate(rng):
    model = sksig.SignatureClassifier().fit(*recordings.make_sines(rng, 40, 100))
    for rate in 70, 150:
        assert model.score(*recordings.make_sines(rng, 40, rate)) >= 0.95


def test_volatility_across_a_weekend(rng):
    (X, y), (X_test, y_test) = (recordings.make_bars(rng, 60) for _ in range(2))
    predicted = sksig.SignatureRegressor().fit(X, y).predict(X_test)
    assert_close(
        predicted, sksig.SignatureRegressor().fit(np.array(X), y).predict(np.array(X_test))
    )
    assert np.corrcoef(predicted, y_test)[0, 1] ** 2 > 0.9


def test_segments_that_are_far_apart(rng):
    train, test = (recordings.make_segments(rng, 60) for _ in range(2))
    assert sksig.SignatureClassifier().fit(*train).score(*test) >= 0.95


# Missing values

INCOMPLETE = recordings.hide_values(np.random.default_rng(0), WALKS, 0.15)
INCOMPLETE[:, [0, -1]] = WALKS[:, [0, -1]]


def test_a_kernel_joins_the_observed_points():
    X = make_frames(INCOMPLETE)
    joined = [frame.interpolate("index") for frame in X]
    assert_close(*(sksig.signature_kernel(paths, add_time=True) for paths in (X, joined)))
    for kernel in sksig.SignatureKernel(), sksig.SignatureFeatures(100, random_state=0):
        assert_close(kernel.fit(make_frames()).transform(X), kernel.transform(joined))


@pytest.mark.parametrize("entry", ENTRIES)
def test_missing_values_in_each_form(entry):
    steps = np.arange(12)
    expected = ENTRIES[entry](make_frames(INCOMPLETE, steps))
    assert not np.isnan(expected).all()
    assert_close(ENTRIES[entry](make_panel(INCOMPLETE, steps).astype("Float64")), expected)
    if entry in PATH_ENTRIES:
        assert_close(ENTRIES[entry](INCOMPLETE), expected)


def test_channels_in_cells_may_have_separate_timestamps():
    frames = make_frames(INCOMPLETE)
    cells = {c: pd.Series([f[c].dropna() for f in frames], dtype=object) for c in "ab"}
    expected = sksig.signature_kernel(frames, add_time=True)
    assert_close(sksig.signature_kernel(pd.DataFrame(cells), add_time=True), expected)


def test_an_absent_channel_is_at_its_training_mean():
    kernel, X = sksig.SignatureKernel().fit(WALKS + 100), np.repeat(WALKS[:1] + 100, 2, axis=0)
    X[:, :, 1] = [[np.nan], [kernel.offset_[1]]]
    assert_close(*kernel.transform(X))


def test_reversal_keeps_values_missing():
    X, y = reverse_half(INCOMPLETE, random_state=0)
    assert_array_equal(
        X, np.where((y == "backward")[:, None, None], INCOMPLETE[:, ::-1], INCOMPLETE)
    )


def test_a_clinical_table_is_cross_validated(rng):
    """No row is complete, and the label is told by a level and by how often a test is ordered."""
    y, tables = np.arange(60) % 2, []
    for stay, label in enumerate(y):
        for channel, count, level in ("HR", 30, 80 + 4 * label), ("pH", 5 * label, 7), ("K", 3, 4):
            minutes, values = rng.integers(2880, size=count), rng.normal(level, 5, count)
            tables.append(
                pd.DataFrame({"stay": stay, "minute": minutes, "test": channel, "x": values})
            )
    X = sksig.split_paths(pd.concat(tables, ignore_index=True), id="stay", channel="test")
    assert cross_val_score(sksig.SignatureClassifier(), X, y, cv=2).mean() > 0.9


# Covariates


@pytest.mark.parametrize(
    "entry",
    [
        e
        for e in PATH_ENTRIES
        if not e.startswith(("squared", "mmd", "Hi", "Dis")) and "'s Y" not in e
    ],
)
def test_a_text_covariate_is_its_indicators(entry):
    sites = np.array(["north", "south"])[np.arange(len(IDS)) // 3 % 2]
    X = [frame.assign(site=site) for frame, site in zip(make_frames(), sites, strict=True)]
    encoded = [
        f.assign(n=f["site"] == "north", s=f["site"] == "south").drop(columns="site") for f in X
    ]
    assert_close(ENTRIES[entry](X), ENTRIES[entry](encoded))


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_covariates_need_no_argument_in_cross_validation(dtype, rng):
    sites, ages = rng.choice(["north", "south", "east"], 90), rng.integers(20, 80, 90)
    X = [
        pd.DataFrame({"x": rng.normal(size=20), "age": age, "site": site}).astype({"site": dtype})
        for age, site in zip(ages, sites, strict=True)
    ]
    y = ages / 20 + (sites == "north")
    assert cross_val_score(sksig.SignatureRegressor(), X, y, cv=2).mean() > 0.95


def test_the_tests_see_a_covariate(rng):
    north, south = ([frame.assign(site=site) for frame in make_frames()] for site in "ns")
    assert sksig.mmd_test(north, south, random_state=0).pvalue < 0.01
    assert sksig.squared_mmd(north, south) > sksig.squared_mmd(north, north)


@pytest.mark.parametrize("constant", [0.0, 0.1, 300])
def test_a_jump_in_a_constant_channel_is_visible(constant):
    X = np.dstack([WALKS, np.full((12, 12), constant)])
    transformer = sksig.SignatureFeatures(100, random_state=0).fit(X)
    changed = X.copy()
    changed[0, 6:, 2] = 1000
    changed[1, :, 2] = np.float32(constant)
    features = transformer.transform(X)
    distances = np.linalg.norm(transformer.transform(changed) - features, axis=1)
    assert distances[0] > np.linalg.norm(features - features[0], axis=1).max()
    assert not distances[1:].any()
