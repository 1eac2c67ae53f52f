"""Small groups of nodes that are far from all the others, by links and by features, and of any class."""

import numpy as np
import scipy.sparse as sp

from fewnode import Graph


def strange_links(size, rng):
    """None, a chain, or links at random."""
    degree = rng.choice([1, 3, 8])
    at_random = sp.random_array((size, size), density=min(degree / size, 1), rng=rng) > 0
    return [sp.csr_array((size, size)), sp.eye_array(size, k=1), at_random, at_random][rng.integers(4)]


def with_strange_rows(features, size, rng):
    """Some nodes' features in other columns: new ones, or the same ones shuffled."""
    rows = features[rng.integers(features.shape[0], size=size)]
    if not sp.issparse(features):
        return np.vstack(
            [features, rows[:, rng.permutation(rows.shape[1])] * rng.choice([-1, 1], rows.shape)]
        )
    if rng.random() < 0.4:
        return sp.vstack([features, rows[:, rng.permutation(rows.shape[1])]], format="csr")
    width = rng.choice([60, 200, 1_000])
    words = rng.random((size, width)) < min(rows.nnz / size / width, 0.3)
    return sp.block_diag([features, words], format="csr")


def with_strangers(graph, targets, rng):
    """(graph, targets) with up to three such groups, each a few percent of the nodes."""
    links, features = graph.undirected, graph.features
    for _ in range(rng.integers(1, 4)):
        size = max(3, int(len(targets) * rng.uniform(0.015, 0.07)))
        links = sp.block_diag([links, strange_links(size, rng)], format="csr")
        features = None if features is None else with_strange_rows(features, size, rng)
        targets = np.append(targets, rng.choice(targets[targets >= 0], size))
    return Graph.from_arrays(links, features), targets
