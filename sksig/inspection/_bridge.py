"""Extend the difference between two paths across a segment, by autoregressive interpolation.

Adding this *bridge* to a donor's segment draws from the segment's conditional distribution, given
the steps around it (Matheron's rule). It is zero for white noise, linear for a random walk, and
like a spline for smooth paths.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from .._stats.subsampling import subsample_indices
from .._typing import FloatArray, IntArray

_MAX_ORDER = 8
_WINDOWS_PER_COEFFICIENT = 10
_MAX_WINDOWS = 20_000
#: As a fraction of the variance. It keeps the interpolation of noiseless paths well conditioned.
_NOISE_FLOOR = 1e-8


def _fit_burg(windows: FloatArray) -> tuple[list[FloatArray], FloatArray]:
    """Return the prediction error filter and its variance for each order. All are stable."""
    forward = backward = windows
    filters, variances = [np.ones(1)], [1.0]
    floor = _NOISE_FLOOR * np.mean(windows**2) + np.finfo(float).tiny
    for _ in range(windows.shape[1] - 1):
        forward, backward = forward[:, 1:], backward[:, :-1]
        reflection = 2 * np.mean(forward * backward) / (np.mean(forward**2 + backward**2) + floor)
        forward, backward = forward - reflection * backward, backward - reflection * forward
        padded = np.append(filters[-1], 0.0)
        filters.append(padded - reflection * padded[::-1])
        variances.append(variances[-1] * (1 - reflection**2))
    return filters, np.array(variances)


@dataclass(frozen=True)
class Bridge:
    """An autoregression of the differences between paths, scaled to unit variance."""

    filters: list[FloatArray]
    innovation_variances: FloatArray
    #: The precision of the first and of the last step, beyond that of a stationary process. It
    #: keeps the origin of walks that all start from one value.
    endpoint_precisions: FloatArray

    @classmethod
    def fit(cls, differences: FloatArray, offsets: IntArray, last_differences: FloatArray) -> Self:
        """Fit non-empty sequences ``differences[offsets[i]:offsets[i + 1]]``."""
        scale = np.abs(differences).max() or 1.0
        differences, lengths = differences / scale, np.diff(offsets)
        remaining = np.repeat(offsets[1:], lengths) - np.arange(len(differences))
        order = _MAX_ORDER
        while order and np.sum(remaining > order) < _WINDOWS_PER_COEFFICIENT * order:
            order -= 1
        starts = np.flatnonzero(remaining > order)
        starts = starts[subsample_indices(len(starts), _MAX_WINDOWS)]
        filters, variances = _fit_burg(differences[starts[:, None] + np.arange(order + 1)])
        endpoints = differences[offsets[:-1]], last_differences / scale
        ratios = np.mean(np.square(endpoints), axis=1) / (np.mean(differences**2) or 1.0)
        return cls(filters, variances, np.maximum(1 / (ratios + _NOISE_FLOOR**2) - 1, 0.0))

    @property
    def order(self) -> int:
        return len(self.filters) - 1

    def compute_weights(self, n_before: int, length: int, n_after: int) -> FloatArray:
        """Return the map ``(length, n_before + n_after)`` from the context to the segment.

        The interpolation minimises the sum of squared prediction errors. A context of 0 steps is
        an end of the path.
        """
        order, first, last = max(n_before, n_after), *self.endpoint_precisions
        if n_before < n_after:  # a stationary autoregression is the same in reverse
            return self._solve(order, length, n_before, first)[::-1, ::-1]
        return self._solve(order, length, n_after, last) if order else np.zeros((length, 0))

    def _solve(self, order: int, length: int, n_after: int, end_precision: float) -> FloatArray:
        """Interpolate ``length`` steps that follow ``order`` known ones and precede ``n_after``."""
        taps, n_errors = self.filters[order][::-1], length + n_after
        # bands[lag, i] is the entry (i + lag, i) of the precision matrix of all the steps.
        bands = np.zeros((order + 1, order + n_errors))
        for lag in range(order + 1):
            products = taps[lag:] * taps[: order + 1 - lag]
            bands[lag, : order + n_errors - lag] = np.convolve(np.ones(n_errors), products)
        segment = np.arange(order, order + length)[:, None]
        context = np.r_[:order, order + length : order + n_errors]
        lags = np.abs(segment - context)
        coupling = bands[np.minimum(lags, order), np.minimum(segment, context)] * (lags <= order)
        system = bands[:length, order : order + length].copy()
        system[0] *= 1 + _NOISE_FLOOR**1.5
        if not n_after:
            system[0, -1] += self.innovation_variances[order] * end_precision
        return -linalg.cho_solve_banded(
            (linalg.cholesky_banded(system, lower=True), True), coupling
        )
