"""Masks and fills agree with pandas, path by path."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksig._input import as_paths, as_variables
from sksig._paths import (
    Paths,
    PathScaler,
    align_time_spans,
    fill_forward,
    find_last_observations,
    mark_stale_values,
    mask_paths,
    resample_paths,
)


@pytest.fixture
def frames(rng):
    frames = []
    for length in (9, 1, 14, 2):
        values = rng.normal(size=(length, 3))
        values[:, 1:][rng.random((length, 2)) < 0.5] = np.nan
        frames.append(pd.DataFrame(values, rng.uniform(1, 2, length).cumsum()))
    frames[2][2] = np.nan
    return frames


def test_missing_values_are_interpolated_in_time(frames):
    paths = as_paths(frames, allow_nan=True)
    assert_array_equal(paths.get_masked_points(), pd.concat(frames))
    for path, frame in zip(paths, frames, strict=True):
        assert_allclose(path, frame.interpolate("index", limit_direction="both").fillna(0))


def test_missing_values_are_refused_by_default(frames):
    for X in frames, as_paths(frames, allow_nan=True):
        with pytest.raises(ValueError, match=r"path 0, step \d, channel \d contains NaN"):
            as_paths(X)


def test_fill_forward_and_last_observations(frames):
    paths = as_paths(frames, allow_nan=True)
    firsts = pd.DataFrame([frame.bfill().iloc[0] for frame in frames]).mean()
    expected = pd.concat([frame.ffill() for frame in frames])
    assert_allclose(fill_forward(paths).points, expected.fillna(firsts))
    assert_allclose(fill_forward(paths, np.full(3, 7.0)).points, expected.fillna(7))
    rows = find_last_observations(paths)
    assert_allclose(np.where(rows < 0, np.nan, paths.points[rows, np.arange(3)]), expected)


def test_resampling_by_last_values_never_reads_ahead(frames):
    frame = frames[0]
    frame.iloc[0] = 0.0
    resampled = resample_paths(as_paths([frame], allow_nan=True), 7, "last")
    times = np.linspace(frame.index[0], frame.index[-1], 7)
    assert_array_equal(resampled.points, frame.ffill().reindex(times, method="ffill"))
    counts = frame.notna().cumsum().reindex(times, method="ffill")
    assert_array_equal(resampled.observed, np.diff(counts, axis=0, prepend=0) > 0)


def test_aligned_variables_are_filled_forward():
    x = pd.Series([1, np.nan, np.nan, 4, 5], [1.0, 2, 3, 4, 5])
    y = pd.Series([0.0, 1.0], [2.5, 5])
    aligned = align_time_spans([as_paths([s], allow_nan=True) for s in (x, y)])[0]
    assert_array_equal(aligned.points[:, 0], [1, 1, 4, 5])
    assert_array_equal(aligned.observed[:, 0], [True, False, True, True])


def test_the_mask_follows_the_points(frames):
    paths = as_paths(frames, allow_nan=True)
    assert_array_equal(paths.take([2, 0]).get_masked_points(), pd.concat([frames[2], frames[0]]))
    assert_array_equal(paths.reverse_time().get_masked_points()[:9], frames[0][::-1])
    assert_array_equal(paths.select_channels([2]).get_masked_points(), pd.concat(frames)[[2]])
    joined = Paths.concatenate([as_paths(np.ones((1, 2, 3))), paths])
    assert_array_equal(joined.get_masked_points()[2:], pd.concat(frames))


def test_hidden_values_leave_no_trace(frames, rng):
    paths = as_paths(frames, allow_nan=True)
    kept = rng.random(paths.points.shape) < 0.6
    masks = np.split(kept, paths.offsets[1:-1])
    hidden = [frame.where(mask) for frame, mask in zip(frames, masks, strict=True)]
    expected = as_paths(hidden, allow_nan=True, keep_padding=True)
    assert_array_equal(mask_paths(paths, kept).points, expected.points)


def test_the_scaler_learns_from_observations_only(frames):
    paths = as_paths([frame + 1000 for frame in frames], allow_nan=True)
    scaler = PathScaler.fit(paths)
    assert_allclose(scaler.offset, pd.concat(frames).mean() + 1000)
    assert_allclose(scaler.scale, 1 / pd.concat(frames).std(ddof=0))
    assert not scaler.transform_paths(paths)[2][:, 2].any()


def test_variables_stay_synchronous_when_a_last_value_is_missing(rng):
    X = rng.normal(size=(3, 2, 8))
    X[0, 0, -1] = X[1, :, -3:] = np.nan
    lengths = [list(paths.lengths) for paths in as_variables(X, allow_nan=True).paths]
    assert lengths == [[7, 5, 8], [8, 5, 8]]  # no value is missing, so this is only padding
    X[2, 1, 3] = np.nan
    lengths = [list(paths.lengths) for paths in as_variables(X, allow_nan=True).paths]
    assert lengths == [[8, 5, 8], [8, 5, 8]]


@pytest.mark.parametrize(("frequency", "decimals"), [("B", 2), ("B", 12), ("MS", 12)])
def test_filled_values_are_stale(frequency, decimals, rng):
    dates = pd.date_range("2020", periods=300, freq=frequency)
    prices = pd.Series(100 + rng.normal(size=300).cumsum(), dates).round(decimals).asfreq("D")
    observed = mark_stale_values(as_paths([prices.ffill()])).observed[:, 0]
    assert not observed[prices.isna()].any()
    assert observed[prices.notna()].mean() > 0.98


def test_real_repeats_are_not_stale(rng):
    channels = [
        *(rng.poisson(rate, 1000) for rate in (0.01, 1, 20, 500)),
        rng.normal(size=1000).cumsum().round(1),
        rng.exponential(size=1000) * (rng.random(1000) < 0.3),
        rng.poisson(0.1, 1000).cumsum(),
        np.ones(1000),
    ]
    assert mark_stale_values(as_paths([np.column_stack(channels)])).observed is None
