from pathlib import Path
from typing import Annotated

from fewnode.cli.console import note, notes
from fewnode.cli.graph_options import GraphOptions
from fewnode.cli.label_options import CandidateOptions
from fewnode.cli.method_options import MethodOptions, Model
from fewnode.cli.options import LABELS, OUTPUT, option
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
    model: Model = None,
) -> None:
    """Rank the nodes by how much they are like a few examples.

    Example: fewnode find edges.csv --nodes nodes.csv --like known.txt --top 50
    """
    import pyarrow as pa

    from fewnode.api import rank
    from fewnode.io.write import check_format, write_table
    from fewnode.labels.guard import protect_labels

    check_format(out, graph_formats=False)
    ResultOptions(out, report).check([*source.paths, like, unlike, scope.candidates], None)
    saved = choice.open(model)
    method, source = saved or choice.make(), source.following(saved)
    graph = source.read()
    notes(protect_labels(out, graph))
    examples = source.read_nodes(like, graph)
    graph = graph.named_like(examples)
    counter_examples = source.read_nodes(unlike, graph) if unlike else []
    ranking = rank(
        graph,
        examples,
        counter_examples,
        candidates=scope.read(source, graph),
        method=method,
        text_model=choice.text_model,
    )
    if report is not None:
        from fewnode.report.ranking import write_ranking_report

        write_ranking_report(ranking.head(top), report)
    write_table(pa.Table.from_pandas(ranking.head(top).to_frame(), preserve_index=False), out)
    note(f"Ranked {len(ranking):,} nodes. To improve it, add hits to --like and misses to --unlike.", "bold")
    notes(f"Wrote {path}." for path in (out, report) if path is not None)
