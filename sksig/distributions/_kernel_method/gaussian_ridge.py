"""Ridge regression on a Gaussian kernel of the MMD between bags."""

from dataclasses import dataclass
from typing import Self, override

import numpy as np

from ..._stats.ridge import Ridge, find_first_minimum
from ..._typing import FloatArray
from .._gaussian import compute_gaussian_gram, compute_median_distance
from .._interfaces import (
    BagRegression,
    FittedBags,
    Hyperparameters,
    JobOptions,
    Prediction,
    RegressionData,
)

_SIGMA_FACTORS = 2.0 ** np.arange(-1.5, 4.1, 0.5)  # times the median MMD
#: Each candidate bandwidth costs an eigendecomposition, so larger problems tune on a subsample.
_MAX_TUNING_BAGS = 1000


def _tune_sigma(squared_mmds: FloatArray, data: RegressionData, alpha: float | None) -> float:
    """Return the bandwidth with the lowest held-out error."""
    indices, data = data.subsample(_MAX_TUNING_BAGS)
    squared_mmds = squared_mmds[np.ix_(indices, indices)]
    sigmas = _SIGMA_FACTORS * compute_median_distance(squared_mmds)
    grams = (compute_gaussian_gram(squared_mmds, sigma) for sigma in sigmas)
    errors = [data.fit_ridge(gram, alpha).error.sum() for gram in grams]
    return float(sigmas[find_first_minimum(np.array(errors))])


@dataclass(frozen=True)
class GaussianRegression[Input](BagRegression[Input]):
    """One ridge and one bandwidth for all targets."""

    bags: FittedBags[Input]
    ridge: Ridge
    sigma: float

    @classmethod
    def fit(
        cls,
        bags: FittedBags[Input],
        data: RegressionData,
        alpha: float | None,
        sigma: float | None,
    ) -> Self:
        squared_mmds = bags.compute_training_distances()
        if sigma is None:
            sigma = _tune_sigma(squared_mmds, data, alpha)
        gram = compute_gaussian_gram(squared_mmds, sigma)
        return cls(bags, data.fit_ridge(gram, alpha), sigma)

    @override
    def get_ridges(self) -> list[Ridge]:
        return [self.ridge]

    @override
    def get_hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(self.ridge.alpha, self.sigma, feature_groups=None)

    @override
    def predict(self, X: Input, std_factors: FloatArray | None, jobs: JobOptions) -> Prediction:
        gram = compute_gaussian_gram(self.bags.compute_distances(X, jobs), self.sigma)
        means = self.ridge.predict(gram)
        if std_factors is None:
            return Prediction(means, None)
        return Prediction(means, np.outer(np.sqrt(self.ridge.predict_variances(gram)), std_factors))
