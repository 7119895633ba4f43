"""Read time stamps in any spelling, and put each path's steps in their order."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._paths import Paths, normalise_timestamps
from .._typing import IntArray
from .frames import is_time_label, may_be_row_numbers

_SUBDIVISIONS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def _parse_text(text: Any, where: str) -> Any:
    """Return distinct strings as numbers, durations or dates, or None if they are other labels."""
    import pandas as pd

    numbers = pd.to_numeric(text, errors="coerce")
    compact_dates = text.str.fullmatch(r"(19|20)\d\d(0\d|1[0-2])([0-2]\d|3[01])").all()
    if not numbers.hasnans and not compact_dates:
        return numbers
    if text.str.match(r"-?\d+ days?\b").all():
        return pd.to_timedelta(text)
    # Labels such as "t1", "May" or "3 m" are no times, although they can be parsed as such.
    shaped = text.str.contains(r"\d[-/.: ]+\d|\d{4}|\d[- ][A-Za-z]{3}|[A-Za-z]{3}[- ]\d")
    if not shaped.any():
        return None
    layout = "ISO8601" if text.str.match(r"\d{4}[-/.]?\d").all() else None
    if text.str.contains(r"[A-Za-z]{3}").all():  # a month's name leaves no order to guess
        layout = "mixed"
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        readings = [
            pd.to_datetime(text, format=layout, dayfirst=dayfirst, utc=True, errors="coerce")
            for dayfirst in (False, True)
        ]
    best, other = sorted(readings, key=lambda dates: dates.isna().sum())
    remedy = "Convert them with pandas.to_datetime and a format, such as '%d/%m/%Y'."
    if best.isna().all() and numbers.isna().all() and not text.str.match(r"\d+[-/.:]\d").any():
        return None
    if best.hasnans:
        raise ValueError(
            f"The times of {where} hold {text[best.isna()][0]!r}, which cannot be read as a time "
            f"along with the rest. {remedy}"
        )
    if not other.hasnans and not best.equals(other):
        raise ValueError(
            f"The dates of {where} are ambiguous: {text[best != other][0]!r} could have the day "
            f"or the month first. {remedy}"
        )
    return best


def parse_times(index: Any, where: str) -> Any:
    """Return a pandas index as numbers, dates or durations, or None if it holds other labels."""
    import pandas as pd

    if index.nlevels > 1:
        return None
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        return index
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iuf":
        return index
    codes, distinct = index.factorize()
    distinct = pd.Index(distinct.tolist(), tupleize_cols=False)
    kind = distinct.inferred_type
    if kind in ("date", "datetime"):  # objects, perhaps in several time zones
        distinct = pd.to_datetime(distinct, utc=True)
    elif kind in ("string", "time", "mixed", "mixed-integer", "decimal"):
        distinct = _parse_text(distinct.map(str).str.strip(), where)
    elif kind == "interval":
        distinct = distinct.right
    elif distinct.dtype.kind not in "iufmM" and kind != "period":
        return None
    if distinct is None:
        return None
    if codes.min() < 0:
        raise ValueError(f"The time of {where} is missing at row {codes.argmin()}. Drop that row.")
    # Text was never a frame's row numbers, so it does not come back as unnamed integers.
    spelled = kind == "string" and index.name is None and distinct.dtype.kind in "iu"
    return distinct.take(codes).rename("time" if spelled else index.name)


def has_dates(index: Any) -> bool:
    """Return whether an index is of dates, periods, times of day or durations, in any spelling."""
    try:
        times = parse_times(index[:100], "")
    except ValueError:  # dates all the same, but ambiguous or flawed
        return True
    return times is not None and times.dtype.kind not in "iuf"


def is_time(index: Any) -> bool:
    """Return whether an index holds dates, or is named as time."""
    return is_time_label(index.name) or has_dates(index)


def _to_time_values(times: Any) -> Any:
    """Return parsed times as numbers that can be subtracted exactly."""
    if times.dtype.kind not in "iuf":
        return times.asi8
    return times.to_numpy(np.int64 if times.dtype.kind in "iu" else None)


def _to_seconds(times: Any) -> Any:
    times = times.to_timestamp() if hasattr(times, "to_timestamp") else times
    return times.asi8 / _SUBDIVISIONS_PER_SECOND[times.unit]


def find_time_order(
    times: Any, offsets: IntArray, name: str, *, sort: bool = True
) -> IntArray | None:
    """Return the rows that put each path in the order of its parsed times, or None if they are.

    Steps are refused, and not sorted, where their disorder could mean something else.
    """
    values, lengths, firsts = _to_time_values(times), np.diff(offsets), offsets[:-1]

    def raise_if_any(rows: Any, fault: str, remedy: str) -> None:
        if rows.any():
            path = np.searchsorted(offsets, rows.argmax(), "right") - 1
            raise ValueError(
                f"The time index of {name}, path {path} {fault} at step "
                f"{rows.argmax() - offsets[path]}. {remedy}"
            )

    def count_per_path(rows: Any) -> Any:
        return np.repeat(np.add.reduceat(rows, firsts, dtype=np.int64), lengths)

    raise_if_any(times.isna() | ~np.isfinite(values), "is missing", "Drop that step.")
    falls, rises = (
        np.append(False, values[1:] < values[:-1]),
        np.append(False, values[1:] > values[:-1]),
    )
    falls[firsts] = rises[firsts] = False
    drop = "drop it with reset_index(drop=True) to keep the rows as they are listed"
    is_constant = (np.add.reduceat(falls | rises, firsts) == 0) & (lengths > 1)
    if is_constant.any():
        raise ValueError(
            f"The time index of {name}, path {is_constant.argmax()} never advances. "
            f"If it is not time, {drop}."
        )
    if not falls.any():
        return None
    choose = f"Sort it with sort_index() to follow the index, or {drop}."
    if not sort or may_be_row_numbers(times):
        raise_if_any(falls, "is out of order", choose)
    newest_first = count_per_path(rises) == 0
    rows = np.arange(len(values))
    path_indices = np.repeat(np.arange(len(lengths)), lengths)
    order = np.lexsort((np.where(newest_first, -rows, rows), values, path_indices))
    repeats = np.append(False, np.diff(values[order]) == 0)
    repeats[firsts] = False
    ends_earlier = np.repeat(values[offsets[1:] - 1] < values[firsts], lengths)
    wraps = (count_per_path(falls) == 1) & ends_earlier & (times.dtype.kind not in "iuf")
    raise_if_any(
        falls & ~newest_first & ((count_per_path(repeats) > 0) | wraps),
        "is out of order: it starts again",
        "If the rows hold several paths, use split_paths, with channel= if a column names their "
        f"channels. If they pass midnight, give full dates. {choose}",
    )
    return order


def attach_times(paths: Paths, times: Any, name: str, *, sort: bool = True) -> Paths:
    """Give each point its parsed time, and put each path in their order."""
    if times is None:
        return paths
    if (order := find_time_order(times, paths.offsets, name, sort=sort)) is not None:
        paths, times = replace(paths, points=paths.points[order]), times[order]
    values, dated = _to_time_values(times), times.dtype.kind not in "iuf"
    timestamps = _to_seconds(times) if dated else values.astype(np.float64)
    return replace(
        paths, times=normalise_timestamps(values, paths.offsets), timestamps=timestamps, dated=dated
    )
