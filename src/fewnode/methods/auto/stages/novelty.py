"""How familiar a node is, and whether the labels are as a sample of the pool would be.

    familiarity_v(x) = max_k cos(x_v, the mean of class k's labels in view v)

The cosine to the nearest label, and the mean of all these, are two more such scores. If every class has
labels, a label that is left out is about as familiar as any node of its class. If some class has none, the
pool holds many nodes that are less familiar than nearly every label.
"""

import torch
from torch import Tensor, einsum
from torch.nn.functional import normalize, pad

from fewnode.methods.auto.batch import Batch
from fewnode.methods.auto.views.catalogue import NAMES

USED = ("diffused", "diffused_whitened", "diffused_denoised", "kernel", "denoised_features", "structure")
PLACES = [NAMES.index(name) for name in USED]
# At most about this many labels are left out, and searched for the nearest in the first of those views.
SEARCHED = 256
# Means over labels are shrunk as if by this many that say nothing.
SHRINKAGE = 3
N_SCORES = len(USED) + 2
N_NODE_FEATURES, N_TASK_FEATURES = N_SCORES + 3, 3 * N_SCORES + 5


class Novelty:
    """From the class probabilities (b, c, p) of `pool`. `task` is (b, N_TASK_FEATURES)."""

    def __init__(self, batch: Batch, pool: Tensor, chances: Tensor) -> None:
        self.views, some = batch.views, slice(None, None, -(-batch.rows.shape[1] // SEARCHED))
        points, totals = batch.points[:, some][:, :, PLACES], batch.totals[:, :, PLACES]
        labels, checkable = batch.labels[..., some], batch.checkable[:, None, some].float()
        self.centres, self.labelled = normalize(totals, dim=3), points[:, :, 0]
        scores, left_out = self._familiarity(pool), self._left_out(points, totals, labels)

        unlabelled = batch.unlabelled.gather(1, pool.expand(len(labels), -1))[:, None].float()
        weights = normalize(unlabelled, p=1, dim=2)
        self.mean = (scores * weights).sum(2, keepdim=True)
        self.std = (((scores - self.mean).square() * weights).sum(2, keepdim=True) + 1e-3).sqrt()
        skew = (((scores - self.mean) / self.std)[:, -1:] ** 3 * weights).sum(2, keepdim=True)

        # The labels' own standard score, over all and class by class.
        lead = ((left_out - self.mean) / self.std)[:, -1:]
        self.lead = _shrunk_mean(lead, checkable)
        self.class_lead = _shrunk_mean(lead - self.lead, checkable * labels)

        # If ranks are uniform, 1 + log rank has mean 0 and variance 1.
        ranks = _ranks_in_class(left_out, labels, scores, chances * unlabelled)
        excess = 1 + (ranks + 0.01).log()
        by_share = ((chances * weights).sum(2, keepdim=True) / batch.counts).mT @ labels * batch.rows.shape[1]
        tests = [
            _shrunk_mean(excess[:, -1:], checkable * by_share),
            (_shrunk_mean(excess[:, -1:], checkable) * checkable.sum(2, keepdim=True).sqrt()).asinh(),
            _shrunk_mean(ranks[:, -1:] - 0.5, checkable),
            self.lead,
        ]
        self.task = torch.cat(
            [_shrunk_mean(excess, checkable), self.mean, self.std, skew.asinh(), *tests], 1
        )[..., 0]

    def nodes(self, rows: Tensor, chances: Tensor) -> Tensor:
        """(b, N_NODE_FEATURES, r), given the class probabilities (b, c, r) of `rows`."""
        scores = self._familiarity(rows)
        standard = (scores - self.mean) / self.std
        return torch.cat(
            [standard, standard[:, -1:] - self.lead, scores[:, -1:], self.class_lead.mT @ chances], 1
        )

    def _familiarity(self, rows: Tensor) -> Tensor:
        """(b, N_SCORES, r)."""
        points = self.views.at(rows)
        cosines = [
            self.centres[:, :, number] @ points[..., place, :].mT for number, place in enumerate(PLACES)
        ]
        cosines.append(self.labelled @ points[..., PLACES[0], :].mT)
        return _with_mean(torch.stack([each.amax(1) for each in cosines], 1))

    def _left_out(self, points: Tensor, totals: Tensor, labels: Tensor) -> Tensor:
        """(b, N_SCORES, l): the labels' own familiarity, each without itself."""
        fellows = normalize(einsum("bcl,bcvw->blvw", labels, totals) - points, dim=3, eps=1e-4)
        own, any_class = (
            (fellows * points).sum(3).mT[:, :, None],
            einsum("bcvw,blvw->bvcl", self.centres, points),
        )
        means = torch.where(labels[:, None] > 0, own, any_class).amax(2)
        nearest = self.labelled @ self.labelled.mT - 2 * torch.eye(labels.shape[2], device=labels.device)
        return _with_mean(torch.cat([means, nearest.amax(1, keepdim=True)], 1))


def _ranks_in_class(left_out: Tensor, labels: Tensor, scores: Tensor, chances: Tensor) -> Tensor:
    """(b, N_SCORES, l): how much of each label's class, by `chances` (b, c, p), scores lower in the pool."""
    ordered, order = scores.sort()
    below = normalize(chances, p=1, dim=2)[:, None].take_along_dim(order[:, :, None], 3).cumsum(3)
    places = torch.searchsorted(ordered, left_out)[:, :, None]
    return (pad(below, (1, 0)).take_along_dim(places, 3) * labels[:, None]).sum(2)


def _with_mean(scores: Tensor) -> Tensor:
    return torch.cat([scores, scores.mean(1, keepdim=True)], 1)


def _shrunk_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(2, keepdim=True) / (weights.sum(2, keepdim=True) + SHRINKAGE)
