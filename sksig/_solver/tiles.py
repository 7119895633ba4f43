"""Split a Gram matrix into tiles, list a tile's pairs, and copy its values to the Gram."""

from typing import NamedTuple

import numpy as np

from .._jit import in_place
from .._parallel import split_into_batches
from .._typing import FloatArray, IntArray
from .vector import LANES

_MAX_PAIRS = 2**19


class Tile(NamedTuple):
    """Ranges of rows and columns, both sorted from the longest path down."""

    row_start: int
    row_stop: int
    column_start: int
    column_stop: int
    lower: bool  # only the pairs on or below the Gram's diagonal are computed

    @property
    def rows(self) -> slice:
        return slice(self.row_start, self.row_stop)

    @property
    def columns(self) -> slice:
        return slice(self.column_start, self.column_stop)

    @property
    def diagonal(self) -> int:
        """The last computed column of the tile's first row."""
        return self.row_start - self.column_start if self.lower else self.column_stop


def plan_tiles(
    x_nodes: IntArray, y_nodes: IntArray, target_cells: float, lower: bool
) -> list[Tile]:
    """Cover the Gram with tiles of about ``target_cells`` cells."""
    if (
        float(x_nodes.sum()) * float(y_nodes.sum()) <= target_cells
        and len(x_nodes) * len(y_nodes) < 2**16
    ):
        return [Tile(0, len(x_nodes), 0, len(y_nodes), lower)]
    tiles = []
    # Very long pairs fill the lanes by themselves, so they can go to separate workers.
    multiple = LANES if float(x_nodes[0]) * y_nodes[0] < max(target_cells, 2e7) else 1
    for start, stop in split_into_batches(
        y_nodes, min(target_cells**0.5, 1024 * y_nodes[-1]), multiple
    ):
        row_budget = min(
            target_cells / y_nodes[start:stop].sum(), _MAX_PAIRS / (stop - start) * x_nodes[-1]
        )
        for rows in split_into_batches(
            x_nodes, row_budget, LANES if stop - start < 24 else 1, start * lower
        ):
            tiles.append(Tile(*rows, start, stop, lower))
    return tiles


@in_place
def _fill_pairs(n_rows: int, n_columns: int, diagonal: int, pairs: IntArray) -> int:
    count = 0
    for first in range(0, n_columns, LANES):
        for row in range(n_rows):
            for column in range(first, min(first + LANES, min(n_columns, row + diagonal + 1))):
                pairs[0, count], pairs[1, count] = row, column
                count += 1
    return count


def list_pairs(n_rows: int, n_columns: int, diagonal: int) -> IntArray:
    """List a tile's rows and columns in groups of ``LANES`` columns, row by row."""
    pairs = np.empty((2, n_rows * n_columns), dtype=np.int64)
    return pairs[:, : _fill_pairs(n_rows, n_columns, diagonal, pairs)]


@in_place
def scatter_tile(
    block: FloatArray,
    rows: IntArray,
    columns: IntArray,
    diagonal: int,
    mirror: bool,
    out: FloatArray,
) -> None:
    """Copy a tile's ``[row, column, prefix]`` values into a ``[prefix, row, column]`` Gram."""
    for prefix in range(len(out)):
        for i in range(len(rows)):
            for j in range(min(len(columns), i + diagonal + 1)):
                out[prefix, rows[i], columns[j]] = block[i, j, prefix]
                if mirror:
                    out[prefix, columns[j], rows[i]] = block[i, j, prefix]
