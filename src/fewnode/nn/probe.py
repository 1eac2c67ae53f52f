"""Logistic regression on frozen embeddings, for many small tasks at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fewnode.ops.batching import in_batches

T = TypeVar("T")
# Points (m, d) and their classes (m,). Every class from 0 to the largest has a point.
Labelled = tuple[Tensor, Tensor]

STEPS = 300
TASKS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Probe:
    weight: Tensor
    bias: Tensor

    def logits(self, points: Tensor) -> Tensor:
        return points @ self.weight + self.bias


def fit_probes(tasks: Sequence[Labelled], penalty: float = 1.0) -> list[Probe]:
    """Minimise sum_i w_i CE(x_i W + b, y_i) + penalty ||W||^2 / 2 for each task.

    The weights w give each class the same total and average 1, since the counts of hand-picked
    labels say nothing of the classes' shares.
    """
    return in_stacks(partial(_fit_batch, penalty=penalty), tasks)


def in_stacks(solve: Callable[[Tensor, Tensor], Sequence[T]], tasks: Sequence[Labelled]) -> list[T]:
    """Call `solve(points (b, m, d), one-hot classes (b, m, c))` on tasks of one shape; keep their order."""

    def stacked(batch: list[Labelled]) -> Sequence[T]:
        points, targets = map(torch.stack, zip(*batch, strict=True))
        return solve(points, one_hot(targets).to(points.dtype))

    return in_batches(
        stacked, tasks, lambda task: (len(task[1]), int(task[1].max())), lambda _: TASKS_AT_ONCE
    )


def _fit_batch(points: Tensor, classes: Tensor, penalty: float) -> list[Probe]:
    points, classes = points.double(), classes.double()
    count, n_classes = classes.shape[1:]
    weights = (classes / classes.sum(1, keepdim=True)).sum(2, keepdim=True) * count / n_classes
    centre = (weights * points).mean(1, keepdim=True)
    # The solution lies in the span of the centred points. On their principal axes the problem is
    # at most m wide, and a bound on its curvature is diagonal.
    _, singular, axes = torch.linalg.svd(weights.sqrt() * (points - centre), full_matrices=False)
    design = torch.cat([(points - centre) @ axes.mT, torch.ones_like(weights)], dim=2)
    ridge = torch.cat([torch.full_like(singular, penalty), torch.zeros_like(singular[:, :1])], dim=1)
    curvature = torch.cat([singular**2, torch.full_like(singular[:, :1], count)], dim=1) / 2 + ridge
    solution = _descend(design, classes, weights, ridge[..., None], 1 / curvature[..., None])
    weight = axes.mT @ solution[:, :-1]
    bias = solution[:, -1] - (centre @ weight)[:, 0]
    return [Probe(w, b) for w, b in zip(weight.float(), bias.float(), strict=True)]


def _descend(design: Tensor, classes: Tensor, weights: Tensor, ridge: Tensor, rate: Tensor) -> Tensor:
    """Nesterov's method, whose momentum starts again, task by task, whenever it points uphill."""
    solution = ahead = design.new_zeros(len(design), design.shape[2], classes.shape[2])
    age = design.new_zeros(len(design), 1, 1)
    back = (weights * design).mT
    for _ in range(STEPS):
        gradient = back @ ((design @ ahead).softmax(2) - classes) + ridge * ahead
        move = ahead - rate * gradient - solution
        age = (age + 1) * ((gradient * move).sum((1, 2), keepdim=True) < 0)
        solution = solution + move
        ahead = solution + age / (age + 3) * move
    return solution
