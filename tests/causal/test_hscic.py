import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sksig import HSCICTest, KPCSkeleton, SignatureKernel, hscic, signature_kernel

PAPER_KERNEL = SignatureKernel(gamma=0.5, scale=1.0, normalize=False)


def compute_gram(paths):
    return signature_kernel(paths, static_kernel="rbf", gamma=0.5, add_time=True)


def compute_reference_criterion(Kx, Ky, Kz, epsilon):
    """Appendix A.1, term by term, with (Y, Z) substituted for Y."""
    m = len(Kx)
    H = np.eye(m) - np.ones((m, m)) / m
    Kx, Ky, Kz = H @ Kx @ H, H @ (Ky * Kz) @ H, H @ Kz @ H
    inverse = np.linalg.matrix_power(Kz + epsilon * np.eye(m), -2)
    return (
        np.trace(Kx @ Ky)
        - 2 * np.trace(Kx @ Kz @ inverse @ Kz @ Ky)
        + np.trace(Kx @ Kz @ inverse @ Kz @ Ky @ Kz @ inverse @ Kz)
    ) / m**2


@given(st.integers(10, 25), st.integers(0, 3), st.floats(1e-2, 1e2), st.integers(0, 99))
def test_criterion_is_the_papers_formula(m, n_conditions, epsilon, seed):
    rng = np.random.default_rng(seed)
    shapes = [(m, rng.integers(2, 7), rng.integers(1, 4)) for _ in range(2 + n_conditions)]
    X, Y, *Z = (0.3 * rng.normal(size=shape).cumsum(axis=1) for shape in shapes)
    Kz = np.prod([np.ones((m, m)), *map(compute_gram, Z)], axis=0)
    expected = pytest.approx(
        compute_reference_criterion(compute_gram(X), compute_gram(Y), Kz, epsilon), rel=1e-6
    )
    options = {"epsilon": epsilon, "path_kernel": PAPER_KERNEL}
    assert hscic(X, Y, Z, **options) == expected
    assert HSCICTest(**options).fit(X, Y, Z).criterion_ == expected


def test_function_and_estimator_share_their_defaults(rng):
    X, Y, Z = rng.normal(size=(3, 20, 6))
    assert hscic(X, Y, Z) == HSCICTest().fit(X, Y, Z).criterion_


def test_default_criterion_runs_from_zero_to_one(rng):
    X, Y = rng.normal(size=(2, 60, 6)).cumsum(axis=2)
    assert hscic(X, 3 * X + 1) == pytest.approx(1)
    assert hscic(X, np.ones(60)) == 0 < hscic(X, Y) < hscic(X, X + Y) < 1


def test_threshold_rule_takes_the_smallest_criterion_over_all_sets(rng):
    X = 0.3 * rng.normal(size=(20, 3, 5)).cumsum(axis=1)
    a, b, c = (compute_gram(X[:, v]) for v in range(3))
    marginal = compute_reference_criterion(a, c, np.ones_like(b), 0.01)
    conditional = (
        compute_reference_criterion(a, c, b, 0.01) + compute_reference_criterion(c, a, b, 0.01)
    ) / 2
    model = KPCSkeleton(threshold=0, epsilon=0.01, path_kernel=PAPER_KERNEL).fit(X)
    smallest = min(marginal, conditional)
    assert model.criteria_[0, 2] == pytest.approx(smallest, rel=1e-6)
    assert model.set_params(threshold=0.999 * smallest).fit(X).adjacency_matrix_[0, 2]
    assert not model.set_params(threshold=1.001 * smallest).fit(X).adjacency_matrix_[0, 2]


def test_the_criterion_of_many_samples_is_refused_only_when_asked_for(rng):
    test = HSCICTest().fit(rng.normal(size=(200_000, 1)), rng.random(200_000) < 0.5)
    with pytest.raises(ValueError, match=r"GB .* subset"):
        _ = test.criterion_


def test_overflow_is_refused_by_the_criterion(rng):
    X = rng.uniform(140, 150, (12, 1)) * [0, 1]
    kernel = SignatureKernel("linear", scale=1.0, add_time=False, normalize=False)
    with pytest.raises(ValueError, match="normalize=True"):
        hscic(X, X, [X, X], path_kernel=kernel)
