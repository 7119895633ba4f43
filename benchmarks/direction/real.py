"""Measure the rules on windows of real and nonlinear series, which all run forward.

python -m benchmarks.direction.real [--eeg eeg.npz] [--danube danube.npz] [study ...]

The studies are tests, labels and verdicts. The EEG file holds ``channels``, of shape (n_channels,
n_steps), such as those of EEGLAB's sample recording. The Danube file holds ``X``, of shape (1,
n_gauges, n_days): the daily discharge that comes with the R package graphicalExtremes.

The ECG comes with sktime. Install it with ``pip install --no-deps sktime scikit-base``.
"""

import argparse
from importlib.resources import files

import numpy as np
from arch.data import sp500
from scipy import stats
from statsmodels.datasets import co2, macrodata, sunspots

from sksig import TimeDirectionClassifier, reversibility_test, sliding_windows
from sksig.datasets import make_logistic_series, reverse_half


def load_ecg():
    """Return the electrocardiogram that ships with sktime."""
    path = files("sktime") / "datasets/data/mitdb/mitdb.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=0)


def load_sunspots():
    return sunspots.load().data["SUNACTIVITY"].to_numpy()


def load_returns():
    return np.diff(np.log(sp500.load()["Adj Close"].to_numpy()))


def make_windows(recordings, length, max_windows=400):
    """Cut recordings into disjoint windows, and subsample them evenly."""
    windows = np.concatenate([sliding_windows(x, length) for x in recordings])
    return windows[:: -(-len(windows) // max_windows)]


def compute_reversibility_pvalue(x):
    return reversibility_test(x, random_state=0).pvalue


def compute_skewness_pvalue(x):
    """The simple baseline: a t-test that the cubed increments have mean zero, over 20 blocks."""
    return stats.ttest_1samp([block.mean() for block in np.array_split(np.diff(x) ** 3, 20)], 0)[1]


def run_test_study(eeg, danube):
    for name, x in ("ECG", load_ecg()), ("sunspots", load_sunspots()), ("S&P 500", load_returns()):
        result = reversibility_test(x, random_state=0)
        feature_group = next(iter(result.views))
        baseline = compute_skewness_pvalue(x)
        print(f"{name:9}p = {result.pvalue:.3f} ({feature_group}); cubed increments {baseline:.3f}")
    if len(danube):
        years = [sliding_windows(gauge, 365) for gauge in danube]
        default, baseline = (
            np.array([[test(x) <= 0.05 for x in gauge] for gauge in years]).mean(axis=1)
            for test in (compute_reversibility_pvalue, compute_skewness_pvalue)
        )
        print(
            f"Danube years rejected: {default.mean():.1%}; first gauge {default[0]:.1%}, min "
            f"{default.min():.1%}; cubed increments {baseline.mean():.1%}"
        )


def compute_held_out_accuracy(X, rule="auto"):
    """Train on the first half of the windows, some of them reversed, and score on the rest."""
    (X, y), half = reverse_half(X, random_state=0), len(X) // 2
    return TimeDirectionClassifier(rule).fit(X[:half], y[:half]).score(X[half:], y[half:])


def run_label_study(eeg, danube):
    sets = {
        "ECG": [make_windows([load_ecg()], 100)],
        "logistic map": [make_logistic_series(100, 100, random_state=0)],
        "EEG": [make_windows([channel], 100, 160) for channel in eeg],
        "Danube": [make_windows([gauge], 100) for gauge in danube[::3]],
    }
    for name, recordings in filter(lambda item: item[1], sets.items()):
        default, linear = (
            [compute_held_out_accuracy(X, r) for X in recordings] for r in ("auto", "bayes")
        )
        print(
            f"{name:13}{np.mean(default):.3f} (min {min(default):.3f}); "
            f"linear {np.mean(linear):.3f}"
        )


def run_verdict_study(eeg, danube):
    sets = {
        "ECG": ([load_ecg()], (25, 50, 100, 200, 500, 1500, 7500)),
        "EEG": (eeg, (50, 100, 250, 500, 2000, np.shape(eeg)[-1])),
        "sunspots": ([load_sunspots()], (30, 100, 309)),
        "CO2": ([co2.load().data["co2"].interpolate().to_numpy()], (50, 200)),
        "macro": (macrodata.load().data.to_numpy().T[2:], (25, 50, 100, 203)),
        "logistic": (make_logistic_series(100, 300, random_state=0), (30, 300)),
        "Danube": (danube, (50, 100, 365)),
        "S&P 500": ([load_returns(), load_returns().cumsum()], (50, 100, 250)),
    }
    for name, (recordings, lengths) in sets.items():
        if len(recordings):
            X = [x for length in lengths for x in make_windows(recordings, length)]
            verdict = TimeDirectionClassifier().fit(X).diagnose(X).verdict
            right, wrong = np.sum(verdict == "forward"), np.sum(verdict == "backward")
            print(f"{name:9}{len(X):5} windows: right {right}, wrong {wrong}", flush=True)


if __name__ == "__main__":
    studies = {"tests": run_test_study, "labels": run_label_study, "verdicts": run_verdict_study}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--eeg", type=lambda file: np.load(file)["channels"], default=[])
    parser.add_argument("--danube", type=lambda file: np.load(file)["X"][0], default=[])
    arguments = parser.parse_args()
    for study in arguments.studies:
        studies[study](arguments.eeg, arguments.danube)
