"""A table together with where it came from, so that an error can name the file and the row."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from fewnode.tables.columns import answering_column, named_column


@dataclass(frozen=True, eq=False)
class Sheet:
    """`head` holds the first rows, and `rest` yields the others once: an edge table is never held whole.

    `place` turns the index of a data row into words. `typed` marks cells that a person may have
    padded with spaces. `decimal` is the mark to assume where a number can be read in two ways.
    `directed` and `two_mode` are what the file says of itself outside the table. `kind` is the kind of node
    or edge that the user gave it for.
    """

    name: str
    head: pa.Table
    rest: Iterable[pa.Table] = ()
    place: Callable[[int], str] = lambda index: f"row {index + 1}"
    has_header: bool = True
    typed: bool = False
    decimal: str = "."
    directed: bool | None = None
    notes: tuple[str, ...] = ()
    kind: str = ""
    two_mode: bool = False

    @property
    def names(self) -> list[str]:
        return self.head.column_names

    @property
    def title(self) -> str:
        """`users` for the file data/users.csv.gz, and for the table shop.db#users."""
        return re.split(r"[/\\#]", self.name)[-1].split(".")[0]

    def batches(self) -> Iterator[pa.Table]:
        return chain([self.head], self.rest)

    def read(self) -> pa.Table:
        return pa.concat_tables(self.batches())

    def where(self, index: int) -> str:
        return f"{self.name}, {self.place(int(index))}"

    def has(self, wanted: str) -> bool:
        return answering_column(self.names, wanted) is not None

    def column(self, wanted: str, option: str) -> str:
        return named_column(self.names, wanted, self.name, option)
