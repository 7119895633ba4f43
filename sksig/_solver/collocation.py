"""The cell update by Gauss collocation, which is cheapest for large increments.

It gives the exact kernel between signatures in which each increment's exponential is replaced by
its diagonal Pade approximant, ``1 + x sum_j w_j / (1 - pole_j x)``. In those partial fractions a
cell's equations decouple: with a stage ``f_j`` of the bottom edge and ``g_k`` of the left,

    u_jk = (corner + pole_j f_j + pole_k g_k) / (1 - r pole_j pole_k),

and ``f_j`` gains ``r sum_k w_k u_jk``. Stages are real or come in conjugate pairs, of which one is
kept, times its weight. An edge lists their real and imaginary parts. The first real part is
replaced by the sum of all, which is the solution's change along the edge.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .series import build_integration_matrix, combine_terms

#: A real and an imaginary part, of which the second may be None.
type _Complex = tuple[Any, Any]


class _Stage(NamedTuple):
    pole: complex
    weight: complex
    size: int  # 2 if it represents a conjugate pair


@functools.cache
def _compute_stages(moments: int) -> list[_Stage]:
    poles, vectors = np.linalg.eig(build_integration_matrix(moments))
    weights = vectors[0] * np.linalg.inv(vectors)[:, 0]
    kept = [k for k in np.argsort(poles.imag) if poles[k].imag >= 0]
    return [_Stage(complex(poles[k]), complex(weights[k]), 1 + bool(poles[k].imag)) for k in kept]


def compute_rounding_gain(moments: int) -> float:
    """Return the factor by which the stages' weights magnify rounding."""
    return sum(stage.size * abs(stage.weight) for stage in _compute_stages(moments)) ** 2


def _apply_sign(value: Any, sign: int) -> Any:
    return value if sign > 0 or value is None else value * -1.0


def _add_terms(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else a + b


def _iterate_ratios(r: Any, denominators: list[Any], share_division: bool) -> Iterator[Any]:
    """Yield ``r`` over each denominator. With ``share_division``, one division serves two."""
    halves = (denominators[::2], denominators[1::2]) if share_division else (denominators, [])
    for a, b in itertools.zip_longest(*halves):
        shared = r / (a if b is None else a * b)
        yield from [shared] if b is None else [shared * b, shared * a]


def _compute_couplings(
    stages: list[_Stage], r: Any, share_division: bool
) -> dict[tuple[int, int, int], _Complex]:
    """Return ``r w_j w_k / (1 - r pole_j pole_k)`` by ``(j, k, sign)``. -1 conjugates stage k."""
    numerators, denominators = dict[tuple[int, int, int], _Complex](), []
    for (j, a), (k, b) in itertools.combinations_with_replacement(enumerate(stages), 2):
        for sign in (1, -1)[: min(a.size, b.size)]:
            pole, weight = (z if sign > 0 else z.conjugate() for z in (b.pole, b.weight))
            root = 1 / (a.pole * pole)
            residue = -max(a.size, b.size) * a.weight * weight * root
            if j == k and (sign < 0 or a.size == 1):
                numerators[j, k, sign] = residue.real, None
                denominators.append(r + -root.real)
            else:
                remainder = -residue * root.conjugate()
                numerators[j, k, sign] = (
                    r * residue.real + remainder.real,
                    r * residue.imag + remainder.imag,
                )
                denominators.append((r + -2 * root.real) * r + abs(root) ** 2)
    couplings, ratios = {}, _iterate_ratios(r, denominators, share_division)
    for ((j, k, sign), (real, imag)), ratio in zip(numerators.items(), ratios, strict=True):
        real, imag = ratio * real, None if imag is None else ratio * imag
        couplings[k, j, sign], couplings[j, k, sign] = (real, _apply_sign(imag, sign)), (real, imag)
    return couplings


def _unpack_edge(stages: list[_Stage], edge: Sequence[Any]) -> list[list[Any]]:
    values = iter(edge)
    return [[next(values), next(values) if stage.size == 2 else None] for stage in stages]


def _iterate_stage_values(
    stages: list[_Stage], edge: list[list[Any]], corner: Any
) -> Iterator[_Complex]:
    """Yield ``corner + pole_j f_j`` for each stage."""
    first = functools.reduce(
        _add_terms, [_apply_sign(real, -1) for real, _ in edge[1:]], edge[0][0]
    )
    for j, (stage, (real, imag)) in enumerate(zip(stages, edge, strict=True)):
        z, components = stage.pole / (stage.size * stage.weight), [real if j else first, imag]
        imaginary = None if imag is None else combine_terms(None, [z.imag, z.real], components)
        yield combine_terms(corner, [z.real, -z.imag], components), imaginary


def collocate_cell(
    r: Any, corner: Any, bottom: Sequence[Any], left: Sequence[Any], share_division: bool = True
) -> tuple[list[Any], list[Any]]:
    """Return a cell's top and right edges."""
    stages, gain = _compute_stages(len(bottom)), None
    couplings = _compute_couplings(stages, r, share_division)
    top, right = _unpack_edge(stages, bottom), _unpack_edge(stages, left)
    stage_values = (
        enumerate(_iterate_stage_values(stages, top, corner)),
        enumerate(_iterate_stage_values(stages, right, None)),
    )
    for (j, a), (k, b) in itertools.product(*stage_values):
        real, signs = a[0] + b[0], (1, -1)[: min(stages[j].size, stages[k].size)]
        real_gain = real * functools.reduce(
            _add_terms, [couplings[j, k, sign][0] for sign in signs]
        )
        for sign in signs:
            imag, (p, q) = _add_terms(a[1], _apply_sign(b[1], sign)), couplings[j, k, sign]
            real_gain = combine_terms(real_gain, [_apply_sign(q, -1)], [imag])
            complex_stages = [stage for stage in (top[j], right[k]) if stage[1] is not None]
            if len(complex_stages) == 1:
                complex_stages[0][1] = combine_terms(complex_stages[0][1], [p, q], [imag, real])
            elif complex_stages:
                imag_gain = combine_terms(None, [p, q], [imag, real])
                top[j][1], right[k][1] = (
                    top[j][1] + imag_gain,
                    right[k][1] + _apply_sign(imag_gain, sign),
                )
        for index, stage in (j, top[j]), (k, right[k]):
            stage[0] = stage[0] + real_gain if index else stage[0]
        gain = _add_terms(gain, real_gain)
    top[0][0], right[0][0] = top[0][0] + gain, right[0][0] + gain
    top, right = ([x for stage in edge for x in stage if x is not None] for edge in (top, right))
    return top, right
