"""LocalIndependenceGraph's lags and signs, and its edges among unrelated recordings.

python -m benchmarks.causal.lags [--runs 300] [--first-seed 0]
"""

import argparse

import numpy as np
import pandas as pd

from sksig import LocalIndependenceGraph
from support.causal import recordings
from support.causal.systems import simulate_lagged_edge


def fit_graph(variables):
    return LocalIndependenceGraph().fit(pd.concat(variables, axis=1, ignore_index=True))


def report_random_edges(seeds):
    results = []
    for seed in seeds:
        X, lag, effect = simulate_lagged_edge(seed)
        model = LocalIndependenceGraph().fit(X)
        if model.adjacency_matrix_[0, 1]:
            ratio = model.effects_[0, 1] / effect
            results.append((model.lags_[0, 1] == lag and ratio > 0, abs(ratio - 1)))
    is_correct, errors = np.transpose(results)
    print(
        f"Random edges: {len(results)} of {len(seeds)} found, lag and sign correct in "
        f"{is_correct.mean():.3f}, median relative error of the effect {np.median(errors):.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.runs)
    report_random_edges(seeds)
    for case, lag in (recordings.edge_at_lag_12, 12), (recordings.edge_at_lag_24, 24):
        lags = [fit_graph(case(np.random.default_rng(seed))).lags_[0, 1] for seed in seeds]
        print(f"{case.__name__}: found at that lag in {np.mean(np.equal(lags, lag)):.3f}")
    for case in recordings.GRAPH_NULLS:
        models = (fit_graph(case(np.random.default_rng(seed), n_series=4)) for seed in seeds)
        rate = np.mean([model.adjacency_matrix_.any() for model in models])
        print(f"{case.__name__}: an edge among four series in {rate:.3f}", flush=True)


if __name__ == "__main__":
    main()
