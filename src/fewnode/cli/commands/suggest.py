from pathlib import Path
from typing import Annotated

from fewnode.cli.console import note, notes
from fewnode.cli.method_options import MethodOptions
from fewnode.cli.options import (
    OUTPUT,
    CandidateOptions,
    GraphOptions,
    LabelOptions,
    caution_without_labels,
    option,
    read_labelled,
)
from fewnode.core.errors import InputError


def suggest(
    source: GraphOptions,
    given: LabelOptions,
    scope: CandidateOptions,
    choice: MethodOptions,
    count: Annotated[int, option(OUTPUT, "N", "How many nodes. Default 20.", min=1)] = 20,
    out: Annotated[
        Path | None, option(OUTPUT, "FILE", ".csv, .tsv, .xlsx, .parquet or .jsonl. Default: print CSV.")
    ] = None,
) -> None:
    """Pick the nodes most worth labelling, with no labels yet or with some.

    Fill in the file's `label` column, wholly or in part, and pass it to --labels.

    Example: fewnode suggest edges.csv --nodes nodes.csv --count 20 --out to-label.csv
    """
    from fewnode.api import suggest_with
    from fewnode.io.write import check_format, check_outputs, suggestion_table, write_table

    check_format(out, graph_formats=False)
    check_outputs([out], [*source.paths, *given.paths, scope.candidates])
    if out is not None:
        _refuse_to_lose_labels(out, source)
    method = choice.make()
    graph, labels = read_labelled(source, given)
    among = scope.read(source, graph)
    prepared = method.prepare(graph, text_model=choice.text_model)
    notes(prepared.inputs.features.notes)
    caution_without_labels(graph, labels)
    nodes = suggest_with(prepared, labels, count, among)
    write_table(suggestion_table(graph, prepared.rows(nodes)), out)
    advice = f"Fill in the label column of {out or 'this table'}, and pass it to --labels."
    note(f"Suggested {len(nodes):,} nodes. {advice}" if nodes else "No node is left to label.", "bold")


def _refuse_to_lose_labels(out: Path, source: GraphOptions) -> None:
    """Running the same command twice must not wipe out the labels typed in between."""
    from fewnode.labels.files import read_labels

    if not out.is_file() or not out.stat().st_size:
        return
    try:
        typed = read_labels(out, class_column="label", dialect=source.side_dialect).labels
    except InputError as error:
        raise InputError(
            f"{out} exists and may hold your labels, so it is left as it is. Give --out a new name."
        ) from error
    if typed:
        raise InputError(
            f"{out} holds {len(typed):,} labels. Pass it to --labels, and give --out a new name."
        )
