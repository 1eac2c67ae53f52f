"""The pass over the whole graph: the fields from which stage 3 reads its members."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewnode.core import shards
from fewnode.methods.auto.batch import Batch, centred, read
from fewnode.methods.auto.stages.self_training import SelfTrained
from fewnode.methods.auto.stages.supervised import Supervised
from fewnode.methods.auto.views.store import row_blocks

# Labels travel this many steps on a dense graph, and four times as many on a sparse one.
LABEL_STEPS = 10
# Added to the neighbours' mean probabilities before their log is taken.
FLOOR = 0.03
# All the views of this many nodes stay in the cache.
VIEWS_AT_ONCE = 2_048


@dataclass(frozen=True, eq=False)
class Messages:
    """Fields from which the members' scores are read.

    `affinity` (b, c, c) is the log ratio of how often two classes are linked to how often by chance.
    `nodes` (n, b, N_NODE_FEATURES) are the log degree, and how strongly the labels reach a node.
    """

    logits: Tensor
    forest: Tensor
    steps: list[Tensor]
    affinity: Tensor
    others: list[Tensor]
    nodes: Tensor

    def members(self, rows: Tensor | slice) -> Tensor:
        """The members' scores (b, m, c, r) at rows (b, r) or (r,)."""
        steps = [read(field, rows) for field in self.steps]
        members = [
            read(self.logits, rows),
            read(self.forest, rows),
            *((mean + FLOOR).log() for mean in steps),
        ]
        members += [self.affinity @ steps[0], *(read(field, rows) for field in self.others)]
        return centred(torch.stack(members, 1), 2)


def pass_messages(batch: Batch, start: Supervised, trained: SelfTrained) -> Messages:
    views, (size, n_classes, _) = batch.views, batch.labels.shape
    n_nodes, kept = len(views.values), views.values.dtype
    held = shards.holds(batch.rows, n_nodes)
    given, labels = (
        (batch.rows[held] - shards.first_row(), held.nonzero()[:, 0]),
        batch.labels.mT[held].to(kept),
    )
    nearby, strength = _propagate_labels(batch, given, held)

    logits, chances = (views.empty_field(size, n_classes) for _ in range(2))
    for rows in row_blocks(n_nodes, VIEWS_AT_ONCE):
        own = trained.rule.logits(views.values[rows].float(), start.forest[rows].permute(1, 2, 0))
        logits[rows], chances[rows] = own.permute(2, 0, 1), own.softmax(1).permute(2, 0, 1)
    # The gates learn what to make of the messages; they do not shape them.
    chances = chances.detach()
    errors = views.empty_field(size, n_classes).zero_().index_put_(given, 3 * (labels - chances[given]))
    errors = views.spread(errors, given[0])[0]
    chances = chances.index_put_(given, labels)
    steps = [views.step(chances)]
    steps.append(views.step(steps[0]))

    words = [chances.new_zeros(size, n_classes).expand_as(chances)] * 2
    if views.words is not None:
        lift = views.words.lift(chances.flatten(1).float()).view_as(chances)
        lift = lift.div_(shards.gather(lift, views.sample).square().mean((0, 2))[:, None].sqrt() + 1e-9).to(
            kept
        )
        words = [lift, views.step(lift)]

    sample = torch.cat([batch.rows[:, batch.checked], batch.pool.expand(size, -1)], 1)
    links = read(chances, sample) @ read(steps[0], sample).mT
    links = links + links.mT + 1 / n_classes
    expected = links.sum(1, keepdim=True) * links.sum(2, keepdim=True) / links.sum((1, 2), keepdim=True)
    degrees = views.degrees.log1p().clamp(max=6)[:, None].expand_as(strength) / 2 - 1
    nodes = torch.stack([degrees, strength], 2)
    return Messages(logits, start.forest, steps, (links / expected).log(), [nearby, errors, *words], nodes)


def _propagate_labels(batch: Batch, given: tuple[Tensor, Tensor], held: Tensor) -> tuple[Tensor, Tensor]:
    """Personalised PageRank from each class's labels, at equal mass. The `held` ones are at `given`.

    Gives a field that is standardised in each row, however faint, and (n, b) from -1 to 1 for how faint.
    """
    views = batch.views
    steps = round(LABEL_STEPS * views.reach**2)
    sources = (batch.labels.mT / batch.counts.mT)[held] / views.degrees[given[0], None].clamp(min=1)
    field = sources.new_zeros(len(views.values), *batch.counts.shape[:2]).index_put_(given, sources)
    reached: Tensor | None = given[0]
    for _ in range(steps):
        field, reached = views.spread(field, reached)
        field.mul_(1 - 1 / steps).index_put_(given, sources, accumulate=True)
    field -= field.mean(2, keepdim=True)
    contrast = field.norm(dim=2).div_(field.shape[2] ** 0.5).add_(1e-18)
    # Once the walks have mixed, each node holds about steps / volume.
    volume = float(shards.total(views.degrees.sum(dtype=torch.float64))) + 1
    strength = (contrast * volume / steps).log_().div_(4).tanh_()
    return field.div_(contrast[..., None]).to(views.values.dtype), strength
