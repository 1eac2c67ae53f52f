"""What stage 4 is told of a fit: of its nodes, of its classes, and of how it fares on left-out labels."""

from dataclasses import dataclass
from math import log

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.methods.auto.batch import Batch, centred, mean_over_nodes
from fewnode.methods.auto.stages import familiarity, propagation
from fewnode.methods.auto.stages.census import Census
from fewnode.methods.auto.stages.layers import HIDDEN
from fewnode.methods.auto.stages.self_training import N_STATE
from fewnode.methods.auto.stages.shares import pool_shares
from fewnode.methods.auto.views.catalogue import NAMES

# Left-out labels are recalibrated in this many Newton steps, held back as if by this much curvature.
NEWTON_STEPS, STIFFNESS = 3, 1.5
RANKED_AMONG = 256
N_FIT_FEATURES, N_CLASS_FEATURES = 11, 7
# The classes found are looked for in these views, of which the first two know nothing of the edges.
WITNESSES = [NAMES.index(name) for name in ("features", "denoised_features", "one_step", "structure")]
N_TASK_FEATURES = N_FIT_FEATURES + familiarity.N_TASK_FEATURES + N_STATE + 3 * len(WITNESSES) + 1 + HIDDEN
N_NODE_FEATURES = 3 + len(propagation.MEMBERS) + propagation.N_NODE_FEATURES + familiarity.N_NODE_FEATURES


@dataclass(frozen=True, eq=False)
class Scored:
    """Some nodes' `logits` (b, c, r) from stage 3, `features` (b, r, any) and `memberships` ([b,] k, r)."""

    logits: Tensor
    features: Tensor
    memberships: Tensor

    @property
    def unreached(self) -> Tensor:
        """(b, r): 1 where no label is within reach along the edges."""
        return (self.features[..., -1 - familiarity.N_NODE_FEATURES] < -0.99).float()

    @property
    def familiarity(self) -> Tensor:
        """(b, r): the mean cosine to the most similar labels."""
        return self.features[..., -1]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Features of the `task` (b, any) and its `classes` (b, c, any), and part of the pool.

    `counts` are the labels a class, and `share_errors` the labels' corrections to the log shares, (b, c, 1).
    `accuracy` (b,) is stage 1's in the pool, by the left-out labels, and `hardness` (b,) is 0 if they are
    as sure as any node, and 1 if they are the least sure of all.
    """

    task: Tensor
    classes: Tensor
    counts: Tensor
    share_errors: Tensor
    accuracy: Tensor
    hardness: Tensor
    census: Census
    pool: Scored


def winner_features(logits: Tensor, members: Tensor, counts: Tensor) -> Tensor:
    """(b, 3 + m, r): how clear the winning class is, how many labels it has, and each member's support."""
    winner = (20 * logits).softmax(1)
    top = logits.softmax(1).amax(1, keepdim=True)
    labelled = (counts / counts.mean(1, keepdim=True)).log().mT @ winner
    support = (members * winner[:, None]).sum(2)
    return torch.cat([top, top.logit(1e-4), labelled, support / (support.abs() + 4)], 1)


def class_features(batch: Batch, left_out: Tensor, first: Tensor, final: Tensor, errors: Tensor) -> Tensor:
    """(b, c, N_CLASS_FEATURES), from `left_out` logits, and the pool's `first` and `final` chances."""
    counts, sizes = batch.counts[..., 0], final.sum(2) + 1
    recall = (left_out.softmax(1) * batch.labels * batch.checkable[:, None]).sum(2)
    features = [
        sizes.log(),
        (first.sum(2) + 1).log(),
        counts.log(),
        errors[..., 0],
        (recall + recall.sum(1, keepdim=True) / batch.rows.shape[1] * 2) / (counts + 2),
        final.square().sum(2) / sizes,
        (final * first).sum(2) / sizes,
    ]
    return centred(torch.stack(features, 2))


def fit_features(
    batch: Batch, left_out: Tensor, first: Tensor, final: Tensor, errors: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """How stage 1 fares on left-out labels, (b, N_FIT_FEATURES); then `Evidence`'s accuracy and hardness."""
    labels, left_out = batch.labels[..., batch.checked], left_out[..., batch.checked]
    shares, drawn = pool_shares(final), normalize(batch.counts, p=1)
    # Each label stands for its part of its class's share.
    weights = ((shares / drawn).clamp(max=4).mT @ labels)[:, 0] * batch.checkable[:, batch.checked]
    mean = weights / (weights.sum(1, keepdim=True) + 3)
    right, top, top_in_pool = (
        ((20 * left_out).softmax(1) * labels).sum(1),
        left_out.softmax(1).amax(1),
        first.amax(1),
    )
    claimed = mean_over_nodes(top_in_pool)
    # Labels that were asked for because they were in doubt rank low, and typical ones high.
    rank = ((mean_over_nodes(top_in_pool[:, None, :RANKED_AMONG] < top[..., None]) - 0.5) * mean).sum(1)
    accuracy, *changes = _recalibrated(top, right, weights, top_in_pool)
    features = [
        claimed,
        mean_over_nodes(final.amax(1)),
        ((right - claimed[:, None]) * mean).sum(1),
        ((right - top) * mean).sum(1),
        rank,
        accuracy,
        *changes,
        shares.amax((1, 2)),
        (shares - drawn).abs().sum((1, 2)),
        (shares * errors.abs()).sum((1, 2)),
    ]
    return torch.stack(features, 1), accuracy, (-2 * rank).clamp(min=0)


def distinctness(batch: Batch, points: Tensor, logits: Tensor, affinity: Tensor) -> Tensor:
    """(b, any): whether the classes found in the pool's `points` are real groups, which needs no label.

    For each witness: the variance that they explain, and that as a part of the most that c groups could, for
    all classes and for the faintest. Last, how much more than by chance each links to itself.
    """
    classes, variance = (5 * logits).softmax(1), batch.views.variance[WITNESSES]
    sizes, n_classes = classes.sum(2, keepdim=True) + 1, classes.shape[1]
    totals = torch.stack([classes @ points[..., place, :] for place in WITNESSES], 2)
    lengths, shares = totals.square().sum(3) / sizes.square(), normalize(sizes, p=1)
    explained, most = (shares * lengths).sum(1), variance[:, : n_classes - 1].sum(1) + 1e-3
    faintest = (shares * lengths).amin(1) * n_classes
    homophily = (shares[..., 0] * affinity.diagonal(0, 1, 2)).sum(1, keepdim=True) / log(n_classes)
    return torch.cat([explained.sqrt(), (explained / most).tanh(), (faintest / most).tanh(), homophily], 1)


def _recalibrated(top: Tensor, right: Tensor, weights: Tensor, top_in_pool: Tensor) -> list[Tensor]:
    """The pool's accuracy by a logistic fit of `right` to `top` (b, l), and that fit's two changes.

    Unlike the labels' own accuracy, it holds when they were chosen for being hard.
    """
    odds, pool_odds = top.logit(1e-3), top_in_pool.logit(1e-3)
    middle = mean_over_nodes(pool_odds)[:, None]
    terms, pool_terms = (torch.stack([torch.ones_like(each), each - middle], 1) for each in (odds, pool_odds))
    changes, eye = odds.new_zeros(len(odds), 2, 1), torch.eye(2, device=odds.device)
    # The curvature is taken at its largest, so that no step can fly.
    curvature = (terms * weights[:, None] / 4) @ terms.mT + STIFFNESS * eye
    for _ in range(NEWTON_STEPS):
        residuals = weights * (right - (odds + (changes * terms).sum(1)).sigmoid())
        changes = changes + torch.linalg.solve(curvature, terms @ residuals[..., None] - STIFFNESS * changes)
    return [mean_over_nodes((pool_odds + (changes * pool_terms).sum(1)).sigmoid()), *changes[..., 0].T]
