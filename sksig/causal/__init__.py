"""Conditional independence between processes, and their causal graphs."""

from ._graph import LocalIndependenceGraph
from ._hscic import hscic
from ._independence import HSCICTest
from ._skeleton import KPCSkeleton

__all__ = ["HSCICTest", "KPCSkeleton", "LocalIndependenceGraph", "hscic"]
