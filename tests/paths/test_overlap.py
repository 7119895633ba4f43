"""Copies and overlapping windows, in collections whose construction is known."""

import numpy as np
import pandas as pd
import pytest

from sksig import sliding_windows
from sksig._input import as_paths
from sksig._paths.overlap import find_overlap

TRANSFORMS = {
    "unchanged": lambda windows: windows,
    "from zero": lambda windows: windows - windows[:, :1],
    "relative, float32": lambda windows: (windows / windows[:, :1]).astype(np.float32),
    "standardised": lambda w: (w - w.mean(axis=1, keepdims=True)) / w.std(axis=1, keepdims=True),
}
TIME = np.linspace(0, 1, 40)
INDEPENDENT_PATHS = {
    "walks": lambda rng: rng.normal(size=(300, 12)).cumsum(axis=1),
    "short binary": lambda rng: rng.integers(2, size=(300, 6)),
    "long binary": lambda rng: rng.integers(2, size=(300, 40)),
    "rare events": lambda rng: rng.poisson(0.02, (300, 40)),
    "lines": lambda rng: rng.normal(size=(300, 1)) * TIME,
    "smooth": lambda rng: np.sin(rng.uniform(2, 6, (300, 1)) * TIME + rng.normal(size=(300, 1))),
    "some stuck": lambda rng: rng.normal(size=(100, 20, 2)) * (np.arange(100) > 5)[:, None, None],
    "two templates": lambda rng: rng.normal(size=(2, 40))[rng.integers(2, size=60)],
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("stride", [1, 7, 10, 15])
def test_shuffled_windows_are_put_in_order(transform, stride):
    rng = np.random.default_rng(0)
    prices = np.exp(0.01 * rng.normal(size=(20 + 99 * stride, 2)).cumsum(axis=0))
    permutation = rng.permutation(100)
    paths = as_paths(TRANSFORMS[transform](sliding_windows(prices, 20, stride=stride))[permutation])
    overlap = find_overlap(paths)
    np.testing.assert_array_equal(permutation[overlap.order], np.arange(100))
    assert overlap.purge_distance == 19 // stride
    (recording,) = overlap.join_windows(paths)
    for actual, expected in zip(recording.T, prices.T, strict=True):
        assert np.corrcoef(actual, expected)[0, 1] > 1 - 1e-6


def test_windows_of_counts_from_several_recordings():
    recordings = np.random.default_rng(0).poisson(3, (3, 400))
    paths = as_paths(np.concatenate([sliding_windows(each, 40, stride=10) for each in recordings]))
    overlap = find_overlap(paths)
    np.testing.assert_array_equal(overlap.units, np.repeat([0, 1, 2], 37))
    np.testing.assert_array_equal(overlap.join_windows(paths).to_array()[..., 0], recordings)


def test_expanding_windows_are_one_unit():
    series = np.random.default_rng(0).normal(size=100)
    paths = as_paths([series[:stop] for stop in range(10, 101, 10)])
    np.testing.assert_array_equal(find_overlap(paths).join_windows(paths)[0][:, 0], series)


@pytest.mark.parametrize("shape", [(50, 10, 1), (100, 1, 3)])
def test_copies_share_a_unit(shape):
    rng = np.random.default_rng(0)
    sources = rng.permutation(np.repeat(np.arange(shape[0]), 2))
    paths = as_paths(rng.normal(size=shape)[sources])
    overlap = find_overlap(paths)
    np.testing.assert_array_equal(
        overlap.units[:, None] == overlap.units, sources[:, None] == sources
    )
    assert overlap.purge_distance == 1
    assert len(overlap.join_windows(paths)) == shape[0]


@pytest.mark.parametrize("name", INDEPENDENT_PATHS)
def test_independent_paths_are_separate_units(name):
    paths = as_paths(INDEPENDENT_PATHS[name](np.random.default_rng(0)))
    assert find_overlap(paths).units.max() + 1 >= 0.97 * len(paths)


def test_timestamps_show_overlap_that_values_hide():
    series = pd.Series(
        np.random.default_rng(0).normal(size=200), pd.date_range("2020", periods=200)
    )
    windows = [window.ewm(span=10).mean() for window in sliding_windows(series, 20, stride=5)]
    overlap = find_overlap(as_paths(windows[::-1]))
    np.testing.assert_array_equal(overlap.order, np.arange(len(windows))[::-1])
    assert overlap.purge_distance == 3


def test_subjects_on_one_time_axis_do_not_overlap():
    rng = np.random.default_rng(0)
    subjects = [pd.Series(rng.normal(size=30), np.sort(rng.uniform(0, 48, 30))) for _ in range(40)]
    assert find_overlap(as_paths(subjects)).purge_distance == 0
