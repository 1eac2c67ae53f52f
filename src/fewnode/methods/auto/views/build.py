"""All that `auto` works out of a graph before it sees a label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core import shards
from fewnode.features.blocks import Block, Features
from fewnode.methods.auto.views.catalogue import NAMES, VIEWS
from fewnode.methods.auto.views.clusters import CLUSTERED, Clusters
from fewnode.methods.auto.views.maps import ROWS_IN_CACHE
from fewnode.methods.auto.views.signals import Signals, degree_columns, degrees_of, reach_of
from fewnode.methods.auto.views.store import KEPT_ROWS, Slot, Store, view_layout
from fewnode.methods.auto.views.words import WordGraph
from fewnode.ops.memory import large_empty
from fewnode.ops.sparse import SparseMatrix, random_walk
from fewnode.tables.graph import Graph

# The trees read the narrowest blocks of features, up to this many columns and cells in all.
TABLE_COLUMNS, TABLE_CELLS = 256, 36_000_000
# Vectors wider than this may be an embedding.
EMBEDDING = 64
# While the links that carry anything are this share of the nodes, a step visits only their ends.
FEW_LINKS = 0.2


@dataclass(frozen=True, eq=False)
class Views:
    """`values` is (n, views, width), each row of each view about unit length, or zero if it is unknown.

    `table` (n, any) holds single columns, their means at one and two steps, and degrees.
    `sample` is rows in a random order that follows the ids. `reach` runs from 1 (dense) to 2 (sparse).
    """

    values: Tensor
    variance: Tensor
    table: Tensor | None
    words: WordGraph | None
    walk: SparseMatrix
    degrees: Tensor
    reach: float
    keys: np.ndarray
    sample: np.ndarray
    has_features: bool
    seed: int

    @property
    def n_nodes(self) -> int:
        """In the whole graph. A shard holds only its own rows of each array that has a row a node."""
        return shards.node_count(len(self.values))

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters.fit(self.at(torch.as_tensor(self.sample[:CLUSTERED], device=self.values.device)))

    def at(self, rows: Tensor | slice) -> Tensor:
        """(*rows.shape, views, width) in float32. A slice is of a shard's own rows."""
        if isinstance(rows, slice):
            return self.values[rows].float()
        return shards.gather(self.values, rows.flatten()).unflatten(0, rows.shape).float()

    def empty_field(self, size: int, n_classes: int) -> Tensor:
        return large_empty(
            len(self.values), size, n_classes, dtype=self.values.dtype, device=self.values.device
        )

    def step(self, field: Tensor) -> Tensor:
        """The mean of `field` (n, ...) over each node's neighbours."""
        return (self.walk @ field.flatten(1)).view_as(field)

    def spread(self, field: Tensor, rows: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """`step` of a field that is 0 but at `rows`. Also those and their neighbours, or None if many."""
        few = FEW_LINKS * len(field) if shards.is_whole() and len(field) > KEPT_ROWS else -1
        if rows is None or self.degrees[rows].sum() > few:
            return self.step(field), None
        rows = torch.cat([rows, self.walk[rows].indices]).unique()
        means = large_empty(*field.shape, dtype=field.dtype, device=field.device).zero_()
        means.flatten(1)[rows] = self.walk[rows] @ field.flatten(1)
        return means, rows


def memory_needed(graph: Graph, features: Features) -> float:
    """Bytes: the views, the reduced features, a few columns on their way, the table and an operator."""
    width, dtype = view_layout(shards.node_count(graph.n_nodes))
    reduced = sum(min(block.matrix.shape[1], 4 * width) for block in features.blocks)
    table = 12 * sum(block.matrix.shape[1] for block in _table_blocks(features))
    a_node = ((len(NAMES) + 3) * width + reduced) * dtype.itemsize + table
    return graph.n_nodes * a_node + 8 * graph.undirected.nnz


def build_views(
    graph: Graph, features: Features, *, seed: int, device: torch.device, values: Tensor | None = None
) -> Views:
    """`values` are those of an earlier call with the same arguments. They are nearly all of the work."""
    if values is None:
        store = _filled_store(graph, features, seed, device)
    else:
        features.release()
        store = Store(NAMES, graph.ids.keys, seed, device)
        store.values.copy_(values)
    narrow = _table_blocks(features)
    counts = [block.matrix for block in features.blocks if block.kind == "counts" and block not in narrow]
    walk = random_walk(graph.undirected, device, store.values.dtype)
    sample = torch.as_tensor(store.sample, device=device).split(ROWS_IN_CACHE)
    squares = torch.stack([shards.gather(store.values, rows).float().square_().sum(0) for rows in sample])
    return Views(
        values=store.values,
        variance=squares.sum(0) / len(store.sample),
        table=_table(narrow, walk, degree_columns(graph, walk)) if narrow else None,
        words=WordGraph.build(sp.hstack(counts, format="csr"), device) if counts else None,
        walk=walk,
        degrees=degrees_of(graph, device),
        reach=reach_of(graph),
        keys=graph.ids.keys,
        sample=store.sample,
        has_features=bool(features.blocks),
        seed=seed,
    )


def _filled_store(graph: Graph, features: Features, seed: int, device: torch.device) -> Store:
    # The signals come first, to be done with their own room before the store takes up its memory.
    signals, store = Signals(graph, features, seed, device), Store(NAMES, graph.ids.keys, seed, device)
    for name, view in VIEWS.items():
        view.build(Slot(store, name), signals)
    return store


def _table_blocks(features: Features) -> list[Block]:
    tabular = (block for block in features.blocks if not _is_embedding(block))
    blocks = sorted(tabular, key=lambda block: block.matrix.shape[1])
    widths = np.cumsum([block.matrix.shape[1] for block in blocks])
    return blocks[: (widths <= min(TABLE_COLUMNS, TABLE_CELLS / shards.node_count(features.n_nodes))).sum()]


def _is_embedding(block: Block) -> bool:
    """No single column of one means anything. Unlike measurements, its values hardly ever repeat."""
    if (
        not isinstance(block.matrix, np.ndarray)
        or block.kind != "vectors"
        or block.matrix.shape[1] <= EMBEDDING
    ):
        return False
    ordered = np.sort(shards.joined(block.matrix[:1_000])[:1_000], axis=0)
    return bool((ordered[1:] == ordered[:-1]).sum() < 0.01 * ordered.size)


def _table(blocks: list[Block], walk: SparseMatrix, degrees: Tensor) -> Tensor:
    parts = [
        block.matrix if isinstance(block.matrix, np.ndarray) else block.matrix.toarray() for block in blocks
    ]
    own = torch.as_tensor(np.hstack(parts), dtype=torch.float32, device=degrees.device)
    if not shards.total(len(walk.values)):
        return own
    near = walk @ own
    return torch.cat([own, near, walk @ near, degrees], 1)
