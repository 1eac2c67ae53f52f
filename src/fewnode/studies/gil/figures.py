"""The GIL paper's figures: accuracy by distance and by label rate, and validation error by iteration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fewnode.datasets import Dataset
from fewnode.evaluation import PublicSplit
from fewnode.evaluation.draws import Draw
from fewnode.methods.base import Method
from fewnode.methods.contract import seeded
from fewnode.methods.gil import GIL
from fewnode.methods.gil.inference import Fit
from fewnode.methods.gil.network import Network
from fewnode.methods.gil.training import Trainer
from fewnode.ops.reachability import NO_PATH, nearest_source
from fewnode.studies.lab import Lab
from fewnode.studies.page import Figure, Part, Table, new_figure

SEEDS = 3
FURTHEST = 5


def by_steps(lab: Lab) -> Iterator[Part]:
    methods = {
        "gil, paper preset": (lab.method("gil", preset="paper"), "train"),
        "gil": (lab.method("gil"), "train"),
        "gcn, both label sets": (lab.method("gcn"), "train"),
        "gcn, training labels": (lab.method("gcn"), "stop"),
    }
    yield (
        "Accuracy in percent on the public test nodes, by their steps from the nearest training label; "
        f"the mean of {SEEDS} seeds."
    )
    for name in lab.dataset_names("cora"):
        dataset = lab.dataset(name)
        groups = _by_distance(dataset, PublicSplit().draw(dataset)[0])
        lines = {}
        for title, (method, use) in methods.items():
            protocol = PublicSplit(use, lab.size(SEEDS, 1))  # type: ignore[arg-type]
            right = lab.cached("gil-steps", _right_answers, dataset, method, protocol)
            lines[title] = [
                np.nan if right is None else 100 * np.array(right)[:, group].mean()
                for group in groups.values()
            ]
        rows = zip(groups, (int(group.sum()) for group in groups.values()), *lines.values(), strict=True)
        yield Table(f"Accuracy by steps on {name}", ["steps", "test nodes", *lines], list(rows))
        yield _chart(
            f"By steps on {name}", "steps from the nearest label", "accuracy (%)", list(groups), lines
        )


def label_rates(lab: Lab) -> Iterator[Part]:
    yield (
        f"Accuracy in percent, with its 95% interval over {SEEDS} random splits. "
        "Each has as many validation and test nodes as the public split."
    )
    shots = lab.size((20, 40, 80, 160, 320), (2, 4))
    for name in lab.dataset_names("pubmed"):
        dataset, rows = lab.dataset(name), []
        for count in shots:
            both, stop = (
                PublicSplit(use, lab.size(SEEDS, 1), random=True, shots=count) for use in ("train", "stop")
            )
            runs = (("gil", both), ("gcn", both), ("gcn", stop))
            cells = [lab.benchmark(dataset, method, use, prepare_once=True).cells[0] for method, use in runs]
            rate = f"{count * dataset.n_classes / dataset.graph.n_nodes:.1%}"
            rows.append([count, rate, *(cell.accuracy for cell in cells)])
        header = ["labels a class", "label rate", "gil", "gcn, both label sets", "gcn, training labels"]
        yield Table(f"Label rates on {name}", header, rows)
        columns: dict[str, Any] = dict(zip(header, zip(*rows, strict=True), strict=True))
        lines = {title: [100 * entry.mean for entry in columns[title]] for title in header[2:]}
        yield _chart(f"By label rate on {name}", "label rate", "accuracy (%)", columns["label rate"], lines)


def by_iteration(lab: Lab) -> Iterator[Part]:
    method = lab.method("gil", preset="paper")
    assert isinstance(method, GIL)
    every = lab.size(100, 3)
    yield (
        "Error in percent during the paper preset's meta-optimisation, in one run on the public split. "
        "The model is trained on the validation nodes, so only the test error shows what it has learned."
    )
    for name in lab.dataset_names("cora"):
        steps = list(range(0, method.meta_steps + 1, every))
        errors = lab.cached("gil-iterations", _errors, lab.dataset(name), method, every)
        lines = errors or dict.fromkeys(("validation", "test"), [np.nan] * len(steps))
        rows = list(zip(steps, *lines.values(), strict=True))
        yield Table(f"Error by iteration on {name}", ["iteration", *lines], rows)
        yield _chart(f"By iteration on {name}", "meta-iteration", "error (%)", steps, lines)


def _by_distance(dataset: Dataset, draw: Draw) -> dict[str, np.ndarray]:
    """For each distance from the labels that occurs, which of the queries lie at it."""
    steps = nearest_source(dataset.graph.undirected, draw.support)[1][draw.query_rows(dataset)]
    groups = {str(count): steps == count for count in range(1, FURTHEST)}
    groups |= {f"{FURTHEST}+": steps >= FURTHEST, "no path": steps == NO_PATH}
    return {title: group for title, group in groups.items() if group.any()}


def _right_answers(dataset: Dataset, method: Method, protocol: PublicSplit) -> list[np.ndarray]:
    """For each draw, whether each query was answered rightly."""
    answers = []
    for draw in protocol.draw(dataset).draws:
        prepared = replace(method, seed=method.seed + draw.seed).prepare(dataset.graph)
        (fitted,) = prepared.fit_many([draw.task(dataset, method.abilities)])
        prediction = fitted.predict_rows(draw.query_rows(dataset))
        answers.append(
            np.array([*prediction.classes, -1])[prediction.targets] == dataset.targets[prediction.rows]
        )
    return answers


def _errors(dataset: Dataset, method: GIL, every: int) -> dict[str, list[float]]:
    draw, network = PublicSplit().draw(dataset)[0], Network(method)
    task, encoding = draw.task(dataset, method.abilities), method.prepare(dataset.graph).encoding
    scored = {"validation": draw.validation, "test": draw.query_rows(dataset)}
    errors: dict[str, list[float]] = {title: [] for title in scored}
    with seeded(method.seed):
        trainer = Trainer.of(network, encoding, task, method.seed)
        trainer.pretrain()
        for step in chain([0], trainer.meta_train()):
            if step % every == 0:
                best = Fit.of(network, encoding, trainer.known, trainer.weights).probabilities.argmax(dim=1)
                wrong = np.array(task.labels.classes)[best.cpu().numpy()] != dataset.targets
                for title, rows in scored.items():
                    errors[title].append(100 * wrong[rows].mean())
    return errors


def _chart(
    title: str, across: str, up: str, places: Sequence, lines: Mapping[str, Sequence[float]]
) -> Figure:
    figure, (axis,) = new_figure()
    for (label, values), marker in zip(lines.items(), "os^D", strict=False):
        axis.plot(places, values, marker=marker, markersize=4, label=label)
    axis.set(xlabel=across, ylabel=up)
    axis.legend(frameon=False)
    return Figure(title, figure)
