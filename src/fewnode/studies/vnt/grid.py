"""The paper's preset over widths, depths and kinds of position: Figure 6, and the ablation in every cell."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewnode.datasets import Dataset
from fewnode.evaluation import Cell, Episodes, Protocol
from fewnode.evaluation.draws import Draws
from fewnode.studies.lab import Lab
from fewnode.studies.page import Part, Table
from fewnode.studies.vnt.common import episodes_on, graphs, novel_episodes, run

POSITIONS = ("none", "graph-bert", "diffusion")
# Width and depth.
SIZES = ((32, 2), (64, 2), (128, 2), (32, 3), (64, 3))
QUICK_SIZES = ((16, 3),)
VARIANTS: dict[str, dict[str, Any]] = {
    "untrained": {"alpha": 0, "pretrain_steps": 0},
    "frozen": {"alpha": 0},
    "prompts": {},
}


@dataclass(frozen=True)
class ValidationEpisodes(Episodes):
    """Episodes cut from the validation classes of each class split."""

    @property
    def name(self) -> str:
        return f"{self.ways}-way {self.shots}-shot, validation classes"

    def draw(self, dataset: Dataset) -> Draws:
        bases = {draw.group: draw.base for draw in super().draw(dataset).draws if draw.base}
        within = Episodes(self.ways, self.shots, self.queries, self.episodes // len(bases), seed=self.seed)
        draws = []
        for group, base in bases.items():
            targets = np.full_like(dataset.targets, -1)
            targets[base.validation] = dataset.targets[base.validation]
            draws += [
                replace(draw, group=group) for draw in within.draw(replace(dataset, targets=targets)).draws
            ]
        return self._draws(draws, pooled=True)


def scale(lab: Lab) -> Iterator[Part]:
    yield (
        "The search for the paper preset's size. Accuracy in percent on 300 one-shot episodes of the "
        "validation classes of five class splits, with 95% intervals. The frozen control has the same search."
    )
    name = graphs(lab, "cora")[0]
    plan = ValidationEpisodes(episodes_on(name, 1).ways, episodes=300, splits=5)
    rows = [
        [width, depth, *_cells(lab, name, plan, ("frozen", "prompts"), width=width, depth=depth)]
        for width, depth in lab.size(SIZES, QUICK_SIZES)
    ]
    yield Table(f"Width and depth on {name}", ["width", "depth", "frozen", "prompts"], rows)


def ablation(lab: Lab) -> Iterator[Part]:
    yield (
        "The paper's preset. Accuracy in percent on 500 one-shot episodes, each query alone, with 95% "
        "intervals; gains are paired. Prompts meet all class sets, and GPPE the novel classes of five splits."
    )
    name, rows = graphs(lab, "cora")[0], []
    for position in POSITIONS:
        for width, depth in lab.size(SIZES, QUICK_SIZES):
            cells = _cells(
                lab, name, episodes_on(name, 1), VARIANTS, position=position, width=width, depth=depth
            )
            rows.append([position, width, depth, *cells, cells[2].minus(cells[1])])
    yield Table(f"Prompts on {name}", ["position", "width", "depth", *VARIANTS, "gain over frozen"], rows)
    rows = []
    for position in lab.size(POSITIONS, POSITIONS[:1]):
        plan = novel_episodes(name, 1)
        frozen, prompts = _cells(lab, name, plan, ("frozen", "prompts"), position=position)
        (evolved,) = run(
            lab, name, {"gppe": lab.method("vnt-gppe", preset="paper", position=position)}, [plan]
        ).cells
        rows.append([position, frozen, prompts, evolved, evolved.minus(prompts), evolved.minus(frozen)])
    yield Table(
        f"GPPE on {name}", ["position", "frozen", "prompts", "GPPE", "gain over prompts", "over frozen"], rows
    )


def _cells(lab: Lab, name: str, plan: Protocol, variants: Iterable[str], **settings: Any) -> Sequence[Cell]:
    methods = {each: lab.method("vnt", preset="paper", **settings, **VARIANTS[each]) for each in variants}
    return run(lab, name, methods, [plan]).cells
