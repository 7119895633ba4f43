"""Find, from their values, which paths begin inside another path.

Increments are compared after scaling each channel's to unit norm. So windows match even if each was
shifted to start from zero, divided by its first value or standardised.
"""

from typing import NamedTuple

import numpy as np

from .._jit import compiled
from .._typing import FloatArray, IntArray
from .packed import Paths

#: The numbers of leading increments that are searched for. Discrete values need the longer ones.
_PREFIX_LENGTHS = (4, 8, 16, 32)
#: A match of a prefix is confirmed on up to this many increments.
_MAX_CONFIRMED_INCREMENTS = 64
#: For increments of unit norm. It allows for float32 rounding.
_TOLERANCE = 1e-4
#: All paths are searched for only if this fraction of a pilot sample is found.
_PILOT_SIZE, _MIN_MATCHED_FRACTION = 64, 0.25
_MAX_KEY_POINTS = 4096
NO_PARENT = -1


class WindowMatches(NamedTuple):
    """Path ``i`` begins at time index ``shifts[i]`` of path ``parents[i]``, if it has a parent."""

    parents: IntArray
    shifts: IntArray


@compiled
def _compute_key(increments: FloatArray, row: int, length: int) -> float:
    """Project a run of increments of unit norm on a fixed direction. NaN if most are zero."""
    projection, squared_norm, n_nonzero = 0.0, 0.0, 0
    for index in range(length):
        increment = increments[row + index]
        projection += increment * ((0.618034 * (index + 1)) % 1.0 - 0.5)
        squared_norm += increment**2
        n_nonzero += increment != 0
    return projection / np.sqrt(squared_norm) if 3 * n_nonzero > length else np.nan


@compiled
def _are_proportional(increments: FloatArray, first: int, second: int, length: int) -> bool:
    """Return whether two runs of increments agree, up to a positive factor for each channel."""
    for channel in range(increments.shape[1]):
        first_norm = second_norm = product = 0.0
        for index in range(length):
            a, b = increments[first + index, channel], increments[second + index, channel]
            first_norm, second_norm, product = (
                first_norm + a * a,
                second_norm + b * b,
                product + a * b,
            )
        if first_norm == 0 and second_norm == 0:
            continue
        if not product > (1 - _TOLERANCE**2 / 2) * np.sqrt(first_norm) * np.sqrt(second_norm):
            return False
    return True


@compiled
def _search_prefixes(
    increments: FloatArray,
    key_increments: FloatArray,
    offsets: IntArray,
    queries: IntArray,
    query_keys: FloatArray,
    length: int,
    parents: IntArray,
    shifts: IntArray,
) -> None:
    """Record for each query the path that holds its prefix at the smallest shift.

    A prefix that also occurs with another continuation, or again in its own path, can match by
    chance. Its query gets no parent. ``query_keys`` is sorted.
    """
    is_ambiguous = np.zeros(len(parents), np.bool_)
    for path in range(len(offsets) - 1):
        path_length = offsets[path + 1] - offsets[path]
        for shift in range(path_length - length):
            row = offsets[path] + shift
            key = _compute_key(key_increments, row, length)
            low, high = 0, len(queries)
            while low < high:
                middle = (low + high) // 2
                if query_keys[middle] < key - _TOLERANCE:
                    low = middle + 1
                else:
                    high = middle
            for position in range(low, len(queries)):
                if not query_keys[position] <= key + _TOLERANCE:
                    break
                query = queries[position]
                start, query_length = offsets[query], offsets[query + 1] - offsets[query]
                if is_ambiguous[query] or row == start:
                    continue
                if not _are_proportional(increments, start, row, length):
                    continue
                n_shared = min(query_length, path_length - shift, _MAX_CONFIRMED_INCREMENTS) - 1
                if path == query or not _are_proportional(increments, start, row, n_shared):
                    is_ambiguous[query], parents[query] = True, NO_PARENT
                elif (shift > 0 or path_length > query_length) and (
                    parents[query] == NO_PARENT or shift < shifts[query]
                ):
                    parents[query], shifts[query] = path, shift


@compiled
def _compute_prefix_keys(increments: FloatArray, rows: IntArray, length: int) -> FloatArray:
    keys = np.empty(len(rows))
    for index in range(len(rows)):
        keys[index] = _compute_key(increments, rows[index], length)
    return keys


def _select_key_channel(increments: FloatArray) -> int:
    """Return the channel with the most distinct increments, whose keys rarely collide."""
    sample = increments[:: max(len(increments) // _MAX_KEY_POINTS, 1)].astype(np.float32)
    return int(np.argmax([len(np.unique(values)) for values in sample.T]))


def match_windows(paths: Paths) -> WindowMatches:
    """Find each path's parent among distinct ``paths``. None has one unless many do."""
    n_paths = len(paths)
    matches = WindowMatches(np.full(n_paths, NO_PARENT), np.zeros(n_paths, np.int64))
    if n_paths < 2 or paths.lengths.max() <= _PREFIX_LENGTHS[0]:
        return matches
    increments = np.diff(paths.points / (np.abs(paths.points).max(axis=0) + 1e-300), axis=0)
    key_increments = np.ascontiguousarray(increments[:, _select_key_channel(increments)])

    def search_paths(queries: IntArray, length: int) -> int:
        """Search for those of ``queries`` that have no parent yet, and count the new matches."""
        queries = queries[(paths.lengths[queries] > length) & (matches.parents[queries] < 0)]
        keys = _compute_prefix_keys(key_increments, paths.offsets[queries], length)
        order = np.argsort(keys)[: np.isfinite(keys).sum()]
        if len(order):
            arrays = (increments, key_increments, paths.offsets, queries[order], keys[order])
            _search_prefixes(*arrays, length, *matches)
        return int(np.sum(matches.parents[queries] != NO_PARENT))

    pilot = np.unique(np.linspace(0, n_paths - 1, _PILOT_SIZE).round().astype(np.int64))
    useful_lengths = [length for length in _PREFIX_LENGTHS if search_paths(pilot, length)]
    if np.mean(matches.parents[pilot] != NO_PARENT) < _MIN_MATCHED_FRACTION:
        matches.parents[:] = NO_PARENT
    elif len(pilot) < n_paths:
        for length in _PREFIX_LENGTHS[_PREFIX_LENGTHS.index(useful_lengths[0]) :]:
            search_paths(np.arange(n_paths), length)
    return matches
