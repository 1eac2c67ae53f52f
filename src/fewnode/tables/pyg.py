"""Graphs from and to PyTorch Geometric's `Data` and `HeteroData`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core.errors import InputError
from fewnode.core.graph import GraphData
from fewnode.core.ids import NodeIds, prefixed
from fewnode.core.kinds import Kinds, Relation
from fewnode.tables.adjacency import Edges, build_adjacency, check_weights
from fewnode.tables.assemble import connect
from fewnode.tables.columns import is_list, whole
from fewnode.tables.convert import dense, feature_rows, ids_of
from fewnode.tables.matrices import numeric_matrix

_UNNAMED = "to"


def from_pyg(data: Any, directed: bool | None) -> GraphData:
    if hasattr(data, "node_types"):
        return _from_hetero(data, directed)
    ids = _ids(data)
    edges = _edges(data, len(ids), len(ids), "")
    if "edge_type" in data and "edge_index" in data:
        names, types = _numbered(data, "edge_type", len(edges))
        edges = replace(edges, types=types, type_names=names)
    kinds = Kinds(*_numbered(data, "node_type", len(ids))) if "node_type" in data else None
    kinds = kinds if kinds and len(kinds.names) > 1 else None
    directed = _lacks_reverse(edges, len(ids)) if directed is None else directed
    return connect(ids, edges, directed, features=feature_rows(data.x, len(ids)), kinds=kinds)


def to_pyg(graph: GraphData) -> Any:
    import torch

    try:
        from torch_geometric.data import Data, HeteroData
    except ImportError as error:
        raise InputError("This needs PyTorch Geometric: pip install 'fewnode[baselines]'.") from error

    def tensors(edges: Edges | Relation) -> dict[str, Any]:
        ends = torch.tensor(np.stack([edges.sources, edges.targets]), dtype=torch.int64)
        return {"edge_index": ends, "edge_weight": torch.tensor(edges.weights)}

    def nodes(rows: np.ndarray, kind: str = "") -> dict[str, Any]:
        x = _own_vectors(graph, kind, rows) if graph.features is None else dense(graph.features[rows])
        ids = (graph.ids.split(rows) or [graph.ids.values(rows)])[0].tolist()
        return {"x": None if x is None else torch.tensor(x), "node_ids": ids, "num_nodes": len(rows)}

    if graph.kinds is None and not graph.relations:
        links = graph.adjacency.tocoo()
        return Data(**nodes(np.arange(graph.n_nodes)), **tensors(Edges(links.row, links.col, links.data)))
    kinds = graph.kinds or Kinds(("node",), np.zeros(graph.n_nodes, dtype=np.int32))
    data, place = HeteroData(), np.empty(graph.n_nodes, dtype=np.int64)
    for code, kind in enumerate(kinds.names):
        rows = kinds.rows(code)
        place[rows] = np.arange(len(rows))
        data[kind].update(nodes(rows, kind))
    for each in graph.relations or ():
        start, name, end = kinds.names[each.source_kind], each.name or _UNNAMED, kinds.names[each.target_kind]
        forth = Edges(place[each.sources], place[each.targets], each.weights)
        back = Edges(forth.targets, forth.sources, forth.weights)
        both = not graph.directed and start == end
        data[start, name, end].update(tensors(Edges.joined([forth, back]) if both else forth))
        if not graph.directed and not both:
            data[end, f"rev_{name}", start].update(tensors(back))
    return data


def _from_hetero(data: Any, directed: bool | None) -> GraphData:
    """Each kind's `x` becomes a column of its own, since kinds need not share a width or a meaning."""
    names = tuple(data.node_types)
    own = [_ids(data[name]) for name in names]
    sizes = dict(zip(names, map(len, own), strict=True))
    starts = dict(zip(names, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    n_nodes = sum(sizes.values())
    parts = {}
    for start, name, end in data.edge_types:
        if missing := {start, end} - set(names):
            raise InputError(
                f"The edges {start, name, end} join nodes that have no `num_nodes`: {missing}. Set it."
            )
        part = _edges(data[start, name, end], sizes[start], sizes[end], f"{start, name, end}: ")
        parts[start, name, end] = replace(
            part, sources=part.sources + starts[start], targets=part.targets + starts[end]
        )
    if directed is None:
        directed = _lacks_reverse(Edges.joined(list(parts.values())), n_nodes)
    if not directed:
        parts = _without_reverses(parts)
    edges = Edges.joined([replace(part, type_names=(name,)) for (_, name, _), part in parts.items()])
    vectors = {
        f"{name}_x": _vector_column(dense(x), starts[name], n_nodes)
        for name in names
        if (x := feature_rows(data[name].get("x"), sizes[name])) is not None
    }
    codes = np.repeat(np.arange(len(names), dtype=np.int32), list(sizes.values()))
    kinds = Kinds(names, codes) if len(names) > 1 else None
    return connect(_joined_ids(names, own), edges, directed, pa.table(vectors), kinds=kinds)


def _ids(store: Any) -> NodeIds:
    return ids_of(store.node_ids) if "node_ids" in store else NodeIds.numbered(store.num_nodes or 0)


def _joined_ids(names: tuple[str, ...], own: list[NodeIds]) -> NodeIds:
    text = pa.concat_arrays([ids.text for ids in own]) if own else NodeIds.numbered(0).text
    if len(text.unique()) == len(text):
        return ids_of([node for ids in own for node in ids.values(np.arange(len(ids))).tolist()])
    parts = [prefixed(name, ids.text) for name, ids in zip(names, own, strict=True)]
    return NodeIds(pa.concat_arrays(parts), spaces=names)


def _edges(store: Any, n_sources: int, n_targets: int, owner: str) -> Edges:
    weights = None
    if "edge_index" in store:
        sources, targets = numeric_matrix(store.edge_index, "edge_index")
        if "edge_weight" in store:
            weights = numeric_matrix(store.edge_weight, "edge_weight").ravel()
    elif name := next((name for name in ("adj_t", "adj") if name in store), None):
        given = store[name]
        # torch_sparse has a matrix class of its own.
        links = sp.coo_array(given.to_scipy() if hasattr(given, "to_scipy") else numeric_matrix(given, name))
        sources, targets = (links.col, links.row) if name == "adj_t" else (links.row, links.col)
        weights = links.data.astype(np.float64)
    else:
        sources = targets = np.zeros(0, dtype=np.int32)
    for ends, count in ((sources, n_sources), (targets, n_targets)):
        if ends.size and not 0 <= ends.min() <= ends.max() < count:
            raise InputError(
                f"{owner}edge_index holds {ends.min()} to {ends.max()}, but there are {count} nodes. "
                "Set num_nodes."
            )
    if weights is not None:
        if len(weights) != len(sources):
            raise InputError(
                f"{owner}There are {len(weights):,} weights for {len(sources):,} edges. Give each edge one."
            )
        check_weights(weights, lambda i: f"{owner}edge_weight[{i}]")
    return Edges(sources.astype(np.int32), targets.astype(np.int32), weights)


def _numbered(data: Any, name: str, count: int) -> tuple[tuple[str, ...], np.ndarray]:
    """The types that `to_homogeneous` leaves, named by their numbers."""
    values, codes = np.unique(numeric_matrix(data[name], name).ravel(), return_inverse=True)
    if len(codes) != count:
        raise InputError(
            f"{name} has {len(codes):,} entries, where {count:,} are needed. Correct or remove it."
        )
    return tuple(f"type {value}" for value in values), codes.astype(np.int32)


def _lacks_reverse(edges: Edges, n_nodes: int) -> bool:
    adjacency, _ = build_adjacency(edges, n_nodes, directed=True)
    return bool((adjacency != adjacency.T).nnz)


def _without_reverses(parts: dict[tuple[str, str, str], Edges]) -> dict[tuple[str, str, str], Edges]:
    """PyTorch Geometric keeps an undirected relation between two kinds as two."""
    kept: dict[tuple[str, str, str], Edges] = {}
    for (start, name, end), part in sorted(parts.items(), key=lambda item: item[0][1].startswith("rev_")):
        back = np.sort(part.targets.astype(np.int64) << 32 | part.sources)
        rivals = (
            other for (a, _, b), other in kept.items() if (a, b) == (end, start) and len(other) == len(part)
        )
        if not any(
            np.array_equal(back, np.sort(e.sources.astype(np.int64) << 32 | e.targets)) for e in rivals
        ):
            kept[start, name, end] = part
    return kept


def _vector_column(x: np.ndarray, start: int, n_nodes: int) -> pa.Array:
    """Blank, and taking no room, outside the rows of `x`."""
    places = np.arange(n_nodes + 1) - start
    blank = (places[:-1] < 0) | (places[:-1] >= len(x))
    return pa.LargeListArray.from_arrays(places.clip(0, len(x)) * x.shape[1], x.ravel(), mask=pa.array(blank))


def _own_vectors(graph: GraphData, kind: str, rows: np.ndarray) -> np.ndarray | None:
    """The `x` that `from_pyg` made a column of."""
    if f"{kind}_x" not in graph.columns.column_names or not is_list(column := graph.columns[f"{kind}_x"]):
        return None
    return whole(column.take(rows)).flatten().to_numpy().reshape(len(rows), -1)
