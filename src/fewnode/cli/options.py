"""The options that commands share, each declared once, and the reading of the files that they name."""

import json
import os
import re
from collections.abc import Collection, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fewnode.cli.console import note, notes
from fewnode.core.errors import InputError

if TYPE_CHECKING:
    from fewnode.io.dialect import Dialect
    from fewnode.labels.table import LabelTable
    from fewnode.storage import SavedModel
    from fewnode.tables.graph import Graph

GRAPH, LABELS, OUTPUT, METHOD = "Graph", "Labels", "Output", "Method"
LAYOUT = "Unusual files"
MAX_SEED = 2**32 - 1


def option(panel: str, metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False, **limits)


Seed = Annotated[int, Option(min=0, max=MAX_SEED, help="The same seed gives the same result.")]
Device = Annotated[str, option(METHOD, "NAME", "cpu (default), cuda or cuda:N.")]
TextModel = Annotated[
    str | None, option(METHOD, "NAME", "Also encode text with a sentence-transformers model; or auto.")
]
Settings = Annotated[
    list[str] | None, option(METHOD, "NAME=VALUE", "A setting, such as preset=paper. Repeatable.", "--set")
]
Encoding = Annotated[str | None, option(LAYOUT, "NAME", "For text that is not UTF-8, as cp1252.")]
ClassColumn = Annotated[str | None, option(LAYOUT, "COLUMN", "The classes in a label file.")]
KeepSpelling = Annotated[
    bool, option(LAYOUT, "", "Keep apart classes that differ in case or spaces.", "--keep-spelling")
]


@dataclass(frozen=True)
class GraphOptions:
    # Tables are named by text, not by a Path, which would mangle a database's address.
    graph: Annotated[
        list[str] | None,
        Argument(
            metavar="[GRAPH]...",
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

    def following(self, saved: dict[str, Any]) -> "GraphOptions":
        """These options, with a saved model's `meaning` where none was given."""
        inherited = {name: value for name, value in saved.items() if name not in self.meaning}
        if inherited:
            listed = "; ".join(
                f"{name.replace('_', ' ')} {str(value).strip('[]')}" for name, value in inherited.items()
            )
            note(f"Reading the graph as it was read for the model: {listed}.")
        return replace(self, **inherited)

    @property
    def dialect(self) -> "Dialect":
        from fewnode.io.dialect import Dialect

        return Dialect(encoding=self.encoding, header=self.header, decimal=self.decimal, sheet=self.sheet)

    @property
    def side_dialect(self) -> "Dialect":
        """For label and candidate files, which need no header."""
        from fewnode.io.dialect import Dialect

        return Dialect(encoding=self.encoding, sheet=self.sheet)

    def read(self, model: "SavedModel | None" = None) -> "Graph":
        """The graph; for a saved `model`, read as its own graph was."""
        from fewnode.core.graph import RULES
        from fewnode.io.read import read_graph

        graph = read_graph(
            self.graph,
            self.nodes,
            self.features,
            directed=self.directed,
            source=self.source_column,
            target=self.target_column,
            weight=self.weight_column,
            id_column=self.id_column,
            edge_types=[name for name in self.edge_type or () if name],
            edge_type_column=self.edge_type_column,
            use=self.use or (),
            ignore=self.ignore or (),
            types=dict(split_pairs(self.column_type, "--column-type")),
            dialect=self.dialect,
            node_type_column=self.node_type_column,
            id_spaces=self.id_spaces,
            rules=RULES if model is None else model.rules,
        )
        return graph if model is None else model.as_read_then(graph)

    def read_nodes(self, path: str, graph: "Graph") -> list[str]:
        """A list of the graph's nodes."""
        from fewnode.labels.files import read_nodes

        return read_nodes(path, graph, dialect=self.side_dialect, graph_files=self.paths)


@dataclass(frozen=True)
class LabelOptions:
    labels: Annotated[
        list[str] | None, option(LABELS, "FILE", "Nodes and their classes. A later file corrects an earlier.")
    ] = None
    label_column: Annotated[
        str | None, option(LABELS, "COLUMN", "A node column of classes, blank where unknown.")
    ] = None
    class_column: ClassColumn = None
    keep_spelling: KeepSpelling = False
    multi_label: Annotated[
        bool | None,
        option(
            LABELS,
            "",
            "Whether a node may have several classes. Default: as the labels show.",
            "--multi-label/--no-multi-label",
        ),
    ] = None

    @property
    def paths(self) -> list[str | Path | None]:
        return list(self.labels or ())

    def require(self) -> None:
        if not self.labels and self.label_column is None:
            raise InputError(
                "Give some labels, as --labels FILE or --label-column COLUMN. "
                "If you have none yet, `fewnode label` helps to make them; --classes needs only names."
            )

    def read(self, source: GraphOptions, graph: "Graph", classes: Collection | None = None) -> "LabelTable":
        """The labels of the files and of the column, as one table."""
        from fewnode.labels.merge import add_labels
        from fewnode.labels.table import labels_from_column

        files = self.read_files(self.labels, source, graph, classes)
        if self.label_column is None:
            return files
        column = labels_from_column(
            graph.named_like(files),
            self.label_column,
            keep_spelling=self.keep_spelling,
            multi_label=self.multi_label,
            classes=classes,
        )
        return add_labels(column, files, self.keep_spelling, f"the column {self.label_column!r}")

    def read_files(
        self,
        paths: list[str] | str | None,
        source: GraphOptions,
        graph: "Graph",
        classes: Collection | None = None,
    ) -> "LabelTable":
        from fewnode.labels.files import read_labels
        from fewnode.labels.table import LabelTable

        if not paths:
            return LabelTable({})
        return read_labels(
            paths,
            graph,
            class_column=self.class_column,
            keep_spelling=self.keep_spelling,
            multi_label=self.multi_label,
            classes=classes,
            dialect=source.side_dialect,
            graph_files=source.paths,
        )


@dataclass(frozen=True)
class CandidateOptions:
    candidates: Annotated[
        str | None, option(LABELS, "FILE", "Only these nodes belong to the classes and are listed.")
    ] = None
    where: Annotated[
        list[str] | None, option(LABELS, "COLUMN=VALUE", "The candidates by a cell, as type=airport.")
    ] = None

    def read(self, source: GraphOptions, graph: "Graph") -> list[str] | None:
        from fewnode.tables.selection import nodes_where

        listed = source.read_nodes(self.candidates, graph) if self.candidates else None
        return nodes_where(graph, split_pairs(self.where, "--where"), listed) if self.where else listed


@dataclass(frozen=True)
class ClassOptions:
    classes: Annotated[
        str | None, option(LABELS, "FILE|A,B,C", "The complete list of classes. They need no label.")
    ] = None
    shares: Annotated[
        str | None,
        option(LABELS, "CLASS=SHARE,...", "Known class shares, as fraud=0.02; or labels, or equal."),
    ] = None

    @property
    def paths(self) -> list[Path]:
        return [Path(self.classes)] if self.classes and os.path.isfile(self.classes) else []

    def read(self) -> dict[str, Any]:
        """The `classes` and `shares` of `fewnode.fit`."""
        from fewnode.labels.classes import read_classes

        return {
            "classes": None if self.classes is None else read_classes(self.classes),
            "shares": self._shares(),
        }

    def _shares(self) -> dict[str, float] | str | None:
        if self.shares is None or "=" not in self.shares:
            return self.shares
        # A class's name may hold a comma, and a share may have a decimal comma or be in percent.
        pair = r"\s*([^=]+?)\s*=\s*(\d*[.,]?\d+(?:e-?\d+)?)\s*(%?)\s*(?:[,;]|$)"
        if not re.fullmatch(f"(?:{pair})+", self.shares):
            raise InputError(f"--shares takes pairs such as fraud=0.02,spam=5%, not {self.shares!r}.")
        return {
            name: float(share.replace(",", ".")) / (100 if percent else 1)
            for name, share, percent in re.findall(pair, self.shares)
        }


def read_labelled(source: GraphOptions, given: LabelOptions) -> "tuple[Graph, LabelTable]":
    """The graph, without the columns that hold classes, and `{node: class}`. Says what was read."""
    from fewnode.labels.leaks import hide_labels

    graph = source.read()
    table = given.read(source, graph)
    graph = hide_labels(graph.named_like(table), table)
    notes(graph.notes)
    return graph, table


def caution_without_labels(graph: "Graph", labels: Sized) -> None:
    if graph.columns.num_columns and not labels:
        note("With no labels, a column of classes cannot be recognised. If there is one, --ignore it.")


def split_pairs(pairs: list[str] | None, flag: str) -> list[tuple[str, str]]:
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"{flag} takes NAME=VALUE, not {pair!r}.")
    return [(name.strip(), value) for name, value in (pair.split("=", 1) for pair in pairs or ())]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """The settings of `--set`. A value is read as JSON where it is JSON, and otherwise as text."""
    settings: dict[str, Any] = {}
    for name, text in split_pairs(pairs, "--set"):
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        settings[name.replace("-", "_")] = tuple(value) if isinstance(value, list) else value
    return settings
