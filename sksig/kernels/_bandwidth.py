"""Learn the scale at which the signature kernel tells paths apart."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist

from .._paths import Paths, resample_paths
from .._paths.subsampling import SAMPLE_SIZE
from .._solver import Solver, StaticKernelSpec, UnsolvableError
from .._stats.subsampling import subsample_indices
from .._typing import FloatArray
from ._path_kernel import PathKernel

#: The median normalised kernel between distinct paths that the learned scale aims for.
TARGET_SIMILARITY = 0.2
_MAX_ROUNDS = 10
#: An accumulated kernel's learned scale gives nodes this median squared distance, and the static
#: kernel this mean, at which levels 2 and 3 of the signature weigh most.
_SQUARED_DISTANCE, _MEAN_COEFFICIENT = 2.0, 6.0
_SAMPLED_NODES = 128


def _compute_similarity_gap(solver: Solver, paths: Paths, target: float) -> float:
    """Compare the median kernel with the target, on a scale nearly linear in the log multiplier."""
    try:
        prepared = solver.prepare_paths(paths.points, paths.offsets)
    except UnsolvableError:
        return np.inf
    if solver.static.kernel == "polynomial" and np.square(paths.points).sum(axis=1).max() > 100:
        return np.inf  # its values would soon dominate the increments
    if len(paths) > SAMPLE_SIZE // 2:
        values = solver.compute_gram(
            prepared.take(prepared.indices[::2]), prepared.take(prepared.indices[1::2])
        ).ravel()
    else:
        values = solver.compute_gram(prepared, prepared, symmetric=True)[
            np.triu_indices(len(paths), 1)
        ]
    # No multiplier separates paths that the kernel cannot tell apart, such as two flat ones.
    distinct = values[values < 1 - 1e-12]
    median = max(np.median(distinct), 1e-3) if len(distinct) else 1 - 1e-12
    return float(np.log(np.log(median) / np.log(target)))


def _search_multiplier(kernel: PathKernel, sample: Paths, target: float) -> float:
    """Find the multiplier that brings the median similarity within ``sample`` to the target.

    Where that is out of reach, as it is for paths of very few steps, the search ends when a larger
    multiplier stops helping.
    """
    solver, to_nodes = kernel.solver, kernel.options.transform_paths
    nodes = to_nodes(sample)
    zero_nodes = to_nodes(replace(sample, points=np.zeros_like(sample.points)))
    increments = np.diff(nodes.points - zero_nodes.points, axis=0)
    increments[nodes.offsets[1:-1] - 1] = 0.0
    with np.errstate(over="ignore"):
        quadratic_variations = np.add.reduceat(
            np.append(np.square(increments).sum(axis=1), 0.0), nodes.offsets[:-1]
        )
        squared_deviations = np.square(sample.points - np.median(sample.points, axis=0)).sum(axis=1)
    floor = 1e-18 * np.median(np.square(np.minimum(np.abs(sample.points), 1e100)))
    typical = [
        np.median(squares[squares > floor])
        for squares in (quadratic_variations, squared_deviations)
        if squares.max() > floor
    ]
    if len(sample) < 2 or not 0 < (extent := max(typical, default=0.0)) < np.inf:
        return 1.0

    backend = "cpu" if solver.backend in ("cpu", "keops") else "auto"
    tol = min(1e-2, (1 - target) / 50)
    solver = replace(solver, static=_reset_gamma(solver), tol=tol, normalize=True, backend=backend)
    solver = replace(solver, batch_invariant=True)  # the scale must be free of rounding noise
    position = -0.5 * np.log(extent)
    below = above = None
    for _ in range(_MAX_ROUNDS):
        scaled = replace(sample, points=sample.points * np.exp(position))
        gap = _compute_similarity_gap(solver, to_nodes(scaled), target)
        if gap > 0:
            above = (position, gap)
        elif above is None and below and gap - below[1] < 0.15 * (position - below[0]):
            break
        else:
            below = (position, gap)
        if below and above:
            fraction = below[1] / (below[1] - above[1])
            position = below[0] + (above[0] - below[0]) * np.clip(fraction or 0.5, 0.02, 0.98)
        else:
            position -= np.sign(gap) * np.clip(abs(gap) / 1.5, 0.05, 0.9)
        if abs(gap) < 0.04:
            return float(np.exp(position))
    return float(np.exp(below[0] if below else position))


def _reset_gamma(solver: Solver) -> StaticKernelSpec:
    # gamma is left out of what is learned, which would otherwise undo any tuning of it.
    return solver.static._replace(gamma=1.0)


def compute_bandwidth_multiplier(nodes: FloatArray) -> float:
    """Return the multiplier that the median heuristic gives to a sample of nodes."""
    squares = pdist(nodes, "sqeuclidean")
    squares = squares[squares > 1e-18]
    return float(np.sqrt(_SQUARED_DISTANCE / np.median(squares))) if len(squares) else 1.0


def fit_static_weight(kernel: PathKernel, sample: Paths) -> PathKernel:
    """Weigh an accumulated kernel's static kernel, so that its mean is the same on any data."""
    nodes, static = kernel.compute_nodes(sample), _reset_gamma(kernel.solver)
    points = nodes.points[subsample_indices(len(nodes.points), _SAMPLED_NODES)]
    if callable(static.kernel):
        values = static.compute_grid(points, points)
    else:
        products = points @ points.T
        squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
        values = static.evaluate_profile(squares if static.bounded else products)
    between = np.abs(values[~np.eye(len(values), dtype=bool)]).sum() / max(
        values.size - len(values), 1
    )
    # Where nodes rarely match, a path's match with itself must not dominate.
    mean = max(between, values.diagonal().mean() / np.median(nodes.lengths))
    return replace(kernel, weight=_MEAN_COEFFICIENT / mean if mean > 1e-100 else 1.0)


def _shrink_until_solvable(kernel: PathKernel, sample: Paths) -> PathKernel:
    """Shrink an unbounded kernel until no prefix of the sample cancels past float64's precision.

    The search sees whole paths at a loose tolerance, and an MMD may need prefixes at a tight one.
    """
    if kernel.solver.static.bounded:
        return kernel
    even = resample_paths(sample, int(sample.lengths.max()), "last")
    strict = replace(kernel.solver, static=_reset_gamma(kernel.solver), tol=1e-8, normalize=False)
    for _ in range(_MAX_ROUNDS):
        try:
            replace(kernel, solver=strict).prepare_paths(even, prefixes=True)
            break
        except UnsolvableError:
            kernel = kernel.multiply_scale(0.7)
    return kernel


def fit_scale(kernel: PathKernel, sample: Paths, similarity: float) -> PathKernel:
    """Multiply a kernel's scale by the one number that suits a sample of paths."""
    standard = kernel.scaler.transform_paths(sample)
    if not kernel.solver.accumulate:
        multiplier = _search_multiplier(kernel, standard, similarity)
        return _shrink_until_solvable(kernel.multiply_scale(multiplier), sample)
    nodes = kernel.options.transform_paths(standard).points
    rows = subsample_indices(len(nodes), _SAMPLED_NODES)
    time_only = kernel.options.transform_paths(replace(standard, points=0 * standard.points)).points
    multiplier = compute_bandwidth_multiplier(nodes[rows] - time_only[rows])
    return fit_static_weight(kernel.multiply_scale(multiplier), sample)
