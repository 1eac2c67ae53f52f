"""The default method: many views of a node, mixed as the labels and the graph suggest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core import shards
from fewnode.core.labels import Task
from fewnode.core.prediction import Review
from fewnode.core.progress import track
from fewnode.methods.auto.batch import Batch
from fewnode.methods.auto.network import WEIGHTS, Solution, load_network
from fewnode.methods.auto.review import review_batch
from fewnode.methods.auto.stages.anchor import Anchored
from fewnode.methods.auto.stages.messages import VIEWS_AT_ONCE
from fewnode.methods.auto.stages.shares import impose_shares
from fewnode.methods.auto.views.build import Views, build_views, memory_needed
from fewnode.methods.auto.views.catalogue import EMBEDDED
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities, Inputs, State
from fewnode.methods.settings import setting
from fewnode.ops.batching import in_batches
from fewnode.ops.device import require_room
from fewnode.ops.memory import large_empty
from fewnode.ops.noise import sample_rows

# For each effort: the sets of views that are averaged, and the candidates that self-training sees.
EFFORTS = {"normal": (1, 4_096), "high": (4, 16_384)}
POOL_A_CLASS = 40
# With more than this share of the nodes labelled or candidates, the task is about the whole graph.
WHOLE_GRAPH = 0.9
# With at most this share, it is an episode: other nodes are seldom asked about, and are scored only then.
EPISODE = 0.1
# Scores (nodes x classes x tasks) held for one batch, and worked on at once.
BATCH_SCORES, BLOCK_SCORES = 1_000_000, 131_072


@dataclass(frozen=True, eq=False)
class Answer:
    """`chances` are the class probabilities (c, n) of every node, or of a shard's own.

    If only some rows are `scored`, `everywhere` works out the chances of all.
    """

    chances: Tensor
    review: Review
    scored: Tensor | None = None
    everywhere: Callable[[], Tensor] | None = None


@dataclass(frozen=True, kw_only=True)
class Auto(Method[list[Views], Answer]):
    """Closed-form fits on many views of the graph, mixed by small gates trained on other graphs."""

    abilities = Abilities(
        uses_candidates=True,
        uses_shares=True,
        finds_other_classes=True,
        calibrated=True,
        savable=True,
        runs_on_shards=True,
    )
    weights: ClassVar[Path] = WEIGHTS

    effort: str = setting("normal", among=EFFORTS)

    def encode(self, inputs: Inputs) -> list[Views]:
        return self.resume(inputs, {})

    def keep(self, encoding: list[Views]) -> State:
        return {f"views.{views.seed}": views.values for views in encoding}

    def resume(self, inputs: Inputs, kept: State) -> list[Views]:
        graph, features, (copies, _) = inputs.graph, inputs.features, EFFORTS[self.effort]
        require_room(
            inputs.device, copies * memory_needed(graph, features), f"Preparing {graph.n_nodes:,} nodes"
        )
        return [
            build_views(graph, features, seed=seed, device=inputs.device, values=kept.get(f"views.{seed}"))
            for seed in range(self.seed, self.seed + copies)
        ]

    def adapt(self, encoding: list[Views], task: Task) -> Answer:
        return self.adapt_many(encoding, [task])[0]

    def adapt_many(self, encoding: list[Views], tasks: Sequence[Task]) -> list[Answer]:
        def solve(group: list[Task], rows: Tensor | None = None) -> tuple[Tensor, list[Review]]:
            chances, reviews = self._solve(encoding[0], group, rows)
            for views in encoding[1:]:
                chances += self._solve(views, group, rows)[0]
            return chances.div_(len(encoding))[:, :-1], reviews

        def answer(group: list[Task]) -> Iterable[Answer]:
            if (rows := _episode_rows(encoding[0], group)) is None:
                return map(Answer, *solve(group))
            whole = cache(lambda: solve(group)[0])
            later = [partial(lambda number: whole()[number], number) for number in range(len(group))]
            return map(Answer, *solve(group, rows), rows, later)

        return in_batches(answer, tasks, _shape, partial(_at_once, encoding[0].n_nodes))

    def score(self, encoding: list[Views], fit: Answer, rows: Tensor) -> Tensor:
        known = fit.scored is None or torch.isin(rows, fit.scored).all()
        return (fit.chances if known or fit.everywhere is None else fit.everywhere())[:, rows].T

    def embed(self, encoding: list[Views], fit: Answer | None, rows: Tensor) -> Tensor:
        return normalize(encoding[0].values[rows[:, None], EMBEDDED].flatten(1).float())

    def views(self, encoding: list[Views], rows: Tensor) -> Tensor:
        return encoding[0].at(rows)

    def review(self, encoding: list[Views], fit: Answer) -> Review:
        return fit.review

    def _batch(self, views: Views, tasks: Sequence[Task]) -> Batch:
        first, device = tasks[0], views.values.device
        size = max(EFFORTS[self.effort][1], POOL_A_CLASS * first.labels.n_classes)
        pool = views.sample[:size]
        if first.candidates is not None:
            every = (task.candidate_rows(views.n_nodes) for task in tasks)
            pool = np.stack(
                [rows[sample_rows(shards.gather(views.keys, rows), size, self.seed)] for rows in every]
            )
        given = np.stack([(task.labels.rows, task.labels.targets) for task in tasks], axis=1)
        rows, targets, pooled = (torch.as_tensor(part, device=device) for part in (*given, pool))
        n_included = views.n_nodes if first.candidates is None else len(first.candidates) + len(first.labels)
        known = [task.shares for task in tasks if task.shares is not None]
        shares = (
            torch.tensor(np.stack(known), dtype=torch.float32, device=device)[..., None] if known else None
        )
        return Batch(views, rows, targets, pooled, n_included > WHOLE_GRAPH * views.n_nodes, shares)

    @torch.no_grad()
    def _solve(self, views: Views, tasks: Sequence[Task], only: Tensor | None) -> tuple[Tensor, list[Review]]:
        """Chances (b, c + 1, n), the last for a class without labels. Given `only` (b, r), others get 0."""
        batch, n_nodes = self._batch(views, tasks), len(views.values)
        (size, n_classes, _), device = batch.counts.shape, batch.rows.device
        # Up to eight fields of messages and the result, and in float32 two more on their way.
        needed = n_nodes * size * n_classes * (8 * views.values.itemsize + 8)
        require_room(device, needed, f"Fitting {n_classes:,} classes", "Merge some classes")
        network = load_network(self.weights, device)
        solution = Solution(network.classifier, batch)
        calibrated = Anchored(network.calibrator, solution.evidence())

        def chances_at(rows: Tensor | slice) -> Tensor:
            known, other = calibrated.chances(solution.scored(rows))
            # A class without labels shows only among candidates.
            other = other * bool(batch.pool.numel() and not tasks[0].complete)
            return torch.cat([(1 - other) * known, other], 1)

        chances = large_empty(size, n_classes + 1, n_nodes, dtype=torch.float32, device=device)
        if only is not None:
            chances.zero_().scatter_(2, only[:, None].expand(-1, n_classes + 1, -1), chances_at(only))
        else:
            step = max(64, BLOCK_SCORES // (size * n_classes))
            step = min(step, VIEWS_AT_ONCE) if chances.is_cpu else step
            for start in track(range(0, n_nodes, step), "Classifying"):
                chances[..., start : start + step] = chances_at(slice(start, start + step))
        if batch.shares is not None:
            for own, known, task in zip(chances, batch.shares, tasks, strict=True):
                impose_shares(own, known, torch.as_tensor(task.candidate_rows(views.n_nodes), device=device))
        return chances, review_batch(solution, chances)


def _episode_rows(views: Views, tasks: Sequence[Task]) -> Tensor | None:
    """(b, r): the labels and candidates of a batch of tasks that are each about a few nodes."""
    first = tasks[0]
    if len(tasks) == 1 or first.candidates is None or first.shares is not None or not shards.is_whole():
        return None
    if not 0 < len(first.candidates) <= EPISODE * views.n_nodes - len(first.labels):
        return None
    rows = np.stack([np.append(task.labels.rows, task.candidate_rows(views.n_nodes)) for task in tasks])
    return torch.as_tensor(rows, device=views.values.device)


def _shape(task: Task) -> tuple[int, int, int | None, bool, bool]:
    n_candidates = None if task.candidates is None else len(task.candidates)
    return task.labels.n_classes, len(task.labels), n_candidates, task.complete, task.shares is None


def _at_once(n_nodes: int, task: Task) -> int:
    n_classes, n_labels, n_candidates, *_ = _shape(task)
    # A labelled or pooled node holds all its views, which take about as much room as 64 scores.
    return BATCH_SCORES // max(n_nodes * n_classes, 64 * (n_labels + (n_candidates or 0)))
