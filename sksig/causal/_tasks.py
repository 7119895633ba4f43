"""The unit of work of the conditional independence tests. Variables are given by index."""

from typing import NamedTuple

type Pair = tuple[int, int]
type ConditioningSet = tuple[int, ...]


class Task(NamedTuple):
    """The pairs to test given one conditioning set, which share regressions or a factorisation."""

    conditioning_set: ConditioningSet
    pairs: list[Pair]
