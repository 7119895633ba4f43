"""Notice layouts that would be misread, and name the readings that they allow."""

import warnings
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .._paths import Category, Paths
from .._typing import IntArray
from . import frames
from .times import has_dates, is_time, parse_times

# Fewer paths could well differ in a whole-numbered covariate by chance.
MIN_PATHS_TO_SEE_IDS = 5


def find_panel_levels(index: Any, name: str) -> tuple[int, int]:
    """Return which of an index's last two levels holds the ids, and which the times."""
    first, second = index.nlevels - 2, index.nlevels - 1
    outer, inner = index.levels[first], index.levels[second]
    if is_time(inner) or not (is_time(outer) or frames.is_id_label(inner.name)):
        return first, second
    if frames.is_id_label(inner.name) or parse_times(inner, name) is None:
        return second, first
    labels = [level if index.names[level] is None else index.names[level] for level in (-2, -1)]
    raise ValueError(
        f"The index of {name} is ambiguous: it should end in (id, time), but its times seem to "
        f"come first. For a path for each value of level {labels[1]!r}, pass {name}.swaplevel(), "
        f"with that level named 'id'. For a path for each of level {labels[0]!r}, name the last "
        "level 'time'."
    )


def find_time_axes(array: Any) -> list[int]:
    """Return the axes of a labelled array that hold dates, or are named as time."""
    return [i for i, dim in enumerate(array.dims) if is_time(array.get_index(dim).rename(dim))]


def check_axes(array: Any, axis: int, name: str) -> None:
    """Reject a labelled array whose time lies along another axis than the one that is read so."""
    if (timed := find_time_axes(array)) and axis not in timed:
        raise ValueError(
            f"{name} has the dimensions {array.dims}, but its steps are read along axis {axis}. "
            f"Move {array.dims[timed[0]]!r} there with {name}.transpose(...)."
        )


def warn_if_transposed(samples: Any, name: str, description: str, hint: str) -> None:
    """Warn if time clearly runs along the last axis of ``(n, n_steps, n_channels)`` samples."""
    _, n_steps, n_channels = samples.shape
    if n_channels <= n_steps or n_channels < 16:
        return
    clear = n_channels >= 4 * n_steps or n_channels > 128
    if n_steps > 1:
        with np.errstate(all="ignore"):
            along, across = (np.nanmean(np.abs(np.diff(samples, axis=axis))) for axis in (1, 2))
        # Neighbours in time are more alike than neighbouring channels.
        is_smooth_in_time = n_steps >= 8 and 1.5 * along < across
        clear = 1.5 * across < along or (clear and not is_smooth_in_time)
    if clear:
        warnings.warn(f"{name} has {description}. {hint}", stacklevel=4)


def check_table(table: Any, name: str) -> None:
    """Reject a flat data frame that is a long table, or that has its ids among its values."""
    index = table.index
    if not index.is_unique:
        codes = index.factorize()[0]
        grouped = (np.diff(codes) >= 0).all()
        # Stacked tables repeat their row numbers, and a bootstrap repeats whole rows.
        if (grouped or not frames.may_be_row_numbers(index)) and (
            index.duplicated() & ~table.duplicated().to_numpy()
        ).any():
            raise ValueError(
                f"The index of {name} repeats {index[index.duplicated()].tolist()[0]!r}, as that "
                f"of a long table does. If each row is one step, pass split_paths({name}). If each "
                f"row is a whole sample, pass {name}.reset_index(drop=True)."
            )
    for label in filter(frames.is_id_label, table.columns):
        raise ValueError(_format_id_error(name, label))


def check_time_columns(table: Any, name: str) -> None:
    """Reject a table of paths in which one column is no time step, but the rows' times or ids."""
    if len(table) < MIN_PATHS_TO_SEE_IDS or table.shape[1] < 2:
        return
    timed = list(filter(frames.is_time_label, table.columns))
    if len(timed) == 1 and abs(np.sign(np.diff(table[timed[0]].astype(float))).mean()) > 0.75:
        raise ValueError(
            f"Time runs down the column {timed[0]!r} of {name}, but each row of a table is read as "
            f"one path. For one path, pass [{name}.set_index({timed[0]!r})]. For a long table, "
            f"pass split_paths({name}). If the rows are paths, pass {name}.to_numpy()."
        )
    is_integer = np.array([dtype.kind in "iu" for dtype in table.dtypes])
    if is_integer.all() or is_integer.sum() > 2:
        return
    for column in np.flatnonzero(is_integer):
        counts = table.iloc[:, column].value_counts().to_numpy()
        segment_count = 1 + np.count_nonzero(np.diff(table.iloc[:, column].factorize()[0]))
        if len(counts) >= MIN_PATHS_TO_SEE_IDS and (
            segment_count == len(counts) or not np.ptp(counts)
        ):
            raise ValueError(_format_id_error(name, table.columns[column]))


def _format_id_error(name: str, label: Any) -> str:
    return (
        f"The column {label!r} of {name} seems to hold ids, and would be read as data. If each row "
        f"is one step, pass split_paths({name}, id={label!r}). If each row is a whole sample, pass "
        f"{name}.set_index({label!r}). If the column is data, pass {name}.to_numpy()."
    )


def format_id_channel_error(name: str, label: Hashable, kind: str) -> str:
    return (
        f"The column {label!r} of {name} is constant in each {kind} and differs between them, so "
        "it seems to hold ids, and would be read as a channel. Drop it, as split_paths does. If "
        "it is data, pass arrays."
    )


def check_spellings(labels: Iterable[Hashable], counts: IntArray, where: str) -> None:
    """Reject labels that differ only by surrounding spaces, or by letter case in a few rows.

    ``counts`` has the number of rows of each label.
    """
    labels = list(labels)
    text = "".join(map(str, labels))
    if text.split() == [text] and text in (text.lower(), text.upper()):  # quick on many ids
        return
    keys = [label.strip().casefold() if isinstance(label, str) else label for label in labels]
    if len(set(keys)) == len(keys):
        return
    first_indices: dict[Hashable, int] = {}
    min_count = np.median(counts) / 2
    for index, key in enumerate(keys):
        first = first_indices.setdefault(key, index)
        is_case = str(labels[first]).strip() != str(labels[index]).strip()
        # Codes such as "aB" and "Ab" are distinct if each has a usual number of rows.
        if first != index and not (
            is_case and min(counts[first], counts[index]) > max(min_count, 1)
        ):
            raise ValueError(
                f"{where} holds both {labels[first]!r} and {labels[index]!r}, which differ only by "
                "spaces or letter case. If they are one, correct them, as .str.strip().str.lower() "
                "does. If they are two, rename one."
            )


def check_id_channels(
    paths: Paths, integer_labels: Iterable[Hashable], name: str, kind: str = "path"
) -> None:
    """Reject a labelled channel that only identifies its path."""
    if paths.channels is None or len(paths) < 2 or len(paths.points) == len(paths):
        return
    starts = paths.points[paths.offsets[:-1]]
    for c in np.flatnonzero((starts == paths.points[paths.offsets[1:] - 1]).all(axis=0)):
        label, values = paths.channels[c], np.unique(starts[:, c])
        if isinstance(label, Category):
            continue
        distinct = len(values) == len(paths) >= MIN_PATHS_TO_SEE_IDS
        numbered = distinct and (label in integer_labels or (np.diff(values) == 1).all())
        named = frames.is_id_label(label) or label == getattr(paths.ids, "name", None)
        if (numbered or (named and len(values) > 1)) and (
            paths.points[:, c] == np.repeat(starts[:, c], paths.lengths)
        ).all():
            raise ValueError(format_id_channel_error(name, label, kind))


def warn_if_wide(table: Any, name: str) -> None:
    """Warn that a table's rows are read as paths, if dates run down them."""
    if table.shape[1] > 1 and has_dates(table.index) and not has_dates(table.columns):
        warnings.warn(
            f"{name} has dates down its rows, but each row of a table is read as one path. For a "
            f"path in each column, pass {name}.T. For one path with these channels, pass [{name}].",
            stacklevel=5,
        )


def check_has_increments(paths: Paths, name: str = "X") -> Paths:
    """Reject paths that are all single points, for a method that uses only their increments."""
    if len(paths.points) == len(paths):
        raise ValueError(
            f"Every path of {name} has only one point, as in a table with 1 feature(s), so none of "
            f"them has increments. If the {len(paths)} sample(s) are the steps of one series, pass "
            f"[{name}] or sliding_windows({name}, length). For a long table, pass "
            f"split_paths({name})."
        )
    return paths
