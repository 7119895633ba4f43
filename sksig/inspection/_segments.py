"""Replace one interval of one channel by the same interval of other paths."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._paths import Paths, compute_offsets
from .._typing import FloatArray, IntArray
from ._bridge import Bridge


def _list_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    offsets = compute_offsets(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


@dataclass(frozen=True)
class Channel:
    """The observed values of one channel, path after path."""

    cells: IntArray
    values: FloatArray
    #: ``[path, interval]``: where the interval starts in ``values``. A last column ends the path.
    bounds: IntArray

    @classmethod
    def from_cells(
        cls, located: Paths, cell_values: FloatArray, column: int, n_intervals: int
    ) -> Self:
        """Collect a channel of ``located``, whose points are indices into ``cell_values``."""
        observed = located.get_observed()[:, column]
        # The tolerance assigns a step that lies on an edge to the later interval.
        intervals = np.minimum(located.get_times() * n_intervals + 1e-9, n_intervals - 1)
        keys = (located.get_path_indices() * n_intervals + intervals.astype(np.int64))[observed]
        edges = np.arange(len(located))[:, None] * n_intervals + np.arange(n_intervals + 1)
        cells = located.points[observed, column].astype(np.int64)
        return cls(cells, cell_values[cells], np.searchsorted(keys, edges))

    @cached_property
    def starts(self) -> IntArray:
        return self.bounds[:, 0]

    @cached_property
    def lengths(self) -> IntArray:
        return self.bounds[:, -1] - self.starts

    @property
    def is_static(self) -> bool:
        """Whether the channel is constant within every path, as a covariate is."""
        firsts = np.repeat(self.starts, self.lengths)
        return bool(np.array_equal(self.values, self.values[firsts]))


def draw_donors(
    pool: IntArray, n_paths: int, n_repeats: int, exclude_self: bool, random: np.random.RandomState
) -> IntArray:
    """Return ``[repeat, path]``, with one donor from each of ``n_repeats`` strata of ``pool``.

    Each draw is uniform. If ``pool`` is sorted by class, each path meets the classes in
    proportion, which removes most of the variance of the mean over repeats.
    """
    strata = random.random_sample((n_repeats, n_paths)).argsort(axis=0)
    fractions = (strata + random.random_sample(strata.shape)) / n_repeats
    own_ranks = np.full(n_paths, len(pool))
    if exclude_self and len(pool) > 1:
        own_ranks[pool] = np.arange(len(pool))
    ranks = (fractions * (len(pool) - (own_ranks < len(pool)))).astype(np.int64)
    return pool[ranks + (ranks >= own_ranks)]


@dataclass(frozen=True)
class SegmentReplacer:
    """Gives the paths of ``target`` the segments of their ``donors[repeat]`` in ``source``."""

    target: Channel
    source: Channel
    donors: IntArray
    bridge: Bridge

    @classmethod
    def fit(cls, target: Channel, source: Channel, donors: IntArray) -> Self:
        paths = np.flatnonzero(target.lengths)
        paths, others = np.tile(paths, len(donors)), donors[:, paths].ravel()
        # A sample of the pairs is enough for a few coefficients.
        n_pairs = max(len(paths) // len(donors), min(len(paths), 32))
        paths, others = paths[:n_pairs], others[:n_pairs]
        lengths = np.minimum(target.lengths[paths], source.lengths[others])
        differences = (
            target.values[_list_ranges(target.starts[paths], lengths)]
            - source.values[_list_ranges(source.starts[others], lengths)]
        )
        last_differences = (
            target.values[target.bounds[paths, -1] - 1]
            - source.values[source.bounds[others, -1] - 1]
        )
        bridge = Bridge.fit(differences, compute_offsets(lengths), last_differences)
        return cls(target, source, donors, bridge)

    def replace_covariate(self) -> tuple[IntArray, FloatArray]:
        """Return all cells of a static channel, and their values in each repeat."""
        values = self.source.values[self.source.starts[self.donors]]
        return self.target.cells, np.repeat(values, self.target.lengths, axis=1)

    def replace_interval(self, interval: int) -> tuple[IntArray, FloatArray]:
        """Return the cells in an interval, and their values in each repeat."""
        bounds, order = self.target.bounds, self.bridge.order
        starts, stops = bounds[:, interval], bounds[:, interval + 1]
        n_before, n_after = np.minimum([starts - bounds[:, 0], bounds[:, -1] - stops], order)
        shapes, shape_indices = np.unique(
            np.column_stack([n_before, stops - starts, n_after]), axis=0, return_inverse=True
        )
        cells, values = [], []
        for shape_index, (before, length, after) in enumerate(shapes.tolist()):
            if not length:
                continue
            paths = np.flatnonzero(shape_indices == shape_index)
            steps, segment = np.arange(-before, length + after), slice(before, before + length)
            rows = starts[paths, None] + steps
            donated = self._read_donors(paths, interval, steps, length)
            context = np.delete(self.target.values[rows] - donated, segment, axis=2)
            bridge = context @ self.bridge.compute_weights(before, length, after).T
            cells.append(self.target.cells[rows[:, segment]].ravel())
            values.append((donated[..., segment] + bridge).reshape(len(self.donors), -1))
        if not cells:
            return np.empty(0, np.int64), np.empty((len(self.donors), 0))
        return np.concatenate(cells), self._restrict_to_support(np.hstack(values))

    def _read_donors(
        self, paths: IntArray, interval: int, steps: IntArray, length: int
    ) -> FloatArray:
        """Return ``[repeat, path, step]``: consecutive values around each donor's interval.

        Interpolating a donor to the path's times would change its volatility.
        """
        source, donors = self.source, self.donors[:, paths]
        starts, lengths = source.starts[donors], source.lengths[donors]
        centred = (
            source.bounds[donors, interval : interval + 2].sum(axis=2) - length
        ) // 2 - starts
        firsts = np.maximum(np.minimum(centred, lengths - length), 0) * (interval > 0)
        # A donor that is too short is reflected at its ends, which adds no jump.
        periods = np.maximum(2 * lengths - 2, 1)[..., None]
        indices = (firsts[..., None] + steps) % periods
        return source.values[starts[..., None] + np.minimum(indices, periods - indices)]

    @cached_property
    def _support(self) -> tuple[float, float, bool]:
        values = np.concatenate([self.target.values, self.source.values])
        return values.min(), values.max(), bool(np.array_equal(values, np.round(values)))

    def _restrict_to_support(self, values: FloatArray) -> FloatArray:
        """Keep counts and indicators whole and in range, and positive values positive."""
        low, high, is_integer = self._support
        if is_integer:
            return np.clip(np.round(values), low, high)
        return np.where(values <= 0, low, values) if low >= 0 else values
