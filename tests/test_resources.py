"""Threads, interrupts, memory, caches and imports."""

import os
import re
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal

import sksig
from sksig import _limits, _parallel
from sksig._solver import cpu
from tests.processes import run_python


def measure_peak_megabytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.fixture
def walks(rng):
    return rng.normal(size=(90, 100, 2)).cumsum(axis=1) / 20


def test_concurrent_callers_get_the_serial_values_on_at_most_all_cores(walks, monkeypatch):
    expected, blas = sksig.signature_kernel(walks), threadpoolctl.threadpool_info()
    solve, active, counts = cpu.solve_pairs, set(), []

    def solve_and_count(*tile):
        active.add(threading.get_ident())
        counts.append(len(active) * (tile[4] == 1))  # the caller solves the coarsened paths
        try:
            return solve(*tile)
        finally:
            active.remove(threading.get_ident())

    monkeypatch.setattr(cpu, "solve_pairs", solve_and_count)
    with ThreadPoolExecutor(2) as pool:
        for gram in pool.map(lambda _: sksig.signature_kernel(walks, n_jobs=-1), range(2)):
            assert_allclose(gram, expected, rtol=1e-13)
    assert np.percentile(counts, 75) <= os.cpu_count()
    assert threadpoolctl.threadpool_info() == blas


def test_workers_of_an_outer_loop_divide_the_cores():
    cores = joblib.cpu_count()
    counts = joblib.Parallel(2)(joblib.delayed(_parallel.count_workers)(-1) for _ in range(2))
    assert max(counts) <= max(cores // 2, 1)
    assert _parallel.count_workers(None) == 1
    with joblib.parallel_config(n_jobs=3):
        assert _parallel.count_workers(None) == 3


@pytest.mark.parametrize(
    ("value", "expected"), [("2", 2), ("2,1", 2), (" 2 ", 2), ("", 1), ("0", 1), ("auto", 1)]
)
def test_nested_loop_reads_any_omp_num_threads(value, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 8)
    calls = [joblib.delayed(_parallel.count_workers)(-1)] * 2
    assert joblib.Parallel(2, backend="threading")(calls) == [expected] * 2


def get_thread_counts(libraries):
    return {library["num_threads"] for library in libraries.info()}


@pytest.fixture
def blas():
    """The process-wide BLAS libraries, at two threads, with no thread in control of the limit."""
    libraries = threadpoolctl.ThreadpoolController().select(threading_layer="pthreads")
    if not libraries.lib_controllers:
        pytest.skip("No BLAS library has a process-wide thread limit.")
    with ThreadPoolExecutor(1) as pool:
        limiter = pool.submit(libraries.limit, limits=2).result()
    assert get_thread_counts(libraries) == {2}
    yield libraries
    with limiter:
        pass


def test_blas_limit_is_restored_when_the_first_of_two_threads_ends_first(blas):
    first_limit, second_limit = _parallel.limit_blas_threads(), _parallel.limit_blas_threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        first.submit(first_limit.__enter__).result()
        second.submit(second_limit.__enter__).result()
        first.submit(first_limit.__exit__, None, None, None).result()
        during_second = get_thread_counts(blas)
        second.submit(second_limit.__exit__, None, None, None).result()
        assert during_second == {1}
        assert get_thread_counts(blas) == {2}


def test_user_blas_limit_applies_after_a_fit_in_a_live_thread(blas, walks):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sksig.SignatureKernel().fit_transform, walks[:4]).result()
        with threadpoolctl.threadpool_limits(1):
            assert get_thread_counts(blas) == {1}
        assert get_thread_counts(blas) == {2}


def test_user_blas_limit_survives_a_call_inside_it(blas, walks):
    with threadpoolctl.threadpool_limits(3):
        sksig.SignatureKernel().fit_transform(walks[:4])
        assert get_thread_counts(blas) == {3}
    assert get_thread_counts(blas) == {2}


def test_per_thread_limit_applies_in_every_worker(monkeypatch):
    # OpenMP substitutes for a BLAS such as MKL, whose limit is also per thread.
    openmp = threadpoolctl.ThreadpoolController().select(prefix=["libgomp", "libomp"])
    if not openmp.lib_controllers:
        pytest.skip("No OpenMP library is loaded.")
    monkeypatch.setattr(_parallel, "_find_blas_libraries", lambda: (openmp.select(), openmp))

    def count_threads_around_limit():
        with openmp.limit(limits=2):
            with _parallel.limit_blas_threads():
                inside = get_thread_counts(openmp)
            return inside, get_thread_counts(openmp)

    with _parallel.limit_blas_threads(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(count_threads_around_limit).result() == ({1}, {2})


@pytest.fixture
def _default_sigint_handler():
    """Handle SIGINT, which a process started in the background ignores."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("_default_sigint_handler")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("shape", [(400, 400, 2), (2, 40_000, 2)])
def test_ctrl_c_stops_the_work_and_keeps_the_old_fit(shape, n_jobs, walks, rng, monkeypatch):
    kernel = sksig.SignatureKernel(scale=1.0, n_jobs=n_jobs).fit(walks[:3])
    expected, sweep, cells = kernel.transform(walks[:3]), cpu.sweep_groups, []

    def sweep_and_interrupt(*arguments):
        groups = arguments[4]
        cells.append((groups[:, cpu.X_STEPS] * groups[:, cpu.Y_STEPS]).sum())
        if len(cells) == 30:
            signal.raise_signal(signal.SIGINT)
        sweep(*arguments)

    monkeypatch.setattr(cpu, "sweep_groups", sweep_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        kernel.fit_transform(rng.normal(size=shape).cumsum(axis=1) / 200)
    # Python handles the signal between compiled calls, and each is a small part of the job.
    assert max(cells) < 1e8
    assert sum(cells) < (shape[0] * shape[1]) ** 2 / 10
    assert_array_equal(kernel.transform(walks[:3]), expected)


def test_memory_is_linear_in_length_and_free_of_the_grid(rng):
    sksig.signature_kernel([[0, 1]])
    long, many = (
        rng.normal(size=shape).cumsum(axis=1) / 100 for shape in ((2, 8000, 2), (200, 200, 2))
    )
    assert measure_peak_megabytes(lambda: sksig.signature_kernel(long)) < 10  # one grid is 500 MB
    assert measure_peak_megabytes(lambda: sksig.signature_kernel(many)) < 20  # all grids are 13 GB
    X, Y = rng.normal(size=(2, 80, 20, 1)).cumsum(axis=2)
    assert (
        measure_peak_megabytes(lambda: sksig.squared_mmd(X, Y, order=2)) < 8 * 80**2 * 20**2 / 1e6
    )


HUGE = np.broadcast_to(np.arange(5.0)[:, None], (300_000, 5, 1))
KERNEL = sksig.SignatureKernel()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sksig.signature_kernel(HUGE), "GB.*SignatureNystroem"),
        (lambda: sksig.SignatureKernel().fit_transform(HUGE), "GB.*SignatureNystroem"),
        (lambda: sksig.SignatureKernel(window=10**5, scale=1).fit(HUGE), "GB.*window"),
        (lambda: sksig.MultiscaleSignatureKernel().fit_transform(HUGE), "Gram.*GB"),
        (lambda: sksig.SignatureFeatures(10**5).fit(HUGE[:9]).transform(HUGE), "GB.*batches"),
        (lambda: sksig.SignatureNystroem(n_components=10**6).fit(HUGE), "GB.*n_components"),
        (lambda: sksig.squared_mmd(HUGE, HUGE, order=2), "300,000 paths.*GB.*n_components"),
        (lambda: sksig.mmd_test(HUGE, HUGE, path_kernel=KERNEL), "GB.*n_components"),
        (
            lambda: sksig.DistributionKernelRidge(path_kernel=KERNEL).fit([HUGE] * 2, [0, 1]),
            "GB.*n_components",
        ),
        (lambda: sksig.HigherOrderMMDKernel().fit(HUGE[..., 0]), "300,000 bags.*GB"),
        (lambda: sksig.signature_kernel(np.broadcast_to(0.0, (10**6, 10**6, 2))), "GB"),
        (lambda: sksig.signature_kernel([np.ones((_limits.MAX_STEPS + 1, 2))]), "steps, past"),
        (lambda: sksig.SignatureKernel().fit(np.eye(2, _limits.MAX_STEPS + 1)), "steps, past"),
        (
            lambda: sksig.signature_kernel([np.ones((1, _limits.MAX_CHANNELS + 1))]),
            "channels, past",
        ),
        (lambda: sksig.squared_mmd(HUGE[:3], HUGE[:3], order=_limits.MAX_ORDER + 1), "order"),
        (lambda: sksig.mmd_test(HUGE[:3], HUGE[:3], n_permutations=10**12), "n_permutations"),
    ],
)
def test_oversized_jobs_are_rejected_before_any_solve(call, message, monkeypatch):
    monkeypatch.setattr(_limits, "get_memory_limit", lambda: 16 * 10**9)
    monkeypatch.setattr(cpu, "solve_pairs", None)

    def check_rejection():
        with pytest.raises(ValueError, match=message):
            call()

    assert measure_peak_megabytes(check_rejection) < 200


#: For each limit, a pattern that matches the description in its row of the manual's table.
LIMIT_ROWS = {
    "MAX_STEPS": "for a signature kernel",
    "MAX_ADDED_STEPS": "subdivi",
    "MAX_CHANNELS": "Channels in a path",
    "MAX_ORDER": "Order of an MMD",
    "MAX_SIGNATURE_DEPTH": "Depth of",
    "MAX_PERMUTATIONS": "Permutations",
    "MAX_STOPPING_DATES": "Exercise dates",
    "MAX_BODIES": "Bodies",
    "MIN_TEST_SAMPLES": "test of independence",
    "MAX_LABELS": "Distinct labels",
    "MAX_SKELETON_TESTS": "skeleton search",
    "MAX_SERIES_STEPS": "Steps in a series.*linear rule",
    "MAX_SERIES_CHANNELS": "Channels in a series",
    "MAX_LAGS": "ARMA orders",
    "MAX_HSIC_POINTS": "for HSIC",
}


def test_the_manual_states_each_limit_in_its_row():
    page = (Path(__file__).parents[1] / "doc" / "limits.rst").read_text()
    _header, *rows = re.findall(r"^ +\* - (.*?)\n +- (.*?)$", page, re.MULTILINE | re.DOTALL)
    documented = {
        name: [value for description, value in rows if re.search(pattern, description)]
        for name, pattern in LIMIT_ROWS.items()
    }
    expected = {
        name: [f"{value:,}"]
        for name, value in vars(_limits).items()
        if name.startswith(("MAX_", "MIN_"))
    }
    assert documented == expected
    assert len(rows) == len(expected)


def test_import_loads_no_optional_library():
    code = """
import sys, numba, sklearn.base, sklearn.svm
before = set(sys.modules)
import sksig, sksig.datasets, sksig.plot
print(*{name.split(".")[0] for name in set(sys.modules) - before})
"""
    optional = {"dask", "matplotlib", "networkx", "cupy", "jax", "pandas", "pykeops", "torch"}
    assert optional.isdisjoint(run_python(code).split())


def test_runs_without_a_writable_cache_directory():
    code = """
import tempfile
def deny_access(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = deny_access  # how numba tests a directory
import sksig
from sksig._solver.sweep import sweep_groups
print(sksig.signature_kernel([[0, 5]]).round(2), sweep_groups.stats.cache_path)
"""
    assert run_python(code).split() == ["[[2815.72]]", "None"]
