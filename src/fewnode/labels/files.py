"""Files of labels, of nodes and of predictions."""

import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.formulas import unguarded
from fewnode.io.source import AnyPath, Source
from fewnode.io.tables import open_table
from fewnode.labels.spelling import settle_classes
from fewnode.labels.table import LabelTable, class_cells
from fewnode.tables.columns import CLASS_NAMES, TEXT, as_text, plain_name, trimmed, usual_column
from fewnode.tables.graph import Graph
from fewnode.tables.node_table import best_match, id_cells, usual_id_column
from fewnode.tables.numbers import read_numbers
from fewnode.tables.sheet import Sheet

_NO_CLASSES = ("column1", "unnamed0", "index", "note", "notes", "comment", "comments", "remark", "remarks")
_STATUSES = pa.array(["given", "predicted", "no_evidence", "uncertain"], TEXT)


@dataclass(frozen=True, eq=False)
class _LabelFile:
    """`places` are the rows of the sheet that have a label."""

    sheet: Sheet
    class_column: str
    places: np.ndarray
    nodes: list[str]
    classes: list[str]
    note: str


def read_labels(
    paths: AnyPath | Sequence[AnyPath],
    graph: Graph | None = None,
    *,
    class_column: str | None = None,
    keep_spelling: bool = False,
    dialect: Dialect = AS_SHOWN,
    given_only: bool = True,
    known: pa.Array | None = None,
) -> LabelTable:
    """Join label files, skipping blank labels. Of a file of predictions, only the given labels count.

    Without a graph, the ids in `known` show which column holds the nodes, and whether there is a header.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    known = known if graph is None else graph.ids.text
    files = [
        _read_file(_open(path, graph, dialect, "labels", known), graph, known, class_column, given_only)
        for path in listed
    ]
    starts = np.cumsum([0, *(len(file.places) for file in files)])

    def where(index: int) -> str:
        number = int(np.searchsorted(starts, index, side="right")) - 1
        return files[number].sheet.where(files[number].places[index - starts[number]])

    nodes = [node for file in files for node in file.nodes]
    classes, notes = settle_classes([name for file in files for name in file.classes], where, keep_spelling)
    labels: dict[Hashable, Hashable] = {}
    for index, (node, name) in enumerate(zip(nodes, classes, strict=True)):
        if labels.setdefault(node, name) != name:
            raise InputError(
                f"{where(index)}: node {node!r} is labelled {name!r}, but {labels[node]!r} in "
                f"{where(nodes.index(node))}. A node cannot have several classes: keep one of the two labels."
            )
    columns = tuple(file.class_column for file in files if file.sheet.has_header)
    return LabelTable(
        labels, columns, (*(note for file in files for note in (*file.sheet.notes, file.note)), *notes)
    )


def read_nodes(path: AnyPath, graph: Graph, *, dialect: Dialect = AS_SHOWN) -> list[str]:
    """The distinct nodes that a file lists."""
    sheet = _open(path, graph, dialect, "candidates")
    places = np.arange(len(sheet.head))
    name = _id_column(sheet, sheet.names, graph.ids.text)
    return _nodes_at(sheet, name, places, graph).unique().to_pylist()


def read_predictions(path: AnyPath, *, dialect: Dialect = AS_SHOWN) -> pa.Table:
    """Columns node, label, confidence and status; the last two are null if the file lacks them."""
    sheet = _open(path, None, dialect, "labels")
    id_name, class_name = _choose_columns(sheet, None, None)
    table, count = sheet.head, len(sheet.head)
    confidence, status = (usual_column(sheet.names, [name]) for name in ("confidence", "status"))
    chances = read_numbers(table[confidence], sheet.decimal).values if confidence else np.full(count, np.nan)
    return pa.table(
        {
            "node": _nodes_at(sheet, id_name, np.arange(count), None),
            "label": _as_typed(sheet, class_cells(table[class_name], sheet.where)),
            "confidence": pa.array(chances, from_pandas=True),
            "status": trimmed(table[status]) if status else pa.nulls(count, TEXT),
        }
    )


def _open(
    path: AnyPath, graph: Graph | None, dialect: Dialect, role: str, known: pa.Array | None = None
) -> Sheet:
    def is_node(cell: str) -> bool:
        if graph is None:
            return known is not None and known.index(cell).as_py() >= 0
        return bool((_find(graph, pa.array([cell], TEXT)) >= 0).all())

    # The nodes show whether this file has a header, so an option meant for the edges does not reach it.
    dialect = dialect if graph is None else replace(dialect, header=None)
    sheet = open_table(Source.at(path), dialect, role, None if graph is None and known is None else is_node)
    if not sheet.names:
        raise InputError(f"{sheet.name} has no rows. Export it again.")
    return replace(sheet, head=sheet.read(), rest=())


def _read_file(
    sheet: Sheet, graph: Graph | None, known: pa.Array | None, class_column: str | None, given_only: bool
) -> _LabelFile:
    id_name, class_name = _choose_columns(sheet, known, class_column)
    cells = _as_typed(sheet, class_cells(sheet.head[class_name], sheet.where))
    kept, skipped = cells.is_valid(), f"{cells.null_count:,} blank" if cells.null_count else ""
    if given_only and (status := _statuses(sheet)) is not None:
        # A label on a row that was left without one was put there by the user.
        kept, skipped = pc.and_(kept, pc.not_equal(status, "predicted")), "all with the status 'predicted'"
    places = np.flatnonzero(kept.to_numpy(zero_copy_only=False))
    nodes = _nodes_at(sheet, id_name, places, graph).to_pylist()
    note = f"{sheet.name}: {len(places):,} labels from {class_name!r}"
    note += f", with ids in {id_name!r}" if len(sheet.names) > 2 else ""
    note += f" (skipped {skipped})" if skipped else ""
    return _LabelFile(sheet, class_name, places, nodes, cells.take(places).to_pylist(), note)


def _statuses(sheet: Sheet) -> pa.Array | None:
    """The status column, if this is a file of predictions."""
    if (name := usual_column(sheet.names, ["status"])) is None:
        return None
    status = pc.utf8_lower(trimmed(sheet.head[name]))
    return status.fill_null("given") if pc.is_in(status, _STATUSES).true_count else None


def _choose_columns(sheet: Sheet, known: pa.Array | None, class_column: str | None) -> tuple[str, str]:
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
        return _id_column(sheet, [name for name in names if name != class_name], known), class_name
    usual = usual_column(names, CLASS_NAMES)
    id_name = _id_column(sheet, [name for name in names if name != usual], known)
    others = [name for name in names if name != id_name]
    if len(others) > 1 and sheet.has_header:
        others = [name for name in others if plain_name(name) not in _NO_CLASSES]
    # In Gephi's node tables, `Label` is each node's own name.
    if len(others) > 1 and usual and len(sheet.head[usual].unique()) == len(sheet.head) > 50:
        others, usual = [name for name in others if name != usual], None
    if usual is None and len(others) != 1:
        raise InputError(
            f"{sheet.name} has several columns that could hold the classes: {some(others, 20)}. "
            "A node has one class: name its column with `class_column=`."
        )
    return id_name, usual or others[0]


def _id_column(sheet: Sheet, names: list[str], known: pa.Array | None) -> str:
    if name := usual_id_column(names):
        return name
    if known is None or len(names) == 1 or not sheet.has_header:
        return names[0]
    return best_match(sheet.head.select(names)[:1000], known) or names[0]


def _as_typed(sheet: Sheet, cells: pa.Array) -> pa.Array:
    return unguarded(cells) if sheet.typed else cells


def _nodes_at(sheet: Sheet, name: str, places: np.ndarray, graph: Graph | None) -> pa.Array:
    table = sheet.head.select([name]).take(places)
    ids = _as_typed(sheet, as_text(id_cells(sheet, table, name, places)))
    if graph is None:
        return ids
    rows = _find(graph, as_text(table[name]))
    if len(unknown := np.flatnonzero(rows < 0)):
        node = ids[unknown[0]].as_py()
        holder = best_match(graph.columns, ids.take(unknown)) if len(unknown) == len(rows) else None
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


def _find(graph: Graph, ids: pa.Array) -> np.ndarray:
    """Rows of ids that may carry the guard against formulas, or stray spaces."""
    rows = np.full(len(ids), -1)
    for spelling in (unguarded, lambda cells: cells, lambda cells: unguarded(pc.utf8_trim_whitespace(cells))):
        if len(missing := np.flatnonzero(rows < 0)):
            rows[missing] = graph.ids.find(spelling(ids.take(missing)))
    return rows
