"""A Gram matrix to compute, and the blocks in which a back end returns it."""

from typing import NamedTuple, Protocol

from .._typing import FloatArray
from .prepared import PreparedBatch
from .static import StaticKernelSpec

PROGRESS_DESCRIPTION = "Signature kernel"


class GramJob(NamedTuple):
    """The kernels between two batches, which are normalised if the batches have norms."""

    static: StaticKernelSpec
    tol: float
    x: PreparedBatch
    y: PreparedBatch
    width: int  # the number of equal-time prefixes, or 1 for the whole paths only
    symmetric: bool


class GramBlock(Protocol):
    """Some entries of a Gram matrix."""

    def copy_to(self, out: FloatArray, symmetric: bool) -> None:
        """Write the entries, mirrored if ``symmetric``, to ``[prefix, row, column]``."""

    def add_row_sums(self, sums: FloatArray) -> None:
        """Add the entries of a Gram that is not symmetric to their rows' sums."""

    def compute_sum_and_trace(self) -> tuple[float, float]:
        """Return the block's contribution to a symmetric Gram's sum and trace."""


class DenseBlock(NamedTuple):
    """A solved block. One on the diagonal of a symmetric Gram includes its upper triangle."""

    rows: slice
    columns: slice
    values: FloatArray  # [prefix, row, column]

    def copy_to(self, out: FloatArray, symmetric: bool) -> None:
        out[:, self.rows, self.columns] = self.values
        if symmetric and self.rows != self.columns:
            out[:, self.columns, self.rows] = self.values.transpose(0, 2, 1)

    def add_row_sums(self, sums: FloatArray) -> None:
        sums[self.rows] += self.values[0].sum(axis=1)

    def compute_sum_and_trace(self) -> tuple[float, float]:
        if self.rows == self.columns:
            return self.values.sum(), self.values[0].trace()
        return 2 * self.values.sum(), 0.0
