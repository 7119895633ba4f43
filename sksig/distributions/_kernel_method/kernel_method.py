"""The kernel method's implementation of the interfaces. A bag is known by its squared MMDs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import override

import numpy as np

from ..._paths import Paths
from ..._typing import FloatArray, IntArray, Seed
from .._cache import BagCache, MemoryParameter, fit_cached
from .._interfaces import BagMethod, FittedBags, JobOptions, MMDMethod, RegressionData
from .._permutation import PermutationOptions
from .._result import MMDTestResult
from .gaussian_ridge import GaussianRegression
from .kernel_permutation import METHOD_NAME, run_kernel_test
from .pairwise import ExactBags, LandmarkBags, embed_training_bags


@dataclass(frozen=True)
class _DistanceBags[Input](FittedBags[Input]):
    training_distances: FloatArray

    @override
    def compute_training_distances(self) -> FloatArray:
        return self.training_distances

    @override
    def fit_regression(
        self, data: RegressionData, alpha: float | None, sigma: float | None
    ) -> GaussianRegression[Input]:
        return GaussianRegression.fit(self, data, alpha, sigma)


@dataclass(frozen=True)
class _KernelBags(_DistanceBags[Sequence[Paths]]):
    embeddings: ExactBags | LandmarkBags
    cache: BagCache

    @override
    def compute_distances(self, X: Sequence[Paths], jobs: JobOptions) -> FloatArray:
        compute_mmds = partial(
            self.embeddings.compute_mmds, n_jobs=jobs.n_jobs, verbose=jobs.verbose
        )
        return self.cache.get_or_compute(X, self.training_distances, compute_mmds, jobs.memory)


@dataclass(frozen=True)
class _PrecomputedBags(_DistanceBags[FloatArray]):
    support: IntArray

    @override
    def compute_distances(self, X: FloatArray, jobs: JobOptions) -> FloatArray:
        return X[:, self.support]


class KernelMethod(MMDMethod):
    """Computes MMDs from the paths, exactly or through landmarks."""

    name = METHOD_NAME

    @override
    def get_default_n_permutations(self) -> int:
        # From order 2, each permutation refits the conditional embeddings.
        return 999 if self.config.order == 1 else 199

    @override
    def run_test(self, pooled: Paths, n_x: int, options: PermutationOptions) -> MMDTestResult:
        return run_kernel_test(pooled, n_x, self.config, options)

    @override
    def fit_bags(
        self,
        X: Sequence[Paths],
        support: IntArray,
        n_components: int | None,
        random_state: Seed,
        memory: MemoryParameter,
    ) -> _KernelBags:
        config, bags = self.config, [X[index] for index in support]

        def fit(cache: BagCache) -> _KernelBags:
            embeddings = embed_training_bags(config, bags, n_components, random_state)
            mmds = embeddings.compute_training_mmds(config.n_jobs, config.verbose)
            return _KernelBags(mmds, embeddings, cache)

        # The exact MMD does not depend on random_state.
        key = (self.name,) if n_components is None else (self.name, n_components, random_state)
        return fit_cached(fit, bags, config, key, memory)


class PrecomputedMethod(BagMethod[FloatArray]):
    """Reads the squared MMDs from ``X``, for ``path_kernel="precomputed"``."""

    name = METHOD_NAME

    @override
    def fit_bags(
        self,
        X: FloatArray,
        support: IntArray,
        n_components: int | None,
        random_state: Seed,
        memory: MemoryParameter,
    ) -> _PrecomputedBags:
        return _PrecomputedBags(X[np.ix_(support, support)], support)
