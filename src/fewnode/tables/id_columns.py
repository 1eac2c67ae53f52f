"""A column of ids once they are numbered: what the rules for spellings and id spaces look at."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewnode.tables.adjacency import grouped
from fewnode.tables.nouns import Noun
from fewnode.tables.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Coded:
    """Cell i holds `names[codes[i]]`."""

    names: tuple[str, ...]
    codes: np.ndarray

    def groups(self) -> list[tuple[str, np.ndarray]]:
        return [(self.names[self.codes[at[0]]], at) for at in grouped(self.codes)]


@dataclass(frozen=True, eq=False)
class IdColumn:
    """The cells `at` of the column `name`. `all_rows` are the whole column's nodes, renumbered in place.

    `noun` is the kind that the column is named for, and `hint` one that its surroundings suggest.
    In an edge table, `other_end` are the rows across the edges, and `types` the edges' types.
    """

    sheet: Sheet
    name: str
    all_rows: np.ndarray
    noun: Noun = field(default_factory=Noun)
    hint: Noun = field(default_factory=Noun)
    other_end: np.ndarray | None = None
    types: Coded | None = None
    at: np.ndarray | None = None

    @property
    def rows(self) -> np.ndarray:
        return self.all_rows if self.at is None else self.all_rows[self.at]

    @property
    def lists_nodes(self) -> bool:
        return self.other_end is None

    def by_edge_type(self) -> list["IdColumn"]:
        """Parts that are each likely to hold one kind of node."""
        if self.types is None or self.at is not None:
            return [self]
        return [replace(self, at=at) for _, at in self.types.groups()]

    def renumber(self, row_of: np.ndarray) -> None:
        self.all_rows[slice(None) if self.at is None else self.at] = row_of[self.rows]


def members_of(columns: Sequence[IdColumn], n_nodes: int) -> np.ndarray:
    mask = np.zeros(n_nodes, dtype=bool)
    for column in columns:
        mask[column.rows] = True
    return mask
