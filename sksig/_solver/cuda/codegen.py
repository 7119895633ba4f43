"""Write the cell update, its transpose and the static kernels as C++, by recording them."""

from collections.abc import Callable, Iterable
from typing import Any

from ..scheme import MOMENTS, advance_cell
from ..static import PROFILE_DERIVATIVES, PROFILES
from ..transpose import backpropagate_cell


class _Variable:
    """A value whose arithmetic appends statements to ``lines``.

    A statement whose operands are all ``deferred`` is written only where its value is first used.
    The transposed update then holds few forward values at a time, and so fits in the registers.
    """

    def __init__(
        self,
        lines: list[str],
        template: str,
        *operands: "_Variable | float",
        deferred: bool = False,
    ) -> None:
        self._lines, self._template, self._operands = lines, template, operands
        self._deferred, self._name = deferred, ""
        if not deferred:
            self.write()

    def write(self) -> str:
        """Write the statement unless that is done, and return the variable's name."""
        if not self._name:
            names = [
                a.write() if isinstance(a, _Variable) else f"real({float(a)!r})"
                for a in self._operands
            ]
            self._name = f"v{len(self._lines)}"
            self._lines.append(
                f"[[maybe_unused]] const real {self._name} = {self._template.format(*names)};"
            )
        return self._name

    def _apply(self, template: str, *operands: "_Variable | float") -> "_Variable":
        deferred = all(a._deferred for a in operands if isinstance(a, _Variable))
        return _Variable(self._lines, template, *operands, deferred=deferred)

    def __add__(self, other: "_Variable | float") -> "_Variable":
        return self._apply("{} + {}", self, other)

    def __mul__(self, other: "_Variable | float") -> "_Variable":
        return self._apply("{} * {}", self, other)

    def __truediv__(self, other: "_Variable | float") -> "_Variable":
        return self._apply("divide({}, {})", self, other)

    def __rtruediv__(self, other: float) -> "_Variable":
        return self._apply("divide({}, {})", other, self)

    def maximum(self, bound: float) -> "_Variable":
        return self._apply("fmax({}, {})", self, bound)

    def sqrt(self) -> "_Variable":
        return self._apply("sqrt({})", self)

    def exp2(self) -> "_Variable":
        return self._apply("exp2({})", self)


def _write_function(declaration: str, lines: list[str]) -> str:
    return "\n    ".join([f"INLINE {declaration} {{", *lines]) + "\n}"


def _list_cell_entries(scheme_index: int, row_edge: str, column_edge: str) -> list[str]:
    """Name a cell's corner, column moments and row moments, in the cell update's order."""
    moments = range(MOMENTS[scheme_index])
    return [
        f"{row_edge}[0]",
        *(f"{column_edge}[{k}]" for k in moments),
        *(f"{row_edge}[{1 + k}]" for k in moments),
    ]


def _write_assignments(targets: list[str], values: Iterable[_Variable]) -> list[str]:
    return [f"{target} = {value.write()};" for target, value in zip(targets, values, strict=True)]


def write_cell_update(scheme_index: int) -> str:
    """Return ``advance_cell``, which replaces the left and bottom edges by the right and top."""
    lines: list[str] = []
    entries, moments = _list_cell_entries(scheme_index, "left", "bottom"), MOMENTS[scheme_index]
    r, corner, *edges = (_Variable(lines, name) for name in ["r", *entries])
    corner, top, right = advance_cell(scheme_index, r, corner, edges[:moments], edges[moments:])
    lines += _write_assignments(entries, [corner, *top, *right])
    return _write_function("void advance_cell(real r, real *left, real *bottom)", lines)


def write_transposed_update(scheme_index: int) -> str:
    """Return ``transpose_cell``, which updates the adjoint edges and returns the adjoint of r."""
    lines: list[str] = []
    input_entries = _list_cell_entries(scheme_index, "left", "bottom")
    adjoint_entries = _list_cell_entries(scheme_index, "right", "top")
    r_adjoint, adjoints = backpropagate_cell(
        scheme_index,
        _Variable(lines, "r", deferred=True),
        [_Variable(lines, name, deferred=True) for name in input_entries],
        [_Variable(lines, name) for name in adjoint_entries],
    )
    lines += [*_write_assignments(adjoint_entries, adjoints), f"return {r_adjoint.write()};"]
    parameters = "real r, const real *left, const real *bottom, real *right, real *top"
    return _write_function(f"real transpose_cell({parameters})", lines)


def _write_profile(name: str, function: Callable[[Any, Any, Any], Any]) -> str:
    lines: list[str] = []
    value = function(_Variable(lines, "metric"), _Variable(lines, "gamma"), _Variable)
    return _write_function(
        f"real {name}(real metric, real gamma)", [*lines, f"return {value.write()};"]
    )


def write_static_kernel(name: str) -> str:
    """Return ``evaluate_profile`` and ``differentiate_profile`` for a named static kernel."""
    profile = _write_profile("evaluate_profile", PROFILES[name])
    return f"{profile}\n{_write_profile('differentiate_profile', PROFILE_DERIVATIVES[name])}"
