"""Time and peak memory (on Linux) of one test, a skeleton and a graph.

python -m benchmarks.causal.speed [--n-jobs 1] [--large]

``--large`` runs one test on 50,000 samples instead.
"""

import argparse
import resource
import time

import numpy as np

from sksig import HSCICTest, KPCSkeleton, LocalIndependenceGraph
from sksig.datasets import make_sde_graph


def report_timing(label, function, *args):
    wall, cpu = time.perf_counter(), time.process_time()
    function(*args)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{label:52} {wall:6.2f} s ({cpu:.2f} s of CPU), process peak {peak:.2f} GB", flush=True)


def make_paths(n_samples, n_variables, n_steps=20, edge_probability=0.3):
    options = {"edge_probability": edge_probability, "random_state": 0}
    return make_sde_graph(n_samples, n_variables, n_steps, **options)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n-jobs", type=int, default=1)
    parser.add_argument("--large", action="store_true")
    args = parser.parse_args()
    test, skeleton = HSCICTest().fit, KPCSkeleton(n_jobs=args.n_jobs).fit
    graph = LocalIndependenceGraph(n_jobs=args.n_jobs).fit
    skeleton(make_paths(30, 3))  # loads the compiled code
    n = 50_000 if args.large else 200
    report_timing(f"Test, {n:,} samples of 20 steps", test, *np.swapaxes(make_paths(n, 3), 0, 1))
    if not args.large:
        report_timing(
            "Skeleton, 10 variables, 200 samples of 20 steps", skeleton, make_paths(200, 10)
        )
        report_timing("Graph, 5 variables, 200 samples of 30 steps", graph, make_paths(200, 5, 30))
        report_timing(
            "Graph, 100 variables, 50 samples of 21 steps", graph, make_paths(50, 100, 21, 0.02)
        )
        report_timing(
            "Graph, 100 variables, one recording of 1,000", graph, make_paths(1, 100, 1000, 0.02)
        )


if __name__ == "__main__":
    main()
