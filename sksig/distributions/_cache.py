"""Avoid repeated work on bags: in memory for the training bags, and on disk with ``memory``."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from joblib import Memory
from sklearn.utils.validation import check_memory

from .._jit import compute_source_digest
from .._paths import Paths, compute_digest
from .._typing import FloatArray
from ..kernels._base import compute_fingerprint
from ._config import MMDConfig

type MemoryParameter = str | Path | Memory | None


def compute_bag_digest(bag: Paths | FloatArray) -> str:
    """Return the digest of a bag, or of its row in a precomputed matrix."""
    if isinstance(bag, Paths):
        return compute_digest(bag.get_masked_points(), bag.offsets, bag.get_times()).hex()
    return compute_digest(bag).hex()


def _call_function[Result](key: object, function: Callable[[], Result]) -> Result:
    return function()


def _call_cached[Result](
    memory: MemoryParameter, key: object, function: Callable[[], Result]
) -> Result:
    if memory is None:
        return function()
    # The source digest is part of the key, so that no other version's results are returned.
    key = (compute_source_digest(Path(__file__).parents[1]), key)
    cache = check_memory(str(memory) if isinstance(memory, Path) else memory)
    return cache.cache(_call_function, ignore=["function"])(key, function)


@dataclass(frozen=True)
class BagCache:
    """Identifies one fit and its training bags."""

    digests: list[str]
    fit_id: str

    def get_or_compute(
        self,
        bags: Sequence[Paths],
        training_results: FloatArray,
        compute_results: Callable[[Sequence[Paths]], FloatArray],
        memory: MemoryParameter,
    ) -> FloatArray:
        """Return a result for each bag, calling ``compute_results`` only on the new bags."""
        training_indices = {digest: index for index, digest in enumerate(self.digests)}
        digests = [compute_bag_digest(bag) for bag in bags]
        results = training_results[[training_indices.get(digest, 0) for digest in digests]]
        new_indices = [i for i, digest in enumerate(digests) if digest not in training_indices]
        if new_indices:
            key = (self.fit_id, [digests[index] for index in new_indices])
            new_bags = [bags[index] for index in new_indices]
            results[new_indices] = _call_cached(memory, key, lambda: compute_results(new_bags))
        return results


def fit_cached[Fitted](
    fit: Callable[[BagCache], Fitted],
    bags: Sequence[Paths],
    config: MMDConfig,
    method_key: tuple[object, ...],
    memory: MemoryParameter,
) -> Fitted:
    """Call ``fit``, or load its result. ``method_key`` lists its inputs that ``config`` lacks."""
    digests, key = [compute_bag_digest(bag) for bag in bags], None
    if memory is not None:
        fingerprints = [
            compute_fingerprint(kernel, bags[0].n_channels)
            for kernel in (config.path_kernel, config.lifted_kernel)
        ]
        key = (digests, config.order, config.ridge, fingerprints, method_key)
    return _call_cached(memory, key, lambda: fit(BagCache(digests, uuid.uuid4().hex)))
