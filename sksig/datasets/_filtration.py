"""Two processes whose distributions are close and whose filtrations are not."""

import numpy as np
from sklearn.utils import check_random_state

from .._limits import check_memory
from .._typing import FloatArray, Seed
from .._validation import check_integer, check_real


def make_filtration_paths(
    n_paths: int = 100, *, n: float = 5e5, jump: float = 0.1, random_state: Seed = None
) -> tuple[FloatArray, FloatArray]:
    """Sample two processes that differ in when their final value becomes known.

    With ``w`` equal to 1 or -1 at random, the first process is ``(0, 0, jump * w)`` and the
    second is ``(0, w / n, jump * w)``. They converge in distribution as ``n`` grows, but the
    second reveals ``w`` one time step earlier. Only an MMD of order 2 or more separates them.

    Parameters
    ----------
    n_paths : int, default=100
        Paths in each sample.
    n : float, default=5e5
        Reciprocal of the second process's first increment, in magnitude.
    jump : float, default=0.1
        Magnitude of the final value.
    random_state : int, RandomState instance or None, default=None
        Seed of the signs.

    Returns
    -------
    X : ndarray of shape (n_paths, 3, 1)
        Paths that reveal ``w`` at the last time step.
    Y : ndarray of shape (n_paths, 3, 1)
        Paths that reveal it earlier, independent of ``X``.

    See Also
    --------
    sksig.mmd_test : Test whether two samples of paths differ.

    Examples
    --------
    >>> from sksig.datasets import make_filtration_paths
    >>> X, Y = make_filtration_paths(50, n=20, jump=1.0, random_state=0)
    >>> abs(X[0, :, 0]).tolist(), abs(Y[0, :, 0]).tolist()
    ([0.0, 0.0, 1.0], [0.0, 0.05, 1.0])
    """
    n_paths = check_integer(n_paths, "n_paths")
    hint, jump = 1 / check_real(n, "n", 1e-300), check_real(jump, "jump")
    check_memory(80 * n_paths, "The simulation", "Lower n_paths.")
    signs = check_random_state(random_state).choice([-1.0, 1.0], (2, n_paths, 1, 1))
    # Adding zero turns -0.0 into 0.0, whose sign bit would otherwise reveal w.
    X, Y = signs * np.array([[0, 0, jump], [0, hint, jump]])[:, None, :, None] + 0.0
    return X, Y


def make_filtration_bags(
    n_bags: int = 100, n_paths: int = 100, *, hint: float = 0.05, random_state: Seed = None
) -> tuple[FloatArray, FloatArray]:
    """Sample bags whose label is the correlation of a small first increment with the end point.

    A path is ``(0, hint * s, w)``, where ``s`` and ``w`` are random signs. Their
    correlation is the bag's label, drawn uniformly from 0 to 1. It is also the mean gain of a
    bet on ``w`` that is placed after the first increment. As ``hint`` shrinks, the bags
    converge in distribution and their labels do not change.

    Parameters
    ----------
    n_bags : int, default=100
        Number of bags.
    n_paths : int, default=100
        Paths in each bag.
    hint : float, default=0.05
        Magnitude of the first increment.
    random_state : int, RandomState instance or None, default=None
        Seed of the labels and the signs.

    Returns
    -------
    bags : ndarray of shape (n_bags, n_paths, 3, 1)
        The bags.
    values : ndarray of shape (n_bags,)
        Their labels.

    See Also
    --------
    sksig.DistributionKernelRidge : Regression on bags of paths.

    Examples
    --------
    >>> from sksig.datasets import make_filtration_bags
    >>> bags, values = make_filtration_bags(20, 50, random_state=0)
    >>> bags.shape, abs(bags[0, 0, :, 0]).tolist()
    ((20, 50, 3, 1), [0.0, 0.05, 1.0])
    """
    shape = (check_integer(n_bags, "n_bags"), check_integer(n_paths, "n_paths"))
    hint = check_real(hint, "hint")
    check_memory(80 * shape[0] * shape[1], "The simulation", "Lower n_bags or n_paths.")
    rng = check_random_state(random_state)
    values, final_values = rng.uniform(size=shape[0]), rng.choice([-1.0, 1.0], shape)
    signs_agree = rng.uniform(-1, 1, shape) < values[:, None]
    first_increments = hint * np.where(signs_agree, final_values, -final_values)
    return np.stack([np.zeros(shape), first_increments, final_values], axis=2)[..., None], values
