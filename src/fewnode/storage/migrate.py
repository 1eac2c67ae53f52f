"""A manifest of an earlier format, as the present format would have it."""

from typing import Any

Record = dict[str, Any]

# Settings that format 1 lacked, at the values that its methods had built in.
_VNT_OF_FIRST = {"attributes": "components", "position": "diffusion"}
_SETTINGS_OF_FIRST: dict[str, Record] = {
    "gil": {"input_dropout": False, "row_length": 1.0},
    "vnt": _VNT_OF_FIRST,
    "vnt-gppe": _VNT_OF_FIRST,
}


def upgraded(manifest: Record) -> Record:
    for step in _STEPS[manifest["format_version"] - 1 :]:
        manifest = step(manifest)
    return manifest


def _from_first(manifest: Record) -> Record:
    """Format 1 knew one kind of node, one class a node, and the first rules for reading a graph."""
    graph = manifest["graph"] | {"rules": 1, "kinds": None, "relations": None, "spaces": [], "home": None}
    if (task := manifest["task"]) is not None:
        task = task | {"shares": None, "descriptions": None, "complete": task["candidates"] is not None}
    settings = _SETTINGS_OF_FIRST.get(manifest["method"], {}) | manifest["settings"]
    return manifest | {"settings": settings, "graph": graph, "task": task}


_STEPS = [_from_first]
