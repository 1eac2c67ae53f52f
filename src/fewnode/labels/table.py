"""`{node: class}` with its origin, from a node column or from Python."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.labels import LabelMapping
from fewnode.labels.spelling import settle_classes, several_classes
from fewnode.tables.columns import as_text, is_list, trimmed, whole
from fewnode.tables.graph import Graph


@dataclass(frozen=True, eq=False)
class LabelTable(Mapping[Hashable, Hashable]):
    """`{node: class}`, the names of the columns that the classes came from, and notes for the summary."""

    labels: dict[Hashable, Hashable]
    class_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str | None:
        """That of the class column, as a pandas Series has it."""
        return next(iter(self.class_columns), None)

    def __getitem__(self, node: Hashable) -> Hashable:
        return self.labels[node]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)


def labels_from_column(graph: Graph, name: str, *, keep_spelling: bool = False) -> LabelTable:
    """A blank cell is no label."""
    column = graph.column_name(name, "`label_column=`")

    def where(row: int) -> str:
        return f"Column {column!r}, node {graph.ids.text[row].as_py()!r}"

    cells = class_cells(graph.columns[column], where)
    rows = np.flatnonzero(cells.is_valid().to_numpy(zero_copy_only=False))
    classes, notes = settle_classes(
        cells.take(rows).to_pylist(), lambda index: where(rows[index]), keep_spelling
    )
    labels = dict(zip(graph.ids.values(rows).tolist(), classes, strict=True))
    return LabelTable(labels, (column,), (f"{len(labels):,} labels from the column {column!r}", *notes))


def labels_from_mapping(labels: LabelMapping, *, keep_spelling: bool = False) -> LabelTable:
    """From a dict or a pandas Series, whose name counts as that of the class column."""
    from pandas import isna

    if not hasattr(labels, "items") or hasattr(labels, "columns"):
        raise InputError(
            "The labels must be a dict or a Series from nodes to classes, as in {'node 1': 'class A'}."
        )
    pairs = [(node, name) for node, name in labels.items() if isna(name) is not True and str(name).strip()]
    for node, name in pairs:
        if not isinstance(name, Hashable):
            raise several_classes(f"Node {node!r}", name)
    classes, notes = settle_classes(
        [name for _, name in pairs], lambda i: f"Node {pairs[i][0]!r}", keep_spelling
    )
    merged: dict[Hashable, Hashable] = {}
    for (node, _), name in zip(pairs, classes, strict=True):
        if merged.setdefault(node, name) != name:
            raise InputError(f"Node {node!r} has two labels, {merged[node]!r} and {name!r}. Keep one.")
    column = getattr(labels, "name", None)
    return LabelTable(merged, (column,) if isinstance(column, str) else (), tuple(notes))


def class_cells(column: pa.ChunkedArray, where: Callable[[int], str]) -> pa.Array:
    """Untrimmed text, null where blank."""
    cells = whole(column)
    if is_list(cells):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        if lengths.max(initial=0) > 1:
            raise several_classes(
                where(int(np.argmax(lengths > 1))), cells[int(np.argmax(lengths > 1))].as_py()
            )
        cells = cells.flatten().take(pa.array(np.cumsum(lengths) - 1, mask=lengths == 0))
    return pc.if_else(trimmed(cells).is_valid(), as_text(cells), None)
