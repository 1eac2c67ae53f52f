"""Which method suits a user's own labels: cross-validation, and a verdict that admits when it cannot tell."""

import os
from collections.abc import Hashable
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
from scipy.stats import binomtest

from fewnode.core.errors import InputError, some
from fewnode.core.labels import LabelMapping, class_number
from fewnode.core.printing import table_text
from fewnode.datasets import Dataset
from fewnode.evaluation.draws import Draw, Draws
from fewnode.evaluation.measures import (
    TITLES,
    Measure,
    Ranking,
    Share,
    brier_score,
    check_top,
    ranking_measures,
    telling_classes,
)
from fewnode.evaluation.protocols import Protocol
from fewnode.evaluation.records import save_records
from fewnode.evaluation.results import Cell, Results, number_text
from fewnode.evaluation.runner import Methods, benchmark, named_methods
from fewnode.evaluation.statistics import macro_f1
from fewnode.labels.merge import as_table
from fewnode.tables.graph import Graph

LEVEL = 0.05
# Methods whose accuracies are known to lie closer than this are as good as each other.
TIE = 0.03
# Ten bins of a few labels each would measure nothing but noise.
ENOUGH_FOR_CALIBRATION = 200


@dataclass(frozen=True)
class CrossValidation(Protocol):
    """Each label is held out once, in one of at most `folds` folds, which share each class evenly.

    There are no more folds than a typical class has labels: otherwise the classes held out would be just
    those short of labels in that fold, which counts against any method that learns the class shares.
    A class's only label is never held out, since no method could then name that class.
    As in `classify`, a method is not told that the labels cover every class of the graph.
    """

    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        self._require(folds=2, seed=0)

    @property
    def name(self) -> str:
        return "cross-validation"

    def draw(self, dataset: Dataset) -> Draws:
        if dataset.n_classes < 2 or max(map(len, dataset.members)) < 2:
            raise InputError(
                "The labels are too few to compare methods: that takes two classes, and two labels in at "
                "least one of them. Label more nodes; `fewnode suggest` picks them."
            )
        rng = np.random.default_rng(self.seed)
        by_id = [dataset.labels(rows).rows for rows in dataset.members if len(rows) > 1]
        held = np.concatenate([rng.permutation(rows) for rows in by_id])
        labelled = np.flatnonzero(dataset.targets >= 0)
        count = min(self.folds, int(np.median([len(rows) for rows in by_id])))
        folds = (held[fold::count] for fold in range(count))
        draws = (
            Draw(np.setdiff1d(labelled, rows), rows, group=fold, complete=False)
            for fold, rows in enumerate(folds)
        )
        lone = [
            name for name, rows in zip(dataset.class_names, dataset.members, strict=True) if len(rows) < 2
        ]
        notes = [f"Classes with one label could not be tested: {some(lone)}."] if lone else []
        return self._draws(draws, notes, pooled=True)


def evaluate(
    graph: Graph,
    labels: LabelMapping,
    methods: Methods = ("auto", "vnt", "gil"),
    *,
    folds: int = 5,
    seed: int = 0,
    positive: Hashable | None = None,
    top: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    ray_address: str | None = None,
) -> "Comparison":
    """Cross-validate `methods` on your own labels. List first the one that you would use by default.

    `positive` and `top` are as in `score`.
    """
    table = as_table(labels, keep_spelling=True)
    if table.multi_label:
        raise InputError(
            "Methods are compared on one class a node. For several, keep some labels out of "
            "`fewnode classify`, and give them to `fewnode score`."
        )
    dataset = Dataset.from_labels(graph.named_like(table), table, "your graph")
    sought = None if positive is None else class_number(dataset.class_names, positive)
    check_top(top)
    named = named_methods(methods)
    if meta := [name for name, method in named.items() if method.abilities.uses_base_labels]:
        raise InputError(f"{some(meta)} must first learn from labels of other classes. Leave that out here.")
    results = benchmark(dataset, named, CrossValidation(folds, seed), cache=cache, ray_address=ray_address)
    return Comparison(results, sought, top)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The unit of evidence is a held-out label, so that more folds cannot pass for more labels."""

    results: Results
    positive: int | None = None
    top: int | None = None

    @cached_property
    def measures(self) -> dict[str, dict[str, Measure]]:
        """For each method that ran, its accuracy, ranking and Brier score over all the held-out labels."""
        return {cell.name: self._measures(cell) for cell in self.results.cells if cell.done}

    @property
    def notes(self) -> list[str]:
        dataset = self.results.cells[0].dataset
        names = [dataset.class_names[number] for number in self._ranked]
        ranked = (
            f"that of the class {names[0]!r}" if len(names) == 1 else f"the mean over {len(names):,} classes"
        )
        return [*self.results.notes, f"The ranking is {ranked}. Brackets hold the 95% interval."]

    @cached_property
    def right(self) -> dict[str, np.ndarray]:
        """For each method that ran, whether it got each held-out label right."""
        return {cell.name: np.equal(*cell.pooled()[:2]) for cell in self.results.cells if cell.done}

    @property
    def leader(self) -> str | None:
        """The method with the most right; of equals, the first listed."""
        return max(self.right, key=lambda name: self.right[name].sum(), default=None)

    @cached_property
    def contenders(self) -> list[str]:
        """The methods that the leader is not shown to beat, in the order listed, and itself.

        The test is a sign test on the labels where two methods differ. The leader was picked with
        hindsight, so the level is shared among all pairs of methods.
        """
        if self.leader is None:
            return []
        pairs = max(len(self.right) * (len(self.right) - 1) // 2, 1)
        tallies = {name: self._wins_and_losses(name) for name in self.right}
        return [
            name
            for name, (won, lost) in tallies.items()
            if won == lost or binomtest(won, won + lost).pvalue > LEVEL / pairs
        ]

    @property
    def recommended(self) -> str | None:
        """The first method listed that is not shown to be worse than the leader."""
        return next(iter(self.contenders), None)

    @property
    def decisive(self) -> bool:
        return len(self.right) > 1 and len(self.contenders) == 1

    @property
    def verdict(self) -> str:
        if self.leader is None:
            return "No method ran to the end, so there is nothing to recommend."
        count = len(self.right[self.leader])
        if len(self.right) == 1:
            return f"Only {self.leader} ran, so there is nothing to compare it with."
        if self.decisive:
            return f"Use {self.leader}: on {count:,} held-out labels it beats the others by more than chance."
        names = f"{', '.join(self.contenders[:-1])} and {self.contenders[-1]}"
        use = f"Use {self.recommended}, the first of them that you listed"
        if all(self._largest_gap(name) < TIE for name in self.contenders):
            return f"On {count:,} labels, {names} are within {100 * TIE:.0f} points of each other. {use}."
        lead = "" if self.leader == self.recommended else f" The lead of {self.leader} could be chance."
        return f"{count:,} held-out labels are too few to tell {names} apart.{lead} {use}, or label more."

    def records(self) -> list[dict[str, Any]]:
        """A record for each method, over all the held-out labels. Shares are from 0 to 1."""
        return [self._record(cell) for cell in self.results.cells]

    def save(self, path: str | os.PathLike[str]) -> None:
        save_records(path, self.records(), [*self.notes, self.verdict])

    def tables(self) -> list[tuple[list[str], list[list[str]]]]:
        """A header and rows for the labels, and for the chances."""
        header = ["method", "right", "accuracy %", "95% interval", "macro-F1", "calibration", "seconds a run"]
        keys = [key for key in TITLES if key != "accuracy"]
        rows = [[name, *(str(found.get(key, "")) for key in keys)] for name, found in self.measures.items()]
        return [(header, list(map(_row, self.records()))), (["method", *(TITLES[key] for key in keys)], rows)]

    @cached_property
    def _members(self) -> np.ndarray:
        """(held-out labels, classes)."""
        cell = self.results.cells[0]
        return cell.pooled()[0][:, None] == np.arange(cell.dataset.n_classes)

    @property
    def _ranked(self) -> list[int]:
        return telling_classes(self._members) if self.positive is None else [self.positive]

    def _measures(self, cell: Cell) -> dict[str, Measure]:
        right, chances = self.right[cell.name], np.concatenate([score.chances or [] for score in cell.scores])
        rankings = [Ranking.of(chances[:, c], self._members[:, c], self.top) for c in self._ranked]
        accuracy = Share(float(right.mean()), len(right)).measure()
        return {
            "accuracy": accuracy,
            **ranking_measures(rankings),
            "brier": brier_score(chances, self._members),
        }

    def _record(self, cell: Cell) -> dict[str, Any]:
        right, measures = self.right.get(cell.name, np.empty(0)), self.measures.get(cell.name, {})
        figures = {
            **{
                key + ending: number
                for key in TITLES
                for ending, number in zip(
                    ("", "_low", "_high"), astuple(measures.get(key, Measure())), strict=True
                )
            },
            "macro_f1": macro_f1(*cell.pooled()[:2]) if cell.done else nan,
            "calibration_error": cell.calibration_error if len(right) >= ENOUGH_FOR_CALIBRATION else nan,
            "seconds": cell.seconds("prepare") + cell.seconds("fit"),
        }
        return {
            "method": cell.name,
            "recommended": cell.name == self.recommended,
            "right": int(right.sum()),
            "held_out": len(right),
            **(figures if cell.done else dict.fromkeys(figures, nan)),
            "protocol_settings": cell.draws.settings,
            "method_settings": asdict(cell.method),
            "error": cell.error,
        }

    def _wins_and_losses(self, rival: str) -> tuple[int, int]:
        ours, theirs = self.right[self.leader or rival], self.right[rival]
        return int((ours & ~theirs).sum()), int((theirs & ~ours).sum())

    def _largest_gap(self, rival: str) -> float:
        """About the upper end of a 95% interval for the leader's edge (Agresti and Min, 2005)."""
        won, lost = self._wins_and_losses(rival)
        count = len(self.right[rival]) + 2
        return (won - lost + 1.96 * np.sqrt(won + lost + 1 - (won - lost) ** 2 / count)) / count

    def __repr__(self) -> str:
        tables = (f"{table_text(*table)}\n" for table in self.tables())
        return "\n".join([*tables, *self.notes, *self.results.failures, self.verdict])


def _row(record: dict[str, Any]) -> list[str]:
    if record["error"]:
        return [record["method"], "failed", *[""] * 5]
    return [
        record["method"],
        f"{record['right']:,} of {record['held_out']:,}",
        f"{100 * record['accuracy']:.1f}",
        f"{100 * record['accuracy_low']:.0f} - {100 * record['accuracy_high']:.0f}",
        f"{100 * record['macro_f1']:.1f}",
        number_text(record["calibration_error"], ".3f"),
        f"{record['seconds']:.2f}",
    ]
