"""The graph's ids in row order. Every worker holds them all, but only while it reads."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fewnode.core.ids import TEXT, NodeIds
from fewnode.core.shards import Link, stacked
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.partition.plan import Plan
from fewnode.partition.records import Records
from fewnode.tables.adjacency import Edges
from fewnode.tables.assemble import assemble
from fewnode.tables.columns import NODE_TYPE_NAME, plain_name
from fewnode.tables.edge_table import EdgeReader
from fewnode.tables.matrices import FeatureMatrix
from fewnode.tables.node_kinds import EDGES_JUDGED, node_kinds
from fewnode.tables.node_table import NodeTable, are_distinct
from fewnode.tables.options import ReadOptions, says_none
from fewnode.tables.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Numbered:
    """All `ids`, this worker's `edges` between their rows, and the notes on the nodes."""

    ids: pa.Array
    edges: Edges
    notes: list[str]


def number_nodes(
    plan: Plan, link: Link, listed: NodeTable | None, records: Records, features: FeatureMatrix | None
) -> Numbered:
    """`features` need have no columns."""
    n_listed, edges = 0 if listed is None else len(listed.ids), records.edges
    linked = stacked(link.share(records.ids[n_listed:])).unique()
    if listed and len(linked):
        is_linked = np.zeros(len(records.ids), dtype=bool)
        is_linked[edges.sources] = is_linked[edges.targets] = True
        anywhere = np.logical_or.reduce(link.share(is_linked[:n_listed]))
        linked = stacked([listed.ids.filter(anywhere), linked])
    further, notes = link.share(None if link.rank else _call_the_roll(plan, listed, linked, features))[0]
    ids = stacked([records.ids[:n_listed], further])

    if len(records.ids) > n_listed:
        if (rows := NodeIds(ids).locate(records.ids[n_listed:])).min() < 0:
            raise NeedsWholeGraph("some of its ids are spelt in two ways")
        row_of = np.concatenate([np.arange(n_listed), rows]).astype(np.int32)
        edges = replace(edges, sources=row_of[edges.sources], targets=row_of[edges.targets])
    _check_one_kind(plan.options, link, listed, ids, edges)
    return Numbered(ids, edges, notes)


def _call_the_roll(
    plan: Plan, listed: NodeTable | None, linked: pa.Array, features: FeatureMatrix | None
) -> tuple[pa.Array, list[str]]:
    """The ids after the listed ones, and notes, from a graph whose edges only name each `linked` node once.

    So the order of the rows, the spellings of an id and the checks are those of `read_graph`.
    """
    if listed and not are_distinct(listed.ids):
        raise NeedsWholeGraph(f"{listed.sheet.name} repeats an id")
    options = ReadOptions(source="source", target="target", id_column="", node_type_column="none")
    loops = Sheet(plan.edges[0].head.name, pa.table({"source": linked, "target": linked}))
    tables = [replace(listed, columns=pa.table({}))] if listed else []
    graph = assemble([EdgeReader(loops, options)], tables, features, options)
    return graph.ids.text[len(listed.ids) if listed else 0 :].cast(TEXT), list(graph.notes[1:-1])


def _check_one_kind(
    options: ReadOptions, link: Link, listed: NodeTable | None, ids: pa.Array, edges: Edges
) -> None:
    if says_none(options.node_type_column):
        return
    if options.node_type_column is not None or options.id_spaces:
        raise NeedsWholeGraph("it has several kinds of node")
    names = listed.columns.column_names if listed else []
    if listed is None or not (
        names := [name for name in names if NODE_TYPE_NAME.fullmatch(plain_name(name))]
    ):
        return
    counts = link.share(len(edges))
    step = sum(counts) // EDGES_JUDGED + 1
    own = edges.take(np.arange(-sum(counts[: link.rank]) % step, len(edges), step))
    sample, columns = Edges.joined(link.share(own)), stacked(link.share(listed.columns.select(names)))
    rows = np.arange(len(ids))
    columns = columns.take(pa.array(rows, mask=rows >= len(columns)))
    id_columns = listed.id_columns(rows[: len(listed.ids)], several=False)
    if kinds := node_kinds(NodeIds(ids), columns, sample, id_columns, [], options):
        raise NeedsWholeGraph(f"{kinds.column!r} gives kinds of node (`node_type_column='none'` merges them)")
