"""The options that name labels, classes and candidates, and the reading of them."""

import os
import re
from collections.abc import Collection, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fewnode.cli.console import note, notes
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.options import LABELS, ClassColumn, KeepSpelling, option, split_pairs
from fewnode.core.errors import InputError

if TYPE_CHECKING:
    from fewnode.labels.table import LabelTable
    from fewnode.tables.graph import Graph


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
        from fewnode.labels.merge import with_label_column

        return with_label_column(
            self.read_files(self.labels, source, graph, classes),
            graph,
            self.label_column,
            keep_spelling=self.keep_spelling,
            multi_label=self.multi_label,
            classes=classes,
        )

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
