"""Fractional Brownian motion and the rough Bergomi model."""

import numpy as np
from scipy import fft
from sklearn.utils import check_random_state

from .._limits import check_memory
from .._typing import FloatArray, Seed
from .._validation import check_flag, check_integer, check_real


def compute_noise_autocovariance(n_lags: int, hurst: float) -> FloatArray:
    """Return the covariance of unit-variance fractional Gaussian noise at lags 0 to n_lags."""
    covariance = np.ones(n_lags + 1)
    covariance[1:2] = 2 ** (2 * hurst - 1) - 1
    # A second difference of lag^2H, in a form that does not cancel at long lags.
    lags = np.arange(2.0, n_lags + 1)
    above, below = (np.expm1(2 * hurst * np.log1p(sign / lags)) for sign in (1, -1))
    covariance[2:] = lags ** (2 * hurst) * (above + below) / 2
    return covariance


def make_fractional_brownian_motion(
    n_paths: int = 100,
    n_steps: int = 20,
    n_channels: int = 1,
    *,
    hurst: float = 0.5,
    horizon: float = 1.0,
    random_state: Seed = None,
) -> FloatArray:
    """Sample fractional Brownian motion exactly, by circulant embedding.

    Paths start at zero, and ``E (B_t - B_s)^2 = |t - s|^(2 hurst)``. Each costs
    ``O(n_steps log n_steps)``.

    Parameters
    ----------
    n_paths : int, default=100
        Number of paths.
    n_steps : int, default=20
        Points in each path, evenly spaced from time 0 to ``horizon``.
    n_channels : int, default=1
        Independent channels in each path.
    hurst : float, default=0.5
        Hurst exponent, in (0, 1). Brownian motion has 0.5, and lower values are rougher.
    horizon : float, default=1.0
        Time of the last point.
    random_state : int, RandomState instance or None, default=None
        Seed of the paths.

    Returns
    -------
    ndarray of shape (n_paths, n_steps, n_channels)
        The paths.

    See Also
    --------
    make_optimal_stopping_bags : Bags of these paths with a regression target.
    make_rough_bergomi : Prices with rough volatility.

    Examples
    --------
    >>> from sksig.datasets import make_fractional_brownian_motion
    >>> X = make_fractional_brownian_motion(5000, 11, hurst=0.2, random_state=0)
    >>> X.shape, round(float(X[:, -1].var()), 1)
    ((5000, 11, 1), 1.0)
    """
    n_paths, n_channels = check_integer(n_paths, "n_paths"), check_integer(n_channels, "n_channels")
    n_increments = check_integer(n_steps, "n_steps", 2) - 1
    hurst, horizon = check_real(hurst, "hurst", 0, 1), check_real(horizon, "horizon")
    n_series = n_paths * n_channels
    check_memory(48 * (n_series + 2) * n_increments, "The simulation", "Lower n_paths or n_steps.")

    covariance = compute_noise_autocovariance(fft.next_fast_len(n_increments), hurst)
    circulant_row = np.concatenate([covariance, covariance[-2:0:-1]])
    spectrum = np.maximum(fft.fft(circulant_row).real, 0) / len(circulant_row)
    rng = check_random_state(random_state)
    draws = rng.standard_normal(((n_series + 1) // 2, 2 * len(circulant_row)))
    noise = draws.view(np.complex128)
    noise *= np.sqrt(spectrum) * (horizon / n_increments) ** hurst
    noise = fft.fft(noise, overwrite_x=True)[:, :n_increments]
    # The real and imaginary parts are independent samples.
    increments = np.concatenate([noise.real, noise.imag])[:n_series]
    increments = increments.reshape(n_paths, n_channels, n_increments)
    paths = np.zeros((n_paths, n_increments + 1, n_channels))
    np.cumsum(increments.transpose(0, 2, 1), axis=1, out=paths[:, 1:])
    return paths


def _simulate_volterra_process(
    innovations: FloatArray, corrections: FloatArray, hurst: float
) -> tuple[FloatArray, FloatArray]:
    """Return sqrt(2H) int (t - s)^(H - 1/2) dW at times 1, 2, ..., and its variance."""
    n_increments = innovations.shape[1]
    integrals = np.diff(np.arange(n_increments + 1) ** (hurst + 0.5))
    weights = np.sqrt(2 * hurst) * integrals / (hurst + 0.5)
    # The kernel is singular on the last interval, so its residual variance there is drawn exactly.
    residual_variance = max(1 - weights[0] ** 2, 0.0)
    fft_length = fft.next_fast_len(2 * n_increments, real=True)
    spectrum = fft.rfft(innovations, fft_length) * fft.rfft(weights, fft_length)
    convolution = fft.irfft(spectrum, fft_length)[:, :n_increments]
    process = convolution + np.sqrt(residual_variance) * corrections
    return process, np.cumsum(weights**2) + residual_variance


def make_rough_bergomi(
    n_paths: int = 100,
    n_steps: int = 20,
    *,
    hurst: float = 0.1,
    eta: float = 1.9,
    rho: float = -0.9,
    xi: float = 0.04,
    horizon: float = 1.0,
    with_variance: bool = False,
    random_state: Seed = None,
) -> FloatArray:
    r"""Sample prices from the rough Bergomi model, by the hybrid scheme.

    .. math::

        dS_t = S_t \sqrt{v_t}\, dB_t, \qquad
        v_t = \xi \exp\bigl(\eta Y_t - \tfrac12 \eta^2 t^{2H}\bigr), \qquad
        Y_t = \sqrt{2H} \int_0^t (t - s)^{H - 1/2}\, dW_s,

    with :math:`S_0 = 1` and correlation :math:`\rho` between :math:`B` and :math:`W`. The
    variance is constant over each time step; for a finer scheme, raise ``n_steps`` and subsample
    the result. On any grid the mean price is 1 and the mean variance is ``xi``.

    Parameters
    ----------
    n_paths : int, default=100
        Number of paths.
    n_steps : int, default=20
        Points in each path, evenly spaced from time 0 to ``horizon``.
    hurst : float, default=0.1
        Roughness of the variance, in (0, 1).
    eta : float, default=1.9
        Volatility of the variance, from 0 to 100.
    rho : float, default=-0.9
        Correlation between the innovations of the price and of the variance.
    xi : float, default=0.04
        Forward variance.
    horizon : float, default=1.0
        Time of the last point.
    with_variance : bool, default=False
        Whether to add the variance as a second channel.
    random_state : int, RandomState instance or None, default=None
        Seed of the paths.

    Returns
    -------
    ndarray of shape (n_paths, n_steps, 1) or (n_paths, n_steps, 2)
        The price, and then the variance if asked for.

    See Also
    --------
    make_fractional_brownian_motion : Gaussian paths of any roughness.

    Examples
    --------
    >>> from sksig.datasets import make_rough_bergomi
    >>> X = make_rough_bergomi(1000, 30, with_variance=True, random_state=0)
    >>> X.shape, X[0, 0].tolist()
    ((1000, 30, 2), [1.0, 0.04])
    """
    n_paths = check_integer(n_paths, "n_paths")
    n_increments = check_integer(n_steps, "n_steps", 2) - 1
    hurst, xi = check_real(hurst, "hurst", 0, 1), check_real(xi, "xi", 0, 1e6)
    eta = check_real(eta, "eta", 0, 100, closed=True)
    rho = check_real(rho, "rho", -1, 1, closed=True)
    dt = check_real(horizon, "horizon", 0, 1e6) / n_increments
    with_variance = check_flag(with_variance, "with_variance")
    check_memory(96 * n_paths * n_increments, "The simulation", "Lower n_paths or n_steps.")

    rng = check_random_state(random_state)
    innovations, corrections, price_noise = rng.standard_normal((3, n_paths, n_increments))
    process, process_variance = _simulate_volterra_process(innovations, corrections, hurst)
    volatility = eta * dt**hurst
    variance = np.full((n_paths, n_increments + 1), xi)
    variance[:, 1:] *= np.exp(volatility * process - volatility**2 * process_variance / 2)
    integrated_variance = variance[:, :-1] * dt
    price_innovations = rho * innovations + np.sqrt(1 - rho**2) * price_noise
    returns = np.sqrt(integrated_variance) * price_innovations - integrated_variance / 2
    price = np.ones_like(variance)
    price[:, 1:] = np.exp(returns.cumsum(axis=1))
    return np.stack([price, variance], axis=2) if with_variance else price[:, :, None]
