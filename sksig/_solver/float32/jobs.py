"""Divide the pairs of some tiles between the float32 sweep and the float64 one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import BoolArray, IntArray
from ..batch import Pairs
from ..error_model import FLOAT32_ROUNDING_FRACTION, MAX_FLOAT32_SCHEME_INDEX
from ..prepared import PreparedBatch
from ..scheme_selection import select_pair_schemes
from ..tiles import Tile, list_pairs
from .blocks import count_lanes

#: The adjoint of a longer pair would need too many checkpoints.
_MAX_ROWS = 2**12
#: With fewer of the lanes in use, the float64 sweep is faster, as it packs any pairs together.
_MIN_OCCUPANCY = 0.35


class Jobs(NamedTuple):
    """Each job pairs one row with a group of columns. Both are positions in ``indices``."""

    rows: IntArray
    groups: IntArray  # [group, lane]; a lane without a column repeats one
    table: IntArray  # [job]: its index in ``rows``, its index in ``groups``, and its scheme index
    mask: BoolArray  # [job, lane]: whether the pair is one of the tiles'

    def list_positions(self) -> tuple[IntArray, IntArray]:
        """Return the row and the column of each pair, in the order of the mask's true entries."""
        rows = self.rows[self.table[:, 0]].repeat(self.mask.sum(axis=1))
        return rows, self.groups[self.table[:, 1]][self.mask]


class PairList(NamedTuple):
    """Pairs for the float64 sweep, and their positions in ``indices``."""

    rows: IntArray
    columns: IntArray
    pairs: Pairs


def _plan_jobs(x: PreparedBatch, y: PreparedBatch, tile: Tile, tol: float) -> Jobs | None:
    def find_eligible(prepared: PreparedBatch, positions: slice) -> IntArray:
        paths = prepared.indices[positions]
        eligible = prepared.float32_errors[paths] <= FLOAT32_ROUNDING_FRACTION * tol
        eligible &= prepared.batch.offsets[paths + 1] - prepared.batch.offsets[paths] <= _MAX_ROWS
        return np.flatnonzero(eligible) + positions.start

    rows, n_lanes = find_eligible(x, tile.rows), count_lanes()
    if not len(rows) or not len(columns := find_eligible(y, tile.columns)):
        return None
    slots = np.arange(-(-len(columns) // n_lanes) * n_lanes).reshape(-1, n_lanes)
    groups = columns[np.minimum(slots, len(columns) - 1)]
    scheme_indices = select_pair_schemes(
        x.features[x.indices[rows]],
        y.features[y.indices[groups]].max(axis=1),
        (1 - FLOAT32_ROUNDING_FRACTION) * tol,
    )
    last_columns = rows - tile.row_start + tile.column_start + tile.diagonal
    is_job = (scheme_indices <= MAX_FLOAT32_SCHEME_INDEX) & (groups[:, 0] <= last_columns[:, None])
    i, j = np.nonzero(is_job)
    mask = (slots < len(columns))[j] & (groups[j] <= last_columns[i, None])
    if np.count_nonzero(mask) <= _MIN_OCCUPANCY * mask.size:
        return None
    return Jobs(rows, groups, np.column_stack([i, j, scheme_indices[i, j]]), mask)


def _count_pairs(tile: Tile) -> int:
    last_columns = np.arange(tile.row_stop - tile.row_start) + tile.diagonal
    return int(np.clip(last_columns + 1, 0, tile.column_stop - tile.column_start).sum())


def _list_other_pairs(
    x: PreparedBatch, y: PreparedBatch, tile: Tile, tol: float, jobs: Jobs | None
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the positions and scheme indices of the tile's pairs that are not in ``jobs``."""
    rows, columns = x.indices[tile.rows], y.indices[tile.columns]
    i, j = list_pairs(len(rows), len(columns), tile.diagonal)
    if jobs is not None:
        job_rows, job_columns = jobs.list_positions()
        remains = np.ones((len(rows), len(columns)), dtype=bool)
        remains[job_rows - tile.row_start, job_columns - tile.column_start] = False
        i, j = np.stack([i, j])[:, remains[i, j]]
    scheme_indices = select_pair_schemes(x.features[rows], y.features[columns], tol)
    return i + tile.row_start, j + tile.column_start, scheme_indices[i, j]


def _concatenate_jobs(parts: list[Jobs]) -> Jobs:
    if len(parts) == 1:
        return parts[0]
    joined = Jobs(*map(np.concatenate, zip(*parts, strict=True)))
    sizes = np.array([(len(part.rows), len(part.groups), 0) for part in parts])
    job_counts = [len(part.table) for part in parts]
    joined.table[:] += (sizes.cumsum(axis=0) - sizes).repeat(job_counts, axis=0)
    return joined


def assign_pairs(
    x: PreparedBatch, y: PreparedBatch, tiles: Sequence[Tile], tol: float, allow_float32: bool
) -> tuple[Jobs | None, PairList | None]:
    """Return the tiles' jobs for the float32 sweep, and the pairs that remain."""
    if x.float32_errors.min() > FLOAT32_ROUNDING_FRACTION * tol:
        allow_float32 = False
    job_parts, pair_parts = [], []
    for tile in tiles:
        jobs = _plan_jobs(x, y, tile, tol) if allow_float32 else None
        if jobs is not None:
            job_parts.append(jobs)
        if jobs is None or np.count_nonzero(jobs.mask) < _count_pairs(tile):
            pair_parts.append(_list_other_pairs(x, y, tile, tol, jobs))

    jobs = _concatenate_jobs(job_parts) if job_parts else None
    if not pair_parts:
        return jobs, None
    rows, columns, scheme_indices = map(np.concatenate, zip(*pair_parts, strict=True))
    i, j = x.indices[rows], y.indices[columns]
    coefficient_methods = np.minimum(x.coefficient_methods[i], y.coefficient_methods[j])
    return jobs, PairList(rows, columns, Pairs(i, j, scheme_indices, coefficient_methods))
