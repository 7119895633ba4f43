"""What the rules decide. The benchmarks run the same studies at full size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, signal, special, stats

from sksig import (
    TimeDirectionClassifier,
    fit_arma,
    gaussianity_kurtosis,
    gaussianity_mmd,
    scalar_hsic_test,
    sliding_windows,
)
from sksig.datasets import make_arma_series, make_logistic_series, reverse_half
from sksig.direction._arma.order_selection import OrderConfig, fit_best_models, stack_directions
from sksig.direction._arma.vector_autoregression import compute_var_residuals, select_var_order
from sksig.direction._rules.arma_bayes_factor import compute_arma_log_bayes_factors
from sksig.direction._rules.goodness_of_fit import compute_independence_pvalue
from sksig.direction._rules.noise_distributions import GRID_SCALE, N_NODES, build_log_density_table
from tests.direction.simulations import (
    load_ecg,
    simulate_protocol,
    simulate_reversible,
    simulate_var,
)


def diagnose(X, rule="bayes", **options):
    return TimeDirectionClassifier(rule, **options).fit(X).diagnose(X)


def compute_scores(X, rule, **options):
    return TimeDirectionClassifier(rule, **options).fit(X).decision_function(X)


def compute_error_rate(scores):
    """Return the error rate on forward series. A score of zero counts as half."""
    return np.mean(np.less(scores, 0)) + np.mean(np.equal(scores, 0)) / 2


@pytest.mark.parametrize(
    ("rule", "measure"),
    [
        ("mmd", lambda x, e: gaussianity_mmd(e)),
        ("kurtosis", lambda x, e: abs(gaussianity_kurtosis(e))),
        ("hsic", lambda x, e: np.log(scalar_hsic_test(e[1:], np.c_[x[1:-1], x[:-2]]).pvalue)),
    ],
)
def test_measure_rule_score_is_the_difference_of_its_measures(rule, measure):
    x = make_arma_series(1, 150, power=0.6, random_state=0)[0]
    (fit,) = fit_arma([x], (1, 0))
    expected = measure(x, fit.forward_residuals) - measure(x[::-1], fit.backward_residuals)
    assert diagnose([x], rule, order=(1, 0), lags=2).score == pytest.approx([expected], rel=5e-3)
    assert expected > 0


@pytest.mark.parametrize(("alpha", "delta"), [(0.02, 0.0), (0.08, 0.4)])
def test_measure_rule_verdict_follows_alpha_and_delta(alpha, delta):
    X = make_arma_series(100, 100, power=1.4, random_state=0)
    report = diagnose(X, "mmd", order=(1, 0), alpha=alpha, delta=delta)
    low, high = np.sort([report.forward_pvalue, report.backward_pvalue], axis=0)
    is_decided = (report.gaussianity < 0.05) & (low < alpha) & (alpha < high) & (high - low > delta)
    assert 5 < is_decided.sum() < 95
    assert ((report.verdict != "undecided") == is_decided).all()
    assert (np.abs(report.probability[~is_decided] - 0.5) <= 0.005).all()
    first = fit_arma(X[:1], (1, 0))[0].forward_residuals
    expected = scalar_hsic_test(first, X[0, :-1]).pvalue
    assert report.forward_pvalue[0] == pytest.approx(expected, rel=1e-3)


def test_noise_densities_integrate_to_one():
    z = np.linspace(-3, 3, 60_001) ** 5
    nodes = (z / (GRID_SCALE + np.abs(z)) + 1) / 2 * (N_NODES - 1)
    for column in build_log_density_table().T:
        density = np.exp(np.interp(nodes, np.arange(N_NODES), column))
        assert integrate.trapezoid(density, z) == pytest.approx(1, abs=0.01)


def test_the_bayes_factor_matches_quadrature():
    directions, _ = stack_directions(make_arma_series(1, 60, power=1.3, random_state=0)[0])
    (model,), _ = fit_best_models(directions, OrderConfig((1, 0), (1, 0), "bic"), 1)
    table, nodes = build_log_density_table(), np.linspace(-1, 1, N_NODES)
    coefficients = model.coef[0] + np.linspace(-0.6, 0.6, 19)[:, None, None, None]
    shifts = np.linspace(-0.5, 0.5, 17)[:, None, None]
    scales = np.exp(np.linspace(-0.35, 0.35, 9))[:, None]
    expected = []
    for x in directions:
        e = x[1:-1] - coefficients * x[:-2]
        std = e.std(axis=-1, keepdims=True) * scales
        z = (stats.zscore(e, axis=-1) - shifts) / scales
        u = z / (GRID_SCALE + np.abs(z))
        totals = [
            special.logsumexp((np.interp(u, nodes, distribution) - np.log(std)).sum(axis=-1))
            for distribution in table.T
        ]
        expected.append(special.logsumexp(totals[1:]) - np.log(len(totals) - 1) - totals[0])
    assert_allclose(compute_arma_log_bayes_factors(directions, model)[0], expected, atol=0.25)


@pytest.fixture(scope="module")
def protocol_samples():
    return list(simulate_protocol(15, np.random.RandomState(3)))


@pytest.mark.parametrize(
    ("rule", "max_error"), [("hsic", 0.24), ("kurtosis", 0.18), ("mmd", 0.12), ("bayes", 0.085)]
)
def test_protocol_error_rate_with_the_true_order(protocol_samples, rule, max_error):
    scores = [
        compute_scores(X, rule, order=order, lags=lags) for X, order, lags in protocol_samples
    ]
    assert compute_error_rate(scores) < max_error


def test_protocol_error_rate_of_mmd_with_order_selection(protocol_samples):
    assert compute_error_rate([compute_scores(X, "mmd") for X, _, _ in protocol_samples]) < 0.13


def test_protocol_verdicts_of_bayes_with_order_selection(protocol_samples):
    log_odds = np.concatenate([compute_scores(X, "bayes") for X, _, _ in protocol_samples])
    correct_rate = np.mean(log_odds >= special.logit(0.95))
    assert compute_error_rate(log_odds) < 0.09
    assert correct_rate > 0.5 - 2 * np.sqrt(0.25 / len(log_odds))  # half, within sampling error
    assert np.mean(log_odds <= special.logit(0.05)) < 0.01 * correct_rate


def test_bayes_is_more_accurate_than_mmd_on_noise_outside_its_table():
    distributions = [
        stats.t(1.5),
        stats.t(10),
        stats.logistic(),
        stats.gumbel_r(),
        stats.chi2(1),
        stats.lomax(2),
        stats.beta(2, 5),
        stats.arcsine(),
        stats.uniform(),
        stats.triang(0.5),
        stats.poisson(1),
        stats.bernoulli(0.5),
        stats.bernoulli(0.05),
        stats.randint(0, 4),
    ]
    rng = np.random.RandomState(0)
    noise = np.vstack([noise.rvs((20, 120), random_state=rng) for noise in distributions])
    X = signal.lfilter([1.0], [1.0, -0.2], noise)[:, 20:]
    bayes, mmd = (compute_scores(X, rule, order=(1, 0)) for rule in ("bayes", "mmd"))
    assert compute_error_rate(bayes) < compute_error_rate(mmd)


@pytest.mark.parametrize("rule", ["bayes", "mmd"])
def test_gaussian_series_are_left_undecided(rule):
    report = diagnose(make_arma_series(100, 150, power=1, random_state=0), rule)
    assert np.mean(report.verdict != "undecided") <= 0.02
    assert np.mean(report.reason == "noise looks Gaussian") > 0.8
    assert np.abs(report.probability - 0.5).mean() < 0.12


@pytest.mark.parametrize(
    "distribution", ["standard_normal", "standard_cauchy", "standard_exponential"]
)
def test_independence_test_type_i_error(rng, distribution):
    noise = stats.zscore(getattr(rng, distribution)(size=(300, 200)), axis=1)
    assert np.mean([compute_independence_pvalue(np.roll(e, 1), e) < 0.05 for e in noise]) < 0.1


def test_no_linear_model_fits_a_chaotic_map():
    X = [*make_logistic_series(15, 30, random_state=0), *make_logistic_series(15, random_state=0)]
    report = diagnose(X)
    assert set(report.reason) == {"no linear model fits"}
    assert np.abs(report.probability - 0.5).max() < 0.05
    assert set(diagnose(X[15:], "hsic").verdict) == {"undecided"}


def test_no_linear_model_fits_changing_volatility(rng):
    volatility = np.exp(0.25 * make_arma_series(10, 500, ar=0.95, power=1, random_state=0))
    X = np.cumsum(volatility * rng.normal(size=volatility.shape), axis=1)
    assert set(diagnose(X).reason) == {"no linear model fits"}


@pytest.mark.parametrize("length", [50, 100, 500, 7500])
def test_the_default_is_rarely_wrong_on_an_ecg(length):
    verdict = diagnose(sliding_windows(load_ecg(), length)).verdict
    assert np.mean(verdict == "backward") <= 0.05


@pytest.mark.parametrize("decay", [0.0, 0.618])
def test_initial_outlier_or_transient_gives_few_wrong_verdicts(decay):
    X = make_arma_series(30, 100, power=1, random_state=0) + 15 * decay ** np.arange(100)
    assert np.mean(diagnose(X).verdict == "backward") <= 0.05


def test_a_long_series_is_decided():
    X = make_arma_series(1, 40_000, ar=[0.3], ma=[0.4], power=1.1, random_state=0)
    report = diagnose(X, max_order=(2, 2))
    assert (report.verdict[0], report.ar_order[0], report.ma_order[0]) == ("forward", 1, 1)


def test_the_default_learns_an_ecg():
    X, y = reverse_half(sliding_windows(load_ecg(), 100), random_state=0)
    n_train = len(X) // 2
    classifier = TimeDirectionClassifier().fit(X[:n_train], y[:n_train])
    assert classifier.score(X[n_train:], y[n_train:]) >= 0.92


def test_the_signature_rule_uses_the_lag_between_channels(rng):
    # Each channel is reversible, but the second follows the first.
    x = make_arma_series(60, 31, power=1, random_state=0)
    X = np.stack([x[:, 1:], x[:, :-1] + 0.3 * rng.normal(size=(60, 30))], axis=2)
    classifier = TimeDirectionClassifier("signature").fit(X[:40])
    report = classifier.diagnose(X[40:])
    assert (report.score > 0).all()
    assert np.mean(report.verdict == "forward") > 0.7
    assert set(classifier.diagnose(X[40:, :8]).reason) == {"too short"}


def test_the_signature_rule_is_undecided_on_gaussian_series():
    X = make_arma_series(100, 30, power=1, random_state=0)
    report = TimeDirectionClassifier("signature").fit(X[:60]).diagnose(X[60:])
    assert set(report.verdict) == {"undecided"}
    assert np.abs(report.probability - 0.5).mean() < 0.15


@pytest.mark.parametrize(
    "name",
    [
        "Gaussian",
        "rounded",
        "clipped",
        "cubed",
        "exponentiated",
        "independent Student(2)",
        "exponentiated, AR 0.9",
        "counts",
        "two channels",
    ],
)
def test_reversible_series_are_left_undecided(name):
    X = simulate_reversible(name, (25, 200), np.random.RandomState(0))
    assert np.mean(diagnose(X).verdict != "undecided") <= 0.04


def test_a_random_walk_is_left_undecided(rng):
    X = rng.laplace(size=(60, 200)).cumsum(axis=1)
    assert np.mean(diagnose(X, order=(1, 0)).verdict != "undecided") <= 0.04


def test_rounded_series_keep_their_direction():
    X = np.round(3 * make_arma_series(10, 400, power=2, random_state=0))
    assert np.mean(diagnose(X).verdict == "forward") >= 0.8
    assert_allclose(diagnose(-X[:, ::-1]).score, -diagnose(X).score, rtol=1e-6)


def test_a_single_large_innovation_gives_no_verdict():
    X = make_arma_series(10, 200, ar=[0.8], power=1, random_state=0)
    X[:, 100:] += 15 * 0.8 ** np.arange(100)
    reasons = diagnose(X, order=(1, 0)).reason
    assert "" not in reasons
    assert np.mean(reasons == "rests on one shock") >= 0.7


@pytest.mark.parametrize("noise", ["uniform", "laplace"])
def test_several_channels(noise, rng):
    X = simulate_var(25, 250, getattr(rng, noise), rng)
    report = diagnose(X)
    assert (report.score > 0).all()
    assert np.mean(report.verdict == "forward") > 0.7
    assert set(report.ar_order) == {1}
    # Permuted, rescaled, negated, constant and duplicated channels give the same result.
    transformed = np.dstack([1e6 * X[..., 2], 5 - X[..., 0], X[..., 1], X[..., 1], 0 * X[..., 0]])
    assert_allclose(
        diagnose(transformed[:5, ::-1], order=(1, 0)).forward_evidence,
        report.backward_evidence[:5],
        rtol=1e-5,
    )


def test_gaussian_channels_are_left_undecided(rng):
    assert set(diagnose(simulate_var(30, 250, rng.normal, rng)).verdict) == {"undecided"}


def test_the_vector_autoregression_matches_statsmodels(rng):
    api = pytest.importorskip("statsmodels.tsa.api")
    (x,) = simulate_var(1, 300, rng.laplace, rng)
    x[2:] += 0.6 * x[:-2]
    assert_allclose(compute_var_residuals(x, 2, 2), api.VAR(x).fit(2).resid, atol=1e-6)
    order = select_var_order(np.array([x, x[::-1]]), OrderConfig(None, (5, 5), "bic"))
    assert order == api.VAR(x).select_order(5).bic
