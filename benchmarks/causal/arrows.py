"""Directed F1 of LocalIndependenceGraph, beside pooled Granger tests and tigramite's PCMCI+.

python -m benchmarks.causal.arrows [--graphs 30] [--pcmci-graphs 3]

Every method decides at 0.01. The graph was tuned on seeds from 10,000 up.
"""

import argparse

import numpy as np
from scipy import stats

import sksig
from support.causal.systems import SYSTEMS, compute_f1, simulate_system

N_LAGS, ALPHA = 3, 0.01


def run_granger(X, n_lags=N_LAGS):
    """F-test each variable's lags in one linear regression, pooled over the paths."""
    d = X.shape[1]
    windows = np.lib.stride_tricks.sliding_window_view(X, n_lags + 1, axis=2)
    windows = windows.transpose(0, 2, 1, 3).reshape(-1, d, n_lags + 1)
    windows = windows - windows.mean(axis=0)
    past, now = windows[..., :-1].reshape(len(windows), -1), windows[..., -1]
    inverse, freedom = np.linalg.inv(past.T @ past), len(past) - past.shape[1] - 1
    coefficients = inverse @ past.T @ now
    variances = np.square(now - past @ coefficients).sum(axis=0) / freedom
    lags = np.arange(d * n_lags).reshape(d, n_lags)
    wald = [
        (coefficients[k] * np.linalg.solve(inverse[np.ix_(k, k)], coefficients[k])).sum(0)
        for k in lags
    ]
    return stats.f.sf(np.array(wald) / variances / n_lags, n_lags, freedom) <= ALPHA


def run_pcmci(X, n_lags=N_LAGS):
    """Return the lagged links of PCMCI+ with partial correlations."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    frame = DataFrame(X.transpose(0, 2, 1).astype(float), analysis_mode="multiple")
    result = PCMCI(frame, ParCorr()).run_pcmciplus(tau_max=n_lags, pc_alpha=ALPHA)
    return (result["graph"][:, :, 1:] == "-->").any(axis=2)


def run_sksig(X):
    return sksig.LocalIndependenceGraph(alpha=ALPHA).fit(X).adjacency_matrix_


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=30)
    parser.add_argument("--pcmci-graphs", type=int, default=3, help="PCMCI+ is slow")
    args = parser.parse_args()
    methods = [("sksig", run_sksig, args.graphs), ("Granger", run_granger, args.graphs)]
    methods += [("PCMCI+", run_pcmci, args.pcmci_graphs)] if args.pcmci_graphs else []
    for system, options in SYSTEMS.items():
        paths, truths = zip(
            *(simulate_system(seed, **options) for seed in range(args.graphs)), strict=True
        )
        scores = (
            f"{name} {compute_f1(truths[:n], [*map(run, paths[:n])]):.3f}"
            for name, run, n in methods
        )
        print(f"{system:24}", *scores, sep="  ", flush=True)


if __name__ == "__main__":
    main()
