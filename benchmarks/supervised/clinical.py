"""In-hospital mortality from the raw ICU table of the PhysioNet/CinC Challenge 2012, set a.

Usage: python -m benchmarks.supervised.clinical DIRECTORY [mortality] [records]

DIRECTORY holds ``physionet2012_set_a.parquet``, with the columns record_id, minute, channel and
value, and the challenge's ``physionet2012_outcomes_a.csv``.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_validate

from sksig import SignatureClassifier, split_paths

COLUMNS = {"id": "record_id", "time": "minute", "channel": "channel", "value": "value"}
RECORDS_PER_STAY = 4


def load_stays(directory):
    """Return the table, and each stay's label in the table's order."""
    table = pd.read_parquet(Path(directory) / "physionet2012_set_a.parquet")
    outcomes = pd.read_csv(Path(directory) / "physionet2012_outcomes_a.csv", index_col="RecordID")
    return table, outcomes["In-hospital_death"].loc[table.record_id.unique()]


def compute_summaries(table):
    """Return six statistics of every channel of every stay. Age and sex are channels."""
    statistics = ["first", "last", "min", "max", "mean", "count"]
    summaries = table.groupby(["record_id", "channel"]).value.agg(statistics).unstack()
    summaries["count"] = summaries["count"].fillna(0)
    return summaries.loc[table.record_id.unique()].to_numpy()


def fill_hourly_bins(table):
    """Return ``(stays, 48, channels)``, filled forward and then with each channel's median."""
    hours = np.minimum(table.minute // 60, 47).rename("hour")
    bins = table.groupby(["record_id", hours, "channel"]).value.mean().unstack()
    bins = bins.reindex(pd.MultiIndex.from_product([table.record_id.unique(), range(48)]))
    filled = bins.groupby(level=0).ffill().fillna(bins.median())
    return filled.to_numpy().reshape(-1, 48, bins.shape[1])


def measure_mortality(table, labels):
    boosting = HistGradientBoostingClassifier(
        learning_rate=0.03, max_iter=300, max_depth=4, max_features=0.3, random_state=0
    )
    summaries = compute_summaries(table)
    methods = {
        "Default gradient boosting": (HistGradientBoostingClassifier(), summaries),
        "Regularised gradient boosting": (boosting, summaries),
        "Classifier, raw table": (SignatureClassifier(), split_paths(table, **COLUMNS)),
        "Classifier, hourly bins": (SignatureClassifier(), fill_hourly_bins(table)),
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, (model, X) in methods.items():
        start = time.process_time()
        scores = cross_validate(
            model, X, labels.to_numpy(), cv=folds, scoring=["roc_auc", "neg_log_loss"]
        )
        print(
            f"{name}: AUROC {scores['test_roc_auc'].mean():.4f}, "
            f"log loss {-scores['test_neg_log_loss'].mean():.4f}, "
            f"{(time.process_time() - start) / 5:.0f} CPU seconds a fold, "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB",
            flush=True,
        )


def measure_records(table, labels):
    """Cut each stay into four records. Train on 300 stays, and test on 700 others."""
    stays = fill_hourly_bins(table)[:1000]
    X = stays.reshape(RECORDS_PER_STAY * len(stays), -1, stays.shape[2])
    y = np.repeat(labels.to_numpy()[:1000], RECORDS_PER_STAY)
    patients, n_train = np.arange(len(y)) // RECORDS_PER_STAY, 300 * RECORDS_PER_STAY
    base_rate = np.full(len(y) - n_train, y[:n_train].mean())
    print(f"Base rate: log loss {log_loss(y[n_train:], base_rate):.3f}")
    for name, groups in {"With groups": patients[:n_train], "Without": None}.items():
        model = SignatureClassifier().fit(X[:n_train], y[:n_train], groups=groups)
        loss = log_loss(y[n_train:], model.predict_proba(X[n_train:]))
        print(f"{name}: log loss {loss:.3f}, {model.cv_}")


STUDIES = {"mortality": measure_mortality, "records": measure_records}


def main(directory, *names):
    table, labels = load_stays(directory)
    for name in names or STUDIES:
        STUDIES[name](table, labels)


if __name__ == "__main__":
    main(*sys.argv[1:])
