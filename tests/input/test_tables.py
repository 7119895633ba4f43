"""Tables of observations, static covariates, and the flaws of real tables."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import sksig
from sksig import split_paths
from sksig._input import as_bags, as_paths, as_variables
from sksig._paths import find_static_channels
from tests.input.entries import (
    DATES,
    DAYS,
    IDS,
    PATH_ENTRIES,
    TARGET,
    VARIABLE_ENTRIES,
    WALKS,
    make_frames,
    make_panel,
)

ENTRIES = PATH_ENTRIES | VARIABLE_ENTRIES
LONG = make_panel().reset_index()
OBSERVATIONS = LONG.melt(["id", "time"], var_name="channel")
SITES = ["north", "south", "east"] * 4


def assert_same_paths(X, expected):
    actual, expected = (as_paths(form, allow_nan=True) for form in (X, expected))
    assert_array_equal(actual.offsets, expected.offsets)
    assert_array_equal(actual.get_masked_points(), expected.get_masked_points())
    assert_allclose(actual.get_times(), expected.get_times())
    assert actual.channels == expected.channels


def replace_cell(table, row, column, value):
    table = table.astype({column: object})
    table.loc[table.index[row], column] = value
    return table


def add_sites(frames, sites=SITES, dtype=None):
    return [
        frame.assign(site=pd.Series(site, frame.index, dtype))
        for frame, site in zip(frames, sites, strict=True)
    ]


# Rows of (id, time, channel, value)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda table: table.astype({"channel": "category", "time": "int16", "value": "Float64"}),
        lambda table: table.set_index(["id", "time", "channel"]),
    ],
)
def test_observations_are_pivoted(convert, rng):
    table = OBSERVATIONS.sample(frac=0.6, random_state=rng)
    paths = split_paths(convert(table.reset_index(drop=True)), channel="channel")
    assert [path.attrs["id"] for path in paths] == list(table["id"].unique())
    for path in paths:
        rows = table[table["id"] == path.attrs["id"]]
        expected = rows.pivot(index="time", columns="channel", values="value")
        assert_frame_equal(path, expected, check_names=False, check_index_type=False)


def test_repeated_observations_are_averaged():
    rows = {"id": 1, "t": [0, 0, 0, 1], "test": "pH", "result": [7.0, 8.0, np.nan, 6.0]}
    (path,) = split_paths(pd.DataFrame(rows), id="id", time="t", channel="test", value="result")
    assert path["pH"].tolist() == [7.5, 6.0]


def test_covariates_among_observations():
    sites = pd.DataFrame({"id": IDS, "time": 0, "channel": "site", "value": SITES})
    as_column = OBSERVATIONS.merge(sites[["id"]].assign(site=SITES))
    for table in pd.concat([OBSERVATIONS, sites], ignore_index=True), as_column:
        assert_same_paths(split_paths(table, channel="channel"), add_sites(make_frames()))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (OBSERVATIONS, {"channel": "test"}, "channel='test' must name"),
        (OBSERVATIONS, {"value": "value"}, "needs channel="),
        (OBSERVATIONS.drop(columns="time"), {"channel": "channel"}, "hold the times"),
        (OBSERVATIONS.drop(columns="value"), {"channel": "channel"}, "no column of values"),
        (OBSERVATIONS.assign(unit=range(288)), {"channel": "channel"}, "'unit'.*varies"),
        (replace_cell(OBSERVATIONS, 5, "channel", None), {"channel": "channel"}, "row 5"),
        (replace_cell(OBSERVATIONS, 5, "channel", "A"), {"channel": "channel"}, "'a' and 'A'"),
        (replace_cell(OBSERVATIONS, 5, "id", None), {"channel": "channel"}, "row 5"),
        (replace_cell(OBSERVATIONS, 5, "value", "<1"), {"channel": "channel"}, "'<1'.*'p0'.*15"),
    ],
)
def test_flawed_observations(table, options, message):
    with pytest.raises(ValueError, match=message):
        split_paths(table, **options)


def test_observations_that_were_not_pivoted_name_the_remedy():
    with pytest.raises(ValueError, match="channel="):
        sksig.signature_kernel(split_paths(OBSERVATIONS))


# Static covariates


def test_text_and_categories_become_indicators():
    frames = add_sites(make_frames())
    panel = pd.concat(frames, keys=IDS, names=["id", "time"])
    paths = as_paths(frames)
    assert list(map(str, paths.channels)) == ["a", "b", "site=east", "site=north", "site=south"]
    assert_array_equal(paths.to_array()[:, 5, 2:], pd.get_dummies(SITES))
    assert find_static_channels(paths).tolist() == [False, False, True, True, True]
    for form in (
        add_sites(make_frames(), dtype="category"),
        [frame[["site", "a", "b"]] for frame in frames],
        panel.sort_index(level=1, sort_remaining=False),
        split_paths(pl.from_pandas(panel.reset_index())),
    ):
        assert_same_paths(form, frames)
    codes = as_paths(add_sites(make_frames(), [2, 3, 1] * 4, "category"))
    assert_array_equal(codes.points, paths.points)


def test_covariates_beside_series_in_cells():
    ages = 30 + np.arange(12) % 5
    cells = pl.DataFrame({"age": ages, "a": WALKS[..., 0], "b": WALKS[..., 1], "site": SITES})
    frames = [f.assign(age=age) for f, age in zip(make_frames(index=range(12)), ages, strict=True)]
    assert_same_paths(cells, add_sites(frames))


def test_new_paths_get_the_training_categories():
    frames = add_sites(make_frames())
    kernel = sksig.SignatureKernel(scale=1.0, basepoint=True).fit(frames)
    assert_allclose(kernel.transform(frames[1:2]), kernel.transform(frames)[1:2])
    unseen = kernel.transform([np.pad(WALKS[0], [(0, 0), (0, 3)])])
    for site in "west", None:
        frame = pd.DataFrame(WALKS[0], columns=["a", "b"]).assign(site=site)
        assert_allclose(kernel.transform([frame]), unseen)
    with pytest.raises(ValueError, match="site=east"):
        kernel.transform(make_frames())


def test_collections_share_their_categories():
    frames = add_sites(make_frames())
    expected = sksig.signature_kernel(frames, static_kernel="rbf")[:1, 1:3]
    assert_allclose(sksig.signature_kernel(frames[:1], frames[1:3], static_kernel="rbf"), expected)
    bags = as_bags([frames[:1], frames[1:3]])
    assert_array_equal(np.vstack([bag.points for bag in bags]), as_paths(frames[:3]).points)


def test_a_column_of_labels_is_one_scalar_variable():
    variables = as_variables(add_sites(make_frames()))
    assert variables.names == ["a", "b", "site"]
    assert_array_equal(variables.paths[2].points, pd.get_dummies(SITES))


# Other libraries


@pytest.mark.parametrize("read", [pq.read_table, pl.read_parquet])
def test_a_filtered_table_through_parquet(read, tmp_path):
    filtered = LONG[LONG["a"] > -0.5]
    filtered.to_parquet(tmp_path / "long.parquet")
    assert "__index_level_0__" in pq.read_schema(tmp_path / "long.parquet").names
    assert_same_paths(split_paths(read(tmp_path / "long.parquet")), split_paths(filtered))


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_large_ids_beside_a_blank_row(convert):
    ids, dates = (
        [2**60, 2**60, None, 2**60 + 1, 2**60 + 1],
        [*DATES[:2].date, None, *DATES[:2].date],
    )
    table = convert({"id": ids, "date": dates, "x": [1.0, 2.0, None, 3.0, 4.0]})
    paths = {path.attrs["id"]: path["x"].tolist() for path in split_paths(table)}
    assert paths == {2**60: [1, 2], 2**60 + 1: [3, 4]}


def test_a_dask_frame_is_split():
    assert_same_paths(split_paths(dd.from_pandas(LONG, npartitions=3)), make_frames())


CELLS = pl.DataFrame({"a": WALKS[..., 0], "b": WALKS[..., 1]})
EQUIVALENT = {
    "polars Array columns": (CELLS, make_frames(index=range(12))),
    "polars List columns": (CELLS.cast(pl.List(pl.Float64)), make_frames(index=range(12))),
    "Dask frames": ([dd.from_pandas(f, npartitions=1) for f in make_frames()], make_frames()),
    "pyarrow with an index": ([pa.Table.from_pandas(f) for f in make_frames()], make_frames()),
    "pyarrow panel": (pa.Table.from_pandas(make_panel()), make_frames()),
}


@pytest.mark.parametrize("form", EQUIVALENT)
def test_other_libraries_give_the_pandas_result(form):
    X, expected = EQUIVALENT[form]
    assert_same_paths(X, expected)
    assert_same_paths(as_bags([X])[0], expected)
    for actual, variable in zip(as_variables(X).paths, as_variables(expected).paths, strict=True):
        assert_same_paths(actual, variable)
    kernel = sksig.SignatureKernel()
    assert_allclose(kernel.fit_transform(X), kernel.fit_transform(expected))


def test_a_polars_series_of_arrays_is_an_array():
    assert_same_paths(pl.Series(WALKS), WALKS)
    assert_same_paths([pl.Series(walk) for walk in WALKS], WALKS)


def test_arrays_in_the_cells_of_time_steps_are_refused():
    steps = pl.DataFrame({"id": [1] * 12, "time": DAYS, "x": WALKS[0]})
    for read, X in (split_paths, steps), (as_paths, [steps.select("x")]):
        with pytest.raises(ValueError, match=r"'x'.*holds arrays"):
            read(X)


def test_a_dask_table_has_a_path_in_each_row():
    table = pd.DataFrame(WALKS[..., 0]).add_prefix("x")
    kernel, lazy = sksig.SignatureKernel(), dd.from_pandas(table, npartitions=2)
    assert_allclose(kernel.fit_transform(lazy), kernel.fit(table).transform(table), atol=1e-9)


# Flaws

NAMED = LONG.replace({"id": {"p0": "north"}})
FLAWED = {
    "a space in an id": (replace_cell(NAMED, 3, "id", "north "), "'north' and 'north '"),
    "the case of an id": (replace_cell(NAMED, 3, "id", "North"), "'north' and 'North'"),
    "text among numbers": (replace_cell(LONG, 15, "b", "n/a?"), r"(15|3) holds.*'n/a\?'.*'b'"),
}


@pytest.mark.parametrize("id_label", ["id", "firm"])
@pytest.mark.parametrize("flaw", FLAWED)
def test_split_paths_names_a_flaw(flaw, id_label):
    table, message = FLAWED[flaw]
    table = table.rename(columns={"id": id_label})
    as_in_a_file = table.astype({"b": str}) if table["b"].dtype == object else table
    for form in table, pl.from_pandas(as_in_a_file):
        with pytest.raises(ValueError, match=message):
            split_paths(form)


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_entry_names_a_flaw(entry):
    cases = [(table.set_index(["id", "time"]), message) for table, message in FLAWED.values()]
    changing = add_sites(make_frames())
    changing[2].loc[DAYS[4], "site"] = "west"
    cases += [
        (add_sites(make_frames(), IDS), "'site'.*ids"),
        (changing, "path 2, step .* holds the text.*constant in each path"),
        (add_sites(make_frames(), ["50", "60", "n/a?"] + ["70"] * 9), r"path 2.*'n/a\?'"),
    ]
    for X, message in cases:
        with pytest.raises(ValueError, match=message):
            ENTRIES[entry](X)


def test_ids_may_differ_in_case_alone():
    assert len(split_paths(LONG.replace({"id": {"p0": "aB", "p1": "Ab"}}))) == len(IDS)


@pytest.mark.parametrize(
    ("estimator", "X"),
    [
        (sksig.SignatureRegressor(), WALKS),
        (sksig.MultiscaleSignatureKernel(), WALKS),
        (sksig.DistributionKernelRidge(), WALKS[:, None]),
    ],
)
def test_a_missing_duration_in_the_target(estimator, X):
    y = pd.Series(pd.to_timedelta(TARGET, unit="D")).mask(np.arange(12) == 4)
    for form in y, y.to_numpy(), pl.from_pandas(y):
        with pytest.raises(ValueError, match=r"NaT.*sample 4"):
            estimator.fit(X, form)
