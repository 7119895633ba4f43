"""Nyström features at every order, at a cost linear in the number of paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_random_state

from ..._limits import check_memory
from ..._parallel import limit_blas_threads
from ..._paths import Paths, compute_common_time_grid, compute_offsets, resample_paths
from ..._typing import FloatArray, Seed
from ...kernels import NystroemKernel, PrefixNystroem
from ...kernels._nystroem import check_landmarks
from .._conditional_embedding import compute_conditional_features, create_paths_on_grid
from .._samples import count_paths
from .kernel_stack import KernelStack

#: From order 2 a landmark needs its whole bag embedded, so they come from a few subsampled bags.
_MIN_SOURCE_BAGS, _SOURCE_BAG_PATHS = 32, 100
_SOURCE_BATCH_PATHS = 1024


@dataclass(frozen=True)
class _ConditionalEmbedder:
    """Replaces the paths of bags by their predictive paths, once for each of ``prefix_maps``."""

    time_grid: FloatArray
    ridge: float
    prefix_maps: tuple[PrefixNystroem, ...] = ()

    def embed_bags(self, bags: Sequence[Paths]) -> Paths:
        """Return the pooled predictive paths. Each bag is conditioned separately."""
        paths, bag_offsets = Paths.concatenate(bags), compute_offsets(count_paths(bags))
        for index, prefix_map in enumerate(self.prefix_maps):
            n_landmarks = len(prefix_map.landmarks)
            check_memory(
                48.0 * len(paths) * n_landmarks * len(self.time_grid),
                f"Embedding a bag of {len(paths):,} paths on {n_landmarks:,} landmarks",
                "Lower n_components.",
            )
            if index == 0:
                paths = resample_paths(paths, self.time_grid, "last")
            prefix_features = prefix_map.embed_prefixes(paths)
            embeddings = [
                compute_conditional_features(prefix_features[:, start:stop], self.ridge)
                for start, stop in pairwise(bag_offsets)
            ]
            paths = create_paths_on_grid(np.concatenate(embeddings), self.time_grid)
        return paths

    def draw_landmarks(self, bags: list[Paths], n_landmarks: int, rng: RandomState) -> Paths:
        """Return a random subset of the bags' predictive paths."""
        offsets = compute_offsets(count_paths(bags))
        chosen = np.sort(rng.permutation(offsets[-1])[:n_landmarks])
        n_batches = min(len(bags), 1 + offsets[-1] // _SOURCE_BATCH_PATHS)
        landmarks = []
        for batch in np.array_split(np.arange(len(bags)), n_batches):
            start, stop = offsets[batch[0]], offsets[batch[-1] + 1]
            indices = chosen[(chosen >= start) & (chosen < stop)] - start
            if len(indices):
                landmarks.append(self.embed_bags([bags[index] for index in batch]).take(indices))
        return Paths.concatenate(landmarks)


def _draw_source_bags(bags: Sequence[Paths], n_landmarks: int, rng: RandomState) -> list[Paths]:
    """Return subsamples of some bags, with at least ``n_landmarks`` paths in total."""
    shuffled = [bags[index] for index in rng.permutation(len(bags))]
    n_required = int(np.searchsorted(count_paths(shuffled).cumsum(), n_landmarks)) + 1
    sources = shuffled[: max(n_required, _MIN_SOURCE_BAGS)]
    max_paths = _SOURCE_BAG_PATHS
    while np.minimum(count_paths(sources), max_paths).sum() < n_landmarks:
        max_paths *= 2
    return [bag.take(rng.permutation(len(bag))[:max_paths]) for bag in sources]


@dataclass(frozen=True)
class LandmarkEmbedding:
    """Maps each bag to its mean Nyström feature at the highest order."""

    embedder: _ConditionalEmbedder
    nystroem: NystroemKernel

    @classmethod
    @limit_blas_threads()
    def fit(
        cls,
        stack: KernelStack,
        bags: Sequence[Paths],
        pooled: Paths,
        n_components: int,
        random_state: Seed,
    ) -> Self:
        rng, time_grid = check_random_state(random_state), compute_common_time_grid(pooled)
        n_prefix_grams = 2 * len(time_grid) * len(stack.higher)
        n_landmarks = check_landmarks(n_components, len(pooled), n_prefix_grams)
        landmarks = pooled.take(rng.permutation(len(pooled))[:n_landmarks])
        embedder = _ConditionalEmbedder(time_grid, stack.ridge)
        if stack.order > 1:
            landmarks = resample_paths(landmarks, time_grid, "last")
            sources = _draw_source_bags(bags, n_landmarks, rng)
            for kernel in stack.kernels[:-1]:
                prefix_map = PrefixNystroem.fit(kernel, landmarks, kernel.tol)
                embedder = replace(embedder, prefix_maps=(*embedder.prefix_maps, prefix_map))
                landmarks = embedder.draw_landmarks(sources, n_landmarks, rng)
        nystroem = NystroemKernel.fit(
            stack.kernels[-1], landmarks, np.arange(n_landmarks), optimize_layout=stack.order > 1
        )
        return cls(embedder, nystroem)

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        prefix_maps = tuple(
            replace(prefix_map, kernel=prefix_map.kernel.with_n_jobs(n_jobs, verbose))
            for prefix_map in self.embedder.prefix_maps
        )
        embedder = replace(self.embedder, prefix_maps=prefix_maps)
        return replace(self, embedder=embedder, nystroem=self.nystroem.with_n_jobs(n_jobs, verbose))

    def compute_mean_features(self, bags: Sequence[Paths]) -> FloatArray:
        paths = self.embedder.embed_bags(bags)
        return self.nystroem.compute_mean_features(paths, count_paths(bags))
