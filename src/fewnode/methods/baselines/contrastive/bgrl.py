import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewnode.methods.baselines.contrastive.bootstrap import follow, frozen_copy, head
from fewnode.methods.baselines.contrastive.pretraining import Contrastive, Convolutions, Objective
from fewnode.methods.baselines.contrastive.views import drop_view
from fewnode.methods.contract import Inputs

WARM_UP = 0.1


@dataclass(frozen=True, kw_only=True)
class BGRL(Contrastive):
    """Predict a moving average's embedding of another view, with no negatives (Thakoor et al., ICLR 2022).

    The loss is 2 - mean cos(q(Z1), T2) - mean cos(q(Z2), T1), where Z is a two-layer GCN with batch
    normalisation, q a predictor, and T the moving average of that GCN, whose momentum rises to 1.
    The authors' code has no settings for the citation graphs. Those for Coauthor-CS take 10,000 steps
    at a rate of 1e-5; the defaults are ours: larger steps, a quicker average and heavier drops.
    """

    seconds_on_cora = 85

    width: int = 256
    steps: int = 300
    learning_rate: float = 5e-4
    weight_decay: float = 1e-5
    momentum: float = 0.9
    drop_edges: tuple[float, float] = (0.5, 0.5)
    drop_columns: tuple[float, float] = (0.5, 0.5)

    def objective(self, inputs: Inputs) -> Objective:
        return _Bootstrap(inputs, self)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.AdamW(network.parameters(), weight_decay=self.weight_decay, fused=True)

    def rate_at(self, progress: float) -> float:
        share = progress / WARM_UP if progress < WARM_UP else _falling((progress - WARM_UP) / (1 - WARM_UP))
        return self.learning_rate * share


class _Bootstrap(Objective):
    def __init__(self, inputs: Inputs, method: BGRL) -> None:
        super().__init__(inputs)
        self.method = method
        self.online = Convolutions([self.n_features, 2 * method.width, method.width], batch_norm=True)
        self.target = frozen_copy(self.online)
        self.predictor = head(method.width, 2 * method.width, batch_norm=False)

    def loss(self) -> Tensor:
        rates = zip(self.method.drop_edges, self.method.drop_columns, strict=True)
        first, second = (drop_view(self.adjacency, self.features, *pair, self.device) for pair in rates)
        forth = _agreement(self.predictor(self.online(first)), self.target(second))
        return 2 - forth - _agreement(self.predictor(self.online(second)), self.target(first))

    def after_step(self, progress: float) -> None:
        follow(self.target, self.online, 1 - (1 - self.method.momentum) * _falling(progress))

    def embeddings(self) -> Tensor:
        # Normalised by the clean graph's own statistics, not by a running mean of the views'.
        return self.online.train()(self.clean)


def _agreement(predicted: Tensor, target: Tensor) -> Tensor:
    return (normalize(predicted.float()) * normalize(target.float())).sum(1).mean()


def _falling(progress: float) -> float:
    return (1 + math.cos(math.pi * progress)) / 2
