import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sksig.inspection import compute_importance
from sksig.plot import ImportanceDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_rows_are_channels_and_columns_are_times(rng):
    X = [pd.DataFrame(x, np.arange(7) * 5.0, ["a", "b"]) for x in rng.normal(size=(20, 7, 2))]
    y = [frame["b"].iloc[0] for frame in X]
    flatten = FunctionTransformer(lambda X: np.reshape(X, (len(X), -1)))
    model = make_pipeline(flatten, LinearRegression()).fit(X, y)
    display = ImportanceDisplay.from_estimator(model, X, y, n_intervals=3)
    expected = compute_importance(model, X, y, n_intervals=3).importances_mean
    assert_array_equal(display.mesh_.get_array(), expected.T)
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["a", "b"]
    assert display.ax_.get_xlim() == (0, 30)


def test_attributions_are_drawn_on_a_scale_centred_at_zero():
    assert ImportanceDisplay([[1, -3], [2, 0]]).plot().mesh_.get_clim() == (-3, 3)
    with pytest.raises(ValueError, match="select one path"):
        ImportanceDisplay(np.ones((5, 3, 2))).plot()
    with pytest.raises(ValueError, match="2 channel_names; got 4 and 1"):
        ImportanceDisplay(np.ones((3, 2)), channel_names=["a"]).plot()
