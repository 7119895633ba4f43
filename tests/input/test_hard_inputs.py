"""Tables as users hold them give the clean result, or a message, through every public entry."""

import functools
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sksig
from sksig import _limits, sliding_windows, split_paths
from sksig._input import align_by_id, as_bags, as_paths, as_variables
from sksig._stats.scaling import fit_standardisation
from sksig.datasets import make_arma_series
from tests.input.entries import (
    DATES,
    DAYS,
    IDS,
    LABELS,
    OTHER,
    PAIRED_ENTRIES,
    PATH_ENTRIES,
    TARGET,
    VARIABLE_ENTRIES,
    WALKS,
    make_frames,
    make_panel,
)

ENTRIES = PATH_ENTRIES | VARIABLE_ENTRIES
SHUFFLE = np.random.default_rng(1).permutation(len(IDS))
MINUTES = pd.Timestamp("2020-01-02 09:00") + pd.to_timedelta(DAYS, unit="min")
ONE = WALKS[..., :1]


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)


def classifier():
    return make_pipeline(sksig.SignatureKernel(), SVC(kernel="precomputed"))


def make_nested(a, b):
    cells = {
        "a": [f["a"] for f in make_frames(index=a)],
        "b": [f["b"] for f in make_frames(index=b)],
    }
    return pd.DataFrame({name: pd.Series(column, dtype=object) for name, column in cells.items()})


# Ids


@pytest.mark.parametrize("ids", [IDS, SHUFFLE, SHUFFLE + 1, pd.Categorical(IDS)])
def test_split_paths_keeps_the_order_of_a_panel(ids):
    expected = cross_val_score(classifier(), WALKS, LABELS, cv=3)
    assert (
        expected.mean() > cross_val_score(classifier(), WALKS[np.argsort(IDS)], LABELS, cv=3).mean()
    )
    for table in make_panel(ids=ids), make_panel(ids=ids).reset_index():
        for y in LABELS, pd.Series(LABELS, pd.Index(ids, name="id")):
            assert_array_equal(cross_val_score(classifier(), split_paths(table), y, cv=3), expected)


@pytest.mark.parametrize("entry", PAIRED_ENTRIES)
def test_a_series_is_paired_by_id(entry):
    values, function = PAIRED_ENTRIES[entry]
    y = pd.Series(values, IDS)
    assert_close(function(make_panel(), y.iloc[SHUFFLE]), function(make_frames(), values))
    with pytest.raises(ValueError, match="different ids"):
        function(make_panel(), y.rename({"p3": "q"}))


def test_panels_are_paired_by_id():
    y, Z = WALKS + OTHER, OTHER[::-1]
    expected = sksig.HSCICTest().fit(make_frames(), make_frames(y), make_frames(Z)).statistic_
    y, Z = make_panel(y).loc[sorted(IDS)], make_panel(Z).loc[IDS[::-1]]
    for form in (y, Z), (split_paths(y), split_paths(Z)), (y, {"z": Z}), (y, [Z]):
        assert_close(sksig.HSCICTest().fit(make_panel(), *form).statistic_, expected)


def test_bags_are_paired_by_id():
    bags = [make_panel(scale * WALKS[:4], ids=IDS[:4]) for scale in (1, 2, 3, 5)]
    y, X = pd.Series([1.0, 2, 3, 5], list("dcab")), pd.concat(bags, keys=list("dcab"))
    model = sksig.DistributionKernelRidge(order=1, path_kernel=sksig.SignatureKernel())
    expected = model.fit(bags, y.to_numpy()).predict(bags)
    for form in X, split_paths(X):
        assert_close(model.fit(form, y.sort_index()).predict(form), expected)
        assert model.score(form, y.sort_index()) == model.score(bags, y.to_numpy())


@pytest.mark.parametrize("X", [make_panel(), split_paths(make_panel())])
def test_a_pipeline_refuses_labels_in_another_order(X):
    y = pd.Series(LABELS, IDS).sort_index()
    with pytest.raises(ValueError, match="another order"):
        classifier().fit(X, y)
    with pytest.raises(ValueError, match="different ids"):
        cross_val_score(classifier(), split_paths(make_panel()), y, cv=3, error_score="raise")


def test_the_rule_for_pairing():
    y = pd.Series(TARGET)
    for ids in SHUFFLE + 1, IDS:  # a default index beside other ids holds only positions
        assert_array_equal(align_by_id(y, make_panel(ids=ids)), TARGET)
    with pytest.raises(ValueError, match=r"ambiguous.*by id.*by position"):
        align_by_id(y, make_panel(ids=SHUFFLE))
    for index in y.index, y.index.astype(str), y.index.astype(np.uint8):
        assert_array_equal(
            align_by_id(y.set_axis(index.rename("id")), make_panel(ids=SHUFFLE)), y[SHUFFLE]
        )
    columns = [pd.Series(walk[:, 0], name=name) for walk, name in zip(WALKS, IDS, strict=True)]
    assert_array_equal(align_by_id(y.set_axis(IDS).sort_index(), columns), TARGET)


# Times

SPELLINGS = {
    "American": DATES.strftime("%m/%d/%Y"),
    "European": DATES.strftime("%d.%m.%Y"),
    "slashes": DATES.strftime("%Y/%m/%d"),
    "compact": DATES.strftime("%Y%m%d"),
    "month names": DATES.strftime("%d %b %Y"),
    "long month names": DATES.strftime("%B %d, %Y"),
    "with offsets": DATES.strftime("%Y-%m-%dT%H:%M:%S+01:00"),
    "mixed precision": pd.Index([*DATES[:3].strftime("%F"), *DATES[3:].strftime("%F %T")]),
    "categories of text": pd.CategoricalIndex(DATES.strftime("%m/%d/%Y")),
    "clock": MINUTES.strftime("%H:%M:%S"),
    "twelve-hour clock": (MINUTES + pd.Timedelta(hours=3)).strftime("%I:%M %p"),
    "time objects": pd.Index(MINUTES.time),
    "date objects": pd.Index(DATES.date),
    "periods": DATES.to_period("D"),
    "durations": DATES - DATES[0],
    "durations as text": (MINUTES - MINUTES[0]).astype(str),
    "from May on": (DATES + pd.Timedelta(days=125)).strftime("%d-%b-%y"),
    "digits": pd.Index(DAYS.astype(str)),
    "decimals as text": pd.Index([f" {day / 4}" for day in DAYS]),
    "int16": pd.Index((DAYS * 700 - 32000).astype(np.int16), name="t"),
    "uint8": pd.Index(DAYS.astype(np.uint8), name="t"),
    "nullable": pd.Index(DAYS, dtype="Int64", name="t"),
    "pyarrow timestamps": DATES.astype("timestamp[ms][pyarrow]"),
    "pyarrow dates": pd.Index(DATES.date, dtype="date32[pyarrow]"),
    "pyarrow times": pd.Index(MINUTES.time, dtype="time64[us][pyarrow]"),
    "nanoseconds": pd.to_datetime(DAYS + 1_700_000_000 * 10**9),
}


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), SHUFFLE])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_in_any_spelling_and_order(spelling, rows):
    index = SPELLINGS[spelling][rows]
    listed = make_frames(ONE[:, rows], index)
    table = pd.DataFrame(ONE[:, rows, 0], columns=index)
    long = pd.concat(listed, keys=IDS, names=["id", index.name])
    recording = sliding_windows(listed[0], len(DAYS))
    for form in (
        listed,
        table,
        long,
        split_paths(long.rename_axis(["id", "t"]).reset_index()),
        recording,
    ):
        paths = as_paths(form)
        assert_array_equal(paths.to_array(), ONE[: len(paths)])
        assert_allclose(paths.get_times(), np.tile(DAYS / 90, len(paths)), atol=1e-12)


def test_a_series_listed_newest_first_runs_forward():
    x = make_arma_series(1, 500, power=2, random_state=0)[0]
    dates = pd.date_range("2020-01-01", periods=500)
    for index in dates, dates.strftime("%m/%d/%Y"):
        X = [pd.Series(x, index).iloc[::-1]]
        assert sksig.TimeDirectionClassifier().fit(X).diagnose(X).verdict == ["forward"]
        assert_close(sksig.fit_arma(X)[0].ar, sksig.fit_arma([x])[0].ar)


@pytest.mark.parametrize("labels", [["t1", "t10", "t2"], ["Dec", "Jan", "Feb"], ["3m", "1y", "5y"]])
def test_other_labels_are_not_times(labels):
    paths = as_paths(pd.DataFrame(ONE[:, :3, 0], columns=labels))
    assert_array_equal(paths.to_array(), ONE[:, :3])
    assert paths.times is None


def test_one_path_settles_day_and_month_for_the_rest():
    early = pd.Series([1.0, 2.0, 3.0], ["01/02/2020", "02/02/2020", "05/02/2020"])
    late = pd.Series([1.0, 2.0], ["12/02/2020", "13/02/2020"])
    assert_allclose(as_paths([early, late]).times, [0, 0.25, 1, 0, 1])


# Forms that have a clean result, and forms that have none

LABELLED = xr.DataArray(WALKS, {"id": IDS, "time": DAYS, "channel": ["a", "b"]})
LONG = make_panel(index=DATES).reset_index()
SAME = {
    "newest first": make_frames(WALKS[:, ::-1], SPELLINGS["American"][::-1]),
    "times of day": make_panel(index=SPELLINGS["time objects"]),
    "int16 times": make_panel(index=SPELLINGS["int16"]),
    "pyarrow times": make_frames(index=SPELLINGS["pyarrow timestamps"]),
    "(date, id)": make_panel(index=DATES).swaplevel().sort_index(level=0, sort_remaining=False),
    "nested": make_nested(DAYS, DAYS),
    "xarray Dataset": LABELLED.to_dataset("channel"),
    "polars": [pl.from_pandas(f.reset_index()) for f in make_frames(index=DATES)],
    "pyarrow": [pa.Table.from_pandas(f) for f in make_frames(index=DATES)],
    "long polars": split_paths(pl.from_pandas(LONG).lazy()),
    "long pyarrow": split_paths(pa.Table.from_pandas(LONG)),
}
SAME_PATHS = {
    "xarray": (LABELLED, WALKS),
    "frame.T": (pd.DataFrame(ONE[..., 0].T, DAYS).T, ONE),
    "2-D xarray": (LABELLED.isel(channel=0), ONE),
    "polars table": (pl.DataFrame(ONE[..., 0], [str(day) for day in DAYS], orient="row"), ONE),
}
NUMBERED = make_panel(ids=SHUFFLE * 7).reset_index()
REFUSED = {
    "day or month": (
        make_frames(WALKS[:, :3], ["01/02/2020", "02/02/2020", "05/02/2020"]),
        "ambiguous",
    ),
    "a flawed date": (make_frames(WALKS[:, :3], ["2020-01-02", "n/a", "2020-01-05"]), "'n/a'"),
    "past midnight": (make_frames(WALKS[:, :3], ["23:58", "23:59", "00:01"]), "midnight"),
    "indexed by id alone": (make_panel().droplevel("time"), "split_paths"),
    "(date, number)": (
        make_panel(index=DATES, ids=SHUFFLE).swaplevel().rename_axis([None, None]),
        "ambiguous.*swaplevel",
    ),
    "frames with ids": (
        [f.set_index("time") for _, f in NUMBERED.rename(columns={"id": "firm"}).groupby("firm")],
        "'firm'.*ids",
    ),
    "a panel with ids": (NUMBERED.set_index(["id", "time"], drop=False), "'id'.*ids"),
    "a flat long table": (NUMBERED, "'id'.*split_paths"),
    "a flat polars table": (pl.from_pandas(NUMBERED), "'id'.*split_paths"),
}
REFUSED_PATHS = {
    "channels of different lengths, without times": (
        pd.DataFrame({"a": list(WALKS[:, :, 0]), "b": list(WALKS[:, 1:, 1])}),
        "differ in length or in their times",
    ),
    "time first in xarray": (LABELLED.transpose("time", ...), "Move 'time'"),
    "a recording with its times": (make_frames()[0].reset_index(names="t"), "down the column 't'"),
    "a wide table with ids": (
        pd.DataFrame(ONE[..., 0]).add_prefix("x").assign(firm=SHUFFLE),
        "'firm'.*set_index",
    ),
}


@functools.cache
def clean(entry, n_channels):
    return ENTRIES[entry](make_frames(WALKS[..., :n_channels]))


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_form_gives_the_clean_result(entry):
    forms = {name: (X, WALKS) for name, X in SAME.items()}
    for name, (X, walks) in (forms | (SAME_PATHS if entry in PATH_ENTRIES else {})).items():
        expected = clean(entry, walks.shape[2])
        assert_allclose(ENTRIES[entry](X), expected, rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("entry", ENTRIES)
def test_each_ambiguous_form_is_refused(entry):
    for X, message in (REFUSED | (REFUSED_PATHS if entry in PATH_ENTRIES else {})).values():
        with pytest.raises(ValueError, match=message):
            ENTRIES[entry](X)


def test_nested_variables_keep_their_own_times():
    a, b = as_variables(make_nested(DAYS, DAYS**2)).paths
    assert_array_equal([a.timestamps[:12], b.timestamps[:12]], [DAYS, DAYS**2])


@pytest.mark.parametrize("entry", VARIABLE_ENTRIES)
def test_variables_are_aligned_on_real_time(entry):
    longer = [{"a": f["a"], "b": f["b"].iloc[3:]} for f in make_frames()]
    shared = [f.iloc[3:] for f in make_frames()]
    assert_close(ENTRIES[entry](longer), ENTRIES[entry](shared))


def test_a_bag_that_holds_its_id_is_refused():
    bags = [make_panel().assign(bag=float(i)) for i in range(6)]
    with pytest.raises(ValueError, match=r"'bag'.*each bag"):
        as_bags(bags)


def test_covariates_and_resampled_tables_are_not_taken_for_ids():
    assert as_paths([f.assign(age=30 + i % 5, size=i / 3) for i, f in enumerate(make_frames())])
    table = pd.DataFrame(ONE[..., 0], IDS)
    assert as_paths(table.sample(30, replace=True, random_state=0))
    assert as_paths(pd.concat([table.reset_index(drop=True), 2 * table.reset_index(drop=True)]))


# Layouts


@pytest.mark.parametrize("options", [{}, {"path_kernel": sksig.SignatureKernel()}])
def test_paths_of_one_point(options, rng):
    a = rng.normal(size=(50, 1))
    for test in (
        lambda: sksig.mmd_test(a, a + 100, random_state=0, **options).pvalue < 0.01,
        lambda: sksig.squared_mmd(a, a + 100, **options) > 0.1,
    ):
        try:
            outcome = test()
        except ValueError as error:
            outcome = "only one point" in str(error)
        assert outcome


@pytest.mark.parametrize("estimator", [sksig.TimeDirectionClassifier(), sksig.SignatureKernel()])
def test_one_dated_column_is_not_many_paths(estimator, rng):
    column = pd.DataFrame({"x": rng.normal(size=500)}, pd.date_range("2020", periods=500))
    with pytest.raises(ValueError, match=r"only one point.*\[X\]"):
        estimator.fit(column)


@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [10107, 14593]])
def test_integer_labels_are_matched(labels):
    X = make_frames(columns=labels)
    for estimator in (
        sksig.SignatureKernel(),
        sksig.SignatureNystroem(random_state=0),
        sksig.SignatureFeatures(100, random_state=0),
        sksig.MultiscaleSignatureKernel(),
    ):
        swapped = estimator.fit(X).transform([f[labels[::-1]] for f in X])
        assert_array_equal(swapped, estimator.transform(X))
    swapped = sksig.signature_kernel(X, [f[labels[::-1]] for f in X])
    assert_close(swapped, sksig.signature_kernel(WALKS))


@pytest.mark.parametrize("labels", [range(12), DAYS])
def test_a_table_is_matched_by_its_integer_labels(labels):
    table = pd.DataFrame(ONE[..., 0], columns=labels)
    kernel = sksig.SignatureKernel().fit(table)
    assert_array_equal(kernel.transform(table.iloc[:, SHUFFLE]), kernel.transform(table))


@pytest.mark.parametrize("shape", [(3, 22, 100), (3, 3, 200), (3, 1, 40), (3, 40, 60)])
@pytest.mark.parametrize("form", [np.array, list])
def test_time_along_the_last_axis_warns(shape, form, rng):
    X = rng.normal(size=shape).cumsum(axis=2)
    with pytest.warns(UserWarning, match=r"transpose\(0, 2, 1\).*x\.T for x in X"):
        as_paths(form(X))
    with pytest.warns(UserWarning, match="transpose"):
        as_bags([form(X)])
    with warnings.catch_warnings(action="error"):
        as_paths(form(X.transpose(0, 2, 1)))
        as_paths(form(rng.normal(size=(3, 22, 100)).cumsum(axis=1)))


def test_transposed_variables_warn(rng):
    with pytest.warns(UserWarning, match="50 variables of 3 steps"):
        as_variables(sliding_windows(rng.normal(size=(500, 3)).cumsum(axis=0), 50))


def test_one_bag_is_named_among_the_remedies():
    model = sksig.DistributionKernelRidge(order=1, path_kernel=sksig.SignatureKernel())
    model.fit([WALKS, OTHER], [0.0, 1.0])
    with pytest.raises(ValueError, match=r"X\[None\]"):
        model.predict(WALKS)
    assert model.predict(WALKS[None]).shape == (1,)


# Conditions


def conditional(Z):
    return sksig.HSCICTest().fit(WALKS, OTHER, Z).statistic_


def test_conditions_from_other_libraries():
    Z = pd.DataFrame({"u": TARGET, "group": LABELS})
    for form in pl.from_pandas(Z), pa.Table.from_pandas(Z):
        assert_close(conditional(form), conditional(Z))
    for form in pl.Series(TARGET), pa.chunked_array([TARGET]):
        assert_close(conditional(form), conditional(TARGET))


def test_integer_categories_are_labels(rng):
    codes = rng.integers(25, size=150)
    X, y = rng.normal(size=25)[codes] + 0.3 * rng.normal(size=(2, 150))
    text = np.array([f"{code:02}" for code in codes])
    expected = sksig.HSCICTest().fit(X[:, None], y, text).pvalue_
    column = pd.Series(codes, dtype="category")
    for Z in column, column.array, column.to_frame(), column.to_frame("z"), {"z": column}:
        assert_close(sksig.HSCICTest().fit(X[:, None], y, Z).pvalue_, expected)


# Units


@pytest.mark.parametrize("rest", [0.0, 5.0])
@pytest.mark.parametrize("outlier", [-9999, 1e30])
def test_an_outlier_in_a_sparse_channel(rest, outlier, rng):
    y, X = np.arange(60) % 2, np.full((60, 50, 1), rest)
    X[np.arange(60), rng.integers(5, 45, 60), 0] += np.where(y, 1, -1)
    X[0, 2] = outlier
    pipeline = make_pipeline(sksig.SignatureKernel(add_time=True), SVC(kernel="precomputed"))
    for model in pipeline, sksig.SignatureClassifier(random_state=0):
        assert model.fit(X[:40], y[:40]).score(X[40:], y[40:]) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("start", "step"), [(0, 0.1), (-3, 1 / 252), (100, 0.7)])
def test_rounding_in_time_increments_is_not_signal(start, step, dtype):
    steps = np.diff((start + step * np.arange(13)).astype(dtype))
    noisy, exact = (np.dstack([WALKS, np.broadcast_to(s, (12, 12))]) for s in (steps, step))
    for transformer in sksig.SignatureKernel(), sksig.SignatureFeatures(100, random_state=0):
        assert_close(*(transformer.fit_transform(X) for X in (noisy, exact)))


def test_small_real_increments_are_signal(rng):
    assert not fit_standardisation(np.diff(1.7e9 + 0.1 * np.arange(1000))[:, None])[1]
    ticks = rng.integers(3, size=(200, 1))
    for values in 1e9 + ticks, 4000 + ticks / 4, 1 + ticks / 1e5, 1e9 + rng.normal(size=(9, 1)):
        assert_allclose(fit_standardisation(values)[1], 1 / values.std(), rtol=1e-5)


# Resources


@pytest.mark.parametrize(
    ("listing", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/jobs/mine", "jobs/memory.max"),
        ("5:cpu:/\n4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_job_past_its_container_is_refused(listing, file, tmp_path, monkeypatch):
    texts = {"proc/self/cgroup": listing, "sys/fs/cgroup/jobs/mine/memory.max": "max\n"}
    for name, text in (texts | {f"sys/fs/cgroup/{file}": "250000000\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    limits = functools.partial(_limits._read_cgroup_limits, tmp_path)
    monkeypatch.setattr(_limits, "_read_cgroup_limits", limits)
    with pytest.raises(MemoryError, match=r"0\.2 GB can be used"):
        sksig.signature_kernel(np.zeros((8000, 2)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_multiprocessing_back_end(rng):
    X = rng.normal(size=(90, 100, 1)).cumsum(axis=1) / 20
    jobs = (
        lambda n: sksig.signature_kernel(X, n_jobs=n),
        lambda n: sksig.TimeDirectionClassifier("mmd", n_jobs=n).fit(X).decision_function(X),
    )
    for job in jobs:
        expected = job(1)
        with joblib.parallel_config(backend="multiprocessing"):
            assert_allclose(job(2), expected, rtol=1e-13)


@pytest.mark.parametrize(
    "estimator",
    [
        sksig.SignatureKernel,
        sksig.SignatureNystroem,
        sksig.MultiscaleSignatureKernel,
        sksig.SignatureFeatures,
        sksig.SignatureClassifier,
        sksig.TimeDirectionClassifier,
    ],
)
def test_a_verbose_fit_shows_progress(estimator, capsys):
    estimator(verbose=1).fit(WALKS, LABELS)
    assert "%|" in capsys.readouterr().err
