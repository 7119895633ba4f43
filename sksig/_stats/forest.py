"""Extremely randomised trees, with held-out predictions, and their weight beside another model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import sklearn
from sklearn.tree import ExtraTreeRegressor

from .._parallel import iterate_tasks
from .._typing import FloatArray, FloatingArray, IntArray
from .folds import Folds, make_stratified_splits

_N_TREES, _N_FOLDS, _TREES_PER_FOLD = 100, 5, 12
_MAX_FEATURE_FRACTION = 0.05
#: It bounds the size of a fitted forest.
_MAX_LEAVES = 512
_N_VOTES = 200


def _fit_tree(
    features: FloatingArray, targets: FloatArray, task: tuple[FloatArray, int]
) -> ExtraTreeRegressor:
    weights, seed = task
    n_features = features.shape[1]
    tree = ExtraTreeRegressor(
        max_features=int(max(_MAX_FEATURE_FRACTION * n_features, np.sqrt(n_features))),
        min_samples_leaf=1 + len(features) // _MAX_LEAVES,
        random_state=seed,
    )
    with sklearn.config_context(skip_parameter_validation=True):
        return tree.fit(features, targets, weights, check_input=False)


@dataclass(frozen=True)
class Forest:
    """Regression trees on float32 features. Classes are fitted as indicator columns."""

    trees: tuple[ExtraTreeRegressor, ...]

    @classmethod
    def fit(
        cls,
        features: FloatingArray,
        targets: FloatArray,
        weights: FloatArray,
        seed: int,
        n_jobs: int | None,
        n_trees: int = _N_TREES,
    ) -> Self:
        """Fit the rows whose weight is not zero."""
        seeds = np.random.default_rng(seed).integers(2**31 - 1, size=n_trees).tolist()
        tasks = [(weights, tree_seed) for tree_seed in seeds]
        shared = (np.asfortranarray(features), targets)
        return cls(tuple(iterate_tasks(_fit_tree, tasks, shared=shared, n_jobs=n_jobs)))

    def predict(self, features: FloatingArray) -> FloatArray:
        features = np.ascontiguousarray(features)
        leaf_means = (
            tree.tree_.predict(features).reshape(len(features), -1) for tree in self.trees
        )
        return sum(leaf_means, np.zeros(())) / len(self.trees)


def predict_held_out_by_forest(
    features: FloatingArray,
    targets: FloatArray,
    weights: FloatArray,
    folds: Folds | None,
    seed: int,
    n_jobs: int | None,
) -> FloatArray:
    """Predict each row by a small forest that has seen no row that it depends on."""
    held_out = np.tile(np.average(targets, axis=0, weights=weights), (len(targets), 1))
    splits = folds.merge_adjacent(_N_FOLDS) if folds else make_stratified_splits(targets, _N_FOLDS)
    for index, fold in enumerate(splits):
        fold_weights = weights.copy()
        fold_weights[fold.excluded] = 0.0
        if fold_weights.any():
            forest = Forest.fit(
                features, targets, fold_weights, seed + index + 1, n_jobs, _TREES_PER_FOLD
            )
            held_out[fold.test] = forest.predict(features[fold.test])
    return held_out


def fit_stacking_weight(
    first: FloatArray, second: FloatArray, targets: FloatArray, weights: FloatArray, units: IntArray
) -> float:
    """Return the weight of the held-out predictions ``second`` in their mean with ``first``.

    It is the mean least-squares weight, in [0, 1], over Bayesian bootstraps of the ``units``.
    """
    differences = second - first
    products, squares = (
        np.bincount(units, weights * (differences * other).sum(axis=1))
        for other in (targets - first, differences)
    )
    resamples = np.random.default_rng(0).exponential(size=(_N_VOTES, len(products)))
    return float(np.clip(resamples @ products / (resamples @ squares + 1e-300), 0, 1).mean())
