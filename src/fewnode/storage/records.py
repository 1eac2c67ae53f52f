"""Labels and tasks as a manifest holds them, with nodes named by their ids, and the way back."""

import json
from collections.abc import Hashable
from copy import deepcopy
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from fewnode.core.errors import InputError
from fewnode.core.ids import NodeIds
from fewnode.core.labels import LabelMapping, Labels, Task
from fewnode.methods.model import Fitted
from fewnode.storage.migrate import Record
from fewnode.storage.packing import with_tuples
from fewnode.tables.graph import Graph


def keeps_its_fit(task: Task) -> bool:
    """Whether one fit of the method answers `task`. Any other is answered afresh when a model is opened."""
    return task.is_plain and task.descriptions is None


def describe_task(fitted: Fitted) -> dict[str, Any]:
    prepared, task = fitted.prepared, fitted.task
    ids, candidates = prepared.graph.ids, task.candidates
    if candidates is not None:
        known = [labels.nodes for labels in (task.labels, prepared.base_labels) if labels]
        scope = np.arange(len(ids)) if task.kind is None else fitted.rows()
        # If no node of the kind was left out, later nodes are candidates too.
        if len(candidates) and np.isin(scope, np.concatenate([candidates, *known])).all():
            candidates = None
    return {
        "labels": describe_labels(ids, task.labels),
        "validation": describe_labels(ids, task.validation),
        "candidates": None if candidates is None else ids.text.take(candidates).to_pylist(),
        "complete": task.complete,
        "shares": None if task.shares is None else [None if np.isnan(s) else s for s in task.shares.tolist()],
        "descriptions": task.descriptions and [task.descriptions[name] for name in task.labels.classes],
    }


def describe_labels(ids: NodeIds, labels: Labels | None) -> dict[str, Any] | None:
    if labels is None:
        return None
    try:
        json.dumps(labels.classes)
    except TypeError as error:
        raise InputError(f"A saved model's classes must be text or numbers. {error}.") from None
    # A node has the number of its class, or a list of such numbers.
    numbered = replace(labels, classes=tuple(range(labels.n_classes)))
    return {"classes": labels.classes, "nodes": numbered.to_dict(NodeIds(ids.text))}


def task_options(graph: Graph, record: Record) -> Record:
    classes = with_tuples(record["labels"]["classes"])
    options: Record = {}
    if (nodes := record["candidates"]) is not None:
        options["candidates"] = list(compress(nodes, graph.ids.find(nodes) >= 0))
    if record["descriptions"] is not None:
        options["classes"] = dict(zip(classes, record["descriptions"], strict=True))
    if record["shares"] is not None:
        options["shares"] = {
            name: share for name, share in zip(classes, record["shares"], strict=True) if share
        }
    return options


def classes_in(labels: LabelMapping) -> set[Hashable]:
    return {name for value in labels.values() for name in (value if isinstance(value, list) else [value])}


def saved_labels(record: Record | None) -> dict[Hashable, Any]:
    if record is None:
        return {}
    classes = with_tuples(record["classes"])
    return {
        node: [classes[each] for each in target] if isinstance(target, list) else classes[target]
        for node, target in record["nodes"].items()
    }


def present_labels(graph: Graph, record: Record | None) -> dict[Hashable, Hashable]:
    labels = saved_labels(record)
    return dict(compress(labels.items(), graph.ids.find(labels) >= 0))


def restored_labels(graph: Graph, record: Record | None) -> Labels | None:
    return Labels.from_mapping(graph.ids, present_labels(graph, record)) or None


def with_renamed_nodes(manifest: Record, then: Graph, now: Graph) -> Record:
    """The manifest in the ids of `now`: user `7` becomes `user:7` once there is a movie 7 too."""
    present = dict(zip(_kinds_and_ids(now), now.ids.text.to_pylist(), strict=True))
    pairs = zip(_kinds_and_ids(then), then.ids.text.to_pylist(), strict=True)
    name = {old: present.get(key, old) for key, old in pairs}
    manifest = deepcopy(manifest)
    manifest["graph"]["spaces"] = list(now.ids.spaces)
    task, landmarks = manifest["task"] or {}, manifest["graph"]["landmarks"]
    for holder, key in ((task, "candidates"), (landmarks, "nodes"), (landmarks, "neighbours")):
        if holder.get(key):
            holder[key] = [name[node] for node in holder[key]]
    for labels in (*task.values(), *manifest["prepared"].values()):
        if isinstance(labels, dict) and "nodes" in labels:
            labels["nodes"] = {name[node]: target for node, target in labels["nodes"].items()}
    return manifest


def _kinds_and_ids(graph: Graph) -> list[tuple[str, str]]:
    """Each node's kind, and its id as the user's tables have it."""
    assert graph.kinds is not None
    rows = np.arange(graph.n_nodes)
    bare, kinds = graph.ids.split(rows) or (
        graph.ids.text.to_pylist(),
        np.array(graph.kinds.names)[graph.kinds.codes],
    )
    return list(zip(kinds.tolist(), bare, strict=True))
