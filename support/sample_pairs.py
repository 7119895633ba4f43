"""Pairs of samples for the two-sample test. Each case maps a generator to ``(X, Y)``."""

import numpy as np
from scipy.signal import lfilter

from sksig.datasets import make_fractional_brownian_motion

N_PATHS, N_STEPS = 60, 30


def sum_increments(steps):
    """Sum steps of unit variance into paths from zero, whose ends have unit variance."""
    steps = np.atleast_3d(steps) / np.sqrt(steps.shape[1])
    return np.concatenate([np.zeros_like(steps[:, :1]), steps.cumsum(axis=1)], axis=1)


def draw_increments(rng, n_channels=1, n_paths=N_PATHS, n_steps=N_STEPS):
    return rng.standard_normal((n_paths, n_steps, n_channels))


def draw_student(rng, df, shape):
    return rng.standard_t(df, shape) * np.sqrt(1 - 2 / df)


def simulate_garch(rng, n_paths, n_steps, a, b, df=None, burn=300):
    """Stationary GARCH(1, 1) steps of unit variance."""
    shape = (burn + n_steps, n_paths)
    steps = rng.standard_normal(shape) if df is None else draw_student(rng, df, shape)
    variance = np.ones(n_paths)
    for step in steps:
        step *= np.sqrt(variance)
        variance = 1 - a - b + a * step**2 + b * variance
    return steps[burn:].T


def filter_autoregressive(innovations, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], innovations, axis=1)


def draw_coupled_increments(rng, rho, lag, n_channels=2):
    """The second channel follows the first, so many steps later."""
    steps = draw_increments(rng, n_channels, n_steps=N_STEPS + lag)
    steps[:, lag:, 1] = rho * steps[:, :N_STEPS, 0] + np.sqrt(1 - rho**2) * steps[:, lag:, 1]
    return steps[:, lag:]


def make_alternative_case(make_increments):
    def draw_samples(rng):
        Y = sum_increments(make_increments(rng))
        return sum_increments(draw_increments(rng, Y.shape[2], n_steps=Y.shape[1] - 1)), Y

    return draw_samples


def draw_fractional_increments(rng, hurst):
    seed = rng.integers(2**31)
    paths = make_fractional_brownian_motion(N_PATHS, N_STEPS + 1, hurst=hurst, random_state=seed)
    return np.diff(paths, axis=1) * np.sqrt(N_STEPS)


def slice_windows(steps, length, stride):
    """Windows of one history, each from zero."""
    return sum_increments(np.lib.stride_tricks.sliding_window_view(steps, length)[::stride])


def draw_overlapping_windows(rng, stride, n_paths=100):
    return slice_windows(rng.standard_normal(20 + (n_paths - 1) * stride), 20, stride)


def draw_garch_windows(rng, n_paths=100, a=0.08, b=0.9):
    """Disjoint windows of one GARCH history with Student(6) innovations."""
    return slice_windows(simulate_garch(rng, 1, 20 * n_paths, a, b, 6)[0], 20, 20)


def draw_garch_paths(rng, n_paths=100, a=0.08, b=0.9):
    return sum_increments(simulate_garch(rng, n_paths, 20, a, b, 6))


def make_null_case(make):
    return lambda rng: (make(rng), make(rng))


TIME = np.linspace(0, 1, N_STEPS + 1)[:, None]
ROOT = np.sqrt(N_STEPS)
SHAPE = (N_PATHS, N_STEPS, 1)

ALTERNATIVES = {
    name: make_alternative_case(make)
    for name, make in {
        "Volatility x 1.1": lambda r: 1.1 * draw_increments(r),
        "Lag-one correlation -0.15": lambda r: filter_autoregressive(
            draw_increments(r, n_steps=40), -0.15
        )[:, 10:],
        "GARCH(1, 1), 0.15 and 0.8": lambda r: simulate_garch(r, N_PATHS, N_STEPS, 0.15, 0.8),
        "Correlation 0.15": lambda r: draw_coupled_increments(r, 0.15, 0),
        "One channel leads, 0.15": lambda r: draw_coupled_increments(r, 0.15, 1),
        "Student(5) steps": lambda r: draw_student(r, 5, SHAPE),
        "Drift of 0.6": lambda r: draw_increments(r) + 0.6 / ROOT,
        "Half a sine, 0.35 high": lambda r: (
            draw_increments(r) + 0.35 * ROOT * np.diff(np.sin(np.pi * TIME), axis=0)
        ),
        "Variance from 0.7 to 1.3": lambda r: (
            draw_increments(r) * np.sqrt(np.linspace(0.7, 1.3, N_STEPS))[:, None]
        ),
    }.items()
}

# Written before the test was designed, and run only once it was settled.
HELD_OUT = {
    name: make_alternative_case(make)
    for name, make in {
        "Hurst 0.45": lambda r: draw_fractional_increments(r, 0.45),
        "Hurst 0.6, equal step variance": lambda r: (
            draw_fractional_increments(r, 0.6) * N_STEPS**0.1
        ),
        "Skewed steps": lambda r: (r.gamma(16, size=SHAPE) - 16) / 4,
        "Rare jumps": lambda r: (
            draw_increments(r) + 4 * draw_increments(r) * (r.random(SHAPE) < 0.02)
        ),
        "Mean reversion": lambda r: lfilter([1, -1], [1, -0.9], draw_increments(r), axis=1),
        "A drift of random sign": lambda r: (
            draw_increments(r) + r.choice([-1.2, 1.2], (60, 1, 1)) / ROOT
        ),
        "Correlation 0.2 in 2 of 5 channels": lambda r: draw_coupled_increments(r, 0.2, 0, 5),
        "One channel leads by 4 steps, 0.3": lambda r: draw_coupled_increments(r, 0.3, 4),
        "A season of 6 steps": lambda r: draw_increments(r) + 0.25 * np.sin(10 * np.pi * TIME[1:]),
        "Volatility x 1.04, 200 steps": lambda r: 1.04 * draw_increments(r, n_steps=200),
    }.items()
}

INDEPENDENT_NULLS = {
    "Brownian, 60 a side": make_null_case(lambda r: sum_increments(draw_increments(r))),
    "GARCH-t, 15 and 80 paths": lambda r: (draw_garch_paths(r, 15), draw_garch_paths(r, 80)),
    "Ragged, 2 channels, 20 a side": make_null_case(
        lambda r: [sum_increments(draw_increments(r, 2, 1, n))[0] for n in r.integers(5, 30, 20)]
    ),
}

DEPENDENT_NULLS = {
    "Stride 5": make_null_case(lambda r: draw_overlapping_windows(r, 5)),
    "Stride 1": make_null_case(lambda r: draw_overlapping_windows(r, 1)),
    "A GARCH-t history and independent paths": lambda r: (
        draw_garch_windows(r),
        draw_garch_paths(r),
    ),
    "Two GARCH-t histories": make_null_case(draw_garch_windows),
}

MORE_NULLS = {
    "Stride 10, and 500 independent paths": lambda r: (
        draw_overlapping_windows(r, 10),
        sum_increments(draw_increments(r, 1, 500, 20)),
    ),
    "Stride 2, 300 a side": make_null_case(lambda r: draw_overlapping_windows(r, 2, 300)),
    "A GARCH-t history and 500 independent paths": lambda r: (
        draw_garch_windows(r),
        draw_garch_paths(r, 500),
    ),
    "Windows that keep their level": make_null_case(
        lambda r: np.lib.stride_tricks.sliding_window_view(r.normal(size=1010).cumsum(), 20)[::10]
    ),
}

DEPENDENT_ALTERNATIVES = {
    "A GARCH-t history and Brownian motion": lambda r: (
        draw_garch_windows(r),
        sum_increments(draw_increments(r, 1, 100, 20)),
    ),
}
