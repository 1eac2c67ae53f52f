"""Tables of nodes, as files hold them: which column is which, and which nodes they name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.ids import NodeIds
from fewnode.io.dialect import Dialect
from fewnode.io.formulas import unguarded
from fewnode.io.graph_copies import results_in
from fewnode.io.read import read_graph
from fewnode.io.source import AnyPath, Source, shown
from fewnode.io.tables import open_table
from fewnode.io.write import is_graph_format
from fewnode.labels.cells import flag_values
from fewnode.tables.columns import CLASS_NAMES, as_text, is_text, plain_name, usual_column
from fewnode.tables.graph import Graph
from fewnode.tables.node_table import best_match, id_cells, usual_id_column
from fewnode.tables.sheet import Sheet

_NO_CLASSES = ("column1", "unnamed0", "index", "note", "notes", "comment", "comments", "remark", "remarks")
_KIND_NAMES = ("kind", "type", "nodetype")
# This many different cells, with no repeat, are the nodes' names.
_SURELY_NAMES = 50

GraphFiles = Sequence[AnyPath | None]


def open_sheet(path: AnyPath, nodes: Graph | NodeIds | None, dialect: Dialect, role: str) -> Sheet:
    """The whole table, without the guards against formulas. The `nodes` show whether it has a header.

    Of a copy of the graph that fewnode wrote, it is the table of results.
    """
    if is_graph_format(path):
        if (results := results_in(read_graph(path))) is None:
            raise InputError(f"{shown(path)} is a graph without fewnode's results. Give a table of nodes.")
        return Sheet(shown(path), results, place=lambda index: f"node {index + 1}")
    is_node = None if nodes is None else nodes.knows
    # An option about the header is meant for the edges.
    sheet = open_table(
        Source.at(path),
        replace(dialect, header=None) if is_node else dialect,
        role,
        None
        if is_node is None
        else lambda cell: is_node(cell) or is_node(unguarded(pa.array([cell]))[0].as_py()),
    )
    if not sheet.names:
        raise InputError(f"{sheet.name} has no rows. Export it again.")
    return replace(sheet, head=sheet.read(), rest=())


def own_dialect(path: AnyPath, dialect: Dialect, graph_files: GraphFiles) -> Dialect:
    """Without the `sheet`, if it names one of the graph's and none of this file's own."""
    if dialect.sheet is None:
        return dialect
    books = [Path(file) for file in graph_files if file is not None and len(sheet_names(file)) > 1]
    is_own = plain_name(dialect.sheet) in map(plain_name, sheet_names(path))
    if not books or (is_own and not any(book.samefile(path) for book in books)):
        return dialect
    return replace(dialect, sheet=None)


def sheet_names(path: AnyPath) -> list[str]:
    """Of a workbook's sheets that hold anything; none for any other file."""
    if Path(path).suffix.lower() not in (".xlsx", ".xlsm"):
        return []
    import openpyxl

    source = Source.at(path)
    source.check_archive()
    with (
        source.parsing("an Excel workbook", KeyError, TypeError, IndexError, SyntaxError),
        source.open() as file,
    ):
        pages = openpyxl.load_workbook(file, read_only=True, keep_links=False).worksheets
        return [page.title for page in pages if any(cell is not None for row in page.values for cell in row)]


def as_typed(sheet: Sheet, name: str) -> pa.Array | pa.ChunkedArray:
    column = sheet.head[name]
    return unguarded(as_text(column)) if sheet.typed and is_text(column) else column


def label_columns(
    sheet: Sheet, ids: NodeIds | None, class_column: str | None, multi_label: bool | None = None
) -> tuple[str, list[str]]:
    """The column of nodes, and the one of classes or else a 0/1 column for each class."""
    filled = [
        name
        for name in sheet.names
        if not re.fullmatch(r"column \d+", name) or sheet.head[name].null_count < len(sheet.head)
    ]
    names = filled if len(filled) > 1 else sheet.names
    if len(names) < 2:
        raise InputError(
            f"{sheet.name} has one column, but needs two: the node and its class. Add the other."
        )
    if class_column is not None:
        class_name = sheet.column(class_column, "`class_column=`")
        return id_column(sheet, [name for name in names if name != class_name], ids), [class_name]
    usual = usual_column(names, CLASS_NAMES)
    id_name = id_column(sheet, [name for name in names if name != usual], ids)
    others = [name for name in names if name != id_name]
    if len(others) > 1 and sheet.has_header:
        others = [
            name for name in others if plain_name(name) not in _NO_CLASSES and name != _kinds(sheet, ids)
        ]
    if usual and _holds_names(sheet, usual, rest := [name for name in others if name != usual]):
        others, usual = rest, usual_column(rest, CLASS_NAMES)
    if usual or len(others) == 1:
        return id_name, [usual or others[0]]
    flags = [name for name in others if sheet.has_header and flag_values(sheet.head[name]) is not None]
    if len(flags) > 1 and (multi_label or all(name in flags or _is_distinct(sheet, name) for name in others)):
        return id_name, flags
    option = ", or take each column of 0 and 1 as a class with `multi_label=True`" if len(flags) > 1 else ""
    raise InputError(
        f"{sheet.name} has several columns that could hold the classes: {some(others, 20)}. "
        f"Name one with `class_column=`{option}."
    )


def id_column(sheet: Sheet, names: list[str], ids: NodeIds | None) -> str:
    # fewnode's own tables begin with `node`, and may carry a node column called `id`.
    if name := "node" if names[0] == "node" else usual_id_column(names):
        return name
    if ids is None or len(names) == 1 or not sheet.has_header:
        return names[0]
    return best_match(sheet.head.select(names)[:1000], ids.text) or names[0]


def typed_ids(sheet: Sheet, name: str, places: np.ndarray) -> pa.Array:
    cells = as_text(id_cells(sheet, sheet.head.select([name]).take(places), name, places))
    return unguarded(cells) if sheet.typed else cells


def find_rows(sheet: Sheet, name: str, places: np.ndarray, ids: NodeIds) -> np.ndarray:
    """The row among `ids` of the node at each place, or -1. An id may carry a guard, or stray spaces."""
    cells, rows = as_text(sheet.head[name].take(places)).fill_null(""), np.full(len(places), -1)
    column = _kinds(sheet, ids)
    kinds = None if column is None else as_text(sheet.head[column].take(places))
    for spelling in (unguarded(cells), cells, unguarded(pc.utf8_trim_whitespace(cells))):
        if len(missing := np.flatnonzero(rows < 0)):
            rows[missing] = ids.locate(spelling.take(missing), name, kinds and kinds.take(missing))
    return rows


def graph_nodes(sheet: Sheet, name: str, places: np.ndarray, graph: Graph) -> pa.Array:
    """The graph's ids of the nodes at `places`, all of which it must have."""
    typed, rows = typed_ids(sheet, name, places), find_rows(sheet, name, places, graph.ids)
    if len(unknown := np.flatnonzero(rows < 0)):
        node = typed[unknown[0]].as_py()
        holder = best_match(graph.columns, typed.take(unknown)) if len(unknown) == len(rows) else None
        more = f", nor are {len(unknown) - 1:,} more of its nodes" if len(unknown) > 1 else ""
        remedy = (
            f"Use those, or make {holder!r} the ids with `id_column=`"
            if holder
            else "Correct or remove the row"
        )
        raise InputError(
            f"{sheet.where(places[unknown[0]])}: node {node!r} is not in the graph{more}. "
            f"The graph's ids look like {some(graph.ids.text[:3].to_pylist())}. {remedy}."
        )
    return graph.ids.text.take(rows)


def _kinds(sheet: Sheet, ids: NodeIds | None) -> str | None:
    """The column that says which id space each id is in."""
    return usual_column(sheet.names, _KIND_NAMES) if ids is not None and ids.spaces else None


def _holds_names(sheet: Sheet, usual: str, others: list[str]) -> bool:
    """In Gephi's and VOSviewer's node tables, `Label` is each node's own name."""
    if not others or not _is_distinct(sheet, usual) or sheet.names[:2] == ["node", "label"]:
        return False
    rival = usual_column(others, CLASS_NAMES) or (others[0] if len(others) == 1 else None)
    return len(sheet.head) > _SURELY_NAMES or (rival is not None and _repeats_twice(sheet, rival))


def _is_distinct(sheet: Sheet, name: str) -> bool:
    return pc.count_distinct(as_text(sheet.head[name])).as_py() > 0.9 * len(sheet.head)


def _repeats_twice(sheet: Sheet, name: str) -> bool:
    """Whether it could be the classes of a few nodes each, as a column of remarks or of one source is not."""
    counts = as_text(sheet.head[name]).drop_null().value_counts().field("counts").to_numpy()
    return bool((counts > 1).sum() > 1)
