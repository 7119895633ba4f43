"""Estimate errors from statistics of paths, wherever those were measured.

Each estimate increases with each statistic, so the maxima over a batch give a bound for all of it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import factorial

from .._limits import MAX_ADDED_STEPS, MAX_STEPS
from .._typing import BoolArray, FloatArray, IntArray
from .batch import SCALING_HINT
from .increments import compute_repetition, count_subdivisions
from .scheme import COLLOCATION_SCHEME_INDICES, MAX_MOMENTS
from .scheme_selection import exceeds_tolerance
from .static import INCREMENTS, StaticKernelSpec

#: The maximum increment length is divided by this until the most accurate scheme meets ``tol``.
SUBDIVISION_RATIO = 1.5
#: Static kernel values above ``tol`` times this lose their differences to rounding.
MAX_MAGNITUDE_RATIO = 1e16
#: Later schemes cancel too many digits for float32.
MAX_FLOAT32_SCHEME_INDEX = COLLOCATION_SCHEME_INDICES[2]
#: The fraction of ``tol`` that is reserved for rounding when a sweep uses float32.
FLOAT32_ROUNDING_FRACTION = 0.25
_FLOAT32_EPSILON = 2.0**-24
_FLOAT32_MAX_LOG_NORM = 20.0
_FLOAT32_MAX_SCALE = 1e12
MAX_INCREMENT_LENGTH = 2.0
# Above this, the norm of the full path is computed as well as that of the coarse path.
RECHECK_LOG_AMPLIFICATION = 1.5
# Above this, the error of a low-order scheme could mask the amplification.
ILL_CONDITIONED_LOG_AMPLIFICATION = 3.0
_DROPPED_POWERS = 2 * np.arange(1, MAX_MOMENTS + 1) + 1
_FACTORIALS = factorial(_DROPPED_POWERS)
# The powers of increment lengths come from the scheme. These constants are empirical: they keep
# the estimate above the error on every family of paths in benchmarks/solver/accuracy.py.
_ALIGNMENT_POWERS = np.where(_DROPPED_POWERS > 3, 1.3, 1.0)
# For each number of moments, the maximum effective length of a path on the unit sphere.
_SPHERE_MAX_LENGTH = np.array([np.inf, 1.4, 1.25, 1.25, 1.25, 1.6])


class UnsolvableError(ValueError):
    """A path is too large for its kernel to be computed to ``tol``.

    Its arguments are the path, by index or by name, and the reason.
    """

    def __str__(self) -> str:
        path, reason = self.args
        return f"{path if isinstance(path, str) else f'Path {path}'} {reason} {SCALING_HINT}"

    def locate_path(self, names: Sequence[str], sizes: Sequence[int]) -> "UnsolvableError":
        """Name the path by its index in one of several concatenated collections."""
        path, reason = self.args
        for name, size in zip(names, sizes, strict=True):
            if path < size:
                return UnsolvableError(f"{name}, path {path}", reason)
            path -= size
        return self


def check_step_count(offsets: IntArray) -> None:
    """Refuse a path of more than ``MAX_STEPS`` points."""
    if (max_steps := (offsets[1:] - offsets[:-1]).max()) > MAX_STEPS:
        raise ValueError(
            f"A path has {max_steps:,} steps, past the limit of {MAX_STEPS:,}. The cost grows "
            "with the square of the length, so subsample it or cut it into windows."
        )


def make_magnitude_error(path: int, magnitude: float) -> UnsolvableError:
    """Return the error for a path on which the static kernel reaches ``magnitude``."""
    return UnsolvableError(
        path,
        f"lies where the static kernel is {magnitude:.1e}, so its increments are lost to "
        "rounding or overflow. Centre the data.",
    )


def count_checked_subdivisions(
    lengths: FloatArray, offsets: IntArray, max_length: FloatArray
) -> FloatArray:
    subdivision_counts = count_subdivisions(lengths, offsets, max_length, True)
    node_counts = offsets[1:] - offsets[:-1]
    if not subdivision_counts.sum() <= len(subdivision_counts) + MAX_ADDED_STEPS:
        added_counts = np.add.reduceat(subdivision_counts, offsets[:-1]) - node_counts
        if not (allowed := added_counts <= MAX_ADDED_STEPS + node_counts).all():
            raise UnsolvableError(
                allowed.argmin(),
                "moves too far for this static kernel: its signature overflows, and solving it "
                f"would pass the limit of {MAX_ADDED_STEPS:,} added steps.",
            )
    return subdivision_counts


def estimate_rounding_error(log_amplification: Any, peak_count: Any) -> Any:
    """Estimate the rounding error of a path that reaches its amplification ``peak_count`` times.

    Each pair of peaks adds an error, and these are partly correlated if the path is periodic.
    """
    return 2e-16 * peak_count * (peak_count + 3) / 4 * np.exp(np.minimum(2 * log_amplification, 40))


def check_cancellation(
    path: int, log_amplification: float, peak_count: float, mismatch: float, tol: float
) -> None:
    """Refuse a path whose rounding error exceeds ``tol``.

    ``mismatch`` is the relative difference between its kernel with itself and that of its reverse.
    """
    rounding = estimate_rounding_error(log_amplification, peak_count)
    if max(rounding, min(2 * mismatch, 100 * rounding)) > tol:
        raise UnsolvableError(
            path,
            "goes so far out and back that its signature cancels past float64's precision, "
            "and tol cannot be met.",
        )


def compute_effective_length(log_norm: FloatArray, variation: FloatArray) -> FloatArray:
    """Return the length of the straight line whose signature is as large as each path's."""
    length = np.minimum(np.sqrt(np.expm1(2 * np.minimum(log_norm, 20))), log_norm + 0.75)
    return np.maximum(length, np.minimum(variation, 0.7))


def _compute_sensitivity(static: StaticKernelSpec, effective_length: FloatArray) -> FloatArray:
    """Return the kernel's sensitivity to each truncated moment of the other path."""
    on_a_sphere = static.bounded and not static.accumulate
    capped_length = (
        np.minimum(effective_length, _SPHERE_MAX_LENGTH) if on_a_sphere else effective_length
    )
    length_factor = np.minimum(effective_length / (capped_length + 1e-300), 3) * (
        1 + effective_length / 20
    )
    return np.minimum(capped_length**_DROPPED_POWERS / _FACTORIALS, 1) * length_factor


def compute_error_features(
    static: StaticKernelSpec,
    power_sums: FloatArray,
    alignment: FloatArray,
    amplification: FloatArray,
    effective_length: FloatArray,
) -> FloatArray:
    """Return each path's vector for ``scheme.build_error_forms``.

    ``power_sums`` are already multiplied by the amplification.
    """
    dropped = power_sums[:, _DROPPED_POWERS] * alignment**_ALIGNMENT_POWERS
    sensitivity = _compute_sensitivity(static, effective_length[:, None]) * amplification[:, None]
    return np.hstack([power_sums * alignment[:, :1] ** 0.7, dropped, sensitivity])


def needs_subdivision(features: FloatArray, tol: float) -> BoolArray:
    """Return for which paths the most accurate scheme could miss ``tol`` with some other path."""
    worst_features = features.copy()
    worst_features[:, -MAX_MOMENTS:] = np.maximum(worst_features[:, -MAX_MOMENTS:], 1)
    return exceeds_tolerance(worst_features, tol / 5)


def compute_gradient_scale(features: FloatArray) -> FloatArray:
    """Return the factor, at most 1, by which each path's tolerance shrinks for gradients.

    An error within ``tol`` is large relative to a small path's ``k - 1``, and to its gradient.
    """
    return np.clip(features[:, 1:2], 1e-3, 1)


def estimate_float32_error(
    static: StaticKernelSpec,
    power_sums: FloatArray,
    pair_sums: FloatArray,
    amplification: FloatArray,
    log_norm: FloatArray,
    variation: FloatArray,
    max_squared_norm: FloatArray,
) -> FloatArray:
    """Return each path's rounding error in a float32 sweep, or infinity if it is out of range."""
    if static.dual or callable(static.kernel):
        return np.full(len(variation), np.inf)
    gamma = 1.0 if static.kernel == "linear" else static.gamma
    in_range = (log_norm < _FLOAT32_MAX_LOG_NORM) & (variation < _FLOAT32_MAX_SCALE)
    in_range &= 1 / _FLOAT32_MAX_SCALE < gamma < _FLOAT32_MAX_SCALE
    if static.form != INCREMENTS:
        in_range &= max_squared_norm < _FLOAT32_MAX_SCALE
    if static.accumulate and not static.bounded:
        in_range &= max_squared_norm > 1 / _FLOAT32_MAX_SCALE

    # The error of one static kernel value, in units of the epsilon. Increments are differenced in
    # float64, and a piecewise-constant path's coefficients are relative to their magnitudes.
    scaled_square = gamma * np.minimum(max_squared_norm, _FLOAT32_MAX_SCALE)
    if static.bounded:
        value_error = 1 + np.sqrt(scaled_square)
    elif static.kernel == "linear" or static.accumulate:
        value_error = np.ones(len(variation))
    else:
        value_error = static.evaluate_profile(scaled_square / gamma)
    # A relative error in every coefficient is multiplied by the mean signature degree.
    gain = 1 + np.minimum(log_norm, _FLOAT32_MAX_LOG_NORM) ** 2 + power_sums[:, 2]
    # Cells with the same coefficient round the same way, so their errors add up linearly.
    repetition_error = (
        compute_repetition(pair_sums) * np.minimum(variation, _FLOAT32_MAX_SCALE) ** 2
    )
    coefficient_error = 16 * value_error * gain + 6 * repetition_error
    # So do the sums along a smooth path, once for each increment.
    errors = _FLOAT32_EPSILON * (power_sums[:, 0] + amplification**2 * coefficient_error)
    return np.where(in_range, errors, np.inf)
