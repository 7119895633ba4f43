"""Bags as the means of their paths' features, decomposed into between-bag signal and noise.

A mean is unbiased at any bag size, but its variance depends on the size, which a nonlinear kernel
can therefore infer. So such a kernel is given only the directions in which the training bags vary
by more than sampling noise explains.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

from ..._parallel import limit_blas_threads
from ..._paths import Paths
from ..._stats.scaling import compute_principal_axes
from ..._typing import FloatArray, IntArray
from .._config import MMDConfig
from .._samples import count_paths
from .path_features import FeatureGroup, PathFeatures
from .raw_features import GroupSpec

#: Added to the features' variances, of which the largest in each group is 1, before whitening.
_SHRINKAGE = 1.0
#: The factor by which a signal eigenvalue must exceed the largest that noise would give.
_SIGNAL_MARGIN = 1.3
#: For larger matrices, Lanczos iteration is cheaper than a full eigendecomposition.
_MAX_DENSE_EIGEN_SIZE = 128


def _compute_whitener(covariance: FloatArray) -> FloatArray:
    """Return the triangular ``W`` for which ``W.T @ covariance @ W`` is the identity."""
    return dtrtri(np.linalg.cholesky(covariance).T)[0] if len(covariance) else covariance


def _compute_max_eigenvalue(matrix: FloatArray) -> float:
    if len(matrix) <= _MAX_DENSE_EIGEN_SIZE:
        return float(np.linalg.eigvalsh(matrix).max(initial=0.0))
    return float(eigsh(matrix, 1, v0=np.ones(len(matrix)), tol=1e-10)[0][0])


def _compute_noise_edge(covariance: FloatArray, n_bags: int) -> float:
    """Return the Marchenko-Pastur edge: the largest eigenvalue that sampling noise would give."""
    terms = _compute_max_eigenvalue(covariance), covariance.trace() / n_bags
    return np.sqrt(np.maximum(terms, 0.0)).sum() ** 2


@dataclass(frozen=True)
class WhitenedGroup:
    """Coordinates for one group's means, in which the features of a path are about isotropic."""

    spec: GroupSpec
    columns: slice
    centre: FloatArray
    whitener: FloatArray
    signal_axes: FloatArray  # from whitened coordinates to those in which the bags differ
    noise_fractions: FloatArray  # of a training bag's coordinate on each signal axis
    within_covariance: FloatArray  # of the paths in a bag, in whitened coordinates

    @classmethod
    def fit(
        cls, group: FeatureGroup, means: FloatArray, bag_sizes: IntArray, scatter: FloatArray
    ) -> Self:
        """``scatter`` is the sum of the outer products of all the paths' features."""
        means, n_paths, n_bags = means[:, group.columns], int(bag_sizes.sum()), len(bag_sizes)
        centre = bag_sizes @ means / n_paths
        diagonal, shrinkage = np.diag_indices(len(centre)), _SHRINKAGE + len(centre) / n_paths
        regularised = scatter / n_paths
        regularised -= np.outer(centre, centre)
        regularised[diagonal] += shrinkage
        whitener = _compute_whitener(regularised)
        # Whitened, the covariance is the identity minus the shrinkage term.
        covariance = whitener.T @ whitener * -shrinkage
        covariance[diagonal] += 1.0
        between = np.sqrt(bag_sizes)[:, None] * (means - centre) @ whitener
        within = (n_paths * covariance - between.T @ between) / max(n_paths - n_bags, 1)

        variances, axes = compute_principal_axes(between, n_bags, 1e-12)
        is_signal = variances > _SIGNAL_MARGIN * _compute_noise_edge(covariance, n_bags) + 1e-9
        noise_fractions = np.trace(within) / n_bags / variances[is_signal]
        return cls(
            group.spec, group.columns, centre, whitener, axes[:, is_signal], noise_fractions, within
        )

    def whiten_means(self, means: FloatArray) -> FloatArray:
        return (means[:, self.columns] - self.centre) @ self.whitener

    def decompose_means(self, means: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the coordinates on the signal axes, and the residual of the whitened means."""
        whitened = self.whiten_means(means)
        signal = whitened @ self.signal_axes
        return signal, whitened - signal @ self.signal_axes.T


def _average_by_bag(
    batches: Iterable[FloatArray],
    n_features: int,
    bag_sizes: IntArray,
    scatters: Sequence[tuple[slice, FloatArray]] = (),
) -> FloatArray:
    """Return each bag's mean features, and accumulate each range of columns' scatter in place."""
    path_bags = np.repeat(np.arange(len(bag_sizes)), bag_sizes)
    sums, start = np.zeros((len(bag_sizes), n_features)), 0
    for batch in batches:
        bag_indices, offsets = np.unique(path_bags[start : start + len(batch)], return_index=True)
        sums[bag_indices] += np.add.reduceat(batch, offsets)
        for columns, scatter in scatters:
            scatter += batch[:, columns].T @ batch[:, columns]
        start += len(batch)
    return sums / bag_sizes[:, None]


def _merge_first_order_groups(groups: Sequence[FeatureGroup]) -> FeatureGroup:
    stop = max((group.columns.stop for group in groups if group.spec.order == 1), default=0)
    return FeatureGroup(GroupSpec("all views of order 1"), slice(0, stop))


@dataclass(frozen=True)
class BagMeans:
    """The training bags' mean features."""

    features: PathFeatures
    merged_group: WhitenedGroup  # all groups of order 1 together
    groups: tuple[WhitenedGroup, ...]
    means: FloatArray
    bag_sizes: IntArray

    @classmethod
    @limit_blas_threads()
    def fit(cls, bags: Sequence[Paths], config: MMDConfig, n_landmarks: int, seed: int) -> Self:
        pooled, bag_sizes = Paths.concatenate(bags), count_paths(bags)
        features, batches = PathFeatures.fit_transform(pooled, config, n_landmarks, seed)
        groups = [_merge_first_order_groups(features.groups), *features.groups]
        scatters = []
        for group in groups:
            n_columns = group.columns.stop - group.columns.start
            scatters.append((group.columns, np.zeros((n_columns, n_columns))))
        means = _average_by_bag(batches, features.n_features, bag_sizes, scatters)
        merged_group, *single_groups = (
            WhitenedGroup.fit(group, means, bag_sizes, scatter)
            for group, (_, scatter) in zip(groups, scatters, strict=True)
        )
        return cls(features, merged_group, tuple(single_groups), means, bag_sizes)

    def compute_means(self, bags: Sequence[Paths], n_jobs: int | None, verbose: int) -> FloatArray:
        """Return the mean features of new bags."""
        batches = self.features.iterate_batches(Paths.concatenate(bags), n_jobs, verbose)
        return _average_by_bag(batches, self.features.n_features, count_paths(bags))

    def compute_novelty(self, means: FloatArray, bag_sizes: IntArray) -> FloatArray:
        """Return, from 0 to 1, how far bags lie from the training bags' signal subspace."""
        group = self.merged_group
        path_variance = np.trace(group.within_covariance)
        training_errors = np.square(group.decompose_means(self.means)[1]).sum(axis=1)
        errors = np.square(group.decompose_means(means)[1]).sum(axis=1)
        systematic_error = max(np.mean(training_errors - path_variance / self.bag_sizes), 0.0)
        expected_errors = systematic_error + path_variance / bag_sizes
        mean_squared_distance = 2 * group.whiten_means(self.means).var(axis=0).sum()
        excess = np.maximum(errors - 2 * expected_errors, 0.0)
        return -np.expm1(-excess / (mean_squared_distance + 1e-12))

    def _compute_coordinates(self, means: FloatArray) -> FloatArray:
        """Return coordinates in which the distances between bags do not reveal their sizes."""
        signal, residual = self.merged_group.decompose_means(means)
        # The residual's direction may hold a weak signal. Its norm depends only on the bag size.
        norms = np.maximum(np.linalg.norm(residual, axis=1, keepdims=True), 1e-6)
        directions = residual / norms * np.sqrt(np.mean(1 / self.bag_sizes))
        higher_order_signals = [
            group.decompose_means(means)[0] for group in self.groups if group.spec.order > 1
        ]
        return np.hstack([signal, directions, *higher_order_signals])

    @limit_blas_threads()
    def compute_squared_distances(self, means: FloatArray) -> FloatArray:
        """Return squared distances to the training bags, among which their mean is about 1."""
        training = self._compute_coordinates(self.means)
        squared_distances = cdist(self._compute_coordinates(means), training, "sqeuclidean")
        squared_distances /= 2 * training.var(axis=0).sum() + 1e-12
        return np.where(squared_distances > 1e-12, squared_distances, 0.0)
