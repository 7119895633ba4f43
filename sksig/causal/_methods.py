"""Resolve the parameters that the conditional independence estimators share."""

from .._validation import check_choice, check_integer
from ._gcm.base import GCMTest
from ._gcm.features_method import FeaturesTest
from ._gcm.kernel_method import KernelTest

TEST_CLASSES: dict[str, type[GCMTest]] = {"features": FeaturesTest, "kernel": KernelTest}


def check_max_lag(max_lag: int | str) -> int | None:
    """Return a positive integer, or None for "auto"."""
    if isinstance(max_lag, str):
        check_choice(max_lag, "max_lag", ("auto",))
        return None
    return check_integer(max_lag, "max_lag", 1)
