"""Table 2 of the GIL paper: the public splits, as published and at an equal label budget."""

from collections.abc import Iterator, Sequence
from typing import Any

from fewnode.evaluation import PublicSplit
from fewnode.evaluation.protocols import Validation
from fewnode.methods.base import Method
from fewnode.methods.baselines.supervised import Supervised
from fewnode.methods.registry import method_class
from fewnode.studies.lab import Lab
from fewnode.studies.page import Beside, Part, Table

Figures = Sequence[float | None]

DATASETS = ("cora", "citeseer", "pubmed", "nell")
# From GIL's text where it gives a figure, and otherwise from each method's paper as others quote it.
PUBLISHED: dict[str, Figures] = {
    "modularity": (),
    "label-propagation": (68.0, 45.3, 63.0, 26.5),
    "deepwalk": (67.2, 43.2, 65.3, 58.1),
    "planetoid": (75.7, 64.7, 77.2, 61.9),
    "gcn": (81.5, 70.3, 79.0, 66.0),
    "chebnet": (81.2, 69.8, 74.4),
    "gat": (83.0, 72.5, 79.0),
    "monet": (81.7, None, 78.8),
    "tagcn": (83.3, 71.4, 81.1),
    "agnn": (83.1, 71.7, 79.9),
    "dgcn": (83.5, 72.6, 80.0),
    "n-gcn": (83.0, 72.2, 79.5),
    "correct-and-smooth": (),
    "auto": (),
}
GIL_PUBLISHED = (86.2, 74.1, 83.1, 78.9)
# These get more seeds, as in gil-public-split, so that the two studies share their runs and agree.
HEADLINE, SEEDS, RIVAL_SEEDS = ("gcn", "auto", "gil"), 5, 3
# What the GCN paper changes for NELL. With their own weight decay, the networks underfit its 105 classes.
NELL_SETTINGS = {"dropout": 0.1, "weight_decay": 1e-5, "hidden": 64}
# These widths are of one head or copy among many, so they stay.
NELL_WIDTHS = {"gat": {"hidden": 8}, "n-gcn": {"hidden": 10}}


def table_2(lab: Lab) -> Iterator[Part]:
    datasets = lab.dataset_names(*DATASETS)
    validated = with_validation(lab, datasets)
    yield (
        f"Accuracy in percent on the public test nodes, with its 95% interval over {RIVAL_SEEDS} seeds, or "
        f"{SEEDS} for {', '.join(HEADLINE)}. In the first table gil trains on the 500 validation labels, "
        "as in its paper; the others at most stop on them. In the second, all train on them. The copy of "
        "NELL has no validation labels, and there the networks get the settings of the GCN paper."
    )

    def row(name: str, use: Validation, names: Sequence[str], figures: Figures = (), **settings: Any) -> list:
        paper = dict(zip(DATASETS, figures, strict=False))
        protocol = PublicSplit(use, lab.size(SEEDS if name in HEADLINE else RIVAL_SEEDS, 1))
        entries = []
        for dataset in names:
            method = method_on(lab, dataset, name, **settings)
            entries.append(Beside(lab.benchmark(dataset, method, protocol).cells[0], paper.get(dataset)))
        return entries

    def gil_rows(names: Sequence[str]) -> list[list]:
        return [
            ["gil, paper preset", *row("gil", "train", names, GIL_PUBLISHED, preset="paper")],
            ["gil, default variant", *row("gil", "train", names)],
        ]

    rows = [[name, *row(name, "stop", datasets, figures)] for name, figures in PUBLISHED.items()]
    yield Table("As published", ["method", *datasets], rows + gil_rows(datasets))
    if validated:
        rows = [[name, *row(name, "train", validated)] for name in PUBLISHED]
        yield Table("Equal label budget", ["method", *validated], rows + gil_rows(validated))


def with_validation(lab: Lab, names: Sequence[str]) -> list[str]:
    return [name for name in names if len(PublicSplit().draw(lab.dataset(name))[0].validation)]


def method_on(lab: Lab, dataset: str, name: str, **settings: Any) -> Method:
    if dataset == "nell" and issubclass(method_class(name), Supervised):
        settings |= NELL_SETTINGS | NELL_WIDTHS.get(name, {})
    return lab.method(name, **settings)
