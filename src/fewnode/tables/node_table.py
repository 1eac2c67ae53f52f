"""The ids and the other columns of a node table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.tables.columns import (
    ID_NAMES,
    NODE_TYPE_NAME,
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
from fewnode.tables.id_columns import Coded, IdColumn
from fewnode.tables.nouns import Certainty, Noun
from fewnode.tables.numbering import whole_numbers
from fewnode.tables.numbers import read_numbers
from fewnode.tables.sheet import Sheet

_COLUMNS_TRIED = 20


@dataclass(frozen=True, eq=False)
class NodeTable:
    """Ids as text, and the columns beside them.

    Ids are distinct, or else distinct within each of `kinds`. `by_order` marks a table whose rows are
    matched to a graph file's nodes by position.
    """

    sheet: Sheet
    id_name: str
    ids: pa.Array
    columns: pa.Table
    kinds: Coded | None = None
    by_order: bool = False

    @classmethod
    def read(cls, sheet: Sheet, id_column: str | None, ends: pa.Array) -> "NodeTable":
        """`ends` are some ids that the edges use; they show which column holds the ids if no name does."""
        table = sheet.read()
        if id_column is not None:
            name = sheet.column(id_column, "`id_column=`")
        else:
            name = usual_id_column(sheet.names) or best_match(table, ends) or sheet.names[0]
        ids = as_text(id_cells(sheet, table, name, np.arange(len(table))))
        if sheet.typed and _ends_with_totals(ids, table, sheet.decimal):
            sheet = replace(sheet, notes=(*sheet.notes, f"{sheet.name}: skipped the last row, {ids[-1]}"))
            table, ids = table[:-1], ids[:-1]
        columns, kinds = table.drop_columns([name]), None
        if not are_distinct(ids) and (kinds := _numbering_kinds(columns, ids)) is None:
            raise _repeated(sheet, name, ids)
        return cls(sheet, name, ids, marked(columns, sheet.decimal), kinds)

    def id_columns(self, rows: np.ndarray, several: bool) -> list[IdColumn]:
        """Among `several` tables, one that names no kind of node is called after its file."""
        noun, title = Noun.of_column(self.id_name), Noun.of_title(self.sheet.title)
        if self.sheet.kind:
            noun = Noun(self.sheet.kind, Certainty.DECLARED)
        elif several and noun.certainty == Certainty.WORD:
            noun = title if title.name else Noun(self.sheet.title)
        column = IdColumn(
            self.sheet, self.id_name, rows, noun if several or noun.certainty else Noun(), title
        )
        if self.kinds is None:
            return [column]
        return [
            replace(column, noun=Noun(kind, Certainty.DECLARED), at=at) for kind, at in self.kinds.groups()
        ]

    def notes(self) -> list[str]:
        note = f"{self.sheet.name}: {len(self.ids):,} nodes"
        note += ", joined by row order" if self.by_order else ""
        return [*self.sheet.notes, note + (f", with ids in {self.id_name!r}" if self.id_name else "")]


def joined_columns(tables: Sequence[NodeTable], rows: Sequence[np.ndarray], n_nodes: int) -> pa.Table:
    """Each table's columns at its `rows`, blank elsewhere. Of two cells for one node, the first counts."""
    joined: dict[str, tuple[pa.Field, pa.ChunkedArray]] = {}
    for table, own in zip(tables, rows, strict=True):
        places = np.full(n_nodes, -1)
        places[own] = np.arange(len(own))
        in_order = np.array_equal(own, np.arange(n_nodes))
        placed = table.columns if in_order else table.columns.take(pa.array(places, mask=places < 0))
        for field, cells in zip(placed.schema, placed.columns, strict=True):
            if field.name in joined:
                field, earlier = joined[field.name]
                alike = earlier.type == cells.type
                cells = (
                    pc.coalesce(earlier, cells) if alike else pc.coalesce(as_text(earlier), as_text(cells))
                )
            joined[field.name] = field.with_type(cells.type).with_nullable(True), cells
    schema = pa.schema([field for field, _ in joined.values()])
    return pa.Table.from_arrays([cells for _, cells in joined.values()], schema=schema)


def name_columns(columns: pa.Table) -> list[str]:
    """Those that a node's name usually stands in."""
    return [name for name in columns.column_names if plain_name(name) in ("label", "name")]


def distinct_columns(columns: pa.Table, names: Sequence[str]) -> list[str]:
    """Those of `names` that give each node a value of its own."""
    return [name for name in names if not columns[name].null_count and are_distinct(as_text(columns[name]))]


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


def says_total(cell: str) -> bool:
    return bool(re.fullmatch(r"(?i)(grand )?totals?:?|sum", cell))


def _ends_with_totals(ids: pa.Array, table: pa.Table, decimal: str) -> bool:
    """`Total` can be a name, but not among ids that are numbered, nor beside a column's sum."""
    if len(ids) < 3 or not says_total(ids[-1].as_py()):
        return False
    numbers = (read_numbers(column, decimal).values for column in table.columns)
    sums = (each[-1] != 0 and np.isclose(np.nansum(each[:-1]), each[-1], rtol=1e-3) for each in numbers)
    return bool(matches(ids[:-1], r"\d").all()) or any(sums)


def are_distinct(ids: pa.Array) -> bool:
    numbers = whole_numbers(ids)
    return bool(np.diff(np.sort(numbers)).all()) if numbers is not None else len(ids.unique()) == len(ids)


def _numbering_kinds(columns: pa.Table, ids: pa.Array) -> Coded | None:
    """From the type column within whose values the numbers `ids` are distinct, if there is one."""
    for name in columns.column_names if whole_numbers(ids) is not None else ():
        if NODE_TYPE_NAME.fullmatch(plain_name(name)) and not (cells := trimmed(columns[name])).null_count:
            coded, pairs = (
                cells.dictionary_encode(),
                pc.binary_join_element_wise(cells, ids, pa.scalar(":", TEXT)),
            )
            # A few repeats are slips, whereas kinds that each count from 1 repeat all of the smaller's ids.
            repeats = len(ids) - len(ids.unique())
            if are_distinct(pairs) and 2 * repeats > np.bincount(coded.indices).min() > 2:
                return Coded(tuple(coded.dictionary.to_pylist()), coded.indices.to_numpy())
    return None


def _repeated(sheet: Sheet, name: str, ids: pa.Array) -> InputError:
    codes = ids.dictionary_encode().indices.to_numpy()
    again = int(np.argmax(codes != np.arange(len(codes))))
    return InputError(
        f"{sheet.where(again)}: the node id {ids[again].as_py()!r} is repeated from "
        f"{sheet.place(int(codes[again]))}. Give each node one row; if {name!r} does not hold the ids, "
        "name the column that does with `id_column=`."
    )
