"""Add the adjoints of kernel values to the adjoint edges. The lane is always the last axis."""

from ..._typing import FloatArray, IntArray
from ..batch import Scaled
from ..coefficients import StripPosition
from ..packing import DIAGONAL, OUTPUT, X_START, X_STEPS, compile_internal
from ..vector import LANES


@compile_internal
def seed_far_edges(
    seeds: Scaled, pairs: IntArray, moments: int, tops: FloatArray, n_top: int, rights: FloatArray
) -> None:
    """Set the adjoints of the far edges. A kernel is 1 plus the sum along its top edge."""
    for panel in range(len(tops)):
        for entry in range(n_top):
            for lane in range(LANES):
                tops[panel, entry, lane] = 0.0
        for lane in range(LANES):
            seed = seeds.mantissa[pairs[lane], -1] if pairs[lane] >= 0 else 0.0
            tops[panel, -1, lane] = -seeds.exponent[max(pairs[lane], 0), -1]
            for entry in range(0, n_top, moments):
                tops[panel, entry, lane] = seed
    for row in range(len(rights)):
        for entry in range(2 + moments):
            for lane in range(LANES):
                rights[row, entry, lane] = tops[0, -1, lane] if entry == 1 else 0.0


@compile_internal
def seed_prefixes(
    seeds: Scaled,
    time_indices: IntArray,
    lanes: IntArray,
    row: int,
    position: StripPosition,
    moments: int,
    top: FloatArray,
) -> None:
    """Add the seed of the equal-time node below ``row`` to a panel's adjoint edge there.

    That node's kernel is 1 plus the sum along the edge, as far as the diagonal.
    """
    for lane in range(LANES):
        pair = lanes[OUTPUT, lane]
        if pair < 0 or row >= lanes[X_STEPS, lane]:
            continue
        time_index = time_indices[lanes[X_START, lane] + row]
        if time_index < 0:
            continue
        seed = seeds.mantissa[pair, time_index]
        exponent = seeds.exponent[pair, time_index] + top[-1, lane]
        if exponent:
            seed *= 2.0**exponent
        for column in range(min(row + lanes[DIAGONAL, lane] - position.column, position.n_steps)):
            top[column * moments, lane] += seed
