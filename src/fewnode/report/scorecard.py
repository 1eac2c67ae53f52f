"""Predictions or a ranking against the truth: overall, by class and by confidence."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import isnan, nan
from os import PathLike

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.metrics import f1_score, precision_recall_fscore_support

from fewnode.core.errors import InputError, some
from fewnode.core.labels import LabelMapping, class_number
from fewnode.core.prediction import Prediction
from fewnode.evaluation.measures import (
    TITLES,
    USUAL_TOP,
    Measure,
    Ranking,
    Share,
    brier_score,
    check_top,
    ranking_measures,
    telling_classes,
)
from fewnode.io.dialect import Dialect
from fewnode.labels.cells import Reading
from fewnode.labels.spelling import spelling_key, spelt_like
from fewnode.labels.truth import Answers, read_answers, read_truth

BANDS = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
# The class of the nodes with the status `other`, and of those whose true class has no label.
OTHER = "(other)"
# At most this share of the nodes that are not sought are examples of that.
_MOST_UNLIKE = 0.1

Names = tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Scorecard:
    """Given nodes are not scored. A node left without a label counts as wrong.

    `measures` have a value and its 95% interval. With several classes a node, `accuracy` is the share of
    nodes whose whole set is right. A figure that does not apply, as accuracy does not to a ranking, is NaN.
    `by_class` has the columns class, nodes, recall, predicted and precision, and with probabilities those of
    ranking; `by_confidence` has band, nodes, confidence and accuracy (or F1), over the nodes with a label.
    """

    n_scored: int
    measures: dict[str, Measure]
    notes: list[str]
    macro_f1: float = nan
    micro_f1: float = nan
    multi_label: bool = False
    n_given: int = 0
    by_class: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_confidence: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def accuracy(self) -> float:
        return self._value("accuracy")

    @property
    def auroc(self) -> float:
        return self._value("auroc")

    @property
    def average_precision(self) -> float:
        return self._value("average_precision")

    @property
    def precision_at_k(self) -> float:
        return self._value("precision_at_k")

    @property
    def brier(self) -> float:
        return self._value("brier")

    def _value(self, name: str) -> float:
        return self.measures.get(name, Measure()).value

    def __repr__(self) -> str:
        ranked = "" if isnan(self.average_precision) else f"average precision {self.average_precision:.1%}"
        if self.multi_label:
            scores = f"Micro-F1 {self.micro_f1:.1%}, macro-F1 {self.macro_f1:.1%}"
            return f"{scores}{f', macro {ranked}' if ranked else ''} ({self.n_scored:,} nodes)"
        if isnan(self.accuracy):
            return (
                f"Ranking of {self.n_scored:,} nodes: {ranked or f'precision at k {self.precision_at_k:.1%}'}"
            )
        right = f"{round(self.accuracy * self.n_scored):,} of {self.n_scored:,} nodes"
        return f"Accuracy {self.accuracy:.1%} ({right}), macro-F1 {self.macro_f1:.1%}"


def score(
    predictions: Prediction | pd.DataFrame | str | PathLike,
    truth: LabelMapping | Iterable[Hashable] | str | PathLike,
    *,
    positive: Hashable | None = None,
    top: int | None = None,
    multi_label: bool | None = None,
    class_column: str | None = None,
    keep_spelling: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Scorecard:
    """Score a prediction, a ranking of `find`, or the file of either, against the truth.

    `truth` is `{node: class}`, a label file or a graph file; for a ranking, also a list of the nodes sought.
    The measures of ranking are those of the class `positive`, or else means over the classes.
    `top` is the k of precision at k: by default 100, or a class's size if that is less.
    """
    check_top(top)
    answers = read_answers(predictions, multi_label)
    is_ranking = answers.scores is not None
    several = multi_label if multi_label is not None else answers.multi_label or None
    reading = Reading(keep_spelling, several, earlier=answers.classes, n_nodes=len(answers.ids))
    table = read_truth(truth, answers.ids, class_column, reading, Dialect(encoding, sheet=sheet), is_ranking)
    texts = {names: tuple(map(str, names)) for names in set(table.memberships.values())}
    true, rows = [texts[names] for names in table.memberships.values()], answers.ids.locate(table.labels)
    if not (rows >= 0).any():
        raise InputError(
            f"There is nothing to score: no predicted node ({some(answers.ids.text[:4].to_pylist(), 3)}) "
            f"has a class in the truth ({some(table, 3)})."
        )
    if answers.scores is not None:
        return _score_ranking(answers.scores, rows, true, positive, top)
    scored = np.flatnonzero((rows >= 0) & (answers.status[rows] != "given"))
    if not len(scored):
        raise InputError(
            "There is nothing to score: each node of the truth was given its label. "
            "Keep some labels out of `classify`, or use `fewnode evaluate`."
        )
    left_out = {
        "given nodes": (rows >= 0).sum() - len(scored),
        "nodes of the truth that the predictions lack": (rows < 0).sum(),
    }
    notes = [f"Not scored: {count:,} {what}." for what, count in left_out.items() if count]
    classes = [str(name) for name in table.classes]
    spelling = {str(a): str(b) for a, b in spelt_like(answers.classes, classes, keep_spelling).items()}
    if unknown := sorted(set(spelling.values()) - set(classes)):
        notes.append(f"The truth has no class {some(unknown)}, so these count as wrong.")
    outcomes = _Outcomes.of(answers, rows[scored], [true[at] for at in scored], spelling, table.multi_label)
    card = _score_outcomes(outcomes, positive, top)
    return replace(card, notes=card.notes + notes, n_given=int(left_out["given nodes"]))


@dataclass(frozen=True, eq=False)
class _Outcomes:
    """The scored nodes. `truth` and `predicted` are (nodes, classes), and `chances` are by class."""

    classes: list[str]
    truth: sp.csr_array
    predicted: sp.csr_array
    confidence: np.ndarray
    chances: dict[str, np.ndarray]
    multi_label: bool

    @classmethod
    def of(
        cls,
        answers: Answers,
        rows: np.ndarray,
        true: list[Names],
        spelling: dict[str, str],
        multi_label: bool,
    ) -> "_Outcomes":
        known = set(spelling.values())
        respelt = {names: tuple(spelling[name] for name in names) for names in set(answers.labels)}
        predicted = [respelt[answers.labels[row]] for row in rows]
        if (is_other := answers.status[rows] == "other").any():
            predicted = [
                (OTHER,) if other and not names else names
                for names, other in zip(predicted, is_other, strict=True)
            ]
            true = [names if known.intersection(names) else (OTHER,) for names in true]
        classes = sorted({name for names in {*true, *predicted} for name in names} | known | {OTHER})
        chances = {spelling[name]: values[rows] for name, values in answers.chances.items()}
        matrices = (_indicator(side, classes) for side in (true, predicted))
        return cls(classes, *matrices, answers.confidence[rows], chances, multi_label)  # type: ignore[call-arg]

    def members(self, names: Iterable[str]) -> np.ndarray:
        return self.truth[:, [self.classes.index(name) for name in names]].toarray() > 0


def _indicator(sets: Sequence[Names], classes: list[str]) -> sp.csr_array:
    numbers = {name: number for number, name in enumerate(classes)}
    columns = [numbers[name] for names in sets for name in names]
    starts = np.cumsum([0, *map(len, sets)])
    return sp.csr_array((np.ones(len(columns), np.int64), columns, starts), (len(sets), len(classes))).sign()


def _score_outcomes(found: _Outcomes, positive: Hashable | None, top: int | None) -> Scorecard:
    notes: list[str] = []
    truth, predicted = found.truth, found.predicted
    sizes = truth.sum(axis=1) + predicted.sum(axis=1)
    node_f1 = np.where(sizes, 2 * (truth * predicted).sum(axis=1) / np.maximum(sizes, 1), 1)
    right, answered = node_f1 == 1, predicted.sum(axis=1) > 0
    if not answered.all():
        rest = (
            f" The others are {right[answered].mean():.1%} right."
            if answered.any() and not found.multi_label
            else ""
        )
        notes.append(f"{(~answered).sum():,} nodes have no label, so their classes count as missed.{rest}")
    precision, recall, f1, nodes = precision_recall_fscore_support(truth, predicted, zero_division=nan)
    columns = {
        "nodes": nodes.astype(int),
        "recall": recall,
        "predicted": predicted.sum(axis=0),
        "precision": precision,
    }
    by_class = pd.DataFrame(columns, index=found.classes)[nodes > 0]
    measures, rankings = _chance_measures(found, positive, top, notes)
    return Scorecard(
        len(right),
        {"accuracy": Share(float(right.mean()), len(right)).measure()} | measures,
        notes,
        macro_f1=float(f1[nodes > 0].mean()),
        micro_f1=float(f1_score(truth, predicted, average="micro")),
        multi_label=found.multi_label,
        by_class=by_class.join(rankings)
        .sort_values("nodes", ascending=False, kind="stable")
        .reset_index(names="class"),
        by_confidence=_by_confidence(
            found.confidence[answered], node_f1[answered], "F1" if found.multi_label else "accuracy"
        ),
    )


def _chance_measures(
    found: _Outcomes, positive: Hashable | None, top: int | None, notes: list[str]
) -> tuple[dict[str, Measure], pd.DataFrame]:
    """Overall, and as a row for each class."""
    if not (by_name := found.chances or _from_confidence(found, notes)):
        notes.append("AUROC, average precision and the Brier score need the columns of `probabilities=True`.")
        return {}, pd.DataFrame()
    names, chances, members = list(by_name), np.column_stack(list(by_name.values())), found.members(by_name)
    rankings = [Ranking.of(*pair, top) for pair in zip(chances.T, members.T, strict=True)]
    chosen = telling_classes(members) if positive is None else [class_number(names, positive)]
    if len(chosen) == 1:
        notes.append(
            f"The ranking is that of the class {names[chosen[0]]!r}, and k is {rankings[chosen[0]].k:,}."
        )
    else:
        notes.append(
            f"The measures of ranking are means over {len(chosen):,} classes; `positive=` picks one."
        )
    measures = ranking_measures([rankings[number] for number in chosen])
    rows = [
        {TITLES[key]: share.value for key, share in each.shares.items()} | {"k": each.k} for each in rankings
    ]
    table = pd.DataFrame(rows, index=names).astype({"k": object})
    return measures | {"brier": brier_score(chances, members, found.multi_label)}, table


def _from_confidence(found: _Outcomes, notes: list[str]) -> dict[str, np.ndarray]:
    """Between two classes, a label and its confidence give both chances."""
    used = np.flatnonzero(found.truth.sum(axis=0) + found.predicted.sum(axis=0))
    is_whole = (found.predicted.sum(axis=1) == 1).all() and not np.isnan(found.confidence).any()
    if found.multi_label or len(used) != 2 or not is_whole:
        return {}
    notes.append("With no p(CLASS) columns, the other class's chance was taken as 1 less the confidence.")
    chosen = found.predicted[:, used].toarray().T > 0
    return {
        found.classes[number]: np.where(own, found.confidence, 1 - found.confidence)
        for number, own in zip(used, chosen, strict=True)
    }


def _by_confidence(confidence: np.ndarray, outcome: np.ndarray, title: str) -> pd.DataFrame:
    names = np.array([f"{low:.0%} to {high:.0%}" for low, high in pairwise(BANDS)])
    answered = pd.DataFrame({"confidence": confidence, title: outcome}).dropna()
    bands = answered.groupby(np.digitize(answered.confidence, BANDS[1:-1]))
    table = bands.size().to_frame("nodes").join(bands.mean())
    return table.set_axis(names[table.index]).reset_index(names="band")


def _score_ranking(
    scores: np.ndarray, rows: np.ndarray, true: list[Names], positive: Hashable | None, top: int | None
) -> Scorecard:
    """`rows` place the truth's nodes in the ranking. A truth of one class lists the nodes sought."""
    classes = sorted({name for names in true for name in names})
    sought = (
        classes[class_number(classes, positive)] if positive is not None else _sought(classes, rows, true)
    )
    is_sought = np.array([sought in names for names in true])
    scored = np.arange(len(scores)) if is_sought.all() else rows[rows >= 0]
    # The examples are missing from any ranking, and more than that only from one that was cut short.
    is_cut = (rows < 0).mean() > 0.5 or (rows[~is_sought] < 0).sum() > _MOST_UNLIKE * (~is_sought).sum()
    ranking = Ranking.of(
        scores[scored], np.isin(scored, rows[is_sought]), top or (USUAL_TOP if is_cut else None)
    )
    measures = ranking_measures([ranking])
    named = f" of the class {sought!r}" if len(classes) > 1 else ""
    notes = [f"Sought: {is_sought.sum():,} nodes{named}; k is {ranking.k:,}."]
    if absent := (is_sought & (rows < 0)).sum():
        notes.append(
            f"Not scored: {absent:,} of them that the ranking lacks, as its examples or below its end."
        )
    if is_cut:
        measures = {"precision_at_k": measures["precision_at_k"]}
        notes.append("AUROC and average precision need the whole ranking: run `fewnode find` without `top=`.")
    return Scorecard(len(scored), measures, notes)


def _sought(classes: list[str], rows: np.ndarray, true: list[Names]) -> str:
    """The only class, the one that the examples share (a ranking leaves them out), or the 1 among 0s."""
    absent = [set(names) for names, row in zip(true, rows, strict=True) if row < 0]
    flagged = [name for name in classes if spelling_key(name) in ("1", "true", "yes") and len(classes) == 2]
    for found in (classes, set.intersection(*absent) if absent else (), flagged):
        if len(found) == 1:
            return next(iter(found))
    raise InputError(
        f"Name the class that the ranking seeks with `positive=`. The truth has {some(classes, 20)}."
    )
