"""Measure paths on the CPU, for the error features from which each pair's scheme is selected.

Features depend on one path only, so a kernel value does not depend on its batch.
"""

from typing import NamedTuple

import numpy as np

from .._jit import in_place
from .._typing import FloatArray, IntArray
from . import cpu
from .batch import (
    FROM_INCREMENTS,
    FROM_NODES,
    SAFE_VARIATION,
    Pairs,
)
from .coefficient_methods import select_coefficient_methods, select_piecewise_constant_methods
from .error_model import (
    ILL_CONDITIONED_LOG_AMPLIFICATION,
    MAX_INCREMENT_LENGTH,
    MAX_MAGNITUDE_RATIO,
    RECHECK_LOG_AMPLIFICATION,
    SUBDIVISION_RATIO,
    check_cancellation,
    check_step_count,
    compute_effective_length,
    compute_error_features,
    count_checked_subdivisions,
    estimate_float32_error,
    estimate_rounding_error,
    make_magnitude_error,
    needs_subdivision,
)
from .increments import (
    coarsen_paths,
    compute_alignment,
    compute_increment_lengths,
    compute_max_squared_norms,
    compute_power_sums,
    count_subdivisions,
    sample_increment_pairs,
    subdivide_paths,
)
from .scheme import COLLOCATION_SCHEME_INDICES
from .scheme_selection import MAX_SCHEME_INDEX
from .static import INCREMENTS, StaticKernelSpec


class Nodes(NamedTuple):
    """Packed paths, before subdividing. Piecewise-constant paths end in a padding row."""

    x: FloatArray
    y: FloatArray  # the points in their dual form, or ``x`` itself
    offsets: IntArray
    durations: FloatArray | None

    def select_rows(self, rows: IntArray, offsets: IntArray) -> "Nodes":
        x, durations = self.x[rows], None if self.durations is None else self.durations[rows]
        return Nodes(x, x if self.x is self.y else self.y[rows], offsets, durations)


class Assessment(NamedTuple):
    """The per-path quantities that determine how any pair of the paths is solved."""

    subdivision_counts: FloatArray  # for each node, the number of subdivisions of its increment
    features: FloatArray  # for each path, see scheme.build_error_forms
    coefficient_methods: IntArray  # for each path, the fastest method that meets tol
    float32_errors: FloatArray  # for each path, the rounding error of a float32 sweep
    variation: float  # the maximum total length of a path


def _compute_log_norms(
    static: StaticKernelSpec,
    paths: Nodes,
    scheme_index: int,
    max_length: float,
    whole: bool = False,
) -> FloatArray:
    """Return the log norm of each prefix's signature, or with ``whole`` of each path's."""
    x, y, offsets, durations = paths
    n_paths, sizes = len(offsets) - 1, offsets[1:] - offsets[:-1]
    lengths = compute_increment_lengths(static, *paths)[0]
    subdivision_counts = count_subdivisions(lengths, offsets, np.full(n_paths, max_length), False)
    batches = [
        subdivide_paths(z, subdivision_counts, offsets, durations)
        for z in ((x,) if x is y else (x, y))
    ]
    log_norms, rescale = (
        np.empty(len(x)),
        np.add.reduceat(lengths, offsets[:-1]).max() > SAFE_VARIATION,
    )
    order = np.argsort(-sizes, kind="stable")
    while len(order):
        width = sizes[order[0]]
        count = max(2**18 // width, 1)
        batch_paths, order = order[:count], order[count:]
        coefficient_method = FROM_INCREMENTS if static.form == INCREMENTS else FROM_NODES
        pairs = Pairs(
            batch_paths,
            batch_paths,
            np.full(len(batch_paths), scheme_index),
            np.full(len(batch_paths), coefficient_method),
        )
        n_values = 1 if whole else width
        values = cpu.solve_pairs(
            static, batches[0], batches[-1], pairs, n_values, rescale
        ).compute_logs()
        valid = np.arange(n_values) < sizes[batch_paths, None]
        log_norms[(offsets[batch_paths, None] + np.arange(n_values))[valid]] = values[valid] / 2
        log_norms[offsets[batch_paths + 1] - 1] = values[:, -1] / 2
    return log_norms[offsets[1:] - 1] if whole else log_norms


@in_place
def _summarize_log_norms(
    log_norms: FloatArray, ends: IntArray, prefixes: bool, summary: FloatArray
) -> None:
    """Find each path's log amplification, largest log norm, and forward-backward mismatch."""
    n_paths = len(ends) // 2
    for path in range(n_paths):
        total_norm, peak = log_norms[ends[path + 1] - 1], 0.0
        for node in range(ends[path + 1] - ends[path]):
            prefix_norm, suffix_norm = (
                log_norms[ends[path] + node],
                log_norms[ends[n_paths + path + 1] - 1 - node],
            )
            peak = max(peak, prefix_norm)
            # A prefix whose norm is below an earlier peak is as ill-conditioned as a retraced path.
            log_amplification = max(
                prefix_norm + suffix_norm - total_norm, 2 * (peak - prefix_norm) * prefixes
            )
            summary[0, path] = max(summary[0, path], log_amplification)
            summary[1, path] = max(summary[1, path], max(prefix_norm, suffix_norm))
        summary[2, path] = 2 * abs(total_norm - log_norms[ends[n_paths + path + 1] - 1])


@in_place
def _compute_local_amplification(
    log_norms: FloatArray, nodes: IntArray, ends: IntArray, log_amplification: FloatArray
) -> None:
    """Find each increment's log amplification: the maximum at the adjacent coarse nodes."""
    n_paths = len(ends) // 2
    for path in range(n_paths):
        total_norm, previous = log_norms[ends[path + 1] - 1], 0.0
        for node in range(ends[path] + 1, ends[path + 1]):
            current = (
                log_norms[node]
                + log_norms[ends[n_paths + path + 1] - 1 - node + ends[path]]
                - total_norm
            )
            for step in range(nodes[node - 1], nodes[node]):
                log_amplification[step] = max(max(current, previous), 0.0)
            previous = current


def _estimate_amplification(
    static: StaticKernelSpec, paths: Nodes, lengths: FloatArray, tol: float, prefixes: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the error amplification per increment and per path, and the maximum log norm.

    If a path retraces itself, the signatures of its prefix and suffix are much larger than its own,
    and a local error is multiplied by that ratio. The ratio is estimated on a coarsened path.
    """
    offsets = paths.offsets
    if static.accumulate and static.bounded:
        # Every coefficient is positive, so nothing cancels, and a straight line is the largest.
        return (
            np.ones(len(lengths)),
            np.ones(len(offsets) - 1),
            np.add.reduceat(lengths, offsets[:-1]),
        )
    nodes, ends = coarsen_paths(lengths, offsets, static.accumulate)
    coarse_paths = paths.select_rows(nodes, ends)
    log_norms = _compute_log_norms(static, coarse_paths, COLLOCATION_SCHEME_INDICES[2], 1.5)
    log_amplification, max_log_norm, _ = summary = np.zeros((3, len(offsets) - 1))
    _summarize_log_norms(log_norms, ends, prefixes, summary)
    _compute_local_amplification(log_norms, nodes, ends, local := np.zeros(len(lengths)))
    # Coarsening keeps different nodes in the two directions of a retraced segment, so it can
    # underestimate the cancellation in the full path.
    sizes, whole = offsets[1:] - offsets[:-1], log_norms[ends[1 : len(offsets)] - 1]
    full_log_norm = np.full(len(sizes), np.inf)
    needs_recheck = (log_amplification > RECHECK_LOG_AMPLIFICATION) & (
        np.diff(ends[: len(offsets)]) < sizes
    )
    for moments in 2, 4:
        if needs_recheck.any():
            bounds = np.concatenate([[0], sizes[needs_recheck].cumsum()])
            full = paths.select_rows(np.flatnonzero(needs_recheck.repeat(sizes)), bounds)
            norms = _compute_log_norms(
                static, full, COLLOCATION_SCHEME_INDICES[moments], 1.5, whole=True
            )
            full_log_norm[needs_recheck] = norms
            needs_recheck &= (
                log_amplification + whole - full_log_norm > ILL_CONDITIONED_LOG_AMPLIFICATION
            )
    correction = np.maximum(whole - np.maximum(full_log_norm, 0), 0)
    log_amplification += correction
    # The amplification differs for each prefix, and the coarse path cannot localise it for an
    # ill-conditioned path. Both cases use the maximum for every increment.
    is_uniform = prefixes | (log_amplification > ILL_CONDITIONED_LOG_AMPLIFICATION)
    max_rounding = estimate_rounding_error(log_amplification, 2 * np.diff(ends[: len(offsets)]))
    may_exceed_tol = (log_amplification > RECHECK_LOG_AMPLIFICATION) & (max_rounding > tol)
    for path in np.flatnonzero(
        (log_amplification > ILL_CONDITIONED_LOG_AMPLIFICATION) | may_exceed_tol
    ):
        node_ranges = [
            np.arange(*ends[start:][:2]) for start in (path, len(log_amplification) + path)
        ]
        both_directions, direction_offsets = (
            np.concatenate(node_ranges),
            np.arange(3) * len(node_ranges[0]),
        )
        log_norms = _compute_log_norms(
            static,
            coarse_paths.select_rows(both_directions, direction_offsets),
            MAX_SCHEME_INDEX,
            0.6,
        )
        _summarize_log_norms(log_norms, direction_offsets, prefixes, refined := np.zeros((3, 1)))
        log_amplification[path], max_log_norm[path], mismatch = refined[:, 0]
        log_amplification[path] += max(
            log_norms[direction_offsets[1] - 1] - max(full_log_norm[path], 0), 0
        )
        split_norms = log_norms[: direction_offsets[1]] + log_norms[direction_offsets[1] :][::-1]
        peak_count = 2 * np.exp(2 * (split_norms - split_norms.max())).sum() - 1
        check_cancellation(int(path), log_amplification[path], peak_count, mismatch, tol)
    min_log_amplification = np.where(is_uniform, log_amplification, log_amplification / 2).repeat(
        sizes
    )
    local = np.where(
        is_uniform.repeat(sizes),
        min_log_amplification,
        np.maximum(local + correction.repeat(sizes), min_log_amplification),
    )
    return np.exp(local), np.exp(log_amplification), max_log_norm


def assess_paths(static: StaticKernelSpec, paths: Nodes, tol: float, prefixes: bool) -> Assessment:
    """Compute the paths' error features, subdivision counts and coefficient methods.

    With ``prefixes`` the paths have one length and share their subdivision counts, so that the
    kernels of equal-time prefixes lie on the diagonal of every grid.
    """
    x, y, offsets, _ = paths
    n_paths, starts = len(offsets) - 1, offsets[:-1]
    check_step_count(offsets)
    lengths, raw_squares, values = compute_increment_lengths(static, *paths)
    if not values.max() <= tol * MAX_MAGNITUDE_RATIO:
        path = np.searchsorted(offsets, values.argmax(), side="right") - 1
        raise make_magnitude_error(int(path), values.max())

    def compute_subdivisions(max_length: FloatArray) -> FloatArray:
        if not prefixes:
            return count_checked_subdivisions(lengths, offsets, max_length)
        envelope = lengths.reshape(n_paths, -1).max(axis=0)
        return np.tile(
            count_checked_subdivisions(envelope, offsets[:2], max_length.min(keepdims=True)),
            n_paths,
        )

    max_length = np.full(n_paths, MAX_INCREMENT_LENGTH)
    subdivision_counts = compute_subdivisions(max_length)
    local, amplification, log_norm = _estimate_amplification(static, paths, lengths, tol, prefixes)
    sums, variation = (
        compute_power_sums(lengths, subdivision_counts, local, offsets),
        np.add.reduceat(lengths, starts),
    )
    effective_length = compute_effective_length(log_norm, variation)
    pair_sums = sample_increment_pairs(static, x, y, lengths, offsets)
    alignment = compute_alignment(pair_sums)

    while True:
        features = compute_error_features(static, sums, alignment, amplification, effective_length)
        coarse = needs_subdivision(features, tol)
        if not coarse.any():
            break
        max_length[coarse] /= SUBDIVISION_RATIO
        subdivision_counts = compute_subdivisions(max_length)
        sums = compute_power_sums(lengths, subdivision_counts, local, offsets)

    if static.accumulate:
        # With positive terms, a relative error is multiplied by the mean signature degree.
        gain = variation * (np.minimum(variation, 1) if static.bounded else variation)
        coefficient_methods = select_piecewise_constant_methods(
            static, x, offsets, raw_squares, gain * amplification**2, tol
        )
    else:
        gain = amplification**2 * (1.0 if static.kernel == "linear" else np.sqrt(1 + sums[:, 2]))
        coefficient_methods = select_coefficient_methods(
            static, x, offsets, raw_squares, sums[:, 2], alignment, gain, effective_length, tol
        )
    float32_errors = estimate_float32_error(
        static,
        sums,
        pair_sums,
        amplification,
        log_norm,
        variation,
        compute_max_squared_norms(x, offsets),
    )
    return Assessment(
        subdivision_counts, features, coefficient_methods, float32_errors, float(variation.max())
    )
