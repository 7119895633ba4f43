"""Cut a long table, or one recording, into paths that cross-validation can deal out."""

import gc
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._paths import compute_offsets
from .._typing import IntArray
from .._validation import check_integer
from . import frames
from .covariates import check_no_stray_text, find_stray_text
from .layout import find_panel_levels
from .nested import split_bags
from .pairing import group_rows, index_members
from .pivoting import pivot_channels
from .times import find_time_order, has_dates, parse_times


def _select_only_label(role: str, *candidates: list[Hashable]) -> Hashable | None:
    """Return the one label in the first list of candidates that has any."""
    matches = next(filter(None, candidates), [None])
    if len(matches) > 1:
        raise ValueError(
            f"Any of the columns {matches} could hold the {role}s. Choose with split_paths(frame, "
            f"{role}=...), and drop the others unless they are channels."
        )
    return matches[0]


def _find_id_label(keys: dict[Hashable, Any], levels: list[Hashable]) -> Hashable:
    """Return which of the columns and index ``levels`` holds the ids."""
    if named := list(filter(frames.is_id_label, keys)):
        return _select_only_label("id", named)
    text = {
        label: key.to_series(name=label) for label, key in keys.items() if key.dtype.kind in "OU"
    }
    # A column of numbers with a mistyped cell is text too, and is reported as what it is.
    stray_counts = {label: len(find_stray_text(column)) for label, column in text.items()}
    pure = [label for label in text if not stray_counts[label]]
    mixed = [label for label in text if stray_counts[label] > 1]
    repeating = [label for label in levels if label in keys and not keys[label].is_unique]
    if (id_label := _select_only_label("id", pure, repeating, mixed)) is not None:
        return id_label
    for column in text.values():
        check_no_stray_text(column, "frame")
    raise ValueError(
        f"None of the columns {list(keys)} is known to hold the ids. Name it with "
        "split_paths(frame, id=...). To cut up one recording, use sliding_windows."
    )


def _as_panel(frame: Any, id: Any, time: Any, reserved: list[Hashable]) -> Any:
    """Move the ids, and the times if there are any, to the index. Neither is ``reserved``."""
    import pandas as pd

    index, labels = frame.index, list(frame.columns)
    keys = {
        label: pd.Index(frame.iloc[:, column])
        for column, label in enumerate(labels)
        if label not in reserved
    }
    levels: list[Hashable] = []
    if index.nlevels > 1 or not frames.may_be_row_numbers(index) or not index.is_unique:
        levels = [i if name is None else name for i, name in enumerate(index.names)]
        keys |= {label: index.get_level_values(i) for i, label in enumerate(levels)}
    for role, label in ("id", id), ("time", time):
        if label is not None and not (isinstance(label, Hashable) and label in keys):
            raise ValueError(f"{role}={label!r} is none of the frame's columns, {list(keys)}.")
    if len(levels) == 2 and id is None and time is None:
        id, time = (levels[level] for level in find_panel_levels(index, "frame"))
    if time is None:
        free = [label for label in keys if label != id]
        named = [label for label in free if frames.is_time_label(label)]
        dates = [label for label in free if has_dates(keys[label])]
        left = [label for label in levels if label != id and id in levels]
        time = _select_only_label(
            "time", left, [label for label in dates if label in named], named, dates
        )
    if id is None:
        id = _find_id_label({label: key for label, key in keys.items() if label != time}, levels)
    if reserved and time is None:
        raise ValueError(
            f"None of the columns {list(keys)} is known to hold the times, which relate the "
            "channels to each other. Name it with split_paths(frame, time=...)."
        )
    time_indices = keys[id].to_series().groupby(keys[id].factorize()[0]).cumcount()
    times = pd.Index(time_indices.to_numpy()) if time is None else keys[time]
    panel = frame.loc[:, [label not in (id, time) for label in labels]]
    if not panel.shape[1]:
        raise ValueError(f"frame has no column of values besides its ids and times: {labels}.")
    return panel.set_axis(pd.MultiIndex.from_arrays([keys[id], times]))


def _read_panel(frame: Any, id: Any, time: Any, channel: Hashable, value: Hashable) -> Any:
    """Return a frame indexed by id and time, with a column for each channel."""
    if channel is None:
        if value is not None:
            raise ValueError(f"value={value!r} needs channel=, the column of the channels' names.")
        panel = _as_panel(frame, id, time, [])
        for _, column in panel.items():
            check_no_stray_text(column, "frame")
        return panel
    if channel in frame.index.names:
        frame = frame.reset_index([channel])
    reserved = {"channel": channel} | ({} if value is None else {"value": value})
    for role, label in reserved.items():
        if not isinstance(label, Hashable) or list(frame.columns).count(label) != 1:
            raise ValueError(f"{role}={label!r} must name one of the columns {list(frame)}.")
    panel = _as_panel(frame, id, time, list(reserved.values()))
    group_rows(panel.index, 0, "frame")  # reports a missing id by its row in the given frame
    if value is None:
        others = [label for label in panel.columns if label != channel]
        named = [label for label in others if str(label).lower() == "value"]
        value = _select_only_label("value", named, others)
    if value is None or value == channel:
        raise ValueError(f"frame has no column of values besides channel={channel!r}.")
    return pivot_channels(panel, channel, value)


def _drop_blank_rows(frame: Any) -> Any:
    """Drop the blank lines of a spreadsheet."""
    if frame.index.nlevels > 1:
        return frame
    is_blank = frame.isna().all(axis=1).to_numpy()
    if not frames.may_be_row_numbers(frame.index):
        is_blank = is_blank & frame.index.isna()
    return frame[~is_blank] if is_blank.any() else frame


def _sort_by_time(frame: Any, offsets: IntArray, name: str) -> Any:
    """Parse the index once, since a few of its dates alone may not show if the day comes first."""
    if (times := parse_times(frame.index, name)) is None:
        return frame
    order, frame = find_time_order(times, offsets, name), frame.set_axis(times)
    return frame if order is None else frame.take(order)


def _slice_frame(frame: Any, starts: IntArray, stops: IntArray) -> list[Any]:
    # The cycle collector would rescan the growing list, and take five times as long as the slicing.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return [frame.iloc[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]
    finally:
        if collecting:
            gc.enable()


def split_paths(
    frame: Any,
    *,
    id: Hashable = None,
    time: Hashable = None,
    channel: Hashable = None,
    value: Hashable = None,
) -> list[Any]:
    """Split a long or multi-indexed table into a list of paths.

    Cross-validation splits a table by rows, which would tear paths apart. It splits this list by
    paths. They come in the order in which their ids first appear, and each is sorted by time.

    Parameters
    ----------
    frame : data frame
        A row for each step of each path, from pandas, polars, pyarrow or any other library that
        narwhals reads. Every column but the ids and the times is a channel, or a static
        covariate if it is constant in each path. A frame indexed by (bag, path, time) is split into
        its bags.
    id : label, default=None
        The column or index level that says which path a row belongs to. By default it is the
        first of two index levels, or the column called "id" or ending in that word, or the only
        column of text, or else an index that repeats.
    time : label, default=None
        The column or index level of the times. By default it is the second of two index levels,
        or the column with a name such as "time", "date" or "step", or the only column of dates.
        If there is none, the rows are evenly spaced steps.
    channel : label, default=None
        For a table with a row for each observation, the column or index level that names its
        channel. The paths then have a column for each name, in alphabetical order, with NaN where
        it was not observed. Values that repeat an id, a time and a channel are averaged. Any
        further column must be a static covariate.
    value : label, default=None
        With `channel`, the column of the observed values. By default it is the one called
        "value", or the only column left.

    Returns
    -------
    list of pandas.DataFrame
        The paths, each indexed by time and with its id in ``attrs["id"]``.

    See Also
    --------
    sliding_windows : Cut one recording into paths.

    Examples
    --------
    >>> import pandas as pd
    >>> from sksig import split_paths
    >>> long = pd.DataFrame({"id": list("bbaaa"), "time": [0, 5, 2, 0, 1], "x": [1, 2, 5, 3, 4]})
    >>> [(path.attrs["id"], path["x"].tolist()) for path in split_paths(long)]
    [('b', [1, 2]), ('a', [3, 4, 5])]
    >>> rows = pd.DataFrame({"id": 7, "time": [0, 0, 5], "test": ["pH", "K", "K"], "x": [7, 4, 5]})
    >>> split_paths(rows, channel="test")[0].to_dict("list")
    {'K': [4.0, 5.0], 'pH': [7.0, nan]}
    """
    frame = frames.as_pandas(frame)
    if not frames.is_pandas(frame):
        raise TypeError(f"frame must be a data frame; got {type(frame).__name__}.")
    frame = _drop_blank_rows(frame.to_frame() if frame.ndim == 1 else frame)
    if not len(frame):
        raise ValueError("frame is empty: it holds no paths.")
    frames.check_scalar_cells(frame, "frame")
    if frame.index.nlevels == 3 and all(label is None for label in (id, time, channel, value)):
        ids, pieces = group_rows(frame.index, 0, "frame")[1], split_bags(frame, "frame")
    else:
        panel = _read_panel(frame, id, time, channel, value)
        path_indices, ids = index_members(panel.index, 0, "frame")
        offsets = compute_offsets(np.bincount(path_indices))
        grouped = panel.droplevel(0).take(np.argsort(path_indices, kind="stable"))
        grouped = _sort_by_time(grouped, offsets, "frame")
        pieces = _slice_frame(grouped, offsets[:-1], offsets[1:])
    for piece, label in zip(pieces, ids.tolist(), strict=True):
        piece.attrs["id"] = label
    return pieces


def sliding_windows(series: Any, length: int, *, stride: int | None = None) -> Any:
    """Cut one recording into paths of equal length, in the order of time.

    Parameters
    ----------
    series : array-like or data frame of shape (n_steps,) or (n_steps, n_channels)
        The recording. Steps after the last whole window are left out.
    length : int
        The number of steps in a window.
    stride : int, default=None
        The number of steps from the start of one window to that of the next. None means
        ``length``, so that the windows do not overlap.

    Returns
    -------
    ndarray or list
        For an array, a read-only array of shape (n_windows, length) or (n_windows, length,
        n_channels). For a data frame or series, a list of pandas objects with its times and
        column names.

    See Also
    --------
    split_paths : Split a table that holds several paths.

    Notes
    -----
    Neighbouring windows depend on each other, above all if they overlap. Cross-validate them with
    :class:`~sklearn.model_selection.TimeSeriesSplit`, and do not shuffle them.

    Examples
    --------
    >>> from sksig import sliding_windows
    >>> sliding_windows([0, 1, 2, 3, 4, 5], 3, stride=2)
    array([[0, 1, 2],
           [2, 3, 4]])
    """
    length = check_integer(length, "length")
    stride = length if stride is None else check_integer(stride, "stride")
    series = frames.as_pandas(series)
    if np.ma.isMaskedArray(series):
        series = np.ma.filled(series.astype(np.float64), np.nan)
    if np.ndim(series) not in (1, 2) or frames.count_index_levels(series) > 1:
        raise ValueError(
            "series must be one recording, (n_steps,) or (n_steps, n_channels). For several, cut "
            "each in turn; split_paths separates those of a table."
        )
    if len(series) < length:
        raise ValueError(
            f"series has {len(series)} steps along its first axis, which is fewer than "
            f"length={length}."
        )
    if not frames.is_pandas(series):
        windows = np.lib.stride_tricks.sliding_window_view(np.array(series), length, axis=0)
        return np.moveaxis(windows[::stride], -1, 1)
    series = _sort_by_time(series, np.array([0, len(series)]), "series").copy()
    series.attrs.pop("id", None)
    starts = np.arange(0, len(series) - length + 1, stride)
    return _slice_frame(series, starts, starts + length)
