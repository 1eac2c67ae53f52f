"""A typed graph as the labelled kind sees it. Each part is built when it is first needed, and kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core.labels import Task
from fewnode.features.blocks import Features
from fewnode.features.reduce import Reducer
from fewnode.methods.auto.relations.coherence import WIDTH, weigh_paths
from fewnode.methods.auto.relations.paths import find_paths
from fewnode.methods.auto.relations.projection import neighbours_features, own_features, project
from fewnode.methods.auto.relations.steps import Schema
from fewnode.methods.contract import Inputs
from fewnode.ops.sparse import SparseMatrix, normalize_rows

Reader = Callable[[Tensor], Tensor]

# So many projections are kept for later tasks.
KEPT = 3
# A node of another kind hears of the classes from at most so many edges away.
FURTHEST = 8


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
        self.features = replace(
            own, blocks=(*own.blocks, *neighbours_features(self.schema, inputs.features, seed))
        )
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

    def extend(self, rows: np.ndarray, read: Reader, passed_on: Reader) -> Tensor:
        """Values (len(rows), d) for nodes of any kind, from readers of a projection's rows.

        A node of the labelled kind has what `read` gives. Another has the mean over its neighbours that are
        nearer to that kind, where `passed_on` gives the values; or zeros, if it has none.
        """
        device, at_home = self.inputs.device, self.schema.at_home[rows]
        values = read(torch.as_tensor(self.schema.places[rows[at_home]], dtype=torch.int64, device=device))
        if at_home.all():
            return values
        away = rows[~at_home]
        links = self.inputs.graph.undirected[away].tocoo()
        nearer = self._distances[links.col] < self._distances[away[links.row]]
        neighbours, columns = np.unique(links.col[nearer], return_inverse=True)
        walk = sp.csr_array((links.data[nearer], (links.row[nearer], columns)), (len(away), len(neighbours)))
        result, inside = values.new_empty(len(rows), values.shape[1]), torch.as_tensor(at_home, device=device)
        result[inside] = values
        result[~inside] = SparseMatrix.from_scipy(normalize_rows(walk), device) @ self.extend(
            neighbours, passed_on, passed_on
        )
        return result

    @cached_property
    def _distances(self) -> np.ndarray:
        """Edges to the nearest node of the labelled kind, or FURTHEST if that is less."""
        distances = np.where(self.schema.at_home, 0, FURTHEST)
        for distance in range(1, FURTHEST):
            reached = self.inputs.graph.undirected @ (distances == distance - 1).astype(np.float32) > 0
            distances[reached & (distances == FURTHEST)] = distance
        return distances

    def _reduced(self, features: Features) -> Tensor | None:
        if not features.blocks:
            return None
        alone, device = project(self.schema, [], np.empty(0), self.seed), self.inputs.device
        reducer = Reducer.fit(alone, features, rank=WIDTH, seed=self.seed, device=device)
        return reducer.transform(alone, features, device)
