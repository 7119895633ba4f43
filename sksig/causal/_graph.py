"""Directed edges between processes, from tests of local independence."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.stats import false_discovery_control
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._typing import BoolArray, Collection, FloatArray, IntArray, Seed
from .._validation import atomic_fit, check_flag, check_real, check_verbose
from ._edges import export_graph, read_variable_names
from ._gcm.local_independence import EdgeTests, LocalIndependenceTest
from ._input import read_variables
from ._methods import check_max_lag

if TYPE_CHECKING:
    import networkx


def _adjust_pvalues(pvalues: FloatArray, tested_mask: BoolArray) -> FloatArray:
    """Apply Benjamini and Hochberg's adjustment to the entries under ``tested_mask``."""
    adjusted, tested_mask = pvalues.copy(), tested_mask & ~np.isnan(pvalues)
    if tested_mask.any():
        adjusted[tested_mask] = false_discovery_control(pvalues[tested_mask])
    return adjusted


def _compute_strengths(tests: EdgeTests, adjacency: BoolArray) -> FloatArray:
    # An effect that is faster than a time step appears partly as an instantaneous correlation.
    instantaneous = tests.instantaneous_correlations + tests.instantaneous_correlations.T
    direct = np.hypot(tests.lagged_correlations, instantaneous * adjacency)
    return np.sqrt(direct * np.maximum(tests.pairwise_correlations, tests.lagged_correlations))


class LocalIndependenceGraph(Estimator):
    """Find which processes drive which, in systems that may have feedback.

    There is a directed edge from i to j when i's past helps to predict j's next increment, in
    drift or in volatility, given the pasts of all the others. This is a nonlinear form of Granger
    causality. Read more in :ref:`causal`.

    Parameters
    ----------
    alpha : float, default=0.01
        The p-value up to which an edge is drawn.
    fdr : bool, default=True
        Adjust the p-values by Benjamini and Hochberg's method, so that `alpha` bounds the expected
        fraction of edges that are false. Otherwise it is the type I error rate of each test.
    max_lag : int or "auto", default="auto"
        The longest lag that is tested, in time steps. ``"auto"`` is 30 or two of the longest season
        in the data, whichever is more, as far as the paths are long enough.
    variable_names : sequence, default=None
        A name for each variable. None takes the column labels or keys of ``X``, or else numbers.
    random_state : int, RandomState instance or None, default=0
        Seed of the random signs.
    n_jobs : int, default=None
        Number of workers. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show progress bars if positive.

    Attributes
    ----------
    adjacency_matrix_ : ndarray of bool, of shape (n_variables, n_variables)
        True at ``[i, j]`` for an edge from i to j. The diagonal is empty.
    pvalues_ : ndarray of shape (n_variables, n_variables)
        The p-value of each edge, and 1 on the diagonal. It is NaN if the edge cannot be tested,
        because a variable is constant, is rarely observed, or is determined by the others.
    lags_ : ndarray of int, of shape (n_variables, n_variables)
        The time steps from the cause to its effect, for each edge. It is 0 where there is no edge,
        and for a scalar cause.
    effects_ : ndarray of shape (n_variables, n_variables)
        The linear effect at that lag, in units of j for each unit of i, and 0 where there is no
        edge. For variables of several channels, it is that of the most strongly related two.
    max_lag_ : int
        The longest lag that was tested.
    strengths_ : ndarray of shape (n_variables, n_variables)
        The size of each effect, for ranking. Unlike a p-value, it does not grow with the data.
    instantaneous_matrix_, instantaneous_pvalues_ : ndarray of shape (n_variables, n_variables)
        Undirected edges: the pairs whose increments are correlated given all pasts and the other
        increments. A hidden cause, or an effect faster than a time step, produces one.
    variable_names_ : list
        The name of each variable.
    n_channels_in_ : tuple of int
        Number of channels in each variable.

    References
    ----------
    Didelez (2008), "Graphical models for marked point processes based on local independence".

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import LocalIndependenceGraph
    >>> recording = np.random.default_rng(0).normal(size=(500, 3))
    >>> recording[1:, 1] += np.abs(recording[:-1, 0])
    >>> np.argwhere(LocalIndependenceGraph().fit(recording).adjacency_matrix_)
    array([[0, 1]])
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        fdr: bool = True,
        max_lag: int | str = "auto",
        variable_names: Sequence[Hashable] | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fdr = fdr
        self.max_lag = max_lag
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
        """Test every directed edge.

        Parameters
        ----------
        X : variables
            As for :class:`KPCSkeleton`, but a table is always one recording, with a row for each
            time step and a column for each variable.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        alpha, verbose = check_real(self.alpha, "alpha", 0, 1), check_verbose(self.verbose)
        fdr, max_lag = check_flag(self.fdr, "fdr"), check_max_lag(self.max_lag)
        data = read_variables(self, X, recording=True)
        self.variable_names_ = read_variable_names(self.variable_names, data)
        test = LocalIndependenceTest(data.paths, max_lag, self.n_jobs, verbose)
        tests = test.test_edges(self.random_state)
        lagged, instantaneous = tests.lagged_pvalues, tests.instantaneous_pvalues
        if fdr:
            off_diagonal = ~np.eye(len(lagged), dtype=bool)
            lagged = _adjust_pvalues(lagged, off_diagonal)
            instantaneous = _adjust_pvalues(instantaneous, np.triu(off_diagonal))
        self.pvalues_ = lagged
        self.adjacency_matrix_ = lagged <= alpha
        self.instantaneous_pvalues_ = np.minimum(instantaneous, instantaneous.T)
        self.instantaneous_matrix_ = self.instantaneous_pvalues_ <= alpha
        self.strengths_ = _compute_strengths(tests, self.adjacency_matrix_)
        self.lags_, self.effects_ = test.estimate_effects(self.adjacency_matrix_)
        self.max_lag_ = test.max_lag
        return self

    def to_networkx(self) -> "networkx.DiGraph":
        """Export the directed edges, with `variable_names_` as the nodes. This needs networkx.

        Returns
        -------
        networkx.DiGraph
            Each edge has a ``pvalue``, a ``strength``, a ``lag`` and an ``effect``.
        """
        check_is_fitted(self)
        attributes: dict[str, FloatArray | IntArray] = {
            "pvalue": self.pvalues_,
            "strength": self.strengths_,
            "lag": self.lags_,
            "effect": self.effects_,
        }
        return export_graph(self.adjacency_matrix_, self.variable_names_, attributes, directed=True)
