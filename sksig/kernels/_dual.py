"""The signature kernel on paths whose points are known only through inner products.

A point is held as its weights on some basis. With ``G`` the Gram between two bases, the solver is
given one operand as ``weights_x @ G`` and the other as ``weights_y``.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._paths import Paths
from .._solver import INNER_PRODUCT_KERNELS, PreparedBatch
from .._typing import FloatArray
from ._path_kernel import PathKernel


@dataclass(frozen=True)
class DualKernel(PathKernel):
    """``squares`` is always the true squared norm of each node."""

    @classmethod
    def from_kernel(cls, kernel: PathKernel) -> "DualKernel":
        plain = cls(**vars(kernel))
        static = kernel.solver.static._replace(dual=not plain.needs_coordinates)
        return replace(plain, solver=replace(kernel.solver, static=static))

    @property
    def needs_coordinates(self) -> bool:
        """Whether both operands must instead come in one orthonormal basis of the right operand."""
        # Matern 1/2 would take the square root of the rounding in a distance made from products.
        return callable(self.solver.static.kernel) or self.solver.static.kernel == "matern12"

    def prepare_operands(
        self, left: Paths, right: Paths, prefixes: bool
    ) -> tuple[FloatArray, PreparedBatch, PreparedBatch]:
        """Return ``squares`` and the two operands of a Gram, from two forms of the same paths."""
        a = self.compute_nodes(left)
        b = a if right is left else self.compute_nodes(right)
        squares, static = np.einsum("ij,ij->i", a.points, b.points), self.solver.static
        if static.kernel != "linear" and 1e-16 * static.gamma * squares.max() > max(self.tol, 1e-9):
            raise ValueError(
                "The predictive paths are so large that the distances between them are lost to "
                "rounding. Use a normalised path_kernel, or scale the data down."
            )
        x, y = (
            self._augment_nodes(a.points, squares, True),
            self._augment_nodes(b.points, squares, False),
        )
        prepared = self.solver.prepare_paths(
            x, a.offsets, dual_points=y, prefixes=prefixes, durations=self.compute_durations(left)
        ).unify_lane_schemes()
        return squares, prepared, prepared.with_points(y)

    def drop_points(self, prepared: PreparedBatch) -> PreparedBatch:
        """Drop an operand's points, which ``restore_points`` supplies for each other operand."""
        return prepared.drop_points()

    def restore_points(
        self, prepared: PreparedBatch, paths: Paths, squares: FloatArray, left: bool
    ) -> PreparedBatch:
        """Return an operand's paths in other coordinates."""
        return prepared.with_points(
            self._augment_nodes(self.compute_nodes(paths).points, squares, left)
        )

    def _augment_nodes(self, points: FloatArray, squares: FloatArray, left: bool) -> FloatArray:
        """Extend nodes so that the solver's metric between a left and a right one is true."""
        if self.needs_coordinates:
            # What a left node has outside the right operand's span counts only through its length.
            outside = np.sqrt(np.maximum(squares - np.einsum("ij,ij->i", points, points), 0.0))
            return np.column_stack([points, outside * (left & (outside**2 > 1e-9 * squares))])
        if self.solver.static.kernel in INNER_PRODUCT_KERNELS:
            return points
        completed = np.ones((len(points), points.shape[1] + 2))
        np.multiply(points, -2.0 if left else 1.0, out=completed[:, :-2])
        completed[:, -2 if left else -1] = squares
        return completed
