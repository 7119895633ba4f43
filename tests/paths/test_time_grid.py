"""The learned sampling interval, and the gaps that are breaks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksig._input import as_paths
from sksig._paths import TimeGrid


def read_series(*series):
    return as_paths(list(series), allow_nan=True)


def make_series(rng, index):
    return pd.Series(rng.normal(size=len(index)), index)


def resample_values(grid, series, how="linear"):
    return grid.resample(read_series(series), how).points[:, 0]


def make_bars(days, frequency, count):
    ranges = [pd.date_range(f"{day} 09:30", periods=count, freq=frequency) for day in days]
    return ranges[0].append(ranges[1:])


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(50),
        np.arange(50, dtype=np.float32) / 250 + 100,
        np.arange(50) + np.cos(np.arange(50)) / 10,
        pd.date_range("2020", periods=50, freq="MS"),
        pd.date_range("2020", periods=50, freq="ns"),
        pd.date_range("2020", periods=50, freq="us"),
        pd.bdate_range("2020", periods=50),
        make_bars(["2024-01-04", "2024-01-05", "2024-01-08"], "10min", 39),
        make_bars(pd.bdate_range("2024", periods=10).date, "2h", 4),
        np.r_[:50, 2050:2100],
        np.r_[:50, 70:120],
        np.r_[:50, 10**15 : 10**15 + 50].astype(float),
    ],
    ids=range(12),
)
def test_regular_observations_are_kept_as_they_are(index, rng):
    series = make_series(rng, index)
    assert_array_equal(resample_values(TimeGrid.fit(read_series(series)), series), series)


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("index", [np.arange(300), np.arange(300) / 50 + 7])
def test_dropped_rows_are_interpolated(index, fraction, rng):
    series = make_series(rng, index)
    kept = series.iloc[np.r_[0, 1 + np.flatnonzero(rng.random(298) > fraction), 299]]
    expected = np.interp(index, kept.index, kept)
    # An array has no unit of time, so the test path's own intervals must reveal the grid.
    for training in [series, series.to_numpy()] if fraction <= 0.5 else [series]:
        assert_allclose(resample_values(TimeGrid.fit(read_series(training)), kept), expected)


def test_a_default_index_with_dropped_rows_keeps_its_steps_at_any_length(rng):
    grid = TimeGrid.fit(read_series(make_series(rng, pd.RangeIndex(500))))
    series = make_series(rng, [0, 4, 5, 9, 14, 20])
    assert_allclose(resample_values(grid, series), np.interp(range(21), series.index, series))


def test_a_dropout_from_a_recording_of_the_usual_duration_is_no_break(rng):
    series = make_series(rng, np.arange(200) / 10)
    grid, kept = TimeGrid.fit(read_series(series)), series.drop(series.index[60:110])
    assert_allclose(resample_values(grid, kept), np.interp(series.index, kept.index, kept))
    assert_array_equal(resample_values(grid, kept, "last"), kept.reindex(series.index).ffill())


@pytest.mark.parametrize("rate", [30, 80, 150, 1000, 20_000])
def test_other_rates_are_read_at_the_training_rate(rate, rng):
    grid = TimeGrid.fit(read_series(make_series(rng, np.linspace(0, 1, 101))))
    series = make_series(rng, np.linspace(0, 1, rate + 1))
    expected = np.interp(np.linspace(0, 1, 101), series.index, series)
    assert_allclose(resample_values(grid, series), expected, atol=1e-8)


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(100), np.arange(100) * 1e6, pd.date_range("2020", periods=100)]
)
def test_an_index_in_other_units_keeps_its_sampling_rate(index, rng):
    seconds, other = make_series(rng, np.arange(100) / 4), make_series(rng, index)
    assert_array_equal(resample_values(TimeGrid.fit(read_series(seconds)), other), other)
    assert_array_equal(resample_values(TimeGrid.fit(read_series(other)), seconds), seconds)


def test_empty_rows_are_a_gap_too(rng):
    bars = make_series(rng, make_bars(["2024-01-04", "2024-01-05", "2024-01-08"], "10min", 39))
    filled = bars.asfreq("10min")
    assert_array_equal(resample_values(TimeGrid.fit(read_series(filled)), filled), bars)


def test_breaks_are_closed_in_the_times(rng):
    paths = read_series(make_series(rng, np.r_[0, 2:20, 5000:5020]))
    grid = TimeGrid.fit(paths)
    assert_array_equal(np.flatnonzero(grid.find_breaks(paths)), [19])
    assert_allclose(grid.close_gaps(paths).times, np.r_[0, 2:40] / 39)


def test_the_size_follows_the_number_of_observations(rng):
    bursts = np.sort(np.r_[np.arange(100), np.arange(100) + 1e-9])
    indexes = [rng.exponential(size=200).cumsum(), bursts, 1.2 ** np.arange(200)]
    indexes += [np.arange(200), np.r_[0, 1 + 10**6 * np.arange(199)]]
    paths = read_series(*(make_series(rng, index) for index in indexes))
    for training in paths, *(paths.take([i]) for i in range(5)):
        assert TimeGrid.fit(training).resample(paths).lengths.max() <= 20 * 200


def test_channels_with_separate_timestamps_set_the_interval_by_their_rate(rng):
    channels = [make_series(rng, np.arange(40) + delay / 1000) for delay in range(6)]
    paths = read_series(pd.concat(channels, axis=1, sort=True))
    resampled = TimeGrid.fit(paths).resample(paths)
    assert_allclose(resampled.points, np.column_stack(channels), atol=0.03)


def test_a_path_does_not_depend_on_the_others(rng):
    series = [make_series(rng, rng.exponential(size=n).cumsum()) for n in (30, 1, 2, 60)]
    grid = TimeGrid.fit(read_series(*series))
    for path, alone in zip(grid.resample(read_series(*series)), series, strict=True):
        assert_allclose(path[:, 0], resample_values(grid, alone))
