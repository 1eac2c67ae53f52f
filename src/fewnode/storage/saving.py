"""What a saved model holds. Nodes are named by their ids, so that it serves a graph that has grown."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch

import fewnode
from fewnode.core.errors import InputError
from fewnode.core.ids import NodeIds
from fewnode.core.labels import Labels, Task
from fewnode.methods.contract import Hooks
from fewnode.methods.model import Fitted, Prepared
from fewnode.methods.registry import method_name
from fewnode.storage.folder import check_destination, write_folder
from fewnode.storage.landmarks import pick_landmarks
from fewnode.storage.packing import Arrays, describe_graph, pack_graph


def check_savable(method: Hooks, folder: str | PathLike, has_labels: bool) -> None:
    """Raise before any slow work if its result could not be saved."""
    if not method.abilities.savable:
        raise InputError(
            f"The method {method_name(method)!r} cannot be saved. `fewnode methods` shows those that can."
        )
    check_destination(Path(folder), has_labels)


def save(
    model: Prepared | Fitted,
    folder: str | PathLike,
    *,
    keep_graph: bool = True,
    read_with: Mapping[str, Any] | None = None,
) -> None:
    """Write a prepared or a fitted model to `folder`, replacing only another model.

    Predictions depend on the graph, so the model keeps its ids, its edges and the features in use.
    Without `keep_graph` it does not, and `load` must be given a graph.
    `read_with` records the options that the graph's files were read with.
    """
    if not isinstance(model, Prepared | Fitted):
        raise InputError(f"Only the result of prepare or fit can be saved, not a {type(model).__name__}.")
    prepared, fitted = (model.prepared, model) if isinstance(model, Fitted) else (model, None)
    method, graph = prepared.method, prepared.graph
    check_savable(method, folder, fitted is not None)
    encoder, encoder_arrays = prepared.encoder.state()
    content = {
        "saved_by": f"fewnode {fewnode.__version__}",
        "method": method_name(method),
        "settings": {name: value for name, value in asdict(method).items() if name != "device"},
        "graph": _describe_graph(prepared) | {"read_with": dict(read_with or {})},
        "prepared": _describe_preparation(prepared),
        "task": None if fitted is None else _describe_task(fitted),
        "encoder": encoder,
    }
    state = method.state(prepared.encoding, fitted.fit if fitted and keeps_its_fit(fitted.task) else None)
    # safetensors refuses views and tensors that share memory.
    weights = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in state.items()}
    parts = {
        "encoder": partial(_write_arrays, encoder_arrays),
        "weights": partial(safetensors.torch.save_file, weights),
    }
    if keep_graph:
        parts["graph"] = partial(_write_arrays, pack_graph(graph, prepared.encoder.column_names))
    write_folder(Path(folder), content, parts)


def keeps_its_fit(task: Task) -> bool:
    """Whether one fit of the method answers `task`. Any other is answered afresh when a model is opened."""
    return task.is_plain and task.descriptions is None


def _describe_graph(prepared: Prepared) -> dict[str, Any]:
    graph = prepared.graph
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        **describe_graph(graph),
        "column_types": dict(graph.column_types),
        "landmarks": pick_landmarks(graph, prepared.inputs.features),
    }


def _describe_preparation(prepared: Prepared) -> dict[str, Any]:
    ids, inputs = prepared.graph.ids, prepared.inputs
    return {
        "base_labels": _describe_labels(ids, prepared.base_labels),
        "validation_labels": _describe_labels(ids, inputs.validation_labels),
        "ways": inputs.ways,
        "shots": inputs.shots,
    }


def _describe_task(fitted: Fitted) -> dict[str, Any]:
    prepared, task = fitted.prepared, fitted.task
    ids, candidates = prepared.graph.ids, task.candidates
    if candidates is not None:
        known = [labels.nodes for labels in (task.labels, prepared.base_labels) if labels]
        scope = np.arange(len(ids)) if task.kind is None else fitted.rows()
        # If no node of the kind was left out, later nodes are candidates too.
        if len(candidates) and np.isin(scope, np.concatenate([candidates, *known])).all():
            candidates = None
    return {
        "labels": _describe_labels(ids, task.labels),
        "validation": _describe_labels(ids, task.validation),
        "candidates": None if candidates is None else ids.text.take(candidates).to_pylist(),
        "complete": task.complete,
        "shares": None if task.shares is None else [None if np.isnan(s) else s for s in task.shares.tolist()],
        "descriptions": task.descriptions and [task.descriptions[name] for name in task.labels.classes],
    }


def _describe_labels(ids: NodeIds, labels: Labels | None) -> dict[str, Any] | None:
    if labels is None:
        return None
    try:
        json.dumps(labels.classes)
    except TypeError as error:
        raise InputError(f"A saved model's classes must be text or numbers. {error}.") from None
    # A node has the number of its class, or a list of such numbers.
    numbered = replace(labels, classes=tuple(range(labels.n_classes)))
    return {"classes": labels.classes, "nodes": numbered.to_dict(NodeIds(ids.text))}


def _write_arrays(arrays: Arrays, path: Path) -> None:
    safetensors.numpy.save_file({name: np.asarray(a, order="C") for name, a in arrays.items()}, path)
