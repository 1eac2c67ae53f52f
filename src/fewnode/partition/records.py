"""A worker's stretch of the node table and of the edge tables, read by the rules for whole ones."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError
from fewnode.core.ids import TEXT
from fewnode.core.shards import Link, stacked
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.partition.plan import Plan
from fewnode.partition.stretches import SplitTable
from fewnode.tables.adjacency import Edges
from fewnode.tables.columns import as_text, trimmed
from fewnode.tables.edge_columns import is_score
from fewnode.tables.edge_table import EdgeReader, check_wanted_types, joined_edges
from fewnode.tables.node_table import NodeTable, best_match, id_cells, marked, says_total, usual_id_column
from fewnode.tables.numbering import number_ends
from fewnode.tables.numbers import read_numbers
from fewnode.tables.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Records:
    """Edges between places in `ids`: the listed nodes, then those that only this worker's edges name."""

    ids: pa.Array
    edges: Edges
    directed: bool
    notes: list[str]


def edge_readers(plan: Plan) -> list[EdgeReader]:
    heads = [table.head for table in plan.edges]
    return [EdgeReader(head, plan.options.for_edges(head, heads), len(heads) > 1) for head in heads]


def read_nodes(plan: Plan, link: Link) -> NodeTable | None:
    """With every worker's ids, and this worker's stretch of the other columns."""
    if (split := plan.nodes) is None:
        return None
    head, stretch = split.head, split.stretch(link)
    with _faults_as_in_whole(split, lambda whole: deque(whole.batches(), 0)):
        table = stretch.read()
    if (name := plan.options.id_column) is not None:
        name = head.column(name, "`id_column=`")
    elif (name := usual_id_column(head.names)) is None:
        name = _matching_column(table, head, edge_readers(plan), link)
    with _faults_as_in_whole(split, lambda whole: _check_ids(whole, name)):
        own = as_text(id_cells(head, table, name, np.arange(len(table))))
    ids = stacked(link.share(own))
    if len(ids) and says_total(ids[-1].as_py()):
        raise NeedsWholeGraph(f"{head.name} may end with a row of totals")
    return NodeTable(head, name, ids, marked(table.drop_columns([name]), head.decimal))


def read_edges(plan: Plan, link: Link, listed: NodeTable | None) -> Records:
    readers = edge_readers(plan)
    ends = [_own_ends(reader, split, link) for reader, split in zip(readers, plan.edges, strict=True)]
    ids, parts = number_ends(pa.array([], TEXT) if listed is None else listed.ids, chain(*ends))
    rows = iter(parts)
    tables = [reader.table(rows) for reader in readers]
    for reader in readers:
        reader.types_met = reduce(dict.__or__, link.share(reader.types_met))
    check_wanted_types(readers, plan.options)

    id_columns = [column for table in tables for column in table.id_columns]
    id_columns += listed.id_columns(np.empty(0), several=False) if listed else []
    if len({column.noun.key for column in id_columns if column.noun.name}) > 1 or any(
        reader.columns.source_kind for reader in readers
    ):
        raise NeedsWholeGraph("its columns of ids may name several kinds of node")
    edges, directed = joined_edges(tables, plan.options.directed)
    # A column with too many values to be types here may have few enough in the whole table.
    unread = any(
        reader.columns.type and len(table.edges) and table.edges.types is None
        for reader, table in zip(readers, tables, strict=True)
    )
    types = {name.casefold() for table in tables if len(table.edges) for name in table.edges.type_names}
    if unread or len(set().union(*link.share(types))) > 1:
        raise NeedsWholeGraph("its edges are of several types (`edge_type_column='none'` merges them)")
    notes = [note for table in tables for note in table.notes]
    # A worker without edges has no say.
    said = list(filter(None, link.share((directed, notes) if len(edges) else None)))
    if len({directed for directed, _ in said}) != 1:
        raise NeedsWholeGraph("only some of its edges are directed" if said else "it has no edges")
    return Records(ids, Edges(edges.sources, edges.targets, edges.weights), *said[0])


def _own_ends(reader: EdgeReader, split: SplitTable, link: Link) -> Iterator[pa.Array]:
    """The reader has chosen its columns on the table's head, and now reads this worker's stretch."""
    stretch, weight = split.stretch(link), reader.columns.weight
    if weight and reader.options.weight is None and is_score(weight):
        stretch = replace(
            stretch, rest=(_with_plain_scores(batch, weight, stretch) for batch in stretch.rest)
        )
    reader.sheet = stretch

    def ends() -> Iterator[pa.Array]:
        with _faults_as_in_whole(
            split, lambda whole: deque(EdgeReader(whole, reader.options, True).ends(), 0)
        ):
            yield from reader.ends()

    return ends()


def _with_plain_scores(batch: pa.Table, name: str, sheet: Sheet) -> pa.Table:
    """What becomes of other scores depends on the rows around them."""
    if not (read_numbers(batch[name], sheet.decimal).values >= 0).all():
        raise NeedsWholeGraph(f"the scores in {name!r} have gaps or signs (`weight='none'` drops them)")
    return batch


def _matching_column(table: pa.Table, head: Sheet, readers: Sequence[EdgeReader], link: Link) -> str:
    """Only the cells that are among the edges' sample of ids count, so only those travel."""
    ends = pa.concat_arrays([ids for reader in readers for ids in reader.sample()])
    found = {}
    for name in table.column_names:
        cells = pa.array([], TEXT) if pa.types.is_nested(table[name].type) else trimmed(table[name])
        found[name] = cells.filter(pc.is_in(cells, ends)).unique()
    shared = link.share(found)
    columns = {name: stacked([each[name] for each in shared]) for name in found}
    longest = max(map(len, columns.values()))
    padded = {name: stacked([cells, pa.nulls(longest - len(cells), TEXT)]) for name, cells in columns.items()}
    return best_match(pa.table(padded), ends) or head.names[0]


def _check_ids(sheet: Sheet, name: str) -> None:
    start = 0
    for batch in sheet.batches():
        id_cells(sheet, batch, name, np.arange(start, start := start + len(batch)))


@contextmanager
def _faults_as_in_whole(split: SplitTable, read: Callable[[Sheet], object]) -> Iterator[None]:
    """A stretch does not know the numbers of its rows, so the whole table is streamed up to its fault."""
    try:
        yield
    except NeedsWholeGraph:
        raise
    except InputError:
        read(split.whole())
        raise NeedsWholeGraph(f"{split.head.name} cannot be read in stretches") from None
