"""Files of labels, of nodes and of predictions."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.ids import NodeIds
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.source import AnyPath
from fewnode.labels.cells import Reading, class_cells, flag_values, flagged_cells
from fewnode.labels.edits import predictions_in, refuse_stray_labels, typed_rows
from fewnode.labels.merge import add_labels
from fewnode.labels.sheets import (
    GraphFiles,
    as_typed,
    find_rows,
    graph_nodes,
    id_column,
    label_columns,
    open_sheet,
    own_dialect,
    typed_ids,
)
from fewnode.labels.table import Classes, LabelTable, labels_from_cells
from fewnode.tables.columns import trimmed, usual_column
from fewnode.tables.graph import Graph
from fewnode.tables.sheet import Sheet


def read_labels(
    paths: AnyPath | Sequence[AnyPath],
    graph: Graph | None = None,
    *,
    class_column: str | None = None,
    keep_spelling: bool = False,
    multi_label: bool | None = None,
    classes: Classes = None,
    dialect: Dialect = AS_SHOWN,
    graph_files: GraphFiles = (),
) -> LabelTable:
    """Join label files, of which the later correct the earlier. Blank labels are skipped.

    Of a file of predictions, only the labels that were given or edited count. `multi_label=True` lets a node
    have several rows. A label outside `classes` is an error. `graph_files` may be what `dialect` describes.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    ids = None if graph is None else graph.ids
    sheets = [open_sheet(path, graph, own_dialect(path, dialect, graph_files), "labels") for path in listed]
    # Of several files, the option applies to those that have its column.
    naming = [sheet for sheet in sheets if class_column is not None and sheet.has(class_column)] or sheets
    columns = [
        label_columns(sheet, ids, class_column if sheet in naming else None, multi_label) for sheet in sheets
    ]
    if graph is not None and sheets:
        typed = [trimmed(sheet.head[name]) for sheet, (name, _) in zip(sheets, columns, strict=True)]
        graph = graph.named_like(pa.concat_arrays(typed).drop_null())
    table = LabelTable({})
    for number, (sheet, (id_name, class_names)) in enumerate(zip(sheets, columns, strict=True)):
        reading = Reading(
            keep_spelling, multi_label, classes, table.classes, None if ids is None else len(ids)
        )
        if class_column is None and graph is not None:
            refuse_stray_labels(sheet, graph.columns.column_names, reading.known)
        more = sheet_labels(sheet, id_name, class_names, graph, reading, given_only=True)
        origin = sheets[0].name if number == 1 else "the earlier files"
        table = add_labels(table, more, keep_spelling, origin) if number else more
    return table


def open_label_file(
    path: AnyPath, graph: Graph, class_column: str | None = None, dialect: Dialect = AS_SHOWN
) -> tuple[Sheet, str, list[str]]:
    """The table, its column of nodes, and its column of classes or else a 0/1 column for each class."""
    sheet = open_sheet(path, graph, dialect, "labels")
    return sheet, *label_columns(sheet, graph.ids, class_column)


def read_nodes(
    path: AnyPath, graph: Graph, *, dialect: Dialect = AS_SHOWN, graph_files: GraphFiles = ()
) -> list[str]:
    """The distinct nodes that a file lists."""
    sheet = open_sheet(path, graph, own_dialect(path, dialect, graph_files), "candidates")
    if len(sheet.head) == 1 and not sheet.has_header:
        cells = pa.concat_arrays([trimmed(column) for column in sheet.head.columns]).drop_null()
        # Ids may stand side by side on one line.
        if 2 * sum(map(graph.knows, cells[:20].to_pylist())) > len(cells[:20]):
            sheet = replace(sheet, head=pa.table({"node": cells}), place=lambda index: f"cell {index + 1}")
    name, places = id_column(sheet, sheet.names, graph.ids), np.arange(len(sheet.head))
    graph = graph.named_like(typed_ids(sheet, name, places))
    return graph_nodes(sheet, name, places, graph).unique().to_pylist()


def sheet_labels(
    sheet: Sheet,
    id_name: str,
    class_names: list[str],
    nodes: Graph | NodeIds | None,
    reading: Reading,
    given_only: bool = False,
) -> LabelTable:
    """A graph must have every labelled node. Mere ids lend their spelling to those that they have."""
    if len(class_names) > 1:
        flags = (flag_values(sheet.head[name]) for name in class_names)
        cells, source = (
            flagged_cells(flags, class_names, sheet.where),
            f"{len(class_names)} columns of 0 and 1",
        )
    else:
        cells, source = class_cells(as_typed(sheet, class_names[0])), repr(class_names[0])
    kept = np.array([cell is not None for cell in cells], dtype=bool)
    blank, remark = np.flatnonzero(~kept), f"skipped {(~kept).sum():,} blank" if not kept.all() else ""
    # A column that the user has added to an output holds no predictions.
    is_added = usual_column(sheet.names, ["label"]) not in (None, *class_names)
    if given_only and not is_added and (results := predictions_in(sheet)) is not None:
        (kept, remark), blank = typed_rows(sheet.name, results, kept), blank[:0]
    places = np.flatnonzero(kept)
    if isinstance(nodes, Graph):
        ids, rows = graph_nodes(sheet, id_name, places, nodes), find_rows(sheet, id_name, blank, nodes.ids)
        unlabelled = nodes.ids.text.take(rows[rows >= 0]).to_pylist()
    else:
        ids, unlabelled = typed_ids(sheet, id_name, places), []
        if nodes is not None:
            rows = find_rows(sheet, id_name, places, nodes)
            ids = pc.coalesce(nodes.text.take(pa.array(rows, mask=rows < 0)), ids)
    table = labels_from_cells(
        ids.to_pylist(), [cells[place] for place in places], lambda index: sheet.where(places[index]), reading
    )
    note = f"{sheet.name}: {len(table):,} labels from {source}"
    note += f", with ids in {id_name!r}" if len(sheet.names) > 2 else ""
    return replace(
        table,
        class_columns=tuple(class_names) if sheet.has_header else (),
        notes=(*sheet.notes, note + (f" ({remark})" if remark else ""), *table.notes),
        blank=tuple(node for node in unlabelled if node not in table.labels),
    )
