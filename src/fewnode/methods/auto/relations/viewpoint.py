"""A typed graph as the labelled kind sees it. Each part is built when it is first needed, and kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from fewnode.core.labels import Task
from fewnode.features.blocks import Features
from fewnode.features.reduce import Reducer
from fewnode.methods.auto.relations.coherence import WIDTH, weigh_paths
from fewnode.methods.auto.relations.paths import find_paths
from fewnode.methods.auto.relations.projection import (
    favoured_links,
    neighbours_features,
    own_features,
    project,
)
from fewnode.methods.auto.relations.steps import Schema
from fewnode.methods.contract import Inputs

# So many projections are kept for later tasks.
KEPT = 3


@dataclass(frozen=True, eq=False)
class Projection:
    """The graph of one kind, and what the method for such graphs made of it."""

    inputs: Inputs
    encoding: Any


class Viewpoint:
    def __init__(
        self, inputs: Inputs, kinds: tuple[int, ...], encode: Callable[[Inputs], Any], seed: int
    ) -> None:
        self.inputs, self.encode, self.seed = inputs, encode, seed
        self.schema = Schema(inputs.graph, kinds, inputs.device)
        self.paths = find_paths(self.schema)
        own = own_features(self.schema, inputs.features)
        self.usual = weigh_paths(self.paths, lambda: self._reduced(own), seed)
        self.features = own
        if inputs.features.known[~self.schema.at_home].any():
            links = favoured_links(self.schema, self.paths, self.usual)
            borrowed = neighbours_features(self.schema, links, inputs.features, seed)
            self.features = replace(own, blocks=(*own.blocks, *borrowed))
        self._projections: dict[bytes, Projection] = {}

    def projection(self, weights: np.ndarray) -> Projection:
        key = weights.tobytes()
        if (projection := self._projections.pop(key, None)) is None:
            graph = project(self.schema, self.paths, weights, self.seed)
            inputs = Inputs(graph, self.features, self.inputs.device)
            projection = Projection(inputs, self.encode(inputs))
        self._projections = dict([*self._projections.items(), (key, projection)][-KEPT:])
        return projection

    def local(self, task: Task) -> Task:
        """The task in the rows of a projection."""
        places, candidates = self.schema.places, task.candidates
        if candidates is not None and len(candidates):
            candidates = np.sort(places[candidates[self.schema.at_home[candidates]]]).astype(np.int64)
            if len(candidates) in (0, len(self.schema.home) - len(task.labels)):
                candidates = None
        labels = replace(task.labels, rows=places[task.labels.rows].astype(np.int64))
        return replace(task, labels=labels, candidates=candidates, validation=None)

    def _reduced(self, features: Features) -> Tensor | None:
        if not features.blocks:
            return None
        alone, device = project(self.schema, [], np.empty(0), self.seed), self.inputs.device
        reducer = Reducer.fit(alone, features, rank=WIDTH, seed=self.seed, device=device)
        return reducer.transform(alone, features, device)
