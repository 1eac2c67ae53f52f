"""Pajek networks. Edges use the vertices' numbers; the names are the ids if each vertex has its own."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.limits import check_node_count
from fewnode.io.formats.document import Document, Records
from fewnode.io.source import Source
from fewnode.tables.columns import TEXT
from fewnode.tables.sheet import Sheet

_VERTEX = re.compile(r'\s*\S+(?:\s+(?:"([^"]*)"|(\S+)))?')
_WEIGHT = re.compile(r"(?i)[-+.\d]|inf|nan")


def read_pajek(source: Source, encoding: str | None) -> Document:
    names: list[str | None] = []
    edges, section, row = Records("source", "target"), "", 0
    for number, line in enumerate(re.split(r"\r\n?|\n", source.text(encoding)), 1):
        if not (words := line.split()) or words[0].startswith("%"):
            continue
        try:
            if words[0].startswith("*"):
                section, row = words[0].lower(), 0
                if section == "*vertices" and not names:
                    check_node_count(int(words[1]), source.name)
                    names = [None] * int(words[1])
                elif section not in ("*network", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"):
                    raise InputError(
                        f"{source.name}, line {number}: {words[0]} cannot be read. Keep one network only."
                    )
            elif section == "*vertices":
                named = _VERTEX.match(line)
                names[int(_vertex(words[0], len(names))) - 1] = named and (named[1] or named[2])
            else:
                row += 1
                for first, second, weight in _edges_in(section, words, row):
                    ends = {"source": _vertex(first, len(names)), "target": _vertex(second, len(names))}
                    direction = "undirected" if section.startswith("*edges") else "directed"
                    edges.add(number, ends | {"weight": weight, "direction": direction})
        except InputError:
            raise
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{source.name}, line {number}: expected vertex numbers from 1 to the count after *Vertices, "
                f"but found {line.strip()[:60]!r}. Correct it."
            ) from error
    return _named(source.name, pa.array(names, TEXT), edges.sheet(source.name))


def _edges_in(section: str, words: list[str], row: int) -> list[tuple[str, str, str]]:
    if section == "*matrix":
        return [(str(row), str(column), weight) for column, weight in enumerate(words, 1) if float(weight)]
    if section.endswith("list"):
        return [(words[0], other, "") for other in words[1:]]
    return [(words[0], words[1], words[2] if len(words) > 2 and _WEIGHT.match(words[2]) else "")]


def _vertex(word: str, count: int) -> str:
    if not (word.isascii() and word.isdigit() and 1 <= int(word) <= count):
        raise IndexError(word)
    return word


def _named(name: str, names: pa.Array, edges: Sheet) -> Document:
    numbers = pa.array(np.arange(1, len(names) + 1)).cast(TEXT)
    distinct = not names.null_count and len(names.unique()) == len(names)
    ids = names if distinct else numbers
    nodes = {"id": ids} if distinct or names.null_count == len(names) else {"id": ids, "label": names}
    table = edges.head
    for position in (0, 1):
        rows = pc.subtract(table.column(position).cast(pa.int64()), 1)
        table = table.set_column(position, table.column_names[position], ids.take(rows))
    return Document(Sheet(name, pa.table(nodes)), replace(edges, head=table), numbered=True)
