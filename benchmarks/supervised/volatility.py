"""Walk-forward forecasts of the S&P 500's volatility, beside HAR regression.

Usage: python -m benchmarks.supervised.volatility [returns_and_vix] [returns]

The target is the logarithm of the next five days' realised volatility. Every stride is scored on
the same test days. The data come with the arch package.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from arch.data import sp500, vix
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import TimeSeriesSplit

from sksig import SignatureRegressor, sliding_windows

HORIZON = 5
STRIDES = (1, 5, 22)


class Task(NamedTuple):
    window: int
    has_vix: bool


TASKS = {"returns_and_vix": Task(22, True), "returns": Task(66, False)}


def compute_log_volatility(returns):
    return np.log(np.mean(returns**2, axis=1) + 1e-3) / 2


def load_windows(task):
    """Return daily windows, and the target that follows each."""
    channels = [100 * np.log(sp500.load()["Adj Close"]).diff()]
    if task.has_vix:
        channels.append(pd.to_numeric(vix.load()["vix"], errors="coerce"))
    series = pd.concat(channels, axis=1, sort=True).dropna().to_numpy()
    windows = sliding_windows(series, task.window + HORIZON, stride=1)
    return windows[:, :-HORIZON], compute_log_volatility(windows[:, -HORIZON:, 0])


def predict_har(X, y, X_test):
    """Regress on the volatilities of the last day, week and month, and on the last log VIX."""

    def compute_terms(windows):
        terms = [compute_log_volatility(windows[:, -days:, 0]) for days in (1, 5, 22)]
        return np.column_stack([*terms, np.log(windows[:, -1, 1:])])

    model = LinearRegression().fit(compute_terms(X), y)
    std = np.std(y - model.predict(compute_terms(X)))
    return model.predict(compute_terms(X_test)), np.full(len(X_test), std)


def predict_regressor(X, y, X_test):
    return SignatureRegressor().fit(X, y).predict(X_test, return_std=True)


def evaluate_forecasts(predict, X, y, stride):
    """Forecast the second half in four parts, each from all the days before it."""
    splits = list(TimeSeriesSplit(4, test_size=len(y) // 8, gap=HORIZON).split(X))
    forecasts = [predict(X[train[::stride]], y[train[::stride]], X[test]) for train, test in splits]
    mean, std = np.hstack(forecasts)
    actual = y[splits[0][1][0] :]
    return {"R2": r2_score(actual, mean), "coverage": np.mean(np.abs(actual - mean) < 1.96 * std)}


def main(*names):
    for name in names or TASKS:
        X, y = load_windows(TASKS[name])
        rows = {
            (method, stride): evaluate_forecasts(predict, X, y, stride)
            for method, predict in (("HAR", predict_har), ("regressor", predict_regressor))
            for stride in STRIDES
        }
        print(f"{name}: {len(y):,} windows\n{pd.DataFrame(rows).T.round(3).to_string()}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
