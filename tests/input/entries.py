"""Every public way in, as a function from one collection to some numbers."""

import numpy as np
import pandas as pd

import sksig
from sksig.datasets import reverse_half

N_PATHS, N_STEPS = 12, 12
_rng = np.random.default_rng(0)
WALKS, OTHER = _rng.normal(size=(2, N_PATHS, N_STEPS, 2)).cumsum(axis=2) / 4
TARGET = WALKS[:, -1, 0] - WALKS[:, 0, 0]
LABELS = np.where(np.median(TARGET) < TARGET, "forward", "backward")
#: Irregular, and past the twelfth of a month.
DAYS = np.array([0, 1, 2, 6, 7, 15, 27, 28, 40, 41, 75, 90])
DATES = pd.Timestamp("2020-01-02") + pd.to_timedelta(DAYS, unit="D")
#: Sorting these as text changes their order.
IDS = [f"p{i}" for i in range(N_PATHS)]


def make_frames(walks=WALKS, index=DAYS, columns=("a", "b")):
    return [pd.DataFrame(walk, index, list(columns)[: walks.shape[2]]) for walk in walks]


def make_panel(walks=WALKS, index=DAYS, ids=IDS):
    return pd.concat(make_frames(walks, index), keys=ids, names=["id", "time"])


def make_timed_kernel(**options):
    return sksig.SignatureKernel(add_time=True, **options)


def make_similar_paths(X):
    """Return other paths with X's number of channels."""
    return OTHER[..., : make_timed_kernel(scale=1.0).fit(X).n_channels_in_]


def _compute_reversed_gram(X):
    return sksig.signature_kernel(reverse_half(X, random_state=0)[0], add_time=True)


def _make_classifier():
    return sksig.SignatureClassifier(random_state=0)


def _make_regressor():
    return sksig.SignatureRegressor(random_state=0)


def _make_direction_classifier(rule="signature"):
    return sksig.TimeDirectionClassifier(rule, path_kernel=make_timed_kernel(scale=0.5))


#: Those that take paths of any channels.
PATH_ENTRIES = {
    "signature_kernel": lambda X: sksig.signature_kernel(X, add_time=True),
    "signature_kernel's Y": lambda X: sksig.signature_kernel(
        make_similar_paths(X), X, add_time=True
    ),
    "SignatureKernel": lambda X: make_timed_kernel().fit_transform(X),
    "SignatureKernel.transform": lambda X: make_timed_kernel().fit(X).transform(X),
    "SignatureNystroem": lambda X: np.square(
        sksig.SignatureNystroem(make_timed_kernel(), random_state=0).fit_transform(X)
    ).sum(axis=0),
    "MultiscaleSignatureKernel": lambda X: sksig.MultiscaleSignatureKernel().fit_transform(X),
    "SignatureFeatures": lambda X: sksig.SignatureFeatures(100, random_state=0).fit_transform(X),
    "SignatureClassifier": lambda X: _make_classifier().fit(X, LABELS).decision_function(X),
    "SignatureRegressor": lambda X: _make_regressor().fit(X, TARGET).predict(X),
    "reversibility_test": lambda X: sksig.reversibility_test(X, random_state=0).statistic,
    "the linear direction": lambda X: (
        _make_direction_classifier("bayes").fit(X).decision_function(X)
    ),
    "squared_mmd": lambda X: sksig.squared_mmd(
        X, make_similar_paths(X), path_kernel=make_timed_kernel()
    ),
    "mmd_test": lambda X: (
        sksig.mmd_test(make_similar_paths(X), X, n_permutations=49, random_state=0).pvalue
    ),
    "HigherOrderMMDKernel": lambda X: sksig.HigherOrderMMDKernel(
        order=1, path_kernel=make_timed_kernel()
    ).fit_transform([X, make_similar_paths(X), make_similar_paths(X)[:5]]),
    "DistributionKernelRidge": lambda X: (
        sksig.DistributionKernelRidge(order=1, path_kernel=make_timed_kernel())
        .fit([X, make_similar_paths(X), make_similar_paths(X)[:5]], [1.0, 2.0, 4.0])
        .predict([X])
    ),
    "hscic": lambda X: sksig.hscic(X, OTHER),
    "HSCICTest": lambda X: sksig.HSCICTest().fit(X, OTHER).pvalue_,
    "HSCICTest's y": lambda X: sksig.HSCICTest().fit(OTHER, X).pvalue_,
    "HSCICTest's Z": lambda X: sksig.HSCICTest().fit(OTHER, OTHER[::-1], {"z": X}).pvalue_,
    "the learned direction": lambda X: _make_direction_classifier().fit(X).decision_function(X),
    "reverse_half": _compute_reversed_gram,
}
#: Those that take a path of each variable for each sample.
VARIABLE_ENTRIES = {
    "KPCSkeleton": lambda X: sksig.KPCSkeleton().fit(X).pvalues_,
    "LocalIndependenceGraph": lambda X: sksig.LocalIndependenceGraph().fit(X).pvalues_,
}
#: Those that pair a second argument with X.
PAIRED_ENTRIES = {
    "hscic": (TARGET, lambda X, y: sksig.hscic(X, y)),
    "HSCICTest": (TARGET, lambda X, y: sksig.HSCICTest().fit(X, y).statistic_),
    "HSCICTest's Z": (TARGET, lambda X, y: sksig.HSCICTest().fit(X, OTHER, y).statistic_),
    "MultiscaleSignatureKernel": (
        TARGET,
        lambda X, y: sksig.MultiscaleSignatureKernel().fit(X, y).transform(X),
    ),
    "SignatureClassifier": (LABELS, lambda X, y: _make_classifier().fit(X, y).decision_function(X)),
    "SignatureClassifier.score": (
        LABELS,
        lambda X, y: _make_classifier().fit(X, LABELS).score(X, y),
    ),
    "SignatureRegressor": (TARGET, lambda X, y: _make_regressor().fit(X, y).predict(X)),
    "SignatureRegressor.score": (TARGET, lambda X, y: _make_regressor().fit(X, TARGET).score(X, y)),
    "sample_weight": (np.exp(TARGET), lambda X, w: _make_regressor().fit(X, TARGET, w).predict(X)),
    "TimeDirectionClassifier": (
        LABELS,
        lambda X, y: _make_direction_classifier().fit(X, y).decision_function(X),
    ),
    "TimeDirectionClassifier.score": (
        LABELS,
        lambda X, y: _make_direction_classifier().fit(X, LABELS).score(X, y),
    ),
}
