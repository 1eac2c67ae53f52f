"""Beside the stages: the chance that a node is in a class that has no label.

    familiarity_v(x) = max_k cos(x_v, the mean of class k's labels in view v)
    other(x) = sigmoid MLP(x's familiarity, the odds that some class has no label)

The cosine to the nearest label, and the mean of all these, are two more such scores. If every class has
labels, a label that is left out is about as familiar as any node of its class. If some class has none, the
pool holds many nodes that are less familiar than nearly every label. Self-training would hide them, as it
must put every node somewhere, so nothing here reads the stages.
"""

from functools import cached_property

import torch
from torch import Tensor, einsum, nn
from torch.nn.functional import normalize, pad

from fewnode.methods.auto.batch import N_META_FEATURES, Batch
from fewnode.methods.auto.stages.layers import perceptron
from fewnode.methods.auto.views.catalogue import NAMES

USED = ("diffused", "diffused_whitened", "diffused_denoised", "kernel", "denoised_features", "structure")
PLACES = [NAMES.index(name) for name in USED]
# At most about this many labels are left out, and searched for the nearest in the first of those views.
SEARCHED = 256
# Means over labels are shrunk as if by this many that say nothing.
SHRINKAGE = 3
# From mean cosines to a rough guess at the classes.
SHARPNESS = 15
# The pool is counted below these quantiles of the labels' familiarity, and below these parts of their mean.
QUANTILES, PARTS = (0.0, 0.06, 0.2), (0.25, 0.5, 0.75)
N_SCORES = len(USED) + 2
N_NODE_FEATURES = N_SCORES + 2
N_TASK_FEATURES = N_META_FEATURES + 3 * N_SCORES + len(QUANTILES) + len(PARTS) + 6


class Novelty:
    """Familiarity, with its `mean` and `std` (b, N_SCORES, 1) over the unlabelled nodes of `pool`."""

    def __init__(self, batch: Batch, pool: Tensor) -> None:
        self.batch, some = batch, slice(None, None, -(-batch.rows.shape[1] // SEARCHED))
        self.points, self.totals = batch.points[:, some][:, :, PLACES], batch.totals[:, :, PLACES]
        self.labels, self.checkable = batch.labels[..., some], batch.checkable[:, None, some].float()
        self.centres = normalize(self.totals, dim=3)

        self.cosines, self.scores = self._familiarity(pool)
        unlabelled = batch.unlabelled.gather(1, pool.expand(len(self.labels), -1))
        self.weights = normalize(unlabelled[:, None].float(), p=1, dim=2)
        self.mean = self._over_pool(self.scores)
        self.std = (self._over_pool((self.scores - self.mean).square()) + 1e-3).sqrt()
        self.label_cosines, self.label_scores = self._left_out()
        self.lead = _shrunk_mean(((self.label_scores - self.mean) / self.std)[:, -1:], self.checkable)

    def nodes(self, rows: Tensor | slice) -> Tensor:
        """(b, N_NODE_FEATURES, r): standard scores, their mean beside the labels', and that mean as it is."""
        scores = self._familiarity(rows)[1]
        standard = (scores - self.mean) / self.std
        return torch.cat([standard, standard[:, -1:] - self.lead, scores[:, -1:]], 1)

    @cached_property
    def task(self) -> Tensor:
        """(b, N_TASK_FEATURES): tests of whether the labels are as a sample of the pool would be."""
        checkable, scores, own = self.checkable, self.scores[:, -1:], self.label_scores[:, -1:]
        classes = (SHARPNESS * self.cosines).softmax(1) * self.weights
        by_class, count = normalize(classes, p=1, dim=2), checkable.sum(2, keepdim=True)
        # If ranks are uniform, 1 + log rank has mean 0 and variance 1.
        excess = 1 + (_ranks_in_class(self.label_scores, self.labels, self.scores, by_class) + 0.01).log()
        by_share = normalize(classes.sum(2, keepdim=True).mT / self.batch.counts.mT @ self.labels, p=1, dim=2)

        # How many labels a random draw would put below each of some cuts, beside how many there are.
        cuts = (
            own.masked_fill(checkable == 0, torch.nan).nanquantile(own.new_tensor(QUANTILES), 2).nan_to_num()
        )
        cuts = cuts.permute(1, 0, 2)
        expected = (scores < cuts).float() @ (by_class.mT @ self.labels @ checkable.mT)
        found = ((own < cuts) * checkable).sum(2, keepdim=True)
        usual = (own * checkable).sum(2, keepdim=True) / count.clamp(min=1)
        right = ((SHARPNESS * self.label_cosines).softmax(1) * self.labels).sum(1, keepdim=True)
        features = [
            self.batch.meta_features[..., None],
            _shrunk_mean(excess, checkable),
            self.mean,
            self.std,
            ((expected - found) / (found + 1).sqrt()).asinh(),
            self._over_pool(scores < usual * own.new_tensor(PARTS)[:, None]).sqrt(),
            _shrunk_mean(excess[:, -1:], checkable * by_share * count),
            (_shrunk_mean(excess[:, -1:], checkable) * count.sqrt()).asinh(),
            self._over_pool(((scores - self.mean[:, -1:]) / self.std[:, -1:]) ** 3).asinh(),
            _shrunk_mean((own - usual).square(), checkable).sqrt(),
            _shrunk_mean(right - 1 / self.labels.shape[1], checkable),
            self.lead,
        ]
        return torch.cat(features, 1)[..., 0]

    def _over_pool(self, values: Tensor) -> Tensor:
        return (values * self.weights).sum(2, keepdim=True)

    def _familiarity(self, rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        points = self.batch.views.at(rows)
        cosines = [
            self.centres[:, :, number] @ points[..., place, :].mT for number, place in enumerate(PLACES)
        ]
        return _summarise(torch.stack(cosines, 1), self.points[:, :, 0] @ points[..., PLACES[0], :].mT)

    def _left_out(self) -> tuple[Tensor, Tensor]:
        """The labels' own familiarity, each without itself."""
        points, labels = self.points, self.labels
        fellows = normalize(einsum("bcl,bcvw->blvw", labels, self.totals) - points, dim=3, eps=1e-4)
        own, others = (
            (fellows * points).sum(3).mT[:, :, None],
            einsum("bcvw,blvw->bvcl", self.centres, points),
        )
        pairs = points[:, :, 0] @ points[:, :, 0].mT - 2 * torch.eye(labels.shape[2], device=labels.device)
        return _summarise(torch.where(labels[:, None] > 0, own, others), pairs)


class Detector(nn.Module):
    """`incomplete` gives the log odds that some class of a task has no label."""

    def __init__(self) -> None:
        super().__init__()
        self.incomplete, self.other = perceptron(N_TASK_FEATURES, 1), perceptron(N_NODE_FEATURES + 1, 1)

    def forward(self, task: Tensor, nodes: Tensor) -> Tensor:
        """The log odds (b, r) that each of `nodes` (b, r, N_NODE_FEATURES) is in such a class."""
        incomplete = self.incomplete(task)[:, None].expand(-1, nodes.shape[1], -1)
        return self.other(torch.cat([nodes, incomplete], 2))[..., 0]


def _summarise(to_classes: Tensor, to_labels: Tensor) -> tuple[Tensor, Tensor]:
    """From cosines (b, v, c, r) and (b, l, r): the views' mean (b, c, r), and scores (b, N_SCORES, r)."""
    scores = torch.cat([to_classes.amax(2), to_labels.amax(1, keepdim=True)], 1)
    return to_classes.mean(1), torch.cat([scores, scores.mean(1, keepdim=True)], 1)


def _ranks_in_class(label_scores: Tensor, labels: Tensor, scores: Tensor, by_class: Tensor) -> Tensor:
    """(b, N_SCORES, l): how much of each label's class scores lower, by the weights `by_class` (b, c, p)."""
    ordered, order = scores.sort()
    below = pad(by_class[:, None].take_along_dim(order[:, :, None], 3).cumsum(3), (1, 0))
    places = torch.searchsorted(ordered, label_scores)[:, :, None]
    return (below.take_along_dim(places, 3) * labels[:, None]).sum(2)


def _shrunk_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(2, keepdim=True) / (weights.sum(2, keepdim=True) + SHRINKAGE)
