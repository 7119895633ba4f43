"""The contribution of each interval of each channel to single predictions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector

from .._typing import Collection, FloatArray, IntArray, Seed
from .._validation import check_integer
from ._perturbation import Perturbation


def _compute_responses(estimator: Any, X: Collection) -> FloatArray:
    """Return a column for each class or output, from one call of the estimator."""
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        is_detector = hasattr(estimator, "__sklearn_tags__") and is_outlier_detector(estimator)
        responses = -estimator.decision_function(X) if is_detector else estimator.predict(X)
        return np.asarray(responses, dtype=np.float64).reshape(len(responses), -1)
    if hasattr(estimator, "decision_function"):
        responses = np.asarray(estimator.decision_function(X), dtype=np.float64)
        responses = np.column_stack([-responses, responses]) if responses.ndim == 1 else responses
    elif hasattr(estimator, "predict_proba"):
        responses = np.asarray(estimator.predict_proba(X), dtype=np.float64)
    else:
        responses = 1.0 * (np.reshape(estimator.predict(X), (-1, 1)) == classes)
    if responses.shape[1:] != (len(classes),):
        raise ValueError(
            f"The estimator's scores have shape {responses.shape}, but attributions need one "
            f"column for each of its {len(classes)} classes."
        )
    return responses


def _select_columns(estimator: Any, responses: FloatArray, target: Hashable) -> IntArray:
    """Return the column of ``responses`` to explain in each row."""
    n_paths, n_columns = responses.shape
    if hasattr(estimator, "classes_"):
        classes = np.asarray(estimator.classes_).tolist()
        if target is None:
            return responses.argmax(axis=1)
        if target not in classes:
            raise ValueError(f"target={target!r} is not among the estimator's classes, {classes}.")
        return np.full(n_paths, classes.index(target))
    if target is None and n_columns > 1:
        raise ValueError(
            f"The estimator predicts {n_columns} outputs. Set target to the index of one."
        )
    index = 0 if target is None else check_integer(target, "target", 0, n_columns - 1)
    return np.full(n_paths, index)


def compute_attributions(
    estimator: BaseEstimator,
    X: Collection,
    *,
    n_intervals: int | None = None,
    background: Collection = None,
    target: Hashable = None,
    n_repeats: int = 5,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> FloatArray:
    """Compute the contribution of each interval of time in each channel to each prediction.

    An attribution is the mean decrease in the estimator's response when the interval is replaced by
    that of another path, as in :func:`compute_importance`. A regressor's response is its
    prediction. A classifier's is the class's `decision_function`, or else its probability. An
    outlier detector's is its negated `decision_function`, so a positive value marks a fault. Read
    more in :ref:`inspection`.

    Parameters
    ----------
    estimator : estimator
        Any fitted estimator or pipeline that takes `X`.
    X : paths
        The paths to explain, in any :ref:`form <data>`.
    n_intervals : int, default=None
        Number of intervals of equal duration in each path. None means 10, or one for each step of
        shorter paths.
    background : paths, default=None
        The paths that donate segments, such as the training paths. None means the other paths of
        `X`, which must then be typical of the data, and not all of one class.
    target : label or int, default=None
        The class to explain, or the index of a regressor's output. None means each path's
        predicted class.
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
    ndarray of shape (n_paths, n_intervals, n_channels)
        The attributions, in the units of the response.

    See Also
    --------
    compute_importance : What matters to the model's score over all paths.
    sksig.plot.ImportanceDisplay : Plot the attributions of one path.

    Examples
    --------
    The target is the mean of the first channel over the last quarter of the path.

    >>> import numpy as np
    >>> from sksig import SignatureRegressor
    >>> from sksig.inspection import compute_attributions
    >>> X = np.random.default_rng(0).normal(size=(61, 20, 2))
    >>> X[60, 15:, 0] += 2
    >>> model = SignatureRegressor().fit(X[:60], X[:60, 15:, 0].mean(axis=1))
    >>> attributions = compute_attributions(model, X[60:], n_intervals=4, background=X[:60])
    >>> divmod(int(attributions[0].argmax()), 2)
    (3, 0)
    """
    perturbation = Perturbation.read(X, background, n_intervals, n_repeats)
    cells = perturbation.target.cells
    responses = _compute_responses(estimator, cells.build_collection(cells.values))
    selection = np.arange(len(responses)), _select_columns(estimator, responses, target)

    def evaluate(collection: Collection) -> FloatArray:
        return _compute_responses(estimator, collection)[selection]

    donor_responses = responses if background is None else _compute_responses(estimator, background)
    if hasattr(estimator, "classes_"):
        order = np.lexsort((donor_responses.max(axis=1), donor_responses.argmax(axis=1)))
    else:
        order = np.argsort(donor_responses[:, selection[1][0]], kind="stable")
    decreases = perturbation.compute_decreases(
        evaluate, responses[selection], order, random_state, n_jobs, verbose
    )
    return np.ascontiguousarray(decreases.mean(axis=2).transpose(2, 0, 1))
