"""Columns that would hand a method the answer."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.labels.table import LabelTable
from fewnode.tables.columns import is_list, plain_name, trimmed
from fewnode.tables.graph import Graph

# A column may disagree with a few labels, which may have been corrected, and still be their source.
_LEAST_AGREEMENT = 0.8
_BY_CHANCE = 0.01
# Two columns group the nodes alike by design, not by chance, once they do so on this many rows a value.
_ROWS_A_VALUE = 5
_SAMPLE = 5_000
# Beside a class column `topic`, these hold the same classes in another form.
_RECODED = ("", "id", "code", "name", "number", "index")


def hide_labels(graph: Graph, *tables: LabelTable) -> Graph:
    """The graph without the columns that hold the classes, and with the tables' notes."""
    named = _named_after(graph, [name for table in tables for name in table.class_columns])
    reasons = dict.fromkeys(named, "it holds the classes")
    labels = {node: name for table in tables for node, name in table.labels.items()}
    repeating = repeating_columns(graph.without_columns(reasons), labels)
    reasons |= dict.fromkeys(repeating, "it repeats the given labels")
    for name in _named_after(graph, repeating) + recoded_columns(graph, list(reasons)):
        if name not in graph.column_types:
            reasons.setdefault(name, "it holds the classes in another form")
    notes = [note for table in tables for note in table.notes]
    notes += [f"{name}: left out, {reason}" for name, reason in reasons.items()]
    return replace(graph.without_columns(reasons), notes=(*graph.notes, *notes))


def _named_after(graph: Graph, class_columns: list[str]) -> list[str]:
    names = {plain_name(name) + ending for name in class_columns for ending in _RECODED}
    return [name for name in graph.columns.column_names if plain_name(name) in names]


def repeating_columns(graph: Graph, labels: Mapping[Hashable, Hashable]) -> list[str]:
    """The columns that hold the labelled nodes' own classes, but for those that the user has typed.

    Classes called 0 and 1 can equal a column of flags by chance, which a few labels cannot rule out.
    So a lone match counts, and one among several only if it is too unlikely to be chance.
    """
    names = _plain_columns(graph)
    if not names or not len(labels):
        return []
    nodes, classes = zip(*labels.items(), strict=True)
    rows = graph.ids.find(nodes)
    texts = [
        str(int(name)) if isinstance(name, float) and name.is_integer() else str(name) for name in classes
    ]
    given = _folded(pa.array(texts).filter(rows >= 0))
    labelled = graph.columns.select(names).take(rows[rows >= 0])
    matching = {name: same for name in names if len(same := _agreeing(labelled[name], given))}
    if len(matching) < 2:
        return list(matching)
    return [
        name
        for name, same in matching.items()
        if pc.match_substring_regex(same, r"^([-\d.]+|true|false|yes|no|y|n)$").false_count
        or _log_chance(graph.columns[name], same) < np.log(_BY_CHANCE / len(names))
    ]


def recoded_columns(graph: Graph, class_columns: Sequence[str]) -> list[str]:
    """The columns that rename one of `class_columns` value for value, and are blank where it is."""
    names = _plain_columns(graph)
    if not (sources := [name for name in names if name in class_columns]):
        return []
    sample = graph.columns.take(np.arange(0, graph.n_nodes, 1 + graph.n_nodes // _SAMPLE))
    telling = [
        groups
        for groups in (_groups(sample[name]) for name in sources)
        if 2 <= groups.max() + 1 <= (groups >= 0).sum() / _ROWS_A_VALUE
    ]

    def agrees(name: str, n_rows: int) -> bool:
        own = _groups(sample[name][:n_rows])
        return any(np.array_equal(own, groups[:n_rows]) for groups in telling)

    # The first rows rule out most columns of a wide table cheaply.
    return [name for name in names if name not in sources and agrees(name, 100) and agrees(name, _SAMPLE)]


def _groups(column: pa.ChunkedArray) -> np.ndarray:
    """Values numbered as they first occur, and -1 for a blank."""
    return _folded(column).dictionary_encode().indices.fill_null(-1).to_numpy()


def _plain_columns(graph: Graph) -> list[str]:
    """Those with at most one value a cell, and which the user has not typed."""

    def is_plain(column: pa.ChunkedArray) -> bool:
        if is_list(column):
            return pc.max(pc.list_value_length(column)).as_py() == 1
        return not pa.types.is_nested(column.type)

    names = graph.columns.column_names
    return [name for name in names if name not in graph.column_types and is_plain(graph.columns[name])]


def _folded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Without case, the point of a whole number, or the brackets and quotes of a list of one."""
    text = pc.utf8_lower(trimmed(column))
    text = pc.replace_substring_regex(text, r"""^\[\s*['"]?(.*?)['"]?\s*\]$""", r"\1")
    return pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")


def _agreeing(column: pa.ChunkedArray, given: pa.Array) -> pa.Array:
    """The classes that the column repeats; none if it is something else."""
    equal = pc.equal(_folded(column), given)
    same = given.filter(equal)
    enough = len(same) >= _LEAST_AGREEMENT * (len(equal) - equal.null_count)
    # A column that is nearly always 0 agrees with labels that are nearly always 0.
    return same if enough and len(same.unique()) >= min(2, len(given.unique())) else same[:0]


def _log_chance(column: pa.ChunkedArray, same: pa.Array) -> float:
    """Of these values, had they been drawn at random from the column."""
    counts = _folded(column).value_counts()
    found = counts.field("counts").take(pc.index_in(same, counts.field("values")))
    return float(np.log(found.to_numpy() / len(column)).sum())
