"""A few terms of the first two levels of a path's signature, each tested as its own statistic.

The window features contain these too, among many others. Alone, they need far fewer paths.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._paths import Paths
from ..._typing import FloatArray
from .asinh_scaler import AsinhScaler

#: Each increment is multiplied by the sum of this many preceding ones.
_WINDOW_LENGTHS = (1, 4, 16)


def _compute_increments(paths: Paths) -> FloatArray:
    """Return the increment that ends at each point, which is zero at a path's first point."""
    increments = np.diff(paths.points, axis=0, prepend=0.0)
    increments[paths.offsets[:-1]] = 0.0
    return increments


@dataclass(frozen=True)
class MomentFeatures:
    """Each channel's drift, and the autocovariances of its increments and their magnitudes."""

    scaler: AsinhScaler
    mean_magnitude: FloatArray
    median_total: FloatArray

    @classmethod
    def fit(cls, sample: Paths) -> Self:
        increments = _compute_increments(sample)
        totals = np.add.reduceat(increments, sample.offsets[:-1])
        if len(increments) > len(sample):
            increments = increments[sample.get_time_indices() > 0]
        scaler = AsinhScaler.fit(increments, linear_range=0.5)
        mean_magnitude = np.abs(scaler.transform(increments)).mean(axis=0)
        return cls(scaler, mean_magnitude, np.median(totals, axis=0))

    def compute_features(self, paths: Paths) -> dict[str, FloatArray]:
        """Return the features of each group, by its public name."""
        increments = _compute_increments(paths)
        drift = self._compute_drift_features(paths, increments)
        return drift | self._compute_lagged_products(paths, increments)

    def _compute_drift_features(
        self, paths: Paths, increments: FloatArray
    ) -> dict[str, FloatArray]:
        starts, times = paths.offsets[:-1], paths.get_times()[:, None]
        midpoints = times - np.diff(times, axis=0, prepend=0.0) / 2
        totals = np.add.reduceat(increments, starts)
        return {
            "total move": totals,
            "size of the total move": np.abs(totals - self.median_total),
            "trend of the steps": np.add.reduceat(increments * (midpoints - 0.5), starts),
        }

    def _compute_lagged_products(
        self, paths: Paths, increments: FloatArray
    ) -> dict[str, FloatArray]:
        starts, time_indices = paths.offsets[:-1], paths.get_time_indices()
        scaled = self.scaler.transform(increments)
        series = {"steps": scaled, "step sizes": np.abs(scaled) - self.mean_magnitude}
        for values in series.values():
            values[starts] = 0.0
        rows, features = np.arange(len(increments)), {}
        for past_name, past in series.items():
            prefix_sums = np.cumsum(past, axis=0) - past
            window_sums = [
                prefix_sums - prefix_sums[rows - np.minimum(time_indices, length)]
                for length in _WINDOW_LENGTHS
            ]
            for name, current in series.items():
                products = [np.add.reduceat(sums * current, starts) for sums in window_sums]
                features[f"{name} after {past_name}"] = np.hstack(products) / paths.lengths[:, None]
        return features
