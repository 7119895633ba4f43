"""Encode the text and categorical columns of paths as indicator channels."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._limits import MAX_LABELS, check_memory
from .._paths import Category, compute_offsets
from .._typing import IntArray
from . import frames, layout


def has_label_columns(frame: Any) -> bool:
    """Return whether this is a data frame with a column that may hold text or categories."""
    is_frame = frames.is_pandas(frame) and frame.ndim == 2
    return is_frame and any(dtype.kind in "OU" for dtype in frame.dtypes)


def find_stray_text(column: Any) -> IntArray:
    """Return the rows that hold other text, if most of the column's cells are numbers."""
    import pandas as pd

    if column.dtype.kind not in "OU" or column.dtype == "category":
        return np.empty(0, dtype=np.int64)
    codes, values = pd.factorize(column)
    is_text = np.array([isinstance(value, str) for value in values] + [False])
    is_text[:-1] &= pd.isna(pd.to_numeric(np.asarray(values, dtype=object), errors="coerce"))
    rows = np.flatnonzero(is_text[codes])
    return rows if 2 * len(rows) < np.count_nonzero(codes >= 0) else rows[:0]


def check_no_stray_text(column: Any, name: str) -> None:
    """Reject a column of numbers in which some cells are text."""
    for row in find_stray_text(column)[:1]:
        raise ValueError(
            f"{name}, row {row} holds the text {column.iloc[row]!r} in the column {column.name!r}, "
            "among numbers. Correct it, or make it a missing value with pandas.to_numeric(column, "
            "errors='coerce'). If the column holds labels, convert it with astype('category')."
        )


def _locate_row(row: int, offsets: IntArray, name: str) -> str:
    path = np.searchsorted(offsets, row, side="right") - 1
    return f"{name}, path {path}, step {row - offsets[path]}"


def _read_path_labels(column: Any, offsets: IntArray, name: str) -> tuple[IntArray, Any] | None:
    """Return each path's index among a column's labels, or -1, and them. None means numbers."""
    import pandas as pd

    codes, values = pd.factorize(column)
    has_text = any(isinstance(value, str) for value in values)
    if not (has_text or column.dtype == "category") or not len(values):
        return None
    path_codes = np.maximum.reduceat(codes, offsets[:-1])
    differs = (codes >= 0) & (codes != np.repeat(path_codes, np.diff(offsets)))
    stray_rows = find_stray_text(column)
    if not (differs.any() or len(stray_rows)):
        return path_codes, values
    if not has_text:
        return None
    row = stray_rows[0] if len(stray_rows) else differs.argmax()
    remedy = (
        "Correct it, or make it NaN. If the column holds labels, use astype('category')."
        if len(stray_rows)
        else "Text is a covariate only if it is constant in each path. Ids and times belong in the "
        "index, or see split_paths, which also takes a column of channel names as channel=."
    )
    raise ValueError(
        f"{_locate_row(row, offsets, name)} holds the text {str(column.iloc[row])!r}, not a "
        f"number. It is in the column {column.name!r}. {remedy}"
    )


def _check_labels(label: Hashable, codes: IntArray, values: Any, name: str) -> None:
    """Reject labels that identify their paths, or that are misspelled."""
    is_distinct = len(values) == len(codes) >= layout.MIN_PATHS_TO_SEE_IDS
    if is_distinct or (frames.is_id_label(label) and len(values) > 1):
        raise ValueError(layout.format_id_channel_error(name, label, "path"))
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    layout.check_spellings(values, counts, f"The column {label!r} of {name}")


def encode_covariates(table: Any, offsets: IntArray, name: str, fitted: bool) -> Any:
    """Replace each column of labels by its indicators, which are NaN in a path without a label.

    Path ``i`` has the rows ``offsets[i]:offsets[i + 1]`` of ``table``.
    """
    import pandas as pd

    is_kept, indicators = np.ones(table.shape[1], dtype=bool), {}
    for index in np.flatnonzero([dtype.kind in "OU" for dtype in table.dtypes]):
        column = table.iloc[:, index]
        if (labels := _read_path_labels(column, offsets, name)) is None:
            continue
        codes, values = labels
        if not fitted:
            _check_labels(column.name, codes, values, name)
            if len(values) > MAX_LABELS:
                raise ValueError(
                    f"The column {column.name!r} of {name} has {len(values):,} distinct labels, "
                    f"past the limit of {MAX_LABELS}. Merge the rare ones, or drop it if it holds "
                    "ids."
                )
        job = f"Encoding the column {column.name!r} of {name}"
        check_memory(24.0 * len(table) * len(values), job, "Merge its rare labels.")
        is_kept[index] = False
        for code, value in enumerate(values.tolist()):
            indicator = np.where(codes < 0, np.nan, codes == code)
            indicators[Category(column.name, value)] = np.repeat(indicator, np.diff(offsets))
    if not indicators:
        return table
    encoded = pd.DataFrame({label: indicators[label] for label in sorted(indicators, key=str)})
    numbers = table.iloc[:, is_kept].reset_index(drop=True)
    return pd.concat([numbers, encoded], axis=1).set_axis(table.index)


def encode_frames(members: list[Any], name: str, fitted: bool) -> list[Any]:
    """Give frames of one set of columns the same indicators for their text and categories."""
    import pandas as pd

    columns = members[0].columns
    if not columns.is_unique or not all(
        frames.is_pandas(m) and m.ndim == 2 and len(m) and set(m.columns) == set(columns)
        for m in members
    ):
        return members
    offsets = compute_offsets([len(member) for member in members])
    table = pd.concat(members, ignore_index=True)
    categorical = [label for label, dtype in members[0].dtypes.items() if dtype == "category"]
    table = table.astype(dict.fromkeys(categorical, "category"))
    encoded = encode_covariates(table, offsets, name, fitted)
    if encoded is table:
        return members
    return [
        encoded.iloc[start:stop].set_axis(member.index)
        for member, start, stop in zip(members, offsets[:-1], offsets[1:], strict=True)
    ]
