"""A weighted sum of accumulated signature kernels, one for each window spec."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_array

from .._cross_validation import CrossValidator, choose_folds
from .._features.window_specs import (
    PRODUCTS,
    WindowExtractor,
    WindowSpec,
    choose_window_specs,
    pad_paths,
)
from .._input import count_samples, read_target, validate_paths
from .._parallel import iterate_tasks, run_tasks
from .._paths import Paths, PathScaler, TimeGrid, merge_duplicate_paths, select_training_paths
from .._paths.subsampling import SAMPLE_SIZE
from .._solver import Solver, check_gram_memory
from .._stats.folds import subsample_rows
from .._stats.kernel_weights import MAX_WEIGHTING_ROWS, fit_kernel_weights
from .._stats.scaling import fit_standardisation
from .._stats.subsampling import subsample_indices
from .._typing import Collection, FloatArray, IntArray
from .._validation import atomic_fit, check_integer
from ._bandwidth import compute_bandwidth_multiplier, fit_static_weight
from ._base import GramTransformer
from ._function import make_solver
from ._path_kernel import PathKernel
from ._protocol import PreparedPaths, WholePathKernel

_SAMPLED_WINDOWS = 128


class FeatureGroupWeight(NamedTuple):
    """A term of a sum of kernels."""

    name: str
    weight: float


def fit_window_kernels(
    sample: Paths,
    scaler: PathScaler,
    specs: Sequence[WindowSpec],
    max_windows: int,
    tol: float,
    backend: str = "auto",
) -> list[PathKernel]:
    """Return each spec's normalised, accumulated kernel, on up to ``max_windows`` windows."""
    sample = sample.take(subsample_indices(len(sample), SAMPLE_SIZE))
    padded, kernels = pad_paths(specs, scaler.transform_paths(sample)), []
    for spec in specs:
        extractor = WindowExtractor.fit(spec, padded)
        nodes = extractor.compute_nodes(padded, extractor.sample_centers(padded, _SAMPLED_WINDOWS))
        extractor = replace(
            extractor,
            max_windows=max_windows,
            centre=nodes.mean(axis=0),
            multiplier=compute_bandwidth_multiplier(nodes),
        )
        solver = make_solver(
            "linear" if spec.form == PRODUCTS else "rbf", 1.0, tol, True, backend, None, 0
        )
        kernel = PathKernel(replace(solver, accumulate=True), extractor, scaler)
        kernels.append(fit_static_weight(kernel, sample))
    return kernels


@dataclass(frozen=True)
class SumKernel(WholePathKernel):
    """A weighted sum of kernels. A path is embedded as its prepared form for each of them."""

    kernels: tuple[PathKernel, ...]
    weights: FloatArray
    group_weights: tuple[FeatureGroupWeight, ...] = ()
    verbose: int = 0

    @property
    def tol(self) -> float:
        return max(kernel.tol for kernel in self.kernels)

    def with_tol(self, tol: float) -> Self:
        return replace(self, kernels=tuple(kernel.with_tol(tol) for kernel in self.kernels))

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        kernels = tuple(kernel.with_n_jobs(n_jobs) for kernel in self.kernels)
        return replace(self, kernels=kernels, verbose=verbose)

    def embed_paths(self, paths: Paths) -> list[PreparedPaths]:
        return [kernel.prepare_paths(paths) for kernel in self.kernels]

    def take(self, prepared: PreparedPaths, indices: IntArray) -> PreparedPaths:
        return [
            [k.take(s, indices) for k, s in zip(self.kernels, e, strict=True)] for e in prepared
        ]

    def concatenate(self, operands: Sequence[PreparedPaths]) -> PreparedPaths:
        return [
            [
                k.concatenate([prepared[-1][i] for prepared in operands])
                for i, k in enumerate(self.kernels)
            ]
        ]

    def _sum_terms(
        self, method: str, x: list[PreparedPaths], y: list[PreparedPaths], **options: Any
    ) -> Any:
        def compute_term(i: int) -> Any:
            return self.weights[i] * np.asarray(
                getattr(self.kernels[i], method)(x[i], y[i], **options)
            )

        # One kernel at a time, since each is itself parallel.
        specs = range(len(self.kernels))
        return sum(
            iterate_tasks(
                compute_term, specs, n_jobs=1, verbose=self.verbose, description="Kernels"
            )
        )

    def compare_embeddings(
        self, x: list[PreparedPaths], y: list[PreparedPaths], symmetric: bool
    ) -> FloatArray:
        return self._sum_terms("compute_gram", x, y, symmetric=symmetric)

    def compute_row_sums(self, x: PreparedPaths, y: PreparedPaths) -> FloatArray:
        return self._sum_terms("compute_row_sums", x[-1], y[-1])

    def compute_sum_and_trace(self, x: PreparedPaths, y: PreparedPaths) -> tuple[float, float]:
        return tuple(self._sum_terms("compute_sum_and_trace", x[-1], y[-1]).tolist())


def compute_symmetric_gram(paths: Paths, kernel: PathKernel) -> FloatArray:
    """Return the symmetric Gram of some paths."""
    prepared = kernel.prepare_paths(paths)
    return kernel.compute_gram(prepared, prepared, symmetric=True)


class _KernelFit(NamedTuple):
    """A fitted kernel, and the part of the training Gram that its weighting computed."""

    kernel: SumKernel
    cv: BaseCrossValidator | None = None
    rows: IntArray = np.empty(0, np.int64)
    gram: FloatArray = np.empty((0, 0))


def _sum_kernels(
    kernels: Sequence[PathKernel], specs: Sequence[WindowSpec], weights: FloatArray
) -> SumKernel:
    order = np.argsort(-weights, kind="stable")
    named = tuple(FeatureGroupWeight(specs[i].name, float(weights[i])) for i in order)
    kept = order[weights[order] > 0]
    return SumKernel(tuple(kernels[i] for i in kept), weights[kept], named)


def _encode_targets(y: Any) -> tuple[FloatArray, bool]:
    """Give classes a column each, and numbers unit variance. Also return whether it has classes."""
    if y.ndim == 1 or y.shape[1] == 1:
        labels, codes = np.unique(y.ravel(), return_inverse=True)
        whole = y.dtype.kind in "biu" or (y.dtype.kind == "f" and not (labels % 1).any())
        if isinstance(labels[0], str | bytes) or (whole and 2 * len(labels) <= len(y)):
            return (codes[:, None] == np.arange(len(labels))).astype(np.float64), True
    numbers = check_array(y.reshape(len(y), -1), dtype=np.float64, input_name="y")
    offset, factor = fit_standardisation(numbers)
    return (numbers - offset) * factor, False


class MultiscaleSignatureKernel(GramTransformer):
    """Map paths to a sum of signature kernels on windows of many widths, with nothing to tune.

    Each term is the accumulated kernel of one *feature group*: windows of values, of increments or
    of their shapes, at one dilation. Given `y`, the feature groups are weighted by how well they
    explain it. The output is ready for any estimator with ``kernel="precomputed"``. Read more in
    :ref:`views`.

    Parameters
    ----------
    max_windows : int, default=96
        The maximum number of windows of one path in a feature group, at even times. The cost grows
        with their square, and not with the length of the paths.
    tol : float, default=1e-4
        Target for the estimate of a value's error, from 1e-12 to 1e-2.
    backend : {"auto", "cpu", "keops", "cuda"}, default="auto"
        Where the work is done. See :ref:`backends`.
    cv : "auto", int or scikit-learn splitter, default="auto"
        How paths are held out to tune the weights, as in :class:`SignatureClassifier`.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show progress bars if positive.

    Attributes
    ----------
    views_ : list of (str, float)
        The `name` and `weight` of each feature group, heaviest first. The weights add up to 1.
    cv_ : scikit-learn splitter or None
        The folds that tuned the weights, or None without `y`.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of steps seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    SignatureKernel : One kernel, with every setting exposed.
    SignatureFeatures : Explicit features of the same feature groups, for many paths or long ones.
    SignatureClassifier : A classifier on these feature groups, which tunes itself.

    Examples
    --------
    Two classes of walks differ only in the correlation of their channels.

    >>> import numpy as np
    >>> from sksig import MultiscaleSignatureKernel
    >>> steps, y = np.random.default_rng(0).normal(size=(60, 30, 2)), np.arange(60) % 2
    >>> steps[y == 1] = steps[y == 1] @ [[1, 0.8], [0, 0.6]]
    >>> MultiscaleSignatureKernel().fit(steps.cumsum(axis=1), y).views_[0].name
    'single steps'
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    _kernel: SumKernel

    def __init__(
        self,
        *,
        max_windows: int = 96,
        tol: float = 1e-4,
        backend: str = "auto",
        cv: CrossValidator = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.max_windows = max_windows
        self.tol = tol
        self.backend = backend
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(self, X: Collection, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Learn each feature group's scale and weight, and keep the paths.

        Parameters
        ----------
        X : paths
            The training paths, in any :ref:`form <data>`.
        y : array-like of shape (n_paths,) or (n_paths, n_targets), default=None
            Classes or numbers. Whole numbers are classes if there are at most half as many
            distinct ones as paths. Without `y`, the feature groups weigh the same.
        groups : array-like of shape (n_paths,), default=None
            The subject or recording of each path. Paths of one group never validate each other.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._fit_paths(validate_paths(self, X, reset=True), y, groups)
        return self

    @atomic_fit
    def fit_transform(
        self, X: Collection, y: Any = None, groups: ArrayLike | None = None
    ) -> FloatArray:
        """Fit, and return the Gram of the training paths, reusing what the weighting computed.

        Parameters
        ----------
        X : paths
            The training paths, in any :ref:`form <data>`.
        y : array-like, default=None
            As in `fit`.
        groups : array-like, default=None
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_paths, n_paths)
            The Gram matrix.
        """
        check_gram_memory(count_samples(X), count_samples(X))
        paths = validate_paths(self, X, reset=True)
        kernel, _, rows, weighting_gram = self._fit_paths(paths, y, groups)
        if not len(rows):
            return kernel.compute_gram(self._prepared_paths, self._prepared_paths, symmetric=True)
        gram = np.empty((len(paths), len(paths)))
        gram[np.ix_(rows, rows)] = weighting_gram
        if len(others := np.delete(np.arange(len(paths)), rows)):
            x, y = (kernel.take(self._prepared_paths, indices) for indices in (others, rows))
            gram[np.ix_(others, others)] = kernel.compute_gram(x, x, symmetric=True)
            gram[np.ix_(others, rows)] = cross_gram = kernel.compute_gram(x, y)
            gram[np.ix_(rows, others)] = cross_gram.T
        return gram

    def _fit_paths(self, paths: Paths, y: Any, groups: ArrayLike | None) -> _KernelFit:
        if self._frozen:
            fit = _KernelFit(self._kernel.with_n_jobs(self.n_jobs, self.verbose))
        else:
            fit = self._fit_weighted_kernel(paths, y, groups)
        self._kernel, self.cv_, self.views_ = fit.kernel, fit.cv, list(fit.kernel.group_weights)
        self._prepared_paths, self._n_features_out = fit.kernel.prepare_paths(paths), len(paths)
        return fit

    def _check_parameters(self) -> Solver:
        check_integer(self.max_windows, "max_windows", 2)
        return make_solver("rbf", 1.0, self.tol, True, self.backend, self.n_jobs, self.verbose)

    def _fit_kernel(self, paths: Paths, y: Any, similarity: float) -> SumKernel:
        return self._fit_weighted_kernel(paths, y, None).kernel

    def _fit_weighted_kernel(self, paths: Paths, y: Any, groups: ArrayLike | None) -> _KernelFit:
        solver, grid = self._check_parameters(), TimeGrid.fit(paths)
        scaler, specs = PathScaler.fit(paths, grid), choose_window_specs(grid.resample(paths))
        sample = select_training_paths(paths, scaler)
        kernels = fit_window_kernels(
            sample, scaler, specs, self.max_windows, solver.tol, solver.backend
        )
        kernels = [kernel.with_n_jobs(self.n_jobs) for kernel in kernels]
        weights = np.full(len(specs), 1 / len(specs))
        if y is None:
            return _KernelFit(replace(_sum_kernels(kernels, specs, weights), verbose=self.verbose))

        y = read_target(y, paths, self)
        targets, has_classes = _encode_targets(y)
        merged = merge_duplicate_paths(paths, targets, np.ones(len(paths)))
        folds, cv = choose_folds(self.cv, groups, paths, y, merged, has_classes)
        rows, folds = subsample_rows(len(merged.support), MAX_WEIGHTING_ROWS, folds)
        grams = run_tasks(
            compute_symmetric_gram,
            kernels,
            shared=(paths.take(merged.support[rows]),),
            n_jobs=1,
            verbose=self.verbose,
            description="Weights",
        )
        fitted = fit_kernel_weights(grams, merged.targets[rows], merged.weights[rows], True, folds)
        if fitted.multipliers.any():
            weights = fitted.multipliers / fitted.multipliers.sum()
        kernel = replace(_sum_kernels(kernels, specs, weights), verbose=self.verbose)
        return _KernelFit(kernel, cv, merged.support[rows], np.tensordot(weights, grams, 1))
