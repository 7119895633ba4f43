"""Explicit shapelet features, as a scikit-learn transformer."""

from dataclasses import dataclass, replace
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._features.feature_map import FeatureMap
from .._features.names import list_feature_names
from .._features.shapelets import FEATURES_PER_SEQUENCE
from .._features.window_specs import choose_window_specs
from .._input import PathTransformerMixin, validate_paths
from .._limits import check_memory
from .._parallel import count_workers
from .._paths import Paths, PathScaler, TimeGrid, select_training_paths
from .._stats.subsampling import subsample_indices
from .._typing import Collection, FloatArray, Seed
from .._validation import atomic_fit, check_integer, check_verbose
from ._base import BaseKernel
from ._protocol import FeatureKernel

_STANDARDISING_PATHS = 128


@dataclass(frozen=True)
class ShapeletKernel(FeatureKernel):
    """The mean product of explicit features."""

    feature_map: FeatureMap

    @property
    def tol(self) -> float:
        return 1e-9

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        return replace(self, feature_map=self.feature_map.with_n_jobs(n_jobs, verbose))

    def embed_paths(self, paths: Paths) -> FloatArray:
        features = self.feature_map.compute_features(paths, np.float64)
        features /= np.sqrt(len(self.feature_map))
        return features


class SignatureFeatures(PathTransformerMixin, BaseKernel):
    """Map paths to explicit features, at a cost linear in their number and their length.

    The features come from the feature groups of :class:`MultiscaleSignatureKernel`. Windows drawn
    from the training paths serve as *shapelets*. A feature tells how often a path matches a
    shapelet, how near and how far from it the path comes, or whether it matches several in order.
    They come standardised, for a linear model, clustering or outlier detection. Read more in
    :ref:`views`.

    Parameters
    ----------
    n_components : int, default=10000
        Number of features.
    random_state : int, RandomState or None, default=None
        Fixes the draw of shapelets.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    blocks_ : dict of str to slice
        The columns that come from each kind of window and pooling.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of steps seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    SignatureClassifier : Weighs these features by the labels, and tunes itself.
    SignatureNystroem : Features that approximate a kernel of your choice.

    Examples
    --------
    One of fifty walks is calmer than the rest.

    >>> import numpy as np
    >>> from sklearn.neighbors import LocalOutlierFactor
    >>> from sksig import SignatureFeatures
    >>> X = np.random.default_rng(0).normal(size=(50, 100)).cumsum(axis=1)
    >>> X[7] /= 3
    >>> features = SignatureFeatures(random_state=0).fit_transform(X)
    >>> int(LocalOutlierFactor().fit(features).negative_outlier_factor_.argmin())
    7
    """

    _kernel: ShapeletKernel

    def __init__(
        self,
        n_components: int = 10_000,
        *,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(self, X: Collection, y: Any = None) -> Self:
        """Draw the shapelets, and learn the scales of the data and of the features.

        Parameters
        ----------
        X : paths
            The training paths, in any :ref:`form <data>`.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._store_kernel(validate_paths(self, X, reset=True))
        feature_map = self._kernel.feature_map
        self.blocks_ = {block.name: block.columns for block in feature_map.blocks}
        self._n_features_out = len(feature_map)
        return self

    def transform(self, X: Collection) -> FloatArray:
        """Compute the features of `X`.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths, n_components)
            The features.
        """
        check_is_fitted(self)
        feature_map = self._kernel.feature_map.with_n_jobs(*self._get_job_options())
        return feature_map.compute_features(validate_paths(self, X, reset=False), np.float64)

    @override
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return names that say what each feature measures, and in which channels.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the column names seen in `fit`.

        Returns
        -------
        ndarray of str of shape (n_components,)
            Names such as "single values: min distance to shapelet 3a in HR".
        """
        super().get_feature_names_out(input_features)
        labels = self._channel_labels or range(self.n_channels_in_)
        return np.array(list_feature_names(self._kernel.feature_map, labels), dtype=object)

    def _check_parameters(self) -> int:
        count_workers(self.n_jobs)
        check_verbose(self.verbose)
        count = check_integer(self.n_components, "n_components")
        check_memory(2000.0 * count, f"Learning {count:,} features", "Lower n_components.")
        return count

    def _fit_kernel(self, paths: Paths, y: Any, similarity: float) -> ShapeletKernel:
        count, grid = self._check_parameters(), TimeGrid.fit(paths)
        scaler, specs = PathScaler.fit(paths, grid), choose_window_specs(grid.resample(paths))
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        sample, n_sequences = (
            select_training_paths(paths, scaler),
            count / FEATURES_PER_SEQUENCE / (len(specs) - 1),
        )
        feature_map = FeatureMap.from_sample(sample, scaler, specs, int(np.ceil(n_sequences)), seed)
        feature_map = feature_map.subsample_features(count).with_n_jobs(self.n_jobs, self.verbose)
        subsample = sample.take(subsample_indices(len(sample), _STANDARDISING_PATHS))
        return ShapeletKernel(
            feature_map.standardise_features(feature_map.compute_features(subsample))
        )
