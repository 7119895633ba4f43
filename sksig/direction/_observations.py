"""Separate the observations of a series from its missing and filled values.

A fill from one side would give any series a direction, so every step here commutes with reversal.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._paths import Paths, TimeGrid, compute_offsets, mark_stale_values, mask_paths
from .._stats.scaling import standardise_values
from .._typing import BoolArray, FloatArray

#: If more of its observations than this are repeated, a series was filled up to a higher rate.
_UPSAMPLED_FRACTION = 0.9


def map_observed_values(function: Callable[[FloatArray], FloatArray], x: FloatArray) -> FloatArray:
    """Apply ``function`` to the values of each column of ``x`` that are not NaN."""
    result = x.copy()
    for column in result.T:
        if (is_observed := ~np.isnan(column)).any():
            column[is_observed] = function(column[is_observed])
    return result


def standardise_observed(x: FloatArray) -> FloatArray:
    """Give the observed values of each column mean 0 and variance 1, or zeros if constant."""
    return map_observed_values(lambda values: standardise_values(values)[0], x)


def trim_series(series: Paths) -> Paths:
    """Drop the leading rows without an observation, as the trailing ones were dropped."""
    if series.observed is None:
        return series
    time_indices = np.where(
        series.observed.any(axis=1), series.get_time_indices(), len(series.points)
    )
    starts = np.minimum(np.minimum.reduceat(time_indices, series.offsets[:-1]), series.lengths - 1)
    trimmed = series.slice_paths(np.arange(len(series)), starts, series.lengths)
    return replace(mask_paths(trimmed, trimmed.get_observed()), ids=series.ids)


def find_stale_values(series: Paths) -> BoolArray:
    return series.get_observed() & ~mark_stale_values(series).get_observed()


def drop_stale_rows(series: Paths, is_stale: BoolArray) -> tuple[Paths, BoolArray]:
    """Drop the rows that a forward fill added. Also return the stale values in the other rows."""
    is_repeat = (series.points == np.roll(series.points, 1, axis=0)).all(axis=1)
    is_kept = ~(is_stale.any(axis=1) & is_repeat)
    if is_kept.all():
        return series, is_stale
    offsets = compute_offsets(np.add.reduceat(is_kept, series.offsets[:-1], dtype=np.int64))
    kept = series.select_rows(np.flatnonzero(is_kept), offsets)
    return replace(kept, times=None, timestamps=None, dated=False), is_stale[is_kept]


def _read_even_steps(series: Paths) -> FloatArray:
    """Return one series with a row for each time step, and NaN where it was not observed."""
    if series.times is not None:
        masked = replace(series, observed=series.get_observed())
        series = TimeGrid.fit(series).resample(masked, "last")
    is_stale = find_stale_values(series)
    if np.sum(is_stale & ~np.roll(is_stale, 1, axis=0)) > _UPSAMPLED_FRACTION * np.sum(~is_stale):
        series, is_stale = drop_stale_rows(series, is_stale)
    # Which end of a run was observed depends on the direction, so the whole run is left out.
    return np.where(is_stale | np.roll(is_stale, -1, axis=0), np.nan, series.get_masked_points())


def read_even_steps(series: Paths) -> Paths:
    """Return the input of the linear rules, whose points are NaN where there is no observation."""
    repeats = (series.points[1:] == series.points[:-1]).any()
    if series.observed is None and series.times is None and not repeats:
        return series
    arrays = [_read_even_steps(series.take([index])) for index in range(len(series))]
    return Paths(np.concatenate(arrays), compute_offsets([len(x) for x in arrays]))
