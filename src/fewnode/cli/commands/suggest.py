from pathlib import Path
from typing import Annotated

from fewnode.cli.console import note, notes
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions, LabelOptions, caution_without_labels
from fewnode.cli.method_options import MethodOptions, Model
from fewnode.cli.options import LABELS, OUTPUT, option

KindToLabel = Annotated[str | None, option(LABELS, "KIND", "The kind of node to label, or all.")]


def suggest(
    source: GraphOptions,
    given: LabelOptions,
    scope: CandidateOptions,
    choice: MethodOptions,
    kind: KindToLabel = None,
    count: Annotated[int, option(OUTPUT, "N", "How many nodes. Default 20.", min=1)] = 20,
    out: Annotated[
        Path | None, option(OUTPUT, "FILE", ".csv, .tsv, .xlsx, .parquet or .jsonl. Default: print CSV.")
    ] = None,
    model: Model = None,
) -> None:
    """Pick the nodes most worth labelling, with no labels yet or with some.

    Fill in the file's `label` column, wholly or in part, and pass it to --labels.
    Rows left blank do not come back. `fewnode label` asks in a page instead.

    Example: fewnode suggest edges.csv --nodes nodes.csv --count 20 --out to-label.csv
    """
    from fewnode.active.sheet import suggestion_table
    from fewnode.active.suggest import suggest_next
    from fewnode.api import prepare
    from fewnode.io.write import check_format, check_outputs, write_table
    from fewnode.labels.guard import protect_labels

    check_format(out, graph_formats=False)
    check_outputs([out], [*source.paths, *given.paths, scope.candidates])
    saved = choice.open(model)
    method, source = saved or choice.make(), source.following(saved)
    graph = source.read()
    notes(protect_labels(out, graph))
    labels = given.read(source, graph)
    graph = graph.named_like(labels)
    among = scope.read(source, graph)
    prepared = prepare(graph, labels, method=method, text_model=choice.text_model)
    caution_without_labels(graph, labels)
    rows, fitted = suggest_next(prepared, labels, count, among, kind)
    guesses = None if fitted is None else fitted.predict_rows(rows)
    write_table(suggestion_table(prepared.graph, rows, guesses), out)
    advice = f"Fill in the label column of {out or 'this table'}, and pass it to --labels."
    note(f"Suggested {len(rows):,} nodes. {advice}" if len(rows) else "No node is left to label.", "bold")
