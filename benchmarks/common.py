"""Path families and timers shared by the benchmarks."""

import time

import numpy as np


def brownian(rng, n_paths, n_steps, n_channels):
    """Brownian paths whose total variance at time 1 is 1."""
    steps = rng.standard_normal((n_paths, n_steps, n_channels)) / np.sqrt(n_steps * n_channels)
    return np.concatenate([np.zeros_like(steps[:, :1]), steps.cumsum(axis=1)], axis=1)


def best_time(function, *args, repeats=3, **kwargs):
    """Return the shortest of several wall-clock times, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        times.append(time.perf_counter() - start)
    return min(times), result
