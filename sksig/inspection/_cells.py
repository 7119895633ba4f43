"""Flatten a collection of paths to one vector of cells, and rebuild it with other values.

The estimator under inspection can be any pipeline, so it must receive the container that it was
fitted on, with its index, ids and column labels.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .._input import as_pandas, as_paths, frames
from .._input.reading import is_sequence
from .._paths import Paths
from .._typing import Collection, FloatArray

#: For each column of text or categories, the code of each of its values.
type LabelCodes = dict[Hashable, dict[Hashable, int]]
#: Takes the vector of cells, and whether to decode the cells that stand for text.
type _Builder = Callable[[FloatArray, bool], Any]


class Cells:
    """The cells of a valid collection. Text is stored as its code in ``label_codes``."""

    def __init__(self, X: Collection, label_codes: LabelCodes) -> None:
        self._label_codes, self._size = label_codes, 0
        self._blocks: list[FloatArray] = []
        self._build = self._add_container(X)
        self.values = np.concatenate(self._blocks)
        self._blocks.clear()

    def build_collection(self, values: FloatArray) -> Collection:
        """Return a collection in the original form, whose cells hold ``values``."""
        return self._build(values, True)

    def locate_cells(self) -> Paths:
        """Return paths whose observed points are the indices of their cells.

        The reader sorts steps by time and matches columns by label, and so gives the permutation.
        """
        indices = np.where(np.isnan(self.values), np.nan, np.arange(len(self.values)))
        return as_paths(self._build(indices, False), fitted=True, allow_nan=True)

    def _add_container(self, X: Any) -> _Builder:
        X = as_pandas(X)
        if frames.is_xarray(X):
            build_array = self._add_array(X.to_numpy())
            return lambda values, decode: X.copy(data=build_array(values, decode))
        if is_sequence(X) or frames.has_paths_in_cells(X):
            return self._add_members(X)
        return self._add_block(X)

    def _add_members(self, X: Any) -> _Builder:
        """Add a list of paths, or an array, series or frame with a path in each cell."""
        is_list = isinstance(X, list | tuple)
        members = X if is_list else np.asarray(X).ravel()
        builders = [self._add_block(as_pandas(member)) for member in members]

        def build(values: FloatArray, decode: bool) -> Any:
            paths = [build_path(values, decode) for build_path in builders]
            if is_list:
                return paths
            array = np.fromiter(paths, object, len(paths)).reshape(X.shape)
            return _copy_axes(X, array) if frames.is_pandas(X) else array

        return build

    def _add_block(self, block: Any) -> _Builder:
        return self._add_frame(block) if frames.is_pandas(block) else self._add_array(block)

    def _add_array(self, array: Any) -> _Builder:
        array = np.asanyarray(array)
        dtype = array.dtype if array.dtype.kind == "f" else np.float64
        block = np.ma.filled(array.astype(np.float64), np.nan)
        cells, shape = slice(self._size, self._size + block.size), block.shape
        self._blocks.append(block.ravel())
        self._size = cells.stop
        return lambda values, decode: (
            values[cells].reshape(shape).astype(dtype if decode else np.float64)
        )

    def _add_frame(self, frame: Any) -> _Builder:
        """Add a pandas frame or series of numbers, of which some columns can be text."""
        table = frame.to_frame() if frame.ndim == 1 else frame.copy(deep=False)
        label_dtypes = {
            column: dtype
            for column, dtype in enumerate(table.dtypes)
            if frame.ndim == 2 and dtype.kind not in "biuf" and _holds_labels(table.iloc[:, column])
        }
        for column in label_dtypes:
            table.isetitem(column, self._encode_labels(table.iloc[:, column]))
        numbers = table.to_numpy(np.float64, na_value=np.nan)
        build_array = self._add_array(numbers.reshape(frame.shape))

        def build(values: FloatArray, decode: bool) -> Any:
            result = _copy_axes(frame, build_array(values, decode))
            for column, dtype in label_dtypes.items() if decode else ():
                result.isetitem(column, self._decode_labels(result.iloc[:, column], dtype))
            return result

        return build

    def _encode_labels(self, column: Any) -> FloatArray:
        codes = self._label_codes.setdefault(column.name, {})
        for label in column.dropna().unique():
            codes.setdefault(label, len(codes))
        return column.astype(object).map(codes).to_numpy(np.float64, na_value=np.nan)

    def _decode_labels(self, codes: Any, dtype: Any) -> Any:
        column = codes.map(dict(enumerate(self._label_codes[codes.name])))
        if dtype == "category" and not column.dropna().isin(dtype.categories).all():
            dtype = "category"  # each frame of a list can have categories of its own
        return column.astype(dtype)


def _holds_labels(column: Any) -> bool:
    return column.dtype == "category" or any(
        isinstance(cell, str) for cell in column.dropna().head(1)
    )


def _copy_axes(template: Any, array: Any) -> Any:
    """Return ``array`` as a pandas object with the labels and the id of ``template``."""
    labels = {"name": template.name} if template.ndim == 1 else {"columns": template.columns}
    result = type(template)(array, index=template.index, copy=False, **labels)
    result.attrs = template.attrs
    return result
