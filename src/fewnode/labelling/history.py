"""Everything that was answered, as a file that only grows: one JSON line for each step."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fewnode.core.errors import InputError

# A node's classes. None of them is a skip.
Answer = tuple[str, ...]
# New answers by node id. None takes an answer away.
Changes = Mapping[str, Answer | None]


@dataclass(frozen=True)
class Step:
    """One action. `how` is start, answer, check, grid, review, file, class, setting or undo.

    `settings` are those that it changed, such as the list of classes. `guess` is what the model said of
    a check's node, and `expected` the accuracy that it expected, both before the answer.
    """

    how: str
    answers: Changes = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    renamed: tuple[str, str] | None = None
    guess: Answer | None = None
    expected: float | None = None

    @classmethod
    def from_json(cls, line: bytes) -> "Step":
        fields = json.loads(line)
        answers = {
            node: each if each is None else tuple(each) for node, each in fields.pop("answers", {}).items()
        }
        return cls(answers=answers, **fields)

    def to_json(self) -> bytes:
        fields = {name: value for name, value in vars(self).items() if value not in (None, {})}
        return json.dumps(fields).encode() + b"\n"


@dataclass(frozen=True)
class Done:
    """A step that still stands, the step that would undo it, and the number of labels before it."""

    step: Step
    inverse: Step
    n_labels: int


class History:
    """The steps so far, and the `answers` and `settings` that they add up to. One process holds the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps: list[Step] = []
        self.standing: list[Done] = []
        self.answers: dict[str, Answer] = {}
        self.settings: dict[str, Any] = {}
        self.n_labels = 0
        self._lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"Another `fewnode label` is writing to {path}. Use its page, or stop it with Ctrl+C first."
            ) from None
        try:
            self._size = self._replay(path.read_bytes() if path.exists() else b"")
        except BaseException:
            self.close()
            raise

    def record(self, step: Step) -> None:
        """When this returns the step is on the disk; if it raises, nothing has changed."""
        line = step.to_json()
        try:
            with self.path.open("ab") as file:
                # Whatever lies past the last whole line was never acknowledged.
                file.truncate(self._size)
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(f"Not saved: cannot write {self.path}: {error.strerror or error}.") from error
        self._size += len(line)
        self._apply(step)

    @property
    def last(self) -> Done | None:
        """What `undo` would take back."""
        return self.standing[-1] if self.standing and self.standing[-1].step.how != "start" else None

    def undo(self) -> Step:
        if (last := self.last) is None:
            raise InputError("There is nothing to undo.")
        self.record(last.inverse)
        return last.step

    def checks(self) -> dict[str, tuple[int, set[str], set[str]]]:
        """For each node drawn at random: the labels before it, the guess, and the answer as it stands."""
        guesses: dict[str, tuple[int, set[str]]] = {}
        for done in self.standing:
            if done.step.guess is not None:
                guesses[next(iter(done.step.answers))] = (done.n_labels, set(done.step.guess))
            if done.step.renamed is not None:
                old, new = done.step.renamed
                for _, guess in guesses.values():
                    if old in guess:
                        guess.remove(old)
                        guess.add(new)
        return {
            node: (*each, set(self.answers[node])) for node, each in guesses.items() if self.answers.get(node)
        }

    def edits_in(self, copy: Mapping[str, Answer]) -> Changes:
        """What someone changed in `copy`, which began as the answers at some step, perhaps long ago.

        That step is taken to be the latest of those whose answers differ least from the copy. So a
        spreadsheet that saves an old copy brings in its edits, and takes away no answer made since.
        """
        state: dict[str, Answer | None] = {}
        differences = [len(copy)]
        for step in self.steps:
            gained = sum(copy.get(node) == answer for node, answer in step.answers.items())
            lost = sum(copy.get(node) == state.get(node) for node in step.answers)
            # A copy agrees with its own earlier saves, however old it is.
            differences.append(differences[-1] + (lost - gained) * (step.how != "file"))
            state |= step.answers
        origin = min(range(len(differences)), key=lambda number: (differences[number], -number))
        base = {node: answer for step in self.steps[:origin] for node, answer in step.answers.items()}
        saves = (pair for step in self.steps[origin:] if step.how == "file" for pair in step.answers.items())
        base |= {node: answer for node, answer in saves if node in copy or answer is None}
        edits = {node: copy.get(node) for node in {**copy, **base} if copy.get(node) != base.get(node)}
        return {node: answer for node, answer in edits.items() if answer != self.answers.get(node)}

    def close(self) -> None:
        self._lock.release()

    def _replay(self, content: bytes) -> int:
        *lines, torn = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                self._apply(Step.from_json(line))
            except (ValueError, TypeError, AttributeError, IndexError):
                raise InputError(
                    f"{self.path}, line {number}, is not a step of a labelling history. Remove the line, or "
                    "the file: the answers are also in the label file."
                ) from None
        return len(content) - len(torn)

    def _apply(self, step: Step) -> None:
        before = {node: self.answers.get(node) for node in step.answers}
        if step.how == "undo":
            self.standing.pop()
        elif step.how != "setting":
            inverse = Step("undo", before, {name: self.settings.get(name) for name in step.settings})
            self.standing.append(Done(step, inverse, self.n_labels))
        self.steps.append(step)
        self.settings |= step.settings
        for node, answer in step.answers.items():
            self.n_labels += bool(answer) - bool(before[node])
            if answer is None:
                self.answers.pop(node, None)
            else:
                self.answers[node] = answer
