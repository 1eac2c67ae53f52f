"""The exports of Neo4j's APOC, which hold nodes and relationships as the rows of one table."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.io.formats.document import Document
from fewnode.tables.columns import TEXT, as_text, distinct_names, is_list, matches
from fewnode.tables.sheet import Sheet

_NODE_NAMES, _EDGE_NAMES = ("id", ":LABEL"), ("source", "target", "relation")
# What the CSV and the JSON export call those columns, and how the name of a property begins.
_LAYOUTS = (
    (("_id", "_labels"), ("_start", "_end", "_type"), ""),
    (("id", "labels"), ("start.id", "end.id", "label"), "properties."),
)


def export_in(sheet: Sheet) -> Document | None:
    for node_keys, edge_keys, prefix in _LAYOUTS:
        keys = (*node_keys, *edge_keys)
        # With `useTypes`, the export writes `_id:id` and `_type:label`.
        bare = [name.lower().partition(":")[0] for name in sheet.names]
        if set(keys) <= set(bare):
            table = sheet.read().rename_columns(
                distinct_names(
                    key if key in keys else name for key, name in zip(bare, sheet.names, strict=True)
                )
            )
            properties = {
                name: name.removeprefix(prefix)
                for name in table.column_names
                if name.startswith(prefix) and name not in keys
            }
            listed, linked = (_are_records(table, own[0], own[-1]) for own in (node_keys, edge_keys))
            nodes = _part(
                sheet, table, listed & ~linked, dict(zip(node_keys, _NODE_NAMES, strict=True)), properties
            )
            edges = _part(sheet, table, linked, dict(zip(edge_keys, _EDGE_NAMES, strict=True)), properties)
            return Document(replace(nodes, notes=()), replace(edges, directed=True))
    return None


def _are_records(table: pa.Table, id_key: str, type_key: str) -> np.ndarray:
    """A row of totals or units has neither a type nor a numbered id."""
    ids, types, first = (as_text(table[key]).fill_null("") for key in (id_key, type_key, 0))
    return matches(ids, r"\S") & (matches(types, r"\S") | matches(ids, r"\d") & ~matches(first, r"^\D+$"))


def _part(
    sheet: Sheet, table: pa.Table, chosen: np.ndarray, keys: dict[str, str], properties: dict[str, str]
) -> Sheet:
    """The chosen rows, with the properties that some of them have."""
    rows = np.flatnonzero(chosen)
    table = table.take(rows)
    titles = keys | {name: title for name, title in properties.items() if table[name].null_count < len(rows)}
    columns = [_labels(table[name]) if title == ":LABEL" else table[name] for name, title in titles.items()]
    # A property that both nodes and relationships have heads two columns, and the second has got a number.
    names = distinct_names(re.sub(r" \(\d+\)$", "", title) for title in titles.values())
    return replace(
        sheet, head=pa.table(columns, names), rest=(), place=lambda index: sheet.place(rows[index])
    )


def _labels(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """`Person:Actor`, from `:Person:Actor` or a list."""
    joined = pc.binary_join(cells.cast(pa.list_(pa.string())), ":") if is_list(cells) else cells
    return pc.utf8_ltrim(joined.cast(TEXT), ":")
