"""Networks that weigh each edge themselves, and so take edge lists and ignore the graph's weights."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from fewnode.core.graph import Matrix
from fewnode.core.labels import Labels
from fewnode.methods.baselines.supervised import Logits, Supervised
from fewnode.methods.contract import Inputs
from fewnode.nn.inputs import Operand, edge_index, on_device, unit_rows
from fewnode.ops.sparse import with_self_loops
from fewnode.ops.subgraphs import narrowed


@dataclass(frozen=True, eq=False)
class Patch:
    """Some nodes: features, degrees in the whole graph, and each layer's senders and receivers (2, e)."""

    features: Operand
    degrees: Tensor
    edges: list[Tensor]

    def gather(self, layer: int, weights: Tensor, nodes: Tensor) -> Tensor:
        """For each receiver, the sum of its senders' `nodes` (n, k, d) times `weights` (e, k)."""
        senders, receivers = self.edges[layer]
        return torch.zeros_like(nodes).index_add(
            0, receivers, weights[..., None] * nodes.index_select(0, senders)
        )


@dataclass(frozen=True, eq=False)
class Linked:
    """`adjacency` has self-loops."""

    features: Matrix
    adjacency: sp.csr_array
    device: torch.device

    def around(self, rows: np.ndarray, layers: int) -> Patch:
        """All that the outputs of `rows` depend on. They come first."""
        edges: list[Tensor] = []
        for _ in range(layers):
            hop, rows = narrowed(self.adjacency[rows], rows)
            edges.insert(0, edge_index(hop, self.device).flip(0))
        degrees = torch.as_tensor(np.diff(self.adjacency.indptr)[rows], device=self.device)
        return Patch(on_device(self.features[rows], self.device), degrees, edges)


@dataclass(frozen=True, kw_only=True)
class MessagePassing(Supervised[Linked]):
    """The network is called with a `Patch`."""

    layers: int = 2
    patience: int = 200

    def encode(self, inputs: Inputs) -> Linked:
        features = unit_rows(inputs.features.matrix, order=1)
        return Linked(features, with_self_loops(inputs.graph.undirected), inputs.device)

    def logits(self, network: nn.Module, encoding: Linked) -> Tensor:
        return network(encoding.around(np.arange(encoding.features.shape[0]), self.layers))

    def focus(self, encoding: Linked, labels: Labels) -> Logits:
        patch = encoding.around(labels.rows, self.layers)
        return lambda network: network(patch)[: len(labels)]
