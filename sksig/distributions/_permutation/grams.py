"""Gram matrices of pooled paths, stored densely or as features, and the statistics of a split."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._stats.serial_dependence import compute_gram_features
from ..._typing import FloatArray, IntArray


def _compute_block_means(rows: FloatArray, offsets: IntArray) -> FloatArray:
    return np.add.reduceat(rows, offsets[:-1]) / np.diff(offsets)[:, None]


@dataclass(frozen=True)
class DenseGram:
    """One Gram. Results have a last axis of length one, to match ``FeatureGrams``."""

    matrix: FloatArray

    def __len__(self) -> int:
        return len(self.matrix)

    def compute_features(self, rows: slice) -> FloatArray:
        """Return a feature vector for each of these paths."""
        return compute_gram_features(self.matrix[rows, rows])

    def subtract_mean(self) -> Self:
        """Subtract the paths' mean in feature space, in place."""
        matrix = self.matrix
        matrix -= matrix.mean(axis=0)
        matrix -= matrix.mean(axis=1, keepdims=True)
        return self

    def average_blocks(self, offsets: IntArray) -> Self:
        """Return the Gram of the means of blocks of consecutive paths."""
        row_means = _compute_block_means(self.matrix, offsets)
        return replace(self, matrix=_compute_block_means(row_means.T, offsets))

    def compute_diagonal(self) -> FloatArray:
        return self.matrix.diagonal()[:, None]

    def compute_quadratic_forms(self, weights: FloatArray) -> FloatArray:
        """Return ``w @ gram @ w`` for each row ``w`` of ``weights``."""
        return np.einsum("ij,ij->i", weights @ self.matrix, weights)[:, None]

    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        return self.matrix @ weights


@dataclass(frozen=True)
class FeatureGrams:
    """A linear Gram for each range of columns. All costs are linear in the number of paths."""

    features: FloatArray
    column_starts: IntArray = field(default_factory=lambda: np.zeros(1, np.int64))

    def __len__(self) -> int:
        return len(self.features)

    def select_gram(self, index: int) -> "FeatureGrams":
        offsets = np.append(self.column_starts, self.features.shape[1])
        return FeatureGrams(self.features[:, offsets[index] : offsets[index + 1]])

    def compute_features(self, rows: slice) -> FloatArray:
        return self.features[rows]

    def subtract_mean(self) -> Self:
        features = self.features
        features -= features.mean(axis=0)
        return self

    def average_blocks(self, offsets: IntArray) -> Self:
        return replace(self, features=_compute_block_means(self.features, offsets))

    def compute_diagonal(self) -> FloatArray:
        groups = np.split(self.features, self.column_starts[1:], axis=1)
        return np.column_stack([np.einsum("ij,ij->i", group, group) for group in groups])

    def compute_quadratic_forms(self, weights: FloatArray) -> FloatArray:
        return np.add.reduceat(np.square(weights @ self.features), self.column_starts, axis=1)

    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        return self.features @ (weights @ self.features)


type Grams = DenseGram | FeatureGrams


def compute_split_statistics(
    grams: Grams, diagonal: FloatArray, in_x: FloatArray, studentise: bool
) -> FloatArray:
    """Return ``[split, Gram]``: the unbiased squared MMD of centred Grams, or Welch's ratio.

    Blocks of a dependent sample vary more than those of an independent one. The ratio corrects
    for that, and so controls the type I error when the samples also differ in size.
    """
    n_x = in_x[0].sum()
    n_y = len(grams) - n_x
    # The Grams are centred, so the sum over Y is minus the sum over X.
    squared_sum, x_trace = grams.compute_quadratic_forms(in_x), in_x @ diagonal
    biased_mmd = squared_sum * (1 / n_x + 1 / n_y) ** 2
    bias = (x_trace - squared_sum / n_x) / (n_x * (n_x - 1))
    bias += (diagonal.sum(axis=0) - x_trace - squared_sum / n_y) / (n_y * (n_y - 1))
    if not studentise:
        return biased_mmd - bias
    total = biased_mmd + (n_x + n_y - 2) * bias
    return np.divide(biased_mmd, total, out=np.zeros_like(biased_mmd), where=total > 0)


def compute_witness(gram: Grams, n_x: int) -> FloatArray:
    """Return each path's mean kernel with the first ``n_x`` paths, minus that with the rest.

    ``gram`` must be centred. A path's kernel with itself is excluded.
    """
    n_y = len(gram) - n_x
    weights = np.repeat([1 / n_x, -1 / n_y], [n_x, n_y])
    return gram.multiply_vector(weights) - gram.compute_diagonal()[:, 0] * weights
