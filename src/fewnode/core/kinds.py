"""The kinds of node and of edge in a graph that has several."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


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

    def matrix(self, n_nodes: int) -> sp.csr_array:
        """(n, n), from sources to targets only, with the weights that methods use."""
        indptr = np.zeros(n_nodes + 1, dtype=self.targets.dtype)
        np.cumsum(np.bincount(self.sources, minlength=n_nodes), out=indptr[1:])
        return sp.csr_array((tamed(self.weights), self.targets, indptr), shape=(n_nodes, n_nodes))


# No edge counts for more than this many times the median one, however heavy it is.
_HEAVIEST = 10.0


def tamed(weights: np.ndarray) -> np.ndarray:
    if not len(weights) or weights.min() == weights.max():
        return weights
    relative = weights / np.median(weights)
    return np.minimum(relative, _HEAVIEST)
