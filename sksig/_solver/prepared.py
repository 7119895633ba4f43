"""Assessed and subdivided paths, which can be paired with any other prepared paths."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .._typing import FloatArray, IntArray
from .batch import Batch, Scaled
from .increments import append_padding_rows, subdivide_paths
from .scheme import estimate_cell_nanoseconds
from .vector import LANES

_PAIR_NODES = 3  # the fixed cost of a pair, as extra nodes on each path


class PreparedBatch(NamedTuple):
    """Paths ready to be the rows or columns of a Gram matrix."""

    batch: Batch
    indices: IntArray  # the selected paths; the arrays below cover all paths
    features: FloatArray
    coefficient_methods: IntArray
    float32_errors: FloatArray
    scheme_indices: IntArray  # of each path with itself
    norms: Scaled | None  # of each path with itself, when normalising
    variation: float
    subdivision_counts: FloatArray
    offsets: IntArray  # before subdividing, and including padding rows
    durations: FloatArray | None

    def take(self, indices: IntArray) -> "PreparedBatch":
        return self._replace(indices=indices)

    @classmethod
    def concatenate(cls, collections: Sequence["PreparedBatch"]) -> "PreparedBatch":
        """Concatenate whole collections, keeping only the norms of whole paths."""
        if len(collections) == 1:
            return collections[0]

        def concatenate_field(field: str) -> Any:
            return np.concatenate([attrgetter(field)(prepared) for prepared in collections])

        def concatenate_offsets(field: str) -> IntArray:
            sizes = [np.diff(attrgetter(field)(prepared)) for prepared in collections]
            return np.concatenate([[0], *sizes]).cumsum()

        arrays = (
            concatenate_field("batch.points"),
            concatenate_field("batch.weights"),
            concatenate_field("batch.time_indices"),
        )
        batch = Batch(*arrays, concatenate_offsets("batch.offsets"))
        final_norms = [
            [array[:, -1:] for array in prepared.norms]
            for prepared in collections
            if prepared.norms is not None
        ]
        norms = (
            Scaled(*map(np.concatenate, zip(*final_norms, strict=True))) if final_norms else None
        )
        scheme_indices, variation = (
            concatenate_field("scheme_indices"),
            max(prepared.variation for prepared in collections),
        )
        return cls(
            batch,
            np.arange(len(scheme_indices)),
            concatenate_field("features"),
            concatenate_field("coefficient_methods"),
            concatenate_field("float32_errors"),
            scheme_indices,
            norms,
            variation,
            concatenate_field("subdivision_counts"),
            concatenate_offsets("offsets"),
            None if collections[0].durations is None else concatenate_field("durations"),
        )

    def unify_lane_schemes(self) -> "PreparedBatch":
        """Give each group of lanes its maximum error features, so that it needs one scheme.

        On wide paths that saves repeating a matrix product. It makes values depend, within
        ``tol``, on the other paths, so it is for collections that are only ever used whole.
        """
        paths = self.indices[self.sort_by_cost()[0]]
        starts, group = np.arange(0, len(paths), LANES), np.arange(len(paths)) // LANES
        features, coefficient_methods = self.features.copy(), self.coefficient_methods.copy()
        features[paths] = np.maximum.reduceat(features[paths], starts)[group]
        coefficient_methods[paths] = np.minimum.reduceat(coefficient_methods[paths], starts)[group]
        return self._replace(features=features, coefficient_methods=coefficient_methods)

    def drop_points(self) -> "PreparedBatch":
        """Drop the points, for paths that will only be used through :meth:`with_points`."""
        return self._replace(batch=self.batch._replace(points=np.empty((0, 0))))

    def with_points(self, points: FloatArray) -> "PreparedBatch":
        """Return the same paths in other coordinates."""
        if self.durations is not None:
            points = append_padding_rows(points, self.offsets)
        return self._replace(
            batch=subdivide_paths(points, self.subdivision_counts, self.offsets, self.durations)
        )

    def sort_by_cost(self) -> tuple[IntArray, IntArray]:
        """Return an order of the selected paths by decreasing cost, and their node counts."""
        nodes = (self.batch.offsets[1:] - self.batch.offsets[:-1])[self.indices]
        difficulty = self.features[self.indices, 5]
        order = np.lexsort((-difficulty, self.coefficient_methods[self.indices], -nodes))
        return order, nodes[order] + _PAIR_NODES

    def estimate_cell_nanoseconds(self) -> float:
        scheme_index = round(int(self.scheme_indices.sum()) / len(self.scheme_indices))
        return estimate_cell_nanoseconds(scheme_index, self.batch.points.shape[1])
