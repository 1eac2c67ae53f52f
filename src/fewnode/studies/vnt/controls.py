"""What the prompts and their evolution add, against frozen controls on the same draws."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fewnode.datasets import SUITE
from fewnode.evaluation import FewLabels
from fewnode.evaluation.statistics import estimate
from fewnode.methods.base import Method
from fewnode.studies.lab import Lab
from fewnode.studies.page import Beside, Part, Table
from fewnode.studies.vnt.common import PRESETS, STAND_INS, episodes_on, graphs, novel_episodes, run
from fewnode.studies.vnt.comparison import DATASETS, PUBLISHED, PUBLISHED_COLUMNS, SHOTS

PUBLISHED_PROMPT_GAINS = {("cora", 1): 9.0, ("cora", 5): 5.6}


def prompts(lab: Lab) -> Iterator[Part]:
    yield (
        "Accuracy in percent on 500 episodes over all class sets, with 95% intervals. The controls have no "
        "virtual nodes, but the same classifier and the same use of candidates. They have VNT's own encoder, "
        "an untrained one, which passes on a linear map of its inputs, and for the default variant one "
        "pretrained without prompts. "
        f"A gain is paired, and over the best control. {STAND_INS}"
    )
    for preset in PRESETS:
        methods, rows = _with_controls(lab, preset), []
        for name in graphs(lab, *DATASETS):
            plans = [episodes_on(name, shots, joint=joint) for joint in _tracks(preset) for shots in SHOTS]
            results = run(lab, name, methods, plans)
            for plan in plans:
                ours, *controls = (results.cell(method, name, plan) for method in methods)
                gain = ours.minus(max(controls, key=lambda cell: cell.accuracy.mean))
                paper = PUBLISHED_PROMPT_GAINS.get((name, plan.shots)) if preset == "paper" else None
                rows.append([name, plan.name, ours, *controls, Beside(gain, paper)])
        yield Table(f"Preset {preset}", ["graph", "episodes", *methods, "gain"], rows)


def evolution(lab: Lab) -> Iterator[Part]:
    yield (
        "Accuracy in percent on 500 episodes of novel classes, with 95% intervals over five class splits. "
        f"GPPE has the labels of 48 source tasks. {STAND_INS}"
    )
    for preset in PRESETS:
        methods, rows = {name: lab.method(name, preset=preset) for name in ("vnt", "vnt-gppe")}, []
        for name in graphs(lab, *DATASETS):
            plans = [novel_episodes(name, shots, joint=joint) for joint in _tracks(preset) for shots in SHOTS]
            results = run(lab, name, methods, plans)
            for plan in plans:
                plain, evolved = (results.cell(method, name, plan) for method in methods)
                paper = _published_evolution_gain(name, plan.shots) if preset == "paper" else None
                rows.append([name, plan.name, plain, evolved, Beside(evolved.minus(plain), paper)])
        yield Table(f"Preset {preset}", ["graph", "episodes", *methods, "gain"], rows)


def few_labels(lab: Lab) -> Iterator[Part]:
    yield (
        "Accuracy in percent on every other node from five labels a class, with 95% intervals over ten "
        "draws, which share one pretraining. The gain is paired, and over the control with the best mean."
    )
    methods, names = _with_controls(lab, "default"), graphs(lab, *SUITE)
    # Left out to save fifteen pretrainings: it is trained to give what the untrained encoder gives.
    del methods["never prompted"]
    # New graph objects share no earlier pretraining, so the cache gets vnt's true time, which others read.
    datasets = (replace(dataset, graph=replace(dataset.graph)) for dataset in map(lab.dataset, names))
    cells = [run(lab, dataset, methods, [FewLabels(5)]).cells for dataset in datasets]
    if not all(cell.done for row in cells for cell in row):
        yield Table(
            "Five labels a class",
            ["graph", *methods],
            [[n, *row] for n, row in zip(names, cells, strict=True)],
        )
        return
    by_draw = np.array([[cell.values() for cell in row] for row in cells]).mean(axis=0)
    best = 1 + by_draw[1:].mean(axis=1).argmax()
    rows: list[list[Any]] = [
        [name, *row, row[0].minus(row[best])] for name, row in zip(names, cells, strict=True)
    ]
    rows.append(["mean", *map(estimate, by_draw), estimate(by_draw[0] - by_draw[best])])
    yield Table("Five labels a class", ["graph", *methods, "gain"], rows)


def _with_controls(lab: Lab, preset: str) -> dict[str, Method]:
    methods = {
        "vnt": lab.method("vnt", preset=preset),
        "no prompt": lab.method("vnt", preset=preset, alpha=0),
    }
    if preset == "default":
        methods["never prompted"] = lab.method("vnt", alpha=0, pretext="positions")
    return methods | {"untrained": lab.method("vnt", preset=preset, alpha=0, pretrain_steps=0)}


def _tracks(preset: str) -> tuple[bool, ...]:
    """Whether the queries are judged jointly. The paper's recipe has no use for candidates."""
    return (False,) if preset == "paper" else (False, True)


def _published_evolution_gain(name: str, shots: int) -> float | None:
    if (name, shots) not in PUBLISHED_COLUMNS:
        return None
    column = PUBLISHED_COLUMNS.index((name, shots))
    return round(float(PUBLISHED["vnt-gppe"][column]) - float(PUBLISHED["vnt"][column]), 1)
