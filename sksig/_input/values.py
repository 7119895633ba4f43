"""Convert arrays and frames to floats, and name the first cell that is not a number."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from .._limits import check_memory
from .._typing import Collection, FloatArray
from . import frames, layout


def _find_first_text(array: Any) -> tuple[int, ...] | None:
    if array.dtype.kind in "US" and array.size:
        # One word turns a whole list of numbers into text, so look for the word.
        for index, value in np.ndenumerate(array):
            try:
                float(value)
            except ValueError:
                return index
        return (0,) * array.ndim
    if array.dtype.kind == "O":
        return next((i for i, value in np.ndenumerate(array) if isinstance(value, str)), None)
    return None


def as_floats(values: Any, where: str, axes: tuple[str, ...], copy: bool = True) -> FloatArray:
    """Copy numbers to float64, with missing values as NaN. Without ``copy``, it may be a view."""
    try:
        array = values.to_numpy() if frames.is_pandas(values) else np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"The steps of {where} differ in their number of channels.") from error
    check_memory(8 * array.size, f"Reading {where}", "Pass it in smaller batches.")
    if array.dtype.kind == "O" and frames.is_pandas(values):
        array = np.where(values.isna(), np.nan, array)
    if (index := _find_first_text(array)) is not None:
        location = "".join(f", {axis} {i}" for axis, i in zip(axes, index, strict=False))
        message = f"{where}{location} holds the text {str(array[index])!r}, not a number."
        if frames.get_column_labels(values):
            message += (
                f" It is in the column {values.columns[index[1]]!r}. Ids and times belong in the "
                "index, or see split_paths."
            )
        raise ValueError(message)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {where} must hold real numbers.")
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{where} holds values of type {array.dtype}, not real numbers.")
    try:
        convert = np.array if copy or np.ma.isMaskedArray(array) else np.asarray
        floats = convert(array, dtype=np.float64, order="C" if copy else "K")
    except TypeError as error:
        kind = TypeError if axes[0] == "path" and not frames.is_pandas(values) else ValueError
        raise kind(
            f"{where} holds a value that is not a number: {error}. Times belong in the index."
        ) from error
    if np.ma.isMaskedArray(array):
        floats[np.ma.getmaskarray(array)] = np.nan
    return floats


def read_table(X: Collection, name: str) -> FloatArray:
    """Return a 2-D table as floats."""
    if issparse(X):
        raise TypeError(f"{name} is sparse, but paths are dense. Use {name}.toarray().")
    if frames.is_pandas(X):
        layout.check_table(X, name)
    table = as_floats(X, name, ("path", "step"))
    if not table.size:
        check_array(table, input_name=name)  # raises, in scikit-learn's words
    return table
