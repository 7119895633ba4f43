"""The gradient of a weighted sum of the Grams of equal-time prefixes, in one sweep per pair."""

from typing import NamedTuple, Self

import numpy as np

from ..._parallel import iterate_tasks
from ..._typing import FloatArray, IntArray
from ..batch import SAFE_VARIATION, RowGradient, Scaled
from ..float32 import assign_pairs
from ..gram import Solver
from ..prepared import PreparedBatch
from ..tiles import Tile, plan_tiles
from .gram import TILE_NANOSECONDS, Differentiable
from .pairs import backpropagate_pairs


def _backpropagate_tile(
    solver: Solver, prepared: PreparedBatch, pair_weights: FloatArray, tile: Tile
) -> list[RowGradient]:
    """Return the gradients in a tile's first and second paths. A pure function."""
    _, listed = assign_pairs(prepared, prepared, [tile], solver.error_budget, allow_float32=False)
    assert listed is not None
    pairs = listed.pairs
    i, j = pairs.rows, pairs.columns
    weights = np.ascontiguousarray(pair_weights[:, i, j].T)
    seeds = Scaled(weights, np.zeros(weights.shape, dtype=np.int32))
    seeds.normalize(prepared.norms, i)
    seeds.normalize(prepared.norms, j)
    rescale = prepared.variation > SAFE_VARIATION
    _, *gradients = backpropagate_pairs(
        solver.cell_kernel, prepared.batch, prepared.batch, pairs, seeds, rescale, (True, True)
    )
    return gradients


class PrefixGrams(NamedTuple):
    """The Grams of one collection's equal-time prefixes, and what their gradient needs."""

    solver: Solver
    paths: Differentiable
    values: FloatArray  # [prefix, path, path]

    @classmethod
    def compute(
        cls, solver: Solver, points: FloatArray, offsets: IntArray, durations: FloatArray | None
    ) -> Self:
        """Solve packed paths of one length."""
        paths = Differentiable.prepare_paths(solver, points, offsets, durations, prefixes=True)
        prepared, width = paths.prepared, int(paths.prepared.offsets[1])
        values = solver.compute_prefix_grams(prepared, prepared, width, symmetric=True)
        return cls(solver, paths, values)

    def backpropagate(self, weights: FloatArray) -> FloatArray:
        """Return the gradient of ``sum(weights * values)`` in the points."""
        prepared = self.paths.prepared
        order, node_counts = prepared.sort_by_cost()
        n_cells = TILE_NANOSECONDS / prepared.estimate_cell_nanoseconds()
        results = iterate_tasks(
            _backpropagate_tile,
            plan_tiles(node_counts, node_counts, n_cells, True),
            shared=(self.solver.to_serial(), prepared.take(order), self._fold_weights(weights)),
            n_jobs=self.solver.n_jobs,
            verbose=self.solver.verbose,
            description="Prefix kernels' gradient",
        )
        node_gradient = np.zeros_like(prepared.batch.points)
        for gradients in results:
            for rows, values in gradients:
                node_gradient[rows] += values
        return self.paths.to_points @ node_gradient

    def _fold_weights(self, weights: FloatArray) -> FloatArray:
        """Return the weight of each unordered pair, with the paths' norms held constant."""
        pair_weights, paths = weights + weights.transpose(0, 2, 1), np.arange(weights.shape[1])
        if self.solver.normalize:
            # A path's kernel with itself enters each of its other kernels to the power -1/2.
            pair_weights[:, paths, paths] = 0.0
            pair_weights[:, paths, paths] = -np.vecdot(pair_weights, self.values) / 2
        else:
            pair_weights[:, paths, paths] /= 2
        return pair_weights
