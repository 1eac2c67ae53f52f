"""The labels that each cluster holds, beside those that it would hold if the fit were right.

    found_kj = sum_i y_ik q_ij          expected_kj = n_k sum_i p_ik q_ij / sum_i p_ik        each (c, k)

The first sum is over the labels and the others over the pool; q are the memberships, p the fit's chances,
and n the labels a class. A large cluster that lacks its expected labels may be a class without any, which
self-training has hidden: it must put every node somewhere. Clusters whose labels agree vouch for the fit.
"""

from dataclasses import dataclass
from math import log

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from fewnode.methods.auto.batch import Batch, mean_over_nodes
from fewnode.methods.auto.stages.layers import HIDDEN, near_zero, standardised_linear
from fewnode.methods.auto.views.clusters import CLUSTERINGS, SIZES

# Added to a count of labels before its log is taken.
FLOOR = 0.3
# A cluster counts as empty by exp(-2 found), whose mean over Poisson counts is exp(-EMPTY expected).
EMPTY = 0.865
# A cluster of another class still holds this share of its expected labels, and one in ten is such.
STRAYS, STRANGE = 0.1, 0.1
N_PAIR_FEATURES, N_CLUSTER_FEATURES, PAIR_HIDDEN, N_SIGNS = 6, 17 + len(SIZES), 12, 3


@dataclass(frozen=True, eq=False)
class Census:
    """Features of `pairs` (b, k, c, any) of a cluster and a class, and of `clusters` (b, k, any).

    `mass` (b, k, 1) is each cluster's share of the pool, and `mixture` (b, k, 1, c) are its classes.
    """

    pairs: Tensor
    clusters: Tensor
    mass: Tensor
    mixture: Tensor
    clustering: Tensor


def take_census(batch: Batch, cosines: Tensor, memberships: Tensor, chances: Tensor) -> Census:
    """From the pool's `cosines` and `memberships` ([b,] k, p), and its `chances` (b, c, p)."""
    clusters, counts, n_classes = batch.views.clusters, batch.counts.mT, chances.shape[1]
    clustering = clusters.clustering
    joint = (memberships @ chances.mT + 1e-3) / max(chances.shape[2], 1)
    mass, mixture = joint.sum(2, keepdim=True), normalize(joint, p=1, dim=2)
    of_class = joint / (clustering @ (clustering.T @ joint))
    at_labels = clusters.memberships(clusters.cosines(batch.points))
    found, expected = at_labels @ batch.labels.mT, counts * of_class
    to_classes = clusters.cosines(normalize(batch.totals, dim=3))
    pairs = [(found + FLOOR).log(), (expected + FLOOR).log(), mixture, of_class, found / counts, to_classes]

    all_found, all_expected = found.sum(2, keepdim=True), expected.sum(2, keepdim=True)
    emptiness = (-2 * all_found).exp() - (-EMPTY * all_expected).exp()
    strange = (1 - STRAYS) * all_expected + log(STRAYS) * all_found + log(STRANGE / (1 - STRANGE))
    cohesion, crispness = (
        mean_over_nodes(memberships * each)[..., None] / mass for each in (cosines, memberships)
    )
    # Pairs of labels that share a cluster: how far they agree, beyond the agreement of any two.
    selves = at_labels.square().sum(2, keepdim=True)
    chance = (counts * (counts - 1)).sum(2, keepdim=True) / counts.sum(2, keepdim=True).square()
    together = all_found.square() - selves
    agreeing = (found.square().sum(2, keepdim=True) - selves - chance * together) / (all_found + 1)
    purity = mixture.amax(2, keepdim=True)
    own = [
        (n_classes * mass + 0.01).log(),
        (all_found + FLOOR).log(),
        (all_expected + FLOOR).log(),
        emptiness,
        strange.sigmoid(),
        found.amax(2, keepdim=True).add(FLOOR).log(),
        to_classes.amax(2, keepdim=True),
        cohesion,
        crispness,
        purity,
    ]
    totals = [mass * emptiness, mass * strange.sigmoid(), mass * crispness, mass * purity]
    totals += [agreeing / counts.sum(2, keepdim=True), nn.functional.softplus(strange)]
    whole = (clustering @ (clustering.T @ torch.cat(totals, 2))).asinh()
    kinds = one_hot(torch.tensor([list(SIZES).index(view) for view, _ in CLUSTERINGS])).to(clustering)
    kinds = clustering @ torch.cat([kinds, (clustering.sum(0) / n_classes).log()[:, None]], 1)
    features = torch.cat([*own, whole, kinds.expand(len(mass), -1, -1)], 2)
    return Census(torch.stack(pairs, 3), features, mass, mixture[:, :, None], clustering)


class CensusReader(nn.Module):
    """Reads every cluster in the light of the task, and attends to the clusterings that suit it."""

    def __init__(self) -> None:
        super().__init__()
        self.pair = standardised_linear(N_PAIR_FEATURES, PAIR_HIDDEN)
        self.cluster = standardised_linear(N_CLUSTER_FEATURES, HIDDEN)
        self.from_pairs, self.from_task = nn.Linear(PAIR_HIDDEN, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.attention, self.update = nn.Linear(HIDDEN, 1, bias=False), nn.Linear(2 * HIDDEN, HIDDEN)
        self.second, self.in_context = nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, HIDDEN, bias=False)
        self.to_pairs = nn.Linear(HIDDEN, PAIR_HIDDEN + N_SIGNS)
        self.correction = near_zero(nn.Linear(PAIR_HIDDEN, 1, bias=False))

    def forward(self, census: Census, context: Tensor) -> tuple[Tensor, Tensor]:
        """A new `context` (b, 1, HIDDEN), and for each cluster c logits and N_SIGNS features (b, any, k)."""
        pairs = self.pair(census.pairs)
        mixed = self.from_pairs((census.mixture @ pairs.tanh())[:, :, 0])
        hidden = (self.cluster(census.clusters) + mixed + self.from_task(context)).tanh()
        summaries = census.clustering.T @ (census.mass * hidden)
        attention = self.attention(summaries).softmax(1)
        context = context + self.update(torch.cat([context, attention.mT @ summaries], 2)).tanh()

        hidden = (self.second(hidden) + self.in_context(context)).tanh()
        shift, signs = self.to_pairs(hidden).split([PAIR_HIDDEN, N_SIGNS], 2)
        corrections = self.correction((pairs + shift[:, :, None]).tanh())[..., 0]
        return context, (torch.cat([corrections, signs], 2) * (census.clustering @ attention)).mT
