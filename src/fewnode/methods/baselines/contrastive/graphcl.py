from dataclasses import dataclass

import torch
from torch import Tensor

from fewnode.methods.baselines.contrastive.losses import Discriminator, real_or_shuffled, sample_nodes
from fewnode.methods.baselines.contrastive.pretraining import Contrastive, Convolutions, Objective
from fewnode.methods.contract import Inputs
from fewnode.ops.sparse import gcn_operator


@dataclass(frozen=True, kw_only=True)
class GraphCL(Contrastive):
    """Match nodes to the summaries of two altered graphs (You et al., NeurIPS 2020).

    This is the authors' variant for citation graphs. H is one GCN layer; c_v is the sigmoid of its mean
    output on view v; f(H_i, c_1) + f(H_i, c_2), with f bilinear, must tell X from X with its rows
    shuffled. Of their four kinds of view, this one drops a share of the nodes, once, before training.
    """

    seconds_on_cora = 17

    width: int = 512
    steps: int = 10_000
    patience: int | None = 20
    drop_nodes: float = 0.1

    def objective(self, inputs: Inputs) -> Objective:
        return _Summaries(inputs, self)


class _Summaries(Objective):
    def __init__(self, inputs: Inputs, method: GraphCL) -> None:
        super().__init__(inputs)
        self.encoder = Convolutions([self.n_features, method.width])
        self.discriminator = Discriminator(method.width)
        count = self.n_nodes - int(method.drop_nodes * self.n_nodes)
        self.kept = [sample_nodes(self.n_nodes, count, self.device) for _ in range(2)]
        kept_rows = (rows.cpu().numpy() for rows in self.kept)
        self.operators = [gcn_operator(self.adjacency[rows][:, rows], self.device) for rows in kept_rows]

    def loss(self) -> Tensor:
        projected = self.clean.project(self.encoder.weights[0])
        shuffled = projected.index_select(0, torch.randperm(self.n_nodes, device=self.device))
        views = [
            self.encoder.finish(operator, projected.index_select(0, rows))
            for operator, rows in zip(self.operators, self.kept, strict=True)
        ]
        nodes = (self.encoder.finish(self.operator, part).float() for part in (projected, shuffled))
        real, fake = (
            self.discriminator(part, views[0]) + self.discriminator(part, views[1]) for part in nodes
        )
        return real_or_shuffled(real, fake)

    def embeddings(self) -> Tensor:
        return self.encoder(self.clean)
