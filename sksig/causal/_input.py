"""Read the variables of a test or of a graph. A scalar is held as a path of one point."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._input import frames
from .._input.fitting import validate_paths, validate_variables
from .._input.frames import as_pandas
from .._input.missing import strip_padding
from .._input.nested import Variables, as_variables
from .._input.pairing import align_by_id
from .._input.reading import as_paths, count_axes, count_samples, is_sequence, is_table
from .._input.times import has_dates
from .._limits import MAX_LABELS
from .._paths import Paths, align_time_spans
from .._typing import Collection


def _read_paths(values: Collection, name: str) -> Paths:
    """Keep trailing NaN, which may be missing values that the other variables have observed."""
    return as_paths(values, name, allow_nan=True, keep_padding=True)


def _strip_path_padding(variables: list[Paths]) -> list[Paths]:
    """Strip the padding of the paths. A scalar's NaN is always a missing value."""
    indices = [v for v, paths in enumerate(variables) if len(paths.points) > len(paths)]
    stripped = dict(zip(indices, strip_padding([variables[v] for v in indices]), strict=True))
    return [stripped.get(v, paths) for v, paths in enumerate(variables)]


def _is_dated(X: Collection) -> bool:
    """Return whether this is a series or a flat table with time running down it."""
    flat = frames.count_index_levels(X) == 1 and (_is_column(X) or is_table(X))
    return flat and has_dates(X.index) and not (X.ndim == 2 and has_dates(X.columns))


def _is_column(values: Collection) -> bool:
    """Return whether there is one number or label for each row."""
    if is_sequence(values):
        return len(values) > 0 and all(np.isscalar(v) or not np.iterable(v) for v in values)
    flat = not isinstance(values, Paths) and frames.count_index_levels(values) < 2
    return flat and count_axes(values) == 1


def _encode_column(values: Collection, name: str) -> Paths:
    """Read a column of numbers, or give text and categories an indicator for each label."""
    column = np.asarray(values, dtype=object) if is_sequence(values) else np.asanyarray(values)
    text = column.dtype.kind in "OUS" and len(column) and isinstance(column[0], str | bytes)
    if not text and str(getattr(values, "dtype", "")) != "category":
        return _read_paths(column[:, None], name)
    for i, label in enumerate(column):
        if not isinstance(label, str | bytes) if text else label != label:
            raise ValueError(f"{name} holds labels, but sample {i} is {label!r}.")
    _, firsts, codes = np.unique(column, return_index=True, return_inverse=True)
    if len(firsts) > MAX_LABELS:
        raise ValueError(f"{name} has over {MAX_LABELS} distinct labels. Merge the rare ones.")
    return Paths.from_array(codes[:, None, None] == np.argsort(firsts))


def _read_variable(values: Collection, name: str, X: Any) -> Paths:
    """Read a variable to go with X, which is either paths or one dated recording."""
    values = as_pandas(values)
    if is_table(values) and frames.is_pandas(values) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(X, Paths):
        values = align_by_id(values, X, name)
        return _encode_column(values, name) if _is_column(values) else _read_paths(values, name)
    import pandas as pd

    index = values.index if _is_dated(values) else X.index
    if len(values) != len(index) or not (_is_column(values) or is_table(values)):
        raise ValueError(f"X is one recording, so {name} needs dates, or a row for each of X's.")
    table = _encode_column(values, name).get_masked_points() if _is_column(values) else values
    return _read_paths([pd.DataFrame(np.asarray(table), index)], name)


def _has_variables(Z: Collection) -> bool:
    if isinstance(Z, Paths) or issparse(Z) or frames.count_index_levels(Z) > 1 or is_table(Z):
        return False
    if not is_sequence(Z):
        return count_axes(Z) in (2, 4)
    sample: Collection = next(iter(Z), 0.0)
    if not is_sequence(sample):
        return isinstance(sample, Mapping) or np.ndim(sample) == 3
    # Equal lists of plain numbers are the steps of one path.
    is_path = all(isinstance(step, list | tuple) and _is_column(step) for step in sample)
    return not (_is_column(sample) or (is_path and len(set(map(len, sample))) == 1))


def _split_conditions(Z: Collection, n_rows: int) -> dict[str, Collection]:
    if Z is None or getattr(Z, "shape", ())[1:2] == (0,):
        return {}
    if isinstance(Z, Mapping) or (frames.get_column_labels(Z) and is_table(Z)):
        return {f"Z[{key!r}]": values for key, values in Z.items()}
    is_variable = (
        count_samples(v) == n_rows or _is_dated(v)
        for v in map(as_pandas, Z if is_sequence(Z) else ())
    )
    if isinstance(Z, list | tuple) and len(Z) != n_rows and all(is_variable):
        return {f"Z[{i}]": values for i, values in enumerate(Z)}
    if _has_variables(Z):
        variables = as_variables(Z, "Z", allow_nan=True).paths
        return {f"Z, variable {i}": paths for i, paths in enumerate(variables)}
    return {"Z": Z}


def read_test_variables(
    X: Collection, y: Collection, Z: Collection, estimator: Any = None, *, reset: bool = True
) -> list[Paths]:
    """Return X, y and then each variable of Z. Only an estimator takes one recording."""
    if y is None:
        raise ValueError("The test requires y to be passed, but the target y is None.")
    X, y = as_pandas(X), as_pandas(y)
    named = _is_dated(X) and (X.ndim == 1 or X.shape[1] == 1 or frames.get_column_labels(X))
    recording = estimator is not None and named and (_is_column(y) or _is_dated(y))
    X = X.to_frame() if frames.is_pandas(X) and not recording and _is_column(X) else X
    x = [X] if recording else X
    if estimator is None:
        x = _read_paths(x, "X")
    else:
        x = validate_paths(estimator, x, reset=reset, keep_padding=True)
    reference = X if recording else x
    others = {"y": y} | _split_conditions(as_pandas(Z), len(reference))
    variables = [_read_variable(values, name, reference) for name, values in others.items()]
    for name, paths in zip(others, variables, strict=True):
        if len(paths) != len(x):
            raise ValueError(
                f"X has {len(x)} samples, but {name} has {len(paths)}: the numbers of samples "
                "are inconsistent. Each sample needs one value or path of every variable."
            )
    return align_time_spans(_strip_path_padding([x, *variables]))


def read_variables(
    estimator: Any, X: Collection, *, reset: bool = True, recording: bool | None = None
) -> Variables:
    """Read a graph's variables. A table is one ``recording``, by default only if it is dated."""
    data, X = validate_variables(estimator, X, reset=reset), as_pandas(X)
    if is_table(X) and (_is_dated(X) if recording is None else recording):
        sample = X if frames.is_pandas(X) else [paths.get_masked_points() for paths in data.paths]
        data = as_variables([sample], allow_nan=True)._replace(names=data.names)
    return data._replace(paths=align_time_spans(data.paths))
