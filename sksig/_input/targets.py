"""Read the targets and sample weights of an estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._typing import FloatArray, IntArray
from .pairing import align_by_id


def read_target(y: Any, samples: Any, estimator: Any) -> Any:
    """Return ``y`` in the order of the samples, which are paths or bags."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    y = check_array(align_by_id(y, samples), ensure_2d=False, dtype=None, input_name="y")
    if y.dtype.kind in "mM" and np.isnat(y).any():
        raise ValueError(
            f"y is NaT, a missing time, at sample {np.argwhere(np.isnat(y))[0, 0]}. Drop that "
            "sample, or fill in its target."
        )
    if len(y) != len(samples):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {len(samples)} and {len(y)}."
        )
    return y


def read_weights(sample_weight: Any, samples: Any) -> FloatArray:
    """Return a weight for each sample, in their order."""
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(len(samples), 1.0 if sample_weight is None else sample_weight)
    weights = align_by_id(sample_weight, samples, "sample_weight")
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (len(samples),):
        raise ValueError(f"sample_weight must have shape {(len(samples),)}; got {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise ValueError(
            "sample_weight must not be negative, and the weights must not all be zero."
        )
    return weights


def encode_labels(y: ArrayLike) -> tuple[NDArray[Any], IntArray]:
    """Return the sorted classes of a classification target, and each sample's index in them."""
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)
