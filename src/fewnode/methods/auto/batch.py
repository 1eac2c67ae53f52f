"""Tasks of one shape as tensors, and what the gates are told of them.

Shapes throughout `auto`: n nodes, b tasks, c classes, l labels, p pool nodes, r rows asked about, v views
of width w, m members of an ensemble, k clusters. Classes come before nodes, since a softmax over a short last
dimension is many times slower. Only a field, which sparse products read, is (n, b, c).
"""

from dataclasses import dataclass
from functools import cached_property
from math import log, log1p

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fewnode.core import shards
from fewnode.methods.auto.views.build import Views

# Leave-one-out evidence is read from at most about this many labels.
CHECKED = 1_000
# Its means are shrunk as if by this many labels that say nothing, and a label's weight is capped.
PRIOR_LABELS, HEAVIEST_LABEL = 10, 3
# More pool nodes a class than this make no difference to the gates.
AMPLE_POOL = 150
# The winner's lead among c standardised scores grows about as (c - 1) to this power.
MARGIN_GROWTH = 0.35
N_META_FEATURES = 11


@dataclass(frozen=True, eq=False)
class Batch:
    """`rows` and `targets` are (b, l). `pool` is a sample of the candidates, (b, p), or (p,) if shared.

    `whole_graph` says that about every node is a candidate. `shares` (b, c, 1) are NaN where not known.
    """

    views: Views
    rows: Tensor
    targets: Tensor
    pool: Tensor
    whole_graph: bool
    shares: Tensor | None = None

    @cached_property
    def labels(self) -> Tensor:
        """One-hot, (b, c, l)."""
        return one_hot(self.targets).mT.float().contiguous()

    @cached_property
    def counts(self) -> Tensor:
        """Labels a class, (b, c, 1)."""
        return self.labels.sum(2, keepdim=True)

    @cached_property
    def unlabelled(self) -> Tensor:
        """Whether each node is, (b, n)."""
        every = self.rows.new_ones(len(self.rows), self.views.n_nodes, dtype=torch.bool)
        return every.scatter_(1, self.rows, False)

    @cached_property
    def points(self) -> Tensor:
        """The labelled nodes' views, (b, l, v, w)."""
        return self.views.at(self.rows)

    @cached_property
    def pool_points(self) -> Tensor:
        """The pool's views, ([b,] p, v, w)."""
        return self.views.at(self.pool)

    @cached_property
    def totals(self) -> Tensor:
        """The sum of each class's labelled nodes, (b, c, v, w)."""
        return (self.labels @ self.points.flatten(2)).unflatten(2, self.views.variance.shape)

    @cached_property
    def balance(self) -> Tensor:
        """The weight (b, l) that would make the classes count alike."""
        return self.counts.mean(1) / self.counts[..., 0].gather(1, self.targets)

    @property
    def checked(self) -> slice:
        return slice(None, None, -(-self.rows.shape[1] // CHECKED))

    @cached_property
    def checkable(self) -> Tensor:
        """(b, l). A class's only label is not: left out, it cannot be right."""
        return self.counts[..., 0].gather(1, self.targets) > 1

    @cached_property
    def loo_weights(self) -> Tensor:
        """(b, 1, checked): each label's weight in leave-one-out evidence."""
        return (self.checkable * self.balance.clamp(max=HEAVIEST_LABEL))[:, None, self.checked]

    @cached_property
    def loo_targets(self) -> Tensor:
        """(b, c, checked): the one-hot classes, weighted to give a shrunk mean over the labels."""
        weights = self.loo_weights
        return self.labels[..., self.checked] * weights / (weights.sum(2, keepdim=True) + PRIOR_LABELS)

    @cached_property
    def reliability(self) -> Tensor:
        """From 0 to 1, (b, 1): how much there is to check against."""
        return self.loo_targets.sum((1, 2))[:, None]

    @cached_property
    def meta_features(self) -> Tensor:
        """What kind of task this is, (b, N_META_FEATURES).

        The last four tell labels that were drawn at random from those that were picked class by class.
        """
        size, n_classes, n_labels = self.labels.shape
        counts, views = self.counts[..., 0], self.views
        pooled = log1p(min(self.pool.shape[-1] / n_classes, AMPLE_POOL))
        common = [log(n_labels / n_classes), log(n_classes), pooled]
        common += [self.whole_graph, views.has_features, views.table is not None]
        own = [
            self.reliability[:, 0],
            class_std(self.counts.log()),
            (counts.var(1) / counts.mean(1)).log1p(),
            ((counts == counts.amax(1, keepdim=True)).sum(1) - 1) / (n_classes - 1),
            (counts == 1).sum(1) / n_labels,
        ]
        return torch.cat([counts.new_tensor(common).expand(size, -1), torch.stack(own, 1)], 1)

    @property
    def margin_scale(self) -> float:
        """Brings the winning class's standardised score to about 1, for any number of classes."""
        return (self.labels.shape[1] - 1) ** -MARGIN_GROWTH

    def true_class_score(self, scores: Tensor) -> Tensor:
        """The shrunk mean score (b, m) of the given class, from scores (b, m, c, checked)."""
        return (scores.flatten(2) @ self.loo_targets.flatten(1)[..., None])[..., 0]

    def above_chance(self, logits: Tensor) -> Tensor:
        """(b, m): the chance that logits (b, m, c, checked) give the true class, with 0 for a guess."""
        guess = 1 / self.labels.shape[1]
        return self.true_class_score(logits.softmax(2) - guess) / (1 - guess)


def read(field: Tensor, rows: Tensor | slice) -> Tensor:
    """(b, c, r) of a field (n, b, c), at rows (b, r) or (r,), or at a slice of a shard's own."""
    if isinstance(rows, slice) or rows.dim() == 1:
        return shards.gather(field, rows).permute(1, 2, 0).float().contiguous()
    if shards.is_whole():
        tasks = torch.arange(field.shape[1], device=field.device)[:, None]
        return field[rows, tasks].mT.float().contiguous()
    return torch.stack([read(field, own)[task] for task, own in enumerate(rows)])


def mean_over_nodes(values: Tensor) -> Tensor:
    """The mean over the last dimension, and 0 for an empty pool."""
    return values.sum(-1) / max(values.shape[-1], 1)


def centred(values: Tensor, dim: int = 1) -> Tensor:
    return values - values.mean(dim, keepdim=True)


def class_std(values: Tensor) -> Tensor:
    """The standard deviation (b,) over the classes of (b, c, 1), smooth at zero."""
    return (centred(values).square().mean((1, 2)) + 1e-3).sqrt()
