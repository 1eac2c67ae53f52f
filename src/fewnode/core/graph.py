"""What a graph holds: ids, edges, and node columns that are still raw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core import shards
from fewnode.core.ids import NodeIds
from fewnode.core.kinds import Kinds, Relation
from fewnode.core.weights import are_equal, tamed

Matrix: TypeAlias = np.ndarray | sp.csr_array
COLUMN_TYPES = ("text", "category", "number", "date", "date-dmy", "date-mdy", "list")
# The edition of the rules by which a graph is read. A saved model keeps the one that it was made with.
RULES = 2


@dataclass(frozen=True, eq=False, repr=False)
class GraphData:
    """Nodes, weighted edges and what is known of each node. Never changed in place.

    `adjacency` is (n, n) float32 with sorted indices, no self-loops and no stored zeros; it is
    symmetric unless `directed`. `columns` and `features` have one row a node.
    `notes` say what was read, for the summary. `column_types` overrule the guess of a column's type with
    one of `COLUMN_TYPES`, or keep it out of the features as "ignore" or "drawing".
    `aliases` are columns by which labels may name the nodes in place of the ids.

    `kinds` are given where there are several kinds of node, and `relations` where there are several of
    node or of edge. `adjacency` then holds all relations merged.
    """

    ids: NodeIds
    adjacency: sp.csr_array
    directed: bool = False
    columns: pa.Table = field(default_factory=lambda: pa.table({}))
    features: Matrix | None = None
    notes: tuple[str, ...] = ()
    column_types: Mapping[str, str] = field(default_factory=dict)
    kinds: Kinds | None = None
    relations: tuple[Relation, ...] | None = None
    aliases: tuple[str, ...] = ()
    rules: int = RULES

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        return self.adjacency.nnz if self.directed else self.adjacency.nnz // 2

    @cached_property
    def links(self) -> sp.csr_array:
        """The adjacency with the weights that methods use."""
        given = self.adjacency
        if self.rules == 1 or are_equal(given.data):
            return given
        weights = tamed(given.tocoo(copy=False), self.ids.keys)
        return sp.csr_array((weights, given.indices, given.indptr), shape=given.shape)

    @cached_property
    def undirected(self) -> sp.csr_array:
        """`links` with direction dropped."""
        return (
            sp.csr_array(self.links.maximum(shards.transposed(self.links))) if self.directed else self.links
        )

    @cached_property
    def components(self) -> np.ndarray:
        """The number of each node's connected component."""
        from scipy.sparse.csgraph import connected_components

        # On a symmetric matrix the strong components are the same, and need no transposed copy.
        return connected_components(self.undirected, connection="strong")[1]

    def edge_list(self) -> sp.coo_array:
        """Each edge once."""
        return sp.coo_array(self.adjacency if self.directed else sp.triu(self.adjacency))

    def __repr__(self) -> str:
        kinds = f" of {len(self.kinds.names)} kinds" if self.kinds else ""
        direction = "directed" if self.directed else "undirected"
        return f"Graph({self.n_nodes:,} nodes{kinds}, {self.n_edges:,} {direction} edges)"
