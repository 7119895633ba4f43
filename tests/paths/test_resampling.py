"""Slicing, resampling and aligning agree with pandas and NumPy, path by path."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sksig._input import as_paths
from sksig._paths import align_time_spans, resample_paths


def make_irregular_series(seed, lengths=(7, 1, 2, 12)):
    rng = np.random.default_rng(seed)
    return [pd.Series(rng.normal(size=n), rng.uniform(1, 2, n).cumsum()) for n in lengths]


def assert_same(paths, series):
    expected = as_paths(series)
    assert_array_equal(paths.offsets, expected.offsets)
    assert_allclose(paths.points, expected.points)
    assert_allclose(paths.get_times(), expected.get_times(), atol=1e-12)
    assert_allclose(paths.timestamps, expected.timestamps)


@given(st.integers(0, 1000), st.integers(2, 9))
def test_resampling(seed, n_times):
    series = make_irregular_series(seed)
    linear, last = (resample_paths(as_paths(series), n_times, how) for how in ("linear", "last"))
    for i, path in enumerate(series):
        at = np.linspace(path.index[0], path.index[-1], n_times)
        assert_allclose(linear[i][:, 0], np.interp(at, path.index, path))
        assert_array_equal(last[i][:, 0], path.asof(at))


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(0, 4))
def test_slicing_and_reversal(seed, length, start):
    series = make_irregular_series(seed)
    paths = as_paths(series)
    starts = np.minimum(start, paths.lengths - 1)
    pieces = [s.iloc[i : i + length] for s, i in zip(series, starts, strict=True)]
    assert_same(paths.slice_paths(np.arange(len(paths)), starts, starts + length), pieces)
    mirrored = [s.set_axis(s.index[0] + s.index[-1] - s.index).iloc[::-1] for s in series]
    assert_same(paths.reverse_time(), mirrored)
    assert_same(paths.reverse_time([True, False, True, False]), [*mirrored[:3], series[3]])


@given(seed=st.integers(0, 1000))
def test_variables_are_aligned_on_real_time(seed):
    variables = [
        make_irregular_series(seed, (9, 4, 12)),
        make_irregular_series(seed + 1, (5, 8, 12)),
    ]
    aligned = align_time_spans([as_paths(series) for series in variables])
    starts = [max(a.index[0], b.index[0]) for a, b in zip(*variables, strict=True)]
    stops = [min(a.index[-1], b.index[-1]) for a, b in zip(*variables, strict=True)]
    for paths, series in zip(aligned, variables, strict=True):
        expected = [
            s.reindex(s.index.union([start, stop])).ffill().loc[start:stop]
            for s, start, stop in zip(series, starts, stops, strict=True)
        ]
        assert_same(paths, expected)


def test_variables_without_shared_real_times_keep_their_time_grids():
    steps = np.arange(6.0)
    early, late = (pd.Series(steps, pd.date_range(year, periods=6)) for year in ("2020", "2021"))
    for pair in (early, late), (early, pd.Series(steps)), (pd.Series(steps), pd.Series(steps[:3])):
        for paths, series in zip(
            align_time_spans([as_paths([s]) for s in pair]), pair, strict=True
        ):
            assert_same(paths, [series])
