"""Read graphs that users give as matrices, pairs or networkx graphs, and export them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._input import Variables, frames
from .._typing import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    import networkx

#: An adjacency matrix, pairs of variables, a networkx graph or None, as the user gave it.
type GraphLike = Any


class EdgeConstraints(NamedTuple):
    allowed: BoolArray
    required: BoolArray


def _get_variable_index(node: object, names: list[Hashable], parameter: str) -> int:
    if isinstance(node, Hashable) and node in names:
        return names.index(node)
    if isinstance(node, Integral) and 0 <= int(node) < len(names):
        return int(node)
    raise ValueError(f"{parameter} names the variable {node!r}, which is not among {names}.")


def _read_pairs(pairs: GraphLike, names: list[Hashable], parameter: str) -> BoolArray:
    expected = f"{parameter} must list pairs of variables, or be a square array with a row for each"
    if isinstance(pairs, str) or not isinstance(pairs, Iterable):
        raise ValueError(f"{expected}; got {pairs!r}.")
    matrix = np.zeros((len(names), len(names)), dtype=bool)
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"{expected}; got the item {pair!r}.")
        i, j = (_get_variable_index(node, names, parameter) for node in pair)
        if i == j:
            raise ValueError(f"{parameter} joins the variable {names[i]!r} to itself.")
        matrix[i, j] = True
    return matrix


def _read_matrix(graph: GraphLike, names: list[Hashable]) -> np.ndarray | None:
    """Return the graph's adjacency matrix, or None if it is not given as one."""
    if issparse(graph):
        graph = graph.toarray()
    if frames.get_column_labels(graph) and set(graph.columns) == set(graph.index) == set(names):
        graph = graph.loc[names, names]
    if isinstance(graph, list) and not any(isinstance(row, tuple) for row in graph):
        graph = np.array(graph) if len({np.shape(row) for row in graph}) == 1 else None
    square = getattr(graph, "shape", None) == (len(names), len(names))
    return np.asarray(graph) if square and np.asarray(graph).dtype.kind in "biuf" else None


def read_edges(
    graph: GraphLike, names: list[Hashable], parameter: str, directed: bool = False
) -> BoolArray:
    """Return an adjacency matrix with an empty diagonal, which is symmetric unless ``directed``."""
    if hasattr(graph, "edges"):
        graph = tuple((graph.to_directed() if directed else graph).edges())
    matrix = _read_matrix(graph, names)
    if matrix is None:
        matrix = _read_pairs(() if graph is None else graph, names, parameter)
    elif np.isnan(matrix).any():
        raise ValueError(f"{parameter} contains NaN.")
    edges = (matrix != 0) & ~np.eye(len(names), dtype=bool)
    return edges if directed else edges | edges.T


def read_edge_constraints(
    required: GraphLike, forbidden: GraphLike, names: list[Hashable]
) -> EdgeConstraints:
    required = read_edges(required, names, "required_edges")
    forbidden = read_edges(forbidden, names, "forbidden_edges")
    if (required & forbidden).any():
        edge = tuple(names[i] for i in np.argwhere(required & forbidden)[0])
        raise ValueError(f"The edge {edge} is both required and forbidden.")
    return EdgeConstraints(~forbidden & ~np.eye(len(names), dtype=bool), required)


def read_variable_names(
    variable_names: Sequence[Hashable] | None, data: Variables
) -> list[Hashable]:
    """Return ``variable_names``, or else the names in the data, or else indices."""
    count = len(data.paths)
    if variable_names is None:
        variable_names = range(count) if data.names is None else data.names
    is_collection = hasattr(variable_names, "__len__") and not isinstance(variable_names, str)
    names = list(variable_names) if is_collection else []
    if len(names) != count or len({name for name in names if isinstance(name, Hashable)}) != count:
        raise ValueError(f"variable_names must be {count} distinct names; got {variable_names!r}.")
    return names


def export_graph(
    adjacency: BoolArray,
    names: list[Hashable],
    attributes: Mapping[str, FloatArray | IntArray],
    directed: bool = False,
) -> "networkx.Graph":
    """Return a networkx graph whose edges have an entry from each matrix in ``attributes``."""
    import networkx

    graph = networkx.DiGraph() if directed else networkx.Graph()
    graph.add_nodes_from(names)
    for i, j in np.argwhere(adjacency):
        edge_data = {key: matrix[i, j].item() for key, matrix in attributes.items()}
        graph.add_edge(names[i], names[j], **edge_data)
    return graph
