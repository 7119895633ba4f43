"""Every estimator on a Dask cluster of two processes."""

import os
import signal

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose

import sksig
from sksig._parallel import iterate_tasks
from sksig._solver import cpu, packing
from sksig.datasets import make_arma_series, make_sde_graph

pytestmark = pytest.mark.xdist_group("cluster")

RNG = np.random.default_rng(0)
PATHS = RNG.normal(size=(150, 40, 2)).cumsum(axis=1) / 6
BAGS = RNG.normal(size=(14, 150, 4, 1)) * np.linspace(1, 2, 14)[:, None, None, None]
SAMPLES = RNG.normal(size=(2, 1500, 40, 1)).cumsum(axis=2)
SERIES = make_arma_series(80, 100, power=0.5, random_state=0)
# An explicit kernel gives these small jobs Gram matrices to distribute.
KERNEL_OPTIONS = {"path_kernel": sksig.SignatureKernel()}
JOBS = {
    "function": lambda: sksig.signature_kernel(PATHS),
    "kernel": lambda: sksig.SignatureKernel().fit_transform(PATHS),
    "nystroem": lambda: sksig.SignatureNystroem(n_components=60, random_state=0).fit_transform(
        PATHS
    ),
    "features": lambda: sksig.SignatureFeatures(random_state=0).fit_transform(
        np.tile(PATHS, (1, 8, 1))
    ),
    "regressor": lambda: sksig.SignatureRegressor().fit(PATHS, PATHS[:, 9, 0]).predict(-PATHS),
    "fused test": lambda: sksig.mmd_test(*SAMPLES, random_state=0).null_distribution,
    "mmd": lambda: sksig.squared_mmd(PATHS[:75, :20], PATHS[75:, :20], order=2),
    "permutations": lambda: (
        sksig.mmd_test(
            *BAGS[:2, :15], order=2, n_permutations=12, random_state=0, **KERNEL_OPTIONS
        ).null_distribution
    ),
    "bag pairs": lambda: sksig.HigherOrderMMDKernel(**KERNEL_OPTIONS).fit_transform(BAGS[:, :20]),
    "landmarks": lambda: (
        sksig.DistributionKernelRidge(n_components=20, random_state=0)
        .fit(np.vstack([BAGS, -BAGS]), np.arange(28))
        .dual_coef_
    ),
    "independence": lambda: np.log(
        sksig.HSCICTest(random_state=0, **KERNEL_OPTIONS)
        .fit(PATHS[..., :1], PATHS[..., 1:], PATHS[::-1])
        .pvalue_
    ),
    "skeleton": lambda: (
        sksig.KPCSkeleton().fit(make_sde_graph(60, 5, 8, random_state=0)[0]).pvalues_
    ),
    "direction": lambda: sksig.TimeDirectionClassifier().fit(SERIES).decision_function(SERIES),
}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("name", JOBS)
def test_workers_do_the_work_and_give_the_local_result(client, name):
    with get_task_stream(client) as stream, joblib.parallel_config(backend="dask"):
        result = JOBS[name]()
    assert_allclose(result, JOBS[name](), rtol=1e-7, atol=1e-10)
    assert any("_run_task" in str(task["key"]) for task in stream.data)


def test_no_tile_is_solved_by_the_caller(client, monkeypatch):
    sweep, tables = cpu.sweep_groups, []
    monkeypatch.setattr(cpu, "sweep_groups", lambda *a: tables.append(a[4]) or sweep(*a))
    with joblib.parallel_config(backend="dask"):
        sksig.signature_kernel(PATHS)
    groups = np.concatenate(tables)
    between_paths = groups[:, packing.X_START] != groups[:, packing.Y_START]
    assert not between_paths[groups[:, packing.OUTPUT] >= 0].any()  # only the paths' norms


class PickleCounter:
    """An object that counts how often it is pickled."""

    count = 0

    def __reduce__(self):
        PickleCounter.count += 1
        return np.zeros, (10**5,)


def test_data_is_sent_once(client):
    with joblib.parallel_config(backend="dask"):
        values = list(iterate_tasks(np.take, range(200), shared=(PickleCounter(),)))
    assert values == [0] * 200
    assert 1 <= PickleCounter.count <= 3  # Dask also pickles it to name the task


def test_killing_the_worker_that_holds_the_data_costs_only_time(client):
    X = np.tile(PATHS, (3, 1, 1))
    solver = sksig._solver.Solver(sksig._solver.StaticKernelSpec("rbf"), 1e-6, False)
    prepared = solver.prepare_paths(X.reshape(-1, 2), np.arange(len(X) + 1) * 40)
    before, total = client.run(os.getpid), 0.0
    with joblib.parallel_config(backend="dask"):
        for index, block in enumerate(solver.iterate_blocks(prepared, prepared)):
            if index == 0:
                holders = [
                    workers for key, workers in client.who_has().items() if "_run_task" not in key
                ]
                os.kill(before[holders[-1][0]], signal.SIGKILL)
            total += block.values.sum()
    assert index > 10
    assert_allclose(total, solver.compute_gram(prepared, prepared).sum(), rtol=1e-12)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != set(before.values())
