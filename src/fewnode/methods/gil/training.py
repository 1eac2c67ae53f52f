"""Pretraining, meta-optimisation (equations 6 and 7) and the final update."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from fewnode.core.labels import Task
from fewnode.core.progress import track
from fewnode.methods.gil.batches import Batch, Batches, Known
from fewnode.methods.gil.encoding import Encoding
from fewnode.methods.gil.network import Network, Weights
from fewnode.methods.gil.references import rank_in_class
from fewnode.methods.gil.settings import Settings

Loss = Callable[[Weights], Tensor]

MOMENTUM = 0.9
# Beside a hub, SGD's gradients grow long enough to diverge. On the citation graphs they are half of this.
LONGEST_GRADIENT = 5.0
# The paper's pretraining rate decays by 0.95; it does not say how often.
DECAY, DECAY_EVERY = 0.95, 10
RELABEL_EVERY = 15
CONFIDENT_SHARE = 0.6
HANDFUL = 8
TRUST_POWER, MOST_TRUST = 2, 120


@dataclass(frozen=True, eq=False)
class Guesses:
    """Pseudo-labels for a batch's unlabelled queries, and the weight of each in the loss."""

    targets: Tensor
    weights: Tensor


@dataclass(frozen=True, eq=False)
class Trainer:
    """Training changes `weights` in place."""

    network: Network
    known: Known
    batches: Batches
    weights: Weights

    @classmethod
    def of(cls, network: Network, encoding: Encoding, task: Task, seed: int) -> "Trainer":
        operators = encoding.operators
        known = Known.of(task, operators.keys, network.settings, seed)
        candidates = np.setdiff1d(task.candidate_rows(len(operators.keys)), known.rows, assume_unique=True)
        weights = network.initial_weights(
            operators.n_features, known.n_classes, encoding.walks.steps, _trust_in_walks(known)
        )
        weights = {name: value.to(operators.device).requires_grad_() for name, value in weights.items()}
        return cls(network, known, Batches.of(network.settings, encoding, known, candidates, seed), weights)

    def pretrain(self) -> None:
        settings, training, optimiser = self.network.settings, self.batches.training, self._optimiser()
        for step in track(range(settings.pretrain_steps), "Pretraining"):
            loss = self.loss(training[step % len(training)], None, self.weights)
            gradient = torch.autograd.grad(loss, list(self.weights.values()))
            self._step(optimiser, gradient, settings.pretrain_rate * DECAY ** (step // DECAY_EVERY))

    def meta_train(self) -> Iterator[int]:
        """Yields the number of steps done, after each."""
        settings, optimiser = self.network.settings, self._optimiser()
        training, meta = self.batches.training, self.batches.meta
        for step in track(range(settings.meta_steps), "Meta-training"):
            if step % RELABEL_EVERY == 0:
                guesses = self._guess()
            inner = partial(self.loss, training[step % len(training)], None)
            outer = partial(self.loss, meta[step % len(meta)], guesses[step % len(meta)])
            gradient = meta_gradient(self.weights, inner, outer, settings)
            self._step(
                optimiser, gradient, settings.beta * (1 - settings.anneal * step / settings.meta_steps)
            )
            yield step + 1

    def final_update(self) -> Weights:
        """Equation 6 on all the training nodes, as the paper does before it predicts."""

        def loss(weights: Weights) -> Tensor:
            return torch.stack([self.loss(batch, None, weights) for batch in self.batches.training]).mean()

        updated = descend(self.weights, loss, self.network.settings, second_order=False)
        return {name: value.detach() for name, value in updated.items()}

    def loss(self, batch: Batch, guesses: Guesses | None, weights: Weights) -> Tensor:
        scores, count = batch.scores(self.network, weights, training=True), len(batch.targets)
        loss = self._errors(scores[:count], batch.targets).mean()
        if guesses is not None:
            loss = loss + self._errors(scores[count:], guesses.targets) @ guesses.weights
        return loss

    def _errors(self, scores: Tensor, targets: Tensor) -> Tensor:
        if self.network.settings.loss == "squared":
            return (scores.softmax(dim=1) - one_hot(targets, scores.shape[1])).square().sum(dim=1)
        return cross_entropy(scores, targets, reduction="none")

    @torch.no_grad()
    def _guess(self) -> Sequence[Guesses | None]:
        """Pseudo-label the more confident part of each predicted class, so that no class is starved."""
        meta = self.batches.meta
        sizes = [len(batch.queries) - len(batch.targets) for batch in meta]
        if not any(sizes):
            return [None] * len(meta)
        scores = torch.cat([batch.scores(self.network, self.weights)[len(batch.targets) :] for batch in meta])
        confidence, targets = scores.log_softmax(dim=1).max(dim=1)
        classes = targets.cpu().numpy()
        counts = np.bincount(classes)[classes]
        kept = rank_in_class(classes, -confidence.cpu().numpy()) < CONFIDENT_SHARE * counts
        shares = torch.as_tensor(kept * len(meta) / kept.sum() * self._restraint).to(scores)
        return [Guesses(*pair) for pair in zip(targets.split(sizes), shares.split(sizes), strict=True)]

    @property
    def _restraint(self) -> float:
        """Scales weight decay and pseudo-labels, which would swamp the labels of each of many classes."""
        return min(HANDFUL / self.known.n_classes, 1)

    def _optimiser(self) -> torch.optim.Optimizer:
        settings, values = self.network.settings, list(self.weights.values())
        decay = settings.weight_decay * self._restraint
        if settings.optimiser == "sgd":
            return torch.optim.SGD(values, momentum=MOMENTUM, weight_decay=decay, fused=True)
        return torch.optim.Adam(values, weight_decay=decay, fused=True)

    def _step(self, optimiser: torch.optim.Optimizer, gradient: Sequence[Tensor], rate: float) -> None:
        for value, slope in zip(self.weights.values(), gradient, strict=True):
            value.grad = slope.contiguous()
        if self.network.settings.optimiser == "sgd":
            torch.nn.utils.clip_grad_norm_(self.weights.values(), LONGEST_GRADIENT)
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()


def _trust_in_walks(known: Known) -> float:
    """From 1 up, as classes grow many and have only one label each.

    Such labels cannot train the relation, so its first weights decide. Among many classes one label's
    features say little, while a walk from it, which few other classes share, says much.
    """
    lone = np.mean(np.bincount(known.targets) == 1)
    return float(1 + lone * (np.clip((known.n_classes / HANDFUL) ** TRUST_POWER, 1, MOST_TRUST) - 1))


def descend(weights: Weights, loss: Loss, settings: Settings, *, second_order: bool) -> Weights:
    """Θ' of equation 6. Without `second_order` its gradients count as constants."""
    for _ in range(settings.inner_steps):
        gradient = torch.autograd.grad(loss(weights), list(weights.values()), create_graph=second_order)
        pairs = zip(weights.items(), gradient, strict=True)
        weights = {name: value.add(slope, alpha=-settings.alpha) for (name, value), slope in pairs}
    return weights


def meta_gradient(weights: Weights, inner: Loss, outer: Loss, settings: Settings) -> tuple[Tensor, ...]:
    """The gradient of equation 7: of the outer loss at Θ', with respect to Θ."""
    adapted = descend(weights, inner, settings, second_order=settings.second_order)
    return torch.autograd.grad(outer(adapted), list(weights.values()))
