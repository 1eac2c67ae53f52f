"""What the label-free baselines share: embed every node once, then fit a linear probe to each task."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fewnode.core.labels import Labels, Task
from fewnode.methods.base import Method
from fewnode.nn.probe import Labelled, Probe, fit_probes


@dataclass(frozen=True, kw_only=True)
class Probed(Method[Tensor, Probe]):
    """`encode` gives (n, d) embeddings; a task gets L2 logistic regression with C = 1 / `penalty`."""

    penalty: float = 1.0

    def adapt(self, encoding: Tensor, task: Task) -> Probe:
        return self.adapt_many(encoding, [task])[0]

    def adapt_many(self, encoding: Tensor, tasks: Sequence[Task]) -> list[Probe]:
        return fit_probes([self.training_points(encoding, task) for task in tasks], self.penalty)

    def training_points(self, encoding: Tensor, task: Task) -> Labelled:
        return labelled_points(encoding, task.labels)

    def score(self, encoding: Tensor, fit: Probe, rows: Tensor) -> Tensor:
        return fit.logits(encoding[rows]).softmax(1)

    def embed(self, encoding: Tensor, fit: Probe | None, rows: Tensor) -> Tensor:
        return encoding[rows]


def labelled_points(embeddings: Tensor, labels: Labels) -> Labelled:
    rows, targets = (
        torch.as_tensor(part, device=embeddings.device) for part in (labels.rows, labels.targets)
    )
    return embeddings[rows], targets
