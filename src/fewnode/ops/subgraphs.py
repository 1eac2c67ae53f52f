"""Receptive fields, and many induced subgraphs at once as the blocks of one sparse matrix.

A `members` matrix is (subgraphs, n), with an entry where a subgraph holds a node. Its entries, in
storage order, are the nodes of the union: entry p is a copy of node `members.indices[p]`.
"""

from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from fewnode.ops.noise import scramble


def narrowed(
    rows: sp.csr_array, first: np.ndarray | None = None, keys: np.ndarray | None = None
) -> tuple[sp.csr_array, np.ndarray]:
    """Some rows of an operator without their empty columns, and the nodes of the columns that are left.

    Those are the distinct nodes `first`, then the rest in the order of their `keys`, or else of their rows.
    """
    first = rows.indices[:0] if first is None else first
    touched = np.zeros(rows.shape[1], dtype=bool)
    touched[rows.indices] = True
    touched[first] = False
    further = np.flatnonzero(touched)
    nodes = np.concatenate([first, further if keys is None else further[np.argsort(keys[further])]])
    place = np.empty(rows.shape[1], dtype=rows.indices.dtype)
    place[nodes] = np.arange(len(nodes))
    return sp.csr_array((rows.data, place[rows.indices], rows.indptr), (rows.shape[0], len(nodes))), nodes


def one_each(rows: np.ndarray, n: int) -> sp.csr_array:
    """Subgraphs of one node each: the given rows of the identity."""
    return sp.csr_array((np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1)), (len(rows), n))


def owners(members: sp.csr_array) -> np.ndarray:
    """The subgraph that each copy is in."""
    return np.repeat(np.arange(members.shape[0]), np.diff(members.indptr))


def grow(
    seeds: sp.csr_array, adjacency: sp.csr_array, keys: np.ndarray, hops: int, limit: int
) -> sp.csr_array:
    """Add the nodes within `hops` of each subgraph's seeds, up to `limit` nodes a subgraph.

    Nearer nodes go first, and among equals a hash of the nodes' `keys` decides. Seeds always stay.
    """
    members = seeds.sign()
    for _ in range(hops):
        # Counts the rounds for which a node has been a member.
        members = members + (members + members @ adjacency).sign()
        if np.diff(members.indptr).max() > limit:
            members = _trim(members, keys, limit)
    members.sort_indices()
    return members.sign()


def _trim(members: sp.csr_array, keys: np.ndarray, limit: int) -> sp.csr_array:
    owner = owners(members)
    order = np.lexsort((scramble(keys[members.indices], 0), -members.data, owner))
    surplus = order[np.arange(members.nnz) - members.indptr[owner] >= limit]
    members.data[surplus[members.data[surplus] == 1]] = 0
    members.eliminate_zeros()
    return members


def find_copies(members: sp.csr_array, subgraphs: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The copy of each node in the subgraph beside it, or -1. `members` has sorted indices."""
    held = owners(members) * members.shape[1] + members.indices
    wanted = subgraphs * members.shape[1] + nodes
    places = np.searchsorted(held, wanted).clip(max=len(held) - 1)
    return np.where(held[places] == wanted, places, -1)


def induced_union(members: sp.csr_array, adjacency: sp.csr_array) -> sp.csr_array:
    """The block-diagonal adjacency (copies, copies) of the subgraphs."""
    edges = adjacency[members.indices]
    # A table that holds one subgraph's copies at a time is several times faster than a search for each edge.
    copies, targets = np.full(members.shape[1], -1), np.empty(edges.nnz, np.int64)
    for first, end in pairwise(members.indptr):
        nodes, own = members.indices[first:end], slice(edges.indptr[first], edges.indptr[end])
        copies[nodes] = np.arange(first, end)
        targets[own] = copies[edges.indices[own]]
        copies[nodes] = -1
    inside = targets >= 0
    indptr = np.concatenate([[0], inside.cumsum()])[edges.indptr]
    return sp.csr_array((edges.data[inside], targets[inside], indptr), shape=(members.nnz, members.nnz))
