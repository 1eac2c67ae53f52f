"""A graph of the labelled kind alone: linked along the chosen paths, and described by its neighbours too."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fewnode.core.graph import Matrix
from fewnode.core.ids import NodeIds
from fewnode.features.blocks import Block, Features
from fewnode.methods.auto.relations.paths import Path
from fewnode.methods.auto.relations.steps import Schema
from fewnode.ops.metapaths import entry_keys, sampled_product
from fewnode.ops.sparse import normalize_rows
from fewnode.tables.graph import Graph

# An edge to a shared node becomes links to at most this many of the others that share it.
MOST_FELLOWS = 16
# The links are about as many as the graph's edges, or on a small graph, at most these.
LINKS_AT_LEAST = 300_000
# The same for the values of a block of neighbours' words.
WORDS_AT_LEAST = 5_000_000
# What all of a node's edges in unused relations count, against one in use.
UNUSED = 1e-3


def project(schema: Schema, paths: list[Path], weights: np.ndarray, seed: int) -> Graph:
    """Each edge of a path's first step adds the path's weight to its node's links.

    Paths that end in one kind meet there, so a film's director is linked to its actors.
    """
    graph, home = schema.graph, schema.home
    used = [(path, np.float32(weight)) for path, weight in zip(paths, weights, strict=True) if weight > 0]
    allowance = max(graph.n_edges, LINKS_AT_LEAST) / max(sum(path.first.matrix.nnz for path, _ in used), 1)
    direct = [path.first.links * weight for path, weight in used if not path.shared]
    shared = []
    for kind in dict.fromkeys(path.last for path, _ in used if path.shared):
        alike = [(path, weight) for path, weight in used if path.shared and path.last is kind]
        ends = _total([shared_nodes(path, _fellows(allowance), seed) * weight for path, weight in alike])
        most = _fellows(allowance * sum(path.first.matrix.nnz for path, _ in alike) / max(ends.nnz, 1))
        keys = entry_keys(ends, home.keys, kind.keys)
        shared.append(sampled_product(ends, sp.csr_array(ends.T), keys, most, seed, loops=False) / 2)
    directed = graph.directed and bool(direct)
    both_ways = _total(shared if directed else shared + direct, len(home))
    adjacency = _total([both_ways, both_ways.T, *(direct if directed else ())], len(home))
    # These weights are tamed already, and the first edition of the rules takes weights as they are.
    return Graph(NodeIds(graph.ids.text.take(home.rows)), adjacency, directed, rules=1)


def shared_nodes(path: Path, most: int, seed: int) -> sp.csr_array:
    """(labelled kind, the path's last kind): how strongly the path leads from each to each."""
    ends = path.first.matrix
    for step in path.steps[1:]:
        keys = entry_keys(ends, path.first.start.keys, step.start.keys)
        ends = sampled_product(ends, step.matrix, keys, most, seed)
    return ends


def favoured_links(schema: Schema, paths: list[Path], weights: np.ndarray) -> sp.csr_array:
    """The graph's edges, (n, n). Those that begin no path in use count only where a node has no others."""
    links, size = normalize_rows(schema.graph.undirected) * np.float32(UNUSED), schema.graph.n_nodes
    parts = []
    for step in dict.fromkeys(path.first for path, weight in zip(paths, weights, strict=True) if weight > 0):
        edges = step.links.tocoo()
        parts.append(
            sp.csr_array((edges.data, (step.start.rows[edges.row], step.end.rows[edges.col])), links.shape)
        )
    favoured = _total(parts, size)
    return links + favoured + favoured.T


def own_features(schema: Schema, features: Features) -> Features:
    rows = schema.home.rows
    blocks = (replace(block, matrix=_used_columns(block.matrix[rows])) for block in features.blocks)
    return Features(len(rows), tuple(block for block in blocks if block.matrix.shape[1]))


def neighbours_features(
    schema: Schema, links: sp.csr_array, features: Features, seed: int
) -> Iterator[Block]:
    """For each block, its mean over a node's neighbours of other kinds: an author has her papers' words."""
    keys, home = schema.graph.ids.keys, schema.home
    links = links[home.rows]
    for block in features.blocks:
        described = np.flatnonzero(Features(features.n_nodes, (block,)).known & ~schema.at_home)
        described = described[np.argsort(keys[described])]
        near = links[:, described].sorted_indices()
        if not near.nnz:
            continue
        values = block.matrix[described]
        if not isinstance(values, np.ndarray):
            most = max(values.nnz, WORDS_AT_LEAST) / (values.nnz / len(described)) / len(home)
            each = sp.eye_array(len(home), dtype=np.float32, format="csr")
            near = sampled_product(each, near, home.keys, max(int(most), 2), seed)
        means = _used_columns(normalize_rows(near) @ values)
        yield Block(f"{block.name} of neighbours", block.kind, means)


def _fellows(allowance: float) -> int:
    return int(np.clip(round(allowance), 1, MOST_FELLOWS))


def _total(matrices: list[sp.csr_array], size: int = 0) -> sp.csr_array:
    """Added in pairs, so that hundreds of them cost little more than one. None give zeros of that `size`."""
    if len(matrices) > 1:
        return _total(matrices[::2]) + _total(matrices[1::2])
    return sp.csr_array(matrices[0] if matrices else (size, size), dtype=np.float32)


def _used_columns(matrix: Matrix) -> Matrix:
    used = matrix.any(axis=0) if isinstance(matrix, np.ndarray) else matrix.sum(axis=0) > 0
    return matrix if used.all() else matrix[:, np.flatnonzero(used)]
