"""Find a depth at which truncated signatures meet ``tol`` and cost less than the PDE.

The error of a pair is at most the product of the norms of its two paths' omitted levels. One PDE
solve gives a path's whole norm, and so the norm of what its truncation omits.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._typing import FloatArray
from .. import cpu
from ..batch import FROM_INCREMENTS, SAFE_VARIATION, Pairs
from ..blocks import GramJob
from ..error_model import FLOAT32_ROUNDING_FRACTION
from ..prepared import PreparedBatch
from ..scheme_selection import select_diagonal_schemes
from .signatures import Increments, compute_signatures, count_terms, estimate_increment_nanoseconds

_MAX_DEPTH = 24
_MAX_ENTRIES = 2**25  # in the signatures of one call
_FIXED_NANOSECONDS = 5e5
_PRODUCT_NANOSECONDS = 0.05  # of a multiply-add in a matrix product
_FLOAT32_COST_RATIO = 0.55
#: The fraction of ``tol`` that is reserved for the error of the PDE's norms.
_NORM_FRACTION = 0.25
_N_TRIAL_PATHS = 3


class Signatures(NamedTuple):
    """The truncated signatures of a batch's selected paths."""

    increments: Increments
    depth: int
    values: FloatArray


class SignaturePair(NamedTuple):
    x: Signatures
    y: Signatures


def _get_increments(prepared: PreparedBatch, accumulate: bool) -> Increments:
    points, weights, _, offsets = prepared.batch
    values = points if accumulate else np.diff(points, axis=0, append=points[-1:])
    paths = prepared.indices
    return Increments(values * weights[:, None], offsets[paths], offsets[paths + 1] - 1)


def _find_max_depth(job: GramJob, operands: list[PreparedBatch]) -> int:
    """Return the largest depth at which signatures are faster than the PDE."""
    node_counts = [prepared.sort_by_cost()[1].astype(np.float64) for prepared in operands]
    cell_cost = max(prepared.estimate_cell_nanoseconds() for prepared in operands)
    budget = node_counts[0].sum() * node_counts[-1].sum() * cell_cost / (1 + job.symmetric)
    if job.x.float32_errors.max() <= FLOAT32_ROUNDING_FRACTION * job.tol:
        budget *= _FLOAT32_COST_RATIO
    nodes, n_channels = np.concatenate(node_counts), job.x.batch.points.shape[1]
    budget -= _FIXED_NANOSECONDS + np.square(nodes).sum() * cell_cost
    n_pairs = len(node_counts[0]) * len(node_counts[-1]) / (1 + job.symmetric)

    for depth in range(1, _MAX_DEPTH + 1):
        n_terms = count_terms(n_channels, depth)
        cost = nodes.sum() * estimate_increment_nanoseconds(n_channels, depth)
        cost += n_pairs * n_terms * _PRODUCT_NANOSECONDS
        if cost > budget or len(nodes) * n_terms > _MAX_ENTRIES:
            return depth - 1
    return _MAX_DEPTH


def _guess_depth(paths: Increments, tol: float) -> int:
    """Return the depth that a straight line or a Brownian path as large as these would need."""
    sums = np.zeros((len(paths.values) + 1, paths.values.shape[1] + 1))
    sums[1:, 0], sums[1:, 1:] = np.square(paths.values).sum(axis=1), paths.values
    sums = sums.cumsum(axis=0)
    totals = sums[paths.stops] - sums[paths.starts]
    squared_chord = np.square(totals[:, 1:]).sum(axis=1).max()
    # A path of a few large increments is smoother than a Brownian one of its quadratic variation.
    variance = np.minimum(totals[:, 0], (paths.stops - paths.starts - 1) / 4).max()
    for level in range(2, _MAX_DEPTH + 2):
        factorial = math.factorial(level)
        if max(squared_chord**level / factorial, variance**level) / factorial <= tol:
            return level - 1
    return _MAX_DEPTH + 1


def _compute_squared_norms(job: GramJob, prepared: PreparedBatch) -> FloatArray:
    paths, batch = prepared.indices, prepared.batch
    scheme_indices = select_diagonal_schemes(prepared.features[paths], _NORM_FRACTION * job.tol)
    pairs = Pairs(paths, paths, scheme_indices, np.full(len(paths), FROM_INCREMENTS))
    return cpu.solve_pairs(job.static, batch, batch, pairs, 1, False).mantissa[:, 0]


def find_signatures(job: GramJob, n_jobs: int | None, extra_depth: int = 0) -> SignaturePair | None:
    """Return signatures whose inner products are the job's unnormalised kernels, if that is faster.

    They have ``extra_depth`` more levels than the values need.
    """
    if job.static.kernel != "linear" or job.static.dual or job.width > 1:
        return None
    operands = [job.x] if job.symmetric else [job.x, job.y]
    max_depth = _find_max_depth(job, operands) - extra_depth
    if max_depth < 1 or max(prepared.variation for prepared in operands) > SAFE_VARIATION:
        return None
    increments = [_get_increments(prepared, job.static.accumulate) for prepared in operands]
    depth = max(_guess_depth(paths, job.tol) for paths in increments)
    if depth >= max_depth:  # the largest of many paths mostly needs a level more than the guess
        return None

    norms = [_compute_squared_norms(job, prepared) for prepared in operands]
    limit = (1 - _NORM_FRACTION) * job.tol
    n_channels = job.x.batch.points.shape[1]

    def measure_tails(signatures: FloatArray, squared_norms: FloatArray) -> FloatArray:
        kept = signatures[:, : count_terms(n_channels, depth)]
        return 1 - np.einsum("ij,ij->i", kept, kept) / squared_norms

    # The depth is found on the paths that are likely to need the most, and then checked on all.
    difficulties = norms
    while depth <= max_depth:
        trials = [np.argsort(difficulty)[-_N_TRIAL_PATHS:] for difficulty in difficulties]
        if all(
            measure_tails(compute_signatures(paths.take(trial), depth, 1), norm[trial]).max()
            <= limit
            for paths, norm, trial in zip(increments, norms, trials, strict=True)
        ):
            values = [
                compute_signatures(paths, depth + extra_depth, n_jobs) for paths in increments
            ]
            difficulties = list(map(measure_tails, values, norms))
            if max(tails.max() for tails in difficulties) <= limit:
                return SignaturePair(
                    *(Signatures(increments[i], depth + extra_depth, values[i]) for i in (0, -1))
                )
        depth += 1
    return None
