"""Edge accuracy of KPCSkeleton and LocalIndependenceGraph on five bodies joined by springs.

python -m benchmarks.causal.springs [--graphs 50] [--episodes 100] [--drawn] [--n-jobs 1]
"""

import argparse

import numpy as np
from joblib import parallel_config

from sksig import KPCSkeleton, LocalIndependenceGraph, SignatureKernel
from sksig.datasets import make_springs


def compute_accuracies(problems, **options):
    return [KPCSkeleton(**options).fit(X).score(X, graph) for X, graph in problems]


def compute_threshold_accuracy(labelled, problems, n_thresholds=9):
    """Tune the threshold on some graphs, as the paper does, and score it on others."""
    pairs = np.triu_indices(labelled[0][1].shape[0], 1)
    criteria = [KPCSkeleton(threshold=0).fit(X).criteria_[pairs] for X, _ in labelled]
    grid = np.quantile(criteria, np.linspace(0.4, 0.6, n_thresholds))
    best = max(
        grid, key=lambda threshold: np.mean(compute_accuracies(labelled, threshold=threshold))
    )
    return np.mean(compute_accuracies(problems, threshold=best)), best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=50)
    parser.add_argument("--n-jobs", type=int, default=1)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--drawn", action="store_true", help="draw rest lengths from 20 to 120")
    args = parser.parse_args()
    # The labelled graphs are 30% of all, and none of them is scored.
    problems = [
        make_springs(args.episodes, rest_length=(20, 120) if args.drawn else 30, random_state=seed)
        for seed in range(round(args.graphs * 10 / 7))
    ]
    scored, labelled = problems[: args.graphs], problems[args.graphs :]
    with parallel_config(backend="threading", n_jobs=args.n_jobs):
        edges = np.array([LocalIndependenceGraph().fit(X).adjacency_matrix_ for X, _ in scored])
        truths, pairs = np.array([graph for _, graph in scored]), ~np.eye(5, dtype=bool)
        for name, result in (
            ("each direction", edges),
            ("either direction", edges | edges.swapaxes(1, 2)),
        ):
            print(f"LocalIndependenceGraph, {name}: {(result == truths)[:, pairs].mean():.3f}")
        print(f"KPCSkeleton: {np.mean(compute_accuracies(scored)):.3f}", flush=True)
        for gamma in () if args.drawn else (1, 0.25):
            result = compute_accuracies(
                scored, path_kernel=SignatureKernel(gamma=gamma), alpha=0.05
            )
            print(f"KPCSkeleton, by a kernel with gamma={gamma}: {np.mean(result):.3f}", flush=True)
        print(
            "Threshold rule: {:.3f} at {:.2g}".format(*compute_threshold_accuracy(labelled, scored))
        )


if __name__ == "__main__":
    main()
