"""The two-sample permutation test on one kernel."""

import numpy as np

from ..._limits import check_memory
from ..._parallel import count_workers, run_tasks
from ..._paths import Paths, compute_common_time_grid, resample_paths
from ..._stats.nulls import compute_z_scores
from ..._typing import FloatArray
from ...kernels import FittedKernel, SignatureFeatures, SignatureNystroem
from ...kernels._backends import UnsolvableError
from ...kernels._protocol import FeatureKernel, PreparedPaths
from .._config import MMDConfig
from .._permutation import (
    Blocks,
    DenseGram,
    FeatureGrams,
    Grams,
    PermutationOptions,
    choose_blocks,
    compute_permutation_statistics,
    compute_witness,
    draw_splits,
)
from .._result import MMDTestResult, create_untested_result
from .exact import compute_highest_order_gram, compute_pair_mmd, embed_from_prefix_grams
from .kernel_stack import KernelStack, check_path_lengths, fit_kernel_stack

METHOD_NAME = "kernel"


def _check_gram_memory(config: MMDConfig, n_paths: int, n_x: int, n_times: int = 1) -> None:
    max_sample_size = max(n_x, n_paths - n_x)
    n_entries = n_paths**2 + max_sample_size**2
    if config.order > 1:
        embedding_entries = max(n_paths**2, max_sample_size**2 * count_workers(config.n_jobs))
        n_entries = n_times * (n_paths**2 + (config.order + 6) * embedding_entries)
    check_memory(
        8.0 * n_entries,
        f"A test of order {config.order} on {n_paths:,} paths",
        "Use method='features' with path_kernel=None, whose cost is linear, or estimate "
        "squared_mmd with n_components.",
    )


def _prepare_samples(
    kernel: FittedKernel, pooled: Paths, n_x: int, prefixes: bool
) -> PreparedPaths:
    try:
        return kernel.prepare_paths(pooled, prefixes)
    except UnsolvableError as error:
        raise error.locate_path("XY", [n_x, len(pooled) - n_x]) from None


class _FirstOrderStatistic:
    """Every split reuses one Gram of the pooled paths."""

    gram: Grams

    def __init__(self, pooled: Paths, n_x: int, config: MMDConfig) -> None:
        self.config = config
        has_features = isinstance(config.path_kernel, SignatureFeatures | SignatureNystroem)
        if not has_features:
            _check_gram_memory(config, len(pooled), n_x)
        kernel = fit_kernel_stack(config, pooled).base.with_n_jobs(config.n_jobs, config.verbose)
        if has_features and isinstance(kernel, FeatureKernel):
            self.gram = FeatureGrams(kernel.embed_paths(pooled))
        else:
            prepared = _prepare_samples(kernel, pooled, n_x, prefixes=False)
            self.gram = DenseGram(kernel.compute_gram(prepared, prepared, symmetric=True))

    def compute_draws(self, blocks: Blocks, options: PermutationOptions) -> FloatArray:
        """Return the statistic of each split. ``gram`` must have been centred."""
        n_jobs, verbose = self.config.n_jobs, self.config.verbose
        return compute_permutation_statistics(self.gram, blocks, options, n_jobs, verbose)[0]


def _compute_split_mmd(
    stack: KernelStack,
    prefix_grams: FloatArray,
    time_grid: FloatArray,
    blocks: Blocks,
    seed: int,
    split_index: int,
) -> float:
    block_in_x = draw_splits(blocks, seed, range(split_index, split_index + 1))[0]
    in_x = np.repeat(block_in_x, np.diff(blocks.offsets))
    x_indices, y_indices = np.flatnonzero(in_x), np.flatnonzero(1 - in_x)
    x, y = (
        embed_from_prefix_grams(stack, None, prefix_grams[:, indices[:, None], indices], time_grid)
        for indices in (x_indices, y_indices)
    )
    base_gram = prefix_grams[-1][np.ix_(x_indices, y_indices)]
    return compute_pair_mmd(stack, x, y, unbiased=True, base_gram=base_gram)


class _HigherOrderStatistic:
    """Every split refits both samples' conditional embeddings, from the pooled prefix Grams.

    ``gram`` conditions the pooled paths as one bag, and serves only the blocks and the witness.
    """

    def __init__(self, pooled: Paths, n_x: int, config: MMDConfig) -> None:
        self.config = config
        self.time_grid = compute_common_time_grid(pooled)
        _check_gram_memory(config, len(pooled), n_x, len(self.time_grid))
        self.stack = fit_kernel_stack(config, pooled).with_n_jobs(config.n_jobs)
        kernel = self.stack.base.with_n_jobs(config.n_jobs, config.verbose)
        resampled = resample_paths(pooled, self.time_grid, "last")
        prepared = _prepare_samples(kernel, resampled, n_x, prefixes=True)
        self.prefix_grams = kernel.compute_prefix_grams(prepared, prepared, symmetric=True)
        matrix = compute_highest_order_gram(self.stack, self.prefix_grams, self.time_grid)
        self.gram = DenseGram(matrix)

    def compute_draws(self, blocks: Blocks, options: PermutationOptions) -> FloatArray:
        """Return the statistic of each split."""
        serial_stack = self.stack.with_n_jobs(1)
        draws = run_tasks(
            _compute_split_mmd,
            range(options.n_splits),
            shared=(serial_stack, self.prefix_grams, self.time_grid, blocks, options.seed),
            n_jobs=self.config.n_jobs,
            verbose=self.config.verbose,
            description="Splits",
        )
        return np.array(draws)


def run_kernel_test(
    pooled: Paths, n_x: int, config: MMDConfig, options: PermutationOptions
) -> MMDTestResult:
    """Test the first ``n_x`` paths against the rest."""
    check_path_lengths(config, pooled)
    statistic_type = _FirstOrderStatistic if config.order == 1 else _HigherOrderStatistic
    statistic = statistic_type(pooled, n_x, config)
    rounding_error = 1e-12 * statistic.gram.compute_diagonal().mean()
    name, gram = repr(config.path_kernel), statistic.gram.subtract_mean()
    blocks = choose_blocks(
        {name: gram}, n_x, len(pooled) - n_x, options.block_size, options.purge_distances
    )
    if not blocks.testable_groups:
        return create_untested_result(blocks, options.n_permutations, METHOD_NAME)

    draws = statistic.compute_draws(blocks, options)
    # Splits that tie, as they do on discrete data, may differ by rounding error.
    tolerance = 1e-9 * np.abs(draws).max() + (rounding_error if blocks.are_single_paths else 0.0)
    return MMDTestResult(
        statistic=float(draws[0]),
        pvalue=float(np.mean(draws >= draws[0] - tolerance)),
        null_distribution=draws[1:],
        views={name: float(compute_z_scores(draws)[0])},
        witness=compute_witness(gram, n_x),
        block_size=blocks.size,
        method=METHOD_NAME,
    )
