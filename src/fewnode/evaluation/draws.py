"""Which nodes are labelled and which are scored: fixed before any method is seen."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from fewnode.core.labels import Task
from fewnode.datasets import Dataset
from fewnode.methods.contract import Abilities
from fewnode.methods.tasks import make_task

NO_ROWS = np.empty(0, dtype=np.int64)


def fingerprint(*parts: object) -> str:
    digest = blake2b(digest_size=8)
    for part in parts:
        content = part.astype("<i8").tobytes() if isinstance(part, np.ndarray) else repr(part).encode()
        digest.update(b"%d:%s" % (len(content), content))
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Base:
    """Rows of the base and the validation classes whose labels a method may learn from beforehand."""

    rows: np.ndarray
    validation: np.ndarray
    ways: int
    shots: int

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.rows, self.validation, self.ways, self.shots)


@dataclass(frozen=True, eq=False)
class Draw:
    """One task, as rows. It holds no label.

    `queries` None is every other node with a class. `candidates` is as in `Task`. With
    `equal_budget`, a method that would not train on the `validation` rows gets them as labels.
    Draws of one `group` share a class set or split, and count as one observation in an interval.
    `seed` is added to the method's own. `complete` tells it that no class lacks a label.
    """

    support: np.ndarray
    queries: np.ndarray | None = None
    candidates: np.ndarray | None = None
    validation: np.ndarray = field(default_factory=lambda: NO_ROWS)
    equal_budget: bool = False
    base: Base | None = None
    group: int = 0
    seed: int = 0
    complete: bool = True

    def query_rows(self, dataset: Dataset) -> np.ndarray:
        if self.queries is not None:
            return self.queries
        scored = dataset.targets >= 0
        scored[self.support] = scored[self.validation] = False
        return np.flatnonzero(scored)

    def task(self, dataset: Dataset, abilities: Abilities) -> Task:
        """All that a method is told. Its classes are the data set's class numbers."""
        support, validation, graph = self.support, self.validation, dataset.graph
        if self.equal_budget and not abilities.trains_on_validation:
            support, validation = np.concatenate([support, validation]), NO_ROWS
        labels = dataset.labels(support)
        held = dataset.labels(validation, labels.classes) if len(validation) else None
        task = Task(labels, self.candidates, held, complete=self.complete)
        if graph.kinds is None:
            return task
        # As in `classify`, the classes are those of the labelled kind of node.
        usual = make_task(graph, labels.to_dict(graph.ids))
        return replace(
            task, kind=usual.kind, candidates=usual.candidates if self.candidates is None else self.candidates
        )

    def budget(self, abilities: Abilities) -> tuple[int, int]:
        """How many labels a method trains on, and how many more it may use to stop and select."""
        trained, held = len(self.support), len(self.validation)
        if self.equal_budget or abilities.trains_on_validation:
            trained, held = trained + held, 0
        if self.base is not None and abilities.uses_base_labels:
            trained, held = trained + len(self.base.rows), held + len(self.base.validation)
        return trained, held

    @cached_property
    def fingerprint(self) -> str:
        """Of the task alone; base labels have their own."""
        rows = (self.support, self.queries, self.candidates, self.validation)
        return fingerprint(*rows, self.equal_budget, self.seed, self.complete)


@dataclass(frozen=True, eq=False, repr=False)
class Draws:
    """All the draws of one protocol on one data set.

    `pooled` draws are too small to measure calibration on, so their queries are taken together.
    """

    name: str
    settings: dict[str, Any]
    draws: tuple[Draw, ...]
    pooled: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        parts = ((draw.fingerprint, draw.base and draw.base.fingerprint, draw.group) for draw in self.draws)
        return fingerprint(*parts)

    def __len__(self) -> int:
        return len(self.draws)

    def __getitem__(self, number: int) -> Draw:
        return self.draws[number]

    def __repr__(self) -> str:
        return f"Draws({self.name!r}, {len(self)} draws)"
