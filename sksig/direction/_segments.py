"""Split series into segments, and measure how each differs from its reversal."""

from dataclasses import replace

import numpy as np

from .._features.feature_map import FeatureMap
from .._features.window_specs import choose_window_specs
from .._parallel import iterate_row_blocks
from .._paths import Paths, PathScaler, compute_offsets, mask_paths, select_training_paths
from .._stats.nulls import sum_blocks
from .._stats.scaling import compute_normal_scores
from .._typing import FloatArray
from ._observations import map_observed_values

#: The mean length of a segment is at least this, so that it contains whole windows.
MIN_SEGMENT_LENGTH = 16
_TARGET_SEGMENT_COUNT = 64
_N_SHAPELETS = 32
# Sharper than the estimators' default, because a window and its reversal differ only slightly.
_SHARPNESS = (8.0, 64.0)


def split_into_segments(series: Paths) -> Paths:
    """Replace each channel by its normal scores, and split each series at random time steps."""
    scores = np.nan_to_num(map_observed_values(compute_normal_scores, series.get_masked_points()))
    mean_length = max(len(scores) / _TARGET_SEGMENT_COUNT, MIN_SEGMENT_LENGTH)
    counts = np.maximum(np.rint(series.lengths / mean_length), 1).astype(np.int64)
    series_indices = np.repeat(np.arange(len(series)), counts)
    first_segments = compute_offsets(counts)[:-1]
    # Segments of equal length could all start at one phase of a cycle, which is an asymmetry.
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(series_indices))
    cumulative_weights = np.cumsum(weights)
    series_offsets = (cumulative_weights - weights)[first_segments][series_indices]
    series_totals = np.add.reduceat(weights, first_segments)[series_indices]
    stop_fractions = (cumulative_weights - series_offsets) / series_totals
    stops = np.rint(stop_fractions * series.lengths[series_indices]).astype(np.int64)
    starts = np.roll(stops, 1)
    starts[first_segments] = 0
    interpolated = mask_paths(replace(series, points=scores), series.get_observed())
    return interpolated.slice_paths(series_indices, starts, stops)


def compute_asymmetries(
    segments: Paths, n_blocks: int, n_jobs: int | None, verbose: int
) -> tuple[FloatArray, dict[str, slice]]:
    """Return the shapelet features of the segments minus those of their reversals.

    Consecutive segments are summed into ``n_blocks`` rows. The second result maps each feature
    group to its columns.
    """
    n_segments = len(segments)
    paths = Paths.concatenate([segments, segments.reverse_time()])
    feature_map = _draw_feature_map(paths).with_n_jobs(n_jobs, verbose)
    groups = [block for block in feature_map.blocks if block.pooling in ("frequency", "mean")]
    columns = np.r_[*(group.columns for group in groups)]
    asymmetries = np.zeros((n_blocks, len(columns)))
    for batch in iterate_row_blocks(n_segments, len(feature_map)):
        rows = np.arange(batch.start, batch.stop)
        features = feature_map.compute_features(paths.take(np.r_[rows, rows + n_segments]))
        forward, backward = np.split(features[:, columns], 2)
        block_indices = ((rows + 1) * n_blocks - 1) // n_segments  # the partition of sum_blocks
        np.add.at(asymmetries, block_indices, forward - backward)

    group_columns, start = {}, 0
    for group in groups:
        stop = start + group.columns.stop - group.columns.start
        group_columns[group.window_spec.name] = slice(start, stop)
        start = stop
    return asymmetries, group_columns


def _draw_feature_map(paths: Paths) -> FeatureMap:
    """Draw shapelets from ``paths``, which contains both directions and so favours neither."""
    # A window of one value equals its reversal.
    specs = [spec for spec in choose_window_specs(paths) if spec.window > 1 or spec.uses_increments]
    identity = PathScaler()
    sample = select_training_paths(paths, identity)
    return FeatureMap.from_sample(sample, identity, specs, _N_SHAPELETS, 0, sharpness=_SHARPNESS)


def compute_net_changes(segments: Paths, n_blocks: int) -> FloatArray:
    """Return each block's total increment of every channel, and then of every squared channel."""
    first = segments.points[segments.offsets[:-1]]
    last = segments.points[segments.offsets[1:] - 1]
    return sum_blocks(np.hstack([last - first, last**2 - first**2]), n_blocks)
