"""Learning tasks whose paths are recorded at other rates, with gaps, or with missing values."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def make_sines(rng, n_paths, rate):
    """Return one second of a noisy sine at 5 or 8 Hz, indexed in seconds, and its class."""
    times, y = np.arange(rate) / rate, np.arange(n_paths) % 2
    phases = 2 * np.pi * (np.outer(5 + 3 * y, times) + rng.random((n_paths, 1)))
    values = np.sin(phases) + 0.3 * rng.normal(size=phases.shape)
    return [pd.Series(path, times) for path in values], y


def make_bars(rng, n_paths, frequency="10min", bars_per_day=39):
    """Return prices on a Thursday, a Friday and a Monday, and their volatility."""
    days = [
        pd.date_range(f"2024-01-{day:02} 09:30", periods=bars_per_day, freq=frequency)
        for day in (4, 5, 8)
    ]
    index, volatility = days[0].append(days[1:]), rng.uniform(1, 3, n_paths)
    prices = rng.normal(0, volatility[:, None], (n_paths, len(index))).cumsum(axis=1)
    return [pd.Series(path, index) for path in prices], volatility


def make_segments(rng, n_paths, gap=2000):
    """Return white noise or an AR(0.5) of equal variance, in two segments, and its class."""
    y, noise = np.arange(n_paths) % 2, rng.normal(size=(n_paths, 100))
    values = np.where(y[:, None], lfilter([0.75**0.5], [1, -0.5], noise), noise)
    return [pd.Series(path, np.r_[:50, 50 + gap : 100 + gap]) for path in values], y


def drop_rows(rng, paths, fraction):
    return [path[rng.random(len(path)) >= fraction] for path in paths]


def hide_values(rng, array, fraction):
    """Replace values by NaN at random."""
    return np.where(rng.random(array.shape) < fraction, np.nan, array)


def interpolate_values(array):
    """Fill the NaN of each path of a 3-D array with pandas. Trailing rows stay padding."""
    paths = [pd.DataFrame(path) for path in array]
    return [
        path.loc[: path.last_valid_index()].interpolate(limit_direction="both").fillna(0).to_numpy()
        for path in paths
    ]
