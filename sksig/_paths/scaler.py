"""Put paths in the units of the training data: of each channel, and of time."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._stats.scaling import fit_standardisation
from .._typing import FloatArray
from .packed import Paths
from .time_grid import TimeGrid


class PathScaler(NamedTuple):
    """Paths are put on the ``grid``, if any, and points become ``(points - offset) * scale``."""

    offset: FloatArray | float = 0.0
    scale: FloatArray | float = 1.0
    channels: tuple[Hashable, ...] | None = None
    grid: TimeGrid | None = None

    @classmethod
    def fit(cls, paths: Paths, grid: TimeGrid | None = None) -> "PathScaler":
        """Return the scaler that gives each channel's observations mean 0 and variance 1."""
        if paths.observed is None:
            return cls(*fit_standardisation(paths.points), paths.channels, grid)
        offset, scale = np.zeros((2, paths.n_channels))
        for channel in np.flatnonzero(paths.observed.any(axis=0)):
            values = paths.points[paths.observed[:, channel], channel, None]
            (offset[channel],), (scale[channel],) = fit_standardisation(values)
        return cls(offset, scale, paths.channels, grid)

    def apply_grid(self, paths: Paths) -> Paths:
        return paths if self.grid is None else self.grid.transform_paths(paths)

    def transform_paths(self, paths: Paths) -> Paths:
        if isinstance(self.scale, np.ndarray):
            seen = "the data that the kernel was fitted on"
            paths = paths.match_channels(len(self.scale), self.channels, "X", seen)
        paths = self.apply_grid(paths)
        with np.errstate(over="ignore", invalid="ignore"):
            points = paths.points - self.offset
            points *= self.scale
        if paths.observed is not None and not paths.is_filled_forward:
            # A channel that is absent from a path is put at the offset, which is its mean.
            is_absent = ~np.logical_or.reduceat(paths.observed, paths.offsets[:-1])
            points[np.repeat(is_absent, paths.lengths, axis=0)] = 0.0
        if not np.isfinite(points).all():
            raise ValueError("The paths overflow float64 under the kernel's scale. Rescale them.")
        return replace(paths, points=points)
