"""The relations of a graph, as matrices between its kinds of node."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from fewnode.core.kinds import Relation
from fewnode.ops.sparse import SparseMatrix, normalize_rows
from fewnode.tables.graph import Graph

# A relation in which fewer of the edges meet another at their far end links little by itself.
SHARED_EDGES = 0.25
# At most so many of a kind's relations are told apart.
MOST_APART = 256


@dataclass(frozen=True, eq=False)
class Kind:
    """Nodes of one kind. `rows` are ordered by their `keys`, so that no sample follows a file's order."""

    name: str
    rows: np.ndarray
    keys: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class Step:
    """From the nodes of one kind to those of another or the same. `name` is empty if it is the only way.

    `links` is (start, end). Within one kind it has each edge once, and `matrix` has both directions.
    """

    name: str
    start: Kind
    end: Kind
    links: sp.csr_array
    device: torch.device

    @cached_property
    def matrix(self) -> sp.csr_array:
        return sp.csr_array(self.links.maximum(self.links.T)) if self.start is self.end else self.links

    @cached_property
    def degrees(self) -> torch.Tensor:
        """The weight (start, 1) of each node's edges."""
        return torch.as_tensor(self.matrix.sum(axis=1), device=self.device)[:, None]

    @cached_property
    def outward(self) -> SparseMatrix:
        """(start, end): takes the mean over each node's neighbours."""
        return SparseMatrix.from_scipy(normalize_rows(self.matrix), self.device)

    @cached_property
    def inward(self) -> SparseMatrix:
        """(end, start): the same, from the other side."""
        if self.start is self.end:
            return self.outward
        return SparseMatrix.from_scipy(normalize_rows(sp.csr_array(self.matrix.T)), self.device)

    def keeping(self, kept: np.ndarray) -> "Step":
        """With those of its `links` that are `kept`."""
        links = self.links.copy()
        links.data *= kept
        links.eliminate_zeros()
        return replace(self, links=links)


class Schema:
    """The kinds of a graph as seen from the labelled ones, which count as one: `home`.

    `places` is each node's position within its kind.
    """

    def __init__(self, graph: Graph, labelled: tuple[int, ...], device: torch.device) -> None:
        self.graph, self.device = graph, device
        names, codes = (graph.kinds.names, graph.kinds.codes) if graph.kinds else (("node",), None)
        merged = np.where(np.isin(range(len(names)), labelled), labelled[0], range(len(names)))
        codes = np.zeros(graph.n_nodes, dtype=np.int32) if codes is None else merged[codes]
        order = np.lexsort((graph.ids.keys, codes))
        self.places = np.empty(graph.n_nodes, dtype=np.int32)
        kinds = []
        for code, rows in enumerate(np.split(order, np.bincount(codes, minlength=len(names)).cumsum()[:-1])):
            name = "/".join(names[each] for each in np.flatnonzero(merged == code))
            kinds.append(Kind(name, rows, graph.ids.keys[rows]))
            self.places[rows] = np.arange(len(rows))
        self.home, self.at_home = kinds[labelled[0]], codes == labelled[0]
        self._leaving: dict[Kind, list[tuple[Kind, Relation]]] = defaultdict(list)
        for relation in sorted(graph.relations or (), key=lambda each: (-len(each.sources), each.name)):
            source, target = kinds[merged[relation.source_kind]], kinds[merged[relation.target_kind]]
            back = replace(relation, sources=relation.targets, targets=relation.sources)
            # No path passes through the labelled kind: the method itself walks on from there.
            if target is not self.home or source is target:
                self._leaving[source].append((target, relation))
            if source not in (self.home, target):
                self._leaving[target].append((source, back))

    def steps_from(self, start: Kind, budget: float) -> list[Step]:
        """Steps with about `budget` rows in all. The largest relations have one each, in half of that.

        The rest, and those too thin to link much, are pooled by the kind that they lead to.
        """
        groups: dict[tuple[Kind, Relation | None], list[Relation]] = defaultdict(list)
        spent = 0
        for end, relation in self._leaving[start]:
            apart = (
                spent < budget / 2 and len(groups) < MOST_APART and (start is end or _is_shared([relation]))
            )
            key = (end, relation if apart else None)
            if key in groups or spent < budget:
                spent += 0 if key in groups else len(start) + len(end)
                groups[key].append(relation)
        ways, steps = Counter(end for end, _ in groups), []
        for (end, _), group in groups.items():
            name = group[0].name if len(group) == 1 else f"{len(group):,} smaller relations"
            if start is not end and ways[end] > 1 and not _is_shared(group):
                # A film has one director, who meets others there only through its other relations.
                name, group = "any relation", [each for kind, each in self._leaving[start] if kind is end]
            steps.append(self._step(name if ways[end] > 1 else "", start, end, group))
        return steps

    def _step(self, name: str, start: Kind, end: Kind, relations: list[Relation]) -> Step:
        parts = ((each.tamed_weights(self.graph.ids), each.sources, each.targets) for each in relations)
        weights, sources, targets = map(np.concatenate, zip(*parts, strict=True))
        links = sp.csr_array((weights, (self.places[sources], self.places[targets])), (len(start), len(end)))
        # Each relation has a unit of its own: stars, seconds or money.
        links.data /= links.data.mean()
        return Step(name, start, end, links, self.device)


def _is_shared(relations: list[Relation]) -> bool:
    counts = np.unique(np.concatenate([relation.targets for relation in relations]), return_counts=True)[1]
    return counts[counts > 1].sum() >= SHARED_EDGES * counts.sum()
