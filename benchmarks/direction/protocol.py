"""Measure the linear rules on simulated series: error, abstention and calibration.

python -m benchmarks.direction.protocol [--series 1000] [--jobs 1] [study ...]

The studies are protocol, labels, noise and channels.
"""

import argparse

import numpy as np

from sksig import TimeDirectionClassifier
from sksig.datasets import make_arma_series, reverse_half

AR1 = [{"ar": [phi], "n_steps": 100} for phi in (0.2, 0.618, 0.9)]
ARMA22 = [{"ar": [phi, -0.3], "ma": [-0.29, 0.5], "n_steps": 200} for phi in (0.3, 0.618, 0.9)]
CELLS = [model | {"power": r} for model in AR1 for r in (0.75, 1.25, 1.5)]
CELLS += [model | {"power": r} for model in ARMA22 for r in (0.5, 0.75, 1.25, 1.5, 2)]

#: None of these is among the default rule's noise distributions.
NOISE_DISTRIBUTIONS = {
    "Student(1.5)": lambda rng, shape: rng.standard_t(1.5, shape),
    "Student(10)": lambda rng, shape: rng.standard_t(10, shape),
    "logistic": lambda rng, shape: rng.logistic(size=shape),
    "Gumbel": lambda rng, shape: rng.gumbel(size=shape),
    "chi-square(1)": lambda rng, shape: rng.chisquare(1, shape),
    "Pareto(2)": lambda rng, shape: rng.pareto(2, shape),
    "beta(2, 5)": lambda rng, shape: rng.beta(2, 5, shape),
    "arcsine": lambda rng, shape: rng.beta(0.5, 0.5, shape),
    "uniform": lambda rng, shape: rng.uniform(size=shape),
    "triangular": lambda rng, shape: rng.triangular(-1, 0, 1, shape),
    "Poisson(1)": lambda rng, shape: rng.poisson(1, shape),
    "Bernoulli(0.5)": lambda rng, shape: rng.randint(2, size=shape),
    "Bernoulli(0.05)": lambda rng, shape: rng.uniform(size=shape) < 0.05,
    "four modes": lambda rng, shape: rng.randint(4, size=shape) + rng.normal(0, 0.15, shape),
}


def simulate_cells(cells, n_series, seed=0):
    """Return each cell's series, with their true order."""
    rng = np.random.RandomState(seed)
    return [
        (make_arma_series(n_series, random_state=rng, **c), (len(c["ar"]), len(c.get("ma", ()))))
        for c in cells
    ]


def compute_scores(samples, rule, *, known_order, **options):
    """Score every series. They all run forward."""
    return np.concatenate(
        [
            TimeDirectionClassifier(rule, order=order if known_order else "auto", **options)
            .fit(X)
            .decision_function(X)
            for X, order in samples
        ]
    )


def compute_hsic_scores(samples, n_jobs=None):
    """Score the protocol with the paper's lags: two where the first coefficient is 0.3."""
    return np.concatenate(
        [
            compute_scores(
                [sample], "hsic", known_order=True, lags=1 + (cell["ar"][0] == 0.3), n_jobs=n_jobs
            )
            for sample, cell in zip(samples, CELLS, strict=True)
        ]
    )


def compute_error_rate(score):
    """Return the fraction of forward series called backward. A tie counts as half."""
    return float(np.mean((1 - np.sign(score)) / 2))


def compute_verdict_rates(log_odds):
    """Return the fractions of all series that the default confidence calls forward and backward."""
    threshold = np.log(0.95 / 0.05)
    return float(np.mean(log_odds >= threshold)), float(np.mean(log_odds <= -threshold))


def print_calibration(log_odds):
    probabilities = 1 / (1 + np.exp(-np.abs(log_odds)))
    bins = np.digitize(probabilities, [0.6, 0.7, 0.8, 0.9, 0.95])
    for rows in (bins == i for i in np.unique(bins)):
        right = 1 - compute_error_rate(log_odds[rows])
        print(
            f"  predicted {probabilities[rows].mean():.3f}  right {right:.3f}  series {rows.sum()}"
        )


def run_protocol_study(n_series, n_jobs):
    samples = simulate_cells(CELLS, n_series)
    hsic_error = compute_error_rate(compute_hsic_scores(samples, n_jobs))
    print(f"hsic     order given error {hsic_error:.2%}")
    configs = [(rule, True) for rule in ("kurtosis", "mmd", "bayes")]
    for rule, known_order in [*configs, ("mmd", False), ("bayes", False)]:
        score = compute_scores(samples, rule, known_order=known_order, n_jobs=n_jobs)
        order_label = "given" if known_order else "auto"
        print(f"{rule:9}order {order_label:6}error {compute_error_rate(score):.2%}", flush=True)
        if rule == "bayes":
            right, wrong = compute_verdict_rates(score)
            print(f"  decided {right + wrong:.1%}, of which wrong {wrong / (right + wrong):.2%}")
    print_calibration(score)


def run_label_study(n_series, n_jobs):
    """Train the default on 50 labelled series of each cell, and test it on others."""
    errors, n_learned = [], 0
    for X, order in simulate_cells(CELLS, 50 + n_series // 4, seed=1):
        X, y = reverse_half(X, random_state=0)
        fits = [
            TimeDirectionClassifier(rule, order=order, n_jobs=n_jobs).fit(X[:50], y[:50])
            for rule in ("auto", "bayes")
        ]
        errors.append([1 - fit.score(X[50:], y[50:]) for fit in fits])
        n_learned += fits[0].rule_ == "signature"
    default, linear = np.mean(errors, axis=0)
    print(f"With labels: error {default:.2%}, linear {linear:.2%}; learned in {n_learned} cells")


def make_var_series(n_series, n_steps, noise, rng, n_channels=3):
    """Simulate VAR(1) series with mixed innovations. Each has its own random matrices."""
    matrices, mixings = rng.normal(size=(2, n_series, n_channels, n_channels))
    radii = np.abs(np.linalg.eigvals(matrices)).max(axis=1)
    matrices *= (rng.uniform(0.3, 0.9, n_series) / radii)[:, None, None]
    X = noise(size=(n_series, n_steps + 100, n_channels)) @ mixings
    for time_index in range(1, X.shape[1]):
        X[:, time_index] += np.einsum("nij,nj->ni", matrices, X[:, time_index - 1])
    return X[:, 100:]


def compute_mardia_kurtosis(x):
    """Return how far the kurtosis of a VAR(1)'s residuals is from the Gaussian's."""
    lagged = np.column_stack([x[:-1], np.ones(len(x) - 1)])
    noise = x[1:] - lagged @ np.linalg.lstsq(lagged, x[1:], rcond=None)[0]
    squares = len(noise) * np.square(np.linalg.qr(noise)[0]).sum(axis=1)
    return abs(np.mean(squares**2) - x.shape[1] * (x.shape[1] + 2))


def run_channel_study(n_series, n_jobs):
    rng = np.random.default_rng(3)
    for name in "uniform", "laplace", "normal":
        X = make_var_series(n_series // 2, 250, getattr(rng, name), rng)
        score = TimeDirectionClassifier(n_jobs=n_jobs).fit(X).decision_function(X)
        baseline = np.array(
            [compute_mardia_kurtosis(x) - compute_mardia_kurtosis(x[::-1]) for x in X]
        )
        right, wrong = compute_verdict_rates(score)
        print(
            f"VAR, {name:8}accuracy {1 - compute_error_rate(score):.3f}, "
            f"Mardia's {1 - compute_error_rate(baseline):.3f}  "
            f"verdicts right {right:.1%}, wrong {wrong:.1%}"
        )


def run_noise_study(n_series, n_jobs):
    for name, noise in NOISE_DISTRIBUTIONS.items():
        samples = simulate_cells(
            [model | {"noise": noise} for model in AR1 + ARMA22], n_series // 10, 2
        )
        mmd, bayes = (
            compute_scores(samples, rule, known_order=True, n_jobs=n_jobs)
            for rule in ("mmd", "bayes")
        )
        right, wrong = compute_verdict_rates(bayes)
        print(
            f"{name:16}mmd {compute_error_rate(mmd):6.1%}  bayes {compute_error_rate(bayes):6.1%}  "
            f"verdicts right {right:6.1%}, wrong {wrong:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    studies = {
        "protocol": run_protocol_study,
        "labels": run_label_study,
        "noise": run_noise_study,
        "channels": run_channel_study,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--series", type=int, default=1000, help="series in each protocol cell")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for study in arguments.studies:
        studies[study](arguments.series, arguments.jobs)
