"""Three estimators of the squared MMD between two samples."""

import numpy as np

from ..._parallel import limit_blas_threads
from ..._paths import Paths, PathScaler, compute_sort_keys
from ..._typing import Seed
from .._config import MMDConfig
from .exact import compute_pair_mmd
from .pairwise import compute_exact_mmds, embed_bags, embed_training_bags, fit_exact_stack

_SEED_LENGTH = 256


def estimate_exact_mmd(config: MMDConfig, x: Paths, y: Paths, unbiased: bool) -> float:
    """Return the estimate of Salvi et al., which conditions each sample as one bag."""
    stack = fit_exact_stack(config, [x, y]).with_n_jobs(config.n_jobs, config.verbose)
    embedded_x, embedded_y = embed_bags(stack, [x, y], ["X", "Y"], config.n_jobs, config.verbose)
    with limit_blas_threads():
        return compute_pair_mmd(stack, embedded_x, embedded_y, unbiased)


def estimate_landmark_mmd(
    config: MMDConfig, x: Paths, y: Paths, n_components: int, random_state: Seed
) -> float:
    """Return the Nyström approximation of the biased estimate."""
    embeddings = embed_training_bags(config, [x, y], n_components, random_state)
    return float(embeddings.compute_training_mmds(config.n_jobs, config.verbose)[0, 1])


def _split_into_groups(paths: Paths, group_size: int, scaler: PathScaler) -> list[Paths]:
    """Split paths by a permutation that is seeded from their values, and not from their order."""
    standardised = scaler.transform_paths(paths)
    indices = np.argsort(compute_sort_keys(standardised), kind="stable")
    squared_norms = np.add.reduceat(np.square(standardised.points).sum(axis=1), paths.offsets[:-1])
    seed = np.argsort(squared_norms[indices], kind="stable")[:_SEED_LENGTH]
    indices = np.random.default_rng(seed).permutation(indices)
    n_groups = len(indices) // group_size
    return [paths.take(group) for group in np.split(indices[: n_groups * group_size], n_groups)]


def estimate_grouped_mmd(config: MMDConfig, x: Paths, y: Paths) -> float:
    """Return the mean MMD between groups of different samples, minus that within one sample.

    All groups have one size, so the bias of their conditional embeddings cancels.
    """
    stack = fit_exact_stack(config, [x, y])
    scaler, group_size = PathScaler.fit(Paths.concatenate([x, y])), min(len(x), len(y)) // 2
    x_groups, y_groups = (_split_into_groups(sample, group_size, scaler) for sample in (x, y))
    n_x, n_y = len(x_groups), len(y_groups)
    names = ["X"] * n_x + ["Y"] * n_y
    groups = embed_bags(stack, x_groups + y_groups, names, config.n_jobs, config.verbose)
    squared_mmds = compute_exact_mmds(stack, groups, groups, config.n_jobs, config.verbose)
    within_x = squared_mmds[:n_x, :n_x].sum() / (n_x * (n_x - 1))
    within_y = squared_mmds[n_x:, n_x:].sum() / (n_y * (n_y - 1))
    return float(squared_mmds[:n_x, n_x:].mean() - (within_x + within_y) / 2)
