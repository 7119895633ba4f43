"""Permutation importance of each interval of each channel."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring

from .._input import read_target
from .._paths import Paths
from .._typing import Collection, FloatArray, Seed
from ._perturbation import Perturbation

type Scorer = Callable[[Any, Collection, Any], float]


@dataclass(frozen=True, eq=False)
class ImportanceResult:
    """The result of :func:`compute_importance`.

    Attributes
    ----------
    importances_mean : ndarray of shape (n_intervals, n_channels)
        The mean decrease in the score.
    importances_std : ndarray of shape (n_intervals, n_channels)
        Its standard deviation over the repeats.
    importances : ndarray of shape (n_intervals, n_channels, n_repeats)
        The decrease in each repeat.
    channel_names : list
        The column labels of `X`, or else the channels' indices.
    interval_edges : ndarray of shape (n_intervals + 1,)
        The time from a path's first step to each edge, in `time_unit`.
    time_unit : str
        "steps", "seconds" for dates, or "index units" for a numeric index. It is "fraction of
        duration" if the paths differ in duration.
    """

    importances_mean: FloatArray
    importances_std: FloatArray
    importances: FloatArray
    channel_names: list[Hashable]
    interval_edges: FloatArray
    time_unit: str


def compute_interval_edges(paths: Paths, n_intervals: int) -> tuple[FloatArray, str]:
    """Return the edges of the intervals, in the paths' unit of time if they share a duration."""
    fractions, spans = np.linspace(0, 1, n_intervals + 1), paths.get_time_spans()
    if spans is None:
        durations, unit = paths.lengths - 1.0, "steps"
    else:
        durations, unit = spans[:, 1] - spans[:, 0], "seconds" if paths.dated else "index units"
    if durations[0] and np.allclose(durations, durations[0], atol=0):
        return fractions * durations[0], unit
    return fractions, "fraction of duration"


def _score_log_likelihood(estimator: Any, X: Collection, y: Any) -> float:
    """Return the negative log loss. Unlike scikit-learn's, it lets ``y`` lack some classes."""
    is_true_class = np.reshape(y, (-1, 1)) == estimator.classes_
    probabilities = np.sum(estimator.predict_proba(X) * is_true_class, axis=1)
    return float(np.mean(np.log(np.maximum(probabilities, np.finfo(float).eps))))


def _select_scorer(estimator: Any, y: Any, scoring: str | Scorer | None) -> Scorer:
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be None, a scorer's name or a callable; got {scoring!r}.")
    has_probabilities = hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_")
    if scoring is None and has_probabilities and y.size == len(y):
        if not (is_known := np.isin(y, estimator.classes_)).all():
            raise ValueError(
                f"y holds the label {y[~is_known].tolist()[0]!r}, which is not among the "
                f"estimator's classes, {np.asarray(estimator.classes_).tolist()}."
            )
        return _score_log_likelihood
    return check_scoring(estimator, scoring)


def compute_importance(
    estimator: BaseEstimator,
    X: Collection,
    y: ArrayLike,
    *,
    n_intervals: int | None = None,
    scoring: str | Scorer | None = None,
    n_repeats: int = 5,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> ImportanceResult:
    """Compute the permutation importance of each interval of time in each channel.

    In every path, the interval is replaced by that of another path, and joined to the steps around
    it without a jump. The importance is the decrease in the score. `X` is scored once as it is,
    and at most once for each interval, channel and repeat. Read more in :ref:`inspection`.

    Parameters
    ----------
    estimator : estimator
        Any fitted estimator or pipeline that takes `X`.
    X : paths
        Paths in any :ref:`form <data>`, preferably not those of training.
    y : array-like of shape (n_paths,) or (n_paths, n_targets)
        Their targets.
    n_intervals : int, default=None
        Number of intervals of equal duration in each path. None means 10, or one for each step of
        shorter paths. 1 gives the importance of whole channels.
    scoring : str or callable, default=None
        A scikit-learn scorer, or its name. None means the negative log loss for a classifier with
        `predict_proba`, and otherwise the estimator's `score`.
    n_repeats : int, default=5
        Number of replacements of each segment.
    random_state : int, RandomState or None, default=0
        Fixes the draw of the paths that donate segments.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show a progress bar if positive.

    Returns
    -------
    ImportanceResult
        The importances, of shape (n_intervals, n_channels), and the labels of both axes.

    See Also
    --------
    compute_attributions : The same for each prediction.
    sksig.plot.ImportanceDisplay : Plot the result.

    Examples
    --------
    The classes differ in the second channel, in the third quarter of the path.

    >>> import numpy as np
    >>> from sksig import SignatureClassifier
    >>> from sksig.inspection import compute_importance
    >>> X, y = np.random.default_rng(0).normal(size=(60, 20, 2)), np.arange(60) % 2
    >>> X[y == 1, 10:15, 1] += 2
    >>> model = SignatureClassifier().fit(X[:40], y[:40])
    >>> result = compute_importance(model, X[40:], y[40:], n_intervals=4)
    >>> divmod(int(result.importances_mean.argmax()), 2)
    (2, 1)
    """
    perturbation = Perturbation.read(X, None, n_intervals, n_repeats)
    target = perturbation.target
    targets = read_target(y, target.located, estimator)
    scorer = _select_scorer(estimator, targets, scoring)

    def score(collection: Collection) -> float:
        return scorer(estimator, collection, targets)

    baseline = score(target.cells.build_collection(target.cells.values))
    order = np.argsort(targets.reshape(len(targets), -1)[:, 0], kind="stable")
    decreases = perturbation.compute_decreases(
        score, baseline, order, random_state, n_jobs, verbose
    )
    return ImportanceResult(
        decreases.mean(axis=2),
        decreases.std(axis=2),
        decreases,
        target.channel_names,
        *compute_interval_edges(target.located, target.n_intervals),
    )
