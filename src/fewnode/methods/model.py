"""A prepared and a fitted method: the one path from ids to rows, through the hooks, and back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from fewnode.core.errors import InputError, some
from fewnode.core.labels import LabelMapping, Labels, Task
from fewnode.core.prediction import Prediction, Review
from fewnode.features.encoder import Encoder
from fewnode.features.text_model import encoding_on
from fewnode.labels.leaks import leaking_columns
from fewnode.labels.merge import as_table
from fewnode.methods.contract import Hooks, Inputs, seeded
from fewnode.methods.decision import decide, has_evidence, with_given
from fewnode.methods.explain import explain
from fewnode.methods.tasks import Nodes, is_of_kind, make_task
from fewnode.ops.device import deterministic, pick_device, with_cpu_in_reserve
from fewnode.tables.graph import Graph

if TYPE_CHECKING:
    import pandas as pd

ROWS_AT_ONCE = 65_536
EVERY_KIND = "all"


@dataclass(frozen=True, eq=False, repr=False)
class Prepared:
    """A method that has seen a graph. Fitting leaves it untouched, so it serves any number of tasks."""

    method: Hooks
    encoder: Encoder
    inputs: Inputs
    encoding: Any
    base_labels: Labels | None = None

    @classmethod
    def build(
        cls,
        method: Hooks,
        graph: Graph,
        base_labels: LabelMapping | Labels | None,
        validation_labels: LabelMapping | Labels | None,
        ways: int | None,
        shots: int | None,
        text_model: str | None,
    ) -> "Prepared":
        device = pick_device(method.device)
        base = _as_labels(graph, base_labels, "base labels")
        if method.abilities.uses_base_labels and base is None:
            raise InputError(
                "This method learns from labels of other classes. "
                "Give them as `base_labels=`, or use a method that needs none, such as auto."
            )
        with encoding_on(method.device):
            encoder, features = Encoder.fit_transform(graph, text_model)
        inputs = Inputs(graph, features, device, ways=ways, shots=shots)
        if method.abilities.uses_base_labels:
            validation = _as_labels(graph, validation_labels, "validation labels")
            inputs = replace(inputs, base_labels=base, validation_labels=validation)
        return cls.encoded(method, encoder, inputs, base, lambda method, inputs: method.encode(inputs))

    @classmethod
    def encoded(
        cls,
        method: Hooks,
        encoder: Encoder,
        inputs: Inputs,
        base_labels: Labels | None,
        encode: Callable[[Hooks, Inputs], Any],
    ) -> "Prepared":
        """With what `encode` gives on the method's device or, if that is a GPU that cannot, on the CPU."""

        def on(device: str) -> Prepared:
            there = method if device == method.device else replace(method, device=device)
            moved = replace(inputs, device=pick_device(device))
            with seeded(method.seed):
                return cls(there, encoder, moved, encode(there, moved), base_labels)

        return with_cpu_in_reserve(on, method.device)

    @property
    def graph(self) -> Graph:
        return self.inputs.graph

    def task(self, labels: LabelMapping, **options: Any) -> Task:
        """The arguments of `fit`, checked and turned into rows."""
        task = make_task(self.graph, labels, self.base_labels, **options)
        self._check_no_leak(labels)
        return task

    def fit(self, labels: LabelMapping, **options: Any) -> "Fitted":
        """Adapt to `{node: class}`. The options are `candidates`, `validation`, `classes` and `shares`.

        `candidates` are unlabelled nodes known to be in one of these classes: None is all, [] is none.
        `validation` labels serve to stop and select, unless the method declares that it trains on them.
        """
        return self.fit_many([self.task(labels, **options)])[0]

    def fit_many(self, tasks: Sequence[Task | LabelMapping]) -> list["Fitted"]:
        """Fit several tasks, in one batch where the method can."""
        checked = [task if isinstance(task, Task) else self.task(task) for task in tasks]
        if not all(task.is_plain for task in checked):
            raise InputError(
                "A method takes one class a node and a label in each class. "
                "For other tasks, call fewnode.fit(prepared, labels)."
            )
        if not self.method.abilities.uses_shares and any(task.shares is not None for task in checked):
            raise InputError("This method cannot use `shares=`. Leave them out, or use auto.")
        return self.fitted(checked, lambda at, shown: at.method.adapt_many(at.encoding, shown))

    def fitted(
        self, tasks: Sequence[Task], adapt: Callable[["Prepared", list[Task]], list[Any]]
    ) -> list["Fitted"]:
        """With what `adapt` gives here or, if this is on a GPU that cannot, on the CPU."""

        def on(device: str) -> list[Fitted]:
            prepared = self if device == self.method.device else self._on_cpu
            with seeded(self.method.seed):
                fits = adapt(prepared, [self.shown(task) for task in tasks])
            return [Fitted(prepared, task, fit) for task, fit in zip(tasks, fits, strict=True)]

        return with_cpu_in_reserve(on, self.method.device)

    @cached_property
    def _on_cpu(self) -> "Prepared":
        """With the same trained weights, where the method can hand them over."""
        state = {name: tensor.cpu() for name, tensor in self.method.state(self.encoding, None).items()}
        method = replace(self.method, device="cpu")
        return self.encoded(
            method,
            self.encoder,
            self.inputs,
            self.base_labels,
            lambda there, inputs: there.restore(inputs, state),
        )

    def shown(self, task: Task) -> Task:
        """The task as the method may see it: without candidates, unless it declares their use."""
        if self.method.abilities.uses_candidates:
            return task
        return replace(task, candidates=np.empty(0, dtype=np.int64))

    def embed(self, nodes: Nodes = None) -> np.ndarray:
        """(nodes, d) embeddings that no label has shaped."""
        return self.embed_rows(self.rows(nodes))

    def rows(self, nodes: Nodes, role: str = "nodes") -> np.ndarray:
        return np.arange(self.graph.n_nodes) if nodes is None else self.graph.ids.rows(nodes, role)

    def in_blocks(self, hook: Callable[..., Tensor | None], fit: Any, rows: np.ndarray) -> np.ndarray | None:
        """Call one of the method's hooks on `rows`, a block at a time; None if the hook gives None."""
        result = None
        for start in range(0, max(len(rows), 1), ROWS_AT_ONCE):
            # Hooks are spared an empty block: row 0 stands in, to learn the result's width.
            block = rows[start : start + ROWS_AT_ONCE] if len(rows) else np.zeros(1, dtype=np.int64)
            with torch.no_grad(), deterministic(self.method.device):
                part = hook(self.encoding, fit, torch.as_tensor(block, device=self.inputs.device))
            if part is None:
                return None
            if result is None:
                result = np.empty((len(rows), part.shape[1]), dtype=np.float32)
            result[start : start + ROWS_AT_ONCE] = part.float().cpu().numpy()
        return result

    def embed_rows(self, rows: np.ndarray, fit: Any = None) -> np.ndarray:
        embeddings = self.in_blocks(self.method.embed, fit, rows)
        if embeddings is None:
            when = " before it is fitted" if fit is None else ""
            raise InputError(f"This method has no embeddings{when}. Use auto or vnt.")
        return embeddings

    def _check_no_leak(self, labels: LabelMapping) -> None:
        used = self.encoder.column_names
        suspects = leaking_columns(self.graph, as_table(labels, keep_spelling=True)) if used else {}
        if leaks := [name for name in used if name in suspects]:
            raise InputError(
                f"The column {some(leaks)} holds the classes, and was prepared as a feature. "
                f"Prepare the graph again, read with `ignore={leaks[0]!r}`."
            )

    def __repr__(self) -> str:
        return f"Prepared({self.method!r}, {self.graph!r})"


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """A prepared method adapted to one task."""

    prepared: Prepared
    task: Task
    fit: Any

    def predict(self, nodes: Nodes = None, *, kind: str | None = None) -> Prediction:
        """One row for each of `nodes`, in their order, or for each node of a `kind`.

        By default that is the kind that the labels lie on; "all" is every node.
        """
        return self.predict_rows(self.rows(nodes, kind))

    def decide(
        self, nodes: Nodes = None, *, kind: str | None = None, other: bool = False, min_confidence: float = 0
    ) -> Prediction:
        """`predict`, leaving unlabelled the nodes of `other` classes and those below `min_confidence`."""
        if other and (self.task.labels.multi_label or not self.prepared.method.abilities.finds_other_classes):
            raise InputError("`other=True` needs one class a node, and a method that can tell, such as auto.")
        prediction = self.predict(nodes, kind=kind)
        return (prediction.with_other() if other else prediction).with_min_confidence(min_confidence)

    def rows(self, nodes: Nodes = None, kind: str | None = None) -> np.ndarray:
        """The rows that `predict` lists."""
        rows = self.prepared.rows(nodes)
        if (kind is None and (nodes is not None or self.task.kind is None)) or kind == EVERY_KIND:
            return rows
        return rows[is_of_kind(self.prepared.graph, kind or self.task.kind)[rows]]

    def predict_rows(self, rows: np.ndarray) -> Prediction:
        prediction = decide(self.prepared.inputs, rows, self.task, self.chances(rows), self.review())
        for known in (*filter(None, (self.prepared.base_labels, self.task.validation)), self.task.labels):
            prediction = with_given(prediction, known)
        return prediction

    def chances(self, rows: np.ndarray) -> np.ndarray:
        """Class probabilities (rows, classes), without the given labels. Zeros are no evidence."""
        prepared, method = self.prepared, self.prepared.method
        chances = prepared.in_blocks(method.score, self.fit, rows)
        assert chances is not None
        chances[
            ~has_evidence(prepared.inputs, self.task.labels.nodes, rows, method.abilities.uses_features)
        ] = 0
        return chances

    def review(self) -> Review:
        return self.prepared.method.review(self.prepared.encoding, self.fit)

    def embed(self, nodes: Nodes = None) -> np.ndarray:
        """(nodes, d) embeddings, as this task has shaped them."""
        return self.prepared.embed_rows(self.prepared.rows(nodes), self.fit)

    def explain(self, nodes: Nodes = None, top: int = 3) -> "pd.DataFrame":
        """For each predicted node, the labelled nodes that weighed most, and how many steps away they are."""
        return explain(self, self.rows(nodes), top).to_frame()

    def __repr__(self) -> str:
        labels = self.task.labels
        return f"Fitted({self.prepared!r}, {len(labels)} labels in {labels.n_classes} classes)"


def _as_labels(graph: Graph, labels: LabelMapping | Labels | None, role: str) -> Labels | None:
    if labels is not None and not isinstance(labels, Labels):
        labels = Labels.from_mapping(graph.ids, labels, role)
    return labels or None
