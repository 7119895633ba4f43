"""Split a list of pairs into batches whose static kernel grid fits in memory."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._typing import FloatArray, IntArray
from .batch import Batch
from .static import INCREMENTS

#: Maps two sets of points to the static kernel between them.
type GridFunction = Callable[[FloatArray, FloatArray], Any]


class NodeSubset(NamedTuple):
    """The nodes of the paths that occur in a list of pairs."""

    nodes: IntArray  # rows of the batch
    starts: IntArray  # for each pair, where its path begins among those rows
    n_steps: IntArray  # for each pair

    @classmethod
    def from_paths(cls, batch: Batch, paths: IntArray) -> "NodeSubset":
        used = np.flatnonzero(np.bincount(paths))
        sizes = batch.offsets[used + 1] - batch.offsets[used]
        starts, n_steps = np.zeros((2, used[-1] + 1), dtype=np.int64)
        starts[used], n_steps[used] = np.cumsum(sizes) - sizes, sizes - 1
        nodes = np.arange(sizes.sum()) + np.repeat(batch.offsets[used] - starts[used], sizes)
        return cls(nodes, starts[paths], n_steps[paths])

    def get_grid_points(self, batch: Batch, form: int) -> FloatArray:
        """Return the nodes or, for the linear kernel, the weighted increments."""
        points = batch.points[self.nodes]
        if form != INCREMENTS:
            return points
        weights = batch.weights[self.nodes]
        return (batch.points[self.nodes + (weights != 0)] - points) * weights[:, None]


def split_grid_batches(
    x: Batch, y: Batch, rows: IntArray, columns: IntArray, max_entries: int, start: int = 0
) -> Iterator[tuple[slice, NodeSubset, NodeSubset]]:
    """Bisect the pairs until a batch is one pair, or its grid fits and is mostly used."""
    first, second = NodeSubset.from_paths(x, rows), NodeSubset.from_paths(y, columns)
    needed = int(((first.n_steps + 1) * (second.n_steps + 1)).sum())
    if len(rows) == 1 or len(first.nodes) * len(second.nodes) <= min(
        max_entries, 4 * needed + 2**16
    ):
        yield slice(start, start + len(rows)), first, second
        return
    half = len(rows) // 2
    yield from split_grid_batches(x, y, rows[:half], columns[:half], max_entries, start)
    yield from split_grid_batches(x, y, rows[half:], columns[half:], max_entries, start + half)
