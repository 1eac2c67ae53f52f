"""The graph as users meet it: its data, with the ways in and out and the choice of columns."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.core.graph import COLUMN_TYPES, GraphData
from fewnode.core.ids import NodeIds, plain_value
from fewnode.core.kinds import Kinds
from fewnode.tables import convert, networkx, pyg
from fewnode.tables.adjacency import Edges, build_relations
from fewnode.tables.assemble import KINDS_NOTE
from fewnode.tables.columns import as_text, named_column
from fewnode.tables.options import ReadOptions

# The aliases of the nodes of a matrix that has no names.
NUMBERINGS = ("from-0", "from-1")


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
        edges: Any = None,
        nodes: Any = None,
        features: Any = None,
        *,
        use: Iterable[str] = (),
        ignore: Iterable[str] = (),
        types: Mapping[str, str] | None = None,
        **options: Any,
    ) -> "Graph":
        """A graph from pandas, Arrow or Polars tables, with the rules and `options` of `read_graph`.

        The ids may be the index of `nodes`. `edges` may be a list of pairs, or None. Several tables come as
        a list, or as a dictionary by their kind: `nodes={"user": users, "movie": movies}`.
        """
        return cls.of(convert.from_frames(edges, nodes, features, ReadOptions(**options))).select(
            use, ignore, types
        )

    @classmethod
    def from_networkx(
        cls,
        network: Any,
        *,
        weight: str | None = "weight",
        node_type_column: str | None = None,
        edge_type_column: str | None = None,
    ) -> "Graph":
        """Node attributes become columns, and the nodes themselves the ids.

        Weights and types are found among the attributes as in `read_graph`; a multigraph's keys may be types.
        """
        weight = {"weight": None, None: "none"}.get(weight, weight)
        options = ReadOptions(
            weight=weight, node_type_column=node_type_column, edge_type_column=edge_type_column
        )
        return cls.of(networkx.from_networkx(network, options))

    @classmethod
    def from_pyg(cls, data: Any, *, directed: bool | None = None) -> "Graph":
        """From the edges, `edge_weight` and `x` of a `Data` or `HeteroData`; never `y`.

        Directed if an edge lacks its reverse. The nodes of a `HeteroData` are called `paper:0` and so on.
        """
        return cls.of(pyg.from_pyg(data, directed))

    def to_networkx(self) -> Any:
        """Columns become node attributes, the feature matrix `features`, and kinds and relations `type`.

        It is a multigraph if some pair is joined by several relations.
        """
        return networkx.to_networkx(self)

    def to_pyg(self) -> Any:
        """A `Data`, or with kinds or relations a `HeteroData`.

        `x` is the feature matrix and `node_ids` are the ids. Node columns are not carried over.
        """
        return pyg.to_pyg(self)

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
        ignored = {self.column_name(name, "`ignore=`"): "ignore" for name in _names(ignore)}
        return replace(self._without_kinds_of(ignored), column_types=chosen | ignored)

    def without_columns(self, names: Iterable[str]) -> "Graph":
        names = list(names)
        return replace(self._without_kinds_of(names), columns=self.columns.drop_columns(names))

    def with_kinds(self, kinds: Iterable[Hashable] | None) -> "Graph":
        """With these kinds of node, one for each, or with none. The edges' types are forgotten."""
        if kinds is None:
            notes = tuple(note for note in self.notes if not note.startswith(KINDS_NOTE))
            return replace(self, kinds=None, relations=None, notes=notes)
        names, codes = np.unique([str(plain_value(kind)) for kind in kinds], return_inverse=True)
        if len(codes) != self.n_nodes:
            raise InputError(
                f"There are {len(codes):,} kinds for {self.n_nodes:,} nodes. Give each node one."
            )
        found = Kinds(tuple(names.tolist()), codes.astype(np.int32)) if len(names) > 1 else None
        links = self.edge_list()
        relations = build_relations(Edges(links.row, links.col, links.data), found, self.directed)
        return replace(self.with_kinds(None), kinds=found, relations=relations)

    def with_rules(self, rules: int) -> "Graph":
        """As a model that was saved under that edition of the rules expects it."""
        return replace(self.with_kinds(None) if rules == 1 else self, rules=rules)

    def named_like(self, nodes: Iterable[Hashable] | pa.Array) -> "Graph":
        """With one of `aliases` as its ids, if more of `nodes` are found there."""
        if not (choices := self._alias_ids()):
            return self
        nodes = nodes if isinstance(nodes, pa.Array) else list(nodes)
        own, *found = [(ids.locate(nodes) >= 0).sum() for ids in (self.ids, *choices.values())]
        name = list(choices)[np.argmax(found)]
        if self.aliases == NUMBERINGS and found[0] == found[1] > 0:
            raise InputError(
                "The matrix does not name its nodes, and the given ones fit either way of numbering them. "
                "Say whether its first row is node 0 (`id_column='from-0'`) or 1 (`id_column='from-1'`)."
            )
        if max(found) <= own and (self.aliases != NUMBERINGS or not own):
            return self
        known = f"numbered {name.replace('-', ' ')}" if name in NUMBERINGS else f"known by their {name!r}"
        note = f"Nodes are {known}, as the labels name them so"
        return replace(self, ids=choices[name], aliases=(), notes=(*self.notes, note))

    def knows(self, cell: str) -> bool:
        """Whether some node answers to `cell`."""
        return any(ids.knows(cell) for ids in (self.ids, *self._alias_ids().values()))

    def _alias_ids(self) -> dict[str, NodeIds]:
        if self.aliases == NUMBERINGS:
            return {
                name: NodeIds(NodeIds.numbered(self.n_nodes, n).text) for n, name in enumerate(NUMBERINGS)
            }
        names = [name for name in self.aliases if name in self.columns.column_names]
        return {name: NodeIds(as_text(self.columns[name])) for name in names}

    def _without_kinds_of(self, columns: Collection[str]) -> "Graph":
        """A column that is left out may be the classes, which the kinds would then give away."""
        return self.with_kinds(None) if self.kinds and self.kinds.column in columns else self


def _names(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
