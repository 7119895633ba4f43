"""SignatureFeatures: speed beside MiniRocket, outliers, and the classifier on very large jobs.

Usage: python -m benchmarks.kernels.features [speed] [outliers] [long] [many]

MiniRocket comes from ``pip install --no-deps sktime scikit-base``.
"""

import itertools
import resource
import sys

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM
from sktime.transformations import rocket
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, brownian
from sksig import SignatureClassifier, SignatureFeatures, SignatureKernel


def measure_speed():
    """Both give about 10,000 features, on one thread."""
    rng, ratios = np.random.default_rng(0), []
    for n_steps, n_channels in itertools.product((100, 500, 4000), (1, 3, 10)):
        X = brownian(rng, 100_000 // n_steps, n_steps - 1, n_channels)
        kind = rocket.MiniRocket if n_channels == 1 else rocket.MiniRocketMultivariate
        across = np.ascontiguousarray(X.transpose(0, 2, 1))
        with threadpool_limits(1):
            own = best_time(SignatureFeatures(random_state=0).fit(X).transform, X)[0]
            peer = best_time(kind(random_state=0).fit(across).transform, across)[0]
        ratios.append(peer / own)
        print(
            f"{X.shape!s:16}{1e3 * own:6.0f} ms, MiniRocket {1e3 * peer:4.0f} ms: {ratios[-1]:.1f}x"
        )
    print(f"Geometric mean {gmean(ratios):.1f}x")


def simulate_faults(rng, fault):
    """Return 200 walks of 100 steps, and then ten with a fault."""
    steps = rng.normal(size=(210, 100))
    for own in steps[200:]:
        start = rng.integers(70)
        own *= {"halved volatility": 0.5, "doubled volatility": 2.0}.get(fault, 1.0)
        own[start : start + 30] *= fault != "stale for 30 steps"
        own[start : start + 2] += np.array([6, -6]) * (fault == "one reversed spike")
    return steps.cumsum(axis=1)


def measure_outliers():
    print("AUC, over 5 draws      IsolationForest  LocalOutlierFactor  kernel, SVM")
    for fault in (
        "halved volatility",
        "doubled volatility",
        "stale for 30 steps",
        "one reversed spike",
    ):
        areas = []
        for seed in range(5):
            X = simulate_faults(np.random.default_rng(seed), fault)
            features = SignatureFeatures(random_state=seed).fit_transform(X)
            gram = SignatureKernel().fit_transform(X)
            scores = (
                IsolationForest(random_state=seed).fit(features).score_samples(features),
                LocalOutlierFactor().fit(features).negative_outlier_factor_,
                OneClassSVM(kernel="precomputed").fit(gram).score_samples(gram),
            )
            areas.append([roc_auc_score(np.arange(210) < 200, score) for score in scores])
        print("{:20}{:17.2f}{:20.2f}{:13.2f}".format(fault, *np.mean(areas, axis=0)))


def measure_fit(n_paths, n_steps, n_channels):
    rng, y = np.random.default_rng(0), np.arange(n_paths + 50) % 2
    X = brownian(rng, len(y), n_steps - 1, n_channels) * (1 + 0.3 * y[:, None, None])
    SignatureClassifier().fit(X[:10, :50], y[:10])
    seconds, model = best_time(SignatureClassifier(n_jobs=2).fit, X[50:], y[50:], repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{X[50:].shape}: {seconds:.1f} s, {peak:.2f} GB, accuracy {model.score(X[:50], y[:50])}")


def measure_long_paths():
    measure_fit(50, 30_000, 8)


def measure_many_paths():
    measure_fit(100_000, 100, 1)


STUDIES = {
    "speed": measure_speed,
    "outliers": measure_outliers,
    "long": measure_long_paths,
    "many": measure_many_paths,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        STUDIES[name]()
