"""A graph with the true class of its nodes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.labels import LabelMapping, Labels
from fewnode.tables.graph import Graph


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of the published training, validation and test nodes."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Row i is in class `class_names[targets[i]]`, or in none where the target is -1.

    `class_split` is the customary number of base, validation and novel classes, if there is one.
    """

    name: str
    graph: Graph
    targets: np.ndarray
    class_names: tuple[Hashable, ...]
    split: Split | None = None
    class_split: tuple[int, int, int] | None = None

    @classmethod
    def from_labels(cls, graph: Graph, labels: LabelMapping, name: str = "graph") -> "Dataset":
        """Your own graph, with `{node: class}` for the nodes whose class is known.

        Columns that repeat the labels are dropped, as they would give away every query's class.
        """
        from fewnode.labels.leaks import hide_labels
        from fewnode.labels.table import labels_from_mapping

        table = labels_from_mapping(labels, keep_spelling=True)
        graph, known = hide_labels(graph, table), Labels.from_mapping(graph.ids, table.labels)
        targets = np.full(graph.n_nodes, -1)
        targets[known.rows] = known.targets
        return cls(name, graph, targets, known.classes)

    @property
    def n_classes(self) -> int:
        return len(self.class_names)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The rows of each class, rising."""
        order = np.argsort(self.targets, kind="stable")
        return np.split(order, np.searchsorted(self.targets[order], np.arange(self.n_classes)))[1:]

    def labels(self, rows: np.ndarray, classes: tuple[Hashable, ...] = ()) -> Labels:
        """The true labels of `rows`. Their classes are this data set's class numbers."""
        return Labels.from_rows(self.graph.ids, rows, self.targets[rows].tolist(), classes)

    def without_features(self) -> "Dataset":
        kinds = self.graph.kinds and replace(self.graph.kinds, column=None)
        graph = replace(self.graph, columns=pa.table({}), features=None, kinds=kinds)
        return replace(self, name=f"{self.name} (no features)", graph=graph)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the graph and its classes, so that stored results cannot go stale."""
        graph = self.graph
        digest = sha256(repr((graph.directed, graph.columns.column_names)).encode())
        matrices: list[Any] = [self.targets, graph.adjacency, graph.features]
        matrices += [graph.kinds.codes] if graph.kinds else []
        for relation in graph.relations or ():
            matrices += [relation.sources, relation.targets, relation.weights]
        for matrix in matrices:
            parts = (matrix.indptr, matrix.indices, matrix.data) if sp.issparse(matrix) else (matrix,)
            for part in parts:
                digest.update(b"" if part is None else np.ascontiguousarray(part).data)
        for buffer in filter(None, graph.ids.text.buffers()):
            digest.update(buffer)
        if graph.columns.num_columns:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), graph.columns.schema) as writer:
                writer.write_table(graph.columns)
            digest.update(sink.getvalue().to_pybytes() + repr(graph.column_types).encode())
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {self.graph!r}, {self.n_classes} classes)"
