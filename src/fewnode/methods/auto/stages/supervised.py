"""Stage 1: a ridge regression on each view, one on all, and a forest, mixed by their leave-one-out scores.

    W_v, b_v = argmin  sum_i u_i |W x_iv + b - y_i|^2 + |W|^2 + |b|^2       (c, w) and (c,) for each view v
    logits(x) = sum_v a_v (W_v x_v + b_v) / s_v + a_forest log forest(x)

y are centred one-hot classes, u evens the classes out, s scales scores to unit size, and a is a gate's mix.
The sum includes the regression on all views, each weighted by a gate of its own.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fewnode.methods.auto.batch import N_META_FEATURES, Batch, centred
from fewnode.methods.auto.stages.forest import forest_scores
from fewnode.methods.auto.stages.layers import Gate
from fewnode.methods.auto.views.catalogue import NAMES
from fewnode.ops.ridge import Ridge

# 1 would make the classes count alike, and 0 the labels.
BALANCE_POWER = 0.6
N_MEASURES = 4


@dataclass(frozen=True, eq=False)
class Rule:
    """`weights` (b, c, v, w) on a node's views, `bias` (b, c, 1), and the weight (b, 1, 1) of the forest."""

    weights: Tensor
    bias: Tensor
    forest_weight: Tensor

    def logits(self, points: Tensor, forest: Tensor) -> Tensor:
        """(b, c, r), from views ([b,] r, v, w) and the forest's scores (b, c, r)."""
        return self.weights.flatten(2) @ points.flatten(-2).mT + self.bias + self.forest_weight * forest


@dataclass(frozen=True, eq=False)
class Supervised:
    """`measures` (b, v, N_MEASURES + 1) end with each view's share of the mix.

    `left_out` (b, c, l) are the labelled nodes' logits, each without its own label.
    `forest` is a field of scores and `out_of_bag` (b, c, l) those of the labels; both are 0 without a table.
    `joint` is the regression on all views, times `emphasis` (b, 1, v, 1).
    """

    rule: Rule
    left_out: Tensor
    measures: Tensor
    forest: Tensor
    out_of_bag: Tensor
    joint: Ridge
    emphasis: Tensor


def score_scale(weights: Tensor, variance: Tensor, bias: Tensor | None = None) -> Tensor:
    """The typical size (b, ..., v) of the scores of weights (b, c, ..., v, w) and a bias (b, c, ..., v)."""
    squares = (weights.square().sum(1) * variance).sum(-1) + (0 if bias is None else bias.square().sum(1))
    return (squares / (weights.shape[1] - 1) + 1e-6).sqrt()


class SupervisedStage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.joint_gate = Gate(torch.zeros(len(NAMES)), N_MEASURES, N_META_FEATURES)
        self.mix_gate = Gate(
            torch.tensor([0.08] * len(NAMES) + [0.3, 0.3]).log(), N_MEASURES, N_META_FEATURES
        )
        self.stiffness = nn.Parameter(torch.full((len(NAMES) + 2,), 3.5))

    def forward(self, batch: Batch) -> Supervised:
        variance, targets, balance = batch.views.variance, centred(batch.labels), batch.balance**BALANCE_POWER

        weights, bias, left_out = Ridge(batch.points.transpose(1, 2), balance[:, None]).fit(targets[:, None])
        weights, bias = weights.transpose(1, 2), bias[..., 0].mT
        scale = score_scale(weights, variance, bias)
        measures = _measures(batch, left_out, scale)

        emphasis = self.joint_gate(measures, batch.meta_features)[0]
        emphasis = nn.functional.softplus(2 * emphasis - 1).add(1e-6).sqrt()[:, None, :, None]
        joint = Ridge((batch.points * emphasis).flatten(2), balance)
        joint_weights, joint_bias, joint_left_out = joint.fit(targets)
        joint_weights = joint_weights.view_as(weights) * emphasis
        joint_scale = score_scale(joint_weights.flatten(2)[:, :, None], variance.flatten(), joint_bias)

        forest, out_of_bag = forest_scores(batch, balance)
        left_out = torch.cat([left_out, torch.stack([joint_left_out, out_of_bag], 1)], 1)
        scale = torch.cat([scale, joint_scale, torch.ones_like(joint_scale)], 1)
        measures = torch.cat([measures, _measures(batch, left_out[:, -2:], scale[:, -2:])], 1)
        left_out = left_out / scale[..., None, None]

        prior = nn.functional.softplus(self.mix_gate(measures, batch.meta_features)[0])
        mix = _stack(prior, self.stiffness.exp(), left_out, batch)
        by_view, by_joint, by_forest = (mix / scale)[:, None].split([len(NAMES), 1, 1], 2)
        rule = Rule(
            weights=weights * by_view[..., None] + joint_weights * by_joint[..., None],
            bias=(bias * by_view).sum(2, keepdim=True) + joint_bias * by_joint,
            forest_weight=by_forest,
        )
        left_out = (mix[..., None, None] * left_out).sum(1)
        measures = torch.cat([measures, mix[..., None]], 2)[:, :-2]
        return Supervised(rule, left_out, measures, forest, out_of_bag, joint, emphasis)


def _measures(batch: Batch, left_out: Tensor, scale: Tensor) -> Tensor:
    """(b, m, N_MEASURES), from left-out scores (b, m, c, l) and their typical size (b, m) over the graph."""
    scores = left_out[..., batch.checked] / scale[..., None, None]
    size = (scores.square().mean((2, 3)) + 1e-2).sqrt()
    measures = [
        batch.true_class_score(scores) * batch.margin_scale,
        batch.above_chance(3 * scores / size[..., None, None]),
        (scale * scores.shape[2] ** 0.5 + 1e-2).log(),
        size.log(),
    ]
    return torch.stack(measures, 2)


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
