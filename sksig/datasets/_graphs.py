"""Interacting processes whose causal graph is known."""

import numpy as np
from sklearn.utils import check_random_state

from .._limits import MAX_BODIES, check_memory
from .._typing import BoolArray, FloatArray, Seed
from .._validation import check_flag, check_integer, check_real

_STIFFNESS = 20.0
_TIME_STEP = 0.02


def _draw_edges(n_nodes: int, probability: float, rng: np.random.RandomState) -> BoolArray:
    probability = check_real(probability, "edge_probability", 0, 1, closed=True)
    return np.triu(rng.random_sample((n_nodes, n_nodes)) < probability, 1)


def _check_range(value: float | tuple[float, float], name: str, high: float) -> tuple[float, float]:
    """Read a number, or the bounds of a uniform distribution."""
    bounds = list(value) if isinstance(value, tuple | list | np.ndarray) else [value, value]
    if len(bounds) != 2:
        raise ValueError(f"{name} must be a number or a pair (low, high); got {value!r}.")
    low = check_real(bounds[0], name, 0, high, closed=True)
    return low, check_real(bounds[1], f"The upper end of {name}", low, high, closed=True)


def _draw_positions(n_episodes: int, n_bodies: int, rng: np.random.RandomState) -> FloatArray:
    """Draw initial positions at least 30 apart, by rejection sampling."""
    positions = np.empty((n_episodes, n_bodies, 2))
    for body in range(n_bodies):
        pending = np.arange(n_episodes)
        while len(pending):
            positions[pending, body] = rng.uniform(-60, 60, (len(pending), 2))
            displacements = positions[pending, :body] - positions[pending, body, None]
            pending = pending[(np.linalg.norm(displacements, axis=2) < 30).any(axis=1)]
    return positions


def make_springs(
    n_episodes: int = 100,
    n_bodies: int = 5,
    n_steps: int = 20,
    *,
    rest_length: float | tuple[float, float] = 30.0,
    edge_probability: float = 0.5,
    random_state: Seed = None,
) -> tuple[FloatArray, BoolArray]:
    """Simulate bodies in a box, some pairs of them joined by springs.

    Unit masses move in the plane under springs of stiffness 20, a random force, and a wall at
    each of -75 and 75, in time steps of 0.02. Every episode has the same springs, and new initial
    positions and velocities. This is the experiment in Appendix C.2.1 of [1]_.

    Parameters
    ----------
    n_episodes : int, default=100
        Number of independent episodes.
    n_bodies : int, default=5
        Number of bodies, from 2 to 10.
    n_steps : int, default=20
        Positions recorded in each episode.
    rest_length : float or (float, float), default=30.0
        Rest length of the springs, or the range from which each spring's is drawn. The paper
        states ``(20, 120)``, which is much harder than the 30 in its authors' code.
    edge_probability : float, default=0.5
        Probability that a pair of bodies is joined.
    random_state : int, RandomState instance or None, default=None
        Seed of the springs and the episodes.

    Returns
    -------
    X : ndarray of shape (n_episodes, n_bodies, n_steps, 2)
        The trajectories.
    adjacency : ndarray of bool, of shape (n_bodies, n_bodies)
        Which pairs are joined. It is symmetric.

    See Also
    --------
    make_sde_graph : Diffusions that drive each other along an acyclic graph.
    sksig.KPCSkeleton : Recover the graph from the trajectories.

    References
    ----------
    .. [1] C. Salvi, M. Lemercier, C. Liu, B. Horvath, T. Damoulas and T. Lyons, "Higher Order
       Kernel Mean Embeddings to Capture Filtrations of Stochastic Processes", 2021.

    Examples
    --------
    >>> from sksig.datasets import make_springs
    >>> X, adjacency = make_springs(30, random_state=0)
    >>> X.shape, adjacency.shape
    ((30, 5, 20, 2), (5, 5))
    """
    n_episodes, n_steps = check_integer(n_episodes, "n_episodes"), check_integer(n_steps, "n_steps")
    n_bodies = check_integer(n_bodies, "n_bodies", 2, MAX_BODIES)
    low, high = _check_range(rest_length, "rest_length", 1000)
    n_bytes = 16 * n_episodes * n_bodies * (n_steps + 2 * n_bodies + 8)
    check_memory(n_bytes, "The simulation", "Lower n_episodes or n_steps.")

    rng = check_random_state(random_state)
    edges = _draw_edges(n_bodies, edge_probability, rng)
    first, second = np.nonzero(edges)
    rest_lengths = rng.uniform(low, high, edges.shape)[edges][:, None]
    incidence = np.eye(n_bodies)[second] - np.eye(n_bodies)[first]

    position = _draw_positions(n_episodes, n_bodies, rng)
    velocity = rng.uniform(-200, 200, position.shape)
    random_force, total_velocity = np.zeros_like(position), np.zeros_like(position)
    X = np.empty((n_episodes, n_bodies, n_steps, 2))
    for time_index in range(n_steps):
        X[:, :, time_index] = position
        innovations = rng.uniform(-300, 300, random_force.shape)
        random_force = np.clip(0.9 * random_force + innovations - 0.1 * total_velocity, -1e3, 1e3)
        wall_velocity = 500 / np.clip(position + 75, 2, 20) + 500 / np.clip(position - 75, -20, -2)
        total_velocity = velocity + wall_velocity
        position = position + _TIME_STEP * total_velocity
        displacements = position[:, second] - position[:, first]
        lengths = np.linalg.norm(displacements, axis=2, keepdims=True)
        spring_forces = _STIFFNESS * displacements * (1 - rest_lengths / lengths)
        velocity = total_velocity + _TIME_STEP * (random_force - incidence.T @ spring_forces)
    return X, edges | edges.T


def make_sde_graph(
    n_samples: int = 200,
    n_variables: int = 8,
    n_steps: int = 20,
    *,
    edge_probability: float = 0.3,
    strength: float | tuple[float, float] = (1.0, 2.5),
    nonlinear: bool = False,
    random_state: Seed = None,
) -> tuple[FloatArray, BoolArray]:
    r"""Simulate diffusions that drive each other along a random acyclic graph.

    Euler steps on [0, 1] of

    .. math:: dX^j_t = \Bigl(-\tfrac12 X^j_t + \sum_{i \to j} w_{ij} f(X^i_t)\Bigr) dt + dW^j_t,

    from independent normal initial values with standard deviation 0.3. The whole paths then satisfy
    every conditional independence that the graph implies.

    Parameters
    ----------
    n_samples : int, default=200
        Number of independent samples.
    n_variables : int, default=8
        Number of variables. Their causal order is random.
    n_steps : int, default=20
        Points in each path.
    edge_probability : float, default=0.3
        Probability that a pair of variables is joined.
    strength : float or (float, float), default=(1.0, 2.5)
        Magnitude of the weights, or the range from which each is drawn. Signs are random.
    nonlinear : bool, default=False
        Whether ``f(x)`` is ``sin(3 x)`` instead of ``x``.
    random_state : int, RandomState instance or None, default=None
        Seed of the graph and the samples.

    Returns
    -------
    X : ndarray of shape (n_samples, n_variables, n_steps, 1)
        The paths.
    adjacency : ndarray of bool, of shape (n_variables, n_variables)
        ``adjacency[i, j]`` is True if variable ``i`` drives variable ``j``.

    See Also
    --------
    make_springs : Bodies joined by springs.
    sksig.LocalIndependenceGraph : Recover the graph from the paths.

    Examples
    --------
    >>> from sksig.datasets import make_sde_graph
    >>> X, adjacency = make_sde_graph(50, 4, edge_probability=1.0, random_state=0)
    >>> X.shape, int(adjacency.sum())
    ((50, 4, 20, 1), 6)
    """
    n_samples, n_steps = check_integer(n_samples, "n_samples"), check_integer(n_steps, "n_steps", 2)
    n_variables = check_integer(n_variables, "n_variables")
    low, high = _check_range(strength, "strength", 1000)
    nonlinear = check_flag(nonlinear, "nonlinear")
    n_bytes = 8 * n_variables * (n_samples * (n_steps + 5) + 4 * n_variables)
    check_memory(n_bytes, "The simulation", "Lower n_samples, n_variables or n_steps.")

    rng = check_random_state(random_state)
    order = rng.permutation(n_variables)
    adjacency = _draw_edges(n_variables, edge_probability, rng)[np.ix_(order, order)]
    shape = adjacency.shape
    weights = adjacency * rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)
    dt = 1 / (n_steps - 1)
    X = np.empty((n_samples, n_variables, n_steps))
    X[:, :, 0] = state = 0.3 * rng.standard_normal((n_samples, n_variables))
    for time_index in range(1, n_steps):
        drift = (np.sin(3 * state) if nonlinear else state) @ weights - 0.5 * state
        state = state + dt * drift + np.sqrt(dt) * rng.standard_normal(state.shape)
        X[:, :, time_index] = state
    return X[..., None], adjacency
