"""Which columns of an edge table mean what, and its rows as ends, weights and directions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.tables.adjacency import Edges, check_weights
from fewnode.tables.columns import WEIGHT_NAMES, end_columns, matches, plain_name, trimmed, usual_column
from fewnode.tables.node_table import id_cells
from fewnode.tables.numbering import number_ends
from fewnode.tables.numbers import read_numbers
from fewnode.tables.sheet import Sheet

_TYPE_NAMES = ("edgetype", "relationshiptype", "relationship", "relation", "labele", "type", "kind", "label")
_DIRECTIONS = pa.array(["directed", "undirected", "mutual"], pa.large_string())
# Graph databases hold directed edges only, and their exports are known by these headers.
_DIRECTED_SOURCES = ("~from", ":start_id", "sourcenodeid")
_SAMPLE, _LEAST_SHARED = 5_000, 0.3
_NO_WEIGHTS = "Correct it, or read the edges without weights (`weight='none'`)"


@dataclass(frozen=True)
class EdgeOptions:
    """The user's choices. None means the usual names, and for `directed` what the file says."""

    directed: bool | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    edge_types: Sequence[str] = ()
    edge_type_column: str | None = None


@dataclass(frozen=True)
class EdgeColumns:
    source: str
    target: str
    weight: str | None
    kind: str | None
    direction: str | None

    @classmethod
    def choose(cls, sheet: Sheet, options: EdgeOptions) -> "EdgeColumns":
        source, target = _choose_ends(sheet, options)
        others = [name for name in sheet.names if name not in (source, target)]
        direction = next((name for name in others if _holds_directions(sheet, name)), None)
        others = [name for name in others if name != direction]
        kind = usual_column(others, _TYPE_NAMES)
        if options.edge_type_column is not None:
            kind = sheet.column(options.edge_type_column, "`edge_type_column=`")
        if options.edge_types and kind is None:
            raise InputError(
                f"{sheet.name} has no column of edge types with a usual name. "
                f"Name it with `edge_type_column=`; the columns are {some(sheet.names, 20)}."
            )
        return cls(source, target, _choose_weight(sheet, others, options.weight), kind, direction)


@dataclass(eq=False)
class EdgeReader:
    """Reads the sheet once, a batch at a time."""

    sheet: Sheet
    columns: EdgeColumns
    options: EdgeOptions
    _weights: list[np.ndarray] = field(default_factory=list)
    _one_way: list[np.ndarray] = field(default_factory=list)
    _kinds: Counter[str] = field(default_factory=Counter)
    _guess: str = ""

    def read(self, listed: pa.Array) -> tuple[pa.Array, Edges, bool]:
        """All ids, beginning with `listed`; the edges between their rows; whether they are directed."""
        ids, rows = number_ends(listed, self._ends())
        if missing := [
            kind for kind in self._wanted if kind.casefold() not in map(str.casefold, self._kinds)
        ]:
            raise InputError(
                f"{self.sheet.name} has no edges of type {some(missing)} (`edge_types=`). "
                f"Its column {self.columns.kind!r} holds {some(sorted(self._kinds), 20)}."
            )
        weights = np.concatenate(self._weights) if self._weights else None
        one_way = np.concatenate(self._one_way) if self._one_way else None
        edges = Edges(np.concatenate(rows[0::2]), np.concatenate(rows[1::2]), weights)
        if one_way is not None and self.options.directed is None and one_way.any():
            back = edges.take(~one_way)
            edges = Edges(
                np.append(edges.sources, back.targets),
                np.append(edges.targets, back.sources),
                None if weights is None else np.append(weights, weights[~one_way]),
            )
        return ids, edges, self._directed(one_way)

    def notes(self) -> list[str]:
        columns = self.columns
        note = f"{self.sheet.name}: edges from {columns.source!r} to {columns.target!r}"
        if columns.weight:
            note += f", weighted by {columns.weight!r}" + (f", {self._guess}" if self._guess else "")
        if self._wanted:
            note += f", only of type {some(self._wanted)}"
        elif 1 < len(self._kinds) <= 20:
            note += f", of all the types {some(sorted(self._kinds))} (`edge_types=` keeps some)"
        if unused := [name for name in self.sheet.names if name not in vars(columns).values()]:
            note += f"; not used: {some(unused)}"
        return [*self.sheet.notes, note]

    @property
    def _wanted(self) -> list[str]:
        kinds = self.options.edge_types
        return [str(kind).strip() for kind in ([kinds] if isinstance(kinds, str) else kinds)]

    def _directed(self, one_way: np.ndarray | None) -> bool:
        if self.options.directed is not None:
            return self.options.directed
        if one_way is not None and len(one_way):
            return bool(one_way.any())
        return self.sheet.directed or self.columns.source.casefold().startswith(_DIRECTED_SOURCES)

    def _ends(self) -> Iterator[pa.Array]:
        """Sources and targets by turns."""
        start, columns = 0, self.columns
        for batch in self.sheet.batches():
            places = np.arange(start, start + len(batch))
            start += len(batch)
            if columns.kind and (kept := self._of_wanted_type(batch[columns.kind])) is not None:
                batch, places = batch.filter(kept), places[kept]
            if columns.weight:
                self._weights.append(self._read_weights(batch[columns.weight], places))
            if columns.direction:
                said = pc.equal(pc.utf8_lower(trimmed(batch[columns.direction])), "directed")
                self._one_way.append(said.fill_null(bool(self.sheet.directed)).to_numpy(zero_copy_only=False))
            yield id_cells(self.sheet, batch, columns.source, places)
            yield id_cells(self.sheet, batch, columns.target, places)

    def _of_wanted_type(self, column: pa.ChunkedArray) -> np.ndarray | None:
        if not self._wanted and len(self._kinds) > 20:
            return None
        coded = trimmed(column).fill_null("").dictionary_encode()
        kinds = coded.dictionary.to_pylist()
        self._kinds.update(kinds)
        if not (wanted := {kind.casefold() for kind in self._wanted}):
            return None
        return np.array([kind.casefold() in wanted for kind in kinds], dtype=bool)[coded.indices.to_numpy()]

    def _read_weights(self, column: pa.ChunkedArray, places: np.ndarray) -> np.ndarray:
        numbers = read_numbers(column, self.sheet.decimal)
        self._guess = self._guess or numbers.guess
        # A blank cell has the weight that graph formats give it, but "NaN" or "n/a" is no weight at all.
        gaps = np.flatnonzero(np.isnan(numbers.values))
        if len(written := gaps[trimmed(column.take(gaps)).is_valid().to_numpy(zero_copy_only=False)]):
            raise InputError(
                f"{self.sheet.where(places[written[0]])}: the weight {column[written[0]].as_py()!r} "
                f"is not a number. {_NO_WEIGHTS}."
            )
        weights = np.where(np.isnan(numbers.values), 1.0, numbers.values)
        check_weights(weights, lambda index: self.sheet.where(places[index]), _NO_WEIGHTS)
        return weights


def _choose_ends(sheet: Sheet, options: EdgeOptions) -> tuple[str, str]:
    if len(sheet.names) < 2:
        raise InputError(
            f"{sheet.name} has one column, but an edge table needs two, the source and the target. "
            "Separate them with commas, semicolons, tabs or spaces."
        )
    source = options.source and sheet.column(options.source, "`source=`")
    target = options.target and sheet.column(options.target, "`target=`")
    if source and source == target:
        raise InputError(f"`source=` and `target=` both name {source!r}. Name two columns.")
    free = [name for name in end_columns(sheet.names) or _likely_ends(sheet) if name not in (source, target)]
    return source or free[0], target or free[-1]


def _likely_ends(sheet: Sheet) -> Sequence[str]:
    """Two columns that hold much the same values, or else the first two that could hold nodes."""
    if len(sheet.names) == 2:
        return sheet.names
    _refuse_matrix(sheet)
    if not sheet.has_header:
        arrows = matches(trimmed(sheet.head.column(1)[:_SAMPLE]), r"^<?[-=]+>$|^--$|^→$").all()
        return sheet.names[:3:2] if arrows else sheet.names[:2]
    samples = {name: trimmed(sheet.head[name][:_SAMPLE]) for name in sheet.names[:10]}
    likely = [name for name, cells in samples.items() if _may_hold_nodes(name, cells)]
    values = {name: set(samples[name].to_pylist()) for name in likely}
    alike = (
        (a, b)
        for a, b in combinations(likely, 2)
        if len(values[a] & values[b]) > _LEAST_SHARED * max(len(values[a]), len(values[b]))
    )
    others = [name for name in sheet.names if plain_name(name) not in WEIGHT_NAMES]
    return next(alike, next(names for names in (likely, others, sheet.names) if len(names) > 1)[:2])


def _may_hold_nodes(name: str, cells: pa.Array) -> bool:
    """A row number, a weight, a type or a date does not."""
    if plain_name(name) in ("id", "edgeid", "index", "column1", "unnamed0"):
        return len(cells.unique()) < len(cells)
    return (
        plain_name(name) not in (*WEIGHT_NAMES, *_TYPE_NAMES)
        and not matches(cells, r"^\d{4}-\d\d-\d\d").any()
    )


def _refuse_matrix(sheet: Sheet) -> None:
    head, names = sheet.head, sheet.names
    labelled = len(head) == len(names) - 1 and trimmed(head.column(0)).to_pylist() == names[1:]
    bare = len(head) == len(names) > 3 and all(
        str(head.column(i)[i]) in ("0", "0.0") for i in range(len(head))
    )
    if labelled or bare:
        raise InputError(
            f"{sheet.name} looks like an adjacency matrix. Give a table with one row for each edge, "
            "a Matrix Market file, or in Python the matrix to Graph.from_arrays."
        )


def _choose_weight(sheet: Sheet, others: list[str], wanted: str | None) -> str | None:
    if wanted is not None:
        return None if wanted.casefold() == "none" else sheet.column(wanted, "`weight=`")
    name = usual_column(others, WEIGHT_NAMES) if sheet.has_header else next(iter(others), None)
    if name is None or "weight" in plain_name(name):
        return name
    unread = read_numbers(sheet.head[name][:1000], sheet.decimal).unread
    return name if 2 * unread.sum() < len(unread) else None


def _holds_directions(sheet: Sheet, name: str) -> bool:
    """Gephi's `Type` column says Directed or Undirected."""
    if plain_name(name) not in ("type", "direction"):
        return False
    said = pc.utf8_lower(trimmed(sheet.head[name])).drop_null()
    return 0 < len(said) == pc.is_in(said, _DIRECTIONS).true_count
