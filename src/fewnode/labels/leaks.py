"""Columns that would hand a method the answer."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.labels.cells import flag_values
from fewnode.labels.spelling import spelling_key
from fewnode.labels.table import LabelTable
from fewnode.tables.columns import Column, as_text, is_list, plain_name, trimmed
from fewnode.tables.graph import Graph

# A column may disagree with a few labels, which may have been corrected, and still be their source.
_LEAST_AGREEMENT = 0.8
_BY_CHANCE = 0.01
# Two columns group the nodes alike by design, not by chance, once they do so on this many rows a value.
_ROWS_A_VALUE = 5
# Among the nodes' names, fewer than this share are those of classes.
_CLASSES_AMONG_NAMES = 0.1
_SAMPLE, _LABELS_SAMPLED = 5_000, 500
# Beside a class column `topic`, these may hold the same classes in another form.
_RECODED = re.compile(r"s?((id|code|name|number|index)s?)?$")
_NO_WORD = re.compile(r"[-\d.]+|true|false|yes|no|y|n")

Tags = frozenset[str]


@dataclass(frozen=True, eq=False)
class _Given:
    """Some labelled rows, the classes of each, and all the classes, as `spelling_key` has them."""

    rows: np.ndarray
    own: list[Tags]
    classes: Tags

    @classmethod
    def of(cls, graph: Graph, tables: Sequence[LabelTable]) -> "_Given":
        keys = {name: spelling_key(name) for table in tables for name in table.classes}
        pairs = [pair for table in tables for pair in table.memberships.items() if pair[1]]
        if len(pairs) > _LABELS_SAMPLED:
            pairs = [pairs[at] for at in np.random.default_rng(0).choice(len(pairs), _LABELS_SAMPLED, False)]
        rows = graph.ids.locate(node for node, _ in pairs)
        own = [frozenset(keys[name] for name in names) for _, names in compress(pairs, rows >= 0)]
        return cls(rows[rows >= 0], own, frozenset(keys.values()))

    def beside(self, column: Column) -> list[tuple[str, Tags]]:
        """The cell and the classes of each row on which the column is filled."""
        cells = trimmed(column.take(self.rows)).to_pylist()
        return [(cell, own) for cell, own in zip(cells, self.own, strict=True) if cell and _tags(cell)]


def hide_labels(graph: Graph, *tables: LabelTable) -> Graph:
    """The graph without the columns that hold the classes, and with the tables' notes."""
    reasons = leaking_columns(graph, *tables)
    notes = [note for table in tables for note in table.notes]
    notes += [f"{name}: left out, {reason}" for name, reason in reasons.items()]
    return replace(graph.without_columns(reasons), notes=(*graph.notes, *notes))


def leaking_columns(graph: Graph, *tables: LabelTable) -> dict[str, str]:
    """Each column that holds the classes, and why it is thought to.

    A column whose type the user has chosen is suspected only if it has the class column's name.
    """
    if not graph.columns.num_columns:
        return {}
    given = _Given.of(graph, tables)

    def holding(sources: list[str]) -> list[str]:
        stems = set(map(_stem, sources))
        named = (name for name in graph.columns.column_names if _stem(name) in stems)
        return [name for name in named if _may_hold_classes(graph.columns[name], given)]

    reasons = dict.fromkeys(
        holding([n for table in tables for n in table.class_columns]), "it holds the classes"
    )
    settled = {*graph.column_types, *reasons}
    names = [name for name in graph.columns.column_names if name not in settled]
    repeating = _repeating(graph, names, given)
    reasons |= dict.fromkeys(repeating, "it repeats the given labels")
    marking = [name for name in names if _marks_a_class(graph.columns[name], name, given)]
    for name in holding(repeating) + _recoded(graph, names, list(reasons)) + marking:
        if name in names:
            reasons.setdefault(name, "it holds the classes in another form")
    return reasons


def _stem(name: str) -> str:
    return _RECODED.sub("", plain_name(name), count=1) or plain_name(name)


@lru_cache(2**14)
def _tags(cell: str) -> Tags:
    """The items of a list, however it is written, or else the one value."""
    inside = re.sub(r"(?s)^[\[{(](.*)[\]})]$", r"\1", cell)
    return frozenset(
        spelling_key(tag.strip(" '\"")) for tag in re.split(r"""[|;,]|['"]\s+['"]""", inside)
    ) - {""}


def _classes_in(cell: str, classes: Tags) -> Tags:
    """The classes that a cell names. In a list of numbers they count only if it has nothing else."""
    if spelling_key(cell) in classes:
        return frozenset([spelling_key(cell)])
    # A class whose name has a comma in it is itself several tags.
    tags = _tags(cell)
    named = classes & tags | {name for name in _compound(classes) if _tags(name) <= tags}
    return named if tags <= classes or not all(map(_NO_WORD.fullmatch, named)) else frozenset()


@lru_cache(8)
def _compound(classes: Tags) -> list[str]:
    return [name for name in classes if len(_tags(name)) > 1]


def _repeating(graph: Graph, names: list[str], given: _Given) -> list[str]:
    """The columns that hold the labelled nodes' own classes.

    Classes called 0 and 1 can equal a column of flags by chance, which a few labels cannot rule out.
    So a lone match counts, and one among several only if it is too unlikely to be chance.
    """
    has_numbers = any(map(_NO_WORD.fullmatch, given.classes))
    comparable = [name for name in names if has_numbers or not _is_numeric(graph.columns[name])]
    matching = {name: same for name in comparable if (same := _agreeing(graph.columns[name], given))}
    if len(matching) < 2:
        return list(matching)
    return [
        name
        for name, same in matching.items()
        if not all(_NO_WORD.fullmatch(tag) for cell in set(same) for tag in _tags(cell))
        or _log_chance(graph.columns[name], same) < np.log(_BY_CHANCE / len(names))
    ]


def _is_numeric(column: Column) -> bool:
    kind = column.type.value_type if is_list(column) else column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _agreeing(column: Column, given: _Given) -> list[str]:
    """The cells that name their node's own classes; none if the column is something else."""
    pairs = given.beside(column)
    found = {cell: _classes_in(cell, given.classes) for cell in {cell for cell, _ in pairs}}
    same = [
        cell
        for cell, own in pairs
        if found[cell] & own and (found[cell] <= own or found[cell] < given.classes)
    ]
    # A column that is nearly always 0 agrees with labels that are nearly always 0.
    varied = len({found[cell] for cell in same}) >= min(2, len(set(given.own)))
    return same if varied and len(same) >= _LEAST_AGREEMENT * len(pairs) else []


def _log_chance(column: Column, cells: list[str]) -> float:
    """Of these cells, had they been drawn at random from the column."""
    counts = trimmed(column).value_counts()
    found = counts.field("counts").take(pc.index_in(pa.array(cells), counts.field("values")))
    return float(np.log(found.to_numpy() / len(column)).sum())


def _may_hold_classes(column: Column, given: _Given) -> bool:
    """For a column with the class column's name: true, unless its cells show that it is something else."""
    pairs = given.beside(column)
    cells = trimmed(_sampled(column)).drop_null().to_pylist()
    if sum(bool(_classes_in(cell, given.classes)) for cell in cells) >= _CLASSES_AMONG_NAMES * len(cells):
        return True
    mentions = [any(_mentions(cell, name) for name in own) for cell, own in pairs]
    if pairs and (np.mean(mentions) >= _LEAST_AGREEMENT or _is_cut_into_classes(pairs)):
        return True
    n_values = len(frozenset().union(*map(_tags, cells)))
    if 2 * n_values > len(cells) + 1:
        return False
    values, classes = [_tags(cell) for cell, _ in pairs], [own for _, own in pairs]
    coarser = len(set(values)) > 1 and _determines(classes, values)
    finer = n_values * _ROWS_A_VALUE <= len(cells) and _determines(values, classes)
    return len(set(classes)) < 2 or coarser or finer


def _is_cut_into_classes(pairs: list[tuple[str, Tags]]) -> bool:
    """Whether the cells are numbers, and each class is one range of them."""
    if not all(re.fullmatch(r"-?\d*\.?\d+(e[-+]?\d+)?", cell) for cell, _ in pairs):
        return False
    ranked = [own for _, own in sorted(pairs, key=lambda pair: float(pair[0]))]
    changes = sum(map(frozenset.__ne__, ranked, ranked[1:]))
    ranges = len(set(ranked))
    return len({cell for cell, _ in pairs}) > 1 and changes + 1 - ranges <= (1 - _LEAST_AGREEMENT) * (
        len(pairs) - ranges
    )


def _determines(causes: list[Tags], effects: list[Tags]) -> bool:
    """Whether rows that share a cause share their effect. True also where no two rows can tell."""
    groups: dict[Tags, Counter[Tags]] = defaultdict(Counter)
    for cause, effect in zip(causes, effects, strict=True):
        groups[cause][effect] += 1
    agreeing = sum(max(group.values()) - 1 for group in groups.values())
    return agreeing >= _LEAST_AGREEMENT * (len(causes) - len(groups))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()))


def _mentions(text: str, name: str) -> bool:
    return f" {_words(name)} " in f" {_words(text)} "


def _marks_a_class(column: Column, name: str, given: _Given) -> bool:
    """Whether it is named after a class, as `is_fraud` or `genre_Drama`, and flags that class's nodes."""
    words = f" {_words(name)} "
    if not (named := [each for each, spaced in _spaced(given.classes) if spaced in words]):
        return False
    if (flags := flag_values(column.take(given.rows))) is None:
        return False
    for each in named:
        members = np.array([each in own for own in given.own])
        both, either = (members & (flags == 1)).sum(), (members | (flags == 1)).sum()
        # A number in a name may as well count the columns, so it takes more labels to show.
        if both >= max(_LEAST_AGREEMENT * either, _ROWS_A_VALUE if _NO_WORD.fullmatch(each) else 1):
            return True
    return False


@lru_cache(8)
def _spaced(classes: Tags) -> list[tuple[str, str]]:
    return [(name, f" {_words(name)} ") for name in classes]


def _recoded(graph: Graph, names: list[str], sources: list[str]) -> list[str]:
    """Those of `names` that rename one of `sources` value for value, and are blank where it is."""
    telling = [
        groups
        for groups in (_groups(_sampled(graph.columns[name])) for name in sources)
        if 2 <= groups.max() + 1 <= (groups >= 0).sum() / _ROWS_A_VALUE
    ]

    def agrees(name: str, n_rows: int) -> bool:
        own = _groups(_sampled(graph.columns[name], n_rows))
        return any(np.array_equal(own, groups[:n_rows]) for groups in telling)

    # The first rows rule out most columns of a wide table cheaply.
    return [name for name in names if telling and agrees(name, 100) and agrees(name, _SAMPLE)]


def _sampled(column: Column, n_rows: int = _SAMPLE) -> Column:
    return column.take(np.arange(0, len(column), 1 + len(column) // _SAMPLE)[:n_rows])


def _groups(column: Column) -> np.ndarray:
    """Values numbered as they first occur, and -1 for a blank."""
    text = pc.replace_substring_regex(pc.utf8_lower(trimmed(as_text(column))), r"^(-?\d+)\.0+$", r"\1")
    return text.dictionary_encode().indices.fill_null(-1).to_numpy()
