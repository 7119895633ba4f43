"""Systems with known directed edges, and the score of a recovered graph."""

import numpy as np
from scipy.signal import lfilter

N_VARIABLES = 5
SYSTEMS = {
    "linear": {},
    "cyclic": {"cyclic": True},
    "nonlinear drift": {"kind": "nonlinear"},
    "delay of six steps": {"delay": 6},
    "volatility": {"kind": "volatility"},
    "interaction": {"kind": "interaction"},
    "observation noise": {"noise_std": 0.3},
    "one long cyclic series": {"cyclic": True, "n_paths": 1, "n_steps": 3000},
    "linear, 20 paths": {"n_paths": 20},
}


def simulate_system(
    seed, kind="linear", cyclic=False, delay=1, noise_std=0.0, n_paths=200, n_steps=30
):
    """Return paths of shape (n_paths, 5, n_steps), and the graph that drives them.

    Each variable keeps 0.8 of its value, and gets noise of variance 1 and its parents' effect.
    """
    rng, d = np.random.default_rng(seed), N_VARIABLES
    while True:
        graph = (rng.random((d, d)) < 0.25) if cyclic else np.triu(rng.random((d, d)) < 0.4)
        np.fill_diagonal(graph, False)
        weights = graph * rng.uniform(0.12, 0.25, (d, d)) * rng.choice([-1, 1], (d, d))
        if graph.any() and np.abs(np.linalg.eigvals(0.8 * np.eye(d) + weights)).max() < 0.98:
            break
    X = rng.standard_normal((n_steps, n_paths, d))
    for t in range(1, n_steps):
        parents = X[t - delay] if t >= delay else np.zeros((n_paths, d))
        if kind == "volatility":
            X[t] *= np.exp(2 * np.tanh(parents) @ weights)
        elif kind == "interaction":
            X[t] += 2 * np.tanh(X[t - 1]) * (np.tanh(parents) @ weights)
        else:
            X[t] += (3 * np.cos(2 * parents) if kind == "nonlinear" else parents) @ weights
        X[t] += 0.8 * X[t - 1]
    X += noise_std * rng.standard_normal(X.shape)
    order = rng.permutation(d)
    return X.transpose(1, 2, 0)[:, order], graph[np.ix_(order, order)]


def simulate_lagged_edge(seed, n_steps=800):
    """Return a recording of three series, and the lag and the effect of the edge from 0 to 1.

    The lag is from 1 to 24. Each series is white noise, an autoregression or a random walk.
    """
    rng = np.random.default_rng(seed)
    lag, effect = int(rng.integers(1, 25)), rng.choice([-1, 1]) * rng.uniform(0.15, 0.6)
    memories = rng.choice([0, 0.5, 0.9, 1]), rng.choice([0, 0.5, 0.9]), rng.choice([0, 0.9, 1])
    noise = rng.standard_normal((3, n_steps + lag))
    x, z = (lfilter([1], [1, -memories[i]], noise[i]) for i in (0, 2))
    y = lfilter([1], [1, -memories[1]], effect * x[:-lag] + noise[1, lag:])
    return np.column_stack([x[lag:], y, z[lag:]]), lag, effect


def compute_f1(truths, results):
    """Return the F1 over all ordered pairs of distinct variables in all graphs."""
    pairs = ~np.eye(len(truths[0]), dtype=bool)
    true, result = np.array(truths, dtype=bool)[:, pairs], np.array(results)[:, pairs]
    return 2 * (true & result).sum() / (true.sum() + result.sum())
