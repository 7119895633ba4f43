import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.gaussian_process.kernels import Matern
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

from sksig import DistributionKernelRidge, HigherOrderMMDKernel, SignatureKernel, squared_mmd
from sksig._solver import cpu
from support.families import brownian

FIXED, GIVEN = SignatureKernel(scale=1.0), {"path_kernel": SignatureKernel()}


@pytest.fixture
def data(rng):
    """Uneven bags of ragged paths, labelled with their volatility."""
    y = rng.uniform(0.5, 3, 12)
    lengths = [rng.integers(4, 7, rng.integers(12, 20)) for _ in y]
    return [[v * brownian(rng, n, 1) for n in bag] for v, bag in zip(y, lengths, strict=True)], y


@pytest.fixture
def solved(monkeypatch):
    """Counts the pairs of paths given to the solver."""
    counts, solve = [], cpu.solve_pairs
    monkeypatch.setattr(cpu, "solve_pairs", lambda *a: counts.append(len(a[3].rows)) or solve(*a))
    return counts


@pytest.mark.parametrize("order", [1, 2, 3])
def test_kernel_is_a_gaussian_of_the_biased_mmd(order, data):
    bags = [*data[0][:5], data[0][5][:1]]
    kernel = HigherOrderMMDKernel(order, sigma=0.7, path_kernel=FIXED).fit(bags[2:])
    options = {"order": order, "path_kernel": FIXED, "unbiased": False}
    squares = np.array([[squared_mmd(a, b, **options) for b in bags[2:]] for a in bags])
    assert_allclose(kernel.transform(bags), np.exp(-squares / 0.49), atol=1e-6)


@pytest.mark.parametrize("options", [{}, GIVEN, GIVEN | {"n_components": 20}])
def test_kernel_is_positive_with_a_unit_diagonal(data, options):
    gram = HigherOrderMMDKernel(random_state=0, **options).fit_transform(data[0])
    assert_array_equal(gram, gram.T)
    assert_array_equal(gram.diagonal(), 1)
    assert np.linalg.eigvalsh(gram)[0] > -1e-9
    assert_allclose(np.median(gram[np.triu_indices(12, 1)]), np.exp(-1), atol=0.01)


def test_landmarks_approach_the_exact_value(rng):
    bags = rng.normal(size=(6, 40, 5, 1)).cumsum(axis=2) * np.linspace(1, 3, 6)[:, None, None, None]
    exact, *others = (
        HigherOrderMMDKernel(n_components=n, random_state=0, **GIVEN)
        .fit(bags[:4])
        .squared_mmds(bags)
        for n in (None, 10, 40, 159)
    )
    errors = [np.abs(squares - exact).mean() / exact.mean() for squares in others]
    assert errors[0] > errors[1] > errors[2]
    # All but one training path is a landmark. New bags still have parts that none of them span.
    assert_allclose(others[2][:4], exact[:4], rtol=0.02)


def test_ridge_solves_the_weighted_normal_equations(data, rng):
    bags, y = data
    targets, weights = np.column_stack([y, 5 - y**2]), rng.uniform(0.5, 2, 9)
    model = DistributionKernelRidge(0.1, sigma=0.8, **GIVEN).fit(bags[:9], targets[:9], weights)
    gram = HigherOrderMMDKernel(sigma=0.8, **GIVEN).fit(bags[:9]).transform(bags)
    system = np.block([[gram[:9] + np.diag(0.1 / weights), np.ones((9, 1))], [np.ones(9), 0]])
    solution = np.linalg.solve(system, np.vstack([targets[:9], [0, 0]]))
    assert_allclose(model.predict(bags), gram @ solution[:9] + solution[9], atol=1e-9)


def test_auto_minimises_the_real_leave_one_out_error(data, rng):
    bags, y = data
    squares, weights = (
        HigherOrderMMDKernel(**GIVEN).fit(bags).squared_mmds(bags),
        rng.uniform(0.5, 2, 12),
    )

    def compute_refit_error(alpha, sigma):
        model, errors = DistributionKernelRidge(alpha, sigma=sigma, path_kernel="precomputed"), []
        for train, test in KFold(12).split(y):
            model.fit(squares[np.ix_(train, train)], y[train], weights[train])
            errors.append((model.predict(squares[np.ix_(test, train)])[0] - y[test[0]]) ** 2)
        return np.average(errors, weights=weights)

    best = DistributionKernelRidge(**GIVEN).fit(bags, y, weights)
    assert_allclose(best.loo_error_, compute_refit_error(best.alpha_, best.sigma_), rtol=1e-6)
    assert best.loo_error_ < min(
        compute_refit_error(alpha, best.sigma_) for alpha in (10 * best.alpha_, 5)
    )
    assert best.loo_error_ < y.var() / 2


def test_targets_in_any_units(data):
    bags, y = data
    model = DistributionKernelRidge(order=1)
    expected = model.fit(bags[:9], y[:9]).predict(bags)
    assert_allclose(
        (model.fit(bags[:9], 1e6 * y[:9] + 1e9).predict(bags) - 1e9) / 1e6, expected, atol=1e-6
    )
    assert_allclose(model.fit(bags[:9], np.full(9, 3.0)).predict(bags), 3)
    assert_allclose(model.fit(bags[:1], y[:1]).predict(bags), y[0])


@pytest.mark.parametrize("options", [{}, GIVEN, GIVEN | {"n_components": 15}])
def test_a_cached_search_solves_nothing_twice(data, solved, tmp_path, options):
    model = DistributionKernelRidge(random_state=0, **options)
    grid = {"alpha": [0.01, 0.1], "sigma": [0.5, 1.0]}
    cross_val_score(model, *data, cv=2)
    once = sum(solved)
    plain = GridSearchCV(model, grid, cv=2, refit=False).fit(*data)
    solved.clear()
    model.set_params(memory=str(tmp_path))
    cached = GridSearchCV(model, grid, cv=2, refit=False, return_train_score=True).fit(*data)
    assert sum(solved) == once > 0
    assert_array_equal(cached.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])


@pytest.mark.filterwarnings("ignore:Unable to cache")  # a lambda cannot be pickled
def test_the_cache_distinguishes_kernels_and_data(data, tmp_path):
    bags = data[0][:4]
    kernels = [
        None,
        SignatureKernel(),
        FIXED,
        SignatureKernel(scale=2.0),
        SignatureKernel(lambda a, b: a @ b.T, scale=1.0),
        SignatureKernel(lambda a, b: a @ b.T / 2, scale=1.0),
    ]
    for kernel in kernels:
        for train in bags[:2], bags[1:3]:
            cached = HigherOrderMMDKernel(1, path_kernel=kernel, memory=tmp_path)
            fresh = clone(cached).set_params(memory=None)
            assert_array_equal(cached.fit(train).transform(bags), fresh.fit(train).transform(bags))


def test_precomputed_mmds_give_the_same_search(data):
    bags, y = data
    squares = HigherOrderMMDKernel(path_kernel=FIXED).fit(bags).squared_mmds(bags)
    grid = {"alpha": [0.01, 0.1]}
    direct = GridSearchCV(DistributionKernelRidge(path_kernel=FIXED), grid, cv=3, n_jobs=2).fit(
        bags, y
    )
    stored = GridSearchCV(DistributionKernelRidge(path_kernel="precomputed"), grid, cv=3).fit(
        squares, y
    )
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (direct, stored)), atol=1e-5)
    with pytest.raises(ValueError, match="diagonal is zero"):
        DistributionKernelRidge(path_kernel="precomputed").fit(np.exp(-squares), y)


def test_nested_parameters_in_a_pipeline(data, rng):
    model = make_pipeline(
        HigherOrderMMDKernel(path_kernel=SignatureKernel()), SVR(kernel="precomputed")
    )
    grid = {"higherordermmdkernel__path_kernel__gamma": [0.3, 1.0]}
    scores = GridSearchCV(model, grid, cv=2, n_jobs=2).fit(*data).cv_results_["mean_test_score"]
    assert scores[0] != scores[1]
    y = rng.uniform(0.5, 3, 20)
    bags = y[:, None, None, None] * rng.normal(size=(20, 40, 4, 1))
    baseline = DistributionKernelRidge(order=1, path_kernel=Matern(nu=1.5))
    assert (
        GridSearchCV(baseline, {"path_kernel__length_scale": [1, 5]}, cv=2).fit(bags, y).best_score_
        > 0.8
    )


def test_sample_weight_is_routed(data, rng):
    weights = rng.uniform(0.1, 5, 12)
    expected = DistributionKernelRidge(order=1).fit(*data, weights).predict(data[0])
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(DistributionKernelRidge(order=1).set_fit_request(sample_weight=True))
        assert_array_equal(model.fit(*data, sample_weight=weights).predict(data[0]), expected)
