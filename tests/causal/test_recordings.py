import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksig import HSCICTest, KPCSkeleton, LocalIndependenceGraph, SignatureKernel, sliding_windows
from sksig._paths import Paths, synchronise_variables
from support.causal.held_out import simulate_ar1, simulate_driven


@pytest.fixture
def frame(rng):
    z = simulate_ar1(rng, (1, 601))
    columns = {"x": simulate_driven(z / 2, rng)[0], "y": simulate_driven(z / 2, rng)[0], "z": z[0]}
    return pd.DataFrame(columns, pd.date_range("2020-01-01", periods=601))


def compute_test_pvalue(*data, **options):
    return HSCICTest(**options).fit(*data).pvalue_


def test_a_dated_frame_is_one_recording(frame):
    expected = compute_test_pvalue(*(column[None] for column in frame.to_numpy().T))
    assert expected > 0.05 > 1e-3 > compute_test_pvalue(frame.x, frame.y)
    for Z in frame.z, frame[["z"]], [frame.z], {"z": frame.z}, frame.z.to_numpy(), frame.z[::-1]:
        assert compute_test_pvalue(frame.x, frame.y, Z) == expected
    backward = frame[::-1]
    assert compute_test_pvalue(backward[["x"]], backward.y.to_numpy(), backward.z) == expected
    assert compute_test_pvalue(frame.x, frame.y, [frame.z, frame.index.day_name()]) > 0.05
    assert list(KPCSkeleton().fit(frame).to_networkx().edges) == [("x", "z"), ("y", "z")]


def test_recordings_are_cut_to_the_dates_that_they_share(frame):
    shared = frame[50:550]
    assert compute_test_pvalue(frame.x[50:], frame.y[:550], frame.z) == compute_test_pvalue(
        shared.x, shared.y, shared.z
    )


def test_every_form_of_a_recording_gives_the_same_edges(frame):
    model = LocalIndependenceGraph().fit(frame)
    assert list(model.to_networkx().edges) == [("z", "x"), ("z", "y")]
    forms = [frame.to_numpy(), frame.to_numpy().T[None], [frame], frame[::-1]]
    forms += [pl.from_pandas(frame.reset_index()), sliding_windows(frame, 21, stride=4)]
    for form in forms:
        assert_allclose(LocalIndependenceGraph().fit(form).pvalues_, model.pvalues_, rtol=1e-3)


@pytest.mark.parametrize("stride", [1, 7, 17, 19, 20])
def test_windows_are_joined_whatever_their_stride(stride, frame):
    series = frame.to_numpy()
    windows = sliding_windows(series, 20, stride=stride)
    (joined,), samples = synchronise_variables([Paths.from_array(windows)], 1)
    assert_allclose(joined.points, series[: 20 + stride * (len(windows) - 1)], atol=1e-9)
    assert_array_equal(np.unique(samples), np.arange(len(windows)))


def test_overlapping_windows_are_joined_after_rebasing(frame):
    logs = frame.to_numpy() / 50
    windows = sliding_windows(np.exp(logs), 21, stride=5)
    (joined,), _ = synchronise_variables([Paths.from_array(windows / windows[:, :1])], 1)
    assert_allclose(np.log(joined.points), logs - logs[0], atol=1e-9)


def test_independent_samples_are_not_joined(rng):
    steps = rng.normal(size=(40, 20, 2))
    padded = np.pad(steps.cumsum(axis=1), [(0, 0), (3, 3), (0, 0)])
    for samples in steps, steps.cumsum(axis=1), padded, steps[:, :1] * np.arange(9)[:, None]:
        paths = Paths.from_array(samples)
        assert synchronise_variables([paths], 1)[0][0] is paths


def test_what_a_recording_cannot_do_is_named(frame):
    with pytest.raises(ValueError, match="path_kernel"):
        compute_test_pvalue(frame.x, frame.y, path_kernel=SignatureKernel())
    with pytest.raises(ValueError, match="one recording, so Z needs"):
        compute_test_pvalue(frame.x, frame.y, np.ones(5))
    with pytest.raises(ValueError, match="one recording"):
        _ = HSCICTest().fit(frame.x, frame.y).criterion_
    with pytest.raises(ValueError, match="at least 10"):
        compute_test_pvalue(frame.x[:8], frame.y[:8])


def test_a_nonlinear_fork_in_one_recording_keeps_the_level(rng):
    causes = simulate_ar1(rng, (15, 1, 1500))
    result = [
        compute_test_pvalue(*(simulate_driven(np.cos(1.2 * z), rng) for _ in "xy"), z)
        for z in causes
    ]
    assert np.mean(result) > 0.35
