"""The statistics of the reversibility test, under sign flips of nearly independent blocks."""

import math
from typing import NamedTuple

import numpy as np

from .._stats.nulls import sum_blocks
from .._stats.scaling import compute_principal_axes
from .._stats.serial_dependence import estimate_dependence_lags
from .._typing import FloatArray

#: Fewer blocks have too few sign patterns to reject at the 5% level.
MIN_BLOCKS = 6
# Merging without need costs little power, so weak evidence of dependence is enough.
_FALSE_POSITIVE_RATE = 0.4
# At most one component of the net changes is regressed out for this many blocks.
_BLOCKS_PER_COMPONENT = 8
# The ridge penalty of the Hotelling statistic, in mean eigenvalues.
_PENALTY = 3.0


class Blocks(NamedTuple):
    """A row for each block. The columns of the first two arrays have unit root mean square."""

    #: With the span of ``net_change_basis`` projected out.
    asymmetries: FloatArray
    net_changes: FloatArray
    net_change_basis: FloatArray


def merge_dependent_blocks(asymmetries: FloatArray, net_changes: FloatArray) -> Blocks:
    """Merge consecutive rows until they are uncorrelated, and regress out their net changes.

    The net changes of consecutive blocks cancel, and those of flipped blocks do not. Left in the
    asymmetries, they would widen the null distribution and reduce the power.
    """
    n_channels = net_changes.shape[1] // 2
    block_size = 1
    while True:
        n_blocks = math.ceil(len(asymmetries) / block_size)
        sums, changes = sum_blocks(asymmetries, n_blocks), sum_blocks(net_changes, n_blocks)
        basis = _compute_principal_basis(changes)
        residuals = _normalise_columns(sums - basis @ (basis.T @ sums))
        groups = residuals, changes[:, :n_channels]
        lags = estimate_dependence_lags(groups, false_positive_rate=_FALSE_POSITIVE_RATE)
        if n_blocks < MIN_BLOCKS or not lags.any():
            return Blocks(residuals, _normalise_columns(changes), basis)
        block_size += math.ceil(block_size / 2)


def compute_group_draws(
    blocks: Blocks, group_columns: dict[str, slice], signs: FloatArray
) -> dict[str, FloatArray]:
    """Return the statistic of each feature group, and of the net change, for each row of signs."""
    # A statistic scales with the squared norm of the signs outside the net changes' span.
    projected_norms = np.square(signs @ blocks.net_change_basis).sum(axis=1)
    residual_norms = np.maximum(signs.shape[1] - projected_norms, 1.0)
    draws = {
        name: _compute_hotelling_statistics(blocks.asymmetries[:, columns], signs) / residual_norms
        for name, columns in group_columns.items()
    }
    draws["net change"] = _compute_hotelling_statistics(blocks.net_changes, signs)
    return draws


def _normalise_columns(rows: FloatArray) -> FloatArray:
    # The offset keeps float32 rounding error from being amplified.
    return rows / (np.sqrt(np.mean(rows**2, axis=0)) + 1e-3)


def _compute_principal_basis(net_changes: FloatArray) -> FloatArray:
    """Return orthonormal columns that span the leading components of ``net_changes``."""
    max_components = len(net_changes) // _BLOCKS_PER_COMPONENT
    normalised = _normalise_columns(net_changes)
    variances, basis = compute_principal_axes(normalised.T, max_components, 1e-12)
    return basis[:, variances * net_changes.shape[1] > 1e-12]


def _compute_hotelling_statistics(rows: FloatArray, signs: FloatArray) -> FloatArray:
    """Return a regularised Hotelling statistic for the mean of ``rows``, for each row of signs."""
    gram = rows @ rows.T
    penalty = _PENALTY * (gram.diagonal().mean() or 1.0)
    hat_matrix = np.linalg.solve(gram + penalty * np.eye(len(gram)), gram)
    return np.sum((signs @ hat_matrix) * signs, axis=1)
