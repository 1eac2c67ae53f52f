"""Trains the weights of `auto`. Fold 0 is the one that ships. Usage: train.py [FOLD ...]."""

import sys
from copy import deepcopy
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch
from folds import FOLDS
from generators import accounts, block_model, documents, islands, profiles, regions
from pieces import KINDS, altered
from safetensors.torch import save_file
from strangers import with_strangers
from tasks import ASKED, IGNORED, OTHER, draw_task, members_of
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, one_hot
from typed_graphs import shared_neighbours

from fewnode.datasets import SUITE, load_dataset
from fewnode.features.encoder import Encoder
from fewnode.methods.auto.network import Network, Solution
from fewnode.methods.auto.stages.evidence import Scored
from fewnode.methods.auto.views.build import build_views

# How many graphs each generator makes, and how often each is drawn, beside the weights of `pieces.KINDS`.
GENERATED = {
    documents: 120,
    profiles: 50,
    accounts: 80,
    block_model: 50,
    shared_neighbours: 24,
    regions: 14,
    islands: 24,
}
GENERATED_WEIGHT = 0.4
# Tasks in a batch, all on one graph, and batches in a step.
BATCH_SIZE, BATCHES_A_STEP = 3, 2
# All folds start from one classifier that has met only generated graphs.
PRETRAINING, TUNING = {"steps": 2_200, "rate": 0.006}, {"steps": 3_300, "rate": 0.004}
# The calibrator also meets graphs with strangers: so many of each generator's, and these pieces.
WITH_STRANGERS = {documents: 30, profiles: 12, block_model: 8, islands: 12}
PIECES_WITH_STRANGERS = [("plain", 1.0), ("skewed", 1.0), ("embedded", 0.4)]
RECORDS, RECORDS_WITH_STRANGERS, CALIBRATION_STEPS = 4_000, 400, 3_400
# A task counts as incomplete from this share of nodes in classes without labels.
NOTICEABLE = 0.05
# Such tasks are drawn more often than users are thought to bring them, and so weigh less.
INCOMPLETE_WEIGHT = 0.7


def labelled_graphs(names, generated, pieces, first_seed=0):
    for number, (make, copies) in enumerate(generated.items(), first_seed):
        for seed in range(copies):
            yield "generated", GENERATED_WEIGHT, *make(np.random.default_rng([number, seed]))
    for name in names:
        data, rng = load_dataset(name), np.random.default_rng(first_seed + SUITE.index(name))
        yield from ((name, weight, *altered(data, kind, rng)) for kind, weight in pieces)


def prepared(graphs):
    """(source, weight, views, targets) for each (source, weight, graph, targets) that has two classes."""
    for source, weight, graph, targets in graphs:
        if len(members_of(targets)) > 1:
            features = Encoder.fit_transform(graph)[1]
            yield source, weight, build_views(graph, features, seed=100, device=torch.device("cpu")), targets


def examples(names):
    return prepared(labelled_graphs(names, GENERATED, KINDS))


def examples_with_strangers(names):
    graphs, rng = labelled_graphs(names, WITH_STRANGERS, PIECES_WITH_STRANGERS, 100), np.random.default_rng(0)
    return prepared((source, weight, *with_strangers(*rest, rng)) for source, weight, *rest in graphs)


def tasks(graphs, rng):
    weights = np.array([weight for _, weight, _, _ in graphs])
    while True:
        yield draw_task(*graphs[rng.choice(len(graphs), p=weights / weights.sum())][2:], rng, BATCH_SIZE)


def descend(module, losses, *, steps, rate, batches_a_step=BATCHES_A_STEP, clip=2.0, decay=0.1):
    """AdamW on gradients that are clipped batch by batch, so that no one hopeless task steers."""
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
        for _ in range(batches_a_step):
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


def classifier_loss(classifier, batch, asked, answers):
    """Log loss, less a smooth accuracy that does not care how sure the scores are.

    Stage 2's logits get a little of the log loss too, since no gradient reaches them through the messages.
    So do stage 1's, whose left-out chances the later stages read.
    """
    solution = Solution(classifier, batch)
    logits, members = solution.logits(asked)
    first = solution.trained.first[..., :ASKED] if batch.pool.numel() else members[:, 0]
    answers = answers.clamp(min=IGNORED)
    sharp = (5 * logits / logits.var(1, correction=0).mean().add(1e-6).sqrt()).softmax(1)
    right = sharp.gather(1, answers.clamp(min=0)[:, None])[:, 0][answers >= 0]
    losses = (
        cross_entropy(scores, answers, ignore_index=IGNORED) for scores in (logits, members[:, 0], first)
    )
    return (
        sum(weight * loss for weight, loss in zip((0.7, 0.2, 0.1), losses, strict=True)) - 1.5 * right.mean()
    )


def train_classifier(classifier, stream, *, steps, rate):
    descend(classifier, (classifier_loss(classifier, *task) for task in stream), steps=steps, rate=rate)


@torch.no_grad()
def record(classifier, batch, asked, answers):
    """What stage 4 reads of a batch, and the answers. Of the pool it keeps only the nodes asked about."""
    solution = Solution(classifier, batch)
    evidence = solution.evidence()
    if not batch.pool.numel():
        return evidence, solution.scored(asked), answers
    pool = evidence.pool
    parts = pool.logits[..., :ASKED], pool.features[:, :ASKED], pool.memberships[..., :ASKED]
    scored = Scored(*(part.clone() for part in parts))
    return replace(evidence, pool=scored), scored, answers


def calibrator_loss(calibrator, evidence, scored, answers):
    """Among the labelled classes: the Brier score, some log loss, and the error of the expected accuracy.

    Beside them, logistic losses of whether a node is in another class, and of whether a task has one.
    """
    calibration, known = calibrator.fit(evidence), answers >= 0
    logits, other = calibrator(scored, calibration)
    confidence, guesses = logits.softmax(1).max(1)
    excess = ((confidence - (guesses == answers).float()) * known).sum(1) / known.sum(1).clamp(min=1)
    logits, truth = logits.mT[known], answers[known]
    brier = (logits.softmax(1) - one_hot(truth, logits.shape[1])).square().sum(1).mean()
    loss = brier + 0.3 * (cross_entropy(logits, truth) + excess.abs().mean())
    if not evidence.pool.logits.shape[2]:
        return loss
    strange = (answers == OTHER).float()
    incomplete = (strange.mean(1, keepdim=True) > NOTICEABLE).float()
    of_nodes = binary_cross_entropy(other[answers != IGNORED], strange[answers != IGNORED])
    of_tasks = binary_cross_entropy_with_logits(calibration.incomplete, incomplete)
    return loss + (INCOMPLETE_WEIGHT if incomplete.any() else 1) * (of_nodes + 0.15 * of_tasks)


def train_calibrator(calibrator, records, rng, *, steps):
    drawn = iter(lambda: records[rng.integers(len(records))], None)
    losses = (calibrator_loss(calibrator, *each) for each in drawn)
    descend(calibrator, losses, steps=steps, rate=0.005, batches_a_step=6, clip=3.0)


def train_fold(network, graphs, strange):
    train_classifier(network.classifier, tasks(graphs, np.random.default_rng(1)), **TUNING)
    stream = chain(
        islice(tasks(graphs, np.random.default_rng(2)), RECORDS),
        islice(tasks(strange, np.random.default_rng(3)), RECORDS_WITH_STRANGERS),
    )
    records = [record(network.classifier, *task) for task in stream]
    train_calibrator(network.calibrator, records, np.random.default_rng(0), steps=CALIBRATION_STEPS)


def main(numbers):
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    usual, strange, pretrained = list(examples(SUITE)), list(examples_with_strangers(SUITE)), Network()
    generated = [graph for graph in usual if graph[0] == "generated"]
    train_classifier(pretrained.classifier, tasks(generated, np.random.default_rng(0)), **PRETRAINING)
    for number, (path, left_out) in enumerate(FOLDS.items()):
        if str(number) in numbers or not numbers:
            network = deepcopy(pretrained)
            allowed = ([graph for graph in each if graph[0] not in left_out] for each in (usual, strange))
            train_fold(network, *allowed)
            save_file(network.state_dict(), path)


if __name__ == "__main__":
    main(sys.argv[1:])
