"""Tell data frames apart, and turn those of other libraries into pandas'.

pandas is imported only once a frame has been met.
"""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np

_ID_NAME = re.compile(r"(?i:(.*[\W_])?ids?)|.*[a-z]I[dD]")
#: The name under which pandas stores an unnamed index in Arrow and Parquet.
_STORED_INDEX_NAME = re.compile(r"__index_level_\d+__")
_TIME_NAME = re.compile(
    r"(.*[\W_])?(t|ts|ds|time|date|datetime|timestamp|timepoint|step|period|year|month|week|day"
    r"|hour|minute|second)s?",
    re.IGNORECASE,
)


def is_id_label(label: Hashable) -> bool:
    """Return whether a label is "id", or ends in that word."""
    return bool(_ID_NAME.fullmatch(str(label).strip()))


def is_time_label(label: Hashable) -> bool:
    """Return whether a label is a word for time, or ends in one."""
    return bool(_TIME_NAME.fullmatch(str(label).strip()))


def is_pandas(value: Any) -> bool:
    """Return whether this is a pandas DataFrame or Series."""
    return hasattr(type(value), "iloc") and not _is_dask_frame(value)


def _is_dask_frame(value: Any) -> bool:
    return hasattr(type(value), "npartitions") and hasattr(type(value), "index")


def compute_lazy(value: Any) -> Any:
    """Return a Dask frame or series as pandas', and anything else as it is."""
    return value.compute() if _is_dask_frame(value) else value


def is_xarray(value: Any) -> bool:
    """Return whether this is an xarray DataArray or Dataset."""
    return hasattr(type(value), "isel")


def _convert_column(column: Any) -> Any:
    """Return a narwhals series as pandas'."""
    import narwhals as nw
    import pandas as pd

    name = column.name or None
    if column.dtype in (nw.List, nw.Array):
        try:
            cells = [np.array(cell, dtype=np.float64, ndmin=1) for cell in column.to_list()]
        except (TypeError, ValueError) as error:
            raise ValueError(f"The column {name!r} must hold lists of numbers: {error}.") from error
        return pd.Series(cells, dtype=object, name=name)
    if column.dtype == nw.Struct:
        raise ValueError(f"The column {name!r} holds structs. Give each field its own column.")
    if column.dtype.is_integer() and column.null_count():
        # Not as floats with NaN, which would merge the ids past 2**53.
        values, is_null = column.fill_null(0).to_numpy(), column.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(values, is_null, copy=True), name=name)
    dtype = "category" if column.dtype in (nw.Categorical, nw.Enum) else None
    return pd.Series(column.to_numpy(), dtype=dtype, name=name)


def _restore_index(frame: Any, native: Any) -> Any:
    """Move back the index that pandas stored among the columns, or else index by the dates."""
    import pandas as pd

    metadata = getattr(getattr(native.to_native(), "schema", None), "pandas_metadata", None) or {}
    stored = metadata.get("index_columns", list(filter(_STORED_INDEX_NAME.fullmatch, frame)))
    if labels := [label for label in stored if isinstance(label, str) and label in frame]:
        frame = frame.set_index(labels)
        frame.index.names = [None if _STORED_INDEX_NAME.fullmatch(x) else x for x in labels]
    elif stored and isinstance(bounds := stored[0], dict):
        index = pd.RangeIndex(bounds["start"], bounds["stop"], bounds["step"], name=bounds["name"])
        frame = frame.set_axis(index) if len(index) == len(frame) else frame
    if frame.index.nlevels > 1 or not may_be_row_numbers(frame.index):
        return frame
    # These libraries have no index, so a lone column of dates stands for one.
    temporal = [label for label in frame if native.schema[label].is_temporal()]
    return frame.set_index(temporal) if len(temporal) == 1 < frame.shape[1] else frame


def as_pandas(value: Any) -> Any:
    """Return a frame or series of any library as pandas', and anything else as it is."""
    if isinstance(value, np.ndarray | list | tuple | dict) or is_pandas(value):
        return value
    if _is_dask_frame(value):
        return value.compute()
    if is_xarray(value):
        if hasattr(value, "data_vars"):
            value = value.to_dataarray().transpose(..., "variable")
        return value.to_pandas() if value.ndim in (1, 2) else value
    import narwhals as nw

    native = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(native, nw.LazyFrame):
        native = native.collect()
    if not isinstance(native, nw.DataFrame | nw.Series):
        return value
    import pandas as pd

    if isinstance(native, nw.Series):
        column = _convert_column(native)
        return (
            np.stack(column.tolist())
            if native.dtype == nw.Array and len(column) and not native.null_count()
            else column
        )
    frame = pd.DataFrame({column.name: _convert_column(column) for column in native.iter_columns()})
    return _restore_index(frame, native)


def count_index_levels(value: Any) -> int:
    """Return the number of levels in a pandas object's index, or 0 for anything else."""
    return int(value.index.nlevels) if is_pandas(value) else 0


def has_paths_in_cells(value: Any) -> bool:
    """Return whether this is a data frame whose cells hold whole series."""
    if not (is_pandas(value) and value.ndim == 2 and value.size > 0):
        return False
    first_row = value.iloc[0].to_numpy()
    return first_row.dtype == object and any(map(np.ndim, first_row))


def check_scalar_cells(frame: Any, where: str) -> None:
    """Reject a frame whose rows are time steps, if its cells hold arrays."""
    if has_paths_in_cells(frame):
        label = next(label for label, cell in frame.iloc[0].items() if np.ndim(cell))
        raise ValueError(
            f"The column {label!r} of {where} holds arrays, but each row is one time step. Give "
            "each entry of the arrays its own column. If each row is a whole path, pass the frame "
            "as it is."
        )


def get_column_labels(value: Any) -> tuple[Hashable, ...] | None:
    """Return a data frame's column labels, unless they are just the positions."""
    if not (is_pandas(value) and value.ndim == 2):
        return None
    labels = tuple(value.columns.tolist())
    return None if labels == tuple(range(len(labels))) else labels


def may_be_row_numbers(index: Any) -> bool:
    """Return whether an index has no name and holds integers, as one that nobody set does."""
    return index.name is None and index.dtype.kind in "iu"
