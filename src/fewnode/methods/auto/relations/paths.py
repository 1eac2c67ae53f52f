"""The short paths by which two nodes of the labelled kind may be related."""

from dataclasses import dataclass, replace
from heapq import nsmallest

import numpy as np
import torch
from torch import Tensor

from fewnode.methods.auto.relations.steps import Kind, Schema, Step
from fewnode.ops.metapaths import follow

MOST_PATHS = 600
# A walk along all paths may read so many values for each edge of the graph, or on a small graph, in all.
VALUES_AN_EDGE, VALUES_AT_LEAST = 8, 8_000_000


@dataclass(frozen=True, eq=False)
class Path:
    """Two nodes are related if `steps` lead both to one `shared` node, or else one to the other."""

    steps: tuple[Step, ...]
    shared: bool = True

    @property
    def first(self) -> Step:
        return self.steps[0]

    @property
    def last(self) -> Kind:
        return self.steps[-1].end

    @property
    def cost(self) -> int:
        return sum(2 * step.links.nnz + len(step.start) + len(step.end) for step in self.steps)

    @property
    def doubles_back(self) -> bool:
        """Two edges of a relation within the labelled kind. That serves where linked nodes differ."""
        return self.shared and self.first.start is self.first.end

    @property
    def name(self) -> str:
        """As in "author - paper - venue", "film - person - film (directed)" or "user - user (follows)"."""
        kinds = [self.first.start.name, *(step.end.name for step in self.steps)]
        if self.shared and len(self.steps) == 1:
            kinds.append(kinds[0])
        relations = ", ".join(step.name for step in self.steps if step.name)
        return " - ".join(kinds) + (f" ({relations})" if relations else "")

    def starting_with(self, first: Step) -> "Path":
        return replace(self, steps=(first, *self.steps[1:]))

    def beyond_first(self, signal: Tensor) -> Tensor:
        """For each node that the first step reaches, the mean of `signal` where the walk ends."""
        there = [step.outward for step in self.steps[1:]]
        back = [step.inward for step in reversed(self.steps)] if self.shared else []
        return follow(there + back, signal)


class Mixture:
    """A random walk on the labelled kind. Each edge of a path's first step counts as that path's weight."""

    def __init__(self, paths: list[Path], weights: np.ndarray) -> None:
        pairs = zip(paths, weights.tolist(), strict=True)
        self.parts = [(path, weight) for path, weight in pairs if weight > 0]
        self.degrees = torch.zeros_like(paths[0].first.degrees)
        for path, weight in self.parts:
            self.degrees.add_(path.first.degrees, alpha=weight)
        self.inverse_degrees = torch.where(self.degrees > 0, 1 / self.degrees, 0)

    def __matmul__(self, signal: Tensor) -> Tensor:
        total = torch.zeros_like(signal)
        for path, weight in self.parts:
            total.addcmul_(path.first.outward @ path.beyond_first(signal), path.first.degrees, value=weight)
        return total.mul_(self.inverse_degrees)


def find_paths(schema: Schema) -> list[Path]:
    """Paths of one step, then of two, those with the most edges first, until the budget is spent."""
    budget = max(VALUES_AN_EDGE * max(schema.graph.n_edges, schema.graph.n_nodes), VALUES_AT_LEAST)
    firsts = schema.steps_from(schema.home, budget / 2)
    middles = dict.fromkeys(step.end for step in firsts if step.end is not schema.home)
    seconds = {kind: schema.steps_from(kind, budget / 2 / len(middles)) for kind in middles}
    paths = [Path((step,), shared=step.end is not schema.home) for step in firsts]
    paths += [Path((step,)) for step in firsts if step.end is schema.home]
    paths += [Path((first, second)) for first in firsts for second in seconds.get(first.end, ())]

    def rank(path: Path) -> tuple[int, int]:
        return len(path.steps) + path.doubles_back, -min(step.links.nnz for step in path.steps)

    affordable = []
    for path in nsmallest(MOST_PATHS, paths, key=rank):
        if path.cost <= budget:
            affordable.append(path)
            budget -= path.cost
    return affordable
