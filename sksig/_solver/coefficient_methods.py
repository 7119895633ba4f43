"""Select each path's fastest coefficient method whose rounding error is within ``tol``."""

import numpy as np

from .._typing import FloatArray, IntArray
from .batch import FROM_FLOAT32_INCREMENTS, FROM_INCREMENTS, FROM_NODES, FROM_NODES_FAST_EXP
from .increments import compute_alignment, sample_increment_pairs
from .static import DISTANCE, PROFILE_DERIVATIVES, StaticKernelSpec

_MIN_PRODUCT_CHANNELS = 12  # from here, products of increments are faster than node distances


def select_coefficient_methods(
    static: StaticKernelSpec,
    x: FloatArray,
    offsets: IntArray,
    squares: FloatArray,
    feature_squares: FloatArray,
    alignment: FloatArray,
    gain: FloatArray,
    effective_length: FloatArray,
    tol: float,
) -> IntArray:
    """Return each path's fastest method, from its squared increments and its error ``gain``."""
    linear = static.kernel == "linear"
    coefficient_methods = np.full(len(effective_length), FROM_INCREMENTS if linear else FROM_NODES)
    # Matern 1/2 takes a square root at zero distance, which would magnify the rounding.
    smooth = static.metric == DISTANCE and static.kernel != "matern12"
    if (
        x.shape[1] < _MIN_PRODUCT_CHANNELS
        or static.dual
        or not (linear or (smooth and 1e-12 < static.gamma < 1e12))
    ):
        if static.bounded:
            coefficient_methods[
                1e-10 * gain * (1 + feature_squares + effective_length**2) < tol
            ] = FROM_NODES_FAST_EXP
        return coefficient_methods
    lengths = np.sqrt(squares)
    metric_scale = (
        1.0 if linear else -2 * PROFILE_DERIVATIVES[str(static.kernel)](0.0, static.gamma, np)
    )
    with np.errstate(over="ignore", invalid="ignore"):
        coefficient_methods[
            1e-14 * gain * metric_scale * np.add.reduceat(lengths, offsets[:-1]) ** 2 < tol
        ] = FROM_INCREMENTS
        rounding = (
            1.2e-7
            * gain
            * np.maximum(metric_scale * np.add.reduceat(squares, offsets[:-1]), effective_length**2)
        )
    use_float32 = (rounding < tol) & (coefficient_methods == FROM_INCREMENTS)
    if use_float32.any():
        # Aligned increments have correlated rounding errors, which do not average out.
        if not linear:
            alignment = compute_alignment(
                sample_increment_pairs(StaticKernelSpec("linear"), x, x, lengths, offsets)
            )
        correlation = alignment[:, 1]
        use_float32 &= (correlation < 0.15) | (rounding * correlation * np.diff(offsets) < tol)
    coefficient_methods[use_float32] = FROM_FLOAT32_INCREMENTS
    return coefficient_methods


def select_piecewise_constant_methods(
    static: StaticKernelSpec,
    x: FloatArray,
    offsets: IntArray,
    squares: FloatArray,
    gain: FloatArray,
    tol: float,
) -> IntArray:
    """Return each path's fastest method, from its squared points and its error ``gain``."""
    coefficient_methods = np.full(len(gain), FROM_NODES)
    if static.dual or callable(static.kernel) or not 1e-12 < static.gamma < 1e12:
        return coefficient_methods
    max_square = np.maximum.reduceat(squares, offsets[:-1])
    for coefficient_method, epsilon in (FROM_INCREMENTS, 1.1e-16), (FROM_FLOAT32_INCREMENTS, 6e-8):
        error = np.full(len(gain), epsilon * np.sqrt(4 + x.shape[1] / 4))
        with np.errstate(over="ignore", invalid="ignore"):
            if static.bounded:  # a distance is then a difference of large products
                error *= 1 + 2 * static.gamma * max_square
            # Matern 1/2 takes a square root at zero distance, which magnifies the rounding.
            error = np.sqrt(error) if static.kernel == "matern12" else 2 * error
            in_range = (static.bounded | (max_square > 1e-12)) & (
                max_square * max(static.gamma, 1) < 1e12
            )
            coefficient_methods[(error * gain < tol) & in_range] = coefficient_method
    return coefficient_methods
