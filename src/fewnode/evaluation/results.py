"""The scores of a benchmark, summed up."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from math import isnan, nan
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from fewnode.core.errors import InputError, some
from fewnode.core.printing import table_text
from fewnode.datasets import Dataset
from fewnode.evaluation.draws import Draws
from fewnode.evaluation.protocols import Protocol
from fewnode.evaluation.records import save_records
from fewnode.evaluation.scoring import Score
from fewnode.evaluation.statistics import Estimate, calibration_error, estimate, group_means
from fewnode.methods.base import Method

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Cell:
    """One method on one data set under one protocol. `scores` has every draw's, or none at all."""

    dataset: Dataset
    draws: Draws
    name: str
    method: Method
    scores: tuple[Score, ...]
    error: str | None = None

    @property
    def done(self) -> bool:
        return bool(self.scores)

    @cached_property
    def groups(self) -> np.ndarray:
        return np.array([draw.group for draw in self.draws.draws[: len(self.scores)]], dtype=np.int64)

    def values(self, metric: str = "accuracy") -> np.ndarray:
        """A field of `Score`, for each draw."""
        return np.array([getattr(score, metric) for score in self.scores], dtype=np.float64)

    @cached_property
    def accuracy(self) -> Estimate:
        return estimate(self.values(), self.groups)

    @property
    def accuracy_range(self) -> tuple[float, float]:
        """Of the worst and the best class set, split or repeat."""
        means = group_means(self.values(), self.groups) if self.done else np.array([nan])
        return float(means.min()), float(means.max())

    @cached_property
    def macro_f1(self) -> Estimate:
        return estimate(self.values("macro_f1"), self.groups)

    def pooled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The true class, predicted class and confidence of every query of pooled draws."""
        rows = np.concatenate([draw.query_rows(self.dataset) for draw in self.draws.draws])
        predicted = np.array([number for score in self.scores for number in score.predicted or ()])
        confidence = np.array([chance for score in self.scores for chance in score.confidence or ()])
        return self.dataset.targets[rows], predicted, confidence

    @cached_property
    def calibration_error(self) -> float:
        if not (self.done and self.draws.pooled):
            return _mean(self.values("calibration_error"))
        truth, predicted, confidence = self.pooled()
        return calibration_error(confidence[predicted >= 0], (truth == predicted)[predicted >= 0])

    def seconds(self, phase: str, *, cpu: bool = False) -> float:
        """Of one `prepare`, or one `fit` with its prediction. The median: the first pays for imports."""
        costs = [getattr(score, phase) for score in self.scores]
        return median(cost.cpu_seconds if cpu else cost.seconds for cost in costs) if costs else nan

    @property
    def peak_bytes(self) -> float:
        return max(
            (max(score.prepare.peak_bytes, score.fit.peak_bytes) for score in self.scores), default=nan
        )

    @cached_property
    def budget(self) -> tuple[int, int]:
        """The mean number of labels that the method trained on, and that it could stop on."""
        trained, held = np.mean([draw.budget(self.method.abilities) for draw in self.draws.draws], axis=0)
        return round(trained), round(held)

    def minus(self, other: "Cell") -> Estimate:
        """The difference in accuracy, paired draw by draw."""
        if self.draws.fingerprint != other.draws.fingerprint:
            raise InputError(f"{self.name} and {other.name} met different draws, so they cannot be paired.")
        if not (self.done and other.done):
            return Estimate(nan, nan)
        return estimate(self.values() - other.values(), self.groups)

    def __str__(self) -> str:
        return str(self.accuracy) if self.done else "failed" if self.error else "not run"

    def __repr__(self) -> str:
        return f"Cell({self.name} on {self.dataset.name}, {self.draws.name}: {self})"


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    cells: tuple[Cell, ...]

    def cell(self, method: str, dataset: str | None = None, protocol: Protocol | str | None = None) -> Cell:
        """The data set and the protocol may be left out where the results have only one."""
        wanted = (method, dataset, protocol.name if isinstance(protocol, Protocol) else protocol)
        keys = {(cell.name, cell.dataset.name, cell.draws.name): cell for cell in self.cells}
        found = [key for key in keys if all(w in (None, k) for w, k in zip(wanted, key, strict=True))]
        if len(found) != 1:
            raise InputError(f"{len(found)} results match {wanted}. There are: {some(found or keys)}.")
        return keys[found[0]]

    def difference(
        self, method: str, rival: str, dataset: str | None = None, protocol: Protocol | str | None = None
    ) -> Estimate:
        """`method`'s accuracy less `rival`'s, paired draw by draw."""
        return self.cell(method, dataset, protocol).minus(self.cell(rival, dataset, protocol))

    @cached_property
    def contests(self) -> list[list[Cell]]:
        """The cells that share their draws. The first of each is what the others are compared with."""
        contests = defaultdict(list)
        for cell in self.cells:
            contests[cell.dataset.name, cell.draws.name].append(cell)
        return list(contests.values())

    @property
    def failures(self) -> list[str]:
        failed = (cell for cell in self.cells if cell.error)
        return [
            f"{cell.name} failed on {cell.dataset.name}, {cell.draws.name}: {cell.error}" for cell in failed
        ]

    @property
    def notes(self) -> list[str]:
        notes: list[str] = []
        for first, *others in self.contests:
            notes += first.draws.notes
            if any(cell.budget[0] != first.budget[0] for cell in others):
                notes.append("The methods trained on different numbers of labels: see that column.")
        return list(dict.fromkeys(notes))

    def records(self) -> list[dict[str, Any]]:
        """A record for each cell. Shares are from 0 to 1, and NaN is a figure that is missing."""
        return [_record(cell, cells[0]) for cells in self.contests for cell in cells]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.records())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.json`, which also has each draw's accuracy, or `.csv`."""
        save_records(path, self.records(), self.notes)

    def tables(self) -> list[tuple[str, list[str], list[list[str]]]]:
        """A title, a header and rows for each contest, and then the means over several data sets."""
        tables = [_contest_table(cells) for cells in self.contests]
        n_datasets = len({cell.dataset.name for cell in self.cells})
        if n_datasets > 1:
            means: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
            for cell in self.cells:
                means[cell.name][cell.draws.name].append(100 * cell.accuracy.mean)
            rows = [
                [name, *(number_text(_mean(v), ".1f") for v in row.values())] for name, row in means.items()
            ]
            header = ["method", *means[self.cells[0].name]]
            tables.append((f"Mean accuracy over {n_datasets} data sets", header, rows))
        return tables

    def __repr__(self) -> str:
        parts = [f"{title}\n{table_text(header, rows)}" for title, header, rows in self.tables()]
        return "\n\n".join(parts + self.notes + self.failures)


def _record(cell: Cell, first: Cell) -> dict[str, Any]:
    difference = cell.minus(first) if cell is not first else Estimate(nan, nan)
    return {
        "dataset": cell.dataset.name,
        "protocol": cell.draws.name,
        "method": cell.name,
        "accuracy": cell.accuracy.mean,
        "accuracy_margin": cell.accuracy.margin,
        "accuracy_worst": cell.accuracy_range[0],
        "accuracy_best": cell.accuracy_range[1],
        "compared_with": first.name,
        "difference": difference.mean,
        "difference_margin": difference.margin,
        "macro_f1": cell.macro_f1.mean,
        "macro_f1_margin": cell.macro_f1.margin,
        "calibration_error": cell.calibration_error,
        "unanswered": _mean(cell.values("unanswered")),
        "training_labels": cell.budget[0],
        "validation_labels": cell.budget[1],
        "prepare_seconds": cell.seconds("prepare"),
        "prepare_cpu_seconds": cell.seconds("prepare", cpu=True),
        "fit_seconds": cell.seconds("fit"),
        "fit_cpu_seconds": cell.seconds("fit", cpu=True),
        "peak_bytes": cell.peak_bytes,
        "draws": len(cell.draws),
        "groups": len({draw.group for draw in cell.draws.draws}),
        "draws_fingerprint": cell.draws.fingerprint,
        "protocol_settings": cell.draws.settings,
        "method_settings": asdict(cell.method),
        "draw_accuracies": cell.values().tolist(),
        "draw_groups": cell.groups.tolist(),
        "error": cell.error,
    }


def _contest_table(cells: list[Cell]) -> tuple[str, list[str], list[list[str]]]:
    first = cells[0]
    header = ["method", "accuracy", f"vs {first.name}", "macro-F1", "calibration", "labels"]
    rows = [
        [
            cell.name,
            str(cell),
            str(cell.minus(first)) if cell is not first and cell.done and first.done else "",
            number_text(100 * cell.macro_f1.mean, ".1f"),
            number_text(cell.calibration_error, ".3f"),
            f"{cell.budget[0]}+{cell.budget[1]}" if cell.budget[1] else str(cell.budget[0]),
            number_text(cell.seconds("prepare"), ".2f"),
            number_text(cell.seconds("fit"), ".4f" if cell.seconds("fit") < 0.1 else ".2f"),
            number_text(cell.peak_bytes / 1e9, ".2f"),
        ]
        for cell in cells
    ]
    count = f"{len(first.draws)} draws" if len(first.draws) > 1 else "1 draw"
    title = f"{first.dataset.name}: {first.draws.name} ({count})"
    return title, [*header, "prepare s", "fit s", "peak GB"], rows


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else nan


def number_text(value: float, style: str) -> str:
    return "" if isnan(value) else format(value, style)
