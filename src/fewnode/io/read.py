"""From a user's files to a `Graph`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from fewnode.core.errors import InputError
from fewnode.core.graph import RULES
from fewnode.core.limits import require_memory
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.formats.graphs import document_in, read_document
from fewnode.io.formats.matrices import read_matrix
from fewnode.io.graph_files import graph_of
from fewnode.io.layout import IsNode
from fewnode.io.parts import part_paths, with_parts
from fewnode.io.source import AnyPath, Source
from fewnode.io.tables import open_table
from fewnode.tables.assemble import assemble, open_sheets
from fewnode.tables.columns import trimmed
from fewnode.tables.graph import Graph
from fewnode.tables.options import ReadOptions
from fewnode.tables.sheet import Sheet

Paths = AnyPath | Sequence[AnyPath] | None
_SAMPLE = 100_000


def read_graph(
    path: Paths = None,
    nodes: Paths = None,
    features: AnyPath | None = None,
    *,
    directed: bool | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    id_column: str | None = None,
    edge_types: Sequence[str] = (),
    edge_type_column: str | None = None,
    node_type_column: str | None = None,
    id_spaces: bool | None = None,
    use: Iterable[str] = (),
    ignore: Iterable[str] = (),
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
    dialect: Dialect = AS_SHOWN,
    rules: int = RULES,
) -> Graph:
    """Read a graph file or any number of edge tables, with tables of `nodes` and a matrix of `features`.

    `source`, `target`, `weight`, `id_column`, `edge_type_column` and `node_type_column` name columns whose
    names are unusual; "none" drops the weights or the types. Edges are undirected unless `directed` or the
    file says otherwise. `edge_types` keeps only those edges. `id_spaces` says whether one id in two
    differently named columns stands for two nodes. `use`, `ignore` and `types` are those of `Graph.select`.
    `rules=1` reads as fewnode 0.1 did, for a model that it saved. The graph's `notes` say what was read.
    A table may be a folder of parts, or a pattern such as `edges/*.parquet`.
    """
    dialect = dialect if encoding is None else replace(dialect, encoding=encoding)
    options = ReadOptions(
        directed,
        source,
        target,
        weight,
        id_column,
        edge_types,
        edge_type_column,
        node_type_column,
        id_spaces,
        rules,
    )
    edge_files, node_files = ([_Files.at(each) for each in listed_paths(paths)] for paths in (path, nodes))
    if not edge_files and not node_files:
        raise InputError("There is nothing to read. Give a graph, a table of nodes (`nodes=`), or both.")
    matrix = None if features is None else read_matrix(Source.at(features))
    for file in node_files:
        require_memory(2 * file.size, f"Reading {file.name}")
    node_sheets = [file.open(dialect, "nodes") for file in node_files]
    edge_sheets = []
    for file in edge_files:
        if (document := read_document(file.first, dialect.encoding)) is None:
            edge_sheets.append(file.open(dialect, "edges", listed_in(node_sheets, 1)))
            document = document_in(edge_sheets[-1])
        if document is not None and (len(edge_files) > 1 or file.others):
            raise InputError(
                f"{file.first.name} holds a whole graph. Give it alone, or give only tables of edges."
            )
        if document is not None:
            return graph_of(document, node_sheets, matrix, options).select(use, ignore, types)
    # The edges and the nodes each help to tell whether the other's first row is a header.
    if is_linked := listed_in(edge_sheets, 2):
        node_sheets = [
            file.open(dialect, "nodes", is_linked) if any(map(is_linked, sheet.names[:1])) else sheet
            for file, sheet in zip(node_files, node_sheets, strict=True)
        ]
    if id_spaces is None and any(sheet.two_mode for sheet in edge_sheets):
        options = replace(options, id_spaces=True)
    readers, tables = open_sheets(edge_sheets, node_sheets, options)
    return Graph.of(assemble(readers, tables, matrix, options)).select(use, ignore, types)


@dataclass(frozen=True)
class _Files:
    """A file, or the parts of a table."""

    name: str
    first: Source
    others: Sequence[Path] = ()

    @classmethod
    def at(cls, path: AnyPath) -> "_Files":
        if not isinstance(path, str | PathLike) or (parts := part_paths(path)) == [Path(path).expanduser()]:
            source = Source.at(path)
            return cls(source.name, source)
        return cls(str(path), Source.at(parts[0]), parts[1:])

    @property
    def size(self) -> int:
        return self.first.size + sum(part.stat().st_size for part in self.others)

    def open(self, dialect: Dialect, role: str, is_node: IsNode = None) -> Sheet:
        def open_part(path: Path) -> Sheet:
            return open_table(Source.at(path), dialect, role, is_node)

        return with_parts(open_table(self.first, dialect, role, is_node), self.others, open_part, self.name)


def listed_paths(paths: Paths) -> list[Any]:
    return list(paths) if isinstance(paths, list | tuple) else [] if paths is None else [paths]


def listed_in(sheets: Sequence[Sheet], n_columns: int) -> Callable[[str], bool] | None:
    columns = [column[:_SAMPLE] for sheet in sheets for column in sheet.head.columns[:n_columns]]
    return (lambda cell: any(trimmed(c).index(cell).as_py() >= 0 for c in columns)) if sheets else None
