from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from fewnode.methods.baselines.gnn.message_passing import Linked, MessagePassing, Patch
from fewnode.nn.dropout import dropout
from fewnode.nn.inputs import Operand, glorot, zeros


@dataclass(frozen=True, kw_only=True)
class MoNet(MessagePassing):
    """Neighbours weighted by learned Gaussians of their degrees (Monti et al., CVPR 2017).

    u_ij = tanh(linear(deg_i^-1/2, deg_j^-1/2)), and a layer is
    h_i' = mean_j sum_k exp(-||(u_ij - μ_k) / σ_k||^2 / 2) W_k h_j over a node and its neighbours.
    """

    kernels: int = 3

    def network(self, encoding: Linked, n_classes: int) -> nn.Module:
        widths = [encoding.features.shape[1], *[self.hidden] * (self.layers - 1), n_classes]
        return _Mixtures(widths, self.kernels, self.dropout)


class _Mixtures(nn.Module):
    def __init__(self, widths: list[int], kernels: int, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.weights = nn.ParameterList(glorot(size, kernels * width) for size, width in pairwise(widths))
        self.coordinates = nn.ModuleList(nn.Sequential(nn.Linear(2, 2), nn.Tanh()) for _ in self.weights)
        self.biases = nn.ParameterList(map(zeros, widths[1:]))
        self.means = nn.Parameter(0.1 * torch.randn(len(self.weights), kernels, 2))
        self.deviations = nn.Parameter(torch.ones_like(self.means))

    def forward(self, patch: Patch) -> Tensor:
        signal: Operand = patch.features
        for layer, edges in enumerate(patch.edges):
            places = self.coordinates[layer](patch.degrees.rsqrt()[edges.T])[:, None]
            weights = (-((places - self.means[layer]) / self.deviations[layer]).square().sum(2) / 2).exp()
            nodes = dropout(signal, self.rate, self.training) @ self.weights[layer]
            total = patch.gather(layer, weights, nodes.unflatten(1, (weights.shape[1], -1))).sum(1)
            output = total / patch.degrees[:, None] + self.biases[layer]
            signal = output.relu()
        return output
