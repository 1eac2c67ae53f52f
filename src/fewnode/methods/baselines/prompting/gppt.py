from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from fewnode.core.graph import Matrix
from fewnode.core.labels import Task
from fewnode.core.progress import track
from fewnode.methods.base import Method
from fewnode.methods.baselines.contrastive.views import drop_edges
from fewnode.methods.baselines.meta.inner_loop import balanced_loss
from fewnode.methods.contract import Inputs
from fewnode.nn.dropout import dropout
from fewnode.nn.field import Field
from fewnode.nn.inputs import edge_index, glorot, on_device, unit_rows, zeros
from fewnode.nn.prototypes import class_means, distance_logits
from fewnode.ops.sparse import SparseMatrix, normalize_rows, with_self_loops
from fewnode.ops.subgraphs import one_each


@dataclass(frozen=True, eq=False)
class Pretrained:
    """`mean` averages over a node and its neighbours, and `around` over its neighbours alone."""

    weights: Sequence[Tensor]
    features: Matrix
    mean: sp.csr_array
    around: sp.csr_array

    def field(self, rows: np.ndarray) -> Field:
        pairs = sp.vstack([one_each(rows, self.mean.shape[0]), self.around[rows]], format="csr")
        return Field.of([self.mean, self.mean, pairs], self.features, self.weights[0].device)


@dataclass(frozen=True, eq=False)
class Tuned:
    weights: Sequence[Tensor]
    centres: Tensor
    tokens: Tensor


@dataclass(frozen=True, kw_only=True)
class GPPT(Method[Pretrained, Tuned]):
    """Classification posed as link prediction between a node and class tokens (Sun et al., KDD 2022).

    Two GraphSAGE layers learn to tell hidden edges from random pairs by z_u . z_v. A node's token is
    r = [z, mean neighbour z]. k-means groups the labelled tokens; group m owns class tokens E_m, which start
    at the class means, and logits are E_m r. Encoder and tokens train on CE + 0.01 mean ||E_m E_m' - I||.
    There are as many groups as classes, k-means takes one round a step, and no neighbour is left out.
    Each pretraining step hides a third of the edges, so that an epoch is three steps on any graph;
    with so few steps the rate is 0.005, not 0.0002.
    """

    tiny_settings: ClassVar = {"steps": 3, "tuning_steps": 3, "width": 32}

    width: int = 128
    dropout: float = 0.5
    steps: int = 60
    learning_rate: float = 0.005
    tuning_steps: int = 30
    tuning_rate: float = 0.002
    weight_decay: float = 5e-4

    def encode(self, inputs: Inputs) -> Pretrained:
        adjacency, features, device = (
            inputs.graph.undirected,
            unit_rows(inputs.features.matrix),
            inputs.device,
        )
        start = [glorot(features.shape[1], self.width), glorot(self.width, self.width), zeros(2, self.width)]
        weights = _trainable([weight.to(device) for weight in start])
        optimizer = torch.optim.Adam(weights, self.learning_rate, fused=True)
        whole = on_device(features, device)
        for _ in track(range(self.steps), "Pretraining"):
            shown = drop_edges(adjacency, 1 / 3)
            if not (hidden := sp.triu(adjacency - shown, format="csr")).nnz:
                continue
            mean = SparseMatrix.from_scipy(normalize_rows(with_self_loops(shown)), device)
            nodes = _encode(weights, Field(whole, (mean, mean)), self.dropout)
            optimizer.zero_grad()
            _link_loss(nodes, edge_index(hidden, device)).backward()
            optimizer.step()
        means = (normalize_rows(matrix) for matrix in (with_self_loops(adjacency), adjacency))
        return Pretrained([weight.detach() for weight in weights], features, *means)

    def adapt(self, encoding: Pretrained, task: Task) -> Tuned:
        field = encoding.field(task.labels.rows)
        targets = torch.as_tensor(task.labels.targets, device=encoding.weights[0].device)
        centres = class_means(_tokens(encoding.weights, field), one_hot(targets).float())
        *weights, tokens = trained = _trainable([*encoding.weights, centres.repeat(len(centres), 1, 1)])
        optimizer = torch.optim.Adam(trained, self.tuning_rate, weight_decay=self.weight_decay, fused=True)
        identity = torch.eye(len(centres), device=centres.device)
        for _ in range(self.tuning_steps):
            nodes = _tokens(weights, field, self.dropout)
            centres = _move_centres(nodes.detach(), centres)
            overlap = torch.linalg.matrix_norm(tokens @ tokens.mT - identity).mean()
            optimizer.zero_grad()
            (balanced_loss(_logits(nodes, centres, tokens), targets) + 0.01 * overlap).backward()
            optimizer.step()
        return Tuned([weight.detach() for weight in weights], centres, tokens.detach())

    def score(self, encoding: Pretrained, fit: Tuned, rows: Tensor) -> Tensor:
        return _logits(self.embed(encoding, fit, rows), fit.centres, fit.tokens).softmax(1)

    def embed(self, encoding: Pretrained, fit: Tuned | None, rows: Tensor) -> Tensor:
        return _tokens((fit or encoding).weights, encoding.field(rows.cpu().numpy()))


def _trainable(weights: Sequence[Tensor]) -> list[Tensor]:
    return [weight.detach().clone().requires_grad_() for weight in weights]


def _encode(weights: Sequence[Tensor], field: Field, share: float) -> Tensor:
    first, second, biases = weights
    hidden = dropout((field.first_layer(first) + biases[0]).relu(), share)
    return (field.hops[1] @ hidden) @ second + biases[1]


def _tokens(weights: Sequence[Tensor], field: Field, share: float = 0.0) -> Tensor:
    return torch.cat((field.hops[2] @ _encode(weights, field, share)).chunk(2), dim=1)


def _link_loss(nodes: Tensor, edges: Tensor) -> Tensor:
    count = edges.shape[1]
    pairs = torch.cat([edges, torch.randint(len(nodes), (2, 2 * count), device=nodes.device)], dim=1)
    logits = (nodes.index_select(0, pairs[0]) * nodes.index_select(0, pairs[1])).sum(1)
    return binary_cross_entropy_with_logits(
        logits, (torch.arange(3 * count, device=nodes.device) < count).float()
    )


def _move_centres(nodes: Tensor, centres: Tensor) -> Tensor:
    members = one_hot(distance_logits(nodes, centres).argmax(1), len(centres)).float()
    return torch.where(members.any(0)[:, None], class_means(nodes, members), centres)


def _logits(nodes: Tensor, centres: Tensor, tokens: Tensor) -> Tensor:
    groups = (nodes @ centres.T).argmax(1)
    logits = nodes.new_empty(len(nodes), tokens.shape[1])
    for group in groups.unique():
        logits[groups == group] = nodes[groups == group] @ tokens[group].T
    return logits
