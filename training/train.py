"""Trains the weights of `auto`. Fold 0 is the one that ships. Usage: train.py [FOLD ...]."""

import sys

import numpy as np
import torch
from folds import FOLDS
from graphs import GENERATED, GENERATED_WEIGHT, KINDS, altered, block_model, documents
from safetensors.torch import save_file
from tasks import draw_task
from torch.nn.functional import cross_entropy

from fewnode.datasets import SUITE, load_dataset
from fewnode.features.encoder import Encoder
from fewnode.methods.auto.network import Network
from fewnode.methods.auto.views.build import build_views

STEPS, TASKS_A_STEP = 1_200, 3
CALIBRATION_TASKS, CALIBRATION_STEPS = 900, 500


def examples(names):
    """(source, weight, views, targets) for each training graph."""

    def example(source, weight, graph, targets):
        features = Encoder.fit_transform(graph)[1]
        return source, weight, build_views(graph, features, seed=100, device=torch.device("cpu")), targets

    for name in names:
        data, rng = load_dataset(name), np.random.default_rng(SUITE.index(name))
        yield from (example(name, weight, *altered(data, kind, rng)) for kind, weight in KINDS.items())
    rng = np.random.default_rng(100)
    for make in (block_model, documents):
        yield from (example("generated", GENERATED_WEIGHT, *make(rng)) for _ in range(GENERATED))


def tasks(graphs, rng):
    weights = np.array([weight for _, weight, _, _ in graphs])
    while True:
        yield draw_task(*graphs[rng.choice(len(graphs), p=weights / weights.sum())][2:], rng)


def descend(parameters, losses, steps, tasks_a_step, clip):
    """AdamW on gradients that are clipped task by task, so that no one hopeless task steers."""
    groups = [
        {"params": [part for part in parameters if part.dim() > 1], "weight_decay": 0.1},
        {"params": [part for part in parameters if part.dim() <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.01, steps, pct_start=0.1, cycle_momentum=False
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


def task_loss(network, batch, asked, answers):
    """Log loss, less a smooth accuracy that does not care how sure the scores are."""
    logits, _ = network.raw_logits(network.solve(batch), asked)
    sharp = (5 * logits / logits.var(1, correction=0).mean().add(1e-6).sqrt()).softmax(1)
    right = sharp.gather(1, answers.clamp(min=0)[:, None])[:, 0][answers >= 0]
    return cross_entropy(logits, answers, ignore_index=-1) - 1.5 * right.mean()


def train_stages(network, stream, steps=STEPS):
    parameters = [part for name, part in network.named_parameters() if not name.startswith("calibrate")]
    descend(parameters, (task_loss(network, *task) for task in stream), steps, TASKS_A_STEP, clip=2.0)


def train_calibrator(network, stream, rng, count=CALIBRATION_TASKS):
    solved = []
    with torch.no_grad():
        for _, (batch, asked, answers) in zip(range(count), stream, strict=False):
            solution = network.solve(batch)
            solved.append((*network.raw_logits(solution, asked), solution.summary, answers))

    def losses():
        while True:
            logits, nodes, summary, answers = solved[rng.integers(len(solved))]
            top = network.calibrate(logits, nodes, summary).softmax(1).amax(1).clamp(max=1 - 1e-6)
            right = (logits.argmax(1) == answers).float()
            yield torch.nn.functional.binary_cross_entropy(top[answers >= 0], right[answers >= 0])

    descend(list(network.calibrate.parameters()), losses(), CALIBRATION_STEPS, 12, clip=10.0)


def train(graphs):
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    network, rng = Network(), np.random.default_rng(0)
    train_stages(network, tasks(graphs, rng))
    train_calibrator(network, tasks(graphs, rng), rng)
    return network


if __name__ == "__main__":
    every = list(examples(SUITE))
    for number, (path, left_out) in enumerate(FOLDS.items()):
        if str(number) in sys.argv[1:] or not sys.argv[1:]:
            save_file(train([graph for graph in every if graph[0] not in left_out]).state_dict(), path)
