import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from sksig import KPCSkeleton, LocalIndependenceGraph
from sksig.plot import ArrowDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_arrows_keep_their_direction_and_instantaneous_edges_are_separate(rng):
    X = rng.normal(size=(600, 4))
    X[1:, 1] += X[:-1, 0]
    X[1:, 2] += 0.3 * X[:-1, 1]
    X[:, 3] += X[:, 0]
    model = LocalIndependenceGraph(variable_names=list("abcd")).fit(X)
    positions = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    true = nx.DiGraph([("a", "b"), ("c", "b")])
    display = ArrowDisplay.from_estimator(model, true_graph=true, positions=positions)
    display.figure_.canvas.draw()
    drawn = {kind: list(arrows) for kind, arrows in display.arrows_.items()}
    assert drawn == {
        "Found": [(0, 1)],
        "False": [(1, 2)],
        "Missed": [(2, 1)],
        "Within a step": [(0, 3)],
    }
    result, false = display.arrows_["Found"][0, 1], display.arrows_["False"][1, 2]
    assert result.get_linewidth() > false.get_linewidth()
    assert list(display.annotations_) == [(0, 1), (1, 2)]
    assert display.annotations_[1, 2].get_text() == f"+{model.effects_[1, 2]:.2g}, lag 1"
    across = result.get_path().vertices[:-1, 0]
    assert 0 < across[0] < 0.5 < across[-1] < 1


def test_an_empty_graph_and_bad_input():
    assert ArrowDisplay(np.zeros((1, 1))).plot().arrows_ == {}
    with pytest.raises(NotFittedError):
        ArrowDisplay.from_estimator(LocalIndependenceGraph())
    with pytest.raises(ValueError, match="LocalIndependenceGraph"):
        ArrowDisplay.from_estimator(KPCSkeleton())
    with pytest.raises(ValueError, match="lags"):
        ArrowDisplay(np.ones((3, 3)), lags=np.ones(3)).plot()
    with pytest.raises(ValueError, match="strengths"):
        ArrowDisplay(np.ones((3, 3)), strengths=np.ones(3)).plot()
