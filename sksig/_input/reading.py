"""Read one collection of paths from any accepted form."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._limits import MAX_CHANNELS
from .._paths import Paths, compute_offsets, unify_channels
from .._paths.packed import TRANSPOSE_HINT
from .._typing import Collection
from . import frames, layout
from .covariates import encode_covariates, encode_frames, has_label_columns
from .missing import read_missing_values, strip_empty_tails
from .pairing import get_ids, index_members
from .times import attach_times, parse_times
from .values import as_floats, read_table


def is_sequence(X: Collection) -> bool:
    """Return whether X lists its members one by one, as opposed to being one block of numbers."""
    if isinstance(X, list | tuple):
        return True
    one_axis = getattr(X, "ndim", None) == 1 and getattr(X, "dtype", None) == np.dtype(object)
    return one_axis and frames.count_index_levels(X) < 2


def is_table(X: Collection) -> bool:
    """Return whether X is a 2-D table of numbers, which has a fixed number of features."""
    if isinstance(X, Paths) or is_sequence(X):
        return False
    X = frames.as_pandas(X)
    if frames.count_index_levels(X) > 1 or frames.has_paths_in_cells(X):
        return False
    if getattr(X, "dtype", None) == np.dtype(object) and X.size and np.ndim(X.flat[0]):
        return False
    return issparse(X) or count_axes(X) == 2


def is_nested_table(X: Collection) -> bool:
    """Return whether valid paths came as ``table.tolist()``, a table to scikit-learn."""
    if not (isinstance(X, list) and all(isinstance(row, list) for row in X)):
        return False
    return np.isscalar(X[0][0]) and len({len(row) for row in X}) == 1


def count_axes(X: Collection) -> int:
    """Return the number of axes of an array-like."""
    return len(X.shape) if hasattr(X, "shape") else np.asarray(X).ndim


def count_samples(X: Collection) -> int:
    """Count a collection's members without reading them. Return 0 if that cannot be done."""
    X = frames.compute_lazy(X)
    if frames.count_index_levels(X) > 1:
        return len(get_ids(X))
    return len(X) if is_sequence(X) else int((*getattr(X, "shape", ()), 0)[0])


def _attach_shared_times(paths: Paths, index: Any, name: str, sort: bool) -> Paths:
    """Stamp paths whose steps are the first entries of one index."""
    times = parse_times(index, name)
    return (
        paths
        if times is None
        else attach_times(paths, times[paths.get_time_indices()], name, sort=sort)
    )


def _read_rows(X: Collection, name: str, sort: bool) -> Paths:
    """Read a table, each of whose rows is a path."""
    paths = Paths.from_array(read_table(X, name)[:, :, None])
    if not frames.is_pandas(X):
        return paths
    layout.warn_if_wide(X, name)
    return _attach_shared_times(paths, X.columns, f"the columns of {name}", sort)


def _read_array(X: Collection, name: str, copy: bool = True) -> Paths:
    array = as_floats(X, name, ("path", "step"), copy)
    if array.ndim != 3:
        raise ValueError(
            f"{name} has shape {array.shape}, but paths are (n_paths, n_steps, n_channels), "
            f"(n_paths, n_steps) or a list. Reshape your data; for a single path, pass [{name}]."
        )
    n_paths = len(array)
    if not array.size:
        empty = f"{name}, path 0" if n_paths else name
        raise ValueError(f"{empty} is empty: the array has shape {array.shape}.")
    return Paths.from_array(array)


def _read_labelled_array(X: Any, name: str, sort: bool) -> Paths:
    """Read a DataArray, whose coordinates are the ids, the times and the channels' labels."""
    paths = _read_array(X.to_numpy(), name)
    layout.check_axes(X, 1, name)
    times, channels = (X.indexes.get(dim) for dim in X.dims[1:])
    paths = replace(paths, channels=None if channels is None else tuple(channels))
    return paths if times is None else _attach_shared_times(paths, times, name, sort)


def _read_points(path: Any, where: str, labels: Any) -> Paths:
    """Read one path as a view, if possible. Joining the paths copies them."""
    points = as_floats(path, where, ("step",), copy=False)
    if points.ndim not in (1, 2):
        raise ValueError(
            f"{where} has shape {points.shape}, but a path is (n_steps, n_channels) or "
            "(n_steps,). Reshape your data; a single path goes in a list of its own."
        )
    if not points.size:
        raise ValueError(f"{where} is empty.")
    offsets = np.array([0, len(points)], dtype=np.int64)
    return Paths(points.reshape(len(points), -1), offsets, None, labels)


def _get_time_index(path: Any, where: str) -> Any:
    """Return the index that times one path, which may still carry the path's id."""
    depth = frames.count_index_levels(path)
    if depth < 2:
        return path.index if depth else None
    levels = [path.index.get_level_values(level) for level in range(depth)]
    varying = [level for level in levels if level.nunique() > 1]
    if len(varying) > 1:
        raise ValueError(
            f"{where} has an index of {depth} levels, so it seems to hold several paths. Use "
            "split_paths, or give it one level of times."
        )
    return (varying or levels)[-1]


def match_member_channels(member_paths: list[Paths], name: str, kind: str) -> list[Paths]:
    """Give the members of a collection the channels of the first."""
    first = member_paths[0]
    if all(p.channels == first.channels and p.n_channels == first.n_channels for p in member_paths):
        return member_paths
    names = [f"{name}, {kind} {i}" for i in range(1, len(member_paths))]
    return unify_channels(member_paths, [f"{kind} 0", *names])


def _read_sequence(X: Collection, name: str, sort: bool, fitted: bool = False) -> Paths:
    if not len(X):
        raise ValueError(f"{name} is empty: it holds no paths.")
    members = list(map(frames.as_pandas, X))
    if has_label_columns(members[0]):
        frames.check_scalar_cells(members[0], f"{name}, path 0")
        members = encode_frames(members, name, fitted)
    member_paths, indexes, columns, labels = [], [], None, None
    for i, path in enumerate(members):
        path_columns = path.columns if frames.is_pandas(path) and path.ndim == 2 else None
        if path_columns is None or not path_columns.is_(
            columns
        ):  # slices of one frame share their columns
            columns, labels = path_columns, frames.get_column_labels(path)
        member_paths.append(_read_points(path, f"{name}, path {i}", labels))
        indexes.append(_get_time_index(path, f"{name}, path {i}"))
    member_paths = match_member_channels(member_paths, name, "path")
    lengths = [len(member.points) for member in member_paths]
    points = np.empty((sum(lengths), member_paths[0].n_channels))
    np.concatenate([member.points for member in member_paths], out=points)
    paths = Paths(points, compute_offsets(lengths), None, member_paths[0].channels)
    if all(index is None for index in indexes):
        return paths
    if all(index is not None and index.dtype == indexes[0].dtype for index in indexes):
        # Read together, one path's dates can settle whether another's begin with the day.
        return attach_times(
            paths, parse_times(indexes[0].append(indexes[1:]), name), name, sort=sort
        )
    for i, index in enumerate(indexes):
        if index is not None:
            where = f"{name}[{i}]"
            member_paths[i] = attach_times(
                member_paths[i], parse_times(index, where), where, sort=sort
            )
    paths = Paths.concatenate(member_paths)
    return replace(paths, points=np.ascontiguousarray(paths.points))


def _read_panel(frame: Any, name: str, sort: bool, fitted: bool) -> Paths:
    """Read a frame indexed by id and time, without making a frame of each path."""
    if not frame.size:
        raise ValueError(f"{name} is empty: it holds no paths.")
    id_level, time_level = layout.find_panel_levels(frame.index, name)
    path_indices = index_members(frame.index, id_level, name)[0]
    offsets = compute_offsets(np.bincount(path_indices))
    times = parse_times(frame.index.get_level_values(time_level), name)
    is_grouped = (path_indices[1:] >= path_indices[:-1]).all()
    rows = slice(None) if is_grouped else np.argsort(path_indices, kind="stable")
    times = None if times is None else times[rows]
    if has_label_columns(frame):
        frames.check_scalar_cells(frame, name)
        frame, rows = encode_covariates(frame.iloc[rows], offsets, name, fitted), slice(None)
    points = as_floats(frame, name, ("row",)).reshape(len(frame), -1)[rows]
    paths = Paths(points, offsets, None, frames.get_column_labels(frame))
    return attach_times(paths, times, name, sort=sort)


def _join_cells(frame: Any, name: str) -> list[Any]:
    """Return a frame for each row of cells, on the union of its channels' times."""
    import pandas as pd

    members = []
    for i, cells in enumerate(frame.to_numpy()):
        if not all(
            frames.count_index_levels(c) == c.ndim == 1 and c.index.is_unique for c in cells
        ):
            raise ValueError(
                f"The channels of {name}, path {i} differ in length or in their times. Give each "
                "as a Series without repeated times, or pad them with NaN."
            )
        members.append(pd.concat(list(cells), axis=1, keys=frame.columns, sort=True))
    return members


def _read_cells(frame: Any, name: str, sort: bool, fitted: bool) -> Paths:
    """Read a frame with a row for each path, and a whole series or a covariate in each cell."""
    layout.check_table(frame.iloc[:0], name)
    is_series = np.array([np.ndim(cell) > 0 for cell in frame.iloc[0]])
    paths = _read_series_cells(frame.loc[:, is_series], name, sort)
    if is_series.all():
        return paths
    table = frame.loc[:, ~is_series].iloc[paths.get_path_indices()]
    table = encode_covariates(table, paths.offsets, name, fitted)
    points = np.hstack([paths.points, as_floats(table, name, ("row",))])
    return replace(paths, points=points, channels=(*frame.columns[is_series], *table.columns))


def _read_series_cells(frame: Any, name: str, sort: bool) -> Paths:
    columns = [_read_sequence(list(cells), name, sort) for cells in frame.to_numpy().T]
    timed = next((column for column in columns if column.timestamps is not None), columns[0])
    for column in columns:
        differ = column.lengths != timed.lengths
        if not differ.any() and column.timestamps is not None:
            differ = np.add.reduceat(column.timestamps != timed.timestamps, timed.offsets[:-1]) > 0
        if differ.any():
            return _read_sequence(_join_cells(frame, name), name, sort)
    points = np.hstack([column.points for column in columns])
    return replace(timed, points=points, channels=frames.get_column_labels(frame))


def _check_layout(X: Collection, paths: Paths, name: str) -> None:
    """Look in the values for signs that X is not laid out as it was read."""
    if is_table(X):
        if frames.is_pandas(X):
            layout.check_time_columns(X, name)
        return
    first = frames.as_pandas(next(iter(X))) if is_sequence(X) else X
    if frames.is_pandas(first) and first.ndim == 2 and paths.channels is not None:
        integer_labels = [label for label, dtype in first.dtypes.items() if dtype.kind in "iu"]
        layout.check_id_channels(paths, integer_labels, name)
    elif (n_steps := paths.lengths.max()) < paths.n_channels:
        description = f"{n_steps} steps and {paths.n_channels} channels"
        longest = paths.take(np.flatnonzero(paths.lengths == n_steps)[:10])
        layout.warn_if_transposed(longest.to_array(), name, description, TRANSPOSE_HINT)


def as_paths(
    X: Collection,
    name: str = "X",
    *,
    sort: bool = True,
    fitted: bool = False,
    copy: bool = True,
    allow_nan: bool = False,
    keep_padding: bool = False,
) -> Paths:
    """Read paths in any accepted form. ``name`` starts each error message.

    Without ``sort``, times that are out of order are refused. With ``fitted``, an earlier fit has
    settled what the channels are. Without ``copy``, the points may be the caller's own array.

    With ``allow_nan``, NaN is a missing observation, and trailing rows of it are padding unless
    ``keep_padding``. Without it, NaN is refused except as the padding of a 3-D array.
    """
    if isinstance(X, Paths):
        if X.observed is not None and not allow_nan:
            read_missing_values(replace(X, points=X.get_masked_points()), name, allow_nan=False)
        return X
    if frames.is_xarray(X) and len(X.dims) == 2:
        layout.check_axes(X.to_dataarray()[0] if hasattr(X, "data_vars") else X, 1, name)
    X = frames.as_pandas(X)
    is_padded = allow_nan
    if is_sequence(X):
        paths = _read_sequence(X, name, sort, fitted)
    elif frames.count_index_levels(X) == 2:
        paths = _read_panel(X, name, sort, fitted)
    elif frames.count_index_levels(X) > 2:
        raise ValueError(f"The index of {name} must have two levels, instance and time.")
    elif frames.has_paths_in_cells(X):
        paths = _read_cells(X, name, sort, fitted)
    elif is_table(X):
        paths = _read_rows(X, name, sort)
    elif frames.is_xarray(X):
        paths, is_padded = _read_labelled_array(X, name, sort), True
    else:
        paths, is_padded = _read_array(X, name, copy), True
    if paths.n_channels > MAX_CHANNELS:
        raise ValueError(
            f"{name} has {paths.n_channels:,} channels, past the limit of {MAX_CHANNELS:,}. "
            + TRANSPOSE_HINT
        )
    if is_padded and not keep_padding and np.isnan(paths.points[paths.offsets[1:] - 1, 0]).any():
        paths = strip_empty_tails(paths, np.isnan(paths.points).all(axis=1), name)
    paths = read_missing_values(replace(paths, ids=get_ids(X, name)), name, allow_nan)
    if not fitted:
        _check_layout(X, paths, name)
    return paths
