from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus
from torch_geometric.nn import GINConv

from fewnode.core.labels import Task
from fewnode.core.progress import track
from fewnode.methods.base import Method
from fewnode.methods.baselines.probed import labelled_points
from fewnode.methods.contract import Inputs
from fewnode.nn.inputs import edge_index, glorot, on_device, unit_rows
from fewnode.nn.probe import in_stacks
from fewnode.nn.prototypes import class_means, cosines
from fewnode.ops.sparse import SparseMatrix, with_self_loops


@dataclass(frozen=True, eq=False)
class Prompt:
    vector: Tensor
    prototypes: Tensor


@dataclass(frozen=True, kw_only=True)
class GraphPrompt(Method[Tensor, Prompt]):
    """Link prediction and classification as one comparison of subgraphs (Liu et al., WWW 2023).

    s = (A + I) H, where H joins the outputs of three GIN layers. Pretraining is cross-entropy over
    cos(s_v, s_a) / τ for a neighbour a and cos(s_v, s_b) / τ for a random b. A task then learns one vector
    p, by cross-entropy over cos(p * s, p * s_c) / τ, where s_c is the mean of class c's support nodes.
    The losses are these cosine forms, not the authors' code's reciprocal distances, which are infinite at
    one shot. H gets no sigmoid, p starts at 1, and layers are 256 wide, not 32, to suit wide features.
    Their 200 steps of pretraining overfit the links, and their rate for p (0.1) the support nodes.
    """

    tiny_settings: ClassVar = {"steps": 5, "prompt_steps": 3, "width": 32}

    width: int = 256
    steps: int = 25
    learning_rate: float = 0.001
    temperature: float = 1.0
    prompt_steps: int = 100
    prompt_rate: float = 0.01

    def encode(self, inputs: Inputs) -> Tensor:
        network = _Readout(inputs, self.width).to(inputs.device)
        optimizer = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        sources, neighbours = network.edges
        for _ in track(range(self.steps if len(sources) else 0), "Pretraining"):
            subgraphs = normalize(network())
            others = torch.randint_like(sources, len(subgraphs))
            node, near, far = (subgraphs.index_select(0, rows) for rows in (sources, neighbours, others))
            optimizer.zero_grad()
            softplus((node * (far - near)).sum(1) / self.temperature).mean().backward()
            optimizer.step()
        with torch.no_grad():
            return network()

    def adapt(self, encoding: Tensor, task: Task) -> Prompt:
        return self.adapt_many(encoding, [task])[0]

    def adapt_many(self, encoding: Tensor, tasks: Sequence[Task]) -> list[Prompt]:
        return in_stacks(self._tune, [labelled_points(encoding, task.labels) for task in tasks])

    def score(self, encoding: Tensor, fit: Prompt, rows: Tensor) -> Tensor:
        return (cosines(encoding[rows] * fit.vector, fit.prototypes) / self.temperature).softmax(1)

    def embed(self, encoding: Tensor, fit: Prompt | None, rows: Tensor) -> Tensor:
        return encoding[rows] if fit is None else encoding[rows] * fit.vector

    def _tune(self, points: Tensor, classes: Tensor) -> list[Prompt]:
        means = class_means(points, classes)
        prompts = torch.ones_like(points[:, :1], requires_grad=True)
        optimizer = torch.optim.AdamW([prompts], self.prompt_rate, weight_decay=1e-5)
        for _ in range(self.prompt_steps):
            logits = cosines(points * prompts, means * prompts) / self.temperature
            optimizer.zero_grad()
            # A sum over tasks gives each prompt the gradient that it would get alone.
            (-classes * logits.log_softmax(2)).sum(2).mean(1).sum().backward()
            optimizer.step()
        return [Prompt(vector, mean * vector) for vector, mean in zip(prompts.detach(), means, strict=True)]


class _Readout(nn.Module):
    def __init__(self, inputs: Inputs, width: int) -> None:
        super().__init__()
        adjacency = inputs.graph.undirected
        self.features = on_device(unit_rows(inputs.features.matrix), inputs.device)
        self.edges = edge_index(adjacency, inputs.device)
        self.readout = SparseMatrix.from_scipy(with_self_loops(adjacency), inputs.device, symmetric=True)
        # Each layer's first linear map comes before its sum, with which it commutes, so X stays sparse.
        self.weights = nn.ParameterList(
            glorot(size, width) for size in (self.features.shape[1], width, width)
        )
        self.layers = nn.ModuleList(
            GINConv(nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.BatchNorm1d(width)))
            for _ in self.weights
        )

    def forward(self) -> Tensor:
        outputs: list[Tensor] = []
        for weight, layer in zip(self.weights, self.layers, strict=True):
            outputs.append(layer((outputs[-1] if outputs else self.features) @ weight, self.edges))
        return self.readout @ torch.cat(outputs, dim=1)
