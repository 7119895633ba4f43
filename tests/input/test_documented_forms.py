"""The manual's recipes, and every documented form, against the clean paths' results."""

import re
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict, cross_val_score

import sksig
from sksig import sliding_windows, split_paths
from sksig._input import as_bags, as_paths, as_variables
from sksig.datasets import make_arma_series
from tests.input.entries import DAYS, IDS, LABELS, WALKS, make_frames, make_panel

PAGE = (Path(__file__).parents[2] / "doc" / "data.rst").read_text()
STEPS = np.arange(12)
ONE, SWAPPED, BAGS = WALKS[..., :1], WALKS.transpose(0, 2, 1), WALKS.reshape(3, 4, 12, 2)


def make_nested(listed, ids=None):
    cells = {c: pd.Series([f[c] for f in listed], ids, dtype=object) for c in listed[0]}
    return pd.DataFrame(cells)


PANEL = make_panel(index=STEPS)
NAMESPACE = {
    "array": WALKS,
    "table": ONE[..., 0],
    "paths": make_frames(index=STEPS),
    "long": PANEL.reset_index(),
    "observations": PANEL.reset_index().melt(["id", "time"], var_name="channel"),
    "labels": pd.Series(LABELS, IDS).sort_index(),
    "panel": PANEL,
    "wide": pd.DataFrame(ONE[..., 0].T, pd.date_range("2020", periods=12), IDS),
    "recording": PANEL.set_axis(pd.date_range("2020", periods=144)),
    "nested": make_nested(make_frames(index=STEPS)),
    "padded": np.pad(WALKS, [(0, 0), (0, 3), (0, 0)], constant_values=np.nan),
    "channels_first": SWAPPED,
    "labelled": xr.DataArray(SWAPPED, {"id": IDS, "channel": ["a", "b"], "time": STEPS}),
    "bags": BAGS,
    "bag_panel": pd.concat([make_panel(bag, STEPS, IDS[:4]) for bag in BAGS], keys=[7, 3, 5]),
    "univariate_bags": BAGS[..., 0],
    "samples": [{"a": a, "b": b} for a, b in SWAPPED],
    "scalars": WALKS[:, 0],
    "split_paths": split_paths,
    "sliding_windows": sliding_windows,
}
#: For each section: its reader, its clean array, and the recipes that hold other data.
SECTIONS = {
    "Paths and series": (
        lambda X: as_paths(X).to_array(),
        WALKS,
        {
            "table": ONE,
            "wide.T": ONE,
            "[recording]": WALKS.reshape(1, -1, 2),
            "sliding_windows(recording, 6)": WALKS.reshape(-1, 6, 2),
        },
    ),
    "Bags": (
        lambda X: [bag.to_array() for bag in as_bags(X)],
        BAGS,
        {
            "univariate_bags[..., None]": BAGS[..., :1],
            "array[:, None]": WALKS[:, None],
            "table": ONE[:, None],
            "array[None]": WALKS[None],
            "[panel]": WALKS[None],
        },
    ),
    "Variables": (
        lambda X: np.dstack([paths.to_array() for paths in as_variables(X).paths]),
        WALKS,
        {"scalars": WALKS[:, :1]},
    ),
}


@pytest.mark.parametrize("title", SECTIONS)
def test_the_documented_conversions(title):
    read, expected, others = SECTIONS[title]
    section = re.split(r"\n---+\n", PAGE.split(f"\n{title}\n-")[1])[0]
    recipes = re.findall("``(.+?)``", " ".join(re.findall(r"\n     - (.*)", section)))
    assert set(others) < set(recipes)
    for expression in recipes:
        assert_array_equal(
            read(eval(expression, NAMESPACE)), others.get(expression, expected), err_msg=expression
        )


def test_the_documented_cross_validation():
    by_id, by_time = map(textwrap.dedent, re.findall(r"python\n((?:\n|   .*\n)+)", PAGE))
    exec(by_id, names := dict(NAMESPACE))
    assert_array_equal(names["predicted"], cross_val_predict(names["model"], WALKS, LABELS, cv=3))
    exec(by_time, names)
    X = np.array([WALKS.reshape(-1, 2)[start : start + 6] for start in range(0, 139, 3)])
    y, splits = X[2:, :, 0].std(axis=1, ddof=1), TimeSeriesSplit(2, gap=3)
    assert_allclose(names["scores"], cross_val_score(clone(names["model"]), X[:-2], y, cv=splits))


def list_time_formats(days):
    dates = pd.Timestamp("2019-12-01") + pd.to_timedelta(days, unit="D")
    layouts = ("%F", "%m/%d/%Y", "%d/%m/%Y", "%d-%b-%Y", "%Y/%m/%d %H:%M", "%m/%d/%y")
    return [
        *(dates.strftime(layout) for layout in layouts),
        *(dates, dates.tz_localize("Etc/GMT+5"), dates.to_period("D"), pd.Index(dates.date)),
        *(pd.Index(days / 7), pd.Index(days.astype(str)), pd.to_timedelta(days, unit="s")),
    ]


def convert_to_form(X, ids, times, form, rng):
    """Write paths in a form, with their columns and rows in random order. Return their ids too."""
    order, steps = rng.permutation(len(X)), rng.permutation(len(times))
    steps = [np.sort(steps), np.sort(steps)[::-1], steps][rng.integers(3)]
    ids, times, columns = ids[order], times[steps].rename("time"), ["a", "b"][: X.shape[2]]
    listed = [pd.DataFrame(x[steps], times, columns) for x in X[order]]
    stacked = pd.concat(listed, keys=ids, names=["id"])
    long = stacked.reset_index()
    long = long[rng.permutation(long.columns)]
    if form == "list":
        return [f[rng.permutation(columns)] for f in listed], ids
    if form == "long":
        long = long.sample(frac=1, random_state=rng)
        return split_paths(long), long["id"].unique()
    if form == "polars":
        return split_paths(
            pl.from_pandas(long.astype({"time": str}) if times.dtype.kind in "mO" else long)
        ), ids
    if form == "xarray":
        return xr.DataArray(X[order][:, steps], {"id": ids, "time": times, "c": columns}), ids
    return {"panel": stacked, "swapped": stacked.swaplevel(), "nested": make_nested(listed, ids)}[
        form
    ], ids


@given(st.integers(0, 2**16))
def test_every_form_gives_the_same_gram_pvalue_and_verdict(seed):
    rng = np.random.default_rng(seed)
    form = rng.choice(["list", "long", "polars", "xarray", "panel", "swapped", "nested"])
    days = rng.integers(1, 5, size=60).cumsum()
    X = make_arma_series(24, 60, power=2, random_state=0).reshape(12, 2, 60).transpose(0, 2, 1)
    ids, times = [np.array(IDS), DAYS][rng.integers(2)], list_time_formats(days)[rng.integers(13)]

    def compute_results(both, first, y):
        return (
            sksig.SignatureKernel(add_time=True, scale=0.2).fit_transform(both),
            sksig.HSCICTest().fit(first, y).pvalue_,
            sksig.TimeDirectionClassifier(order=(1, 0)).fit(first).diagnose(first).verdict,
        )

    try:
        both, order = convert_to_form(X, ids, times, form, np.random.default_rng(seed))
        first, first_order = convert_to_form(X[..., :1], ids, times, form, rng)
        y = pd.Series(X[:, 5, 0] + X[:, 0, 1], pd.Index(ids, name="id"))
        gram, pvalue, verdict = compute_results(
            both,
            first,
            y.to_numpy()[pd.Index(ids).get_indexer(first_order)] if form == "list" else y,
        )
    except ValueError as error:
        message = str(error)
    else:
        rows, first_rows = (pd.Index(ids).get_indexer(o) for o in (order, first_order))
        clean = (
            make_frames(X[rows], days),
            make_frames(X[first_rows, :, :1], days),
            y.to_numpy()[first_rows],
        )
        expected = compute_results(*clean)
        assert_allclose(gram, expected[0], atol=1e-6)
        assert_allclose(pvalue, expected[1], rtol=1e-6)
        assert_array_equal(verdict, expected[2])
        return
    # Only a year of two digits leaves the order of day and month open.
    assert "day or the month first" in message
    assert re.fullmatch(r"\d\d/\d\d/\d\d", times[0])


@pytest.mark.parametrize("names", [("id", "time"), ("Subject ID", "Date"), ("ticker", "when")])
@pytest.mark.parametrize("index", [[], [0], [1], [0, 1], [1, 0]])
def test_split_paths_finds_ids_and_times(names, index):
    long = make_panel(index=pd.date_range("2020", periods=12)).rename_axis(names).reset_index()
    paths = split_paths(long.set_index([names[i] for i in index]) if index else long)
    assert [path.attrs["id"] for path in paths] == IDS
    for path, expected in zip(paths, np.split(np.arange(144), 12), strict=True):
        expected = long.iloc[expected].set_index(names[1])[["a", "b"]]
        pd.testing.assert_frame_equal(path, expected, check_freq=False)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (NAMESPACE["long"].assign(trial_id=1), {}, r"\['id', 'trial_id'\].*id=\.\.\."),
        (NAMESPACE["long"].assign(step=1), {}, r"\['time', 'step'\].*time=\.\.\."),
        (NAMESPACE["recording"], {}, "sliding_windows"),
        (NAMESPACE["long"], {"id": "name"}, "none of the frame's columns"),
        (NAMESPACE["long"].replace({"id": {"p1": None}}), {}, "id of frame is missing at row 12"),
        (NAMESPACE["long"].replace({"time": {3: np.nan}}), {}, "path 0 is missing at step 3"),
        (NAMESPACE["long"].iloc[:0], {}, "empty"),
    ],
)
def test_what_split_paths_refuses(frame, options, message):
    with pytest.raises(ValueError, match=message):
        split_paths(frame, **options)


def test_windows_of_arrays_and_frames():
    recording = NAMESPACE["recording"]
    expected = [recording.to_numpy()[start : start + 10] for start in range(0, 135, 7)]
    for form in recording, recording.to_numpy(), pl.from_pandas(recording.reset_index()):
        assert_array_equal(sliding_windows(form, 10, stride=7), expected)
    pd.testing.assert_frame_equal(sliding_windows(recording, 10)[3], recording.iloc[30:40])
    for series, message in (recording[:9], "fewer than length"), (PANEL, "one recording"):
        with pytest.raises(ValueError, match=message):
            sliding_windows(series, 10)
