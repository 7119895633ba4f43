"""The drawing routine that the directed and the undirected graph displays share."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._typing import BoolArray, FloatArray
from ..causal._edges import GraphLike, read_edges

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

FOUND, FALSE, MISSED, INSTANTANEOUS = "Found", "False", "Missed", "Within a step"


class EdgeStyle(NamedTuple):
    color: str
    linestyle: str


EDGE_STYLES = {
    FOUND: EdgeStyle("C0", "-"),
    FALSE: EdgeStyle("C3", "--"),
    MISSED: EdgeStyle("0.5", ":"),
    INSTANTANEOUS: EdgeStyle("C1", "dashdot"),
}


class Nodes(NamedTuple):
    ax: "Axes"
    positions: FloatArray
    labels: list["Text"]


def classify_edges(
    adjacency_matrix: ArrayLike,
    variable_names: Sequence[Hashable] | None,
    true_graph: GraphLike,
    directed: bool = False,
) -> tuple[list[Hashable], dict[str, BoolArray]]:
    """Return the variables' names, and the adjacency matrix of each kind of edge."""
    matrix = np.asarray(adjacency_matrix)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise ValueError(f"adjacency_matrix must be square; got shape {matrix.shape}.")
    names: list[Hashable] = list(range(len(matrix)) if variable_names is None else variable_names)
    if len(names) != len(matrix):
        raise ValueError(f"variable_names must be {len(matrix)} names; got {len(names)}.")
    edges = read_edges(matrix, names, "adjacency_matrix", directed)
    if true_graph is None:
        return names, {FOUND: edges}
    expected = read_edges(true_graph, names, "true_graph", directed)
    return names, {FOUND: edges & expected, FALSE: edges & ~expected, MISSED: expected & ~edges}


def _read_positions(positions: ArrayLike | None, n_nodes: int) -> FloatArray:
    if positions is None:
        angles = np.linspace(0, 2 * np.pi, n_nodes, endpoint=False)
        return np.column_stack([np.sin(angles), np.cos(angles)])
    points = np.asarray(positions, dtype=np.float64)
    if points.shape != (n_nodes, 2) or not np.isfinite(points).all():
        raise ValueError(f"positions must be finite, of shape ({n_nodes}, 2); got {points.shape}.")
    return points


def _draw_nodes(ax: "Axes | None", names: list[Hashable], positions: FloatArray) -> Nodes:
    import matplotlib.pyplot as plt

    if ax is None:
        _, ax = plt.subplots(figsize=(4.5, 4.5), layout="constrained")
    labels = []
    for name, (x, y) in zip(map(str, names), positions, strict=True):
        shape = "circle,pad=0.5" if len(name) < 3 else "round,pad=0.4"
        box = {"boxstyle": shape, "facecolor": "white"}
        labels.append(ax.text(x, y, name, ha="center", va="center", bbox=box))
    margin = 0.15 * (np.ptp(positions, axis=0).max() or 1.0)
    xlim, ylim = zip(positions.min(axis=0) - margin, positions.max(axis=0) + margin, strict=True)
    ax.set(xlim=xlim, ylim=ylim, aspect="equal")
    ax.set_axis_off()
    return Nodes(ax, positions, labels)


def draw_graph[Artists](
    ax: "Axes | None",
    names: list[Hashable],
    positions: ArrayLike | None,
    edges_by_kind: dict[str, BoolArray],
    draw_edges: Callable[[Nodes, str, BoolArray], Artists],
    legend_linewidth: float | None = None,
) -> tuple[Nodes, dict[str, Artists]]:
    """Draw the nodes, each kind of edge by ``draw_edges``, and a legend if the kinds need one."""
    from matplotlib.lines import Line2D

    nodes = _draw_nodes(ax, names, _read_positions(positions, len(names)))
    artists = {kind: draw_edges(nodes, kind, edges) for kind, edges in edges_by_kind.items()}
    if set(artists) - {FOUND}:
        handles = [
            Line2D([], [], label=kind, linewidth=legend_linewidth, **EDGE_STYLES[kind]._asdict())
            for kind in artists
        ]
        nodes.ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=len(handles),
            frameon=False,
        )
    return nodes, artists
