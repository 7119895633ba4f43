"""Measure paths on the device. The host receives only each statistic's maximum over the batch."""

import functools
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray, IntArray
from .. import error_model
from ..increments import (
    append_padding_rows,
    compute_alignment,
    list_chord_rows,
    pad_durations,
    subdivide_indices,
)
from ..scheme import COLLOCATION_SCHEME_INDICES
from ..scheme_selection import MAX_SCHEME_INDEX
from ..static import INCREMENTS, StaticKernelSpec
from .device import WARP_SIZE, DeviceArray, get_stream_key, launch_kernel
from .layout import Layout, pack_paths
from .source import (
    N_STATISTICS,
    PADDING,
    PrefixOutput,
    Statistic,
    SweepVariant,
    write_measure_source,
)
from .sweep import Outputs, PairSet, launch_sweep


class NonFiniteError(ArithmeticError):
    """The points contain NaN or infinity, which the caller must locate."""


class _Probe(NamedTuple):
    """A way to solve each path with itself, and the result up to which it is reliable."""

    merge_length: float
    scheme_index: int
    max_log_amplification: float


_PROBES = (
    _Probe(1.0, COLLOCATION_SCHEME_INDICES[2], error_model.RECHECK_LOG_AMPLIFICATION),
    _Probe(0.0, COLLOCATION_SCHEME_INDICES[2], error_model.ILL_CONDITIONED_LOG_AMPLIFICATION),
    _Probe(0.0, MAX_SCHEME_INDEX, np.inf),
)


class BatchAssessment(NamedTuple):
    """A layout that can be solved to ``tol``, and bounds over all of its paths."""

    layout: Layout
    features: FloatArray  # one row
    float32_error: float
    log_norm: float


class _Rows(NamedTuple):
    """The rows of a batch before subdividing, as in ``Batch``."""

    sources: IntArray
    offsets: IntArray
    durations: FloatArray | None

    def copy_to_device(self, cupy: ModuleType, subdivision_counts: FloatArray) -> Layout:
        rows = subdivide_indices(self.sources, subdivision_counts, self.offsets, self.durations)
        return Layout.copy_to_device(cupy, *rows)


@functools.lru_cache(maxsize=8)
def _build_layout(
    stream_key: tuple[ModuleType, int, int],
    offset_bytes: bytes,
    duration_bytes: bytes | None,
    use_chords: bool,
) -> tuple[_Rows, Layout]:
    """Cached, because the batches of a training loop mostly have one shape."""
    offsets = np.frombuffer(offset_bytes, dtype=np.int64).copy()
    rows = _Rows(np.arange(offsets[-1]), offsets, None)
    if duration_bytes is not None:
        padded_offsets, durations = pad_durations(offsets, np.frombuffer(duration_bytes))
        rows = _Rows(append_padding_rows(rows.sources, padded_offsets), padded_offsets, durations)
    elif use_chords:
        rows = _Rows(*list_chord_rows(offsets), None)
    error_model.check_step_count(rows.offsets)
    return rows, rows.copy_to_device(stream_key[0], np.ones(len(rows.sources)))


def _measure_paths(
    cupy: ModuleType, static: StaticKernelSpec, points: DeviceArray, layout: Layout, probe: _Probe
) -> tuple[DeviceArray, DeviceArray]:
    """Return each path's statistics, and each row's increment length."""
    n_paths, n_rows, n_channels = len(layout.row_counts), len(layout.sources), points.shape[1]
    statistics, lengths = cupy.empty((n_paths, N_STATISTICS)), cupy.empty(n_rows)
    coarse = Layout(
        cupy.empty(2 * n_rows, np.int64),
        cupy.empty(2 * n_rows),
        cupy.empty((2 * n_paths, layout.table.shape[1]), np.int64),
        np.tile(layout.row_counts, 2),
        2 * layout.plane_size,
    )
    source, n_threads = write_measure_source(static), n_paths * WARP_SIZE
    arguments: tuple[object, ...] = (
        *(points, n_channels, float(static.gamma), layout.sources, layout.weights, layout.table),
        *(n_paths, n_rows, layout.plane_size, probe.merge_length),
        *(lengths, statistics, coarse.sources, coarse.weights, coarse.table),
    )
    launch_kernel(cupy, source, "measure_paths", n_threads, *arguments)
    if static.accumulate and static.bounded:  # every coefficient is positive, so nothing cancels
        return statistics, lengths

    operand, log_kernels = (
        pack_paths(cupy, static, points, coarse, "float64"),
        cupy.empty(2 * n_rows),
    )
    variant = SweepVariant(
        static, probe.scheme_index, "float64", n_channels > PADDING, True, PrefixOutput.PREFIX_LOGS
    )
    # Coarse paths are much shorter than the bound that the host has, so a wavefront would be idle.
    pairs = PairSet(2 * n_paths, allow_wavefront=not probe.merge_length)
    launch_sweep(cupy, variant, n_channels, operand, operand, pairs, Outputs(log_kernels))
    arguments = (log_kernels, coarse.table, n_paths, statistics)
    launch_kernel(cupy, source, "summarize_norms", n_threads, *arguments)
    return statistics, lengths


def _check_magnitude(
    static: StaticKernelSpec, statistics: DeviceArray, max_squared_norm: float, tol: float
) -> None:
    if static.bounded or static.accumulate or static.form == INCREMENTS:
        return
    with np.errstate(over="ignore"):
        magnitude = float(static.evaluate_profile(np.array(max_squared_norm)))
    if not magnitude <= tol * error_model.MAX_MAGNITUDE_RATIO:
        path = int(statistics[:, Statistic.MAX_SQUARED_NORM].argmax().get())
        raise error_model.make_magnitude_error(path, magnitude)


def _check_cancellation(statistics: DeviceArray, tol: float) -> None:
    columns = statistics[:, Statistic.LOG_AMPLIFICATION : Statistic.MISMATCH + 1].get()
    for path in np.flatnonzero(columns[:, 0] > error_model.RECHECK_LOG_AMPLIFICATION):
        log_amplification, peak_count, mismatch = columns[path]
        error_model.check_cancellation(int(path), log_amplification, peak_count, mismatch, tol)


def _is_reliable(probe: _Probe, maxima: FloatArray, tol: float) -> bool:
    """Tell whether a more accurate probe could not change the amplification or refuse a path."""
    log_amplification = maxima[Statistic.LOG_AMPLIFICATION]
    if log_amplification <= error_model.RECHECK_LOG_AMPLIFICATION or probe is _PROBES[-1]:
        return True
    rounding = error_model.estimate_rounding_error(log_amplification, maxima[Statistic.PEAK_COUNT])
    return bool(log_amplification <= probe.max_log_amplification and rounding <= tol / 4)


def _estimate_errors(
    static: StaticKernelSpec, layout: Layout, maxima: FloatArray
) -> BatchAssessment:
    row = maxima[None]
    log_norm, variation = row[:, Statistic.LOG_NORM], row[:, Statistic.VARIATION]
    amplification = np.exp(row[:, Statistic.LOG_AMPLIFICATION])
    power_sums = row[:, Statistic.POWER_SUMS :] * amplification
    pair_sums = row[:, Statistic.COSINE_CUBES : Statistic.POWER_SUMS]
    alignment = compute_alignment(pair_sums)
    effective_length = error_model.compute_effective_length(log_norm, variation)
    features = error_model.compute_error_features(
        static, power_sums, alignment, amplification, effective_length
    )
    float32_errors = error_model.estimate_float32_error(
        static,
        power_sums,
        pair_sums,
        amplification,
        log_norm,
        variation,
        row[:, Statistic.MAX_SQUARED_NORM],
    )
    return BatchAssessment(layout, features, float(float32_errors[0]), float(log_norm[0]))


def assess_batch(
    cupy: ModuleType,
    static: StaticKernelSpec,
    points: DeviceArray,
    offsets: IntArray,
    durations: FloatArray | None,
    tol: float,
) -> BatchAssessment:
    """Measure paths, and subdivide them if the most accurate scheme would otherwise miss ``tol``.

    Subdividing is done on the host, which then also receives the length of each increment.
    """
    rows, layout = _build_layout(
        get_stream_key(cupy),
        offsets.tobytes(),
        None if durations is None else durations.tobytes(),
        static.is_one_dimensional(points.shape[1]),
    )
    probes, max_length = iter(_PROBES), error_model.MAX_INCREMENT_LENGTH
    probe, original_lengths = next(probes), None
    while True:
        statistics, lengths = _measure_paths(cupy, static, points, layout, probe)
        maxima = statistics.max(axis=0).get()
        if np.isnan(maxima[Statistic.MAX_SQUARED_NORM]):
            raise NonFiniteError
        _check_magnitude(static, statistics, maxima[Statistic.MAX_SQUARED_NORM], tol)

        # After subdividing, the lengths are within the limit up to rounding.
        if original_lengths is not None or maxima[Statistic.MAX_LENGTH] <= max_length:
            if not _is_reliable(probe, maxima, tol):
                probe = next(probes)
                continue
            if probe is _PROBES[-1]:
                _check_cancellation(statistics, tol)
            assessment = _estimate_errors(static, layout, maxima)
            if not error_model.needs_subdivision(assessment.features, tol)[0]:
                return assessment
            max_length = min(max_length, maxima[Statistic.MAX_LENGTH])
            max_length /= error_model.SUBDIVISION_RATIO

        if original_lengths is None:
            original_lengths = lengths.get()
        limits = np.full(len(offsets) - 1, max_length)
        counts = error_model.count_checked_subdivisions(original_lengths, rows.offsets, limits)
        layout = rows.copy_to_device(cupy, counts)
