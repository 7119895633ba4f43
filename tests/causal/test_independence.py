import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from sksig import HSCICTest, SignatureKernel, hscic


@pytest.fixture
def fork(rng):
    Z, U, V = rng.normal(size=(3, 40, 6, 1)).cumsum(axis=2)
    return Z + U, Z + V, Z


def compute_test_pvalue(*data, **options):
    return HSCICTest(**options).fit(*data).pvalue_


def test_scikit_learn_checks():
    assert {result["status"] for result in check_estimator(HSCICTest())} == {"passed"}


@pytest.mark.parametrize("method", ["features", "kernel"])
def test_pvalue_is_the_rank_of_the_statistic_among_its_null_draws(method, fork):
    test = HSCICTest(method=method).fit(*fork)
    assert test.null_distribution_.shape == (999,)
    assert len(np.unique(test.null_distribution_)) > 900
    exceedance_count = np.count_nonzero(test.null_distribution_ >= test.statistic_)
    assert test.pvalue_ == pytest.approx((1 + exceedance_count) / 1000)
    assert not test.reject_
    dependent = HSCICTest(method=method).fit(*fork[:2])
    assert dependent.statistic_ > np.quantile(dependent.null_distribution_, 0.99)
    assert dependent.reject_


def test_the_seed_changes_the_null_draws_but_not_the_statistic(fork):
    first, second = (HSCICTest(random_state=seed).fit(*fork) for seed in (0, 1))
    assert first.statistic_ == pytest.approx(second.statistic_)
    assert first.pvalue_ != second.pvalue_


def test_null_draws_match_the_statistic_on_independent_data(rng):
    tests = [HSCICTest().fit(*rng.normal(size=(2, 100, 8)).cumsum(axis=2)) for _ in range(60)]
    null_draws = np.concatenate([test.null_distribution_ for test in tests])
    assert stats.ks_2samp([test.statistic_ for test in tests], null_draws).pvalue > 0.01


def test_method_is_selected_and_reported(fork):
    features, kernel = (HSCICTest(method=name).fit(*fork) for name in ("features", "kernel"))
    default, tuned = HSCICTest().fit(*fork), HSCICTest().set_params(path_kernel__gamma=1.0)
    assert (default.method_, default.statistic_) == ("features", features.statistic_)
    assert (tuned.fit(*fork).method_, tuned.statistic_) == ("kernel", kernel.statistic_)
    assert features.statistic_ != kernel.statistic_
    with pytest.raises(ValueError, match="method='features' takes no path_kernel"):
        tuned.set_params(method="features").fit(*fork)
    assert tuned.method_ == "kernel"


def test_order_of_variables_units_and_origin_do_not_matter(fork, rng):
    X, Y, Z = fork
    W = rng.normal(size=40)
    expected = compute_test_pvalue(X, Y, [Z, W])
    assert compute_test_pvalue(Y, X, [W, Z]) == pytest.approx(expected, abs=0.003)
    assert compute_test_pvalue(X * 1e200, Y * 1e-200, [Z + 1e9, -W]) == pytest.approx(
        expected, abs=0.003
    )


def test_every_form_of_several_conditions_agrees(fork, rng):
    X, Y, Z = fork
    W = rng.normal(size=Z.shape)
    stacked, expected = np.stack([Z, W], axis=1), compute_test_pvalue(X, Y, [Z, W])
    by_sample = list(zip(Z, W, strict=True))
    cells = pd.DataFrame({"z": list(Z[..., 0]), "w": list(W[..., 0])})
    named = [{"z": z, "w": w} for z, w in by_sample]
    for form in stacked, list(stacked), stacked.tolist(), by_sample, {"z": Z, "w": W}, named:
        assert compute_test_pvalue(X, Y, form) == pytest.approx(expected)
    assert compute_test_pvalue(X, Y, cells.to_numpy()) == pytest.approx(expected)


def test_every_form_of_one_condition_agrees(fork):
    X, Y, Z = fork
    index = pd.MultiIndex.from_product([range(40), range(6)])
    for form in list(Z), Z.tolist(), Z[..., 0], [Z], pd.DataFrame(Z.reshape(-1, 1), index):
        assert compute_test_pvalue(X, Y, form) == pytest.approx(compute_test_pvalue(X, Y, Z))
    z = Z[:, -1, 0]
    for form in z.tolist(), z[:, None], pd.Series(z), pd.DataFrame({"z": z}), z[:, None, None]:
        assert compute_test_pvalue(X, Y, form) == pytest.approx(compute_test_pvalue(X, Y, z))


@pytest.mark.parametrize("n_columns", [2, 4, 5, 12])
def test_a_table_is_a_path_in_each_row_unless_its_columns_are_named(n_columns, rng):
    table = rng.normal(size=(100, n_columns))
    X, Y = table[:, 1:2] + rng.normal(size=(2, 100, 10)) / 2
    scaled = table * np.logspace(-3, 3, n_columns)
    assert (
        compute_test_pvalue(X, Y, scaled)
        == compute_test_pvalue(X, Y, scaled[..., None])
        > 0.01
        > compute_test_pvalue(X, Y)
    )
    frame = pd.DataFrame(scaled).add_prefix("z")
    assert compute_test_pvalue(X, Y, frame) == pytest.approx(
        compute_test_pvalue(X, Y, list(table.T)), abs=0.003
    )


def test_categories_are_labels_even_if_many_or_rare(rng):
    result = []
    for _ in range(10):
        codes = np.minimum(rng.zipf(1.4, 150), 40)
        X, y = rng.normal(size=41)[codes] + 0.3 * rng.normal(size=(2, 150))
        result.append(compute_test_pvalue(X[:, None], y, pd.Series(codes, dtype="category")))
    assert result[-1] == compute_test_pvalue(X[:, None], y, codes.astype(str))
    assert np.median(result) > 0.2
    with pytest.raises(ValueError, match="over 200 distinct labels"):
        compute_test_pvalue(rng.normal(size=(300, 1)), np.arange(300).astype(str))


def test_dependence_in_the_starts_or_slopes_alone_is_seen(rng):
    shared, (U, V) = rng.normal(size=(60, 1)), rng.normal(size=(2, 60, 12)).cumsum(axis=2)
    assert compute_test_pvalue(3 * shared + U, 3 * shared + V) < 1e-3
    lines = [(shared + walk[:, :1] / 2) * np.arange(12) for walk in (U, V)]
    assert compute_test_pvalue(*lines, rng.normal(size=(60, 12))) < 0.01


def test_a_number_may_depend_on_a_paths_volatility(rng):
    y = rng.normal(size=100)
    assert (
        compute_test_pvalue((rng.normal(size=(100, 20)) * np.exp(y[:, None] / 4)).cumsum(axis=1), y)
        < 1e-3
    )


def test_text_labels_are_categories(fork):
    X, _, Z = fork
    high = Z[:, -1, 0] > 0
    labels = np.where(high, "high", "low")
    for form in labels, labels.tolist(), pd.Series(labels), pd.Categorical(labels):
        assert compute_test_pvalue(X, form) == pytest.approx(compute_test_pvalue(X, high), rel=1e-4)
    assert compute_test_pvalue(X, labels) < 0.01


def test_a_test_that_cannot_be_run_says_why(fork, rng):
    X, Y, Z = fork
    group = rng.integers(4, size=40)
    ramps = np.tile(np.arange(5.0), (40, 1))
    for data, reason in [
        ((X, np.full(40, 0.1), Z), "y is constant"),
        ((ramps, Y), "determined by its own past and time,"),
        ((X, Y, X), "determined by its own past, time and Z"),
        ((X, Y, [Z, 5 - 3 * Y]), "determined"),
        ((group[:, None] ** 2, group % 2, group), "determined"),
    ]:
        test = HSCICTest().fit(*data)
        assert np.isnan(test.pvalue_)
        assert not test.reject_
        assert reason in test.reason_
        assert test.score(*data) == -1
    assert HSCICTest().fit(X, Y, Z).reason_ is None


def test_conditions_without_information_change_nothing(fork):
    X, Y, Z = fork
    ramps = np.tile(np.arange(5.0), (40, 1))
    assert compute_test_pvalue(X, Y, ramps[:, :0]) == compute_test_pvalue(X, Y)
    assert compute_test_pvalue(X, Y, ramps) < 0.01
    assert compute_test_pvalue(X, -2 * X, Z) < 0.01


def test_one_outlier_does_not_hide_the_condition(fork):
    X, Y, Z = fork
    Z[7, 3] = 1e7
    assert compute_test_pvalue(X, Y, Z) > 0.05 > 10 * compute_test_pvalue(X, Y)


def test_conditions_that_pair_the_samples_off_are_solvable(fork):
    assert 0 < compute_test_pvalue(*fork[:2], (np.arange(40) // 2).astype(str)) <= 1


def test_shared_sampling_times_are_not_dependence(rng):
    times = [np.sort([0, 1, *rng.random(rng.integers(10))]) for _ in range(80)]
    X, Y = ([pd.Series(rng.normal() + t * rng.normal(), index=t) for t in times] for _ in "xy")
    assert compute_test_pvalue(X, Y) > 0.05
    assert compute_test_pvalue(X, [2 * x + y for x, y in zip(X, Y, strict=True)]) < 1e-3


def test_search_picks_the_kernel_that_sees_the_dependence(rng):
    Z, U = rng.normal(size=(2, 200, 6)).cumsum(axis=2)
    X = Z + U
    y = U[:, 3] - U[:, 0] - (U[:, -1] - U[:, 0]) * 3 / 5 + Z[:, -1] / 3
    # Without time, the linear kernel sees only the total change.
    insensitive, sensitive = SignatureKernel("linear", add_time=False), SignatureKernel()
    search = GridSearchCV(
        HSCICTest(), {"path_kernel": [insensitive, sensitive]}, cv=2, error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, y, Z=Z).best_index_ == 1
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        search.fit(X, y, Z=Z)


def test_ragged_fit_survives_pickle_clone_and_a_failed_refit(fork, rng):
    X, Y, Z = ([path[: rng.integers(1, 7)] for path in paths] for paths in fork)
    test = HSCICTest().fit(X, Y, Z)
    with pytest.raises(ValueError, match="inconsistent"):
        test.fit(X, Y[1:], Z)
    assert pickle.loads(pickle.dumps(test)).score(X, Y, Z) == -1 - np.log(test.pvalue_)
    assert clone(test).set_params(n_jobs=2).fit(X, Y, Z).pvalue_ == pytest.approx(test.pvalue_)
    with pytest.raises(ValueError, match="channels"):
        test.score(np.ones((40, 4, 2)), Y, Z)


@pytest.mark.parametrize("static", ["linear", "polynomial", "matern12", "rational_quadratic"])
def test_other_static_kernels_detect_the_fork(static, fork):
    kernel = SignatureKernel(static)
    assert (
        compute_test_pvalue(*fork[:2], path_kernel=kernel)
        < 0.05
        < compute_test_pvalue(*fork, path_kernel=kernel)
    )


@given(
    st.integers(10, 20),
    st.lists(st.tuples(st.integers(1, 5), st.integers(1, 3)), min_size=2, max_size=4),
    st.sampled_from([np.float32, np.float64, np.int16, bool]),
    st.sampled_from([1e-30, 0.4, 1, 1e3]),
    st.integers(0, 99),
)
def test_unusual_shapes_scales_and_dtypes_give_the_clean_result(m, shapes, dtype, scale, seed):
    rng = np.random.default_rng(seed)
    draws = [scale * rng.standard_t(2, (m, *shape)).clip(-30, 30) for shape in shapes]
    data = [np.asfortranarray(draw.astype(dtype)) for draw in draws]
    clean = [np.ascontiguousarray(each, dtype=float) for each in data]
    for each in data:
        each.setflags(write=False)
    test = HSCICTest().fit(data[0], data[1], data[2:])
    assert 0 <= test.pvalue_ <= 1 if test.reason_ is None else np.isnan(test.pvalue_)
    assert HSCICTest().fit(clean[0], clean[1], clean[2:]).statistic_ == test.statistic_
    assert hscic(clean[0], clean[1], clean[2:]) == test.criterion_ >= 0
    assert_array_equal(data[0], clean[0])


def test_bad_data_is_named(fork):
    X, Y, Z = fork
    with pytest.raises(ValueError, match=r"at least 10 .* got 9"):
        compute_test_pvalue(X[:9], Y[:9, 0])
    with pytest.raises(ValueError, match="X has 40 samples, but Z has 39"):
        compute_test_pvalue(X, Y, Z[1:])
    with pytest.raises(ValueError, match=r"GB .* subset"):
        compute_test_pvalue(np.zeros((10, 1)), np.zeros(10), list(np.zeros((2000, 10))))
    with pytest.raises(ValueError, match="y, path 1"):
        compute_test_pvalue(X, [1.0, "two", *range(38)])
    with pytest.raises(ValueError, match="labels, but sample 39 is None"):
        compute_test_pvalue(X, ["a"] * 39 + [None])
    Z[3, 2] = np.inf
    with pytest.raises(ValueError, match="Z, path 3, step 2"):
        compute_test_pvalue(X, Y, Z)


@pytest.mark.parametrize(
    "options",
    [
        {"method": None},
        {"alpha": 1},
        {"epsilon": 0},
        {"max_lag": 0},
        {"max_lag": "long"},
        {"path_kernel": "rbf"},
        {"n_jobs": 0},
        {"verbose": -1},
    ],
)
def test_bad_parameters_are_named(options, fork):
    with pytest.raises(ValueError, match=next(iter(options))):
        compute_test_pvalue(*fork, **options)


def test_progress_shows_only_on_request(fork, capsys):
    compute_test_pvalue(*fork)
    assert capsys.readouterr() == ("", "")
    compute_test_pvalue(*fork, verbose=1)
    assert "Features" in capsys.readouterr().err
