"""Gradients of Gram matrices, by sweeping the transposed cell update from the far corner."""

from .gram import Differentiable, WeightedSum, check_differentiable, compute_weighted_sum

__all__ = ["Differentiable", "WeightedSum", "check_differentiable", "compute_weighted_sum"]
