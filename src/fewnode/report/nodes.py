"""The nodes that the page lists, as the arrays that its script reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp

from fewnode.core.prediction import Prediction, Status
from fewnode.io.write import suggestion_table
from fewnode.methods.explain import describe_steps, explain
from fewnode.methods.model import Fitted
from fewnode.ops.noise import sample_rows
from fewnode.tables.graph import Graph

ABSENT = -1
TOP_CLASSES = 4
MOST_COLUMNS, MOST_CHARACTERS = 8, 8_000_000


@dataclass(frozen=True)
class Answers:
    """The prediction and the given labels, by row of the graph. `status` is ABSENT for any other node."""

    targets: np.ndarray
    confidence: np.ndarray
    status: np.ndarray

    @classmethod
    def of(cls, fitted: Fitted, prediction: Prediction) -> "Answers":
        n = fitted.prepared.graph.n_nodes
        answers = cls(np.full(n, -1), np.zeros(n, np.float32), np.full(n, ABSENT, np.int8))
        for part in (fitted.predict_rows(fitted.task.labels.rows), prediction):
            answers.targets[part.rows] = part.targets
            answers.confidence[part.rows] = part.confidence
            answers.status[part.rows] = part.status
        return answers

    def least_certain(self, count: int) -> np.ndarray:
        rows = np.flatnonzero(np.isin(self.status, (Status.PREDICTED, Status.UNCERTAIN)))
        return rows[np.argsort(self.confidence[rows], kind="stable")[:count]]

    def sample(self, keys: np.ndarray, limit: int, first: np.ndarray) -> np.ndarray:
        """At most `limit` sorted rows: those of `first`, given ones (up to a third), then any at random."""
        rows = np.flatnonzero(self.status != ABSENT)
        given = np.flatnonzero(self.status == Status.GIVEN)
        drawn = (given[sample_rows(keys[given], limit // 3, 0)], rows[sample_rows(keys[rows], limit, 0)])
        wanted = np.concatenate([first[: limit // 3], *drawn])
        return np.sort(wanted[np.sort(np.unique(wanted, return_index=True)[1])][:limit])


def describe_nodes(fitted: Fitted, answers: Answers, rows: np.ndarray) -> dict[str, Any]:
    """One entry for each of `rows` in every list but `columns`."""
    graph = fitted.prepared.graph
    links = graph.undirected[rows]
    probabilities = fitted.predict_rows(rows).probabilities
    return {
        "id": graph.ids.text.take(rows).to_pylist(),
        "label": answers.targets[rows].tolist(),
        "confidence": _thousandths(answers.confidence[rows]).tolist(),
        "status": answers.status[rows].tolist(),
        "links": np.diff(links.indptr).tolist(),
        "chances": _largest(sp.coo_array(_thousandths(probabilities))),
        "neighbours": _largest(_neighbour_classes(links, answers.targets)),
        "columns": _columns(graph, rows),
    }


def describe_reasons(fitted: Fitted, rows: np.ndarray) -> dict[str, Any]:
    """For each of `rows`, places in `ids` of the labelled nodes behind its class, and in `distances`."""
    explanation = explain(fitted, rows)
    used = explanation.sources >= 0
    sources, source_places = np.unique(explanation.sources[used], return_inverse=True)
    steps, step_places = np.unique(explanation.steps[used], return_inverse=True)
    return {
        "basis": explanation.basis,
        "ids": explanation.ids.text.take(sources).to_pylist(),
        "distances": [describe_steps(count) for count in steps],
        "pairs": _pairs_by_row(used.sum(axis=1), source_places, step_places),
    }


def _columns(graph: Graph, rows: np.ndarray) -> list[tuple[str, list[str | None]]]:
    """The start of each node's cells. Ignored columns may be private, and a report is passed on."""
    hidden = [name for name in graph.columns.column_names if graph.column_types.get(name) == "ignore"]
    table = suggestion_table(graph.without_columns(hidden), rows)
    # Names and titles first: the columns that best tell nodes apart in words.
    worded = {
        name: pc.match_substring_regex(table[name].unique(), r"\p{L}") for name in table.column_names[2:-2]
    }
    names = sorted(worded, key=lambda name: -round(4 * worded[name].true_count / len(rows)))[:MOST_COLUMNS]
    length = MOST_CHARACTERS // (len(rows) * max(len(names), 1))
    return [(name, pc.utf8_slice_codeunits(table[name], 0, length).to_pylist()) for name in names]


def _neighbour_classes(links: sp.csr_array, targets: np.ndarray) -> sp.coo_array:
    node, classes = links.tocoo().row, targets[links.indices]
    known = classes >= 0
    shape = (links.shape[0], targets.max() + 1)
    return sp.csr_array((np.ones(known.sum(), np.int64), (node[known], classes[known])), shape=shape).tocoo()


def _largest(matrix: sp.coo_array) -> list[list[int]]:
    """For each row, [column, value, column, value, ...] of its largest values."""
    order = np.lexsort((-matrix.data, matrix.row))
    counts = np.bincount(matrix.row, minlength=matrix.shape[0])
    rank = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    kept = order[rank < TOP_CLASSES]
    return _pairs_by_row(counts.clip(max=TOP_CLASSES), matrix.col[kept], matrix.data[kept])


def _pairs_by_row(counts: np.ndarray, first: np.ndarray, second: np.ndarray) -> list[list[int]]:
    flat, ends = np.stack([first, second], axis=1).ravel().tolist(), 2 * counts.cumsum()
    return [flat[start:end] for start, end in zip((ends - 2 * counts).tolist(), ends.tolist(), strict=True)]


def _thousandths(chances: np.ndarray) -> np.ndarray:
    return np.rint(1000 * chances).astype(np.int16)
