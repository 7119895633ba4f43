"""Explicit features of windows, in named blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._limits import check_memory
from .._parallel import iterate_tasks, split_into_batches
from .._paths import Paths, PathScaler
from .._stats.subsampling import compute_stratified_order
from .._typing import FloatArray, FloatingArray, IntArray
from .shapelets import (
    POOLINGS,
    SEQUENCE_LENGTH,
    SEQUENCES_PER_GROUP,
    compress_tails,
    pool_windows,
    select_columns,
)
from .standardiser import standardise_paths
from .window_specs import PRODUCTS, WindowExtractor, WindowSpec, list_product_pairs, pad_paths
from .windows import PaddedPaths

#: A shapelet's match falls to exp(-sharpness) at the distance that holds a fraction of all windows.
#: Each sequence draws both from these ranges.
_SHARPNESS, _NEIGHBOURS = (0.5, 4.0), (0.02, 0.5)
_MIN_BANDWIDTH = 1e-6
_GROUP_CHANNELS = 4
_SAMPLED_WINDOWS = 64
_MAX_ALIGNED = 512
_VALUES_PER_TASK = 2**16
_TAIL_KNEE = 2.0  # in standard deviations

#: The ranges of ``neighbours`` and of ``sharpness``.
type _BandwidthRanges = tuple[tuple[float, float], tuple[float, float]]


class FeatureBlock(NamedTuple):
    """The features that one window spec gives under one pooling."""

    window_spec: WindowSpec
    pooling: str
    columns: slice

    @property
    def name(self) -> str:
        return f"{self.window_spec.name}: {self.pooling}"


@dataclass(frozen=True)
class _Pooler:
    """The shapelets of one window spec, or its pairs of taps if its form is ``PRODUCTS``."""

    extractor: WindowExtractor
    rows: IntArray  # [group, row]: the rows of the windows that a group reads
    #: ``[group, row, shapelet, sequence]``: the weights in the exponent, then its constant.
    shapelets: FloatingArray
    pairs: IntArray
    n_aligned: int

    @classmethod
    def from_sample(
        cls,
        spec: WindowSpec,
        padded: PaddedPaths,
        n_groups: int,
        aligned: bool,
        random: np.random.Generator,
        bandwidths: _BandwidthRanges,
    ) -> Self:
        extractor, n_channels = WindowExtractor.fit(spec, padded), padded.n_channels
        if spec.form == PRODUCTS:
            none = np.empty((0, 0), np.int64), np.empty((0, 0, 0, 0), np.float32)
            return cls(extractor, *none, list_product_pairs(n_channels), 0)
        n_windows = int(spec.count_windows(np.array(np.median(padded.lengths), dtype=np.int64)))
        n_aligned = min(n_windows, _MAX_ALIGNED // n_channels + 1)
        sequences = _draw_sequences(extractor, padded, n_groups, random, bandwidths)
        return cls(
            extractor,
            *sequences,
            np.empty((0, 4), np.int64),
            aligned * (spec.window > 3) * n_aligned,
        )

    @property
    def sizes(self) -> dict[str, int]:
        """The number of features from each way of pooling, in the order in which they come."""
        sizes = {
            name: k * SEQUENCES_PER_GROUP * len(self.shapelets) for name, k in POOLINGS.items()
        }
        sizes |= {"mean": len(self.pairs), "trend": len(self.pairs)}
        sizes["aligned"] = self.n_aligned * len(self.extractor.factors)
        return {name: size for name, size in sizes.items() if size}

    def write_features(self, padded: PaddedPaths, out: FloatingArray, column: int) -> None:
        spec, n_channels = self.extractor.window_spec, padded.n_channels
        counts = spec.count_windows(padded.lengths)
        table = np.stack([padded.starts, spec.count_available(padded.lengths), counts])
        size = int(counts.max()) | 15
        buffers = (
            np.empty(size, np.int64),
            np.empty((n_channels, spec.window + 1, size), np.float32),
        )
        inputs = (
            self.extractor.get_config(padded),
            self.extractor.factors,
            table,
            self.rows * size,
        )
        pool_windows(*inputs, self.shapelets, self.pairs, *buffers, out, column)
        if self.n_aligned:
            centers = self.extractor.find_centers(padded, np.full(len(out), self.n_aligned))[0]
            middles = self.extractor.extract_windows(padded, centers)[:, spec.window // 2]
            stop = column + sum(self.sizes.values())
            out[:, stop - self.sizes["aligned"] : stop] = middles.T.reshape(len(out), -1)


def _draw_sequences(
    extractor: WindowExtractor,
    padded: PaddedPaths,
    n_groups: int,
    random: np.random.Generator,
    bandwidths: _BandwidthRanges,
) -> tuple[IntArray, FloatingArray]:
    """Draw each sequence's shapelets, in order, from a few channels of one path."""
    n_channels, n_rows = padded.n_channels, extractor.window_spec.window + 1
    width, shape = min(n_channels, _GROUP_CHANNELS), (n_groups, 1, SEQUENCES_PER_GROUP)
    channels = random.random((n_groups, n_channels)).argsort(axis=1)[:, :width]
    counts = np.floor((width + 1.0) ** random.random(shape))
    used = random.random((n_groups, width, SEQUENCES_PER_GROUP)).argsort(axis=1) < counts
    paths = random.integers(len(padded.starts), size=shape)
    times = np.sort(random.random((n_groups, SEQUENCE_LENGTH, SEQUENCES_PER_GROUP)), axis=1)
    available = extractor.window_spec.count_available(padded.lengths)[paths]
    centers = padded.starts[paths] + (times * available).astype(np.int64)

    windows = extractor.extract_windows(padded, centers.ravel()).reshape(
        n_channels, n_rows, n_groups, -1
    )
    shapelets = windows[
        channels, :, np.arange(n_groups)[:, None]
    ]  # [group, channel, tap, shapelet]
    used = np.tile(used, SEQUENCE_LENGTH)[:, :, None]
    squares = (shapelets[:, :, -1:] * used).sum(axis=1)
    shapelets[:, :, -1] = -0.5
    weights = np.hstack([(2 * shapelets * used).reshape(n_groups, width * n_rows, -1), -squares])

    sample = extractor.extract_windows(padded, extractor.sample_centers(padded, _SAMPLED_WINDOWS))[
        channels
    ]
    products = weights[:, :-1].swapaxes(1, 2) @ sample.reshape(n_groups, width * n_rows, -1)
    distances = np.sort(squares.swapaxes(1, 2) - products)
    # Each shapelet gets a bandwidth of its own, from the distance to one of its nearer neighbours,
    # so that windows of any amplitude are told apart. Its duplicates are skipped.
    rounding = 1e-4 * squares[:, 0] + 1e-18
    n_copies = (distances < 1e-2 * rounding[..., None]).sum(axis=2)
    fraction, sharpness = (
        np.tile(np.exp(random.uniform(np.log(low), np.log(high), shape)), SEQUENCE_LENGTH)[:, 0]
        for low, high in bandwidths
    )
    rank = np.minimum(n_copies + fraction * (distances.shape[2] - n_copies), distances.shape[2] - 1)
    bandwidth = np.take_along_axis(distances, rank.astype(np.int64)[..., None], axis=2)[..., 0]
    # float32 cannot resolve distances far below a shapelet's squared norm.
    weights *= (sharpness / np.maximum(bandwidth, rounding + _MIN_BANDWIDTH) / np.log(2))[:, None]
    rows = (channels[:, :, None] * n_rows + np.arange(n_rows)).reshape(n_groups, -1)
    return rows, weights.astype(np.float32).reshape(
        n_groups, -1, SEQUENCE_LENGTH, SEQUENCES_PER_GROUP
    )


@dataclass(frozen=True)
class FeatureMap:
    """Maps paths to ``(raw[columns] - means) * factors``.

    A path's features do not depend on the other paths in a call.
    """

    scaler: PathScaler
    poolers: tuple[_Pooler, ...]
    columns: NDArray[np.uint32]
    means: FloatingArray
    factors: FloatingArray
    n_jobs: int | None = None
    verbose: int = 0
    knees: FloatingArray | None = None  # for ``compress_tails``

    @classmethod
    def from_sample(
        cls,
        sample: Paths,
        scaler: PathScaler,
        specs: Sequence[WindowSpec],
        n_sequences: int,
        seed: int,
        aligned: bool = False,
        sharpness: tuple[float, float] = _SHARPNESS,
        neighbours: tuple[float, float] = _NEIGHBOURS,
    ) -> Self:
        """Draw at least ``n_sequences`` shapelet sequences for each window spec.

        The features are not standardised. ``aligned`` adds each window's central value at fixed
        fractions of the path's time.
        """
        random = np.random.default_rng(seed)
        padded = pad_paths(specs, scaler.transform_paths(sample))
        n_groups = -(-n_sequences // SEQUENCES_PER_GROUP)
        poolers = tuple(
            _Pooler.from_sample(spec, padded, n_groups, aligned, random, (neighbours, sharpness))
            for spec in specs
        )
        count = sum(sum(pooler.sizes.values()) for pooler in poolers)
        zeros = np.zeros(count, np.float32)
        return cls(scaler, poolers, np.arange(count, dtype=np.uint32), zeros, zeros + 1)

    def __len__(self) -> int:
        return len(self.columns)

    def _list_raw_blocks(self) -> tuple[list[tuple[_Pooler, str]], IntArray]:
        blocks = [(pooler, *item) for pooler in self.poolers for item in pooler.sizes.items()]
        return [block[:2] for block in blocks], np.cumsum([0, *(block[2] for block in blocks)])

    @property
    def blocks(self) -> list[FeatureBlock]:
        blocks, ends = self._list_raw_blocks()
        ends = np.searchsorted(self.columns, ends)
        return [
            FeatureBlock(pooler.extractor.window_spec, pooling, slice(int(start), int(stop)))
            for (pooler, pooling), start, stop in zip(blocks, ends[:-1], ends[1:], strict=True)
            if stop > start
        ]

    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        return replace(self, n_jobs=n_jobs, verbose=verbose)

    def _select_features(self, chosen: IntArray, multipliers: FloatingArray | float = 1.0) -> Self:
        """Return the map to the sorted features ``chosen``, without the unused poolers."""
        sizes = np.array([sum(pooler.sizes.values()) for pooler in self.poolers], dtype=np.int64)
        pooler_indices = np.searchsorted(sizes.cumsum(), self.columns[chosen], "right")
        active = np.isin(np.arange(len(sizes)), pooler_indices)
        columns = self.columns[chosen] - (sizes * ~active).cumsum()[pooler_indices]
        return replace(
            self,
            poolers=tuple(self.poolers[k] for k in np.flatnonzero(active)),
            columns=columns.astype(np.uint32),
            means=self.means[chosen],
            factors=(self.factors[chosen] * multipliers).astype(np.float32),
            knees=None if self.knees is None else (self.knees[chosen] * multipliers).astype("f4"),
        )

    def _allocate_features(self, fractions: FloatArray, count: int) -> IntArray:
        """Choose up to ``count`` features, from each block in proportion to its fraction."""
        priorities = np.zeros(len(self))
        for block, fraction in zip(self.blocks, fractions, strict=True):
            size = block.columns.stop - block.columns.start
            columns = block.columns.start + compute_stratified_order(size)
            priorities[columns] = fraction / np.arange(1, size + 1)
        best = np.argsort(-priorities, kind="stable")[:count]
        return np.sort(best[priorities[best] > 0])

    def subsample_features(self, count: int) -> Self:
        """Return the map to ``count`` of these features, taken evenly from the blocks."""
        return self._select_features(self._allocate_features(np.ones(len(self.blocks)), count))

    def apply_weights(
        self, fractions: FloatArray, multipliers: FloatArray, count: int
    ) -> tuple[Self, IntArray, FloatingArray]:
        """Approximate a weighted sum of the blocks' kernels, with at most ``count`` features.

        Return the new map, then the columns and factors that turn these features into its own.
        """
        chosen = self._allocate_features(fractions, count)
        ends = np.array([0, *(block.columns.stop for block in self.blocks)])
        kept = np.diff(np.searchsorted(chosen, ends))
        squares = multipliers * np.diff(ends) / np.maximum(kept, 1)
        factors = np.repeat(np.sqrt(squares), kept).astype(np.float32)
        return self._select_features(chosen, factors), chosen, factors

    def standardise_features(self, features: FloatingArray) -> Self:
        """Return the map that gives mean 0 and variance near 1 where this one gave ``features``.

        They are standardised in place.
        """
        means = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        features -= means
        stds = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
        for block in self.blocks:
            block_stds = stds[block.columns]
            rms = np.sqrt(np.mean(block_stds**2))
            # Values at fixed times share one unit. Elsewhere, a feature that hardly varies may
            # well do so on new paths, and must not then dominate the others.
            block_stds[:] = rms if block.pooling == "aligned" else block_stds + 0.01 * rms
        factors = (1 / np.maximum(stds, 1e-3)).astype(np.float32)
        features *= factors
        return replace(
            self, means=self.means + means / self.factors, factors=self.factors * factors
        )

    def compress_outliers(self, features: FloatingArray) -> Self:
        """Return the map that compresses the tails of standardised ``features``, as is done here.

        A feature of a rare shape can otherwise reach hundreds of standard deviations.
        """
        knees = np.full(len(self), _TAIL_KNEE, np.float32)
        compress_tails(features, knees)
        return replace(self, knees=knees)

    def compute_features(self, paths: Paths, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Return a row of features for each path."""
        check_memory(
            np.dtype(dtype).itemsize * len(paths) * len(self),
            f"A table of {len(self):,} features for {len(paths):,} paths",
            "Lower n_components, or transform the paths in batches.",
        )
        out = np.empty((len(paths), len(self)), dtype)
        margin = max(
            (
                r.extractor.window_spec.window * r.extractor.window_spec.dilation
                for r in self.poolers
            ),
            default=0,
        )
        sizes = (paths.lengths + margin) * paths.n_channels + len(self) // 64
        batches = split_into_batches(sizes, _VALUES_PER_TASK, 1) if len(self) else []
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "verbose": self.verbose}
        shared = (self, paths)
        results = iterate_tasks(
            _compute_batch_features, batches, shared=shared, description="Features", **options
        )
        for values, batch in zip(results, batches, strict=True):
            out[slice(*batch)] = values
        return out


def _compute_batch_features(
    feature_map: FeatureMap, paths: Paths, batch: tuple[int, int]
) -> FloatingArray:
    poolers = feature_map.poolers
    scaled_paths = standardise_paths(feature_map.scaler, paths.take(np.arange(*batch)))
    padded = pad_paths([pooler.extractor.window_spec for pooler in poolers], scaled_paths)
    ends = np.cumsum([0, *(sum(pooler.sizes.values()) for pooler in poolers)])
    raw = np.empty((len(scaled_paths), ends[-1]), np.float32)
    for pooler, column in zip(poolers, ends[:-1], strict=True):
        pooler.write_features(padded, raw, column)
    out = np.empty((len(scaled_paths), len(feature_map)), np.float32)
    select_columns(raw, feature_map.columns, feature_map.means, feature_map.factors, out)
    if feature_map.knees is not None:
        compress_tails(out, feature_map.knees)
    return out
