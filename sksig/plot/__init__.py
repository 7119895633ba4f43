"""Displays in scikit-learn's style. matplotlib is imported on use."""

from ._arrows import ArrowDisplay
from ._importance import ImportanceDisplay
from ._null import NullDistributionDisplay
from ._residuals import ResidualsDisplay
from ._skeleton import SkeletonDisplay
from ._witness import WitnessDisplay

__all__ = [
    "ArrowDisplay",
    "ImportanceDisplay",
    "NullDistributionDisplay",
    "ResidualsDisplay",
    "SkeletonDisplay",
    "WitnessDisplay",
]
