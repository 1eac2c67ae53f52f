"""From a file that holds both nodes and edges, and node tables beside it, to a graph."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.ids import TEXT, NodeIds
from fewnode.io.formats.document import Document
from fewnode.io.graph_copies import earlier_results
from fewnode.tables.assemble import assemble, check_shared
from fewnode.tables.columns import as_text, distinct_names, drawing_columns
from fewnode.tables.edge_table import EdgeReader
from fewnode.tables.graph import NUMBERINGS, Graph
from fewnode.tables.matrices import FeatureMatrix
from fewnode.tables.node_table import NodeTable, distinct_columns, marked, name_columns, usual_id_column
from fewnode.tables.numbering import whole_numbers
from fewnode.tables.options import ReadOptions
from fewnode.tables.sheet import Sheet

_SAMPLE = 2_000


def graph_of(
    document: Document, nodes: Sequence[Sheet], features: FeatureMatrix | None, options: ReadOptions
) -> Graph:
    """Without `nodes`, `id_column` names the attribute to use in place of the file's own ids."""
    own = NodeTable.read(document.nodes, "id", pa.array([], TEXT))
    aliases = _aliases(own) if options.rules > 1 else []
    file_ids, tables = own.ids, []
    if document.nameless and options.id_column in NUMBERINGS:
        own = replace(own, ids=NodeIds.numbered(len(file_ids), NUMBERINGS.index(options.id_column)).text)
        options = replace(options, id_column=None)
    for sheet in nodes:
        own, table = _joined(
            own, aliases, document.numbered, sheet, options.for_nodes(sheet, nodes).id_column
        )
        tables.append(table)
    if not nodes and options.id_column is not None:
        own, aliases = _known_by(own, options.id_column), []
    elif not nodes and (name := _numbered_name(own, aliases)):
        own, aliases = _known_by(own, name), [own.id_name]
        own = replace(own, columns=own.columns.append_column(aliases[0], file_ids))
    # The tables' columns come first, so a name that both have means the table's.
    taken = list(dict.fromkeys(name for table in tables for name in table.columns.column_names))
    names = distinct_names([*taken, *own.columns.column_names])[len(taken) :]
    types = drawing_columns(own.columns) | dict.fromkeys(earlier_results(own.columns.column_names), "ignore")
    renamed = dict(zip(own.columns.column_names, names, strict=True))
    own = replace(own, columns=own.columns.rename_columns(names))

    source, target = document.edges.names[:2]
    options = replace(options, source=source, target=target, id_spaces=False if nodes else options.id_spaces)
    reader = EdgeReader(_between(document.edges, file_ids, own.ids), options)
    graph = Graph.of(assemble([reader], [*tables, own], features, options))
    types |= {name: "ignore" for name in aliases if name == "id"}
    is_open = document.nameless and own.ids is file_ids
    return replace(
        graph,
        column_types={renamed[name]: kind for name, kind in types.items()},
        aliases=NUMBERINGS
        if is_open
        else tuple(distinct_columns(graph.columns, [renamed[name] for name in aliases])),
    )


def _aliases(own: NodeTable) -> list[str]:
    return distinct_columns(own.columns, name_columns(own.columns))


def _numbered_name(own: NodeTable, aliases: list[str]) -> str | None:
    """networkx writes a node's position as its `id`, and the node as its `label` even if it is a number."""
    numbers = whole_numbers(own.ids)
    if numbers is None or (np.diff(numbers) != 1).any():
        return None
    names = {name: as_text(own.columns[name]) for name in aliases}
    clashing = (name for name, ids in names.items() if 2 * pc.is_in(ids, own.ids).true_count > len(ids))
    return next((name for name in clashing if not names[name].equals(own.ids)), None)


def _known_by(own: NodeTable, name: str) -> NodeTable:
    table = NodeTable.read(own.sheet, name, own.ids)
    return replace(
        table, columns=own.columns.select([c for c in own.columns.column_names if c != table.id_name])
    )


def _joined(
    own: NodeTable, aliases: list[str], numbered: bool, sheet: Sheet, id_column: str | None
) -> tuple[NodeTable, NodeTable]:
    """The file's nodes and the table's, with the same ids. Numbered nodes may be joined by row order."""
    sheet = replace(sheet, head=sheet.read(), rest=())
    by_order = numbered and len(sheet.head) == len(own.ids)
    if by_order and id_column is None and usual_id_column(sheet.names) is None:
        if pc.is_in(own.ids, as_text(sheet.head.column(0))).false_count:
            return own, NodeTable(sheet, "", own.ids, marked(sheet.head, sheet.decimal), by_order=True)
        id_column = sheet.names[0]
    keys = [own.ids, *(as_text(own.columns[name]) for name in aliases)]
    table = NodeTable.read(sheet, id_column, pa.concat_arrays([ids[:_SAMPLE] for ids in keys]))
    ids = max(keys, key=lambda ids: np.count_nonzero(NodeIds(table.ids).locate(ids) >= 0))
    rows = NodeIds(table.ids).locate(ids)
    if by_order and (rows < 0).any():
        return replace(own, ids=table.ids), replace(table, by_order=True)
    if len(np.unique(rows[rows >= 0])) < np.count_nonzero(rows >= 0):
        rows = NodeIds(table.ids).find(ids)
    check_shared(table, own.sheet.name, int(np.sum(rows >= 0)), len(ids), ids[:_SAMPLE])
    return replace(own, ids=pc.coalesce(table.ids.take(pa.array(rows, mask=rows < 0)), ids)), table


def _between(edges: Sheet, old: pa.Array, new: pa.Array) -> Sheet:
    """With the ends renamed from the ids `old` to the ids `new`."""
    if old is new:
        return edges
    table = edges.read()
    for place, name in enumerate(edges.names[:2]):
        ends = as_text(table[name])
        table = table.set_column(place, name, pc.coalesce(new.take(pc.index_in(ends, old)), ends))
    return replace(edges, head=table, rest=())
