"""The answers and the classes: every change goes to the history first, then to the label file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fewnode.active.scope import skipped_rows
from fewnode.core.errors import InputError
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.labelling.answer_file import NONE, AnswerFile, answers_in
from fewnode.labelling.history import Answer, Changes, History, Step
from fewnode.labels.cells import Reading, gap_marks, split_cells
from fewnode.labels.table import LabelTable

LONGEST_CLASS = 200


class Book:
    """`trouble` says why the label file is behind the history, and `news` what was last taken from it."""

    def __init__(self, file: AnswerFile, multi_label: bool | None) -> None:
        self.file, self._multi_label = file, multi_label
        self.history = History(file.path.with_name(f"{file.path.name}.history"))
        self.trouble: str | None = None
        self.news: str | None = None
        self._written = -1

    @property
    def answers(self) -> Mapping[str, Answer]:
        return self.history.answers

    @property
    def classes(self) -> list[str]:
        return self.history.settings.get("classes") or []

    @property
    def multi_label(self) -> bool:
        return bool(self._multi_label or self.history.settings.get("multi_label"))

    def start(self, given: LabelTable, classes: Iterable[str], dialect: Dialect) -> None:
        """Take in the file, which must be readable, then any `given` labels and `classes` that are new."""
        steps = self.history.steps
        # A listed class that was renamed or removed in an earlier sitting stays so.
        classes = [
            name
            for name in classes
            if not any(name in (step.settings.get("classes") or ()) for step in steps)
        ]
        # Once the file has been written here, its classes are known and it is UTF-8.
        reading = (self.classes, AS_SHOWN) if steps else (None, dialect)
        self.file.take(lambda table: self._take_edits(table, "start", classes), self._multi_label, *reading)
        self.file.graph.ids.rows(self.answers, f"answers in {self.history.path}")
        met = {node for step in steps for node in step.answers}
        self._record(
            "start", {node: each for node, each in answers_in(given).items() if node not in met}, classes
        )
        self.sync()
        if self.trouble:
            raise InputError(self.trouble)

    def sync(self) -> None:
        """Take in what someone else saved to the file, and bring it up to date."""
        try:
            if self.file.changed:
                self.file.take(lambda table: self._take_edits(table, "file"), self._multi_label, self.classes)
                self._written = -1
            if self._written != len(self.history.steps):
                self.file.write(self.answers)
                self._written = len(self.history.steps)
            self.trouble = None
        except (InputError, OSError) as error:
            self.trouble = str(error)

    def answer(self, nodes: Iterable[str], names: Sequence[str], how: str, **facts: Any) -> None:
        """Give `nodes` the classes `names`, which may be new. No name is a skip."""
        answer = tuple(sorted({self._class_called(name) for name in names}))
        if len(answer) > 1 and (NONE in answer or not self.multi_label):
            raise InputError("These classes exclude each other. Choose one.")
        self._record(how, dict.fromkeys(nodes, answer), **facts)

    def add_class(self, name: str) -> str:
        name = self._class_called(name)
        self._record("class", {}, [name])
        return name

    def rename_class(self, old: str, typed: str) -> None:
        """Renaming a class to another's name merges the two."""
        if old not in self.classes:
            raise InputError(f"There is no longer a class {old!r}.")
        new = self._class_called(typed, without=old)
        renamed = [name for name in self.classes if name != old]
        if new not in renamed:
            renamed.insert(self.classes.index(old), new)
        changes = {
            node: tuple(sorted({new if name == old else name for name in answer}))
            for node, answer in self.answers.items()
            if old in answer
        }
        settings: dict[str, Any] = {"classes": renamed}
        if self.history.settings.get("find") == old:
            settings["find"] = new
        self.history.record(Step("class", changes, settings, renamed=(old, new)))

    def remove_class(self, name: str) -> None:
        if any(name in answer for answer in self.answers.values()):
            raise InputError(f"Some answers are {name!r}. Merge it into another class instead.")
        self.history.record(
            Step("class", settings={"classes": [each for each in self.classes if each != name]})
        )

    def configure(self, **settings: Any) -> None:
        if settings.get("multi_label") is False and any(len(each) > 1 for each in self.answers.values()):
            raise InputError("Some nodes have several classes. Change those answers first.")
        self._multi_label = None if "multi_label" in settings else self._multi_label
        self.history.record(Step("setting", settings=settings))

    def _record(self, how: str, changes: Changes, classes: Iterable[str] = (), **facts: Any) -> None:
        """With the changes go the classes that they bring, spelt as those already there."""
        spelt = {self.file.key(name): name for name in self.classes}
        for name in (*classes, *sorted({name for answer in changes.values() for name in answer or ()})):
            spelt.setdefault(self.file.key(name), name)
        changes = {
            node: answer and tuple(sorted({spelt[self.file.key(name)] for name in answer}))
            for node, answer in changes.items()
        }
        settings: dict[str, Any] = {"classes": list(spelt.values())} if len(spelt) > len(self.classes) else {}
        if not self.history.settings.get("multi_label") and any(
            len(each or ()) > 1 for each in changes.values()
        ):
            settings["multi_label"] = True
        if changes or settings:
            self.history.record(Step(how, changes, settings, **facts))

    def _take_edits(self, table: LabelTable, how: str, classes: Iterable[str] = ()) -> None:
        graph = self.file.graph
        blank = [node for node in table.blank if node in self.answers]
        blank += graph.ids.text.take(skipped_rows(graph, table)).to_pylist()
        copy = answers_in(table) | dict.fromkeys(blank, ())
        edits, resumed = dict(self.history.edits_in(copy)), bool(self.history.steps)
        lacking = [node for node in self.answers if node not in copy and node not in edits]
        # The graph may have lost a node since, whose row then had to go.
        gone = {node: None for node, row in zip(lacking, graph.ids.find(lacking), strict=True) if row < 0}
        self._record("file" if resumed else how, edits | gone, classes)
        if resumed and (edits or len(lacking) > len(gone)):
            self.news = f"{self.file.path.name} was saved elsewhere. Changes taken from it: {len(edits):,}."
            self.news += f" Newer answers put back: {len(lacking) - len(gone):,}." * (
                len(lacking) > len(gone)
            )

    def _class_called(self, typed: str, without: str | None = None) -> str:
        """The class that is spelt like `typed`, or a new name that a label file will give back unchanged."""
        others = [name for name in self.classes if name != without]
        name = " ".join(typed.split())
        if typed in others or name.casefold() == NONE:
            return typed if typed in others else NONE
        if known := [each for each in others if self.file.key(each) == self.file.key(name)]:
            return known[0]
        if not 0 < len(name) <= LONGEST_CLASS or not name.isprintable():
            raise InputError(f"A class needs a name of 1 to {LONGEST_CLASS} printable characters.")
        if _may_be_misread(name, others):
            raise InputError(
                f"A label file could read {name!r} as no class, or as several. Choose another name."
            )
        return name


def _may_be_misread(name: str, others: list[str]) -> bool:
    def is_plain(names: list[str]) -> bool:
        try:
            cells = split_cells(names, Reading(), False, str)
        except InputError:
            return False
        return all(parts == (cell,) for cell, parts in cells.items())

    gaps, _ = gap_marks({name: 1}, Reading())
    return bool(gaps) or not is_plain([name]) or (is_plain(others) and not is_plain([*others, name]))
