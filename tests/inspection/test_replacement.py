"""What the estimator receives: the caller's container, with one segment replaced and no jump."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz

from sksig._input import as_paths
from sksig.inspection import compute_attributions
from sksig.inspection._bridge import Bridge
from support.planted_changes import filter_noise
from tests.input.entries import DATES, DAYS, IDS, WALKS, make_frames, make_panel


class Recorder:
    def __init__(self):
        self.inputs = []

    def predict(self, X):
        self.inputs.append(X)
        return np.zeros(len(as_paths(X, allow_nan=True)))


def record_inputs(X, **options):
    """Return the unchanged input, and then one for each channel and interval."""
    recorder = Recorder()
    compute_attributions(recorder, X, n_repeats=1, **options)
    return recorder.inputs


HAS_GAPS = np.where(np.random.default_rng(0).random(WALKS.shape) < 0.2, np.nan, WALKS)
FORMS = {
    "array": WALKS,
    "float32": WALKS.astype(np.float32),
    "table": WALKS[..., 0],
    "frame as a table": pd.DataFrame(WALKS[..., 0], IDS, DAYS),
    "nested lists": WALKS.tolist(),
    "ragged": [walk[: 6 + i // 2] for i, walk in enumerate(WALKS)],
    "padded": np.where(np.arange(12)[:, None] < 6 + np.arange(12)[:, None, None], WALKS, np.nan),
    "missing": HAS_GAPS,
    "series": [pd.Series(w[:, 0], DATES, name=name) for w, name in zip(WALKS, IDS, strict=True)],
    "newest first": [frame.iloc[::-1] for frame in make_frames(index=DATES)],
    "columns in any order": [f[["a", "b"][:: (-1) ** i]] for i, f in enumerate(make_frames())],
    "nullable": [frame.astype("Float64") for frame in make_frames(HAS_GAPS)],
    "panel": make_panel(index=DATES).sort_index(level=1, sort_remaining=False),
    "nested frame": pd.DataFrame([{c: f[c] for c in f} for f in make_frames()], IDS),
    "xarray": xr.DataArray(WALKS, {"id": IDS, "time": DAYS, "channel": ["a", "b"]}),
    "polars": [pl.DataFrame({"time": DATES, "a": walk[:, 0]}) for walk in WALKS],
}


@pytest.mark.parametrize("form", FORMS)
def test_only_one_segment_changes_in_every_form(form):
    X, before = FORMS[form], as_paths(copy.deepcopy(FORMS[form]), allow_nan=True)
    unchanged, *perturbed = record_inputs(X, n_intervals=3)
    assert_array_equal(as_paths(unchanged, allow_nan=True).points, before.points)
    assert len(perturbed) == 3 * before.n_channels
    intervals = np.minimum(np.round(3 * before.get_times(), 6) // 1, 2)
    for index, collection in enumerate(perturbed):
        assert type(collection) is type(X)
        paths, expected = as_paths(collection, allow_nan=True), np.zeros(before.points.shape, bool)
        expected[intervals == index % 3, index // 3] = True
        observed = before.get_observed()
        assert_array_equal(paths.get_observed(), observed)
        assert_array_equal((paths.points != before.points)[observed], expected[observed])
        for field in "timestamps", "ids", "channels":
            assert_array_equal(getattr(paths, field), getattr(before, field))
    assert_array_equal(as_paths(X, allow_nan=True).points, before.points)


@pytest.mark.parametrize("process", ["white noise", "random walk", "AR(0.8)", "smooth"])
def test_the_distribution_of_every_increment_is_kept(rng, process):
    X = filter_noise(rng.normal(size=(2000, 40, 1)), process)
    for perturbed in record_inputs(X, n_intervals=4)[1:]:
        assert np.mean(perturbed != X) == 0.25
        for order in 0, 1, 2:
            assert_allclose(*(np.diff(a, order, axis=1).std(axis=0) for a in (perturbed, X)), 0.15)


def test_ragged_walks_get_no_jump_and_keep_their_origin(rng):
    X = [np.r_[0, rng.choice([-1.5, 1.5], length).cumsum()] for length in rng.integers(60, 200, 50)]
    for perturbed in record_inputs(X, n_intervals=3)[1:]:
        assert max(np.abs(np.diff(path)).max() for path in perturbed) < 3.5
        assert max(abs(path[0]) for path in perturbed) < 1e-6


def test_counts_stay_counts_and_prices_stay_positive(rng):
    walks = rng.normal(size=(30, 20)).cumsum(axis=1)
    X = np.stack([rng.poisson(np.exp(walks / 3)), np.exp(walks)], axis=2)
    perturbed = np.array(record_inputs(X, n_intervals=4))
    assert_array_equal(perturbed[..., 0], np.abs(perturbed[..., 0].round()))
    assert perturbed[..., 1].min() > 0


@pytest.mark.parametrize(("n_before", "n_after"), [(2, 2), (2, 0), (0, 2), (1, 2), (2, 1)])
@pytest.mark.parametrize("length", [1, 2, 6])
def test_the_bridge_is_the_gaussian_conditional_mean(n_before, length, n_after):
    correlations = [1.0, 0.5 / 0.7]  # of x[t] = 0.5 x[t - 1] + 0.3 x[t - 2] + noise
    while len(correlations) < 10:
        correlations.append(0.5 * correlations[-1] + 0.3 * correlations[-2])
    covariance = toeplitz(correlations[: n_before + length + n_after])
    segment = np.arange(n_before, n_before + length)
    context = np.delete(np.arange(len(covariance)), segment)
    expected = np.linalg.solve(covariance[context][:, context], covariance[context][:, segment]).T
    filters = [np.ones(1), np.array([1, -0.5 / 0.7]), np.array([1, -0.5, -0.3])]
    bridge = Bridge(filters, np.ones(3), np.zeros(2))
    assert_allclose(bridge.compute_weights(n_before, length, n_after), expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_long_noiseless_paths_stay_bounded(rng, scale):
    times = np.linspace(0, 1, 5000)[:, None]
    sines = np.sin(9 * times + rng.uniform(0, 6, (6, 1, 1)))
    X = scale * np.concatenate([sines, times * rng.uniform(-1, 1, (6, 1, 1))], axis=2)
    assert np.abs(record_inputs(X, n_intervals=3)).max() < 3.1 * scale
