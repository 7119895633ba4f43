"""The versions of the cell update, and the error that each makes."""

import functools
from collections.abc import Sequence
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from .._typing import FloatArray
from .collocation import collocate_cell, compute_rounding_gain
from .series import MAX_POWER, Design, compute_moment_scale, sum_series, truncate_series


class Scheme(NamedTuple):
    """One version of the cell update. Its position in ``SCHEMES`` is its scheme index."""

    moments: int  # the numbers that an edge holds
    design: Design | None  # of a power series. None means collocation.
    nanoseconds: float  # rough cost of a cell, for sizing tiles
    #: On the first dropped moment's error. A series needs more, as measured on zigzags and white
    #: noise, since its errors there do not cancel as those of collocation do.
    margin: float = 1.5


SCHEMES = (
    Scheme(1, Design(0.01, 1e-6), 0.5),
    Scheme(2, Design(0.02, 1e-6), 0.8),
    Scheme(2, Design(0.1, 1e-6), 0.9),
    Scheme(2, None, 1.2),
    Scheme(3, None, 2.2),
    Scheme(4, None, 3.5),
    Scheme(5, None, 5.5),
    Scheme(6, Design(2.0, 1e-11), 16.0, margin=18),
)
MOMENTS = tuple(scheme.moments for scheme in SCHEMES)
MAX_MOMENTS = max(MOMENTS)
#: The index of the collocation scheme, by number of moments.
COLLOCATION_SCHEME_INDICES = {
    s.moments: scheme_index for scheme_index, s in enumerate(SCHEMES) if not s.design
}
#: A path's error features: its sums of increment lengths to each power below MAX_POWER; then, for
#: each number of moments, the magnitude of the first truncated moment, and the path's sensitivity
#: to that of the other path.
TRUNCATION_OFFSET, SENSITIVITY_OFFSET, N_FEATURES = (MAX_POWER + k * MAX_MOMENTS for k in range(3))

_NANOSECONDS = tuple(scheme.nanoseconds for scheme in SCHEMES)


@register_jitable
def estimate_cell_nanoseconds(scheme_index: int, n_channels: int) -> float:
    """Estimate the time that one core spends on a cell."""
    return _NANOSECONDS[scheme_index] + 0.5 + 0.05 * n_channels


def _build_error_form(scheme: Scheme) -> FloatArray:
    moments, form = scheme.moments, np.zeros((N_FEATURES, N_FEATURES))
    # The first moment that is dropped makes this error, per unit of length^power.
    truncation, power = compute_moment_scale(moments) ** 2, 2 * moments + 1
    form[TRUNCATION_OFFSET + moments - 1, SENSITIVITY_OFFSET + moments - 1] = (
        scheme.margin * truncation
    )
    if scheme.design:
        form[:MAX_POWER, :MAX_POWER] = truncate_series(moments, scheme.design)[1]
    else:
        form[power, power] = truncation / factorial(power)  # collocation drops it within a cell too
        # Rounding adds up over every cell where a path retraces itself exactly.
        form[1, 1] = form[SENSITIVITY_OFFSET, SENSITIVITY_OFFSET] = 1e-16 * compute_rounding_gain(
            moments
        )
    return form + form.T


@functools.cache
def build_error_forms() -> FloatArray:
    """Return ``Q`` such that ``features(x) @ Q[k] @ features(y)`` estimates scheme k's error."""
    return np.stack([_build_error_form(scheme) for scheme in SCHEMES])


def advance_cell(
    scheme_index: int,
    r: Any,
    corner: Any,
    bottom: Sequence[Any],
    left: Sequence[Any],
    share_division: bool = True,
) -> tuple[Any, list[Any], list[Any]]:
    """Return a cell's outputs: the next corner in its row, and its top and right edges.

    An edge's first number is the solution's change along it. The operands need only ``+``, ``*``
    and ``/``. Each back end calls this once for each scheme with operands that record the
    arithmetic, and compiles the record. Set ``share_division`` where division is slow.
    """
    if design := SCHEMES[scheme_index].design:
        return corner + bottom[0], *sum_series(design, r, corner, bottom, left)
    return corner + bottom[0], *collocate_cell(r, corner, bottom, left, share_division)
