"""Conformal p-values from the held-out scores of normal paths."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import FloatArray, IntArray

_MIN_TAIL_SCALE = 1e-6


@dataclass(frozen=True)
class Calibration:
    """Sorted held-out scores, which are worth ``n_independent`` independent ones.

    A conformal p-value is at least ``1 / (n_independent + 1)``. Past the largest score, a fitted
    exponential tail can lower it: ``tail_count`` scores exceed ``tail_start``, by ``tail_scale`` in
    total. The tail's predictive distribution is a Pareto one, which allows for the fit's error.
    """

    scores: FloatArray
    n_independent: int
    tail_start: float
    tail_count: int
    tail_scale: float

    @classmethod
    def fit(cls, scores: FloatArray, n_independent: int) -> Self:
        scores, count = np.sort(scores), math.ceil(math.sqrt(n_independent))
        n_excesses = round(count * len(scores) / n_independent)
        start = scores[-n_excesses - 1]
        scale = max(count * np.mean(scores[-n_excesses:] - start), _MIN_TAIL_SCALE)
        return cls(scores, n_independent, start, count, scale)

    def _convert_counts(self, counts: IntArray) -> FloatArray:
        """Return the p-values of scores that ``counts`` held-out scores reach."""
        return (1 + counts * self.n_independent / len(self.scores)) / (1 + self.n_independent)

    @property
    def _tail_probability(self) -> float:
        return (1 + self.tail_count) / (1 + self.n_independent)

    def compute_pvalues(self, scores: FloatArray) -> FloatArray:
        counts = len(self.scores) - np.searchsorted(self.scores, scores)
        pvalues = self._convert_counts(counts)
        excesses = np.maximum(scores - self.tail_start, 0.0)
        extrapolated = self._tail_probability * (1 + excesses / self.tail_scale) ** -self.tail_count
        return np.where(counts, pvalues, np.minimum(pvalues, extrapolated))

    def compute_threshold(self, alpha: float) -> float:
        """Return the score above which p-values are at most ``alpha``."""
        pvalues = self._convert_counts(np.arange(len(self.scores)))
        if rank := np.searchsorted(pvalues, alpha, side="right"):
            return float(self.scores[-rank])
        excess = self.tail_scale * ((self._tail_probability / alpha) ** (1 / self.tail_count) - 1)
        return float(max(self.scores[-1], self.tail_start + excess))
