"""Stage 4: from logits to chances.

    p(x) = softmax(t(x) (logits(x) - log s) + g log s + offsets)       (c,), if x is in a labelled class

s are the classes' shares of the pool, so a node without evidence (t = 0) gets about those. The offsets move
the shares towards the labels', as far as the labels seem to be a random draw.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from fewnode.methods.auto.batch import PRIOR_LABELS, Batch, mean_over_nodes
from fewnode.methods.auto.stages import novelty, propagation
from fewnode.methods.auto.stages.layers import HIDDEN, near_zero, perceptron, standardised_linear
from fewnode.methods.auto.stages.self_training import N_STATE
from fewnode.methods.auto.stages.shares import share_offsets

SINKHORN_STEPS = 6
N_FIT_FEATURES = 7
N_TASK = N_FIT_FEATURES + 2 * novelty.N_SCORES + N_STATE
N_NODE = 3 + len(propagation.MEMBERS) + propagation.N_NODE_FEATURES + novelty.N_NODE_FEATURES


@dataclass(frozen=True, eq=False)
class Scored:
    """Some nodes' `logits` (b, c, r) from stage 3, and their `features` (b, r, N_NODE), novelty's last."""

    logits: Tensor
    features: Tensor


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that stage 4 is fitted from: `task` (b, N_TASK), label `counts` (b, c, 1), and part of the pool.

    `least_pull` (b, 1, 1) is how far the shares go towards the labels' whatever the calibrator says.
    """

    task: Tensor
    counts: Tensor
    pool: Scored
    least_pull: Tensor


@dataclass(frozen=True, eq=False)
class Calibration:
    """`context` is (b, 1, HIDDEN); `log_shares` and `bias` are (b, c, 1)."""

    context: Tensor
    log_shares: Tensor
    bias: Tensor


def winner_features(logits: Tensor, members: Tensor, counts: Tensor) -> Tensor:
    """(b, 3 + m, r): how clear the winning class is, how many labels it has, and each member's support."""
    winner = (20 * logits).softmax(1)
    top = logits.softmax(1).amax(1, keepdim=True)
    labelled = (counts / counts.mean(1, keepdim=True)).log().mT @ winner
    support = (members * winner[:, None]).sum(2).asinh()
    return torch.cat([top, top.logit(1e-4), labelled, support], 1)


def fit_features(batch: Batch, left_out: Tensor, pool: Tensor) -> Tensor:
    """(b, N_FIT_FEATURES): how the logits fare on left-out labels, beside their claims on the pool."""
    labels, chances, in_pool = batch.labels[..., batch.checked], left_out.softmax(1), pool.softmax(1)
    shares = normalize(in_pool.sum(2, keepdim=True) + 1, p=1)
    # Each label stands for its part of its class's share.
    weights = (
        ((shares / batch.counts).mT @ labels)[:, 0] * batch.rows.shape[1] * batch.checkable[:, batch.checked]
    )
    weights = weights / (weights.sum(1, keepdim=True) + PRIOR_LABELS)
    right, claimed = ((20 * left_out).softmax(1) * labels).sum(1), mean_over_nodes(in_pool.amax(1))
    slope = (((labels - chances) * left_out).sum(1) * weights).sum(1)
    deviations = left_out - (chances * left_out).sum(1, keepdim=True)
    curvature = ((chances * deviations.square()).sum(1) * weights).sum(1)
    features = [
        claimed,
        ((right - claimed[:, None]) * weights).sum(1),
        ((right - chances.amax(1)) * weights).sum(1),
        (slope / (curvature + 0.1)).asinh(),
        batch.above_chance(8 * left_out[:, None])[:, 0],
        shares.amax((1, 2)),
        (shares - normalize(batch.counts, p=1)).abs().sum((1, 2)),
    ]
    return torch.stack(features, 1)


def least_pull(batch: Batch, left_out: Tensor) -> Tensor:
    """Where the classes are hard to tell apart, many uneven labels say more of the shares than the graph."""
    dispersion = batch.counts.var(1) / batch.counts.mean(1)
    skill = batch.above_chance(8 * left_out[:, None]).clamp(min=0)
    return (dispersion / (dispersion + 1) * (batch.reliability - skill).clamp(min=0))[..., None]


class Calibrator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.task = perceptron(N_TASK, 2 + HIDDEN)
        self.node = standardised_linear(N_NODE, HIDDEN)
        self.temperature = near_zero(nn.Linear(HIDDEN, 1))

    def fit(self, evidence: Evidence) -> Calibration:
        prior_weight, pull, context = self.task(evidence.task)[:, None].split([1, 1, HIDDEN], 2)
        log_shares = normalize(evidence.pool.logits.softmax(1).sum(2, keepdim=True) + 1, p=1).log()
        rough = Calibration(context, log_shares, (1 + prior_weight) * log_shares)
        if not evidence.pool.logits.shape[2]:
            return rough
        chances, drawn = self(evidence.pool, rough).softmax(1), normalize(evidence.counts, p=1)
        strength = 1 - (1 - evidence.least_pull) * (-2 * pull).sigmoid()
        return replace(rough, bias=rough.bias + share_offsets(chances, drawn, strength, SINKHORN_STEPS))

    def forward(self, scored: Scored, calibration: Calibration) -> Tensor:
        """The logits (b, c, r) of p."""
        temperature = self.temperature((self.node(scored.features) + calibration.context).tanh()).mT.exp()
        return (scored.logits - calibration.log_shares) * temperature + calibration.bias
