"""Stage 4: from logits to chances.

    z(x) = logits(x) - log s + sum_j q_j(x) correction_j
    p(x) = (1 - other(x)) softmax(t(x) z(x) + bias)        other(x) = P(a class lacks labels) P(x is in it)

s are the classes' shares of the pool and q the memberships of the clusters. The bias is about log s, so a
node without evidence (t = 0) gets those shares. Sinkhorn steps then move the shares towards the labels', as
far as they seem a random draw, and by the error that the left-out labels find in them.
"""

from dataclasses import dataclass, replace

from torch import Tensor, nn
from torch.nn.functional import hardtanh

from fewnode.methods.auto.batch import mean_over_nodes
from fewnode.methods.auto.stages.census import N_SIGNS, CensusReader
from fewnode.methods.auto.stages.evidence import (
    N_CLASS_FEATURES,
    N_NODE_FEATURES,
    N_TASK_FEATURES,
    Evidence,
    Scored,
)
from fewnode.methods.auto.stages.layers import HIDDEN, near_zero, standardised_linear
from fewnode.methods.auto.stages.shares import pool_shares, share_offsets

SINKHORN_STEPS = 6
NODE_HIDDEN = 24


@dataclass(frozen=True, eq=False)
class Calibration:
    """`incomplete` (b, 1) are the log odds that some class has no label.

    `context` is (b, 1, NODE_HIDDEN), `by_cluster` (b, c + N_SIGNS, k), and the rest are (b, c, 1).
    """

    incomplete: Tensor
    context: Tensor
    by_cluster: Tensor
    log_shares: Tensor
    sharpness: Tensor
    bias: Tensor


class Calibrator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.task, self.census = standardised_linear(N_TASK_FEATURES, HIDDEN), CensusReader()
        self.node = standardised_linear(N_NODE_FEATURES, NODE_HIDDEN)
        self.from_pool = nn.Linear(NODE_HIDDEN, HIDDEN, bias=False)
        self.signs, self.to_nodes = (
            nn.Linear(N_SIGNS, NODE_HIDDEN, bias=False),
            nn.Linear(HIDDEN, NODE_HIDDEN),
        )
        self.classes, self.to_classes = (
            standardised_linear(N_CLASS_FEATURES, HIDDEN),
            nn.Linear(HIDDEN, HIDDEN),
        )
        self.of_task, self.of_class = near_zero(nn.Linear(HIDDEN, 6)), near_zero(nn.Linear(HIDDEN, 2))
        self.of_node = near_zero(nn.Linear(NODE_HIDDEN, 2))

    def fit(self, evidence: Evidence) -> Calibration:
        pool = evidence.pool
        typical_node = mean_over_nodes(hardtanh(self.node(pool.features)).mT)
        context = (self.task(evidence.task) + self.from_pool(typical_node)).tanh()[:, None]
        context, by_cluster = self.census(evidence.census, context)
        incomplete, sharpness, by_share, by_count, by_error, pull = self.of_task(context).split(1, 2)
        own_sharpness, own_bias = self.of_class(
            (self.classes(evidence.classes) + self.to_classes(context)).tanh()
        ).split(1, 2)
        log_shares = pool_shares(pool.logits.softmax(1)).log()
        rough = Calibration(
            incomplete=3 * incomplete[:, 0] - 2,
            context=self.to_nodes(context),
            by_cluster=by_cluster,
            log_shares=log_shares,
            sharpness=(sharpness + own_sharpness / 2).exp(),
            bias=(1 + by_share) * log_shares + own_bias,
        )
        if not pool.logits.shape[2]:
            return rough
        chances = self(pool, rough)[0].softmax(1)
        corrected = (chances.mean(2, keepdim=True) + 1e-6).log() + (1 + 2 * by_error) * evidence.share_errors
        shares = corrected.lerp(evidence.counts.log(), (3 * by_count - 1).sigmoid()).softmax(1)
        offsets = share_offsets(chances, shares, (2 * pull + 1).sigmoid(), SINKHORN_STEPS)
        return replace(rough, bias=rough.bias + offsets)

    def forward(self, scored: Scored, calibration: Calibration) -> tuple[Tensor, Tensor]:
        """The logits (b, c, r) among the labelled classes, and other(x), (b, r)."""
        corrections, signs = (calibration.by_cluster @ scored.memberships).split(
            [scored.logits.shape[1], N_SIGNS], 1
        )
        hidden = hardtanh(self.node(scored.features) + self.signs(signs.mT) + calibration.context)
        temperature, strange = self.of_node(hidden).unbind(2)
        logits = (scored.logits + corrections - calibration.log_shares) * calibration.sharpness
        other = calibration.incomplete.sigmoid() * (2 * strange).sigmoid()
        return logits * temperature.exp()[:, None] + calibration.bias, other
