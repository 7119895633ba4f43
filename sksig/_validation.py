"""Checks of parameters, shared by every public function and estimator."""

import functools
import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, cast

import numpy as np


def check_real(
    value: object, name: str, low: float = 0.0, high: float = math.inf, *, closed: bool = False
) -> float:
    """Return a finite number between the bounds, which only ``closed`` admits."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        number = float(value)
        if low <= number <= high if closed else low < number < high:
            return number
    opening = "[" if closed and math.isfinite(low) else "("
    closing = "]" if closed and math.isfinite(high) else ")"
    raise ValueError(
        f"{name} must be a finite number in {opening}{low:g}, {high:g}{closing}; got {value!r}."
    )


def check_auto_or_positive(value: object, name: str) -> float | None:
    """Return a positive number, or None for ``"auto"``."""
    if not isinstance(value, str):
        return check_real(value, name)
    if value != "auto":
        raise ValueError(f"{name} must be 'auto' or a positive number; got {value!r}.")
    return None


def check_integer(value: object, name: str, low: int = 1, high: float = math.inf) -> int:
    """Return an integer from ``low`` to ``high``, both included."""
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    bounds = f"from {low} to {high:,}" if math.isfinite(high) else f"of at least {low}"
    raise ValueError(f"{name} must be an integer {bounds}; got {value!r}.")


def check_choice(value: object, name: str, choices: Collection[str]) -> str:
    """Return one of the named options."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_flag(value: object, name: str) -> bool:
    """Return a boolean, refusing values that are merely truthy."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_verbose(value: object) -> int:
    """Return a verbosity given as a count or a flag."""
    return int(value) if isinstance(value, bool) else check_integer(value, "verbose", 0)


def atomic_fit[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Start a fit from no fitted state, and restore the old state if it fails or is stopped."""

    @functools.wraps(fit)
    def fit_or_restore(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        for name in before:
            if name.endswith("_") and not name.startswith("__"):
                delattr(self, name)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Fit, fit_or_restore)


def resolve_method(method: str, **kernel_parameters: object) -> str:
    """Return "features" or "kernel". Any of ``kernel_parameters`` that is set needs "kernel"."""
    method = check_choice(method, "method", ("auto", "features", "kernel"))
    set_names = [name for name, value in kernel_parameters.items() if value is not None]
    if method == "features" and set_names:
        raise ValueError(
            f"method='features' takes no {set_names[0]}. Set {set_names[0]}=None, or "
            "method='kernel'."
        )
    if method == "auto":
        return "kernel" if set_names else "features"
    return method
