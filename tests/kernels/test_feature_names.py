"""The names of the explicit features are distinct, and true."""

import numpy as np
import pandas as pd
import pytest

from sksig import SignatureFeatures
from sksig._features.names import list_feature_names


@pytest.fixture
def fitted(rng):
    X = [pd.DataFrame(x, columns=list("UVWXY")) for x in rng.normal(size=(40, 30, 5))]
    transformer = SignatureFeatures(4000, random_state=0).fit(X)
    return transformer, X, list_feature_names(transformer._kernel.feature_map, list("UVWXY"))


def test_a_feature_changes_only_with_the_channels_in_its_name(fitted, rng):
    transformer, X, names = fitted
    assert len(set(names)) == 4000
    changed = [frame.assign(W=rng.normal(size=30)) for frame in X]
    differs = (transformer.transform(changed) != transformer.transform(X)).any(axis=0)
    assert differs.tolist() == ["W" in name for name in names]


def test_a_product_has_the_lag_in_its_name(fitted):
    transformer, X, names = fitted
    lagged = [frame.assign(V=np.roll(frame["U"], 2)) for frame in X]
    block = transformer.blocks_["products of steps: mean"]
    top = transformer.transform(lagged)[:, block].mean(axis=0).argmax()
    assert names[block][top] == "products of steps: mean of U times V at lag 2"


def test_the_transformer_names_each_of_its_columns(rng):
    X = [pd.DataFrame({"HR": rng.normal(size=20), "mode": 1.0}) for _ in range(6)]
    transformer = SignatureFeatures(50, random_state=0).set_output(transform="pandas")
    columns = transformer.fit_transform(X).columns
    assert columns.is_unique
    assert columns.str.contains("HR").any()
