"""The public test of time reversibility."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.utils import check_random_state

from .._input import as_paths, check_has_increments, is_flat
from .._limits import MAX_PERMUTATIONS, check_memory
from .._parallel import count_workers, limit_blas_threads
from .._paths import Paths, TimeGrid, mask_paths
from .._paths.overlap import find_overlap
from .._stats.nulls import (
    compute_pvalue,
    compute_z_scores,
    draw_sign_flips,
    fuse_draws,
    rank_z_scores,
)
from .._typing import Collection, FloatArray, Seed
from .._validation import check_integer, check_verbose
from ._input_checks import check_rows_are_series
from ._observations import drop_stale_rows, find_stale_values, trim_series
from ._segments import (
    MIN_SEGMENT_LENGTH,
    compute_asymmetries,
    compute_net_changes,
    split_into_segments,
)
from ._sign_flips import MIN_BLOCKS, compute_group_draws, merge_dependent_blocks

_MAX_BLOCKS = 256
# Masking discards observations, so it is done only if the gaps are irreversible at this level.
_PATTERN_TEST_LEVEL, _PATTERN_DRAWS = 0.05, 199


@dataclass(frozen=True, eq=False)
class ReversibilityTestResult:
    """The outcome of :func:`reversibility_test`.

    Parameters
    ----------
    statistic : float
        The log-mean-exp of the feature groups' z-scores.
    pvalue : float
        The fraction of sign flips, the observed signs included, whose statistic is as large.
        NaN if the test could not be run.
    null_distribution : ndarray of shape (n_permutations,)
        The statistic under each flip.
    views : dict of str to float
        Each feature group's z-score among the sign flips, in descending order.
    n_blocks : int
        The number of blocks that were flipped. The test needs six.
    reason : str or None
        Why the test could not be run, or None if it was.

    See Also
    --------
    reversibility_test : Run the test.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import reversibility_test
    >>> reversibility_test([np.random.default_rng(0).normal(size=320)]).n_blocks
    20
    """

    statistic: float
    pvalue: float
    null_distribution: FloatArray
    views: dict[str, float]
    n_blocks: int
    reason: str | None = None


def _read_segments(X: Collection) -> tuple[Paths, int]:
    """Validate ``X``, and return its segments and the number of blocks that they can form."""
    series = check_has_increments(as_paths([X] if is_flat(X) else X, allow_nan=True))
    check_rows_are_series(X)
    overlap, max_blocks = find_overlap(series), _MAX_BLOCKS
    if overlap.by_timestamps:  # such windows cannot be joined, so a block spans their overlap
        series = series.take(overlap.order)
        max_blocks = min(max_blocks, max(len(series) // (overlap.purge_distance + 1), 1))
    else:
        series = overlap.join_windows(series)
    series = trim_series(series)
    series, is_stale = drop_stale_rows(series, find_stale_values(series))
    series = mask_paths(series, ~is_stale)
    segments = split_into_segments(TimeGrid.fit(series, resamples=False).close_gaps(series))
    if len(segments) < MIN_BLOCKS:
        raise ValueError(
            f"X has {len(segments.points)} distinct time steps, which is too few to test. It "
            f"needs {MIN_BLOCKS} series, or about {MIN_BLOCKS * MIN_SEGMENT_LENGTH} time steps."
        )
    return segments, min(len(segments), max_blocks)


def _flip_blocks(
    segments: Paths,
    n_blocks: int,
    n_draws: int,
    rng: np.random.RandomState,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> tuple[int, dict[str, FloatArray]]:
    """Return the number of nearly independent blocks, and each feature group's draws."""
    asymmetries, group_columns = compute_asymmetries(segments, n_blocks, n_jobs, verbose)
    blocks = merge_dependent_blocks(asymmetries, compute_net_changes(segments, n_blocks))
    signs = draw_sign_flips(len(blocks.asymmetries), n_draws, rng)
    return len(blocks.asymmetries), compute_group_draws(blocks, group_columns, signs)


def _symmetrise_gaps(segments: Paths, n_blocks: int, rng: np.random.RandomState) -> Paths:
    """If the gaps themselves have a direction, give each segment those of its reversal too."""
    pattern = Paths(segments.get_observed().astype(np.float64), segments.offsets)
    _, group_draws = _flip_blocks(pattern, n_blocks, _PATTERN_DRAWS, rng)
    if compute_pvalue(fuse_draws(np.array(list(group_draws.values())))) > _PATTERN_TEST_LEVEL:
        return segments
    return mask_paths(segments, segments.reverse_time().get_observed())


def _create_untested_result(n_blocks: int, n_draws: int) -> ReversibilityTestResult:
    reason = (
        f"X makes only {n_blocks} nearly independent blocks, and the test needs {MIN_BLOCKS}, so "
        "the p-value is NaN. Pass a longer series, or the increments of a smooth one."
    )
    warnings.warn(reason, stacklevel=4)
    return ReversibilityTestResult(0.0, np.nan, np.zeros(n_draws), {}, n_blocks, reason)


@limit_blas_threads()
def reversibility_test(
    X: Collection,
    *,
    n_permutations: int = 999,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> ReversibilityTestResult:
    """Test whether a series, or a set of series, is time-reversible.

    It needs no model and no training. The series are split into blocks, and each feature group
    compares the shapelet features of a block with those of its reversal. Under reversibility each
    difference is symmetric about zero, so sign flips give the null distribution. Read more in
    :ref:`direction`.

    Parameters
    ----------
    X : paths or array-like of shape (n_steps,)
        Series of any channels, in any :ref:`form <data>`. One series of several channels goes in a
        list, as ``[X]``. Copies count once, and overlapping windows are joined. Give disjoint
        windows of one recording in their order in time.
    n_permutations : int, default=999
        Number of random sign patterns.
    random_state : int, RandomState instance or None, default=None
        Seed of the signs.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show a progress bar if positive.

    Returns
    -------
    ReversibilityTestResult
        Has `statistic` and `pvalue`. Its `views` rank the feature groups by their asymmetry.
        Its `reason` says why, if the test could not be run.

    See Also
    --------
    TimeDirectionClassifier : Say which way a series runs.

    Examples
    --------
    A Gaussian autoregression is reversible, and one with heavy-tailed innovations is not.

    >>> from sksig import reversibility_test
    >>> from sksig.datasets import make_arma_series
    >>> for power in 1, 2:
    ...     X = make_arma_series(1, 2000, power=power, random_state=0)
    ...     print(reversibility_test(X, random_state=0).pvalue < 0.05)
    False
    True
    """
    n_draws = check_integer(n_permutations, "n_permutations", 1, MAX_PERMUTATIONS)
    rng, verbose = check_random_state(random_state), check_verbose(verbose)
    count_workers(n_jobs)
    segments, n_blocks = _read_segments(X)
    n_bytes = 32.0 * n_draws * n_blocks
    check_memory(n_bytes, f"Drawing {n_draws:,} sign patterns", "Lower n_permutations.")

    if segments.observed is not None:
        segments = _symmetrise_gaps(segments, n_blocks, rng)
    n_blocks, group_draws = _flip_blocks(segments, n_blocks, n_draws, rng, n_jobs, verbose)
    if n_blocks < MIN_BLOCKS:
        return _create_untested_result(n_blocks, n_draws)

    draws = np.array(list(group_draws.values()))
    fused = fuse_draws(draws)
    return ReversibilityTestResult(
        statistic=float(fused[0]),
        pvalue=compute_pvalue(fused),
        null_distribution=fused[1:],
        views=rank_z_scores(group_draws, compute_z_scores(draws)[:, 0]),
        n_blocks=n_blocks,
    )
