"""The package's one ridge regression: weighted, with a free intercept, tuned on held-out rows.

It is also the mean of a Gaussian process, which gives it error bars. All arrays of targets are 2-D.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._parallel import iterate_row_blocks, limit_blas_threads
from .._typing import FloatArray, FloatingArray, IntArray
from .folds import Fold, Folds
from .ridge_path import HeldOutPredictor, RidgePath
from .subsampling import compute_stratified_order, subsample_indices

#: The penalties that are tried, as multiples of the mean weight times the kernel's variance.
_PENALTIES = 10.0 ** np.arange(-6.0, 2.1, 0.5)
#: Dependent rows repeat their evidence, which takes a larger penalty to shrink.
_FOLD_PENALTIES = 10.0 ** np.arange(-5.0, 4.1, 0.5)
#: On features, the rows that are left out one at a time, and the rows of all the folds together.
_MAX_LEAVE_ONE_OUT_ROWS, _MAX_FOLD_ROWS = 2048, 6144
#: A fold that excludes more rows than this, or a third of all rows, is cheaper to refit.
_MAX_DELETED_ROWS = 1500


@dataclass(frozen=True)
class Ridge:
    """A fitted ridge. Its inputs are kernel values with the training rows, or else features."""

    alpha: float
    coefficients: FloatArray
    intercept: FloatArray
    #: The sorted rows that were held out: all of them, or a sample. The next two follow them.
    rows: IntArray
    held_out: FloatArray  # predictions
    held_out_variances: FloatArray  # as from ``predict_variances``
    error: FloatArray  # each target's weighted mean squared held-out error
    _path: RidgePath | None

    def predict(self, inputs: FloatingArray) -> FloatArray:
        return inputs @ self.coefficients + self.intercept

    def drop_variances(self) -> Self:
        """Drop the square matrix that only ``predict_variances`` needs."""
        return replace(self, _path=None)

    def predict_variances(
        self, inputs: FloatingArray, diagonal: FloatArray | float = 1.0
    ) -> FloatArray:
        """Return new targets' variances, on the kernel's scale. ``diagonal`` is ``k(x, x)``."""
        assert self._path is not None
        projection = self._path.project_inputs(inputs, diagonal)
        return projection.compute_variances(np.array([self.alpha]))[0]

    def compute_std_factors(
        self, targets: FloatArray, weights: FloatArray, rows: IntArray
    ) -> FloatArray:
        """Return each target's standard deviation over the root of ``predict_variances``.

        It gives unit variance to the held-out errors of observations of the given training rows.
        """
        kept = np.isin(rows, self.rows)
        indices = np.searchsorted(self.rows, rows[kept])
        squares = np.square(targets[kept] - self.held_out[indices])
        squares /= self.held_out_variances[indices, None]
        return np.sqrt(np.average(squares, axis=0, weights=weights[kept]))


class _Validation(NamedTuple):
    """The predictor of each test set."""

    test_sets: Sequence[IntArray]
    predictors: Sequence[HeldOutPredictor]

    def get_rows(self) -> IntArray:
        return np.sort(np.concatenate(self.test_sets))

    def predict(self, alphas: FloatArray) -> tuple[FloatArray, FloatArray]:
        order = np.argsort(np.concatenate(self.test_sets))
        parts = zip(*(predict_rows(alphas) for predict_rows in self.predictors), strict=True)
        predictions, variances = (np.concatenate(part, axis=1)[:, order] for part in parts)
        return predictions, variances


def centre_gram(gram: FloatArray) -> FloatArray:
    """Return the Gram of the same points with their mean at the origin."""
    gram = gram - gram.mean(axis=0)
    return gram - gram.mean(axis=1, keepdims=True)


def find_first_minimum(losses: FloatArray) -> int:
    """Return the index of the first minimum. Rounding must not break a tie."""
    return int(np.argmax(losses <= losses.min() * (1 + 1e-5)))


def _list_penalties(path: RidgePath, has_folds: bool) -> FloatArray:
    variance = path.eigenvalues.sum() / len(path.weights) or 1.0
    return np.maximum((_FOLD_PENALTIES if has_folds else _PENALTIES) * variance, path.min_alpha)


def _tune_penalty(
    path: RidgePath, validation: _Validation, targets: FloatArray, alphas: FloatArray
) -> Ridge:
    rows = validation.get_rows()
    errors: list[FloatArray] = []
    for batch in iterate_row_blocks(len(alphas), len(path.eigenvalues) * targets.shape[1]):
        squares = np.square(validation.predict(alphas[batch])[0] - targets[rows])
        errors.extend(np.average(squares, axis=1, weights=path.weights[rows]))
    best = find_first_minimum(np.sum(errors, axis=1))
    (held_out,), (variances,) = validation.predict(alphas[[best]])
    alpha = float(alphas[best])
    return Ridge(alpha, *path.solve(alpha), rows, held_out, variances, errors[best], path)


def _needs_refit(fold: Fold, n_rows: int) -> bool:
    return len(fold.excluded) > min(n_rows / 3, _MAX_DELETED_ROWS)


def _validate_on_gram(
    path: RidgePath, gram: FloatArray, targets: FloatArray, splits: Sequence[Fold] | None
) -> _Validation:
    if splits is None:
        rows = np.arange(len(gram))
        return _Validation([rows], [path.make_deletion_predictor(rows, targets)])

    def make_predictor(fold: Fold) -> HeldOutPredictor:
        if not _needs_refit(fold, len(gram)):
            return path.make_deletion_predictor(fold.excluded, targets, fold)
        train = fold.get_training_rows(len(gram))
        refit = RidgePath.from_gram(gram[np.ix_(train, train)], targets[train], path.weights[train])
        return refit.make_test_predictor(gram[np.ix_(fold.test, train)], gram[fold.test, fold.test])

    return _Validation([fold.test for fold in splits], [make_predictor(fold) for fold in splits])


def predict_held_out(
    gram: FloatArray, targets: FloatArray, weights: FloatArray, splits: Sequence[Fold] | None
) -> tuple[FloatArray, FloatArray]:
    """Return the predictions ``[penalty, tested row, target]``, and the penalties."""
    path = RidgePath.from_gram(gram, targets, weights)
    alphas = _list_penalties(path, splits is not None)
    return _validate_on_gram(path, gram, targets, splits).predict(alphas)[0], alphas


@limit_blas_threads()
def fit_on_gram(
    gram: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    alpha: float | None = None,
    folds: Folds | None = None,
) -> Ridge:
    """Fit kernel ridge regression. The targets share a penalty, so give them similar scales."""
    path = RidgePath.from_gram(gram, targets, weights)
    alphas = np.array([alpha]) if alpha else _list_penalties(path, folds is not None)
    validation = _validate_on_gram(path, gram, targets, folds.splits if folds else None)
    return _tune_penalty(path, validation, targets, alphas)


def compute_cross_products(
    features: FloatingArray, targets: FloatArray, weights: FloatArray
) -> tuple[FloatingArray, FloatArray]:
    """Return a batch's part in :func:`fit_on_features`. The features should be nearly centred."""
    root = np.sqrt(weights)[:, None]
    weighted = features * root.astype(features.dtype)
    with_constant = np.column_stack([targets, np.ones(len(root))])
    return weighted.T @ weighted, weighted.T @ (root * with_constant)


def _sample_folds(folds: Folds) -> Iterator[Fold]:
    """Yield evenly spaced folds that cost about ``_MAX_FOLD_ROWS`` rows of features together."""
    n_rows = 0
    for index in compute_stratified_order(len(folds.splits)):
        test, excluded = folds.splits[index]
        yield Fold(test[subsample_indices(len(test), _MAX_DELETED_ROWS)], excluded)
        if (n_rows := n_rows + min(len(excluded), _MAX_DELETED_ROWS)) >= _MAX_FOLD_ROWS:
            return


@limit_blas_threads()
def fit_on_features(
    iterate_cross_products: Callable[[IntArray], Iterable[tuple[FloatingArray, FloatArray]]],
    compute_features: Callable[[IntArray], FloatingArray],
    targets: FloatArray,
    weights: FloatArray,
    folds: Folds | None = None,
) -> Ridge:
    """Fit without holding all the features, and tune on a sample of the rows or of the folds.

    Both functions take row indices. The first yields :func:`compute_cross_products` by batch.
    """
    n_rows = len(targets)

    def decompose_rows(rows: IntArray) -> RidgePath:
        batches = iter(iterate_cross_products(rows))
        scatter, cross = (part.astype(np.float64) for part in next(batches))
        for squares, products in batches:
            scatter += squares
            cross += products
        return RidgePath.from_cross_products(scatter, cross, targets[rows], weights[rows])

    def make_predictor(fold: Fold) -> HeldOutPredictor:
        if _needs_refit(fold, n_rows):
            refit = decompose_rows(fold.get_training_rows(n_rows))
            return refit.make_test_predictor(compute_features(fold.test))
        features = compute_features(fold.excluded)
        return path.make_deletion_predictor(fold.excluded, targets, fold, features)

    path = decompose_rows(np.arange(n_rows))
    if folds is None:
        rows = subsample_indices(n_rows, _MAX_LEAVE_ONE_OUT_ROWS)
        predictor = path.make_deletion_predictor(rows, targets, None, compute_features(rows))
        validation = _Validation([rows], [predictor])
    else:
        splits = list(_sample_folds(folds))
        validation = _Validation([fold.test for fold in splits], list(map(make_predictor, splits)))
    return _tune_penalty(path, validation, targets, _list_penalties(path, folds is not None))
