from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize

from fewnode.core.labels import Task
from fewnode.methods.baselines.contrastive.grace import GRACE, TwoViews, projector
from fewnode.methods.baselines.contrastive.losses import nce, sample_nodes
from fewnode.methods.baselines.contrastive.pretraining import Objective
from fewnode.methods.baselines.probed import labelled_points
from fewnode.methods.contract import Abilities, Inputs
from fewnode.nn.probe import Labelled

PAIRS_AT_ONCE = 2**22
SEARCHED = 20_000


@dataclass(frozen=True, kw_only=True)
class STAR(GRACE):
    """GRACE on nodes and on sets, then optimal transport towards the queries (Liu et al., KDD 2025).

    Node i's `set_size` nearest rows of Z2 are halved at random, and each half gives F = relu(W sum + b).
    The loss adds `set_weight` NCE(g'(F1), g'(F2), τ) to GRACE's. An embedding is [z, F(z's nearest nodes)].
    The probe is fitted after Sinkhorn's plan has moved each support node to its share of the candidates,
    which presumes that the classes are of equal size. With no candidates nothing moves.
    Sets come from the step's sample in training, and at last from at most 20,000 nodes, so that time
    is linear in a large graph. Training runs all its steps and sees no label. F is scaled to unit length
    like z: left as it is, it grows to drown z, which costs eight points on Cora.
    """

    seconds_on_cora = 180
    abilities = Abilities(uses_candidates=True)

    set_size: int = 20
    set_weight: float = 0.1
    blur: float = 0.05

    def objective(self, inputs: Inputs) -> Objective:
        return _Sets(inputs, self)

    def training_points(self, encoding: Tensor, task: Task) -> Labelled:
        points, targets = labelled_points(encoding, task.labels)
        rows = task.candidate_rows(len(encoding))
        if not len(rows):
            return points, targets
        # Where labels and candidates are both many, an even sample of the candidates stands for them all.
        candidates = encoding[rows[:: 1 + len(points) * len(rows) // PAIRS_AT_ONCE]]
        cost = torch.cdist(points, candidates).square().double()
        shares = 1 / (task.labels.n_classes * targets.bincount()[targets].double())
        plan = sinkhorn(cost / cost.max().clamp_min(1e-12), shares, self.blur)
        return normalize(plan, p=1).float() @ candidates, targets


def sinkhorn(cost: Tensor, shares: Tensor, blur: float, steps: int = 1000, tolerance: float = 1e-4) -> Tensor:
    """The plan (m, q) with the least cost less `blur` times entropy, row sums `shares` and equal columns."""
    kernel = (-cost / blur).exp()
    left = shares / kernel.sum(1)
    for _ in range(steps):
        right = 1 / (cost.shape[1] * (left @ kernel))
        previous, left = left, shares / (kernel @ right)
        if (left / previous).log().abs().max() < tolerance:
            break
    return left[:, None] * kernel * right


def nearest_others(points: Tensor, among: Tensor, count: int) -> Tensor:
    """For each row, the `count` rows in `among` with the largest dot product, itself apart."""
    pool, count = points[among].T, min(count, len(among) - 1)
    found = []
    for rows in torch.arange(len(points), device=points.device).split(max(PAIRS_AT_ONCE // len(among), 1)):
        products = (points[rows] @ pool).masked_fill_(rows[:, None] == among, -torch.inf)
        found.append(among[products.topk(count).indices])
    return torch.cat(found)


class _Sets(TwoViews):
    def __init__(self, inputs: Inputs, method: STAR) -> None:
        super().__init__(inputs, method)
        self.set_size, self.set_weight = min(method.set_size, self.n_nodes, method.sample), method.set_weight
        self.set_encoder = nn.Sequential(nn.Linear(method.width, method.width), nn.ReLU())
        self.set_projector = projector(method.width)

    def contrast(self, first: Tensor, second: Tensor) -> Tensor:
        nearest = (first.detach() @ second.detach().T).topk(self.set_size).indices
        shuffled = nearest.gather(1, torch.rand(nearest.shape, device=self.device).argsort(1))
        one, other = (self.set_projector(self._pool(second, half)) for half in shuffled.chunk(2, dim=1))
        return super().contrast(first, second) + self.set_weight * nce(one, other, self.method.temperature)

    def embeddings(self) -> Tensor:
        nodes = normalize(super().embeddings())
        nearest = nearest_others(nodes, sample_nodes(self.n_nodes, SEARCHED, self.device), self.set_size)
        return torch.cat([nodes, normalize(self._pool(nodes, nearest))], dim=1)

    def _pool(self, nodes: Tensor, sets: Tensor) -> Tensor:
        return self.set_encoder(embedding_bag(sets, nodes.float(), mode="sum"))
