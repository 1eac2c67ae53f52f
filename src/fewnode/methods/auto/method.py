"""The default method: many views of a node, mixed as the labels and the graph suggest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewnode.core.labels import Task
from fewnode.core.limits import require_memory
from fewnode.core.prediction import Review
from fewnode.core.progress import track
from fewnode.methods.auto.batch import Batch
from fewnode.methods.auto.network import WEIGHTS, load_network
from fewnode.methods.auto.review import review_batch
from fewnode.methods.auto.views.build import Views, build_views, memory_needed
from fewnode.methods.auto.views.catalogue import NAMES
from fewnode.methods.base import Method
from fewnode.methods.contract import Abilities, Inputs
from fewnode.methods.settings import setting
from fewnode.ops.batching import in_batches
from fewnode.ops.noise import sample_rows

# For each effort: the sets of views that are averaged, and the candidates that self-training sees.
EFFORTS = {"normal": (1, 2_048), "high": (4, 8_192)}
POOL_A_CLASS = 40
# Scores (nodes x classes x tasks) held for one batch, and worked on at once.
BATCH_SCORES, BLOCK_SCORES = 1_000_000, 131_072
EMBEDDED = [NAMES.index(name) for name in ("diffused", "denoised_diffused", "diffused_denoised")]


@dataclass(frozen=True, eq=False)
class Answer:
    """`chances` are every node's class probabilities, (c, n)."""

    chances: Tensor
    review: Review


@dataclass(frozen=True, kw_only=True)
class Auto(Method[list[Views], Answer]):
    """Closed-form fits on eleven views of the graph, mixed by small gates trained on other graphs."""

    abilities = Abilities(uses_candidates=True, calibrated=True, savable=True)
    weights: ClassVar[Path] = WEIGHTS

    effort: str = setting("normal", among=EFFORTS)

    def encode(self, inputs: Inputs) -> list[Views]:
        graph, features, (copies, _) = inputs.graph, inputs.features, EFFORTS[self.effort]
        require_memory(copies * memory_needed(graph, features), f"Preparing {graph.n_nodes:,} nodes")
        seeds = range(self.seed, self.seed + copies)
        return [build_views(graph, features, seed=seed, device=inputs.device) for seed in seeds]

    def adapt(self, encoding: list[Views], task: Task) -> Answer:
        return self.adapt_many(encoding, [task])[0]

    def adapt_many(self, encoding: list[Views], tasks: Sequence[Task]) -> list[Answer]:
        def solve(group: list[Task]) -> Iterator[Answer]:
            chances, reviews = self._solve(self._batch(encoding[0], group))
            for views in encoding[1:]:
                chances += self._solve(self._batch(views, group))[0]
            return map(Answer, chances.div_(len(encoding)), reviews)

        return in_batches(solve, tasks, _shape, partial(_at_once, len(encoding[0].values)))

    def score(self, encoding: list[Views], fit: Answer, rows: Tensor) -> Tensor:
        return fit.chances[:, rows].T

    def embed(self, encoding: list[Views], fit: Answer | None, rows: Tensor) -> Tensor:
        return normalize(encoding[0].values[rows[:, None], EMBEDDED].flatten(1).float())

    def views(self, encoding: list[Views], rows: Tensor) -> Tensor:
        return encoding[0].at(rows)

    def review(self, encoding: list[Views], fit: Answer) -> Review:
        return fit.review

    def _batch(self, views: Views, tasks: Sequence[Task]) -> Batch:
        labels, candidates = tasks[0].labels, tasks[0].candidates
        size = max(EFFORTS[self.effort][1], POOL_A_CLASS * labels.n_classes)
        pool = views.sample[:size]
        if candidates is not None:
            every = (task.candidate_rows(len(views.keys)) for task in tasks)
            pool = np.stack([rows[sample_rows(views.keys[rows], size, self.seed)] for rows in every])
        given = np.stack([(task.labels.rows, task.labels.targets) for task in tasks], axis=1)
        rows, targets, pooled = (torch.as_tensor(part, device=views.values.device) for part in (*given, pool))
        closed = candidates is None or len(candidates) + len(labels) > 0.9 * len(views.keys)
        return Batch(views, rows, targets, pooled, closed)

    @torch.no_grad()
    def _solve(self, batch: Batch) -> tuple[Tensor, list[Review]]:
        device, n_nodes = batch.rows.device, len(batch.views.values)
        n_scores = batch.counts.numel()
        # Six fields of votes and the result, and in float32 two more on their way.
        needed = n_nodes * n_scores * (6 * batch.views.values.itemsize + 8)
        require_memory(needed, f"Fitting {batch.counts.shape[1]:,} classes", "Merge some classes")
        network = load_network(self.weights, device)
        solution = network.solve(batch)
        chances = torch.empty(*batch.counts.shape[:2], n_nodes, device=device)
        step = max(64, BLOCK_SCORES // n_scores)
        for start in track(range(0, n_nodes, step), "Classifying"):
            rows = torch.arange(start, min(start + step, n_nodes), device=device)
            chances[..., start : start + step] = network.chances(solution, rows)
        return chances, review_batch(solution, chances.take_along_dim(batch.rows[:, None], 2))


def _shape(task: Task) -> tuple[int, int, int | None]:
    return task.labels.n_classes, len(task.labels), None if task.candidates is None else len(task.candidates)


def _at_once(n_nodes: int, task: Task) -> int:
    n_classes, n_labels, n_candidates = _shape(task)
    # A labelled or pooled node holds all its views, which take about as much room as 64 scores.
    return BATCH_SCORES // max(n_nodes * n_classes, 64 * (n_labels + (n_candidates or 0)))
