"""Partition a list of pairs into groups that fill the CPU sweep's lanes."""

import numpy as np

from .._jit import in_place
from .._typing import IntArray
from .batch import COEFFICIENT_METHODS, Pairs
from .packing import (
    COEFFICIENT_METHOD,
    OUTPUT,
    SCHEME_INDEX,
    TABLE_ROWS,
    X_START,
    X_STEPS,
    Y_START,
    Y_STEPS,
)
from .scheme import SCHEMES, estimate_cell_nanoseconds
from .strips import PANEL_STEPS
from .vector import LANES

# A pair that takes longer than this is swept a panel at a time, so that SIGINT is handled.
_LONG_NANOSECONDS = 2e7
_N_METHODS = len(COEFFICIENT_METHODS)
_N_KINDS = _N_METHODS * len(SCHEMES)  # one scheme and one method per group


@in_place
def _assign_groups(
    x_offsets: IntArray,
    y_offsets: IntArray,
    pairs: Pairs,
    n_channels: int,
    allow_wavefront: bool,
    pending: IntArray,
    pair_indices: IntArray,
    long_pairs: IntArray,
) -> tuple[int, int]:
    """List each group's pairs and the wavefront pairs. Return the two counts.

    A row of ``pending`` holds the pairs of one kind that have no group yet, then their number.
    """
    rows, columns, scheme_indices, coefficient_methods = pairs
    n_groups = n_long = start = 0
    while start < len(rows):
        row, scheme_index, stop = rows[start], scheme_indices[start], start + 1
        kind = _N_METHODS * scheme_index + coefficient_methods[start]
        y_nodes = y_offsets[columns[start] + 1] - y_offsets[columns[start]]
        cells = (x_offsets[row + 1] - x_offsets[row]) * y_nodes
        if (
            allow_wavefront
            and cells * estimate_cell_nanoseconds(scheme_index, n_channels) > _LONG_NANOSECONDS
        ):
            long_pairs[n_long] = start
            n_long, start = n_long + 1, stop
            continue
        while stop < min(start + LANES, len(rows)):
            if (
                rows[stop] != row
                or _N_METHODS * scheme_indices[stop] + coefficient_methods[stop] != kind
            ):
                break
            stop += 1
        # Lanes that share a path read less, so on wide paths it is faster to leave some empty.
        unshared_cost = 1 + n_channels * (0.1 + 32 / y_nodes) / (n_channels + 64)
        if stop - start > 1 and (stop - start) * unshared_cost >= LANES:
            for lane in range(LANES):
                pair_indices[n_groups, lane] = start + lane if start + lane < stop else -1
            n_groups, start = n_groups + 1, stop
        while start < stop:
            pending[kind, pending[kind, LANES]] = start
            pending[kind, LANES] = (pending[kind, LANES] + 1) % LANES
            start += 1
            if pending[kind, LANES] == 0:
                for lane in range(LANES):
                    pair_indices[n_groups, lane] = pending[kind, lane]
                n_groups += 1

    for kind in range(_N_KINDS):
        count, first = pending[kind, LANES], pending[kind, 0]
        n_panels = (y_offsets[columns[first] + 1] - y_offsets[columns[first]]) / PANEL_STEPS
        tall = x_offsets[rows[first] + 1] - x_offsets[rows[first]] > 256
        if allow_wavefront and tall and count * (n_panels + LANES - 1) < 0.6 * LANES * n_panels:
            for lane in range(count):
                long_pairs[n_long + lane] = pending[kind, lane]
            n_long += count
        elif count:
            for lane in range(LANES):
                pair_indices[n_groups, lane] = pending[kind, lane] if lane < count else -1
            n_groups += 1
    return n_groups, n_long


@in_place
def _fill_lane_tables(
    x_offsets: IntArray, y_offsets: IntArray, pairs: Pairs, pair_indices: IntArray, groups: IntArray
) -> None:
    rows, columns = pairs.rows, pairs.columns
    for group in range(len(groups)):
        lanes, previous, first = groups[group], groups[max(group - 1, 0)], pair_indices[group, 0]
        lanes[SCHEME_INDEX, 0], lanes[COEFFICIENT_METHOD, 0] = (
            pairs.scheme_indices[first],
            pairs.coefficient_methods[first],
        )
        for lane in range(LANES):
            lanes[OUTPUT, lane] = pair = pair_indices[group, lane]
            row, column = rows[max(pair, first)], columns[max(pair, first)]
            lanes[X_START, lane], lanes[Y_START, lane] = x_offsets[row], y_offsets[column]
            lanes[X_STEPS, lane] = x_offsets[row + 1] - x_offsets[row] - 1
            lanes[Y_STEPS, lane] = y_offsets[column + 1] - y_offsets[column] - 1
            if pair < 0 < group and previous[Y_STEPS, lane] <= lanes[Y_STEPS, 0]:
                # An idle lane keeps the path that it already holds.
                lanes[Y_START, lane] = previous[Y_START, lane]
                lanes[Y_STEPS, lane] = previous[Y_STEPS, lane]


def group_pairs(
    x_offsets: IntArray, y_offsets: IntArray, pairs: Pairs, n_channels: int, allow_wavefront: bool
) -> tuple[IntArray, IntArray]:
    """Return a table of lanes for each group, and the pairs to sweep as wavefronts."""
    pending = np.zeros((_N_KINDS, LANES + 1), dtype=np.int64)
    pair_indices = np.empty((len(pairs.rows) // 2 + _N_KINDS, LANES), dtype=np.int64)
    long_pairs = np.empty(len(pairs.rows), dtype=np.int64)
    n_groups, n_long = _assign_groups(
        x_offsets, y_offsets, pairs, n_channels, allow_wavefront, pending, pair_indices, long_pairs
    )
    groups = np.zeros((n_groups, TABLE_ROWS, LANES), dtype=np.int64)
    _fill_lane_tables(x_offsets, y_offsets, pairs, pair_indices, groups)
    return groups, long_pairs[:n_long]
