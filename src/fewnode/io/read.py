"""From a user's files to a `Graph`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from fewnode.core.limits import require_memory
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.formats.matrices import read_matrix
from fewnode.io.graph_files import graph_of, read_document
from fewnode.io.source import AnyPath, Source
from fewnode.io.tables import open_table
from fewnode.tables.assemble import assemble
from fewnode.tables.columns import trimmed
from fewnode.tables.edge_table import EdgeOptions
from fewnode.tables.graph import Graph
from fewnode.tables.sheet import Sheet

_SAMPLE = 100_000


def read_graph(
    path: AnyPath,
    nodes: AnyPath | None = None,
    features: AnyPath | None = None,
    *,
    directed: bool | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    id_column: str | None = None,
    edge_types: Sequence[str] = (),
    edge_type_column: str | None = None,
    use: Iterable[str] = (),
    ignore: Iterable[str] = (),
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
    dialect: Dialect = AS_SHOWN,
) -> Graph:
    """Read an edge table or a graph file, with a table of `nodes` and a matrix of `features` if given.

    `source`, `target`, `weight`, `id_column` and `edge_type_column` name columns whose names are unusual;
    `weight="none"` drops the weights. Edges are undirected unless `directed` or the file says otherwise.
    `edge_types` keeps only those edges. `use`, `ignore` and `types` are those of `Graph.select`.
    The graph's `notes` say what was read.
    """
    dialect = dialect if encoding is None else replace(dialect, encoding=encoding)
    options = EdgeOptions(directed, source, target, weight, edge_types, edge_type_column)
    main, listing = Source.at(path), None if nodes is None else Source.at(nodes)
    matrix = None if features is None else read_matrix(Source.at(features))
    if listing is not None:
        require_memory(2 * listing.size, f"Reading {listing.name}")
    if (document := read_document(main, dialect.encoding)) is not None:
        node_sheet = None if listing is None else open_table(listing, dialect, "nodes")
        graph = graph_of(document, node_sheet, matrix, options, id_column)
    else:
        graph = Graph.of(assemble(*_open_tables(main, listing, dialect), matrix, options, id_column))
    return graph.select(use, ignore, types)


def _open_tables(edges: Source, nodes: Source | None, dialect: Dialect) -> tuple[Sheet, Sheet | None]:
    """Each table helps to tell whether the other's first row is a header."""
    if nodes is None:
        return open_table(edges, dialect, "edges"), None
    node_sheet = open_table(nodes, dialect, "nodes")
    edge_sheet = open_table(edges, dialect, "edges", _listed_in(node_sheet, 1))
    is_linked = _listed_in(edge_sheet, 2)
    if any(map(is_linked, node_sheet.names[:1])):
        node_sheet = open_table(nodes, dialect, "nodes", is_linked)
    return edge_sheet, node_sheet


def _listed_in(sheet: Sheet, n_columns: int) -> Callable[[str], bool]:
    columns = sheet.head.columns[:n_columns]
    return lambda cell: any(trimmed(column[:_SAMPLE]).index(cell).as_py() >= 0 for column in columns)
