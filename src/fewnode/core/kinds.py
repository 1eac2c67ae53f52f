"""The kinds of node and of edge in a graph that has several."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewnode.core.ids import NodeIds
from fewnode.core.weights import are_equal, tamed


@dataclass(frozen=True, eq=False)
class Kinds:
    """Node i is of the kind `names[codes[i]]`. `column` is the node column that says so, if one does."""

    names: tuple[str, ...]
    codes: np.ndarray
    column: str | None = None

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.names))

    def rows(self, code: int) -> np.ndarray:
        return np.flatnonzero(self.codes == code)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The distinct codes of `rows`."""
        return np.unique(self.codes[rows])


@dataclass(frozen=True, eq=False)
class Relation:
    """The edges of one type from one kind of node to one kind, as rows of the graph, sorted by source.

    Each edge stands once, also where the graph is undirected. `name` is empty if edges have no types,
    and both kinds are 0 if nodes have none.
    """

    name: str
    source_kind: int
    target_kind: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def tamed_weights(self, ids: NodeIds) -> np.ndarray:
        """The weights that methods use."""
        if are_equal(self.weights):
            return self.weights
        shape = len(ids), len(ids)
        return tamed(sp.coo_array((self.weights, (self.sources, self.targets)), shape=shape), ids.keys)
