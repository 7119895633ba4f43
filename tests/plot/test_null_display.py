import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError

from sksig import HSCICTest, mmd_test
from sksig.plot import NullDistributionDisplay


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    plt.close(figure)


def test_permutations_are_a_histogram(ax, rng):
    result = mmd_test(*rng.normal(size=(2, 12, 5)), random_state=0)
    display = NullDistributionDisplay.from_result(result, ax=ax)
    assert display.line_.get_xdata()[0] == result.statistic
    assert sum(bar.get_width() * bar.get_height() for bar in ax.patches) == pytest.approx(1)
    assert ax.patches[0].get_x() == pytest.approx(result.null_distribution.min())


def test_sign_flips_are_a_histogram(ax, rng):
    with pytest.raises(NotFittedError):
        NullDistributionDisplay.from_estimator(HSCICTest(), ax=ax)
    test = HSCICTest().fit(*rng.normal(size=(2, 40, 5)))
    NullDistributionDisplay.from_estimator(test, ax=ax)
    assert ax.patches[0].get_x() == pytest.approx(test.null_distribution_.min())
    assert ax.lines[0].get_xdata()[0] == test.statistic_
    assert f"p = {test.pvalue_:.2g}" in ax.get_legend().get_texts()[1].get_text()


def test_a_frozen_distribution_is_a_density(ax):
    NullDistributionDisplay(stats.norm(), 1.0, 0.16).plot(ax)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == pytest.approx((2 * np.pi) ** -0.5, rel=1e-3)


def test_degenerate_nulls_can_be_drawn(ax):
    flat = np.ones((12, 4))
    assert NullDistributionDisplay.from_result(mmd_test(flat, flat), ax=ax).pvalue == 1
    display = NullDistributionDisplay.from_estimator(HSCICTest().fit(flat, flat), ax=ax)
    assert display.line_.get_label() == "the test could not be run"
