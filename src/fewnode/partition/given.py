"""What the user knows of the nodes and their classes. The caller reads it, against an `Excerpt`."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.core.ids import TEXT, plain_value
from fewnode.core.labels import Task
from fewnode.core.progress import announce
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.read import listed_paths
from fewnode.io.source import AnyPath
from fewnode.io.write import is_graph_format
from fewnode.labels.files import read_labels, read_nodes
from fewnode.labels.merge import as_table, with_label_column
from fewnode.labels.table import LabelTable
from fewnode.methods.tasks import Shares, make_task
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.partition.excerpt import cells_of, spellings_in
from fewnode.tables.graph import Graph

# A longer list is sure to name some of the sampled nodes.
LARGEST_LIST, NAMED_BY_A_LIST = 2**24, 5_000


@dataclass(frozen=True, eq=False)
class Given:
    """`labels` are files or a mapping, and `candidates` a file or a list. `reading` is for `as_table`."""

    labels: Any
    label_column: str | None
    class_column: str | None
    reading: dict[str, Any]
    shares: Shares
    candidates: Any
    dialect: Dialect

    def __post_init__(self) -> None:
        for path in self.files:
            # A pipe can be read only once.
            if is_graph_format(path) or (os.path.exists(path) and not os.path.isfile(path)):
                raise NeedsWholeGraph(f"{path} is not a table in a file")

    @property
    def files(self) -> list[AnyPath]:
        return [*self._label_files, *([self.candidates] if is_path(self.candidates) else [])]

    def spellings(self, out: Path) -> pa.Array:
        """Among these are all the nodes that are named, also by a list that `out` would replace."""
        nodes = [node for node, _ in self.labels.items()] if hasattr(self.labels, "items") else []
        columns = [cells_of(path, self.dialect, "labels") for path in self._label_files]
        if out.is_file() and 0 < out.stat().st_size < LARGEST_LIST:
            columns.append([cells[:NAMED_BY_A_LIST] for cells in cells_of(out, AS_SHOWN, "candidates")])
        if is_path(self.candidates):
            columns.append(cells_of(self.candidates, self.dialect, "candidates"))
        else:
            nodes += self.candidates or []
        return spellings_in([pa.array([str(plain_value(node)) for node in nodes], TEXT), *chain(*columns)])

    def read(self, graph: Graph) -> tuple[LabelTable, list[Hashable] | None, Task]:
        """The labels, the candidates and the task."""
        labels, candidates = self.labels, self.candidates
        if files := self._label_files:
            labels = read_labels(
                files, graph, class_column=self.class_column, dialect=self.dialect, **self.reading
            )
        labels = with_label_column(
            as_table(labels if hasattr(labels, "items") else None, **self.reading),
            graph,
            self.label_column,
            **self.reading,
        )
        if graph.named_like(labels).ids is not graph.ids:
            raise NeedsWholeGraph("its labels know the nodes by name, not by id")
        if labels.multi_label:
            raise NeedsWholeGraph("its nodes have several classes")
        if is_path(candidates):
            candidates = read_nodes(candidates, graph, dialect=self.dialect)
        try:
            task = make_task(
                graph, labels, candidates=candidates, classes=self.reading["classes"], shares=self.shares
            )
        except InputError:
            # How the labels were read may be the cause.
            announce(labels.notes)
            raise
        return labels, candidates, task

    @property
    def _label_files(self) -> list[AnyPath]:
        return [] if hasattr(self.labels, "items") else listed_paths(self.labels)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
