from pathlib import Path
from typing import Annotated

from fewnode.cli.console import note, notes
from fewnode.cli.method_options import MethodOptions
from fewnode.cli.options import LABELS, METHOD, OUTPUT, CandidateOptions, GraphOptions, option


def find(
    source: GraphOptions,
    like: Annotated[Path, option(LABELS, "FILE", "The examples: a list of node ids.")],
    scope: CandidateOptions,
    choice: MethodOptions,
    unlike: Annotated[Path | None, option(LABELS, "FILE", "Nodes that are not what you seek.")] = None,
    top: Annotated[int | None, option(OUTPUT, "N", "List only the best N. Default: all.", min=1)] = None,
    out: Annotated[
        Path | None, option(OUTPUT, "FILE", ".csv, .tsv, .xlsx, .parquet or .jsonl. Default: print CSV.")
    ] = None,
    model: Annotated[Path | None, option(METHOD, "DIR", "Start from a model of `fewnode prepare`.")] = None,
) -> None:
    """Rank the nodes by how much they are like a few examples.

    Example: fewnode find edges.csv --nodes nodes.csv --like known.txt --top 50
    """
    import pyarrow as pa

    from fewnode import questions
    from fewnode.api import prepare
    from fewnode.io.write import check_format, check_outputs, write_table
    from fewnode.labels.files import read_nodes

    check_format(out, graph_formats=False)
    check_outputs([out], [*source.paths, like, unlike, scope.candidates])
    saved = None if model is None else choice.open(model)
    method = saved or choice.make()
    source = source if saved is None else source.following(saved.read_with)
    graph = source.read() if saved is None else saved.as_read_then(source.read())
    examples = read_nodes(like, graph, dialect=source.side_dialect)
    counter_examples = read_nodes(unlike, graph, dialect=source.side_dialect) if unlike else []
    among = scope.read(source, graph)
    prepared = prepare(graph, method=method, text_model=choice.text_model)
    rows = prepared.rows
    ranking = questions.find(
        prepared, rows(examples), rows(counter_examples), None if among is None else rows(among)
    )
    write_table(pa.Table.from_pandas(ranking.to_frame(top), preserve_index=False), out)
    note(
        f"Ranked {len(ranking):,} nodes. Put wrong ones in --unlike and right ones in --like to improve it.",
        "bold",
    )
    notes(f"Wrote {path}." for path in (out,) if path is not None)
