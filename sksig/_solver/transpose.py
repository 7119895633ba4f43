"""Derive the cell update's transpose, and its derivative in the coefficient, from the update.

The update is linear in the edges, with factors that depend only on the coefficient ``r``. The
factors are differentiated in forward mode, which stores no intermediate values, and the rest in
reverse mode.
"""

from collections.abc import Sequence
from typing import Any

from .scheme import advance_cell


def _multiply(value: Any, factor: Any) -> Any:
    """Multiply by a factor, where None stands for 1."""
    return value if factor is None else value * factor


class _Factor:
    """A function of ``r``, and its derivative, which is None if it is 1."""

    def __init__(self, value: Any, derivative: Any = None) -> None:
        self.value, self.derivative = value, derivative

    def __add__(self, other: "_Factor | float") -> "_Factor":
        if not isinstance(other, _Factor):
            return _Factor(self.value + other, self.derivative)
        return _Factor(self.value + other.value, self.derivative + other.derivative)

    def __mul__(self, other: "_Factor | _Linear | float") -> "_Factor | _Linear":
        if isinstance(other, _Linear):
            return other * self
        if not isinstance(other, _Factor):
            return _Factor(
                self.value * other, other if self.derivative is None else self.derivative * other
            )
        derivative = _multiply(self.value, other.derivative) + _multiply(
            other.value, self.derivative
        )
        return _Factor(self.value * other.value, derivative)

    def __truediv__(self, other: "_Factor") -> "_Factor":
        inverse = 1.0 / other.value
        value = self.value * inverse
        change = _multiply(value, other.derivative) * -1.0 + (
            1.0 if self.derivative is None else self.derivative
        )
        return _Factor(value, change * inverse)


class _Linear:
    """A linear function of the edges: a sum of earlier ones, or one of them times a factor."""

    def __init__(
        self,
        record: list["_Linear"],
        value: Any,
        *sources: "_Linear",
        factor: "_Factor | float | None" = None,
    ) -> None:
        self.record, self.value, self.sources, self.factor = record, value, sources, factor
        self.adjoint: Any = None
        record.append(self)

    def __add__(self, other: "_Linear") -> "_Linear":
        return _Linear(self.record, self.value + other.value, self, other)

    def __mul__(self, factor: _Factor | float) -> "_Linear":
        value = self.value * (factor.value if isinstance(factor, _Factor) else factor)
        return _Linear(self.record, value, self, factor=factor)

    def add_adjoint(self, adjoint: Any) -> None:
        self.adjoint = adjoint if self.adjoint is None else adjoint + self.adjoint


def backpropagate_cell(
    scheme_index: int, r: Any, inputs: Sequence[Any], adjoints: Sequence[Any]
) -> tuple[Any, list[Any]]:
    """Return the adjoints of a cell's coefficient and of its inputs, given those of its outputs.

    Inputs are the corner, then the bottom and left edges. Outputs are the next corner, then the
    top and right edges. The operands need only the update's own arithmetic.
    """
    record: list[_Linear] = []
    corner, *edges = (_Linear(record, value) for value in inputs)
    half = len(edges) // 2
    following, top, right = advance_cell(
        scheme_index, _Factor(r), corner, edges[:half], edges[half:]
    )
    for output, adjoint in zip([following, *top, *right], adjoints, strict=True):
        output.add_adjoint(adjoint)

    r_adjoint = None
    for result in reversed(record):
        if result.adjoint is None:
            continue
        factor = result.factor
        if isinstance(factor, _Factor):
            term = _multiply(result.adjoint * result.sources[0].value, factor.derivative)
            r_adjoint = term if r_adjoint is None else term + r_adjoint
            factor = factor.value
        for source in result.sources:
            source.add_adjoint(_multiply(result.adjoint, factor))
    return r_adjoint, [value.adjoint for value in (corner, *edges)]
