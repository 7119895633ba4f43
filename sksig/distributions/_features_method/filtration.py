"""Features of the whole signature, and of what a path's prefix predicts about its future.

All conditional embeddings are fitted once, on the pooled paths. A path's features then depend on
that path alone, and their mean over a bag is unbiased at any bag size. Each increment is first
scaled by the increments at its time step. That preserves the filtration, and gives a small
increment the same weight as a large one.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._paths import Paths, compute_common_time_grid, resample_paths, select_representatives
from ..._typing import FloatArray, IntArray
from ...kernels import FittedKernel, NystroemKernel, PrefixNystroem, fit_kernel
from ...kernels._nystroem import compute_inverse_sqrt
from ...kernels._signature import fit_lifted_kernel
from .._conditional_embedding import fit_prefix_regressions
from .._config import MMDConfig
from .asinh_scaler import AsinhScaler

_MAX_TIME_INDICES = 33
#: The landmarks' approximation error is far larger than this.
_TOL = 1e-3


def _configure_kernel(kernel: FittedKernel) -> FittedKernel:
    # The threads work on batches of paths, so each kernel is serial.
    return kernel.with_n_jobs(1).with_tol(_TOL)


def _fit_nystroem(kernel: FittedKernel, sample: Paths, n_landmarks: int) -> NystroemKernel:
    return NystroemKernel.fit(kernel, sample, select_representatives(sample, n_landmarks))


@dataclass(frozen=True)
class _PooledEmbedding:
    """Maps paths to their predictive paths under the pooled distribution."""

    prefix_map: PrefixNystroem
    coefficients: FloatArray  # [time, landmark, feature]

    @classmethod
    def fit(cls, kernel: FittedKernel, sample: Paths, n_landmarks: int, ridge: float) -> Self:
        landmarks = sample.take(select_representatives(sample, n_landmarks))
        # Unlike ``PrefixNystroem.fit``, solve the landmarks' Grams as those of any other paths.
        grams = PrefixNystroem(kernel, landmarks, np.empty(0)).compute_prefix_grams(landmarks)
        normalizations = np.stack([compute_inverse_sqrt(gram, _TOL) for gram in grams])
        prefix_map = PrefixNystroem(kernel, landmarks, normalizations)
        coefficients = fit_prefix_regressions(prefix_map.embed_prefixes(sample), ridge)
        return cls(prefix_map, normalizations @ coefficients)

    def transform_paths(self, paths: Paths) -> Paths:
        embeddings = self.prefix_map.compute_prefix_grams(paths) @ self.coefficients
        return Paths.from_array(embeddings.swapaxes(0, 1))


@dataclass(frozen=True)
class _IncrementFeatures:
    """Relates the increment at each time index to the remaining increment, up to the path's end.

    ``values`` is always indexed ``[path, time, channel]``, on the whole time grid.
    """

    time_indices: IntArray
    increment_scaler: AsinhScaler
    future_scaler: AsinhScaler

    @classmethod
    def fit(cls, values: FloatArray, time_indices: IntArray) -> Self:
        increments = np.diff(values, axis=1, prepend=0.0)
        futures = values[:, -1:] - values[:, time_indices]
        return cls(time_indices, AsinhScaler.fit(increments), AsinhScaler.fit(futures))

    def rescale_values(self, values: FloatArray) -> FloatArray:
        """Return the sums of the scaled increments, at ``time_indices``."""
        increments = self.increment_scaler.transform(np.diff(values, axis=1, prepend=0.0))
        return increments.cumsum(axis=1)[:, self.time_indices]

    def _compute_products(self, values: FloatArray) -> FloatArray:
        """Return ``[path, time, product]``: the moments of a regression of future on increment."""
        increments = np.diff(self.rescale_values(values), axis=1, prepend=0.0)[:, :-1]
        futures = self.future_scaler.transform(values[:, -1:] - values[:, self.time_indices])
        futures = futures[:, :-1]
        products = [increments[..., [channel]] * futures for channel in range(values.shape[2])]
        products += [
            np.abs(increments) * futures,
            increments * np.abs(futures),
            np.abs(increments) * np.abs(futures),
            increments**2,
            futures**2,
        ]
        return np.concatenate(products, axis=2)

    def compute_features(self, values: FloatArray) -> dict[str, FloatArray]:
        """Return the features of each group, by its public name."""
        products = self._compute_products(values)
        features = {
            f"step {time_index} and its future": products[:, index]
            for index, time_index in enumerate(self.time_indices[:-1])
            if np.isfinite(self.increment_scaler.scale[time_index]).any()
        }
        if len(features) > 1:
            features["any step and its future"] = products.mean(axis=1)
        return features


class FiltrationValues(NamedTuple):
    """The output of ``FiltrationFeatures``, with one row for each path."""

    signature: FloatArray
    predictive_signatures: list[FloatArray]  # from order 2
    increment_products: dict[str, FloatArray]


@dataclass(frozen=True)
class FiltrationFeatures:
    """Subsamples paths at a bounded number of time indices, and computes features at each order."""

    time_grid: FloatArray
    time_indices: IntArray
    signature: NystroemKernel
    increments: _IncrementFeatures | None = None
    higher_orders: tuple[tuple[_PooledEmbedding, NystroemKernel], ...] = ()

    @classmethod
    def fit(cls, sample: Paths, config: MMDConfig, n_landmarks: int) -> Self:
        time_grid = compute_common_time_grid(sample)
        n_times = min(len(time_grid), _MAX_TIME_INDICES)
        time_indices = np.linspace(0, len(time_grid) - 1, n_times).round().astype(np.int64)
        values = resample_paths(sample, time_grid, "last").to_array()
        paths = Paths.from_array(values[:, time_indices])
        kernel = _configure_kernel(fit_kernel(config.path_kernel, paths))
        signature = _fit_nystroem(kernel, paths, n_landmarks)
        if config.order == 1 or n_times == 1:
            return cls(time_grid, time_indices, signature)

        increments = _IncrementFeatures.fit(values, time_indices)
        paths = Paths.from_array(increments.rescale_values(values))
        kernel = _configure_kernel(fit_kernel(config.path_kernel, paths))
        higher_orders = []
        for _ in range(config.order - 1):
            embedding = _PooledEmbedding.fit(kernel, paths, n_landmarks, config.ridge)
            paths = embedding.transform_paths(paths)
            kernel = _configure_kernel(fit_lifted_kernel(config.lifted_kernel, paths))
            higher_orders.append((embedding, _fit_nystroem(kernel, paths, n_landmarks)))
        return cls(time_grid, time_indices, signature, increments, tuple(higher_orders))

    def compute_features(self, paths: Paths) -> FiltrationValues:
        values = resample_paths(paths, self.time_grid, "last").to_array()
        signature = self.signature.embed_paths(Paths.from_array(values[:, self.time_indices]))
        if self.increments is None:
            return FiltrationValues(signature, [], {})
        paths = Paths.from_array(self.increments.rescale_values(values))
        predictive_signatures = []
        for embedding, nystroem in self.higher_orders:
            paths = embedding.transform_paths(paths)
            predictive_signatures.append(nystroem.embed_paths(paths))
        products = self.increments.compute_features(values)
        return FiltrationValues(signature, predictive_signatures, products)
