"""A generated graph of any size, for tests and for measuring speed."""

import numpy as np
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.ids import NodeIds
from fewnode.datasets.dataset import Dataset
from fewnode.tables.graph import Graph

# generate_graph(**ARXIV_SIZE) stands in for ogbn-arxiv where only its size matters.
ARXIV_SIZE = {"n_nodes": 169_343, "n_edges": 1_166_243, "n_features": 128, "n_classes": 40}
NUMBERS_AT_ONCE = 1 << 21


def generate_graph(
    n_nodes: int,
    n_edges: int,
    n_features: int,
    n_classes: int = 20,
    seed: int = 0,
    *,
    inside: float = 0.7,
    signal: float = 0.12,
) -> Dataset:
    """Equal classes and skewed degrees. A share `inside` of the edges is drawn within a class.

    Features are unit noise plus `signal` times a Gaussian class centre; `n_features=0` gives none.
    Loops and repeats among the `n_edges` draws are dropped, which on a million nodes is one in 1,000.
    """
    if not 2 <= n_classes <= n_nodes:
        raise InputError(f"A graph of {n_nodes} nodes needs 2 to {n_nodes} classes, not {n_classes}.")
    rng = np.random.default_rng(seed)
    # Place p is in class p % n_classes, and earlier places draw more edges; `nodes` hides that order.
    nodes = rng.permutation(n_nodes)
    targets = np.empty(n_nodes, dtype=np.int64)
    targets[nodes] = np.arange(n_nodes) % n_classes
    adjacency = _adjacency(nodes, n_edges, n_classes, inside, rng)
    features = _features(targets, n_features, signal, rng) if n_features else None
    graph = Graph(NodeIds.numbered(n_nodes), adjacency, features=features)
    return Dataset("generated", graph, targets, tuple(map(str, range(n_classes))))


def _adjacency(
    nodes: np.ndarray, n_edges: int, n_classes: int, inside: float, rng: np.random.Generator
) -> sp.csr_array:
    """Each direction of an edge is one 64-bit key, row then column, so a sort in place gives the CSR."""
    n_nodes = len(nodes)
    keys: np.ndarray = np.empty((2, n_edges), dtype=np.int64)
    for start in range(0, n_edges, NUMBERS_AT_ONCE):
        count = min(NUMBERS_AT_ONCE, n_edges - start)
        classes = rng.integers(n_classes, size=(2, count))
        classes[1] = np.where(rng.random(count) < inside, classes[0], classes[1])
        sizes = (n_nodes - classes + n_classes - 1) // n_classes
        # Squaring a uniform number gives degrees with a power-law tail of exponent 3.
        ends = nodes[(rng.random((2, count)) ** 2 * sizes).astype(np.int64) * n_classes + classes]
        keys[:, start : start + count] = np.where(ends[0] == ends[1], -1, ends << 32 | ends[::-1])
    keys = keys.ravel()
    keys.sort()
    kept = keys >= 0
    kept[1:] &= keys[1:] != keys[:-1]
    bounds = np.searchsorted(keys, np.arange(n_nodes + 1) << 32)
    indptr = bounds - np.searchsorted(np.flatnonzero(~kept), bounds)
    index = np.int32 if indptr[-1] < 2**31 else np.int64
    keys &= 0xFFFFFFFF
    keys = keys.astype(index)[kept]
    values = np.ones(len(keys), dtype=np.float32)
    return sp.csr_array((values, keys, indptr.astype(index)), shape=(n_nodes, n_nodes))


def _features(targets: np.ndarray, width: int, signal: float, rng: np.random.Generator) -> np.ndarray:
    centres = signal * rng.standard_normal((targets.max() + 1, width), dtype=np.float32)
    features = rng.standard_normal((len(targets), width), dtype=np.float32)
    step = max(NUMBERS_AT_ONCE // width, 1)
    for start in range(0, len(targets), step):
        features[start : start + step] += centres[targets[start : start + step]]
    return features
