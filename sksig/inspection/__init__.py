"""Find which channels and intervals of time matter to a model, and to each of its predictions."""

from ._attributions import compute_attributions
from ._importance import ImportanceResult, compute_importance

__all__ = ["ImportanceResult", "compute_attributions", "compute_importance"]
