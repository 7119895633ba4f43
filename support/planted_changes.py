"""Two classes of paths that differ only in one channel, over a known range of steps."""

import numpy as np
from scipy import ndimage, signal

CHANGES = ("level", "volatility", "shape")


def filter_noise(noise, process):
    """Turn innovations ``(n_paths, n_steps, n_channels)`` into paths of the named process."""
    match process:
        case "white noise":
            return noise
        case "random walk":
            return noise.cumsum(axis=1)
        case "AR(0.8)":
            return signal.lfilter([1.0], [1.0, -0.8], noise, axis=1)
        case "smooth":
            return 2 * ndimage.gaussian_filter1d(noise, 1.5, axis=1)
    raise ValueError(f"Unknown process {process!r}.")


def make_planted_change(rng, process, change, shape, channel, start, stop):
    """Return paths and labels. Class 1 has the change in ``channel`` at steps ``start:stop``.

    The innovations have unit variance. A change of level adds 2, or 6 to a process with memory, a
    change of shape adds two cycles of a sine with 1.5 times that amplitude, and a change of
    volatility triples the innovations.
    """
    y, noise = np.arange(shape[0]) % 2, rng.normal(size=shape)
    segment = (y == 1, slice(start, stop), channel)
    if change == "volatility":
        noise[segment] *= 3
    X, size = filter_noise(noise, process), 2 if process == "white noise" else 6
    if change == "level":
        X[segment] += size
    elif change == "shape":
        X[segment] += 1.5 * size * np.sin(4 * np.pi * np.arange(stop - start) / (stop - start))
    return X, y
