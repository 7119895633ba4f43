"""The skeleton phase of the order-independent PC algorithm."""

import math
from collections import defaultdict
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np

from .._limits import check_test_count
from .._parallel import run_tasks
from .._paths import Paths, PathScaler
from .._typing import BoolArray, FloatArray
from ._tasks import ConditioningSet, Pair, Task

#: All pairs share the empty conditioning set, so they are split into tasks of this size.
_PAIRS_PER_MARGINAL_TASK = 64
#: Standard deviations within which two variables are duplicates.
_DUPLICATE_TOL = 1e-5


class IndependenceRule(Protocol):
    """Declares a pair independent if its score exceeds ``cutoff``."""

    @property
    def cutoff(self) -> float: ...

    def compute_scores(self, task: Task) -> list[float]: ...


class Skeleton(NamedTuple):
    adjacency: BoolArray
    max_scores: FloatArray  # -inf for a pair that was never tested
    separating_sets: dict[Pair, ConditioningSet]
    n_tests: int


def find_duplicate_variables(variables: list[Paths]) -> BoolArray:
    """Mark the pairs that are equal up to the origin, scale and sign of each channel."""
    points = [PathScaler.fit(paths).transform_paths(paths).points for paths in variables]

    def is_duplicate(a: FloatArray, b: FloatArray) -> bool:
        if a.shape != b.shape:
            return False
        signs = np.sign((a * b).sum(axis=0))
        return np.abs(a - signs * b).max() < _DUPLICATE_TOL

    return np.array([[is_duplicate(a, b) for b in points] for a in points])


def plan_tasks(adjacency: BoolArray, testable: BoolArray, depth: int) -> list[Task]:
    """List the tests whose conditioning sets have ``depth`` variables, grouped by that set."""
    if depth == 0:
        pairs = [(i, j) for i, j in np.argwhere(np.triu(testable)).tolist()]
        starts = range(0, len(pairs), _PAIRS_PER_MARGINAL_TASK)
        return [Task((), pairs[start : start + _PAIRS_PER_MARGINAL_TASK]) for start in starts]
    neighbours = [np.flatnonzero(row).tolist() for row in adjacency]
    edges = np.argwhere(testable).tolist()
    check_test_count(sum(math.comb(len(neighbours[i]) - 1, depth) for i, _ in edges), depth)
    pairs_by_set: dict[ConditioningSet, set[Pair]] = defaultdict(set)
    for i, j in edges:
        for conditioning_set in combinations([k for k in neighbours[i] if k != j], depth):
            pairs_by_set[conditioning_set].add((min(i, j), max(i, j)))
    return [Task(key, sorted(pairs_by_set[key])) for key in sorted(pairs_by_set)]


def _score_task(rule: IndependenceRule, task: Task) -> list[float]:
    return rule.compute_scores(task)


def search_skeleton(
    rule: IndependenceRule,
    *,
    allowed: BoolArray,
    required: BoolArray,
    duplicates: BoolArray,
    max_depth: int,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Skeleton:
    """Remove each allowed edge whose ends are independent given some of their neighbours."""
    adjacency = allowed.copy()
    max_scores = np.full(allowed.shape, -np.inf)
    separating_sets: dict[Pair, ConditioningSet] = {}
    n_tests = 0
    for depth in range(max_depth + 1):
        # All tests of a depth are planned before any edge is removed, so their order has no effect.
        tasks = plan_tasks(adjacency, adjacency & ~required, depth)
        if not tasks:
            break
        results = run_tasks(_score_task, tasks, shared=(rule,), n_jobs=n_jobs, verbose=verbose)
        for (conditioning_set, pairs), scores in zip(tasks, results, strict=True):
            n_tests += len(pairs)
            for (i, j), score in zip(pairs, scores, strict=True):
                # Given its own duplicate, a variable is independent of every other.
                has_duplicate = any(duplicates[i, k] or duplicates[j, k] for k in conditioning_set)
                if has_duplicate or score <= max_scores[i, j]:
                    continue
                max_scores[i, j] = max_scores[j, i] = score
                if score > rule.cutoff:
                    adjacency[i, j] = adjacency[j, i] = False
                    separating_sets[i, j] = separating_sets[j, i] = conditioning_set
    return Skeleton(adjacency, max_scores, separating_sets, n_tests)
