"""The CPU's float32 sweep, for pairs whose rounding error is far below ``tol``.

A job pairs one path with a group of paths, one in each SIMD lane, so no pair is listed on its own.
"""

from .jobs import Jobs, assign_pairs
from .solve import backpropagate_jobs, solve_jobs

__all__ = ["Jobs", "assign_pairs", "backpropagate_jobs", "solve_jobs"]
