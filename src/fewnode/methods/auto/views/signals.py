"""What the views are made from: a graph's features, eigenvectors and single columns."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.features.blocks import Features
from fewnode.features.reduce import Reducer
from fewnode.methods.auto.views.maps import principal_map, with_fourier_features
from fewnode.methods.auto.views.store import ROWS_AT_ONCE, SAMPLE, view_layout
from fewnode.ops import shards
from fewnode.ops.linalg import mean_gram, principal_axes
from fewnode.ops.noise import random_signs, sample_nodes
from fewnode.ops.propagate import propagate_in_place
from fewnode.ops.sparse import gcn_operator, normalize_rows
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
        n_nodes, n_links = shards.node_count(graph.n_nodes), shards.total(graph.undirected.nnz)
        width, dtype = view_layout(n_nodes)
        self.graph, self.walk = graph, normalize_rows(graph.undirected)
        self.operator = gcn_operator(graph.undirected, device).to(dtype)
        self.reach = float(np.sqrt(DENSE_DEGREE * n_nodes / max(n_links, 1)).clip(1, 2))
        self.degrees = _degree_columns(graph, self.walk, device)
        self.spectral = self._eigenvectors(width * (1 if features.blocks else 2), seed).to(dtype)
        reduced, self.columns = self.spectral, self.degrees[:, :0]
        if features.blocks:
            reducer = Reducer.fit(graph, features, rank=4 * width, seed=seed, device=device)
            reduced = reducer.transform(graph, features, device)
            self.columns = _equalised(reduced[:, reducer.narrow_columns(features).to(device)])

        sample = with_fourier_features(
            shards.gather(reduced, sample_nodes(graph.ids.keys, SAMPLE, seed)).float()
        )
        to_components = principal_map(sample, 4 * width)
        self.variances = to_components(sample).square().mean(0)
        self.features = self.spectral.new_empty(graph.n_nodes, len(self.variances))
        for block, place in zip(reduced.split(ROWS_AT_ONCE), self.features.split(ROWS_AT_ONCE), strict=True):
            place.copy_(to_components(with_fourier_features(block.float())))

    def take(self, name: str) -> Tensor:
        """Hand a signal to its last reader, who may overwrite it; its memory is then freed."""
        return vars(self).pop(name)

    def diffuse(self, signal: Tensor, *, restart: float, steps: int) -> Tensor:
        """Personalised PageRank in place, with more steps on a sparse graph."""
        return propagate_in_place(self.operator, signal, restart=restart, steps=round(steps * self.reach))

    def _eigenvectors(self, width: int, seed: int) -> Tensor:
        """(n, at most width): about the leading eigenvectors of the regularised adjacency, in unit rows.

        Adding the mean degree to each degree keeps small components from taking the leading places.
        """
        device, dtype = self.operator.values.device, self.operator.values.dtype
        degrees = torch.as_tensor(np.diff(self.walk.indptr), dtype=torch.float32, device=device)[:, None]
        damping = ((degrees + 1) / (degrees + 1 + float(shards.mean(degrees)))).sqrt().to(dtype)
        basis = torch.from_numpy(random_signs(self.graph.ids.keys, width, seed)).to(device).mul_(degrees > 0)
        for _ in range(ROUNDS):
            walked = basis.to(dtype)
            for _ in range(round(PRODUCTS * self.reach)):
                walked = (self.operator @ walked.mul_(damping)).mul_(damping)
            basis.copy_(walked)
            values, axes = principal_axes(mean_gram(basis), width)
            basis = basis @ (axes * (values / values[:1]) ** -WHITENING * values[:1].rsqrt())
        return normalize(basis, eps=1e-30, out=basis)


def _degree_columns(graph: Graph, walk: sp.csr_array, device: torch.device) -> Tensor:
    """Standardised logs of a node's degree and its neighbours', and with direction, of those out and in."""
    degrees = np.log1p(np.diff(walk.indptr), dtype=np.float32)
    columns, links = [degrees, walk @ shards.joined(degrees)], graph.links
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
