"""What a graph holds: ids, edges, and node columns that are still raw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.ids import NodeIds

Matrix: TypeAlias = np.ndarray | sp.csr_array
COLUMN_TYPES = ("text", "category", "number", "date", "list")


@dataclass(frozen=True, eq=False, repr=False)
class GraphData:
    """Nodes, weighted edges and what is known of each node. Never changed in place.

    `adjacency` is (n, n) float32 with sorted indices, no self-loops and no stored zeros; it is
    symmetric unless `directed`. `columns` and `features` have one row a node.
    `notes` say what was read, for the summary. `column_types` overrule the guess of a column's type with
    one of `COLUMN_TYPES`, or keep it out of the features as "ignore" or "drawing".
    """

    ids: NodeIds
    adjacency: sp.csr_array
    directed: bool = False
    columns: pa.Table = field(default_factory=lambda: pa.table({}))
    features: Matrix | None = None
    notes: tuple[str, ...] = ()
    column_types: Mapping[str, str] = field(default_factory=dict)

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        return self.adjacency.nnz if self.directed else self.adjacency.nnz // 2

    @cached_property
    def undirected(self) -> sp.csr_array:
        """The adjacency with direction dropped."""
        return sp.csr_array(self.adjacency.maximum(self.adjacency.T)) if self.directed else self.adjacency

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
        kind = "directed" if self.directed else "undirected"
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} {kind} edges)"
