"""Every input form, validated and read into packed paths."""

from .fitting import (
    PairedScoreMixin,
    PathTransformerMixin,
    validate_bags,
    validate_paths,
    validate_variables,
)
from .frames import as_pandas
from .layout import check_has_increments
from .missing import strip_padding
from .nested import Bags, Variables, as_bags, as_variables, is_flat
from .pairing import align_by_id
from .reading import as_paths, count_samples, is_nested_table, is_table
from .splitting import sliding_windows, split_paths
from .targets import encode_labels, read_target, read_weights

__all__ = [
    "Bags",
    "PairedScoreMixin",
    "PathTransformerMixin",
    "Variables",
    "align_by_id",
    "as_bags",
    "as_pandas",
    "as_paths",
    "as_variables",
    "check_has_increments",
    "count_samples",
    "encode_labels",
    "is_flat",
    "is_nested_table",
    "is_table",
    "read_target",
    "read_weights",
    "sliding_windows",
    "split_paths",
    "strip_padding",
    "validate_bags",
    "validate_paths",
    "validate_variables",
]
