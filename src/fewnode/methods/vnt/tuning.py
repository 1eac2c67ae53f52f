"""Virtual node tuning, equation 6, for a batch of tasks of one shape and all their ensemble members.

Axes: b tasks, m prompts of one task, p virtual nodes, n support nodes, c classes, F width.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from fewnode.core.labels import Labels
from fewnode.methods.vnt.backbone import Backbone
from fewnode.methods.vnt.nodes import SHARES
from fewnode.methods.vnt.pretraining import Encoder
from fewnode.methods.vnt.settings import Settings
from fewnode.methods.vnt.transformer import GraphTransformer
from fewnode.nn.prototypes import class_means
from fewnode.ops.ridge import ridge

# The prompt is tuned on about this many of the labels at most; the classifier gets them all.
MOST_LABELS = 400
RIDGE, RIDGE_SHARPNESS = 0.5, 6.0
LONE_WEIGHT = 0.25
# Adam's step sizes, and the precisions of the priors that hold a prompt near its start.
LEAN_RATE, CLASSIFIER_RATE, ENCODER_RATE = 0.3, 0.1, 1e-3
LEAN_PRIOR, MOVE_PRIOR = 0.7, 3.0


@dataclass(frozen=True, eq=False)
class Support:
    """Rows (b, n) and their one-hot classes (b, n, c)."""

    rows: Tensor
    classes: Tensor

    @classmethod
    def of(cls, rows: np.ndarray, targets: np.ndarray, device: torch.device) -> "Support":
        return cls(torch.tensor(rows, device=device), one_hot(torch.tensor(targets, device=device)).float())

    def ridge(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Ridge regression on embeddings (b, m, n, F): its weights (b, m, F, c), and the left-out scores."""
        targets = (self.classes - 1 / self.classes.shape[2]).unsqueeze(1).mT
        solver, left_out = ridge(embeddings, targets, embeddings.new_full(self.rows.shape[1:], 1 / RIDGE))
        return (targets @ solver).mT, left_out.mT


def tuning_share(labels: Labels, seed: int) -> Labels:
    """The labels that tune the prompt: all of a few, or the same number of each class."""
    if len(labels) <= MOST_LABELS:
        return labels
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    each = max(MOST_LABELS // labels.n_classes, 2)
    kept = np.concatenate([shuffled[labels.targets[shuffled] == c][:each] for c in range(labels.n_classes)])
    return Labels(labels.rows[kept], labels.targets[kept], labels.classes)


def prompt_length(settings: Settings, n_labels: int, n_classes: int) -> int:
    """P = α N K, where K is the mean number of labels a class, up to `prompts_per_class`."""
    slots = min(n_labels, settings.prompts_per_class * n_classes or n_labels)
    return max(round(settings.alpha * slots), 1) if settings.alpha else 0


def first_prompts(backbone: Backbone, settings: Settings, support: Support, seed: int) -> Tensor:
    """(b, m, p, F). All tasks get the same noise, so that none depends on its place in the batch."""
    tasks, n_labels, n_classes = support.classes.shape
    shape = (settings.ensemble, prompt_length(settings, n_labels, n_classes), settings.width)
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(backbone.device)
    if settings.start == "random" or not isinstance(backbone.encoder, GraphTransformer):
        return noise.expand(tasks, -1, -1, -1)
    prototypes = class_means(backbone.encoder.embed(backbone.nodes, support.rows), support.classes)
    return prototypes[:, None, torch.arange(shape[1]) % n_classes] + settings.noise * noise


@torch.enable_grad()
def tune(backbone: Backbone, settings: Settings, support: Support, start: Tensor) -> Tensor:
    """The tuned prompts. An encoder that is not frozen is trained in place, so it takes one task.

    Losses are summed and Adam treats each number apart, so tasks and members do not affect each other.
    """
    if settings.frozen and not start.numel():
        return start
    prompt = _Prompt(backbone.encoder, start)
    held_out = settings.objective == "leave-one-out"
    loss_of, classifier = (
        _leave_one_out_objective(support) if held_out else _support_objective(support, start)
    )
    groups = [([prompt.move], settings.tune_rate), ([prompt.lean], LEAN_RATE), (classifier, CLASSIFIER_RATE)]
    if not settings.frozen:
        groups.append(([*backbone.encoder.requires_grad_().parameters()], ENCODER_RATE))
    optimizer = torch.optim.Adam(
        [{"params": group, "lr": rate} for group, rate in groups], betas=(0.7, 0.99), eps=1e-4, fused=True
    )
    kept = backbone.reader(support.rows) if settings.frozen else None
    for _ in range(settings.tune_steps):
        loss = loss_of((kept or backbone.reader(support.rows))(prompt.value()))
        optimizer.zero_grad()
        (loss + prompt.penalty() if held_out else loss).backward()
        optimizer.step()
    optimizer.zero_grad()
    backbone.encoder.requires_grad_(False)
    return prompt.value().detach()


class _Prompt:
    """Each virtual node moves freely, and all of a prompt's lean together towards some of the views."""

    def __init__(self, encoder: Encoder, start: Tensor):
        self.encoder, self.start = encoder, start
        self.move = start.new_zeros(start.shape, requires_grad=True)
        self.lean = start.new_zeros(*start.shape[:2], len(SHARES), requires_grad=True)

    def value(self) -> Tensor:
        if not isinstance(self.encoder, GraphTransformer):
            return self.start
        shares = (self.start.new_tensor(SHARES).log() + self.lean).softmax(-1)
        return self.start + self.move + self.encoder.steer(shares)

    def penalty(self) -> Tensor:
        moved = self.move.square().sum() / max(self.move.shape[2], 1)
        return (LEAN_PRIOR * self.lean.square().sum() + MOVE_PRIOR * moved) / 2


def balanced(classes: Tensor) -> Tensor:
    """Each class weighs the same, since the counts of hand-picked labels say nothing of its share."""
    return normalize(classes, p=1, dim=-2) * classes.shape[-2] / classes.shape[-1]


def summed_cross_entropy(logits: Tensor, weights: Tensor) -> Tensor:
    return -(weights * logits.log_softmax(-1)).sum()


Objective = tuple[Callable[[Tensor], Tensor], list[Tensor]]


def _support_objective(support: Support, start: Tensor) -> Objective:
    """The paper's: a linear classifier, trained along with the prompt, is scored on its own support set."""
    classes = balanced(support.classes).unsqueeze(1)
    weight = start.new_zeros(*start.shape[:2], start.shape[3], classes.shape[3], requires_grad=True)
    bias = start.new_zeros(*start.shape[:2], 1, classes.shape[3], requires_grad=True)
    return lambda embeddings: summed_cross_entropy(embeddings @ weight + bias, classes), [weight, bias]


def _leave_one_out_objective(support: Support) -> Objective:
    """Each label is predicted by ridge regression on the others, which cannot merely memorise it."""
    classes = support.classes.unsqueeze(1)
    # A class's only label cannot be predicted at all. It can only ask to be kept away from the others.
    weights = balanced(classes) * torch.where(classes.sum(-2, keepdim=True) > 1, 1.0, LONE_WEIGHT)
    return lambda embeddings: summed_cross_entropy(
        RIDGE_SHARPNESS * support.ridge(embeddings)[1], weights
    ), []
