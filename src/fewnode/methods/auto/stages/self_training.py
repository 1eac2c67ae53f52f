"""Stage 2: self-training. The candidates' soft classes move each class's centre in every view.

    q_j = softmax(t logits(x_j) + offsets towards the labels' shares)      (c,) for each node j of the pool
    mu_kv = mean of x_jv, weighted by q_jk, with the labels                (w,) for each class k and view v
    logits(x) = sum_m a_m member_m(x) + stage 1 + corrected log shares + a ridge fit to the labels' errors

Each view gives three members: its own k-means, the cosine to mu, and a linear discriminant about mu.
"""

from dataclasses import dataclass, replace
from math import log

import torch
from torch import Tensor, einsum, nn
from torch.nn.functional import normalize, pad

from fewnode.methods.auto.batch import N_META_FEATURES, Batch, centred, class_std, mean_over_nodes, read
from fewnode.methods.auto.stages import supervised
from fewnode.methods.auto.stages.layers import HIDDEN, Gate, perceptron
from fewnode.methods.auto.stages.shares import ShareTest, pool_shares, share_offsets, with_known
from fewnode.methods.auto.stages.supervised import Rule, Supervised, score_scale
from fewnode.methods.auto.views.catalogue import KINDS, NAMES
from fewnode.ops.cluster import soft_k_means

# The gate is asked once a round, and its answer serves for all of the round's steps.
STEPS = (1, 1, 2)
K_MEANS_STEPS, SINKHORN_STEPS = 5, 3
# A label's weight in a centre, on top of its weight as a node of the pool.
LABEL_WEIGHT = 0.5
# Added to a view's variances within the classes before whitening by them.
WHITENING_FLOOR = 0.025
# Clusters are judged on this many nodes of the pool, and compared with those of two views that share nothing.
JUDGED, INDEPENDENT = 768, [NAMES.index("denoised_features"), NAMES.index("structure")]
FAMILIES = 3
N_STATE = N_META_FEATURES + 8
N_VIEW_MEASURES = supervised.N_MEASURES + 1 + 8
# Where training starts: the members' relative weights, by kind of view.
START = {"features": 3.0, "near": 2.0, "far": 6.0, "structure": 2.0, "columns": 1.0}
# The `controls` of `_combine` lie between 0 and these. Unbounded, the steps can swing from class to class.
LARGEST_CONTROLS = (3.0, 1.5, 0.6, 0.8, 1.5, 6.0)


@dataclass(frozen=True, eq=False)
class SelfTrained:
    """`state` (b, N_STATE) says how it went, and `embedding` (b, HIDDEN) what the gate saw in the views.

    `first` (b, c, p) are stage 1's logits in the pool.
    """

    rule: Rule
    first: Tensor
    share_test: ShareTest
    state: Tensor
    embedding: Tensor


class SelfTrainingStage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        start = torch.tensor([START[kind] for kind in KINDS] * FAMILIES).log()
        self.gate = Gate(start, N_VIEW_MEASURES + 3, N_STATE)
        self.assignment = perceptron(N_STATE, 3, hidden=16)
        self.controls = perceptron(N_STATE + HIDDEN, len(LARGEST_CONTROLS))

    def forward(self, batch: Batch, start: Supervised) -> SelfTrained:
        pool, forest = batch.pool_points, read(start.forest, batch.pool)
        rule = start.rule
        logits = first = rule.logits(pool, forest)
        test = ShareTest(batch.labels, start.left_out.detach().softmax(1), first.detach().softmax(1))
        if not logits.shape[2]:
            state = _state(batch, start, rule, logits, first, len(STEPS))
            return SelfTrained(rule, first, test, state, state.new_zeros(len(state), HIDDEN))

        clusters, by_view = _cluster(batch, pool)
        by_view = torch.cat([start.measures, by_view], 2).repeat(1, FAMILIES, 1)
        drawn = normalize(batch.counts, p=1)
        drawn_errors = test.errors(drawn)
        for number, steps in enumerate(STEPS):
            state = _state(batch, start, rule, logits, first, number)
            sharpness, pull, by_error = self.assignment(state)[..., None, None].unbind(1)
            wanted = (drawn.log() + 2 * by_error.sigmoid() * drawn_errors).softmax(1)
            for step in range(steps):
                chances = _assign(batch, logits * (sharpness + 0.4).exp(), wanted, (pull - 1).sigmoid())
                sizes = chances.sum(2, keepdim=True) + LABEL_WEIGHT * batch.counts
                totals = (chances @ pool.flatten(-2)).view_as(batch.totals) + LABEL_WEIGHT * batch.totals
                means, shares = totals / sizes[..., None], sizes / sizes.sum(1, keepdim=True)
                members, biases = _members(clusters, means, shares, batch.views.variance)
                if not step:
                    measures = torch.cat([by_view, _measures(batch, members, means, shares)], 2)
                    mix, embedding = self.gate(measures, state)
                    mix = mix.softmax(1).view(len(mix), 1, FAMILIES, -1)
                    controls = self.controls(torch.cat([state, embedding], 1))
                moved = (members * mix[..., None]).sum(2), (biases * mix).sum((2, 3))[..., None]
                rule = _combine(batch, start, *moved, shares, test.errors(shares), controls)
                logits = rule.logits(pool, forest)
        return SelfTrained(
            rule, first, test, _state(batch, start, rule, logits, first, len(STEPS)), embedding
        )


def _assign(batch: Batch, logits: Tensor, shares: Tensor, pull: Tensor) -> Tensor:
    """Soft classes (b, c, p), drawn towards `shares` by `pull`, and wholly to known shares."""
    if batch.shares is not None:
        shares, pull = with_known(shares, batch.shares), torch.where(batch.shares.isnan(), pull, 1)
    return (logits + share_offsets(logits.softmax(1), shares, pull, SINKHORN_STEPS)).softmax(1)


@torch.no_grad()
def _cluster(batch: Batch, pool: Tensor) -> tuple[Tensor, Tensor]:
    """Each view's own k-means from the labels, since the views err apart: centres (b, c, v, w).

    Also (b, v, 8) measures of whether those clusters are the classes, which need no second label of a class.
    """
    n_classes, points = batch.counts.shape[1], pool.transpose(-2, -3)
    sharpness = 5 + 2 * log(n_classes / 2)
    seeds = batch.totals.transpose(1, 2)
    centres = soft_k_means(points, seeds, sharpness=sharpness, steps=K_MEANS_STEPS, anchor=1.0)

    cosines = einsum("...cw,...pw->...cp", centres, points[..., :JUDGED, :])
    chances = (sharpness * cosines).softmax(2)
    shares, deviations = chances.mean(3), normalize(centred(chances, 3).flatten(2), dim=2, eps=1e-3)
    at_labels = (sharpness * centres @ batch.points[:, batch.checked].permute(0, 2, 3, 1)).softmax(2)
    labels_kept = (at_labels * batch.labels[:, None, :, batch.checked]).sum(2).mean(2)
    compactness = (chances * cosines).sum(2).mean(2)
    evenness = torch.special.entr(shares).sum(2) / log(n_classes)
    # If the classes are a view's main clusters, they span its c - 1 leading directions, and a gap follows.
    variance = pad(batch.views.variance, (0, n_classes + 2)) + 1e-4
    leading = variance[:, : n_classes - 1].sum(1).expand_as(evenness)
    gap = (variance[:, n_classes - 2] / variance[:, n_classes - 1 : n_classes + 2].mean(1)).log().tanh()
    explained = ((chances * cosines).sum(3).square() / (chances.sum(3) + 1)).sum(2) / chances.shape[3]
    agreements = (deviations @ deviations[:, INDEPENDENT].mT).unbind(2)
    measures = [
        labels_kept,
        compactness,
        evenness,
        leading,
        gap.expand_as(leading),
        (explained / leading).tanh(),
        *agreements,
    ]
    return centres.transpose(1, 2), torch.stack(measures, 2)


def _members(clusters: Tensor, means: Tensor, shares: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """The weights (b, c, FAMILIES, v, w) and biases (b, c, FAMILIES, v) of rules with scores of unit size."""
    squares = means.square()
    within = (variance - (shares[..., None] * squares).sum(1, keepdim=True)).clamp(min=0) + WHITENING_FLOOR
    directions = means * (squares.sum(3, keepdim=True) + 1e-4).rsqrt()
    members = centred(torch.stack([clusters, directions, means / within], 2))
    biases = pad(centred((squares / within).sum(3))[:, :, None] / -2, (0, 0, FAMILIES - 1, 0))
    scale = score_scale(members, variance, biases)[:, None]
    return members / scale[..., None], biases / scale


def _combine(
    batch: Batch,
    start: Supervised,
    weights: Tensor,
    bias: Tensor,
    shares: Tensor,
    share_errors: Tensor,
    controls: Tensor,
) -> Rule:
    """Add the first stage and the class shares, then a ridge fit to what that gets wrong at the labels."""
    controls = (controls - 0.3).sigmoid() * controls.new_tensor(LARGEST_CONTROLS)
    move, keep, by_share, by_count, by_error, correction = controls[..., None, None].unbind(1)
    bias = move * bias + by_share * centred(shares.log()) + by_count * centred(batch.counts.log())
    rule = Rule(
        move[..., None] * weights + keep[..., None] * start.rule.weights,
        bias + by_error * share_errors + keep * start.rule.bias,
        keep * start.rule.forest_weight,
    )
    errors = batch.labels - rule.logits(batch.points, start.out_of_bag).softmax(1)
    weights, bias, _ = start.joint.fit(correction * batch.reliability[..., None] * errors)
    weights = rule.weights + weights.view_as(rule.weights) * start.emphasis
    return replace(rule, weights=weights, bias=rule.bias + bias)


def _measures(batch: Batch, members: Tensor, means: Tensor, shares: Tensor) -> Tensor:
    """(b, m, 3): each member's agreement with the soft classes and the labels, and its centres' distance."""
    n_classes = means.shape[1]
    classes = torch.stack([shares[..., None] * means, batch.totals / batch.counts[..., None] / n_classes], 4)
    agreements = einsum("bcfvw,bcvwk->bfvk", members, classes).flatten(1, 2) * batch.margin_scale
    distance = (centred(means).square().sum((1, 3)) / (n_classes - 1) + 1e-3).log()
    return torch.cat([agreements, distance.repeat(1, FAMILIES)[..., None]], 2)


def _state(batch: Batch, start: Supervised, rule: Rule, logits: Tensor, first: Tensor, number: int) -> Tensor:
    """The task's meta-features, and how the self-training is going, (b, N_STATE)."""
    chances, drawn = logits.softmax(1), normalize(batch.counts, p=1)
    shares = pool_shares(chances).log()
    # The centres have seen the labels, so the second is no estimate of accuracy. It falls if they drift.
    at_labels = rule.logits(batch.points[:, batch.checked], start.out_of_bag[..., batch.checked])
    left_out = batch.above_chance(3 * start.left_out[:, None, :, batch.checked])[:, 0]
    labels_kept = (at_labels.softmax(1) * batch.labels[..., batch.checked]).sum(1).mean(1)
    state = [
        mean_over_nodes(chances.amax(1)),
        mean_over_nodes((chances * first.softmax(1)).sum(1)),
        left_out,
        labels_kept,
        class_std(shares),
        (centred(shares) * centred(drawn.log())).mean((1, 2)).tanh(),
        ((drawn * (drawn.log() - shares)).sum((1, 2)) + 0.02).log(),
        torch.full_like(left_out, number),
    ]
    return torch.cat([batch.meta_features, torch.stack(state, 1)], 1)
