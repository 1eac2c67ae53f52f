"""Opening a saved model, on the graph that it was saved with or on one that has grown since."""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch

from fewnode.core.errors import InputError, some
from fewnode.core.labels import LabelMapping, Labels, Task
from fewnode.features.encoder import Encoder
from fewnode.labels.leaks import hide_labels
from fewnode.labels.merge import add_labels, as_table
from fewnode.labels.table import LabelTable
from fewnode.methods.base import Method
from fewnode.methods.contract import Inputs, State, seeded
from fewnode.methods.model import Fitted, Nodes, Prepared
from fewnode.methods.registry import make_method
from fewnode.ops.device import pick_device
from fewnode.questions import answer
from fewnode.storage.folder import read_folder
from fewnode.storage.landmarks import is_familiar
from fewnode.storage.migrate import Record, upgraded
from fewnode.storage.packing import unpack_graph, with_tuples
from fewnode.storage.saving import keeps_its_fit
from fewnode.tables.graph import Graph


def load(
    folder: str | PathLike,
    graph: Graph | None = None,
    *,
    labels: LabelMapping | None = None,
    candidates: Nodes = None,
    device: str = "auto",
) -> Prepared | Fitted:
    """Open a model, with the graph that it was saved with or with a grown `graph`.

    Column encoders and trained weights stay as they were saved. `labels` are added to the model's
    own, and the task is then fitted again. The result is a `Fitted` if there are labels of either kind.
    """
    saved = SavedModel.open(folder, device)
    graph = saved.own_graph() if graph is None else saved.as_read_then(graph)
    if saved.manifest["task"] is None and labels is None:
        return saved.prepared(graph)
    return saved.fitted(graph, as_table(labels), candidates=candidates)


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model's folder, checked and not yet joined to a graph."""

    folder: Path
    manifest: Record
    files: dict[str, Path]
    method: Method

    @classmethod
    def open(cls, folder: str | PathLike, device: str = "auto") -> "SavedModel":
        manifest, files = read_folder(Path(folder))
        manifest = upgraded(manifest)
        settings = {name: with_tuples(value) for name, value in manifest["settings"].items()}
        return cls(Path(folder), manifest, files, make_method(manifest["method"], device=device, **settings))

    @property
    def read_with(self) -> Record:
        return self.manifest["graph"]["read_with"]

    @property
    def rules(self) -> int:
        return self.manifest["graph"]["rules"]

    def as_read_then(self, graph: Graph) -> Graph:
        """`graph` under the rules that the model was saved with, and with its nodes named as they were."""
        return graph.with_rules(self.rules).named_like(self.manifest["graph"]["landmarks"]["nodes"])

    def own_graph(self) -> Graph:
        if "graph" not in self.files:
            raise InputError(f"The model {self.folder} was saved without its graph. Pass a graph to load.")
        arrays = safetensors.numpy.load_file(self.files["graph"])
        return unpack_graph(arrays, self.manifest["graph"])

    def prepared(
        self, graph: Graph, tables: Sequence[LabelTable] = (), base_labels: LabelMapping | None = None
    ) -> Prepared:
        """The model on `graph`, ready for any task.

        `tables` are the labels that it is about to see. `base_labels` replace the saved ones in the
        output; nothing is learned from them.
        """
        if (renamed := self._with_ids_of(graph)) is not None:
            return renamed.prepared(graph, tables, base_labels)
        prepared = self._prepared(self._inputs(graph, tables, same_nodes=False))
        if not base_labels:
            return prepared
        return replace(prepared, base_labels=Labels.from_mapping(graph.ids, base_labels, "base labels"))

    def fitted(self, graph: Graph, more: LabelTable, keep_spelling: bool = False, **options: Any) -> Fitted:
        """The model on `graph`, with its own labels and `more`. `options` replace the saved task's."""
        if (renamed := self._with_ids_of(graph)) is not None:
            return renamed.fitted(graph, more, keep_spelling, **options)
        record = self.manifest["task"]
        options = {name: value for name, value in options.items() if value is not None}
        if record is None:
            if not more.labels and "classes" not in options:
                raise InputError(f"The model {self.folder} is prepared but has no labels. Give `labels=`.")
            prepared = self.prepared(graph, [more])
            return answer(prepared, prepared.task(more, **options))
        own = self._own_labels(graph, record["labels"])
        table = add_labels(own, more, keep_spelling, f"the model {self.folder}")
        prepared = self._prepared(self._inputs(graph, [table], same_nodes=True))
        held = {
            node: name
            for node, name in _present(graph, record["validation"]).items()
            if node not in table.labels
        }
        task = prepared.task(table, validation=held, **_task_options(graph, record) | options)
        task = replace(task, complete=task.complete or record["complete"])
        same = table.labels == _named(record["labels"]) and held == _named(record["validation"])
        if not (same and keeps_its_fit(task) and record["descriptions"] is None):
            return answer(prepared, task)
        # The saved weights number the classes as they were numbered then.
        classes = with_tuples(record["labels"]["classes"])
        labels, validation = (
            Labels.from_mapping(graph.ids, each, classes=classes) for each in (table.labels, held)
        )
        shares = None if task.shares is None else task.shares[list(map(task.labels.classes.index, classes))]
        return self._restored(
            prepared, replace(task, labels=labels, validation=validation or None, shares=shares)
        )

    def _with_ids_of(self, graph: Graph) -> "SavedModel | None":
        """User `7` becomes `user:7` once there is a movie 7 too. None if the ids are as they were."""
        then, spaces = self.manifest["graph"], list(graph.ids.spaces)
        if list(then["spaces"]) == spaces or not (then["kinds"] and graph.kinds and "graph" in self.files):
            return None
        now = dict(zip(_kinds_and_ids(graph), graph.ids.text.to_pylist(), strict=True))
        own = self.own_graph()
        name = {
            old: now.get(key, old)
            for key, old in zip(_kinds_and_ids(own), own.ids.text.to_pylist(), strict=True)
        }
        manifest = deepcopy(self.manifest)
        manifest["graph"]["spaces"] = spaces
        task, landmarks = manifest["task"] or {}, manifest["graph"]["landmarks"]
        for holder, key in ((task, "candidates"), (landmarks, "nodes"), (landmarks, "neighbours")):
            if holder.get(key):
                holder[key] = [name[node] for node in holder[key]]
        for labels in (*task.values(), *manifest["prepared"].values()):
            if isinstance(labels, dict) and "nodes" in labels:
                labels["nodes"] = {name[node]: target for node, target in labels["nodes"].items()}
        return replace(self, manifest=manifest)

    def _inputs(self, graph: Graph, tables: Sequence[LabelTable], same_nodes: bool) -> Inputs:
        """Weights can serve other nodes with the same features. Labels cannot: they need the `same_nodes`."""
        then, record = self.manifest["graph"], self.manifest["prepared"]
        graph = replace(graph, column_types={**then["column_types"], **graph.column_types})
        graph = self._without_classes(graph, tables)
        features = self._encoder.transform(graph)
        size = f"{then['nodes']:,} nodes and {then['edges']:,} {'directed ' * then['directed']}edges"
        note = f"{self.folder}: a model of {self.manifest['method']}, saved with {size}"
        if not is_familiar(then["landmarks"], graph, features):
            if same_nodes or record["base_labels"] or not features.blocks:
                raise InputError(
                    f"The model {self.folder} belongs to another graph, of {size}: its nodes, such as "
                    f"{some(then['landmarks']['nodes'], 3)}, are not here, or have other links and features. "
                    "Give that graph, grown or not, or make a model of this one."
                )
            note += ", which is another graph than this"
        graph = replace(graph, notes=(note, *graph.notes))
        return Inputs(
            graph, features, pick_device(self.method.device), ways=record["ways"], shots=record["shots"]
        )

    def _prepared(self, inputs: Inputs) -> Prepared:
        record = self.manifest["prepared"]
        base, held = (_labels(inputs.graph, record[key]) for key in ("base_labels", "validation_labels"))
        if self.method.abilities.uses_base_labels:
            inputs = replace(inputs, base_labels=base, validation_labels=held)
        with seeded(self.method.seed):
            return Prepared(
                self.method, self._encoder, inputs, self.method.restore(inputs, self._state), base
            )

    def _restored(self, prepared: Prepared, task: Task) -> Fitted:
        shown = prepared.shown(task)
        with seeded(self.method.seed):
            return Fitted(prepared, task, self.method.restore_fit(prepared.encoding, shown, self._state))

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder.from_state(
            self.manifest["encoder"], safetensors.numpy.load_file(self.files["encoder"])
        )

    @cached_property
    def _state(self) -> State:
        device = pick_device(self.method.device)
        weights = safetensors.torch.load_file(self.files["weights"])
        return {name: tensor.to(device, copy=True) for name, tensor in weights.items()}

    def _without_classes(self, graph: Graph, tables: Sequence[LabelTable]) -> Graph:
        hidden = hide_labels(graph, *tables)
        dropped = set(graph.columns.column_names) - set(hidden.columns.column_names)
        if leaking := [name for name in self._encoder.column_names if name in dropped]:
            raise InputError(
                f"The model {self.folder} uses the column {leaking[0]!r} as a feature, but it holds the "
                f"classes. Make the model again with `ignore={leaking[0]!r}`."
            )
        return hidden

    def _own_labels(self, graph: Graph, record: Record) -> LabelTable:
        """The saved labels. A few of their nodes may have left the graph, but no whole class."""
        saved, present = _named(record), _present(graph, record)
        gone = [node for node in saved if node not in present]
        if 2 * len(gone) > len(saved) or _classes_in(present) != _classes_in(saved):
            raise InputError(
                f"The graph lacks {len(gone):,} of the {len(saved):,} nodes that the model {self.folder} has "
                f"labels for: {some(gone)}. Give the whole graph, old nodes and new, "
                "or fit the model to other labels."
            )
        several = any(isinstance(value, list) for value in saved.values())
        notes = [f"Dropped the labels of nodes that have left the graph: {some(gone)}."] if gone else []
        return replace(as_table(present, keep_spelling=True, multi_label=several), notes=tuple(notes))


def _kinds_and_ids(graph: Graph) -> list[tuple[str, str]]:
    """Each node's kind, and its id as the user's tables have it."""
    assert graph.kinds is not None
    rows = np.arange(graph.n_nodes)
    bare, kinds = graph.ids.split(rows) or (
        graph.ids.text.to_pylist(),
        np.array(graph.kinds.names)[graph.kinds.codes],
    )
    return list(zip(kinds.tolist(), bare, strict=True))


def _task_options(graph: Graph, record: Record) -> Record:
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


def _classes_in(labels: LabelMapping) -> set[Hashable]:
    return {name for value in labels.values() for name in (value if isinstance(value, list) else [value])}


def _named(record: Record | None) -> dict[Hashable, Any]:
    if record is None:
        return {}
    classes = with_tuples(record["classes"])
    return {
        node: [classes[each] for each in target] if isinstance(target, list) else classes[target]
        for node, target in record["nodes"].items()
    }


def _present(graph: Graph, record: Record | None) -> dict[Hashable, Hashable]:
    labels = _named(record)
    return dict(compress(labels.items(), graph.ids.find(labels) >= 0))


def _labels(graph: Graph, record: Record | None) -> Labels | None:
    return Labels.from_mapping(graph.ids, _present(graph, record)) or None
