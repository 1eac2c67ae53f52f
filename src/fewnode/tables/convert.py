"""Graphs from matrices and data frames."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.graph import GraphData, Matrix
from fewnode.core.ids import NodeIds, plain_value
from fewnode.core.limits import require_memory
from fewnode.tables.adjacency import Edges, check_weights
from fewnode.tables.assemble import assemble, connect, open_sheets
from fewnode.tables.columns import TEXT, column_of, distinct_names, plain_table
from fewnode.tables.matrices import FeatureMatrix, numeric_matrix
from fewnode.tables.node_table import usual_id_column
from fewnode.tables.options import ReadOptions
from fewnode.tables.sheet import Sheet

_INDEX = "(index)"


def from_arrays(adjacency: Any, features: Any, directed: bool, ids: Iterable[Hashable] | None) -> GraphData:
    matrix = numeric_matrix(adjacency, "The adjacency")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"The adjacency must be a square matrix, but its shape is {matrix.shape}. "
            "For a list of edges, use Graph.from_frames."
        )
    n_nodes = matrix.shape[0]
    nodes = NodeIds.numbered(n_nodes) if ids is None else ids_of(ids)
    if len(nodes) != n_nodes:
        raise InputError(
            f"There are {len(nodes):,} ids for {n_nodes:,} rows of the adjacency. Give one a row."
        )
    links = sp.csr_array(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix).tocoo(
        copy=False
    )
    weights = None if links.dtype == bool and links.data.all() else links.data * np.float32(1)
    if weights is not None:
        check_weights(weights, lambda i: f"The adjacency, row {links.row[i]}, column {links.col[i]}")
    return connect(
        nodes, Edges(links.row, links.col, weights), directed, None, feature_rows(features, n_nodes)
    )


def from_frames(edges: Any, nodes: Any, features: Any, options: ReadOptions) -> GraphData:
    edge_sheets = [sheet for sheet in _sheets(edges, "edge") if len(sheet.head) or len(sheet.names) > 1]
    node_sheets = _sheets(nodes, "node", lambda frame: _with_index(frame, options.id_column))
    readers, tables = open_sheets(edge_sheets, node_sheets, options)
    graph = assemble(readers, tables, None if features is None else FeatureMatrix.of(features), options)
    id_cells = [r.sheet.head[name] for r in readers for name in (r.columns.source, r.columns.target)]
    id_cells += [table.sheet.head[table.id_name] for table in tables]
    if not graph.ids.spaces and all(
        pa.types.is_signed_integer(cells.type) for cells in id_cells if len(cells)
    ):
        graph = replace(graph, ids=replace(graph.ids, objects=graph.ids.text.cast(pa.int64()).to_numpy()))
    return replace(graph, columns=graph.columns.drop_columns({_INDEX} & set(graph.columns.column_names)))


def attribute_table(records: Sequence[Mapping[Any, Any]]) -> pa.Table:
    """One column for each key of the records, null where a record lacks it."""
    keys = dict.fromkeys(key for record in records for key in record)
    columns = [column_of([_plain(record.get(key)) for record in records]) for key in keys]
    return pa.table(columns, names=distinct_names(keys))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "detach") else value


def dense(matrix: Matrix) -> np.ndarray:
    require_memory(4 * matrix.shape[0] * matrix.shape[1], "A dense copy of the features")
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def feature_rows(features: Any, n_nodes: int) -> Matrix | None:
    return None if features is None else FeatureMatrix.of(features).for_nodes(n_nodes, n_nodes, "the graph")


def ids_of(given: Iterable[Hashable]) -> NodeIds:
    nodes = list(map(plain_value, given))
    first: dict[str, Hashable] = {}
    for node in nodes:
        if (text := str(node)) in first:
            raise InputError(f"The nodes {first[text]!r} and {node!r} have the same id as text. Rename one.")
        first[text] = node
    all_text = all(isinstance(node, str) for node in nodes)
    return NodeIds(pa.array(list(first), TEXT), None if all_text else np.fromiter(nodes, dtype=object))


def _sheets(given: Any, role: str, prepare: Callable[[Any], Any] = lambda frame: frame) -> list[Sheet]:
    """From one table, a list of frames, or a dictionary of frames by their kind."""
    several = (
        given.values() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else []
    )
    if not several or not all(hasattr(frame, "columns") for frame in several):
        return [] if given is None else [_sheet(prepare(given), f"The {role} frame")]
    if isinstance(given, Mapping):
        named = ((str(kind), prepare(frame)) for kind, frame in given.items())
        return [replace(_sheet(frame, f"The {role} frame {kind!r}"), kind=kind) for kind, frame in named]
    return [_sheet(prepare(frame), f"The {role} frame {number}") for number, frame in enumerate(given, 1)]


def _sheet(frame: Any, name: str) -> Sheet:
    import pandas as pd

    if hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pd.DataFrame | pd.Series):
        return Sheet(name, plain_table(pa.table(frame)))
    try:
        frame = pd.DataFrame(frame)
    except ValueError as error:
        raise InputError(f"{name} must be a table ({error}). To read a file, use read_graph.") from error
    columns = [column_of(series) for _, series in frame.items()]
    table = pa.table(columns, names=distinct_names(frame.columns))
    named = not isinstance(frame.columns, pd.RangeIndex)
    if not named:
        table = table.rename_columns(distinct_names([""] * len(columns)))
    return Sheet(name, table, place=lambda index: f"row {frame.index[index]}", has_header=named)


def _with_index(nodes: Any, id_column: str | None) -> Any:
    """A frame's index becomes a column, unless another column is known to hold the ids."""
    if not hasattr(nodes, "reset_index") or not hasattr(nodes, "columns"):
        return nodes
    if id_column in nodes.columns or (id_column is None and usual_id_column(distinct_names(nodes.columns))):
        return nodes
    if nodes.index.nlevels > 1 or nodes.index.name in nodes.columns:
        return nodes
    return nodes.reset_index(names=nodes.index.name or _INDEX)
