"""The untuned classifier and regressor beside published results, on the archives' official splits.

Usage: python -m benchmarks.supervised.published DIRECTORY

DIRECTORY holds ``NAME.npz`` as for ``benchmarks.supervised.accuracy``, and ``published.csv`` with
the columns set, task, HC2 and DrCIF. In alphabetical order, the first, third and later odd sets of
each task were used for tuning.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error

from sksig import SignatureClassifier, SignatureRegressor


def score_dataset(directory, name, task):
    data = np.load(Path(directory) / f"{name}.npz")
    X, y, X_test, y_test = (data[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    if task == "classification":
        score = SignatureClassifier().fit(X, y).score(X_test, y_test)
    else:
        predictions = SignatureRegressor().fit(X, y.astype(float)).predict(X_test)
        score = root_mean_squared_error(y_test.astype(float), predictions)
    print(f"{name} {score:.4f}", flush=True)
    return score


def main(directory):
    table = pd.read_csv(Path(directory) / "published.csv", index_col="set").sort_index()
    table["score"] = [score_dataset(directory, name, task) for name, task in table.task.items()]
    table["half"] = np.where(table.groupby("task").cumcount() % 2, "held out", "tuning")
    table["ratio"] = table.score / table.DrCIF
    classification, regression = (table[table.task == t] for t in ("classification", "regression"))
    print(classification.groupby("half")[["score", "HC2"]].mean().round(4))
    print(f"All: accuracy {classification.score.mean():.4f}, HC2 {classification.HC2.mean():.4f}")
    print(regression.groupby("half").ratio.agg(gmean).round(3))
    print(f"All: RMSE over DrCIF's, geometric mean {gmean(regression.ratio):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
