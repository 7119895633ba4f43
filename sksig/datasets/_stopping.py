"""Optimal stopping of fractional Brownian motion."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils import check_random_state

from .._limits import MAX_STOPPING_DATES, check_memory
from .._typing import FloatArray, Seed
from .._validation import check_flag, check_integer, check_real
from ._fractional import compute_noise_autocovariance, make_fractional_brownian_motion


def estimate_stopping_value(hurst: float, innovations: FloatArray) -> float:
    """Estimate sup E[B_tau] over dates 0, 1/n, ..., 1, from normals of shape (n, n_simulations).

    The first 50% of the simulations fit the stopping rule, and the rest evaluate it.
    """
    n_dates, n_simulations = innovations.shape
    n_train = n_simulations // 2
    covariance = linalg.toeplitz(compute_noise_autocovariance(n_dates - 1, hurst))
    loadings = linalg.cholesky(covariance + 1e-12 * np.eye(n_dates), lower=True)
    # The martingale part of B adds noise and no value, so only its drift is collected.
    gain = np.zeros(n_simulations)
    for date in range(n_dates - 1, 0, -1):
        future_loadings = loadings[date:, :date]
        # The history matters through its forecasts: of the next 1, 2 and all increments.
        forecasts = (
            np.array(
                [future_loadings[0], future_loadings[:2].sum(axis=0), future_loadings.sum(axis=0)]
            )
            @ innovations[:date]
        )
        # The next innovation has mean zero, so it is an unbiased control variate for the gain.
        basis = np.vstack([innovations[date], np.ones(n_simulations), forecasts, np.abs(forecasts)])
        training_basis = basis[:, :n_train]
        coef = np.linalg.lstsq(
            training_basis @ training_basis.T, training_basis @ gain[:n_train], rcond=1e-12
        )[0]
        continues = forecasts[0] + coef[1:] @ basis[1:] > 0
        gain = np.where(continues, forecasts[0] + gain - coef[0] * innovations[date], 0.0)
    gain -= np.mean(gain[:n_train] * innovations[0, :n_train]) * innovations[0]
    return max(float(gain[n_train:].mean()), 0.0) / n_dates**hurst


def make_optimal_stopping_bags(
    n_bags: int = 24,
    n_paths: int = 500,
    n_steps: int = 10,
    *,
    hurst: ArrayLike | None = None,
    n_dates: int = 20,
    n_simulations: int = 20_000,
    return_hurst: bool = False,
    random_state: Seed = None,
) -> tuple[FloatArray, ...]:
    """Sample bags of fractional Brownian paths, labelled with their optimal stopping value.

    The value is the largest ``E[B_tau]`` over stopping times with values in
    ``0, 1 / n_dates, ..., 1``. It is zero for Brownian motion, and grows as the past says more
    about the future. Least-squares Monte Carlo on the whole history fits a stopping rule, and
    independent paths evaluate it. The defaults follow the data of [1]_, whose bags hold only the
    first 10 of the 21 points.

    Parameters
    ----------
    n_bags : int, default=24
        Number of bags. Ignored if ``hurst`` is given.
    n_paths : int, default=500
        Paths in each bag.
    n_steps : int, default=10
        Points in each path, at times ``0, 1 / n_dates, ...``. At most ``n_dates + 1``.
    hurst : array-like of shape (n_bags,), default=None
        Hurst exponent of each bag, in (0, 1). None spaces them evenly from 0.16 to 0.85.
    n_dates : int, default=20
        Dates after time 0 at which the process can be stopped.
    n_simulations : int, default=20_000
        Paths behind each label. All labels share their random numbers, so they vary smoothly
        with the Hurst exponent.
    return_hurst : bool, default=False
        Whether to return the Hurst exponents too.
    random_state : int, RandomState instance or None, default=None
        Seed of the bags and labels.

    Returns
    -------
    bags : ndarray of shape (n_bags, n_paths, n_steps, 1)
        The bags.
    values : ndarray of shape (n_bags,)
        Their optimal stopping values.
    hurst : ndarray of shape (n_bags,)
        Their Hurst exponents, if ``return_hurst`` is set.

    See Also
    --------
    sksig.DistributionKernelRidge : Regression on bags of paths.

    References
    ----------
    .. [1] C. Salvi, M. Lemercier, C. Liu, B. Horvath, T. Damoulas and T. Lyons, "Higher Order
       Kernel Mean Embeddings to Capture Filtrations of Stochastic Processes", 2021.

    Examples
    --------
    >>> from sksig.datasets import make_optimal_stopping_bags
    >>> bags, values = make_optimal_stopping_bags(hurst=[0.15, 0.5, 0.85], random_state=0)
    >>> bags.shape, values.round(1).tolist()
    ((3, 500, 10, 1), [0.6, 0.0, 0.3])
    """
    n_paths = check_integer(n_paths, "n_paths")
    n_dates = check_integer(n_dates, "n_dates", 1, MAX_STOPPING_DATES)
    n_steps = check_integer(n_steps, "n_steps", 2, n_dates + 1)
    n_simulations = check_integer(n_simulations, "n_simulations", 100)
    return_hurst = check_flag(return_hurst, "return_hurst")
    specified = None if hurst is None else np.atleast_1d(hurst)
    if specified is not None and (specified.ndim != 1 or not specified.size):
        raise ValueError(f"hurst must list one exponent for each bag; got shape {specified.shape}.")
    n_bags = check_integer(n_bags, "n_bags") if specified is None else len(specified)
    check_memory(
        8 * (n_bags * n_paths * n_steps + n_simulations * (n_dates + 30)),
        "The simulation",
        "Lower n_bags, n_paths or n_simulations.",
    )
    if specified is None:
        exponents = np.linspace(0.16, 0.85, n_bags)
    else:
        exponents = np.array([check_real(value, "hurst", 0, 1) for value in specified.tolist()])

    rng = check_random_state(random_state)
    bags = np.empty((n_bags, n_paths, n_steps, 1))
    for bag, exponent in zip(bags, exponents, strict=True):
        bag[:] = make_fractional_brownian_motion(
            n_paths, n_steps, hurst=exponent, horizon=(n_steps - 1) / n_dates, random_state=rng
        )
    innovations = rng.standard_normal((n_dates, n_simulations))
    values = np.array([estimate_stopping_value(exponent, innovations) for exponent in exponents])
    return (bags, values, exponents) if return_hurst else (bags, values)
