"""What the contrastive methods share: the training loop, and the GCN that they train."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewnode.core.progress import track
from fewnode.methods.baselines.checkpoint import Checkpoint
from fewnode.methods.baselines.contrastive.prelu import PReLU
from fewnode.methods.baselines.contrastive.views import Operator, View
from fewnode.methods.baselines.probed import Probed
from fewnode.methods.contract import Inputs
from fewnode.nn.inputs import glorot, on_device, unit_rows, zeros
from fewnode.nn.precision import mixed_precision
from fewnode.ops.sparse import gcn_operator


class Objective(nn.Module, ABC):
    """A network with its label-free loss, and the graph that it learns from."""

    def __init__(self, inputs: Inputs, norm: int = 1) -> None:
        super().__init__()
        self.adjacency, self.device = inputs.graph.undirected, inputs.device
        self.operator = gcn_operator(self.adjacency, self.device)
        self.features = on_device(unit_rows(inputs.features.matrix, norm), self.device)
        self.n_nodes, self.n_features = self.features.shape
        self.clean = View(self.operator, self.features)

    @abstractmethod
    def loss(self) -> Tensor: ...

    @abstractmethod
    def embeddings(self) -> Tensor:
        """Of every node, on the graph as given."""

    def after_step(self, progress: float) -> None:
        """`progress` rises to 1 at the last step."""


@dataclass(frozen=True, kw_only=True)
class Contrastive(Probed):
    """With `patience`, training ends when the loss has not fallen for that many steps.

    The probe sees rows of unit length. Scaling each column to [0, 1] instead, as some benchmarks do,
    lets a lone label's length decide, and costs about ten points at one shot.
    """

    tiny_settings: ClassVar = {"steps": 5, "width": 32}

    width: int
    steps: int
    learning_rate: float = 0.001
    weight_decay: float = 0.0
    patience: int | None = None

    @abstractmethod
    def objective(self, inputs: Inputs) -> Objective: ...

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    def rate_at(self, progress: float) -> float:
        return self.learning_rate

    def encode(self, inputs: Inputs) -> Tensor:
        network = self.objective(inputs).to(inputs.device)
        optimizer = self.optimizer(network)
        best = Checkpoint(network, self.patience or self.steps)
        for step in track(range(1, self.steps + 1), "Pretraining"):
            with mixed_precision(inputs.device):
                loss = network.loss()
            if self.patience and best.is_stale(loss.item()):
                break
            optimizer.zero_grad()
            loss.backward()
            optimizer.param_groups[0]["lr"] = self.rate_at(step / self.steps)
            optimizer.step()
            network.after_step(step / self.steps)
        best.restore()
        with torch.no_grad():
            return normalize(network.eval().embeddings())


class Convolutions(nn.Module):
    """GCN layers, each followed by PReLU and perhaps first by batch normalisation."""

    def __init__(self, widths: Sequence[int], batch_norm: bool = False) -> None:
        super().__init__()
        self.weights = nn.ParameterList(glorot(*shape) for shape in pairwise(widths))
        self.biases = nn.ParameterList(zeros(width) for width in widths[1:])
        self.activations = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(width) if batch_norm else nn.Identity(), PReLU())
            for width in widths[1:]
        )

    def forward(self, view: View) -> Tensor:
        return self.finish(view.operator, view.project(self.weights[0]))

    def finish(self, operator: Operator, projected: Tensor) -> Tensor:
        """The rest of a pass, from X W. Views that only drop or shuffle nodes can share that product."""
        hidden = projected
        for number, (bias, activation) in enumerate(zip(self.biases, self.activations, strict=True)):
            if number:
                hidden = hidden @ self.weights[number]
            hidden = activation(operator @ hidden + bias.to(hidden.dtype))
        return hidden
