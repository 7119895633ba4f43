"""What the package's kernel estimators have in common."""

from abc import ABC, abstractmethod
from typing import Any, Self, override

from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._input import PathTransformerMixin, count_samples, validate_paths
from .._paths import Paths
from .._solver import check_gram_memory
from .._typing import Collection, FloatArray
from .._validation import atomic_fit
from ._bandwidth import TARGET_SIMILARITY
from ._protocol import FittedKernel


class BaseKernel(Estimator, ABC):
    """An estimator that defines a kernel between paths, and so can be a ``path_kernel``."""

    n_jobs: int | None
    verbose: int
    _kernel: FittedKernel
    #: Set on the private copy of a frozen estimator, whose ``_kernel`` is then never replaced.
    _frozen = False

    @override
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _check_parameters(self) -> object:
        """Reject bad parameters, before any data is read."""

    @abstractmethod
    def _fit_kernel(self, paths: Paths, y: Any, similarity: float) -> FittedKernel:
        """Return the kernel fitted to some paths, and leave the estimator as it is."""

    def _store_kernel(self, paths: Paths, y: Any = None) -> None:
        self._kernel = fit_kernel(self, paths, y)

    def _get_job_options(self) -> tuple[int | None, int]:
        """Return the ``n_jobs`` and ``verbose`` with which the fitted kernel runs."""
        return self.n_jobs, self.verbose

    def _get_configured_kernel(self) -> FittedKernel:
        return self._kernel.with_n_jobs(*self._get_job_options())

    def _compute_fingerprint(self, n_channels: int) -> dict[str, Any]:
        """Return what fixes the kernel's values, as a key for caches."""
        parameters = self.get_params(deep=False) | {"n_jobs": None, "verbose": 0}
        return parameters | {"fitted": self._kernel.with_n_jobs(None) if self._frozen else None}


def fit_kernel(
    kernel: BaseKernel, paths: Paths, y: Any = None, *, similarity: float = TARGET_SIMILARITY
) -> FittedKernel:
    """Return the :class:`FittedKernel` for some paths, from what ``check_kernel`` gave.

    Where the scale is searched for, it puts the median normalised kernel at ``similarity``.
    """
    return (
        kernel._get_configured_kernel()
        if kernel._frozen
        else kernel._fit_kernel(paths, y, similarity)
    )


def compute_fingerprint(kernel: object, n_channels: int) -> object:
    """Return a key under which to cache a kernel's values on paths of so many channels."""
    return kernel._compute_fingerprint(n_channels) if isinstance(kernel, BaseKernel) else kernel


class GramTransformer(PathTransformerMixin, BaseKernel):
    """Maps paths to their kernel with the training paths."""

    @abstractmethod
    def fit(self, X: Collection, y: Any = None) -> Self: ...

    def _store_training_paths(self, paths: Paths, y: Any = None) -> None:
        """Fit the kernel, and prepare the training paths for it."""
        self._store_kernel(paths, y)
        self._prepared_paths, self._n_features_out = self._kernel.prepare_paths(paths), len(paths)

    def transform(self, X: Collection) -> FloatArray:
        """Compute the kernel between `X` and the training paths.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths, n_training_paths)
            The Gram matrix.
        """
        check_is_fitted(self)
        paths = validate_paths(self, X, reset=False)
        check_gram_memory(len(paths), self._n_features_out)
        kernel = self._get_configured_kernel()
        return kernel.compute_gram(kernel.prepare_paths(paths), self._prepared_paths)

    @atomic_fit
    def fit_transform(self, X: Collection, y: Any = None) -> FloatArray:
        """Fit, and compute the symmetric Gram of the training paths at half the cost.

        Parameters
        ----------
        X : paths
            The training paths, in any :ref:`form <data>`.
        y : array-like, default=None
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_paths, n_paths)
            The Gram matrix.
        """
        check_gram_memory(count_samples(X), count_samples(X))
        self.fit(X, y)
        return self._get_configured_kernel().compute_gram(
            self._prepared_paths, self._prepared_paths, symmetric=True
        )
