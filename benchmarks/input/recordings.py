"""Accuracy on time series with other rates, gaps and missing values.

Usage: python -m benchmarks.input.recordings simulated
       python -m benchmarks.input.recordings archive DIRECTORY [NAME ...]

DIRECTORY is that of ``benchmarks.supervised.accuracy``.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.supervised.accuracy import ARCHIVE, load_dataset
from sksig import SignatureClassifier, SignatureRegressor
from support import recordings


def report_scores(name, model, train, test):
    """Print the score with the time index, and with the bare values."""
    indexed = model.fit(*train).score(*test)
    train, test = (([path.to_numpy() for path in X], y) for X, y in (train, test))
    print(f"{name:40}{indexed:8.3f}{model.fit(*train).score(*test):8.3f}", flush=True)


def run_simulated():
    rng = np.random.default_rng(0)
    print(f"{'':40}{'indexed':>8}{'arrays':>8}")
    for rate in (40, 70, 150, 400):
        train, test = recordings.make_sines(rng, 100, 100), recordings.make_sines(rng, 200, rate)
        report_scores(f"sines, 100 Hz then {rate} Hz", SignatureClassifier(), train, test)
    for frequency, count in (("10min", 39), ("1h", 7)):
        samples = (recordings.make_bars(rng, 200, frequency, count) for _ in range(2))
        report_scores(f"volatility, bars of {frequency}", SignatureRegressor(), *samples)
    for gap in (20, 2000, 10**9):
        samples = (recordings.make_segments(rng, 200, gap) for _ in range(2))
        report_scores(f"AR(0.5), segments {gap:,} apart", SignatureClassifier(), *samples)


def report_dropped_rows(directory):
    X, y, X_test, y_test = load_dataset(directory, "ArrowHead")
    train, test = ([pd.Series(path[:, 0]) for path in array] for array in (X, X_test))
    model, dropped = (
        SignatureClassifier().fit(train, y),
        recordings.drop_rows(np.random.default_rng(0), test, 0.5),
    )
    by_hand = [np.interp(train[0].index, path.index, path) for path in dropped]
    for name, paths in {"complete": test, "half dropped": dropped, "interpolated": by_hand}.items():
        print(f"ArrowHead, {name}: {model.score(paths, y_test):.3f}", flush=True)


def run_archive(directory, *names):
    report_dropped_rows(directory)
    print(f"{'30% missing':30}{'NaN':>8}{'by hand':>8}")
    scores = []
    for name in names or ARCHIVE.split():
        X, y, X_test, y_test = load_dataset(directory, name)
        rng = np.random.default_rng(0)
        masked = [recordings.hide_values(rng, array, 0.3) for array in (X, X_test)]
        forms = masked, map(recordings.interpolate_values, masked)
        scores.append([SignatureClassifier().fit(a, y).score(b, y_test) for a, b in forms])
        print(f"{name:30}{scores[-1][0]:8.3f}{scores[-1][1]:8.3f}", flush=True)
    print(f"{'mean':30}" + "".join(f"{mean:8.3f}" for mean in np.mean(scores, axis=0)))


if __name__ == "__main__":
    studies = {"simulated": run_simulated, "archive": run_archive}
    studies[sys.argv[1]](*sys.argv[2:])
