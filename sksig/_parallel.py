"""Run pure tasks on joblib's threads, or on a cluster, with a progress bar."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from ._typing import FloatArray, IntArray
from ._validation import check_integer

_BLOCK_ENTRIES = 2**22


@functools.cache
def _find_blas_libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Return the BLAS libraries with a process-wide thread limit, and those with one per thread."""
    blas = ThreadpoolController().select(user_api="blas")
    process_wide, per_thread = list[str](), list[str]()
    for library in blas.info():
        api, layer = library["internal_api"], library.get("threading_layer")
        is_per_thread = api == "mkl" or (api, layer) == ("openblas", "openmp")
        (per_thread if is_per_thread else process_wide).append(library["filepath"])
    return blas.select(filepath=process_wide), blas.select(filepath=per_thread)


class _ProcessState:
    """The core slots and the process-wide BLAS limit, shared by all concurrent callers."""

    def __init__(self) -> None:
        self.core_slots = threading.Semaphore(os.cpu_count() or 1)
        self.in_task = threading.local()
        self._lock = threading.Lock()
        self._caller_count = 0

    @contextlib.contextmanager
    def share_blas_limit(self, libraries: ThreadpoolController) -> Iterator[None]:
        """Limit ``libraries`` to one thread from the first caller's entry to the last one's exit.

        threadpoolctl ignores all threads but the one that set a limit, until that thread exits a
        limiter's ``with`` block. The first and last callers can differ, so each exits one at once.
        """
        with self._lock:
            if not self._caller_count:
                self._limiter = libraries.limit(limits=1)
                with libraries.limit(limits=None):
                    pass
            self._caller_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._caller_count -= 1
                if not self._caller_count:
                    with self._limiter:  # its exit restores the original limits
                        pass


_state = _ProcessState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=functools.partial(_ProcessState.__init__, _state))


@contextlib.contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Keep BLAS to one thread, so that ``n_jobs`` alone sets how many cores are used."""
    process_wide, per_thread = _find_blas_libraries()
    with _state.share_blas_limit(process_wide), per_thread.limit(limits=1):
        yield


def _read_omp_thread_count() -> int:
    """Return the outermost entry of the list in ``OMP_NUM_THREADS``, or 1 if it is invalid."""
    entry = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(int(entry), 1) if entry.isdecimal() else 1


def count_workers(n_jobs: int | None) -> int:
    """Return how many tasks will run at once."""
    if n_jobs is not None and check_integer(n_jobs, "n_jobs", -(2**31)) == 0:
        raise ValueError("n_jobs must be None or an integer other than 0.")
    if n_jobs == 1 or getattr(_state.in_task, "active", False):
        return 1
    backend, configured = get_active_backend(prefer="threads")
    if n_jobs is None:
        # Asked without a preference, because one makes joblib forget a configured n_jobs.
        configured = get_active_backend()[1]
        n_jobs = backend.default_n_jobs if configured is None else configured
    workers = int(backend.effective_n_jobs(n_jobs))
    if n_jobs < 0 and backend.nesting_level and backend.uses_threads:
        # Inside another joblib loop, which sets each worker's thread count in OMP_NUM_THREADS.
        return min(workers, _read_omp_thread_count())
    return workers


def split_into_batches(
    sizes: FloatArray | IntArray, budget: float, multiple: int, start: int = 0
) -> list[tuple[int, int]]:
    """Split items into batches of about ``budget`` in total size, in multiples of ``multiple``."""
    cumulative, batches = np.cumsum(sizes), []
    while start < len(sizes):
        count = int(np.searchsorted(cumulative, cumulative[start] - sizes[start] + budget)) - start
        stop = start + max(count // multiple, 1) * multiple
        if stop + multiple > len(sizes):  # the remainder would not fill a group of lanes
            stop = len(sizes)
        batches.append((start, stop))
        start = stop
    return batches


def get_caller_device_id() -> int | None:
    """Return the CUDA device of the thread that started the tasks, or None if CuPy is not in use.

    CUDA keeps a current device for each thread, and a new thread starts with device 0.
    """
    if getattr(_state.in_task, "active", False):
        return _state.in_task.device_id
    cupy = sys.modules.get("cupy")
    return cupy.cuda.get_device_id() if cupy and cupy.cuda.is_available() else None


def _run_task[Result](
    function: Callable[..., Result],
    shared: tuple[Any, ...],
    task: tuple[Any],
    device_id: int | None,
) -> Result:
    with _state.core_slots, limit_blas_threads():
        _state.in_task.active, _state.in_task.device_id = True, device_id
        try:
            return function(*shared, *task)
        finally:
            _state.in_task.active = False


def _publish_data(shared: tuple[Any, ...]) -> Any:
    """Send the shared data to a Dask cluster once, in a form that outlives any worker."""
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        return shared
    import dask

    # Scattered data dies with its worker. The scheduler can run a submitted task again.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(functools.partial(tuple, shared), pure=False, key=None)


def track_progress[Item](
    items: Iterable[Item], description: str | None, verbose: int, total: int | None = None
) -> Iterator[Item]:
    """Iterate over ``items``, with a progress bar if ``verbose``."""
    if not verbose:
        return iter(items)
    # Imported on demand, because the import warns in a notebook that lacks ipywidgets.
    from tqdm.auto import tqdm

    return iter(tqdm(items, description, total))


def iterate_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[Any],
    *,
    shared: tuple[Any, ...] = (),
    n_jobs: int | None = None,
    verbose: int = 0,
    description: str | None = None,
) -> Iterator[Result]:
    """Yield ``function(*shared, task)`` for each task, in order.

    ``shared`` holds the bulk data, which reaches each worker once. Tasks should be small
    objects, and take under a second each. A call made from inside a task runs serially.
    """
    workers = count_workers(n_jobs)
    results: Iterator[Result]
    with limit_blas_threads():
        if workers == 1 or len(tasks) < 2:
            results = (function(*shared, task) for task in tasks)
        else:
            published, device_id = _publish_data(shared), get_caller_device_id()
            # Inside a tuple, a task is never scattered.
            calls = (
                joblib.delayed(_run_task)(function, published, (task,), device_id) for task in tasks
            )
            streams = get_active_backend(prefer="threads")[0].supports_return_generator
            parallel = joblib.Parallel(
                workers, prefer="threads", return_as="generator" if streams else "list"
            )
            results = iter(parallel(calls))
        yield from track_progress(results, description, verbose, len(tasks))


def run_tasks[Result](
    function: Callable[..., Result], tasks: Sequence[Any], **options: Any
) -> list[Result]:
    """Return the results of :func:`iterate_tasks` as a list."""
    return list(iterate_tasks(function, tasks, **options))


def iterate_row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Split a matrix into row blocks that are small enough for several temporary copies."""
    block_size = max(_BLOCK_ENTRIES // max(n_columns, 1), 1)
    return (slice(start, min(start + block_size, n_rows)) for start in range(0, n_rows, block_size))
