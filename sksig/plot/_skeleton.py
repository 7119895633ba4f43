"""An undirected graph, alone or against the true one."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._typing import BoolArray
from ..causal import KPCSkeleton
from ..causal._edges import GraphLike
from ._graph import EDGE_STYLES, Nodes, classify_edges, draw_graph

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection

_LINEWIDTH = 2


def _draw_lines(nodes: Nodes, kind: str, edges: BoolArray) -> "LineCollection":
    from matplotlib.collections import LineCollection

    segments = list(nodes.positions[np.argwhere(np.triu(edges))])
    lines = LineCollection(
        segments, linewidth=_LINEWIDTH, label=kind, **EDGE_STYLES[kind]._asdict()
    )
    nodes.ax.add_collection(lines, autolim=False)
    return lines


class SkeletonDisplay:
    """Draw a skeleton, and mark where it differs from a known graph.

    Parameters
    ----------
    adjacency_matrix : array-like of shape (n_variables, n_variables)
        The graph to draw. Directions are ignored.
    variable_names : sequence, default=None
        A label for each variable. None numbers them.
    true_graph : adjacency matrix, list of pairs or networkx graph, default=None
        If given, edges are drawn as found, false or missed.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    edges_ : dict of str to matplotlib LineCollection
        The lines of each kind: "Found", and with a true graph "False" and "Missed".
    labels_ : list of matplotlib Text
        The nodes.

    See Also
    --------
    sksig.KPCSkeleton : Find the skeleton.

    Examples
    --------
    >>> from sksig import KPCSkeleton
    >>> from sksig.datasets import make_springs
    >>> from sksig.plot import SkeletonDisplay
    >>> X, springs = make_springs(50, 3, random_state=0)
    >>> display = SkeletonDisplay.from_estimator(KPCSkeleton().fit(X), true_graph=springs)
    >>> list(display.edges_)
    ['Found', 'False', 'Missed']
    """

    def __init__(
        self,
        adjacency_matrix: ArrayLike,
        *,
        variable_names: Sequence[Hashable] | None = None,
        true_graph: GraphLike = None,
    ) -> None:
        self.adjacency_matrix = adjacency_matrix
        self.variable_names = variable_names
        self.true_graph = true_graph

    @classmethod
    def from_estimator(
        cls,
        estimator: KPCSkeleton,
        *,
        true_graph: GraphLike = None,
        positions: ArrayLike | None = None,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw a fitted skeleton.

        Parameters
        ----------
        estimator : KPCSkeleton
            The fitted estimator.
        true_graph : adjacency matrix, list of pairs or networkx graph, default=None
            A known graph to compare with.
        positions : array-like of shape (n_variables, 2), default=None
            Where each variable goes. None puts them on a circle.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        SkeletonDisplay
            The display.
        """
        if not isinstance(estimator, KPCSkeleton):
            raise ValueError(f"estimator must be a fitted KPCSkeleton; got {estimator!r}.")
        check_is_fitted(estimator)
        names = estimator.variable_names_
        display = cls(estimator.adjacency_matrix_, variable_names=names, true_graph=true_graph)
        return display.plot(ax, positions=positions)

    def plot(self, ax: "Axes | None" = None, *, positions: ArrayLike | None = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        positions : array-like of shape (n_variables, 2), default=None
            Where each variable goes. None puts them on a circle.

        Returns
        -------
        SkeletonDisplay
            This display.
        """
        names, edges = classify_edges(self.adjacency_matrix, self.variable_names, self.true_graph)
        nodes, self.edges_ = draw_graph(ax, names, positions, edges, _draw_lines, _LINEWIDTH)
        self.ax_, self.figure_, self.labels_ = nodes.ax, nodes.ax.figure, nodes.labels
        return self
