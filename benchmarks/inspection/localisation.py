"""How often the top channel and interval contain a planted change, beside a plain swap.

    python -m benchmarks.inspection.localisation [--model pipeline] [--runs 50] [--baseline]

The change covers 10 of 60 steps, from a random step of one of three channels. The top cell is right
if it is in that channel and overlaps those steps. The baseline swaps intervals between paths
without joining them to the steps around them. Predictions are scored on all test paths that have
the change, and on those where the model detected it.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from sksig import SignatureClassifier, SignatureFeatures
from sksig.inspection import compute_attributions, compute_importance
from support.planted_changes import CHANGES, make_planted_change

N_TRAIN, N_TEST, N_STEPS, N_CHANNELS, N_INTERVALS, WIDTH, N_REPEATS = 80, 16, 60, 3, 6, 10, 5
MODELS = {
    "classifier": SignatureClassifier,
    "pipeline": lambda: make_pipeline(
        SignatureFeatures(2000, random_state=0), LogisticRegression()
    ),
}
#: The first two were used for tuning.
PROCESSES = ("white noise", "random walk", "AR(0.8)", "smooth", "missing", "irregular")


def swap_intervals(model, X, y, rng):
    """Return the importances and the attributions of a plain swap."""
    decreases = np.zeros((len(X), N_INTERVALS, N_CHANNELS))
    importances, before = np.zeros((N_INTERVALS, N_CHANNELS)), model.decision_function(X)
    intervals = np.array_split(np.arange(N_STEPS), N_INTERVALS)
    for _, (interval, steps), channel in product(
        range(N_REPEATS), enumerate(intervals), range(N_CHANNELS)
    ):
        swapped = X.copy()
        swapped[:, steps, channel] = rng.permutation(X[:, steps, channel])
        after = model.decision_function(swapped)
        decreases[:, interval, channel] += np.sign(before) * (before - after)
        importances[interval, channel] += log_loss(y, 1 / (1 + np.exp(-after)))
    return importances, decreases


def make_paths(rng, process, change, channel, start):
    """The last two processes are AR(0.8), less 20% of the values or of the time-stamped rows."""
    base = "AR(0.8)" if process in ("missing", "irregular") else process
    shape = (N_TRAIN + N_TEST, N_STEPS, N_CHANNELS)
    X, y = make_planted_change(rng, base, change, shape, channel, start, start + WIDTH)
    if process == "missing":
        X[rng.random(shape) < 0.2] = np.nan
    elif process == "irregular":
        is_kept = rng.random(shape[:2]) > 0.2
        is_kept[:, [0, -1]] = True
        X = [pd.DataFrame(x).rename_axis("time")[keep] for x, keep in zip(X, is_kept, strict=True)]
    return X, y


def run_once(rng, make_model, process, change, with_baseline):
    channel, start = rng.integers(N_CHANNELS), rng.integers(N_STEPS - WIDTH + 1)
    X, y = make_paths(rng, process, change, channel, start)
    model, X, y = make_model().fit(X[:N_TRAIN], y[:N_TRAIN]), X[N_TRAIN:], y[N_TRAIN:]
    is_planted = np.zeros((N_INTERVALS, N_CHANNELS), bool)
    is_planted[np.arange(start, start + WIDTH) * N_INTERVALS // N_STEPS, channel] = True
    explanations = {
        "": (
            compute_importance(model, X, y, n_intervals=N_INTERVALS).importances_mean,
            compute_attributions(model, X, n_intervals=N_INTERVALS),
        )
    }
    if with_baseline and process not in ("missing", "irregular"):
        explanations["swap: "] = swap_intervals(model, X, y, rng)
    row = {"process": process, "change": change, "accuracy": model.score(X, y)}
    is_detected = model.predict(X)[y == 1] == 1
    for prefix, (importances, attributions) in explanations.items():
        tops = attributions[y == 1].reshape(N_TEST // 2, -1).argmax(axis=1)
        row[f"{prefix}model"] = float(is_planted.flat[importances.argmax()])
        row[f"{prefix}prediction"] = is_planted.flat[tops].mean()
        row[f"{prefix}if detected"] = pd.Series(is_planted.flat[tops][is_detected]).mean()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="classifier")
    parser.add_argument("--runs", type=int, default=50, help="for each change, over all processes")
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=CHANGES)
    parser.add_argument("--baseline", action="store_true", help="also run the plain swap")
    arguments, rng = parser.parse_args(), np.random.default_rng(1)
    rows = [
        run_once(
            rng,
            MODELS[arguments.model],
            PROCESSES[run % len(PROCESSES)],
            change,
            arguments.baseline,
        )
        for run, change in product(range(arguments.runs), arguments.changes)
    ]
    for key in "change", "process":
        means = pd.DataFrame(rows).groupby(key, sort=False).mean(numeric_only=True)
        print(means.round(2).to_string())


if __name__ == "__main__":
    main()
