"""Stage 1: a ridge regression on each view and one on all, mixed by their leave-one-out scores.

    W_v = argmin_W  sum_i b_i |W x_iv - y_i|^2 + |W|^2        (c, w) for each view v
    logits(x) = sum_v a_v W_v x_v / s_v + a_all W_all x / s_all

y are centred one-hot classes, b evens the classes out, s scales scores to unit size, and a is a gate's mix.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fewnode.methods.auto.batch import N_META_FEATURES, Batch, centred
from fewnode.methods.auto.stages.gate import Gate
from fewnode.methods.auto.views.catalogue import NAMES
from fewnode.ops.ridge import ridge

# 1 would make the classes count alike, and 0 the labels.
BALANCE_POWER = 0.6


@dataclass(frozen=True, eq=False)
class Supervised:
    """`weights` (b, c, v, w) give logits; `left_out` (b, c, l) are those of the labels, each unseen.

    `evidence`, `contrast` and `trust` are (b, v): each view's leave-one-out score, how far apart it
    puts the classes, and its share of the mix. `totals` (b, c, v, w) sum each class's labelled nodes.
    """

    weights: Tensor
    left_out: Tensor
    evidence: Tensor
    contrast: Tensor
    trust: Tensor
    totals: Tensor
    points: Tensor
    solver: Tensor


def score_scale(weights: Tensor, variance: Tensor) -> Tensor:
    """The typical size (b, ..., v) of the scores that weights (b, c, ..., v, w) give over the graph."""
    return ((weights.square().sum(1) * variance).sum(-1) / (weights.shape[1] - 1) + 1e-6).sqrt()


class SupervisedStage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.joint_gate = Gate(torch.full((len(NAMES),), 0.3), 3, N_META_FEATURES)
        self.mix_gate = Gate(torch.tensor([0.08] * len(NAMES) + [0.3]), 3, N_META_FEATURES)
        self.stiffness = nn.Parameter(torch.full((len(NAMES) + 1,), 4.0))

    def forward(self, batch: Batch) -> Supervised:
        points, variance = batch.views.at(batch.rows), batch.views.variance
        targets, balance = centred(batch.labels), batch.balance**BALANCE_POWER
        size, n_classes, _ = targets.shape

        solvers, left_out = ridge(points.transpose(1, 2), targets[:, None], balance[:, None])
        alone = (targets[:, None] @ solvers).transpose(1, 2)
        scale = score_scale(alone, variance)
        left_out = left_out / scale[..., None, None]
        emphasis, _ = self.joint_gate(_measures(batch, left_out, scale), batch.meta_features)
        emphasis = nn.functional.softplus(4 * emphasis - 2).add(1e-6).sqrt()[:, None, :, None]

        solver, joint_left_out = ridge((points * emphasis).flatten(2), targets, balance)
        solver = (solver.view_as(points) * emphasis).flatten(2)
        joint = (targets @ solver).view_as(alone)
        joint_scale = score_scale(joint, variance).norm(dim=1, keepdim=True)
        left_out = torch.cat([left_out, (joint_left_out / joint_scale[..., None])[:, None]], 1)
        scales = torch.cat([scale, joint_scale], 1)

        measures = _measures(batch, left_out, scales)
        mix = _stack(self.mix_gate(measures, batch.meta_features)[0], self.stiffness.exp(), left_out, batch)
        raw = (mix / scales)[:, None, :, None]
        return Supervised(
            weights=alone * raw[:, :, :-1] + joint * raw[:, :, -1:],
            left_out=(mix[..., None, None] * left_out).sum(1),
            evidence=measures[0][:, :-1],
            contrast=measures[2][:, :-1],
            trust=mix[:, :-1],
            totals=(batch.labels @ points.flatten(2)).view(size, n_classes, *variance.shape),
            points=points.flatten(2),
            solver=solver,
        )


def _measures(batch: Batch, left_out: Tensor, scale: Tensor) -> list[Tensor]:
    evidence = batch.evidence(left_out)
    return [evidence, 2 * centred(evidence), (scale * left_out.shape[2] ** 0.5).log() / 2 + 1]


def _stack(prior: Tensor, stiffness: Tensor, left_out: Tensor, batch: Batch) -> Tensor:
    """One Newton step on the mix's leave-one-out log loss, held to the gate's mix by a Gaussian prior.

    With many labels this overrules the gate, on a graph unlike any that it was trained on too.
    """
    labels, left_out = batch.labels[..., batch.checked], left_out[..., batch.checked]
    chances = (prior[..., None, None] * left_out).sum(1).softmax(1)
    slope = left_out.flatten(2) @ ((labels - chances) * batch.loo_weights).flatten(1)[..., None]
    # Curvature is taken halfway to the labels: at a confident mistake it is nil, and the step would fly.
    halfway = ((labels + chances) / 2)[:, None]
    deviations = left_out - (left_out * halfway).sum(2, keepdim=True)
    curvature = (deviations * (halfway * batch.loo_weights[:, None])).flatten(2) @ deviations.flatten(2).mT
    return prior + torch.linalg.solve(2 * curvature + stiffness.diag(), slope)[..., 0]
