import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sksig import TimeDirectionClassifier
from sksig.datasets import make_arma_series
from sksig.plot import ResidualsDisplay

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_draws_each_direction_against_its_own_past():
    x = make_arma_series(1, 300, power=0.4, random_state=0)[0]
    classifier = TimeDirectionClassifier(order=(1, 0)).fit([x])
    figure, axes = plt.subplots(2, 2)
    display = ResidualsDisplay.from_estimator(classifier, x[::-1], axes=axes, bins=20)
    assert display.figure_ is figure
    assert figure.get_suptitle() == "ARMA(1, 0): backward"
    for (top, bottom), z in zip(axes.T, (x[::-1], x), strict=True):
        previous, residual = bottom.lines[0].get_data()
        slope = stats.linregress(z[:-1], z[1:]).slope
        assert_allclose(previous, z[:-1])
        assert_allclose(residual, stats.zscore(z[1:] - slope * z[:-1]), atol=0.03)
        assert sum(bar.get_height() * bar.get_width() for bar in top.patches) == pytest.approx(1)


@settings(max_examples=5)
@given(
    st.integers(7, 60),
    st.sampled_from(["auto", (0, 0), (0, 2)]),
    st.sampled_from([np.float32, np.int64]),
)
def test_unusual_series_are_drawn(n, order, dtype):
    x = (1e6 * make_arma_series(1, n, random_state=n)[0]).astype(dtype)
    classifier = TimeDirectionClassifier("mmd", order=order).fit([x])
    display = ResidualsDisplay.from_estimator(classifier, x)
    assert all(np.isfinite(ax.lines[0].get_ydata()).all() for ax in display.axes_.flat)
    assert classifier.diagnose([x]).reason[0] in display.title


def test_refusals():
    x = make_arma_series(1, 30, random_state=0)[0]
    classifier = TimeDirectionClassifier().fit([x])
    with pytest.raises(ValueError, match="linear rule"):
        ResidualsDisplay.from_estimator(TimeDirectionClassifier("signature"), x)
    with pytest.raises(ValueError, match="constant series"):
        ResidualsDisplay.from_estimator(classifier, np.ones(30))
    with pytest.raises(ValueError, match="axes must have shape"):
        ResidualsDisplay.from_estimator(classifier, x, axes=plt.gca())
