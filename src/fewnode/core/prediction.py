"""A class, a confidence and a status for each node asked about."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from fewnode.core.errors import InputError
from fewnode.core.ids import NodeIds

if TYPE_CHECKING:
    import pandas as pd


class Status(IntEnum):
    GIVEN = 0
    PREDICTED = 1
    NO_EVIDENCE = 2
    UNCERTAIN = 3


@dataclass(frozen=True)
class Review:
    """What a method can say of its own fit.

    `doubtful` maps the row of a given label that the other evidence contradicts to the number of
    the class that it points to. `margin` is how far, in logits, the true accuracy may lie from the
    mean confidence; None where the method cannot tell.
    """

    notes: tuple[str, ...] = ()
    doubtful: dict[int, int] = field(default_factory=dict)
    margin: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """Arrays with one entry for each of `rows`.

    `targets` index `classes`, with -1 for no label. `probabilities` has a column for each of the
    task's classes; base classes follow them in `classes` and have none.
    """

    ids: NodeIds
    rows: np.ndarray
    classes: tuple[Hashable, ...]
    targets: np.ndarray
    confidence: np.ndarray
    status: np.ndarray
    probabilities: np.ndarray
    review: Review

    def with_min_confidence(self, minimum: float) -> "Prediction":
        """Leave predictions below `minimum` unlabelled, with the status `uncertain`."""
        if not 0 <= minimum <= 1:
            raise InputError(f"The minimum confidence is a chance between 0 and 1, not {minimum}.")
        doubtful = (self.status == Status.PREDICTED) & (self.confidence < minimum)
        status = np.where(doubtful, Status.UNCERTAIN, self.status).astype(np.int8)
        return replace(self, targets=np.where(doubtful, -1, self.targets), status=status)

    def expected_accuracy(self) -> tuple[float, float, float] | None:
        """(low, expected, high) over the predicted nodes, where the method is calibrated."""
        predicted = self.confidence[self.status == Status.PREDICTED]
        if self.review.margin is None or not len(predicted):
            return None
        expected = float(np.clip(predicted.mean(dtype=np.float64), 1e-4, 1 - 1e-4))
        odds = expected / (1 - expected) * np.exp([-self.review.margin, self.review.margin])
        low, high = (odds / (1 + odds)).tolist()
        return low, expected, high

    def to_frame(self, probabilities: bool = False) -> "pd.DataFrame":
        """Columns node, label, confidence and status; with `probabilities`, also p(<class>) for each."""
        import pandas as pd

        names = np.fromiter((*self.classes, None), dtype=object)
        statuses = np.array([status.name.lower() for status in Status], dtype=object)
        columns = {
            "node": self.ids.values(self.rows),
            "label": pd.Series(names[self.targets], dtype=object),
            "confidence": self.confidence.astype(np.float64),
            "status": statuses[self.status],
        }
        if probabilities:
            for number in sorted(range(self.probabilities.shape[1]), key=lambda i: str(names[i])):
                columns[f"p({names[number]})"] = self.probabilities[:, number]
        return pd.DataFrame(columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = np.bincount(self.status, minlength=len(Status))
        parts = (f"{counts[status]:,} {status.name.lower()}" for status in Status if counts[status])
        return f"Prediction({len(self.classes)} classes; {', '.join(parts)})"

    def _repr_html_(self) -> str:
        """For notebooks: the counts, the expected accuracy, each class's size and the first rows."""
        frame = self.to_frame()
        sizes = frame.groupby("label", sort=False).confidence.agg(nodes="size", confidence="mean")
        expected = self.expected_accuracy()
        outlook = " Expected accuracy {1:.0%} ({0:.0%} to {2:.0%}).".format(*expected) if expected else ""
        tables = (sizes.sort_values("nodes", ascending=False).reset_index(), frame.fillna({"label": ""}))
        shown = (table.to_html(max_rows=12, index=False, float_format="{:.2f}".format) for table in tables)
        return f"<p>{self!r}{outlook}</p>{''.join(shown)}"
