"""Table 1 of the VNT paper: every episodic method on the same episodes."""

from collections.abc import Iterator
from dataclasses import replace

from fewnode.evaluation import Cell, Episodes, Estimate
from fewnode.evaluation.statistics import estimate
from fewnode.methods.registry import method_class
from fewnode.studies.lab import Lab
from fewnode.studies.page import Beside, Part, Table

SHOTS = (1, 5)
# The two last stand in for the paper's CoraFull and ogbn-arxiv. A graph that is not listed gets 5 ways.
DATASETS: tuple[str, ...] = ("cora", "citeseer", "uai", "coauthor_cs")
WAYS = {"cora": 2, "citeseer": 2}
SOURCE_TASKS = {"vnt-gppe": 48}

PUBLISHED_COLUMNS = [
    (name, shots) for name in ("cora", "citeseer", "corafull", "ogbn-arxiv") for shots in SHOTS
]
PUBLISHED: dict[str, tuple[float | str, ...]] = {
    "maml": (53.13, 57.39, 52.39, 54.13, 22.63, 27.21, 27.36, 29.09),
    "protonet": (53.04, 57.92, 52.51, 55.69, 32.43, 51.54, 37.30, 53.31),
    "meta-gnn": (65.27, 72.51, 56.14, 67.34, 55.33, 70.50, 27.14, 31.52),
    "gpn": (62.61, 67.39, 53.10, 63.09, 52.75, 72.82, 37.81, 50.50),
    "amm-gnn": (65.23, 82.30, 54.53, 62.93, 58.77, 75.61, 33.92, 48.94),
    "g-meta": (67.03, 80.05, 55.15, 64.53, 60.44, 75.84, 31.48, 47.16),
    "tent": (53.05, 62.15, 62.75, 72.95, 55.44, 70.10, 48.26, 61.38),
    "mvgrl": (71.17, 89.91, 64.45, 80.25, 59.91, 76.76, "OOM", "OOM"),
    "graphcl": (73.50, 92.35, 73.51, 92.38, 64.20, 83.74, "OOM", "OOM"),
    "grace": (69.13, 88.68, 69.85, 85.93, 66.69, 84.06, "OOM", "OOM"),
    "bgrl": (60.14, 79.86, 54.32, 70.50, 43.83, 70.44, 36.76, 53.44),
    "merit": (67.67, 95.42, 64.53, 90.32, 73.38, 87.66, "OOM", "OOM"),
    "sugrl": (82.35, 92.22, 77.34, 86.32, 77.35, 83.96, 60.04, 77.52),
    "gppt": (70.32, 85.58, 68.93, 82.53, 62.35, 73.68, 40.36, 51.68),
    "graphprompt": (78.65, 89.38, 69.85, 85.26, 72.45, 81.29, 44.58, 75.62),
    "vnt": (84.50, 90.50, 70.60, 86.23, 68.50, 84.56, 50.40, 74.91),
    "vnt-gppe": (88.62, 95.65, 75.85, 93.46, 76.68, 88.75, 61.34, 79.93),
}
# Each row's method and settings. Only the paper's preset stands beside the paper's figures.
OURS: dict[str, tuple[str, dict[str, str]]] = {
    "vnt": ("vnt", {"preset": "paper"}),
    "vnt-gppe": ("vnt-gppe", {"preset": "paper"}),
    "vnt, default variant": ("vnt", {}),
    "vnt-gppe, default variant": ("vnt-gppe", {}),
    "auto": ("auto", {}),
}
ROWS: dict[str, tuple[str, dict[str, str]]] = {
    name: (name, {}) for name in (*PUBLISHED, "star") if name not in OURS
} | OURS
# These also run on every class set, which only a method that needs no base labels can.
ON_ALL_SETS = ("sugrl", "star", "graphcl", "vnt", "auto")

ALONE, JOINTLY = "Novel classes, each query alone", "Novel classes, queries jointly"
ALL_ALONE, ALL_JOINTLY = "All class sets, each query alone", "All class sets, queries jointly"


def table_1(lab: Lab) -> Iterator[Part]:
    datasets = lab.dataset_names(*lab.size(DATASETS, DATASETS[:1]))
    cells = {(method, name): measure(lab, method, name) for method in ROWS for name in datasets}
    yield (
        "Accuracy in percent on 500 episodes, with its 95% interval over five class splits or over all the "
        "class sets. The paper's class splits are not known, and the choice is worth several points. "
        "The meta-learners have every label of the base classes; vnt-gppe has those of 48 episodes. "
        "vnt and vnt-gppe have the paper's preset."
    )
    columns = [(name, shots) for name in datasets for shots in SHOTS]
    header = ["method", *(f"{name} {WAYS.get(name, 5)}-way {shots}-shot" for name, shots in columns)]
    for track in (ALONE, JOINTLY, ALL_ALONE, ALL_JOINTLY):
        rows = []
        for method in (method for method in ROWS if track in tracks(method, 2)):
            paper = (
                dict(zip(PUBLISHED_COLUMNS, PUBLISHED.get(method, ()), strict=False))
                if track == ALONE
                else {}
            )
            entries = (
                Beside(cells[method, name][track, shots], paper.get((name, shots))) for name, shots in columns
            )
            rows.append([method, *entries])
        yield Table(track, header, rows)
    yield from _best_rivals(cells, columns)


def tracks(row: str, ways: int) -> dict[str, Episodes]:
    method, settings = ROWS[row]
    novel = Episodes(ways=ways, splits=5, source_tasks=SOURCE_TASKS.get(method))
    found = {ALONE: novel} | ({ALL_ALONE: Episodes(ways=ways)} if method in ON_ALL_SETS else {})
    # The paper's preset has no use for candidates.
    if method_class(method).abilities.uses_candidates and not settings:
        joint_name = {ALONE: JOINTLY, ALL_ALONE: ALL_JOINTLY}
        found |= {joint_name[track]: replace(episodes, joint=True) for track, episodes in found.items()}
    return found


def measure(lab: Lab, row: str, dataset: str) -> dict[tuple[str, int], Cell]:
    """By track and shots, from one preparation if the method needs no base labels."""
    plans, (method, settings) = tracks(row, WAYS.get(dataset, 5)), ROWS[row]
    protocols = {(track, shots): replace(plans[track], shots=shots) for track in plans for shots in SHOTS}
    results = lab.benchmark(dataset, {row: lab.method(method, **settings)}, list(protocols.values()))
    return {key: results.cell(row, dataset, protocol) for key, protocol in protocols.items()}


def _best_rivals(
    cells: dict[tuple[str, str], dict[tuple[str, int], Cell]], columns: list[tuple[str, int]]
) -> Iterator[Part]:
    rows = []
    for name, shots in columns:
        column = {method: cells[method, name][ALONE, shots] for method in ROWS}
        ours = {method: column.pop(method) for method in OURS}
        if rivals := [cell for cell in column.values() if cell.done]:
            best = max(rivals, key=lambda cell: cell.accuracy.mean)
            rows.append([f"{name} {shots}-shot", best.name, *(_gain(cell, best) for cell in ours.values())])
    if rows:
        yield Table("Gain over the best baseline, paired", ["episodes", "best", *OURS], rows)


def _gain(cell: Cell, rival: Cell) -> Estimate | None:
    # Cell.minus would refuse vnt-gppe, whose episodes are the same but whose base labels are fewer.
    return estimate(cell.values() - rival.values(), cell.groups) if cell.done else None
