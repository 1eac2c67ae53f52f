"""A generated graph with kinds of node, in which it is known which relations carry the classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewnode.core.ids import NodeIds
from fewnode.core.kinds import Kinds
from fewnode.datasets.dataset import Dataset
from fewnode.tables.adjacency import Edges, build_adjacency, build_relations
from fewnode.tables.graph import Graph


@dataclass(frozen=True)
class Planted:
    """A relation. A share `inside` of its edges is drawn within a class, and the rest between any nodes.

    A `decoy` follows another grouping of the nodes, which says nothing of their classes.
    """

    source: str
    target: str
    n_edges: int
    inside: float = 0.0
    decoy: bool = False
    name: str = ""


def generate_typed_graph(
    sizes: Mapping[str, int],
    relations: Sequence[Planted],
    n_classes: int = 4,
    seed: int = 0,
    *,
    signals: Mapping[str, float] | None = None,
    n_features: int = 32,
) -> Dataset:
    """Equal classes in every kind, and skewed degrees. The first kind's nodes are the first rows.

    The kinds in `signals` have features: unit noise plus their signal times a Gaussian class centre.
    """
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes), dtype=np.int32), list(sizes.values()))
    rows = {kind: np.flatnonzero(codes == code) for code, kind in enumerate(sizes)}
    # A node's place in a random order of its kind gives its group, and earlier places draw more edges.
    orders = [{kind: rng.permutation(own) for kind, own in rows.items()} for _ in ("classes", "decoy")]
    targets = np.empty(len(codes), dtype=np.int64)
    for order in orders[0].values():
        targets[order] = np.arange(len(order)) % n_classes

    def ends(relation: Planted) -> list[np.ndarray]:
        groups = rng.integers(n_classes, size=(2, relation.n_edges))
        groups[1] = np.where(rng.random(relation.n_edges) < relation.inside, groups[0], groups[1])
        found = []
        for kind, group in zip((relation.source, relation.target), groups, strict=True):
            places = (rng.random(len(group)) ** 1.5 * (sizes[kind] // n_classes)).astype(np.int64)
            found.append(orders[relation.decoy][kind][places * n_classes + group].astype(np.int32))
        return found

    sources, destinations = np.hstack([ends(relation) for relation in relations])
    names, numbers = np.unique([relation.name for relation in relations], return_inverse=True)
    types = np.repeat(numbers.astype(np.int32), [relation.n_edges for relation in relations])
    edges = Edges(sources, destinations, None, types, tuple(names.tolist()))
    features = np.zeros((len(codes), n_features), dtype=np.float32) if signals else None
    for kind, signal in (signals or {}).items():
        assert features is not None
        centres = signal * rng.standard_normal((n_classes, n_features), dtype=np.float32)
        noise = rng.standard_normal((sizes[kind], n_features), dtype=np.float32)
        features[rows[kind]] = np.add(noise, centres[targets[rows[kind]]], out=noise)
    kinds = Kinds(tuple(sizes), codes) if len(sizes) > 1 else None
    graph = Graph(
        NodeIds.numbered(len(codes)),
        build_adjacency(edges, len(codes), directed=False)[0],
        features=features,
        kinds=kinds,
        relations=build_relations(edges, kinds, directed=False),
    )
    return Dataset("generated", graph, targets, tuple(map(str, range(n_classes))))
