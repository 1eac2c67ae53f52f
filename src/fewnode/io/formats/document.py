"""What every graph file is read into."""

from dataclasses import dataclass

import pyarrow as pa

from fewnode.tables.columns import TEXT, distinct_names
from fewnode.tables.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Document:
    """`nodes` begins with the ids, and `edges` with the two ends. `numbered` nodes are known by position."""

    nodes: Sheet
    edges: Sheet
    numbered: bool = False


class Records:
    """Collects the nodes or the edges of a file, column by column, with the line of each."""

    def __init__(self, *keys: str) -> None:
        self.lines: list[int] = []
        self.columns: dict[str, list[str | None]] = {key: [] for key in keys}

    def add(self, line: int, cells: dict[str, str]) -> None:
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
        columns = [
            pa.array(cells + [None] * (len(lines) - len(cells)), TEXT) for cells in self.columns.values()
        ]
        names = distinct_names((titles or {}).get(key, key) for key in self.columns)
        return Sheet(
            name,
            pa.table(columns, names=names),
            place=lambda index: f"line {lines[index]}",
            directed=directed,
        )
