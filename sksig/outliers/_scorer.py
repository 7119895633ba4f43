"""Score a path by its distance from the normal paths, in its most unusual feature group."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from .._parallel import iterate_tasks, split_into_batches
from .._paths import Paths, compute_offsets
from .._typing import BoolArray, FloatArray, FloatingArray
from ..kernels import SignatureFeatures
from ._channel_features import GROUP_SIZES, ChannelFeatureMap

_N_SHAPELET_FEATURES = 2048
#: In standard deviations. One feature with a heavy tail must not dominate its group's distance.
_SHAPELET_BOUND = 3.0
_N_NEIGHBOURS = 5
#: The fraction of the references whose distances set a group's unit.
_TAIL_FRACTION = 0.2
#: In standard deviations. A group that was constant in training is still scored on a finite scale.
_MIN_STD, _MIN_UNIT = 1e-3, 1e-2
_VALUES_PER_TASK = 2**20


@dataclass(frozen=True)
class _FeatureGroups:
    """The shapelet features and the channel features, side by side."""

    shapelets: SignatureFeatures
    channels: ChannelFeatureMap

    def compute_features(self, paths: Paths) -> FloatArray:
        matches = np.clip(self.shapelets.transform(paths), -_SHAPELET_BOUND, _SHAPELET_BOUND)
        return np.hstack([matches, self.channels.compute_features(paths)])

    def list_columns(self) -> list[slice]:
        edges = _N_SHAPELET_FEATURES + compute_offsets(GROUP_SIZES * self.shapelets.n_channels_in_)
        return [*self.shapelets.blocks_.values(), *(slice(*pair) for pair in pairwise(edges))]


@dataclass(frozen=True)
class OutlierScorer:
    """The maximum over feature groups of the standardised distance to the nearest references.

    Each group's distances are measured from the start of their upper tail, in units of the mean
    excess over it. So a group with a heavy tail does not set the threshold for all the others.
    """

    groups: _FeatureGroups
    means: FloatArray
    stds: FloatArray
    references: FloatingArray
    tail_starts: FloatArray | float = 0.0
    tail_units: FloatArray | float = 1.0

    @classmethod
    def fit(cls, paths: Paths, shares_data: BoolArray, seed: int) -> Self:
        """Keep ``paths`` as references. ``shares_data`` marks pairs that cannot be neighbours."""
        shapelets = SignatureFeatures(_N_SHAPELET_FEATURES, random_state=seed, n_jobs=1)
        shapelets.set_output(transform="default").fit(paths)
        groups = _FeatureGroups(shapelets, ChannelFeatureMap.fit(paths))
        features = np.ma.masked_invalid(groups.compute_features(paths))
        means = features.mean(axis=0).filled(0.0)
        stds = np.maximum(features.std(axis=0).filled(np.inf), _MIN_STD)
        stds[:_N_SHAPELET_FEATURES] = 1.0  # they come standardised
        references = ((features - means) / stds).filled(0.0).astype(np.float32)
        scorer = cls(groups, means, stds, references)
        distances = scorer._compute_distances(references.astype(np.float64), shares_data)
        starts = np.quantile(distances, 1 - _TAIL_FRACTION, axis=0)
        units = np.maximum(distances - starts, 0.0).mean(axis=0) / _TAIL_FRACTION
        return replace(scorer, tail_starts=starts, tail_units=np.maximum(units, _MIN_UNIT))

    def _compute_distances(
        self, features: FloatArray, is_excluded: BoolArray | None = None
    ) -> FloatArray:
        """Return ``[path, group]``: the mean distance to the nearest references."""
        n_neighbours = min(_N_NEIGHBOURS, -(-len(self.references) // 4))
        if is_excluded is not None:
            is_excluded = is_excluded & ((~is_excluded).sum(axis=1) >= n_neighbours)[:, None]
        group_columns = self.groups.list_columns()
        distances = np.empty((len(features), len(group_columns)))
        for group, columns in enumerate(group_columns):
            rows, references = features[:, columns], self.references[:, columns].astype(np.float64)
            squares = rows @ (-2 * references.T)
            squares += np.sum(references**2, axis=1)
            if is_excluded is not None:
                squares[is_excluded] = np.inf
            squares.partition(n_neighbours - 1, axis=1)
            nearest = squares[:, :n_neighbours] + np.sum(rows**2, axis=1, keepdims=True)
            # Without the offset, the root would magnify the rounding of a distance of 0.
            distances[:, group] = np.sqrt(np.abs(nearest) / rows.shape[1] + _MIN_STD**2).mean(
                axis=1
            )
        return distances

    def _score_batch(self, paths: Paths, batch: tuple[int, int]) -> FloatArray:
        features = self.groups.compute_features(paths.take(np.arange(*batch)))
        distances = self._compute_distances(np.nan_to_num((features - self.means) / self.stds))
        scores = (distances - self.tail_starts) / self.tail_units
        first_groups = len(self.groups.shapelets.blocks_) + len(GROUP_SIZES) * np.arange(
            paths.n_channels
        )
        return np.maximum.reduceat(scores, np.r_[0, first_groups], axis=1)

    def compute_scores(self, paths: Paths, n_jobs: int | None = 1, verbose: int = 0) -> FloatArray:
        """Return the highest score of the shapelet groups, and then of each channel's groups."""
        sizes = paths.lengths * paths.n_channels + sum(self.references.shape)
        batches = iterate_tasks(
            OutlierScorer._score_batch,
            split_into_batches(sizes, _VALUES_PER_TASK, 1),
            shared=(self, paths),
            n_jobs=n_jobs,
            verbose=verbose,
            description="Outlier scores",
        )
        return np.concatenate(list(batches))
