"""The one estimate of serial dependence between rows, for the tests and for cross-validation.

Rows are feature vectors in their order in time. A few abrupt changes of mean, as between regimes
or sorted classes, make distant rows alike without any persistence, so they are removed first.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from .._typing import FloatArray, IntArray
from .scaling import compute_principal_axes

#: The estimate stops at this fraction of the rows, past which autocovariances are unreliable.
_MAX_LAG_FRACTION = 0.2
#: After lag 1, dependence ends at the first lag whose z-score is below this.
_DECAYED_Z_SCORE = 2.0
#: The block size over the first independent lag. It leaves adjacent blocks almost independent.
_LAGS_PER_BLOCK = 3
_MAX_CHANGE_POINTS = 8
#: A regime has at least this many rows, and this fraction of all rows. Shorter ones are bursts.
_MIN_REGIME_ROWS, _MIN_REGIME_FRACTION = 5, 0.04
#: A change is abrupt if it leaves less than this fraction of the lag-1 autocovariance it removes.
_MAX_REMAINING_FRACTION = 0.1
#: With more features than this for each row, any split would separate its two segments.
_MAX_COMPONENTS_PER_ROW = 0.2
_MAX_LANDMARKS = 128


def compute_block_size(lag: int) -> int:
    """Return how many consecutive rows make a block that is almost independent of the next."""
    return _LAGS_PER_BLOCK * (lag + 1) if lag else 1


def compute_gram_features(gram: FloatArray) -> FloatArray:
    """Return rows whose inner products approximate a positive semidefinite ``gram``."""
    landmarks = np.unique(np.linspace(0, len(gram) - 1, _MAX_LANDMARKS).round().astype(np.int64))
    eigenvalues, vectors = np.linalg.eigh(gram[np.ix_(landmarks, landmarks)])
    is_kept = eigenvalues > 1e-8 * max(eigenvalues[-1], 0.0)
    return gram[:, landmarks] @ (vectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]))


def _subtract_means(rows: FloatArray, labels: IntArray) -> FloatArray:
    """Subtract from each row the mean of the rows with its label. Labels count from 0."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    means = np.add.reduceat(rows[order], np.cumsum(counts) - counts) / counts[:, None]
    residuals = rows - means[labels]
    # The rounding error of a constant is itself constant, and would look persistent.
    return residuals * (np.abs(residuals).max(axis=0) > 1e-10 * np.abs(rows).max(axis=0))


class _Autocovariance:
    """The z-scores of the rows' summed autocovariances, under random reordering."""

    def __init__(self, rows: FloatArray, labels: IntArray) -> None:
        self.rows = _subtract_means(rows, labels)
        squared_norms = np.einsum("ij,ij->i", self.rows, self.rows)
        tall = self.rows if len(rows) > rows.shape[1] else self.rows.T
        off_diagonal = np.square(tall.T @ tall).sum() - squared_norms @ squared_norms
        self.null_std = math.sqrt(max(off_diagonal, 0.0) / (len(rows) - 1))
        # Subtracting a label's mean gives each pair of its rows a negative covariance.
        self.labels = labels
        self.biases = squared_norms / np.maximum(np.bincount(labels) - 1, 1)[labels]

    def _compute_products(self, lag: int) -> FloatArray:
        products = np.einsum("ij,ij->i", self.rows[lag:], self.rows[:-lag])
        return products + self.biases[lag:] * (self.labels[lag:] == self.labels[:-lag])

    def is_dependent(self, threshold: float) -> bool:
        # Two adjacent outliers are not serial dependence, so the largest product is excluded.
        products = self._compute_products(1)
        return bool(products.sum() - products.max() > threshold * self.null_std > 0)

    def find_last_dependent_lag(self) -> int:
        lag = 2
        while (
            lag < int(_MAX_LAG_FRACTION * len(self.rows))
            and self._compute_products(lag).sum() > _DECAYED_Z_SCORE * self.null_std
        ):
            lag += 1 + lag // 10
        return lag - 1


def _find_best_split(rows: FloatArray, min_rows: int) -> tuple[float, int]:
    """Return the largest reduction in the sum of squares from one change of mean, and its index."""
    splits = np.arange(min_rows, len(rows) - min_rows + 1)
    if not len(splits):
        return 0.0, 0
    sums = np.cumsum(rows - rows.mean(axis=0), axis=0)[splits - 1]
    gains = np.einsum("ij,ij->i", sums, sums) * len(rows) / (splits * (len(rows) - splits))
    return float(gains.max()), int(splits[gains.argmax()])


def _is_abrupt(before: FloatArray, after: FloatArray) -> bool:
    """Return whether two segments are flat, relative to the change of mean between them.

    A persistent process wanders within any two segments about as much as between them.
    """
    change = after.mean(axis=0) - before.mean(axis=0)
    residuals = np.concatenate([(rows - rows.mean(axis=0)) @ change for rows in (before, after)])
    removed = (change @ change) ** 2 * len(before) * len(after) / len(residuals)
    standard_error = residuals @ residuals / math.sqrt(len(residuals))
    remaining = max(float(residuals[1:] @ residuals[:-1]), 0.0) + standard_error
    return bool(remaining < _MAX_REMAINING_FRACTION * removed)


def _find_change_points(centred: FloatArray) -> list[int]:
    """Return the finest binary segmentation in which every change is abrupt."""
    n_rows = len(centred)
    min_rows = max(_MIN_REGIME_ROWS, int(_MIN_REGIME_FRACTION * n_rows))
    max_components = max(int(_MAX_COMPONENTS_PER_ROW * n_rows), 1)
    if centred.shape[1] > max_components:
        centred = centred @ compute_principal_axes(centred, max_components, 1e-12)[1]

    best_splits = {(0, n_rows): _find_best_split(centred, min_rows)}
    change_points: list[int] = []
    for _ in range(_MAX_CHANGE_POINTS):
        start, stop = max(best_splits, key=best_splits.__getitem__)
        gain, split = best_splits.pop((start, stop))
        if gain <= 0:
            break
        for segment in (start, start + split), (start + split, stop):
            best_splits[segment] = _find_best_split(centred[slice(*segment)], min_rows)
        segments = sorted(best_splits)
        if all(_is_abrupt(centred[slice(*a)], centred[slice(*b)]) for a, b in pairwise(segments)):
            change_points = [first_row for first_row, _ in segments[1:]]
    return change_points


def estimate_dependence_lags(
    groups: Sequence[FloatArray],
    *,
    false_positive_rate: float = 0.01,
    strata: IntArray | None = None,
) -> IntArray:
    """Return, for each group of features, how many following rows a row depends on.

    Independent rows get 0 in every group, except with about ``false_positive_rate``. A change of
    regime that one group shows is removed from all. ``strata`` labels rows whose means are known
    to differ, such as classes.
    """
    lags = np.zeros(len(groups), np.int64)
    if not len(groups) or len(groups[0]) < 3:
        return lags
    n_rows = len(groups[0])
    labels = np.zeros(n_rows, np.int64) if strata is None else np.unique_inverse(strata)[1]
    threshold = -ndtri(false_positive_rate / len(groups))

    dependent, change_points = [], set()
    for index, rows in enumerate(groups):
        autocovariance = _Autocovariance(np.asarray(rows, np.float64), labels)
        if autocovariance.is_dependent(threshold):
            dependent.append(index)
            change_points.update(_find_change_points(autocovariance.rows))

    regimes = np.searchsorted(sorted(change_points), np.arange(n_rows), side="right")
    labels = np.unique_inverse(regimes * n_rows + labels)[1]
    for index in dependent:
        autocovariance = _Autocovariance(np.asarray(groups[index], np.float64), labels)
        if autocovariance.is_dependent(threshold):
            lags[index] = autocovariance.find_last_dependent_lag()
    return lags


def estimate_dependence_lag(
    rows: FloatArray, *, false_positive_rate: float = 0.01, strata: IntArray | None = None
) -> int:
    """Apply :func:`estimate_dependence_lags` to one group, of one or two dimensions."""
    groups = [rows.reshape(len(rows), -1)]
    lags = estimate_dependence_lags(groups, false_positive_rate=false_positive_rate, strata=strata)
    return int(lags[0])


def estimate_variance_inflation(values: FloatArray) -> float:
    """Return how much serial dependence inflates the variance of a correlation.

    This is Bartlett's formula, for two independent series with the autocorrelations of the centred
    ``values``. Regimes inflate that variance as persistence does, so they are not removed.
    """
    variance, inflation, lag = float(values @ values), 1.0, 1
    min_covariance = _DECAYED_Z_SCORE * variance / math.sqrt(len(values))
    while lag < _MAX_LAG_FRACTION * len(values):
        covariance = float(values[lag:] @ values[:-lag])
        if abs(covariance) <= min_covariance:
            break
        lag_step = 1 + lag // 10
        inflation += 2 * lag_step * (covariance / variance) ** 2
        lag += lag_step
    return inflation
