"""Split normal paths into folds that share no observations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._paths import Paths
from .._paths.overlap import find_overlap
from .._stats.serial_dependence import compute_block_size, estimate_dependence_lag
from .._stats.subsampling import subsample_indices
from .._typing import BoolArray, FloatArray, IntArray

N_FOLDS = 5
_MAX_REFERENCES = 1024
#: More windows than this in one cluster add cost as references, and no information.
_REFERENCES_PER_CLUSTER = 3


@dataclass(frozen=True)
class Timeline:
    """The distinct paths, sorted by time on one axis, where two intersect if they share data.

    The paths of a *cluster* all contain one observation. The number of clusters is the largest
    number of paths of which no two overlap.
    """

    paths: Paths
    starts: FloatArray
    ends: FloatArray
    clusters: IntArray

    @classmethod
    def from_paths(cls, paths: Paths) -> Self:
        overlap = find_overlap(paths)
        order = overlap.order[overlap.originals[overlap.order] == overlap.order]
        shifts = overlap.units * (2 * (overlap.ends.max() - overlap.starts.min()) + 1)
        starts, ends = (overlap.starts + shifts)[order], (overlap.ends + shifts)[order]
        clusters, cluster, first_end = np.empty(len(order), np.int64), -1, -np.inf
        for index, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            if start > first_end:
                cluster, first_end = cluster + 1, end
            clusters[index], first_end = cluster, min(first_end, end)
        return cls(paths.take(order), starts, ends, clusters)

    @property
    def n_clusters(self) -> int:
        return int(self.clusters[-1]) + 1

    def get_cluster_firsts(self) -> IntArray:
        """Return the index of each cluster's first path."""
        return np.searchsorted(self.clusters, np.arange(self.n_clusters))

    def assign_folds(self, cluster_features: FloatArray) -> IntArray:
        """Assign blocks of consecutive clusters to the folds in turn.

        Overlapping windows are in the order of time, so contiguous folds expose their drift. Other
        blocks only outlast the serial dependence of ``cluster_features``, or a kind of path that is
        listed in one run would be held out as a whole.
        """
        n_blocks = N_FOLDS
        if self.n_clusters == len(self.paths):
            block_size = compute_block_size(estimate_dependence_lag(cluster_features))
            n_blocks = max(self.n_clusters // block_size, N_FOLDS)
        return self.clusters * n_blocks // self.n_clusters % N_FOLDS

    def select_references(self, held_out: IntArray) -> IntArray:
        """Return a bounded sample of the paths that share no data with the sorted ``held_out``."""
        latest_ends = np.maximum.accumulate(np.r_[-np.inf, self.ends[held_out]])
        n_started = np.searchsorted(self.starts[held_out], self.ends, side="right")
        candidates = np.flatnonzero(latest_ends[n_started] < self.starts)
        count = min(_MAX_REFERENCES, _REFERENCES_PER_CLUSTER * self.n_clusters)
        return candidates[subsample_indices(len(candidates), count)]

    def find_shared_data(self, indices: IntArray) -> BoolArray:
        """Return whether each pair of the given paths shares an observation."""
        starts_before_end = self.starts[indices, None] <= self.ends[indices]
        return starts_before_end & starts_before_end.T
