"""Sensor faults, each injected into one random channel of every path."""

import numpy as np

FAULTS = ("spike", "stuck", "amplified", "offset", "inverted")


def inject_fault(X, fault, rng):
    """Return a faulty copy of ``(n_paths, n_steps, n_channels)``. Sizes are in channel stds.

    A spike adds 5 to one step, an offset adds 2 to all, and amplifying doubles the deviations from
    the channel's mean, which inverting negates. A stuck channel holds its first value.
    """
    X, means, stds = X.copy(), np.nanmean(X, axis=(0, 1)), np.nanstd(X, axis=(0, 1))
    for path in X:
        channel, sign = rng.integers(X.shape[2]), rng.choice([-1, 1])
        values, mean, std = path[:, channel], means[channel], stds[channel]
        observed = np.flatnonzero(~np.isnan(values))
        match fault:
            case "spike":
                values[rng.choice(observed)] += 5 * sign * std
            case "stuck":
                values[observed] = values[observed[0]]
            case "amplified":
                values += values - mean
            case "offset":
                values += 2 * sign * std
            case "inverted":
                values[:] = 2 * mean - values
    return X
