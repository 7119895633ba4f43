"""Feature groups that summarise a whole path: its end, its quantiles, its gaps, its covariates."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._parallel import split_into_batches
from .._paths import Paths
from .._stats.scaling import compute_median_magnitudes
from .._stats.subsampling import subsample_indices
from .._typing import FloatArray, FloatingArray, IntArray
from .quantiles import QuantileMap
from .standardiser import StandardisedPaths
from .summaries import compute_levels, compute_observation_pattern, compute_recent_moments

_MAX_GROUP_SIZE = 512
#: The number of quantiles falls within these bounds as the paths grow, to bound the table's size.
_MAX_QUANTILE_VALUES, _QUANTILE_BOUNDS = 2**25, (256, 4096)
_VALUES_PER_BATCH, _MAX_SAMPLED_PATHS = 2**20, 2048
#: Added to a mean square before its logarithm, as a fraction of the typical one.
_SQUARE_OFFSET = 1e-2
#: A summary of standardised values that varies less than this is taken for a constant.
_MIN_STD = 1e-5
#: In standard deviations. It bounds an outlier's influence, and lets a trend extrapolate.
_MAX_Z_SCORE = 12.0


class SummaryTable(NamedTuple):
    """Summaries with a row for each path, and the columns of each feature group."""

    values: FloatingArray
    groups: dict[str, slice]

    @classmethod
    def make_empty(cls, n_paths: int) -> Self:
        return cls(np.empty((n_paths, 0), np.float32), {})


def _compute_square_offsets(paths: Paths, of_increments: bool) -> FloatArray:
    squares = compute_recent_moments(paths, np.array([np.inf]), of_increments)[:, 1, :, 0]
    typical = compute_median_magnitudes(squares, _MIN_STD**2)
    return _SQUARE_OFFSET * np.where(np.isinf(typical), 1.0, typical)[:, None]


def _make_slices(names: list[str], ends: IntArray) -> dict[str, slice]:
    bounds = zip(names, ends[:-1].tolist(), ends[1:].tolist(), strict=True)
    return {name: slice(start, stop) for name, start, stop in bounds if stop > start}


@dataclass(frozen=True)
class _RawSummaries:
    spans: FloatArray  # of the exponentially weighted means, in time steps
    square_offsets: tuple[FloatArray, FloatArray]  # for values and for increments
    quantile_map: QuantileMap
    has_missing_values: bool

    @classmethod
    def fit(cls, paths: StandardisedPaths) -> Self:
        resampled = paths.resampled
        spans = np.exp2(np.arange(int(np.median(resampled.lengths)).bit_length() + 1.0))
        n_quantiles = int(np.clip(_MAX_QUANTILE_VALUES // len(resampled), *_QUANTILE_BOUNDS))
        return cls(
            spans,
            (_compute_square_offsets(resampled, False), _compute_square_offsets(resampled, True)),
            QuantileMap.fit(resampled, n_quantiles),
            paths.recorded.observed is not None,
        )

    def _compute_groups(self, paths: StandardisedPaths, rows: IntArray) -> dict[str, FloatingArray]:
        recorded, resampled = paths.recorded.take(rows), paths.resampled.take(rows)
        groups: dict[str, FloatingArray] = {}
        for of_increments, name in enumerate(("values", "steps")):
            moments = compute_recent_moments(resampled, self.spans, bool(of_increments))
            squares = moments[:, 1] + self.square_offsets[of_increments]
            groups[f"recent {name}"] = moments[:, 0]
            groups[f"recent magnitudes of {name}"] = np.log(squares)
        groups["levels"] = np.arcsinh(compute_levels(recorded))
        if self.has_missing_values:
            groups["observation pattern"] = compute_observation_pattern(recorded)
        for name, group in groups.items():
            columns = group.reshape(len(rows), -1)
            groups[name] = columns[:, subsample_indices(columns.shape[1], _MAX_GROUP_SIZE)]
        groups["covariates"] = paths.covariates[rows]
        return groups | self.quantile_map.compute_groups(resampled)

    def compute_table(self, paths: StandardisedPaths) -> SummaryTable:
        resampled, batches = paths.resampled, []
        lengths = np.maximum(resampled.lengths, self.quantile_map.length)
        for batch in split_into_batches(lengths * resampled.n_channels, _VALUES_PER_BATCH, 1):
            groups = self._compute_groups(paths, np.arange(*batch))
            batches.append(np.hstack(list(groups.values()), dtype=np.float32))
        ends = np.cumsum([0, *(group.shape[1] for group in groups.values())])
        return SummaryTable(np.concatenate(batches), _make_slices(list(groups), ends))


@dataclass(frozen=True)
class SummaryMap:
    """Maps paths to standardised summaries. A path's row does not depend on the other paths."""

    raw: _RawSummaries
    columns: IntArray  # those that vary
    means: FloatingArray
    stds: FloatingArray
    groups: dict[str, slice]

    @classmethod
    def fit(cls, paths: StandardisedPaths) -> tuple[Self, SummaryTable]:
        """Return the map, and the summaries of the training paths."""
        raw = _RawSummaries.fit(paths)
        values, groups = raw.compute_table(paths)
        sample = values[subsample_indices(len(values), _MAX_SAMPLED_PATHS)].astype(np.float64)
        # One outlier must not shrink the rest of its column, unless that is constant.
        low, high = np.quantile(sample, [0.01, 0.99], axis=0, method="nearest")
        margin = np.where(high - low < _MIN_STD, np.inf, high - low)
        sample = np.clip(sample, low - margin, high + margin)
        means, stds = sample.mean(axis=0), sample.std(axis=0)
        columns = np.flatnonzero(stds > _MIN_STD)
        ends = np.searchsorted(columns, [0, *(group.stop for group in groups.values())])
        moments = np.array([means, stds], np.float32)[:, columns]
        fitted = cls(raw, columns, moments[0], moments[1], _make_slices(list(groups), ends))
        return fitted, fitted._standardise_values(values)

    def _standardise_values(self, values: FloatingArray) -> SummaryTable:
        z_scores = values.take(self.columns, axis=1)
        z_scores -= self.means
        z_scores /= self.stds
        np.clip(z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE, out=z_scores)
        return SummaryTable(z_scores, self.groups)

    def compute_summaries(self, paths: StandardisedPaths) -> SummaryTable:
        return self._standardise_values(self.raw.compute_table(paths).values)
