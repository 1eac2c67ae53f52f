"""A worker's own rows of the graph."""

from copy import deepcopy
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from fewnode.core import shards
from fewnode.core.graph import Matrix
from fewnode.core.ids import NodeIds
from fewnode.core.shards import Link, Shard
from fewnode.io.formats.matrices import open_matrix
from fewnode.io.source import Source
from fewnode.partition.errors import NeedsWholeGraph
from fewnode.partition.numbering import number_nodes
from fewnode.partition.plan import Plan
from fewnode.partition.records import read_edges, read_nodes
from fewnode.tables.adjacency import WEIGHT_RANGE, Edges, build_adjacency
from fewnode.tables.graph import Graph
from fewnode.tables.matrices import FeatureMatrix

RECORDS_A_TURN = 2**22


class GraphPart(Graph):
    """A shard's nodes, whose `adjacency` has a column for every node of the whole graph."""

    @cached_property
    def components(self) -> np.ndarray:
        """Of the whole graph's nodes. Each shard finds those of its own edges, and these are merged."""
        from scipy.sparse.csgraph import connected_components

        own, n_nodes = self.adjacency, self.adjacency.shape[1]
        indptr = np.pad(own.indptr, (shards.first_row(), n_nodes - shards.first_row() - self.n_nodes), "edge")
        labels = connected_components(sp.csr_array((own.data, own.indices, indptr), (n_nodes,) * 2), False)[1]
        leaders = np.unique(labels, return_index=True)[1].astype(np.int32)[labels]
        led = np.flatnonzero(leaders != np.arange(n_nodes)).astype(np.int32)
        ends = shards.joined(led), shards.joined(leaders[led])
        return connected_components(sp.coo_array((np.ones(len(ends[0])), ends), (n_nodes,) * 2), False)[1]


def read_part(plan: Plan, link: Link) -> tuple[Graph, Shard]:
    """All workers must call it. Each gets an equal stretch of the rows that `read_graph` would give."""
    plan.check_seen()
    matrix = None if plan.features is None else _open_features(plan.features, plan.features_name)
    listed = read_nodes(plan, link)
    records = read_edges(plan, link, listed)
    rows_only = None if matrix is None else FeatureMatrix(matrix.name, np.empty((matrix.matrix.shape[0], 0)))
    numbered = number_nodes(plan, link, listed, records, rows_only)
    if (n_nodes := len(numbered.ids)) < link.size:
        raise NeedsWholeGraph("it has fewer nodes than there are workers")
    shard = Shard(link, n_nodes * np.arange(link.size + 1) // link.size)
    start, stop = shard.bounds[link.rank : link.rank + 2]
    # Unlike a slice, this lets go of the other workers' ids.
    ids = NodeIds(numbered.ids.take(np.arange(start, stop)))
    columns = _own_columns(listed.columns, shard) if listed and listed.columns.num_columns else pa.table({})
    edges, directed, notes = numbered.edges, records.directed, [*records.notes, *numbered.notes]
    del listed, records, numbered
    pa.default_memory_pool().release_unused()

    with shards.as_shard(shard):
        n_records = shards.total(len(edges))
        edges = _own_edges(edges, shard)
        adjacency = build_adjacency(edges, n_nodes, directed=True)[0][start:stop]
        del edges
        if not directed:
            adjacency = sp.csr_array(adjacency.maximum(shards.transposed(adjacency)))
        n_edges = shards.total(adjacency.nnz) // (1 if directed else 2)
    way = "directed" if directed else "undirected"
    merged = f" (from {n_records:,} rows)" if n_records != n_edges else ""
    notes.append(f"{n_nodes:,} nodes, {n_edges:,} {way} edges{merged}")
    features = None if matrix is None else _own_features(matrix, start, stop)
    return GraphPart(ids, adjacency, directed, columns, features, tuple(notes)).select(*plan.selection), shard


def _open_features(path: Path, name: str) -> FeatureMatrix:
    """Not yet converted to float32, which would read all of a .npy file."""
    matrix = open_matrix(Source.at(path))
    if isinstance(matrix, np.ndarray) and matrix.ndim in (1, 2):
        return FeatureMatrix(name, matrix)
    return FeatureMatrix.of(matrix, name)


def _own_features(features: FeatureMatrix, start: int, stop: int) -> Matrix:
    n_rows = features.matrix.shape[0]
    own = FeatureMatrix.of(features.matrix[min(start, n_rows) : min(stop, n_rows)], features.name)
    return own.for_nodes(own.matrix.shape[0], stop - start, "")


def _own_columns(read: pa.Table, shard: Shard) -> pa.Table:
    """From the stretch that each worker has `read`. Nodes that only the edges name get blanks."""
    link = shard.link
    cuts = (shard.bounds - sum(link.share(len(read))[: link.rank])).clip(0, len(read))
    own = shards.stacked(link.swap([read[start:stop] for start, stop in pairwise(cuts)]))
    rows = np.arange(np.diff(shard.bounds)[link.rank])
    own = own.take(pa.array(rows, mask=rows >= len(own)))
    return own.cast(pa.schema(field.with_nullable(True) for field in own.schema))


def _own_edges(read: Edges, shard: Shard) -> Edges:
    """Each record goes to the worker that holds its source."""
    weights = np.ones(0) if read.weights is None else read.weights[read.weights > 0]
    if not 1 / WEIGHT_RANGE < weights.min(initial=1) <= weights.max(initial=1) < WEIGHT_RANGE:
        raise NeedsWholeGraph("its weights must be brought into range")
    received = []
    for first in range(0, max(shard.link.share(len(read))), RECORDS_A_TURN):
        turn = read.take(np.arange(first, min(first + RECORDS_A_TURN, len(read))))
        owners = np.searchsorted(shard.bounds, turn.sources, side="right") - 1
        sent = [turn.take(owners == rank) for rank in range(shard.link.size)]
        # A copy frees the link's memory for the next turn.
        received += deepcopy(shard.link.swap(sent))
    # `Edges.joined` would add a column of types.
    columns = (name for name in ("sources", "targets", "weights") if getattr(read, name) is not None)
    return Edges(**{name: shards.stacked([getattr(part, name) for part in received]) for name in columns})
