"""The kinds of node and of edge in a graph that has several."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fewnode.core import weights
from fewnode.core.ids import NodeIds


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
        if weights.are_equal(self.weights):
            return self.weights
        shape = len(ids), len(ids)
        return weights.tamed(
            sp.coo_array((self.weights, (self.sources, self.targets)), shape=shape), ids.keys
        )


# No edge counts for more than this many times the median one, however heavy it is.
_HEAVIEST = 10.0


def tamed(weights: np.ndarray) -> np.ndarray:
    if not len(weights) or weights.min() == weights.max():
        return weights
    relative = weights / np.median(weights)
    return np.minimum(relative, _HEAVIEST)
