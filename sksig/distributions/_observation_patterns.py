"""Remove a difference in which values were observed, which a test would detect."""

from dataclasses import replace

import numpy as np
from scipy.stats import mannwhitneyu

from .._paths import Paths, TimeGrid, mask_paths
from .._typing import BoolArray, FloatArray

#: Masking discards observations, so it is done only if the patterns differ at this level.
_PATTERN_TEST_LEVEL = 0.1


def _summarise_patterns(paths: Paths) -> FloatArray:
    """Return each channel's fraction of missing values, their mean time, and its rate of gaps."""
    missing = ~paths.get_observed()
    begins_gap = missing & ~np.roll(missing, 1, axis=0)
    terms = np.hstack([missing, missing * (paths.get_times()[:, None] - 0.5), begins_gap])
    return np.add.reduceat(terms, paths.offsets[:-1]) / paths.lengths[:, None]


def _have_different_patterns(x: Paths, y: Paths) -> bool:
    x_summaries, y_summaries = _summarise_patterns(x), _summarise_patterns(y)
    varies = np.ptp(np.vstack([x_summaries, y_summaries]), axis=0) > 0
    if not varies.any():
        return False
    pvalues = mannwhitneyu(x_summaries[:, varies], y_summaries[:, varies], method="asymptotic")[1]
    return bool(pvalues.min() * len(pvalues) < _PATTERN_TEST_LEVEL)


def _apply_masks(paths: Paths, donors: Paths) -> Paths:
    """Hide in each path what one of the ``donors`` lacks, as at the same time index."""
    donor_indices = np.arange(len(paths)) % len(donors)
    # Missing values at the end of a path were read as padding, so a donor also lends its length.
    lengths = np.minimum(paths.lengths, donors.lengths[donor_indices])
    observed: BoolArray = donors.slice_paths(donor_indices, 0, lengths).get_observed()
    return mask_paths(paths.slice_paths(np.arange(len(paths)), 0, lengths), observed)


def _mark_absent_rows(paths: Paths, grid: TimeGrid) -> Paths:
    """Insert a row of missing values for each time step that the timestamps skip."""
    resampled = grid.resample(replace(paths, observed=paths.get_observed()), "last")
    return replace(resampled, times=None, timestamps=None, dated=False)


def match_observation_patterns(x: Paths, y: Paths) -> tuple[Paths, Paths]:
    """If the samples differ in their gaps, give each path the gaps of one in the other sample."""
    masked_x, masked_y = x, y
    if x.times is not None or y.times is not None:
        grid = TimeGrid.fit(
            Paths.concatenate([p for p in (x, y) if p.timestamps is not None] or [x])
        )
        masked_x, masked_y = _mark_absent_rows(x, grid), _mark_absent_rows(y, grid)
    elif x.observed is None and y.observed is None:
        return x, y
    if not _have_different_patterns(masked_x, masked_y):
        return x, y
    return _apply_masks(masked_x, masked_y), _apply_masks(masked_y, masked_x)
