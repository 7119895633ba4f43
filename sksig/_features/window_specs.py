"""The kinds of window that the untuned estimators use, and their extraction from paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._paths import Paths, compute_offsets
from .._stats.scaling import compute_median_magnitudes
from .._stats.subsampling import subsample_indices
from .._typing import FloatArray, IntArray
from .windows import NORM_OFFSET, PaddedPaths, WindowConfig, fill_all_centers, fill_windows

#: What a window holds. A shape is a window of values less its mean, scaled to unit norm; a step
#: shape is a window of increments scaled likewise. Neither depends on the amplitude of its path.
FORMS = ("values", "steps", "shapes", "step shapes")
PRODUCTS = "products"

_MIN_WINDOWS = 16
_MAX_PRODUCTS = 256
_SAMPLED_WINDOWS = 256


class WindowSpec(NamedTuple):
    """Windows of ``window`` points, ``dilation`` time steps apart, centred along a path."""

    form: str
    window: int = 1
    dilation: int = 1

    @property
    def name(self) -> str:
        if self.form == PRODUCTS:
            return "products of steps"
        if self.window == 1:
            return f"single {self.form}"
        return f"{self.form}, window {self.window}, dilation {self.dilation}"

    @property
    def uses_increments(self) -> bool:
        return self.form not in ("values", "shapes")

    @property
    def span(self) -> int:
        """How many points or increments a tap averages, so that little falls between two taps."""
        return self.dilation // 2 + 1 if self.dilation > 2 else 1

    @property
    def taps(self) -> IntArray:
        return (np.arange(self.window) - self.window // 2) * self.dilation - self.span // 2

    def count_available(self, lengths: IntArray) -> IntArray:
        return np.maximum(lengths - self.uses_increments, 1)

    def count_windows(self, lengths: IntArray) -> IntArray:
        """Count the windows that are read. Dilated ones overlap, so they are strided."""
        available = self.count_available(lengths)
        return np.clip(_MIN_WINDOWS, available // (self.dilation // 2 + 1), available)


def choose_window_specs(paths: Paths) -> list[WindowSpec]:
    """Return four specs of the finest resolution, then each form at doubling dilations."""
    n_points = np.median(paths.lengths)
    window = 9 if n_points >= 40 else 5
    dilations = [1, *(2**k for k in range(1, 20) if 2**k * (window - 1) < 0.9 * n_points)]
    finest = [
        WindowSpec("values"),
        WindowSpec("steps"),
        WindowSpec("steps", 3),
        WindowSpec(PRODUCTS, 3),
    ]
    return finest + [WindowSpec(form, window, dilation) for dilation in dilations for form in FORMS]


def pad_paths(specs: Sequence[WindowSpec], paths: Paths) -> PaddedPaths:
    """Pad standardised paths by as much as the windows of ``specs`` need."""
    return PaddedPaths.from_paths(
        paths, max(v.window // 2 * v.dilation + v.span + 1 for v in specs)
    )


def list_product_pairs(n_channels: int) -> IntArray:
    """List ``(channel, tap, channel, tap)`` for products of increments at lags 0, 1 and 2.

    Where there are too many, each channel keeps its own square before any other product.
    """
    square, lag_count = n_channels**2, 3 * n_channels**2
    diagonal = subsample_indices(n_channels, _MAX_PRODUCTS // 2) * (n_channels + 1)
    lag, rest = np.divmod(np.union1d(diagonal, subsample_indices(lag_count, _MAX_PRODUCTS)), square)
    first, second = np.divmod(rest, n_channels)
    pairs = np.column_stack([first, lag == 0, second, 1 + (lag == 2)])
    return pairs[(lag > 0) | (first <= second)]


@dataclass(frozen=True)
class WindowExtractor:
    """Extracts the windows of one spec, scaled so that each channel's median norm is 1.

    As a kernel's map from paths to nodes, it reads at most ``max_windows`` windows of each path,
    and gives ``(windows - centre) * multiplier``.
    """

    window_spec: WindowSpec
    factors: FloatArray
    max_windows: int = 2**62
    centre: FloatArray | float = 0.0
    multiplier: float = 1.0

    @classmethod
    def fit(cls, spec: WindowSpec, padded: PaddedPaths) -> "WindowExtractor":
        plain = cls(spec, np.ones(padded.n_channels))
        squared_norms = plain._read_windows(
            padded, plain.sample_centers(padded, _SAMPLED_WINDOWS), False
        )[:, -1]
        typical = compute_median_magnitudes(squared_norms.T, 1e-18)
        return cls(spec, np.where(np.isinf(typical), 1.0, typical) ** -0.5)

    def sample_centers(self, padded: PaddedPaths, count: int) -> IntArray:
        """Return ``count`` window centers, stratified over all the paths."""
        ends = compute_offsets(self.window_spec.count_available(padded.lengths))
        rows = subsample_indices(int(ends[-1]), count)
        paths = np.searchsorted(ends, rows, "right") - 1
        return padded.starts[paths] + rows - ends[paths]

    def find_centers(
        self, padded: PaddedPaths, counts: IntArray | None = None
    ) -> tuple[IntArray, IntArray]:
        """Return evenly spaced window centers, and the offsets of each path's among them."""
        offsets = compute_offsets(self._count_windows(padded.lengths) if counts is None else counts)
        centers = np.empty(offsets[-1], dtype=np.int64)
        fill_all_centers(
            padded.starts, self.window_spec.count_available(padded.lengths), offsets, centers
        )
        return centers, offsets

    def _count_windows(self, lengths: IntArray) -> IntArray:
        return np.minimum(self.window_spec.count_windows(lengths), self.max_windows)

    def get_config(self, padded: PaddedPaths) -> WindowConfig:
        """Return the arguments of ``fill_windows``, except for ``centers`` and ``out``."""
        spec, unit_norm = self.window_spec, "shapes" in self.window_spec.form
        source = padded.lines[int(unit_norm), int(not spec.uses_increments)]
        return source, spec.taps, spec.span, spec.form == "shapes", unit_norm

    def _read_windows(self, padded: PaddedPaths, centers: IntArray, unit_norm: bool) -> FloatArray:
        source, taps, span, centred, _ = self.get_config(padded)
        out = np.empty((len(source), len(taps) + 1, len(centers)))
        fill_windows(source, centers, taps, span, centred, unit_norm, self.factors, out)
        return out

    def extract_windows(self, padded: PaddedPaths, centers: IntArray) -> FloatArray:
        """Return ``[channel, tap, center]``, with each window's squared norm as a last tap."""
        return self._read_windows(padded, centers, self.get_config(padded)[-1])

    def compute_nodes(self, padded: PaddedPaths, centers: IntArray) -> FloatArray:
        """Return the node at each center."""
        windows = self.extract_windows(padded, centers)[:, :-1]
        if self.window_spec.form == PRODUCTS:
            a, i, b, j = list_product_pairs(len(windows)).T
            windows = windows[a, i] * windows[b, j]
        nodes = np.ascontiguousarray(windows.reshape(-1, len(centers)).T)
        nodes -= self.centre
        nodes *= self.multiplier
        return nodes

    def transform_paths(self, paths: Paths) -> Paths:
        padded = pad_paths([self.window_spec], paths)
        centers, offsets = self.find_centers(padded)
        return Paths(self.compute_nodes(padded, centers), offsets)

    def compute_durations(self, paths: Paths) -> FloatArray:
        counts = self._count_windows(paths.lengths)
        return np.repeat(1 / counts, counts)

    def pull_back_gradient(self, paths: Paths, gradient: FloatArray) -> FloatArray:
        """Turn a gradient in the nodes of even paths into one in their points."""
        padded = pad_paths([self.window_spec], paths)
        centers = self.find_centers(padded)[0]
        source, taps, span, centred, unit_norm = self.get_config(padded)
        windows, adjoint = self._read_windows(padded, centers, False), gradient.T * self.multiplier
        windows, squares = windows[:, :-1], windows[:, -1:] + NORM_OFFSET
        if self.window_spec.form == PRODUCTS:
            a, i, b, j = list_product_pairs(len(windows)).T
            adjoint, by_pair = np.zeros_like(windows), adjoint
            np.add.at(adjoint, (a, i), by_pair * windows[b, j])
            np.add.at(adjoint, (b, j), by_pair * windows[a, i])
        adjoint = adjoint.reshape(windows.shape)
        if unit_norm:
            along = (adjoint * windows).sum(axis=1, keepdims=True) / squares
            adjoint = (adjoint - along * windows) / np.sqrt(squares)
        if centred:
            adjoint = adjoint - adjoint.mean(axis=1, keepdims=True)
        firsts, size = (taps[:, None] + centers).ravel(), source.shape[1]
        lines = np.array(
            [np.bincount(firsts + span, s, size) - np.bincount(firsts, s, size)
             for s in adjoint.reshape(len(source), -1)]
        )  # fmt: skip
        if not self.window_spec.uses_increments:  # each value is in all later sums
            lines = -lines.cumsum(axis=1)
        # The margins repeat a path's first and last points.
        groups = np.repeat(padded.starts, paths.lengths) + paths.get_time_indices()
        groups[paths.offsets[:-1]] -= padded.starts[0]
        adjoint = np.add.reduceat(lines, groups, axis=1).T * (self.factors / span)
        if not unit_norm:
            return adjoint
        # A shape ignores the mean, so of standardising each path only the division counts.
        columns = np.repeat(padded.starts, paths.lengths) + paths.get_time_indices()
        standard = padded.lines[1, 0][:, columns].T
        along = np.add.reduceat(adjoint * standard, paths.offsets[:-1]) / paths.lengths[:, None]
        along, stds = (np.repeat(a, paths.lengths, axis=0) for a in (along, padded.stds))
        return (adjoint - along * standard) / stds
