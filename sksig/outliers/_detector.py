"""The outlier detector."""

from typing import Any, Self, override

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.base import OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._input import is_nested_table, validate_paths
from .._parallel import limit_blas_threads, run_tasks
from .._paths import Paths, compute_digest
from .._typing import Collection, FloatArray, IntArray, Seed
from .._validation import atomic_fit, check_real, check_verbose
from ._calibration import Calibration
from ._scorer import OutlierScorer
from ._splits import N_FOLDS, Timeline

_MIN_INDEPENDENT_PATHS = 8
#: Serial dependence is estimated on this many consecutive paths.
_MAX_DEPENDENCE_PATHS = 4096


def _fit_scorer(timeline: Timeline, seed: int, held_out: IntArray) -> OutlierScorer:
    references = timeline.select_references(held_out)
    if not len(references):
        raise ValueError(
            "A few paths of X overlap all the others, so none can be held out from them. Remove "
            "the paths that contain other paths."
        )
    return OutlierScorer.fit(
        timeline.paths.take(references), timeline.find_shared_data(references), seed
    )


def _score_fold(timeline: Timeline, seed: int, held_out: IntArray) -> FloatArray:
    scorer = _fit_scorer(timeline, seed, held_out)
    return scorer.compute_scores(timeline.paths.take(held_out))


def _compute_keys(paths: Paths) -> NDArray[np.bytes_]:
    """Return a hash of each path's values, which does not depend on the other paths."""
    return np.array([compute_digest(points) for points in paths], dtype="S16")


class SignatureOutlierDetector(OutlierMixin, Estimator):
    """Detect anomalous paths, with conformal p-values and a set false alarm rate.

    Fit it on normal paths. A new path's score is its distance from the nearest of them, in the
    feature group where that is most unusual. The groups are those of :class:`SignatureFeatures`,
    and four for each channel. The p-value ranks the score among the cross-validated scores of the
    normal paths, which may be overlapping windows. Read more in :ref:`outliers`.

    Parameters
    ----------
    alpha : float, default=0.01
        The false alarm rate: the probability that `predict` flags a new normal path.
    random_state : int, RandomState or None, default=0
        Fixes the draw of shapelets.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show progress bars if positive.

    Attributes
    ----------
    offset_ : float
        The value of `score_samples` below which a path is an outlier.
    n_independent_paths_ : int
        The largest number of training paths that share no observation. A p-value under
        ``1 / (n_independent_paths_ + 1)`` is extrapolated from the tail of the scores.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of steps seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    sksig.inspection.compute_attributions : Find the time of a fault.
    mmd_test : Test whether a whole sample of paths has drifted.

    Examples
    --------
    One of three new paths has a spike in one channel.

    >>> import numpy as np
    >>> from sksig import SignatureOutlierDetector
    >>> X = np.random.default_rng(0).normal(size=(123, 30, 3))
    >>> X[121, 12, 2] += 10
    >>> detector = SignatureOutlierDetector(alpha=0.01).fit(X[:120])
    >>> detector.predict(X[120:]).tolist()
    [1, -1, 1]
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @override
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @atomic_fit
    def fit(self, X: Collection, y: Any = None) -> Self:
        """Learn the normal paths, and the distribution of their held-out scores.

        Parameters
        ----------
        X : paths
            Normal paths, in any :ref:`form <data>`. At least 8 must share no observation.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted detector.
        """
        alpha, verbose = check_real(self.alpha, "alpha", 0.0, 1.0), check_verbose(self.verbose)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        paths = validate_paths(self, X, reset=True)
        if is_nested_table(X):
            self.n_features_in_ = len(X[0])
        timeline = Timeline.from_paths(paths)
        if timeline.n_clusters < _MIN_INDEPENDENT_PATHS:
            raise ValueError(
                f"X has n_samples={len(paths)}, of which {timeline.n_clusters} share no "
                f"observation, and calibration needs {_MIN_INDEPENDENT_PATHS}. Pass more paths, or "
                "cut the recording into shorter windows."
            )
        with limit_blas_threads():
            self._scorer = _fit_scorer(timeline, seed, np.empty(0, np.int64))
            firsts = timeline.paths.take(timeline.get_cluster_firsts()[:_MAX_DEPENDENCE_PATHS])
            features = np.nan_to_num(self._scorer.groups.channels.compute_features(firsts))
            folds = timeline.assign_folds(rankdata(features, axis=0))
        fold_indices = [np.flatnonzero(folds == fold) for fold in range(N_FOLDS)]
        fold_scores = run_tasks(
            _score_fold,
            fold_indices,
            shared=(timeline, seed),
            n_jobs=self.n_jobs,
            verbose=verbose,
            description="Calibration",
        )
        scores = np.concatenate(fold_scores)
        keys = _compute_keys(timeline.paths)[np.concatenate(fold_indices)]
        self._training_keys, key_indices = np.unique(keys, return_index=True)
        self._training_scores = scores[key_indices]
        self._calibration = Calibration.fit(scores.max(axis=1), timeline.n_clusters)
        self.offset_ = -self._calibration.compute_threshold(alpha)
        self.n_independent_paths_ = timeline.n_clusters
        return self

    def score_samples(self, X: Collection) -> FloatArray:
        """Compute how normal each path is.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths,)
            Lower for outliers. A training path gets its cross-validated score, since it would
            otherwise be its own nearest neighbour.
        """
        return -self._compute_scores(X).max(axis=1)

    def _compute_scores(self, X: Collection) -> FloatArray:
        check_is_fitted(self)
        paths = validate_paths(self, X, reset=False)
        scores = self._scorer.compute_scores(paths, self.n_jobs, check_verbose(self.verbose))
        keys = _compute_keys(paths)
        indices = np.searchsorted(self._training_keys, keys) % len(self._training_keys)
        is_training_path = self._training_keys[indices] == keys
        return np.where(is_training_path[:, None], self._training_scores[indices], scores)

    def decision_function(self, X: Collection) -> FloatArray:
        """Compute `score_samples` less `offset_`.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths,)
            Negative for outliers.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Collection) -> IntArray:
        """Flag the paths whose p-value is at most `alpha`.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths,)
            -1 for an outlier, and 1 for a normal path.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def compute_pvalues(self, X: Collection) -> FloatArray:
        """Compute the probability that a normal path is at least as unusual as each of these.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths,)
            The conformal p-values.
        """
        scores = -self.score_samples(X)
        return self._calibration.compute_pvalues(scores)

    def compute_channel_scores(self, X: Collection) -> FloatArray:
        """Compute how unusual each channel of each path is, to find the faulty one.

        Parameters
        ----------
        X : paths
            Paths with the training paths' channels, and any lengths.

        Returns
        -------
        ndarray of shape (n_paths, n_channels)
            Higher for a fault. A score above ``-offset_`` is enough to make its path an outlier.
        """
        return self._compute_scores(X)[:, 1:]
