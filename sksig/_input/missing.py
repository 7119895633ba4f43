"""Turn NaN into padding or missing observations, or refuse it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._paths import Paths, mask_paths
from .._typing import BoolArray


def _raise_at_first(paths: Paths, invalid: BoolArray, name: str) -> None:
    row, channel = np.unravel_index(invalid.argmax(), invalid.shape)
    path = np.searchsorted(paths.offsets, row, side="right") - 1
    value, remedy = "infinity", "Replace it by a number, or by NaN if it is missing."
    if np.isnan(paths.points[row, channel]):
        value = "NaN"
        remedy = "This function takes no missing values here: drop or interpolate them."
    column = "" if paths.channels is None else f" in the column {paths.channels[channel]!r}"
    raise ValueError(
        f"{name}, path {path}, step {row - paths.offsets[path]}, channel {channel} contains "
        f"{value}{column}. {remedy}"
    )


def read_missing_values(paths: Paths, name: str, allow_nan: bool) -> Paths:
    """Mask and fill the NaN, if it is allowed. Otherwise say where the first invalid value is."""
    finite = np.isfinite(paths.points)
    if finite.all():
        return paths
    invalid = np.isinf(paths.points) if allow_nan else ~finite
    if invalid.any():
        _raise_at_first(paths, invalid, name)
    return mask_paths(paths, finite)


def strip_empty_tails(paths: Paths, is_empty: BoolArray, name: str) -> Paths:
    """Remove each path's trailing rows of those that ``is_empty``."""
    if not is_empty[paths.offsets[1:] - 1].any():
        return paths
    lengths = np.maximum.reduceat((paths.get_time_indices() + 1) * ~is_empty, paths.offsets[:-1])
    if not lengths.all():
        raise ValueError(f"{name}, path {lengths.argmin()} is empty: it holds only NaN.")
    stripped = paths.slice_paths(np.arange(len(paths)), 0, lengths)
    is_complete = stripped.observed is None or stripped.observed.all()
    return replace(stripped, ids=paths.ids, observed=None if is_complete else stripped.observed)


def strip_padding(variables: Sequence[Paths], name: str = "X") -> list[Paths]:
    """Strip the trailing rows in which no variable of the same lengths is observed.

    The variables were read with ``keep_padding``. If none has a missing value before an
    observation, NaN is only padding, and each is stripped to its own length.
    """
    if all(paths.observed is None for paths in variables):
        return list(variables)
    is_empty = [~paths.get_observed().any(axis=1) for paths in variables]
    is_padding_only = all(map(_has_only_padding, variables))
    stripped = []
    for paths, empty in zip(variables, is_empty, strict=True):
        if not is_padding_only:
            peers = [np.array_equal(other.offsets, paths.offsets) for other in variables]
            empty = np.all([is_empty[i] for i in np.flatnonzero(peers)], axis=0)
        stripped.append(strip_empty_tails(paths, empty, name))
    return stripped


def _has_only_padding(paths: Paths) -> bool:
    observed = paths.get_observed()
    is_row = observed.all(axis=1)
    resumes = is_row[1:] & ~is_row[:-1] & (paths.get_time_indices()[1:] > 0)
    is_partial = observed.any(axis=1) & ~is_row
    return bool(is_row[paths.offsets[:-1]].all() and not (resumes.any() or is_partial.any()))
