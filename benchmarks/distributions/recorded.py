"""Rejection rates of both tests at level 0.05, on samples with the defects of recorded data.

python -m benchmarks.distributions.recorded [--runs 300] [--match TEXT] [study ...]
"""

import argparse
import warnings

import numpy as np

from sksig import mmd_test, reversibility_test
from support import recorded_samples as cases


def run_mmd_test(samples, seed):
    return mmd_test(*samples, random_state=seed).pvalue


def run_second_order_test(samples, seed):
    return mmd_test(*samples, order=2, random_state=seed).pvalue


def run_reversibility_test(series, seed):
    return reversibility_test(series, random_state=seed).pvalue


STUDIES = {
    "nulls": (run_mmd_test, cases.TWO_SAMPLE_NULLS),
    "alternatives": (run_mmd_test, cases.TWO_SAMPLE_ALTERNATIVES),
    "held-out-nulls": (run_mmd_test, cases.HELD_OUT_TWO_SAMPLE_NULLS),
    "held-out-alternatives": (run_mmd_test, cases.HELD_OUT_TWO_SAMPLE_ALTERNATIVES),
    "order-2": (run_second_order_test, cases.TWO_SAMPLE_NULLS),
    "reversible": (run_reversibility_test, cases.REVERSIBLE_NULLS),
    "held-out-reversible": (run_reversibility_test, cases.HELD_OUT_REVERSIBLE_NULLS),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--match", default="", help="run only the cases whose name contains this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # tests that cannot be run are counted below
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    for study in arguments.studies:
        run_test, table = STUDIES[study]
        for name in (name for name in table if arguments.match in name):
            pvalues = np.array([run_test(table[name](np.random.default_rng(s)), s) for s in seeds])
            print(
                f"{study:22}{name:50} rejected {np.mean(pvalues <= 0.05):.3f}  "
                f"not run {np.mean(np.isnan(pvalues)):.3f}",
                flush=True,
            )
