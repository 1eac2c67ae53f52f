"""Files that hold both nodes and edges, and a node table given beside one."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.ids import NodeIds
from fewnode.core.limits import require_memory
from fewnode.io.formats.document import Document
from fewnode.io.formats.gml import read_gml
from fewnode.io.formats.market import read_market
from fewnode.io.formats.node_link import read_node_link
from fewnode.io.formats.pajek import read_pajek
from fewnode.io.formats.xml import read_xml
from fewnode.io.graph_copies import earlier_results
from fewnode.io.source import Source
from fewnode.tables.assemble import assemble, check_overlap, padded
from fewnode.tables.columns import as_text, distinct_names, drawing_columns
from fewnode.tables.edge_table import EdgeOptions
from fewnode.tables.graph import Graph
from fewnode.tables.matrices import FeatureMatrix
from fewnode.tables.node_table import NodeTable, marked, usual_id_column
from fewnode.tables.sheet import Sheet

Reader = Callable[[Source, str | None], Document]

# Each reader's endings, and how its files begin.
_FORMATS: dict[Reader, tuple[tuple[str, ...], bytes]] = {
    read_xml: ((".graphml", ".gexf", ".xml"), rb"<(\?xml|graphml|gexf)"),
    read_gml: ((".gml",), rb'(Creator\s+".*"\s*)?graph\s*\['),
    read_market: ((".mtx",), rb"%%MatrixMarket"),
    read_pajek: ((".net", ".paj"), rb"\*(vertices|network)\s"),
    read_node_link: ((), rb'(?s)\{.*"(nodes|links|edges)"\s*:\s*\['),
}
# Python's objects take about this many times the room of the file.
_EXPANSION = 10


def read_document(source: Source, encoding: str | None) -> Document | None:
    """None if this is no graph file."""
    start = source.start(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    by_content = (reader for reader, (_, begins) in _FORMATS.items() if re.match(begins, start, re.I))
    by_ending = (reader for reader, (endings, _) in _FORMATS.items() if source.ending in endings)
    if (reader := next(by_content, None) or next(by_ending, None)) is None:
        return None
    require_memory(_EXPANSION * source.size, f"Reading {source.name}", "Save it as CSV or Parquet tables")
    return reader(source, encoding)


def graph_of(
    document: Document,
    nodes: Sheet | None,
    features: FeatureMatrix | None,
    options: EdgeOptions,
    id_column: str | None,
) -> Graph:
    """Without `nodes`, `id_column` names the attribute to use in place of the file's own ids."""
    source, target = document.edges.names[:2]
    options = replace(options, source=source, target=target)
    graph = Graph.of(assemble(document.edges, document.nodes, None, options, "id"))
    graph = replace(graph, column_types=drawing_columns(graph.columns))
    graph = graph.select(ignore=earlier_results(graph.columns.column_names))
    listing = document.nodes
    if nodes is not None:
        listing = replace(nodes, head=nodes.read(), rest=())
        graph = _joined(graph, document, listing, id_column)
    elif id_column is not None:
        table = NodeTable.read(
            replace(listing, head=padded(listing.head, graph.n_nodes)), id_column, graph.ids.text
        )
        kept = [name for name in graph.columns.column_names if name != table.id_name]
        graph = replace(graph, ids=NodeIds(table.ids), columns=graph.columns.select(kept))
    return replace(
        graph, features=features and features.for_nodes(len(listing.head), graph.n_nodes, listing.name)
    )


def _joined(graph: Graph, document: Document, nodes: Sheet, id_column: str | None) -> Graph:
    """By id, and in the table's order. Numbered nodes are joined by row order if the ids do not all match."""
    by_order = document.numbered and len(nodes.head) == graph.n_nodes
    if by_order and id_column is None and usual_id_column(nodes.names) is None:
        if pc.is_in(graph.ids.text, as_text(nodes.head.column(0))).false_count:
            return _with_columns(graph, nodes, marked(nodes.head, nodes.decimal), "row order")
        id_column = nodes.names[0]
    table = NodeTable.read(nodes, id_column, graph.ids.text[:2000])
    rows = graph.ids.find(table.ids)
    if by_order and (rows < 0).any():
        renamed = replace(graph, ids=NodeIds(table.ids))
        return _with_columns(renamed, nodes, table.columns, f"row order, with the ids in {table.id_name!r}")
    added = int((rows < 0).sum())
    check_overlap(table, document.nodes.name, len(rows) - added, graph.n_nodes, graph.ids.text[:2000])
    how = repr(table.id_name) + (f"; added {added:,} nodes without edges" if added else "")
    return _with_columns(_reordered(graph, table.ids, rows), nodes, table.columns, how)


def _reordered(graph: Graph, ids: pa.Array, rows: np.ndarray) -> Graph:
    """`ids` come first; one whose row is -1 becomes a node without edges."""
    others = np.setdiff1d(np.arange(graph.n_nodes), rows)
    order = np.concatenate([rows, others]) % (graph.n_nodes + 1)
    adjacency = graph.adjacency.copy()
    adjacency.resize(graph.n_nodes + 1, graph.n_nodes + 1)
    adjacency = adjacency[order][:, order]
    adjacency.sort_indices()
    columns = (
        padded(graph.columns, graph.n_nodes + 1).take(order) if graph.columns.num_columns else graph.columns
    )
    ids = pa.concat_arrays([ids, graph.ids.text.take(others)])
    return replace(graph, ids=NodeIds(ids), adjacency=adjacency, columns=columns)


def _with_columns(graph: Graph, nodes: Sheet, extra: pa.Table, how: str) -> Graph:
    """The table's columns come first, so a name that both have means the table's."""
    extra = padded(extra, graph.n_nodes)
    fields = [*extra.schema, *graph.columns.schema]
    names = distinct_names(field.name for field in fields)
    schema = pa.schema([field.with_name(name) for field, name in zip(fields, names, strict=True)])
    renamed = dict(zip(graph.columns.column_names, names[extra.num_columns :], strict=True))
    return replace(
        graph,
        columns=pa.Table.from_arrays([*extra.columns, *graph.columns.columns], schema=schema),
        column_types={renamed[name]: kind for name, kind in graph.column_types.items()},
        notes=(*graph.notes, *nodes.notes, f"{nodes.name}: joined by {how}"),
    )
