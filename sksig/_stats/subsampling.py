"""Deterministic, low-discrepancy subsamples of indices."""

from typing import Any

import numpy as np

from .._typing import IntArray


def _generate_golden_sequence(count: int) -> Any:
    """Return a low-discrepancy sequence in [0, 1), which aliases with no period in the data."""
    return np.arange(1.0, count + 1) * 0.6180339887498949 % 1


def compute_stratified_order(count: int) -> IntArray:
    """Return a permutation of which every prefix is a stratified sample."""
    return _generate_golden_sequence(count).argsort().argsort()


def subsample_indices(n_rows: int, count: int) -> IntArray:
    """Choose at most ``count`` rows, one from each of as many equal strata."""
    if n_rows <= count:
        return np.arange(n_rows)
    ends = np.arange(count + 1) * n_rows // count
    return ends[:-1] + (_generate_golden_sequence(count) * np.diff(ends)).astype(np.int64)
