"""Find the ids of a collection's members, and pair two collections by them."""

from typing import Any

import numpy as np

from .._typing import Collection, IntArray
from . import frames
from .layout import check_spellings, find_panel_levels


def find_id_level(index: Any, name: str) -> int:
    """Return the level of a panel's index that tells its members apart."""
    return find_panel_levels(index, name)[0] if index.nlevels == 2 else 0


def group_rows(index: Any, level: int, name: str) -> tuple[IntArray, Any]:
    """Number a level's values in order of first appearance. Return each row's number, and them."""
    import pandas as pd

    if index.codes[level].min(initial=0) < 0:
        row = index.codes[level].argmin()
        raise ValueError(f"The id of {name} is missing at row {row}. Fill it in, or drop the row.")
    member_indices, seen = pd.factorize(index.codes[level])
    ids = index.levels[level].take(seen)
    return member_indices, ids.rename("id" if ids.name is None else ids.name)


def index_members(index: Any, level: int, name: str) -> tuple[IntArray, Any]:
    """Do as ``group_rows``, and reject an id that is a misspelling of another."""
    member_indices, ids = group_rows(index, level, name)
    if ids.dtype.kind in "OU":
        check_spellings(ids.tolist(), np.bincount(member_indices), f"The id of {name}")
    return member_indices, ids


def get_ids(X: Collection, name: str = "X") -> Any:
    """Return the ids of a collection's members as a pandas index, or None if they have none."""
    X = frames.as_pandas(X)
    if frames.is_pandas(X):
        index = X.index
        return (
            index if index.nlevels == 1 else group_rows(index, find_id_level(index, name), name)[1]
        )
    if frames.is_xarray(X):
        return X.indexes.get(X.dims[0]) if X.ndim else None
    if hasattr(X, "ids"):
        return X.ids
    listed = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
    if not (listed and len(X) and all(map(frames.is_pandas, X))):
        return None
    import pandas as pd

    ids = [member.attrs.get("id") for member in X]
    if None in ids:  # the columns of a wide frame, one by one
        ids = [member.name if member.ndim == 1 else None for member in X]
        if len(ids) < 2 or None in ids or len(set(ids)) < len(ids):
            return None
    return pd.Index(ids, name="id", tupleize_cols=False)


def find_id_order(ids: Any, expected: Any, name: str, other: str) -> IntArray | None:
    """Return where each ``expected`` id lies among ``ids``, or None to pair by position."""
    if ids is None or expected is None or len(ids) != len(expected) or ids.equals(expected):
        return None
    indexes = (ids, expected)
    # An id that was read from a file as text is still that id.
    actual_ids, expected_ids = (
        (s.astype(str) for s in indexes) if ids.dtype.kind != expected.dtype.kind else indexes
    )
    is_present = expected_ids.isin(actual_ids)
    if actual_ids.equals(expected_ids) or not is_present.any():
        return None
    by_position = f"To pair them by position, pass {name} as an array."
    numbered = [frames.may_be_row_numbers(index) for index in indexes]
    if is_present.all() and actual_ids.is_unique and expected_ids.is_unique:
        default = any(
            n and s.is_monotonic_increasing and s[0] == 0 and s[-1] == len(s) - 1
            for n, s in zip(numbered, indexes, strict=True)
        )
        if not default:
            return actual_ids.get_indexer(expected_ids)
        if all(numbered):
            return None
        raise ValueError(
            f"Pairing {name} with {other} is ambiguous: one has the index 0, 1, 2 and so on, and "
            "the other has those ids in another order. To pair them by id, name the index with "
            f"rename_axis('id'). {by_position}"
        )
    if any(numbered) or expected.dtype.kind == "M":
        return None
    first = np.argmax(
        np.asarray(actual_ids, dtype=object) != np.asarray(expected_ids, dtype=object)
    )
    raise ValueError(
        f"{name} and {other} have different ids: at position {first}, {ids.tolist()[first]!r} and "
        f"{expected.tolist()[first]!r}. Put them in one order before any split, as with "
        f"{name}.loc[ids]. {by_position}"
    )


def align_by_id(values: Any, X: Collection, name: str = "y", other: str = "X") -> Any:
    """Return labels, weights or a second collection in the order of X's ids, or say why not.

    Either argument may be as the user gave it, or already read. If one has no ids, ``values`` comes
    back as it is, and pairs by position. Lengths are left for the caller to check.
    """
    values = frames.as_pandas(values)
    if (ids := get_ids(values, name)) is None:
        return values
    if (order := find_id_order(ids, get_ids(X, other), name, other)) is None:
        return values
    if frames.count_index_levels(values) > 1:
        member_indices = group_rows(values.index, find_id_level(values.index, name), name)[0]
        return values.take(np.argsort(np.argsort(order)[member_indices], kind="stable"))
    if frames.is_xarray(values):
        return values[order]
    return values.take(order) if hasattr(values, "take") else [values[i] for i in order]
