"""The VNT paper's ablation (Table 2) and its prompt starts and ensemble (Table 6)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from fewnode.datasets import Dataset
from fewnode.evaluation import Episodes, Estimate
from fewnode.evaluation.statistics import estimate
from fewnode.methods.vnt import VNT
from fewnode.studies.lab import Lab
from fewnode.studies.page import Beside, Part, Table
from fewnode.studies.vnt.common import cached, episodes_on, fit_draws, graphs, novel_episodes, run
from fewnode.studies.vnt.comparison import SHOTS

GRAPHS = ("cora", "coauthor_cs")
STAND_IN = "coauthor_cs stands in for ogbn-arxiv, so it has no published figure."

# Given base labels, and no source tasks, the GCN is pretrained on them.
GCN = {"encoder": "gcn", "alpha": 0, "source_tasks": 0}
# A row's method, its settings, and the paper's accuracy on Cora at one and five shots.
ABLATION: dict[str, tuple[str, dict[str, Any], tuple[float, ...]]] = {
    "GCN, fine-tuned": ("vnt-gppe", {**GCN, "frozen": False}, (52.12, 57.93)),
    "GCN, frozen": ("vnt-gppe", GCN, (68.43, 78.20)),
    "GT, untrained": ("vnt", {"alpha": 0, "pretrain_steps": 0}, ()),
    "GT, fine-tuned": ("vnt", {"frozen": False, "alpha": 0}, (67.50, 79.42)),
    "GT, frozen": ("vnt", {"alpha": 0}, (75.50, 84.94)),
    "GT, fine-tuned, prompts": ("vnt", {"frozen": False}, (77.85, 85.43)),
    "GT, frozen, prompts": ("vnt", {}, (84.50, 90.50)),
    "GT, frozen, prompts, GPPE": ("vnt-gppe", {}, (88.62, 95.65)),
}
STARTS = {
    "Random start": ({}, (84.50, 90.50)),
    "Prototype start": ({"start": "prototype"}, (85.25, 91.30)),
}
ENSEMBLE = {
    "Ensemble: average member": (85.50, 89.64),
    "Ensemble: best member, with hindsight": (86.24, 92.38),
    "Ensemble: majority vote": (87.63, 92.52),
}


def table_2(lab: Lab) -> Iterator[Part]:
    yield (
        "The paper's recipe. Accuracy in percent on 100 episodes of novel classes, with 95% intervals over "
        "five class splits. The GCN is pretrained on every base label, and GPPE has those of 48 tasks. "
        f"The untrained transformer is our control. {STAND_IN}"
    )
    columns = [(name, shots) for name in graphs(lab, *GRAPHS) for shots in SHOTS]
    rows = []
    for title, (kind, settings, published) in ABLATION.items():
        method, row = {title: lab.method(kind, preset="paper", **settings)}, []
        every_label = {"source_tasks": None} if settings.get("encoder") == "gcn" else {}
        for name, shots in columns:
            cell = run(lab, name, method, [novel_episodes(name, shots, episodes=100, **every_label)]).cells[0]
            row.append(_beside(cell, published, name, shots))
        rows.append([title, *row])
    yield Table("Ablation", _header(columns), rows)


def table_6(lab: Lab) -> Iterator[Part]:
    yield (
        "The paper's recipe. Accuracy in percent on 210 episodes over all class sets, with 95% intervals. "
        f"The best member is picked on each episode's queries, so no user could have it. {STAND_IN}"
    )
    columns = [(name, shots) for name in graphs(lab, *GRAPHS) for shots in SHOTS]
    starts = {title: lab.method("vnt", preset="paper", **settings) for title, (settings, _) in STARTS.items()}
    ensemble = lab.method("vnt", preset="paper", start="prototype", ensemble=5)
    published = [figures for _, figures in STARTS.values()] + list(ENSEMBLE.values())
    table = []
    for name, shots in columns:
        plan = episodes_on(name, shots, episodes=210)
        found = cached(lab, _ensemble_accuracy, name, ensemble, lab.protocol(plan))
        voted = [Estimate(*pair) for pair in found] if found else [None] * len(ENSEMBLE)
        entries = [*run(lab, name, starts, [plan]).cells, *voted]
        table.append([_beside(*pair, name, shots) for pair in zip(entries, published, strict=True)])
    yield Table("Start and ensemble", _header(columns), list(zip([*STARTS, *ENSEMBLE], *table, strict=True)))


def _ensemble_accuracy(dataset: Dataset, method: VNT, plan: Episodes) -> list[tuple[float, float]]:
    """The mean and the margin of each row of `ENSEMBLE`."""
    prepared, draws, scores = method.prepare(dataset.graph), plan.draw(dataset).draws, []
    for fitted, draw in zip(fit_draws(prepared, dataset, draws), draws, strict=True):
        rows, classes = draw.query_rows(dataset), np.array(fitted.task.labels.classes)
        members = method.member_scores(fitted.fit, torch.tensor(rows, device=prepared.inputs.device))
        each = (classes[members.argmax(-1).cpu().numpy()] == dataset.targets[rows]).mean(axis=1)
        voted = (classes[fitted.predict_rows(rows).targets] == dataset.targets[rows]).mean()
        scores.append((each.mean(), each.max(), voted))
    groups = np.array([draw.group for draw in draws])
    return [(found.mean, found.margin) for found in (estimate(row, groups) for row in np.transpose(scores))]


def _beside(ours: Any, on_cora: tuple[float, ...], name: str, shots: int) -> Beside:
    return Beside(ours, on_cora[SHOTS.index(shots)] if on_cora and name == "cora" else None)


def _header(columns: list[tuple[str, int]]) -> list[str]:
    return [
        "variant",
        *(f"{name} {episodes_on(name, shots).ways}-way {shots}-shot" for name, shots in columns),
    ]
