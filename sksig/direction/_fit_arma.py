"""The ARMA fit as a public function."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._input import as_paths, check_has_increments
from .._typing import Collection, FloatArray
from .._validation import check_verbose
from ._arma.least_squares import compute_residuals
from ._arma.order_selection import OrderConfig, fit_best_models, stack_directions
from ._batching import map_series
from ._input_checks import check_channel_count, check_max_length, check_order_config


@dataclass(frozen=True, eq=False)
class ARMAFit:
    """One series' ARMA model, as :func:`fit_arma` returns it.

    Parameters
    ----------
    order : tuple of int
        The order ``(p, q)``.
    ar : ndarray of shape (p,)
        The autoregressive coefficients.
    ma : ndarray of shape (q,)
        The moving-average coefficients, which are invertible.
    noise_scale : float
        Standard deviation of the residuals of both directions.
    forward_residuals : ndarray of shape (n_steps - p,)
        Centred residuals of the series, from time step ``p`` on.
    backward_residuals : ndarray of shape (n_steps - p,)
        The same for the reversed series, in its own order.

    See Also
    --------
    fit_arma : Fit these models.

    Examples
    --------
    >>> from sksig import fit_arma
    >>> fit_arma([[1, 3, 2, 5, 4, 6, 5]], order=(1, 0))[0].forward_residuals.shape
    (6,)
    """

    order: tuple[int, int]
    ar: FloatArray
    ma: FloatArray
    noise_scale: float
    forward_residuals: FloatArray
    backward_residuals: FloatArray


def _fit_series(config: OrderConfig, x: FloatArray) -> ARMAFit:
    directions, std = stack_directions(x.ravel())
    (model,), _ = fit_best_models(directions, config, n_models=1)
    residuals = np.array([compute_residuals(z, model.coef, model.p) for z in directions])
    ar, ma = np.split(model.coef, [model.p])
    forward, backward = std * residuals
    return ARMAFit(model.order, ar, ma, std * float(residuals.std()), forward, backward)


def fit_arma(
    X: Collection,
    order: tuple[int, int] | str = "auto",
    *,
    max_order: tuple[int, int] = (5, 5),
    criterion: str = "aic",
    n_jobs: int | None = None,
    verbose: int = 0,
) -> list[ARMAFit]:
    """Fit an ARMA model to each series and its reversal at once.

    The model is ``x[t] = c + sum_i ar[i] x[t-1-i] + e[t] + sum_j ma[j] e[t-1-j]``. Both directions
    of a stationary series have the same autocorrelations, so one set of coefficients minimises
    their joint conditional sum of squares. Read more in :ref:`direction`.

    Parameters
    ----------
    X : paths
        Series of one channel and any lengths, in any :ref:`form <data>`. Time steps count as
        evenly spaced. Each series needs at least 5 of them, and more than ``3 (p + q)``.
    order : "auto" or (int, int), default="auto"
        The order ``(p, q)``. "auto" tries each one from ``p + q = 1`` to `max_order`, with at most
        one coefficient for every ten time steps.
    max_order : (int, int), default=(5, 5)
        The largest ``p`` and ``q`` that "auto" tries.
    criterion : {"aic", "bic"}, default="aic"
        What "auto" minimises. The AIC carries the small-sample correction.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.
    verbose : int, default=0
        Show a progress bar if positive.

    Returns
    -------
    list of ARMAFit
        A model for each series.

    See Also
    --------
    TimeDirectionClassifier : Tell the direction from the residuals.

    References
    ----------
    Hannan and Rissanen (1982), "Recursive estimation of mixed autoregressive-moving average
    order", gives the starting values.

    Examples
    --------
    >>> from sksig import fit_arma
    >>> from sksig.datasets import make_arma_series
    >>> X = make_arma_series(2, 20_000, ar=[0.7], ma=[0.4], random_state=0)
    >>> [(fit.ar.round(1), fit.ma.round(1)) for fit in fit_arma(X, order=(1, 1))]
    [(array([0.7]), array([0.4])), (array([0.7]), array([0.4]))]
    """
    config, verbose = check_order_config(order, max_order, criterion), check_verbose(verbose)
    series = check_has_increments(as_paths(X))
    check_channel_count(series, 1)
    check_max_length(series)
    if (length := series.lengths.min()) < config.min_length:
        raise ValueError(
            f"X, series {series.lengths.argmin()} has {length} time steps, but order={order!r} "
            f"needs at least {config.min_length}."
        )
    return map_series(partial(_fit_series, config), series, n_jobs, verbose)
