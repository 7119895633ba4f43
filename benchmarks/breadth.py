"""Time every public function and method on tiny, usual and ten times larger input.

Sizes count the samples. "ragged" is the usual size with uneven lengths and as many cells. The
last column is the peak memory at the largest size. Usage: python -m benchmarks.breadth [NAME]
"""

import sys
import tracemalloc
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import sksig
from benchmarks.common import best_time, brownian
from sksig import datasets, plot


def make_paths(n, ragged, n_steps=20, n_channels=2, seed=0):
    rng = np.random.default_rng(seed)
    shifts = np.resize([-0.4, 0.4, -0.2, 0.2, 0], n) * n_steps * ragged
    X = [brownian(rng, 1, n_steps + int(shift), n_channels)[0] for shift in shifts]
    return X if ragged else np.stack(X)


def make_bags(n, ragged, seed=0):
    return [make_paths(20, ragged, 10, 1, seed + i) for i in range(n)]


def make_series(n, ragged, seed=0):
    X = datasets.make_arma_series(n, 280, power=0.5, random_state=seed)
    return [x[: 200 + ragged * 80 * (-1) ** i] for i, x in enumerate(X)]


def make_one_series(n, ragged):
    return np.random.default_rng(0).laplace(size=n)


def make_variables(n, ragged, seed=0):
    return list(zip(*(make_paths(n, ragged, 20, 1, seed + v) for v in range(4)), strict=True))


def build_two_sample_job(function, **options):
    return lambda n, ragged: partial(
        function, make_paths(n, ragged), make_paths(n, ragged, seed=1), **options
    )


def build_three_variable_job(function):
    return lambda n, ragged: partial(
        function, *(make_paths(n, ragged, seed=seed) for seed in range(3))
    )


def build_method_jobs(estimator, data, names, sizes, label=""):
    def job(method, n, ragged):
        X, new, y = data(n, ragged), data(n, ragged, seed=10**4), np.arange(n) % 2
        if method.startswith("fit"):
            return partial(getattr(estimator, method), X, y)
        bound = getattr(estimator.fit(X, y), method)
        return partial(bound, new, y) if method == "score" else partial(bound, new)

    kind = type(estimator).__name__ + label
    return [(f"{kind}.{name}", partial(job, name), sizes) for name in names.split()]


def build_hscic_score_job(n, ragged):
    X, y, Z = (make_paths(n, ragged, seed=seed) for seed in range(3))
    return partial(sksig.HSCICTest().fit(X, y, Z).score, X, y, Z)


def build_skeleton_score_job(n, ragged):
    X = make_variables(n, ragged)
    return partial(sksig.KPCSkeleton().fit(X).score, X, np.zeros((4, 4), dtype=bool))


def build_split_job(n, ragged):
    X = make_paths(n, ragged)
    table = pd.DataFrame(np.concatenate(X), columns=["a", "b"])
    table["id"] = np.repeat(np.arange(n), [len(x) for x in X])
    table["time"] = pd.to_datetime(table.groupby("id").cumcount(), unit="D")
    return partial(sksig.split_paths, table)


def build_windows_job(n, ragged):
    recording = pd.Series(
        make_one_series(20 * n, ragged), pd.date_range("2020", periods=20 * n, freq="h")
    )
    return partial(sksig.sliding_windows, recording, 20)


def build_std_job(estimator, data):
    def job(n, ragged):
        fitted = estimator.fit(data(n, ragged), np.arange(n) % 2)
        return partial(fitted.predict, data(n, ragged, seed=10**4), return_std=True)

    return job


def build_torch_job(name, n, ragged):
    import torch

    import sksig.torch

    X, Y = (
        [torch.tensor(x, requires_grad=True) for x in make_paths(n, ragged, seed=s)] for s in (0, 1)
    )
    X, Y = (X, Y) if ragged else (torch.stack(X), torch.stack(Y))
    function = getattr(sksig.torch, name)
    function = function if name == "signature_kernel" else function()
    return lambda: function(X, Y).sum().backward()


def build_jax_job(n, ragged):
    import jax

    import sksig.jax

    gradient, X = (
        jax.jit(jax.grad(lambda x: sksig.jax.signature_kernel(x).sum())),
        make_paths(n, False),
    )
    return lambda: gradient(X).block_until_ready()


def build_render_job(make, *arguments):
    """Return a job that makes a display and renders it."""

    def job():
        make(*arguments)
        plt.gcf().canvas.draw()
        plt.close("all")

    return job


def build_graph_job(estimator, use):
    """Here the size counts variables, of which each drives the next two."""

    def job(n, ragged):
        X = np.random.default_rng(0).normal(size=(40, n, 12))
        X[:, 1:, 1:] += X[:, :-1, :-1].copy()
        X[:, 2:, 1:] += X[:, :-2, :-1].copy()
        return use(estimator.fit(X))

    return job


def build_null_display_job(n, ragged):
    result = sksig.mmd_test(make_paths(n, ragged), make_paths(n, ragged, seed=1))
    return build_render_job(plot.NullDistributionDisplay.from_result, result)


def build_witness_display_job(n, ragged):
    X, Y = make_paths(n, ragged), make_paths(n, ragged, seed=1)
    return build_render_job(plot.WitnessDisplay.from_result, sksig.mmd_test(X, Y), X, Y)


def build_residuals_display_job(n, ragged):
    x = datasets.make_arma_series(1, n, power=0.5, random_state=0)[0]
    return build_render_job(plot.ResidualsDisplay.from_estimator, DIRECTION().fit([x]), x)


def build_simulator_job(function, sizes):
    return function.__name__, lambda n, ragged: partial(function, n, random_state=0), sizes


PATHS, BAGS, SERIES, POINTS = (12, 100, 1000), (3, 10, 100), (2, 20, 200), (50, 10_000, 100_000)
MANY = (12, 1000, 10_000)
DIRECTION = sksig.TimeDirectionClassifier
GRAPHS = [
    (sksig.KPCSkeleton(max_depth=1), plot.SkeletonDisplay),
    (sksig.LocalIndependenceGraph(), plot.ArrowDisplay),
]
CASES = [
    ("split_paths", build_split_job, MANY),
    ("sliding_windows", build_windows_job, MANY),
    *build_method_jobs(
        sksig.SignatureClassifier(),
        make_paths,
        "fit predict predict_proba decision_function score",
        PATHS,
    ),
    *build_method_jobs(sksig.SignatureRegressor(), make_paths, "fit predict score", PATHS),
    (
        "SignatureRegressor.predict(std)",
        build_std_job(sksig.SignatureRegressor(), make_paths),
        PATHS,
    ),
    *build_method_jobs(sksig.SignatureFeatures(), make_paths, "fit fit_transform transform", MANY),
    *build_method_jobs(
        sksig.MultiscaleSignatureKernel(), make_paths, "fit fit_transform transform", PATHS
    ),
    *build_method_jobs(
        sksig.SignatureKernel(window=5, accumulate=True),
        make_paths,
        "fit_transform transform",
        PATHS,
        "(windows)",
    ),
    *(
        (f"torch.{name}", partial(build_torch_job, name), PATHS)
        for name in ("signature_kernel", "MMDLoss", "KernelScore")
    ),
    ("jax.signature_kernel", build_jax_job, PATHS),
    ("signature_kernel", build_two_sample_job(sksig.signature_kernel), PATHS),
    *build_method_jobs(sksig.SignatureKernel(), make_paths, "fit fit_transform transform", PATHS),
    *build_method_jobs(sksig.SignatureNystroem(n_components=50), make_paths, "fit transform", MANY),
    ("squared_mmd", build_two_sample_job(sksig.squared_mmd), PATHS),
    ("squared_mmd, order 2", build_two_sample_job(sksig.squared_mmd, order=2), (4, 30, 300)),
    ("mmd_test", build_two_sample_job(sksig.mmd_test), PATHS),
    (
        "mmd_test, order 2",
        build_two_sample_job(sksig.mmd_test, order=2, n_permutations=19),
        (4, 10, 100),
    ),
    *build_method_jobs(
        sksig.HigherOrderMMDKernel(), make_bags, "fit fit_transform transform squared_mmds", BAGS
    ),
    *build_method_jobs(sksig.DistributionKernelRidge(), make_bags, "fit predict score", BAGS),
    *build_method_jobs(
        sksig.DistributionKernelRidge(n_components=50),
        make_bags,
        "fit predict",
        (3, 50, 500),
        "(50)",
    ),
    (
        "DistributionKernelRidge.predict(std)",
        build_std_job(sksig.DistributionKernelRidge(), make_bags),
        BAGS,
    ),
    ("hscic", build_three_variable_job(sksig.hscic), PATHS),
    ("HSCICTest.fit", build_three_variable_job(sksig.HSCICTest().fit), PATHS),
    ("HSCICTest.score", build_hscic_score_job, PATHS),
    (
        "KPCSkeleton.fit",
        lambda n, ragged: partial(sksig.KPCSkeleton().fit, make_variables(n, ragged)),
        (12, 50, 500),
    ),
    (
        "LocalIndependenceGraph.fit",
        lambda n, ragged: partial(sksig.LocalIndependenceGraph().fit, make_variables(n, ragged)),
        (12, 50, 500),
    ),
    (
        "reversibility_test",
        lambda n, ragged: partial(sksig.reversibility_test, make_series(n, ragged)),
        SERIES,
    ),
    *(
        (name, build_graph_job(estimator, use), (2, 5, 30))
        for estimator, display in GRAPHS
        for name, use in (
            (f"{type(estimator).__name__}.to_networkx", lambda fitted: fitted.to_networkx),
            (display.__name__, partial(build_render_job, display.from_estimator)),
        )
    ),
    ("NullDistributionDisplay", build_null_display_job, PATHS),
    ("WitnessDisplay", build_witness_display_job, PATHS),
    ("ResidualsDisplay", build_residuals_display_job, POINTS),
    ("KPCSkeleton.score", build_skeleton_score_job, (12, 50, 500)),
    *build_method_jobs(
        DIRECTION(),
        make_series,
        "fit predict predict_proba decision_function score diagnose",
        SERIES,
    ),
    *(
        case
        for rule in ("mmd", "kurtosis", "hsic")
        for case in build_method_jobs(DIRECTION(rule), make_series, "predict", SERIES, f"({rule})")
    ),
    *build_method_jobs(
        DIRECTION("signature"), make_series, "fit predict", (2, 8, 80), "(signature)"
    ),
    ("fit_arma", lambda n, ragged: partial(sksig.fit_arma, make_series(n, ragged)), SERIES),
    (
        "gaussianity_mmd",
        lambda *size: partial(sksig.gaussianity_mmd, make_one_series(*size)),
        POINTS,
    ),
    (
        "gaussianity_kurtosis",
        lambda *size: partial(sksig.gaussianity_kurtosis, make_one_series(*size)),
        POINTS,
    ),
    (
        "scalar_hsic_test",
        lambda *size: partial(
            sksig.scalar_hsic_test, make_one_series(*size), make_one_series(*size)[::-1]
        ),
        (50, 1000, 10_000),
    ),
    (
        "reverse_half",
        lambda n, ragged: partial(datasets.reverse_half, make_series(n, ragged)),
        SERIES,
    ),
    build_simulator_job(datasets.make_optimal_stopping_bags, (1, 3, 30)),
    *(
        build_simulator_job(getattr(datasets, name), (2, 1000, 10_000))
        for name in datasets.__all__
        if name.startswith("make") and "stopping" not in name
    ),
]


def main(only=""):
    plt.switch_backend("agg")
    print(f"{'':48}{'sizes':>18}{'tiny':>9}{'usual':>9}{'ragged':>9}{'large':>9}  (ms){'MB':>7}")
    for name, make, (tiny, usual, large) in CASES:
        if only not in name:
            continue
        times = [
            best_time(make(*size))[0] for size in ((tiny, False), (usual, False), (usual, True))
        ]
        job = make(large, False)
        times.append(best_time(job, repeats=1)[0])
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        columns = "".join(f"{1e3 * seconds:9.1f}" for seconds in times)
        print(f"{name:48}{(tiny, usual, large)!s:>18}{columns}{peak:13.0f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
