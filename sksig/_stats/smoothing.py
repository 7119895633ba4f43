"""Moving averages along packed paths."""

import numpy as np

from .._jit import compiled
from .._typing import FloatArray, IntArray


@compiled
def compute_ewma(values: FloatArray, time_indices: IntArray, span: float) -> FloatArray:
    """Return the exponentially weighted moving average whose smoothing factor is ``1 / span``.

    It restarts from zero where ``time_indices`` is 0. It is compiled because one call of SciPy's
    ``lfilter`` costs more than a short path does.
    """
    averages, average = np.empty(len(values)), 0.0
    for row, value in enumerate(values):
        average = (average if time_indices[row] else 0.0) * (1 - 1 / span) + value / span
        averages[row] = average
    return averages
