"""scikit-learn's conventions, on its own tables and on the shapes that its checks never try."""

import copy
import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpydoc.validate import validate
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.validation import check_is_fitted

import sksig
import sksig.datasets
import sksig.plot
from sksig import (
    DistributionKernelRidge,
    HigherOrderMMDKernel,
    MultiscaleSignatureKernel,
    SignatureClassifier,
    SignatureFeatures,
    SignatureKernel,
    SignatureNystroem,
    SignatureRegressor,
    TimeDirectionClassifier,
)
from support.families import brownian

ESTIMATORS = [
    member()
    for member in map(vars(sksig).get, sksig.__all__)
    if inspect.isclass(member) and hasattr(member, "fit")
]
TRANSFORMERS = [estimator for estimator in ESTIMATORS if hasattr(estimator, "transform")]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_check_estimator_with_nothing_skipped(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None)
    assert len(results) > 35
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] != "passed"] == []


@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")  # the check mixes frames and arrays
def test_feature_names_and_set_output(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "estimator", [e for e in ESTIMATORS if hasattr(e, "path_kernel")], ids=repr
)
def test_the_default_kernel_can_be_tuned(estimator):
    tuned = clone(estimator).set_params(path_kernel__gamma=3.0)
    assert tuned.path_kernel.get_params() == SignatureKernel(gamma=3.0).get_params()
    if hasattr(tuned, "lifted_kernel"):
        assert tuned.set_params(lifted_kernel__tol=1e-3).lifted_kernel.gamma == 3.0
        assert tuned.path_kernel.tol == 1e-6


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_pickle_from_another_version_warns(estimator, monkeypatch, recwarn):
    stored, version = pickle.dumps(estimator), sksig.__version__
    assert vars(pickle.loads(stored)) == vars(estimator)
    assert not recwarn
    monkeypatch.setattr(sksig, "__version__", "9.0")
    with pytest.warns(InconsistentVersionWarning, match=f"sksig {version}, and this is version 9"):
        pickle.loads(stored)


def make_collection(rng, depth, ragged, n_channels=1, n_points=7):
    if depth == 0:
        path = brownian(rng, n_points + ragged * rng.integers(5), n_channels)
        path.flags.writeable = False
        return path
    count = 10 if depth == 2 else 10 - ragged * (n_points < 7) * rng.integers(4)
    members = [make_collection(rng, depth - 1, ragged, n_channels, n_points) for _ in range(count)]
    if ragged:
        return members
    array = np.stack(members)
    array.flags.writeable = False
    return array


CASES = [
    (SignatureKernel(), "transform", {"depth": 1, "n_channels": 2}),
    (SignatureKernel(window=3, dilation=2, accumulate=True), "transform", {"depth": 1}),
    (MultiscaleSignatureKernel(tol=1e-9), "transform", {"depth": 1, "n_channels": 2}),
    (SignatureFeatures(300, random_state=0), "transform", {"depth": 1, "n_channels": 2}),
    (SignatureClassifier(), "predict_proba", {"depth": 1, "n_channels": 2}),
    (SignatureRegressor(), "predict", {"depth": 1}),
    (SignatureNystroem(n_components=6, random_state=0), "transform", {"depth": 1}),
    (HigherOrderMMDKernel(), "transform", {"depth": 2, "n_points": 4}),
    (
        HigherOrderMMDKernel(n_components=9, random_state=0),
        "transform",
        {"depth": 2, "n_points": 4},
    ),
    (DistributionKernelRidge(), "predict", {"depth": 2, "n_points": 4, "n_channels": 2}),
    (TimeDirectionClassifier(), "decision_function", {"depth": 1, "n_points": 60}),
    (TimeDirectionClassifier("signature"), "decision_function", {"depth": 1, "n_channels": 2}),
]


@pytest.mark.parametrize(("estimator", "method", "shape"), CASES, ids=[repr(c[0]) for c in CASES])
@pytest.mark.parametrize("ragged", [False, True])
def test_invariants_on_paths_and_bags(estimator, method, shape, ragged, rng, capfd):
    train, test = (make_collection(rng, ragged=ragged, **shape) for _ in range(2))
    y, before = np.arange(10) % 2, copy.deepcopy(train)
    fitted = clone(estimator).fit(train, y)
    apply = getattr(fitted, method)
    expected = apply(test)
    assert np.isfinite(expected).all()
    assert not hasattr(fitted, "n_features_in_")
    assert_allclose(apply(test[::-1]), expected[::-1], atol=1e-9)
    assert_allclose(
        np.concatenate([apply(test[i : i + 1]) for i in range(10)]), expected, atol=1e-9
    )
    assert_array_equal(getattr(pickle.loads(pickle.dumps(fitted)), method)(test), expected)
    assert_array_equal(getattr(clone(fitted).fit(train, y), method)(test), expected)
    if method == "transform":
        assert_allclose(clone(estimator).fit_transform(train, y), apply(train), atol=1e-9)
        frame = clone(estimator).set_output(transform="pandas").fit(train).transform(test)
        assert frame.columns.tolist() == fitted.get_feature_names_out().tolist()
    assert pickle.dumps(copy.deepcopy(train)) == pickle.dumps(before)

    with pytest.raises(ValueError, match="channel"):
        apply(make_collection(rng, ragged=ragged, **shape | {"n_channels": 3}))
    with pytest.raises(ValueError, match="NaN"):
        fitted.fit([np.full((3, 3), np.nan)] * 10, y)
    assert_array_equal(apply(test), expected)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("estimator", "method", "shape"), CASES, ids=[repr(c[0]) for c in CASES])
def test_verbose_shows_the_time_remaining(estimator, method, shape, rng, capfd):
    X = make_collection(rng, ragged=False, **shape)
    getattr(clone(estimator).set_params(verbose=1).fit(X, np.arange(10) % 2), method)(X)
    assert "<00:00" in capfd.readouterr().err


@pytest.mark.parametrize("module", [sksig, sksig.datasets, sksig.plot], ids=lambda m: m.__name__)
def test_docstrings_describe_every_parameter(module):
    wanted = {"GL08", "PR01", "PR02", "PR03", "PR04", "PR07", "RT01"}
    for name in module.__all__:
        member, names = getattr(module, name), [f"{module.__name__}.{name}"]
        if inspect.isclass(member):
            if not hasattr(member, "fit") and not hasattr(member, "plot"):
                continue  # a record of results
            names += [
                f"{names[0]}.{key}"
                for key in vars(member)
                if callable(getattr(member, key)) and key[0] != "_" and not key.startswith("set_")
            ]
        assert "Examples" in member.__doc__
        for qualified in names:
            assert [e for e in validate(qualified)["errors"] if e[0] in wanted] == [], qualified


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_three_d_array_tag_says_whether_fit_accepts_one(estimator, rng):
    X, y = rng.normal(size=(20, 12, 3)).cumsum(axis=1), np.arange(20) % 2
    if get_tags(estimator).input_tags.three_d_array:
        check_is_fitted(clone(estimator).fit(X, y))
    else:
        with pytest.raises(ValueError, match="ambiguous"):
            clone(estimator).fit(X, y)


@pytest.mark.parametrize(("directory", "other"), [("tests", "benchmarks"), ("benchmarks", "tests")])
def test_tests_and_benchmarks_do_not_import_each_other(directory, other):
    files = list((Path(__file__).parents[1] / directory).rglob("*.py"))
    assert files
    pattern = re.compile(rf"^\s*(from|import) {other}\b", re.MULTILINE)
    assert [file for file in files if pattern.search(file.read_text())] == []
