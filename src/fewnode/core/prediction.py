"""A class, a confidence and a status for each node asked about."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fewnode.core import shards
from fewnode.core.errors import InputError, some
from fewnode.core.ids import NodeIds
from fewnode.core.labels import class_number

if TYPE_CHECKING:
    import pandas as pd


_OWN_COLUMNS = ("id", "node", "kind", "label", "confidence", "status", "explanation")


class Status(IntEnum):
    GIVEN = 0
    PREDICTED = 1
    NO_EVIDENCE = 2
    UNCERTAIN = 3
    OTHER = 4


@dataclass(frozen=True)
class UnseenGroup:
    """Nodes that are like each other and like no labelled class: a typical one, and their share of all."""

    row: int
    share: float


@dataclass(frozen=True)
class Review:
    """What a method can say of its own fit.

    `doubtful` maps the row of a given label that the other evidence contradicts to the number of
    the class that it points to. `margin` is how far, in logits, the true accuracy may lie from the
    mean confidence; None where the method cannot tell. `unseen` runs from the largest group down.
    """

    notes: tuple[str, ...] = ()
    doubtful: dict[int, int] = field(default_factory=dict)
    margin: float | None = None
    unseen: tuple[UnseenGroup, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """Arrays with one entry for each of `rows`.

    `targets` index `classes`, with -1 for no label. `probabilities` has a column for each of the
    task's classes; base classes follow them in `classes` and have none. What a row lacks of 1 is the
    chance of a class that has no label.

    With several classes a node, `members` says which of `classes` each node has, each probability stands
    alone, `targets` are the likeliest members, and `confidence` is the expected F1 of the node's set.
    `columns` are the whole graph's node columns.
    """

    ids: NodeIds
    rows: np.ndarray
    classes: tuple[Hashable, ...]
    targets: np.ndarray
    confidence: np.ndarray
    status: np.ndarray
    probabilities: np.ndarray
    review: Review
    members: np.ndarray | None = None
    columns: pa.Table = field(default_factory=lambda: pa.table({}))

    @property
    def other_chance(self) -> np.ndarray:
        """Each node's chance of being in none of the labelled classes. Zero where the method cannot tell."""
        lacking = (1 - self.probabilities.sum(axis=1)).clip(min=0)
        return lacking * ((self.status != Status.GIVEN) & (self.members is None))

    def of_all_shards(self) -> "Prediction":
        """With the rows, targets, confidences and statuses of every shard, but not their probabilities."""
        narrow = {name: shards.joined(getattr(self, name)) for name in ("targets", "confidence", "status")}
        return replace(self, rows=shards.joined(self.rows + shards.first_row()), **narrow)

    def with_other(self) -> "Prediction":
        """Give no label, and the status `other`, where no class is as likely as one without labels."""
        chance = self.other_chance
        other = (self.status == Status.PREDICTED) & (chance > self.confidence)
        return replace(
            self._unlabelled(other, Status.OTHER), confidence=np.where(other, chance, self.confidence)
        )

    def with_min_confidence(self, minimum: float) -> "Prediction":
        """Leave predictions below `minimum` unlabelled, with the status `uncertain`."""
        _check_chance(minimum, "minimum confidence")
        return self._unlabelled(
            (self.status == Status.PREDICTED) & (self.confidence < minimum), Status.UNCERTAIN
        )

    def with_precision(self, precision: float) -> "Prediction":
        """Leave the least sure predictions `uncertain`, until the rest have this expected accuracy."""
        at = np.flatnonzero(self.status == Status.PREDICTED)
        at = at[np.argsort(-self.confidence[at], kind="stable")]
        dropped = np.zeros(len(self), dtype=bool)
        dropped[at[self._head(self.confidence[at], precision) :]] = True
        return self._unlabelled(dropped, Status.UNCERTAIN)

    def ranked(self, name: Hashable, precision: float | None = None) -> "Prediction":
        """The nodes without a given label, the likeliest to be of the class `name` first.

        With `precision`, the longest head of that list in which the class is expected to have that share.
        """
        chances = self.probabilities[:, self.class_number(name)]
        at = np.flatnonzero(self.status != Status.GIVEN)
        at = at[np.argsort(-chances[at], kind="stable")]
        at = at if precision is None else at[: self._head(chances[at], precision)]
        by_row = {key: value[at] for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **by_row)  # type: ignore[arg-type]

    def class_number(self, name: Hashable) -> int:
        """The column of `probabilities` for the class `name`."""
        return class_number(self.classes[: self.probabilities.shape[1]], name)

    def node_columns(self, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        """These node columns for `rows`, under names that the result's own columns do not have."""
        if unknown := [name for name in names if name not in self.columns.column_names]:
            raise InputError(
                f"There is no node column {some(unknown)}. Choose from {some(self.columns.column_names, 20)}."
            )
        return {
            f"{name} of node" if name.casefold() in _OWN_COLUMNS else name: self.columns[name].take(self.rows)
            for name in names
        }

    def _head(self, falling: np.ndarray, precision: float) -> int:
        """How many of these chances have a mean of at least `precision`."""
        _check_chance(precision, "precision")
        if self.review.margin is None:
            raise InputError(
                "These confidences are not calibrated, so no `precision=` follows. Use auto, with labels."
            )
        return int((np.cumsum(falling.astype(np.float64) - precision) >= 0).sum())

    def _unlabelled(self, chosen: np.ndarray, status: Status) -> "Prediction":
        return replace(
            self,
            targets=np.where(chosen, -1, self.targets),
            status=np.where(chosen, status, self.status).astype(np.int8),
            members=None if self.members is None else self.members & ~chosen[:, None],
        )

    def expected_accuracy(self) -> tuple[float, float, float] | None:
        """(low, expected, high) over the predicted nodes, where the method is calibrated."""
        predicted = self.confidence[self.status == Status.PREDICTED]
        if self.review.margin is None or not len(predicted):
            return None
        expected = float(np.clip(predicted.mean(dtype=np.float64), 1e-4, 1 - 1e-4))
        odds = expected / (1 - expected) * np.exp([-self.review.margin, self.review.margin])
        low, high = (odds / (1 + odds)).tolist()
        return low, expected, high

    def to_frame(self, probabilities: bool = False, columns: Sequence[str] = ()) -> "pd.DataFrame":
        """Columns node, label, confidence and status; p(<class>) with `probabilities`; the node `columns`."""
        import pandas as pd

        names = np.fromiter((*self.classes, None), dtype=object)
        order = sorted(range(len(self.classes)), key=lambda number: str(names[number]))
        labels = names[self.targets]
        if self.members is not None:
            labels = np.fromiter(
                map(np.ndarray.tolist, map(names[order].compress, self.members[:, order])), object
            )
        nodes, kinds = self.ids.split(self.rows) or (self.ids.values(self.rows), None)
        frame = {
            "node": nodes,
            **({} if kinds is None else {"kind": kinds}),
            "label": pd.Series(labels, dtype=object),
            "confidence": self.confidence.astype(np.float64),
            "status": np.array([status.name.lower() for status in Status], dtype=object)[self.status],
        }
        if probabilities:
            frame |= {
                f"p({names[i]})": self.probabilities[:, i] for i in order if i < self.probabilities.shape[1]
            }
        return pd.DataFrame(
            frame | {name: cells.to_pandas() for name, cells in self.node_columns(columns).items()}
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = np.bincount(self.status, minlength=len(Status))
        parts = (f"{counts[status]:,} {status.name.lower()}" for status in Status if counts[status])
        return f"Prediction({len(self.classes)} classes; {', '.join(parts)})"

    def _repr_html_(self) -> str:
        """For notebooks: the counts, the expected accuracy, each class's size and the first rows."""
        frame = self.to_frame()
        sizes = (
            frame.explode("label")
            .groupby("label", sort=False)
            .confidence.agg(nodes="size", confidence="mean")
        )
        expected = self.expected_accuracy()
        outlook = " Expected accuracy {1:.0%} ({0:.0%} to {2:.0%}).".format(*expected) if expected else ""
        tables = (sizes.sort_values("nodes", ascending=False).reset_index(), frame.fillna({"label": ""}))
        shown = (table.to_html(max_rows=12, index=False, float_format="{:.2f}".format) for table in tables)
        return f"<p>{self!r}{outlook}</p>{''.join(shown)}"


def _check_chance(value: float, what: str) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"The {what} is a chance between 0 and 1, not {value}.")
