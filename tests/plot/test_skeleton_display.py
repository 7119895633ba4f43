import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from sksig import KPCSkeleton
from sksig.plot import SkeletonDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_edges_are_sorted_against_the_true_graph(rng):
    model = KPCSkeleton(variable_names=["a", "b", "c"]).fit(rng.normal(size=(100, 3)).cumsum(1))
    a, b, c = positions = [[0, 0], [1, 0], [0, 1]]
    _, ax = plt.subplots()
    display = SkeletonDisplay.from_estimator(
        model, true_graph=[("a", "b"), ("c", "a")], positions=positions, ax=ax
    )
    drawn = {
        kind: np.array(lines.get_segments()).tolist() for kind, lines in display.edges_.items()
    }
    assert drawn == {"Found": [[a, b]], "False": [[b, c]], "Missed": [[a, c]]}
    assert [label.get_text() for label in display.labels_] == ["a", "b", "c"]
    assert display.ax_ is ax


@settings(max_examples=8)
@given(st.integers(1, 12), st.sampled_from([bool, np.int8, np.float32]), st.integers(0, 99))
def test_any_matrix_draws_each_edge_once(n_nodes, dtype, seed):
    matrix = np.random.default_rng(seed).random((n_nodes, n_nodes)) < 0.3
    display = SkeletonDisplay(matrix.astype(dtype)).plot()
    display.figure_.canvas.draw()
    assert len(display.edges_["Found"].get_segments()) == np.triu(matrix | matrix.T, 1).sum()


def test_bad_input_is_named():
    with pytest.raises(NotFittedError):
        SkeletonDisplay.from_estimator(KPCSkeleton())
    with pytest.raises(ValueError, match="square"):
        SkeletonDisplay(np.ones((2, 3))).plot()
    with pytest.raises(ValueError, match="positions"):
        SkeletonDisplay(np.ones((3, 3))).plot(positions=np.ones((2, 2)))
