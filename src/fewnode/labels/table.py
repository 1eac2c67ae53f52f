"""`{node: class}` with its origin, made from the cells of a file, of a node column or of a dict."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import filterfalse
from typing import Any

import numpy as np

from fewnode.core.errors import InputError, some
from fewnode.core.limits import MAX_CLASSES
from fewnode.labels.cells import (
    Reading,
    Several,
    class_cells,
    flag_values,
    flagged_cells,
    gap_marks,
    split_cells,
)
from fewnode.labels.spelling import merged_spellings, spelling_key, spelt_like, typo_notes
from fewnode.tables.columns import column_of
from fewnode.tables.graph import Graph

Classes = Collection[Hashable] | None


@dataclass(frozen=True, eq=False)
class LabelTable(Mapping[Hashable, Hashable]):
    """`{node: class}`, the names of the columns that the classes came from, and notes for the summary.

    If `multi_label`, every value is a tuple of classes, perhaps an empty one.
    `blank` are the nodes that a file lists without a label.
    """

    labels: dict[Hashable, Any]
    class_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    multi_label: bool = False
    blank: tuple[str, ...] = ()

    @cached_property
    def counts(self) -> Counter[Hashable]:
        """The number of nodes in each class."""
        return Counter(name for names in self.memberships.values() for name in names)

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return tuple(self.counts)

    @property
    def memberships(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """Each node's classes as a tuple, whether or not it may have several."""
        return self.labels if self.multi_label else {node: (name,) for node, name in self.labels.items()}

    def respelt(self, spelling: Mapping[Hashable, Hashable]) -> "LabelTable":
        if not self.multi_label:
            return replace(self, labels={node: spelling[name] for node, name in self.labels.items()})
        new = {names: _ordered(spelling[name] for name in names) for names in set(self.labels.values())}
        return replace(self, labels={node: new[names] for node, names in self.labels.items()})

    def __getitem__(self, node: Hashable) -> Hashable:
        return self.labels[node]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)


def labels_from_column(
    graph: Graph,
    name: str,
    *,
    keep_spelling: bool = False,
    multi_label: bool | None = None,
    classes: Classes = None,
) -> LabelTable:
    """A blank cell is no label."""
    column = graph.column_name(name, "`label_column=`")
    table = labels_from_cells(
        graph.ids.values(np.arange(graph.n_nodes)).tolist(),
        class_cells(graph.columns[column]),
        lambda row: f"Column {column!r}, node {graph.ids.text[row].as_py()!r}",
        Reading(keep_spelling, multi_label, classes, n_nodes=graph.n_nodes),
    )
    notes = (f"{len(table):,} labels from the column {column!r}", *table.notes)
    return replace(table, class_columns=(column,), notes=notes)


def labels_from_mapping(
    labels: Any, *, keep_spelling: bool = False, multi_label: bool | None = None, classes: Classes = None
) -> LabelTable:
    """From a dict, a Series, whose name counts as that of the class column, or a frame of 0/1 columns.

    A list or a set holds a node's classes. A tuple is the name of one class, unless the tuples differ in
    length or their items are classes too.
    """
    if isinstance(labels, LabelTable):
        labels = as_multi_label(labels) if multi_label else labels
        return within_classes(labels, classes, keep_spelling, lambda node: f"Node {node!r}")
    flags = [flag_values(column_of(labels[name])) for name in getattr(labels, "columns", ())]
    if not hasattr(labels, "items") or len(flags) == 1 or any(column is None for column in flags):
        raise InputError(
            "The labels must be a dict or a Series from nodes to classes, as in {'node 1': 'class A'}, "
            "or a data frame with the nodes as its index and a column of 0 and 1 for each class."
        )
    if flags:
        columns, nodes = list(labels.columns), list(labels.index)
        cells = flagged_cells(flags, columns, lambda row: f"Node {nodes[row]!r}")
    else:
        columns, nodes = [getattr(labels, "name", None)], [_plain(node) for node, _ in labels.items()]
        cells, has_lists = _python_cells([_plain(value) for _, value in labels.items()], bool(multi_label))
        multi_label = True if has_lists and multi_label is None else multi_label
    reading = Reading(keep_spelling, multi_label, classes)
    table = labels_from_cells(nodes, cells, lambda index: f"Node {nodes[index]!r}", reading)
    return replace(table, class_columns=tuple(name for name in columns if isinstance(name, str)))


def labels_from_cells(
    nodes: Sequence[Hashable], cells: Sequence[Hashable], where: Callable[[int], str], reading: Reading
) -> LabelTable:
    """Every source of labels ends here. None is no label, and `where` places a cell for a message."""
    counts = Counter(cell for cell in cells if cell is not None)
    gaps, notes = gap_marks(counts, reading)
    filled = [cell for cell in counts if cell not in gaps]
    joins_rows = bool(reading.multi_label) and len(set(nodes)) < len(nodes)
    parts = split_cells(filled, reading, joins_rows, lambda cell: where(cells.index(cell)))
    # An empty list that was saved as text is a blank cell.
    parts = {cell: names for cell, names in parts.items() if names or isinstance(cell, Several)}
    sizes: Counter[Hashable] = Counter()
    for cell, names in parts.items():
        sizes.update(dict.fromkeys(names, counts[cell]))
    spelling, merges = ({}, []) if reading.keep_spelling else merged_spellings(sizes)
    _check_class_count(dict.fromkeys(spelling.get(name, name) for name in sizes), where)
    parts = {cell: _ordered(spelling.get(name, name) for name in names) for cell, names in parts.items()}

    several = next((cell for cell, names in parts.items() if len(names) > 1), None)
    if several is not None and reading.multi_label is False:
        raise InputError(
            f"{where(cells.index(several))}: {some(parts[several])} are several classes, but "
            "`multi_label=False` allows one. Keep one, or leave the option out."
        )
    multi_label = bool(reading.multi_label) or several is not None
    if several is not None and isinstance(several, str):
        notes.append(f"Took {several!r} as several classes (`multi_label=False` makes it the name of one)")
    labels = _by_node(nodes, [parts.get(cell) for cell in cells], where, reading)
    if not multi_label:
        labels = {node: names[0] for node, names in labels.items() if names}
    table = LabelTable(labels, notes=(*notes, *merges), multi_label=multi_label)
    if reading.classes:
        return within_classes(table, reading.classes, reading.keep_spelling, lambda n: where(nodes.index(n)))
    return replace(table, notes=(*table.notes, *typo_notes(table.counts)))


def as_multi_label(table: LabelTable) -> LabelTable:
    return replace(table, labels=table.memberships, multi_label=True)


def within_classes(
    table: LabelTable, classes: Classes, keep_spelling: bool, where: Callable[[Hashable], str]
) -> LabelTable:
    """The table, spelt as the user's list of `classes` is. `where` places a node for a message."""
    if not classes:
        return table
    spelling = spelt_like(table.classes, classes, keep_spelling)
    for name in (name for name in table.classes if spelling[name] not in classes):
        by_key = {spelling_key(listed): listed for listed in classes}
        nearest = get_close_matches(spelling_key(name), by_key, n=1, cutoff=0)[0]
        node = next(node for node, names in table.memberships.items() if name in names)
        raise InputError(
            f"{where(node)}: the label {name!r} is not among `classes=`. The nearest is {by_key[nearest]!r}. "
            "Correct the label, or add its class to the list."
        )
    return table.respelt(spelling)


def _by_node(
    nodes: Sequence[Hashable], rows: Sequence[tuple | None], where: Callable[[int], str], reading: Reading
) -> dict[Hashable, Any]:
    labels: dict[Hashable, tuple] = {}
    for index, (node, names) in enumerate(zip(nodes, rows, strict=True)):
        if names is None or labels.setdefault(node, names) == names:
            continue
        if not reading.multi_label:
            first = next(at for at, other in enumerate(nodes) if other == node and rows[at] is not None)
            raise InputError(
                f"{where(index)}: node {node!r} is labelled {some(names)}, but {some(labels[node])} in "
                f"{where(first)}. Keep one of the two, or set `multi_label=True` if a node can have several "
                "classes."
            )
        labels[node] = _ordered((*labels[node], *names))
    return labels


def _check_class_count(classes: Collection[Hashable], where: Callable[[int], str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{where(0)}: there are {len(classes):,} classes, such as {some(classes, 3)}, and the limit "
            f"is {MAX_CLASSES:,}. Check that this column holds the classes (`class_column=`)."
        )


def _ordered(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    return tuple(sorted(set(names), key=str))


def _plain(value: Any) -> Any:
    """Tensors and NumPy values as Python's own. An array of one number is that number."""
    if not hasattr(value, "tolist"):
        return value
    value = value.tolist()
    return (
        value[0] if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], str) else value
    )


def _python_cells(values: list[Any], multi_label: bool) -> tuple[list[Hashable], bool]:
    """The cells, and whether the values were lists of classes."""
    from pandas import isna

    def is_blank(value: Any) -> bool:
        return isna(value) is True or not str(value).strip()

    values = [None if is_blank(value) else value for value in values]
    given = [value for value in values if value is not None]
    widths = {len(value) if isinstance(value, list) else 0 for value in given}
    if (
        len(widths) == 1
        and (width := widths.pop()) > 1
        and all(f in (0, 1) for flags in given for f in flags)
    ):
        flags = np.array([[-1] * width if value is None else list(map(int, value)) for value in values])
        return flagged_cells(flags.T, range(width), str), False
    tuples = [value for value in given if type(value) is tuple]
    texts = {value for value in given if isinstance(value, str)}
    are_lists = len(set(map(len, tuples))) > 1 or any(str(name) in texts for each in tuples for name in each)
    lists = (list, set, frozenset, tuple) if multi_label or are_lists else (list, set, frozenset)

    def as_cell(value: Any) -> Hashable:
        return Several(filterfalse(is_blank, map(_plain, value))) if type(value) in lists else value

    cells = list(map(as_cell, values))
    try:
        set(cells)
    except TypeError as error:
        raise InputError(f"A class must be text or a number, but the labels hold an {error}.") from error
    return cells, any(isinstance(cell, Several) for cell in cells)
