"""From the labelled kind to the others: a venue is what its papers are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.methods.auto.relations.paths import Path
from fewnode.methods.auto.relations.projection import favoured_links
from fewnode.methods.auto.relations.steps import Schema
from fewnode.ops.sparse import SparseMatrix, normalize_rows

Reader = Callable[[Tensor], Tensor]

# A node hears of the classes from at most so many edges away.
FURTHEST = 8


@dataclass(frozen=True, eq=False)
class OtherKinds:
    schema: Schema
    paths: list[Path]
    weights: np.ndarray

    def extend(self, rows: np.ndarray, read: Reader, passed_on: Reader) -> Tensor:
        """Values (len(rows), d) for nodes of any kind, from readers of a projection's rows.

        A node of the labelled kind has what `read` gives. Another has the mean over its neighbours that are
        nearer to that kind, where `passed_on` gives the values; or zeros, if it has none.
        """
        device, at_home = self.schema.device, self.schema.at_home[rows]
        values = read(torch.as_tensor(self.schema.places[rows[at_home]], dtype=torch.int64, device=device))
        if at_home.all():
            return values
        away = rows[~at_home]
        links = self._links[away].tocoo()
        nearer = self._distances[links.col] < self._distances[away[links.row]]
        neighbours, columns = np.unique(links.col[nearer], return_inverse=True)
        walk = sp.csr_array((links.data[nearer], (links.row[nearer], columns)), (len(away), len(neighbours)))
        result, inside = values.new_empty(len(rows), values.shape[1]), torch.as_tensor(at_home, device=device)
        result[inside] = values
        nearer_values = self.extend(neighbours, passed_on, passed_on)
        result[~inside] = SparseMatrix.from_scipy(normalize_rows(walk), device) @ nearer_values
        return result

    @cached_property
    def _distances(self) -> np.ndarray:
        """Edges to the nearest node of the labelled kind, or FURTHEST if that is less."""
        distances = np.where(self.schema.at_home, 0, FURTHEST)
        for distance in range(1, FURTHEST):
            reached = self._links @ (distances == distance - 1).astype(np.float32) > 0
            distances[reached & (distances == FURTHEST)] = distance
        return distances

    @cached_property
    def _links(self) -> sp.csr_array:
        return favoured_links(self.schema, self.paths, self.weights)
