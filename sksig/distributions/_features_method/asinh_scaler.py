"""A robust scaler for heavy-tailed features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._stats.scaling import compute_median_magnitudes
from ..._typing import FloatArray, FloatingArray

_ROUNDING_ERROR = 1e-12  # of standardised values


@dataclass(frozen=True)
class AsinhScaler:
    """Centres each column, and is linear near its median and logarithmic in its tails."""

    median: FloatArray
    scale: FloatArray  # infinite for a constant column
    output_mean: FloatArray

    @classmethod
    def fit(cls, values: FloatArray, linear_range: float = 3.0) -> Self:
        """``linear_range`` is where the tails begin, in median absolute deviations."""
        median = np.median(values, axis=0)
        scale = linear_range * compute_median_magnitudes(values - median, _ROUNDING_ERROR)
        return cls(median, scale, np.arcsinh((values - median) / scale).mean(axis=0))

    def transform(self, values: FloatingArray) -> FloatArray:
        return np.arcsinh((values - self.median) / self.scale) - self.output_mean
