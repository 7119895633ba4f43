"""Read collections of collections: bags of paths, and variables."""

import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._paths import Category, Paths, compute_offsets
from .._paths.labels import get_source_column
from .._typing import Collection
from . import frames, layout
from .missing import read_missing_values, strip_padding
from .pairing import get_ids, index_members
from .reading import (
    as_paths,
    count_axes,
    is_sequence,
    is_table,
    match_member_channels,
)
from .values import read_table

#: ``as_paths``, with its options bound.
type _Reader = Callable[[Collection, str], Paths]


def is_flat(member: Any) -> bool:
    """Return whether this is a flat sequence of numbers, as a row of a table is."""
    member = frames.as_pandas(member)
    if is_sequence(member):
        return len(member) > 0 and np.isscalar(next(iter(member)))
    return getattr(member, "ndim", None) == 1 and frames.count_index_levels(member) < 2


class Bags(list[Paths]):
    """One collection of paths for each bag, with the bags' ids if they have any."""

    ids: Any = None

    def take(self, indices: Any) -> "Bags":
        """Return the bags at the given indices."""
        bags = Bags(self[i] for i in indices)
        bags.ids = None if self.ids is None else self.ids[indices]
        return bags


def split_bags(frame: Any, name: str) -> list[Any]:
    """Split on the first level of the index, in order of first appearance."""
    bag_indices = index_members(frame.index, 0, name)[0]
    return [bag for _, bag in frame.droplevel(0).groupby(bag_indices)]


def as_bags(
    X: Collection, name: str = "X", *, fitted: bool = False, allow_nan: bool = False
) -> Bags:
    """Read bags in any accepted form, as one collection of paths for each bag."""
    if isinstance(X, Bags):
        return X
    read_paths = functools.partial(as_paths, fitted=fitted, allow_nan=allow_nan)
    bags = Bags(_read_bags(frames.as_pandas(X), name, read_paths))
    bags.ids = get_ids(X, name)
    if not fitted and bags[0].channels is not None:
        ends = [bag.points[[0, len(bag.points) // 2, -1]] for bag in bags]
        probe = Paths(
            np.concatenate(ends), compute_offsets([3] * len(bags)), None, bags[0].channels
        )
        layout.check_id_channels(replace(probe, ids=bags.ids), (), name, "bag")
    return bags


def _read_bags(X: Collection, name: str, read_paths: _Reader) -> list[Paths]:
    if is_table(X):
        rows = read_paths(X, name)
        return [rows.slice_paths(i, 0, len(path)) for i, path in enumerate(rows)]
    if frames.count_index_levels(X) == 3:
        X = split_bags(X, name)
    elif frames.count_index_levels(X) == 2:
        raise ValueError(
            f"The index of {name} must have three levels: bag, path and time. For a single bag, "
            f"pass [{name}]."
        )
    elif not is_sequence(X):
        X = X if frames.is_xarray(X) else np.asanyarray(X)
        if X.ndim == 3:
            raise ValueError(
                f"{name} has shape {X.shape}, which is ambiguous. For (n_bags, n_paths, n_steps) "
                f"of univariate paths, pass {name}[..., None]. For (n_bags, n_steps, n_channels) "
                f"with one path in each bag, pass {name}[:, None]. For a single bag of "
                f"(n_paths, n_steps, n_channels), pass {name}[None]."
            )
        if X.ndim != 4 and not (X.ndim == 2 and X.dtype == object):
            raise ValueError(
                f"{name} has shape {X.shape}, but bags are (n_bags, n_paths, n_steps, n_channels) "
                "or a list of path collections. Reshape your data."
            )
    if not len(X):
        raise ValueError(f"{name} is empty: it holds no bags.")
    bags = []
    for i, bag in enumerate(X):
        if getattr(bag, "shape", (1,))[:1] == (0,):
            raise ValueError(f"{name}, bag {i} is empty: it holds no paths.")
        bags.append(read_paths([bag] if is_flat(bag) else bag, f"{name}, bag {i}"))
    return match_member_channels(bags, name, "bag")


class Variables(NamedTuple):
    """One collection of paths for each variable. A scalar is a path of one point."""

    paths: list[Paths]
    names: list[Any] | None

    @property
    def ids(self) -> Any:
        return self.paths[0].ids

    def take(self, indices: Any) -> "Variables":
        """Return the samples at the given indices."""
        return Variables([paths.take(indices) for paths in self.paths], self.names)


def _split_channels(paths: Paths) -> Variables:
    """Make a variable of each column. A column of labels is a scalar, with all its indicators."""
    labels = paths.channels or tuple(range(paths.n_channels))
    groups: dict[Hashable, list[int]] = {}
    for index, label in enumerate(labels):
        groups.setdefault((label.column,) if isinstance(label, Category) else index, []).append(
            index
        )
    variables = []
    for columns in groups.values():
        variable = replace(paths.select_channels(columns), channels=None)
        if variable.observed is not None and variable.observed.all():
            variable = replace(variable, observed=None)
        if isinstance(labels[columns[0]], Category):
            variable = variable.slice_paths(np.arange(len(paths)), 0, 1)
        variables.append(variable)
    names = [get_source_column(labels[columns[0]]) for columns in groups.values()]
    return Variables(variables, None if paths.channels is None else names)


def _read_samples(
    samples: list[Any], names: list[Any] | None, name: str, read_paths: _Reader
) -> Variables:
    if isinstance(samples[0], Mapping):
        names = list(samples[0])
        for i, sample in enumerate(samples):
            if not isinstance(sample, Mapping) or set(sample) != set(names):
                raise ValueError(f"{name}, sample {i} must have the variables {names}.")
        samples = [[sample[key] for key in names] for sample in samples]
    for i, sample in enumerate(samples):
        if np.isscalar(sample) or sample is None or not len(sample):
            raise ValueError(f"{name}, sample {i} must list one path for each variable.")
        if len(sample) != len(samples[0]):
            raise ValueError(
                f"{name}, sample {i} has {len(sample)} variables, "
                f"but sample 0 has {len(samples[0])}."
            )
    paths = [
        read_paths(
            [[path] if np.isscalar(path) else path for path in column], f"{name}, variable {v}"
        )
        for v, column in enumerate(zip(*samples, strict=True))
    ]
    return Variables(paths, names)


def _warn_if_time_comes_first(variables: list[Paths], name: str) -> None:
    firsts = [paths[0] for paths in variables]
    if len(firsts[0]) > 1 and all(first.shape == (len(firsts[0]), 1) for first in firsts):
        layout.warn_if_transposed(
            np.hstack(firsts)[None],
            name,
            f"{len(firsts)} variables of {len(firsts[0])} steps",
            "sksig reads variables as (n_samples, n_variables, n_steps); for (n_samples, n_steps, "
            f"n_variables), pass {name}.transpose(0, 2, 1).",
        )


def as_variables(X: Collection, name: str = "X", *, allow_nan: bool = False) -> Variables:
    """Read variables in any accepted form. Columns of data frames are variables."""
    if isinstance(X, Variables):
        return X
    read_paths = functools.partial(as_paths, allow_nan=allow_nan, keep_padding=allow_nan)
    X = frames.as_pandas(X)
    variables, ids = _read_variables(X, name, read_paths, allow_nan), get_ids(X, name)
    if not is_table(X):
        variables = variables._replace(paths=strip_padding(variables.paths, name))
    if variables.names is None and len(variables.paths) >= 16:
        _warn_if_time_comes_first(variables.paths, name)
    return variables._replace(paths=[replace(paths, ids=ids) for paths in variables.paths])


def _read_variables(X: Collection, name: str, read_paths: _Reader, allow_nan: bool) -> Variables:
    labels = frames.get_column_labels(X)
    if is_table(X):
        scalars = read_missing_values(
            Paths.from_array(read_table(X, name)[:, None]), name, allow_nan
        )
        return _split_channels(replace(scalars, channels=labels))
    if isinstance(X, Mapping):
        raise ValueError(
            f"{name} is a dict, but samples come first. Pass one dict for each sample."
        )
    if frames.has_paths_in_cells(X):
        return _read_samples(
            list(X.to_numpy()), None if labels is None else list(labels), name, read_paths
        )
    if frames.count_index_levels(X) > 1 or (
        frames.is_xarray(X) and layout.find_time_axes(X) == [1]
    ):
        return _split_channels(read_paths(X, name))
    if is_sequence(X) or (getattr(X, "dtype", None) == np.dtype(object) and X.ndim == 2):
        samples = [frames.as_pandas(sample) for sample in X]
        if not samples:
            raise ValueError(f"{name} is empty: it holds no samples.")
        if frames.is_pandas(samples[0]) and samples[0].ndim == 2:
            return _split_channels(read_paths(samples, name))
        return _read_samples(samples, None, name, read_paths)
    array = X if frames.is_xarray(X) else np.asanyarray(X)
    if count_axes(array) not in (3, 4) or not array.shape[1]:
        raise ValueError(
            f"{name} has shape {array.shape}, but variables are (n_samples, n_variables"
            "[, n_steps[, n_channels]]) or a list. Reshape your data."
        )
    names = None
    if frames.is_xarray(array):
        layout.check_axes(array, 2, name)
        names = array.indexes[array.dims[1]].tolist() if array.dims[1] in array.indexes else None
    elif array.ndim == 3:
        array = array[..., None]
    columns = [read_paths(array[:, v], f"{name}, variable {v}") for v in range(array.shape[1])]
    return Variables(columns, names)
