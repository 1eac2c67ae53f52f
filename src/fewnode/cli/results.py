"""What `classify` and `predict` make of a fitted model: the table, the summary and the report."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fewnode.cli.console import note, notes, table
from fewnode.cli.options import OUTPUT, option
from fewnode.core.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from fewnode.methods.model import Fitted
    from fewnode.report.summary import Summary
    from fewnode.tables.graph import Graph

MOST_CLASSES, MOST_DOUBTS = 20, 10


@dataclass(frozen=True)
class ResultOptions:
    out: Annotated[
        Path | None,
        option(OUTPUT, "FILE", ".csv, .tsv, .parquet, .xlsx, .jsonl, .graphml or .gexf. Default: print CSV."),
    ] = None
    report: Annotated[Path | None, option(OUTPUT, "FILE", "A page to look at, as report.html.")] = None
    min_confidence: Annotated[
        float, option(OUTPUT, "CHANCE", "Leave less certain nodes unlabelled.", min=0, max=1)
    ] = 0
    probabilities: Annotated[bool, option(OUTPUT, "", "Add a column a class.", "--probabilities")] = False
    explain: Annotated[
        bool, option(OUTPUT, "", "Add a column of the labelled nodes that weighed most.", "--explain")
    ] = False
    other: Annotated[
        bool, option(OUTPUT, "", "Leave nodes unlabelled that look like none of the classes.", "--other")
    ] = False
    kind: Annotated[
        str | None, option(OUTPUT, "KIND", "List this kind of node, or all. Default: the labelled kind.")
    ] = None
    rank: Annotated[
        str | None, option(OUTPUT, "CLASS", "List the unlabelled nodes by their chance of this class.")
    ] = None
    precision: Annotated[
        float | None,
        option(OUTPUT, "SHARE", "Keep the surest answers, as many as are this often right.", min=0, max=1),
    ] = None
    with_column: Annotated[
        list[str] | None, option(OUTPUT, "COLUMN", "Copy a node column into the output. Repeatable.")
    ] = None

    def check(self, inputs: Iterable[str | Path | None], save: Path | None) -> None:
        """Refuse, before any work, outputs that could not be written or would replace an input."""
        from fewnode.io.write import check_format, check_outputs

        check_format(self.out)
        new_folder = save if save and not save.exists() else None
        check_outputs([self.out, self.report, new_folder], inputs)
        if self.report is not None and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"The report is a web page, so end {self.report} in .html.")

    def check_against(self, graph: "Graph") -> None:
        """Refuse, before the slow work, a column that `graph` lacks or an output that holds typed labels."""
        from fewnode.labels.guard import protect_labels

        self._columns(graph)
        notes(protect_labels(self.out, graph))

    def _columns(self, graph: "Graph") -> list[str]:
        return [graph.column_name(name, "--with-column") for name in self.with_column or ()]

    def write(self, fitted: "Fitted", graph: "Graph", nodes: list[str] | None) -> None:
        """`graph` is as it was read, for a copy of it. `nodes` limits the output, which keeps its order."""
        from fewnode.io.write import write_table

        # Writing takes memory, so the probabilities are let go first.
        result, summary = self._results(fitted, graph, nodes)
        write_table(result, self.out, graph)
        print_summary(summary)
        if self.rank is not None and self.precision is not None:
            share = f"{self.precision:.0%} or more"
            note(f"Listed {len(result):,} nodes, of which {share} should be {self.rank!r}.")
        notes(f"Wrote {path}." for path in (self.out, self.report) if path is not None)

    def _results(
        self, fitted: "Fitted", graph: "Graph", nodes: list[str] | None
    ) -> "tuple[pa.Table, Summary]":
        """The table and the summary. Writes the report."""
        import numpy as np

        from fewnode.io.write import prediction_table
        from fewnode.report.summary import summarise

        listed = None if nodes is None else graph.ids.values(np.unique(fitted.prepared.rows(nodes)))
        prediction = fitted.decide(
            listed, kind=self.kind, other=self.other, min_confidence=self.min_confidence
        )
        if self.rank is None and self.precision is not None:
            prediction = prediction.with_precision(self.precision)
        shown = prediction if self.rank is None else prediction.ranked(self.rank, self.precision)
        result = prediction_table(
            shown, self.probabilities, None if self.rank is None else shown.class_number(self.rank)
        )
        for name, cells in replace(shown, columns=graph.columns).node_columns(self._columns(graph)).items():
            result = result.append_column(name, cells)
        if self.explain:
            from fewnode.methods.explain import explain

            result = result.append_column("explanation", explain(fitted, shown.rows).to_text())
        if self.report is not None:
            from fewnode.report.page import write_report

            write_report(fitted, self.report, prediction)
        return result, summarise(fitted, prediction)


def print_summary(summary: "Summary") -> None:
    rows = [
        (
            size.name,
            f"{size.given:,}",
            f"{size.predicted:,}",
            f"{size.confidence:.0%}" if size.predicted else "-",
        )
        for size in summary.classes[:MOST_CLASSES]
    ]
    note("")
    table(("class", "given", "predicted", "confidence"), rows, stderr=True)
    if (rest := len(summary.classes) - MOST_CLASSES) > 0:
        note(f"... and {rest:,} smaller classes")
    note("")
    note(summary.outcome, "bold")
    notes(summary.notes)
    for warning in summary.warnings:
        note(warning, "yellow")
    if summary.doubts:
        note("These given labels were kept, but are worth a second look:", "yellow")
        for doubt in summary.doubts[:MOST_DOUBTS]:
            note(f"  {doubt.node} is labelled {doubt.given!r}, but looks like {doubt.likely!r}.")
        if (rest := len(summary.doubts) - MOST_DOUBTS) > 0:
            note(f"  ... and {rest:,} more, which --report lists.")
