"""Random splits of the pooled paths, and the test statistics under each."""

from typing import NamedTuple

import numpy as np

from ..._parallel import run_tasks
from ..._typing import FloatArray
from .blocks import Blocks
from .grams import Grams, compute_split_statistics

_MIN_BATCH_SPLITS, _MAX_BATCH_SPLITS, _BATCH_ENTRIES = 16, 128, 2**23
#: With fewer entries in the matrix of splits, threads cost more than they save.
_MIN_PARALLEL_ENTRIES = 5e5


class PermutationOptions(NamedTuple):
    """The validated parameters of a permutation test."""

    block_size: int | None  # None is estimated from the data
    n_permutations: int
    seed: int
    #: How many following paths a path overlaps, in each sample.
    purge_distances: tuple[int, int] = (0, 0)

    @property
    def n_splits(self) -> int:
        """The number of splits, the observed one included."""
        return 1 + self.n_permutations


def draw_splits(blocks: Blocks, seed: int, indices: range) -> FloatArray:
    """Return ``[split, block]``, which is 1 for the blocks in X. Index 0 is the observed split."""
    in_x = np.zeros((len(indices), len(blocks.offsets) - 1))
    in_x[:, : blocks.n_x_blocks] = 1.0
    permuted = in_x[1:] if indices[0] == 0 else in_x
    rng = np.random.default_rng([seed, indices[0]])
    if blocks.is_circular:
        for split in permuted:
            split[:] = np.roll(split, rng.integers(len(split)))
    else:
        rng.permuted(permuted, axis=1, out=permuted)
    return in_x


def _compute_batch_statistics(
    grams: Grams, diagonal: FloatArray, blocks: Blocks, seed: int, indices: range
) -> FloatArray:
    in_x = draw_splits(blocks, seed, indices)
    return compute_split_statistics(grams, diagonal, in_x, studentise=not blocks.are_single_paths)


def compute_permutation_statistics(
    grams: Grams, blocks: Blocks, options: PermutationOptions, n_jobs: int | None, verbose: int
) -> FloatArray:
    """Return the statistics of centred Grams, indexed ``[Gram, split]``."""
    if not blocks.are_single_paths:
        grams = grams.average_blocks(blocks.offsets).subtract_mean()
    splits = range(options.n_splits)
    batch_size = int(np.clip(_BATCH_ENTRIES // len(grams), _MIN_BATCH_SPLITS, _MAX_BATCH_SPLITS))
    statistics = run_tasks(
        _compute_batch_statistics,
        [splits[start : start + batch_size] for start in splits[::batch_size]],
        shared=(grams, grams.compute_diagonal(), blocks, options.seed),
        n_jobs=1 if len(grams) * len(splits) < _MIN_PARALLEL_ENTRIES else n_jobs,
        verbose=verbose,
        description="Splits",
    )
    return np.concatenate(statistics).T
