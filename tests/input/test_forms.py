"""Data as users hold it gives the clean result, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from sksig import HigherOrderMMDKernel, SignatureKernel, signature_kernel
from sksig._input import as_bags, as_paths, as_variables

CLEAN = np.random.default_rng(0).integers(-3, 4, size=(4, 6, 2)).astype(np.float64)
RAGGED = [path[:n] for path, n in zip(CLEAN, (6, 3, 1, 5), strict=True)]


def make_frames(paths, index=range):
    return [pd.DataFrame(path, index(len(path)), ["a", "b"]) for path in paths]


def make_panel(paths):
    return pd.concat(make_frames(paths), keys=["z", "y", "x", "w"])


def make_object_array(paths):
    array = np.empty(len(paths), dtype=object)
    array[:] = list(paths)
    return array


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def pad_with_nan(paths):
    return np.stack([np.pad(p, [(0, 6 - len(p)), (0, 0)], constant_values=np.nan) for p in paths])


def assert_same(paths, expected):
    assert_array_equal(paths.points, np.concatenate(list(expected)))
    assert paths.lengths.tolist() == [len(path) for path in expected]
    assert paths.times is None


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        np.asfortranarray,
        np.ma.masked_invalid,
        make_read_only,
        np.ndarray.tolist,
    ],
)
def test_arrays(convert):
    assert_same(as_paths(convert(CLEAN)), CLEAN)


def test_memmap_and_mixed_dtypes(tmp_path):
    np.save(tmp_path / "X.npy", CLEAN.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    gram = signature_kernel(mapped, CLEAN.astype(int), static_kernel="rbf")
    assert_array_equal(gram, signature_kernel(CLEAN, CLEAN.copy(), static_kernel="rbf"))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        make_object_array,
        make_frames,
        make_panel,
        pad_with_nan,
        lambda X: np.ma.masked_invalid(pad_with_nan(X)),
        lambda X: pd.Series(make_object_array(X)),
        lambda X: [frame.astype("Float64") for frame in make_frames(X)],
        lambda X: make_frames(X, lambda n: pd.date_range("2020-01-01", periods=n, tz="UTC")),
        lambda X: make_frames(X, lambda n: pd.period_range("2020-01", periods=n, freq="M")),
        lambda X: make_frames(X, lambda n: list("uvwxyz"[:n])),
        lambda X: [frame[["b", "a"]] if i % 2 else frame for i, frame in enumerate(make_frames(X))],
        lambda X: make_panel(X).sort_index(level=1, sort_remaining=False),
        lambda X: pd.DataFrame(
            {c: make_object_array([frame[c] for frame in make_frames(X)]) for c in "ab"}
        ),
    ],
)
def test_ragged_forms(convert):
    assert_same(as_paths(convert(RAGGED)), RAGGED)


@pytest.mark.parametrize("as_index", [np.array, lambda t: pd.to_datetime(t, unit="D")])
@pytest.mark.parametrize(
    "join", [list, lambda make_frames: pd.concat(make_frames, keys=range(len(make_frames)))]
)
def test_an_index_supplies_the_time(as_index, join):
    days = np.array([100, 101, 105, 106, 118, 120])
    X = join([pd.DataFrame(path, as_index(days)) for path in CLEAN])
    explicit = [np.column_stack([path, (days - 100) / 20]) for path in CLEAN]
    assert_allclose(
        signature_kernel(X, static_kernel="rbf", add_time=True),
        signature_kernel(explicit, static_kernel="rbf"),
    )


def test_columns_are_matched_by_name_after_fit():
    kernel = SignatureKernel().fit(make_frames(CLEAN))
    swapped = [frame[["b", "a"]] for frame in make_frames(CLEAN)]
    assert_array_equal(kernel.transform(swapped), kernel.transform(CLEAN))
    with pytest.raises(ValueError, match=r"columns \['a', 'c'\]"):
        kernel.transform([frame.rename(columns={"b": "c"}) for frame in make_frames(CLEAN)])


def replace_value(value):
    X = CLEAN.astype(object if isinstance(value, str) else float)
    X[2, 3, 1] = value
    return X


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (replace_value(-np.inf), "path 2, step 3, channel 1 contains infinity"),
        (replace_value("n/a"), "path 2, step 3 holds the text 'n/a'"),
        (replace_value("n/a").tolist(), "path 2, step 3 holds the text 'n/a'"),
        ([[1, 2], []], "path 1 is empty"),
        (np.full((2, 3, 1), np.nan), "path 0 is empty"),
        (np.empty((2, 0, 1)), "path 0 is empty"),
        ([], "no paths"),
        ([1.0, 2.0], "a single path goes in a list"),
        (np.ones(4), "Reshape your data"),
        (CLEAN * 1j, "Complex data"),
        ([np.ones((3, 20)), np.ones((3, 25))], r"path 1 has 25 channels.*transpose\(0, 2, 1\)"),
        ([pd.Series([1, 2, 3], [0, 2, 1])], "out of order at step 2"),
        ([pd.Series([1, 2], [5, 5])], "never advances"),
        (
            [pd.DataFrame({"t": pd.date_range("2020", periods=2), "x": [1, 2]})],
            "belong in the index",
        ),
    ],
)
def test_bad_paths(X, message):
    with pytest.raises(ValueError, match=message):
        signature_kernel(X)


@pytest.mark.parametrize(
    "path",
    [
        [1, np.nan, 3, np.nan],
        [1.0, None, 3.0],
        pd.Series([1, pd.NA, 3], dtype="Int64"),
        np.ma.masked_equal([1, -99, 3], -99),
    ],
)
def test_each_spelling_of_a_missing_value(path):
    expected = signature_kernel([[1, 2, 3]], add_time=True)
    assert_array_equal(signature_kernel([path], add_time=True), expected)


def test_sparse_input_is_named():
    with pytest.raises(TypeError, match="sparse"):
        signature_kernel(csr_array(np.eye(3)))


def test_channels_first_is_never_transposed_silently():
    with pytest.warns(UserWarning, match=r"X\.transpose\(0, 2, 1\)"):
        assert as_paths(np.ones((5, 3, 100))).n_channels == 100


def test_bag_forms():
    bags = np.stack([CLEAN, CLEAN[::-1]])
    nested = pd.concat([make_panel(bag) for bag in bags], keys=[7, 3])
    for form in (
        bags,
        bags.tolist(),
        make_object_array(bags),
        [make_frames(bags[0]), make_panel(bags[1])],
        nested,
    ):
        for bag, expected in zip(as_bags(form), bags, strict=True):
            assert_same(bag, expected)
    assert [bag.points.shape for bag in as_bags(CLEAN[..., 0])] == [(6, 1)] * 4


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (CLEAN, r"ambiguous.*X\[\.\.\., None\].*X\[:, None\]"),
        ([CLEAN, replace_value(np.inf)], "bag 1, path 2, step 3"),
        ([CLEAN, replace_value("n/a")], "bag 1, path 2, step 3 holds the text"),
        ([CLEAN, []], "bag 1 is empty"),
        ([CLEAN, CLEAN[:0]], "bag 1 is empty"),
        ([CLEAN, [CLEAN[0], CLEAN[0, :0]]], "bag 1, path 1 is empty"),
        ([CLEAN, CLEAN[..., :1]], "bag 1 has 1 channels, but bag 0 has 2"),
    ],
)
def test_bad_bags(X, message):
    with pytest.raises(ValueError, match=message):
        HigherOrderMMDKernel().fit(X)


def test_variable_forms():
    array = CLEAN.transpose(0, 2, 1)
    named = [dict(zip("ab", sample, strict=True)) for sample in array]
    for form in (
        array,
        array[..., None],
        array.tolist(),
        named,
        make_frames(CLEAN),
        make_panel(CLEAN),
    ):
        for channel, paths in enumerate(as_variables(form).paths):
            assert_same(paths, CLEAN[..., [channel]])
    assert as_variables(named).names == as_variables(make_panel(CLEAN)).names == ["a", "b"]


DAYS = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta([0, 1, 2, 30, 31], unit="D")


@pytest.mark.parametrize(
    "index",
    [
        DAYS.strftime("%Y-%m-%d"),
        DAYS.date,
        DAYS - DAYS[0],
        pd.CategoricalIndex(DAYS),
        pd.Index([0, 1, 2, 30, 31], dtype=object),
        pd.Index([DAYS[0].tz_convert("Etc/GMT+5"), *DAYS[1:]], dtype=object),
    ],
)
def test_every_kind_of_time_index(index):
    assert_allclose(
        as_paths([pd.Series(np.ones(5), index)]).times, np.array([0, 1, 2, 30, 31]) / 31
    )


def test_a_wide_frame_warns_and_its_transpose_keeps_the_dates():
    wide = pd.DataFrame(CLEAN[:3, :5, 0].T, DAYS)
    with pytest.warns(UserWarning, match=r"dates down its rows.*X\.T"):
        as_paths(wide)
    assert_array_equal(as_paths(wide.T).times, as_paths([wide[c] for c in wide]).times)


@pytest.mark.parametrize("labels", [[10107, 14593], [("close", "A"), ("close", "B")]])
def test_any_labels_identify_channels_but_a_lone_channel_needs_none(labels):
    X = [pd.DataFrame(path, columns=pd.Index(labels)) for path in CLEAN]
    assert_same(as_paths([X[0], *(frame[labels[::-1]] for frame in X[1:])]), CLEAN)
    assert_same(as_paths([X[0][[label]] for label in labels]), CLEAN[0].T[..., None])


def test_pandas_output_has_a_row_for_each_instance_of_a_panel():
    bags = pd.concat([make_panel(CLEAN), make_panel(2 * CLEAN)], keys=[0, 1])
    for estimator, X, n in (
        (SignatureKernel(), make_panel(CLEAN), 4),
        (HigherOrderMMDKernel(), bags, 2),
    ):
        estimator.set_output(transform="pandas")
        assert estimator.fit_transform(X).shape == estimator.transform(X).shape == (n, n)


@pytest.mark.parametrize("X", [CLEAN, CLEAN[..., :1]])
def test_one_path_is_not_read_as_a_table(X):
    with pytest.raises(ValueError, match=r"pass \[X\]"):
        SignatureKernel().fit(X).transform(X[0])
