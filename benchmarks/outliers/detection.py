"""False alarms and power of the outlier detector, beside LocalOutlierFactor on summary statistics.

    python -m benchmarks.outliers.detection eeg FILE  # .npz with channels (n_channels, n_steps)
    python -m benchmarks.outliers.detection simulated
    python -m benchmarks.outliers.detection archive DIRECTORY

The first rows are those of ``predict``. The comparison sets each method's threshold on the
normal test paths, so that all have exactly the same false alarm rate.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sksig import SignatureOutlierDetector, sliding_windows
from support.faults import FAULTS, inject_fault
from support.planted_changes import filter_noise

ALPHAS = (0.01, 0.05)
HELD_OUT_SETS = (
    "Computers", "CricketX", "ECGFiveDays", "Fish", "MoteStrain", "PowerCons",
    "SonyAIBORobotSurface2", "Strawberry", "ToeSegmentation1", "UMD",
)  # fmt: skip


def compute_summaries(X):
    """Return six statistics of each channel, and the correlations between channels."""
    X = np.stack([pd.DataFrame(path).interpolate(limit_direction="both") for path in X])
    increments, centred = np.diff(X, axis=1), X - X.mean(axis=1, keepdims=True)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)
    correlations = (unit.swapaxes(1, 2) @ unit)[:, *np.triu_indices(X.shape[2], 1)]
    statistics = [X.mean(axis=1), X.std(axis=1), X.min(axis=1), X.max(axis=1)]
    statistics += [increments.std(axis=1), np.abs(increments).max(axis=1)]
    return np.hstack([*statistics, correlations])


def fit_baseline(X):
    factor = LocalOutlierFactor(min(20, len(X) - 1), novelty=True)
    return make_pipeline(FunctionTransformer(compute_summaries), StandardScaler(), factor).fit(X)


def evaluate_split(train, normal, rng):
    """Return the false alarm rates, and the fraction of each fault that is detected."""
    detector, baseline = SignatureOutlierDetector().fit(train), fit_baseline(train)
    sample = normal[rng.permutation(len(normal))[:50]]
    X = np.concatenate([normal, *(inject_fault(sample, fault, rng) for fault in FAULTS)])
    kinds = np.repeat(["normal", *FAULTS], [len(normal)] + [len(sample)] * len(FAULTS))
    pvalues, is_normal = detector.compute_pvalues(X), kinds == "normal"
    flags = {f"alpha={alpha}": pvalues <= alpha for alpha in ALPHAS}
    for name, model in ("sksig", detector), ("LOF", baseline):
        scores = model.score_samples(X)
        flags[f"{name} at 1%"] = scores < np.quantile(scores[is_normal], 0.01)
    changes = np.nan_to_num(X[~is_normal] - np.tile(sample, (len(FAULTS), 1, 1)))
    suspects = detector.compute_channel_scores(X[~is_normal]).argmax(axis=1)
    is_located = suspects == changes.any(axis=1).argmax(axis=1)
    flags["channel found"] = np.r_[np.full(len(normal), np.nan), is_located]
    return pd.DataFrame(flags).groupby(kinds, sort=False).mean()


def report(name, splits, rng):
    tables = [evaluate_split(train, normal, rng) for train, normal in splits]
    print(f"\n{name}, {len(tables)} runs\n{(sum(tables) / len(tables)).T.round(3)}", flush=True)


def split_recording(recording, length, stride, n_runs):
    """Train on the half that starts at each of ``n_runs`` times, and test on the rest."""
    half = len(recording) // 2

    def cut_windows(start, stride):
        stop = start + half
        pieces = recording[start:stop], recording[: max(stop - len(recording), 0)]
        return np.concatenate(
            [sliding_windows(p, length, stride=stride) for p in pieces if len(p) >= length]
        )

    for start in np.arange(n_runs) * len(recording) // n_runs:
        yield cut_windows(start, stride), cut_windows((start + half) % len(recording), length // 2)


def run_eeg(file, n_runs, rng):
    recording = np.load(file)["channels"].T.astype(np.float64)
    for length, stride in (128, 128), (128, 16), (64, 64), (256, 64):
        splits = split_recording(recording, length, stride, n_runs)
        report(f"EEG, windows of {length} at stride {stride}", splits, rng)


def simulate_windows(rng, n_windows, stride=40, missing=0.0, degrees=None):
    """Return windows of 40 steps from four AR(0.8) channels with correlation 0.5."""
    shape = (1, (n_windows - 1) * stride + 40 + 50, 5)
    noise = rng.normal(size=shape) if degrees is None else rng.standard_t(degrees, shape)
    recording = filter_noise(noise[..., :4] + noise[..., 4:], "AR(0.8)")[0, 50:]
    recording[rng.random(recording.shape) < missing] = np.nan
    return sliding_windows(recording, 40, stride=stride)


def run_simulated(n_runs, rng):
    cases = {
        "200 paths": (200, {}),
        "30 paths": (30, {}),
        "30 paths, Student t(3) noise": (30, {"degrees": 3}),
        "200 paths, 30% missing": (200, {"missing": 0.3}),
        "1,000 windows at stride 2": (1000, {"stride": 2}),
    }
    for name, (n_windows, options) in cases.items():
        test_options = options | {"stride": 40}
        splits = (
            (
                simulate_windows(rng, n_windows, **options),
                simulate_windows(rng, 300, **test_options),
            )
            for _ in range(n_runs)
        )
        report(name, splits, rng)


def run_archive(directory, rng):
    """Take each of a set's first two classes as normal, and the other classes as outliers."""
    rows = []
    for name in HELD_OUT_SETS:
        with np.load(Path(directory) / f"{name}.npz") as data:
            X, y = (np.concatenate([data[f"{key}_train"], data[f"{key}_test"]]) for key in "Xy")
        for label in np.unique(y)[:2]:
            normal, others = (rng.permutation(X[mask]) for mask in (y == label, y != label))
            n_train = min(2 * len(normal) // 3, 200)
            train, normal = normal[:n_train], normal[n_train : n_train + 200]
            test = np.concatenate([normal, others[:100]])
            is_normal = np.arange(len(test)) < len(normal)
            pvalues = SignatureOutlierDetector().fit(train).compute_pvalues(test)
            row = {f"alpha={alpha}": np.mean(pvalues[is_normal] <= alpha) for alpha in ALPHAS}
            row["sksig AUROC"] = roc_auc_score(is_normal, pvalues)
            row["LOF AUROC"] = roc_auc_score(is_normal, fit_baseline(train).score_samples(test))
            rows.append(pd.Series(row, name=f"{name}, class {label}"))
    table = pd.DataFrame(rows)
    print(table.round(3), table.mean().round(3), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["eeg", "simulated", "archive"])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--runs", type=int, default=20)
    arguments, rng = parser.parse_args(), np.random.default_rng(1)
    match arguments.study:
        case "eeg":
            run_eeg(arguments.path, arguments.runs, rng)
        case "simulated":
            run_simulated(arguments.runs, rng)
        case "archive":
            run_archive(arguments.path, rng)


if __name__ == "__main__":
    main()
