"""The classifier of paths."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from .._cross_validation import CrossValidator, PurgedBlocks, choose_folds
from .._input import (
    PairedScoreMixin,
    encode_labels,
    is_nested_table,
    read_target,
    read_weights,
    validate_paths,
)
from .._limits import check_memory
from .._paths import merge_duplicate_paths
from .._stats.calibration import compute_skill_weight, fit_temperature
from .._stats.folds import Folds
from .._typing import BoolArray, Collection, FloatArray, Seed
from .._validation import atomic_fit
from ._base import MultiscaleEstimator


def _find_scored_rows(indicators: FloatArray, folds: Folds | None) -> BoolArray:
    """Return the rows whose class is left in training. The others say nothing of the model."""
    counts = indicators.sum(axis=0)
    scored_mask = indicators @ counts > 1.5
    for test, excluded in folds.splits if folds else ():
        scored_mask[test] = indicators[test] @ (counts - indicators[excluded].sum(axis=0)) > 0.5
    return scored_mask


class SignatureClassifier(PairedScoreMixin, ClassifierMixin, MultiscaleEstimator):
    """Classify paths, with nothing to tune.

    It looks at windows of many widths, weighs these feature groups by the labels, and fits a ridge
    beside a forest. All tuning uses held-out paths that do not depend on the training ones. Small
    jobs also use exact signature kernels. Large ones use features alone, at a cost linear in the
    number and the length of the paths. Read more in :ref:`supervised`.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weight of each class's paths. "balanced" gives every class the same total.
    cv : "auto", int or scikit-learn splitter, default="auto"
        How paths are held out for tuning. "auto" holds out whole `groups` if `fit` gets them, else
        purged blocks if the paths overlap or are serially dependent, else one path at a time.
    random_state : int, RandomState or None, default=0
        Fixes the draw of the windows that paths are matched against.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show progress bars if positive.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    views_ : list of (str, float)
        The `name` and `weight` of what the model uses, heaviest first. The weights add up to 1.
    alpha_ : float
        The ridge penalty in use.
    forest_weight_ : float
        The weight of the extremely randomised trees in a prediction. The ridge has the rest.
    cv_ : scikit-learn splitter
        The folds that were used for tuning.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of steps seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    SignatureRegressor : The same model for numbers.
    SignatureFeatures : Its features, for other models.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import SignatureClassifier
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(60) % 2
    >>> X = [rng.normal(0, 1 + label, rng.integers(50, 80)).cumsum() for label in y]
    >>> SignatureClassifier().fit(X[:40], y[:40]).score(X[40:], y[40:])
    1.0
    """

    def __init__(
        self,
        *,
        class_weight: dict[Any, float] | str | None = None,
        cv: CrossValidator = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.class_weight = class_weight
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(
        self,
        X: Collection,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : paths
            The training paths, in any :ref:`form <data>`.
        y : array-like of shape (n_paths,)
            Their classes.
        sample_weight : array-like of shape (n_paths,), default=None
            A weight of 2 is the same as giving a path twice.
        groups : array-like of shape (n_paths,), default=None
            The subject or recording of each path. Paths of one group never validate each other.

        Returns
        -------
        self
            The fitted classifier.
        """
        paths = validate_paths(self, X, reset=True)
        if is_nested_table(X):
            self.n_features_in_ = int(paths.lengths[0])
        self.classes_, codes = encode_labels(read_target(y, paths, self))
        weights = read_weights(sample_weight, paths)
        totals = self._compute_class_totals(self.classes_[codes], np.bincount(codes, weights))
        self._present = present = np.flatnonzero(totals)
        if len(present) < 2:
            raise ValueError("y needs two classes or more with some weight, but has one class.")
        check_memory(
            48.0 * len(codes) * len(present),
            f"Fitting {len(present):,} classes",
            "For numbers, use SignatureRegressor.",
        )
        indicators = (codes[:, None] == present).astype(np.float64)
        merged = merge_duplicate_paths(paths, indicators, weights * (totals[codes] > 0))

        # A ridge that nearly interpolates would ignore a class's weight. So each class is fitted
        # at the weight of its distinct paths, and its own weight enters as the prior.
        counts = merged.targets.sum(axis=0)
        masses = merged.targets * merged.weights[:, None]
        masses *= counts / masses.sum(axis=0)
        balanced_weights = masses.sum(axis=1)
        merged = merged._replace(
            targets=masses / balanced_weights[:, None], weights=balanced_weights
        )
        folds, self.cv_ = choose_folds(self.cv, groups, paths, self.classes_[codes], merged, True)
        scored_mask = _find_scored_rows(merged.targets, folds)
        ridge = self._fit_ensemble(paths, merged, folds, scored_mask)
        self._ensemble = self._ensemble.drop_variances()
        held_out = (
            ridge.held_out,
            merged.targets[ridge.rows],
            (balanced_weights * scored_mask)[ridge.rows],
        )
        self._inverse_temperature, offsets = fit_temperature(*held_out, counts / counts.sum())
        self._offsets, self._log_priors = offsets - np.log(counts), np.log(totals[present])
        if folds and isinstance(self.cv_, PurgedBlocks) and self.cv_.has_overlap:
            skill_weight = compute_skill_weight(*held_out, folds.get_fold_indices(ridge.rows))
            self._inverse_temperature *= skill_weight
            self._offsets *= skill_weight
        return self

    def _compute_class_totals(self, labels: Any, totals: Any) -> FloatArray:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return (totals > 0).astype(np.float64)
        factors = compute_class_weight(self.class_weight, classes=self.classes_, y=labels)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError(
                f"class_weight must be finite and not negative; got {self.class_weight}."
            )
        return totals * factors

    def _compute_logits(self, X: Collection) -> FloatArray:
        predictions = self._predict_scaled(X)
        log_likelihoods = self._inverse_temperature * predictions.means + self._offsets
        present_logits = self._log_priors + predictions.reliabilities[:, None] * log_likelihoods
        # A class that had no weight is as unlikely as a finite number can say.
        logits = np.repeat(
            present_logits.min(axis=1, keepdims=True) - 1e3, len(self.classes_), axis=1
        )
        logits[:, self._present] = present_logits
        return logits

    def decision_function(self, X: Collection) -> FloatArray:
        """Compute the log odds of the classes.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths,) or (n_paths, n_classes)
            For two classes, the log odds of the second. Otherwise log probabilities, up to a
            constant for each path.
        """
        logits = self._compute_logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Collection) -> FloatArray:
        """Compute calibrated probabilities.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths, n_classes)
            The probability of each of `classes_`.
        """
        return softmax(self._compute_logits(X), axis=1)

    def predict(self, X: Collection) -> Any:
        """Predict the likeliest class.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths,)
            The labels.
        """
        best = self._compute_logits(X).argmax(axis=1)
        return self.classes_[best]
