"""The estimator of the direction of time."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from .._input import (
    PairedScoreMixin,
    align_by_id,
    as_paths,
    check_has_increments,
    is_nested_table,
    validate_paths,
)
from .._paths import Paths
from .._typing import Collection, FloatArray
from .._validation import atomic_fit
from ..kernels import BaseKernel
from ..kernels._parameters import KernelEstimator
from ._diagnosis import tabulate_decisions
from ._input_checks import check_rows_are_series, has_date_index
from ._labels import Label, find_forward_index, read_direction_labels
from ._observations import trim_series
from ._rules.config import check_rule_config
from ._rules.decision import DirectionRule
from ._rules.selection import select_rule
from ._rules.signature import KernelRidgeModel, SignatureRule


class TimeDirectionClassifier(PairedScoreMixin, ClassifierMixin, KernelEstimator):
    """Tell whether series run forward or backward in time.

    A linear process with non-Gaussian noise leaves residuals that are less Gaussian in its true
    direction. Four rules use this, and need no training. A fifth learns from examples. `predict`
    always picks a direction; :meth:`diagnose` says when it can be trusted. Read more in
    :ref:`direction`.

    Parameters
    ----------
    rule : {"auto", "bayes", "mmd", "kurtosis", "hsic", "signature"}, default="auto"
        How to decide.

        - "auto" is "bayes", unless `y` is given and "signature" does better in cross-validation.
        - "bayes" compares Bayes factors, averaged over noise distributions. It is the most
          accurate on linear series, gives posterior probabilities, and abstains on other series.
          On several channels its model is a vector autoregression.
        - "mmd" and "kurtosis" pick the higher :func:`gaussianity_mmd` or absolute
          :func:`gaussianity_kurtosis` of the residuals. They are the fastest.
        - "hsic" picks the residuals that depend less on the past, by :func:`scalar_hsic_test`.
        - "signature" learns to tell the series from their reversals, as
          :class:`SignatureClassifier` would. It suits nonlinear series, of any channels.
    order : "auto" or (int, int), default="auto"
        The ARMA order ``(p, q)``. "auto" averages the rule over each series' four best orders.
        Several channels take the best ``p`` alone, and ``q = 0``.
    max_order : (int, int), default=(5, 5)
        The largest ``p`` and ``q`` that "auto" tries.
    criterion : {"bic", "aic"}, default="bic"
        What ranks and weights the orders under "auto".
    confidence : float, default=0.95
        The probability that "bayes" and "signature" need for a verdict.
    alpha : float, default=0.05
        The level at which residuals are tested for independence. For a verdict, "bayes" needs
        those of its direction to pass, and the next three rules need exactly one direction's to.
    delta : float, default=0.1
        Those three also need the two p-values to differ by more than this.
    lags : int, default=1
        Past values that the HSIC test looks at, or that are added as channels for `path_kernel`.
    path_kernel : :ref:`kernel <path-kernel>`, default=None
        The kernel of "signature". None weights the default feature groups. A frozen kernel gets
        the series unchanged, neither standardised nor with `lags`.
    C : float, default=100.0
        Inverse strength of the ridge on `path_kernel`. The default model tunes its own penalty.
    forward_label : scalar, default=None
        The label in `y` that means forward. None recognises names such as "forward" or "reversed".
        Failing that, a linear rule picks the label it agrees with on the training series, and
        "signature" takes the larger label.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels, or ``["backward", "forward"]`` if `y` was None.
    forward_label_ : scalar
        The class that means forward.
    rule_ : str
        The rule in use, which is never "auto".
    cv_scores_ : dict of str to float
        The held-out accuracy of "bayes" and of "signature", if "auto" compared them.
    views_ : list of (str, float)
        The feature groups of "signature" and their weights, if `path_kernel` is None.
    path_kernel_ : estimator
        The fitted kernel of "signature", if `path_kernel` is given.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of time steps seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    reversibility_test : Test whether a series has a direction at all.
    sksig.datasets.reverse_half : Make labels for cross-validation.
    sksig.plot.ResidualsDisplay : Show the residuals of both directions.

    References
    ----------
    Hernández-Lobato, Morales-Mombiela and Suárez, "Gaussianity Measures for Detecting the
    Direction of Causal Time Series".

    Examples
    --------
    >>> from sksig import TimeDirectionClassifier
    >>> from sksig.datasets import make_arma_series
    >>> x = make_arma_series(1, 500, power=2, random_state=0)[0]
    >>> gaussian = make_arma_series(1, 300, power=1, random_state=0)[0]
    >>> X = [x, x[::-1], gaussian]
    >>> report = TimeDirectionClassifier().fit(X).diagnose(X)
    >>> report.verdict.tolist(), report.reason.tolist()
    (['forward', 'backward', 'undecided'], ['', '', 'noise looks Gaussian'])
    """

    def __init__(
        self,
        rule: str = "auto",
        *,
        order: tuple[int, int] | str = "auto",
        max_order: tuple[int, int] = (5, 5),
        criterion: str = "bic",
        confidence: float = 0.95,
        alpha: float = 0.05,
        delta: float = 0.1,
        lags: int = 1,
        path_kernel: BaseKernel | FrozenEstimator | None = None,
        C: float = 100.0,
        forward_label: Label | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.rule = rule
        self.order = order
        self.max_order = max_order
        self.criterion = criterion
        self.confidence = confidence
        self.alpha = alpha
        self.delta = delta
        self.lags = lags
        self.path_kernel = path_kernel
        self.C = C
        self.forward_label = forward_label
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # Tables of unrelated features have no direction to find.
        tags.classifier_tags.poor_score = True
        tags.target_tags.required = False
        tags.input_tags.allow_nan = True
        return tags

    @atomic_fit
    def fit(self, X: Collection, y: ArrayLike | None = None) -> Self:
        """Learn the labels, choose the rule, and train it if it is "signature".

        Parameters
        ----------
        X : paths
            Series of any lengths, in any :ref:`form <data>`. They may have missing values.
        y : array-like of shape (n_series,), default=None
            One of two labels for each series. None says that they all run forward. With labels,
            times that are out of order are refused, and not sorted.

        Returns
        -------
        self
            The fitted classifier.
        """
        config = check_rule_config(self)
        if has_date_index(X):
            check_rows_are_series(X)
        # Sorting a labelled series by its dates could undo the reversal that is labelled.
        series = check_has_increments(validate_paths(self, X, reset=True, sort=y is None))
        if is_nested_table(X):
            self.n_features_in_ = len(X[0])
        classes, class_indices = read_direction_labels(align_by_id(y, series), len(series))
        known_index = find_forward_index(classes, self.forward_label)
        forward_index = 1 if known_index is None else known_index
        rule, swaps_labels, cv_scores = select_rule(
            config,
            trim_series(series),
            class_indices == forward_index,
            has_labels=y is not None,
            may_swap_labels=known_index is None,
        )
        if swaps_labels:
            forward_index = 1 - forward_index

        self._rule, self.rule_ = rule, rule.name
        self.classes_, self.forward_label_ = classes, classes.tolist()[forward_index]
        # A rule's scores favour forward, but scikit-learn's favour classes_[1].
        self._score_sign = 1.0 if forward_index else -1.0
        if cv_scores is not None:
            self.cv_scores_ = cv_scores
        if isinstance(rule, SignatureRule):
            if isinstance(rule.model, KernelRidgeModel):
                self.path_kernel_ = rule.model.estimator
            else:
                self.views_ = rule.model.group_weights
        return self

    def _prepare_prediction(self, X: Collection) -> tuple[DirectionRule, Paths]:
        check_is_fitted(self)
        series = validate_paths(self, X, reset=False)
        return self._rule.with_n_jobs(self.n_jobs, self.verbose), trim_series(series)

    def decision_function(self, X: Collection) -> FloatArray:
        """Score each series. Reversing a series negates its score.

        Parameters
        ----------
        X : paths
            Series of any lengths.

        Returns
        -------
        ndarray of shape (n_series,)
            Positive for ``classes_[1]``, and zero where neither class is favoured. Under "bayes"
            and "signature" it is the log-odds of `predict_proba`. Under the other rules it is the
            plain difference between the two directions' measures.
        """
        rule, series = self._prepare_prediction(X)
        return self._score_sign * rule.compute_scores(series) + 0.0  # adding 0.0 normalises -0.0

    def predict(self, X: Collection) -> NDArray[np.generic]:
        """Pick the likelier direction of each series, however low the confidence.

        Parameters
        ----------
        X : paths
            Series of any lengths.

        Returns
        -------
        ndarray of shape (n_series,)
            Labels from `classes_`.
        """
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def predict_proba(self, X: Collection) -> FloatArray:
        """Estimate the probability of each class, shrunk towards 1/2 where there is no verdict.

        Parameters
        ----------
        X : paths
            Series of any lengths.

        Returns
        -------
        ndarray of shape (n_series, 2)
            Probabilities in the order of `classes_`. Those of "mmd", "kurtosis" and "hsic" are
            approximate.
        """
        rule, series = self._prepare_prediction(X)
        log_odds = [decision.log_odds for decision in rule.decide_directions(series)]
        return special.expit(np.outer(log_odds, [-self._score_sign, self._score_sign]))

    def score(self, X: Collection, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X : paths
            Series of any lengths. As in `fit`, times that are out of order are refused.
        y : array-like of shape (n_series,)
            Their true labels.
        sample_weight : array-like of shape (n_series,), default=None
            Their weights.

        Returns
        -------
        float
            The fraction of the series whose direction is predicted correctly.
        """
        as_paths(X, sort=False, fitted=True, allow_nan=True)
        return super().score(X, y, sample_weight)

    def diagnose(self, X: Collection) -> Bunch:
        """Give a verdict on each series, or the reason why there is none.

        Parameters
        ----------
        X : paths
            Series of any lengths.

        Returns
        -------
        :class:`~sklearn.utils.Bunch`
            Arrays with an entry for each series, ready for ``pandas.DataFrame``. What a rule did
            not compute is NaN, or -1 for an order.

            verdict
                "forward", "backward" or "undecided", whatever the labels.
            reason
                Empty if decided. Otherwise "noise looks Gaussian", "no linear model fits",
                "weak evidence", "rests on one shock", "rests on the scale of the values",
                "too short", "constant series" or "no noise".
            probability
                The probability of forward.
            score
                The score of `decision_function`, signed so that positive is forward.
            forward_evidence, backward_evidence
                The rule's measure: the log Bayes factor against Gaussian noise, the squared MMD,
                the absolute k-statistic or the HSIC test's log p-value.
            forward_pvalue, backward_pvalue
                P-values for the independence of the residuals. A small one means a poor fit.
            gaussianity
                Under "bayes", the probability of Gaussian noise at even prior odds. Otherwise the
                lesser of the two directions' Jarque-Bera p-values.
            ar_order, ma_order
                The order of the leading model.
        """
        rule, series = self._prepare_prediction(X)
        return tabulate_decisions(rule.decide_directions(series))
