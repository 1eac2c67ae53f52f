"""The Graph Modelling Language. networkx refuses files with repeated edges or labels, which are common."""

import html
import re

from fewnode.core.errors import InputError
from fewnode.io.formats.document import Document, Records
from fewnode.io.source import Source

_TOKEN = re.compile(
    r'\s*(?:#[^\r\n]*|(?P<key>[^\s\[\]"]+)\s*(?:(?P<open>\[)|"(?P<text>[^"]*)"|(?<=\s)(?P<word>[^\s\[\]"]+))'
    r"|(?P<close>\])|(?P<other>\S))"
)
_ENTITY = re.compile(r"&#?\w+;")
_MAX_DEPTH = 50
# networkx writes these for an empty list, and before the item of a list that has one.
_LIST_MARKS = ("[]", "()", "_networkx_list_start")


def read_gml(source: Source) -> Document:
    text = source.text().rstrip()
    records = {"node": Records("id"), "edge": Records("source", "target")}
    path: list[str] = []
    cells: dict[str, str | list[str]] = {}
    directed, line, counted, n_graphs = False, 1, 0, 0
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "word" or kind == "text":
            key, value = token["key"], _ENTITY.sub(lambda entity: html.unescape(entity[0]), token[kind])
            if len(path) > 1:
                _put(cells, key if len(path) == 2 else ".".join([*path[2:], key]), value)
            elif key.lower() == "directed":
                directed = value == "1"
        elif kind == "open" and len(path) < _MAX_DEPTH:
            path.append(token["key"].lower())
            n_graphs += path == ["graph"]
            if len(path) == 2:
                cells, line, counted = {}, line + text.count("\n", counted, token.end()), token.end()
        elif kind == "close" and path:
            if (closed := path.pop()) in records and path == ["graph"]:
                records[closed].add(line, cells)
        elif kind is not None:
            line = text.count("\n", 0, token.end()) + 1
            raise InputError(
                f"{source.name}, line {line}: this is not GML. Check the quotes and brackets before it."
            )
    if path or n_graphs != 1:
        fault = "ends before its brackets close" if path else f"holds {n_graphs} graphs, where one is needed"
        raise InputError(f"{source.name} {fault}. Export it again.")
    return Document(records["node"].sheet(source.name), records["edge"].sheet(source.name, directed=directed))


def _put(cells: dict[str, str | list[str]], key: str, value: str) -> None:
    """A repeated key is how GML writes a list."""
    if (before := cells.get(key)) is None:
        cells[key] = [] if value in _LIST_MARKS else value
    elif isinstance(before, list):
        before.append(value)
    else:
        cells[key] = [before, value]
