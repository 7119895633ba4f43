"""Folds in which dependent rows never validate each other: purged cross-validation.

Dependence is given as intervals: an ``(n_rows, 2)`` array of starts and exclusive stops. Two rows
depend on each other if their intervals intersect. Wherever folds are optional, None means
leave-one-out.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._typing import BoolArray, FloatArray, IntArray
from .subsampling import subsample_indices

_MIN_FOLDS = 10
#: Larger test sets would make the closed form of their residuals slower than the fit.
_MAX_TEST_ROWS = 256
#: The purge is halved until the median fold trains on this fraction of the rows.
_MIN_TRAINING_FRACTION = 1 / 3
#: The errors of overlapping rows may be correlated over only this fraction of the overlap.
_CORRELATION_WIDTHS = (1.0, 0.25)


class Fold(NamedTuple):
    """Sorted row indices. The model that predicts ``test`` is fitted without ``excluded``."""

    test: IntArray
    excluded: IntArray  # includes ``test``

    def get_training_rows(self, n_rows: int) -> IntArray:
        return np.delete(np.arange(n_rows), self.excluded)


@dataclass(frozen=True)
class Folds:
    """Disjoint test sets, each of which has training rows. Some rows may be in no test set."""

    splits: tuple[Fold, ...]
    #: The row indices in an order in which dependent rows are adjacent.
    order: IntArray
    intervals: tuple[FloatArray, ...] = ()

    @classmethod
    def from_splits(
        cls, splits: Iterable[Fold], order: IntArray, intervals: Sequence[FloatArray] = ()
    ) -> Self | None:
        """Test each row in the first fold that has it. Return None if no fold is usable."""
        is_tested, usable = np.zeros(len(order), dtype=bool), []
        for fold in splits:
            test = fold.test[~is_tested[fold.test]]
            if len(test) and len(fold.excluded) < len(order):
                is_tested[test] = True
                usable.append(Fold(test, fold.excluded))
        return cls(tuple(usable), order, tuple(intervals)) if usable else None

    def get_tested_rows(self) -> IntArray:
        return np.sort(np.concatenate([fold.test for fold in self.splits]))

    def get_fold_indices(self, rows: IntArray) -> IntArray:
        """Return the fold that tests each of the tested ``rows``."""
        fold_indices = np.zeros(len(self.order), np.int64)
        for index, fold in enumerate(self.splits):
            fold_indices[fold.test] = index
        return fold_indices[rows]

    def take(self, rows: IntArray) -> Self | None:
        """Return the folds of the distinct ``rows``, numbered in that order."""
        new_indices = np.full(len(self.order), -1)
        new_indices[rows] = np.arange(len(rows))

        def renumber_rows(indices: IntArray) -> IntArray:
            renumbered = new_indices[indices]
            return renumbered[renumbered >= 0]

        splits = (Fold(*(np.sort(renumber_rows(part)) for part in fold)) for fold in self.splits)
        intervals = [interval[rows] for interval in self.intervals]
        return self.from_splits(splits, renumber_rows(self.order), intervals)

    def merge_adjacent(self, count: int) -> list[Fold]:
        """Return at most ``count`` larger folds. The training set of one may be empty."""
        batches = np.array_split(np.arange(len(self.splits)), min(count, len(self.splits)))
        return [
            Fold(
                np.sort(np.concatenate([self.splits[k].test for k in batch])),
                np.unique(np.concatenate([self.splits[k].excluded for k in batch])),
            )
            for batch in batches
        ]

    def count_dependent_rows(self) -> int:
        """Return the typical size of a set of rows that all depend on each other."""
        return 1 + max(map(_count_neighbours, self.intervals), default=0) // 2

    def iterate_noise_grams(self) -> Iterator[FloatArray]:
        """Yield candidate correlation matrices for the errors of the rows."""
        for starts, stops in (interval.T for interval in self.intervals):
            for width in _CORRELATION_WIDTHS:
                lengths = width * (stops - starts)
                shared = np.minimum.outer(stops, stops)
                shared -= np.maximum.outer(stops - lengths, stops - lengths)
                yield np.maximum(shared, 0.0) / np.sqrt(np.outer(lengths, lengths))


def subsample_rows(n_rows: int, count: int, folds: Folds | None) -> tuple[IntArray, Folds | None]:
    """Return at most ``count`` sorted rows that depend on each other least, and their folds."""
    rows = subsample_indices(n_rows, count)
    if folds is None:
        return rows, None
    rows = np.sort(folds.order[rows])
    return rows, folds.take(rows)


def make_stratified_splits(targets: FloatArray, count: int) -> list[Fold]:
    """Assign independent rows to at most ``count`` folds, in the order of their targets."""
    fold_indices = np.lexsort(targets.T).argsort() % count
    tests = (np.flatnonzero(fold_indices == index) for index in range(min(count, len(targets))))
    return [Fold(test, test) for test in tests]


def make_lag_intervals(order: IntArray, lag: int) -> FloatArray:
    """Return the intervals of rows that each depend on the next ``lag`` rows in ``order``."""
    return np.argsort(order)[:, None] + np.array([0.0, lag + 1.0])


def _find_intersections(intervals: FloatArray, rows: IntArray) -> BoolArray:
    """Return which intervals intersect one of ``intervals[rows]``."""
    starts, stops = intervals[rows[np.argsort(intervals[rows, 0])]].T
    max_stops = np.append(-np.inf, np.maximum.accumulate(stops))
    return max_stops[np.searchsorted(starts, intervals[:, 1])] > intervals[:, 0]


def _purge_blocks(block_indices: IntArray, intervals: Sequence[FloatArray]) -> list[Fold]:
    splits = []
    for block in np.unique(block_indices):
        test, is_excluded = np.flatnonzero(block_indices == block), block_indices == block
        for interval in intervals:
            is_excluded |= _find_intersections(interval, test)
        splits.append(Fold(test, np.flatnonzero(is_excluded)))
    return splits


def _count_neighbours(intervals: FloatArray) -> int:
    """Return the median number of other intervals that one intersects."""
    starts, stops = intervals.T
    counts = np.searchsorted(np.sort(starts), stops) - 1
    return int(np.median(counts - np.searchsorted(np.sort(stops), starts, side="right")))


def make_purged_folds(
    order: IntArray, intervals: Sequence[FloatArray], strata: IntArray | None = None
) -> Folds | None:
    """Hold out blocks that are contiguous in ``order``, each with the rows that depend on it.

    With ``strata``, such as class codes, a block is a contiguous part of every stratum.
    """
    n_rows = len(order)
    block_size = max(_MAX_TEST_ROWS, *map(_count_neighbours, intervals))
    n_blocks = max(_MIN_FOLDS, n_rows // block_size)
    ordered_strata = np.zeros(n_rows, np.int64) if strata is None else strata[order]
    block_indices = np.empty(n_rows, np.int64)
    for stratum in np.unique(ordered_strata):
        rows = order[ordered_strata == stratum]
        block_indices[rows] = (np.arange(len(rows)) + 0.5) * n_blocks // len(rows)

    purged = list(intervals)
    for _ in range(n_rows.bit_length()):
        splits = _purge_blocks(block_indices, purged)
        n_excluded = np.median([len(fold.excluded) for fold in splits])
        if n_rows - n_excluded >= _MIN_TRAINING_FRACTION * n_rows:
            break
        purged = [np.column_stack([each.mean(axis=1), each[:, 1]]) for each in purged]
    return Folds.from_splits(splits, order, intervals)


def make_group_intervals(group_codes: IntArray) -> FloatArray:
    """Return the intervals of rows that depend on each other within groups."""
    return group_codes[:, None] + np.array([0.0, 1.0])


def make_group_folds(group_codes: IntArray, targets: FloatArray) -> Folds | None:
    """Hold out whole groups. Assigning them in the order of their targets stratifies the folds."""
    _, group_codes, sizes = np.unique(group_codes, return_inverse=True, return_counts=True)
    keys = targets @ np.arange(1.0, targets.shape[1] + 1)
    ranks = np.argsort(np.lexsort((sizes, np.bincount(group_codes, keys) / sizes)))
    block_indices = ranks[group_codes] % max(_MIN_FOLDS, len(targets) // _MAX_TEST_ROWS)
    order = np.argsort(ranks[group_codes], kind="stable")
    splits = _purge_blocks(block_indices, [])
    return Folds.from_splits(splits, order, [make_group_intervals(group_codes)])
