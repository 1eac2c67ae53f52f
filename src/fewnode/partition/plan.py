"""What the caller decides from the heads of a graph's files, so that all workers read them alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.formats.graphs import document_in, reader_of
from fewnode.io.layout import IsNode
from fewnode.io.read import Paths, listed_in, listed_paths
from fewnode.io.source import AnyPath, Source
from fewnode.io.tables import open_table
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.partition.stretches import SplitTable
from fewnode.tables.edge_columns import lists_nodes, refuse_labels
from fewnode.tables.options import ReadOptions
from fewnode.tables.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Plan:
    """`selection` are the arguments of `Graph.select`."""

    edges: list[SplitTable]
    nodes: SplitTable | None
    features: Path | None
    features_name: str
    options: ReadOptions
    selection: tuple[Any, ...]

    def check_seen(self) -> None:
        for table in filter(None, (*self.edges, self.nodes)):
            table.check_seen()
        if self.features is not None and not self.features.is_file():
            raise NeedsWholeGraph(f"a worker does not see {self.features}")


def make_plan(
    path: Paths,
    nodes: Paths,
    features: AnyPath | None,
    *,
    use: Iterable[str] = (),
    ignore: Iterable[str] = (),
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
    dialect: Dialect = AS_SHOWN,
    **reading: Any,
) -> Plan:
    """From the arguments of `read_graph`."""
    options = ReadOptions(**reading)
    dialect = dialect if encoding is None else replace(dialect, encoding=encoding)
    edge_paths, node_paths = listed_paths(path), listed_paths(nodes)
    if not edge_paths:
        raise NeedsWholeGraph("it has no table of edges")
    if len(node_paths) > 1:
        raise NeedsWholeGraph("it has several node tables (the parts of one go in a folder)")

    def opened(path: AnyPath, role: str, is_node: IsNode = None) -> SplitTable:
        return SplitTable.at(path, partial(_open_text, dialect=dialect, role=role, is_node=is_node))

    listed = [opened(path, "nodes") for path in node_paths]
    edges = [opened(path, "edges", listed_in([table.head for table in listed], 1)) for path in edge_paths]
    heads = [table.head for table in edges]
    is_linked = listed_in(heads, 2)
    if listed and is_linked and any(map(is_linked, listed[0].head.names[:1])):
        listed = [opened(node_paths[0], "nodes", is_linked)]
    for sheet in heads[1:]:
        refuse_labels(sheet)
    for sheet in heads:
        if document_in(sheet) or sheet.two_mode or (not listed and lists_nodes(sheet, options)):
            raise NeedsWholeGraph(f"{sheet.name} is not a plain table of edges")
    matrix = None if features is None else Path(features).expanduser().resolve()
    return Plan(edges, listed[0] if listed else None, matrix, str(features), options, (use, ignore, types))


def _open_text(source: Source, dialect: Dialect, role: str, is_node: IsNode) -> Sheet:
    if reader_of(source) or source.opening[:1] in (b"{", b"["):
        raise NeedsWholeGraph(f"{source.name} is not a CSV or Parquet file")
    return open_table(source, dialect, role, is_node)
