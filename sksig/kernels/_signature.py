"""The signature kernel as a scikit-learn transformer."""

import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._input import check_has_increments, validate_paths
from .._limits import MAX_STEPS
from .._paths import Paths, PathScaler, TimeGrid, select_representatives
from .._paths.subsampling import SAMPLE_SIZE
from .._solver import Solver
from .._typing import Collection, FloatArray
from .._validation import atomic_fit, check_auto_or_positive, check_flag, check_integer
from ._bandwidth import TARGET_SIMILARITY, fit_scale
from ._base import BaseKernel, GramTransformer
from ._function import StaticKernel, make_solver
from ._options import PathOptions
from ._path_kernel import PathKernel


class SignatureKernel(GramTransformer):
    """Map paths to their signature kernel with the training paths.

    The output is ready for ``SVC(kernel="precomputed")`` or ``KernelRidge(kernel="precomputed")``
    in a pipeline. Read more in :ref:`kernels`.

    Parameters
    ----------
    static_kernel : str or callable, default="rbf"
        The kernel between points, as in :func:`signature_kernel`.
    gamma : float, default=1.0
        The static kernel's inverse squared length scale. It applies on top of `scale`, so 1 is
        the learned bandwidth and is the centre of a good search.
    scale : "auto", float or array-like of shape (n_channels,), default="auto"
        "auto" standardises each channel on the training paths, then finds the one multiplier
        that puts the median normalised kernel between distinct paths near 0.2. With `accumulate`,
        it sets the multiplier by the median distance between windows, and also learns `weight_`.
        A number, or one for each channel, only multiplies the data.
    add_time : bool, default=True
        Append time, from 0 to 1, as a channel. Without it the kernel ignores the speed at which
        a path is traced.
    basepoint : bool, default=False
        Start each path from the origin (under ``scale="auto"``, the training mean), so that its
        first value counts as an increment.
    lead_lag : bool, default=False
        Pair each path with a delayed copy, which exposes its quadratic variation.
    window : int, default=1
        The static kernel compares windows of this many points. One window ends at each point.
        Where it reaches back past the start, it repeats the first point. Above 1, paths with
        timestamps are first put on the training paths' :ref:`sampling interval <time>`.
    dilation : int, default=1
        The number of steps between the points of a window.
    accumulate : bool, default=False
        Take the signature of the running integral of the windows' features, and not of their
        increments. Level 1 is then the windows' mean embedding, and higher levels add their order.
        This sees volatility, correlation and local shape, which cancel among increments.
    normalize : bool, default=True
        Divide by ``sqrt(k(x, x) k(y, y))``.
    tol : float, default=1e-6
        Target for the estimate of ``|error| / sqrt(k(x, x) k(y, y))``, from 1e-12 to 1e-2.
    backend : {"auto", "cpu", "keops", "cuda"}, default="auto"
        Where the work is done. See :ref:`backends`.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    offset_ : ndarray of shape (n_channels,)
        Subtracted from each point. Zero unless ``scale="auto"``.
    scale_ : ndarray of shape (n_channels,)
        Multiplies each point after that. Under "auto", it is zero for a constant channel.
    weight_ : float
        Multiplies the static kernel. It is 1 unless ``accumulate=True`` and ``scale="auto"``.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of steps seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    signature_kernel : The kernel as a function, with nothing learned.
    MultiscaleSignatureKernel : A sum of kernels on windows, with nothing to tune.
    SignatureNystroem : Explicit features, for many paths.

    References
    ----------
    Salvi, Cass, Foster, Lyons and Yang (2021), "The Signature Kernel is the solution of a
    Goursat PDE".

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> from sksig import SignatureKernel
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(40) % 2
    >>> X = [(rng.normal(size=(rng.integers(20, 30), 2)) + label).cumsum(0) for label in y]
    >>> model = make_pipeline(SignatureKernel(), SVC(kernel="precomputed"))
    >>> model.fit(X[:30], y[:30]).score(X[30:], y[30:])
    1.0
    """

    _kernel: PathKernel

    def __init__(
        self,
        static_kernel: StaticKernel = "rbf",
        *,
        gamma: float = 1.0,
        scale: ArrayLike | str = "auto",
        add_time: bool = True,
        basepoint: bool = False,
        lead_lag: bool = False,
        window: int = 1,
        dilation: int = 1,
        accumulate: bool = False,
        normalize: bool = True,
        tol: float = 1e-6,
        backend: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.static_kernel = static_kernel
        self.gamma = gamma
        self.scale = scale
        self.add_time = add_time
        self.basepoint = basepoint
        self.lead_lag = lead_lag
        self.window = window
        self.dilation = dilation
        self.accumulate = accumulate
        self.normalize = normalize
        self.tol = tol
        self.backend = backend
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(self, X: Collection, y: Any = None) -> Self:
        """Learn the data's scale, and keep the paths.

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
        paths = validate_paths(self, X, reset=True)
        check_kernel_input(self, paths)
        self._store_training_paths(paths)
        self.offset_, self.scale_ = self._kernel.scaler.offset, self._kernel.scaler.scale
        self.weight_ = self._kernel.weight
        return self

    def _check_parameters(self) -> tuple[Solver, PathOptions, FloatArray | None]:
        """The last result is the scale, or None for "auto"."""
        names = ("static_kernel", "gamma", "tol", "normalize", "backend", "n_jobs", "verbose")
        solver = make_solver(*(getattr(self, name) for name in names))
        options = PathOptions(
            check_flag(self.add_time, "add_time"),
            check_flag(self.basepoint, "basepoint"),
            check_flag(self.lead_lag, "lead_lag"),
            check_integer(self.window, "window", 1, MAX_STEPS),
            check_integer(self.dilation, "dilation", 1, MAX_STEPS),
        )
        accumulate = check_flag(self.accumulate, "accumulate")
        return replace(solver, accumulate=accumulate), options, _check_scale(self.scale)

    def _fit_kernel(self, paths: Paths, y: Any, similarity: float) -> PathKernel:
        solver, options, scale = self._check_parameters()
        # Single points are joined as they were observed. Windows and lags need even steps.
        has_windows = options.window > 1 or (options.lead_lag and scale is None)
        grid = TimeGrid.fit(paths, resamples=has_windows) if has_windows or scale is None else None
        if scale is None:
            scaler = PathScaler.fit(paths, grid)
            sample = paths.take(select_representatives(scaler.transform_paths(paths)))
            return fit_scale(PathKernel(solver, options, scaler), sample, similarity)
        if scale.shape not in ((), (paths.n_channels,)):
            raise ValueError(f"scale has {len(scale)} entries, for {paths.n_channels} channels.")
        zeros = np.zeros(paths.n_channels)
        return PathKernel(solver, options, PathScaler(zeros, zeros + scale, paths.channels, grid))

    def _compute_fingerprint(self, n_channels: int) -> dict[str, Any]:
        parameters = super()._compute_fingerprint(n_channels)
        if callable(self.static_kernel):
            # A function is pickled by name, so its values stand in for its code.
            probe = np.cos(np.arange(16.0 * n_channels) ** 2).reshape(1, 16, -1)
            probe *= np.logspace(-2, 1, 16)[:, None]
            nodes = self._check_parameters()[1].transform_paths(Paths.from_array(probe)).points
            parameters["static_kernel"] = np.asarray(self.static_kernel(nodes, nodes))
        return parameters


def _check_scale(scale: Any) -> FloatArray | None:
    if not np.ndim(scale):
        number = check_auto_or_positive(scale, "scale")
        return None if number is None else np.array(number)
    scales = np.array(scale)
    numbers = scales.ndim == 1 and scales.dtype.kind in "iuf" and np.isfinite(scales).all()
    if not (numbers and scales.any() and scales.min() >= 0):
        raise ValueError(
            f"scale must list a finite number for each channel, none negative and not all zero; "
            f"got {scale!r}."
        )
    return scales.astype(np.float64)


def check_kernel_input(kernel: object, paths: Paths) -> None:
    """Reject paths of one point, if the kernel uses only their increments."""
    if isinstance(kernel, SignatureKernel) and not (kernel.basepoint or kernel.accumulate):
        check_has_increments(paths)


def check_kernel(
    kernel: object, name: str, n_jobs: int | None = None, backend: str | None = None
) -> BaseKernel:
    """Return a private copy of an estimator's kernel parameter, with the estimator's settings."""
    frozen = isinstance(kernel, FrozenEstimator)
    estimator = kernel.estimator if isinstance(kernel, FrozenEstimator) else kernel
    if kernel is None:
        estimator = SignatureKernel()
    if not isinstance(estimator, BaseKernel):
        raise ValueError(
            f"{name} must be a SignatureKernel, MultiscaleSignatureKernel, SignatureNystroem or "
            f"SignatureFeatures, a FrozenEstimator of one, or None; got {kernel!r}."
        )
    if frozen or estimator._frozen:
        check_is_fitted(estimator)
        private_copy = copy.copy(estimator)
        private_copy._frozen = True
    else:
        private_copy = type(estimator)(**estimator.get_params(deep=False))
    private_copy.n_jobs = private_copy.n_jobs if n_jobs is None else n_jobs
    if backend is not None and hasattr(private_copy, "path_kernel"):
        private_copy.path_kernel = check_kernel(private_copy.path_kernel, name, backend=backend)
    elif backend is not None and hasattr(private_copy, "backend"):
        private_copy.backend = backend
    private_copy._check_parameters()
    return private_copy


def check_lifted_kernel(
    kernel: Any, path_kernel: Any, n_jobs: int | None, backend: str | None
) -> SignatureKernel:
    """Return the kernel on predictive paths, which by default has ``path_kernel``'s settings."""
    if kernel is None and isinstance(path_kernel, SignatureKernel):
        kernel = SignatureKernel(**path_kernel.get_params())
        kernel.scale = "auto" if np.ndim(kernel.scale) else kernel.scale
    if kernel is not None and (not isinstance(kernel, SignatureKernel) or np.ndim(kernel.scale)):
        raise ValueError(
            "lifted_kernel must be a SignatureKernel with one scale for all channels, or None, as "
            f"predictive paths have no channels of their own; got {kernel!r}."
        )
    return cast(SignatureKernel, check_kernel(kernel, "lifted_kernel", n_jobs, backend))


def fit_lifted_kernel(kernel: SignatureKernel, paths: Paths) -> PathKernel:
    """Fit a kernel that treats all coordinates alike, and so holds in any orthonormal basis."""
    solver, options, scale = kernel._check_parameters()
    fitted = PathKernel(replace(solver, verbose=0), options)
    if scale is not None:
        return fitted.multiply_scale(float(scale))
    sample = paths.take(np.arange(0, len(paths), -(-len(paths) // SAMPLE_SIZE)))
    return fit_scale(fitted, sample, TARGET_SIMILARITY)
