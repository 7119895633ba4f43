"""Skeleton F1 and time on diffusions, beside causal-learn's PC with KCI on summaries of each path.

python -m benchmarks.causal.graphs [--graphs 10] [--no-peer]

Times are CPU seconds. Set OMP_NUM_THREADS=1, or idle BLAS threads count too.
"""

import argparse
import time

import numpy as np
from sklearn.metrics import f1_score

from sksig import KPCSkeleton
from sksig.datasets import make_sde_graph


def find_kci_skeleton(table):
    """Run only the skeleton phase of causal-learn's stable PC."""
    from causallearn.utils.cit import CIT
    from causallearn.utils.PCUtils.SkeletonDiscovery import skeleton_discovery

    result = skeleton_discovery(table, 0.05, CIT(table, "kci"), stable=True, show_progress=False)
    return result.G.graph != 0


OURS = {"sksig": lambda X: KPCSkeleton().fit(X).adjacency_matrix_}
PEERS = {
    "KCI on path means": lambda X: find_kci_skeleton(X.mean(axis=2)[..., 0]),
    "KCI on final values": lambda X: find_kci_skeleton(X[:, :, -1, 0]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=10)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    compared = OURS if args.no_peer else OURS | PEERS
    for method in compared.values():
        method(make_sde_graph(30, 3, random_state=0)[0])  # imports and compiles
    pairs = np.triu_indices(8, 1)
    for family in "linear", "nonlinear", "smooth":
        problems = [
            make_sde_graph(200, 8, nonlinear=family == "nonlinear", random_state=seed)
            for seed in range(args.graphs)
        ]
        if family == "smooth":
            # Integrating twice loses nothing, so the graph is the same.
            problems = [(X.cumsum(axis=2).cumsum(axis=2), graph) for X, graph in problems]
        truth = np.concatenate([(graph | graph.T)[pairs] for _, graph in problems])
        for name, method in (OURS if family == "smooth" else compared).items():
            start = time.process_time()
            result = np.concatenate([method(X)[pairs] for X, _ in problems])
            seconds = (time.process_time() - start) / args.graphs
            print(
                f"{family:10} {name:22} F1 {f1_score(truth, result):.3f} {seconds:6.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
