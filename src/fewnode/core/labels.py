"""Labels as row numbers and class numbers, and the task that a method is fitted to."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fewnode.core.errors import InputError, some
from fewnode.core.ids import NodeIds, plain_value

# {node: class}, or {node: [classes]}.
LabelMapping = Mapping[Hashable, Any]
# {class: its description, or None}.
Descriptions = Mapping[Hashable, str | None]
_SEVERAL = (list, set, frozenset, np.ndarray)


@dataclass(frozen=True, eq=False)
class Labels:
    """Node `rows[i]` is in class `classes[targets[i]]`.

    Rows are ordered by node id and classes by their first node, so that neither the classes' names
    nor the order of a file's rows can reach a method. If `multi_label`, a row is listed once for each of its
    classes and is in no other; the `classless` rows were labelled as being in none.
    """

    rows: np.ndarray
    targets: np.ndarray
    classes: tuple[Hashable, ...]
    multi_label: bool = False
    classless: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    @classmethod
    def from_rows(
        cls, ids: NodeIds, rows: np.ndarray, names: Sequence[Hashable], classes: Sequence[Hashable] = ()
    ) -> "Labels":
        """`classes` are numbered first, in their order; further names follow."""
        rows = np.asarray(rows, dtype=np.int64)
        order = pc.sort_indices(ids.text.take(rows)).to_numpy()
        numbers = {name: number for number, name in enumerate(classes)}
        targets = [numbers.setdefault(names[i], len(numbers)) for i in order]
        return cls(rows[order], np.array(targets, dtype=np.int64), tuple(numbers))

    @classmethod
    def from_mapping(
        cls, ids: NodeIds, labels: LabelMapping, role: str = "labels", classes: Sequence[Hashable] = ()
    ) -> "Labels":
        """Read `{node: class}` or a pandas Series. A missing or empty class is no label.

        A list or set of classes for any node makes the labels multi-label.
        """
        from pandas import isna

        if not hasattr(labels, "items"):
            raise InputError(f"The {role} must map nodes to classes, as in {{'node 1': 'class A'}}.")
        # A plain tuple is one class; a table that says it is multi-label holds tuples of classes.
        declared = getattr(labels, "multi_label", False) is True
        several = (*_SEVERAL, tuple) if declared else _SEVERAL
        pairs = [
            (node, value)
            for node, value in labels.items()
            if isinstance(value, several) or (isna(value) is not True and value != "")
        ]
        by_row: dict[int, list[Hashable]] = {}
        for row, (node, value) in zip(ids.rows((node for node, _ in pairs), role), pairs, strict=True):
            listed = value if isinstance(value, several) else [value]
            if not all(isinstance(name, Hashable) for name in listed):
                raise InputError(f"Node {node!r} is labelled {value!r}. Give it a class, or a list of them.")
            names = sorted({plain_value(name) for name in listed}, key=str)
            if by_row.setdefault(row, names) != names:
                raise InputError(
                    f"Node {node!r} has two labels, {some(by_row[row])} and {some(names)}. Keep one."
                )
        rows = np.repeat(list(by_row), [len(names) for names in by_row.values()]) if by_row else np.empty(0)
        return replace(
            cls.from_rows(ids, rows, [name for names in by_row.values() for name in names], classes),
            multi_label=declared or any(isinstance(value, several) for _, value in pairs),
            classless=np.array(sorted(row for row, names in by_row.items() if not names), dtype=np.int64),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.targets, minlength=self.n_classes)

    @property
    def nodes(self) -> np.ndarray:
        """The labelled rows, each once, sorted."""
        return np.union1d(self.rows, self.classless)

    def membership(self) -> tuple[np.ndarray, np.ndarray]:
        """`nodes`, and whether each is in each class, (nodes, classes)."""
        nodes = self.nodes
        members = np.zeros((len(nodes), self.n_classes), dtype=bool)
        members[np.searchsorted(nodes, self.rows), self.targets] = True
        return nodes, members

    def to_dict(self, ids: NodeIds) -> dict[Hashable, Any]:
        """What `from_mapping` reads."""
        names = (self.classes[target] for target in self.targets)
        pairs = zip(ids.values(self.rows).tolist(), names, strict=True)
        if not self.multi_label:
            return dict(pairs)
        lists: dict[Hashable, list[Hashable]] = {node: [] for node in ids.values(self.nodes).tolist()}
        for node, name in pairs:
            lists[node].append(name)
        return lists


@dataclass(frozen=True, eq=False)
class Task:
    """All that is known of one job.

    `candidates` are the sorted rows of the unlabelled nodes that are to be classified together:
    None is every unlabelled node, and an empty array is none.
    `validation` numbers its classes as `labels` does.
    `shares` are the classes' known shares of the candidates, NaN where unknown.
    `complete` says that every candidate is in one of the classes; otherwise some classes may have no label.
    `descriptions` are there if the user declared the classes, which then need no label.
    `kind` names the kind of node that the labels lie on, in a graph of several kinds.
    """

    labels: Labels
    candidates: np.ndarray | None = None
    validation: Labels | None = None
    shares: np.ndarray | None = None
    complete: bool = False
    descriptions: Descriptions | None = None
    kind: str | None = None

    def __post_init__(self) -> None:
        if not self.labels.classes:
            raise InputError("The labels need at least two classes, but have none. Label more nodes.")
        if self.labels.n_classes < 2 and not len(self.labels.classless):
            raise InputError(
                f"The labels need at least two classes, but have only {some(self.labels.classes)}. "
                "Label more nodes, or use `fewnode find` to rank the nodes that are most like these."
            )
        if self.validation is None:
            return
        if unseen := self.validation.classes[self.labels.n_classes :]:
            raise InputError(
                f"The validation labels have classes that the labels lack: {some(unseen)}. "
                "Move a node of each to the labels."
            )
        if shared := len(np.intersect1d(self.labels.rows, self.validation.rows)):
            raise InputError(
                f"{shared} nodes are in both the labels and the validation labels. Keep each in one."
            )

    @property
    def is_plain(self) -> bool:
        """One class a node and a label in each class: the task that a method can be given."""
        return not self.labels.multi_label and bool(self.labels.counts.all())

    @property
    def prior(self) -> np.ndarray:
        """Each class's chance at a node of which nothing is known."""
        counts = self.labels.counts + 1.0
        if self.labels.multi_label:
            return counts / (len(self.labels.nodes) + 2)
        known = np.full(len(counts), np.nan) if self.shares is None else self.shares
        free = np.isnan(known)
        return np.where(free, (1 - np.nansum(known)) * counts / max(counts[free].sum(), 1), known)

    def candidate_rows(self, n_nodes: int) -> np.ndarray:
        if self.candidates is not None:
            return self.candidates
        unlabelled = np.ones(n_nodes, dtype=bool)
        unlabelled[self.labels.nodes] = False
        return np.flatnonzero(unlabelled)


def class_number(classes: Sequence[Hashable], name: Hashable) -> int:
    """The place of the class that a user calls `name`, perhaps in another case, or as text for a number."""
    for spelling in (lambda each: each, lambda each: str(each).strip().casefold()):
        if spelling(name) in (spelt := list(map(spelling, classes))):
            return spelt.index(spelling(name))
    near = get_close_matches(str(name), list(map(str, classes)), n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"The classes are {some(classes, 20)}."
    raise InputError(f"There is no class {name!r}. {hint}")
