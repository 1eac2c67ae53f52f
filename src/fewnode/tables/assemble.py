"""From edge tables, node tables and a feature matrix to a graph."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.core.graph import RULES, GraphData, Matrix
from fewnode.core.ids import TEXT, NodeIds
from fewnode.core.kinds import Kinds
from fewnode.tables.adjacency import Edges, build_adjacency, build_relations
from fewnode.tables.edge_columns import lists_nodes, refuse_labels
from fewnode.tables.edge_table import EdgeReader, EdgeTable, check_wanted_types, joined_edges
from fewnode.tables.id_columns import IdColumn, members_of
from fewnode.tables.matrices import FeatureMatrix
from fewnode.tables.node_kinds import node_kinds
from fewnode.tables.node_table import NodeTable, best_match, distinct_columns, joined_columns, name_columns
from fewnode.tables.numbering import number_ends, whole_numbers
from fewnode.tables.options import ReadOptions
from fewnode.tables.sheet import Sheet
from fewnode.tables.spaces import Space, collide, find_spaces, separate
from fewnode.tables.spellings import merge_spellings, mistyping_notes

KINDS_NOTE = "Kinds of node"
# With a smaller share of the nodes in both tables, the wrong column was read.
_LEAST_OVERLAP = 0.1


def open_sheets(
    edges: Sequence[Sheet], nodes: Sequence[Sheet], options: ReadOptions
) -> tuple[list[EdgeReader], list[NodeTable]]:
    """Without `nodes`, a table among the `edges` may turn out to list nodes."""
    for sheet in edges[1:]:
        refuse_labels(sheet)
    if not nodes:
        nodes = [sheet for sheet in edges if lists_nodes(sheet, options)]
        edges = [sheet for sheet in edges if sheet not in nodes]
    readers = [EdgeReader(sheet, options.for_edges(sheet, edges), len(edges) > 1) for sheet in edges]
    ends = _sample(readers)
    return readers, [
        NodeTable.read(sheet, options.for_nodes(sheet, nodes).id_column, ends) for sheet in nodes
    ]


def assemble(
    readers: Sequence[EdgeReader],
    tables: Sequence[NodeTable],
    features: FeatureMatrix | None,
    options: ReadOptions,
) -> GraphData:
    """Nodes come in the node tables' order; those that only the edges name follow, sorted."""
    ids, listed, edge_tables = _read(readers, tables)
    check_wanted_types(readers, options)
    if not len(ids):
        owner = readers[0].sheet.name if readers else "The graph"
        raise InputError(f"{owner} has no edges, and no node is listed. Add edges, or nodes with `nodes=`.")
    id_columns = [
        *(
            c
            for table, rows in zip(tables, listed, strict=True)
            for c in table.id_columns(rows, len(tables) > 1)
        ),
        *(column for table in edge_tables for column in table.id_columns),
    ]
    notes = [note for table in edge_tables for note in table.notes]
    nodes, spaces = _identify(ids, _count(listed), id_columns, options, notes)
    _check_overlap(readers, tables, id_columns, len(nodes))
    notes += _node_notes(tables, nodes.text[_count(listed) :], bool(readers))

    matrix = None if features is None else features.matrix
    if features is not None and tables:
        # The matrix may cover the first table alone, as where only one kind has features.
        n_rows = len(listed[0]) if features.matrix.shape[0] == len(listed[0]) else _count(listed)
        matrix = features.for_nodes(n_rows, len(nodes), " and ".join(table.sheet.name for table in tables))
    elif features is not None:
        nodes = _rows_by_number(nodes, id_columns, features, notes)
    columns = joined_columns(tables, listed, len(nodes))
    edges, directed = joined_edges(edge_tables, options.directed)
    kinds = node_kinds(nodes, columns, edges, id_columns, spaces, options)
    graph = connect(nodes, edges, directed, columns, matrix, notes, kinds, options.rules)
    if options.rules == 1 or options.id_column is not None:
        return graph
    return replace(graph, aliases=tuple(distinct_columns(columns, name_columns(columns))))


def connect(
    ids: NodeIds,
    edges: Edges,
    directed: bool,
    columns: pa.Table | None = None,
    features: Matrix | None = None,
    notes: Sequence[str] = (),
    kinds: Kinds | None = None,
    rules: int = RULES,
) -> GraphData:
    """The last step of every way to make a graph."""
    if not len(ids):
        raise InputError("The graph has no nodes. Give it at least the nodes that you have labels for.")
    # Arrow keeps the memory of the text that was read, where NumPy and PyTorch could not use it.
    pa.default_memory_pool().release_unused()
    relations = build_relations(edges, kinds, directed) if rules > 1 else None
    adjacency, said = build_adjacency(edges, len(ids), directed, add_up=rules > 1)
    columns = pa.table({}) if columns is None or not columns.num_columns else columns
    notes = (*notes, *([_kinds_note(kinds)] if kinds else []), f"{len(ids):,} nodes, {said}")
    return GraphData(ids, adjacency, directed, columns, features, notes, {}, kinds, relations, rules=rules)


def _sample(readers: Sequence[EdgeReader]) -> pa.Array:
    return pa.concat_arrays([pa.array([], TEXT), *(ids for reader in readers for ids in reader.sample())])


def _read(
    readers: Sequence[EdgeReader], tables: Sequence[NodeTable]
) -> tuple[pa.Array, list[np.ndarray], list[EdgeTable]]:
    """All ids, the rows of each node table among them, and the edge tables."""
    ends = chain.from_iterable(reader.ends() for reader in readers)
    if len(tables) == 1 and tables[0].kinds is None:
        ids, parts = number_ends(tables[0].ids, ends)
        parts.insert(0, np.arange(len(tables[0].ids), dtype=np.int32))
    else:
        listed = [table.ids for table in tables]
        ids, parts = number_ends(pa.chunked_array(listed, TEXT).unique(), chain(listed, ends))
    rows = iter(parts)
    return ids, [np.array(next(rows)) for _ in tables], [reader.table(rows) for reader in readers]


def _identify(
    ids: pa.Array, n_listed: int, id_columns: Sequence[IdColumn], options: ReadOptions, notes: list[str]
) -> tuple[NodeIds, list[Space]]:
    """One node for two spellings of an id, and two for one id in two spaces. Adds to `notes`."""
    spaces = []
    if options.rules > 1:
        ids, respelled = merge_spellings(ids, n_listed, id_columns)
        notes += respelled
        spaces = find_spaces(ids, id_columns, options.id_spaces)
    notes += mistyping_notes(ids)
    if not collide(spaces):
        return NodeIds(ids), spaces
    nodes = separate(ids, id_columns, spaces)
    example = next(space.noun.name for space in spaces if space.noun.name != nodes.home)
    notes.append(f"Each kind of node has its own ids, written as '{example}:ID'")
    return nodes, spaces


def _count(listed: Sequence[np.ndarray]) -> int:
    """How many nodes the tables list."""
    return max((int(rows.max(initial=-1)) + 1 for rows in listed), default=0)


def _check_overlap(
    readers: Sequence[EdgeReader], tables: Sequence[NodeTable], id_columns: Sequence[IdColumn], n_nodes: int
) -> None:
    listed = members_of([column for column in id_columns if column.lists_nodes], n_nodes)
    if not tables or listed.all():
        return
    linked = members_of([column for column in id_columns if not column.lists_nodes], n_nodes)
    check_shared(tables[0], readers[0].sheet.name, (listed & linked).sum(), linked.sum(), _sample(readers))


def check_shared(table: NodeTable, owner: str, shared: int, n_linked: int, ends: pa.Array) -> None:
    """`shared` of the `n_linked` nodes of `owner` are in the table; `ends` are some of their ids."""
    if shared >= _LEAST_OVERLAP * min(len(table.ids), n_linked):
        return
    better = best_match(table.columns, ends)
    remedy = (
        f"The column {better!r} matches better: use `id_column={better!r}`"
        if better
        else "Write the ids alike"
    )
    raise InputError(
        f"Only {shared:,} of the {n_linked:,} nodes in {owner} are in {table.sheet.name}, so the wrong "
        f"column was probably read. The edges have ids like {some(ends[:3].to_pylist())}, and the column "
        f"{table.id_name!r} has {some(table.ids[:3].to_pylist())}. {remedy}, or name the right columns with "
        "`source=`, `target=` and `id_column=`."
    )


def _node_notes(tables: Sequence[NodeTable], added: pa.Array, has_edges: bool) -> list[str]:
    notes = [note for table in tables for note in table.notes()]
    if notes and len(added):
        notes[-1] += f"; added {len(added):,} that only the edges name ({some(added[:4].to_pylist(), 3)})"
    return notes if has_edges else [*notes, "No edges were given, so each node is judged by its own columns"]


def _kinds_note(kinds: Kinds) -> str:
    sizes = sorted(zip(kinds.counts, kinds.names, strict=True), reverse=True)
    listed = ", ".join(f"{name} ({count:,})" for count, name in sizes[:8]) + (", ..." if sizes[8:] else "")
    return f"{KINDS_NOTE}{f', from {kinds.column!r}' if kinds.column else ''}: {listed}"


def _rows_by_number(
    nodes: NodeIds, id_columns: Sequence[IdColumn], features: FeatureMatrix, notes: list[str]
) -> NodeIds:
    """Without a node table, the ids must be the matrix's row numbers."""
    n_rows, numbers = features.matrix.shape[0], whole_numbers(nodes.text)
    first = int(numbers is not None and len(numbers) > 0 and numbers.min() > 0 and numbers.max() == n_rows)
    if numbers is None or numbers.max(initial=0) - first >= n_rows:
        raise InputError(
            f"{features.name} has {n_rows:,} rows, but the {len(nodes):,} nodes of the edges are not "
            f"numbered 0 to {n_rows - 1}, so their rows are unknown. Give `nodes=` in the rows' order."
        )
    notes.append(f"{features.name}: its rows are the nodes {first} to {first + n_rows - 1}")
    if len(numbers) == n_rows:
        return nodes
    for column in id_columns:
        column.renumber(numbers - first)
    return replace(nodes, text=pa.array(np.arange(first, first + n_rows)).cast(TEXT))
