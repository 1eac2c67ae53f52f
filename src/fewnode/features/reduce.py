"""From blocks of any width to one dense matrix of a few hundred columns."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core import shards
from fewnode.core.graph import Matrix
from fewnode.features.blocks import Features
from fewnode.features.kinds import Rows, kinds_among, rows_of
from fewnode.ops.linalg import principal_axes, top_directions
from fewnode.ops.noise import random_signs, sample_nodes, sample_rows, scramble
from fewnode.ops.propagate import propagate
from fewnode.ops.sparse import SparseMatrix, gcn_operator, inverse, scaled
from fewnode.tables.graph import Graph

# Statistics and bases come from at most this many rows.
SAMPLE = 50_000
ROWS_AT_ONCE = 65_536
# Correlations across an edge: at or above the first a column counts in full; the second is a floor.
AGREEING, INDIFFERENT = 0.3, 0.03

Pairs = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Reducer:
    """TF-IDF for counts, centring for vectors, then a truncated SVD of each wide block.

    Rows come out about unit length. A table's columns are weighted, so that no one of them rules.
    `state` is all that was learned, so a saved reducer maps a grown graph into the same space.
    Where nodes have kinds, a block's statistics are those of the kinds that have it.
    A graph without features gets random signs, seeded by node id and smoothed along its edges.
    """

    state: dict[str, Tensor]
    rank: int = 256
    seed: int = 0

    @classmethod
    def fit(
        cls, graph: Graph, features: Features, *, rank: int = 256, seed: int = 0, device: torch.device
    ) -> "Reducer":
        reducer = cls({}, rank, seed)
        scopes = [kinds_among(graph.kinds, block.known) if graph.kinds else () for block in features.blocks]
        samples = {scope: _sample(graph, rows_of(graph.kinds, scope), seed) for scope in set(scopes)}
        for number, (block, scope) in enumerate(zip(features.blocks, scopes, strict=True)):
            sample = shards.gather(block.matrix, samples[scope])
            reducer.state.update({f"{number}.{key}": value for key, value in _statistics(sample).items()})
            if sample.shape[1] > rank:
                weighted = reducer._weighted(number, sample, device)
                reducer.state[f"{number}.basis"] = top_directions(weighted, rank, seed).cpu()
        if len(features.blocks) > 1 or reducer.narrow_columns(features).any():
            pairs = {scope: _linked_pairs(graph, rows_of(graph.kinds, scope), seed) for scope in samples}
            reducer.state["weights"] = reducer._column_weights(
                features, [pairs[s] for s in scopes], device
            ).cpu()
        return reducer

    def transform(self, graph: Graph, features: Features, device: torch.device) -> Tensor:
        """(n, d) float32, with d at most `rank` for each block."""
        if not features.blocks:
            signs = torch.from_numpy(random_signs(graph.ids.keys, self.rank, self.seed)).to(device)
            smooth = propagate(gcn_operator(graph.undirected, device), signs, restart=0.0, steps=3)
            return torch.nn.functional.normalize(smooth, dim=1)
        reduced = torch.empty(graph.n_nodes, sum(self._widths(features)), device=device)
        for start in range(0, graph.n_nodes, ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            reduced[rows] = self.transform_own(features, rows, device)
        return reduced

    def transform_own(self, features: Features, rows: Rows, device: torch.device) -> Tensor:
        """Some of a shard's own rows of `transform`, for a graph that has features."""
        parts = [
            self._reduce(number, block.matrix[rows], device) for number, block in enumerate(features.blocks)
        ]
        reduced = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        return reduced.mul_(self.state["weights"].to(device)) if "weights" in self.state else reduced

    def narrow_columns(self, features: Features) -> Tensor:
        """Which columns of the result are a number or a category of their own, not part of an embedding."""
        narrow = [block.kind != "vectors" and block.matrix.shape[1] <= self.rank for block in features.blocks]
        return torch.from_numpy(np.repeat(np.array(narrow, dtype=bool), self._widths(features)))

    def _widths(self, features: Features) -> list[int]:
        return [
            self.state.get(f"{number}.basis", block.matrix).shape[1]
            for number, block in enumerate(features.blocks)
        ]

    def _reduce(self, number: int, matrix: Matrix, device: torch.device) -> Tensor:
        weighted = self._weighted(number, matrix, device)
        if (basis := self.state.get(f"{number}.basis")) is not None:
            return weighted @ basis.to(device)
        return (
            weighted
            if isinstance(weighted, Tensor)
            else weighted @ torch.eye(weighted.shape[1], device=device)
        )

    def _column_weights(self, features: Features, pairs: list[Pairs], device: torch.device) -> Tensor:
        """Give each block's main direction the same variance, then turn down what the edges ignore.

        Otherwise a lone number or category, whose variance lies in a few directions, drowns a text's many.
        """
        scales, agreements, variances = [], [], []
        for number, block in enumerate(features.blocks):
            here, there = (
                self._reduce(number, shards.gather(block.matrix, rows), device) for rows in pairs[number]
            )
            here, there = here - here.mean(0), there - there.mean(0)
            covariance = here.T @ here / len(here)
            largest = principal_axes(covariance, 1)[0].sum()
            scales.append(torch.where(largest > 0, largest, 1).rsqrt().expand(here.shape[1]))
            variance = covariance.diagonal()
            variances.append(variance)
            shared = (here * there).mean(0).abs()
            total = (variance + there.square().mean(0)) / 2 + 1e-12
            whole = (variance * shared).sum() / (variance * total).sum().clamp(min=1e-24)
            agreements.append(torch.stack([shared / total, whole.expand_as(shared)]))
        own, whole = torch.cat(agreements, dim=1)
        agreement = torch.where(self.narrow_columns(features).to(device), own, whole).clamp(max=AGREEING)
        weights = torch.cat(scales) * (agreement + INDIFFERENT).sqrt()
        return weights * (weights.square() @ torch.cat(variances)).clamp(min=1e-12).rsqrt()

    def _weighted(
        self, number: int, matrix: np.ndarray | sp.csr_array, device: torch.device
    ) -> SparseMatrix | Tensor:
        scale = self.state[f"{number}.scale"].cpu()
        if isinstance(matrix, np.ndarray):
            dense = torch.tensor(matrix, dtype=torch.float32, device=device)
            lowest, highest = dense.amin(1, keepdim=True), dense.amax(1, keepdim=True)
            known = (lowest != 0) | (highest != 0)
            return dense.sub_(self.state[f"{number}.mean"].to(device)).mul_(scale.to(device) * known)
        weighted = scaled(matrix, np.ones(matrix.shape[0]), scale.numpy())
        lengths = np.sqrt(weighted.power(2).sum(axis=1))
        return SparseMatrix.from_scipy(scaled(weighted, inverse(lengths)), device)


def _statistics(sample: np.ndarray | sp.csr_array) -> dict[str, Tensor]:
    if isinstance(sample, np.ndarray):
        known = sample[sample.any(axis=1)] if sample.any() else sample
        length = np.sqrt(known.var(axis=0, dtype=np.float64).sum(keepdims=True))
        statistics = {"mean": known.mean(axis=0, dtype=np.float64), "scale": inverse(length)}
    else:
        frequency = np.bincount(sample.indices, minlength=sample.shape[1])
        statistics = {"scale": np.log((1 + sample.shape[0]) / (1 + frequency)) + 1}
    return {key: torch.tensor(value, dtype=torch.float32) for key, value in statistics.items()}


def _drawn(graph: Graph, rows: Rows, seed: int) -> np.ndarray:
    keys = graph.ids.keys
    return (
        sample_nodes(keys, SAMPLE, seed)
        if isinstance(rows, slice)
        else rows[sample_rows(keys[rows], SAMPLE, seed)]
    )


def _sample(graph: Graph, rows: Rows, seed: int) -> Rows:
    # All the rows of a small graph are read without a copy.
    return rows if shards.is_whole() and graph.n_nodes <= SAMPLE else np.sort(_drawn(graph, rows, seed))


def _linked_pairs(graph: Graph, rows: Rows, seed: int) -> Pairs:
    """A sample of `rows`, and for each a neighbour drawn by id; in a graph without edges, itself."""
    keys = graph.ids.keys
    nodes = _drawn(graph, rows, seed)
    links = shards.gather(graph.undirected, nodes)
    if not links.nnz:
        return nodes, nodes
    degrees = np.diff(links.indptr)
    here, there = shards.gather(keys, nodes), shards.gather(keys, links.indices)
    draws = scramble(there ^ np.repeat(scramble(here, seed), degrees), seed)
    if graph.kinds is not None:
        pairs = _pairs_of_a_kind(np.repeat(nodes, degrees), links.indices, draws, keys, graph.kinds.codes)
        return pairs if len(pairs[0]) > 1 else (nodes, nodes)
    lowest = np.minimum.reduceat(draws, links.indptr[:-1][degrees > 0])
    drawn = np.flatnonzero(draws == np.repeat(lowest, degrees[degrees > 0]))
    return np.repeat(nodes, degrees)[drawn], links.indices[drawn]


def _pairs_of_a_kind(
    here: np.ndarray, there: np.ndarray, draws: np.ndarray, keys: np.ndarray, codes: np.ndarray
) -> Pairs:
    """The links within a kind, and for each across kinds, two nodes of one kind that share its far end."""
    ends = keys[there]
    kept = np.flatnonzero(ends <= np.partition(ends, last := min(SAMPLE, len(ends)) - 1)[last])
    order = kept[np.lexsort((draws[kept], codes[here[kept]], ends[kept]))][:SAMPLE]
    here, there = here[order], there[order]
    alike = codes[here] == codes[there]
    shared = np.flatnonzero(~alike[1:] & (there[1:] == there[:-1]) & (codes[here[1:]] == codes[here[:-1]]))
    return np.concatenate([here[alike], here[shared]]), np.concatenate([there[alike], here[shared + 1]])
