"""The interface of a conditional independence test, which each method implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..._paths import Paths
from ..._typing import FloatArray, Seed
from ...kernels import BaseKernel
from .._tasks import ConditioningSet, Pair, Task
from .observations import remove_copies
from .statistics import compute_test_pvalue, draw_signs


class GCMTest(ABC):
    """Tests any two of the first ``n_tested`` variables, given any subset of ``conditions``.

    The designs are built once, on construction, and every test shares them and the signs.
    """

    def __init__(
        self,
        variables: list[Paths],
        *,
        n_tested: int,
        conditions: Sequence[int],
        kernel: BaseKernel,
        max_lag: int | None,
        random_state: Seed,
        verbose: int,
    ) -> None:
        self._n_tested = n_tested
        self._conditions = conditions
        self._kernel = kernel
        self._max_lag = max_lag
        self._verbose = verbose
        self._signs = draw_signs(random_state)
        self._build_designs(remove_copies(variables))

    @abstractmethod
    def _build_designs(self, variables: list[Paths]) -> None: ...

    @abstractmethod
    def iterate_draws(
        self, conditioning_set: ConditioningSet, pairs: list[Pair]
    ) -> Iterator[FloatArray]:
        """Yield each pair's likelihood ratio: the observed value, and then its null draws."""


@dataclass(frozen=True)
class PValueRule:
    """Declares a pair independent if its p-value exceeds ``cutoff``.

    A pair that cannot be tested at all scores infinity. A variable that a conditioning set
    determines is independent of every other, and scores 1.
    """

    test: GCMTest
    cutoff: float

    def compute_scores(self, task: Task) -> list[float]:
        pvalues = [compute_test_pvalue(draws) for draws in self.test.iterate_draws(*task)]
        return np.nan_to_num(pvalues, nan=1.0 if task.conditioning_set else np.inf).tolist()
