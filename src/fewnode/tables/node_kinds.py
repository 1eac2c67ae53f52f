"""Each node's kind, from a type column that the edges respect or from the id spaces."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.ids import TEXT, NodeIds
from fewnode.core.kinds import Kinds
from fewnode.tables.adjacency import Edges
from fewnode.tables.columns import NODE_TYPE_NAME, is_list, named_column, plain_name, trimmed, whole
from fewnode.tables.id_columns import IdColumn, members_of
from fewnode.tables.nouns import Certainty
from fewnode.tables.options import ReadOptions, says_none
from fewnode.tables.spaces import Space

MAX_KINDS = 200
_UNKNOWN = "other"
_MOSTLY = 0.9
EDGES_JUDGED = 500_000
# A kind keeps apart if it has at most this share of the edges within it that chance would give it,
_STRAYS = 0.02
# if chance would give it this many, and if it is at the end of this share of all edges.
_ENOUGH_DUE = 6
_LEAST_SHARE = 0.02


def node_kinds(
    nodes: NodeIds,
    columns: pa.Table,
    edges: Edges,
    id_columns: Sequence[IdColumn],
    spaces: Sequence[Space],
    options: ReadOptions,
) -> Kinds | None:
    """None if there is one kind."""
    if options.rules == 1 or says_none(options.node_type_column):
        return None
    if options.node_type_column is not None:
        return _completed(_of_named_column(columns, options.node_type_column), id_columns)
    tables = [column for column in id_columns if column.lists_nodes]
    layouts = {tuple(column.sheet.names) for column in tables}
    # Mere names need the edges' support, since two files may be parts of one table.
    sure = nodes.spaces or len(layouts) > 1 or all(s.noun.certainty == Certainty.DECLARED for s in spaces)
    kinds = _of_spaces(spaces, len(nodes)) if spaces else None
    kinds = kinds if kinds and (sure or _respected(kinds, edges)) else None
    # One table of all nodes knows their kinds best. In a table for each kind, `type` divides a kind further.
    if kinds is None or (len(layouts) == 1 and not nodes.spaces):
        kinds = _of_respected_column(columns, int(members_of(tables, len(nodes)).sum()), edges) or kinds
    return kinds and _completed(kinds, id_columns)


def _of_named_column(columns: pa.Table, wanted: str) -> Kinds:
    name = named_column(columns.column_names, wanted, "The node table", "`node_type_column=`")
    if (kinds := _read(columns, name)) is None:
        raise InputError(
            f"The column {name!r} (`node_type_column=`) has more than {MAX_KINDS} values, which is the limit "
            "for kinds of node. Name another column."
        )
    return kinds


def _of_respected_column(columns: pa.Table, n_listed: int, edges: Edges) -> Kinds | None:
    names = [name for name in columns.column_names if NODE_TYPE_NAME.fullmatch(plain_name(name))]
    found = [
        kinds
        for name in names
        if (kinds := _read(columns, name))
        and np.count_nonzero(kinds.codes >= 0) >= _MOSTLY * n_listed
        and 2 * len(kinds.names) < n_listed
        and _respected(kinds, edges)
    ]
    # Of `type` and `subtype`, the coarser.
    return min(found, key=lambda kinds: len(kinds.names), default=None)


def _of_spaces(spaces: Sequence[Space], n_nodes: int) -> Kinds:
    codes = np.full(n_nodes, -1, dtype=np.int32)
    for code, space in enumerate(spaces):
        codes[members_of(space.columns, n_nodes)] = code
    return Kinds(tuple(space.noun.name for space in spaces), codes)


def _respected(kinds: Kinds, edges: Edges) -> bool:
    """Whether edges of some type avoid joining a kind to itself, which no mere attribute makes them do."""
    sample = edges.take(np.arange(0, len(edges), len(edges) // EDGES_JUDGED + 1))
    starts, stops = kinds.codes[sample.sources], kinds.codes[sample.targets]
    known = (starts >= 0) & (stops >= 0) & (sample.sources != sample.targets)
    types = np.zeros(len(sample), dtype=int) if sample.types is None else sample.types.astype(int)
    shape = len(edges.type_names), len(kinds.names)

    def count(codes: np.ndarray, among: np.ndarray) -> np.ndarray:
        cells = types[among] * shape[1] + codes[among]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    ends, within = count(starts, known) + count(stops, known), count(starts, known & (starts == stops))
    due = ends**2 / (2 * ends.sum(axis=1, keepdims=True)).clip(min=1)
    sizes = np.bincount(kinds.codes[kinds.codes >= 0], minlength=shape[1])
    due = np.minimum(due, sizes * (sizes - 1) / 2)
    apart = (within <= _STRAYS * due) & (due >= _ENOUGH_DUE)
    # A small graph shows it only with all its kinds together.
    if not within.any() and due.sum() >= min(len(kinds.names), _ENOUGH_DUE):
        return True
    return bool(ends[apart].sum() > _LEAST_SHARE * known.sum())


def _read(columns: pa.Table, name: str) -> Kinds | None:
    """Blank cells get the code -1. None if the column has too many values."""
    cells = whole(columns[name])
    if is_list(cells):
        cells = pc.binary_join(cells.cast(pa.large_list(TEXT)), pa.scalar(":", TEXT))
    coded = trimmed(cells).dictionary_encode()
    if len(coded.dictionary) > MAX_KINDS:
        return None
    values, indices = coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy()
    if "label" in plain_name(name):
        values = _main_labels(values)
    spellings = {value.casefold(): value for value in reversed(values)}
    keys = sorted(spellings)
    code_of = np.array([*(keys.index(value.casefold()) for value in values), -1], dtype=np.int32)
    return Kinds(tuple(spellings[key] for key in keys), code_of[indices], name)


def _main_labels(values: list[str]) -> list[str]:
    """Of a graph database's several labels, as `:Actor:Person`, the kind is one that also stands alone."""
    labels = [re.findall(r"[^:;]+", value) or [value] for value in values]
    # One that every node has, as `Entity`, tells nothing.
    uses = Counter(label for own in labels for label in own)
    labels = [[label for label in own if uses[label] < len(labels)] or own for own in labels]
    alone = {own[0] for own in labels if len(own) == 1}
    return [max(own, key=lambda label: (label in alone, uses[label])) for own in labels]


def _completed(kinds: Kinds, id_columns: Sequence[IdColumn]) -> Kinds | None:
    """A node of no known kind takes that of the other ids in its column, if they agree."""
    codes, names = kinds.codes, kinds.names
    for column in id_columns:
        for part in column.by_edge_type() if codes.min() < 0 else ():
            members = members_of([part], len(codes))
            counts = np.bincount(codes[members & (codes >= 0)], minlength=1)
            if counts.max() > _MOSTLY * counts.sum():
                codes = np.where(members & (codes < 0), np.int32(counts.argmax()), codes)
    if codes.min() < 0:
        names = tuple(dict.fromkeys([*names, _UNKNOWN]))
        codes = np.where(codes < 0, np.int32(names.index(_UNKNOWN)), codes)
    return Kinds(names, codes, kinds.column) if len(names) > 1 else None
