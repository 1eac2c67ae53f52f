"""The rows that some nodes' representations depend on, and the graph's operators cut down to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.methods.gil.settings import Settings
from fewnode.ops.noise import scramble
from fewnode.ops.sparse import SparseMatrix, inverse, normalize_rows, normalize_symmetric, with_self_loops
from fewnode.ops.subgraphs import narrowed
from fewnode.tables.graph import Graph

# Sparse products are fastest at about this many columns.
COLUMNS_AT_ONCE = 32


class Layer(NamedTuple):
    """One layer's operators, in the order they are applied. Each one's rows are its first columns."""

    laplacians: list[SparseMatrix]
    pool: SparseMatrix


class Field(NamedTuple):
    """All that the representation of some nodes needs.

    `signal` is the first layer's input. For dense features it is [T_0 X, T_1 X, ...]; for sparse
    ones, which those products would fill, it is the rows of X that each T_k needs.
    """

    signal: Tensor | list[SparseMatrix]
    layers: list[Layer]


@dataclass(frozen=True, eq=False)
class Operators:
    """`laplacian` is the rescaled 2 L / λmax - I at λmax = 2, which is -D^-1/2 E D^-1/2.

    `pool` averages over a node and its neighbours. `signal` is as in a field, for every node.
    `keys` put a field's rows in an order that follows the nodes' ids, and so does dropout.
    """

    signal: Tensor | sp.csr_array
    laplacian: sp.csr_array
    pool: sp.csr_array
    n_features: int
    n_layers: int
    order: int
    keys: np.ndarray
    device: torch.device

    @classmethod
    def of(
        cls, graph: Graph, features: Tensor | sp.csr_array, settings: Settings, device: torch.device
    ) -> "Operators":
        (n_layers, order), n_features = settings.depth, features.shape[1]
        laplacian = normalize_symmetric(graph.undirected)
        laplacian.data *= -1
        pool = normalize_rows(with_self_loops(graph.undirected))
        pool.data *= 1 - settings.own_share
        pool.setdiag(pool.diagonal() + settings.own_share)
        if isinstance(features, Tensor):
            features = _all_terms(features, [SparseMatrix.from_scipy(laplacian, device)] * (order - 1))
        return cls(features, laplacian, pool, n_features, n_layers, order, graph.ids.keys, device)

    def whole(self) -> Field:
        """The field of every node, in row order."""
        laplacian = SparseMatrix.from_scipy(self.laplacian, self.device, symmetric=True)
        layer = Layer([laplacian] * (self.order - 1), SparseMatrix.from_scipy(self.pool, self.device))
        if isinstance(self.signal, Tensor):
            return Field(self.signal, [layer] * self.n_layers)
        return Field(
            [SparseMatrix.from_scipy(self.signal, self.device)] * self.order, [layer] * self.n_layers
        )

    def around(self, rows: np.ndarray, max_neighbours: int = 0) -> Field:
        """The field of `rows`, which are distinct. It is exact unless a node exceeds `max_neighbours`."""
        layers: list[Layer] = []
        needed = [rows]
        for number in reversed(range(self.n_layers)):
            pool, rows = self._cut(self.pool, rows, max_neighbours)
            layers.insert(0, Layer([], pool))
            needed = [rows]
            for _ in range(self.order - 1 if number or sp.issparse(self.signal) else 0):
                laplacian, rows = self._cut(self.laplacian, rows, max_neighbours)
                layers[0].laplacians.insert(0, laplacian)
                needed.append(rows)
        if isinstance(self.signal, Tensor):
            return Field(self.signal[torch.as_tensor(rows)], layers)
        return Field([SparseMatrix.from_scipy(self.signal[part], self.device) for part in needed], layers)

    def _cut(self, operator: sp.csr_array, rows: np.ndarray, cap: int) -> tuple[SparseMatrix, np.ndarray]:
        """`operator[rows]` without its empty columns, and the nodes of its columns: `rows`, then the rest."""
        part = self._thinned(operator[rows], rows, cap) if cap else operator[rows]
        cut, columns = narrowed(part, rows, self.keys)
        return SparseMatrix.from_scipy(cut, self.device), columns

    def _thinned(self, part: sp.csr_array, rows: np.ndarray, cap: int) -> sp.csr_array:
        """Keep each row's own entry and `cap` others drawn by id, scaled up to stand for all the others."""
        owner = np.repeat(np.arange(len(rows)), np.diff(part.indptr))
        own = part.indices == rows[owner]
        lots = scramble(self.keys[part.indices] + scramble(self.keys[rows], 0)[owner], 0)
        drawn = np.empty(len(owner), dtype=bool)
        drawn[np.lexsort((lots, own, owner))] = np.arange(len(owner)) - part.indptr[owner] < cap
        drawn &= ~own
        total, kept = (np.abs(np.bincount(owner, part.data * mask, len(rows))) for mask in (~own, drawn))
        part.data *= np.where(own, 1, drawn * (total * inverse(kept))[owner])
        part.eliminate_zeros()
        return part


def chebyshev_terms(signal: Tensor, laplacians: Sequence[SparseMatrix]) -> list[Tensor]:
    """T_0 x, T_1 x, ... on the last operator's rows, by T_k = 2 L T_(k-1) - T_(k-2)."""
    terms = [signal]
    for laplacian in laplacians:
        moved = laplacian @ terms[-1]
        terms.append(moved if len(terms) == 1 else 2 * moved - terms[-2][: len(moved)])
    return [term[: len(terms[-1])] for term in terms]


def _all_terms(features: Tensor, laplacians: list[SparseMatrix]) -> Tensor:
    terms = features.new_empty(len(features), len(laplacians) + 1, features.shape[1])
    for start in range(0, features.shape[1], COLUMNS_AT_ONCE):
        block = slice(start, start + COLUMNS_AT_ONCE)
        terms[:, :, block] = torch.stack(chebyshev_terms(features[:, block], laplacians), dim=1)
    return terms.flatten(1)
