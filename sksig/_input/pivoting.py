"""Turn rows of (id, time, channel, value) into a column for each channel."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._limits import MAX_CHANNELS, check_memory
from .._typing import IntArray
from .covariates import find_stray_text
from .layout import check_spellings


def _number_rows(panel: Any) -> tuple[IntArray, IntArray]:
    """Number each (id, time) by first appearance. Return each row's number, and the first rows."""
    import pandas as pd

    id_codes, time_codes = (codes.astype(np.int64) + 1 for codes in panel.index.codes)
    row_indices = pd.factorize(id_codes * (time_codes.max() + 1) + time_codes)[0]
    is_first = np.diff(np.maximum.accumulate(row_indices), prepend=-1) > 0
    return row_indices, np.flatnonzero(is_first)


def _pivot_channel(values: Any, rows: IntArray, row_count: int, label: Hashable) -> Any:
    """Return one channel's column. Numbers at one time are averaged, and text is a covariate."""
    import pandas as pd

    for row in find_stray_text(values)[:1]:
        path_id, time = values.index[row : row + 1].tolist()[0]
        raise ValueError(
            f"frame holds the text {values.iloc[row]!r} among the numbers of the channel "
            f"{label!r}, at id {path_id!r} and time {time!r}. Correct it, or drop that row."
        )
    numbers = pd.to_numeric(values, errors="coerce") if values.dtype.kind in "OU" else values
    if numbers.count() < values.count():
        labels = np.full(row_count, None)
        labels[rows] = values.to_numpy()
        return labels
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"The column {values.name!r} of frame holds {values.dtype}, not numbers.")
    numbers = numbers.to_numpy(np.float64, na_value=np.nan)
    present = ~np.isnan(numbers)
    sums, counts = (np.bincount(rows[present], w, row_count) for w in (numbers[present], None))
    return np.divide(sums, counts, np.full(row_count, np.nan), where=counts > 0)


def pivot_channels(panel: Any, channel: Hashable, value: Hashable) -> Any:
    """Return a panel with a row for each (id, time), and NaN where a channel was not observed.

    Other columns are static covariates, and are carried over.
    """
    import pandas as pd

    codes, labels = pd.factorize(panel[channel])
    if codes.min() < 0:
        raise ValueError(
            f"The channel of frame is missing at row {codes.argmin()}. Fill it in, or drop the row."
        )
    counts, labels = np.bincount(codes), labels.tolist()
    check_spellings(labels, counts, f"The column {channel!r} of frame")
    if len(labels) > MAX_CHANNELS:
        raise ValueError(
            f"channel={channel!r} names {len(labels):,} channels, past the limit of "
            f"{MAX_CHANNELS:,}. Check that this column holds the channels' names."
        )
    row_indices, first_rows = _number_rows(panel)
    check_memory(
        24.0 * len(first_rows) * len(labels),
        f"A table of {len(first_rows):,} times and {len(labels):,} channels",
        "Round the times, or select fewer channels.",
    )
    groups, columns = np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1]), {}
    # Sorted, so that the columns do not depend on the order of the rows.
    for code in sorted(range(len(labels)), key=lambda code: str(labels[code])):
        values, rows = panel[value].iloc[groups[code]], row_indices[groups[code]]
        columns[labels[code]] = _pivot_channel(values, rows, len(first_rows), labels[code])
    for label in panel.columns.drop([channel, value]):
        by_path = panel[label].groupby(panel.index.codes[0])
        if label in columns or by_path.nunique().max() > 1:
            raise ValueError(
                f"The column {label!r} of frame varies within a path, or is named like a channel, "
                "so it is not a static covariate. Drop it, or list its values as a channel."
            )
        columns[label] = by_path.transform("first").array[first_rows]
    return pd.DataFrame(columns, panel.index[first_rows])
