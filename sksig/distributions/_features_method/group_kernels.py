"""The candidate kernels between bags: a linear one and some Gaussians for each feature group."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ..._typing import FloatArray, IntArray
from .bag_means import BagMeans, WhitenedGroup

#: The Gaussians' bandwidths, in root mean square distances between the training bags.
_BANDWIDTHS = (1.0, 3.0)


@dataclass(frozen=True)
class LinearGroupKernel:
    """The inner product of a group's whitened means."""

    group: WhitenedGroup
    training_points: FloatArray

    def compute_points(self, means: FloatArray) -> FloatArray:
        return self.group.whiten_means(means)

    def compute_gram(self, x: FloatArray, y: FloatArray) -> FloatArray:
        return x @ y.T

    def compute_diagonal(self, points: FloatArray) -> FloatArray:
        return np.square(points).sum(axis=1)

    def compute_training_gram(self, indices: IntArray, bag_sizes: IntArray) -> FloatArray:
        gram = self.compute_gram(self.training_points[indices], self.training_points[indices])
        # Noise inflates a small bag's diagonal entry more. Equalise it, or it reveals the sizes.
        noise = np.trace(self.group.within_covariance) / bag_sizes
        gram.flat[:: len(indices) + 1] += np.maximum(np.quantile(noise, 0.75) - noise[indices], 0.0)
        return gram

    def compute_gradients(self, coefficients: FloatArray, indices: IntArray) -> FloatArray:
        """Return a fitted function's gradient in whitened coordinates, at some training bags."""
        return np.tile(coefficients @ self.training_points, (len(indices), 1))


@dataclass(frozen=True)
class GaussianGroupKernel:
    """A Gaussian on a group's signal axes. Its methods match those of ``LinearGroupKernel``."""

    group: WhitenedGroup
    training_points: FloatArray
    bandwidth: float
    inverse_length_scale: float

    def compute_points(self, means: FloatArray) -> FloatArray:
        return self.group.whiten_means(means) @ self.group.signal_axes * self.inverse_length_scale

    def compute_gram(self, x: FloatArray, y: FloatArray) -> FloatArray:
        return np.exp(-cdist(x, y, "sqeuclidean"))

    def compute_diagonal(self, points: FloatArray) -> FloatArray:
        return np.ones(len(points))

    def compute_training_gram(self, indices: IntArray, bag_sizes: IntArray) -> FloatArray:
        return self.compute_gram(self.training_points[indices], self.training_points[indices])

    def compute_gradients(self, coefficients: FloatArray, indices: IntArray) -> FloatArray:
        points = self.training_points[indices]
        terms = self.compute_gram(points, self.training_points) * coefficients
        gradients = terms @ self.training_points - terms.sum(axis=1, keepdims=True) * points
        return 2 * self.inverse_length_scale * gradients @ self.group.signal_axes.T


type GroupKernel = LinearGroupKernel | GaussianGroupKernel


def _create_kernels(
    group: WhitenedGroup, means: FloatArray, bandwidths: tuple[float, ...]
) -> list[GroupKernel]:
    whitened = group.whiten_means(means)
    kernels: list[GroupKernel] = [LinearGroupKernel(group, whitened)]
    # The axes overfit the training bags' noise, so those bags are shrunk to match new ones.
    signal = whitened @ group.signal_axes * (1 - group.noise_fractions)
    if rms_distance := np.sqrt(2 * signal.var(axis=0).sum()):
        for bandwidth in bandwidths:
            factor = 1 / max(bandwidth * rms_distance, 1e-100)
            kernels.append(GaussianGroupKernel(group, signal * factor, bandwidth, factor))
    return kernels


def create_group_kernels(bags: BagMeans, sigma: float | None) -> list[list[GroupKernel]]:
    """Return the kernels of the merged group, and then those of each single group."""
    bandwidths = _BANDWIDTHS if sigma is None else (sigma,)
    groups = (bags.merged_group, *bags.groups)
    return [_create_kernels(group, bags.means, bandwidths) for group in groups]
