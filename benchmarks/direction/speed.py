"""Time the rules for the direction of time, on one core.

python -m benchmarks.direction.speed
"""

import time
import warnings

import numpy as np
from statsmodels.tsa.arima.model import ARIMA

from sksig import (
    TimeDirectionClassifier,
    fit_arma,
    gaussianity_mmd,
    reversibility_test,
    scalar_hsic_test,
)
from sksig.datasets import make_arma_series

MODELS = {(1, 0): {"ar": [0.618]}, (2, 2): {"ar": [0.9, -0.3], "ma": [-0.29, 0.5]}}


def time_call(function, *args):
    """Return a call's result and its processor time in milliseconds."""
    start = time.process_time()
    result = function(*args)
    return result, 1e3 * (time.process_time() - start)


def time_rule(X, rule, order):
    """Return the scores, and the milliseconds for each series once the code is compiled."""
    classifier = TimeDirectionClassifier(rule, order=order).fit([X[0, :200]])
    classifier.predict([X[0, :200]])
    scores, elapsed = time_call(classifier.decision_function, X)
    return scores, elapsed / len(X)


def compute_statsmodels_scores(X, order):
    """Apply the MMD rule to the residuals of statsmodels' fit in each direction."""
    p, q = order
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        measures = [
            [
                gaussianity_mmd(ARIMA(direction, order=(p, 0, q)).fit().resid[p:])
                for direction in (x, x[::-1])
            ]
            for x in X
        ]
    return np.array(measures) @ [1, -1]


def main():
    for order, model in MODELS.items():
        X = make_arma_series(300, 200, random_state=0, **model)
        compute_statsmodels_scores(X[:1], order)
        reference, reference_ms = time_call(compute_statsmodels_scores, X[:30], order)
        print(f"ARMA{order}, 200 steps: MMD rule on statsmodels' fits {reference_ms / 30:.1f} ms")
        for rule in ("mmd", "kurtosis", "hsic", "bayes"):
            scores, rule_ms = time_rule(X, rule, order)
            n_equal = np.sum(scores[:30] * reference > 0)
            comparison = (
                f"{reference_ms / 30 / rule_ms:.0f}x faster, same answer on {n_equal} of 30"
            )
            print(f"  {rule:9}{rule_ms:7.2f} ms  {comparison if rule == 'mmd' else ''}")
    for n_series, n_steps in (30, 500), (1, 100_000):
        X = make_arma_series(n_series, n_steps, random_state=0, **MODELS[2, 2])
        print(f"order='auto', {n_steps:,} steps")
        print(f"  fit_arma {time_call(fit_arma, X)[1] / n_series:7.0f} ms")
        for rule in ("mmd", "bayes"):
            print(f"  {rule:9}{time_rule(X, rule, 'auto')[1]:7.0f} ms")
    x, y = np.random.default_rng(0).normal(size=(2, 1_000_000))
    reversibility_test(x[:1000])
    for n_steps in 10_000, 1_000_000:
        elapsed = time_call(reversibility_test, x[:n_steps])[1]
        print(f"reversibility_test, {n_steps:,} steps: {elapsed:.0f} ms")
    X = make_arma_series(100, 100, random_state=0)
    TimeDirectionClassifier().fit(X[:8], ["forward"] * 8)
    elapsed = time_call(TimeDirectionClassifier().fit, X, ["forward"] * 100)[1]
    print(f"fit with labels, 100 series of 100 steps: {elapsed:.0f} ms")
    print(f"gaussianity_mmd, 1,000,000 values: {time_call(gaussianity_mmd, x)[1]:.0f} ms")
    elapsed = time_call(scalar_hsic_test, x[:10_000], y[:10_000])[1]
    print(f"scalar_hsic_test, 10,000 pairs: {elapsed:.0f} ms")


if __name__ == "__main__":
    main()
