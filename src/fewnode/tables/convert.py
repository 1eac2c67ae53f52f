"""Graphs from and to SciPy, pandas, networkx and PyTorch Geometric."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.graph import GraphData, Matrix
from fewnode.core.ids import NodeIds
from fewnode.core.limits import require_memory
from fewnode.tables.adjacency import Edges, check_weights
from fewnode.tables.assemble import assemble, connect
from fewnode.tables.columns import TEXT, column_of, distinct_names, drawing_columns, plain_table
from fewnode.tables.edge_table import EdgeOptions
from fewnode.tables.matrices import FeatureMatrix, numeric_matrix
from fewnode.tables.node_table import usual_id_column
from fewnode.tables.sheet import Sheet

_MATRIX_ATTRIBUTE = "features"
_INDEX = "(index)"


def from_arrays(adjacency: Any, features: Any, directed: bool, ids: Iterable[Hashable] | None) -> GraphData:
    matrix = numeric_matrix(adjacency, "The adjacency")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"The adjacency must be a square matrix, but its shape is {matrix.shape}. "
            "For a list of edges, use Graph.from_frames."
        )
    n_nodes = matrix.shape[0]
    nodes = NodeIds.numbered(n_nodes) if ids is None else _ids_of(list(ids))
    if len(nodes) != n_nodes:
        raise InputError(
            f"There are {len(nodes):,} ids for {n_nodes:,} rows of the adjacency. Give one a row."
        )
    links = sp.csr_array(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix).tocoo(
        copy=False
    )
    weights = None if links.dtype == bool and links.data.all() else links.data * np.float32(1)
    if weights is not None:
        check_weights(weights, lambda i: f"The adjacency, row {links.row[i]}, column {links.col[i]}")
    return connect(nodes, Edges(links.row, links.col, weights), directed, None, _matrix(features, n_nodes))


def from_frames(
    edges: Any, nodes: Any, features: Any, options: EdgeOptions, id_column: str | None
) -> GraphData:
    edge_sheet = _sheet([] if edges is None else edges, "The edge frame")
    if not len(edge_sheet.head) and len(edge_sheet.names) < 2:
        edge_sheet = replace(edge_sheet, head=pa.table({"source": pa.nulls(0), "target": pa.nulls(0)}))
    node_sheet = None if nodes is None else _sheet(_with_index(nodes, id_column), "The node frame")
    matrix = None if features is None else FeatureMatrix.of(features)
    graph = assemble(edge_sheet, node_sheet, matrix, options, id_column, keep_integers=True)
    return replace(graph, columns=graph.columns.drop_columns({_INDEX} & set(graph.columns.column_names)))


def from_networkx(network: Any, weight: str | None) -> GraphData:
    if not hasattr(network, "is_multigraph"):
        raise InputError(f"Expected a networkx graph, not a {type(network).__name__}. See Graph.from_arrays.")
    nodes = list(network)
    row_of = {node: row for row, node in enumerate(nodes)}
    records = list(network.edges(data=weight or False, default=None))
    ends = np.array([(row_of[edge[0]], row_of[edge[1]]) for edge in records], dtype=np.int32).reshape(-1, 2)
    weights = None
    if weight is not None:
        given = [1.0 if edge[2] is None else edge[2] for edge in records]
        weights = numeric_matrix(np.array(given, dtype=object), f"The edge attribute {weight!r}")
        check_weights(weights, lambda i: f"The edge {records[i][:2]}", "Correct it, or pass weight=None")
    columns = attribute_table([attributes for _, attributes in network.nodes(data=True)])
    graph = connect(_ids_of(nodes), Edges(ends[:, 0], ends[:, 1], weights), network.is_directed(), columns)
    return replace(graph, column_types=drawing_columns(columns))


def from_pyg(data: Any, directed: bool | None) -> GraphData:
    if hasattr(data, "node_types"):
        raise InputError("The graph has several types of node. Pass data.to_homogeneous().")
    n_nodes = data.num_nodes or 0
    ends = (
        np.zeros((2, 0), dtype=np.int64)
        if data.edge_index is None
        else numeric_matrix(data.edge_index, "edge_index")
    )
    if ends.size and not 0 <= ends.min() <= ends.max() < n_nodes:
        raise InputError(
            f"edge_index holds {ends.min()} to {ends.max()}, but there are {n_nodes} nodes. Set num_nodes."
        )
    weights = None
    if data.edge_weight is not None:
        weights = numeric_matrix(data.edge_weight, "edge_weight").ravel()
        if len(weights) != ends.shape[1]:
            raise InputError(
                f"There are {len(weights):,} weights for {ends.shape[1]:,} edges. Give each edge one."
            )
        check_weights(weights, lambda i: f"edge_weight[{i}]")
    ids = _ids_of(list(data.node_ids)) if "node_ids" in data else NodeIds.numbered(n_nodes)
    edges = Edges(ends[0].astype(np.int32), ends[1].astype(np.int32), weights)
    graph = connect(ids, edges, directed is not False, None, _matrix(data.x, n_nodes))
    if directed is None and not (graph.adjacency != graph.adjacency.T).nnz:
        return connect(ids, edges, False, None, graph.features)
    return graph


def to_networkx(graph: GraphData) -> Any:
    import networkx as nx

    nodes = graph.ids.values(np.arange(graph.n_nodes)).tolist()
    rows = graph.columns.to_pylist() or [{} for _ in nodes]
    attributes = [{name: value for name, value in row.items() if value is not None} for row in rows]
    if graph.features is not None:
        for row, vector in zip(attributes, _dense(graph.features), strict=True):
            row[_MATRIX_ATTRIBUTE] = vector
    network = nx.DiGraph() if graph.directed else nx.Graph()
    network.add_nodes_from(zip(nodes, attributes, strict=True))
    edges = graph.edge_list()
    records = zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True)
    network.add_weighted_edges_from(
        (nodes[source], nodes[target], weight) for source, target, weight in records
    )
    return network


def to_pyg(graph: GraphData) -> Any:
    import torch

    try:
        from torch_geometric.data import Data
    except ImportError as error:
        raise InputError("This needs PyTorch Geometric: pip install 'fewnode[baselines]'.") from error

    links = graph.adjacency.tocoo()
    return Data(
        x=None if graph.features is None else torch.tensor(_dense(graph.features)),
        edge_index=torch.tensor(np.stack([links.row, links.col]), dtype=torch.int64),
        edge_weight=torch.tensor(links.data),
        node_ids=graph.ids.values(np.arange(graph.n_nodes)).tolist(),
        num_nodes=graph.n_nodes,
    )


def attribute_table(records: Sequence[Mapping[Any, Any]]) -> pa.Table:
    """One column for each key of the records, null where a record lacks it."""
    keys = dict.fromkeys(key for record in records for key in record)
    columns = [column_of([_plain(record.get(key)) for record in records]) for key in keys]
    return pa.table(columns, names=distinct_names(keys))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "detach") else value


def _dense(matrix: Matrix) -> np.ndarray:
    require_memory(4 * matrix.shape[0] * matrix.shape[1], "A dense copy of the features")
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _matrix(features: Any, n_nodes: int) -> Matrix | None:
    return None if features is None else FeatureMatrix.of(features).for_nodes(n_nodes, n_nodes, "the graph")


def _ids_of(nodes: list[Hashable]) -> NodeIds:
    first: dict[str, Hashable] = {}
    for node in nodes:
        if (text := str(node)) in first:
            raise InputError(f"The nodes {first[text]!r} and {node!r} have the same id as text. Rename one.")
        first[text] = node
    all_text = all(isinstance(node, str) for node in nodes)
    return NodeIds(pa.array(list(first), TEXT), None if all_text else np.fromiter(nodes, dtype=object))


def _sheet(frame: Any, name: str) -> Sheet:
    import pandas as pd

    if hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pd.DataFrame | pd.Series):
        return Sheet(name, plain_table(pa.table(frame)))
    try:
        frame = pd.DataFrame(frame)
    except ValueError as error:
        raise InputError(f"{name} must be a table ({error}). To read a file, use read_graph.") from error
    columns = [column_of(series) for _, series in frame.items()]
    table = pa.table(columns, names=distinct_names(frame.columns))
    named = not isinstance(frame.columns, pd.RangeIndex)
    if not named:
        table = table.rename_columns(distinct_names([""] * len(columns)))
    return Sheet(name, table, place=lambda index: f"row {frame.index[index]}", has_header=named)


def _with_index(nodes: Any, id_column: str | None) -> Any:
    """A frame's index becomes a column, unless another column is known to hold the ids."""
    if not hasattr(nodes, "reset_index") or not hasattr(nodes, "columns"):
        return nodes
    if id_column in nodes.columns or (id_column is None and usual_id_column(distinct_names(nodes.columns))):
        return nodes
    if nodes.index.nlevels > 1 or nodes.index.name in nodes.columns:
        return nodes
    return nodes.reset_index(names=nodes.index.name or _INDEX)
