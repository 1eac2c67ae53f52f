"""The VNT paper's Figures 4, 5 and 7: prompt transfer, source tasks, and α."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fewnode.datasets import Dataset
from fewnode.evaluation import Episodes, Estimate
from fewnode.evaluation.draws import Draw
from fewnode.methods.model import Fitted
from fewnode.methods.vnt import VNT, export_prompt, fit_with_prompt
from fewnode.studies.lab import Lab
from fewnode.studies.page import Figure, Part, Table, new_figure
from fewnode.studies.vnt.common import (
    PRESETS,
    STAND_INS,
    cached,
    episodes_on,
    fit_draws,
    graphs,
    novel_episodes,
    run,
)
from fewnode.studies.vnt.comparison import DATASETS

TRANSFERS = ("reused", "as a start")


def transfer(lab: Lab) -> Iterator[Part]:
    yield (
        "Ten source and ten target tasks of five shots. Each figure is a target's accuracy with a source's "
        f"prompt, in percent of its accuracy with a prompt of its own. {STAND_INS}"
    )
    name, rows = graphs(lab, "uai")[0], []
    plan = episodes_on(name, 5, episodes=lab.size(20, 4))
    figure, axes = new_figure(len(PRESETS), len(TRANSFERS))
    for preset, pair in zip(PRESETS, axes.reshape(len(PRESETS), -1), strict=True):
        found = cached(lab, _transfer, name, lab.method("vnt", preset=preset), plan)
        for number, (how, axis) in enumerate(zip(TRANSFERS, pair, strict=True)):
            axis.set(title=f"{preset}: {how}", xlabel="target task", ylabel="source task")
            if found is None:
                rows.append([preset, how, *[None] * 4])
                continue
            ratios = 100 * np.array(found[number])
            figure.colorbar(axis.imshow(ratios, cmap="RdBu", vmin=90, vmax=110))
            rows.append([preset, how, ratios.mean(), ratios.min(), ratios.max(), 100 * (ratios > 100).mean()])
    yield Figure(f"Prompt transfer on {name}", figure)
    yield Table(
        "Relative accuracy", ["preset", "prompt", "mean", "worst", "best", "% of pairs that gain"], rows
    )


def source_tasks(lab: Lab) -> Iterator[Part]:
    yield (
        "The gain of GPPE over VNT (M = 0) in points, on 250 one-shot episodes of novel classes, with paired "
        f"95% intervals over five class splits. {STAND_INS}"
    )
    counts, curves = lab.size((8, 24, 48), (2, 4)), {}
    for name in graphs(lab, "coauthor_cs", "uai"):
        for preset in PRESETS:
            gains = []
            for count in counts:
                methods = {
                    "vnt": lab.method("vnt", preset=preset),
                    "vnt-gppe": lab.method("vnt-gppe", preset=preset, source_tasks=count),
                }
                plan = novel_episodes(name, 1, episodes=250, source_tasks=count)
                plain, evolved = run(lab, name, methods, [plan]).cells
                gains.append(evolved.minus(plain))
            curves[f"{name}, {preset}"] = gains
    yield from _gain_curves("Source tasks", "M", counts, curves)


def alpha(lab: Lab) -> Iterator[Part]:
    yield (
        "The gain over the same encoder without virtual nodes (α = 0) in points, on 105 2-way 5-shot "
        f"episodes, with paired 95% intervals. {STAND_INS}"
    )
    values, curves = lab.size((0.2, 0.5, 1.0, 2.0, 4.0), (1.0, 2.0)), {}
    for name in graphs(lab, *DATASETS):
        for preset in PRESETS:
            methods = {str(value): lab.method("vnt", preset=preset, alpha=value) for value in (0, *values)}
            control, *cells = run(lab, name, methods, [Episodes(ways=2, shots=5, episodes=105)]).cells
            curves[f"{name}, {preset}"] = [cell.minus(control) for cell in cells]
    yield from _gain_curves("Virtual nodes for each label", "α", values, curves)


def _gain_curves(
    title: str, symbol: str, values: Sequence[Any], curves: Mapping[str, Sequence[Estimate]]
) -> Iterator[Part]:
    figure, axes = new_figure(1, len(PRESETS), sharey=True)
    for preset, axis in zip(PRESETS, axes, strict=True):
        for label in (label for label in curves if label.endswith(preset)):
            means, margins = 100 * np.transpose([(gain.mean, gain.margin) for gain in curves[label]])
            axis.errorbar(list(map(str, values)), means, margins, marker="o", capsize=3, label=label)
        axis.axhline(0, color="grey", linewidth=0.8)
        axis.set(xlabel=symbol, ylabel="gain (points)")
        axis.legend(frameon=False, fontsize="small")
    yield Figure(title, figure)
    header = ["graph, preset", *(f"{symbol} = {value}" for value in values)]
    yield Table("Gain", header, [[label, *gains] for label, gains in curves.items()])


def _transfer(dataset: Dataset, method: VNT, plan: Episodes) -> list[np.ndarray]:
    """For each of `TRANSFERS`, relative accuracy (sources, targets)."""
    prepared, draws = method.prepare(dataset.graph), plan.draw(dataset).draws
    fits, half = fit_draws(prepared, dataset, draws), len(draws) // 2
    targets = list(zip(fits[half:], draws[half:], strict=True))

    def accuracy(fitted: Fitted, draw: Draw) -> float:
        found = fitted.predict_rows(rows := draw.query_rows(dataset))
        return np.mean(np.array(found.classes)[found.targets] == dataset.targets[rows])

    def carried(prompt: np.ndarray, tune: bool) -> list[float]:
        return [
            accuracy(fit_with_prompt(prepared, own.task, prompt, tune=tune), draw) for own, draw in targets
        ]

    own = np.array([accuracy(*pair) for pair in targets])
    return [np.array([carried(export_prompt(f), tune) for f in fits[:half]]) / own for tune in (False, True)]
