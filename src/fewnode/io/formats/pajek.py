"""Pajek networks. Edges use the vertices' numbers; the names are the ids if each vertex has its own."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import dropwhile

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.limits import check_node_count
from fewnode.io.formats.document import Document, Records, is_directed
from fewnode.io.source import Source
from fewnode.tables.columns import TEXT, distinct_names
from fewnode.tables.sheet import Sheet

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_NUMBER = re.compile(r"(?i)[-+.\d]|(inf|nan)$")
_LINKS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
# A project file lists a value for each vertex under these.
_VALUES = ("*partition", "*vector", "*permutation", "*cluster")
_MISSING = re.compile(r"(9999998|999999998)(\.0*)?")
_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_DRAWING = re.compile(r"[xy]_fact|s_size|phi|r|q|ic|bc|bw|lc|la|lr|lphi|fos|font")


def read_pajek(source: Source) -> Document:
    reader = _Reader(source.name)
    for number, line in enumerate(re.split(r"\r\n?|\n", source.text()), 1):
        words = [quoted or word for quoted, word in _WORD.findall(line)] if '"' in line else line.split()
        if not words or words[0].startswith("%"):
            continue
        try:
            reader.read(number, words)
        except InputError:
            raise
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{source.name}, line {number}: expected vertex numbers from 1 to the count after *Vertices, "
                f"but found {line.strip()[:60]!r}. Correct it."
            ) from error
    reader.end_matrix()
    return reader.document()


class _Reader:
    """In a two-mode network, the first `n_first` vertices are of one kind and the others of a second."""

    def __init__(self, name: str) -> None:
        self.name, self.section, self.title = name, "", ""
        self.n_nodes = self.n_first = 0
        self.columns: dict[str, dict[int, str]] = defaultdict(dict)
        self.edges = Records("source", "target")
        self.relations: dict[str, str] = {}
        self.matrix: list[tuple[int, np.ndarray]] = []

    def read(self, line: int, words: list[str]) -> None:
        if words[0].startswith("*"):
            self._begin(line, words[0].lower(), words[1:])
        elif self.section == "*vertices":
            self._read_vertex(words)
        elif self.section in _VALUES[:2]:
            values = self.columns[self.title]
            values[self._vertex(str(len(values) + 1))] = "" if _MISSING.fullmatch(words[0]) else words[0]
        elif self.section == "*matrix":
            self.matrix.append((line, np.array(words, dtype=float)))
        elif self.section not in _VALUES:
            relation = self.relations.get(words[0][:-1], words[0][:-1]) if words[0].endswith(":") else None
            first, *rest = words[relation is not None :]
            listed = self.section.endswith("list")
            weight = rest[1] if not listed and len(rest) > 1 and _NUMBER.match(rest[1]) else ""
            for second in rest if listed else [rest[0]]:
                ends = self._vertex(first), self._vertex(second)
                self._add(line, *ends, weight, self.section.startswith("*arcs"), relation or self.title)

    def end_matrix(self) -> None:
        """Rows may run over several lines. With two modes, the columns are the vertices of the second."""
        if not self.matrix:
            return
        line, values = self.matrix[0][0], np.concatenate([values for _, values in self.matrix])
        shape = (self.n_first or self.n_nodes, self.n_nodes - self.n_first)
        if len(values) != shape[0] * shape[1]:
            raise InputError(
                f"{self.name}, line {line}: the matrix needs {shape[0]:,} rows of {shape[1]:,} values, "
                f"but has {len(values):,} values in all. Correct it."
            )
        matrix, self.matrix = sp.coo_array(values.reshape(shape)), []
        directed = not self.n_first and is_directed(matrix)
        for row, column, weight in zip(matrix.row, matrix.col, matrix.data, strict=True):
            self._add(line, row, self.n_first + column, str(weight), directed, self.title)

    def document(self) -> Document:
        columns = {
            title: pa.array([cells.get(row) or None for row in range(self.n_nodes)], TEXT)
            for title, cells in self.columns.items()
        }
        if self.n_first:
            columns = {
                "type": pa.array(np.where(np.arange(self.n_nodes) < self.n_first, "mode 1", "mode 2"), TEXT),
                **{"type (2)" if title == "type" else title: cells for title, cells in columns.items()},
            }
        names, ids = columns.pop("", None), pa.array(np.arange(1, self.n_nodes + 1)).cast(TEXT)
        if names is not None and not names.null_count and len(names.unique()) == len(names):
            ids, names = names, None
        cells = [("id", ids), *([] if names is None else [("label", names)]), *columns.items()]
        nodes = pa.table([column for _, column in cells], distinct_names(title for title, _ in cells))
        edges = self.edges.sheet(self.name)
        table = edges.head
        for place in (0, 1):
            table = table.set_column(
                place, table.column_names[place], ids.take(table.column(place).cast(pa.int64()))
            )
        return Document(Sheet(self.name, nodes), replace(edges, head=table), numbered=True)

    def _begin(self, line: int, section: str, words: list[str]) -> None:
        self.end_matrix()
        if section == "*vertices" and self.section in _VALUES:
            return
        if section == "*vertices" and not self.n_nodes:
            self.n_nodes, self.n_first = (
                int(words[0]),
                int(words[1]) if words[1:] and words[1].isdigit() else 0,
            )
            check_node_count(self.n_nodes, self.name)
            if self.n_nodes < 0 or (self.n_first and self.n_first >= self.n_nodes):
                raise ValueError(words)
        elif section not in ("*network", *_LINKS, *_VALUES):
            raise InputError(f"{self.name}, line {line}: {section} cannot be read. Keep one network only.")
        self.section, self.title = section, ""
        if section in _VALUES:
            self.title = distinct_names(
                [*self.columns, re.sub(r"\.(clu|vec)\b.*", "", " ".join(words)) or section[1:]]
            )[-1]
        elif section in _LINKS and words and words[0].startswith(":"):
            self.title = self.relations.setdefault(words[0][1:], " ".join(words[1:]) or words[0][1:])

    def _read_vertex(self, words: list[str]) -> None:
        """A number, a name, coordinates, a shape, and then pairs of an attribute and its value."""
        row, rest = self._vertex(words[0]), words[2:]
        if len(words) > 1:
            self.columns[""][row] = words[1]
        rest = [word for word in dropwhile(_NUMBER.match, rest) if not re.fullmatch(r"\[[-\d,*]*\]", word)]
        rest = rest[len(rest) % 2 or (bool(rest) and rest[0] in _SHAPES) :]
        for key, value in zip(rest[::2], rest[1::2], strict=False):
            if key and not _DRAWING.fullmatch(key):
                self.columns[key][row] = value

    def _vertex(self, word: str) -> int:
        if not (word.isascii() and word.isdigit() and 1 <= int(word) <= self.n_nodes):
            raise IndexError(word)
        return int(word) - 1

    def _add(self, line: int, first: int, second: int, weight: str, directed: bool, relation: str) -> None:
        cells = {"source": str(first), "target": str(second), "weight": weight}
        cells["direction"] = "directed" if directed else "undirected"
        self.edges.add(line, cells | {"relation": relation} if relation else cells)
