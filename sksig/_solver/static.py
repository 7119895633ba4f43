"""The static kernels, as functions of an inner product or of a squared distance."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._typing import FloatArray

#: How two points become one number: inner product, squared distance, or a look-up in a grid.
DOT, DISTANCE, GRID = range(3)
#: A cell's coefficient: the product of two increments (the linear kernel), the static kernel's
#: double difference over the cell's corners, or its value at two points times their durations.
INCREMENTS, DIFFERENCES, PIECEWISE_CONSTANT = range(3)

_LOG2_E = math.log2(math.e)


def _compute_decay(exponent: Any, xp: Any) -> Any:
    # 2^-72 is below any tolerance. Stopping there avoids subnormal numbers, which are slow.
    return xp.exp2(xp.maximum(exponent, -72.0))


def _compute_matern_terms(square: Any, gamma: Any, smoothness: int, xp: Any) -> tuple[Any, Any]:
    """Return the scaled distance ``u``, and ``exp(-u)``."""
    minus_u = xp.sqrt(xp.maximum(square * (gamma * float(smoothness)), 0.0)) * -1.0
    return xp.maximum(minus_u, -50.0) * -1.0, _compute_decay(minus_u * _LOG2_E, xp)


def _make_matern_profile(smoothness: int) -> Callable[[Any, Any, Any], Any]:
    def evaluate_profile(square: Any, gamma: Any, xp: Any) -> Any:
        u, decay = _compute_matern_terms(square, gamma, smoothness, xp)
        if smoothness == 1:
            return decay
        return decay * (u + 1.0 if smoothness == 3 else u * (u * (1 / 3) + 1.0) + 1.0)

    return evaluate_profile


def _evaluate_polynomial(product: Any, gamma: Any, xp: Any) -> Any:
    base = product * gamma + 1.0
    return base * base * base


#: Each takes the metric, gamma, and a namespace that has ``maximum``, ``exp2`` and ``sqrt``.
PROFILES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "linear": lambda product, gamma, xp: product,
    "polynomial": _evaluate_polynomial,
    "rbf": lambda square, gamma, xp: _compute_decay(square * (gamma * -_LOG2_E), xp),
    "matern12": _make_matern_profile(1),
    "matern32": _make_matern_profile(3),
    "matern52": _make_matern_profile(5),
    "rational_quadratic": lambda square, gamma, xp: 1.0 / (square * (gamma * 0.5) + 1.0),
}


def _make_matern_derivative(smoothness: int) -> Callable[[Any, Any, Any], Any]:
    def evaluate_derivative(square: Any, gamma: Any, xp: Any) -> Any:
        u, decay = _compute_matern_terms(square, gamma, smoothness, xp)
        if smoothness == 1:  # it has a cusp at 0, where this averages the one-sided limits
            return decay * u * (gamma * -0.5) * (1.0 / (u * u + 1e-20))
        return decay * (gamma * -1.5 if smoothness == 3 else (u + 1.0) * (gamma * (-5 / 6)))

    return evaluate_derivative


def _differentiate_rational_quadratic(square: Any, gamma: Any, xp: Any) -> Any:
    value = PROFILES["rational_quadratic"](square, gamma, xp)
    return value * value * (gamma * -0.5)


#: The derivative of each profile in its metric.
PROFILE_DERIVATIVES: dict[str, Callable[[Any, Any, Any], Any]] = {
    "linear": lambda product, gamma, xp: product * 0.0 + 1.0,
    "polynomial": lambda product, gamma, xp: (
        (product * gamma + 1.0) * (product * gamma + 1.0) * (gamma * 3.0)
    ),
    "rbf": lambda square, gamma, xp: PROFILES["rbf"](square, gamma, xp) * (gamma * -1.0),
    "matern12": _make_matern_derivative(1),
    "matern32": _make_matern_derivative(3),
    "matern52": _make_matern_derivative(5),
    "rational_quadratic": _differentiate_rational_quadratic,
}
PROFILE_NAMES = tuple(PROFILES)
INNER_PRODUCT_KERNELS = ("linear", "polynomial")


class StaticKernelSpec(NamedTuple):
    """A static kernel and its parameters."""

    kernel: str | Callable[[FloatArray, FloatArray], Any]
    gamma: float = 1.0
    #: The points come in two forms, whose inner product is already the squared distance.
    dual: bool = False
    #: The path in feature space is the integral of the points' features.
    accumulate: bool = False

    @property
    def form(self) -> int:
        return (
            PIECEWISE_CONSTANT
            if self.accumulate
            else INCREMENTS
            if self.kernel == "linear"
            else DIFFERENCES
        )

    @property
    def bounded(self) -> bool:
        """Whether all values lie in (0, 1], as a function of distance."""
        return not callable(self.kernel) and self.kernel not in INNER_PRODUCT_KERNELS

    @property
    def metric(self) -> int:
        if callable(self.kernel):
            return GRID
        return DOT if self.dual or self.kernel in INNER_PRODUCT_KERNELS else DISTANCE

    def is_one_dimensional(self, n_channels: int) -> bool:
        """Tell whether the feature space is a line, where a path equals its chord."""
        return self.kernel == "linear" and n_channels == 1

    def evaluate_profile(self, metric: FloatArray) -> FloatArray:
        """Apply a named kernel to inner products or squared distances."""
        return PROFILES[str(self.kernel)](metric, self.gamma, np)

    def compute_grid(self, x: FloatArray, y: FloatArray) -> FloatArray:
        """Call a user's kernel on two point sets."""
        assert callable(self.kernel)
        values = np.array(self.kernel(x.copy(), y.copy()), dtype=np.float64, order="C", copy=True)
        if values.shape != (len(x), len(y)):
            raise ValueError(
                f"static_kernel must return an array of shape {(len(x), len(y))} for point sets "
                f"of shapes {x.shape} and {y.shape}; got {values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError("static_kernel returned NaN or infinity.")
        return values
