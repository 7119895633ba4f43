"""What every fitted kernel offers to the rest of the package."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._paths import Paths
from .._solver import check_gram_memory
from .._typing import FloatArray, IntArray

#: Paths in the form that a kernel's ``prepare_paths`` gave them. Only that kernel looks inside.
type PreparedPaths = Any


class FittedKernel(ABC):
    """A kernel between paths, with nothing left to learn."""

    @property
    @abstractmethod
    def tol(self) -> float:
        """The relative error of its values."""

    def with_tol(self, tol: float) -> Self:
        """Return the same kernel at another accuracy, if it has that choice."""
        return self

    @abstractmethod
    def with_n_jobs(self, n_jobs: int | None, verbose: int = 0) -> Self:
        """Return the same kernel with other settings for threads and progress."""

    @abstractmethod
    def prepare_paths(self, paths: Paths, prefixes: bool = False) -> PreparedPaths:
        """Do the work that concerns each path alone. ``prefixes`` needs paths of one length."""

    @abstractmethod
    def take(self, prepared: PreparedPaths, indices: IntArray) -> PreparedPaths:
        """Return the prepared paths at ``indices``."""

    @abstractmethod
    def concatenate(self, operands: Sequence[PreparedPaths]) -> PreparedPaths:
        """Pool unmodified results of ``prepare_paths``, for Grams of whole paths."""

    def optimize_layout(self, prepared: PreparedPaths) -> PreparedPaths:
        """Return prepared paths that may be faster, and must never be passed to ``take``."""
        return prepared

    @abstractmethod
    def compute_gram(
        self, x: PreparedPaths, y: PreparedPaths, *, symmetric: bool = False
    ) -> FloatArray:
        """Return the kernel between all paths of ``x`` and of ``y``."""

    @abstractmethod
    def compute_prefix_grams(
        self, x: PreparedPaths, y: PreparedPaths, *, symmetric: bool = False
    ) -> FloatArray:
        """Return a Gram for each of the original points, of the paths up to that point."""

    @abstractmethod
    def compute_row_sums(self, x: PreparedPaths, y: PreparedPaths) -> FloatArray:
        """Return the Gram's row sums, without holding it."""

    @abstractmethod
    def compute_sum_and_trace(self, x: PreparedPaths, y: PreparedPaths) -> tuple[float, float]:
        """Return a symmetric Gram's sum and trace, without holding it."""


class WholePathKernel(FittedKernel):
    """A kernel that takes each prefix for a path of its own.

    Prepared paths list what ``embed_paths`` gives for each prefix, or for the whole paths alone.
    """

    @abstractmethod
    def embed_paths(self, paths: Paths) -> Any:
        """Return the input of ``compare_embeddings``: by default, an array with a row per path."""

    @abstractmethod
    def compare_embeddings(self, x: Any, y: Any, symmetric: bool) -> FloatArray:
        """Return the Gram of embedded paths."""

    def prepare_paths(self, paths: Paths, prefixes: bool = False) -> PreparedPaths:
        stops = range(1, paths.lengths[0]) if prefixes else ()
        earlier = (Paths(*_take_prefix(paths, stop), channels=paths.channels) for stop in stops)
        return [*map(self.embed_paths, earlier), self.embed_paths(paths)]

    def take(self, prepared: PreparedPaths, indices: IntArray) -> PreparedPaths:
        return [embedded[indices] for embedded in prepared]

    def concatenate(self, operands: Sequence[PreparedPaths]) -> PreparedPaths:
        return [np.concatenate([prepared[-1] for prepared in operands])]

    def compute_gram(
        self, x: PreparedPaths, y: PreparedPaths, *, symmetric: bool = False
    ) -> FloatArray:
        return self.compare_embeddings(x[-1], y[-1], symmetric)

    def compute_prefix_grams(
        self, x: PreparedPaths, y: PreparedPaths, *, symmetric: bool = False
    ) -> FloatArray:
        return np.stack(
            [self.compare_embeddings(a, b, symmetric) for a, b in zip(x, y, strict=True)]
        )


def _take_prefix(paths: Paths, stop: int) -> tuple[FloatArray, IntArray]:
    return paths.points[paths.get_time_indices() < stop], np.arange(len(paths) + 1) * stop


class FeatureKernel(WholePathKernel):
    """The inner product of explicit features, which ``embed_paths`` returns."""

    def compare_embeddings(self, x: FloatArray, y: FloatArray, symmetric: bool) -> FloatArray:
        check_gram_memory(len(x), len(y))
        return x @ y.T

    def compute_row_sums(self, x: PreparedPaths, y: PreparedPaths) -> FloatArray:
        return x[-1] @ y[-1].sum(axis=0)

    def compute_sum_and_trace(self, x: PreparedPaths, y: PreparedPaths) -> tuple[float, float]:
        return float(self.compute_row_sums(x, y).sum()), float(np.vdot(x[-1], y[-1]))
