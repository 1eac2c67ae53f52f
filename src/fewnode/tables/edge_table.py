"""The rows of edge tables as ends, weights, types and directions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.tables.adjacency import Edges, check_weights
from fewnode.tables.columns import trimmed
from fewnode.tables.edge_columns import EdgeColumns, is_score
from fewnode.tables.id_columns import Coded, IdColumn
from fewnode.tables.node_table import id_cells, says_total
from fewnode.tables.nouns import Certainty, Noun, end_nouns, words_of
from fewnode.tables.numbers import Notation, read_numbers
from fewnode.tables.options import ReadOptions
from fewnode.tables.sheet import Sheet

# A column with more values describes single edges.
MAX_EDGE_TYPES = 5_000
# Graph databases hold directed edges only, and their exports are known by these headers.
_DIRECTED_SOURCES = ("~from", ":start_id", "sourcenodeid")
_NO_WEIGHTS = "Correct it, or read the edges without weights (`weight='none'`)"
_SAMPLE = 2_000


@dataclass(eq=False)
class _Categories:
    """Numbers the values of a column a batch at a time, without regard to case."""

    numbers: dict[str, int] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    parts: list[np.ndarray] = field(default_factory=list)

    def add(self, column: pa.ChunkedArray) -> None:
        if len(self.names) > MAX_EDGE_TYPES:
            return
        coded = trimmed(column).fill_null("").dictionary_encode()
        values = coded.dictionary.to_pylist()
        for value in values:
            if self.numbers.setdefault(value.casefold(), len(self.names)) == len(self.names):
                self.names.append(value)
        numbers = np.array([self.numbers[value.casefold()] for value in values], dtype=np.int32)
        self.parts.append(numbers.astype(np.int16)[coded.indices.to_numpy()])

    def coded(self) -> Coded | None:
        usable = 0 < len(self.names) <= MAX_EDGE_TYPES
        return Coded(tuple(self.names), np.concatenate(self.parts)) if usable else None


@dataclass(frozen=True, eq=False)
class EdgeTable:
    """A table that has been read. `one_way` says of each row, or of all, whether it is directed."""

    edges: Edges
    one_way: np.ndarray
    id_columns: list[IdColumn]
    notes: list[str]


class EdgeReader:
    """Reads a sheet once, a batch at a time: first `ends`, then `table`.

    Among `several` tables, one without a column of types is a type of its own, named after its file.
    """

    def __init__(self, sheet: Sheet, options: ReadOptions, several: bool = False) -> None:
        self.sheet, self.options = sheet, options
        self.columns = EdgeColumns.choose(sheet, options)
        if options.edge_types and self.columns.type is None and not several:
            raise InputError(
                f"{sheet.name} has no column of edge types with a usual name. "
                f"Name it with `edge_type_column=`; the columns are {some(sheet.names, 20)}."
            )
        self.title = (sheet.kind or "_".join(words_of(sheet.title)) or sheet.title) if several else ""
        self.types_met: dict[str, str] = {}
        self._categories = {
            name: _Categories()
            for name in (self.columns.type, self.columns.source_kind, self.columns.target_kind)
            if name is not None
        }
        self._weights: list[np.ndarray] = []
        self._one_way: list[np.ndarray] = []
        self._remark, self._n_batches = "", 0

    def sample(self) -> list[pa.Array]:
        """Some of the ids at each end."""
        ends = (self.columns.source, self.columns.target)
        return [trimmed(self.sheet.head[name][:_SAMPLE]).drop_null() for name in ends]

    def ends(self) -> Iterator[pa.Array]:
        """Sources and targets by turns."""
        start = 0
        for batch in self.sheet.batches():
            places, columns = np.arange(start, start + len(batch)), self.columns
            start += len(batch)
            if self.sheet.typed and _ends_with_totals(batch, columns.target):
                batch, places = batch[:-1], places[:-1]
            if self.options.edge_types:
                kept = self._of_wanted_type(batch)
                batch, places = batch.filter(kept), places[kept]
            for name, categories in self._categories.items():
                categories.add(batch[name])
            if columns.weight:
                self._add_weights(batch[columns.weight], places)
            if columns.direction:
                said = pc.equal(pc.utf8_lower(trimmed(batch[columns.direction])), "directed")
                self._one_way.append(said.fill_null(bool(self.sheet.directed)).to_numpy(zero_copy_only=False))
            self._n_batches += 1
            yield id_cells(self.sheet, batch, columns.source, places)
            yield id_cells(self.sheet, batch, columns.target, places)

    def table(self, numbered: Iterator[np.ndarray]) -> EdgeTable:
        """Takes from `numbered` the rows of each part that `ends` gave."""
        parts = [next(numbered) for _ in range(2 * self._n_batches)]
        sources, targets = np.concatenate(parts[0::2]), np.concatenate(parts[1::2])
        types = self._coded(self.columns.type)
        if types and self.options.edge_type_column is None and len(types.names) > max(20, len(sources) / 3):
            types = None
        said = self.sheet.directed or any(
            name in self.columns.source.casefold() for name in _DIRECTED_SOURCES
        )
        weights = np.concatenate(self._weights) if self.columns.weight else None
        typing = (types.codes, types.names) if types else (None, (self.title,))
        return EdgeTable(
            Edges(sources, targets, weights, *typing),
            np.concatenate(self._one_way) if self._one_way and len(sources) else np.array(bool(said)),
            self._id_columns(sources, targets, types),
            [*self.sheet.notes, self._note(types)],
        )

    def _coded(self, name: str | None) -> Coded | None:
        return None if name is None else self._categories[name].coded()

    def _id_columns(self, sources: np.ndarray, targets: np.ndarray, types: Coded | None) -> list[IdColumn]:
        columns, found = self.columns, []
        names = (columns.source, columns.target)
        nouns = end_nouns(*names)
        if self.options.id_spaces and nouns[0].key == nouns[1].key == "":
            nouns = Noun("source"), Noun("target")
        # A file such as user_rates_movie.csv names both kinds.
        about = words_of(self.sheet.title) or [""]
        for end, kinds in enumerate((columns.source_kind, columns.target_kind)):
            rows, across = (targets, sources) if end else (sources, targets)
            hint = Noun.of_column(names[end])
            hint = hint if hint.name else Noun.of_title(about[-end])
            column = IdColumn(self.sheet, names[end], rows, nouns[end], hint, across, types)
            if (coded := self._coded(kinds)) is None or "" in coded.names:
                found.append(column)
            else:
                found += [
                    replace(column, noun=Noun(kind, Certainty.NOUN), at=at) for kind, at in coded.groups()
                ]
        return found

    def _note(self, types: Coded | None) -> str:
        columns = self.columns
        note = f"{self.sheet.name}: edges from {columns.source!r} to {columns.target!r}"
        note += f", weighted by {columns.weight!r}" if columns.weight else ""
        note += f", {self._remark}" if self._remark else ""
        if self.options.edge_types:
            note += f", only of type {some(self.options.wanted_types)}"
        elif types and len(types.names) > 1:
            note += f", of all the types {some(sorted(types.names))} (`edge_types=` keeps some)"
        if unused := [name for name in self.sheet.names if name not in vars(columns).values()]:
            note += f"; not used: {some(unused)}"
        return note

    def _of_wanted_type(self, batch: pa.Table) -> np.ndarray:
        name = self.columns.type
        cells = pa.repeat(self.title, len(batch)) if name is None else trimmed(batch[name]).fill_null("")
        coded = cells.dictionary_encode()
        types = coded.dictionary.to_pylist()
        self.types_met |= {name.casefold(): name for name in types}
        wanted = {name.casefold() for name in self.options.wanted_types}
        return np.array([name.casefold() in wanted for name in types], dtype=bool)[coded.indices.to_numpy()]

    def _add_weights(self, column: pa.ChunkedArray, places: np.ndarray) -> None:
        known = Notation(self.sheet.decimal or ".", legacy=True) if self.options.rules == 1 else Notation()
        numbers = read_numbers(column, self.sheet.decimal, known)
        self._remark = self._remark or numbers.guess
        name = self.columns.weight or ""
        if self.options.weight is None and is_score(name):
            return self._add_scores(name, numbers.values)
        # A blank cell has the weight that graph formats give it, but "NaN" or "n/a" is no weight at all.
        gaps = np.flatnonzero(np.isnan(numbers.values))
        if len(written := gaps[trimmed(column.take(gaps)).is_valid().to_numpy(zero_copy_only=False)]):
            raise InputError(
                f"{self.sheet.where(places[written[0]])}: the weight {column[written[0]].as_py()!r} "
                f"is not a number. {_NO_WEIGHTS}."
            )
        weights = np.where(np.isnan(numbers.values), 1.0, numbers.values)
        check_weights(weights, lambda index: self.sheet.where(places[index]), _NO_WEIGHTS)
        self._weights.append(weights)

    def _add_scores(self, name: str, scores: np.ndarray) -> None:
        """A score that nobody asked for stops no run: a gap is a usual score."""
        known = np.isfinite(scores)
        if (scores < 0).any() or (len(scores) and not known.any()):
            # Signed scores, such as correlations, say nothing of how much an edge counts.
            self.columns = replace(self.columns, weight=None)
            self._remark = f"unweighted, as {name!r} has negative scores or none"
        else:
            self._weights.append(scores if known.all() else np.where(known, scores, np.median(scores[known])))


def _ends_with_totals(batch: pa.Table, target: str) -> bool:
    first, end = (trimmed(column[-1:]).to_pylist() for column in (batch.column(0), batch[target]))
    return end == [None] and says_total(first[0] or "")


def check_wanted_types(readers: Sequence[EdgeReader], options: ReadOptions) -> None:
    met = {key: name for reader in readers for key, name in reader.types_met.items()}
    if missing := [name for name in options.wanted_types if name.casefold() not in met]:
        owner = " and ".join(reader.sheet.name for reader in readers) or "The graph"
        raise InputError(
            f"{owner} has no edges of type {some(missing)} (`edge_types=`). "
            f"Its types are {some(sorted(met.values()), 20)}."
        )


def joined_edges(tables: Sequence[EdgeTable], directed: bool | None) -> tuple[Edges, bool]:
    """All tables' edges, and whether they are directed. Where a file says so, its others go both ways."""
    mixed = directed is None and any(table.one_way.any() for table in tables)
    parts = [table.edges for table in tables]
    for table in tables if mixed else ():
        if not table.one_way.all():
            back = table.edges.take(np.broadcast_to(~table.one_way, len(table.edges)))
            parts.append(replace(back, sources=back.targets, targets=back.sources))
    return Edges.joined(parts), mixed or bool(directed)
