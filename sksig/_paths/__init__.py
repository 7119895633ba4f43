"""The packed representation of paths, and the operations on it."""

from .covariates import find_static_channels, unify_channels
from .duplicates import UniqueSamples, compute_digest, compute_path_digests
from .labels import Category
from .missing import (
    drop_empty_rows,
    fill_forward,
    find_last_observations,
    mark_stale_values,
    mask_paths,
)
from .packed import Paths, compute_offsets, normalise_timestamps
from .recordings import synchronise_variables
from .resampling import align_time_spans, compute_common_time_grid, resample_paths
from .scaler import PathScaler
from .subsampling import (
    compute_sort_keys,
    merge_duplicate_paths,
    select_representatives,
    select_training_indices,
    select_training_paths,
)
from .time_grid import TimeGrid

__all__ = [
    "Category",
    "PathScaler",
    "Paths",
    "TimeGrid",
    "UniqueSamples",
    "align_time_spans",
    "compute_common_time_grid",
    "compute_digest",
    "compute_offsets",
    "compute_path_digests",
    "compute_sort_keys",
    "drop_empty_rows",
    "fill_forward",
    "find_last_observations",
    "find_static_channels",
    "mark_stale_values",
    "mask_paths",
    "merge_duplicate_paths",
    "normalise_timestamps",
    "resample_paths",
    "select_representatives",
    "select_training_indices",
    "select_training_paths",
    "synchronise_variables",
    "unify_channels",
]
