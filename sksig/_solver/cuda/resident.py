"""Kernels and gradients of paths that are on the device, and whose results stay there."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._typing import FloatArray, IntArray
from ..batch import make_overflow_error
from ..error_model import compute_gradient_scale
from ..terms import GramTerm
from .assessment import assess_batch
from .device import DeviceArray, load_cupy
from .layout import Operand, pack_paths, unpack_gradients
from .source import PADDING, SweepVariant
from .sweep import (
    Outputs,
    PairSet,
    Weights,
    compute_diagonal,
    launch_sweep,
    select_scheme_and_dtype,
)

if TYPE_CHECKING:
    from ..gram import Solver

#: No cell of paths with a smaller log norm is near the limit of float64.
_SAFE_LOG_NORM = 150.0


class ResidentBatch:
    """One or two samples of paths, concatenated on the device. All pairs share one scheme."""

    def __init__(
        self,
        solver: "Solver",
        points: DeviceArray,
        offsets: IntArray,
        durations: FloatArray | None,
        sample_sizes: Sequence[int],
        for_gradients: bool,
    ) -> None:
        """``points`` is C-contiguous float64. ``offsets`` and ``durations`` are on the host."""
        self._cupy = cupy = load_cupy()
        self._shape, self._normalize = points.shape, solver.normalize
        ends = [0, *itertools.accumulate(sample_sizes)]
        self._samples = list(itertools.starmap(range, itertools.pairwise(ends)))

        static, tol = solver.cell_kernel, solver.error_budget
        layout, features, float32_error, self._log_norm = assess_batch(
            cupy, static, points, offsets, durations, tol
        )
        if for_gradients:
            tol *= compute_gradient_scale(features).item()
        scheme_index, dtype = select_scheme_and_dtype(features, features, float32_error, tol)
        wide, rescale = points.shape[1] > PADDING, self._log_norm > _SAFE_LOG_NORM
        self._variant = SweepVariant(static, scheme_index, dtype, wide, rescale)
        self._operand = operand = pack_paths(cupy, static, points, layout, dtype)
        if solver.normalize:
            norms = compute_diagonal(cupy, self._variant, points.shape[1], operand, operand)
            self._operand = operand._replace(norms=norms)

    def _launch_sweep(
        self, x: Operand, y: Operand, pairs: PairSet, outputs: Outputs, weights: Weights
    ) -> None:
        adjoint = x.gradients is not None or y.gradients is not None
        variant = self._variant._replace(adjoint=adjoint)
        launch_sweep(self._cupy, variant, self._shape[1], x, y, pairs, outputs, weights)

    def _check_range(self, values: DeviceArray, dtype: np.dtype) -> DeviceArray:
        """Raise an error if ``values`` overflow ``dtype``. Mostly the norms show that none can."""
        limit = float(np.finfo(dtype).max)
        can_overflow = not self._normalize and 4 * self._log_norm > np.log(limit)
        if can_overflow and not abs(values).max().get() <= limit:
            raise make_overflow_error(dtype)
        return values

    def compute_gram(self, dtype: np.dtype) -> DeviceArray:
        """Return the kernel between the first and the last sample, in float64.

        ``dtype`` is the type whose range the values must fit.
        """
        x, y = (self._operand._replace(paths=self._samples[index]) for index in (0, -1))
        values = self._cupy.empty((len(x.paths), len(y.paths)))
        self._launch_sweep(x, y, PairSet(1, len(self._samples) == 1), Outputs(values), Weights())
        return self._check_range(values, dtype)

    def compute_weighted_sum(
        self, terms: Sequence[GramTerm], requires_grad: Sequence[bool], dtype: np.dtype
    ) -> tuple[DeviceArray, DeviceArray | None]:
        """Return the sum of the terms, and its gradient in all points unless none is required.

        The gradient is 0 in the samples that do not require it.
        """
        cupy, n_paths = self._cupy, len(self._operand.paths)
        # Each weighted kernel is added to the totals of both of its paths.
        totals, gradients = cupy.zeros(n_paths), None
        if any(requires_grad):
            gradients = cupy.zeros((self._shape[1], self._operand.layout.plane_size))
        operands = [
            self._operand._replace(
                paths=paths, totals=totals, gradients=gradients if flag else None
            )
            for paths, flag in zip(self._samples, requires_grad, strict=True)
        ]
        constants = []
        for term in terms:
            x, y = operands[term.first], operands[term.second]
            pairs = PairSet(term.n_grams, term.first == term.second)
            # A normalised diagonal is constant. Its gradient would be a difference of large terms.
            diagonal = term.diagonal and not self._normalize
            if isinstance(term.weights, float):
                weights = Weights(None, term.weights, diagonal)
            else:
                matrix = cupy.asarray(term.weights, dtype=np.float64, order="C")
                weights = Weights(matrix, 1.0, diagonal)
            self._launch_sweep(x, y, pairs, Outputs(), weights)
            if pairs.triangular and term.diagonal and self._normalize:
                trace = len(x.paths) if weights.matrix is None else weights.matrix.trace()
                constants.append(weights.common * trace)
        value = self._check_range(sum(constants, totals.sum() / 2), dtype)
        if gradients is None:
            return value, None

        for operand in operands:
            if self._normalize and operand.gradients is not None:
                # The norm's power is -1/2, and a path is both arguments of k(x, x).
                x = operand._replace(totals=None)
                weights = Weights(totals[x.paths.start : x.paths.stop], -1.0)
                pairs = PairSet(len(x.paths))
                self._launch_sweep(x, x._replace(gradients=None), pairs, Outputs(), weights)
        packed = self._operand._replace(gradients=gradients)
        return value, unpack_gradients(cupy, self._variant.static, packed, self._shape)
