"""The ids and the other columns of a node table."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.tables.columns import (
    ID_NAMES,
    TEXT,
    as_text,
    is_text,
    matches,
    plain_name,
    text_bytes,
    trimmed,
    usual_column,
    whole,
)
from fewnode.tables.numbering import whole_numbers
from fewnode.tables.sheet import Sheet

_COLUMNS_TRIED = 20


@dataclass(frozen=True, eq=False)
class NodeTable:
    """Distinct ids as text, and the columns beside them."""

    sheet: Sheet
    id_name: str
    ids: pa.Array
    columns: pa.Table

    @classmethod
    def read(cls, sheet: Sheet, id_column: str | None, ends: pa.Array) -> "NodeTable":
        """`ends` are some ids that the edges use; they show which column holds the ids if no name does."""
        table = sheet.read()
        if id_column is not None:
            name = sheet.column(id_column, "`id_column=`")
        else:
            name = usual_id_column(sheet.names) or best_match(table, ends) or sheet.names[0]
        ids = as_text(id_cells(sheet, table, name, np.arange(len(table))))
        if sheet.typed and _ends_with_totals(ids):
            sheet = replace(sheet, notes=(*sheet.notes, f"{sheet.name}: skipped the last row, {ids[-1]}"))
            table, ids = table[:-1], ids[:-1]
        _check_distinct(sheet, name, ids)
        return cls(sheet, name, ids, marked(table.drop_columns([name]), sheet.decimal))


def usual_id_column(names: list[str]) -> str | None:
    neo4j = (name for name in names if re.search(r":ID(\(.*\))?$", name))
    return next(neo4j, None) or usual_column(names, ID_NAMES)


def best_match(table: pa.Table, ends: pa.Array) -> str | None:
    """The column that holds the most of `ends`. A saved row index loses a tie."""
    names = table.column_names
    names = list(dict.fromkeys(names[:_COLUMNS_TRIED] + names[-1:]))
    names.sort(key=lambda name: plain_name(name) in ("index", "unnamed0", "column1"))
    ends, best, most = ends.unique(), None, 0
    for name in names:
        if most < len(ends) and not pa.types.is_nested(table[name].type):
            cells = trimmed(table[name])
            found = len(cells.filter(pc.is_in(cells, ends)).unique())
            best, most = (name, found) if found > most else (best, most)
    return best


def id_cells(sheet: Sheet, table: pa.Table, name: str, places: np.ndarray) -> pa.Array:
    """A column of ids as text or integers, none of them blank. `places` are its rows in the sheet."""
    cells = whole(table[name])
    if not pa.types.is_integer(cells.type):
        cells = as_text(cells)
    if is_text(cells) and sheet.typed and _may_be_padded(cells):
        cells = trimmed(cells)
    if cells.null_count:
        where = sheet.where(places[pc.index(cells.is_null(), True).as_py()])
        raise InputError(f"{where}: the id in column {name!r} is empty. Fill it in, or remove the row.")
    return cells


def marked(columns: pa.Table, decimal: str) -> pa.Table:
    """Columns that remember the decimal mark of their file, for whoever reads numbers from them."""
    if decimal == ".":
        return columns
    fields = [field.with_metadata({"decimal": decimal}) for field in columns.schema]
    return pa.Table.from_arrays(columns.columns, schema=pa.schema(fields))


def decimal_mark(field: pa.Field) -> str:
    return (field.metadata or {}).get(b"decimal", b".").decode()


def _may_be_padded(cells: pa.Array) -> bool:
    # Read as signed, the bytes of every kind of space are at most 32.
    return len(cells) > 0 and text_bytes(cells.cast(TEXT))[0].view(np.int8).min(initial=127) <= 32


def _ends_with_totals(ids: pa.Array) -> bool:
    """`Total` can be a name, but not among ids that are numbered."""
    last = ids[-1].as_py() if len(ids) > 2 else ""
    return bool(re.fullmatch(r"(?i)(grand )?totals?:?|sum", last)) and bool(matches(ids[:-1], r"\d").all())


def _check_distinct(sheet: Sheet, name: str, ids: pa.Array) -> None:
    numbers = whole_numbers(ids)
    if np.diff(np.sort(numbers)).all() if numbers is not None else len(ids.unique()) == len(ids):
        return
    codes = ids.dictionary_encode().indices.to_numpy()
    again = int(np.argmax(codes != np.arange(len(codes))))
    raise InputError(
        f"{sheet.where(again)}: the node id {ids[again].as_py()!r} is repeated from "
        f"{sheet.place(int(codes[again]))}. Give each node one row; if {name!r} does not hold the ids, "
        "name the column that does with `id_column=`."
    )
