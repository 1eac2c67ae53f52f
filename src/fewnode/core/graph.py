"""The graph: ids, edges, and node columns that are still raw."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.columns import is_list, named_column
from fewnode.core.errors import InputError, some
from fewnode.core.ids import NodeIds
from fewnode.core.matrices import Matrix

COLUMN_TYPES = ("text", "category", "number", "date", "list")
_DRAWING = re.compile(r"[xyzrgb]|pos|position|size|shape|(fill_?)?colou?r|fill|(viz|graphics)([.:].*)?", re.I)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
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

    @classmethod
    def from_arrays(
        cls,
        adjacency: Any,
        features: Any = None,
        *,
        directed: bool = False,
        ids: Iterable[Hashable] | None = None,
    ) -> "Graph":
        """A graph from an (n, n) matrix and optionally an (n, d) one. The ids are 0..n-1 unless given."""
        from fewnode.tables import convert

        return convert.from_arrays(adjacency, features, directed, ids)

    @classmethod
    def from_frames(
        cls,
        edges: Any,
        nodes: Any = None,
        features: Any = None,
        *,
        directed: bool | None = None,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        id_column: str | None = None,
        edge_types: Sequence[str] = (),
        edge_type_column: str | None = None,
        use: Iterable[str] = (),
        ignore: Iterable[str] = (),
        types: Mapping[str, str] | None = None,
    ) -> "Graph":
        """A graph from pandas, Arrow or Polars tables, with the rules and options of `read_graph`.

        The ids may be the index of `nodes`. `edges` may be a list of pairs, or None.
        """
        from fewnode.tables import convert
        from fewnode.tables.edge_table import EdgeOptions

        options = EdgeOptions(directed, source, target, weight, edge_types, edge_type_column)
        return convert.from_frames(edges, nodes, features, options, id_column).select(use, ignore, types)

    @classmethod
    def from_networkx(cls, network: Any, *, weight: str | None = "weight") -> "Graph":
        """Node attributes become columns, and the nodes themselves the ids."""
        from fewnode.tables import convert

        return convert.from_networkx(network, weight)

    @classmethod
    def from_pyg(cls, data: Any, *, directed: bool | None = None) -> "Graph":
        """From `edge_index`, `edge_weight` and `x`; never `y`. Directed if an edge lacks its reverse."""
        from fewnode.tables import convert

        return convert.from_pyg(data, directed)

    def to_networkx(self) -> Any:
        """Columns become node attributes, and the feature matrix the attribute `features`."""
        from fewnode.tables import convert

        return convert.to_networkx(self)

    def to_pyg(self) -> Any:
        """`x` is the feature matrix and `node_ids` are the ids. Node columns are not carried over."""
        from fewnode.tables import convert

        return convert.to_pyg(self)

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

    def column_name(self, name: str, option: str = "column") -> str:
        """The node column that answers to `name`, as `Country:string` does to `country`."""
        return named_column(self.columns.column_names, name, "The node table", option)

    def select(
        self, use: Iterable[str] = (), ignore: Iterable[str] = (), types: Mapping[str, str] | None = None
    ) -> "Graph":
        """Make features of the columns in `use` only, of none in `ignore`, and read some as `types` says."""
        chosen = dict(self.column_types)
        if used := {self.column_name(name, "`use=`") for name in _names(use)}:
            chosen = {name: kind for name, kind in chosen.items() if kind in COLUMN_TYPES}
            chosen |= {name: "ignore" for name in self.columns.column_names if name not in used}
        for name, kind in (types or {}).items():
            if kind not in COLUMN_TYPES:
                raise InputError(f"{kind!r} is no column type (`types=`). Choose from {some(COLUMN_TYPES)}.")
            chosen[self.column_name(name, "`types=`")] = kind
        chosen |= {self.column_name(name, "`ignore=`"): "ignore" for name in _names(ignore)}
        return replace(self, column_types=chosen)

    def with_drawing_columns(self) -> "Graph":
        """Mark colours, sizes and positions, which a graph editor has often set from the classes."""
        drawn = {
            field.name: "drawing"
            for field in self.columns.schema
            # PyTorch Geometric calls a vector of features `x`.
            if _DRAWING.fullmatch(field.name) and not (field.name == "x" and is_list(self.columns["x"]))
        }
        return replace(self, column_types=drawn | dict(self.column_types))

    def without_columns(self, names: Iterable[str]) -> "Graph":
        return replace(self, columns=self.columns.drop_columns(list(names)))

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} {kind} edges)"


def _names(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
