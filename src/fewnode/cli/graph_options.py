"""The options that name a graph's files, and the reading of them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from fewnode.cli.console import note
from fewnode.cli.options import GRAPH, LAYOUT, Encoding, option, split_pairs
from fewnode.core.errors import InputError

if TYPE_CHECKING:
    from fewnode.io.dialect import Dialect
    from fewnode.storage import SavedModel
    from fewnode.tables.graph import Graph


@dataclass(frozen=True)
class GraphOptions:
    # Tables are named by text, not by a Path, which would mangle a database's address.
    graph: Annotated[
        list[str] | None,
        Argument(
            metavar="GRAPH",
            help="A graph file, or tables of edges: files, or DATABASE#TABLE.",
            show_default=False,
        ),
    ] = None
    nodes: Annotated[
        list[str] | None, option(GRAPH, "FILE", "Node table; its columns become features. One for each kind.")
    ] = None
    features: Annotated[
        Path | None, option(GRAPH, "FILE", "A .npy or SciPy .npz matrix whose rows follow --nodes.")
    ] = None
    ignore: Annotated[list[str] | None, option(GRAPH, "COLUMN", "Not a feature. Repeatable.")] = None
    use: Annotated[list[str] | None, option(GRAPH, "COLUMN", "Only these are features. Repeatable.")] = None
    edge_type: Annotated[list[str] | None, option(GRAPH, "TYPE", "Keep only these edges. Repeatable.")] = None
    directed: Annotated[
        bool | None,
        option(GRAPH, "", "Default: as the file says, else undirected.", "--directed/--undirected"),
    ] = None
    id_column: Annotated[str | None, option(LAYOUT, "COLUMN", "The node table's ids.")] = None
    source_column: Annotated[str | None, option(LAYOUT, "COLUMN", "Where an edge starts.")] = None
    target_column: Annotated[str | None, option(LAYOUT, "COLUMN", "Where an edge ends.")] = None
    weight_column: Annotated[str | None, option(LAYOUT, "COLUMN", "Edge weights; 'none' drops them.")] = None
    edge_type_column: Annotated[str | None, option(LAYOUT, "COLUMN", "What --edge-type looks at.")] = None
    node_type_column: Annotated[
        str | None, option(LAYOUT, "COLUMN", "The kinds of node; 'none' merges them.")
    ] = None
    id_spaces: Annotated[
        bool | None,
        option(LAYOUT, "", "Whether each kind of node has its own ids.", "--id-spaces/--no-id-spaces"),
    ] = None
    column_type: Annotated[
        list[str] | None, option(LAYOUT, "COLUMN=TYPE", "text, category, number, date(-dmy, -mdy) or list.")
    ] = None
    header: Annotated[
        bool | None, option(LAYOUT, "", "Whether tables name their columns.", "--header/--no-header")
    ] = None
    encoding: Encoding = None
    decimal: Annotated[str | None, option(LAYOUT, "MARK", "The decimal mark: '.' or ','.")] = None
    sheet: Annotated[str | None, option(LAYOUT, "NAME", "The sheet of an Excel workbook.")] = None

    @property
    def paths(self) -> list[str | Path | None]:
        return [*(self.graph or ()), *(self.nodes or ()), self.features]

    @property
    def meaning(self) -> dict[str, Any]:
        """The options given that decide what the edges mean. A saved model remembers them."""
        names = (
            "directed",
            "edge_type",
            "edge_type_column",
            "weight_column",
            "node_type_column",
            "id_spaces",
        )
        return {name: getattr(self, name) for name in names if getattr(self, name) not in (None, [])}

    def following(self, model: "SavedModel | None") -> "GraphOptions":
        """Options that read a graph as a saved model's was read, except where these say otherwise."""
        if model is None:
            return self
        inherited = {name: value for name, value in model.read_with.items() if name not in self.meaning}
        if not any(self.paths):
            if replace(self, encoding=None, sheet=None) != GraphOptions():
                raise InputError("The options that say how to read a graph need its files. Give them too.")
        elif inherited:
            listed = "; ".join(
                f"{name.replace('_', ' ')} {str(value).strip('[]')}" for name, value in inherited.items()
            )
            note(f"Reading the graph as it was read for the model: {listed}.")
        return _ForModel(**vars(self) | inherited, model=model)

    @property
    def dialect(self) -> "Dialect":
        from fewnode.io.dialect import Dialect

        return Dialect(encoding=self.encoding, header=self.header, decimal=self.decimal, sheet=self.sheet)

    @property
    def side_dialect(self) -> "Dialect":
        """For label and candidate files, which need no header."""
        from fewnode.io.dialect import Dialect

        return Dialect(encoding=self.encoding, sheet=self.sheet)

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_graph`."""
        return {
            "directed": self.directed,
            "source": self.source_column,
            "target": self.target_column,
            "weight": self.weight_column,
            "id_column": self.id_column,
            "edge_types": [name for name in self.edge_type or () if name],
            "edge_type_column": self.edge_type_column,
            "use": self.use or (),
            "ignore": self.ignore or (),
            "types": dict(split_pairs(self.column_type, "--column-type")),
            "dialect": self.dialect,
            "node_type_column": self.node_type_column,
            "id_spaces": self.id_spaces,
        }

    def read(self) -> "Graph":
        from fewnode.core.graph import RULES

        return self._read(RULES)

    def _read(self, rules: int) -> "Graph":
        from fewnode.io.read import read_graph

        return read_graph(self.graph, self.nodes, self.features, rules=rules, **self.reading)

    def read_nodes(self, path: str, graph: "Graph") -> list[str]:
        """A list of the graph's nodes."""
        from fewnode.labels.files import read_nodes

        return read_nodes(path, graph, dialect=self.side_dialect, graph_files=self.paths)


@dataclass(frozen=True, kw_only=True)
class _ForModel(GraphOptions):
    """Without files, the graph is the model's own copy."""

    model: "SavedModel"

    def read(self) -> "Graph":
        return (
            self.model.as_read_then(self._read(self.model.rules))
            if any(self.paths)
            else self.model.own_graph()
        )
