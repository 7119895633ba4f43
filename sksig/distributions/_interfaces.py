"""The interfaces between the public entry points and the algorithms that ``method`` selects.

``Input`` is a sequence of bags, or a matrix of squared MMDs if ``path_kernel="precomputed"``.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .._paths import Paths
from .._stats.folds import Folds, subsample_rows
from .._stats.ridge import Ridge, fit_on_gram
from .._typing import FloatArray, IntArray, Seed
from ..kernels._multiscale import FeatureGroupWeight
from ._cache import MemoryParameter
from ._config import MMDConfig
from ._permutation import PermutationOptions
from ._result import MMDTestResult


class JobOptions(NamedTuple):
    """The parameters that change no result, and so may be set again after ``fit``."""

    n_jobs: int | None
    verbose: int
    memory: MemoryParameter


class Prediction(NamedTuple):
    """Standardised predictions, indexed ``[bag, target]``."""

    means: FloatArray
    stds: FloatArray | None


class Hyperparameters(NamedTuple):
    """What a regression selected. A float applies to all targets; a list has one item for each."""

    alpha: float | list[float]
    sigma: float | list[float]
    feature_groups: list[list[FeatureGroupWeight]] | None


class RegressionData(NamedTuple):
    """The standardised targets of distinct bags, indexed ``[bag, target]``, and how to tune."""

    targets: FloatArray
    weights: FloatArray
    folds: Folds | None  # None is leave-one-out

    def subsample(self, count: int) -> tuple[IntArray, "RegressionData"]:
        """Return the indices and the data of at most ``count`` bags."""
        # The bags are sorted by digest, so the first ones are a random sample.
        indices, folds = np.arange(min(len(self.targets), count)), None
        if self.folds is not None:
            indices, folds = subsample_rows(len(self.targets), count, self.folds)
        return indices, RegressionData(self.targets[indices], self.weights[indices], folds)

    def fit_ridge(self, gram: FloatArray, alpha: float | None) -> Ridge:
        return fit_on_gram(gram, self.targets, self.weights, alpha, self.folds)


class BagRegression[Input](ABC):
    """A fitted regression of standardised targets on bags."""

    @abstractmethod
    def get_ridges(self) -> list[Ridge]:
        """Return one ridge for all targets, or one for each."""

    @abstractmethod
    def get_hyperparameters(self) -> Hyperparameters:
        """Return the hyperparameters in use."""

    @abstractmethod
    def predict(self, X: Input, std_factors: FloatArray | None, jobs: JobOptions) -> Prediction:
        """Predict the targets, with standard deviations if each has its calibration factor."""


class FittedBags[Input](ABC):
    """The training bags, in the representation of one method."""

    @abstractmethod
    def compute_training_distances(self) -> FloatArray:
        """Return the squared distances between the training bags."""

    @abstractmethod
    def compute_distances(self, X: Input, jobs: JobOptions) -> FloatArray:
        """Return the squared distances from ``X`` to the training bags."""

    @abstractmethod
    def fit_regression(
        self, data: RegressionData, alpha: float | None, sigma: float | None
    ) -> BagRegression[Input]:
        """Regress the targets on the bags. A hyperparameter that is None is tuned."""


class BagMethod[Input](ABC):
    """An algorithm for the estimators on bags."""

    #: The value of ``method`` that selects it.
    name: ClassVar[str]

    @abstractmethod
    def fit_bags(
        self,
        X: Input,
        support: IntArray,
        n_components: int | None,
        random_state: Seed,
        memory: MemoryParameter,
    ) -> FittedBags[Input]:
        """Fit on the bags of ``X`` whose indices are in ``support``."""


@dataclass(frozen=True)
class MMDMethod(BagMethod[Sequence[Paths]]):
    """An algorithm that reads the paths, and so also provides the two-sample test."""

    config: MMDConfig

    @abstractmethod
    def get_default_n_permutations(self) -> int:
        """Return the value that ``n_permutations=None`` stands for."""

    @abstractmethod
    def run_test(self, pooled: Paths, n_x: int, options: PermutationOptions) -> MMDTestResult:
        """Test the first ``n_x`` paths against the rest."""
