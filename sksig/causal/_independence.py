"""A test of conditional independence between processes."""

from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._limits import MIN_TEST_SAMPLES
from .._parallel import limit_blas_threads
from .._paths import Paths
from .._typing import Collection, Seed
from .._validation import atomic_fit, check_real, check_verbose, resolve_method
from ..kernels import check_kernel
from ..kernels._parameters import KernelEstimator
from ._gcm.statistics import compute_test_pvalue
from ._hscic import compute_criterion
from ._input import read_test_variables
from ._methods import TEST_CLASSES, check_max_lag


def _explain_untestable(variables: list[Paths]) -> str:
    for name, paths in zip(("X", "y"), variables, strict=False):
        columns = zip(paths.points.T, paths.get_observed().T, strict=True)
        if all(len(np.unique(values[observed])) < 2 for values, observed in columns):
            return f"{name} is constant, so nothing can be tested."
    predictors = "its own past, time and Z" if len(variables) > 2 else "its own past and time"
    return (
        f"Nothing is left to test: X or y is determined by {predictors}, or has fewer than "
        f"{MIN_TEST_SAMPLES} observations without missing, stale, copied and overlapping values."
    )


class HSCICTest(KernelEstimator):
    """Test whether two processes are independent given others.

    ``X`` and ``y`` are each regressed on their own past and on the entire path of ``Z``, and the
    residuals are compared with the other variable. The type I error rate is established by
    simulation: :ref:`causal` has the methods, the figures and the cases where they fail.

    Parameters
    ----------
    method : {"auto", "features", "kernel"}, default="auto"
        ``"features"`` tests every increment against fixed features of the past. It has more power,
        and accepts one recording. ``"kernel"`` compares entire samples by `path_kernel`.
        ``"auto"`` is ``"kernel"`` if `path_kernel` is set, and otherwise ``"features"``.
    path_kernel : kernel, default=None
        The :ref:`kernel <path-kernel>` of ``method="kernel"``, where None means
        ``SignatureKernel()``. It is fitted to each variable, and a learned scale makes it nearly
        linear. It must be None under ``method="features"``.
    max_lag : int or "auto", default="auto"
        The longest lag that is tested, in time steps. ``"auto"`` is 30 or two of the longest season
        in the data, whichever is more, as far as the paths are long enough. The kernel method
        compares entire paths, and does not use it.
    alpha : float, default=0.05
        The level at which `reject_` is decided.
    epsilon : float, default=10.0
        The ridge in `criterion_`. The p-value does not depend on it.
    random_state : int, RandomState instance or None, default=0
        Seed of the random signs.
    n_jobs : int, default=None
        Number of threads for the kernel.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    pvalue_ : float
        The p-value, or NaN if the test cannot be run on the data.
    reason_ : str or None
        Why `pvalue_` is NaN, such as a constant variable. None if the test was run.
    reject_ : bool
        Whether ``pvalue_ <= alpha``.
    statistic_ : float
        ``log(1 + T)``, where ``T`` is the weighted sum of likelihood ratios in :ref:`causal`.
    null_distribution_ : ndarray of shape (999,)
        The statistic under random sign flips. `pvalue_` is the fraction of these and of
        `statistic_` itself that reach `statistic_`. Below 0.02 it is extrapolated.
    method_ : {"features", "kernel"}
        The method that was used.
    n_channels_in_ : int
        Number of channels in ``X``.

    References
    ----------
    Shah and Peters (2020), "The hardness of conditional independence testing and the generalised
    covariance measure".

    Examples
    --------
    Two processes with a common cause are dependent, until that cause is given.

    >>> import numpy as np
    >>> from sksig import HSCICTest
    >>> Z, U, V = np.random.default_rng(1).normal(size=(3, 100, 10)).cumsum(axis=2)
    >>> HSCICTest().fit(Z + U, Z + V).reject_
    True
    >>> HSCICTest().fit(Z + U, Z + V, Z).reject_
    False
    """

    __metadata_request__fit: ClassVar = {"Z": True}
    __metadata_request__score: ClassVar = {"Z": True}

    def __init__(
        self,
        *,
        method: str = "auto",
        path_kernel: BaseEstimator | None = None,
        max_lag: int | str = "auto",
        alpha: float = 0.05,
        epsilon: float = 10.0,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.path_kernel = path_kernel
        self.max_lag = max_lag
        self.alpha = alpha
        self.epsilon = epsilon
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        return tags

    @atomic_fit
    def fit(self, X: Collection, y: Collection, Z: Collection | None = None) -> Self:
        """Run the test, on independent samples, on one recording, or on its windows in order.

        Parameters
        ----------
        X : paths
            The first variable, in any :ref:`form <data>`. A table of one column holds scalars. A
            dated series, or a dated frame with named columns, is one recording.
        y : paths or scalars
            The second variable: paths of any channels and lengths, numbers, or labels.
        Z : paths, scalars or variables, default=None
            What to condition on: one variable, or several as ``[Z1, Z2]``, a dict, a 4-D array
            or a list of paths for each sample. Named columns are variables. A table without
            names has a path in each row, as ``X`` has.

        Returns
        -------
        self
            The fitted test.
        """
        alpha, epsilon = check_real(self.alpha, "alpha", 0, 1), check_real(self.epsilon, "epsilon")
        verbose, max_lag = check_verbose(self.verbose), check_max_lag(self.max_lag)
        self.method_ = resolve_method(self.method, path_kernel=self.path_kernel)
        kernel = check_kernel(self.path_kernel, "path_kernel", self.n_jobs)
        variables = read_test_variables(X, y, Z, self)
        conditioning_set = tuple(range(2, len(variables)))
        with limit_blas_threads():
            test = TEST_CLASSES[self.method_](
                variables,
                n_tested=2,
                conditions=conditioning_set,
                kernel=kernel,
                max_lag=max_lag,
                random_state=self.random_state,
                verbose=verbose,
            )
            (draws,) = test.iterate_draws(conditioning_set, [(0, 1)])
        self.pvalue_ = compute_test_pvalue(draws)
        self.reason_ = _explain_untestable(variables) if np.isnan(self.pvalue_) else None
        self.reject_ = self.pvalue_ <= alpha
        # The ratio spans many orders of magnitude, and is 0 if a variable has no tested feature.
        log_draws = np.log1p(draws)
        self.statistic_, self.null_distribution_ = float(log_draws[0]), log_draws[1:]
        self._kernel, self._variables, self._epsilon = kernel, variables, epsilon
        return self

    @cached_property
    def criterion_(self) -> float:
        """The value of :func:`hscic`. It takes n-by-n matrices, so it is computed on first use."""
        check_is_fitted(self)
        return compute_criterion(self._kernel, self._variables, self._epsilon)

    def score(self, X: Collection, y: Collection, Z: Collection | None = None) -> float:
        """Return ``-log(pvalue) - 1`` for a test on other samples.

        A higher score means more evidence of dependence, so a search that maximises it picks the
        most powerful kernel. Test afterwards on samples that the search has not seen, or the
        p-value will be too small. A search passes ``Z`` on only under
        ``sklearn.set_config(enable_metadata_routing=True)``.

        Parameters
        ----------
        X, y, Z : paths, scalars or variables
            As in `fit`. ``Z`` is required if `fit` had it.

        Returns
        -------
        float
            The score. Under the null it has mean 0 and variance 1, whatever the kernel. A test
            that cannot be run has the lowest score, -1.
        """
        check_is_fitted(self)
        variables, n_fitted = read_test_variables(X, y, Z, self, reset=False), len(self._variables)
        if len(variables) != n_fitted:
            raise ValueError(
                f"Z has {len(variables) - 2} variable(s), but had {n_fitted - 2} in fit. "
                "In a search or cross-validation, Z reaches score only under "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        test = clone(self).fit(*variables[:2], dict(enumerate(variables[2:])))
        return -1 - float(np.log(np.nan_to_num(test.pvalue_, nan=1.0)))
