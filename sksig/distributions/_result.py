"""The result of the two-sample test."""

from dataclasses import dataclass, field

import numpy as np

from .._typing import FloatArray
from ._permutation import Blocks


@dataclass(frozen=True)
class MMDTestResult:
    """The outcome of :func:`mmd_test`.

    Attributes
    ----------
    statistic : float
        With the features method, the log-mean-exp of the feature groups' z-scores. With the kernel
        method, the unbiased squared MMD, which at order 1 is studentised if `block_size` exceeds 1.
    pvalue : float
        The fraction of splits, the observed one included, whose statistic is at least as large.
        NaN if the test could not be run.
    null_distribution : ndarray of shape (n_permutations,)
        The statistic of each random split.
    views : dict of str to float
        The z-score of each feature group, largest first: how many standard deviations its statistic
        lies above its mean over the splits. With many groups, one often reaches 4 by chance. A
        group is omitted if it is constant, or too serially dependent to test. With the kernel
        method, the only key is the kernel's repr.
    witness : ndarray of shape (len(X) + len(Y),)
        A score for each path of `X` and then of `Y`. It is positive for a path that is more
        typical of `X`, and negative for one more typical of `Y`.
    block_size : int
        How many consecutive paths were permuted together. With 1, the test is exact. It is the
        size of the shorter sample if that was shifted along the longer one.
    method : {"features", "kernel"}
        The algorithm that was used.
    reason : str or None
        Why the test could not be run, or None if it was.
    """

    statistic: float
    pvalue: float
    null_distribution: FloatArray = field(repr=False)
    views: dict[str, float] = field(repr=False)
    witness: FloatArray = field(repr=False)
    block_size: int
    method: str
    reason: str | None = None


def create_untested_result(blocks: Blocks, n_permutations: int, method: str) -> MMDTestResult:
    """Return the result for too few blocks, or for equal paths, which have no feature groups."""
    return MMDTestResult(
        statistic=0.0,
        pvalue=np.nan if blocks.reason else 1.0,
        null_distribution=np.zeros(n_permutations),
        views={},
        witness=np.zeros(blocks.offsets[-1]),
        block_size=blocks.size,
        method=method,
        reason=blocks.reason,
    )
