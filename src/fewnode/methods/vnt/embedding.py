"""Equation 1: a node's attributes and its structural position, each through one layer, and summed."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, layer_norm

from fewnode.methods.vnt.nodes import Nodes
from fewnode.methods.vnt.positions import FURTHEST, ROLES
from fewnode.methods.vnt.settings import Pretraining
from fewnode.nn.inputs import on_device, zeros

# The weights start small, so that pretraining soon outweighs their noise.
RAW_DEVIATION = 0.005


class Embedding(nn.Module):
    """The input side of an encoder. One linear map of views side by side is the sum of their embeddings."""

    def __init__(self, settings: Pretraining, nodes: Nodes):
        super().__init__()
        self.width, self.position = settings.width, settings.position
        if nodes.inputs.shape[1]:
            self.embedding = nn.Linear(nodes.inputs.shape[1], self.width, bias=False)
        if nodes.raw:
            self.raw = nn.Parameter(RAW_DEVIATION * torch.randn(nodes.attributes.shape[1], self.width))
        if self.position != "none":
            self.rank = zeros(1 + settings.neighbours, self.width)
        if self.position == "diffusion":
            self.closeness = zeros(self.width)
        if self.position == "graph-bert":
            self.role, self.hop = zeros(ROLES, self.width), zeros(1 + FURTHEST, self.width)

    def embed(self, nodes: Nodes, rows: Tensor) -> Tensor:
        """E^0 (*rows.shape, F) of nodes on their own."""
        return self._scaled(nodes, self._own(nodes, rows))

    def embed_subgraphs(self, nodes: Nodes, rows: Tensor) -> Tensor:
        """E^0 (*rows.shape, t, F) of each row's subgraph, with its members' positions relative to it."""
        tokens = self._own(nodes, nodes.subgraphs[rows])
        if self.position == "diffusion":
            tokens = (tokens + self.rank).addcmul(nodes.closeness[rows].unsqueeze(-1), self.closeness)
        elif self.position == "graph-bert":
            tokens = tokens + self.rank + embedding(nodes.hops[rows], self.hop)
        return self._scaled(nodes, tokens)

    def _own(self, nodes: Nodes, rows: Tensor) -> Tensor:
        terms = [self.embedding(nodes.inputs[rows])] if nodes.inputs.shape[1] else []
        if nodes.raw:
            distinct, places = rows.unique(return_inverse=True)
            attributes = on_device(nodes.attributes[distinct.cpu().numpy()], rows.device)
            terms.append(embedding(places, attributes @ self.raw))
        if self.position == "graph-bert":
            terms.append(embedding(nodes.roles[rows], self.role))
        return sum(terms[1:], terms[0])

    def _scaled(self, nodes: Nodes, tokens: Tensor) -> Tensor:
        """As in BERT. The views are of the right size already."""
        return layer_norm(tokens, [self.width]) if nodes.raw else tokens
