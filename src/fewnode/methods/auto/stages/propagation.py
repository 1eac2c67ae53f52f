"""Stage 3: classes and labels are passed along the edges, then mixed node by node.

    members = [Z, log P Q, log P^2 Q, log P^4 Q, PPR Y, P (Y - Q), P Q H]      each (n, c)
    logits = sum_m a_m members_m + MLP(members, degree, task)

Z are stage 2's logits, Q their softmax, Y the labels, P the random walk and H the classes' affinity.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fewnode.methods.auto.batch import Batch, centred
from fewnode.methods.auto.stages.gate import HIDDEN, Gate, near_zero
from fewnode.methods.auto.stages.self_training import N_STATE, SelfTrained
from fewnode.methods.auto.stages.supervised import Supervised
from fewnode.methods.auto.views.store import ROWS_AT_ONCE

MEMBERS = ("own", "one step", "two steps", "four steps", "labels nearby", "errors nearby", "kinds of link")
N_SUMMARY = N_STATE + 2 * len(MEMBERS) + 2
LABEL_STEPS, LABEL_DAMPING = 10, 0.9
# Added to the neighbours' mean probabilities before their log is taken.
FLOOR = 0.03


@dataclass(frozen=True, eq=False)
class Messages:
    """Fields over the whole graph, each (n, b, c), from which the members' scores are read.

    `affinity` (b, c, c) is the log ratio of how often two classes are linked to how often by chance.
    """

    logits: Tensor
    steps: list[Tensor]
    labels: Tensor
    errors: Tensor
    affinity: Tensor

    def read(self, rows: Tensor) -> Tensor:
        """The members' scores (b, m, c, r) at rows (b, r) or (r,)."""
        steps = [_at(field, rows) for field in self.steps]
        members = [_at(self.logits, rows), *((mean + FLOOR).log() for mean in steps), _at(self.labels, rows)]
        return centred(torch.stack([*members, 3 * _at(self.errors, rows), self.affinity @ steps[0]], 1), 2)


def _at(field: Tensor, rows: Tensor) -> Tensor:
    return field[rows, torch.arange(field.shape[1], device=field.device)[:, None]].mT.float().contiguous()


def pass_messages(batch: Batch, trained: SelfTrained) -> Messages:
    views = batch.views
    size, n_classes, _ = batch.labels.shape
    given = (batch.rows, torch.arange(size, device=batch.rows.device)[:, None])
    labels, kept = batch.labels.mT, views.values.dtype

    def step(field: Tensor) -> Tensor:
        return (views.walk @ field.flatten(1)).view_as(field)

    def placed(values: Tensor) -> Tensor:
        return values.new_zeros(len(views.values), size, n_classes).index_put_(given, values)

    sources = labels / batch.counts.mT / views.degrees[batch.rows, None].clamp(min=1)
    nearby = _propagate_labels(step, placed(sources), given, sources).to(kept)

    logits, chances = (views.values.new_empty(len(views.values), size, n_classes) for _ in range(2))
    for start in range(0, len(views.values), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        own = trained.weights.flatten(2) @ views.values[rows].float().flatten(1).T + trained.bias
        logits[rows], chances[rows] = own.permute(2, 0, 1), own.softmax(1).permute(2, 0, 1)
    errors = step(placed((labels - chances[given]).to(kept)))
    chances = chances.index_put(given, labels.to(kept))
    steps = [step(chances)]
    steps.append(step(steps[0]))
    steps.append(step(step(steps[1])))

    sample = torch.cat([batch.rows[:, batch.checked], batch.pool.expand(size, -1)], 1)
    links = _at(chances, sample) @ _at(steps[0], sample).mT
    links = links + links.mT + 1 / n_classes
    expected = links.sum(1, keepdim=True) * links.sum(2, keepdim=True) / links.sum((1, 2), keepdim=True)
    return Messages(logits, steps, nearby, errors, (links / expected).log())


def _propagate_labels(
    step: Callable[[Tensor], Tensor], field: Tensor, given: tuple[Tensor, Tensor], sources: Tensor
) -> Tensor:
    """Personalised PageRank from each class's labels, standardised in each row, however faint."""
    for _ in range(LABEL_STEPS):
        field = step(field).mul_(LABEL_DAMPING).index_put_(given, sources, accumulate=True)
    field -= field.mean(2, keepdim=True)
    return field.div_(field.norm(dim=2, keepdim=True).add_(1e-18).div_(field.shape[2] ** 0.5))


def _hit_rates(batch: Batch, start: Supervised) -> Tensor:
    """(b, 2): how far the leave-one-out accuracy is above chance, on a plain and on a steep scale."""
    chance = 1 / batch.labels.shape[1]
    hits = batch.true_class_score((8 * start.left_out[:, None, :, batch.checked]).softmax(2))
    lift = (hits - chance * batch.reliability) / (1 - chance)
    return torch.cat([4 * lift - 2 * batch.reliability, (6 * lift).tanh() * 2 - 2 * batch.reliability], 1)


class PropagationStage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = Gate(torch.tensor([0.9, 0.0, 0.05, 0.1, 0.1, 0.1, 0.1]), 2, N_STATE)
        self.node = nn.Linear(len(MEMBERS) + 2, 12, bias=False)
        self.task = nn.Linear(N_SUMMARY + HIDDEN, 12)
        self.out = near_zero(nn.Linear(12, 1, bias=False))

    def weigh(
        self, batch: Batch, start: Supervised, trained: SelfTrained, messages: Messages
    ) -> tuple[Tensor, Tensor]:
        """The members' weights (b, m), and all that is known of the task as a whole, (b, N_SUMMARY)."""
        at_labels = messages.read(batch.rows[:, batch.checked])
        at_labels = torch.cat([start.left_out[:, None, :, batch.checked], at_labels[:, 1:]], 1)
        evidence = (batch.true_class_score(at_labels) * batch.margin_scale).tanh()
        in_pool = messages.read(batch.pool[..., :512])
        agreement = (in_pool * in_pool[:, :1].softmax(2)).sum((2, 3)) / max(in_pool.shape[3], 1)
        measures = [evidence, (agreement / 2).tanh()]
        return self.gate(measures, trained.state)[0], torch.cat(
            [trained.state, *measures, _hit_rates(batch, start)], 1
        )

    def forward(self, members: Tensor, degrees: Tensor, mix: Tensor, context: Tensor) -> Tensor:
        """Logits (b, c, r) from the members' scores and the nodes' log degrees (b, 1, r)."""
        logits = (mix[:, None] @ members.flatten(2)).view_as(members[:, 0])
        extra = torch.stack([2 * logits.softmax(1), degrees.expand_as(logits)], 1)
        inputs = torch.cat([members / 2, extra], 1).flatten(2)
        hidden = torch.baddbmm(
            self.task(context)[..., None], self.node.weight.expand(len(mix), -1, -1), inputs
        )
        return logits + (self.out.weight.expand(len(mix), -1, -1) @ hidden.tanh()).view_as(logits)
