"""Turn ``cv``, ``groups`` and the dependence found in the data into the folds that tune a model."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, override

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, LeaveOneOut, check_cv

from ._features.summaries import compute_path_statistics
from ._input.pairing import align_by_id
from ._paths import Paths, UniqueSamples, resample_paths
from ._paths.overlap import Overlap, find_overlap
from ._stats.folds import (
    Fold,
    Folds,
    make_group_folds,
    make_group_intervals,
    make_lag_intervals,
    make_purged_folds,
)
from ._stats.scaling import compute_normal_scores
from ._stats.serial_dependence import estimate_dependence_lag, estimate_dependence_lags
from ._typing import FloatArray, IntArray

#: "auto", a number of folds, a scikit-learn splitter, or a list of training and test indices.
type CrossValidator = str | int | BaseCrossValidator | Sequence[tuple[ArrayLike, ArrayLike]]

#: A false positive makes a fit depend on the order of independent rows.
_FALSE_POSITIVE_RATE = 1e-3
_MIN_DEPENDENT_ROWS = 20
_OUTLINE_POINTS, _MAX_TESTED_COLUMNS = 8, 64
#: Dates order the blocks if the paths' starts range over this many times a path's duration.
_MIN_DURATIONS = 4
_OVERLAP = "overlap"


class Dependence(NamedTuple):
    """The arguments of ``make_purged_folds``, and the evidence for them."""

    order: IntArray
    intervals: list[FloatArray]
    reason: str


class PurgedBlocks(BaseCrossValidator):
    """The folds that ``cv="auto"`` chose for one training set, whose rows they index."""

    def __init__(self, folds: Folds, samples: UniqueSamples, reason: str) -> None:
        self.folds, self.reason = folds, reason
        self._rows, self._distinct_rows = samples.used, samples.groups

    @property
    def has_overlap(self) -> bool:
        return self.reason.startswith(_OVERLAP)

    @override
    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.folds.splits)

    @override
    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[IntArray, IntArray]]:
        for fold in self.folds.splits:
            is_test, is_excluded = (np.isin(self._distinct_rows, rows) for rows in fold)
            yield self._rows[~is_excluded], self._rows[is_test]

    @override
    def __repr__(self) -> str:
        return f"PurgedBlocks(n_splits={self.get_n_splits()}, reason={self.reason!r})"


def _read_groups(groups: ArrayLike, samples: Any) -> tuple[Any, IntArray]:
    """Return the group label of each sample, and its integer code."""
    labels = np.asarray(align_by_id(groups, samples, "groups"))
    if labels.shape != (len(samples),):
        raise ValueError(f"groups must have shape {(len(samples),)}; got {labels.shape}.")
    if labels.dtype.kind == "O":
        is_missing = np.isin(labels.astype(str), ["None", "nan", "NaT", "<NA>"])
        labels = labels.astype(str)
    else:
        is_missing = labels != labels
    if is_missing.any():
        raise ValueError(f"groups is missing at index {is_missing.argmax()}. Label every sample.")
    return labels, np.unique_inverse(labels)[1]


def estimate_purge_lag(
    features: Sequence[FloatArray], targets: FloatArray, classes: IntArray | None
) -> int:
    """Return how many following rows share both a row's features and its targets.

    Leave-one-out is biased only if they share both. The similarity that comes from sorting the
    rows by their targets does not count.
    """
    n_rows = len(targets)
    if n_rows < _MIN_DEPENDENT_ROWS:
        return 0
    scores, strata = compute_normal_scores(targets[:, :_MAX_TESTED_COLUMNS]), classes
    target_lag = estimate_dependence_lag(scores, false_positive_rate=_FALSE_POSITIVE_RATE)
    increments = np.diff(scores, axis=0)
    if classes is None and ((increments >= 0).all(axis=0) | (increments <= 0).all(axis=0)).any():
        strata = np.arange(n_rows) // math.isqrt(n_rows // 4)
    # The estimate ignores a few long runs of equal targets, but their rows do share them.
    if np.square(increments).sum() < np.square(scores - scores.mean(axis=0)).sum() / 2:
        target_lag = target_lag or n_rows
    if not target_lag:
        return 0
    feature_lags = estimate_dependence_lags(
        [compute_normal_scores(group[:, :_MAX_TESTED_COLUMNS]) for group in features],
        false_positive_rate=_FALSE_POSITIVE_RATE,
        strata=strata,
    )
    return min(target_lag, int(feature_lags.max()))


def _compute_overlap_intervals(overlap: Overlap) -> FloatArray:
    """Return the windows' intervals on one axis, on which no two units intersect."""
    spans = np.column_stack([overlap.starts, overlap.ends])
    if overlap.by_timestamps:
        return _convert_time_spans(spans)
    return spans + np.array([0, 1]) + (np.ptp(spans) + 1) * overlap.units[:, None]


def _convert_time_spans(spans: FloatArray) -> FloatArray:
    """Turn first and last times into intervals, whose stops are exclusive."""
    return spans - spans.min() + np.array([0, 1e-12 * np.ptp(spans)])


def find_dependence(
    paths: Paths, targets: FloatArray, classes: IntArray | None = None
) -> Dependence | None:
    """Find overlap and serial dependence among distinct paths, which are in the given order."""
    overlap, intervals, reasons = find_overlap(paths), [], []
    order, spans = overlap.order, paths.get_time_spans() if paths.dated else None
    if overlap.purge_distance:
        intervals.append(_compute_overlap_intervals(overlap))
        reasons.append(_OVERLAP)
    elif spans is not None and len(np.unique(spans[:, 0])) == len(paths):
        order = np.argsort(spans[:, 0])

    outlines = resample_paths(paths, _OUTLINE_POINTS, "linear").points.reshape(len(paths), -1)
    features = [group[order] for group in (outlines, *compute_path_statistics(paths))]
    if lag := estimate_purge_lag(
        features, targets[order], None if classes is None else classes[order]
    ):
        intervals.append(make_lag_intervals(order, lag))
        reasons.append(f"serial dependence up to lag {lag}")
    if not intervals:
        return None
    # Several recordings of one period, such as stocks, share its events.
    if spans is not None and np.ptp(spans[:, 0]) > _MIN_DURATIONS * np.median(np.diff(spans)):
        by_date = order[np.argsort(spans[order, 0], kind="stable")]
        if (by_date != order).any():
            order, intervals = by_date, [*intervals, _convert_time_spans(spans)]
    return Dependence(order, intervals, " and ".join(reasons))


def _find_sample_dependence(
    paths: Paths, samples: UniqueSamples, classes: IntArray | None
) -> Dependence | None:
    """Apply :func:`find_dependence` in the given order, and index its result as ``samples``."""
    given_order = np.argsort(samples.support)
    dependence = find_dependence(
        paths.take(samples.support[given_order]),
        samples.targets[given_order],
        None if classes is None else classes[given_order],
    )
    if dependence is None:
        return None
    ranks = np.argsort(given_order)
    intervals = [interval[ranks] for interval in dependence.intervals]
    return Dependence(given_order[dependence.order], intervals, dependence.reason)


def _iterate_splits(
    splitter: BaseCrossValidator, y: Any, groups: Any, support: IntArray
) -> Iterator[Fold]:
    """Yield the splitter's folds, as indices into ``support``."""
    is_grouped = groups is not None and "groups" in _get_split_requests(splitter)
    for train, test in splitter.split(np.zeros((len(y), 1)), y, groups if is_grouped else None):
        is_train, is_test = np.zeros((2, len(y)), dtype=bool)
        is_train[train], is_test[test] = True, True
        if (is_train & is_test).any():
            raise ValueError(
                f"cv puts row {(is_train & is_test).argmax()} in both the training set and the "
                "test set of a split."
            )
        yield Fold(np.flatnonzero(is_test[support]), np.flatnonzero(~is_train[support]))


def _get_split_requests(splitter: BaseCrossValidator) -> set[str]:
    """scikit-learn's splitters warn of groups that they ignore. Those of other packages may not."""
    if not type(splitter).__module__.startswith("sklearn."):
        return {"groups"}
    return splitter.get_metadata_routing().consumes("split", ["groups"])


def choose_folds(
    cv: CrossValidator,
    groups: ArrayLike | None,
    paths: Paths,
    y: Any,
    samples: UniqueSamples,
    is_classifier: bool,
) -> tuple[Folds | None, BaseCrossValidator]:
    """Return the folds of the distinct ``samples``, and the splitter to report as ``cv_``.

    ``groups``, ``paths`` and ``y`` have an entry for each given sample.
    """
    is_auto = isinstance(cv, str) and cv == "auto"
    if not is_auto and (cv is None or isinstance(cv, str | bool | float)):
        raise ValueError(
            f"cv must be 'auto', a number of folds or a scikit-learn splitter; got {cv!r}."
        )
    labels, codes = (None, None) if groups is None else _read_groups(groups, paths)
    if isinstance(cv, LeaveOneOut):
        return None, cv

    classes = samples.targets.argmax(axis=1) if is_classifier else None
    dependence: Dependence | None
    if codes is not None and np.ptp(codes := codes[samples.support]):
        intervals = [make_group_intervals(codes)] if np.bincount(codes).max() > 1 else []
        dependence = Dependence(np.argsort(codes, kind="stable"), intervals, "groups")
    else:
        dependence = _find_sample_dependence(paths, samples, classes)
    order, intervals, reason = dependence or (np.arange(len(samples.support)), [], "")

    if not is_auto:
        splitter = check_cv(cv, y, classifier=is_classifier)
        splits = _iterate_splits(splitter, y, labels, samples.support)
        if (folds := Folds.from_splits(splits, order, intervals)) is None:
            raise ValueError(f"cv={cv!r} gives no split with both training and test samples.")
        return folds, splitter
    if not intervals:
        return None, LeaveOneOut()
    if codes is not None and reason == "groups":
        folds = make_group_folds(codes, samples.targets)
    else:
        folds = make_purged_folds(order, intervals, classes)
    return folds, LeaveOneOut() if folds is None else PurgedBlocks(folds, samples, reason)
