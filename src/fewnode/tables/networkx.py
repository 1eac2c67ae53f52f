"""Graphs from and to networkx."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.core.graph import GraphData
from fewnode.core.ids import NodeIds
from fewnode.core.kinds import Relation
from fewnode.tables.assemble import assemble
from fewnode.tables.columns import distinct_names, drawing_columns
from fewnode.tables.convert import attribute_table, dense, ids_of
from fewnode.tables.edge_table import EdgeReader
from fewnode.tables.node_table import NodeTable
from fewnode.tables.options import ReadOptions
from fewnode.tables.sheet import Sheet

_FEATURES, _TYPE = "features", "type"


def from_networkx(network: Any, options: ReadOptions) -> GraphData:
    """Its attributes are read as two tables, between the nodes' positions."""
    if not hasattr(network, "is_multigraph"):
        raise InputError(f"Expected a networkx graph, not a {type(network).__name__}. See Graph.from_arrays.")
    if not (nodes := list(network)):
        raise InputError("The graph has no nodes. Give it at least the nodes that you have labels for.")
    ids, columns = ids_of(nodes), attribute_table([cells for _, cells in network.nodes(data=True)])
    listing = NodeTable(Sheet("The networkx graph", columns), "", NodeIds.numbered(len(nodes)).text, columns)
    sheet = _edge_sheet(network, {node: row for row, node in enumerate(nodes)})
    options = replace(options, source=sheet.names[0], target=sheet.names[1], directed=network.is_directed())
    graph = assemble([EdgeReader(sheet, options)], [listing], None, options)
    return replace(graph, ids=ids, column_types=drawing_columns(columns))


def to_networkx(graph: GraphData) -> Any:
    import networkx as nx

    nodes = graph.ids.values(np.arange(graph.n_nodes)).tolist()
    rows = graph.columns.to_pylist() or [{} for _ in nodes]
    attributes = [{name: value for name, value in row.items() if value is not None} for row in rows]
    added: dict[str, Any] = {} if graph.features is None else {_FEATURES: dense(graph.features)}
    if graph.kinds and graph.kinds.column is None:
        name = "node_type" if _TYPE in graph.columns.column_names else _TYPE
        added[name] = np.array(graph.kinds.names, dtype=object)[graph.kinds.codes]
    for name, values in added.items():
        for row, value in zip(attributes, values, strict=True):
            row[name] = value
    links = graph.edge_list()
    relations = graph.relations or [Relation("", 0, 0, links.row, links.col, links.data)]
    parallel = sum(len(relation.sources) for relation in relations) > graph.n_edges
    network = ((nx.Graph, nx.DiGraph), (nx.MultiGraph, nx.MultiDiGraph))[parallel][bool(graph.directed)]()
    network.add_nodes_from(zip(nodes, attributes, strict=True))
    for each in relations:
        records = zip(each.sources.tolist(), each.targets.tolist(), each.weights.tolist(), strict=True)
        typed = {_TYPE: each.name} if each.name else {}
        network.add_weighted_edges_from(((nodes[a], nodes[b], weight) for a, b, weight in records), **typed)
    return network


def _edge_sheet(network: Any, row_of: dict[Any, int]) -> Sheet:
    if network.is_multigraph():
        # Keys that are words, not networkx's own counts, name the edges' types unless an attribute does.
        keyed = network.edges(keys=True, data=True)
        records = [
            (a, b, cells | {"kind": key} if isinstance(key, str) else cells) for a, b, key, cells in keyed
        ]
    else:
        records = list(network.edges(data=True))
    ends = [pa.array([row_of[record[end]] for record in records], pa.int32()) for end in (0, 1)]
    attributes = attribute_table([cells for *_, cells in records])
    names = distinct_names(["source", "target", *attributes.column_names])
    table = pa.table([*ends, *attributes.columns], names=names)
    return Sheet("The networkx graph", table, place=lambda index: f"edge {records[index][:2]}")
