"""Remove what only repeats an observation: copies, overlap and stale values."""

import numpy as np

from ..._limits import MIN_TEST_SAMPLES
from ..._paths import Paths, drop_empty_rows, mark_stale_values
from ..._paths.overlap import find_overlap
from ..._paths.recordings import split_channels
from ..._stats.scaling import standardise_columns
from ..._stats.serial_dependence import compute_block_size, estimate_dependence_lag
from ..._typing import IntArray

#: Time steps are dropped if this many times more are empty than independent channels would leave.
_MIN_EMPTY_RATIO = 2


def _stack_longest(variables: list[Paths]) -> tuple[list[int], Paths]:
    """Return the variables that have the lengths of the longest, and all their channels."""
    offsets = max(variables, key=lambda paths: len(paths.points)).offsets
    indices = [v for v, paths in enumerate(variables) if np.array_equal(paths.offsets, offsets)]
    return indices, Paths.stack_channels([variables[v] for v in indices])


def remove_copies(variables: list[Paths]) -> list[Paths]:
    """Keep one of each set of equal samples, and put overlapping windows in their order in time."""
    if len(variables[0]) == 1:
        return variables
    overlap = find_overlap(_stack_longest(variables)[1])
    if not overlap.purge_distance:
        return variables
    retained = [
        sample
        for sample, original in zip(overlap.order, overlap.originals[overlap.order], strict=True)
        if sample == original
        or not all(np.array_equal(paths[sample], paths[original]) for paths in variables)
    ]
    return [paths.take(retained) for paths in variables]


def cluster_samples(variables: list[Paths]) -> IntArray:
    """Number the samples by nearly independent blocks, if they are overlapping windows in order.

    If there are too few such blocks, all samples are in one, and nothing can be tested.
    """
    indices = np.arange(len(variables[0]))
    purge_distance = find_overlap(_stack_longest(variables)[1]).purge_distance
    if not purge_distance or len(variables) < 2:
        return indices
    means = (np.add.reduceat(p.points, p.offsets[:-1]) / p.lengths[:, None] for p in variables)
    lags = [estimate_dependence_lag(standardise_columns(rows)) for rows in means]
    # A product of two independent series is no more persistent than either of them.
    lag = min(sorted(lags)[-2], purge_distance)
    max_block_size = len(indices) // MIN_TEST_SAMPLES
    if lag >= max_block_size:
        return np.zeros_like(indices)
    return indices // min(compute_block_size(lag), max_block_size)


def hide_stale_values(
    variables: list[Paths], sample_indices: IntArray
) -> tuple[list[Paths], IntArray]:
    """Mark stale values as missing, and drop the time steps that all variables skip together.

    The variables are synchronous or scalar, and ``sample_indices`` has an entry for each point.
    Time steps that are empty by chance stay, so that a lag keeps its length.
    """
    indices, stacked = _stack_longest(variables)
    marked = mark_stale_values(stacked)
    if marked.observed is None or len(marked.points) == len(marked):
        return variables, sample_indices
    is_empty = ~marked.observed.any(axis=1)
    if is_empty.mean() > _MIN_EMPTY_RATIO * (1 - marked.observed.mean(axis=0)).prod():
        is_empty[marked.offsets[:-1]] = is_empty[marked.offsets[1:] - 1] = False
        marked, sample_indices = drop_empty_rows(marked), sample_indices[~is_empty]
    channel_counts = [variables[v].n_channels for v in indices]
    replacements = dict(zip(indices, split_channels(marked, channel_counts), strict=True))
    return [replacements.get(v, paths) for v, paths in enumerate(variables)], sample_indices
