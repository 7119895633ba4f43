"""A kernel's Grams of equal-time prefixes, with their gradient in the points of the paths."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..._paths import Paths
from ..._solver import PreparedBatch
from ..._solver.adjoint.prefixes import PrefixGrams
from ..._typing import FloatArray
from .._options import PathOptions
from .._path_kernel import PathKernel


class PathPrefixGrams(NamedTuple):
    """A Gram for each time index, of the paths up to that point."""

    kernel: PathKernel
    paths: Paths
    node_grams: PrefixGrams  # has a Gram for each node
    point_prefixes: slice  # selects the prefixes of nodes that end at a point

    @classmethod
    def compute(cls, kernel: PathKernel, paths: Paths) -> Self:
        """Solve paths of one length."""
        # The rows of the paths are the time steps, so they are not put on the training grid.
        kernel = replace(kernel, scaler=kernel.scaler._replace(grid=None))
        nodes, durations = kernel.compute_nodes(paths), kernel.compute_durations(paths)
        node_grams = PrefixGrams.compute(kernel.solver, nodes.points, nodes.offsets, durations)
        assert isinstance(kernel.options, PathOptions)
        stride = 1 + kernel.options.lead_lag
        first = len(node_grams.values) - 1 - stride * (int(paths.lengths[0]) - 1)
        return cls(kernel, paths, node_grams, slice(first, None, stride))

    @property
    def values(self) -> FloatArray:
        """The Grams, indexed ``[time, path, path]``."""
        return self.node_grams.values[self.point_prefixes]

    @property
    def prepared(self) -> PreparedBatch:
        """The paths as an operand of the kernel's other Grams."""
        return self.node_grams.paths.prepared

    def backpropagate(self, weights: FloatArray) -> FloatArray:
        """Return the gradient of ``sum(weights * values)`` in the paths' points."""
        node_weights = np.zeros_like(self.node_grams.values)
        node_weights[self.point_prefixes] = weights
        node_gradient = self.node_grams.backpropagate(node_weights)
        return self.kernel.pull_back_gradient(self.paths, node_gradient)
