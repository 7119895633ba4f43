"""Choose the blocks that a test permutes, from the serial dependence between paths."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._stats.serial_dependence import compute_block_size, estimate_dependence_lags
from ..._typing import BoolArray, IntArray
from .grams import Grams

#: A Bonferroni bound on finding dependence in any group of one sample.
_FALSE_POSITIVE_RATE = 0.05
#: In each sample, for ``block_size="auto"`` and for an explicit size.
_MIN_BLOCKS, _MIN_EXPLICIT_BLOCKS = 5, 4
#: Warnings are attributed to the first caller outside this subpackage.
_SKIPPED_PREFIXES = (str(Path(__file__).parents[1]),)


class Blocks(NamedTuple):
    """A partition of the pooled paths into blocks of consecutive paths."""

    size: int
    offsets: IntArray  # of the blocks of X, and then of Y
    n_x_blocks: int
    testable_groups: list[str]
    #: Whether the paths are shifted circularly, in their order, and not permuted.
    is_circular: bool = False
    #: Why no group can be tested.
    reason: str | None = None

    @property
    def are_single_paths(self) -> bool:
        return len(self.offsets) - 1 == self.offsets[-1]


def _estimate_block_sizes(
    grams: Mapping[str, Grams], n_x: int, purge_distances: Sequence[int]
) -> IntArray:
    """Return the required block sizes, indexed ``[group, sample]``. Independent paths have 1."""
    sizes = np.ones((len(grams), 2), np.int64)
    for sample, rows in enumerate((slice(n_x), slice(n_x, None))):
        groups = [gram.compute_features(rows) for gram in grams.values()]
        lags = estimate_dependence_lags(groups, false_positive_rate=_FALSE_POSITIVE_RATE)
        sizes[:, sample] = [compute_block_size(lag) for lag in lags]
    return np.maximum(sizes, np.add(purge_distances, 1))


def _create_blocks(block_sizes: IntArray, sample_sizes: IntArray, groups: list[str]) -> Blocks:
    n_x, n_y = sample_sizes
    n_x_blocks, n_y_blocks = np.maximum(sample_sizes // block_sizes, 1)
    x_offsets = np.arange(n_x_blocks) * n_x // n_x_blocks
    y_offsets = n_x + np.arange(n_y_blocks + 1) * n_y // n_y_blocks
    offsets = np.concatenate([x_offsets, y_offsets])
    return Blocks(int(block_sizes.max()), offsets, int(n_x_blocks), groups)


def _create_untestable_blocks(block_sizes: IntArray, sample_sizes: IntArray, advice: str) -> Blocks:
    sample = int(np.argmin(np.where(block_sizes > 1, sample_sizes / block_sizes, np.inf)))
    reason = (
        f"The {sample_sizes[sample]} paths of {'XY'[sample]} make too few blocks of "
        f"{block_sizes[sample]} to test, so the p-value is NaN. {advice}"
    )
    warnings.warn(reason, skip_file_prefixes=_SKIPPED_PREFIXES)
    return _create_blocks(block_sizes, sample_sizes, [])._replace(reason=reason)


def _warn_excluded_groups(excluded: list[str], n_groups: int) -> None:
    examples = "; ".join(excluded[:3]) + ("; ..." if len(excluded) > 3 else "")
    warnings.warn(
        f"The serial dependence between paths is too long to test in {len(excluded)} of the "
        f"{n_groups} feature groups, which are left out: {examples}. Windows of a price should "
        "each start from zero. If the paths are independent and only sorted, pass block_size=1.",
        skip_file_prefixes=_SKIPPED_PREFIXES,
    )


def _find_testable_groups(
    required_sizes: IntArray, max_sizes: IntArray, uses_level: BoolArray
) -> BoolArray:
    is_testable = (required_sizes <= max_sizes).all(axis=1)
    # A unit root affects every group that uses the level, though a short series hides it in some.
    if np.sum(uses_level & ~is_testable) > uses_level.sum() / 4:
        is_testable[uses_level] = False
    return is_testable


def _choose_automatic_blocks(
    names: list[str], required_sizes: IntArray, sample_sizes: IntArray, uses_level: BoolArray
) -> Blocks:
    single_paths = _create_blocks(np.ones(2, np.int64), sample_sizes, names)
    if (required_sizes == 1).all():
        return single_paths

    max_sizes = np.maximum(sample_sizes // _MIN_BLOCKS, 1)
    # A much shorter sample can be one block, if the longer shows how such segments vary.
    can_shift = sample_sizes.sum() >= _MIN_BLOCKS * sample_sizes.min()
    shiftable_size = int(np.minimum(required_sizes, max_sizes)[:, sample_sizes.argmax()].max())
    is_testable = _find_testable_groups(
        required_sizes, np.maximum(max_sizes, can_shift * shiftable_size), uses_level
    )
    if is_testable.mean() < 0.5:
        return _create_untestable_blocks(
            required_sizes.max(axis=0),
            sample_sizes,
            "Consecutive paths are dependent, as overlapping windows of one series are, and a "
            "longer series is needed. If they are independent and only sorted, pass block_size=1.",
        )

    groups = [name for name, testable in zip(names, is_testable, strict=True) if testable]
    if len(groups) < 0.9 * len(names):  # a few are excluded by chance, at little cost in power
        _warn_excluded_groups([name for name in names if name not in groups], len(names))
    # Weak long-range dependence may go undetected, so blocks are at least as long as they are many.
    block_size = max(int(required_sizes[is_testable].max()), math.isqrt(sample_sizes.min()))
    if can_shift and shiftable_size > 1 and block_size > max_sizes.min():
        size = int(sample_sizes.min())
        return single_paths._replace(size=size, testable_groups=groups, is_circular=True)
    return _create_blocks(np.minimum(max_sizes, block_size), sample_sizes, groups)


def choose_blocks(
    grams: Mapping[str, Grams],
    n_x: int,
    n_y: int,
    block_size: int | None,
    purge_distances: Sequence[int] = (0, 0),
    level_groups: Sequence[str] = (),
) -> Blocks:
    """Partition samples of ``n_x`` and ``n_y`` paths. If None, ``block_size`` is estimated.

    ``grams`` has a Gram for each feature group. The ``level_groups`` depend on a path's level, and
    not only on its increments. In each sample, a path overlaps its next ``purge_distances`` paths.
    """
    names, sample_sizes = list(grams), np.array([n_x, n_y])
    if block_size is None:
        required_sizes = _estimate_block_sizes(grams, n_x, purge_distances)
        uses_level = np.isin(names, level_groups)
        return _choose_automatic_blocks(names, required_sizes, sample_sizes, uses_level)
    block_sizes = np.full(2, block_size)
    if block_size > 1 and sample_sizes.min() < _MIN_EXPLICIT_BLOCKS * block_size:
        advice = "Lower block_size, or pass more paths."
        return _create_untestable_blocks(block_sizes, sample_sizes, advice)
    return _create_blocks(block_sizes, sample_sizes, names)
