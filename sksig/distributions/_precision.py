"""Remove a difference in floating-point precision, which a test would detect."""

from dataclasses import replace

import numpy as np

from .._paths import Paths, mask_paths
from .._typing import FloatArray

#: The relative error of a short computation in float32.
_TOLERANCE = 4 * float(np.finfo(np.float32).eps)
#: Of float64's 52 mantissa bits, float32 lacks 29. Small integers and dyadic fractions lack more.
_FLOAT32_ZERO_BITS, _EXACT_ZERO_BITS = 29, 36


def _has_zero_bits(values: FloatArray, n_bits: int) -> bool:
    return not (np.ascontiguousarray(values).view(np.uint64) % np.uint64(2**n_bits)).any()


def _snap_values(values: FloatArray, reference: FloatArray) -> FloatArray | None:
    """Return the nearest ``reference`` to each value, if all differ by float32 rounding only."""
    levels = np.unique(reference)
    nearest = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values)]
    return nearest if (np.abs(nearest - values) <= _TOLERANCE * np.abs(nearest)).all() else None


def _round_like(paths: Paths, reference: Paths) -> Paths:
    """Round to float32 the channels of ``paths`` that were float32 only in ``reference``."""
    points, observed = paths.points, paths.get_observed()
    for channel, reference_rows in enumerate(reference.get_observed().T):
        coarse = reference.points[reference_rows, channel]
        if not _has_zero_bits(coarse, _FLOAT32_ZERO_BITS) or _has_zero_bits(
            coarse, _EXACT_ZERO_BITS
        ):
            continue
        values = points[observed[:, channel], channel]
        if _has_zero_bits(values, _FLOAT32_ZERO_BITS) or np.abs(values).max() > np.finfo("f4").max:
            continue
        # A channel that is the same in every path, such as time, may differ in its last bits.
        snapped = _snap_values(values, coarse)
        points = points.copy() if points is paths.points else points
        points[observed[:, channel], channel] = values.astype("f4") if snapped is None else snapped
    return paths if points is paths.points else mask_paths(replace(paths, points=points), observed)


def match_precision(x: Paths, y: Paths) -> tuple[Paths, Paths]:
    """Give each channel the lower of its precisions in the two samples."""
    x, y = _round_like(x, y), _round_like(y, x)
    if x.times is not None and y.times is not None:
        times = _snap_values(y.times, x.times)
        y = y if times is None else replace(y, times=times)
    return x, y
