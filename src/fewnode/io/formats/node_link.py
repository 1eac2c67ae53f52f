"""The node-link JSON of networkx and D3."""

from fewnode.core.errors import InputError
from fewnode.io.formats.document import Document
from fewnode.io.formats.records import parse_json, sheet_of_records
from fewnode.io.source import Source
from fewnode.tables.columns import end_columns
from fewnode.tables.sheet import Sheet


def read_node_link(source: Source, encoding: str | None) -> Document:
    """Nodes without an `id` are known by their position, from 0."""
    content = parse_json(source.text(encoding), source.name)
    nodes, links = content.get("nodes"), content.get("links", content.get("edges"))
    if not isinstance(nodes, list) or not isinstance(links, list):
        raise InputError(f"{source.name} needs a list of 'nodes' and a list of 'links' or 'edges'. Add them.")
    nodes = [{"id": row} | node if isinstance(node, dict) else {"id": node} for row, node in enumerate(nodes)]
    edges = sheet_of_records(links, source.name)
    ends = end_columns(edges.names)
    if ends is None or not nodes:
        raise InputError(f"{source.name} needs nodes, and links with a 'source' and a 'target'. Add them.")
    table = edges.head.select([*ends, *(name for name in edges.names if name not in ends)])
    directed = content.get("directed") is True
    return Document(
        sheet_of_records(nodes, source.name), Sheet(source.name, table, place=edges.place, directed=directed)
    )
