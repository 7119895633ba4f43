"""Apply a function of one series to many series, in parallel."""

from collections.abc import Callable

from .._parallel import run_tasks, split_into_batches
from .._paths import Paths
from .._typing import FloatArray

# A batch of this many time steps takes a fraction of a second.
_TIME_STEPS_PER_BATCH = 4000
# The fixed cost of a series, in time steps.
_SERIES_OVERHEAD = 100


def _map_batch[T](function: Callable[[FloatArray], T], series: Paths, indices: range) -> list[T]:
    return [function(series[index]) for index in indices]


def map_series[T](
    function: Callable[[FloatArray], T], series: Paths, n_jobs: int | None, verbose: int
) -> list[T]:
    """Return ``function(x)`` for each array ``x`` of ``series``, in order."""
    costs = (series.lengths + _SERIES_OVERHEAD) * series.n_channels
    batches = [range(*bounds) for bounds in split_into_batches(costs, _TIME_STEPS_PER_BATCH, 1)]
    batch_results = run_tasks(
        _map_batch,
        batches,
        shared=(function, series),
        n_jobs=n_jobs,
        verbose=verbose,
        description="Batches of series",
    )
    return [result for results in batch_results for result in results]
