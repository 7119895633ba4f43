"""The untuned classifier, regressor and features beside MiniRocket, on one thread each.

Usage: python -m benchmarks.supervised.accuracy FOLDER [archive] [regression] [large] [simulated]

FOLDER holds sets of the UCR, UEA and Monash archives (timeseriesclassification.com) on their
official splits, each as ``NAME.npz`` with ``X_train`` (paths, steps, channels; padded with NaN),
``y_train``, ``X_test`` and ``y_test``. MiniRocket comes from
``pip install --no-deps sktime scikit-base``.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gmean, kurtosis, skew
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sktime.transformations import rocket
from threadpoolctl import threadpool_limits

from sksig import SignatureClassifier, SignatureFeatures, SignatureRegressor

ARCHIVE = (
    "ACSF1 ArrowHead ArticularyWordRecognition BasicMotions Beef CBF Chinatown ERing Epilepsy "
    "GunPoint Handwriting ItalyPowerDemand JapaneseVowels Libras OSULeaf PigCVP SyntheticControl "
    "Trace"
)
CLASSIFIER, REGRESSOR = RidgeClassifierCV(np.logspace(-3, 3, 10)), RidgeCV(np.logspace(-3, 6, 19))


def load_dataset(directory, name):
    data = np.load(Path(directory) / f"{name}.npz")
    return [data[key] for key in ("X_train", "y_train", "X_test", "y_test")]


def predict_minirocket(ridge, X, y, X_test):
    """It needs nine steps, so shorter paths repeat their last. Ragged ones get its own variant."""
    if np.isnan(X).any():
        transformer = rocket.MiniRocketMultivariateVariable(
            random_state=0, pad_value_short_series=0
        )
        X, X_test = ([pd.DataFrame(x[~np.isnan(x[:, 0])]) for x in part] for part in (X, X_test))
    else:
        kind = rocket.MiniRocket if X.shape[2] == 1 else rocket.MiniRocketMultivariate
        transformer, widths = kind(random_state=0), [(0, 0), (0, 0), (0, max(9 - X.shape[1], 0))]
        X, X_test = (np.pad(part.transpose(0, 2, 1), widths, "edge") for part in (X, X_test))
    model = make_pipeline(StandardScaler(with_mean=False), clone(ridge))
    model.fit(transformer.fit_transform(X).to_numpy(), y)
    return model.predict(transformer.transform(X_test).to_numpy())


def compute_summaries(X):
    steps = np.diff(X, axis=1)
    lagged = (steps[:, 1:] * steps[:, :-1]).mean(axis=1) / (steps.var(axis=1) + 1e-12)
    moments = [f(part, axis=1) for part in (X, steps) for f in (np.mean, np.std, skew, kurtosis)]
    return np.nan_to_num(np.hstack([*moments, lagged]))


def predict_from_summaries(ridge, X, y, X_test):
    model = make_pipeline(FunctionTransformer(compute_summaries), StandardScaler(), clone(ridge))
    return model.fit(X, y).predict(X_test)


def time_call(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def predict_classifier(X, y, X_test):
    model = SignatureClassifier().fit(X, y)
    probabilities = model.predict_proba(X_test)
    return model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)


def compute_calibration_error(confidence, right):
    """The expected calibration error of the likeliest class, over ten bins."""
    bins = np.minimum(10 * confidence, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(bins)


def compare_methods(sets, baselines):
    rows, confidences, rights = {}, [], []
    for name, (X, y, X_test, y_test) in sets:
        (labels, confidence), own = time_call(predict_classifier, X, y, X_test)
        peer, theirs = time_call(predict_minirocket, CLASSIFIER, X, y, X_test)
        found = {"classifier": labels, "MiniRocket": peer}
        found |= {key: predict(X, y, X_test) for key, predict in baselines.items()}
        rows[name] = {key: np.mean(values == y_test) for key, values in found.items()}
        rows[name] |= {"seconds": own, "MiniRocket's": theirs}
        confidences.append(confidence)
        rights.append(labels == y_test)
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())
    print(f"Worst gap to MiniRocket {(table.classifier - table.MiniRocket).min():+.3f}")
    print(
        f"Time over MiniRocket's, geometric mean {gmean(table.iloc[:, -2] / table.iloc[:, -1]):.2f}"
    )
    error = compute_calibration_error(np.concatenate(confidences), np.concatenate(rights))
    print(f"Pooled calibration error {error:.3f}\n")


def predict_from_features(X, y, X_test):
    return (
        make_pipeline(SignatureFeatures(random_state=0), clone(CLASSIFIER))
        .fit(X, y)
        .predict(X_test)
    )


def measure_archive(directory):
    compare_methods(
        ((name, load_dataset(directory, name)) for name in ARCHIVE.split()),
        {"features": predict_from_features},
    )


def measure_large(directory):
    compare_methods(((name, load_dataset(directory, name)) for name in ("PLAID", "PenDigits")), {})


def simulate_processes(rng, strength):
    """Yield paths of 100 steps in which each of several effects has the given strengths."""
    steps, other = rng.normal(size=(2, len(strength), 100))
    s, time = strength[:, None], np.linspace(0, 1, 100)
    variance, clustered = np.ones(len(s)), np.empty_like(steps)
    for step in range(100):
        clustered[:, step] = np.sqrt(variance) * steps[:, step]
        variance = (
            0.1 + 0.3 * strength * clustered[:, step] ** 2 + (0.9 - 0.3 * strength) * variance
        )
    effects = {
        "volatility": [steps * (1 + 0.2 * s)],
        "drift": [steps + 0.25 * s],
        "momentum": [
            np.array(
                [lfilter([1], [1, -0.25 * a], e) for a, e in zip(strength, steps, strict=True)]
            )
        ],
        "clustering": [clustered],
        "jumps": [steps + 4 * other * (rng.uniform(size=steps.shape) < 0.03 * s)],
        "rising variance": [steps * np.sqrt(1 + s * (time - 0.5))],
        "correlation": [steps, 0.25 * s * steps + np.sqrt(1 - s**2 / 16) * other],
        "lead": [steps, 0.25 * s * np.roll(steps, 1, axis=1) + np.sqrt(1 - s**2 / 16) * other],
    }
    for name, channels in effects.items():
        yield name, np.stack(channels, axis=2).cumsum(axis=1)


def split(X, y, n_train):
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def measure_simulated(directory):
    """Tasks that played no part in the design."""
    y, digits = np.arange(700) % 2, load_digits()
    sets = [(name, split(X, y, 200)) for name, X in simulate_processes(np.random.default_rng(0), y)]
    sets.append(("digits, by rows", split(digits.images, digits.target, 300)))
    compare_methods(sets, {"summaries": lambda *data: predict_from_summaries(CLASSIFIER, *data)})


def measure_regression(directory):
    rng, rows, covered = np.random.default_rng(1), {}, []
    sets = [(name, load_dataset(directory, name)) for name in ("Covid3Month", "Tecator")]
    strength = rng.uniform(0, 2, 400)
    sets += [(name, split(X, strength, 200)) for name, X in simulate_processes(rng, strength)]
    for name, (X, y, X_test, y_test) in sets:
        y, y_test = y.astype(float), y_test.astype(float)
        mean, std = SignatureRegressor().fit(X, y).predict(X_test, return_std=True)
        found = {"regressor": mean, "MiniRocket": predict_minirocket(REGRESSOR, X, y, X_test)}
        found["summaries"] = predict_from_summaries(REGRESSOR, X, y, X_test)
        rows[name] = {key: np.sqrt(np.mean((p - y_test) ** 2)) for key, p in found.items()}
        covered.append(np.abs(mean - y_test) < 1.96 * std)
        rows[name]["coverage"] = covered[-1].mean()
    print(pd.DataFrame(rows).T.round(4).to_string())
    print(f"Pooled coverage of 95% intervals {np.concatenate(covered).mean():.3f}\n")


STUDIES = {
    "archive": measure_archive,
    "regression": measure_regression,
    "large": measure_large,
    "simulated": measure_simulated,
}


def main(directory, *parts):
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        # Compile both libraries before timing them.
        for n_channels, ragged in ((1, False), (2, False), (2, True)):
            X, y = np.random.default_rng(0).normal(size=(10, 50, n_channels)), np.arange(10) % 2
            X[0, 50 - ragged :] = np.nan
            predict_classifier(X, y, X)
            predict_minirocket(CLASSIFIER, X, y, X)
        for part in parts or STUDIES:
            STUDIES[part](directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
