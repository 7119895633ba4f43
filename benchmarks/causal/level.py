"""Rejection rates of HSCICTest under true and false conditional independence.

python -m benchmarks.causal.level [--runs 300] [--samples 100] [--groups ...] [--kernel]

The test was tuned on every group but "held-out", "second" and "third", with seeds from 10,000 up.
"""

import argparse

import numpy as np
from joblib import Parallel, delayed

from sksig import SignatureKernel
from support.causal import held_out, held_out_second, recordings
from support.causal.cases import CASES, compute_pvalues


def main():
    groups = dict(CASES)
    for name, nulls, alternatives in (
        ("held-out", held_out.NULLS, held_out.ALTERNATIVES),
        ("second", held_out_second.NULLS, held_out_second.ALTERNATIVES),
        ("recordings", recordings.NULLS, recordings.ALTERNATIVES),
        ("third", recordings.HELD_OUT_NULLS, recordings.HELD_OUT_ALTERNATIVES),
    ):
        for suffix, cases in ("", nulls), ("-power", alternatives):
            groups[name + suffix] = {case.__name__.replace("_", " "): case for case in cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--groups", nargs="+", choices=groups, default=list(CASES))
    parser.add_argument("--kernel", action="store_true", help="pass a path_kernel")
    parser.add_argument("--n-jobs", type=int, default=1)
    args = parser.parse_args()
    names = [(group, name) for group in args.groups for name in groups[group]]
    if args.kernel:  # which compares samples, and so takes no recording
        names = [(group, name) for group, name in names if "one recording" not in name]
    cases = [groups[group][name] for group, name in names]
    kernel = SignatureKernel() if args.kernel else None
    jobs = (
        delayed(compute_pvalues)(cases, args.samples, seed, kernel) for seed in range(args.runs)
    )
    results = np.array(Parallel(args.n_jobs)(jobs))
    print(f"{args.runs} runs: fraction of p-values under 0.05, and under 0.01")
    for (group, name), p in zip(names, results.T, strict=True):
        print(f"{group:14} {name:48} {np.mean(p <= 0.05):.3f} {np.mean(p <= 0.01):.3f}")


if __name__ == "__main__":
    main()
