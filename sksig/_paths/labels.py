"""The labels of channels, and how those of two collections correspond."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Category:
    """The label of a channel that is 1 in the paths whose ``column`` has this ``value``."""

    column: Hashable
    value: Hashable

    def __repr__(self) -> str:
        return f"{self.column}={self.value}"


def get_source_column(label: Hashable) -> Hashable:
    """Return the label of the input column that a channel came from."""
    return label.column if isinstance(label, Category) else label


def list_categories(labels: Sequence[Hashable] | None) -> list[Category]:
    return [label for label in labels or () if isinstance(label, Category)]


def find_column_order(
    labels: Sequence[Hashable] | None, expected: Sequence[Hashable] | None, name: str, other: str
) -> list[int] | None:
    """Return where each ``expected`` column lies, or None if the columns are to stay as they are.

    Missing labels are a data frame's default ones: 0, 1, 2 and so on.
    """
    if labels is None and expected is None:
        return None
    positions = list(range(len(labels or expected or ())))
    actual_labels, expected_labels = (
        positions if names is None else list(names) for names in (labels, expected)
    )
    if actual_labels == expected_labels or len(actual_labels) == 1:
        return None
    if set(actual_labels) == set(expected_labels) and len(set(expected_labels)) == len(
        actual_labels
    ):
        columns = {label: column for column, label in enumerate(actual_labels)}
        return [columns[label] for label in expected_labels]
    if labels is None or expected is None:
        return None
    raise ValueError(
        f"{name} has the columns {actual_labels}, but {other} has {expected_labels}. "
        "Give them the same labels, or pass arrays."
    )
