from pathlib import Path
from typing import Annotated

from fewnode.cli.console import note, notes
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions
from fewnode.cli.method_options import MethodOptions
from fewnode.cli.options import LABELS, METHOD, OUTPUT, option
from fewnode.cli.results import ResultOptions


def find(
    source: GraphOptions,
    like: Annotated[str, option(LABELS, "FILE", "The examples: a list of node ids.")],
    scope: CandidateOptions,
    choice: MethodOptions,
    unlike: Annotated[str | None, option(LABELS, "FILE", "Nodes that are not what you seek.")] = None,
    top: Annotated[int | None, option(OUTPUT, "N", "List only the best N. Default: all.", min=1)] = None,
    out: Annotated[
        Path | None, option(OUTPUT, "FILE", ".csv, .tsv, .xlsx, .parquet or .jsonl. Default: print CSV.")
    ] = None,
    report: Annotated[Path | None, option(OUTPUT, "FILE", "A page to look at, as report.html.")] = None,
    model: Annotated[Path | None, option(METHOD, "DIR", "Start from a model of `fewnode prepare`.")] = None,
) -> None:
    """Rank the nodes by how much they are like a few examples.

    Example: fewnode find edges.csv --nodes nodes.csv --like known.txt --top 50
    """
    import pyarrow as pa

    from fewnode import questions
    from fewnode.api import prepare
    from fewnode.io.write import check_format, write_table
    from fewnode.labels.guard import protect_labels

    check_format(out, graph_formats=False)
    ResultOptions(out, report).check([*source.paths, like, unlike, scope.candidates], None)
    saved = None if model is None else choice.open(model)
    method = saved or choice.make()
    source = source if saved is None else source.following(saved.read_with)
    graph = source.read(saved)
    notes(protect_labels(out, graph))
    examples = source.read_nodes(like, graph)
    graph = graph.named_like(examples)
    counter_examples = source.read_nodes(unlike, graph) if unlike else []
    among = scope.read(source, graph)

    graph = graph if saved else questions.hide_markers(graph, examples)
    prepared = prepare(graph, method=method, text_model=choice.text_model)
    given = prepared.rows(examples), prepared.rows(counter_examples)
    ranking = questions.find(prepared, *given, None if among is None else prepared.rows(among))
    if report is not None:
        from fewnode.report.ranking import write_ranking_report

        write_ranking_report(prepared, *given, ranking.rows[:top], ranking.scores[:top], report)
    write_table(pa.Table.from_pandas(ranking.to_frame(top), preserve_index=False), out)
    note(f"Ranked {len(ranking):,} nodes. To improve it, add hits to --like and misses to --unlike.", "bold")
    notes(f"Wrote {path}." for path in (out, report) if path is not None)
