"""One sitting. An answer is saved and the next question is chosen at once; the fit follows in a thread."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fewnode.core.errors import InputError
from fewnode.labelling.book import Book
from fewnode.labelling.learner import Brief, Learner, Question, Result

# Every third question is a check, once there are this many labels, and two for each class.
CHECK_EVERY, LABELS_BEFORE_CHECKS = 3, 12


class Session:
    """Hold `changed` to read or write. It is notified whenever `version` rises."""

    def __init__(self, book: Book, learner: Learner) -> None:
        self.book, self.learner, self.ids = book, learner, learner.prepared.graph.ids
        self.changed = threading.Condition()
        self.version = 0
        self.question: Question | None = None
        self.unticked: list[int] = []
        self.failure: str | None = None
        self._rows: dict[str, int] = {}
        self._closed = False
        self._learned = self._queued = len(book.history.steps)
        self.result: Result = learner.learn(self._brief(), None)
        self._queue = learner.questions(self.result, *self._set_aside())
        self._queue_for = self._aim()
        self._advance()
        self._thread = threading.Thread(target=self._keep_learning, daemon=True)
        self._thread.start()

    @property
    def settings(self) -> dict[str, Any]:
        return self.book.history.settings

    @property
    def hunted(self) -> str | None:
        return self.settings.get("find") if self.settings.get("find") in self.book.classes else None

    @property
    def fitting(self) -> bool:
        return self._learned != len(self.book.history.steps)

    @property
    def hidden(self) -> int | None:
        """The row whose guess must not be shown."""
        return self.question.row if self.question and self.question.why == "check" else None

    def node(self, row: int) -> str:
        if not 0 <= row < len(self.ids):
            raise InputError(f"There is no node number {row}.")
        return self.ids.text[row].as_py()

    def rows(self, nodes: Iterable[str]) -> list[int]:
        """Looking up ids takes a pass over the graph, so each is looked up once."""
        nodes = list(nodes)
        if new := [node for node in nodes if node not in self._rows]:
            self._rows.update(zip(new, self.ids.find(new).tolist(), strict=True))
        return [self._rows[node] for node in nodes]

    def answer(
        self, rows: Sequence[int], names: Sequence[str], how: str = "answer", unticked: Sequence[int] = ()
    ) -> None:
        """`unticked` rows were taken out of a grid of guesses, and are asked about next."""
        with self.changing():
            nodes = {self.node(row): row for row in rows}
            self._rows |= nodes
            facts: dict[str, Any] = {"expected": None if self.fitting else self.result.expected}
            if list(rows) == [self.hidden]:
                guess = self.result.guess(rows[0])
                # A fit from before a renaming, or from before this answer was undone, cannot be judged.
                fair = set(guess) <= set(self.book.classes) and rows[0] not in self.result.brief.labels
                how, facts["guess"] = "check", guess if fair else None
            self.book.answer(nodes, names, how, **facts)
            self.unticked += [row for row in unticked if self.node(row) not in self.book.answers]

    def undo(self) -> list[int]:
        """The rows whose answers were taken back. One that is now unanswered is asked again."""
        with self.changing():
            step = self.book.history.undo()
            rows = self.rows(step.answers)
            if len(rows) == 1 and rows[0] >= 0 and not step.answers.keys() & self.book.answers.keys():
                self._queue[:0] = [self.question] if self.question and self.hidden is None else []
                self.question = Question(rows[0], "check" if step.how == "check" else "again")
            return rows

    def configure(self, **settings: Any) -> None:
        with self.changing():
            if settings.get("find") is not None:
                settings["find"] = self.book.add_class(settings["find"])
            self.book.configure(**settings)
            self.question = self.question if settings.keys() == {"multi_label"} else None

    @contextmanager
    def changing(self) -> Iterator[Book]:
        """Edits made to the file come before the change, and it has the change before anyone is told."""
        with self.changed:
            before = (len(self.book.history.steps), self.book.trouble, self.book.news)
            self.book.sync()
            try:
                yield self.book
            finally:
                self.book.sync()
                if before != (len(self.book.history.steps), self.book.trouble, self.book.news):
                    self._publish()

    def wait(self, version: int, seconds: float) -> None:
        """Until there is something newer than `version`. Meanwhile someone may have saved the file."""
        with self.changing():
            pass
        with self.changed:
            self.changed.wait_for(lambda: self.version > version or self._closed, seconds)

    def settled(self) -> Result:
        """The result of all the answers so far."""
        with self.changed:
            self.changed.wait_for(lambda: self._queued == len(self.book.history.steps) or self._closed)
            return self.result

    def close(self) -> None:
        with self.changed:
            self._closed = True
            self.changed.notify_all()
            self.book.sync()
            self.book.history.close()
        # Python aborts if it exits while a thread is inside PyTorch.
        self._thread.join()

    def _publish(self) -> None:
        self._advance()
        self.version += 1
        self.changed.notify_all()

    def _advance(self) -> None:
        """Keep the question until it is answered, so that no fit changes it under the user's hands."""

        def is_open(row: int) -> bool:
            return self.node(row) not in self.book.answers

        if self.question is not None and is_open(self.question.row):
            return
        self.unticked = list(filter(is_open, self.unticked))
        if self._queue_for != self._aim():
            self.question = None
            return
        drawn = next(filter(is_open, map(int, self.result.scope.order)), None)
        ready = [*(Question(row, "unticked") for row in self.unticked), *self._queue]
        self.question = next((each for each in ready if is_open(each.row)), None)
        if drawn is not None and (self.question is None or self._check_is_due()):
            self.question = Question(drawn, "any" if self.result.fitted is None else "check")

    def _check_is_due(self) -> bool:
        history = self.book.history
        if self.result.fitted is None or self.hunted or self.unticked:
            return False
        recent = [done.step.how for done in history.standing[1 - CHECK_EVERY :]]
        warm = history.n_labels >= max(LABELS_BEFORE_CHECKS, 2 * len(self.book.classes))
        return bool(self.settings.get("only_checks")) or (warm and "check" not in recent)

    def _aim(self) -> tuple[str | None, str | None]:
        return self.settings.get("kind"), self.hunted

    def _brief(self) -> Brief:
        answers = self.book.answers
        labels = {
            row: each
            for row, each in zip(self.rows(answers), answers.values(), strict=True)
            if each and row >= 0
        }
        return Brief(labels, tuple(self.book.classes), self.book.multi_label, *self._aim())

    def _set_aside(self) -> tuple[np.ndarray, np.ndarray]:
        skipped = self.rows(node for node, answer in self.book.answers.items() if not answer)
        return np.array(skipped, np.int64), np.array([self.question.row] if self.question else [], np.int64)

    def _keep_learning(self) -> None:
        """Answers that come during a fit are taken together by the next."""
        history = self.book.history
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self._queued != len(history.steps) or self._closed)
                if self._closed:
                    return
                steps, brief, aside = len(history.steps), self._brief(), self._set_aside()
            queue, failure = [], None
            try:
                result = self.learner.learn(brief, self.result)
                with self.changed:
                    self.result, self._learned = result, steps
                    self._publish()
                queue = self.learner.questions(result, *aside)
            except Exception as error:
                # Answers can still be given and saved, so the page says this and goes on.
                failure = str(error) if isinstance(error, InputError) else repr(error)
            with self.changed:
                news = self.question is None or failure != self.failure
                self._queue, self._queue_for, self.failure = queue, (brief.kind, brief.find), failure
                self._learned = self._queued = steps
                if news:
                    self._publish()
                self.changed.notify_all()
