"""Measure the increments of paths, and subdivide or merge them."""

import numpy as np
from numba.extending import register_jitable

from .._jit import in_place
from .._typing import FloatArray, IntArray
from .batch import Batch
from .scheme import MAX_MOMENTS
from .series import MAX_POWER
from .static import DISTANCE, StaticKernelSpec

N_SAMPLES = 48
_JUMP_RATIO = 2.8  # times the root mean square increment
# Pairs of quantiles whose gaps take many different values, to avoid aliasing with a period.
PAIRED_QUANTILES = np.argsort(np.arange(1, N_SAMPLES + 1) ** 2 * 0.6180339887 % 1)


@in_place(fastmath={"reassoc", "contract"})
def _compute_adjacent_products(x: FloatArray, y: FloatArray, products: FloatArray) -> None:
    """Find each point's product with itself and with the next, and that of its increment."""
    for i in range(len(x)):
        following = min(i + 1, len(x) - 1)
        diagonal = adjacent = increment = 0.0
        for k in range(x.shape[1]):
            diagonal += x[i, k] * y[i, k]
            adjacent += x[following, k] * y[i, k]
            increment += (x[following, k] - x[i, k]) * (y[following, k] - y[i, k])
        products[0, i], products[1, i], products[2, i] = diagonal, adjacent, increment


def _compute_adjacent_values(
    static: StaticKernelSpec,
    x: FloatArray,
    y: FloatArray,
    diagonal: FloatArray,
    adjacent: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Turn each point's products with itself and with the next into static kernel values."""
    if not callable(static.kernel):
        return static.evaluate_profile(diagonal), static.evaluate_profile(adjacent)
    diagonal, adjacent = np.zeros((2, len(x)))
    for start in range(0, len(x), 64):
        grid = static.compute_grid(x[start : start + 65], y[start : start + 65])
        diagonal[start : start + len(grid)] = grid.diagonal()
        adjacent[start : start + len(grid) - 1] = grid.diagonal(1)
    return diagonal, adjacent


def compute_increment_lengths(
    static: StaticKernelSpec,
    x: FloatArray,
    y: FloatArray,
    offsets: IntArray,
    durations: FloatArray | None,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Measure the increment that starts at each point. ``x`` and ``y`` are the points' two forms.

    Return its length in the static kernel's feature space, its squared length in the input space,
    and the magnitude of the static kernel values that its cells subtract. For a piecewise-constant
    path, the second is the point's squared norm, and the third is 0.
    """
    diagonal, adjacent, raw_squares = products = np.empty((3, len(x)))
    _compute_adjacent_products(x, y, products)
    with np.errstate(over="ignore", invalid="ignore"):
        if durations is not None:
            if static.bounded:
                return durations, diagonal, np.zeros(1)
            values = _compute_adjacent_values(static, x, y, diagonal, adjacent)[0]
            return durations * np.sqrt(np.abs(values)), diagonal, np.zeros(1)
        if static.kernel == "linear":
            squares, diagonal = raw_squares, np.zeros(1)
        elif static.metric == DISTANCE:
            squares, diagonal = 2 - 2 * static.evaluate_profile(raw_squares), np.ones(1)
        else:
            diagonal, adjacent = _compute_adjacent_values(static, x, y, diagonal, adjacent)
            squares = diagonal + np.roll(diagonal, -1) - 2 * adjacent
        lengths = np.sqrt(np.abs(squares))
    lengths[offsets[1:] - 1] = raw_squares[offsets[1:] - 1] = 0.0
    return lengths, raw_squares, np.abs(diagonal)


@in_place(fastmath={"reassoc", "contract"})
def _fill_max_squared_norms(points: FloatArray, offsets: IntArray, out: FloatArray) -> None:
    for path in range(len(out)):
        for row in range(offsets[path], offsets[path + 1]):
            square = 0.0
            for channel in range(points.shape[1]):
                square += points[row, channel] * points[row, channel]
            out[path] = max(out[path], square)


def compute_max_squared_norms(points: FloatArray, offsets: IntArray) -> FloatArray:
    """Return the largest squared norm among each path's points."""
    out = np.zeros(len(offsets) - 1)
    _fill_max_squared_norms(points, offsets, out)
    return out


def count_subdivisions(
    lengths: FloatArray, offsets: IntArray, max_length: FloatArray, split_jumps: bool
) -> FloatArray:
    """Return the number of subdivisions of each increment, which is odd.

    No subdivision exceeds its path's ``max_length``. With ``split_jumps``, an outlier increment is
    also reduced to the scale of the others, which costs less than a higher-order scheme.
    """
    sizes = offsets[1:] - offsets[:-1]
    with np.errstate(over="ignore"):
        if split_jumps:
            mean_square = np.add.reduceat(lengths * lengths, offsets[:-1]) / np.maximum(
                sizes - 1, 1
            )
            max_length = np.minimum(
                max_length, np.maximum(_JUMP_RATIO * np.sqrt(mean_square), 0.02)
            )
        return 2 * np.ceil(lengths / max_length.repeat(sizes) / 2 - 0.5 + 1e-12) + 1


@in_place
def _fill_subdivisions(
    subdivision_counts: FloatArray,
    offsets: IntArray,
    piecewise_constant: bool,
    sources: IntArray,
    batch: Batch,
) -> None:
    row = 0
    for path in range(len(offsets) - 1):
        for node in range(offsets[path], offsets[path + 1]):
            for subdivision in range(int(subdivision_counts[node])):
                is_backward = 0 if piecewise_constant else subdivision & 1
                sources[row] = node + is_backward
                batch.weights[row] = (1 - 2 * is_backward) / subdivision_counts[node]
                batch.time_indices[row] = -1 if subdivision else node - offsets[path]
                row += 1
        batch.weights[row - 1] = 0.0
        batch.offsets[path + 1] = row


def list_chord_rows(offsets: IntArray) -> tuple[IntArray, IntArray]:
    """Return the first and last row of each path, and the offsets of those two-point paths."""
    rows = np.column_stack([offsets[:-1], offsets[1:] - 1]).ravel()
    return rows, np.arange(0, len(rows) + 1, 2)


def pad_durations(offsets: IntArray, durations: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the offsets and durations of piecewise-constant paths that end in a padding row."""
    return offsets + np.arange(len(offsets)), np.insert(durations, offsets[1:], 0.0)


def append_padding_rows[Array: (FloatArray, IntArray)](points: Array, offsets: IntArray) -> Array:
    """Repeat each path's last point. ``offsets`` already counts the repeats."""
    rows = np.ones(offsets[-1], dtype=np.int64)
    rows[0] = rows[offsets[1:] - 1] = 0
    return points[rows.cumsum()]


def subdivide_paths(
    points: FloatArray,
    subdivision_counts: FloatArray,
    offsets: IntArray,
    durations: FloatArray | None = None,
) -> Batch:
    """Subdivide increments equally and exactly, in the static kernel's feature space.

    No input point maps between two nodes there. So an increment from a to b with three subdivisions
    visits a, b, a, b, with weights 1/3, -1/3 and 1/3. A piecewise-constant point is repeated.
    """
    size = int(subdivision_counts.sum())
    sources, time_indices = np.empty((2, size), dtype=np.int64)
    batch = Batch(points, np.empty(size), time_indices, offsets.copy())
    _fill_subdivisions(subdivision_counts, offsets, durations is not None, sources, batch)
    if durations is not None:
        batch.weights[:] *= durations[sources]
    return batch if size == len(points) else batch._replace(points=points[sources])


def subdivide_indices(
    indices: IntArray,
    subdivision_counts: FloatArray,
    offsets: IntArray,
    durations: FloatArray | None,
) -> tuple[IntArray, FloatArray, IntArray]:
    """Subdivide paths that are given as indices of points. Return indices, weights and offsets."""
    batch = subdivide_paths(
        indices[:, None].astype(np.float64), subdivision_counts, offsets, durations
    )
    return batch.points[:, 0].astype(np.int64), batch.weights, batch.offsets


@in_place
def _fill_coarse_nodes(
    lengths: FloatArray,
    offsets: IntArray,
    piecewise_constant: bool,
    nodes: IntArray,
    ends: IntArray,
) -> None:
    n_paths, count = len(offsets) - 1, 0
    for path in range(n_paths):
        merged_length = np.inf
        for node in range(offsets[path], offsets[path + 1]):
            merged_length += lengths[node]
            if piecewise_constant or merged_length > 1.0 or node == offsets[path + 1] - 1:
                nodes[count], merged_length = node, lengths[node]
                count += 1
        ends[path + 1] = count
    for path in range(n_paths):
        for kept in range(ends[path], ends[path + 1]):
            mirror = ends[path] + ends[path + 1] - 1 - kept - piecewise_constant
            nodes[count + kept] = nodes[mirror if mirror >= ends[path] else kept]
        ends[n_paths + path + 1] = count + ends[path + 1]


def coarsen_paths(
    lengths: FloatArray, offsets: IntArray, piecewise_constant: bool
) -> tuple[IntArray, IntArray]:
    """Return the nodes and offsets of the coarsened paths, then of the same paths reversed.

    Consecutive increments are merged up to a total length of 1, except in piecewise-constant paths.
    """
    nodes, ends = np.empty(2 * len(lengths), np.int64), np.zeros(2 * len(offsets) - 1, np.int64)
    _fill_coarse_nodes(lengths, offsets, piecewise_constant, nodes, ends)
    return nodes[: ends[-1]], ends


@in_place
def _add_powers(
    lengths: FloatArray,
    subdivision_counts: FloatArray,
    weights: FloatArray,
    offsets: IntArray,
    sums: FloatArray,
) -> None:
    for path in range(len(offsets) - 1):
        for step in range(offsets[path], offsets[path + 1] - 1):
            term, length = (
                subdivision_counts[step] * weights[step],
                lengths[step] / subdivision_counts[step],
            )
            for power in range(MAX_POWER):
                sums[path, power] += term
                term *= length
                if term < 1e-24:
                    break


def compute_power_sums(
    lengths: FloatArray, subdivision_counts: FloatArray, weights: FloatArray, offsets: IntArray
) -> FloatArray:
    """Return each path's weighted sums of powers of its increment lengths, after subdividing."""
    sums = np.zeros((len(offsets) - 1, MAX_POWER))
    _add_powers(lengths, subdivision_counts, weights, offsets, sums)
    return sums


@register_jitable(fastmath={"reassoc", "contract"})
def _compute_metric(a: float, b: float, distance: bool) -> float:
    return (a - b) * (a - b) if distance else a * b


@in_place(fastmath={"reassoc", "contract"})
def _sample_cells(
    x: FloatArray,
    y: FloatArray,
    lengths: FloatArray,
    offsets: IntArray,
    distance: bool,
    piecewise_constant: bool,
    sampled_steps: IntArray,
    cells: FloatArray,
) -> None:
    """Find the metric at the corners of sampled cells, and the product of their increment lengths.

    Last comes 1 if the cell's two increments are distinct and have the same length.
    For piecewise-constant paths the corners are each point with the other, and each with itself.
    """
    for path in range(len(offsets) - 1):
        start, stop = offsets[path], offsets[path + 1] - 1
        # Large increments cause most of the error, so they are sampled most often.
        total = cumulative = 0.0
        for step in range(start, stop):
            total += (lengths[step] * lengths[step]) ** 2
        if not 0.0 < total < np.inf:
            continue
        step = start - 1
        for quantile in range(N_SAMPLES):
            while cumulative <= total * (quantile + 0.5) / N_SAMPLES and step < stop - 1:
                step += 1
                cumulative += (lengths[step] * lengths[step]) ** 2
            sampled_steps[quantile] = step
        for sample in range(N_SAMPLES):
            i, j = sampled_steps[sample], sampled_steps[PAIRED_QUANTILES[sample]]
            a, b, c, d = (
                x[i],
                x[j if piecewise_constant else i + 1],
                y[j],
                y[i if piecewise_constant else j + 1],
            )
            ac = ad = bc = bd = 0.0
            for k in range(len(a)):
                ac += _compute_metric(a[k], c[k], distance)
                ad += _compute_metric(a[k], d[k], distance)
                bc += _compute_metric(b[k], c[k], distance)
                bd += _compute_metric(b[k], d[k], distance)
            for corner, value in enumerate((ac, ad, bc, bd)):
                cells[corner, path, sample] = value
            cells[4, path, sample] = lengths[i] * lengths[j]
            gap = abs(lengths[i] - lengths[j])
            cells[5, path, sample] = i != j and gap <= 1e-7 * lengths[i]


def sample_increment_pairs(
    static: StaticKernelSpec, x: FloatArray, y: FloatArray, lengths: FloatArray, offsets: IntArray
) -> FloatArray:
    """Return three sums over sampled pairs of each path's increments.

    They are of the third and fifth powers of the absolute cosine in feature space, and of whether
    the two lengths are equal.
    """
    if callable(static.kernel):
        return np.full((len(offsets) - 1, 3), float(N_SAMPLES))
    cells, sampled_steps = (
        np.zeros((6, len(offsets) - 1, N_SAMPLES)),
        np.empty_like(PAIRED_QUANTILES),
    )
    # Distances serve the linear kernel too, and unlike inner products they ignore a translation.
    plain_linear = static.kernel == "linear" and not (static.dual or static.accumulate)
    distance = plain_linear or static.metric == DISTANCE
    _sample_cells(x, y, lengths, offsets, distance, static.accumulate, sampled_steps, cells)
    values = cells[:4] / 2 if plain_linear else static.evaluate_profile(cells[:4])
    if static.accumulate:
        norm_products = np.sqrt(np.abs(values[1])) * np.sqrt(np.abs(values[2]))
        products = np.abs(values[0])
    else:
        products, norm_products = np.abs(values[0] - values[1] - values[2] + values[3]), cells[4]
    cosines = np.minimum(products, norm_products) / (norm_products + 1e-300)
    cubes = cosines * cosines * cosines
    return np.column_stack([terms.sum(axis=1) for terms in (cubes, cubes * cosines**2, cells[5])])


def compute_alignment(pair_sums: FloatArray) -> FloatArray:
    """Return the alignment of each path's increments. Only aligned errors accumulate."""
    return (pair_sums.repeat([1, MAX_MOMENTS - 1, 0], axis=1) + 1) / (N_SAMPLES + 1)


def compute_repetition(pair_sums: FloatArray) -> FloatArray:
    """Return how often two increments of each path are the same, and so round the same way."""
    return (pair_sums[:, 2] + 1) / (N_SAMPLES + 1)
