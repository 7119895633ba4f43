"""Test error of the default, the paper's four models and step variance on its stopping data.

Everything is learned on each split's training bags. The data is the authors' ``fbm_stopping.npz``,
with arrays ``bags`` and ``price``.
Usage: python -m benchmarks.distributions.stopping_regression FILE [PART]
where PART is ``splits`` (the default), ``landmarks`` or ``exact``.
"""

import sys
import time

import numpy as np
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.model_selection import train_test_split

from sksig import DistributionKernelRidge, HigherOrderMMDKernel, SignatureKernel

AUTHORS = (1, 2, 3)
PAPER = {"path_kernel": SignatureKernel(), "n_components": 100}


def split_indices(n_bags, seed):
    return train_test_split(np.arange(n_bags), test_size=0.3, random_state=seed)


def compute_signature_errors(bags, y, seeds, **options):
    """Return the test errors, and the median time of a fit."""
    errors, times = [], []
    for seed in seeds:
        train, test = split_indices(len(y), seed)
        model, start = DistributionKernelRidge(random_state=seed, n_jobs=2, **options), time.time()
        model.fit(bags[train], y[train])
        times.append(time.time() - start)
        errors.append(np.mean((model.predict(bags[test]) - y[test]) ** 2))
    return 1e3 * np.array(errors), np.median(times)


def compute_flat_mmds(bags, make_kernel):
    """These kernels learn nothing, so one matrix for each length scale serves every split."""
    return [
        HigherOrderMMDKernel(1, path_kernel=make_kernel(scale), n_jobs=2)
        .fit(bags)
        .squared_mmds(bags)
        for scale in 2.0 ** np.arange(-2, 4)
    ]


def compute_variance_distances(bags):
    """Each bag is one number: the logarithm of its steps' variance."""
    values = np.log(np.diff(bags, axis=2).var(axis=(1, 2, 3)))
    return [np.subtract.outer(values, values) ** 2]


def compute_baseline_errors(matrices, y, seeds):
    """Regress on whichever matrix of squared distances leave-one-out prefers."""
    errors = []
    for seed in seeds:
        train, test = split_indices(len(y), seed)
        fits = [
            DistributionKernelRidge(path_kernel="precomputed").fit(
                m[np.ix_(train, train)], y[train]
            )
            for m in matrices
        ]
        best = np.argmin([fit.loo_error_ for fit in fits])
        errors.append(
            np.mean((fits[best].predict(matrices[best][np.ix_(test, train)]) - y[test]) ** 2)
        )
    return 1e3 * np.array(errors)


def main(path, part="splits"):
    data = np.load(path)
    bags, y = data["bags"], data["price"]
    print("test MSE x 1e-3")
    if part == "splits":
        seeds = range(30)
        models = {
            "step variance": lambda: compute_baseline_errors(
                compute_variance_distances(bags), y, seeds
            ),
            "default": lambda: compute_signature_errors(bags, y, seeds)[0],
            "RBF": lambda: compute_baseline_errors(compute_flat_mmds(bags, RBF), y, seeds),
            "Matern 3/2": lambda: compute_baseline_errors(
                compute_flat_mmds(bags, Matern), y, seeds
            ),
            "order 1": lambda: compute_signature_errors(bags, y, seeds, order=1, **PAPER)[0],
            "order 2": lambda: compute_signature_errors(bags, y, seeds, **PAPER)[0],
        }
        for name, run in models.items():
            errors = run()
            authors = errors[list(AUTHORS)].mean()
            print(
                f"{name}: {authors:.2f} on the authors' splits, {errors.mean():.2f} on 30",
                flush=True,
            )
        return
    for count in (None,) if part == "exact" else (10, 30, 100, 300):
        seeds = AUTHORS[:1] if count is None else AUTHORS
        errors, seconds = compute_signature_errors(
            bags, y, seeds, **PAPER | {"n_components": count}
        )
        print(f"n_components={count}: {errors.mean():.2f}, fit in {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
