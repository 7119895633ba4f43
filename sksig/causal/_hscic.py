"""The Hilbert-Schmidt conditional independence criterion (HSCIC)."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.base import BaseEstimator

from .._limits import check_memory
from .._parallel import limit_blas_threads
from .._paths import Paths, PathScaler
from .._stats.ridge import centre_gram
from .._typing import Collection, FloatArray
from .._validation import check_real
from ..kernels import BaseKernel, check_kernel
from ._input import read_test_variables
from ._tasks import Task
from ._variable_kernel import MEDIAN_SIMILARITY, fit_variable_kernel, has_learned_scale


def _compute_scalar_gram(paths: Paths) -> FloatArray:
    """Return the Gaussian Gram of one-point paths, whose median is ``MEDIAN_SIMILARITY``."""
    points = PathScaler.fit(paths).transform_paths(paths).points
    squares = squareform(pdist(points, "sqeuclidean"))
    median = np.median(squares[squares > 0]) if squares.any() else 1.0
    return MEDIAN_SIMILARITY ** (squares / median)


def _normalise_gram(gram: FloatArray) -> FloatArray:
    """Give the centred Gram a fixed norm, so that one threshold applies to all variables."""
    centred = centre_gram(gram / (np.abs(gram).max() or 1.0))
    norm = np.linalg.norm(centred)
    return 1 + centred * (len(gram) / norm if norm > 1e-12 * len(gram) else 0.0)


def _compute_gram(kernel: BaseKernel, paths: Paths) -> FloatArray:
    if len(paths.points) == len(paths):
        gram = _compute_scalar_gram(paths)
    else:
        fitted, paths = fit_variable_kernel(kernel, paths)
        prepared = fitted.prepare_paths(paths)
        gram = fitted.compute_gram(prepared, prepared, symmetric=True)
    return _normalise_gram(gram) if has_learned_scale(kernel) else gram


def compute_grams(kernel: BaseKernel, variables: list[Paths]) -> list[FloatArray]:
    n_samples = len(variables[0])
    if n_samples < 2:
        raise ValueError("The criterion compares samples, and got 1 sample or one recording.")
    check_memory(
        8.0 * (2 * len(variables) + 8) * n_samples**2,
        f"The criterion on {n_samples:,} samples",
        "Use a subset of them, or p-values.",
    )
    return [_compute_gram(kernel, paths) for paths in variables]


def _check_finite(values: FloatArray) -> FloatArray:
    if not np.isfinite(values).all():
        raise ValueError("The criterion overflows float64. Use a kernel with normalize=True.")
    return values


def _compute_criteria(grams: list[FloatArray], epsilon: float, task: Task) -> FloatArray:
    """Return the criterion of each pair, its second variable extended, from one factorisation."""
    residual_grams = {i: centre_gram(grams[i]) for i in {i for i, _ in task.pairs}}
    condition_gram = np.ones(1)
    if task.conditioning_set:
        with np.errstate(over="ignore"):
            condition_gram = reduce(np.multiply, (grams[k] for k in task.conditioning_set))
        eigenvalues, eigenvectors = np.linalg.eigh(centre_gram(_check_finite(condition_gram)))
        shrinkage = eigenvalues.clip(0) / (eigenvalues.clip(0) + epsilon)
        Q = (eigenvectors * (1 - shrinkage**2)) @ eigenvectors.T
        # The three traces in the formula of hscic are one inner product with Q K Q.
        for gram in residual_grams.values():
            np.matmul(Q @ gram, Q, out=gram)
    with np.errstate(over="ignore", invalid="ignore"):
        traces = [
            np.vdot(residual_grams[i], centre_gram(grams[j] * condition_gram))
            for i, j in task.pairs
        ]
    return _check_finite(np.array(traces)).clip(0) / len(grams[0]) ** 2


def compute_criterion(kernel: BaseKernel, variables: list[Paths], epsilon: float) -> float:
    """Return the criterion between the first two variables, given the rest."""
    grams = compute_grams(kernel, variables)
    task = Task(tuple(range(2, len(grams))), [(0, 1)])
    with limit_blas_threads():
        return float(_compute_criteria(grams, epsilon, task)[0])


@dataclass(frozen=True)
class ThresholdRule:
    """Declares a pair independent if its criterion is below ``threshold``."""

    grams: list[FloatArray]
    epsilon: float
    threshold: float

    @property
    def cutoff(self) -> float:
        return -self.threshold

    def compute_scores(self, task: Task) -> list[float]:
        """Return the negated criteria, averaged over which variable of the pair is extended."""
        both_orders = task._replace(pairs=task.pairs + [(j, i) for i, j in task.pairs])
        criteria = _compute_criteria(self.grams, self.epsilon, both_orders)
        return list(-criteria.reshape(2, -1).mean(axis=0))


def hscic(
    X: Collection,
    y: Collection,
    Z: Collection | None = None,
    *,
    epsilon: float = 10.0,
    path_kernel: BaseEstimator | None = None,
    n_jobs: int | None = None,
) -> float:
    r"""Compute the Hilbert-Schmidt conditional independence criterion of two processes.

    With :math:`m` samples, centred Grams :math:`\tilde K` and
    :math:`A = \tilde K^z (\tilde K^z + \epsilon I)^{-2} \tilde K^z`, it is

    .. math::

        \frac{1}{m^2} \Bigl[\operatorname{tr}(\tilde K^x \tilde K^{yz})
        - 2 \operatorname{tr}(\tilde K^x A \tilde K^{yz})
        + \operatorname{tr}(\tilde K^x A \tilde K^{yz} A)\Bigr],

    where :math:`K^{yz} = K^y \circ K^z` is the Gram of the extended variable ``(y, Z)``.
    Without ``Z`` it is the biased HSIC. For a p-value, use :class:`HSCICTest`.

    If the kernel's ``scale`` is a number, its Grams are used as they are. Under ``"auto"`` each
    is first replaced by :math:`1 + m \tilde K / \lVert \tilde K \rVert_F`, so that the value
    without ``Z`` runs from 0 to 1.

    Parameters
    ----------
    X, y, Z : paths, scalars or variables
        As in :meth:`HSCICTest.fit`, with a row for each sample. The Gram of several conditions
        is the product of theirs.
    epsilon : float, default=10.0
        The ridge. The larger it is, the less of ``Z`` is removed.
    path_kernel : kernel, default=None
        The :ref:`kernel <path-kernel>` on paths. None means ``SignatureKernel()``.
    n_jobs : int, default=None
        Number of threads for the Grams.

    Returns
    -------
    float
        The criterion, which is never negative.

    References
    ----------
    Salvi, Lemercier, Liu, Horvath, Damoulas and Lyons (2021), "Higher Order Kernel Mean
    Embeddings to Capture Filtrations of Stochastic Processes", Appendix A.1.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import hscic
    >>> Z, U, V = np.random.default_rng(0).normal(size=(3, 100, 10)).cumsum(axis=2)
    >>> hscic(Z + U, Z + V, Z) < hscic(Z + U, Z + V) / 2
    True
    """
    epsilon = check_real(epsilon, "epsilon")
    kernel = check_kernel(path_kernel, "path_kernel", n_jobs)
    return compute_criterion(kernel, read_test_variables(X, y, Z), epsilon)
