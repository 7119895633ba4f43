"""What the package's randomisation tests share.

Statistics come as *draws*: along the last axis, the observed value and then its values under the
null. Every step treats all draws alike, so the p-value stays exact.
"""

from collections.abc import Iterable

import numpy as np

from .._typing import FloatArray

#: Draws that must reach a value for its p-value to be counted, and not extrapolated.
_N_TAIL = 20


def sum_blocks(rows: FloatArray, n_blocks: int) -> FloatArray:
    """Sum consecutive rows in blocks of nearly equal size, at most one block for each row."""
    n_blocks = min(n_blocks, len(rows))
    return np.add.reduceat(rows, np.arange(n_blocks) * len(rows) // n_blocks)


def draw_sign_flips(n_blocks: int, n_draws: int, rng: np.random.RandomState) -> FloatArray:
    """Return a row of ones and then ``n_draws`` rows of random signs, with one for each block."""
    signs = 1.0 - 2.0 * rng.randint(2, size=(1 + n_draws, n_blocks), dtype=np.int8)
    signs[0] = 1.0
    return signs


def compute_z_scores(draws: FloatArray) -> FloatArray:
    """Give each group's draws mean 0 and variance 1. Draws equal but for rounding become 0."""
    centred = draws - draws.mean(axis=-1, keepdims=True)
    std = np.sqrt(np.mean(centred**2, axis=-1, keepdims=True))
    varies = std > 1e-12 * np.abs(draws).max(axis=-1, keepdims=True)
    return np.divide(centred, std, out=np.zeros_like(centred), where=varies)


def compute_log_mean_exp(
    values: FloatArray, axis: int = 0, weights: FloatArray | None = None
) -> FloatArray:
    """Return ``log(mean(exp(values)))`` along an axis, or the mean under ``weights`` that sum to 1.

    This soft maximum fuses z-scores or log Bayes factors, and loses little power to terms that
    carry no signal.
    """
    values = np.moveaxis(values, axis, -1)
    if weights is None:
        weights = np.full(values.shape[-1], 1 / values.shape[-1])
    else:
        values, weights = values[..., weights > 0], weights[weights > 0]
    maximum = values.max(axis=-1)
    return maximum + np.log((np.exp(values - maximum[..., None]) * weights).sum(axis=-1))


def fuse_draws(draws: FloatArray) -> FloatArray:
    """Fuse draws of shape (groups, draws) by the log-mean-exp of their z-scores."""
    return compute_log_mean_exp(compute_z_scores(draws))


def rank_z_scores(names: Iterable[str], z_scores: Iterable[float]) -> dict[str, float]:
    """Return the z-score of each named feature group, largest first."""
    named = zip(names, map(float, z_scores), strict=True)
    return dict(sorted(named, key=lambda item: -item[1]))


def compute_pvalue(draws: FloatArray) -> float:
    """Return the fraction of draws that reach the observed one, which counts itself."""
    return float(np.mean(draws >= draws[0] - 1e-12 * np.abs(draws).max()))


def compute_ratio_pvalue(draws: FloatArray) -> float:
    """Return the p-value of a likelihood ratio. Past the last few draws, it falls as 1 / value."""
    edge = np.partition(draws, -_N_TAIL)[-_N_TAIL]
    return (
        compute_pvalue(draws) if draws[0] <= edge else float(_N_TAIL / len(draws) * edge / draws[0])
    )
