"""A directed graph, alone or against the true one."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._typing import BoolArray, FloatArray
from ..causal import LocalIndependenceGraph
from ..causal._edges import GraphLike, read_edges
from ._graph import EDGE_STYLES, FALSE, FOUND, INSTANTANEOUS, Nodes, classify_edges, draw_graph

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.patches import FancyArrowPatch
    from matplotlib.text import Text

#: Directed edges are curved, so that the two edges of a feedback loop do not overlap.
_CURVATURE = 0.15
#: Where an annotation lies on its edge, from 0 at the source to 1 at the target.
_ANNOTATION_POSITION = 0.4


def _compute_linewidths(strengths: ArrayLike | None, n_nodes: int) -> FloatArray:
    strengths = np.ones((n_nodes, n_nodes)) if strengths is None else strengths
    magnitudes = np.abs(_read_edge_matrix(strengths, "strengths", n_nodes))
    return 1 + 2 * magnitudes / (magnitudes.max() or 1.0)


def _draw_arrows(
    nodes: Nodes, kind: str, edges: BoolArray, linewidths: FloatArray
) -> dict[tuple[int, int], "FancyArrowPatch"]:
    from matplotlib.patches import FancyArrowPatch

    directed, arrows = kind != INSTANTANEOUS, {}
    for i, j in np.argwhere(edges).tolist():
        arrows[i, j] = FancyArrowPatch(
            nodes.positions[i],
            nodes.positions[j],
            connectionstyle=f"arc3,rad={_CURVATURE if directed else 0}",
            arrowstyle="-|>" if directed else "-",
            patchA=nodes.labels[i].get_bbox_patch(),
            patchB=nodes.labels[j].get_bbox_patch(),
            mutation_scale=16,
            linewidth=linewidths[i, j] if directed else 1.5,
            zorder=4,  # after the labels, whose boxes get their size as they are drawn
            **EDGE_STYLES[kind]._asdict(),
        )
        nodes.ax.add_artist(arrows[i, j])
    return arrows


def _read_edge_matrix(values: ArrayLike, name: str, n_nodes: int) -> FloatArray:
    matrix, shape = np.asarray(values, dtype=np.float64), (n_nodes, n_nodes)
    if matrix.shape != shape or not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be finite, of shape {shape}; got {matrix.shape}.")
    return matrix


def _format_annotations(
    edges: BoolArray, lags: ArrayLike | None, effects: ArrayLike | None
) -> dict[tuple[int, int], str]:
    """Return a text such as "+0.4, lag 12" for each edge, if there are lags or effects."""
    columns = [
        (template, _read_edge_matrix(values, name, len(edges)))
        for template, name, values in (("{:+.2g}", "effects", effects), ("lag {:g}", "lags", lags))
        if values is not None
    ]
    return {
        (i, j): ", ".join(template.format(matrix[i, j]) for template, matrix in columns)
        for i, j in np.argwhere(edges).tolist()
        if columns
    }


def _draw_annotation(nodes: Nodes, edge: tuple[int, int], text: str) -> "Text":
    """Write on the curved arrow, nearer to its source, so that crossing edges do not collide."""
    source, target = nodes.positions[list(edge)]
    dx, dy = target - source
    control = (source + target) / 2 + _CURVATURE * np.array([dy, -dx])
    t = _ANNOTATION_POSITION
    x, y = (1 - t) ** 2 * source + 2 * t * (1 - t) * control + t**2 * target
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
    return nodes.ax.text(x, y, text, ha="center", va="center", size="small", bbox=box, zorder=5)


class ArrowDisplay:
    """Draw directed edges between variables, and mark where they differ from a known graph.

    Parameters
    ----------
    adjacency_matrix : array-like of shape (n_variables, n_variables)
        True at ``[i, j]`` for an edge from i to j.
    strengths : array-like of shape (n_variables, n_variables), default=None
        Stronger edges are drawn wider. None draws all alike.
    lags : array-like of shape (n_variables, n_variables), default=None
        Each edge's lag, which is written on it.
    effects : array-like of shape (n_variables, n_variables), default=None
        Each edge's signed effect, which is written on it.
    instantaneous : adjacency matrix, list of pairs or networkx graph, default=None
        Instantaneous edges, which are drawn as lines without heads.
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
    arrows_ : dict of str to dict
        For each kind that is drawn ("Found", "False", "Missed" or "Within a step"), the
        matplotlib FancyArrowPatch of each pair of indices.
    annotations_ : dict
        The matplotlib Text of each edge's effect and lag, by its pair of indices.
    labels_ : list of matplotlib Text
        The nodes.

    See Also
    --------
    sksig.LocalIndependenceGraph : Find the directed edges.

    Examples
    --------
    >>> from sksig.plot import ArrowDisplay
    >>> display = ArrowDisplay([[0, 1], [1, 0]], true_graph=[(0, 1)]).plot()
    >>> {kind: list(arrows) for kind, arrows in display.arrows_.items()}
    {'Found': [(0, 1)], 'False': [(1, 0)]}
    """

    def __init__(
        self,
        adjacency_matrix: ArrayLike,
        *,
        strengths: ArrayLike | None = None,
        lags: ArrayLike | None = None,
        effects: ArrayLike | None = None,
        instantaneous: GraphLike = None,
        variable_names: Sequence[Hashable] | None = None,
        true_graph: GraphLike = None,
    ) -> None:
        self.adjacency_matrix = adjacency_matrix
        self.strengths = strengths
        self.lags = lags
        self.effects = effects
        self.instantaneous = instantaneous
        self.variable_names = variable_names
        self.true_graph = true_graph

    @classmethod
    def from_estimator(
        cls,
        estimator: LocalIndependenceGraph,
        *,
        true_graph: GraphLike = None,
        positions: ArrayLike | None = None,
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw a fitted graph, with its strengths, lags, effects and instantaneous edges.

        Parameters
        ----------
        estimator : LocalIndependenceGraph
            The fitted estimator.
        true_graph : adjacency matrix, list of pairs or networkx graph, default=None
            A known graph to compare with.
        positions : array-like of shape (n_variables, 2), default=None
            Where each variable goes. None puts them on a circle.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        ArrowDisplay
            The display.
        """
        if not isinstance(estimator, LocalIndependenceGraph):
            raise ValueError(f"estimator must be a LocalIndependenceGraph; got {estimator!r}.")
        check_is_fitted(estimator)
        display = cls(
            estimator.adjacency_matrix_,
            strengths=estimator.strengths_,
            lags=estimator.lags_,
            effects=estimator.effects_,
            instantaneous=estimator.instantaneous_matrix_,
            variable_names=estimator.variable_names_,
            true_graph=true_graph,
        )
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
        ArrowDisplay
            This display.
        """
        names, edges = classify_edges(
            self.adjacency_matrix, self.variable_names, self.true_graph, directed=True
        )
        adjacency = edges[FOUND] | edges.get(FALSE, False)
        annotations = _format_annotations(adjacency, self.lags, self.effects)
        edges[INSTANTANEOUS] = np.triu(read_edges(self.instantaneous, names, "instantaneous"))
        edges = {kind: matrix for kind, matrix in edges.items() if matrix.any()}
        draw_edges = partial(
            _draw_arrows, linewidths=_compute_linewidths(self.strengths, len(names))
        )
        nodes, self.arrows_ = draw_graph(ax, names, positions, edges, draw_edges)
        self.annotations_ = {
            edge: _draw_annotation(nodes, edge, text) for edge, text in annotations.items()
        }
        self.ax_, self.figure_, self.labels_ = nodes.ax, nodes.ax.figure, nodes.labels
        return self
