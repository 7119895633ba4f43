"""Standardise paths for their features, and separate their covariates."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._paths import Paths, PathScaler, TimeGrid, find_static_channels
from .._typing import BoolArray, FloatArray
from .windows import CLIP_BOUND

#: A smaller relative change in a channel that was constant in ``fit`` is rounding error.
_MIN_RELATIVE_CHANGE = 2.0**-9


def standardise_paths(scaler: PathScaler, paths: Paths) -> Paths:
    """Apply ``scaler``, but keep the changes of a channel that was constant in its ``fit``.

    Their unit is that constant, or 1 if it was zero.
    """
    if not isinstance(scaler.scale, np.ndarray) or scaler.scale.all():
        return scaler.transform_paths(paths)
    is_constant, magnitudes = scaler.scale == 0, np.abs(scaler.offset)
    scale = np.where(is_constant, 1 / np.where(magnitudes > 1e-300, magnitudes, 1), scaler.scale)
    scaled = scaler._replace(scale=scale).transform_paths(paths)
    scaled.points[is_constant & (np.abs(scaled.points) < _MIN_RELATIVE_CHANGE)] = 0.0
    return scaled


class StandardisedPaths(NamedTuple):
    """Paths in the units of the training data, in the forms that the features read."""

    recorded: Paths  # the channels that vary in time, at their own times and with their mask
    resampled: Paths  # the same on the time grid
    covariates: FloatArray
    constants: FloatArray  # the largest change in each channel that was constant in ``fit``


@dataclass(frozen=True)
class PathStandardiser:
    """The learned units of each channel and of time, and a mask for each kind of channel."""

    scaler: PathScaler
    grid: TimeGrid
    is_dynamic: BoolArray
    is_covariate: BoolArray
    is_constant: BoolArray

    @classmethod
    def fit(cls, paths: Paths) -> Self:
        scaler, is_observed = PathScaler.fit(paths), paths.get_observed().any(axis=0)
        is_constant = is_observed & (scaler.scale == 0)
        is_covariate = find_static_channels(paths) & ~is_constant
        is_dynamic = is_observed & ~is_constant & ~is_covariate
        if paths.observed is not None:
            # When a constant is observed, as an event is, its pattern of observation matters.
            is_event = is_constant & ~paths.observed.all(axis=0)
            is_dynamic, is_constant = is_dynamic | is_event, is_constant & ~is_event
        if not is_dynamic.any():  # the window features need a channel
            is_dynamic = np.ones_like(is_dynamic)
        grid = TimeGrid.fit(paths.select_channels(is_dynamic))
        return cls(scaler, grid, is_dynamic, is_covariate, is_constant)

    def transform_paths(self, paths: Paths) -> StandardisedPaths:
        scaled, starts = standardise_paths(self.scaler, paths), paths.offsets[:-1]
        np.clip(scaled.points, -CLIP_BOUND, CLIP_BOUND, out=scaled.points)
        recorded = scaled if self.is_dynamic.all() else scaled.select_channels(self.is_dynamic)
        resampled = self.grid.resample(recorded)
        return StandardisedPaths(
            replace(recorded, ids=None),
            Paths(resampled.points, resampled.offsets),
            scaled.points[starts][:, self.is_covariate],
            np.maximum.reduceat(np.abs(scaled.points[:, self.is_constant]), starts),
        )
