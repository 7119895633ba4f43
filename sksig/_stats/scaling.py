"""Standardisation of channels, and other changes of coordinates."""

import math

import numpy as np
from scipy import special, stats

from .._typing import FloatArray

# Rounding error is never more than this fraction of a value, even after a float32 subtraction.
_ROUNDING = 2.0**-10


def _is_rounding(low: float, high: float) -> bool:
    """Return whether values in this range are one number, computed in different ways.

    The difference of two large floats, such as a time difference, keeps their coarse rounding.
    Its values then lie a few cells apart on a grid whose spacing is a small power of two.
    """
    magnitude, width = max(abs(low), abs(high)), high - low
    if width <= max(4 * math.ulp(magnitude), 1e-300):
        return True
    if width > _ROUNDING * min(magnitude, 1.0):
        return False
    spacing = 2.0 ** math.ceil(math.log2(width / 8))
    return width <= 1024 * math.ulp(magnitude) or low % spacing == high % spacing == 0


def _find_central_range(values: FloatArray, tail: int) -> tuple[float, float]:
    low, high = np.partition(values, [tail, -1 - tail])[[tail, -1 - tail]].tolist()
    return low, high


def _clip_outliers(values: FloatArray) -> FloatArray:
    """Clip the values of one channel that lie far outside the range of its middle 90%."""
    low, high = _find_central_range(values, len(values) // 20)
    tolerance = _ROUNDING * abs(low)
    if high - low <= tolerance:
        is_constant = (values >= low - tolerance) & (values <= high + tolerance)
        if (
            _is_rounding(float(values[is_constant].min()), float(values[is_constant].max()))
            or low == high
        ):
            # A mostly constant channel, such as a count of rare events, uses its other values.
            nonconstant = values[~is_constant]
            if len(nonconstant) < 3:
                return values
            lower, upper = _find_central_range(nonconstant, max(len(nonconstant) // 20, 1))
            low, high = min(low, lower), max(high, upper)
    return np.clip(values, low - 2 * (high - low), high + 2 * (high - low))


def fit_standardisation(
    points: FloatArray, *, robust: bool = True
) -> tuple[FloatArray, FloatArray]:
    """Return each channel's mean and the factor that gives it unit variance.

    If ``robust``, outliers are clipped first, or one of them would shrink the rest of its
    channel to nothing. A constant channel gets the factor 0.
    """
    means, factors = np.zeros((2, points.shape[1]))
    for channel, values in enumerate(points.T):
        values = _clip_outliers(values) if robust else values
        low, high = float(values.min()), float(values.max())
        # Relative to the range, offsets such as 1e9 and units such as 1e200 are harmless.
        means[channel], radius = low / 2 + high / 2, high / 2 - low / 2
        if not _is_rounding(low, high):
            unit = (values - means[channel]) / radius
            means[channel] += radius * unit.mean()
            factors[channel] = 1 / radius / unit.std()
    return means, factors


def standardise_values(values: FloatArray) -> tuple[FloatArray, float]:
    """Return a sample with mean 0 and variance 1, and its standard deviation, or else zeros.

    Reordering the sample reorders the result, and changes no bit of it.
    """
    (mean,), (factor,) = fit_standardisation(np.sort(values)[:, None], robust=False)
    return (values - mean) * factor, float(1 / factor) if factor else 0.0


def standardise_columns(points: FloatArray) -> FloatArray:
    """Apply :func:`standardise_values` to each channel."""
    return np.column_stack([standardise_values(channel)[0] for channel in points.T])


def compute_principal_axes(
    centred: FloatArray, count: int, min_ratio: float
) -> tuple[FloatArray, FloatArray]:
    """Return at most ``count`` leading variances and axes, above ``min_ratio`` times the first."""
    wide = centred.shape[1] > len(centred)
    tall = centred.T if wide else centred
    # Not an SVD, which is slower and can fail to converge when the rank is low.
    squares, axes = (np.flip(part, -1) for part in np.linalg.eigh(tall.T @ tall))
    count = int(np.sum(squares[:count] > min_ratio * squares.max(initial=0.0)))
    squares, axes = squares[:count], axes[:, :count]
    return squares / len(centred), tall @ axes / np.sqrt(squares) if wide else axes


def compute_normal_scores(points: FloatArray) -> FloatArray:
    """Replace each channel's values by Gaussian ones in the same order."""
    return special.ndtri(stats.rankdata(points, axis=0) / (len(points) + 1))


def compute_median_magnitudes(values: FloatArray, min_magnitude: float) -> FloatArray:
    """Return each column's median magnitude, ignoring those under ``min_magnitude``, or infinity.

    An intermittent channel is mostly flat, and its plain median would be zero.
    """
    magnitudes = np.sort(np.abs(values), axis=0)
    middle = np.minimum(
        (len(magnitudes) + (magnitudes < min_magnitude).sum(axis=0)) // 2, len(magnitudes) - 1
    )
    typical = np.take_along_axis(magnitudes, middle[None], axis=0)[0]
    return np.where(typical < min_magnitude, np.inf, typical)
