"""Predictions against the truth: overall, by class and by confidence."""

from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from os.path import isfile

import numpy as np
import pandas as pd
import pyarrow as pa

from fewnode.core.errors import InputError, some
from fewnode.core.labels import LabelMapping
from fewnode.core.prediction import Prediction
from fewnode.io.dialect import Dialect
from fewnode.io.graph_files import graph_of, read_document
from fewnode.io.source import Source
from fewnode.io.write import prediction_table
from fewnode.labels.files import read_labels, read_predictions
from fewnode.labels.merge import as_table, spelt_like
from fewnode.labels.table import LabelTable, labels_from_column
from fewnode.tables.columns import as_text
from fewnode.tables.edge_table import EdgeOptions

BANDS = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1)


@dataclass(frozen=True, repr=False)
class Scorecard:
    """Given nodes are not scored. A node left without a label counts as wrong in `accuracy`.

    `by_class` has the columns class, nodes, recall, predicted and precision;
    `by_confidence` has band, nodes, confidence and accuracy, over the nodes that have a label.
    """

    accuracy: float
    macro_f1: float
    n_scored: int
    n_unanswered: int
    n_given: int
    n_absent: int
    unknown_classes: list[str]
    by_class: pd.DataFrame
    by_confidence: pd.DataFrame

    def __repr__(self) -> str:
        right = f"{round(self.accuracy * self.n_scored):,} of {self.n_scored:,} nodes"
        return f"Accuracy {self.accuracy:.1%} ({right}), macro-F1 {self.macro_f1:.1%}"

    @property
    def notes(self) -> list[str]:
        answered = self.n_scored - self.n_unanswered
        notes = [f"Not scored: {self.n_given:,} given nodes."] if self.n_given else []
        if self.n_absent:
            notes.append(f"Not scored: {self.n_absent:,} nodes of the truth that the predictions lack.")
        if self.n_unanswered:
            rest = (
                f" The others are {self.accuracy * self.n_scored / answered:.1%} right." if answered else ""
            )
            notes.append(f"{self.n_unanswered:,} nodes have no label and count as wrong.{rest}")
        if self.unknown_classes:
            notes.append(f"The truth has no class {some(self.unknown_classes)}, so these count as wrong.")
        return notes


def score(
    predictions: Prediction | str | PathLike,
    truth: LabelMapping | str | PathLike,
    *,
    class_column: str | None = None,
    keep_spelling: bool = False,
    encoding: str | None = None,
) -> Scorecard:
    """Score a prediction, or its file, against `{node: class}`, a label file or a graph file.

    Ids match by their text.
    """
    frame = _as_text(predictions)
    if isinstance(truth, str | PathLike):
        truth = _read_truth(truth, as_text(pa.array(frame.node)), class_column, keep_spelling, encoding)
    true = {str(node): str(name) for node, name in as_table(truth, keep_spelling).labels.items()}
    frame["truth"] = frame.node.map(true)
    known = frame[frame.truth.notna()]
    scored = known[known.status != "given"]
    if scored.empty and len(known):
        raise InputError(
            "There is nothing to score: each node of the truth was given its label. "
            "Keep some labels out of `classify`, or use `fewnode evaluate`."
        )
    if scored.empty:
        raise InputError(
            f"There is nothing to score: no predicted node ({some(frame.node, 3)}) "
            f"has a class in the truth ({some(true, 3)})."
        )
    spelling = spelt_like(scored.label.dropna().unique(), scored.truth.unique(), keep_spelling)
    scored = scored.assign(label=scored.label.map(spelling))
    scored = scored.assign(right=scored.label == scored.truth)
    by_class = _by_class(scored)
    f1 = 2 * by_class.recall * by_class.nodes / (by_class.nodes + by_class.predicted)
    return Scorecard(
        accuracy=float(scored.right.mean()),
        macro_f1=float(f1.mean()),
        n_scored=len(scored),
        n_unanswered=int(scored.label.isna().sum()),
        n_given=len(known) - len(scored),
        n_absent=len(true) - len(known),
        unknown_classes=sorted(set(map(str, spelling.values())) - set(true.values())),
        by_class=by_class,
        by_confidence=_by_confidence(scored.dropna(subset=["label", "confidence"])),
    )


def _read_truth(
    path: str | PathLike, nodes: pa.Array, class_column: str | None, keep_spelling: bool, encoding: str | None
) -> LabelTable:
    # A pipe can be read only once, and is taken for a table.
    if isfile(path) and (document := read_document(Source.at(path), encoding)) is not None:
        graph = graph_of(document, None, None, EdgeOptions(), None)
        if class_column is None:
            choice = some(graph.columns.column_names, 20)
            raise InputError(
                f"{path} is a graph file: name its classes with `class_column=`. It has {choice}."
            )
        column = graph.column_name(class_column, "`class_column=`")
        return labels_from_column(graph, column, keep_spelling=keep_spelling)
    return read_labels(
        path,
        class_column=class_column,
        keep_spelling=keep_spelling,
        dialect=Dialect(encoding=encoding),
        given_only=False,
        known=nodes,
    )


def _as_text(predictions: Prediction | str | PathLike) -> pd.DataFrame:
    if isinstance(predictions, Prediction):
        return prediction_table(predictions).to_pandas()
    return read_predictions(predictions).to_pandas()


def _by_class(scored: pd.DataFrame) -> pd.DataFrame:
    true = scored.groupby("truth").right.agg(nodes="size", recall="mean")
    found = scored.groupby("label").right.agg(predicted="size", precision="mean").reindex(true.index)
    table = true.assign(predicted=found.predicted.fillna(0).astype(int), precision=found.precision)
    return table.sort_values("nodes", ascending=False, kind="stable").reset_index(names="class")


def _by_confidence(answered: pd.DataFrame) -> pd.DataFrame:
    names = np.array([f"{low:.0%} to {high:.0%}" for low, high in pairwise(BANDS)])
    bands = np.digitize(answered.confidence.astype(float), BANDS[1:-1])
    table = answered.groupby(bands).agg(
        nodes=("right", "size"), confidence=("confidence", "mean"), accuracy=("right", "mean")
    )
    return table.set_axis(names[table.index]).reset_index(names="band")
