"""Stage 2: self-training. The candidates' soft classes move each class's centre in every view.

q_j = softmax(t logits(x_j))                              (c,) for each node j of the pool
mu_kv = mean of x_jv, weighted by q_jk, with the labels   (w,) for each class k and view v
logits(x) = sum_v a_v mu_v x_v + stage 1 + log shares + a ridge fit to the errors at the labels
"""

from dataclasses import dataclass
from math import log

import torch
from torch import Tensor, nn

from fewnode.methods.auto.batch import N_META_FEATURES, Batch, centred, class_std
from fewnode.methods.auto.stages.gate import HIDDEN, Gate, near_zero
from fewnode.methods.auto.stages.supervised import Supervised, score_scale
from fewnode.methods.auto.views.catalogue import KINDS
from fewnode.ops.cluster import soft_k_means

# The gate is asked once a round, and its answer serves for all of the round's steps.
STEPS = (1, 1, 2)
SEPARATE_STEPS = 5
N_STATE = N_META_FEATURES + 6
# Each view gives three members: its own k-means, and the shared classes' centres, plain and whitened.
FAMILIES = 3
START = {"features": 0.03, "near": 0.02, "far": 0.08, "structure": 0.02, "columns": 0.01}
# Added to a view's variances before whitening by them.
WHITENING_FLOOR = 0.025


@dataclass(frozen=True, eq=False)
class SelfTrained:
    """Logits are `weights` (b, c, v, w) times a node's views, plus `bias` (b, c, 1)."""

    weights: Tensor
    bias: Tensor
    state: Tensor
    embedding: Tensor


class SelfTrainingStage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = Gate(torch.tensor([START[kind] for kind in KINDS] * 2 + [0.02] * len(KINDS)), 9, N_STATE)
        self.sharpness = near_zero(nn.Linear(N_STATE, 1))
        self.controls = nn.Sequential(nn.Linear(N_STATE + HIDDEN, 16), nn.Tanh(), near_zero(nn.Linear(16, 4)))

    def forward(self, batch: Batch, start: Supervised) -> SelfTrained:
        by_view = batch.views.at(batch.pool)
        pool = by_view.flatten(-2)
        weights, bias = start.weights, torch.zeros_like(batch.counts)
        logits = first = weights.flatten(2) @ pool.mT
        if not pool.shape[-2]:
            state = _state(batch, start, logits, first, len(STEPS))
            return SelfTrained(weights, bias, state, bias.new_zeros(len(bias), HIDDEN))

        # Each view also clusters by itself, since the views err apart.
        seeds, sharpness = start.totals.transpose(1, 2), 5 + 2 * log(weights.shape[1] / 2)
        separate = soft_k_means(
            by_view.transpose(-2, -3), seeds, sharpness=sharpness, steps=SEPARATE_STEPS, anchor=1.0
        ).transpose(1, 2)
        for number, steps in enumerate(STEPS):
            state = _state(batch, start, logits, first, number)
            temperature = (self.sharpness(state)[..., None] + 0.4).exp()
            for step in range(steps):
                chances = (logits * temperature).softmax(1)
                sizes, totals = chances.sum(2, keepdim=True), (chances @ pool).view_as(weights)
                means = (totals + start.totals / 2) / (sizes + batch.counts / 2)[..., None]
                members = _members(separate, means, batch.views.variance)
                if not step:
                    mix, embedding = self.gate(_measures(batch, start, members, means, totals), state)
                    controls = self.controls(torch.cat([state, embedding], 1))
                moved = (members * mix.view(len(mix), 1, FAMILIES, -1, 1)).sum(2)
                weights, bias = _combine(batch, start, moved, sizes, controls)
                logits = weights.flatten(2) @ pool.mT + bias
        return SelfTrained(weights, bias, _state(batch, start, logits, first, len(STEPS)), embedding)


def _members(separate: Tensor, means: Tensor, variance: Tensor) -> Tensor:
    """The weights (b, c, FAMILIES, v, w) of rules that give scores of about unit size."""
    directions = torch.stack([means, means / (variance + WHITENING_FLOOR)], 2)
    lengths = ((directions * means[:, :, None]).sum(4, keepdim=True) + 1e-4).sqrt()
    members = centred(torch.cat([separate[:, :, None], directions / lengths], 2))
    return members / score_scale(members, variance)[:, None, ..., None]


def _combine(
    batch: Batch, start: Supervised, moved: Tensor, sizes: Tensor, controls: Tensor
) -> tuple[Tensor, Tensor]:
    """Add the first stage and the class shares, then a ridge fit to what that gets wrong at the labels."""
    keep, by_share, by_count, correction = controls[..., None, None].unbind(1)
    reliability = batch.reliability[..., None]
    weights = (keep + 0.05 + 0.4 * reliability)[..., None] * start.weights + moved
    bias = (by_share + 0.15) * centred((sizes + 1).log()) + (by_count + 0.2) * centred(batch.counts.log())
    errors = batch.labels - (weights.flatten(2) @ start.points.mT + bias).softmax(1)
    return weights + ((3 * correction + 2) * reliability * errors @ start.solver).view_as(weights), bias


def _measures(
    batch: Batch, start: Supervised, members: Tensor, means: Tensor, totals: Tensor
) -> list[Tensor]:
    """How well each member agrees with the present classes and with the labels, and its view's evidence."""
    classes = torch.stack(
        [totals / batch.pool.shape[-1], start.totals / batch.counts[..., None] / means.shape[1]]
    )
    agreement, fidelity = (members * classes[:, :, :, None]).sum((2, 5)).flatten(2) * batch.margin_scale
    gap = (centred(means).square().sum((1, 3)) / (means.shape[1] - 1) + 1e-4).log() / 2 + 1
    by_view = [gap, start.evidence, 2 * centred(start.evidence), start.contrast, 4 * start.trust]
    by_member = [agreement, 2 * centred(agreement), fidelity, 2 * centred(fidelity)]
    return [*by_member, *(measure.repeat(1, FAMILIES) for measure in by_view)]


def _state(batch: Batch, start: Supervised, logits: Tensor, first: Tensor, number: int) -> Tensor:
    """The task's meta-features, and how the self-training is going, (b, N_STATE)."""
    chances, size = logits.softmax(1), max(logits.shape[2], 1)
    shares = centred((chances.sum(2, keepdim=True) + 1).log())
    sure = chances.amax(1).sum(1) / size
    unmoved = (chances * first.softmax(1)).sum((1, 2)) / size
    hits = batch.true_class_score(start.left_out[:, None, :, batch.checked].softmax(2))[:, 0]
    like_counts = (shares * centred(batch.counts.log())).mean((1, 2))
    state = [2 * sure - 1, 2 * unmoved - 1, 2 * hits, class_std(shares), like_counts.tanh()]
    return torch.cat(
        [batch.meta_features, torch.stack([*state, torch.full_like(sure, number / 2 - 0.5)], 1)], 1
    )
