"""How like the labels a node is, in several views.

    familiarity_v(x) = max_k cos(x_v, the mean of class k's labels in view v)

The cosine to the nearest label, and the mean of all these, are two more such scores. If every class has
labels, a label that is left out is about as familiar as any node. If some class has none, the pool holds
many nodes that are less familiar than nearly every label.
"""

import torch
from torch import Tensor, einsum
from torch.nn.functional import normalize

from fewnode.methods.auto.batch import Batch, mean_over_nodes
from fewnode.methods.auto.views.catalogue import NAMES

USED = ("diffused", "diffused_whitened", "diffused_denoised", "kernel", "denoised_features", "structure")
PLACES = [NAMES.index(name) for name in USED]
# At most about this many labels are left out, and searched for the nearest in the first of those views.
SEARCHED = 128
# Means over labels are shrunk as if by this many that say nothing.
SHRINKAGE = 3
N_SCORES = len(USED) + 2
N_NODE_FEATURES, N_TASK_FEATURES = N_SCORES + 2, 7


class Familiarity:
    """`pool` holds the node features of the pool's `points`, and `task` (b, N_TASK_FEATURES) the task's."""

    def __init__(self, batch: Batch, points: Tensor) -> None:
        some = slice(None, None, -(-batch.rows.shape[1] // SEARCHED))
        self.labelled = batch.points[:, some][:, :, PLACES]
        self.centres = normalize(batch.totals[:, :, PLACES], dim=3)
        scores = self._scores(points)
        self.mean = mean_over_nodes(scores)[..., None]
        self.std = (mean_over_nodes((scores - self.mean).square())[..., None] + 1e-3).sqrt()

        checkable = batch.checkable[:, some].float()
        weights = checkable / (checkable.sum(1, keepdim=True) + SHRINKAGE)
        own = self._left_out(batch.labels[..., some], batch.totals[:, :, PLACES])
        standard = (own - self.mean[:, -1]) / self.std[:, -1]
        self.lead = (weights * standard).sum(1)
        self.pool = self._features(scores)
        # If the labels' ranks in the pool are uniform, 1 + log rank has mean 0 and variance 1.
        ranks = mean_over_nodes(scores[:, -1:] < own[..., None])
        excess = (weights * (1 + (ranks + 0.01).log())).sum(1)
        task = [
            self.mean[:, -1, 0],
            self.std[:, -1, 0],
            mean_over_nodes(self.pool[:, N_SCORES - 1] ** 3).asinh(),
            self.lead,
            (weights * (standard - self.lead[:, None]).square()).sum(1).sqrt(),
            excess,
            (excess * checkable.sum(1).sqrt()).asinh(),
        ]
        self.task = torch.stack(task, 1)

    def nodes(self, points: Tensor) -> Tensor:
        """(b, N_NODE_FEATURES, r), of views ([b,] r, v, w)."""
        return self._features(self._scores(points))

    def _features(self, scores: Tensor) -> Tensor:
        """Standard scores, their mean beside the labels', and that mean as it is."""
        standard = (scores - self.mean) / self.std
        return torch.cat([standard, standard[:, -1:] - self.lead[:, None, None], scores[:, -1:]], 1)

    def _scores(self, points: Tensor) -> Tensor:
        """(b, N_SCORES, r)."""
        pairs = [*zip(self.centres.unbind(2), PLACES, strict=True), (self.labelled[:, :, 0], PLACES[0])]
        scores = torch.stack([(known @ points[..., place, :].mT).amax(1) for known, place in pairs], 1)
        return torch.cat([scores, scores.mean(1, keepdim=True)], 1)

    def _left_out(self, labels: Tensor, totals: Tensor) -> Tensor:
        """(b, l): the labels' own mean score, each without itself."""
        points = self.labelled
        fellows = normalize(einsum("bcl,bcvw->blvw", labels, totals) - points, dim=3, eps=1e-4)
        to_own = (fellows * points).sum(3).mT[:, :, None]
        to_classes = torch.where(labels[:, None] > 0, to_own, einsum("bcvw,blvw->bvcl", self.centres, points))
        pairs = points[:, :, 0] @ points[:, :, 0].mT - 2 * torch.eye(labels.shape[2], device=labels.device)
        return torch.cat([to_classes.amax(2), pairs.amax(1, keepdim=True)], 1).mean(1)
