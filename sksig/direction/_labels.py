"""Read a classifier's labels, and find the one that means forward."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._input import encode_labels
from .._typing import IntArray

type Label = str | int | float | bool | np.generic

_DIRECTIONS = ("backward", "forward")
_BACKWARD_NAMES = frozenset({"backward", "backwards", "reverse", "reversed"})
_FORWARD_NAMES = frozenset({"forward", "forwards"})


def read_direction_labels(
    y: ArrayLike | None, n_series: int
) -> tuple[NDArray[np.generic], IntArray]:
    """Return the two classes, and each series' class index. ``y=None`` means all forward."""
    if y is None:
        return np.array(_DIRECTIONS), np.ones(n_series, dtype=np.int64)
    classes, class_indices = encode_labels(y)
    if len(class_indices) != n_series:
        raise ValueError(f"X holds {n_series} series, but y has {len(class_indices)} labels.")
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes)} classes, but needs one "
            "for each direction."
        )
    if len(classes) == 2:
        return classes, class_indices
    (label,) = classes.tolist()
    if label not in _DIRECTIONS:
        raise ValueError(
            "y holds one class, but needs one for each direction. If all series run forward, "
            "pass y=None, or label them with sksig.datasets.reverse_half."
        )
    return np.array(_DIRECTIONS), np.full(n_series, _DIRECTIONS.index(label))


def find_forward_index(classes: NDArray[np.generic], forward_label: Label | None) -> int | None:
    """Return the index of ``forward_label`` or of the class named forward, or else None."""
    labels = classes.tolist()
    if forward_label is not None:
        if not np.isscalar(forward_label) or forward_label not in labels:
            raise ValueError(f"forward_label must be one of {labels}; got {forward_label!r}.")
        return int(labels.index(forward_label))
    for index, label in enumerate(labels):
        if str(label).lower() in _FORWARD_NAMES:
            return index
        if str(label).lower() in _BACKWARD_NAMES:
            return 1 - index
    return None
