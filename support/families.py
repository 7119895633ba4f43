"""Kinds of path, each about one unit in size. A family maps (rng, n_points, n_channels) to one."""

import numpy as np


def brownian(rng, n_points, n_channels):
    return rng.standard_normal((n_points, n_channels)).cumsum(0) / np.sqrt(n_points * n_channels)


def smooth(rng, n_points, n_channels):
    phases = np.outer(np.linspace(0, 1, n_points), rng.uniform(1, 12, n_channels))
    return np.sin(phases + rng.uniform(0, 6, n_channels)) / np.sqrt(2 * n_channels)


def straight(rng, n_points, n_channels):
    direction = rng.standard_normal(n_channels) / np.sqrt(n_channels)
    return np.outer(np.linspace(0, 1, n_points), direction)


def jumping(rng, n_points, n_channels):
    jumps = rng.standard_normal((n_points, n_channels)) * (rng.random((n_points, 1)) < 3 / n_points)
    return jumps.cumsum(0) / np.sqrt(3 * n_channels) + brownian(rng, n_points, n_channels) / 10


def white_noise(rng, n_points, n_channels):
    return rng.standard_normal((n_points, n_channels)) / np.sqrt(9 * n_channels)


def spiral(rng, n_points, n_channels):
    angles = np.arange(n_points)[:, None] * rng.uniform(0.2, 1) + np.arange(n_channels) * np.pi / 2
    return 0.3 * np.sin(angles) / np.sqrt(n_channels)


def drifting(rng, n_points, n_channels):
    return straight(rng, n_points, n_channels) + brownian(rng, n_points, n_channels) / 3


def periodic(rng, n_points, n_channels):
    """Repeats a few points exactly, so that errors repeat too."""
    cycle = white_noise(rng, rng.integers(2, 8), n_channels)
    return np.resize(cycle, (n_points, n_channels))


def zigzag(rng, n_points, n_channels):
    """Periodic about a trend."""
    return straight(rng, n_points, n_channels) + periodic(rng, n_points, n_channels)


FAMILIES = {
    family.__name__: family
    for family in (
        brownian, smooth, straight, jumping, white_noise, spiral, drifting, periodic, zigzag
    )
}  # fmt: skip
