"""The linear kernel as an inner product of truncated signatures, wherever that costs less."""

from .gram import compute_explicit_sum, iterate_explicit_blocks
from .selection import SignaturePair, find_signatures
from .signatures import Increments, compute_signatures, count_terms

__all__ = [
    "Increments",
    "SignaturePair",
    "compute_explicit_sum",
    "compute_signatures",
    "count_terms",
    "find_signatures",
    "iterate_explicit_blocks",
]
