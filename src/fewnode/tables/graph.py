"""The graph as users meet it: its data, with the ways in and out and the choice of columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from fewnode.core.errors import InputError, some
from fewnode.core.graph import COLUMN_TYPES, GraphData
from fewnode.tables import convert
from fewnode.tables.columns import named_column
from fewnode.tables.edge_table import EdgeOptions


class Graph(GraphData):
    """Nodes, weighted edges and what is known of each node. `GraphData` describes the fields."""

    @classmethod
    def of(cls, data: GraphData) -> "Graph":
        return cls(**{field.name: getattr(data, field.name) for field in fields(data)})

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
        return cls.of(convert.from_arrays(adjacency, features, directed, ids))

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
        options = EdgeOptions(directed, source, target, weight, edge_types, edge_type_column)
        return cls.of(convert.from_frames(edges, nodes, features, options, id_column)).select(
            use, ignore, types
        )

    @classmethod
    def from_networkx(cls, network: Any, *, weight: str | None = "weight") -> "Graph":
        """Node attributes become columns, and the nodes themselves the ids."""
        return cls.of(convert.from_networkx(network, weight))

    @classmethod
    def from_pyg(cls, data: Any, *, directed: bool | None = None) -> "Graph":
        """From `edge_index`, `edge_weight` and `x`; never `y`. Directed if an edge lacks its reverse."""
        return cls.of(convert.from_pyg(data, directed))

    def to_networkx(self) -> Any:
        """Columns become node attributes, and the feature matrix the attribute `features`."""
        return convert.to_networkx(self)

    def to_pyg(self) -> Any:
        """`x` is the feature matrix and `node_ids` are the ids. Node columns are not carried over."""
        return convert.to_pyg(self)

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

    def without_columns(self, names: Iterable[str]) -> "Graph":
        return replace(self, columns=self.columns.drop_columns(list(names)))


def _names(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
