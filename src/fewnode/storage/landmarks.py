"""A few nodes by which a model tells its own graph, grown or not, from another that has the same ids."""

from typing import Any

import numpy as np

from fewnode.features.blocks import Features
from fewnode.ops.noise import sample_rows
from fewnode.tables.graph import Graph

COUNT = 32
LEAST_SHARE = 0.3

Landmarks = dict[str, list[Any]]


def pick_landmarks(graph: Graph, features: Features) -> Landmarks:
    """Each node's id, the id of a neighbour (its own if it has none), and a signature of its features."""
    rows = sample_rows(graph.ids.keys, COUNT, 0)
    links = graph.undirected[rows]
    linked = np.diff(links.indptr) > 0
    neighbours = rows.copy()
    neighbours[linked] = links.indices[links.indptr[:-1][linked]]
    return {
        "nodes": graph.ids.text.take(rows).to_pylist(),
        "neighbours": graph.ids.text.take(neighbours).to_pylist(),
        "signatures": _signatures(features, rows).tolist(),
    }


def is_familiar(landmarks: Landmarks, graph: Graph, features: Features) -> bool:
    """Whether a fair share of the landmarks are in `graph`, with their neighbour or their features."""
    rows, neighbours = (graph.ids.find(landmarks[key]) for key in ("nodes", "neighbours"))
    signatures = np.array(landmarks["signatures"])
    linked = (neighbours >= 0) & (graph.undirected[rows, neighbours] > 0)
    described = (signatures != 0) & np.isclose(_signatures(features, rows), signatures, rtol=1e-3)
    # A node with neither can only be looked for.
    bare = (signatures == 0) & (rows == neighbours)
    return bool(((rows >= 0) & (linked | described | bare)).mean() >= LEAST_SHARE)


def _signatures(features: Features, rows: np.ndarray) -> np.ndarray:
    sums = (block.matrix[rows] @ np.cos(np.arange(block.matrix.shape[1])) for block in features.blocks)
    return sum(sums, np.zeros(len(rows)))
