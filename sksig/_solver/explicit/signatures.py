"""Truncated signatures by Horner's scheme, and their gradients.

A signature is stored as its levels 0 to ``depth``, each in lexicographic order. It is built from
the last increment to the first, so that each product runs over contiguous entries.
"""

import functools
from typing import NamedTuple

import numpy as np

from ..._jit import in_place
from ..._parallel import iterate_tasks, split_into_batches
from ..._typing import FloatArray, IntArray

_TASK_NANOSECONDS = 2e7
_inner = in_place(no_cpython_wrapper=True, fastmath={"reassoc", "contract"})


class Increments(NamedTuple):
    """The increments of path ``i`` are ``values[starts[i]:stops[i]]``."""

    values: FloatArray
    starts: IntArray
    stops: IntArray

    def take(self, paths: IntArray | slice) -> "Increments":
        return Increments(self.values, self.starts[paths], self.stops[paths])


@functools.cache
def count_terms(n_channels: int, depth: int) -> int:
    """Return the number of terms in levels 0 to ``depth``."""
    return sum(n_channels**level for level in range(depth + 1))


@functools.cache
def estimate_increment_nanoseconds(n_channels: int, depth: int) -> float:
    """Estimate the time to multiply a signature by one increment: its terms, and its loops."""
    n_products = sum(count_terms(n_channels, level) for level in range(1, depth + 1))
    return 0.2 * n_products + 2.5 * n_channels * depth * (depth + 1)


def _list_level_starts(n_channels: int, depth: int) -> IntArray:
    return np.array([count_terms(n_channels, level - 1) for level in range(depth + 2)])


@_inner
def _add_outer_product(
    increment: FloatArray, scale: float, factor: FloatArray, addend: FloatArray, out: FloatArray
) -> None:
    """Write ``addend + outer(scale * increment, factor)``."""
    size = len(factor)
    for channel in range(len(increment)):
        value = scale * increment[channel]
        source, target = addend[channel * size :], out[channel * size :]
        for k in range(size):
            target[k] = source[k] + value * factor[k]


@_inner
def _accumulate_outer_product(
    increment: FloatArray, scale: float, factor: FloatArray, out: FloatArray
) -> None:
    """The same in place, which vectorises only as a loop of its own."""
    size = len(factor)
    for channel in range(len(increment)):
        value, target = scale * increment[channel], out[channel * size :]
        for k in range(size):
            target[k] += value * factor[k]


@_inner
def _fill_horner_terms(
    increment: FloatArray,
    sign: float,
    level: int,
    starts: IntArray,
    signature: FloatArray,
    terms: FloatArray,
) -> None:
    """Fill levels 1 to ``level - 1`` with the nested sums that make ``level`` of the product."""
    for k in range(1, level):
        factor, first = terms[starts[k - 1] : starts[k]], starts[k]
        _add_outer_product(
            increment, sign / (level - k + 1), factor, signature[first:], terms[first:]
        )


@_inner
def _prepend_increment(
    increment: FloatArray, sign: float, starts: IntArray, signature: FloatArray, terms: FloatArray
) -> None:
    """Multiply the signature on the left by ``exp(sign * increment)``."""
    for level in range(len(starts) - 2, 0, -1):
        _fill_horner_terms(increment, sign, level, starts, signature, terms)
        factor = terms[starts[level - 1] : starts[level]]
        _accumulate_outer_product(increment, sign, factor, signature[starts[level] :])


@in_place
def _fill_signatures(
    paths: Increments, starts: IntArray, terms: FloatArray, out: FloatArray
) -> None:
    for path in range(len(out)):
        out[path, 0] = 1.0
        for row in range(paths.stops[path] - 1, paths.starts[path] - 1, -1):
            _prepend_increment(paths.values[row], 1.0, starts, out[path], terms)


@_inner
def _backpropagate_outer_product(
    increment: FloatArray,
    scale: float,
    factor: FloatArray,
    adjoint: FloatArray,
    increment_adjoint: FloatArray,
    factor_adjoint: FloatArray,
) -> None:
    """Add to ``increment_adjoint``, and overwrite ``factor_adjoint``."""
    size = len(factor)
    for k in range(size):
        factor_adjoint[k] = 0.0
    for channel in range(len(increment)):
        value, source, total = scale * increment[channel], adjoint[channel * size :], 0.0
        for k in range(size):
            total += source[k] * factor[k]
            factor_adjoint[k] += value * source[k]
        increment_adjoint[channel] += scale * total


@in_place
def _fill_gradients(
    paths: Increments,
    starts: IntArray,
    signatures: FloatArray,
    adjoints: FloatArray,
    terms: FloatArray,
    term_adjoints: FloatArray,
    out: FloatArray,
) -> None:
    """Overwrites ``signatures`` and ``adjoints``. ``out`` has the paths in turn."""
    position = 0
    for path in range(len(signatures)):
        signature, adjoint = signatures[path], adjoints[path]
        for row in range(paths.starts[path], paths.stops[path]):
            # Undoing the increment recovers the signature that it multiplied, so none is stored.
            increment = paths.values[row]
            _prepend_increment(increment, -1.0, starts, signature, terms)
            for level in range(1, len(starts) - 1):
                _fill_horner_terms(increment, 1.0, level, starts, signature, terms)
                for k in range(level, 0, -1):
                    source = adjoint[starts[k] :] if k == level else term_adjoints[starts[k] :]
                    factor, target = (
                        terms[starts[k - 1] : starts[k]],
                        term_adjoints[starts[k - 1] :],
                    )
                    scale = 1.0 / (level - k + 1)
                    _backpropagate_outer_product(
                        increment, scale, factor, source, out[position], target
                    )
                for entry in range(starts[level]):
                    adjoint[entry] += term_adjoints[entry]
            position += 1


def _split_paths(paths: Increments, depth: int) -> list[slice]:
    cost = estimate_increment_nanoseconds(paths.values.shape[1], depth)
    costs = (paths.stops - paths.starts + 1) * cost
    return [slice(*bounds) for bounds in split_into_batches(costs, _TASK_NANOSECONDS, 1)]


def _compute_batch(paths: Increments, depth: int, batch: slice) -> FloatArray:
    paths, starts = paths.take(batch), _list_level_starts(paths.values.shape[1], depth)
    out = np.zeros((len(paths.starts), starts[-1]))
    _fill_signatures(paths, starts, np.ones(starts[-2]), out)
    return out


def compute_signatures(paths: Increments, depth: int, n_jobs: int | None) -> FloatArray:
    """Return levels 0 to ``depth`` of each path's signature."""
    out = np.empty((len(paths.starts), count_terms(paths.values.shape[1], depth)))
    batches = _split_paths(paths, depth)
    results = iterate_tasks(_compute_batch, batches, shared=(paths, depth), n_jobs=n_jobs)
    for batch, signatures in zip(batches, results, strict=True):
        out[batch] = signatures
    return out


def _backpropagate_batch(
    paths: Increments, depth: int, signatures: FloatArray, adjoints: FloatArray, batch: slice
) -> FloatArray:
    paths, starts = paths.take(batch), _list_level_starts(paths.values.shape[1], depth)
    out = np.zeros(((paths.stops - paths.starts).sum(), paths.values.shape[1]))
    arrays = signatures[batch].copy(), adjoints[batch].copy(), *np.ones((2, starts[-2]))
    _fill_gradients(paths, starts, *arrays, out)
    return out


def backpropagate_signatures(
    paths: Increments, depth: int, signatures: FloatArray, adjoints: FloatArray, n_jobs: int | None
) -> FloatArray:
    """Return the gradient of ``sum(adjoints * signatures)`` in ``paths.values``."""
    shared, counts = (paths, depth, signatures, adjoints), paths.stops - paths.starts
    results = iterate_tasks(
        _backpropagate_batch, _split_paths(paths, depth), shared=shared, n_jobs=n_jobs
    )
    rows = np.arange(counts.sum()) + np.repeat(paths.stops - counts.cumsum(), counts)
    gradient = np.zeros_like(paths.values)
    gradient[rows] = np.concatenate(list(results))
    return gradient
