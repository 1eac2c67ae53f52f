"""The scores that are mixed where a node has several classes. Each can score a labelled node held out.

Shapes: c classes, l labelled nodes, r rows asked about.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fewnode.core.labels import Labels, Task
from fewnode.methods.model import Fitted, Prepared
from fewnode.ops.noise import scramble
from fewnode.ops.sparse import SparseMatrix, inverse, scaled
from fewnode.questions.regression import ridge_over_views
from fewnode.questions.views import ScaledViews

FOLDS = 3
# Chances below this share of an even one all count as "no".
FLOOR = 0.05


class Members(Protocol):
    """`prior` has the weight of each score before the labels have had their say."""

    @property
    def prior(self) -> tuple[float, ...]: ...

    def at(self, rows: np.ndarray, held_out: bool) -> list[Tensor]:
        """Scores (c, r), NaN where unknown. If `held_out`, `rows` are the labelled ones, in their order."""


@dataclass(frozen=True, eq=False)
class Folds:
    """Fits of the method that each see one class of each labelled node, and lack some of the nodes."""

    fits: list[Fitted]
    n_classes: int
    device: torch.device
    prior: tuple[float, ...]

    @classmethod
    def fit(
        cls, prepared: Prepared, task: Task, rows: np.ndarray, truth: np.ndarray, prior: float
    ) -> "Folds":
        ids, tasks = prepared.graph.ids, []
        for fold in range(FOLDS):
            kept = np.arange(len(rows)) % FOLDS != fold
            shown = _one_class_each(truth[kept], scramble(ids.keys[rows[kept]], prepared.method.seed + fold))
            if len(set(shown)) > 1:
                labels = Labels.from_rows(ids, rows[kept], shown)
                tasks.append(Task(labels, task.candidates, complete=True, kind=task.kind))
        return cls(prepared.fit_many(tasks), truth.shape[1], prepared.inputs.device, (prior,))

    def at(self, rows: np.ndarray, held_out: bool) -> list[Tensor]:
        """The log of the mean chance, over the fits that know the class."""
        total, count = np.zeros((2, self.n_classes + 1, len(rows)), dtype=np.float32)
        for fit in self.fits:
            labels = fit.task.labels
            counted = ~np.isin(rows, labels.rows) if held_out else True
            total[np.array(labels.classes)] += fit.chances(rows).T * counted
            count[np.array(labels.classes)] += counted
        chances = torch.from_numpy(total[:-1]) / torch.from_numpy(count[:-1])
        return [(chances.to(self.device) + FLOOR / self.n_classes).log()]


def _one_class_each(truth: np.ndarray, keys: np.ndarray) -> list[int]:
    """One of each node's classes, drawn in favour of the rare ones; or c, for a node that has none."""
    odds = np.cumsum(truth / truth.sum(axis=0).clip(min=1), axis=1)
    return (odds <= keys[:, None] / 2**64 * odds[:, -1:]).sum(axis=1).tolist()


@dataclass(frozen=True, eq=False)
class Ridge:
    """A class's score on the views, and those of the classes that go with it.

    `targets` (c, l) are the standardised labels, and `together` (c, c) their correlations.
    """

    views: ScaledViews
    targets: Tensor
    weights: Tensor
    left_out: Tensor
    together: Tensor
    prior = (1.05, 0.08)

    @classmethod
    def fit(cls, views: ScaledViews, rows: np.ndarray, truth: Tensor) -> "Ridge":
        targets = (truth - truth.mean(1, keepdim=True)) / (truth.std(1, keepdim=True, correction=0) + 1e-6)
        together = (targets @ targets.T / len(rows)).fill_diagonal_(0)
        return cls(views, targets, *ridge_over_views(views.at(rows), targets), together)

    def at(self, rows: np.ndarray, held_out: bool) -> list[Tensor]:
        if not held_out:
            scores = self.views.times(rows, self.weights).T
            return [scores, self.together @ scores]
        # The correlations have seen the node's own classes.
        own = self.targets * self.left_out
        return [self.left_out, self.together @ self.left_out - self.targets * (own.sum(0) - own) / len(rows)]


@dataclass(frozen=True, eq=False)
class Nearby:
    """The labels one and two steps away, which views of low rank blur.

    `fields` are (n, c). `returned` (l, c) is what comes back to a labelled node of its own label.
    """

    fields: list[Tensor]
    returned: Tensor
    prior = (0.12, 0.12)

    @classmethod
    def fit(cls, adjacency: sp.csr_array, rows: np.ndarray, targets: Tensor) -> "Nearby":
        degrees, device = adjacency.sum(axis=1), targets.device
        # Hubs count less, both as a node in between and as an end.
        step = scaled(adjacency, inverse(degrees, 0.5), inverse(degrees, 0.25))
        one = SparseMatrix.from_scipy(step[rows].T, device) @ targets.T
        two = SparseMatrix.from_scipy(step, device) @ one
        returned = targets.T * targets.new_tensor(step[rows].power(2).sum(axis=1))[:, None]
        return cls([one * targets.new_tensor(inverse(degrees, 0.25))[:, None], two], returned)

    def at(self, rows: np.ndarray, held_out: bool) -> list[Tensor]:
        one, two = (field[rows] for field in self.fields)
        return [one.T, (two - self.returned if held_out else two).T]


@dataclass(frozen=True, eq=False)
class LabelFree:
    """Scores (n, c) that no label has shaped."""

    scores: Tensor
    prior: tuple[float, ...]

    def at(self, rows: np.ndarray, held_out: bool) -> list[Tensor]:
        return [self.scores[rows].T]
