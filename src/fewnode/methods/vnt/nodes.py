"""What the encoder is shown of each node: its attributes, its structural position and its subgraph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fewnode.core.graph import Matrix
from fewnode.features.reduce import Reducer
from fewnode.methods.contract import Inputs, State, prefixed, section
from fewnode.methods.vnt.positions import role_numbers, subgraph_hops
from fewnode.methods.vnt.settings import Pretraining
from fewnode.nn.inputs import unit_rows
from fewnode.ops.cluster import soft_k_means
from fewnode.ops.linalg import principal_components
from fewnode.ops.noise import scramble
from fewnode.ops.pagerank import top_pagerank
from fewnode.ops.propagate import propagate_in_place
from fewnode.ops.sparse import SparseMatrix, gcn_operator

# The views: a node's attributes, the attributes diffused along the edges, and the clusters of those.
WIDTHS = (64, 64, 32)
SHARES = (0.22, 0.38, 0.40)

RESTART = 0.15
CLUSTER_COUNTS = (5, 7, 10, 14, 20, 28, 40) * 2
CLUSTER_SHARPNESS = 6.0
# Axes come from at most this many nodes, and each clustering from a fifth as many.
SAMPLE = 15_000
ROWS_AT_ONCE = 65_536
FEW_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Nodes:
    """`inputs` are the views in use side by side, each of squared length its share; (n, 0) if none is.

    `attributes` are `raw`, in rows of unit length, or else the first view.
    `subgraphs` (n, 1 + k) are each node and its PageRank neighbours, and `closeness` their weights.
    `order` shuffles the rows by node id: whatever is drawn through it does not depend on the rows' order.
    """

    inputs: Tensor
    attributes: Matrix
    raw: bool
    subgraphs: Tensor
    closeness: Tensor
    order: Tensor
    keys: np.ndarray
    adjacency: sp.csr_array

    @cached_property
    def roles(self) -> Tensor:
        return torch.as_tensor(role_numbers(self.adjacency), device=self.order.device)

    @cached_property
    def hops(self) -> Tensor:
        steps = subgraph_hops(self.adjacency, self.subgraphs.cpu().numpy())
        return torch.as_tensor(steps, device=self.order.device)

    @cached_property
    def operator(self) -> sp.csr_array:
        return gcn_operator(self.adjacency).to_scipy()

    def views(self, rows: Tensor) -> list[Tensor]:
        return [normalize(view, dim=-1) for view in self.inputs[rows].split(WIDTHS, dim=-1)]

    def draw(self, count: int) -> Tensor:
        return self.order[torch.randint(len(self.order), (count,))]

    def draw_neighbours(self, rows: Tensor) -> Tensor:
        """A random neighbour of each row, or itself if it has none."""
        links, lots = self.adjacency[rows.cpu().numpy()], int(torch.randint(2**31, ()))
        if not links.nnz:
            return rows
        # By the neighbours' ids, so that the order of the rows does not matter.
        links.data = 1.0 + scramble(self.keys[links.indices], lots)
        drawn = torch.as_tensor(links.argmax(axis=1), device=rows.device)
        return torch.where(torch.as_tensor(np.diff(links.indptr) > 0, device=rows.device), drawn, rows)


def describe_nodes(
    inputs: Inputs, settings: Pretraining, seed: int, saved: State | None
) -> tuple[Nodes, State]:
    """The nodes, and the means, axes and centres that map them. Those are `saved`, or else learned here."""
    graph, device = inputs.graph, inputs.device
    order = np.argsort(scramble(graph.ids.keys, seed), kind="stable")
    subgraphs, closeness = (
        part.to(device) for part in _subgraphs(graph.undirected, order, settings.neighbours)
    )
    shuffled = torch.as_tensor(order, device=device)
    # A graph without features has no raw attributes. Its first view is made from its edges.
    raw = settings.attributes == "raw" and bool(inputs.features.blocks)
    used = slice(WIDTHS[0] * raw, sum(WIDTHS) if settings.position == "diffusion" else WIDTHS[0])
    views, maps = closeness[:, :0], State()
    if used.start < used.stop:
        views, maps = _views(inputs, shuffled[:SAMPLE], seed, saved)
    attributes = unit_rows(inputs.features.matrix) if raw else views[:, : WIDTHS[0]].cpu().numpy()
    return Nodes(
        views[:, used], attributes, raw, subgraphs, closeness, shuffled, graph.ids.keys, graph.undirected
    ), maps


def _views(inputs: Inputs, sample: Tensor, seed: int, saved: State | None) -> tuple[Tensor, State]:
    graph, device = inputs.graph, inputs.device
    if saved is None:
        reducer = Reducer.fit(graph, inputs.features, seed=seed, device=device)
    else:
        reducer = Reducer(section(saved, "reducer"), seed=seed)
    maps = _Maps(saved or prefixed("reducer", reducer.state), sample)
    features = maps.centred(reducer.transform(graph, inputs.features, device))
    views = features.new_zeros(graph.n_nodes, sum(WIDTHS))
    attributes, diffused, clusters = views.split(WIDTHS, dim=1)
    maps.project("attributes", features, out=attributes)
    operator = gcn_operator(graph.undirected, device)
    maps.project("diffused", _diffuse(operator, features, steps=10), out=diffused)
    maps.project_clusters(diffused, out=clusters)
    _diffuse(operator, clusters, steps=4)
    for view, share in zip((attributes, diffused, clusters), SHARES, strict=True):
        view *= share**0.5
    return views, maps.state


def _diffuse(operator: SparseMatrix, signal: Tensor, steps: int) -> Tensor:
    """In place, and to unit rows."""
    propagate_in_place(operator, signal, restart=RESTART, steps=steps)
    return normalize(signal, out=signal)


def _subgraphs(adjacency: sp.csr_array, order: np.ndarray, neighbours: int) -> tuple[Tensor, Tensor]:
    # PageRank breaks ties by row, so it runs on rows that are ordered by id.
    nearest, scores = top_pagerank(adjacency[order][:, order], neighbours, restart=RESTART)
    place = np.argsort(order)
    rows = np.column_stack([order, order[nearest]])[place]
    closeness = pad(torch.from_numpy(scores[place] / RESTART).sqrt(), (1, 0), value=1.0)
    return torch.from_numpy(rows), closeness


@dataclass(frozen=True, eq=False)
class _Maps:
    """Each step learns, from the `sample` rows, what `state` does not hold yet."""

    state: State
    sample: Tensor

    def centred(self, features: Tensor) -> Tensor:
        """Centre and normalise in place. Rows of zeros, of which nothing is known, stay so."""
        known = features.any(dim=1, keepdim=True)
        total, count = features[self.sample].sum(0), known[self.sample].sum().clamp(min=1)
        features -= self.state.setdefault("mean", total / count)
        if features.shape[1] < FEW_COLUMNS:
            # With few columns a row's length matters too, and a constant turns it into an angle.
            features = pad(features, (0, 1), value=1.0)
        return normalize(features.mul_(known), out=features)

    def project(self, name: str, points: Tensor, out: Tensor, lift: Callable = lambda points: points) -> None:
        """Write in `out` the principal components of `lift(points)`, as unit rows."""
        if f"{name}.axes" not in self.state:
            mean, _, axes = principal_components(lift(points[self.sample]), width := out.shape[1])
            self.state.update(prefixed(name, {"mean": mean, "axes": pad(axes, (0, width - axes.shape[1]))}))
        for block, place in zip(points.split(ROWS_AT_ONCE), out.split(ROWS_AT_ONCE), strict=True):
            components = normalize((lift(block) - self.state[f"{name}.mean"]) @ self.state[f"{name}.axes"])
            place.copy_(components * block.any(dim=1, keepdim=True))

    def project_clusters(self, points: Tensor, out: Tensor) -> None:
        """Nodes come out alike if many clusterings, coarse and fine, put them together."""
        if "centres" not in self.state:
            self.state["centres"] = torch.cat(
                [_k_means(points[self.sample], size) for size in CLUSTER_COUNTS]
            )
        self.project("clusters", points, out, self._memberships)

    def _memberships(self, points: Tensor) -> Tensor:
        logits = CLUSTER_SHARPNESS * points @ self.state["centres"].T
        return torch.cat([part.softmax(1) for part in logits.split(CLUSTER_COUNTS, dim=1)], dim=1).sqrt_()


def _k_means(points: Tensor, count: int) -> Tensor:
    """Unit centres (count, d) of a random part of `points`."""
    points = points[torch.randperm(len(points))[: SAMPLE // 5]]
    # Nearly hard, so that rounding error cannot flip a node from one centre to another.
    return soft_k_means(points, points[torch.arange(count) % len(points)], sharpness=30, steps=8)
