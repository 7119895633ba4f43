"""The list of feature groups, and their values before any reduction. Add a new group here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._features.feature_map import FeatureMap
from ..._features.window_specs import WindowSpec, choose_window_specs, list_product_pairs
from ..._paths import Paths, PathScaler, fill_forward
from ..._stats.scaling import compute_principal_axes
from ..._stats.subsampling import subsample_indices
from ..._typing import FloatArray, FloatingArray, IntArray
from .._config import MMDConfig
from .filtration import FiltrationFeatures
from .moments import MomentFeatures

_N_SHAPELET_SEQUENCES = 16
#: Shapelets are broader than a classifier's, as a mean over many paths resolves a small change.
_SHARPNESS, _NEIGHBOURS = (0.5, 8.0), (0.5, 0.5)
_N_PRODUCT_LAGS = 3
_MAX_MOMENT_CHANNELS, _MAX_FILTRATION_CHANNELS = 32, 8
_MAX_PROJECTION_POINTS = 256
#: Standardised outliers are clipped here, so that every path stays within the solver's range.
_MAX_MAGNITUDE = 1e6


class GroupSpec(NamedTuple):
    """Describes one feature group."""

    name: str
    order: int = 1
    columnwise: bool = False  # each feature is a test statistic of its own
    uses_level: bool = False  # and not only the increments


class RawGroup(NamedTuple):
    """A group's features, with one row for each path."""

    spec: GroupSpec
    values: FloatingArray


def _fit_channel_projection(sample: Paths) -> FloatArray:
    """Return a matrix that maps points to at most ``_MAX_FILTRATION_CHANNELS`` channels."""
    if sample.n_channels <= _MAX_FILTRATION_CHANNELS:
        return np.eye(sample.n_channels)
    points = sample.points[subsample_indices(len(sample.points), _MAX_PROJECTION_POINTS)]
    _, axes = compute_principal_axes(points, _MAX_FILTRATION_CHANNELS, 1e-12)
    return axes * np.sign(axes.sum(axis=0)) if axes.size else np.eye(sample.n_channels, 1)


def _project_channels(paths: Paths, projection: FloatArray) -> Paths:
    """Project standardised paths. Their missing values are filled from the past only."""
    points = fill_forward(paths, np.zeros(paths.n_channels)).points
    points = np.clip(points, -_MAX_MAGNITUDE, _MAX_MAGNITUDE) @ projection
    return Paths(points, paths.offsets, paths.times)


def _standardise_without_grid(paths: Paths, scaler: PathScaler) -> Paths:
    """Keep the observations at their own times, since the grid interpolates from the future."""
    standardised = scaler._replace(grid=None).transform_paths(paths)
    return standardised if scaler.grid is None else scaler.grid.close_gaps(standardised)


def _iterate_product_groups(
    name: str, poolings: dict[str, FloatingArray], n_channels: int
) -> Iterator[RawGroup]:
    _, first_offsets, _, second_offsets = list_product_pairs(n_channels).T
    lags = second_offsets - first_offsets
    for lag in range(_N_PRODUCT_LAGS):
        spec = GroupSpec(f"{name} at lag {lag}", columnwise=True)
        yield RawGroup(spec, poolings["mean"][:, lags == lag])
    spec = GroupSpec(f"trend of the {name}", columnwise=True)
    yield RawGroup(spec, poolings["trend"][:, lags == 0])


def _iterate_shapelet_groups(
    window_spec: WindowSpec, poolings: dict[str, FloatingArray]
) -> Iterator[RawGroup]:
    name, uses_level = window_spec.name, window_spec.form == "values"
    frequencies = poolings["frequency"] ** 2
    # The last columns of "order" weight each sequence's last shapelet by the remaining time.
    last = slice(-_N_SHAPELET_SEQUENCES, None)
    trends = poolings["order"][:, last] ** 2 - frequencies[:, last] / 2
    others = np.hstack([values for pooling, values in poolings.items() if pooling != "frequency"])
    yield RawGroup(GroupSpec(name, uses_level=uses_level), frequencies)
    yield RawGroup(GroupSpec(f"{name}: trend", uses_level=uses_level), trends)
    yield RawGroup(GroupSpec(f"{name}: order and extremes", uses_level=uses_level), others)


@dataclass(frozen=True)
class RawFeatureExtractor:
    """Computes every feature group, at the orders up to ``config.order``."""

    windows: FeatureMap
    moment_channels: IntArray
    moments: MomentFeatures
    filtration_projection: FloatArray
    filtration: FiltrationFeatures

    @classmethod
    def fit(
        cls, sample: Paths, scaler: PathScaler, config: MMDConfig, n_landmarks: int, seed: int
    ) -> Self:
        windows = FeatureMap.from_sample(
            sample,
            scaler,
            choose_window_specs(scaler.apply_grid(sample)),
            _N_SHAPELET_SEQUENCES,
            seed,
            sharpness=_SHARPNESS,
            neighbours=_NEIGHBOURS,
        )
        standardised = scaler.transform_paths(sample)
        channels = np.sort(subsample_indices(sample.n_channels, _MAX_MOMENT_CHANNELS))
        moments = MomentFeatures.fit(standardised.select_channels(channels))
        projection = _fit_channel_projection(standardised)
        projected = _project_channels(_standardise_without_grid(sample, scaler), projection)
        filtration = FiltrationFeatures.fit(projected, config, n_landmarks)
        return cls(windows, channels, moments, projection, filtration)

    def iterate_groups(self, paths: Paths) -> Iterator[RawGroup]:
        """Yield the groups in a fixed sequence, with all those of order 1 first."""
        yield from self._iterate_window_groups(paths)
        standardised = self.windows.scaler.transform_paths(paths)
        selected = standardised.select_channels(self.moment_channels)
        for name, values in self.moments.compute_features(selected).items():
            yield RawGroup(GroupSpec(name, columnwise=True), values)
        log_lengths = np.log(paths.lengths)[:, None]
        yield RawGroup(GroupSpec("number of points", columnwise=True), log_lengths)
        yield from self._iterate_filtration_groups(paths)

    def _iterate_window_groups(self, paths: Paths) -> Iterator[RawGroup]:
        features = self.windows.compute_features(paths)
        by_spec: dict[WindowSpec, dict[str, FloatingArray]] = {}
        for block in self.windows.blocks:
            by_spec.setdefault(block.window_spec, {})[block.pooling] = features[:, block.columns]
        for window_spec, poolings in by_spec.items():
            if "mean" in poolings:
                yield from _iterate_product_groups(window_spec.name, poolings, paths.n_channels)
            else:
                yield from _iterate_shapelet_groups(window_spec, poolings)

    def _iterate_filtration_groups(self, paths: Paths) -> Iterator[RawGroup]:
        standardised = _standardise_without_grid(paths, self.windows.scaler)
        projected = _project_channels(standardised, self.filtration_projection)
        signature, predictive_signatures, products = self.filtration.compute_features(projected)
        yield RawGroup(GroupSpec("signature of the whole path", uses_level=True), signature)
        for order, values in enumerate(predictive_signatures, 2):
            spec = GroupSpec(f"order {order}: predictive paths", order, uses_level=True)
            yield RawGroup(spec, values)
        for name, values in products.items():
            yield RawGroup(GroupSpec(f"order 2: {name}", order=2, columnwise=True), values)
