"""How far a path lies outside the range of the training paths.

Shapelet features saturate there, so a model's own variance does not show it. Four statistics are
compared with their training range, on a logarithmic scale: level, dispersion, roughness and length.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._features.standardiser import StandardisedPaths
from .._features.summaries import compute_path_statistics
from .._typing import FloatArray

#: In standard deviations of the channel. A path that varies less is constant.
_MIN_MAGNITUDE = 1e-4
#: New paths from the training distribution exceed its observed range by up to about this much.
_TOLERANCE = 0.75
#: Beyond the range, a target may change this many times as fast as it does on average within it.
_SLOPE_MARGIN = 2.0


def compute_log_statistics(paths: StandardisedPaths) -> list[FloatArray]:
    """Return ``[path, channel]`` for each statistic. The length is the last."""
    means, *magnitudes = compute_path_statistics(paths.resampled)
    logs = [np.log(magnitude + _MIN_MAGNITUDE) for magnitude in magnitudes]
    levels = [np.arcsinh(each) for each in (means, paths.covariates, paths.constants) if each.size]
    return [*levels, *logs, np.log(paths.resampled.lengths)[:, None]]


class Novelty(NamedTuple):
    """What a prediction loses outside the training range."""

    #: For each path, the weight of the model against the prior: 1 within the range, 0 far from it.
    reliabilities: FloatArray
    #: ``[path, target]``: how much the target may change past the end of the range.
    extrapolation_errors: FloatArray


@dataclass(frozen=True)
class TrainingRange:
    """The range of each of ``compute_log_statistics``, and the targets' slopes in it."""

    lows: FloatArray
    highs: FloatArray
    units: FloatArray
    slopes: FloatArray  # [statistic, target], absolute

    @classmethod
    def fit(cls, by_statistic: list[FloatArray], targets: FloatArray) -> Self:
        statistics = np.hstack(by_statistic)
        lows, highs, stds = statistics.min(axis=0), statistics.max(axis=0), statistics.std(axis=0)
        highs[-1] = np.inf  # a longer path only has more evidence
        covariances = (statistics - statistics.mean(axis=0)).T @ targets / len(targets)
        # The offset keeps a statistic that hardly varies from getting a steep slope.
        slopes = _SLOPE_MARGIN * np.abs(covariances) / (stds**2 + 0.01)[:, None]
        return cls(lows, highs, np.maximum(stds, 1.0), slopes)

    def measure_novelty(self, by_statistic: list[FloatArray]) -> Novelty:
        statistics, sizes = np.hstack(by_statistic), [each.shape[1] for each in by_statistic]
        excess = np.abs(statistics - np.clip(statistics, self.lows, self.highs))
        squares = np.add.reduceat(np.square(excess / self.units), np.cumsum(sizes) - sizes, axis=1)
        distances = np.sqrt((squares / sizes).max(axis=1))
        worst = (excess * self.slopes.mean(axis=1)).argmax(axis=1)
        return Novelty(
            np.exp(-np.square(np.maximum(distances - _TOLERANCE, 0.0))),
            np.take_along_axis(excess, worst[:, None], axis=1) * self.slopes[worst],
        )
