"""Rank and find the edges of known networks, beside a lag-one ridge VAR.

python -m benchmarks.causal.real FILE.npz [FILE.npz ...] [--skeleton]

A file holds ``X`` (samples, variables, steps) and ``adjacency[i, j]`` for i -> j. The manual's come
from the DREAM3 challenge, NetSim (Smith et al. 2011), and the Bavarian Environmental Agency's
Danube gauges as R's graphicalExtremes package has them.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics import f1_score, roc_auc_score

from sksig import KPCSkeleton, LocalIndependenceGraph

RIDGES = np.logspace(0, 5, 6)


def fit_ridge_var(X, ridges):
    """Return absolute coefficients on standardised values. Leave-one-out picks the ridge."""
    X = (X - X.mean(axis=(0, 2), keepdims=True)) / X.std(axis=(0, 2), keepdims=True)
    past, now = (np.hstack(part).T for part in (X[..., :-1], X[..., 1:]))
    return np.abs(RidgeCV(ridges).fit(past, now).coef_.T)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--skeleton", action="store_true", help="also run KPCSkeleton")
    args = parser.parse_args()
    for file in args.files:
        data = np.load(file)
        X, pairs = data["X"].astype(float), ~np.eye(len(data["adjacency"]), dtype=bool)
        true, model = data["adjacency"] != 0, LocalIndependenceGraph().fit(X)
        values = np.log(X) if X.min() > 0 else X
        usual = roc_auc_score(true[pairs], fit_ridge_var(values, RIDGES)[pairs])
        # No user can reach this one: the true graph picks its ridge, and whether to take logs.
        best = max(
            roc_auc_score(true[pairs], fit_ridge_var(each, [ridge])[pairs])
            for each in (X, values)
            for ridge in RIDGES
        )
        line = f"{file.stem:18} AUROC {roc_auc_score(true[pairs], model.strengths_[pairs]):.3f}"
        line += f" (VAR {usual:.3f}, at best {best:.3f})"
        line += f", {model.adjacency_matrix_.sum()} edges for {true[pairs].sum()}"
        line += f", F1 {f1_score(true[pairs], model.adjacency_matrix_[pairs]):.3f}"
        if args.skeleton:
            result = KPCSkeleton().fit(X).adjacency_matrix_
            line += f", skeleton F1 {f1_score((true | true.T)[pairs], result[pairs]):.3f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
