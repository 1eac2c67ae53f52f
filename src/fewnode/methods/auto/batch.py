"""Tasks of one shape as tensors, and the measures that the gates read.

Shapes throughout `auto`: b tasks, c classes, l labels, p pool nodes, v views of width w, m members.
Classes come before nodes, since a softmax over a short last dimension is many times slower.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log, log1p

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fewnode.methods.auto.views.build import Views

# Leave-one-out evidence is read from at most about this many labels.
CHECKED = 1_000
# Its means are shrunk as if by this many labels that say nothing, and a label's weight is capped.
PRIOR_LABELS, HEAVIEST_LABEL = 10, 3
N_META_FEATURES = 7


@dataclass(frozen=True, eq=False)
class Batch:
    """`rows` and `targets` are (b, l). `pool` is a sample of the candidates, (b, p), or (p,) if shared.

    `closed` says that the task's classes are thought to cover the whole graph.
    """

    views: Views
    rows: Tensor
    targets: Tensor
    pool: Tensor
    closed: bool

    @cached_property
    def labels(self) -> Tensor:
        """One-hot, (b, c, l)."""
        return one_hot(self.targets).mT.float().contiguous()

    @cached_property
    def counts(self) -> Tensor:
        """Labels a class, (b, c, 1)."""
        return self.labels.sum(2, keepdim=True)

    @cached_property
    def balance(self) -> Tensor:
        """The weight (b, l) that would make the classes count alike."""
        return self.counts.mean(1) / self.counts[..., 0].gather(1, self.targets)

    @property
    def checked(self) -> slice:
        return slice(None, None, -(-self.rows.shape[1] // CHECKED))

    @cached_property
    def loo_weights(self) -> Tensor:
        """Weights (b, 1, checked). A class's only label has none: left out, it cannot be right."""
        several = self.counts[..., 0].gather(1, self.targets) > 1
        return (several * self.balance.clamp(max=HEAVIEST_LABEL))[:, None, self.checked]

    @cached_property
    def loo_targets(self) -> Tensor:
        """(b, c, checked): the one-hot classes, weighted to give a shrunk mean over the labels."""
        weights = self.loo_weights
        return self.labels[..., self.checked] * weights / (weights.sum(2, keepdim=True) + PRIOR_LABELS)

    @cached_property
    def reliability(self) -> Tensor:
        """From 0 to 1, (b, 1): how much there is to check against."""
        return self.loo_weights.sum(2) / (self.loo_weights.sum(2) + PRIOR_LABELS)

    @cached_property
    def meta_features(self) -> Tensor:
        """What kind of task this is, (b, N_META_FEATURES), each of order 1."""
        size, n_classes, n_labels = self.labels.shape
        common = [
            min(log(n_labels / n_classes), 4.5) / 2 - 0.7,
            min(log(n_classes), 3.5) - 1.7,
            min(log1p(self.pool.shape[-1] / n_classes), 3.5) / 2 - 1,
            float(self.closed),
            float(self.views.has_features),
        ]
        own = [self.reliability, class_std(self.counts.log())[:, None]]
        return torch.cat([self.labels.new_tensor(common).expand(size, -1), *own], 1)

    def true_class_score(self, scores: Tensor) -> Tensor:
        """The mean score (b, m) of the given class, from scores (b, m, c, checked)."""
        return (scores.flatten(2) @ self.loo_targets.flatten(1)[..., None])[..., 0]

    def evidence(self, left_out: Tensor) -> Tensor:
        """How well members' scores (b, m, c, l) point to the given classes, (b, m)."""
        return self.true_class_score(left_out[..., self.checked]) * (1.5 * self.margin_scale)

    @property
    def margin_scale(self) -> float:
        """Brings the winning class's standardised score to about 1, for any number of classes."""
        return (self.labels.shape[1] - 1) ** -0.35


def centred(values: Tensor, dim: int = 1) -> Tensor:
    return values - values.mean(dim, keepdim=True)


def class_std(values: Tensor) -> Tensor:
    """The standard deviation (b,) over the classes of (b, c, 1), smooth at zero."""
    return (centred(values).square().mean((1, 2)) + 1e-3).sqrt()
