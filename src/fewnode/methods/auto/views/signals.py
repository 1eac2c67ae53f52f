"""What the views are made from: a graph's features, eigenvectors and single columns."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core import shards
from fewnode.core.progress import track
from fewnode.features.blocks import Features
from fewnode.features.reduce import Reducer
from fewnode.methods.auto.views.maps import principal_map, with_fourier_features
from fewnode.methods.auto.views.store import (
    SAMPLE,
    Source,
    kept_if_small,
    row_blocks,
    view_layout,
    walked_width,
)
from fewnode.ops.linalg import mean_gram, principal_axes
from fewnode.ops.memory import large_empty
from fewnode.ops.noise import random_signs, sample_nodes
from fewnode.ops.propagate import propagate_in_place
from fewnode.ops.sparse import SparseMatrix, gcn_operator, random_walk
from fewnode.tables.graph import Graph

# A graph with a lower mean degree is walked further, up to twice as far.
DENSE_DEGREE = 20
# Subspace iteration: rounds, and products a round. Whitening by a power under 1/2 mutes weak directions.
ROUNDS, PRODUCTS, WHITENING = 4, 3, 0.4
# The length of a node's own columns, beside the unit length of its degrees.
COLUMNS_WEIGHT = 1.5
LEAST_DEGREE_STD = 0.05


class Signals:
    """`features`, `spectral`, `degrees` and `columns` are (n, any).

    The features are centred principal components in unit rows, with these `variances`. Centring comes before
    any diffusion, which would otherwise spread mostly the mean. Without features, eigenvectors stand in.
    """

    def __init__(self, graph: Graph, features: Features, seed: int, device: torch.device) -> None:
        width, self.dtype = view_layout(shards.node_count(graph.n_nodes))
        self.graph, self.device, self.reach = graph, device, reach_of(graph)
        self.walk = random_walk(graph.undirected, device, self.dtype)
        self.operator = gcn_operator(graph.undirected, device).to(self.dtype)
        self.degrees = degree_columns(graph, self.walk)
        n_vectors = walked_width(width, self.dtype) if features.blocks else 2 * width
        self.spectral = self._eigenvectors(n_vectors, seed)
        self._reduce(features, 4 * width, seed)
        features.release()

    def take(self, name: str) -> Any:
        """Hand a signal to its last reader, who may overwrite it; its memory is then freed."""
        return vars(self).pop(name)

    def diffuse(self, signal: Tensor, *, restart: float, steps: int) -> Tensor:
        """Personalised PageRank in place, with more steps on a sparse graph."""
        return propagate_in_place(self.operator, signal, restart=restart, steps=round(steps * self.reach))

    def _reduce(self, features: Features, rank: int, seed: int) -> None:
        """Sets `features`, `variances` and `columns`, a block of rows at a time."""
        graph, narrow = self.graph, torch.zeros(0, dtype=torch.int64)
        reduced: Source = self.spectral.__getitem__
        if features.blocks:
            reducer = Reducer.fit(graph, features, rank=rank, seed=seed, device=self.device)
            reduced = kept_if_small(
                partial(reducer.transform_own, features, device=self.device), graph.n_nodes
            )
            narrow = reducer.narrow_columns(features).nonzero()[:, 0]

        sample = sample_nodes(graph.ids.keys, SAMPLE, seed)
        to_components = principal_map(with_fourier_features(shards.gather(reduced, sample).float()), rank)
        columns = self.degrees.new_empty(graph.n_nodes, len(narrow))
        for rows in track(row_blocks(graph.n_nodes), "Reducing the features"):
            block = reduced(rows).float()
            components = to_components(with_fourier_features(block))
            if not rows.start:
                self.features = self._empty(components.shape[1])
            self.features[rows], columns[rows] = components, block[:, narrow]
        self.columns = _equalised(columns)
        self.variances = shards.gather(self.features, sample).float().square_().mean(0)

    def _eigenvectors(self, width: int, seed: int) -> Tensor:
        """(n, at most width): about the leading eigenvectors of the regularised adjacency, in unit rows.

        Adding the mean degree to each degree keeps small components from taking the leading places.
        """
        degrees, keys = degrees_of(self.graph, self.device), self.graph.ids.keys
        operator = self.operator.between(((degrees + 1) / (degrees + 1 + float(shards.mean(degrees)))).sqrt())
        basis = self._empty(width)
        for rows in row_blocks(len(basis)):
            signs = torch.from_numpy(random_signs(keys[rows], width, seed)).to(self.device)
            basis[rows] = signs.mul_(degrees[rows, None] > 0)
        for rounds_left in reversed(range(ROUNDS)):
            for _ in range(round(PRODUCTS * self.reach)):
                basis = operator @ basis
            values, axes = principal_axes(mean_gram(basis), width)
            whitening = axes * (values / values[:1]) ** -WHITENING * values[:1].rsqrt()
            for rows in row_blocks(len(basis)):
                block = basis[rows].float() @ whitening
                basis[rows, : len(values)] = block if rounds_left else normalize(block, eps=1e-30)
            basis = basis[:, : len(values)].contiguous()
        return basis

    def _empty(self, width: int) -> Tensor:
        return large_empty(self.graph.n_nodes, width, dtype=self.dtype, device=self.device)


def reach_of(graph: Graph) -> float:
    """How much further than on a dense graph to walk, from 1 to 2."""
    n_nodes, n_links = shards.node_count(graph.n_nodes), shards.total(graph.undirected.nnz)
    return float(np.sqrt(DENSE_DEGREE * n_nodes / max(n_links, 1)).clip(1, 2))


def degrees_of(graph: Graph, device: torch.device) -> Tensor:
    return torch.as_tensor(np.diff(graph.undirected.indptr), dtype=torch.float32, device=device)


def degree_columns(graph: Graph, walk: SparseMatrix) -> Tensor:
    """Standardised logs of a node's degree and its neighbours', and with direction, of those out and in."""
    device, links = walk.values.device, graph.links
    degrees = degrees_of(graph, device).log1p()[:, None]
    columns = [each[:, 0].cpu().numpy() for each in (degrees, walk @ degrees)]
    if graph.directed:
        incoming = shards.total(np.bincount(links.indices, minlength=links.shape[1]))[shards.first_row() :]
        columns += map(np.log1p, (np.diff(links.indptr), incoming[: len(degrees)]))
    table = np.stack(columns, axis=1).astype(np.float64)
    table -= shards.mean(table)
    table /= (shards.mean(table**2) ** 0.5 + LEAST_DEGREE_STD) * len(columns) ** 0.5
    return torch.as_tensor(table, dtype=torch.float32, device=device)


def _equalised(columns: Tensor) -> Tensor:
    """A table's own columns at equal weight again: the labels may need one that the edges ignore."""
    std = shards.mean((columns - shards.mean(columns).float()).square_()).sqrt().float()
    return columns / (std + 1e-9) / max(columns.shape[1], 1) ** 0.5 * COLUMNS_WEIGHT
