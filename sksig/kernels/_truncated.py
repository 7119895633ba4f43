"""Truncated signatures as explicit features."""

import numpy as np

from .._input import as_paths
from .._limits import MAX_SIGNATURE_DEPTH, check_memory
from .._solver.explicit import Increments, compute_signatures, count_terms
from .._typing import Collection, FloatArray
from .._validation import check_integer


def compute_signature(X: Collection, depth: int, *, n_jobs: int | None = None) -> FloatArray:
    """Compute the signature of each path, truncated at a depth.

    The paths are taken as they are, piecewise linear. No time channel is added.

    Parameters
    ----------
    X : paths
        An array of shape (n_paths, n_steps, n_channels), a list of paths of any lengths, or any
        other :ref:`form of paths <data>`.
    depth : int
        The last level. Level ``m`` has ``n_channels ** m`` terms.
    n_jobs : int, default=None
        Number of threads. None means one, unless :func:`joblib.parallel_config` says otherwise.

    Returns
    -------
    ndarray of shape (n_paths, n_terms)
        Levels 1 to `depth`, each in lexicographic order: the iterated integral over channel ``i``
        and then ``j`` is entry ``i * n_channels + j`` of level 2. Level 0 is always 1, and is
        omitted.

    See Also
    --------
    signature_kernel : The inner product of whole signatures, including level 0.

    Examples
    --------
    A path that moves along channel 0, and then along channel 1:

    >>> from sksig import compute_signature
    >>> compute_signature([[[0, 0], [2, 0], [2, 3]]], depth=2)
    array([[2. , 3. , 2. , 6. , 0. , 4.5]])
    """
    depth = check_integer(depth, "depth", 1, MAX_SIGNATURE_DEPTH)
    paths = as_paths(X)
    n_terms = min(count_terms(paths.n_channels, depth), 2**200)  # within the range of a float
    check_memory(
        8.0 * (len(paths) + 2) * n_terms,
        f"The signature of {paths.n_channels:,} channels at depth={depth}",
        "Lower depth, or use signature_kernel, which needs no truncation.",
    )
    increments = Increments(
        np.diff(paths.points, axis=0), paths.offsets[:-1], paths.offsets[1:] - 1
    )
    signatures = compute_signatures(increments, depth, n_jobs)[:, 1:]
    if not np.isfinite(signatures).all():
        raise ValueError(f"The signature overflows float64 at depth={depth}. Scale the data down.")
    return signatures
