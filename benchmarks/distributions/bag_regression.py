"""The default regression on bags: accuracy, error bars, and blindness to a bag's size.

Usage: python -m benchmarks.distributions.bag_regression PART [n_runs]
where PART is ``bergomi``, ``filtration``, ``sizes`` or ``time``. Each run draws new data.
"""

import sys
from collections import defaultdict

import numpy as np
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.common import best_time
from sksig import DistributionKernelRidge, HigherOrderMMDKernel, SignatureKernel, squared_mmd
from sksig.datasets import make_filtration_bags
from support import bag_tasks as tasks
from support.sample_pairs import draw_increments, sum_increments

PAPER = {"path_kernel": SignatureKernel(), "n_components": 100, "random_state": 0}


def iterate_scores(name, model, bags, y):
    predicted, std = model.predict(bags, return_std=True)
    yield f"{name}: R2", r2_score(y, predicted, multioutput="raw_values")
    yield f"{name}: coverage", np.mean(np.abs(predicted - y) <= 1.96 * std, axis=0)


def run_bergomi_study(rng):
    bags, y = tasks.make_bergomi_bags(rng)
    model = DistributionKernelRidge().fit(bags[:140], y[:140])
    yield from iterate_scores("default", model, bags[140:], y[140:])
    baseline = tasks.make_moment_ridge().fit(bags[:140], y[:140]).predict(bags[140:])
    yield "ridge on moments: R2", r2_score(y[140:], baseline, multioutput="raw_values")
    drifting = [bag + np.linspace(0, 0.5, 21)[:, None] for bag in bags[140:150]]
    stds = [np.median(model.predict(some, True)[1], axis=0) for some in (drifting, bags[140:150])]
    yield "widening under a new drift", stds[0] / stds[1]


def run_filtration_study(rng):
    models = {"order 1": {"order": 1}, "order 2": {}, "kernel method, order 2": PAPER}
    for hint in 0.3, 0.05, 0.005:
        for name, (bags, y) in {
            "3 points": make_filtration_bags(hint=hint, random_state=rng.integers(2**31)),
            "9 points": tasks.make_hint_bags(rng, 100, 100, hint),
        }.items():
            fits = [DistributionKernelRidge(**kw).fit(bags[:60], y[:60]) for kw in models.values()]
            values = [fit.score(bags[60:], y[60:]) for fit in fits]
            yield f"{name}, hint {hint}: R2 of {', '.join(models)}", values


def run_size_study(rng):
    y = np.arange(260) % 2
    bags = [sum_increments(draw_increments(rng, 1, 10 + 30 * label, 10)) for label in y]
    predicted = DistributionKernelRidge().fit(bags[:60], y[:60]).predict(bags[60:])
    yield "10 or 40 paths, ridge: accuracy", np.mean((predicted > 0.5) == y[60:])
    for name, options in ("default", {}), ("kernel method", PAPER):
        model = make_pipeline(HigherOrderMMDKernel(**options), SVC(kernel="precomputed"))
        accuracy = model.fit(bags[:60], y[:60]).score(bags[60:], y[60:])
        yield f"10 or 40 paths, SVC, {name}: accuracy", accuracy

    for task, make in {
        "Hurst": tasks.make_hurst_bags,
        "hint": lambda rng, *shape: tasks.make_hint_bags(rng, *shape, 0.05),
    }.items():
        train, tests = make(rng, 100, 20), {size: make(rng, 100, size) for size in (3, 20, 100)}
        for order in 1, 2:
            model = DistributionKernelRidge(order=order).fit(*train)
            for size, test in tests.items():
                yield from iterate_scores(f"{task}, order {order}, bags of {size}", model, *test)

    pairs = sum_increments(draw_increments(rng, 1, 40 * 40, 10)).reshape(40, 2, 20, 11, 1)
    for name, kernel in ("default", None), ("kernel method", SignatureKernel()):
        values = [squared_mmd(X, Y, order=2, path_kernel=kernel) for X, Y in pairs]
        yield f"order-2 MMD of one process, {name}: mean, sd", [np.mean(values), np.std(values)]


def run_timing_study(rng):
    bags, y = tasks.make_bergomi_bags(rng, 140)
    for order in 1, 2:
        seconds, _ = best_time(DistributionKernelRidge(order=order).fit, bags, y, repeats=2)
        yield f"rough Bergomi, order {order}, one thread: seconds to fit", seconds


def main(part, n_runs=1):
    study = {
        "bergomi": run_bergomi_study,
        "filtration": run_filtration_study,
        "sizes": run_size_study,
        "time": run_timing_study,
    }[part]
    results = defaultdict(list)
    for seed in range(int(n_runs)):
        for name, values in study(np.random.default_rng([2027, seed])):
            results[name].append(values)
    for name, values in results.items():
        mean, low, high = (np.round(f(values, axis=0), 3) for f in (np.mean, np.min, np.max))
        print(f"{name}: {mean}, from {low} to {high}")


if __name__ == "__main__":
    main(*sys.argv[1:])
