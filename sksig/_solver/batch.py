"""The argument and result types of the solver's back ends."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._typing import FloatArray, IntArray

SCALING_HINT = (
    "Scale the data down, lower gamma, or let SignatureKernel(scale='auto') choose the units."
)


class KernelOverflowError(OverflowError, ValueError):
    """An unnormalised kernel value is outside the range of its dtype."""


def make_overflow_error(dtype: object = "float64") -> KernelOverflowError:
    return KernelOverflowError(
        f"The signature kernel overflows {dtype}. Pass normalize=True. {SCALING_HINT}"
    )


def check_overflow(values: FloatArray) -> FloatArray:
    if not np.isfinite(values).all():
        raise make_overflow_error(values.dtype)
    return values


class BackendError(ImportError, RuntimeError):
    """A back end that was requested by name is unavailable."""


class Batch(NamedTuple):
    """Concatenated subdivided paths. Row ``i`` is a node and the increment that starts there.

    When accumulating, paths are piecewise constant: a row is a point, its weight is the point's
    duration, and each path ends in a padding row.
    """

    points: FloatArray
    weights: FloatArray  # multiplies the increment; 0 at the end of a path
    time_indices: IntArray  # the node's index before subdividing, or -1 if it was added
    offsets: IntArray


#: How a pair's coefficients are computed: from the nodes, or faster from the inner products of
#: increments (or of piecewise-constant points). The second and fourth use a lower-precision
#: exponential, and the fourth also uses float32 products. A back end may use a more exact method.
COEFFICIENT_METHODS = FROM_NODES, FROM_NODES_FAST_EXP, FROM_INCREMENTS, FROM_FLOAT32_INCREMENTS = (
    range(4)
)


class Pairs(NamedTuple):
    """The pairs of paths to solve, and the scheme and coefficient method of each."""

    rows: IntArray
    columns: IntArray
    scheme_indices: IntArray
    coefficient_methods: IntArray


class Scaled(NamedTuple):
    """Numbers ``mantissa * 2**exponent``, which may lie far outside float64's range.

    A back end returns a row for each pair. The last column is the kernel of the whole paths, and
    any others are the kernels of equal-time prefixes. Exponents are even.
    """

    mantissa: FloatArray
    exponent: NDArray[np.int32]

    @classmethod
    def ones(cls, n_pairs: int, width: int) -> "Scaled":
        return cls(np.ones((n_pairs, width)), np.zeros((n_pairs, width), dtype=np.int32))

    def take(self, rows: slice) -> "Scaled":
        """Return a view of some rows."""
        return Scaled(self.mantissa[rows], self.exponent[rows])

    def normalize(self, norms: "Scaled | None", paths: IntArray) -> None:
        """Divide in place by the square roots of the paths' kernels with themselves, if given."""
        if norms is not None:
            width = self.mantissa.shape[1]
            self.mantissa[:] /= np.sqrt(norms.mantissa[paths, -width:])
            if norms.exponent.any():
                self.exponent[:] -= norms.exponent[paths, -width:] // 2

    def compute_logs(self) -> FloatArray:
        """Return the logarithm of the magnitudes."""
        return np.log(np.abs(self.mantissa) + 1e-300) + self.exponent * np.log(2)


class RowGradient(NamedTuple):
    """The gradient in some rows of a batch."""

    rows: IntArray
    values: FloatArray


#: Edges are scaled down by this power of two whenever they exceed it.
RESCALE_BITS = 256
#: The kernel of two paths is below exp(2 sqrt(product of lengths)), so these need no rescaling.
SAFE_VARIATION = 250.0
