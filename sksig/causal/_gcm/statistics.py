"""Statistics of products of residuals.

Each is returned as *draws*: the observed value, and then its value under each random sign flip.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..._stats.nulls import compute_ratio_pvalue, draw_sign_flips
from ..._typing import FloatArray, Seed
from .design import N_BLOCKS, Design
from .lags import LongLags
from .residuals import Residuals, TargetResiduals, VariableResiduals

_N_SIGN_FLIPS = 999
#: Keeps exp(z^2 / 2) finite.
_MAX_Z_SCORE = 30
#: The total prior weight of the long lags, relative to that of a variable's level.
_LONG_LAG_PRIOR = 0.2
#: A sum's variance is at least this fraction of what independent factors would give.
_MIN_VARIANCE_FRACTION = 0.5

#: Each row of the first is multiplied by each row of the second.
type ResidualPair = tuple[Residuals, Residuals]


class _ProductScores(NamedTuple):
    log_ratios: FloatArray  # z^2 / 2, indexed [draw, product]
    priors: FloatArray


def draw_signs(random_state: Seed) -> FloatArray:
    """Return a row of ones and then rows of random signs, with a column for each block."""
    rng = check_random_state(random_state)
    return draw_sign_flips(N_BLOCKS, _N_SIGN_FLIPS, rng).astype(np.float32)


def compute_test_pvalue(draws: FloatArray) -> float:
    """Return the p-value, or NaN if no sign flip changes the statistic: nothing was tested."""
    is_constant = np.ptp(draws[1:]) <= 1e-6 * draws[1:].max()
    return np.nan if is_constant else compute_ratio_pvalue(draws)


def _compute_log_ratios(
    sums: FloatArray, signs: FloatArray, independent_variances: FloatArray
) -> FloatArray:
    """Return z^2 / 2 for sums indexed [product, block], as [draw, product].

    ``independent_variances`` are those of the totals if both factors were independent noise.
    """
    variances = np.square(sums, dtype=float).sum(axis=1)
    scaled = sums / (np.sqrt(2 * variances[:, None]) + 1e-300)
    log_ratios = np.square(signs[:, : sums.shape[1]] @ scaled.T.astype(np.float32))
    # Rare events that happen never to coincide leave small products of one sign. The sample then
    # lacks the large products that would balance them, and understates the variance.
    min_variances = _MIN_VARIANCE_FRACTION * independent_variances
    log_ratios[0] *= variances / (np.maximum(variances, min_variances) + 1e-300)
    return log_ratios


def _compute_dof_correction(design: Design, values: FloatArray, counts: FloatArray) -> FloatArray:
    """Return the factor on z^2 for ``counts`` selected regressors of the residual ``values``."""
    # Each regressor costs a degree of freedom to fit, and about another to select.
    n_fixed, n_observations = len(design.regression.basis), max(int(np.count_nonzero(values)), 1)
    return np.maximum(1 - (counts + n_fixed / 2) / n_observations, 0) ** 2


def _iterate_product_scores(
    design: Design, signs: FloatArray, pairs: Iterable[ResidualPair]
) -> Iterator[_ProductScores]:
    for left, right in pairs:
        right_counts = np.array([len(regressors) for regressors in right.regressors])
        right_variances = np.einsum("ij,ij->i", right.values, right.values) / design.n_observations
        for values, prior, regressors in zip(
            left.values, left.priors, left.regressors, strict=True
        ):
            sums = np.add.reduceat(right.values * values, design.block_starts, axis=1)
            log_ratios = _compute_log_ratios(sums, signs, (values @ values) * right_variances)
            counts = np.sqrt(len(regressors) * right_counts)
            log_ratios[0] *= _compute_dof_correction(design, values, counts)
            yield _ProductScores(log_ratios, (prior * right.priors).astype(np.float32))


def compute_mixture_ratio(
    design: Design, signs: FloatArray, pairs: Iterable[ResidualPair]
) -> FloatArray:
    """Return the prior-weighted sum of exp(z^2 / 2), which detects dependence in a few products."""
    draws = np.zeros(len(signs))
    for scores in _iterate_product_scores(design, signs, pairs):
        draws += np.exp(scores.log_ratios) @ scores.priors
    return draws


def compute_long_lag_ratio(
    design: Design,
    signs: FloatArray,
    long_lags: LongLags,
    effect: Residuals,
    cause: TargetResiduals,
) -> FloatArray:
    """Return the mixture ratio of the cross-correlations of residuals, as in Haugh's test."""
    draws = np.zeros(len(signs))
    if not len(long_lags.lags):
        return draws
    lag_priors = (_LONG_LAG_PRIOR / long_lags.lags / (1 / long_lags.lags).sum()).astype(np.float32)
    causes = [each for group in cause for each in zip(group.values, group.priors, strict=True)]
    for values, prior, regressors in zip(
        effect.values, effect.priors, effect.regressors, strict=True
    ):
        correction = _compute_dof_correction(design, values, np.array(len(regressors)))
        for cause_values, cause_prior in causes:
            variance = np.mean(values**2) * np.mean(cause_values**2)
            sums = long_lags.sum_products(values, cause_values)
            log_ratios = _compute_log_ratios(sums, signs, variance * long_lags.pair_counts)
            log_ratios[0] *= correction
            draws += prior * cause_prior * (np.exp(log_ratios) @ lag_priors)
    return draws


def compute_pillai_ratio(
    design: Design, signs: FloatArray, pairs: Iterable[ResidualPair]
) -> FloatArray:
    """Return the likelihood ratio of the sum of z^2, which detects dependence in many products."""
    traces = np.zeros(len(signs))
    for scores in _iterate_product_scores(design, signs, pairs):
        traces += scores.log_ratios.sum(axis=1)
    roots = np.cbrt(traces)  # nearly normal, by Wilson and Hilferty
    z_scores = (roots - roots[1:].mean()) / (roots[1:].std() + 1e-3)
    return np.exp(z_scores.clip(0, _MAX_Z_SCORE) ** 2 / 2)


def compute_dependence_ratio(
    design: Design,
    signs: FloatArray,
    conditioning_set: Sequence[int],
    x: VariableResiduals,
    y: VariableResiduals,
) -> FloatArray:
    """Return the mixture ratio of each variable's targets with all residuals of the other."""
    condition_levels = design.get_interaction_levels(conditioning_set)
    pairs = [
        *product(x.targets, [*y.targets, *y.features]),
        *product(y.targets, x.features),
        # The sign of a dependence may vary with the level of a condition.
        (x.targets.signed, y.targets.signed.multiply_by(condition_levels)),
        (x.targets.signed, y.features.levels.multiply_by(condition_levels)),
        (y.targets.signed, x.features.levels.multiply_by(condition_levels)),
    ]
    return compute_mixture_ratio(design, signs, pairs)


def compute_rms_correlation(pairs: Iterable[ResidualPair]) -> float:
    """Return the prior-weighted root mean square of the correlations between residuals."""
    total = total_prior = 0.0
    for left, right in pairs:
        correlations = left.values @ right.values.T / left.values.shape[1]
        total += left.priors @ correlations**2 @ right.priors
        total_prior += left.priors.sum() * right.priors.sum()
    return float(np.sqrt(total / total_prior)) if total_prior else 0.0
