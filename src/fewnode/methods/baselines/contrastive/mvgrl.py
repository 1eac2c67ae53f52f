from dataclasses import dataclass

import torch
from torch import Tensor

from fewnode.methods.baselines.contrastive.losses import Discriminator, real_or_shuffled
from fewnode.methods.baselines.contrastive.pretraining import Contrastive, Convolutions, Objective
from fewnode.methods.baselines.contrastive.views import Diffusion, View
from fewnode.methods.contract import Inputs


@dataclass(frozen=True, kw_only=True)
class MVGRL(Contrastive):
    """Match the nodes of one view to the summary of the other (Hassani and Khasahmadi, ICML 2020).

    H1 and H2 are one-layer GCNs on Â and on personalised PageRank; c_v is the sigmoid of H_v's mean.
    f(H1_i, c_2) and f(H2_i, c_1), with f bilinear, must tell X from X with its rows shuffled.
    The embedding is H1 + H2. PageRank is iterated, not inverted, and a step takes the whole graph
    where the authors take four windows of 2,000 nodes.
    """

    seconds_on_cora = 36

    width: int = 512
    steps: int = 3000
    patience: int | None = 20
    restart: float = 0.2
    diffusion_steps: int = 10

    def objective(self, inputs: Inputs) -> Objective:
        return _CrossViews(inputs, self)


class _CrossViews(Objective):
    def __init__(self, inputs: Inputs, method: MVGRL) -> None:
        super().__init__(inputs)
        self.diffused = View(Diffusion(self.operator, method.restart, method.diffusion_steps), self.features)
        self.near, self.far = (Convolutions([self.n_features, method.width]) for _ in range(2))
        self.discriminator = Discriminator(method.width)

    def loss(self) -> Tensor:
        order = torch.randperm(self.n_nodes, device=self.device)
        near, near_shuffled = _both(self.near, self.clean, order)
        far, far_shuffled = _both(self.far, self.diffused, order)
        score = self.discriminator
        real = torch.cat([score(near, far), score(far, near)])
        return real_or_shuffled(real, torch.cat([score(near_shuffled, far), score(far_shuffled, near)]))

    def embeddings(self) -> Tensor:
        return self.near(self.clean) + self.far(self.diffused)


def _both(encoder: Convolutions, view: View, order: Tensor) -> tuple[Tensor, Tensor]:
    projected = view.project(encoder.weights[0])
    shuffled = projected.index_select(0, order)
    return encoder.finish(view.operator, projected), encoder.finish(view.operator, shuffled)
