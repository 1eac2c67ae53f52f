"""The nodes that the page can show, as the arrays that its script reads."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp

from fewnode.active.describe import Describer, clipped
from fewnode.methods.explain import explain
from fewnode.methods.model import Fitted
from fewnode.report.outcome import Outcome

TOP_CLASSES = 5
# What the whole page may hold, shared among its nodes.
MOST_CHARACTERS, MOST_LINKS = 16_000_000, 500_000
MOST_COLUMNS, MOST_NEIGHBOURS = 20, 200


def describe_nodes(describer: Describer, outcome: Outcome, rows: np.ndarray) -> dict[str, Any]:
    """An entry for each of the sorted `rows` in every list but `columns`. Neighbours are places in it."""
    links, kinds = describer.graph.undirected[rows], describer.graph.kinds
    counts = outcome.neighbour_classes(links)
    own = outcome.members[rows]
    shown = min(MOST_LINKS // len(rows), MOST_NEIGHBOURS)
    return {
        "id": describer.graph.ids.text.take(rows).to_pylist(),
        "name": describer.names(rows).to_pylist(),
        "kind": kinds and np.array(kinds.names)[kinds.codes[rows]].tolist(),
        "classes": _by_row(np.diff(own.indptr), own.indices),
        "confidence": _thousandths(outcome.confidence[rows]).tolist(),
        "status": outcome.status[rows].tolist(),
        "links": np.diff(links.indptr).tolist(),
        "neighbours": [flat[::2] for flat in _largest(links[:, rows], shown)],
        "neighbourClasses": _largest(counts, counts.shape[1]),
        **_columns(describer, rows),
    }


def describe_chances(fitted: Fitted, rows: np.ndarray) -> dict[str, Any]:
    """For each of `rows`, its likeliest classes and its chance of being in none, in thousandths."""
    prediction = fitted.predict_rows(rows)
    return {
        "chances": _largest(sp.csr_array(_thousandths(prediction.probabilities)), TOP_CLASSES),
        "other": _thousandths(prediction.other_chance).tolist(),
    }


def describe_reasons(fitted: Fitted, rows: np.ndarray) -> dict[str, Any]:
    """For each of `rows`, places in `ids` of the labelled nodes behind its class, and in `distances`."""
    explanation = explain(fitted, rows)
    used = explanation.sources >= 0
    sources, source_places = np.unique(explanation.sources[used], return_inverse=True)
    connections = explanation.connections().dictionary_encode()
    return {
        "basis": explanation.basis,
        "ids": explanation.ids.text.take(sources).to_pylist(),
        "distances": connections.dictionary.to_pylist(),
        "pairs": _by_row(used.sum(axis=1), source_places, connections.indices.to_numpy()),
    }


def _columns(describer: Describer, rows: np.ndarray) -> dict[str, Any]:
    """The cells of the columns, names first. The longest are cut if the page would grow too large."""
    names = list(dict.fromkeys([*describer.name_columns, *describer.columns]))[:MOST_COLUMNS]
    columns = [describer.cells(name, rows) for name in names]
    lengths = np.sort(np.concatenate([[], *(pc.utf8_length(cells).drop_null() for cells in columns)]))
    # The page's size if every cell were cut to each of these lengths.
    sizes = lengths.cumsum() + lengths * np.arange(len(lengths))[::-1]
    cut = None
    if len(lengths) and sizes[-1] > MOST_CHARACTERS:
        whole = int(np.searchsorted(sizes, MOST_CHARACTERS))
        cut = int(MOST_CHARACTERS - lengths[:whole].sum()) // (len(lengths) - whole)
        columns = [clipped(cells, cut) for cells in columns]
    return {
        "columns": [(name, cells.to_pylist()) for name, cells in zip(names, columns, strict=True)],
        "cut": cut,
    }


def _largest(matrix: sp.csr_array, most: int) -> list[list[int]]:
    """For each row, [column, value, column, value, ...] of its `most` largest values."""
    counts = np.diff(matrix.indptr)
    order = np.lexsort((-matrix.data, np.repeat(np.arange(len(counts)), counts)))
    kept = order[np.arange(len(order)) - np.repeat(matrix.indptr[:-1], counts) < most]
    return _by_row(counts.clip(max=most), matrix.indices[kept], matrix.data[kept].astype(np.int64))


def _by_row(counts: np.ndarray, *arrays: np.ndarray) -> list[list[int]]:
    """The arrays' entries in turn, in lists of `counts` entries from each."""
    flat, sizes = np.stack(arrays, axis=1).ravel().tolist(), len(arrays) * counts
    return [flat[end - size : end] for size, end in zip(sizes.tolist(), sizes.cumsum().tolist(), strict=True)]


def _thousandths(chances: np.ndarray) -> np.ndarray:
    return np.rint(1000 * chances).astype(np.int16)
