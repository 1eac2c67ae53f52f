"""The trainer of every network that learns from the task's labels alone."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fewnode.core.labels import Labels, Task
from fewnode.core.progress import track
from fewnode.methods.base import Method
from fewnode.methods.baselines.checkpoint import Checkpoint
from fewnode.methods.contract import Encoding
from fewnode.methods.settings import setting
from fewnode.ops.device import pick_device

Logits = Callable[[nn.Module], Tensor]


@dataclass(frozen=True, kw_only=True)
class Supervised(Method[Encoding, Tensor]):
    """Full-batch training with Adam on the cross-entropy of the labelled nodes.

    With validation labels, it stops after `patience` epochs without a lower validation error, and the
    weights with the lowest are the ones scored. The fit is every node's class probabilities.
    """

    tiny_settings: ClassVar = {"epochs": 30}

    hidden: int = 16
    dropout: float = setting(0.5, below=1)
    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    epochs: int = 200
    patience: int = 10

    @abstractmethod
    def network(self, encoding: Encoding, n_classes: int) -> nn.Module:
        """A fresh network."""

    @abstractmethod
    def logits(self, network: nn.Module, encoding: Encoding) -> Tensor:
        """(n, classes)."""

    def focus(self, encoding: Encoding, labels: Labels) -> Logits:
        """How to get the logits of the labelled rows. Override to skip what they do not depend on."""
        return lambda network: self.logits(network, encoding)[labels.rows]

    def objective(self, encoding: Encoding, labels: Labels, device: torch.device) -> Callable[..., Tensor]:
        """The training loss, as a function of the network and the epoch."""
        logits, targets = self.focus(encoding, labels), torch.as_tensor(labels.targets, device=device)
        return lambda network, epoch: cross_entropy(logits(network), targets)

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return self.adam([{"params": network.parameters()}])

    def adam(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        return torch.optim.Adam(groups, lr=self.learning_rate, weight_decay=self.weight_decay, fused=True)

    def checkpoint(self, network: nn.Module) -> Checkpoint:
        return Checkpoint(network, self.patience)

    def validation_error(self, logits: Tensor, targets: Tensor) -> float:
        return cross_entropy(logits, targets).item()

    def train(self, encoding: Encoding, task: Task) -> nn.Module:
        device = pick_device(self.device)
        network = self.network(encoding, task.labels.n_classes).to(device)
        loss, optimizer = self.objective(encoding, task.labels, device), self.optimizer(network)
        checkpoint = self.checkpoint(network)
        if task.validation:
            held = self.focus(encoding, task.validation)
            targets = torch.as_tensor(task.validation.targets, device=device)
        for epoch in track(range(self.epochs), f"Training {type(self).__name__}"):
            optimizer.zero_grad()
            loss(network, epoch).backward()
            optimizer.step()
            if task.validation:
                with torch.no_grad():
                    error = self.validation_error(held(network.eval()), targets)
                network.train()
                if checkpoint.is_stale(error):
                    break
        checkpoint.restore()
        return network.eval()

    def adapt(self, encoding: Encoding, task: Task) -> Tensor:
        with torch.enable_grad():
            network = self.train(encoding, task)
        with torch.no_grad():
            return self.logits(network, encoding).softmax(dim=1)

    def score(self, encoding: Encoding, fit: Tensor, rows: Tensor) -> Tensor:
        return fit[rows]
