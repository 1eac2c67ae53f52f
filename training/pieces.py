"""Altered pieces of the suite's graphs, to train on."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from generators import joined
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from fewnode import Graph
from fewnode.ops.sparse import normalize_rows

# How often each piece of a data set is drawn. A kind that is listed twice is cut twice.
KINDS = [
    ("large", 2.0),
    ("plain", 2.0),
    ("skewed", 1.0),
    ("skewed", 1.0),
    ("some classes", 1.0),
    ("some classes", 1.0),
    ("no features", 1.0),
    ("few edges", 0.6),
    ("rewired", 0.8),
    ("noisy edges", 0.6),
    ("weak features", 0.6),
    ("embedded", 0.5),
    ("no edges", 0.3),
    ("table", 0.5),
    ("two modes", 0.2),
    ("strangers", 0.4),
    ("hidden words", 0.5),
    ("hidden topics", 0.5),
]
LARGEST = {"large": 8_000, "plain": 2_600}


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


def embedded(features, rng):
    """Dense vectors, as a text model gives them."""
    words = sp.csr_array(features, dtype=np.float32)
    rank = min(96, min(words.shape) - 1)
    left, values, _ = randomized_svd(normalize(words), rank, n_iter=2, random_state=0)
    return normalize(left * values) @ rng.normal(size=(rank, 256))


def hidden_words(features, rng):
    """The class is which of a few common words a node has, which are then removed: a weak signal."""
    frequency = (features > features.mean()).mean(0)
    common = np.argsort(abs(frequency - rng.uniform(0.05, 0.3)))[: max(3, features.shape[1] // 50)]
    words = rng.permutation(common)[: rng.choice([1, 1, 2, 4])]
    present = features[:, words].toarray()
    present = (present > present.mean(0)) * rng.random(present.shape)
    targets = np.where(present.any(1), present.argmax(1), len(words) if len(words) < 4 else -1)
    return features[:, np.setdiff1d(np.arange(features.shape[1]), words)], targets


def hidden_topics(features, rng):
    """The class is a cluster of half the features, and the other half is kept."""
    hidden = rng.random(features.shape[1]) < 0.5
    hidden[:4] = [True, True, False, False]
    clusters = KMeans(rng.integers(3, 10), n_init=1, max_iter=10, random_state=0)
    return features[:, ~hidden], clusters.fit_predict(embedded(features[:, hidden], rng))


HIDDEN = {"hidden words": hidden_words, "hidden topics": hidden_topics}


def altered(data, kind, rng):
    """(graph, targets) of at most a few thousand nodes, cut from a data set and changed as `kind` says."""
    total, preference = data.graph.n_nodes, np.ones(data.graph.n_nodes)
    size = min(int(rng.integers(800, 2_000)), int(0.9 * total))
    if kind in LARGEST:
        size = min(total, LARGEST[kind])
    if kind == "some classes":
        large = np.flatnonzero(np.bincount(data.targets[data.targets >= 0]) >= 20)
        chosen = np.isin(data.targets, rng.permutation(large)[: rng.integers(2, max(3, min(7, len(large))))])
        size, preference = min(size, chosen.sum()), chosen + 1e-30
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
    if kind == "noisy edges":
        added = rng.choice(sources, (2, int(rng.uniform(0.7, 2.5) * len(sources))))
        sources, ends = np.hstack([[sources, ends], added])
    if kind == "embedded":
        features = embedded(features, rng)
    if kind in HIDDEN:
        features, targets = HIDDEN[kind](sp.csr_array(features), rng)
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
