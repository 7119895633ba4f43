"""Explicit features for the signature kernel, from landmark paths."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._input import PathTransformerMixin, validate_paths
from .._limits import check_memory
from .._parallel import iterate_row_blocks
from .._paths import Paths, compute_offsets
from .._typing import Collection, FloatArray, IntArray, Seed
from .._validation import atomic_fit, check_integer, check_verbose
from ._base import BaseKernel, compute_fingerprint, fit_kernel
from ._parameters import KernelEstimator
from ._protocol import FeatureKernel, FittedKernel, PreparedPaths
from ._signature import check_kernel, check_kernel_input


def compute_inverse_sqrt(gram: FloatArray, tol: float) -> FloatArray:
    """Return the inverse square root of a Gram, without the directions that are solver error."""
    # On the unit diagonal, so that the small paths of an unnormalised kernel keep their weight.
    norms = np.sqrt(np.maximum(gram.diagonal(), 1e-300))[:, None]
    values, vectors = np.linalg.eigh(gram / norms / norms.T)
    kept = values > max(tol / 10, 1e-14 * values[-1])
    return (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T / norms


def check_landmarks(n_components: Any, n_paths: int, n_copies: int = 1) -> int:
    """Return how many landmarks there will be, if their Grams fit in memory."""
    count = min(check_integer(n_components, "n_components"), n_paths)
    check_memory(
        8.0 * (4 + n_copies) * count**2, f"Using {count:,} landmarks", "Lower n_components."
    )
    return count


@dataclass(frozen=True)
class NystroemKernel(FeatureKernel):
    """A kernel, projected on the span of some landmark paths."""

    kernel: FittedKernel
    paths: Paths
    indices: IntArray  # of the landmarks, among the training paths
    landmarks: PreparedPaths
    normalization: FloatArray

    @classmethod
    def fit(
        cls, kernel: FittedKernel, paths: Paths, indices: IntArray, optimize_layout: bool = False
    ) -> Self:
        """Take the paths at ``indices`` as landmarks. For the flag, see ``optimize_layout``."""
        landmarks = paths.take(indices)
        prepared = kernel.prepare_paths(landmarks)
        if optimize_layout:
            prepared = kernel.optimize_layout(prepared)
        gram = kernel.compute_gram(prepared, prepared, symmetric=True)
        return cls(kernel, landmarks, indices, prepared, compute_inverse_sqrt(gram, kernel.tol))

    @property
    def tol(self) -> float:
        return self.kernel.tol

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        return replace(self, kernel=self.kernel.with_n_jobs(n_jobs, verbose))

    def _compute_landmark_gram(self, paths: Paths) -> FloatArray:
        return self.kernel.compute_gram(self.kernel.prepare_paths(paths), self.landmarks)

    def embed_paths(self, paths: Paths) -> FloatArray:
        features = self._compute_landmark_gram(paths)
        # In place, because the Gram may fill most of the memory.
        for rows in iterate_row_blocks(*features.shape):
            features[rows] = features[rows] @ self.normalization
        return features

    def compute_mean_features(self, paths: Paths, bag_sizes: IntArray) -> FloatArray:
        """Return the mean embedding of each bag of consecutive paths."""
        sums = np.add.reduceat(self._compute_landmark_gram(paths), compute_offsets(bag_sizes)[:-1])
        return (sums / bag_sizes[:, None]) @ self.normalization


@dataclass(frozen=True)
class PrefixNystroem:
    """The same projection at each time step, for the prefixes of paths of one length."""

    kernel: FittedKernel
    landmarks: Paths
    normalizations: FloatArray  # [time, landmark, feature]

    @classmethod
    def fit(cls, kernel: FittedKernel, landmarks: Paths, tol: float) -> Self:
        prepared = kernel.prepare_paths(landmarks, prefixes=True)
        grams = kernel.compute_prefix_grams(prepared, prepared, symmetric=True)
        return cls(kernel, landmarks, np.stack([compute_inverse_sqrt(gram, tol) for gram in grams]))

    def compute_prefix_grams(self, paths: Paths) -> FloatArray:
        """Return the kernel between prefixes, indexed ``[time, path, landmark]``."""
        kernel, pooled = self.kernel, Paths.concatenate([paths, self.landmarks])
        prepared = kernel.prepare_paths(pooled, prefixes=True)
        rows, columns = np.split(np.arange(len(pooled)), [len(paths)])
        x, y = kernel.take(prepared, rows), kernel.take(prepared, columns)
        return kernel.compute_prefix_grams(x, y)

    def embed_prefixes(self, paths: Paths) -> FloatArray:
        """Return the features of each prefix, indexed ``[time, path, feature]``."""
        return self.compute_prefix_grams(paths) @ self.normalizations


class SignatureNystroem(PathTransformerMixin, KernelEstimator, BaseKernel):
    """Map paths to features whose inner products approximate the signature kernel.

    The cost is linear in the number of paths, and any linear model can follow in a pipeline.
    Read more in :ref:`kernels`.

    Parameters
    ----------
    path_kernel : kernel, default=None
        The :ref:`kernel <path-kernel>` to approximate. None means ``SignatureKernel()``.
    n_components : int, default=300
        Number of landmarks, drawn from the training paths. If there are no more paths than
        this, all are used, and the features are exact on them.
    random_state : int, RandomState or None, default=None
        Fixes the draw of landmarks.
    n_jobs : int, default=None
        Number of threads. None leaves it to `path_kernel`.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    component_indices_ : ndarray of shape (n_components,)
        The training paths that are landmarks.
    normalization_ : ndarray of shape (n_components, n_components)
        Maps the kernel with the landmarks to the features.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of steps seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    SignatureKernel : The exact kernel.

    References
    ----------
    Williams and Seeger (2001), "Using the Nyström method to speed up kernel machines".

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import SignatureNystroem
    >>> X = np.random.default_rng(0).normal(size=(200, 10, 2)).cumsum(axis=1)
    >>> SignatureNystroem(n_components=30, random_state=0).fit_transform(X).shape
    (200, 30)
    """

    _kernel: NystroemKernel

    def __init__(
        self,
        path_kernel: Any = None,
        *,
        n_components: int = 300,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.path_kernel = path_kernel
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(self, X: Collection, y: Any = None) -> Self:
        """Learn the data's scale, and draw the landmarks.

        Parameters
        ----------
        X : paths
            The training paths, in any :ref:`form <data>`.
        y : array-like, default=None
            Passed to `path_kernel`, which may weigh its feature groups by it.

        Returns
        -------
        self
            The fitted transformer.
        """
        settings = self._check_parameters()
        paths = validate_paths(self, X, reset=True)
        check_kernel_input(settings, paths)
        self._store_kernel(paths, y)
        kernel = self._kernel
        self.component_indices_, self.normalization_ = kernel.indices, kernel.normalization
        self._n_features_out = len(kernel.indices)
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
        kernel = self._kernel.with_n_jobs(*self._get_job_options())
        return kernel.embed_paths(validate_paths(self, X, reset=False))

    def _check_parameters(self) -> BaseKernel:
        check_integer(self.n_components, "n_components")
        settings = check_kernel(self.path_kernel, "path_kernel", self.n_jobs)
        settings.verbose = check_verbose(self.verbose) or settings.verbose
        return settings

    def _fit_kernel(self, paths: Paths, y: Any, similarity: float) -> NystroemKernel:
        count = check_landmarks(self.n_components, len(paths))
        chosen = check_random_state(self.random_state).permutation(len(paths))[:count]
        kernel = fit_kernel(self._check_parameters(), paths, y, similarity=similarity)
        return NystroemKernel.fit(kernel, paths, chosen)

    def _get_job_options(self) -> tuple[int | None, int]:
        settings = self._check_parameters()
        return settings.n_jobs, settings.verbose

    def _compute_fingerprint(self, n_channels: int) -> dict[str, Any]:
        inner = compute_fingerprint(self._check_parameters(), n_channels)
        return super()._compute_fingerprint(n_channels) | {"path_kernel": inner}
