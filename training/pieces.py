"""Altered pieces of the suite's graphs, to train on."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from generators import joined

from fewnode import Graph
from fewnode.ops.sparse import normalize_rows

# How often each piece of a data set is drawn. A kind that is listed twice is cut twice.
KINDS = [
    ("plain", 2.5),
    ("plain", 2.5),
    ("skewed", 1.0),
    ("skewed", 1.0),
    ("no features", 1.0),
    ("few edges", 0.6),
    ("rewired", 0.8),
    ("weak features", 0.6),
    ("no edges", 0.3),
    ("table", 0.5),
    ("two modes", 0.2),
    ("strangers", 0.4),
]


def region(adjacency, size, preference, rng):
    """Rows of a well-connected piece: nodes are drawn by their PageRank from forty random ones."""
    walk = normalize_rows(adjacency).T
    rank = seeds = np.bincount(rng.choice(len(preference), 40), minlength=len(preference))
    for _ in range(6):
        rank = 0.85 * (walk @ rank) + 0.15 * seeds
    priority = 1.5 * np.log((rank + 0.02 * rank.mean()) * preference) + rng.gumbel(size=len(rank))
    return np.sort(np.argsort(-priority)[:size])


def table(targets, rng):
    """Categories and numbers, of which about a third say something of the class."""
    size, columns = len(targets), {}
    for number in range(rng.integers(2, 7)):
        signal = rng.uniform(0.3, 1) * (rng.random() < 0.35)
        if rng.random() < 0.5:
            values = rng.normal(size=size) + 1.5 * signal * rng.normal(size=targets.max() + 2)[targets]
        else:
            kinds = rng.integers(2, 25)
            typical = rng.integers(kinds, size=targets.max() + 2)[targets]
            values = np.where(rng.random(size) < 0.8 * signal, typical, rng.integers(kinds, size=size))
            values = np.char.add("kind ", values.astype(str))
        columns[f"column {number}"] = values
    return pa.table(columns)


def altered(data, kind, rng):
    """(graph, targets) of at most a few thousand nodes, cut from a data set and changed as `kind` says."""
    total, preference = data.graph.n_nodes, np.ones(data.graph.n_nodes)
    size = min(int(rng.integers(800, 2_000)), int(0.9 * total))
    if kind == "plain":
        size = total if total < 3_400 else 2_600
    if kind == "skewed":
        size = min(2_000, int(0.6 * total))
        preference = np.exp(1.5 * rng.normal(size=data.n_classes + 1))[data.targets]
    rows = region(data.graph.undirected, size, preference, rng)
    features, targets = data.graph.features[rows], data.targets[rows]
    sources, ends = sp.triu(data.graph.undirected[rows][:, rows]).nonzero()
    chance = rng.random(len(sources))

    if kind in ("few edges", "no edges"):
        kept = chance < (kind == "few edges") * min(0.5, 1.2 * size / len(sources))
        sources, ends = sources[kept], ends[kept]
    if kind == "rewired":
        moved = chance < rng.uniform(0.4, 1)
        ends[moved] = rng.permutation(ends[moved])
    if kind == "weak features":
        features = features[:, np.sort(rng.permutation(features.shape[1])[: max(3, features.shape[1] // 8)])]
    if kind == "strangers":
        # Nodes of which neither their links nor their features say anything.
        strange = rng.random(size) < rng.uniform(0.05, 0.2)
        sources, ends = (part[strange[sources] == strange[ends]] for part in (sources, ends))
        own, shuffled = sp.csr_array(features), sp.csr_array(features[:, rng.permutation(features.shape[1])])
        features = sp.csr_array(own * ~strange[:, None] + shuffled * strange[:, None])
        targets = np.where(strange, rng.permutation(targets), targets)
    if kind == "two modes":
        sources, words = sp.csr_array(features)[:, :1_500].nonzero()
        kept = rng.random(len(sources)) < 20 * size / len(sources)
        sources, ends = sources[kept], size + np.unique(words[kept], return_inverse=True)[1]
        targets = np.concatenate([targets, np.full(ends.max() + 1 - size, -1)])
    if kind in ("no features", "two modes") or (kind == "table" and rng.random() < 0.4):
        features = None
    graph = Graph.from_arrays(joined(sources, ends, len(targets)), features)
    return (replace(graph, columns=table(targets, rng)) if kind == "table" else graph), targets
