"""Replace each path by its predictive path: the conditional embedding of the path given a prefix.

With ``K_p`` the Gram of ``m`` prefixes at time ``p``, the embedding of path ``i`` is the mixture of
the ``m`` whole paths whose weights are row ``i`` of ``K_p (K_p + m ridge I)^-1``.
"""

import numpy as np
from scipy.linalg import lapack

from .._paths import Paths
from .._typing import FloatArray


def _invert_regularised(gram: FloatArray, penalty: float) -> FloatArray:
    regularised = gram.copy()
    regularised.flat[:: len(gram) + 1] += penalty
    factor, failed = lapack.dpotrf(regularised.T, overwrite_a=True)
    if failed or penalty < 1e-14 * gram.diagonal().max():
        raise ValueError(
            f"ridge is too small beside kernel values of up to {gram.max():.1e}, and is lost to "
            "rounding. Raise ridge, or use a normalised kernel."
        )
    upper = lapack.dpotri(factor, overwrite_c=True)[0]
    inverse = upper + upper.T
    inverse.flat[:: len(gram) + 1] /= 2
    return inverse


def compute_conditional_weights(prefix_grams: FloatArray, ridge: float) -> FloatArray:
    """Return the mixture weights, indexed ``[path, time, predicted path]``."""
    n_times, n_paths, _ = prefix_grams.shape
    weights = np.empty((n_paths, n_times, n_paths))
    for time_index, gram in enumerate(prefix_grams):
        weights[:, time_index] = _invert_regularised(gram, n_paths * ridge)
    weights *= -n_paths * ridge
    weights[np.arange(n_paths), :, np.arange(n_paths)] += 1.0
    return weights


def fit_prefix_regressions(prefix_features: FloatArray, ridge: float) -> FloatArray:
    """Return, for each time, the ridge coefficients of the last features on those at that time.

    ``prefix_features`` is indexed ``[time, path, feature]``.
    """
    penalty, targets = prefix_features.shape[1] * ridge, prefix_features[-1]
    return np.stack(
        [
            _invert_regularised(features.T @ features, penalty) @ (features.T @ targets)
            for features in prefix_features
        ]
    )


def compute_conditional_features(prefix_features: FloatArray, ridge: float) -> FloatArray:
    """Map ``[time, path, feature]`` to the conditional embeddings, ``[path, time, feature]``.

    The cost is linear in the number of paths.
    """
    _, n_paths, n_features = prefix_features.shape
    if n_paths <= n_features:
        prefix_grams = prefix_features @ prefix_features.transpose(0, 2, 1)
        return compute_conditional_weights(prefix_grams, ridge) @ prefix_features[-1]
    return (prefix_features @ fit_prefix_regressions(prefix_features, ridge)).swapaxes(0, 1)


def create_paths_on_grid(points: FloatArray, time_grid: FloatArray) -> Paths:
    """Wrap ``[path, time, coordinate]`` as paths on ``time_grid``."""
    paths = Paths.from_array(points)
    return Paths(paths.points, paths.offsets, np.tile(time_grid, len(points)))
