"""The three terms of the exact MMD. Each bag is embedded once, however many it is compared with.

A predictive path is stored as its weights on its own bag's paths. The inner product of two is then
``weights_x @ G @ weights_y``, with ``G`` the Gram of the order below. So the solver's left operand
is ``weights_x @ G``, and its right operand is ``weights_y``.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from ..._limits import check_memory
from ..._paths import Paths, compute_common_time_grid, compute_offsets, resample_paths
from ..._typing import FloatArray, IntArray
from ...kernels import DualKernel
from ...kernels._nystroem import compute_inverse_sqrt
from ...kernels._protocol import PreparedPaths
from .._conditional_embedding import compute_conditional_weights, create_paths_on_grid
from .kernel_stack import KernelStack

#: How many arrays of the size of one bag's weights exist while it is embedded.
_N_WORK_ARRAYS = 7


class _OrthonormalBasis(NamedTuple):
    """Explicit coordinates on a bag's span, for a kernel that cannot use inner products."""

    from_gram: FloatArray
    from_weights: FloatArray


class PredictivePaths(NamedTuple):
    """A bag's conditional embeddings at one order."""

    weights: FloatArray  # [path, time, predicted path]
    time_grid: FloatArray
    squared_norms: FloatArray  # of each node
    basis: _OrthonormalBasis | None
    prepared: PreparedPaths  # without its points, which depend on the other bag


class _GramOperands(NamedTuple):
    kernel: DualKernel
    left: PreparedPaths
    right: PreparedPaths


class EmbeddedBag(NamedTuple):
    """All that a bag contributes to its MMD with any other."""

    size: int
    prepared: PreparedPaths  # for the base kernel
    predictive: tuple[PredictivePaths, ...]  # from order 2
    gram_sum: float  # of its own Gram at the highest order
    gram_trace: float

    def compute_within_term(self, unbiased: bool) -> float:
        """Return the mean kernel between the bag's own paths."""
        if unbiased:
            return (self.gram_sum - self.gram_trace) / (self.size * (self.size - 1))
        return self.gram_sum / self.size**2


def check_exact_memory(bags: Sequence[Paths], order: int) -> None:
    """Raise if the bags' conditional weights do not fit in memory."""
    if order > 1:
        n_bytes = [8.0 * len(bag) ** 2 * len(compute_common_time_grid(bag)) for bag in bags]
        check_memory(
            (order - 1) * sum(n_bytes) + _N_WORK_ARRAYS * max(n_bytes),
            f"The exact MMD of order {order} on bags of up to {max(map(len, bags)):,} paths",
            "Pass n_components to use landmarks.",
        )


def _create_operand(
    weights: FloatArray, time_grid: FloatArray, transform: FloatArray | None = None
) -> Paths:
    """Return the paths whose points are ``weights @ transform``."""
    if transform is not None:
        points = weights.reshape(-1, len(transform)) @ transform
        weights = points.reshape(*weights.shape[:2], -1)
    return create_paths_on_grid(weights, time_grid)


def _embed_next_order(
    kernel: DualKernel,
    prefix_grams: FloatArray,
    time_grid: FloatArray,
    ridge: float,
    prefixes: bool,
) -> tuple[PredictivePaths, _GramOperands]:
    """Return a bag's predictive paths, and the operands of their Gram."""
    gram, basis = prefix_grams[-1], None
    weights = compute_conditional_weights(prefix_grams, ridge)
    if kernel.needs_coordinates:
        inverse_sqrt = compute_inverse_sqrt(gram, 1e-9)
        basis = _OrthonormalBasis(inverse_sqrt, gram @ inverse_sqrt)
        left = right = _create_operand(weights, time_grid, basis.from_weights)
    else:
        left, right = _create_operand(weights, time_grid, gram), _create_operand(weights, time_grid)
    squared_norms, x, y = kernel.prepare_operands(left, right, prefixes)
    predictive = PredictivePaths(weights, time_grid, squared_norms, basis, kernel.drop_points(x))
    return predictive, _GramOperands(kernel, x, y)


def _embed_all_orders(
    stack: KernelStack, prefix_grams: FloatArray, time_grid: FloatArray
) -> tuple[tuple[PredictivePaths, ...], _GramOperands]:
    """Return a bag's predictive paths at each order, and the operands of the last Gram."""
    all_predictive = []
    for order, kernel in enumerate(map(DualKernel.from_kernel, stack.higher), 2):
        has_next_order = order < stack.order
        predictive, operands = _embed_next_order(
            kernel, prefix_grams, time_grid, stack.ridge, prefixes=has_next_order
        )
        all_predictive.append(predictive)
        if has_next_order:
            prefix_grams = kernel.compute_prefix_grams(
                operands.left, operands.right, symmetric=True
            )
    return tuple(all_predictive), operands


def embed_from_prefix_grams(
    stack: KernelStack, prepared: PreparedPaths, prefix_grams: FloatArray, time_grid: FloatArray
) -> EmbeddedBag:
    """Embed a bag at every order, from the base kernel's Grams of its prefixes."""
    predictive, (kernel, left, right) = _embed_all_orders(stack, prefix_grams, time_grid)
    gram_sum, gram_trace = kernel.compute_sum_and_trace(left, right)
    return EmbeddedBag(prefix_grams.shape[1], prepared, predictive, gram_sum, gram_trace)


def compute_highest_order_gram(
    stack: KernelStack, prefix_grams: FloatArray, time_grid: FloatArray
) -> FloatArray:
    """Return a bag's own Gram at the highest order, from the Grams of its prefixes."""
    _, (kernel, left, right) = _embed_all_orders(stack, prefix_grams, time_grid)
    return kernel.compute_gram(left, right, symmetric=True)


def embed_bag(stack: KernelStack, bag: Paths) -> EmbeddedBag:
    """Compute all that depends on one bag alone."""
    if stack.order == 1:
        prepared = stack.base.prepare_paths(bag)
        gram_sum, gram_trace = stack.base.compute_sum_and_trace(prepared, prepared)
        return EmbeddedBag(len(bag), prepared, (), gram_sum, gram_trace)
    time_grid = compute_common_time_grid(bag)
    prepared = stack.base.prepare_paths(resample_paths(bag, time_grid, "last"), prefixes=True)
    prefix_grams = stack.base.compute_prefix_grams(prepared, prepared, symmetric=True)
    return embed_from_prefix_grams(stack, prepared, prefix_grams, time_grid)


class BagBatch(NamedTuple):
    """Several bags that are compared with another in one call to the solver for each order."""

    bags: Sequence[EmbeddedBag]
    base_prepared: PreparedPaths
    higher_prepared: list[PreparedPaths]

    @classmethod
    def from_bags(cls, stack: KernelStack, bags: Sequence[EmbeddedBag]) -> Self:
        higher_prepared = [
            kernel.concatenate([bag.predictive[index].prepared for bag in bags])
            for index, kernel in enumerate(stack.higher)
        ]
        return cls(bags, stack.base.concatenate([bag.prepared for bag in bags]), higher_prepared)


def _create_left_operand(
    all_predictive: list[PredictivePaths], gram: FloatArray, bag_offsets: IntArray
) -> tuple[Paths, FloatArray]:
    """Return ``weights @ gram`` for several bags as paths, and their nodes' squared norms."""
    points = [
        bag.weights.reshape(-1, stop - start) @ gram[start:stop]
        for bag, (start, stop) in zip(all_predictive, pairwise(bag_offsets), strict=True)
    ]
    lengths = np.repeat([len(bag.time_grid) for bag in all_predictive], np.diff(bag_offsets))
    times = np.concatenate([np.tile(bag.time_grid, len(bag.weights)) for bag in all_predictive])
    paths = Paths(np.concatenate(points), compute_offsets(lengths), times)
    return paths, np.concatenate([bag.squared_norms for bag in all_predictive])


def compute_cross_terms(
    stack: KernelStack, batch: BagBatch, other: EmbeddedBag, base_gram: FloatArray | None = None
) -> FloatArray:
    """Return the mean kernel, at the highest order, between each bag of ``batch`` and ``other``.

    ``base_gram`` is the base kernel's Gram between them, if it is already known.
    """
    bag_sizes = np.array([bag.size for bag in batch.bags])
    bag_offsets = compute_offsets(bag_sizes)
    kernel, x, y = stack.base, batch.base_prepared, other.prepared
    for index, predictive in enumerate(other.predictive):
        gram = base_gram if index == 0 and base_gram is not None else kernel.compute_gram(x, y)
        right_transform = None
        if predictive.basis is not None:
            gram, right_transform = gram @ predictive.basis.from_gram, predictive.basis.from_weights
        batch_predictive = [bag.predictive[index] for bag in batch.bags]
        left, squared_norms = _create_left_operand(batch_predictive, gram, bag_offsets)
        right = _create_operand(predictive.weights, predictive.time_grid, right_transform)
        kernel = DualKernel.from_kernel(stack.higher[index])
        x = kernel.restore_points(batch.higher_prepared[index], left, squared_norms, left=True)
        y = kernel.restore_points(predictive.prepared, right, predictive.squared_norms, left=False)
    sums = np.add.reduceat(kernel.compute_row_sums(x, y), bag_offsets[:-1])
    return sums / bag_sizes / other.size


def combine_mmd_terms(
    within_sums: FloatArray | float, cross_terms: FloatArray, unbiased: bool
) -> FloatArray:
    """Return squared MMDs from the sum of each pair's two within terms, and its cross term."""
    squared_mmds = within_sums - 2 * cross_terms
    if unbiased:
        return squared_mmds
    # A bag and its duplicate differ by rounding error alone.
    return np.where(squared_mmds > 1e-12 * np.abs(within_sums), squared_mmds, 0.0)


def compute_pair_mmd(
    stack: KernelStack,
    x: EmbeddedBag,
    y: EmbeddedBag,
    unbiased: bool,
    base_gram: FloatArray | None = None,
) -> float:
    """Return the squared MMD between two bags."""
    cross_terms = compute_cross_terms(stack, BagBatch.from_bags(stack, [x]), y, base_gram)
    within_sum = x.compute_within_term(unbiased) + y.compute_within_term(unbiased)
    return float(combine_mmd_terms(within_sum, cross_terms, unbiased)[0])
