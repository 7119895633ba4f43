import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sksig import mmd_test
from sksig.plot import WitnessDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_paths_with_extreme_scores_are_drawn(rng):
    X, Y = rng.normal(size=(2, 20, 6, 2)).cumsum(axis=2)
    frames = [pd.DataFrame(path, columns=["a", "b"]) for path in X]
    swapped = [pd.DataFrame(3 * path[:, ::-1], columns=["b", "a"]) for path in Y]
    result = mmd_test(frames, swapped, random_state=0)
    display = WitnessDisplay.from_result(result, frames, swapped, n_paths=2, channel=1)
    first, second = (lines[0].get_ydata() for lines in display.lines_)
    assert_array_equal(first, X[result.witness[:20].argmax(), :, 1])
    assert_array_equal(second, 3 * Y[result.witness[20:].argmin(), :, 1])
    assert (len(display.ax_.lines), display.ax_.get_ylabel()) == (4, "b")
    assert max(result.views, key=result.views.get) in display.ax_.get_title()


def test_other_samples_or_channels_are_refused():
    X = np.ones((4, 3))
    with pytest.raises(ValueError, match="samples that were tested"):
        WitnessDisplay(X, X, np.zeros(7)).plot()
    with pytest.raises(ValueError, match="channel"):
        WitnessDisplay(X, X, np.zeros(8)).plot(channel=1)
