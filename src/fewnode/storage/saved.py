"""Opening a saved model, on the graph that it was saved with or on one that has grown since."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.numpy
import safetensors.torch

from fewnode.core.errors import InputError, some
from fewnode.core.labels import LabelMapping, Labels, Task
from fewnode.core.progress import announce
from fewnode.features.encoder import Encoder
from fewnode.features.text_model import encoding_on
from fewnode.labels.leaks import hide_labels
from fewnode.labels.merge import add_labels, as_table
from fewnode.labels.table import LabelTable
from fewnode.methods.base import Method
from fewnode.methods.contract import Hooks, Inputs, State
from fewnode.methods.model import Fitted, Nodes, Prepared
from fewnode.methods.registry import make_method
from fewnode.ops.device import pick_device
from fewnode.questions import answer
from fewnode.storage.encodings import fingerprint
from fewnode.storage.folder import ENCODING, checked_file, read_manifest
from fewnode.storage.landmarks import is_familiar
from fewnode.storage.migrate import Record, upgraded
from fewnode.storage.packing import unpack_graph, with_tuples
from fewnode.storage.records import (
    classes_in,
    keeps_its_fit,
    present_labels,
    restored_labels,
    saved_labels,
    task_options,
    with_renamed_nodes,
)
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
    """A model's folder, not yet joined to a graph. Each file is checked when it is read."""

    folder: Path
    manifest: Record
    method: Method

    @classmethod
    def open(cls, folder: str | PathLike, device: str = "auto") -> "SavedModel":
        manifest = upgraded(read_manifest(Path(folder)))
        settings = {name: with_tuples(value) for name, value in manifest["settings"].items()}
        saved = cls(Path(folder), manifest, make_method(manifest["method"], device=device, **settings))
        # Every use needs these two, so damage is reported before a graph is read.
        saved._encoder, saved._state  # noqa: B018
        return saved

    @property
    def read_with(self) -> Record:
        return self.manifest["graph"]["read_with"]

    @property
    def rules(self) -> int:
        return self.manifest["graph"]["rules"]

    @property
    def has_graph(self) -> bool:
        return "graph" in self.manifest["files"]

    def as_read_then(self, graph: Graph) -> Graph:
        """`graph` under the rules that the model was saved with, and with its nodes named as they were."""
        return graph.with_rules(self.rules).named_like(self.manifest["graph"]["landmarks"]["nodes"])

    def own_graph(self) -> Graph:
        if not self.has_graph:
            raise InputError(f"The model {self.folder} was saved without its graph. Give it one.")
        arrays = safetensors.numpy.load_file(self._file("graph"))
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
            for node, name in present_labels(graph, record["validation"]).items()
            if node not in table.labels
        }
        task = prepared.task(table, validation=held, **task_options(graph, record) | options)
        task = replace(task, complete=task.complete or record["complete"])
        same = table.labels == saved_labels(record["labels"]) and held == saved_labels(record["validation"])
        if not (same and keeps_its_fit(task)):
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
        """None if the ids are as they were."""
        then = self.manifest["graph"]
        if tuple(then["spaces"]) == graph.ids.spaces or not (
            then["kinds"] and graph.kinds and self.has_graph
        ):
            return None
        return replace(self, manifest=with_renamed_nodes(self.manifest, self.own_graph(), graph))

    def _inputs(self, graph: Graph, tables: Sequence[LabelTable], same_nodes: bool) -> Inputs:
        """Weights can serve other nodes with the same features. Labels cannot: they need the `same_nodes`."""
        then, record = self.manifest["graph"], self.manifest["prepared"]
        graph = replace(graph, column_types={**then["column_types"], **graph.column_types})
        graph = self._without_classes(graph, tables)
        with encoding_on(self.method.device):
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
        base, held = (
            restored_labels(inputs.graph, record[key]) for key in ("base_labels", "validation_labels")
        )
        if self.method.abilities.uses_base_labels:
            inputs = replace(inputs, base_labels=base, validation_labels=held)

        def encode(method: Hooks, inputs: Inputs) -> Any:
            kept = self._kept(inputs)
            return method.resume(inputs, kept) if kept else method.restore(inputs, self._state_on(inputs))

        return Prepared.encoded(self.method, self._encoder, inputs, base, encode)

    def _kept(self, inputs: Inputs) -> State:
        """The saved encoding, if it is sound and is what `inputs` would give."""
        if (checksum := self.manifest.get("shortcuts", {}).get(ENCODING)) is None:
            return {}
        if self.manifest["fingerprint"] != fingerprint(self.method, inputs):
            reason = "the graph, the device or the software has changed since"
        else:
            try:
                return safetensors.torch.load_file(checked_file(self.folder, ENCODING, checksum))
            except InputError:
                reason = "its copy is missing or damaged"
        announce([f"{self.folder}: the slow work is done again, as {reason}. `save=` keeps the new result"])
        return {}

    def _file(self, part: str) -> Path:
        return checked_file(self.folder, part, self.manifest["files"][part])

    def _restored(self, prepared: Prepared, task: Task) -> Fitted:
        def restore(at: Prepared, shown: list[Task]) -> list[Any]:
            return [at.method.restore_fit(at.encoding, shown[0], self._state_on(at.inputs))]

        return prepared.fitted([task], restore)[0]

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder.from_state(
            self.manifest["encoder"], safetensors.numpy.load_file(self._file("encoder"))
        )

    @cached_property
    def _state(self) -> State:
        weights = safetensors.torch.load_file(self._file("weights"))
        return {name: tensor.clone() for name, tensor in weights.items()}

    def _state_on(self, inputs: Inputs) -> State:
        return {name: tensor.to(inputs.device) for name, tensor in self._state.items()}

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
        saved, present = saved_labels(record), present_labels(graph, record)
        gone = [node for node in saved if node not in present]
        if 2 * len(gone) > len(saved) or classes_in(present) != classes_in(saved):
            raise InputError(
                f"The graph lacks {len(gone):,} of the {len(saved):,} nodes that the model {self.folder} has "
                f"labels for: {some(gone)}. Give the whole graph, old nodes and new, "
                "or fit the model to other labels."
            )
        several = any(isinstance(value, list) for value in saved.values())
        notes = [f"Dropped the labels of nodes that have left the graph: {some(gone)}."] if gone else []
        return replace(as_table(present, keep_spelling=True, multi_label=several), notes=tuple(notes))
