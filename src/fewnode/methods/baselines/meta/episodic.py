"""What the meta-learners share: training on episodes cut from the base classes.

The schedule is that of the benchmark by Tan et al. (LoG 2022): one episode a step, and early
stopping on episodes of the validation classes when there are any.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from fewnode.core.errors import InputError
from fewnode.core.labels import Labels, Task
from fewnode.core.progress import track
from fewnode.methods.base import Method
from fewnode.methods.baselines.checkpoint import Checkpoint
from fewnode.methods.contract import Abilities, Inputs
from fewnode.nn.inputs import unit_rows

DEFAULT_WAYS, DEFAULT_SHOTS = 5, 3
ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled nodes, and what `Learner.read` gave for them."""

    rows: np.ndarray
    targets: Tensor
    view: Any

    @property
    def classes(self) -> Tensor:
        return one_hot(self.targets).float()


Episode = tuple[Examples, Examples]


class Learner(nn.Module, ABC):
    """A network, with the graph that it runs on."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.adjacency = inputs.graph.undirected
        self.features = unit_rows(inputs.features.matrix)
        self.device = inputs.device

    @abstractmethod
    def read(self, rows: np.ndarray) -> Any:
        """All that the network needs of the graph to run on `rows`. It depends on no weight."""

    @abstractmethod
    def fit(self, support: Examples) -> Any:
        """Adapt to a support set, leaving the network's own weights as they are."""

    @abstractmethod
    def embed(self, fit: Any, view: Any) -> Tensor:
        """What the classifier sees, or its logits if the network has nothing before it."""

    @abstractmethod
    def logits(self, fit: Any, view: Any) -> Tensor: ...

    def fit_many(self, supports: Sequence[Examples]) -> list[Any]:
        return [self.fit(support) for support in supports]

    def loss(self, support: Examples, query: Examples) -> Tensor:
        return cross_entropy(self.logits(self.fit(support), query.view), query.targets)

    def examples(self, rows: np.ndarray, targets: np.ndarray) -> Examples:
        return Examples(rows, torch.as_tensor(targets, device=self.device), self.read(rows))


@dataclass(frozen=True, kw_only=True)
class Episodic(Method[Learner, Any]):
    """`patience` counts checks, of which there is one every `check_every` episodes.

    The benchmark's outer rates (0.001 to 0.05) and weight decay (5e-4) make a network forget whatever
    does not tell the base classes apart, so that novel classes fare worse than with no training.
    """

    abilities = Abilities(uses_base_labels=True)
    tiny_settings: ClassVar = {"episodes": 10, "check_every": 5, "check_episodes": 2}

    episodes: int = 500
    queries: int = 10
    learning_rate: float = 3e-4
    weight_decay: float = 0.0
    check_every: int = 10
    check_episodes: int = 20
    patience: int = 10

    @abstractmethod
    def learner(self, inputs: Inputs, ways: int) -> Learner: ...

    def encode(self, inputs: Inputs) -> Learner:
        base, held = inputs.base_labels, inputs.validation_labels
        if base is None or base.n_classes < 2:
            raise InputError(
                f"{type(self).__name__} needs base labels in at least two classes. "
                "Label another class, or use a method that needs no base labels, such as auto."
            )
        ways = min(inputs.ways or DEFAULT_WAYS, base.n_classes)
        learner = self.learner(inputs, ways).to(inputs.device)
        sampler = Sampler(learner, ways, inputs.shots or DEFAULT_SHOTS, self.queries, self.seed)
        checks = []
        if held is not None and held.n_classes >= 2:
            checks = [sampler.draw(held) for _ in range(self.check_episodes)]
        optimizer = torch.optim.Adam(
            learner.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        best = Checkpoint(learner, self.patience)
        for episode in track(range(1, self.episodes + 1), "Meta-training"):
            optimizer.zero_grad()
            learner.train().loss(*sampler.draw(base)).backward()
            optimizer.step()
            if checks and episode % self.check_every == 0 and best.is_stale(_error(learner.eval(), checks)):
                break
        best.restore()
        return learner.eval().requires_grad_(False)

    def adapt(self, encoding: Learner, task: Task) -> Any:
        return self.adapt_many(encoding, [task])[0]

    def adapt_many(self, encoding: Learner, tasks: Sequence[Task]) -> list[Any]:
        return encoding.fit_many([encoding.examples(task.labels.rows, task.labels.targets) for task in tasks])

    def score(self, encoding: Learner, fit: Any, rows: Tensor) -> Tensor:
        return torch.cat([encoding.logits(fit, view) for view in _views(encoding, rows)]).softmax(1)

    def embed(self, encoding: Learner, fit: Any, rows: Tensor) -> Tensor | None:
        if fit is None:
            return None
        return torch.cat([encoding.embed(fit, view) for view in _views(encoding, rows)])


def _views(learner: Learner, rows: Tensor) -> Iterator[Any]:
    return (learner.read(block.cpu().numpy()) for block in rows.split(ROWS_AT_ONCE))


class Sampler:
    """Draws episodes. A class with too few labels to fill its part repeats some."""

    def __init__(self, learner: Learner, ways: int, shots: int, queries: int, seed: int) -> None:
        self.learner, self.ways, self.shots, self.size = learner, ways, shots, shots + queries
        self.rng = np.random.default_rng(seed)

    def draw(self, labels: Labels) -> Episode:
        classes = self.rng.permutation(labels.n_classes)[: self.ways]
        members = (self.rng.permutation(labels.rows[labels.targets == number]) for number in classes)
        table = np.stack([np.resize(rows[: self.size], self.size) for rows in members])
        return self._examples(table[:, : self.shots]), self._examples(table[:, self.shots :])

    def _examples(self, table: np.ndarray) -> Examples:
        return self.learner.examples(table.ravel(), np.repeat(np.arange(len(table)), table.shape[1]))


@torch.no_grad()
def _error(learner: Learner, episodes: Sequence[Episode]) -> float:
    fits = learner.fit_many([support for support, _ in episodes])
    wrong = [
        learner.logits(fit, query.view).argmax(1) != query.targets
        for fit, (_, query) in zip(fits, episodes, strict=True)
    ]
    return torch.cat(wrong).float().mean().item()
