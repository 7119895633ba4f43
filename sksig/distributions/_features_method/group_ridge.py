"""Ridge regression of one target on bags, with forward selection of the feature groups."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..._parallel import limit_blas_threads
from ..._stats.kernel_weights import KernelWeights, fit_kernel_weights
from ..._stats.ridge import Ridge, centre_gram
from ..._stats.subsampling import subsample_indices
from ..._typing import FloatArray, IntArray
from ...kernels._multiscale import FeatureGroupWeight
from .._interfaces import RegressionData
from .group_kernels import GaussianGroupKernel, GroupKernel

#: The gain in held-out log-likelihood that adds a group. The best of dozens gains a few nats
#: by chance.
_MIN_GAIN = 10.0
#: Only the few groups that are best aligned with the residuals are fitted.
_MAX_TRIALS, _MIN_ALIGNMENT = 3, 2.0
_MAX_SELECTION_BAGS, _MAX_GRADIENT_BAGS = 256, 256
#: The penalty is the noise variance over the prior variance. This bounds the latter, relative to
#: the target's variance, as leave-one-out does not detect a fit that extrapolates badly.
_MAX_PRIOR_VARIANCE = 10.0


class _Selection(NamedTuple):
    kernels: list[GroupKernel]
    kernel_weights: KernelWeights
    error: float  # the weighted mean squared held-out error


class _WeightedKernel(NamedTuple):
    kernel: GroupKernel
    multiplier: float
    fraction: float  # of the variance of the sum of kernels


def _compute_alignment(gram: FloatArray, residuals: FloatArray) -> float:
    """Return the z-score of the alignment between a kernel and the residuals."""
    centred, residuals = centre_gram(gram), residuals - residuals.mean()
    np.fill_diagonal(centred, 0.0)
    null_std = np.sqrt(2) * np.linalg.norm(centred) * residuals.var()
    return float(residuals @ centred @ residuals / (null_std + 1e-12))


def _select_kernels(
    candidates: list[list[GroupKernel]],
    bag_sizes: IntArray,
    data: RegressionData,
) -> _Selection:
    """Start from the first group, and add others, order by order, while the error falls enough."""
    indices, (target, weights, folds) = data.subsample(_MAX_SELECTION_BAGS)
    tested = np.arange(len(indices)) if folds is None else folds.get_tested_rows()

    def evaluate_kernels(kernels: list[GroupKernel]) -> _Selection:
        grams = (kernel.compute_training_gram(indices, bag_sizes) for kernel in kernels)
        kernel_weights = fit_kernel_weights(grams, target, weights, folds=folds)
        errors = np.square(target - kernel_weights.held_out)[tested, 0]
        error = float(np.average(errors, weights=weights[tested]))
        return _Selection(kernels, kernel_weights, error)

    def score_group(kernels: list[GroupKernel], residuals: FloatArray) -> float:
        grams = (kernel.compute_training_gram(indices, bag_sizes) for kernel in kernels)
        return max(_compute_alignment(gram, residuals) for gram in grams)

    best = evaluate_kernels(candidates[0])
    for order in sorted({kernels[0].group.spec.order for kernels in candidates}):
        remaining = [kernels for kernels in candidates[1:] if kernels[0].group.spec.order == order]
        while remaining:
            residuals = (target - best.kernel_weights.held_out)[:, 0]
            scores = [score_group(kernels, residuals) for kernels in remaining]
            trials = {
                index: evaluate_kernels(best.kernels + remaining[index])
                for index in np.argsort(scores)[-_MAX_TRIALS:]
                if scores[index] > _MIN_ALIGNMENT
            }
            max_error = best.error * np.exp(-2 * _MIN_GAIN / len(indices)) - 1e-12
            if all(trial.error >= max_error for trial in trials.values()):
                break
            best_index, best = min(trials.items(), key=lambda item: item[1].error)
            del remaining[best_index]
    return best


def _fit_tuned_ridge(gram: FloatArray, data: RegressionData, selection: _Selection) -> Ridge:
    ridge = data.fit_ridge(gram, None)
    min_alpha = selection.error * data.weights.mean() / _MAX_PRIOR_VARIANCE
    if ridge.alpha < min_alpha:
        ridge = data.fit_ridge(gram, min_alpha)
    if len(gram) > _MAX_SELECTION_BAGS:
        return ridge
    # These predictions also exclude each bag from the fit of the kernel weights.
    held_out = selection.kernel_weights.held_out[ridge.rows]
    return replace(ridge, held_out=held_out, error=np.array([selection.error]))


def _estimate_path_variance(terms: list[_WeightedKernel], coefficients: FloatArray) -> float:
    """Return the variance of a prediction from one path, by the delta method."""
    indices = subsample_indices(len(coefficients), _MAX_GRADIENT_BAGS)
    terms_by_group = defaultdict(list)
    for term in terms:
        terms_by_group[term.kernel.group.spec.name].append(term)
    # The standard deviations are summed, as the groups that one target selects are correlated.
    std = 0.0
    for group_terms in terms_by_group.values():
        gradients = sum(
            term.kernel.compute_gradients(term.multiplier * coefficients, indices)
            for term in group_terms
        )
        covariance = group_terms[0].kernel.group.within_covariance
        std += np.sqrt(max(np.vdot(gradients @ covariance, gradients) / len(indices), 0))
    return std**2


@dataclass(frozen=True)
class GroupRidge:
    """Predicts one target, of unit variance, from the mean features of bags."""

    terms: list[_WeightedKernel]
    ridge: Ridge
    target_mean: float
    explained_variance: float
    path_variance: float  # divided by a bag's size, the sampling variance of its prediction
    training_bag_size: float  # the harmonic mean

    @classmethod
    @limit_blas_threads()
    def fit(
        cls,
        candidates: list[list[GroupKernel]],
        bag_sizes: IntArray,
        data: RegressionData,
        alpha: float | None,
    ) -> Self:
        target, weights, _ = data
        selection = _select_kernels(candidates, bag_sizes, data)
        kernel_weights = selection.kernel_weights
        terms = [
            _WeightedKernel(kernel, multiplier, fraction)
            for kernel, multiplier, fraction in zip(
                selection.kernels, kernel_weights.multipliers, kernel_weights.fractions, strict=True
            )
            if fraction
        ]
        indices, gram = np.arange(len(target)), np.zeros((len(target), len(target)))
        for term in terms:
            gram += term.multiplier * term.kernel.compute_training_gram(indices, bag_sizes)
        if alpha is None:
            ridge = _fit_tuned_ridge(gram, data, selection)
        else:
            ridge = data.fit_ridge(gram, alpha)
        return cls(
            terms,
            ridge,
            target_mean=float(np.average(target[:, 0], weights=weights)),
            explained_variance=float(ridge.held_out.var()),
            path_variance=_estimate_path_variance(terms, ridge.coefficients[:, 0]),
            training_bag_size=float(1 / np.mean(1 / bag_sizes)),
        )

    def get_group_weights(self) -> list[FeatureGroupWeight]:
        """Return the selected groups and their fractions of the kernel, largest first."""
        fractions: dict[str, float] = defaultdict(float)
        for term in self.terms:
            fractions[term.kernel.group.spec.name] += float(term.fraction)
        ranked = sorted(fractions.items(), key=lambda item: -item[1])
        return [FeatureGroupWeight(name, fraction) for name, fraction in ranked]

    def get_dominant_bandwidth(self) -> float:
        """Return that of the Gaussian with the largest fraction, or infinity if there is none."""
        gaussians = [
            (term.fraction, term.kernel.bandwidth)
            for term in self.terms
            if isinstance(term.kernel, GaussianGroupKernel)
        ]
        return max(gaussians, default=(0.0, np.inf))[1]

    def _compute_gram(self, means: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the kernel with the training bags, and each bag's kernel with itself."""
        gram, diagonal = np.zeros((len(means), len(self.ridge.coefficients))), np.zeros(len(means))
        for kernel, multiplier, _ in self.terms:
            points = kernel.compute_points(means)
            gram += multiplier * kernel.compute_gram(points, kernel.training_points)
            diagonal += multiplier * kernel.compute_diagonal(points)
        return gram, diagonal

    def _compute_excess_variances(self, bag_sizes: IntArray) -> FloatArray:
        """Return each bag's sampling variance, minus that of a training bag."""
        return self.path_variance * (1 / bag_sizes - 1 / self.training_bag_size)

    def _compute_shrinkage(self, bag_sizes: IntArray) -> FloatArray:
        """Return the weight of the mean target in each prediction. It is positive in small bags."""
        excess = np.maximum(self._compute_excess_variances(bag_sizes), 0.0)
        return excess / (self.explained_variance + excess + 1e-300)

    def _predict_from_gram(self, gram: FloatArray, bag_sizes: IntArray) -> FloatArray:
        deviations = self.ridge.predict(gram)[:, 0] - self.target_mean
        return self.target_mean + (1 - self._compute_shrinkage(bag_sizes)) * deviations

    @limit_blas_threads()
    def predict(self, means: FloatArray, bag_sizes: IntArray) -> FloatArray:
        gram, _ = self._compute_gram(means)
        return self._predict_from_gram(gram, bag_sizes)

    @limit_blas_threads()
    def predict_with_variances(
        self, means: FloatArray, bag_sizes: IntArray, std_factor: float
    ) -> tuple[FloatArray, FloatArray]:
        """``std_factor`` comes from ``Ridge.compute_std_factors``."""
        gram, diagonal = self._compute_gram(means)
        variances = std_factor**2 * self.ridge.predict_variances(gram, diagonal)
        # A larger bag has less sampling noise, but the error of the fit itself remains.
        min_variances = variances * np.clip(self.training_bag_size / bag_sizes, 0.5, 1.0)
        variances += np.minimum(self._compute_excess_variances(bag_sizes), 0.0)
        variances = np.maximum(variances, min_variances)
        variances += self._compute_shrinkage(bag_sizes) * self.explained_variance
        return self._predict_from_gram(gram, bag_sizes), variances
