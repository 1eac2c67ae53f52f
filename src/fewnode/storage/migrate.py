"""A manifest of an earlier format, as the present format would have it."""

from typing import Any

Record = dict[str, Any]


def upgraded(manifest: Record) -> Record:
    for step in _STEPS[manifest["format_version"] - 1 :]:
        manifest = step(manifest)
    return manifest


def _from_first(manifest: Record) -> Record:
    """Format 1 knew one kind of node, one class a node, and the first rules for reading a graph."""
    graph = manifest["graph"] | {"rules": 1, "kinds": None, "relations": None, "spaces": [], "home": None}
    if (task := manifest["task"]) is not None:
        task = task | {"shares": None, "descriptions": None, "complete": task["candidates"] is not None}
    return manifest | {"graph": graph, "task": task}


_STEPS = [_from_first]
