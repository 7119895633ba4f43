"""Resolve the ``method`` parameter to an algorithm."""

from ._config import MMDConfig
from ._features_method import FeaturesMethod
from ._interfaces import MMDMethod
from ._kernel_method import KernelMethod


def create_method(name: str, config: MMDConfig) -> MMDMethod:
    """Return the algorithm for a result of ``resolve_method``."""
    return FeaturesMethod(config) if name == FeaturesMethod.name else KernelMethod(config)
