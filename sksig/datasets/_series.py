"""Series that run forward in time, and labels for telling that they do."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import signal
from sklearn.utils import check_random_state

from .._input import as_paths, is_table
from .._input.reading import is_sequence
from .._limits import MAX_LAGS, check_memory
from .._typing import Collection, FloatArray, Seed
from .._validation import check_integer, check_real
from ..direction._rules.noise_distributions import compute_signed_power_std

if TYPE_CHECKING:
    import pandas as pd

# The maximum weight of the initial state in the first value that is returned.
_MAX_TRANSIENT = 1e-6
_MAX_BURN_IN = 1_000_000
_DRAWS_PER_BATCH = 2_000_000
# Iterations that bring the logistic map onto its attractor.
_LOGISTIC_BURN_IN = 100


def _check_coefficients(values: ArrayLike, name: str) -> FloatArray:
    entries = np.atleast_1d(np.asarray(values, dtype=object))
    if entries.ndim > 1 or len(entries) > MAX_LAGS:
        raise ValueError(f"{name} must list at most {MAX_LAGS} numbers; got shape {entries.shape}.")
    return np.array([check_real(entry, f"Each entry of {name}", -1e6, 1e6) for entry in entries])


def _compute_burn_in(ar: FloatArray) -> int:
    spectral_radius = float(np.abs(np.roots([1.0, *-ar])).max(initial=0.1))
    if spectral_radius >= _MAX_TRANSIENT ** (1 / _MAX_BURN_IN):
        raise ValueError(
            f"ar={ar.tolist()} is not stationary, or too nearly so: it has an inverse root of "
            f"modulus {spectral_radius:g}. For a unit root, take the cumulative sum of a "
            "stationary series."
        )
    # The factor of 2 allows for repeated roots.
    return 2 * math.ceil(math.log(_MAX_TRANSIENT) / math.log(spectral_radius)) + len(ar)


def make_arma_series(
    n_series: int = 100,
    n_steps: int = 200,
    *,
    ar: ArrayLike = (0.618,),
    ma: ArrayLike = (),
    power: float = 1.5,
    noise: Callable[[np.random.RandomState, tuple[int, int]], ArrayLike] | None = None,
    random_state: Seed = None,
) -> FloatArray:
    """Simulate stationary ARMA series with non-Gaussian noise.

    The model is ``x[t] = sum_i ar[i] x[t-1-i] + e[t] + sum_j ma[j] e[t-1-j]``. The noise is
    ``sign(Z) |Z|^power`` for a Gaussian ``Z``, scaled to unit variance.

    Parameters
    ----------
    n_series : int, default=100
        Number of series.
    n_steps : int, default=200
        Time steps in each series.
    ar : float or array-like, default=(0.618,)
        Autoregressive coefficients. The default is the AR(1) whose direction shows best.
    ma : float or array-like, default=()
        Moving-average coefficients.
    power : float, default=1.5
        Shape of the noise: bimodal below 1, Gaussian at 1, and heavy-tailed above.
    noise : callable, default=None
        Draws other noise, as ``noise(random_state, shape)``. `power` is then ignored.
    random_state : int, RandomState instance or None, default=None
        Seed of the noise.

    Returns
    -------
    ndarray of shape (n_series, n_steps)
        The series, all running forward.

    See Also
    --------
    make_logistic_series : Series that no linear model fits.
    reverse_half : Turn series into a labelled set.

    Examples
    --------
    >>> from sksig.datasets import make_arma_series
    >>> make_arma_series(3, 50, ar=[0.9, -0.3], ma=[-0.29, 0.5], random_state=0).shape
    (3, 50)
    >>> make_arma_series(noise=lambda rng, shape: rng.standard_t(3, shape)).shape
    (100, 200)
    """
    n_series, n_steps = check_integer(n_series, "n_series"), check_integer(n_steps, "n_steps")
    ar, ma = _check_coefficients(ar, "ar"), _check_coefficients(ma, "ma")
    power = check_real(power, "power", 0, 20)
    if noise is not None and not callable(noise):
        raise ValueError(f"noise must be a function of (random_state, shape); got {noise!r}.")
    n_draws = n_steps + _compute_burn_in(ar) + len(ma)
    check_memory(
        8 * (n_series * n_steps + 4 * n_draws), "The simulation", "Lower n_series or n_steps."
    )
    rng, series = check_random_state(random_state), np.empty((n_series, n_steps))
    batch_size = max(_DRAWS_PER_BATCH // n_draws, 1)
    for start in range(0, n_series, batch_size):
        shape = min(batch_size, n_series - start), n_draws
        if noise is None:
            z = rng.standard_normal(shape)
            innovations = np.sign(z) * np.abs(z) ** power / compute_signed_power_std(power)
        else:
            innovations = np.asarray(noise(rng, shape), dtype=np.float64)
            if innovations.shape != shape or not np.isfinite(innovations).all():
                raise ValueError(f"noise must return finite numbers of shape {shape}.")
        filtered = signal.lfilter([1, *ma], [1, *-ar], innovations)
        series[start : start + batch_size] = filtered[:, -n_steps:]
    return series


def make_logistic_series(
    n_series: int = 100,
    n_steps: int = 100,
    *,
    rate: float = 3.9,
    noise_scale: float = 0.02,
    random_state: Seed = None,
) -> FloatArray:
    """Simulate the logistic map ``x[t] = rate x[t-1] (1 - x[t-1])`` with observation noise.

    Linear models get its direction wrong, and a nonlinear autoregression gets it right.

    Parameters
    ----------
    n_series : int, default=100
        Number of series.
    n_steps : int, default=100
        Time steps in each series.
    rate : float, default=3.9
        The growth rate, from 0 to 4. Most rates above 3.57 are chaotic.
    noise_scale : float, default=0.02
        Standard deviation of the Gaussian observation noise.
    random_state : int, RandomState instance or None, default=None
        Seed of the initial values and the noise.

    Returns
    -------
    ndarray of shape (n_series, n_steps)
        The series, all running forward.

    See Also
    --------
    make_arma_series : Linear series.

    Examples
    --------
    >>> from sksig.datasets import make_logistic_series
    >>> make_logistic_series(3, 50, random_state=0).shape
    (3, 50)
    """
    n_series, n_steps = check_integer(n_series, "n_series"), check_integer(n_steps, "n_steps")
    rate = check_real(rate, "rate", 0, 4, closed=True)
    noise_scale = check_real(noise_scale, "noise_scale", 0, 1e100, closed=True)
    check_memory(8 * n_series * n_steps, "The simulation", "Lower n_series or n_steps.")
    rng = check_random_state(random_state)
    state = rng.uniform(0.05, 0.95, n_series)
    series = rng.normal(0.0, noise_scale, (n_series, n_steps))
    for time_index in range(-_LOGISTIC_BURN_IN, n_steps):
        state = rate * state * (1 - state)
        if time_index >= 0:
            series[:, time_index] += state
    return series


def reverse_half(
    X: Collection, *, random_state: Seed = None
) -> tuple["FloatArray | list[FloatArray] | list[pd.DataFrame]", NDArray[np.str_]]:
    """Reverse a random half of some forward series, and label them all.

    Parameters
    ----------
    X : paths
        Series that run forward, in any :ref:`form <data>`.
    random_state : int, RandomState instance or None, default=None
        Seed of the choice.

    Returns
    -------
    X : ndarray or list
        Copies of the series, in their order. An array keeps its shape. Ragged series come as a
        list of arrays, and unevenly sampled ones as a list of data frames indexed by time.
    y : ndarray of shape (n_series,)
        "backward" for ``n_series // 2`` of them, and "forward" for the rest.

    See Also
    --------
    sksig.TimeDirectionClassifier : Predict these labels.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sksig import TimeDirectionClassifier
    >>> from sksig.datasets import make_arma_series, reverse_half
    >>> X, y = reverse_half(make_arma_series(20, power=2, random_state=0), random_state=0)
    >>> cross_val_score(TimeDirectionClassifier(order=(1, 0)), X, y, cv=2)
    array([1., 1.])
    """
    series = as_paths(X, allow_nan=True)
    n = len(series)
    is_reversed = check_random_state(random_state).permutation(n) < n // 2
    y = np.where(is_reversed, "backward", "forward")
    series = series.reverse_time(is_reversed)
    paths = np.split(series.get_masked_points(), series.offsets[1:-1])
    if series.times is not None:
        import pandas as pd

        time_grids = np.split(series.times, series.offsets[1:-1])
        return [
            pd.DataFrame(x, t, series.channels) for x, t in zip(paths, time_grids, strict=True)
        ], y
    if is_table(X) or (is_sequence(X) and np.ndim(next(iter(X))) == 1):
        paths = [x.ravel() for x in paths]
    if is_sequence(X) or np.ptp(series.lengths):
        return paths, y
    return np.array(paths), y
