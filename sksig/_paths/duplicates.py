"""Find and merge the duplicates among training samples."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._typing import FloatArray, IntArray
from .packed import Paths


def compute_digest(*arrays: FloatArray | IntArray) -> bytes:
    """Return the SHA-256 digest of the arrays' contents."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()


def compute_path_digests(paths: Paths) -> list[bytes]:
    """Return a hash for each path, which is equal for duplicates."""
    rows = paths.get_masked_points()
    if paths.times is not None:
        rows = np.column_stack([rows, paths.times])
    if (spans := paths.get_time_spans()) is not None:
        # In float32, because the rounding of a duration depends on when the path starts.
        durations = np.diff(spans).astype(np.float32)
        if np.ptp(durations / np.maximum(paths.lengths - 1, 1)[:, None]):
            rows = np.column_stack([rows, np.repeat(durations, paths.lengths)])
    return [compute_digest(path) for path in Paths(rows, paths.offsets)]


class UniqueSamples(NamedTuple):
    """Distinct samples, in an order that does not depend on the given one.

    A duplicate in the training set would bias the leave-one-out error downward.
    """

    support: IntArray  # one given sample for each
    targets: FloatArray  # their weighted means
    weights: FloatArray  # their totals
    used: IntArray  # the given samples whose weight is not zero
    groups: IntArray  # for each of those, the distinct sample that it is

    @classmethod
    def from_digests(
        cls, digests: Sequence[Any], targets: FloatArray, weights: FloatArray
    ) -> "UniqueSamples":
        used = np.flatnonzero(weights)
        _, firsts, groups = np.unique(np.array(digests)[used], True, True)
        totals = np.bincount(groups, weights[used]).astype(np.float64)
        means = np.zeros((len(totals), targets.shape[1]))
        np.add.at(means, groups, targets[used] * weights[used, None])
        return cls(used[firsts], means / totals[:, None], totals, used, groups)

    def sort_by(self, keys: FloatArray) -> "UniqueSamples":
        order = np.argsort(keys, kind="stable")
        reordered = (self.support[order], self.targets[order], self.weights[order])
        return UniqueSamples(*reordered, self.used, np.argsort(order)[self.groups])
