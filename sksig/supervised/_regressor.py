"""The regressor from paths."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from .._cross_validation import CrossValidator, choose_folds
from .._input import PairedScoreMixin, read_target, read_weights, validate_paths
from .._limits import check_memory
from .._paths import merge_duplicate_paths
from .._stats.scaling import fit_standardisation
from .._typing import Collection, Seed
from .._validation import atomic_fit, check_flag
from ._base import MultiscaleEstimator


class SignatureRegressor(MultiOutputMixin, PairedScoreMixin, RegressorMixin, MultiscaleEstimator):
    """Predict numbers from paths, with error bars and nothing to tune.

    The model is that of :class:`SignatureClassifier`. Read more in :ref:`supervised`.

    Parameters
    ----------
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
    SignatureClassifier : The same model for classes.
    DistributionKernelRidge : Regression from bags of paths.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import SignatureRegressor
    >>> rng = np.random.default_rng(0)
    >>> volatility = rng.uniform(1, 3, 100)
    >>> X = rng.normal(0, volatility[:, None], (100, 200)).cumsum(axis=1)
    >>> model = SignatureRegressor().fit(X[:80], volatility[:80])
    >>> mean, std = model.predict(X[80:], return_std=True)
    >>> bool(np.mean(np.abs(mean - volatility[80:]) < 2 * std) > 0.8), bool(std.max() < 0.3)
    (True, True)
    """

    def __init__(
        self,
        *,
        cv: CrossValidator = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(
        self,
        X: Collection,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the regression.

        Parameters
        ----------
        X : paths
            The training paths, in any :ref:`form <data>`.
        y : array-like of shape (n_paths,) or (n_paths, n_targets)
            The targets. Several share the feature groups' weights and the penalty.
        sample_weight : array-like of shape (n_paths,), default=None
            A weight of 2 is the same as giving a path twice.
        groups : array-like of shape (n_paths,), default=None
            The subject or recording of each path. Paths of one group never validate each other.

        Returns
        -------
        self
            The fitted regressor.
        """
        paths = validate_paths(self, X, reset=True)
        y = check_array(
            read_target(y, paths, self), ensure_2d=False, dtype=np.float64, input_name="y"
        )
        targets, weights = y.reshape(len(y), -1), read_weights(sample_weight, paths)
        check_memory(
            8.0 * targets.shape[1] * (12 * len(targets) + 4096),
            f"Fitting {targets.shape[1]:,} targets",
            "Fit them in batches, or fit their principal components.",
        )
        merged = merge_duplicate_paths(paths, targets, weights)
        offset, factor = fit_standardisation(merged.targets)
        factor[factor == 0] = 1.0
        scaled = merged._replace(targets=(merged.targets - offset) * factor)
        folds, self.cv_ = choose_folds(self.cv, groups, paths, y, scaled, False)
        ridge = self._fit_ensemble(paths, scaled, folds)
        observed = (targets[merged.used] - offset) * factor
        self._std_factors = ridge.compute_std_factors(observed, weights[merged.used], merged.groups)
        self._prior_variances = scaled.targets.var(axis=0)
        self._offset, self._factor, self._shape = offset, factor, (-1, *y.shape[1:])
        return self

    def predict(self, X: Collection, return_std: bool = False) -> Any:
        """Predict the targets.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.
        return_std : bool, default=False
            Also return the standard deviation of each prediction's error, noise included.

        Returns
        -------
        mean : ndarray of shape (n_paths,) or (n_paths, n_targets)
            The predictions.
        std : ndarray of the same shape
            Only with `return_std`.
        """
        predictions = self._predict_scaled(X, check_flag(return_std, "return_std"))
        mean = (predictions.means / self._factor + self._offset).reshape(self._shape)
        if not return_std:
            return mean
        variances = np.outer(predictions.variances, self._std_factors**2)
        variances += np.outer(1 - predictions.reliabilities, self._prior_variances)
        variances += predictions.extrapolation_errors**2
        return mean, (np.sqrt(variances) / self._factor).reshape(self._shape)
