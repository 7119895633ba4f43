"""Independent component analysis of the residuals of a vector autoregression."""

import math
from itertools import combinations

import numpy as np

from ..._typing import FloatArray
from .._arma.order_selection import MIN_VARIANCE
from .noise_distributions import compute_sample_log_bayes_factors

_ANGLES = np.linspace(-np.pi / 4, np.pi / 4, 16, endpoint=False)
_MAX_SWEEPS = 3
# A larger sample barely changes which angle is selected.
_MAX_ROTATION_SAMPLES = 2000


def fit_unmixing_matrix(residuals: FloatArray) -> tuple[FloatArray, float]:
    """Return the matrix that maps centred ``residuals`` to independent unit-variance components.

    Components of zero variance are dropped. The second result is the log Occam factor of the
    search: the log of the fraction of rotations that fit as well as the selected one.
    """
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    has_variance = variances > MIN_VARIANCE
    whitening = axes[:, has_variance] / np.sqrt(variances[has_variance])
    if not whitening.size:
        return whitening, 0.0
    rotation, log_occam_factor = _fit_rotation(residuals @ whitening)
    return whitening @ rotation, log_occam_factor


def _fit_rotation(whitened: FloatArray) -> tuple[FloatArray, float]:
    """Find the least Gaussian axes by Jacobi rotations, as Comon's algorithm does."""
    whitened = whitened[:: math.ceil(len(whitened) / _MAX_ROTATION_SAMPLES)]
    # The eigenvectors of the fourth moments are invariant to any mixing of the channels.
    rotation = np.linalg.eigh((whitened.T * np.square(whitened).sum(axis=1)) @ whitened)[1]
    rotation *= np.where(np.sum((whitened @ rotation) ** 3, axis=0) < 0, -1, 1)
    cosines, sines = np.cos(_ANGLES), np.sin(_ANGLES)
    candidates = np.array([[cosines, sines], [-sines, cosines]]).transpose(2, 0, 1)
    for _ in range(_MAX_SWEEPS):
        log_occam_factor, has_changed = 0.0, False
        for pair in map(list, combinations(range(whitened.shape[1]), 2)):
            rotated = (candidates @ (whitened @ rotation[:, pair]).T).reshape(-1, len(whitened))
            log_factors = compute_sample_log_bayes_factors(rotated).reshape(-1, 2).sum(axis=1)
            best = log_factors.argmax()
            rotation[:, pair] = rotation[:, pair] @ candidates[best].T
            log_occam_factor += math.log(np.mean(np.exp(log_factors - log_factors[best])))
            has_changed |= _ANGLES[best] != 0
        if not has_changed:
            break
    return rotation, log_occam_factor
