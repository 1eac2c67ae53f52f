"""From an edge table, a node table and a feature matrix to a `Graph`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.graph import GraphData, Matrix
from fewnode.core.ids import NodeIds
from fewnode.tables.adjacency import Edges, build_adjacency
from fewnode.tables.columns import TEXT, matches, trimmed
from fewnode.tables.edge_table import EdgeColumns, EdgeOptions, EdgeReader
from fewnode.tables.matrices import FeatureMatrix
from fewnode.tables.node_table import NodeTable, best_match
from fewnode.tables.numbering import whole_numbers
from fewnode.tables.sheet import Sheet

# With a smaller share of the nodes in both tables, the wrong column was read.
_LEAST_OVERLAP = 0.1
_SAMPLE = 2_000
_MOST_TYPED_IDS = 50_000


def assemble(
    edges: Sheet,
    nodes: Sheet | None,
    features: FeatureMatrix | None,
    options: EdgeOptions,
    id_column: str | None = None,
    keep_integers: bool = False,
) -> GraphData:
    """Nodes come in the node table's order; those that only the edges name follow, sorted.

    With `keep_integers`, ids from columns of integers are handed back as integers.
    """
    reader = EdgeReader(edges, EdgeColumns.choose(edges, options), options)
    end_names = (reader.columns.source, reader.columns.target)
    ends = pa.concat_arrays([trimmed(edges.head[name][:_SAMPLE]) for name in end_names]).drop_null()
    table = None if nodes is None else NodeTable.read(nodes, id_column, ends)
    ids, records, directed = reader.read(pa.array([], TEXT) if table is None else table.ids)
    notes = reader.notes() + _twin_notes(ids) + _mistyping_notes(ids)
    columns, matrix = pa.table({}), None
    if table is not None:
        if len(ids) > len(table.ids):
            check_overlap(table, edges.name, *_overlap(records, len(table.ids), len(ids)), ends)
        notes += _node_notes(table, ids)
        columns = padded(table.columns, len(ids))
        matrix = features and features.for_nodes(len(table.ids), len(ids), table.sheet.name)
    elif features is not None:
        ids, records, note = _rows_by_number(ids, records, features)
        notes.append(note)
        matrix = features.matrix
    if not len(ids):
        raise InputError(
            f"{edges.name} has no edges, and no node is listed. Add edges, or nodes with `nodes=`."
        )
    id_types = [edges.head[name].type for name in end_names if len(edges.head)]
    id_types += [] if table is None else [table.sheet.head[table.id_name].type]
    integers = keep_integers and all(map(pa.types.is_signed_integer, id_types))
    objects = ids.cast(pa.int64()).to_numpy() if integers else None
    return connect(NodeIds(ids, objects), records, directed, columns, matrix, notes)


def connect(
    ids: NodeIds,
    edges: Edges,
    directed: bool,
    columns: pa.Table | None = None,
    features: Matrix | None = None,
    notes: Sequence[str] = (),
) -> GraphData:
    """The last step of every way to make a graph."""
    if not len(ids):
        raise InputError("The graph has no nodes. Give it at least the nodes that you have labels for.")
    adjacency, said = build_adjacency(edges, len(ids), directed)
    columns = pa.table({}) if columns is None or not columns.num_columns else columns
    # Arrow keeps the memory of the text that was read, where NumPy and PyTorch could not use it.
    pa.default_memory_pool().release_unused()
    return GraphData(ids, adjacency, directed, columns, features, (*notes, f"{len(ids):,} nodes, {said}"))


def check_overlap(table: NodeTable, edges_name: str, shared: int, n_linked: int, ends: pa.Array) -> None:
    """`shared` of the `n_linked` nodes of the edges are in the table; `ends` are some of their ids."""
    if shared >= _LEAST_OVERLAP * min(len(table.ids), n_linked):
        return
    better = best_match(table.columns, ends)
    remedy = (
        f"The column {better!r} matches better: use `id_column={better!r}`"
        if better
        else "Write the ids alike"
    )
    raise InputError(
        f"Only {shared:,} of the {n_linked:,} nodes in {edges_name} are in {table.sheet.name}, so the wrong "
        f"column was probably read. The edges have ids like {some(ends[:3].to_pylist())}, and the column "
        f"{table.id_name!r} has {some(table.ids[:3].to_pylist())}. {remedy}, or name the right columns with "
        "`source=`, `target=` and `id_column=`."
    )


def _overlap(edges: Edges, n_listed: int, n_nodes: int) -> tuple[int, int]:
    linked = np.zeros(n_nodes, dtype=bool)
    linked[edges.sources] = linked[edges.targets] = True
    return int(linked[:n_listed].sum()), int(linked.sum())


def _twin_notes(ids: pa.Array) -> list[str]:
    """pandas and spreadsheets write 7 as 7.0 in a column with gaps."""
    pointed = ids.filter(pc.ends_with(ids, ".0"))
    if not len(pointed) or not len(
        twins := ids.filter(pc.is_in(ids, pc.utf8_slice_codeunits(pointed, 0, -2)))
    ):
        return []
    first = twins[0].as_py()
    return [
        f"{len(twins):,} ids occur in two ways, as '{first}' and '{first}.0' do; each is a node of its own"
    ]


def _mistyping_notes(ids: pa.Array) -> list[str]:
    """Ids that may be slips in a table small enough to have been typed. They may also be meant."""
    if len(ids) > _MOST_TYPED_IDS:
        return []
    notes = []
    folded = pc.utf8_lower(ids)
    counts = folded.value_counts()
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        twins = some(ids.filter(pc.equal(folded, repeated[0])).to_pylist())
        notes.append(f"Some ids differ only in case, as {twins} do; each is a node of its own")
    parts = pc.split_pattern_regex(ids.filter(matches(ids, "[,;|]")), r"\s*[,;|]\s*")
    unknown = pc.list_parent_indices(parts).filter(pc.invert(pc.is_in(parts.flatten(), ids)))
    if len(lists := np.setdiff1d(np.arange(len(parts)), unknown)):
        notes.append(
            f"{len(lists):,} ids look like lists of other nodes, such as {some(parts[lists[0]].as_py())}, "
            "but each is read as one node. Give each edge a row of its own"
        )
    return notes


def _node_notes(table: NodeTable, ids: pa.Array) -> list[str]:
    note = f"{table.sheet.name}: {len(table.ids):,} nodes, with ids in {table.id_name!r}"
    if added := len(ids) - len(table.ids):
        note += (
            f"; added {added:,} that only the edges name ({some(ids[len(table.ids) :][:4].to_pylist(), 3)})"
        )
    return [*table.sheet.notes, note]


def padded(columns: pa.Table, n_nodes: int) -> pa.Table:
    """With blank rows added at the end."""
    if not columns.num_columns or len(columns) == n_nodes:
        return columns
    schema = pa.schema([field.with_nullable(True) for field in columns.schema])
    filled = [pa.chunked_array([*c.chunks, pa.nulls(n_nodes - len(c), c.type)]) for c in columns.columns]
    return pa.Table.from_arrays(filled, schema=schema)


def _rows_by_number(ids: pa.Array, edges: Edges, features: FeatureMatrix) -> tuple[pa.Array, Edges, str]:
    """Without a node table, the ids must be the matrix's row numbers."""
    n_rows, numbers = features.matrix.shape[0], whole_numbers(ids)
    first = int(numbers is not None and len(numbers) > 0 and numbers.min() > 0 and numbers.max() == n_rows)
    if numbers is None or numbers.max(initial=0) - first >= n_rows:
        raise InputError(
            f"{features.name} has {n_rows:,} rows, but the {len(ids):,} nodes of the edges are not numbered "
            f"0 to {n_rows - 1}, so their rows are unknown. Give a node table (`nodes=`) in the rows' order."
        )
    if len(numbers) < n_rows:
        rows = numbers - first
        edges = Edges(rows[edges.sources], rows[edges.targets], edges.weights)
        ids = pa.array(np.arange(first, first + n_rows)).cast(TEXT)
    return ids, edges, f"{features.name}: its rows are the nodes {first} to {first + n_rows - 1}"
