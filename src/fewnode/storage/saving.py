"""What a saved model holds. Nodes are named by their ids, so that it serves a graph that has grown."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch

import fewnode
from fewnode.core.errors import InputError
from fewnode.methods.contract import Hooks
from fewnode.methods.model import Fitted, Prepared
from fewnode.methods.registry import method_name
from fewnode.storage.encodings import FEWEST_NODES, fingerprint
from fewnode.storage.folder import ENCODING, check_destination, write_folder
from fewnode.storage.landmarks import pick_landmarks
from fewnode.storage.packing import Arrays, describe_graph, pack_graph
from fewnode.storage.records import describe_labels, describe_task, keeps_its_fit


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
    keep_encoding: bool = True,
    read_with: Mapping[str, Any] | None = None,
) -> None:
    """Write a prepared or a fitted model to `folder`, replacing only another model.

    Predictions depend on the graph, so the model keeps its ids, its edges and the features in use.
    Without `keep_graph` it does not, and `load` must be given a graph. With the graph, unless it is
    small or `keep_encoding` is false, goes the result of the method's slow work on it.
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
        "task": None if fitted is None else describe_task(fitted),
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
    if (
        keep_graph
        and keep_encoding
        and graph.n_nodes >= FEWEST_NODES
        and (kept := method.keep(prepared.encoding))
    ):
        content["fingerprint"] = fingerprint(method, prepared.inputs)
        tensors = {name: tensor.cpu().contiguous() for name, tensor in kept.items()}
        parts[ENCODING] = partial(safetensors.torch.save_file, tensors)
    write_folder(Path(folder), content, parts)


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
        "base_labels": describe_labels(ids, prepared.base_labels),
        "validation_labels": describe_labels(ids, inputs.validation_labels),
        "ways": inputs.ways,
        "shots": inputs.shots,
    }


def _write_arrays(arrays: Arrays, path: Path) -> None:
    safetensors.numpy.save_file({name: np.asarray(a, order="C") for name, a in arrays.items()}, path)
