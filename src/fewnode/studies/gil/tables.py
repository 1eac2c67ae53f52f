"""The GIL paper's tables: its headline figures, Table 3 and the module analysis."""

from collections.abc import Iterator
from typing import Any

from fewnode.evaluation import Cell, PublicSplit
from fewnode.methods.base import Method
from fewnode.studies.gil.comparison import SEEDS, method_on, with_validation
from fewnode.studies.lab import Lab
from fewnode.studies.page import Beside, Part, Table

PUBLISHED = {"cora": 86.2, "citeseer": 74.1, "pubmed": 83.1, "nell": 78.9}
PUBLISHED_GCN = {"cora": 81.5, "citeseer": 70.3, "pubmed": 79.0, "nell": 66.0}
VARIANT_SEEDS = 3


def public_split(lab: Lab) -> Iterator[Part]:
    names = lab.dataset_names(*PUBLISHED)
    validated = with_validation(lab, names)
    both, stop, alone = (PublicSplit(use, lab.size(SEEDS, 1)) for use in ("train", "stop", "none"))

    def row(title: str, kind: str, protocol: PublicSplit, paper: dict | None = None, **settings: Any) -> list:
        entries: list = [title]
        for name in validated if protocol is both else names:
            method = method_on(lab, name, kind, **settings)
            entries.append(Beside(_cell(lab, name, method, protocol), (paper or {}).get(name)))
        return entries

    yield f"Test accuracy in percent, with its 95% interval over {SEEDS} seeds."
    rows = [
        row("gil, default variant", "gil", both),
        row("gil, paper preset", "gil", both, PUBLISHED, preset="paper"),
        row("gcn", "gcn", both),
        row("auto", "auto", both),
    ]
    yield Table("Trained on the training and validation labels", ["method", *validated], rows)
    rows = [
        row("gil, default variant", "gil", alone),
        row("gil, paper preset", "gil", alone, preset="paper"),
        row("gil, paper preset, pretraining only", "gil", alone, preset="paper", meta_steps=0),
        row("gcn, stopped on validation labels", "gcn", stop, PUBLISHED_GCN),
        row("auto", "auto", alone),
    ]
    yield Table("Trained on the training labels alone", ["method", *names], rows)
    if missing := [name for name in names if name not in validated]:
        yield f"No validation labels come with {', '.join(missing)}; the published figures used 500."


def table_3(lab: Lab) -> Iterator[Part]:
    both, stop, alone = (PublicSplit(use, lab.size(SEEDS, 1)) for use in ("train", "stop", "none"))
    gcn, paper = lab.method("gcn"), lab.method("gil", preset="paper")
    # The paper's text gives most of its figures as differences from 81.5 and 86.2.
    regimes = [
        ("GCN, training labels", gcn, stop, 81.5),
        ("GCN, training and validation labels", gcn, both, 85.1),
        ("GIL, training labels", lab.method("gil", preset="paper", meta_steps=0), alone, 83.4),
        ("GIL, meta-trained to the validation labels", paper, both, 86.2),
    ]
    networks = [
        ("1 layer, mean pooling", {"layers": 1}, 84.5),
        ("2 layers, mean pooling", {"layers": 2}, 86.2),
        ("3 layers, mean pooling", {"layers": 3}, None),
        ("2 layers, max pooling", {"layers": 2, "pooling": "max"}, 85.2),
    ]
    yield (
        f"Test accuracy in percent on the public split, with its 95% interval over {SEEDS} seeds, or "
        f"{VARIANT_SEEDS} for layers and pooling."
    )
    for name in lab.dataset_names("cora"):
        rows = [
            [title, _beside(_cell(lab, name, method, protocol), name, published)]
            for title, method, protocol, published in regimes
        ]
        yield Table(f"Meta-optimisation on {name}", ["method (GIL: paper preset)", "accuracy"], rows)
        yield _variants(lab, name, "Layers and pooling", networks)


def modules(lab: Lab) -> Iterator[Part]:
    variants = [
        ("none", {"representation": False, "relation": False}, None),
        ("f_e", {"relation": False}, 81.5),
        ("f_e + f_r", {"reachability": False}, 85.0),
        ("f_e + f_r + f_P", {}, 86.2),
    ]
    yield (
        f"Test accuracy in percent on the public split, with its 95% interval over {VARIANT_SEEDS} seeds. "
        "Every variant is meta-trained on the validation labels. The published figure for f_e alone is "
        "GCN's, which had only the training labels."
    )
    for name in lab.dataset_names("cora"):
        yield _variants(lab, name, "Modules", variants)


def _variants(lab: Lab, name: str, title: str, variants: list[tuple[str, Any, float | None]]) -> Table:
    protocol, rows = PublicSplit("train", lab.size(VARIANT_SEEDS, 1)), []
    for variant, settings, published in variants:
        paper, default = (
            _cell(lab, name, lab.method("gil", preset=preset, **settings), protocol)
            for preset in ("paper", "default")
        )
        rows.append([variant, _beside(paper, name, published), default])
    return Table(f"{title} on {name}", ["variant", "paper preset", "default variant"], rows)


def _cell(lab: Lab, name: str, method: Method, protocol: PublicSplit) -> Cell:
    return lab.benchmark(name, method, protocol).cells[0]


def _beside(cell: Cell, name: str, on_cora: float | None) -> Beside:
    return Beside(cell, on_cora if name == "cora" else None)
