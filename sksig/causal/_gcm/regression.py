"""Cross-fitted least squares, on regressors that forward selection chooses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ..._jit import compiled
from ..._stats.serial_dependence import estimate_variance_inflation
from ..._typing import BoolArray, FloatArray, IntArray
from .projection import VARIANCE_TOL, orthonormalise_rows, remove_projection

_MAX_REGRESSORS = 60
_MIN_OBSERVATIONS_PER_REGRESSOR = 4
#: Akaike's penalty for one coefficient.
_AIC_PENALTY = 2.0
#: Family-wise error rate of a selection that several targets share.
_SELECTION_ALPHA = 0.05
#: The smallest fraction of one feature's variance that the other of a pair must leave.
_MIN_PAIR_DETERMINANT = 1e-4
#: The most candidates among which pairs are searched, at a cost that is quadratic in them.
_MAX_PAIR_CANDIDATES = 512
_OBSERVATIONS_PER_CHUNK = 4096
_FEATURES_PER_CHUNK = 64


@compiled(fastmath=True)
def _find_best_pair(
    gram: FloatArray,
    candidates: IntArray,
    factors: FloatArray,
    squares: FloatArray,
    scaled_products: FloatArray,
    min_gain: float,
) -> tuple[int, int]:
    """Return the two candidates of largest joint chi-square, or -1 if none reaches ``min_gain``.

    ``factors`` are the selected rows of the Cholesky factor, and ``squares`` the candidates'
    remaining sums of squares, or 0 for those that are unusable.
    """
    explained, gains = factors.T @ factors, scaled_products.T @ scaled_products
    first = second = -1
    for i in range(len(candidates)):
        for j in range(i):
            covariance = gram[candidates[i], candidates[j]] - explained[i, j]
            determinant = squares[i] * squares[j] - covariance**2
            gain = gains[i, i] * squares[j] + gains[j, j] * squares[i]
            gain -= 2 * gains[i, j] * covariance
            is_independent = determinant > _MIN_PAIR_DETERMINANT * squares[i] * squares[j] > 0
            if is_independent and gain > min_gain * determinant:
                min_gain, first, second = gain / determinant, i, j
    return first, second


@compiled(fastmath=True)
def _select_forward(
    gram: FloatArray,
    families: IntArray,
    candidates: IntArray,
    penalties: FloatArray,
    cross_products: FloatArray,
    target_squares: FloatArray,
    n_observations: int,
    variance_inflation: float,
    pair_penalty: float,
) -> IntArray:
    """Start from the intercept, and add the candidate whose chi-square most exceeds its penalty.

    If no candidate does, the best pair is added if its chi-square exceeds a positive
    ``pair_penalty``: two correlated features may give a cause only by their difference.

    This is a pivoted Cholesky factorisation of ``gram``. It overwrites ``penalties``,
    ``cross_products`` (targets by candidates) and ``target_squares``.
    """
    n_targets, n_candidates = cross_products.shape
    max_selected = min(_MAX_REGRESSORS, 1 + n_observations // _MIN_OBSERVATIONS_PER_REGRESSOR)
    max_selected += (penalties == 0).sum()
    factors, selected = np.empty((max_selected, n_candidates)), np.empty(max_selected, np.int64)
    candidate_squares = np.array([gram[candidate, candidate] for candidate in candidates])
    min_candidate_squares = VARIANCE_TOL * candidate_squares
    min_target_squares = VARIANCE_TOL * target_squares
    pivot, partner, precisions = 0, -1, np.zeros(n_targets)
    for rank in range(max_selected):
        selected[rank], factor = candidates[pivot], factors[rank]
        for i, candidate in enumerate(candidates):
            factor[i] = gram[selected[rank], candidate]
            if families[candidate] == families[selected[rank]]:
                penalties[i] = min(penalties[i], _AIC_PENALTY * n_targets)
        for earlier in range(rank):
            overlap = factors[earlier, pivot]
            for i in range(n_candidates):
                factor[i] -= overlap * factors[earlier, i]
        pivot_norm = np.sqrt(candidate_squares[pivot])
        for i in range(n_candidates):
            factor[i] /= pivot_norm
            candidate_squares[i] -= factor[i] ** 2

        # A candidate's chi-square is its gain divided by its remaining sum of squares.
        gains = np.zeros(n_candidates)
        degrees_of_freedom = max(n_observations - 2 * rank - 2, 1)
        for target in range(n_targets):
            projection = cross_products[target, pivot] / pivot_norm
            target_squares[target] -= projection * projection
            precision = 0.0
            if target_squares[target] > min_target_squares[target]:
                precision = degrees_of_freedom / variance_inflation / target_squares[target]
            precisions[target] = precision
            for i in range(n_candidates):
                cross_products[target, i] -= factor[i] * projection
                gains[i] += cross_products[target, i] ** 2 * precision

        if partner >= 0:
            pivot, partner = partner, -1
            continue
        max_excess, pivot = 0.0, -1
        for i, gain in enumerate(gains):
            squares = candidate_squares[i]
            if gain > (max_excess + penalties[i]) * squares and squares > min_candidate_squares[i]:
                max_excess, pivot = gain / squares - penalties[i], i
        if pivot < 0 < pair_penalty and rank + 2 < max_selected:
            pivot, partner = _find_best_pair(
                gram,
                candidates,
                factors[: rank + 1],
                candidate_squares * (candidate_squares > min_candidate_squares),
                cross_products * np.sqrt(precisions).reshape(-1, 1),
                pair_penalty,
            )
        if pivot < 0:
            break
    return selected[: rank + 1]


@compiled(fastmath=True)
def _cross_fit(table: FloatArray, fold_offsets: IntArray) -> FloatArray:
    """Return the residual of the last row on the others, fitted outside each observation's fold."""
    n_rows, residual = len(table), np.zeros(table.shape[1])
    fold_moments = np.zeros((len(fold_offsets) - 1, n_rows, n_rows))
    total = np.zeros((n_rows, n_rows))
    for fold, moments in enumerate(fold_moments):
        fold_table = table[:, fold_offsets[fold] : fold_offsets[fold + 1]].astype(np.float64)
        moments[:] = fold_table @ fold_table.T
        total += moments
    for fold, moments in enumerate(fold_moments):
        # Gaussian elimination, which skips a regressor that is redundant outside the fold.
        for i in range(n_rows):
            for j in range(i, n_rows):
                moments[i, j] = total[i, j] - moments[i, j]
                for k in range(i):
                    moments[i, j] -= moments[k, i] * moments[k, j] * moments[k, k]
            is_independent = moments[i, i] > VARIANCE_TOL * total[i, i]
            moments[i, i] = 1 / moments[i, i] if is_independent else 0.0
        start, stop = fold_offsets[fold], fold_offsets[fold + 1]
        coefficients, errors = np.ones(n_rows), residual[start:stop]
        for i in range(n_rows - 1, -1, -1):
            if i < n_rows - 1:
                substituted = (moments[i, i + 1 :] * coefficients[i + 1 :]).sum()
                coefficients[i] = -moments[i, i] * substituted
            for observation, value in enumerate(table[i, start:stop]):
                errors[observation] += coefficients[i] * value
    return residual * ((residual * residual).sum() > VARIANCE_TOL * total[-1, -1])


class RegressionResult(NamedTuple):
    residuals: FloatArray  # a row for each target, with mean square 1 or all zeros
    regressors: IntArray  # the indices of the selected features


class Regression:
    """Regresses targets on the rows of ``features``, of which the first is the intercept.

    Once a feature is selected, those with its value in ``families`` have a lower penalty. The
    features at ``linear_indices`` are penalised by their own count and not by that of all
    candidates, and those at ``unpenalised_indices`` have no penalty. The rows of ``fixed`` are
    regressors of everything: they are projected out of ``features``, in place, and of each target.
    """

    def __init__(
        self,
        features: FloatArray,
        families: IntArray,
        fold_offsets: IntArray,
        *,
        linear_indices: Sequence[int] = (),
        unpenalised_indices: Sequence[int] = (),
        fixed: FloatArray | None = None,
        searches_pairs: bool = False,
    ) -> None:
        n_features, n_observations = features.shape
        #: An orthonormal basis of ``fixed``, orthogonal to the intercept.
        self.basis = np.zeros((0, n_observations))
        if fixed is not None and len(fixed):
            self.basis = orthonormalise_rows(
                remove_projection(fixed, orthonormalise_rows(features[:1])), np.square(fixed).sum()
            )
            for start in range(0, n_features, _FEATURES_PER_CHUNK):
                chunk = features[start : start + _FEATURES_PER_CHUNK]
                chunk[:] = self._remove_fixed(chunk)
        self._searches_pairs = searches_pairs
        self.features = features
        self.families = families
        self.fold_offsets = fold_offsets
        self.linear_mask = np.isin(np.arange(n_features), linear_indices)
        self._unpenalised_mask = np.isin(np.arange(n_features), unpenalised_indices)
        self.gram = np.zeros((n_features, n_features))
        for start in range(0, n_observations, _OBSERVATIONS_PER_CHUNK):
            chunk = features[:, start : start + _OBSERVATIONS_PER_CHUNK].astype(float)
            self.gram += chunk @ chunk.T

    def _remove_fixed(self, rows: FloatArray) -> FloatArray:
        if not len(self.basis):
            return rows
        residuals = remove_projection(rows, self.basis)
        squares, original_squares = (
            np.square(x, dtype=float).sum(axis=1) for x in (residuals, rows)
        )
        return residuals * (squares > VARIANCE_TOL * original_squares)[:, None]

    def select_subset(self, indices: IntArray, observations: IntArray) -> "Regression":
        """Return the regression on some features and observations, each given in order."""
        n_fixed = len(observations) // _MIN_OBSERVATIONS_PER_REGRESSOR
        return Regression(
            self.features[indices].take(observations, axis=1),
            self.families[indices],
            np.searchsorted(observations, self.fold_offsets),
            linear_indices=np.flatnonzero(self.linear_mask[indices]).tolist(),
            unpenalised_indices=np.flatnonzero(self._unpenalised_mask[indices]).tolist(),
            fixed=self.basis[:n_fixed, observations],
            searches_pairs=self._searches_pairs,
        )

    def regress_features(self, indices: list[int], candidate_mask: BoolArray) -> RegressionResult:
        """Regress the features at ``indices`` on one selection of the candidates."""
        return self._regress_targets(self.features[indices], self.gram[indices], candidate_mask)

    def regress_values(self, targets: FloatArray, candidate_mask: BoolArray) -> RegressionResult:
        """Regress the rows of ``targets`` on one selection of the candidates."""
        targets = self._remove_fixed(targets).astype(np.float32)
        return self._regress_targets(targets, targets @ self.features.T, candidate_mask)

    def _compute_penalties(self, candidates: IntArray, n_targets: int) -> FloatArray:
        is_linear = self.linear_mask[candidates]
        candidate_counts = np.array([len(candidates), is_linear.sum() + 1])
        if n_targets > 1:
            # Several targets tell a relevant feature from noise, at Bonferroni's bound.
            general, linear = chdtri(n_targets, _SELECTION_ALPHA / candidate_counts)
        else:
            # The risk inflation criterion, with a cap: omitting a feature of chi-square g from
            # both variables' regressions shifts a test's z-score by g / sqrt(n).
            max_log_count = max(self.features.shape[1] ** 0.5 / 5, 2)
            general, linear = 2 * np.log(candidate_counts).clip(1, max_log_count)
        penalties = np.where(is_linear, linear, general)
        return np.where(self._unpenalised_mask[candidates], 0.0, penalties)

    def _regress_targets(
        self, targets: FloatArray, cross_products: FloatArray, candidate_mask: BoolArray
    ) -> RegressionResult:
        candidates = np.flatnonzero(candidate_mask)
        penalties = self._compute_penalties(candidates, len(targets))
        pair_penalty = 0.0
        if self._searches_pairs and len(candidates) <= _MAX_PAIR_CANDIDATES:
            pair_penalty = chdtri(2 * len(targets), 2 * _SELECTION_ALPHA / len(candidates) ** 2)
        target_squares = np.square(targets, dtype=float).sum(axis=1)
        # Autocorrelated errors inflate every chi-square. The factor is estimated from the targets,
        # and then from the residuals for as long as that halves it.
        errors, inflation = targets - targets.mean(axis=1, keepdims=True), np.inf
        while (estimate := estimate_variance_inflation(errors.ravel())) < inflation / 2:
            inflation = estimate
            selected = _select_forward(
                self.gram,
                self.families,
                candidates,
                penalties.copy(),
                cross_products.take(candidates, axis=1).astype(float),
                target_squares.copy(),
                targets.shape[1],
                inflation,
                pair_penalty,
            )
            regressors = self.features[selected]
            errors = np.array(
                [_cross_fit(np.vstack([regressors, row]), self.fold_offsets) for row in targets]
            )
        stds = np.sqrt(np.mean(errors**2, axis=1, keepdims=True))
        return RegressionResult((errors / (stds + 1e-300)).astype(np.float32), selected)
