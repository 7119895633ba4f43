"""A ridge under every penalty at once, from one eigendecomposition, and its held-out predictions.

Held-out predictions are ``[penalty, row, target]``, and their variances ``[penalty, row]``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from .._typing import FloatArray, FloatingArray, IntArray
from .folds import Fold

#: Maps penalties to the held-out predictions of some rows, and their variances.
type HeldOutPredictor = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


def _decompose_psd(matrix: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """Overwrite ``matrix``. Also return the minimum safe penalty, from negative eigenvalues."""
    values, vectors = scipy.linalg.eigh(
        matrix.T, overwrite_a=True, check_finite=False, driver="evd"
    )
    return np.maximum(values, 0.0), vectors, max(-10 * float(values[0]), 0.0)


class Projection(NamedTuple):
    """Inputs in the eigenbasis of a ridge's training set."""

    components: FloatArray
    prior_variances: FloatArray | None  # of the centred kernel, if the inputs are kernel values
    eigenvalues: FloatArray
    weights: FloatArray

    def compute_variances(self, alphas: FloatArray) -> FloatArray:
        """Return the Gaussian process's predictive variances, noise included."""
        alphas = alphas[:, None]
        explained = (1 / (self.eigenvalues + alphas)) @ np.square(self.components).T
        noise = alphas / self.weights.mean() * (1 + 1 / len(self.weights))
        if self.prior_variances is None:
            return noise + alphas * explained
        return noise + np.maximum(self.prior_variances - explained, 0.0)


@dataclass(frozen=True)
class RidgePath:
    """The eigendecomposition of a weighted, centred training set.

    Its inputs are kernel values with the training rows, or else features.
    """

    eigenvalues: FloatArray
    basis: FloatArray  # maps centred inputs to components
    loadings: FloatArray  # [component, target]
    centre: FloatArray
    target_mean: FloatArray
    weights: FloatArray
    min_alpha: float
    on_features: bool

    @classmethod
    def from_gram(cls, gram: FloatArray, targets: FloatArray, weights: FloatArray) -> Self:
        fractions, root = weights / weights.sum(), np.sqrt(weights)[:, None]
        centre, mean = gram @ fractions, fractions @ targets
        centred = gram - centre
        centred -= (centre - centre @ fractions)[:, None]
        centred *= root
        centred *= root.T
        values, vectors, min_alpha = _decompose_psd(centred)
        # Centring makes one value zero. Its rounding, over a small penalty, would add leverage.
        values[np.abs(root.T @ vectors).argmax()] = 0.0
        vectors *= root
        loadings = vectors.T @ (targets - mean)
        return cls(values, vectors, loadings, centre, mean, weights, min_alpha, False)

    @classmethod
    def from_cross_products(
        cls, scatter: FloatArray, cross: FloatArray, targets: FloatArray, weights: FloatArray
    ) -> Self:
        """``cross`` has a column for each target and one for a constant. ``scatter`` is reused."""
        sums, mean = cross[:, -1], np.average(targets, axis=0, weights=weights)
        centre = sums / weights.sum()
        scatter -= np.outer(sums, centre)
        values, vectors, min_alpha = _decompose_psd(scatter)
        loadings = vectors.T @ (cross[:, :-1] - np.outer(sums, mean))
        return cls(values, vectors, loadings, centre, mean, weights, min_alpha, True)

    def solve(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """Return the coefficients and the intercept."""
        coefficients = self.basis @ (self.loadings / (self.eigenvalues + alpha)[:, None])
        if not self.on_features:  # the sum is zero, but for rounding
            coefficients -= np.outer(self.weights / self.weights.sum(), coefficients.sum(axis=0))
        return coefficients, self.target_mean - self.centre @ coefficients

    def project_inputs(self, inputs: FloatingArray, diagonal: FloatArray | float) -> Projection:
        """``diagonal`` is ``k(x, x)``, which features do not need."""
        centred, prior = inputs - self.centre, None
        if not self.on_features:
            fractions = self.weights / self.weights.sum()
            centred -= (centred @ fractions)[:, None]
            prior = diagonal - 2 * inputs @ fractions + self.centre @ fractions
        return Projection(centred @ self.basis, prior, self.eigenvalues, self.weights)

    def make_test_predictor(
        self, inputs: FloatingArray, diagonal: FloatArray | float = 0.0
    ) -> HeldOutPredictor:
        """Return the predictor of rows that are not in the training set."""
        # The closure must not keep the square basis alive.
        projection, loadings = self.project_inputs(inputs, diagonal), self.loadings
        target_mean = self.target_mean

        def predict_rows(alphas: FloatArray) -> tuple[FloatArray, FloatArray]:
            inverses = 1 / (projection.eigenvalues + alphas[:, None])
            predictions = target_mean + projection.components @ (inverses[..., None] * loadings)
            return predictions, projection.compute_variances(alphas)

        return predict_rows

    def make_deletion_predictor(
        self,
        rows: IntArray,
        targets: FloatArray,
        fold: Fold | None = None,
        features: FloatingArray | None = None,
    ) -> HeldOutPredictor:
        """Return the predictor of training ``rows``, each left out alone, or all for ``fold``.

        With the hat matrix H and residuals r, those without the rows B are ``(I - H_BB)^-1 r_B``.
        """
        root, loadings = np.sqrt(self.weights[rows])[:, None], self.loadings
        if features is None:
            singular_values = np.sqrt(self.eigenvalues)
            scores = self.basis[rows]
            scores /= root
            scores *= singular_values
            loadings = singular_values[:, None] * loadings
        else:
            scores = root * ((features - self.centre) @ self.basis)
        mean_scores = root[:, 0] / np.sqrt(self.weights.sum())
        test = slice(None) if fold is None else np.searchsorted(rows, fold.test)

        def invert_block(inverses: FloatArray) -> FloatArray:
            shrunk = scores * np.sqrt(inverses)
            block = -np.outer(mean_scores, mean_scores) - shrunk @ shrunk.T
            block.flat[:: len(block) + 1] += 1 + 1e-12
            return np.linalg.solve(block, np.eye(len(block))[:, test]).T

        def predict_rows(alphas: FloatArray) -> tuple[FloatArray, FloatArray]:
            inverses = 1 / (self.eigenvalues + alphas[:, None])
            fitted = scores @ (inverses[..., None] * loadings)
            residuals = root * (targets[rows] - self.target_mean) - fitted
            if fold is None:
                # A lone row has leverage 1, and predicts itself.
                leverages = mean_scores**2 + inverses @ np.square(scores).T
                inflation = 1 / np.maximum(1 - leverages, 1e-12)
                residuals *= inflation[..., None]
            else:
                blocks = np.array([invert_block(each) for each in inverses])
                inflation, residuals = (
                    blocks[:, np.arange(len(fold.test)), test],
                    blocks @ residuals,
                )
            variances = np.maximum(inflation - 1, 0) / root[test, 0] ** 2 + 1 / self.weights.mean()
            return targets[rows[test]] - residuals / root[test], alphas[:, None] * variances

        return predict_rows
