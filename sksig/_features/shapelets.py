"""The compiled core of the explicit features: match windows to shapelets, and pool the matches.

A *shapelet* is a window of a training path, and its *match* with another window is their RBF
kernel. A *sequence* is three shapelets. Sequences come in groups that fill the SIMD lanes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import in_place
from .._solver.vector import (
    Cursor,
    Registers,
    Vector,
    broadcast,
    emit_loop,
    emitter,
    get_register_width,
)
from .._typing import FloatArray, FloatingArray, IntArray
from .windows import WindowConfig, fill_centers, fill_windows

SEQUENCES_PER_GROUP, SEQUENCE_LENGTH = 16, 3
#: What is kept of a sequence's matches along a path, and how many numbers each gives.
POOLINGS = {"frequency": 3, "nearest": 3, "farthest": 3, "order": 4}
FEATURES_PER_SEQUENCE = sum(POOLINGS.values())

_MIN_EXPONENT = -30.0  # a product of three matches then stays clear of subnormal numbers
_ROOT_OFFSET = 0.3  # keeps a root from magnifying the rounding at an exact match
_WINDOWS_PER_BLOCK = 4


def _emit_exponents(
    builder: Any, n_windows: int, n_rows: Any, rows: Cursor, shapelets: Cursor, windows: Cursor
) -> list[Vector]:
    """Emit the base-2 logarithm of each shapelet's match with ``n_windows`` windows."""

    def load_weights(row: Any) -> list[Vector]:
        first = shapelets.skip(row, SEQUENCE_LENGTH * SEQUENCES_PER_GROUP)
        return [first.skip(k * SEQUENCES_PER_GROUP)[0] for k in range(SEQUENCE_LENGTH)]

    sums = Registers(builder, load_weights(n_rows) * n_windows)
    with emit_loop(builder, n_rows) as row:
        taps, factors = windows.skip(builder.load(rows.skip(row).pointer)), load_weights(row)
        values = [taps.skip(center).broadcast() for center in range(n_windows)]
        terms = [value * factor for value in values for factor in factors]
        sums.set([term + total for term, total in zip(terms, sums.get(), strict=True)])
    return sums.get()


def _update_state(state: list[Vector], exponents: list[Vector]) -> list[Vector]:
    """Add one window. The sums are iterated sums of the matches, and of time."""
    sums, nearest, farthest, (ab, bc, abc, ct) = state[:3], state[3:6], state[6:9], state[9:]
    _, b, c = matches = [e.maximum(_MIN_EXPONENT).minimum(0.0).exp2() for e in exponents]
    sums = [total + match for total, match in zip(sums, matches, strict=True)]
    nearest = [e.maximum(best) for e, best in zip(exponents, nearest, strict=True)]
    farthest = [e.minimum(worst) for e, worst in zip(exponents, farthest, strict=True)]
    ab = sums[0] * b + ab
    return [*sums, *nearest, *farthest, ab, sums[1] * c + bc, ab * c + abc, ct + sums[2]]


def _finalise_features(state: list[Vector], inverse_count: Vector) -> list[Vector]:
    """Take roots, which equalise the variances of rare and of common sequences."""
    means = [(total * inverse_count).sqrt() for total in state[:3]]
    # An eighth root is nearly a logarithm, and far cheaper.
    distances = [((e * -1.0).maximum(0.0) + _ROOT_OFFSET).sqrt().sqrt().sqrt() for e in state[3:9]]
    ab, bc, abc, ct = ((total * inverse_count * inverse_count).sqrt() for total in state[9:])
    order = [ab.sqrt(), bc.sqrt(), (abc * inverse_count.sqrt()).sqrt(), ct]
    return [*means, *distances, *order]


@emitter
def _pool_group(
    builder: Any,
    n_windows: Any,
    inverse_count: Any,
    n_rows: Any,
    rows: Cursor,
    shapelets: Cursor,
    windows: Cursor,
    n_sequences: Any,
    out: Cursor,
) -> None:
    """Write a group's features, ``n_sequences`` apart. ``rows`` locates the taps that it reads."""
    width = 2 * get_register_width()
    with emit_loop(builder, SEQUENCES_PER_GROUP // width) as lane_group:
        zero, done = broadcast(builder, out.real(0.0), width), n_windows.type(0)
        state = Registers(builder, [zero] * 3 + [zero.make_constant(-1e30)] * 3 + [zero] * 7)
        for size in (_WINDOWS_PER_BLOCK, 1):
            n_turns = builder.udiv(builder.sub(n_windows, done), n_windows.type(size))
            with emit_loop(builder, n_turns) as turn:
                block = windows.skip(done).skip(turn, size).select_lanes(0, width)
                exponents = _emit_exponents(
                    builder, size, n_rows, rows, shapelets.select_lanes(lane_group, width), block
                )
                values = state.get()
                for center in range(size):
                    values = _update_state(
                        values, exponents[center * SEQUENCE_LENGTH :][:SEQUENCE_LENGTH]
                    )
                state.set(values)
            done = builder.add(done, builder.mul(n_turns, n_windows.type(size)))
        for k, feature in enumerate(
            _finalise_features(state.get(), broadcast(builder, inverse_count, width))
        ):
            out.skip(n_sequences, k).select_lanes(lane_group, width)[0] = feature


@in_place(fastmath={"reassoc", "contract"})
def _pool_products(windows: FloatingArray, count: int, pairs: IntArray, out: FloatingArray) -> None:
    """Write the mean of each product, then its trend in time."""
    for k in range(len(pairs)):
        first, second = windows[pairs[k, 0], pairs[k, 1]], windows[pairs[k, 2], pairs[k, 3]]
        total = trend = 0.0
        for center in range(count):
            product = np.float64(first[center]) * second[center]
            total += product
            trend += product * (center - (count - 1) / 2)
        out[k], out[len(pairs) + k] = np.arcsinh(total / count), np.arcsinh(trend / count / count)


@in_place
def pool_windows(
    config: WindowConfig,
    factors: FloatArray,
    table: IntArray,
    rows: IntArray,
    shapelets: FloatingArray,
    pairs: IntArray,
    centers: IntArray,
    windows: FloatingArray,
    out: FloatingArray,
    column: int,
) -> None:
    """Write one spec's features for each path, from ``column`` on, as ``[feature, sequence]``.

    ``table`` has each path's start, its number of windows, and how many of them to read.
    """
    source, taps, span, centred, unit_norm = config
    n_sequences = len(shapelets) * SEQUENCES_PER_GROUP
    for path in range(len(out)):
        count, row = table[2, path], out[path, column:]
        fill_centers(table[0, path], table[1, path], centers[:count])
        fill_windows(source, centers[:count], taps, span, centred, unit_norm, factors, windows)
        _pool_products(windows, count, pairs, row)
        for group in range(len(shapelets)):
            inputs = (count, np.float32(1 / count), rows.shape[1], rows[group], shapelets[group])
            _pool_group(inputs + (windows, n_sequences, row[group * SEQUENCES_PER_GROUP :]))  # noqa: RUF005


@in_place(fastmath={"arcp", "contract"})
def compress_tails(features: FloatingArray, knees: FloatingArray) -> None:
    """Make each column grow as a square root, once its magnitude passes its value of ``knees``."""
    for path in range(len(features)):
        row = features[path]
        for k in range(len(knees)):
            ratio = row[k] / knees[k]
            row[k] /= np.sqrt(np.sqrt(np.float32(1) + ratio * ratio))


@in_place
def select_columns(
    raw: FloatingArray,
    columns: NDArray[np.uint32],
    means: FloatingArray,
    factors: FloatingArray,
    out: FloatingArray,
) -> None:
    """Copy some columns, and standardise them."""
    for path in range(len(raw)):
        for k in range(len(columns)):
            out[path, k] = (raw[path, columns[k]] - means[k]) * factors[k]
