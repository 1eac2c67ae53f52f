"""What every graph file is read into."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import scipy.sparse as sp

from fewnode.tables.columns import TEXT, distinct_names
from fewnode.tables.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Document:
    """`nodes` begins with the ids, and `edges` with the two ends.

    `numbered` nodes are known by position. Of `nameless` ones, the file does not say where counting starts.
    """

    nodes: Sheet
    edges: Sheet
    numbered: bool = False
    nameless: bool = False


class Records:
    """Collects the nodes or the edges of a file, column by column, with the line of each."""

    def __init__(self, *keys: str) -> None:
        self.lines: list[int] = []
        self.columns: dict[str, list[Any]] = {key: [] for key in keys}

    def add(self, line: int, cells: Mapping[str, str | list[str]]) -> None:
        count = len(self.lines)
        self.lines.append(line)
        for key, value in cells.items():
            column = self.columns.setdefault(key, [])
            if len(column) < count:
                column.extend([None] * (count - len(column)))
            column.append(value or None)

    def sheet(self, name: str, titles: dict[str, str] | None = None, directed: bool | None = None) -> Sheet:
        """`titles` are the names to show for keys."""
        lines = self.lines
        columns = [_column(cells + [None] * (len(lines) - len(cells))) for cells in self.columns.values()]
        names = distinct_names((titles or {}).get(key, key) for key in self.columns)
        return Sheet(
            name,
            pa.table(columns, names=names),
            place=lambda index: f"line {lines[index]}",
            directed=directed,
        )


def _column(cells: list[Any]) -> pa.Array:
    """Text; or if any cell is a list, lists of numbers or of text."""
    with suppress(pa.ArrowTypeError):
        return pa.array(cells, TEXT)
    lists = pa.array([[cell] if isinstance(cell, str) else cell for cell in cells], pa.list_(TEXT))
    with suppress(pa.ArrowInvalid):
        return lists.cast(pa.list_(pa.float64()))
    return lists


def is_directed(matrix: sp.coo_array) -> bool:
    """An undirected graph is written as a symmetric matrix, or as one triangle of it."""
    both_triangles = (matrix.row < matrix.col).any() and (matrix.row > matrix.col).any()
    return bool(both_triangles and (matrix.tocsr() != matrix.T.tocsr()).nnz)


def edges_of_matrix(name: str, matrix: sp.coo_array, ids: pa.Array) -> Sheet:
    sources, targets = ids.take(matrix.row), ids.take(matrix.col)
    return Sheet(
        name,
        pa.table({"source": sources, "target": targets, "weight": matrix.data}),
        place=lambda index: f"entry ({sources[index]}, {targets[index]})",
        directed=is_directed(matrix),
    )
