"""Which nodes are there to be labelled."""

import numpy as np
import pyarrow.compute as pc

from fewnode.active.describe import SAMPLE, Describer
from fewnode.labels.table import LabelTable
from fewnode.methods.tasks import is_of_kind
from fewnode.tables.graph import Graph


def scope_of(
    graph: Graph, labelled: np.ndarray, candidates: np.ndarray | None = None, kind: str | None = None
) -> tuple[str | None, np.ndarray]:
    """A kind of node, and the sorted rows of that kind among `candidates`. The kind "all" is every node.

    Unless it is named, the kind is that of the `labelled` rows or, with none, the one likeliest to be meant.
    """
    rows = np.arange(graph.n_nodes) if candidates is None else np.unique(candidates)
    if kind is None and candidates is None and graph.kinds is not None:
        codes = graph.kinds.among(labelled) if len(labelled) else [_main_kind(graph)]
        kind = graph.kinds.names[codes[0]] if len(codes) == 1 else None
    return (None, rows) if kind in (None, "all") else (kind, rows[is_of_kind(graph, kind)[rows]])


def skipped_rows(graph: Graph, table: LabelTable) -> np.ndarray:
    """The rows that a file leaves blank, unless they are most of their kind: it just lists them all."""
    blank = graph.ids.find(table.blank)
    return blank if len(blank) <= len(scope_of(graph, blank)[1]) / 2 else blank[:0]


def _main_kind(graph: Graph) -> int:
    """The kind that is described at the greatest length; of equals, the most linked, then the smallest."""
    kinds, describer = graph.kinds, Describer(graph)
    assert kinds is not None
    ends = np.bincount(kinds.codes, np.diff(graph.undirected.indptr), len(kinds.names))

    def rank(code: int) -> tuple[float, ...]:
        rows = kinds.rows(code)[: SAMPLE // 20]
        cells = (describer.cells(name, rows) for name in describer.columns if name != kinds.column)
        length = sum(pc.sum(pc.utf8_length(each), min_count=0).as_py() for each in cells) / max(len(rows), 1)
        return round(np.log2(1 + length)), ends[code], -kinds.counts[code]

    return max(range(len(kinds.names)), key=rank)
