"""Biased squared MMDs between many bags, in parallel: exact, or through landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy.spatial.distance import cdist

from ..._parallel import count_workers, iterate_tasks, run_tasks, split_into_batches
from ..._paths import Paths
from ..._typing import FloatArray, Seed
from ...kernels._backends import UnsolvableError
from .._config import MMDConfig
from .._samples import count_paths
from .exact import (
    BagBatch,
    EmbeddedBag,
    check_exact_memory,
    combine_mmd_terms,
    compute_cross_terms,
    embed_bag,
)
from .kernel_stack import KernelStack, check_path_lengths, fit_kernel_stack
from .landmarks import LandmarkEmbedding

_EXACT_BATCH_PATHS, _LANDMARK_BATCH_PATHS = 256, 512
#: The conditional weights of new bags that are held at one time.
_MAX_EMBEDDING_BYTES = 1e9
_MIN_TASKS_PER_WORKER = 3


class _TaskOptions(TypedDict):
    n_jobs: int | None
    verbose: int


def _assign_workers[Model: (KernelStack, LandmarkEmbedding)](
    model: Model, n_tasks: int, n_jobs: int | None, verbose: int
) -> tuple[Model, _TaskOptions]:
    """Parallelise over the tasks if there are enough, or else over the tiles inside each task."""
    if n_tasks >= _MIN_TASKS_PER_WORKER * count_workers(n_jobs):
        return model.with_n_jobs(1), _TaskOptions(n_jobs=n_jobs, verbose=verbose)
    return model.with_n_jobs(n_jobs, verbose), _TaskOptions(n_jobs=1, verbose=0)


def _name_bags(start: int, stop: int) -> list[str]:
    return [f"X, bag {index}" for index in range(start, stop)]


def _embed_named_bag(
    stack: KernelStack, bags: Sequence[Paths], names: Sequence[str], index: int
) -> EmbeddedBag:
    try:
        return embed_bag(stack, bags[index])
    except UnsolvableError as error:
        raise error.locate_path([names[index]], [len(bags[index])]) from None


def embed_bags(
    stack: KernelStack,
    bags: Sequence[Paths],
    names: Sequence[str],
    n_jobs: int | None,
    verbose: int,
) -> list[EmbeddedBag]:
    """Embed each bag once. ``names`` identify the bags in error messages."""
    stack, options = _assign_workers(stack, len(bags), n_jobs, verbose)
    shared = (stack, bags, names)
    return run_tasks(
        _embed_named_bag, range(len(bags)), shared=shared, description="Bags", **options
    )


def _compute_task_cross_terms(
    stack: KernelStack, batches: list[BagBatch], columns: list[EmbeddedBag], task: tuple[int, int]
) -> FloatArray:
    batch_index, column = task
    return compute_cross_terms(stack, batches[batch_index], columns[column])


def compute_exact_mmds(
    stack: KernelStack,
    rows: list[EmbeddedBag],
    columns: list[EmbeddedBag],
    n_jobs: int | None,
    verbose: int,
) -> FloatArray:
    """Return the biased squared MMDs between two lists of embedded bags."""
    symmetric = rows is columns
    bag_sizes = np.array([bag.size for bag in rows], dtype=np.float64)
    batch_paths: float = _EXACT_BATCH_PATHS
    if symmetric:
        # Small batches, so that little of the lower triangle is computed.
        batch_paths = min(batch_paths, max(bag_sizes.sum() / 8, 32))
    bounds = split_into_batches(bag_sizes, batch_paths, 1)
    batches = [BagBatch.from_bags(stack, rows[start:stop]) for start, stop in bounds]
    tasks = [
        (batch_index, column)
        for column in range(len(columns))
        for batch_index, (start, _) in enumerate(bounds)
        if not symmetric or start < column
    ]
    stack, options = _assign_workers(stack, len(tasks), n_jobs, verbose)
    results = iterate_tasks(
        _compute_task_cross_terms,
        tasks,
        shared=(stack, batches, columns),
        description="Pairs of bags",
        **options,
    )
    cross_terms = np.zeros((len(rows), len(columns)))
    for result, (batch_index, column) in zip(results, tasks, strict=True):
        cross_terms[slice(*bounds[batch_index]), column] = result

    within_sums = np.add.outer(
        [bag.compute_within_term(unbiased=False) for bag in rows],
        [bag.compute_within_term(unbiased=False) for bag in columns],
    )
    squared_mmds = combine_mmd_terms(within_sums, cross_terms, unbiased=False)
    if symmetric:
        upper = np.triu(squared_mmds, 1)
        return upper + upper.T
    return squared_mmds


@dataclass(frozen=True)
class ExactBags:
    """The training bags' exact embeddings."""

    stack: KernelStack
    bags: list[EmbeddedBag]

    def compute_training_mmds(self, n_jobs: int | None, verbose: int) -> FloatArray:
        return compute_exact_mmds(self.stack, self.bags, self.bags, n_jobs, verbose)

    def compute_mmds(self, bags: Sequence[Paths], n_jobs: int | None, verbose: int) -> FloatArray:
        """Return the squared MMDs from new bags to the training bags."""
        stack = self.stack
        check_exact_memory([max(bags, key=len)], stack.order)
        n_bytes = np.array([8.0 * len(bag) * len(bag.points) * stack.order for bag in bags])
        results = []
        for start, stop in split_into_batches(n_bytes, _MAX_EMBEDDING_BYTES, 1):
            embedded = embed_bags(stack, bags[start:stop], _name_bags(start, stop), n_jobs, verbose)
            results.append(compute_exact_mmds(stack, embedded, self.bags, n_jobs, verbose))
        return np.concatenate(results)


def _compute_batch_means(
    embedding: LandmarkEmbedding, bags: Sequence[Paths], bounds: tuple[int, int]
) -> FloatArray:
    return embedding.compute_mean_features(bags[slice(*bounds)])


def _compute_landmark_means(
    embedding: LandmarkEmbedding, bags: Sequence[Paths], n_jobs: int | None, verbose: int
) -> FloatArray:
    bounds = split_into_batches(count_paths(bags), _LANDMARK_BATCH_PATHS, 1)
    embedding, options = _assign_workers(embedding, len(bounds), n_jobs, verbose)
    means = run_tasks(
        _compute_batch_means, bounds, shared=(embedding, bags), description="Bags", **options
    )
    return np.concatenate(means)


@dataclass(frozen=True)
class LandmarkBags:
    """The training bags' mean Nyström features."""

    embedding: LandmarkEmbedding
    means: FloatArray

    def compute_training_mmds(self, n_jobs: int | None, verbose: int) -> FloatArray:
        return cdist(self.means, self.means, "sqeuclidean")

    def compute_mmds(self, bags: Sequence[Paths], n_jobs: int | None, verbose: int) -> FloatArray:
        """Return the squared MMDs from new bags to the training bags."""
        means = _compute_landmark_means(self.embedding, bags, n_jobs, verbose)
        return cdist(means, self.means, "sqeuclidean")


def fit_exact_stack(config: MMDConfig, bags: Sequence[Paths]) -> KernelStack:
    """Check that exact embeddings of the bags are feasible, and fit the kernels on their paths."""
    check_exact_memory(bags, config.order)
    pooled = Paths.concatenate(bags)
    check_path_lengths(config, pooled)
    return fit_kernel_stack(config, pooled)


def embed_training_bags(
    config: MMDConfig, bags: Sequence[Paths], n_components: int | None, random_state: Seed
) -> ExactBags | LandmarkBags:
    """Fit the kernels on the pooled paths, and embed each bag."""
    n_jobs, verbose = config.n_jobs, config.verbose
    if n_components is None:
        stack = fit_exact_stack(config, bags)
        return ExactBags(stack, embed_bags(stack, bags, _name_bags(0, len(bags)), n_jobs, verbose))
    pooled = Paths.concatenate(bags)
    check_path_lengths(config, pooled)
    stack = fit_kernel_stack(config, pooled, approximate=n_components < len(pooled))
    embedding = LandmarkEmbedding.fit(stack, bags, pooled, n_components, random_state)
    return LandmarkBags(embedding, _compute_landmark_means(embedding, bags, n_jobs, verbose))
