"""Path options: what is done to a path before the static kernel sees it."""

from dataclasses import dataclass

import numpy as np

from .._limits import check_memory
from .._paths import Paths, compute_offsets
from .._typing import FloatArray, IntArray


@dataclass(frozen=True)
class PathOptions:
    """Each option is linear in the points, so it also applies to paths in dual coordinates."""

    add_time: bool = False
    basepoint: bool = False
    lead_lag: bool = False
    window: int = 1
    dilation: int = 1

    def transform_paths(self, paths: Paths) -> Paths:
        """Prepend the origin, gather windows, pair lead with lag, then append the time."""
        points, offsets = paths.points, paths.offsets
        if self.basepoint or self.lead_lag or self.window > 1:
            size = len(points) * self.window * (paths.n_channels + 2) * (1 + 3 * self.lead_lag)
            check_memory(24.0 * size, f"Cutting windows of {self.window:,}", "Lower window.")
            rows, offsets = self.find_source_rows(paths.offsets)
            points = np.vstack([points, 0 * points[:1]])[rows].reshape(len(rows), -1)
        if self.add_time:
            points = np.column_stack(
                [points, self._expand_to_nodes(paths.get_times(), paths.offsets, 0.0)]
            )
        return Paths(points, offsets)

    def find_source_rows(self, offsets: IntArray) -> tuple[IntArray, IntArray]:
        """Return the rows of points that each node lays side by side, and the nodes' offsets.

        Row -1 is the origin. A window ends at its node, so it never looks ahead. Where it reaches
        back past the start, the path is padded with its first point.
        """
        sizes = np.diff(offsets) + self.basepoint
        sizes = 2 * sizes - 1 if self.lead_lag else sizes
        ends = compute_offsets(sizes)
        index = (np.arange(ends[-1]) - np.repeat(ends[:-1], sizes))[:, None]
        if self.lead_lag:
            index = np.hstack([(index + 1) // 2, index // 2])
        lags = self.dilation * np.arange(self.window - 1, -1, -1)
        index = np.maximum(index[:, :, None] - lags, 0).reshape(len(index), -1) - self.basepoint
        return np.where(index < 0, -1, index + np.repeat(offsets[:-1], sizes)[:, None]), ends

    def pull_back_gradient(self, paths: Paths, gradient: FloatArray) -> FloatArray:
        """Turn a gradient in the nodes into one in the points."""
        rows, out = (
            self.find_source_rows(paths.offsets)[0],
            np.zeros((len(paths.points) + 1, paths.n_channels)),
        )
        np.add.at(
            out, rows, gradient[:, : rows.shape[1] * paths.n_channels].reshape(*rows.shape, -1)
        )
        return out[:-1]

    def compute_durations(self, paths: Paths) -> FloatArray:
        """Return the fraction of its path's time for which each node is held.

        A point counts for the time since the one before it, and the first for an average step.
        """
        firsts, lengths = paths.offsets[:-1], paths.lengths
        gaps = np.diff(paths.get_times(), prepend=0.0) * np.repeat(lengths - 1, lengths)
        gaps[firsts] = 1.0
        durations, ends = (
            self._expand_to_nodes(gaps, paths.offsets, 1.0),
            self.find_source_rows(paths.offsets)[1],
        )
        return durations / np.repeat(np.add.reduceat(durations, ends[:-1]), np.diff(ends))

    def _expand_to_nodes(
        self, values: FloatArray, offsets: IntArray, at_origin: float
    ) -> FloatArray:
        """Carry a number for each point over to the nodes."""
        if not (self.basepoint or self.lead_lag):
            return values
        newest = PathOptions(False, self.basepoint, self.lead_lag).find_source_rows(offsets)[0]
        return np.append(values, at_origin)[newest].mean(axis=1)
