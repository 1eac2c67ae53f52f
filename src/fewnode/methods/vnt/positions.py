"""The structural positions of Graph-Bert (Zhang et al., 2020), which read no attribute."""

import numpy as np
import scipy.sparse as sp

from fewnode.ops.noise import scramble

ROLES, ROUNDS = 128, 2
FURTHEST = 3


def role_numbers(adjacency: sp.csr_array) -> np.ndarray:
    """Weisfeiler-Lehman colours (n,), hashed to below ROLES, so that they mean the same on a grown graph."""
    links = sp.csr_array(
        (np.ones(adjacency.nnz, np.uint64), adjacency.indices, adjacency.indptr), adjacency.shape
    )
    colours = np.zeros(adjacency.shape[0], np.uint64)
    for _ in range(ROUNDS):
        colours = scramble(colours + links @ scramble(colours, 0), 1)
    return (colours % ROLES).astype(np.int64)


def subgraph_hops(adjacency: sp.csr_array, subgraphs: np.ndarray) -> np.ndarray:
    """The steps (n, t), within each subgraph, from its first node to each of its nodes; at most FURTHEST."""
    steps = np.where(subgraphs == subgraphs[:, :1], 0, FURTHEST)
    for step in range(FURTHEST - 1):
        for place in range(subgraphs.shape[1]):
            rows, others = np.nonzero((steps[:, [place]] == step) & (steps == FURTHEST))
            if len(rows):
                linked = adjacency[subgraphs[rows, place], subgraphs[rows, others]] != 0
                steps[rows[linked], others[linked]] = step + 1
    return steps
