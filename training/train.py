"""Trains the weights of `auto`. Fold 0 is the one that ships. Usage: train.py [FOLD ...]."""

import sys
from collections import deque
from copy import deepcopy
from itertools import islice

import numpy as np
import torch
from folds import FOLDS
from generators import accounts, block_model, documents, islands, regions
from pieces import KINDS, altered
from safetensors.torch import save_file
from tasks import ASKED, IGNORED, OTHER, draw_task
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot
from typed_graphs import shared_neighbours

from fewnode.datasets import SUITE, load_dataset
from fewnode.features.encoder import Encoder
from fewnode.methods.auto.network import Network, Solution
from fewnode.methods.auto.stages.novelty import Novelty
from fewnode.methods.auto.views.build import build_views

# How many graphs each generator makes, and how often each is drawn, beside the weights of `pieces.KINDS`.
GENERATED = {documents: 100, accounts: 48, block_model: 36, shared_neighbours: 16, regions: 12}
GENERATED_WEIGHT, EASY = 0.45, 40
TASKS_A_STEP = 2
# All folds start from one classifier that has met only generated graphs.
PRETRAINING = {"steps": 1_500, "rate": 0.006}
TUNING_STEPS, TUNING_RATE = (3_000, 3_000, 2_000), 0.004
# The calibrator learns from this many of the tuning's last batches.
RECORDED = (4_000, 4_000, 3_000)
CALIBRATION_STEPS, DETECTION_STEPS = 800, 1_000
# A task counts as incomplete from this share of nodes in classes without labels.
NOTICEABLE = 0.05
# Such tasks are drawn more often than users are thought to bring them, and so weigh less.
INCOMPLETE_WEIGHT = 0.3
# The detector learns from this many nodes a task and batches; in this share, the labels are typical nodes.
DETECTED, DETECTION_TASKS, TYPICAL = 64, 4_000, 0.15


def example(source, weight, graph, targets):
    features = Encoder.fit_transform(graph)[1]
    return source, weight, build_views(graph, features, seed=100, device=torch.device("cpu")), targets


def easy_examples():
    """Only the detector needs these: elsewhere a missing class is never plain to see."""
    return [
        example("generated", GENERATED_WEIGHT, *islands(np.random.default_rng(seed))) for seed in range(EASY)
    ]


def examples(names):
    """(source, weight, views, targets) for each training graph."""
    for number, (make, copies) in enumerate(GENERATED.items()):
        for seed in range(copies):
            yield example("generated", GENERATED_WEIGHT, *make(np.random.default_rng([number, seed])))
    for name in names:
        data, rng = load_dataset(name), np.random.default_rng(SUITE.index(name))
        yield from (example(name, weight, *altered(data, kind, rng)) for kind, weight in KINDS)


def tasks(graphs, rng, **traits):
    weights = np.array([weight for _, weight, _, _ in graphs])
    while True:
        yield draw_task(*graphs[rng.choice(len(graphs), p=weights / weights.sum())][2:], rng, **traits)


def descend(module, losses, *, steps, rate, tasks_a_step=TASKS_A_STEP, clip=2.0, decay=0.1):
    """AdamW on gradients that are clipped task by task, so that no one hopeless task steers."""
    parameters = list(module.train().parameters())
    groups = [
        {"params": [part for part in parameters if part.dim() > 1], "weight_decay": decay},
        {"params": [part for part in parameters if part.dim() <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, rate, steps, pct_start=0.1, cycle_momentum=False
    )
    for _ in range(steps):
        total = 0
        for _ in range(tasks_a_step):
            parts = torch.autograd.grad(next(losses), parameters, materialize_grads=True)
            gradient = torch.cat([part.flatten() for part in parts])
            total = total + gradient / (gradient.norm() / clip).clamp(min=1)
        for part, gradient in zip(
            parameters, total.split([part.numel() for part in parameters]), strict=True
        ):
            part.grad = gradient.view_as(part)
        optimizer.step()
        schedule.step()
    module.eval()


def classifier_loss(solution, asked, answers):
    """Log loss, less a smooth accuracy that does not care how sure the scores are.

    Stage 2's logits get a little of the log loss too, since no gradient reaches them through the messages.
    """
    logits, members = solution.logits(asked)
    answers = answers.clamp(min=-1)
    sharp = (5 * logits / logits.var(1, correction=0).mean().add(1e-6).sqrt()).softmax(1)
    right = sharp.gather(1, answers.clamp(min=0)[:, None])[:, 0][answers >= 0]
    final, own = (cross_entropy(scores, answers, ignore_index=-1) for scores in (logits, members[:, 0]))
    return 0.8 * final + 0.2 * own - 1.5 * right.mean()


def train_classifier(classifier, stream, *, steps, rate, kept=0):
    """Gives what stage 4 would have read of the last `kept` tasks, by when the weights have about settled."""
    records = deque(maxlen=kept)

    def losses():
        for number, (batch, asked, answers) in enumerate(stream):
            solution = Solution(classifier, batch, calibrated_on=ASKED)
            if number >= steps * TASKS_A_STEP - kept:
                records.append(record(solution, asked, answers))
            yield classifier_loss(solution, asked, answers)

    descend(classifier, losses(), steps=steps, rate=rate)
    return records


@torch.no_grad()
def record(solution, asked, answers):
    evidence = solution.evidence()
    return evidence, evidence.pool if solution.pool.shape[-1] else solution.scored(asked), answers


def train_calibrator(calibrator, records, rng, *, steps):
    """The Brier score and a little log loss, on the nodes of labelled classes."""

    def losses():
        while True:
            evidence, scored, answers = records[rng.integers(len(records))]
            logits, truth = (
                calibrator(scored, calibrator.fit(evidence)).mT[answers >= 0],
                answers[answers >= 0],
            )
            brier = (logits.softmax(1) - one_hot(truth, logits.shape[1])).square().sum(1).mean()
            yield brier + 0.25 * cross_entropy(logits, truth)

    descend(calibrator, losses(), steps=steps, rate=0.006, tasks_a_step=6, clip=3.0)


def sightings(stream, count):
    """For `count` batches: the tasks' features, some nodes' features, which are in no class, and weights."""
    parts, pooled = [], (task for task in stream if task[0].pool.numel())
    for batch, asked, answers in islice(pooled, count):
        novelty, some = Novelty(batch, batch.pool), torch.arange(DETECTED) % answers.shape[1]
        other, weights = answers[:, some] == OTHER, (answers[:, some] != IGNORED) * 2 / len(answers)
        parts.append((novelty.task, novelty.nodes(asked[..., some]).mT, other.float(), weights))
    return [torch.cat(part) for part in zip(*parts, strict=True)]


def train_detector(detector, tasks, features, other, weights, *, steps):
    """Logistic losses: first of whether a task lacks a class, then of whether a node is in one."""
    incomplete = (other.mean(1, keepdim=True) > NOTICEABLE).float()
    weights = weights * torch.where(incomplete > 0, INCOMPLETE_WEIGHT, 1)

    def of_tasks():
        some = torch.randint(len(tasks), (1_024,))
        odds = detector.incomplete(tasks[some])
        return binary_cross_entropy_with_logits(odds, incomplete[some], weights[some].amax(1, keepdim=True))

    descend(detector.incomplete, iter(of_tasks, None), steps=steps, rate=0.01, tasks_a_step=1, decay=0.3)

    def of_nodes():
        some, nodes = torch.randint(len(tasks), (512, 1)), torch.randint(DETECTED, (512, 6))
        odds = detector(tasks[some[:, 0]], features[some, nodes])
        return binary_cross_entropy_with_logits(odds, other[some, nodes], weights[some, nodes])

    descend(detector.other, iter(of_nodes, None), steps=steps, rate=0.01, tasks_a_step=1)


def main(numbers):
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    every, easy, pretrained = list(examples(SUITE)), easy_examples(), Network()
    generated = [graph for graph in every if graph[0] == "generated"]
    train_classifier(pretrained.classifier, tasks(generated, np.random.default_rng(0)), **PRETRAINING)
    for number, (path, left_out) in enumerate(FOLDS.items()):
        if str(number) in numbers or not numbers:
            network = deepcopy(pretrained)
            graphs = [graph for graph in every if graph[0] not in left_out]
            stream, steps = tasks(graphs, np.random.default_rng(1)), TUNING_STEPS[number]
            records = train_classifier(
                network.classifier, stream, steps=steps, rate=TUNING_RATE, kept=RECORDED[number]
            )
            train_calibrator(network.calibrator, records, np.random.default_rng(0), steps=CALIBRATION_STEPS)
            stream = tasks(graphs + easy, np.random.default_rng(2), typical=TYPICAL)
            train_detector(network.detector, *sightings(stream, DETECTION_TASKS), steps=DETECTION_STEPS)
            save_file(network.state_dict(), path)


if __name__ == "__main__":
    main(sys.argv[1:])
