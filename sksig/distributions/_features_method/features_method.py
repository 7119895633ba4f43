"""The features method's implementation of the interfaces. A bag is known by its mean features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import override

import numpy as np
from sklearn.utils import check_random_state

from ..._paths import Paths
from ..._stats.ridge import Ridge
from ..._typing import FloatArray, IntArray, Seed
from .._cache import BagCache, MemoryParameter, fit_cached
from .._interfaces import (
    BagRegression,
    FittedBags,
    Hyperparameters,
    JobOptions,
    MMDMethod,
    Prediction,
    RegressionData,
)
from .._permutation import PermutationOptions
from .._result import MMDTestResult
from .._samples import count_paths
from .bag_means import BagMeans
from .fused_permutation import METHOD_NAME, run_fused_test
from .group_kernels import create_group_kernels
from .group_ridge import GroupRidge
from .path_features import DEFAULT_LANDMARKS


@dataclass(frozen=True)
class _FeatureBags(FittedBags[Sequence[Paths]]):
    training: BagMeans
    cache: BagCache

    def compute_means(self, bags: Sequence[Paths], jobs: JobOptions) -> FloatArray:
        compute = partial(self.training.compute_means, n_jobs=jobs.n_jobs, verbose=jobs.verbose)
        return self.cache.get_or_compute(bags, self.training.means, compute, jobs.memory)

    @override
    def compute_training_distances(self) -> FloatArray:
        return self.training.compute_squared_distances(self.training.means)

    @override
    def compute_distances(self, X: Sequence[Paths], jobs: JobOptions) -> FloatArray:
        return self.training.compute_squared_distances(self.compute_means(X, jobs))

    @override
    def fit_regression(
        self, data: RegressionData, alpha: float | None, sigma: float | None
    ) -> "_FeatureRegression":
        candidates = create_group_kernels(self.training, sigma)
        models = [
            GroupRidge.fit(
                candidates, self.training.bag_sizes, data._replace(targets=target), alpha
            )
            for target in np.hsplit(data.targets, data.targets.shape[1])
        ]
        return _FeatureRegression(self, models, sigma)


@dataclass(frozen=True)
class _FeatureRegression(BagRegression[Sequence[Paths]]):
    """One model for each target."""

    bags: _FeatureBags
    models: list[GroupRidge]
    fixed_sigma: float | None

    @override
    def get_ridges(self) -> list[Ridge]:
        return [model.ridge for model in self.models]

    @override
    def get_hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(
            alpha=[model.ridge.alpha for model in self.models],
            sigma=self.fixed_sigma or [model.get_dominant_bandwidth() for model in self.models],
            feature_groups=[model.get_group_weights() for model in self.models],
        )

    @override
    def predict(
        self, X: Sequence[Paths], std_factors: FloatArray | None, jobs: JobOptions
    ) -> Prediction:
        means, bag_sizes = self.bags.compute_means(X, jobs), count_paths(X)
        if std_factors is None:
            predictions = [model.predict(means, bag_sizes) for model in self.models]
            return Prediction(np.transpose(predictions), None)
        results = [
            model.predict_with_variances(means, bag_sizes, std_factor)
            for model, std_factor in zip(self.models, std_factors, strict=True)
        ]
        predicted, variances = np.transpose(results, (1, 2, 0))
        # The training bags are uninformative about a bag that differs from them in a new direction.
        novelty = self.bags.training.compute_novelty(means, bag_sizes)
        return Prediction(predicted, np.sqrt(variances + novelty[:, None]))


class FeaturesMethod(MMDMethod):
    """Needs no tuning, and its cost is linear in the number of paths."""

    name = METHOD_NAME

    @override
    def get_default_n_permutations(self) -> int:
        return 999

    @override
    def run_test(self, pooled: Paths, n_x: int, options: PermutationOptions) -> MMDTestResult:
        return run_fused_test(pooled, n_x, self.config, options)

    @override
    def fit_bags(
        self,
        X: Sequence[Paths],
        support: IntArray,
        n_components: int | None,
        random_state: Seed,
        memory: MemoryParameter,
    ) -> _FeatureBags:
        bags, n_landmarks = [X[index] for index in support], n_components or DEFAULT_LANDMARKS
        seed = 0
        if random_state is not None:
            seed = int(check_random_state(random_state).randint(2**31 - 1))

        def fit(cache: BagCache) -> _FeatureBags:
            return _FeatureBags(BagMeans.fit(bags, self.config, n_landmarks, seed), cache)

        return fit_cached(fit, bags, self.config, (self.name, n_landmarks, seed), memory)
