"""Samples with the defects of recorded data. Each case maps a generator to a test's arguments."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from sksig import sliding_windows

BURN_IN = 1000


def simulate_autoregression(rng, step_count, coefficient, channel_count=1):
    """Return a stationary Gaussian AR(1) series of unit variance, as (steps, channels)."""
    noise = rng.normal(size=(BURN_IN + step_count, channel_count))
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], noise, axis=0)[BURN_IN:]


def simulate_stochastic_volatility(rng, step_count, coefficient=0.98, channel_count=1):
    log_variances = simulate_autoregression(rng, step_count, coefficient, channel_count)
    return np.exp(log_variances / 2) * rng.normal(size=log_variances.shape)


def simulate_paths(rng, path_count, step_count=30, coefficient=0.5, channel_count=1):
    """Return independent stationary AR(1) paths."""
    series = simulate_autoregression(rng, step_count, coefficient, path_count * channel_count)
    return series.reshape(step_count, path_count, channel_count).swapaxes(0, 1)


def simulate_walks(rng, path_count, step_count=30, channel_count=1):
    return rng.normal(size=(path_count, step_count, channel_count)).cumsum(axis=1)


def repeat_paths(rng, paths, copy_count=2):
    return rng.permutation(np.repeat(paths, copy_count, axis=0))


def split_windows(series, length, y_count, stride=None):
    """Return the earlier windows of a series, and the last ``y_count``."""
    windows = sliding_windows(series, length, stride=stride)
    return windows[:-y_count], windows[-y_count:]


def add_fault(paths, rows, scale=1.0, offset=0.0):
    paths = paths.copy()
    paths[rows] = scale * paths[rows] + offset
    return paths


def remove_values(rng, values, fraction=0.3):
    return np.where(rng.random(values.shape) < fraction, np.nan, values)


def remove_runs(rng, paths, length=8):
    """Remove one run of consecutive time steps from each path."""
    starts = rng.integers(paths.shape[1] - length, size=(len(paths), 1, 1))
    elapsed = np.arange(paths.shape[1])[:, None] - starts
    return np.where((elapsed >= 0) & (elapsed < length), np.nan, paths)


def add_channel(paths, values):
    return np.concatenate([paths, np.broadcast_to(values, (*paths.shape[:2], 1))], axis=2)


def fill_weekends(series):
    dates = pd.bdate_range("2015-01-05", periods=len(series))
    return pd.DataFrame(series, dates).asfreq("D").ffill().to_numpy()


def add_season(rng, series, period, amplitude=1.5):
    phases = 2 * np.pi * (np.arange(len(series)) / period + rng.random())
    return series + amplitude * np.sin(phases)[:, None]


def draw_twice(simulate):
    return lambda rng: (simulate(rng), simulate(rng))


def draw_in_both_precisions(simulate):
    return lambda rng: (simulate(rng).astype(np.float32), simulate(rng))


TIME = np.linspace(0, 1, 30)[:, None]

TWO_SAMPLE_NULLS = {
    "Every path twice": draw_twice(lambda r: repeat_paths(r, simulate_walks(r, 30))),
    "200 windows and 5 later, AR(0.5)": lambda r: split_windows(
        simulate_autoregression(r, 205 * 32, 0.5, 2), 32, 5
    ),
    "200 windows and 5 later, AR(0.99)": lambda r: split_windows(
        simulate_autoregression(r, 205 * 32, 0.99, 2), 32, 5
    ),
    "200 windows and 5 later, stochastic volatility": lambda r: split_windows(
        simulate_stochastic_volatility(r, 205 * 32, 0.98, 2), 32, 5
    ),
    "float32 and float64, a time channel": draw_in_both_precisions(
        lambda r: add_channel(simulate_walks(r, 40), TIME)
    ),
    "float32 and float64, a constant": draw_in_both_precisions(
        lambda r: add_channel(simulate_walks(r, 40), 0.1)
    ),
    "30% missing in both": draw_twice(lambda r: remove_values(r, simulate_walks(r, 40, 30, 2))),
    "30% missing in one": lambda r: (
        remove_values(r, simulate_walks(r, 40)),
        simulate_walks(r, 40),
    ),
}

TWO_SAMPLE_ALTERNATIVES = {
    "Last 20 of 100 stuck at zero": lambda r: (
        simulate_paths(r, 100),
        add_fault(simulate_paths(r, 100), slice(80, None), scale=0),
    ),
    "Last 20 of 100 offset by 10": lambda r: (
        simulate_paths(r, 100),
        add_fault(simulate_paths(r, 100), slice(80, None), offset=10),
    ),
    "200 windows and 5 later, twice as volatile": lambda r: (
        sliding_windows(simulate_autoregression(r, 200 * 32, 0.99, 2), 32),
        sliding_windows(2 * simulate_autoregression(r, 5 * 32, 0.99, 2), 32),
    ),
    "30% missing in one, volatility x 1.25": lambda r: (
        remove_values(r, simulate_walks(r, 40)),
        1.25 * simulate_walks(r, 40),
    ),
}

# The held-out cases were written before the methods, and not used for tuning.
HELD_OUT_TWO_SAMPLE_NULLS = {
    "Bootstrap resamples": draw_twice(lambda r: r.choice(simulate_paths(r, 60), 60)),
    "Counts, three copies in one sample": lambda r: (
        repeat_paths(r, r.poisson(3, (25, 20)), 3),
        r.poisson(3, (50, 20)),
    ),
    "Shuffled windows at stride 5": draw_twice(
        lambda r: r.permutation(sliding_windows(simulate_autoregression(r, 515, 0.5), 20, stride=5))
    ),
    "150 windows and 12 later, AR(0.97)": lambda r: split_windows(
        simulate_autoregression(r, 162 * 20, 0.97), 20, 12
    ),
    "3 windows and 300 earlier, stochastic volatility": lambda r: split_windows(
        simulate_stochastic_volatility(r, 303 * 16, 0.99), 16, 3
    )[::-1],
    "Windows of a season of 168 steps": lambda r: split_windows(
        add_season(r, simulate_autoregression(r, 160 * 24, 0.5), 168), 24, 60
    ),
    "Windows of returns with filled weekends": draw_twice(
        lambda r: sliding_windows(np.diff(fill_weekends(simulate_walks(r, 1, 900)[0]), axis=0), 20)
    ),
    "Runs missing in one, 10% in the other": lambda r: (
        remove_runs(r, simulate_paths(r, 30, channel_count=2)),
        remove_values(r, simulate_paths(r, 70, channel_count=2), 0.1),
    ),
    "float32 and float64, rounded values": draw_in_both_precisions(
        lambda r: add_channel(simulate_paths(r, 40).round(1), 1990 + TIME / 3)
    ),
}

HELD_OUT_TWO_SAMPLE_ALTERNATIVES = {
    "Middle 15 of 80 stuck, two channels": lambda r: (
        simulate_paths(r, 80, channel_count=2),
        add_fault(simulate_paths(r, 80, channel_count=2), slice(30, 45), scale=0, offset=0.3),
    ),
    "First 30 of 100 walks five times as volatile": lambda r: (
        add_fault(simulate_walks(r, 100), slice(30), scale=5),
        simulate_walks(r, 100),
    ),
    "Last 50 of 150 offset by 3": lambda r: (
        simulate_paths(r, 60),
        add_fault(simulate_paths(r, 150), slice(100, None), offset=3),
    ),
}

REVERSIBLE_NULLS = {
    "Every path twice": lambda r: repeat_paths(r, simulate_paths(r, 40)),
    "Half-overlapping windows": lambda r: sliding_windows(
        simulate_autoregression(r, 2000, 0.7), 40, stride=20
    ),
    "30% missing": lambda r: [remove_values(r, simulate_autoregression(r, 1000, 0.7))],
    "30% missing, many paths": lambda r: remove_values(r, simulate_paths(r, 60, channel_count=2)),
    "Prices with filled weekends": lambda r: [fill_weekends(simulate_walks(r, 1, 700)[0])],
}

HELD_OUT_REVERSIBLE_NULLS = {
    "Bootstrap resample": lambda r: r.choice(simulate_paths(r, 50, 60), 50),
    "Shuffled windows at stride 3": lambda r: r.permutation(
        sliding_windows(simulate_autoregression(r, 600, 0.9, 2), 50, stride=3)
    ),
    "Windows that overlap by a quarter": lambda r: sliding_windows(
        simulate_stochastic_volatility(r, 1500), 32, stride=24
    ),
    "A season of 12 steps": lambda r: [add_season(r, simulate_autoregression(r, 600, 0.5), 12)],
    "Two channels, one filled for 5 steps": lambda r: [
        np.column_stack(
            [series := simulate_autoregression(r, 1000, 0.9), np.repeat(series[::5], 5)]
        )
    ],
    "Runs missing": lambda r: remove_runs(r, simulate_paths(r, 60, 40, 0.9)),
}
