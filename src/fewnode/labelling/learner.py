"""The slow side of a session: from the answers to a result and the next questions."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewnode.active.describe import Describer
from fewnode.active.scope import scope_of
from fewnode.active.suggest import DOUBT_POOL, Pool, with_embeddings
from fewnode.api import fit
from fewnode.core.errors import InputError
from fewnode.core.prediction import Prediction, Status
from fewnode.labelling.history import Answer
from fewnode.labelling.live_map import LiveMap
from fewnode.labels.leaks import leaking_columns
from fewnode.labels.table import LabelTable
from fewnode.methods.model import Fitted, Prepared
from fewnode.ops.noise import sample_rows
from fewnode.questions import Ranking, find
from fewnode.report.outcome import Outcome

# Questions kept ready, for when answers come faster than fits.
QUEUE = 10


@dataclass(frozen=True)
class Brief:
    """All that a result depends on. `labels` are by row, and `find` is the class being hunted."""

    labels: Mapping[int, Answer]
    classes: tuple[str, ...]
    multi_label: bool
    kind: str | None
    find: str | None

    def rows(self) -> np.ndarray:
        return np.fromiter(self.labels, dtype=np.int64)

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are of the hunted class, and those that are not."""
        hunted = np.array([self.find in answer for answer in self.labels.values()], dtype=bool)
        return self.rows()[hunted], self.rows()[~hunted]


@dataclass(frozen=True)
class Question:
    """`why` is typical, doubt, unseen, find, check, unticked, again or any."""

    row: int
    why: str


class Scope:
    """The nodes to label, and what is worked out once for them. `order` is random, for the checks."""

    def __init__(self, prepared: Prepared, kind: str | None, rows: np.ndarray) -> None:
        self.prepared, self.kind, self.rows = with_embeddings(prepared), kind, rows
        self.describer = Describer(prepared.graph)
        keys, seed = prepared.graph.ids.keys[rows], prepared.method.seed
        # Another seed than the pool's, so that the checks owe nothing to the choice of questions.
        self.order = rows[sample_rows(keys, len(rows), seed + 1)]
        self.pool = Pool(self.prepared, rows, QUEUE, DOUBT_POOL)
        self.map = LiveMap(self.prepared, self.describer, rows)

    def position(self, row: int) -> int | None:
        at = int(self.rows.searchsorted(row))
        return at if at < len(self.rows) and self.rows[at] == row else None


@dataclass(frozen=True, eq=False)
class Result:
    """What is known after some answers. `prediction` lists the scope's rows, once two classes have a label.

    `changed` counts the nodes whose classes differ from the result before. `ranking` lists the
    unlabelled nodes, the most like the hunted class first. `problem` says why there is no fit.
    """

    brief: Brief
    scope: Scope
    number: int = 0
    fitted: Fitted | None = None
    prediction: Prediction | None = None
    outcome: Outcome | None = None
    sizes: Mapping[Hashable, int] = field(default_factory=dict)
    changed: int | None = None
    ranking: Ranking | None = None
    expected: float | None = None
    problem: str | None = None

    def guess(self, row: int) -> Answer:
        if self.prediction is None or self.outcome is None or self.outcome.status[row] != Status.PREDICTED:
            return ()
        return tuple(str(self.prediction.classes[number]) for number in self.outcome.classes_of(row))


class Learner:
    """`prepare` is given the labels, to keep the columns that hold them out of the features.

    `declared` are the classes that the user listed, with their descriptions; the list is then complete.
    """

    def __init__(
        self,
        prepare: Callable[[LabelTable], Prepared],
        first: LabelTable,
        candidates: np.ndarray | None = None,
        declared: Mapping[Hashable, str | None] | None = None,
        shares: Any = None,
    ) -> None:
        self._prepare, self.prepared = prepare, prepare(first)
        self.candidates, self.declared, self.shares = candidates, declared, shares

    def learn(self, brief: Brief, before: Result | None) -> Result:
        if before is not None and brief == before.brief:
            return before
        graph, given = self.prepared.graph, brief.rows()
        table = table_of(
            dict(zip(graph.ids.values(given), brief.labels.values(), strict=True)), brief.multi_label
        )
        # A column of classes can be recognised only once there are some labels.
        leaked = bool(leaking_columns(graph, table))
        if leaked:
            self.prepared = self._prepare(table)
        if before is not None and not leaked and brief.kind == before.brief.kind:
            scope = before.scope
        else:
            scope = self._scope(given, brief.kind)
        result = Result(brief, scope, 0 if before is None else before.number + 1)
        if brief.find is not None:
            result = self._ranked(result)
        try:
            fitted = self._fit(table, brief.classes, scope)
        except InputError as error:
            return replace(result, problem=str(error))
        if fitted is None:
            return result
        prediction = fitted.predict_rows(scope.rows)
        outcome, expected = Outcome.of(fitted, prediction), prediction.expected_accuracy()
        sizes = (outcome.status == Status.PREDICTED).astype(np.int64) @ outcome.members
        result = replace(
            result,
            fitted=fitted,
            prediction=prediction,
            outcome=outcome,
            sizes=dict(zip(prediction.classes, sizes.tolist(), strict=True)),
            expected=None if expected is None else round(expected[1], 4),
        )
        return replace(result, changed=None if before is None else _changed(before, result))

    def questions(self, result: Result, skipped: np.ndarray, pending: np.ndarray) -> list[Question]:
        """`pending` rows are about to be answered, so they count as covered."""
        taken = np.concatenate([skipped, pending])
        if result.ranking is not None:
            head = result.ranking.rows[: QUEUE + len(taken)]
            return [Question(row, "find") for row in head[~np.isin(head, taken)].tolist()]
        given = np.union1d(result.brief.rows(), pending)
        rounds = result.scope.pool.pick(QUEUE, given, result.fitted, skipped)
        return [Question(row, why) for why, rows in rounds.items() for row in rows.tolist()]

    def _scope(self, given: np.ndarray, kind: str | None) -> Scope:
        graph = self.prepared.graph
        kind, rows = scope_of(graph, given, self.candidates, kind if graph.kinds is not None else None)
        if not len(rows):
            raise InputError("There is no node to label. Check `candidates=` and `kind=`.")
        return Scope(self.prepared, kind, rows)

    def _fit(self, table: LabelTable, names: tuple[str, ...], scope: Scope) -> Fitted | None:
        narrowed = self.candidates is not None or (scope.kind is not None and not table)
        options: dict[str, Any] = {
            "candidates": self.prepared.graph.ids.values(scope.rows) if narrowed else None
        }
        if self.declared is not None:
            classes = {name: self.declared.get(name) for name in names}
            # Where no text matches the names, two classes must first have a label.
            with suppress(InputError):
                return fit(self.prepared, table, classes=classes, shares=self.shares, **options)
        if len(table.classes) < 2:
            return None
        with suppress(InputError):
            # Shares may name classes that have no label yet.
            return fit(self.prepared, table, shares=self.shares, **options)
        return fit(self.prepared, table, **options)

    def _ranked(self, result: Result) -> Result:
        brief = result.brief
        like, unlike = brief.examples()
        rows = result.scope.rows[~np.isin(result.scope.rows, brief.rows())]
        if not len(like) or not len(rows):
            return result
        return replace(result, ranking=find(result.scope.prepared, like, unlike, rows))


def table_of(answers: Mapping[Any, Answer], multi_label: bool) -> LabelTable:
    """The answers that are not skips."""
    labels = {node: answer if multi_label else answer[0] for node, answer in answers.items() if answer}
    return LabelTable(labels, multi_label=multi_label)


def _changed(before: Result, after: Result) -> int | None:
    """None where the two cannot be compared, as after a class is renamed."""
    if (
        before.prediction is None
        or after.prediction is None
        or before.outcome is None
        or after.outcome is None
    ):
        return None
    old, new = before.prediction.classes, after.prediction.classes
    if not set(old) <= set(new) or before.scope is not after.scope:
        return None
    renumbered = before.outcome.members.copy()
    renumbered.indices = np.array([new.index(name) for name in old], renumbered.indices.dtype)[
        renumbered.indices
    ]
    renumbered.resize(after.outcome.members.shape)
    differs = np.diff((renumbered != after.outcome.members).indptr) > 0
    return int((differs & (after.outcome.status != Status.GIVEN)).sum())
