"""Kernel ridge regression from bags of paths."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array

from .._cross_validation import CrossValidator, choose_folds
from .._input import PairedScoreMixin, align_by_id, read_target, read_weights
from .._paths import Paths, UniqueSamples, compute_offsets
from .._stats.ridge import Ridge, centre_gram
from .._stats.scaling import fit_standardisation
from .._stats.serial_dependence import compute_gram_features
from .._typing import Collection, FloatArray, Seed
from .._validation import atomic_fit, check_auto_or_positive, check_flag
from ..kernels import SignatureKernel
from ._bag_estimator import BagEstimator, BagInput
from ._cache import MemoryParameter, compute_bag_digest
from ._config import DEFAULT_RIDGE, PathKernelParameter
from ._interfaces import RegressionData

#: The approximate number of hyperparameters that are tuned on the held-out error.
_N_TUNED_PARAMETERS = 5


def _convert_to_paths(data: BagInput) -> Paths:
    """Return a path for each bag, in which to look for overlap and serial dependence.

    It is the bag's paths end to end, or else one point whose distances are the precomputed MMDs.
    """
    if isinstance(data, np.ndarray):
        coordinates = compute_gram_features(centre_gram(-data / 2))[:, ::-1]
        return Paths.from_array(coordinates[:, None] if coordinates.size else data[:, None, :1])
    points = np.concatenate([bag.points for bag in data])
    return Paths(points, compute_offsets([len(bag.points) for bag in data]))


def _compute_std_factors(
    ridges: list[Ridge], targets: FloatArray, weights: FloatArray, unique: UniqueSamples
) -> FloatArray:
    """Return the factor that calibrates each standardised target's predictive deviation."""
    ridge_targets = np.hsplit(targets[unique.used], len(ridges))
    factors = [
        ridge.compute_std_factors(columns, weights[unique.used], unique.groups)
        for ridge, columns in zip(ridges, ridge_targets, strict=True)
    ]
    # Tuning biases the held-out error downward, so correct for the degrees of freedom.
    n_bags = len(unique.support)
    return (max(n_bags - _N_TUNED_PARAMETERS, 1) / n_bags) ** -0.5 * np.concatenate(factors)


class DistributionKernelRidge(PairedScoreMixin, MultiOutputMixin, RegressorMixin, BagEstimator):
    """Predict numbers from bags of paths, by ridge regression on a kernel of their MMD.

    With the features method, a bag is the mean of its paths' features, and each target selects the
    feature groups and orders that lower its held-out error. The cost is linear in the number
    of paths. The kernel method is the estimator of Salvi et al., on the kernel of
    :class:`HigherOrderMMDKernel`. The intercept is not penalised. Read more in
    :ref:`distributions`.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        The ridge penalty of the regression. "auto" minimises the held-out error.
    order : int, default=2
        The highest order that is used. With the kernel method, the order of the MMD.
    method : {"auto", "features", "kernel"}, default="auto"
        The :ref:`algorithm <mmd-method>`. "auto" is "kernel" if `path_kernel` is set, and otherwise
        "features".
    cv : "auto", int or scikit-learn splitter, default="auto"
        How bags are held out for tuning. "auto" holds out whole `groups` if `fit` gets them, else
        purged blocks if the bags overlap or are serially dependent, else one bag at a time.
    ridge : float, default=1e-3
        Regularises the conditional embeddings from order 2, as ``K + n_paths * ridge * I``.
    sigma : "auto" or float, default="auto"
        The bandwidth. "auto" learns it, with no further PDE solves. With the features method, its
        unit is the typical distance between the training bags.
    path_kernel : :ref:`kernel <path-kernel>`, scikit-learn kernel or "precomputed", default=None
        The kernel of the kernel method, fitted on the pooled training paths. None means
        ``SignatureKernel()``. It must be None with ``method="features"``.
        At order 1, a kernel from :mod:`sklearn.gaussian_process.kernels` compares flattened paths.
        With "precomputed", `X` is a matrix of squared MMDs to the training bags.
    lifted_kernel : SignatureKernel, default=None
        The kernel on predictive paths, from order 2. None means the settings of `path_kernel`.
    n_components : int, default=None
        The number of landmark paths at each order, which make the cost linear in the number of
        paths. None means 32 with the features method, and is exact with the kernel method.
    random_state : int, RandomState or None, default=None
        Fixes the draw of features and landmarks. With None, the features method uses seed 0.
    memory : str, path or joblib.Memory, default=None
        Where to cache the work on the bags, so that a search over the other parameters reuses them.
    backend : {"auto", "cpu", "keops", "cuda"}, default=None
        Where the work is done. None leaves it to the kernels.
    n_jobs : int, default=None
        Number of threads. None leaves it to `path_kernel`.
    verbose : int, default=0
        Show progress bars if positive.

    Attributes
    ----------
    method_ : {"features", "kernel"}
        The algorithm in use.
    alpha_ : float or ndarray of shape (n_targets,)
        The penalty in use. With the features method, each target has its own.
    sigma_ : float or ndarray of shape (n_targets,)
        The bandwidth in use. With the features method, that of the Gaussian with the largest
        weight, or infinity for a linear fit.
    views_ : list of (name, weight), or such a list for each target
        The selected feature groups and their fractions of the kernel. Features method only.
    loo_error_ : float
        The weighted mean squared error under `cv_`. It can compare kernels without a search.
    cv_ : scikit-learn splitter
        The folds that were used for tuning.
    support_ : ndarray of shape (n_support,)
        The training bags in use. Duplicates are merged, and bags of weight zero are dropped.
    dual_coef_ : ndarray of shape (n_support,) or (n_support, n_targets)
        Their coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        The constant term.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of columns seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    HigherOrderMMDKernel : The kernel alone, for other estimators.

    References
    ----------
    Salvi, Lemercier, Liu, Horvath, Damoulas and Lyons (2021), "Higher Order Kernel Mean
    Embeddings to Capture Filtrations of Stochastic Processes".

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import DistributionKernelRidge
    >>> rng = np.random.default_rng(0)
    >>> drift = rng.uniform(-1, 1, 50)
    >>> bags = [rng.normal(mean, size=(20, 6, 1)).cumsum(axis=1) for mean in drift]
    >>> model = DistributionKernelRidge().fit(bags[:30], drift[:30])
    >>> model.score(bags[30:], drift[30:]) > 0.9
    True
    >>> predicted, std = model.predict(bags[30:], return_std=True)
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        order: int = 2,
        method: str = "auto",
        cv: CrossValidator = "auto",
        ridge: float = DEFAULT_RIDGE,
        sigma: float | str = "auto",
        path_kernel: PathKernelParameter | str = None,
        lifted_kernel: SignatureKernel | None = None,
        n_components: int | None = None,
        random_state: Seed = None,
        memory: MemoryParameter = None,
        backend: str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.cv = cv
        super().__init__(
            order,
            method=method,
            ridge=ridge,
            sigma=sigma,
            path_kernel=path_kernel,
            lifted_kernel=lifted_kernel,
            n_components=n_components,
            random_state=random_state,
            memory=memory,
            backend=backend,
            n_jobs=n_jobs,
            verbose=verbose,
        )

    @atomic_fit
    def fit(
        self,
        X: Collection,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the regression.

        Parameters
        ----------
        X : bags
            The training bags, in any :ref:`form <data>`.
        y : array-like of shape (n_bags,) or (n_bags, n_targets)
            The targets.
        sample_weight : array-like of shape (n_bags,), default=None
            A weight of 2 is the same as giving a bag twice.
        groups : array-like of shape (n_bags,), default=None
            The subject or recording of each bag. Bags of one group never validate each other.

        Returns
        -------
        self
            The fitted regressor.
        """
        alpha = check_auto_or_positive(self.alpha, "alpha")
        sigma = check_auto_or_positive(self.sigma, "sigma")
        data = self._read_input(X, reset=True)
        y = read_target(y, data, self)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        targets, weights = np.reshape(y, (len(data), -1)), read_weights(sample_weight, data)
        digests = [compute_bag_digest(bag) for bag in data]
        unique = UniqueSamples.from_digests(digests, targets, weights)

        # Each target counts equally, whatever its scale.
        offsets, factors = fit_standardisation(unique.targets, robust=False)
        self._target_shape, self._target_offsets = np.shape(y)[1:], offsets
        self._target_scales = 1 / np.where(factors, factors, np.inf)

        self.support_ = unique.support
        scaled = unique._replace(targets=(unique.targets - offsets) * factors)
        if groups is not None:
            groups = align_by_id(groups, data, "groups")
        folds, self.cv_ = choose_folds(self.cv, groups, _convert_to_paths(data), y, scaled, False)
        self._regression = self._fit_bags(data, unique.support).fit_regression(
            RegressionData(scaled.targets, unique.weights, folds), alpha, sigma
        )
        self._std_factors = _compute_std_factors(
            self._regression.get_ridges(), (targets - offsets) * factors, weights, unique
        )
        self._store_hyperparameters()
        self._store_solution()
        return self

    def _reshape_like_target(self, values: ArrayLike) -> FloatArray:
        """Drop the last axis, that of the targets, if ``y`` was one-dimensional."""
        return np.reshape(values, np.shape(values)[:-1] + self._target_shape)[()]

    def _store_hyperparameters(self) -> None:
        alpha, sigma, feature_groups = self._regression.get_hyperparameters()
        self.alpha_ = self._reshape_like_target(alpha) if isinstance(alpha, list) else alpha
        self.sigma_ = self._reshape_like_target(sigma) if isinstance(sigma, list) else sigma
        if feature_groups is not None:
            self.views_ = feature_groups if self._target_shape else feature_groups[0]

    def _store_solution(self) -> None:
        """Store the coefficients and the error on the original scale of ``y``."""
        ridges, scales = self._regression.get_ridges(), self._target_scales
        coefficients = np.hstack([ridge.coefficients for ridge in ridges])
        intercepts = np.hstack([ridge.intercept for ridge in ridges])
        errors = np.hstack([ridge.error for ridge in ridges])
        self.dual_coef_ = self._reshape_like_target(coefficients * scales)
        self.intercept_ = self._reshape_like_target(intercepts * scales + self._target_offsets)
        self.loo_error_ = float(np.mean(errors * scales**2))

    def predict(
        self, X: Collection, return_std: bool = False
    ) -> FloatArray | tuple[FloatArray, FloatArray]:
        """Predict the targets of bags.

        Parameters
        ----------
        X : bags
            Bags whose paths have the training paths' channels.
        return_std : bool, default=False
            Also return the standard deviation of each prediction's error.

        Returns
        -------
        y : ndarray of shape (n_bags,) or (n_bags, n_targets)
            The predictions.
        std : ndarray of the same shape
            If `return_std`. It matches the held-out errors, and is larger for a bag unlike
            the training bags.
        """
        return_std = check_flag(return_std, "return_std")
        data = self._read_input(X, reset=False)
        std_factors = self._std_factors if return_std else None
        means, stds = self._regression.predict(data, std_factors, self._get_job_options())
        predictions = self._reshape_like_target(means * self._target_scales + self._target_offsets)
        if stds is None:
            return predictions
        return predictions, self._reshape_like_target(stds * self._target_scales)
