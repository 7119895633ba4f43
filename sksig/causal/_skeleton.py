"""The skeleton of the causal graph between processes."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._limits import check_test_count
from .._parallel import limit_blas_threads
from .._paths import Paths
from .._typing import Collection, Seed
from .._validation import atomic_fit, check_integer, check_real, check_verbose, resolve_method
from ..kernels import BaseKernel, check_kernel
from ..kernels._parameters import KernelEstimator
from ._edges import GraphLike, export_graph, read_edge_constraints, read_edges, read_variable_names
from ._gcm.base import PValueRule
from ._hscic import ThresholdRule, compute_grams
from ._input import read_variables
from ._methods import TEST_CLASSES, check_max_lag
from ._pc import IndependenceRule, find_duplicate_variables, search_skeleton

if TYPE_CHECKING:
    import networkx


def _is_sample_target(y: GraphLike) -> bool:
    """Return whether ``y`` has one number for each sample, and so is not a graph."""
    if isinstance(y, list):
        return bool(y) and np.isscalar(y[0])
    return getattr(y, "ndim", None) == 1


class KPCSkeleton(KernelEstimator):
    """Find which of several processes are directly related.

    This is the skeleton phase of the order-independent PC algorithm. Starting from the complete
    graph, it drops the edge between two variables when some set of their neighbours makes them
    independent, by the test of :class:`HSCICTest`. For directed edges, and for systems with
    feedback, use :class:`LocalIndependenceGraph`. Read more in :ref:`causal`.

    Parameters
    ----------
    alpha : float, default=0.01
        The level of each test. Lower values give sparser graphs.
    threshold : float, default=None
        If given, use the paper's rule instead of p-values: drop an edge when the criterion of
        :func:`hscic` is below this. It has to be tuned on graphs whose answer is known.
    max_depth : int, default=None
        The most variables to condition on at once. None means no limit.
    method : {"auto", "features", "kernel"}, default="auto"
        As in :class:`HSCICTest`. The criterion is a kernel method, so a `threshold` makes
        ``"auto"`` mean ``"kernel"``, and is an error under ``"features"``.
    path_kernel : kernel, default=None
        As in :class:`HSCICTest`, or under `threshold` as in :func:`hscic`.
    max_lag : int or "auto", default="auto"
        The longest lag that is tested, as in :class:`HSCICTest`.
    epsilon : float, default=10.0
        The ridge in the criterion. Only the threshold rule uses it.
    required_edges : list of pairs, adjacency matrix or networkx graph, default=None
        Edges that are kept without a test. Variables are given by name or by index.
    forbidden_edges : list of pairs, adjacency matrix or networkx graph, default=None
        Edges that are dropped without a test.
    variable_names : sequence, default=None
        A name for each variable. None takes the column labels or keys of ``X``, or else numbers.
    random_state : int, RandomState instance or None, default=0
        Seed of the random signs.
    n_jobs : int, default=None
        Number of workers for the Grams and the tests. None means one, unless
        :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show progress bars if positive.

    Attributes
    ----------
    adjacency_matrix_ : ndarray of bool, of shape (n_variables, n_variables)
        The skeleton. It is symmetric, with an empty diagonal.
    pvalues_ : ndarray of shape (n_variables, n_variables)
        Each pair's largest p-value, so the edges are where it is at most `alpha`. It is 0 for
        required edges, 1 for forbidden ones and on the diagonal, and NaN under `threshold`. It is
        also NaN for a pair that cannot be tested, as with a constant variable, which gets no edge.
    criteria_ : ndarray of shape (n_variables, n_variables)
        Each pair's smallest criterion. Set only under `threshold`.
    separating_sets_ : dict
        For each pair of indices ``(i, j)`` that a test separated, in both orders, the tuple of
        indices given which they were most independent.
    variable_names_ : list
        The name of each variable.
    method_ : {"features", "kernel"}
        The method that was used.
    n_tests_ : int
        Number of tests that the search called for.
    n_channels_in_ : tuple of int
        Number of channels in each variable.

    References
    ----------
    Salvi, Lemercier, Liu, Horvath, Damoulas and Lyons (2021), "Higher Order Kernel Mean
    Embeddings to Capture Filtrations of Stochastic Processes", Appendix C.2.1.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import KPCSkeleton
    >>> noise = np.random.default_rng(0).normal(size=(100, 3, 10)).cumsum(axis=2)
    >>> model = KPCSkeleton().fit(noise.cumsum(axis=1))  # a chain of three
    >>> np.argwhere(np.triu(model.adjacency_matrix_)).tolist(), model.separating_sets_[0, 2]
    ([[0, 1], [1, 2]], (1,))
    """

    def __init__(
        self,
        *,
        alpha: float = 0.01,
        threshold: float | None = None,
        max_depth: int | None = None,
        method: str = "auto",
        path_kernel: BaseEstimator | None = None,
        max_lag: int | str = "auto",
        epsilon: float = 10.0,
        required_edges: GraphLike = None,
        forbidden_edges: GraphLike = None,
        variable_names: Sequence[Hashable] | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.max_depth = max_depth
        self.method = method
        self.path_kernel = path_kernel
        self.max_lag = max_lag
        self.epsilon = epsilon
        self.required_edges = required_edges
        self.forbidden_edges = forbidden_edges
        self.variable_names = variable_names
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @atomic_fit
    def fit(self, X: Collection, y: object = None) -> Self:
        """Search for the skeleton.

        Parameters
        ----------
        X : variables
            An array of shape (n_samples, n_variables, n_steps[, n_channels]), a list or dict of
            paths for each sample, or any other :ref:`form <data>`. A table has a variable in each
            column. Its rows are samples, or if they are dated the time steps of one recording.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        alpha, epsilon = check_real(self.alpha, "alpha", 0, 1), check_real(self.epsilon, "epsilon")
        verbose, threshold = check_verbose(self.verbose), self.threshold
        max_lag = check_max_lag(self.max_lag)
        if threshold is not None:
            threshold = check_real(threshold, "threshold", closed=True)
        self.method_ = resolve_method(
            self.method, path_kernel=self.path_kernel, threshold=threshold
        )
        kernel = check_kernel(self.path_kernel, "path_kernel", self.n_jobs)
        data = read_variables(self, X, recording=None if threshold is None else False)
        self.variable_names_ = names = read_variable_names(self.variable_names, data)
        max_depth = len(names) if self.max_depth is None else self.max_depth
        max_depth = check_integer(max_depth, "max_depth", 0)
        allowed, required = read_edge_constraints(self.required_edges, self.forbidden_edges, names)
        check_test_count(int((allowed & ~required).sum()) // 2, 0)
        rule: IndependenceRule
        if threshold is None:
            rule = self._build_pvalue_rule(data.paths, kernel, max_lag, alpha, verbose)
        else:
            rule = ThresholdRule(compute_grams(kernel, data.paths), epsilon, threshold)
        skeleton = search_skeleton(
            rule,
            allowed=allowed,
            required=required,
            duplicates=find_duplicate_variables(data.paths),
            max_depth=max_depth,
            n_jobs=self.n_jobs,
            verbose=verbose,
        )
        self.adjacency_matrix_ = skeleton.adjacency
        self.separating_sets_ = skeleton.separating_sets
        self.n_tests_ = skeleton.n_tests
        if threshold is None:
            self.pvalues_ = np.where(allowed, skeleton.max_scores.clip(0), 1.0)
            self.pvalues_[self.pvalues_ > 1] = np.nan
        else:
            self.pvalues_ = np.full(allowed.shape, np.nan)
            self.criteria_ = np.where(allowed, -skeleton.max_scores, 0.0)
        return self

    def _build_pvalue_rule(
        self,
        variables: list[Paths],
        kernel: BaseKernel,
        max_lag: int | None,
        alpha: float,
        verbose: int,
    ) -> PValueRule:
        with limit_blas_threads():
            test = TEST_CLASSES[self.method_](
                variables,
                n_tested=len(variables),
                conditions=range(len(variables)),
                kernel=kernel,
                max_lag=max_lag,
                random_state=self.random_state,
                verbose=verbose,
            )
        return PValueRule(test, alpha)

    def to_networkx(self) -> "networkx.Graph":
        """Export the skeleton, with `variable_names_` as its nodes. This needs networkx.

        Returns
        -------
        networkx.Graph
            Each edge has a ``pvalue``, or under `threshold` a ``criterion``.
        """
        check_is_fitted(self)
        if hasattr(self, "criteria_"):
            attributes = {"criterion": self.criteria_}
        else:
            attributes = {"pvalue": self.pvalues_}
        return export_graph(self.adjacency_matrix_, self.variable_names_, attributes)

    def score(self, X: Collection = None, y: GraphLike = None) -> float:
        """Return the fraction of pairs on which the skeleton agrees with a known graph.

        Parameters
        ----------
        X : variables, default=None
            Data, which is used only if ``y`` is no graph. The skeleton found on it then stands in,
            so the score measures stability. An empty graph is very stable: do not tune on that.
        y : adjacency matrix, list of pairs or networkx graph, default=None
            The known graph, whose directions are ignored. For a search, which splits ``y`` by
            sample, pass ``np.broadcast_to(graph, (n_samples, *graph.shape))``. One number for
            each sample is not a graph, and is ignored as in `fit`.

        Returns
        -------
        float
            The edge accuracy, from 0 to 1.
        """
        check_is_fitted(self)
        names = self.variable_names_
        if isinstance(y, np.ndarray) and y.ndim == 3 and len(y) and (y == y[0]).all():
            y = y[0]
        if y is not None and not _is_sample_target(y):
            expected = read_edges(y, names, "y")
        elif X is None or hasattr(X, "edges") or getattr(X, "shape", ()) == (len(names),) * 2:
            raise ValueError("Pass the known graph as y, or more samples as X: score(y=graph).")
        else:
            expected = clone(self).fit(read_variables(self, X, reset=False)).adjacency_matrix_
        error_count = np.count_nonzero(expected != self.adjacency_matrix_)
        return 1.0 - int(error_count) / max(len(names) * (len(names) - 1), 1)
