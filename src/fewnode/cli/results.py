"""What `classify` and `predict` make of a fitted model: the table, the summary and the report."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fewnode.cli.console import note, notes, table
from fewnode.cli.options import OUTPUT, option
from fewnode.core.errors import InputError

if TYPE_CHECKING:
    from fewnode.core.prediction import Prediction
    from fewnode.methods.model import Fitted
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

    def check(self, inputs: list[Path | None], save: Path | None) -> None:
        """Refuse, before any work, outputs that could not be written or would replace an input."""
        from fewnode.io.write import check_format, check_outputs

        check_format(self.out)
        new_folder = save if save and not save.exists() else None
        check_outputs([self.out, self.report, new_folder], inputs)
        if self.report is not None and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"The report is a web page, so end {self.report} in .html.")

    def write(self, fitted: "Fitted", graph: "Graph", nodes: list[str] | None) -> None:
        """`graph` is as it was read, for a copy of it. `nodes` limits the output, which keeps its order."""
        import numpy as np

        from fewnode.io.write import prediction_table, write_table

        rows = fitted.prepared.rows(nodes)
        rows = rows if nodes is None else np.unique(rows)
        prediction = fitted.predict_rows(rows).with_min_confidence(self.min_confidence)
        result = prediction_table(prediction, self.probabilities)
        if self.explain:
            from fewnode.methods.explain import explain

            result = result.append_column("explanation", explain(fitted, rows).to_text())
        if self.report is not None:
            from fewnode.report.page import write_report

            write_report(fitted, self.report, prediction)
        write_table(result, self.out, graph)
        _print_summary(fitted, prediction)
        notes(f"Wrote {path}." for path in (self.out, self.report) if path is not None)


def _print_summary(fitted: "Fitted", prediction: "Prediction") -> None:
    from fewnode.report.summary import summarise

    summary = summarise(fitted, prediction)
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
