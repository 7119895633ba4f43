"""The block permutation test that both methods use."""

from .blocks import Blocks, choose_blocks
from .grams import DenseGram, FeatureGrams, Grams, compute_witness
from .splits import PermutationOptions, compute_permutation_statistics, draw_splits

__all__ = [
    "Blocks",
    "DenseGram",
    "FeatureGrams",
    "Grams",
    "PermutationOptions",
    "choose_blocks",
    "compute_permutation_statistics",
    "compute_witness",
    "draw_splits",
]
