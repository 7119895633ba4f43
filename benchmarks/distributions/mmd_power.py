"""Rejection rates of the two-sample test at level 0.05, beside three simple tests.

Usage: python -m benchmarks.distributions.mmd_power PART [n_runs] [n_jobs]
where PART is ``power``, ``orders``, ``held-out``, ``level``, ``histories``, ``single-paths`` or
``filtration``.
"""

import sys
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from sksig import SignatureKernel, mmd_test
from sksig.datasets import make_filtration_paths
from support import sample_pairs as cases


def run_mmd_test(X, Y, seed, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # too few blocks, which counts as no rejection
        return mmd_test(X, Y, random_state=seed, **options).pvalue


def run_ks_test(X, Y, seed):
    """Each channel's pooled steps, with Bonferroni's correction."""
    x, y = (np.diff(paths, axis=1).reshape(-1, X.shape[2]) for paths in (X, Y))
    return X.shape[2] * stats.ks_2samp(x, y, method="asymp").pvalue.min()


def run_rbf_test(X, Y, seed):
    """A path is the vector of its steps, and the bandwidth is their median distance."""
    steps = np.diff(np.concatenate([X, Y]), axis=1).reshape(len(X) + len(Y), -1)
    squares = cdist(steps, steps, "sqeuclidean")
    gram = np.exp(-squares / np.median(squares))
    signs = np.tile(np.repeat([1 / len(X), -1 / len(Y)], [len(X), len(Y)]), (1000, 1))
    signs[1:] = np.random.default_rng(seed).permuted(signs[1:], axis=1)
    values = np.einsum("ij,ij->i", signs @ gram, signs)
    return np.mean(values >= values[0])


def run_classifier_test(X, Y, seed):
    """Logistic regression on seven statistics a channel, and a rank test of its held-out scores."""
    steps = np.diff(np.concatenate([X, Y]), axis=1)
    z = stats.zscore(steps, axis=1)
    sizes = stats.zscore(np.abs(z), axis=1)
    products = (
        z**3,
        z**4,
        z[:, 1:] * z[:, :-1],
        sizes[:, 1:] * sizes[:, :-1],
        z * np.roll(z, 1, 2),
    )
    summaries = [steps.mean(axis=1), np.log(steps.std(axis=1)), *(p.mean(axis=1) for p in products)]
    table, labels = scale(np.hstack(summaries).round(12)), np.arange(len(steps)) >= len(X)
    scores = cross_val_predict(LogisticRegression(), table, labels, method="decision_function")
    return stats.mannwhitneyu(scores[labels], scores[~labels], alternative="greater").pvalue


def make_rbf_kernel(gamma):
    return SignatureKernel(gamma=gamma, scale=1.0, normalize=False)


def make_filtration_case(n, jump):
    return lambda rng: make_filtration_paths(100, n=n, jump=jump, random_state=rng.integers(2**31))


ORDERS = {"order 1": run_mmd_test, "order 2": partial(run_mmd_test, order=2)}
BASELINES = {
    "kernel method": partial(run_mmd_test, path_kernel=SignatureKernel(tol=1e-3)),
    "KS": run_ks_test,
    "RBF": run_rbf_test,
    "classifier": run_classifier_test,
}
SHARP = {"path_kernel": make_rbf_kernel(1e5), "lifted_kernel": make_rbf_kernel(0.25), "ridge": 1e-8}
PARTS = {
    "power": [(cases.ALTERNATIVES, {"order 1": run_mmd_test} | BASELINES)],
    "orders": [(cases.ALTERNATIVES, ORDERS)],
    "held-out": [(cases.HELD_OUT, {"order 1": run_mmd_test} | BASELINES)],
    "level": [(cases.INDEPENDENT_NULLS | cases.DEPENDENT_NULLS, {"auto": run_mmd_test})],
    "histories": [(cases.MORE_NULLS | cases.DEPENDENT_ALTERNATIVES, {"auto": run_mmd_test})],
    "single-paths": [
        (cases.DEPENDENT_NULLS, {"blocks of one": partial(run_mmd_test, block_size=1)})
    ],
    "filtration": [
        (
            {
                "Brownian": cases.make_null_case(
                    lambda r: cases.sum_increments(cases.draw_increments(r, 1, 20, 4))
                )
            },
            ORDERS,
        ),
        (
            {
                "(0, 0, w) and (0, 0.05 w, w)": make_filtration_case(20, 1.0),
                "The example": make_filtration_case(5e5, 0.1),
            },
            ORDERS
            | {
                f"sharp, order {order}": partial(
                    run_mmd_test, order=order, n_permutations=19, **SHARP
                )
                for order in (1, 2)
            },
        ),
    ],
}


def compute_rejections(case, tests, seed):
    X, Y = case(np.random.default_rng([2027, seed]))
    return [test(X, Y, seed) <= 0.05 for test in tests]


def main(part, n_runs=100, n_jobs=1):
    for table, tests in PARTS[part]:
        print(", ".join(tests))
        rates = []
        for name, case in table.items():
            runs = (
                delayed(compute_rejections)(case, [*tests.values()], seed)
                for seed in range(int(n_runs))
            )
            rates.append(np.mean(Parallel(int(n_jobs))(runs), axis=0))
            print(f"{name:45}", *(f"{rate:.3f}" for rate in rates[-1]), flush=True)
        print(f"{'Mean':45}", *(f"{rate:.3f}" for rate in np.mean(rates, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
