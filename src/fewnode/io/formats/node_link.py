"""Graphs in JSON: networkx, D3, Cytoscape, VOSviewer, graphology and the JSON Graph Format."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.io.formats.document import Document
from fewnode.io.formats.records import parse_json, sheet_of_records
from fewnode.io.source import Source
from fewnode.tables.columns import TEXT, as_text, distinct_names, end_columns

_NODES, _LINKS = ("nodes", "items", "vertices"), ("links", "edges", "relationships")
# Where a format keeps the attributes of a node or a link.
_WRAPPERS = ("data", "attributes", "properties", "metadata")
# The state of Cytoscape's window, and its copies of ids and names.
_SKIPPED = ("selected", "SUID", "shared_name", "shared_interaction", "position")
_LINK_TITLES = {"interaction": "relation"}


def read_node_link(source: Source) -> Document | None:
    """None for JSON that has no nodes beside links, and so may be a table."""
    content = parse_json(source.text(), source.name)
    if (graph := _graph_in({"elements": content} if isinstance(content, list) else content)) is None:
        return None
    nodes, links = (next(graph[key] for key in keys if _is_filled(graph, key)) for keys in (_NODES, _LINKS))
    if isinstance(nodes, dict):
        nodes = [{"id": key} | (node if isinstance(node, dict) else {}) for key, node in nodes.items()]
    nodes = [_unwrapped(node) if isinstance(node, dict) else {"id": node} for node in nodes]
    edges = sheet_of_records(list(map(_link, links)), source.name)
    table = edges.head if links else pa.table(dict.fromkeys(("source", "target"), pa.array([], TEXT)))
    if (ends := end_columns(table.column_names)) is None or not nodes:
        raise InputError(f"{source.name} needs nodes, and links with a 'source' and a 'target'. Add them.")
    listing = sheet_of_records(nodes, source.name)
    columns, ends_by_id = _with_ids(listing.head, [as_text(table[name]) for name in ends])
    others = table.drop_columns(list(ends))
    names = distinct_names([*ends, *(_LINK_TITLES.get(name, name) for name in others.column_names)])
    table = pa.table([*ends_by_id, *others.columns], names)
    return Document(
        replace(listing, head=columns), replace(edges, head=table, directed=_directed(graph, content))
    )


def _is_filled(holder: dict[str, Any], key: str) -> bool:
    return isinstance(holder.get(key), list) or (key == "nodes" and isinstance(holder.get(key), dict))


def _graph_in(content: Any) -> dict[str, Any] | None:
    """The outermost object that has both nodes and links, whatever stands around it."""
    holders = [content] if isinstance(content, dict) else []
    for holder in holders:
        graph = holder | _listed_apart(holder)
        if all(any(_is_filled(graph, key) for key in keys) for keys in (_NODES, _LINKS)):
            return graph
        inner = (
            value[0] if isinstance(value, list) and len(value) == 1 else value for value in holder.values()
        )
        holders += [value for value in inner if isinstance(value, dict)]
    return None


def _listed_apart(holder: dict[str, Any]) -> dict[str, Any]:
    """The nodes and edges of Cytoscape's `elements`, or the edges of networkx's `adjacency`."""
    if isinstance(elements := holder.get("elements"), dict):
        return {"edges": []} | elements
    if isinstance(elements, list):
        parts: dict[str, Any] = {"nodes": [], "edges": []}
        for item in elements:
            parts["edges" if isinstance(item, dict) and "source" in _unwrapped(item) else "nodes"] += [item]
        return parts
    with suppress(KeyError, TypeError, ValueError):
        rows = zip(holder["nodes"], holder["adjacency"], strict=True)
        ends = ((node["id"], dict(link)) for node, links in rows for link in links)
        return {"edges": [{"source": node, "target": link.pop("id")} | link for node, link in ends]}
    return {}


def _link(link: Any) -> Any:
    if isinstance(link, list) and len(link) in (2, 3):
        return dict(zip(("source", "target", "weight"), link, strict=False))
    return _unwrapped(link) if isinstance(link, dict) else link


def _unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    if (wrapper := next((key for key in _WRAPPERS if isinstance(record.get(key), dict)), None)) is None:
        return record
    if wrapper == "data" and ("id" in record["data"] or "source" in record["data"]):
        return {key: value for key, value in record["data"].items() if key not in _SKIPPED}
    return record[wrapper] | {key: value for key, value in record.items() if key != wrapper}


def _with_ids(nodes: pa.Table, ends: list[pa.Array]) -> tuple[pa.Table, list[pa.Array]]:
    """The nodes, beginning with `id`, and the ends as ids. Links may go by id, position (from 0) or name."""
    positions = pa.array(np.arange(len(nodes))).cast(TEXT)
    keys = {
        name: positions if name == "" else pc.coalesce(as_text(nodes[name]), positions)
        for name in ("id", "key", "", "name", "label")
        if name in ("", *nodes.column_names)
    }
    used = max(keys, key=lambda name: sum(pc.is_in(cells, keys[name]).true_count for cells in ends))
    own = "id" if "id" in keys else used
    if own != used:
        ends = [pc.coalesce(keys[own].take(pc.index_in(cells, keys[used])), cells) for cells in ends]
    others = [name for name in nodes.column_names if name != own]
    return pa.table([keys[own], *(nodes[name] for name in others)], ["id", *others]), ends


def _directed(graph: dict[str, Any], content: Any) -> bool:
    holders = [graph, graph.get("options"), content]
    return any(
        isinstance(holder, dict) and (holder.get("directed") is True or holder.get("type") == "directed")
        for holder in holders
    )
