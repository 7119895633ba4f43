"""A collection of paths of any lengths, packed end to end."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import BoolArray, FloatArray, IntArray
from .labels import Category, find_column_order, get_source_column, list_categories

TRANSPOSE_HINT = (
    "sksig reads paths as (n_paths, n_steps, n_channels); for aeon's and sktime's "
    "(n_paths, n_channels, n_steps), pass X.transpose(0, 2, 1), or [x.T for x in X] for a list."
)
#: Normalised times that differ by less than this are equal.
SAME_TIME = 1e-9
_PATHS_IN_CACHE = 1024


def compute_offsets(lengths: ArrayLike) -> IntArray:
    """Return the start of each concatenated segment, and the end of the last."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def _compute_time_indices(offsets: IntArray) -> IntArray:
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def _compute_even_times(offsets: IntArray) -> FloatArray:
    lengths = np.diff(offsets)
    return _compute_time_indices(offsets) / np.repeat(np.maximum(lengths - 1, 1), lengths)


def normalise_timestamps(timestamps: Any, offsets: IntArray) -> FloatArray | None:
    """Map each path's ordered timestamps onto [0, 1]. Return None if all are evenly spaced."""
    times, even = np.empty(len(timestamps)), True
    for first in range(0, len(offsets) - 1, _PATHS_IN_CACHE):
        block = offsets[first : first + _PATHS_IN_CACHE + 1]
        rows = slice(block[0], block[-1])
        times[rows], block_is_even = _compute_elapsed_fractions(timestamps[rows], block - block[0])
        even &= block_is_even
    return None if even else times


def _compute_elapsed_fractions(timestamps: Any, offsets: IntArray) -> tuple[FloatArray, bool]:
    lengths, firsts, lasts = np.diff(offsets), timestamps[offsets[:-1]], timestamps[offsets[1:] - 1]
    # Subtracting before converting keeps nanosecond stamps exact.
    elapsed = (timestamps - np.repeat(firsts, lengths)).astype(np.float64)
    spans = np.where(lasts > firsts, lasts - firsts, 1).astype(np.float64)
    times = elapsed / np.repeat(spans, lengths)
    tolerance = SAME_TIME
    if timestamps.dtype.kind == "f":  # evenly spaced floats are even only up to their rounding
        rounding = 2 * np.spacing(np.maximum(np.abs(firsts), np.abs(lasts))) / spans
        tolerance += np.repeat(np.minimum(rounding, 0.01 / lengths), lengths)
    return times, bool((np.abs(times - _compute_even_times(offsets)) < tolerance).all())


@dataclass(frozen=True, eq=False)
class Paths:
    """Finite, non-empty paths. Path ``i`` is ``points[offsets[i]:offsets[i + 1]]``.

    ``points`` is C-contiguous float64 and never shares memory with the caller's data.
    ``times`` runs from 0 to 1 along each path, or is None when all sampling is even.
    The rest is kept where the input had it: ``channels`` holds the column labels, ``ids`` is a
    pandas index with an entry for each path, and ``timestamps`` has each point's real time, which
    is in seconds if ``dated``.

    ``observed`` has the shape of ``points``, or is None when no value is missing. Missing values
    are interpolated, and so depend on later ones, unless ``is_filled_forward``.
    """

    points: FloatArray
    offsets: IntArray
    times: FloatArray | None = None
    channels: tuple[Hashable, ...] | None = None
    ids: Any = None
    timestamps: FloatArray | None = None
    dated: bool = False
    observed: BoolArray | None = None
    is_filled_forward: bool = False

    def __post_init__(self) -> None:
        assert self.observed is None or self.observed.shape == self.points.shape

    @classmethod
    def from_array(cls, array: FloatArray) -> "Paths":
        """Wrap a clean ``(n_paths, n_steps, n_channels)`` array."""
        n_paths, n_steps, n_channels = array.shape
        points = np.ascontiguousarray(array, dtype=np.float64).reshape(-1, n_channels)
        return cls(points, np.arange(n_paths + 1, dtype=np.int64) * n_steps)

    @classmethod
    def concatenate(cls, collections: Sequence["Paths"]) -> "Paths":
        """Join collections that have the same channels. Their ids are dropped."""
        first = collections[0]
        if len(collections) == 1:
            return first
        even = all(paths.times is None for paths in collections)
        timestamps = [
            p.timestamps for p in collections if p.timestamps is not None and p.dated == first.dated
        ]
        stamped = len(timestamps) == len(collections)
        masked = [paths for paths in collections if paths.observed is not None]
        return cls(
            np.concatenate([paths.points for paths in collections]),
            compute_offsets(np.concatenate([paths.lengths for paths in collections])),
            None if even else np.concatenate([paths.get_times() for paths in collections]),
            first.channels,
            timestamps=np.concatenate(timestamps) if stamped else None,
            dated=stamped and first.dated,
            observed=np.concatenate([p.get_observed() for p in collections]) if masked else None,
            is_filled_forward=bool(masked) and all(paths.is_filled_forward for paths in masked),
        )

    @classmethod
    def stack_channels(cls, collections: Sequence["Paths"]) -> "Paths":
        """Join collections that have the same rows, at the times of the first."""
        masked = [paths for paths in collections if paths.observed is not None]
        return replace(
            collections[0],
            points=np.hstack([paths.points for paths in collections]),
            channels=None,
            observed=np.hstack([p.get_observed() for p in collections]) if masked else None,
            is_filled_forward=bool(masked) and all(paths.is_filled_forward for paths in masked),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> FloatArray:
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[FloatArray]:
        return (self[index] for index in range(len(self)))

    @property
    def n_channels(self) -> int:
        return int(self.points.shape[1])

    @property
    def lengths(self) -> IntArray:
        return self.offsets[1:] - self.offsets[:-1]

    def to_array(self) -> FloatArray:
        """View paths of one length as ``(n_paths, n_steps, n_channels)``."""
        return self.points.reshape(len(self), self.lengths.max(), self.n_channels)

    def get_time_indices(self) -> IntArray:
        """Return each point's time index within its path."""
        return _compute_time_indices(self.offsets)

    def get_path_indices(self) -> IntArray:
        """Return the index of each point's path."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def get_observed(self) -> BoolArray:
        """Return which entries of ``points`` were observed."""
        return np.ones(self.points.shape, dtype=bool) if self.observed is None else self.observed

    def get_masked_points(self) -> FloatArray:
        """Return the points, with NaN for the missing values."""
        if self.observed is None:
            return self.points
        return np.where(self.observed, self.points, np.nan)

    def get_times(self) -> FloatArray:
        """Return each point's time, from 0 to 1."""
        return _compute_even_times(self.offsets) if self.times is None else self.times

    def get_time_spans(self) -> FloatArray | None:
        """Return each path's first and last real time, as ``(n_paths, 2)``."""
        if self.timestamps is None:
            return None
        return np.column_stack(
            [self.timestamps[self.offsets[:-1]], self.timestamps[self.offsets[1:] - 1]]
        )

    def select_rows(self, rows: IntArray, offsets: IntArray) -> "Paths":
        """Return new paths made of the given rows of ``points``, each at the time that it had."""
        times, timestamps = (None if t is None else t[rows] for t in (self.times, self.timestamps))
        return replace(
            self,
            points=self.points[rows],
            offsets=offsets,
            times=times,
            ids=None,
            timestamps=timestamps,
            observed=None if self.observed is None else self.observed[rows],
        )

    def select_channels(self, columns: ArrayLike) -> "Paths":
        """Return these paths with only the given channels, by index or by mask."""
        chosen = np.arange(self.n_channels)[np.asarray(columns)]
        return replace(
            self,
            points=self.points.take(chosen, axis=1),
            channels=None if self.channels is None else tuple(self.channels[i] for i in chosen),
            observed=None if self.observed is None else self.observed.take(chosen, axis=1),
        )

    def _select_ranges(self, firsts: IntArray, lengths: IntArray) -> "Paths":
        offsets = compute_offsets(lengths)
        return self.select_rows(
            np.repeat(firsts, lengths) + _compute_time_indices(offsets), offsets
        )

    def take(self, indices: ArrayLike) -> "Paths":
        """Return the paths at the given indices."""
        chosen = np.asarray(indices, dtype=np.int64)
        taken = self._select_ranges(self.offsets[:-1][chosen], self.lengths[chosen])
        return taken if self.ids is None else replace(taken, ids=self.ids[chosen])

    def slice_paths(self, indices: ArrayLike, starts: ArrayLike, stops: ArrayLike) -> "Paths":
        """Return the steps ``starts[k]:stops[k]`` of path ``indices[k]``, as paths of their own."""
        chosen, starts, stops = np.broadcast_arrays(np.atleast_1d(indices), starts, stops)
        lengths = np.minimum(stops, self.lengths[chosen]) - starts
        pieces = self._select_ranges(self.offsets[:-1][chosen] + starts, lengths)
        if pieces.times is None:
            return pieces
        return replace(pieces, times=normalise_timestamps(pieces.times, pieces.offsets))

    def reverse_time(self, which: ArrayLike = True) -> "Paths":
        """Return these paths run backward over their own spans: all, or where ``which`` is true."""
        flip = np.repeat(np.broadcast_to(which, len(self)), self.lengths)
        rows = np.arange(len(self.points))
        rows[flip] = (np.repeat(self.offsets[1:] - 1, self.lengths) - self.get_time_indices())[flip]
        paths = self.select_rows(rows, self.offsets)
        if paths.times is not None:
            paths.times[flip] = (np.repeat(self.lengths > 1, self.lengths) - paths.times)[flip]
        if paths.timestamps is not None and (spans := self.get_time_spans()) is not None:
            ends = np.repeat(spans.sum(axis=1), self.lengths)
            paths.timestamps[flip] = (ends - paths.timestamps)[flip]
        return replace(paths, ids=self.ids, is_filled_forward=False)

    def encode_categories(self, categories: Sequence[Category]) -> "Paths":
        """Give the columns that ``categories`` name exactly those indicators, as last channels.

        A path of any other category has zeros. The column may also be one channel of numbers.
        """
        labels = self.channels or ()
        sources = {get_source_column(label): index for index, label in enumerate(labels)}
        categories = [category for category in categories if category.column in sources]
        if not categories or list_categories(labels) == categories:
            return self
        columns = {category.column for category in categories}
        kept = [i for i, label in enumerate(labels) if get_source_column(label) not in columns]
        indices = {label: index for index, label in enumerate(labels)}
        paths = self.select_channels(kept + [indices.get(c, sources[c.column]) for c in categories])
        for indicator, category in zip(paths.points.T[len(kept) :], categories, strict=True):
            if category not in indices:
                indicator[:] = category.column in indices and indicator == category.value
        if paths.observed is not None:
            paths.points[:, len(kept) :] *= paths.observed[:, len(kept) :]
        return replace(paths, channels=(*(labels[i] for i in kept), *categories))

    def match_channels(
        self, n_channels: int, channels: Sequence[Hashable] | None, name: str, other: str
    ) -> "Paths":
        """Return these paths with their channels in the order of ``other``, or say why not."""
        paths = self.encode_categories(list_categories(channels))
        if paths.n_channels != n_channels:
            hint = " " + TRANSPOSE_HINT if self.n_channels > self.lengths.max() - 1 > 0 else ""
            if n_channels == self.lengths[0]:
                hint = " " + TRANSPOSE_HINT
            if paths.channels is not None and channels is not None:
                differing = sorted(map(str, set(paths.channels) ^ set(channels)))
                hint = f" Only one of them has {differing[:10]}.{hint}" if differing else hint
            raise ValueError(
                f"{name} has {paths.n_channels} channels, but {other} has {n_channels}.{hint}"
            )
        order = find_column_order(paths.channels, channels, name, other)
        if order is None:
            return paths
        labels = None if channels is None else tuple(channels)
        return replace(paths.select_channels(order), channels=labels)
