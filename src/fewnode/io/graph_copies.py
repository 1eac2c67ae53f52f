"""A copy of the graph with the results on its nodes, for Gephi, Cytoscape or networkx."""

import re
from collections.abc import Iterable
from typing import BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.io.outputs import COLUMNS
from fewnode.tables.columns import TEXT, as_text, distinct_names, text_bytes, trimmed
from fewnode.tables.graph import Graph
from fewnode.tables.numbers import read_numbers

_AT_ONCE = 2**18
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_CLASS = "predicted_label"
_GEXF = "http://www.gexf.net/1.2draft"
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_DRAWN = re.compile(r"viz:(color|position|size)\.(r|g|b|a|hex|x|y|z|value)")

Piece: TypeAlias = str | pa.Array


def write_graphml(graph: Graph, results: pa.Table, file: BinaryIO) -> None:
    ids, columns = _escaped(graph.ids.text), _node_columns(graph, results)
    keys = "".join(
        f'<key id="d{number}" for="node" attr.name="{name}" attr.type="{kind}"/>\n'
        for number, (name, kind) in enumerate(_declared(columns))
    )
    file.write(
        f'{_DECLARATION}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n{keys}'
        '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>\n'
        f'<graph edgedefault="{_direction(graph)}">\n'.encode()
    )
    for start in range(0, graph.n_nodes, _AT_ONCE):
        cells = columns.slice(start, _AT_ONCE).columns
        data = [
            _join(f'<data key="d{number}">', _escaped(cell), "</data>") for number, cell in enumerate(cells)
        ]
        _write(file, '<node id="', ids.slice(start, _AT_ONCE), '">', *data, "</node>\n")
    for _, sources, targets, weights in _edge_blocks(graph, ids):
        weight = _join('<data key="weight">', weights, "</data>")
        _write(file, '<edge source="', sources, '" target="', targets, '">', weight, "</edge>\n")
    file.write(b"</graph>\n</graphml>\n")


def write_gexf(graph: Graph, results: pa.Table, file: BinaryIO) -> None:
    ids, columns = _escaped(graph.ids.text), _node_columns(graph, results)
    drawn = columns.select([name for name in columns.column_names if _DRAWN.fullmatch(name)])
    named = [name for name in columns.column_names if name.casefold() == "label"][:1]
    labels = pc.coalesce(*(_escaped(columns[name]) for name in named), ids)
    columns = columns.drop_columns([*drawn.column_names, *named])
    attributes = "".join(
        f'<attribute id="{number}" title="{name}" type="{kind}"/>\n'
        for number, (name, kind) in enumerate(_declared(columns))
    )
    file.write(
        f'{_DECLARATION}<gexf xmlns="{_GEXF}" xmlns:viz="{_GEXF}/viz" version="1.2">\n'
        f'<graph defaultedgetype="{_direction(graph)}" mode="static">\n'
        f'<attributes class="node">\n{attributes}</attributes>\n<nodes>\n'.encode()
    )
    for start in range(0, graph.n_nodes, _AT_ONCE):
        cells = columns.slice(start, _AT_ONCE).columns
        values = [
            _join(f'<attvalue for="{number}" value="', _escaped(cell), '"/>')
            for number, cell in enumerate(cells)
        ]
        head = _join(
            '<node id="', ids.slice(start, _AT_ONCE), '" label="', labels.slice(start, _AT_ONCE), '">'
        )
        drawing = _drawing(drawn.slice(start, _AT_ONCE))
        _write(file, head, "<attvalues>", *values, "</attvalues>", *drawing, "</node>\n")
    file.write(b"</nodes>\n<edges>\n")
    for numbers, sources, targets, weights in _edge_blocks(graph, ids):
        weight = _join(' weight="', weights, '"')
        _write(file, '<edge id="', numbers, '" source="', sources, '" target="', targets, '"', weight, "/>\n")
    file.write(b"</edges>\n</graph>\n</gexf>\n")


def earlier_results(names: list[str]) -> list[str]:
    """The columns that a copy was given, which are no features when it is read again."""
    added = re.compile(rf"{_CLASS}( \(\d+\))?|confidence|status|p\(.*\)")
    return [name for name in names if added.fullmatch(name)] if _CLASS in names else []


def results_in(copy: Graph) -> pa.Table | None:
    """The predictions that a copy was given, as they were written."""
    if not {"confidence", "status"} <= set(names := copy.columns.column_names):
        return None
    label = copy.columns[_CLASS] if _CLASS in names else pa.nulls(copy.n_nodes, TEXT)
    confidence = read_numbers(copy.columns["confidence"]).values
    table = pa.table([copy.ids.text, label, confidence, copy.columns["status"]], names=COLUMNS)
    return table.filter(pc.or_(trimmed(table["status"]).is_valid(), trimmed(label).is_valid()))


def _node_columns(graph: Graph, results: pa.Table) -> pa.Table:
    """The results, then the graph's own columns. The class is renamed: `label` is a node's name in Gephi."""
    at = pc.index_in(graph.ids.text, value_set=as_text(results.column(0)))
    added = results.remove_column(0).take(at)
    names = [_CLASS if name == "label" else name for name in added.column_names]
    return pa.table(
        [*added.columns, *graph.columns.columns], names=distinct_names([*names, *graph.columns.column_names])
    )


def _declared(columns: pa.Table) -> Iterable[tuple[str, str]]:
    """Each column's name and type. Text that is all numbers is declared so, for Gephi's filters."""
    for name, column in zip(
        _escaped(pa.array(columns.column_names, TEXT)).to_pylist(), columns.columns, strict=True
    ):
        text = as_text(column)
        if name == _CLASS or text.null_count == len(text):
            yield name, "string"
        elif not pa.types.is_floating(column.type) and _all(text, r"^-?(0|[1-9]\d{0,17})$"):
            yield name, "long"
        else:
            yield name, "double" if _all(text, r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$") else "string"


def _all(text: pa.Array, pattern: str) -> bool:
    return not any(pc.match_substring_regex(part, pattern).false_count for part in (text[:100], text))


def _drawing(drawn: pa.Table) -> list[pa.Array]:
    elements: dict[str, list[Piece]] = {}
    for name in drawn.column_names:
        element, attribute = name.split(".")
        elements.setdefault(element, []).extend([f' {attribute}="', _escaped(drawn[name]), '"'])
    return [_join(f"<{element}", *pieces, "/>") for element, pieces in elements.items()]


def _edge_blocks(graph: Graph, ids: pa.Array) -> Iterable[tuple[pa.Array, ...]]:
    edges = graph.edge_list()
    weighted = bool((edges.data != 1).any())
    for start in range(0, edges.nnz, _AT_ONCE):
        sources, targets, weights = (
            part[start : start + _AT_ONCE] for part in (edges.row, edges.col, edges.data)
        )
        numbers = pa.array(np.arange(start, start + len(sources))).cast(TEXT)
        shown = pa.array(weights).cast(TEXT) if weighted else pa.nulls(len(weights), TEXT)
        yield numbers, ids.take(sources), ids.take(targets), shown


def _direction(graph: Graph) -> str:
    return "directed" if graph.directed else "undirected"


def _escaped(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = as_text(column)
    present = np.bincount(text_bytes(text)[0], minlength=256) > 0
    for character, escape in _ESCAPES.items():
        text = pc.replace_substring(text, character, escape) if present[ord(character)] else text
    if present[:32].any() or present[0xEF]:
        # XML has no way to write these.
        text = pc.replace_substring_regex(text, r"[\x00-\x1f\x{fffe}\x{ffff}]", "\ufffd")
    return text


def _join(*pieces: Piece, null_handling: str = "emit_null") -> pa.Array:
    """Row by row; null where any piece is."""
    parts = [pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in (*pieces, "")]
    return pc.binary_join_element_wise(*parts, null_handling=null_handling)


def _write(file: BinaryIO, *pieces: Piece) -> None:
    file.write(text_bytes(_join(*pieces, null_handling="replace"))[0].data)
