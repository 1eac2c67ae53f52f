"""The caller's side of a divided `classify`: it reads the labels, and tells the workers what to do."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError
from fewnode.core.labels import LabelMapping
from fewnode.core.progress import announce
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.io.read import Paths, listed_paths
from fewnode.io.source import AnyPath
from fewnode.io.write import can_join, check_format, check_outputs, join_tables
from fewnode.labels.classes import ClassSource, read_classes
from fewnode.labels.leaks import hide_labels
from fewnode.methods.base import Method
from fewnode.methods.registry import make_method, method_name
from fewnode.methods.tasks import Shares
from fewnode.ops.device import wants_gpu, with_cpu_in_reserve
from fewnode.ops.parallel import cluster
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.partition.given import Given
from fewnode.partition.plan import Plan, make_plan
from fewnode.partition.worker import Output
from fewnode.questions.names import reads_names
from fewnode.report.summary import Summary

if TYPE_CHECKING:
    from fewnode.partition.gang import Steps


def classify_on_cluster(
    path: Paths,
    nodes: Paths = None,
    features: AnyPath | None = None,
    *,
    out: AnyPath,
    ray_address: str,
    labels: Paths | LabelMapping = None,
    label_column: str | None = None,
    class_column: str | None = None,
    keep_spelling: bool = False,
    multi_label: bool | None = None,
    classes: ClassSource | None = None,
    shares: Shares = None,
    candidates: AnyPath | Iterable[Hashable] | None = None,
    method: str | Method = "auto",
    other: bool = False,
    min_confidence: float = 0,
    precision: float | None = None,
    probabilities: bool = False,
    with_columns: Sequence[str] = (),
    workers: int | None = None,
    **reading: Any,
) -> Summary:
    """Classify a graph that no one process need hold, and write to `out` what `fewnode classify` would.

    `path`, `nodes`, `features` and `reading` are the arguments of `read_graph`. The tables are CSV or
    Parquet, as files or folders of parts, at paths that every worker sees. `labels` are files or
    `{node: class}`, and `candidates` a file or ids. There is a worker on each Ray node, or `workers` in all.
    A job that cannot be divided raises an `InputError` that says why.

    >>> fewnode.classify_on_cluster("edges/", labels="labels.csv", out="out.csv", ray_address="auto")
    """
    method = make_method(method) if isinstance(method, str) else method
    if not method.abilities.runs_on_shards:
        raise NeedsWholeGraph(f"{method_name(method)} needs the whole graph")
    check_format(out)
    if not can_join(out):
        raise NeedsWholeGraph(f"{out} is not a CSV, TSV, JSON Lines or Parquet file")
    if workers is not None and workers < 1:
        raise InputError(f"`workers=` is {workers}, but must be at least 1.")
    said = reading.get("dialect", AS_SHOWN)
    given = Given(
        labels,
        label_column,
        class_column,
        {
            "keep_spelling": keep_spelling,
            "multi_label": multi_label,
            "classes": None if classes is None else read_classes(classes),
        },
        shares,
        list(candidates)
        if isinstance(candidates, Iterable) and not isinstance(candidates, str)
        else candidates,
        Dialect(encoding=reading.get("encoding") or said.encoding, sheet=said.sheet),
    )
    check_outputs([out], [*listed_paths(path), *listed_paths(nodes), features, *given.files])
    plan = make_plan(path, nodes, features, **reading)
    output = Output(
        Path(out).expanduser().absolute(), other, min_confidence, precision, probabilities, with_columns
    )

    spellings = given.spellings(output.path)

    def on(device: str) -> Summary:
        from fewnode.partition.gang import with_workers

        # Ray shows a worker only the GPU that it was given.
        there = replace(method, device=device.partition(":")[0])
        return with_workers(partial(_lead, plan, given, spellings, there, output), workers, wants_gpu(device))

    with cluster(ray_address):
        return with_cpu_in_reserve(on, method.device)


def _lead(
    plan: Plan, given: Given, spellings: pa.Array, method: Method, output: Output, take: "Steps"
) -> Summary:
    """One attempt. The output appears whole, at the very end, or not at all."""
    with TemporaryDirectory(
        prefix=".fewnode-", dir=output.path.resolve().parent, ignore_cleanup_errors=True
    ) as drafts:
        take("read", plan, Path(drafts))
        excerpt = take("excerpt", spellings, given.label_column)
        graph = excerpt.graph
        labels, nodes, task = given.read(graph)
        output = replace(
            output, columns=[graph.column_name(name, "`with_column=`") for name in output.columns]
        )
        shown = hide_labels(graph, labels)
        uses, notes = take(
            "encode", sorted(set(graph.columns.column_names) - set(shown.columns.column_names))
        )
        if reads_names(task, uses):
            raise NeedsWholeGraph("the names of its classes are matched with all the text")
        announce([*take("protect", output.path, graph), *shown.notes, *notes])

        take("prepare", method)
        take("fit", excerpt.widened(task))
        listed = None if nodes is None else excerpt.rows[np.unique(graph.ids.rows(nodes, "candidates"))]
        parts, summary = take("write", output, listed)
        join_tables(parts, output.path)
    return summary
