"""From a graph, a label file and the user's options to a running session."""

from dataclasses import replace
from typing import Any

from fewnode.active.scope import scope_of
from fewnode.active.suggest import NO_ROWS
from fewnode.api import prepare
from fewnode.core.labels import Descriptions
from fewnode.io.dialect import AS_SHOWN, Dialect
from fewnode.labelling.answer_file import AnswerFile
from fewnode.labelling.book import Book
from fewnode.labelling.learner import Learner, table_of
from fewnode.labelling.session import Session
from fewnode.labels.table import LabelTable
from fewnode.methods.tasks import Nodes, Shares


def start_session(
    file: AnswerFile,
    given: LabelTable | None = None,
    *,
    classes: Descriptions | None = None,
    shares: Shares = None,
    multi_label: bool | None = None,
    dialect: Dialect = AS_SHOWN,
    candidates: Nodes = None,
    kind: str | None = None,
    find: str | None = None,
    **options: Any,
) -> Session:
    """Resume from `file`, or begin it. `given` are more labels to start from; `options` go to `prepare`."""
    given = given or LabelTable({})
    # An unknown kind is refused before the history records it.
    scope_of(file.graph, NO_ROWS, kind=kind)
    book = Book(file, multi_label)
    try:
        fresh = not book.history.steps
        book.start(given, [str(name) for name in classes or ()], dialect)
        graph = file.graph
        among = None if candidates is None else graph.ids.rows(candidates, "candidates")
        # Examples of a single class are a search for more.
        if fresh and find is None and len(book.classes) == 1:
            find = book.classes[0]
        wanted = {"kind": kind, "find": find and book.add_class(find)}
        if settings := {name: value for name, value in wanted.items() if value is not None}:
            book.configure(**settings)
        first = replace(table_of(book.answers, book.multi_label), class_columns=file.class_columns)
        learner = Learner(
            lambda table: prepare(graph, given, table, **options), first, among, classes, shares
        )
        return Session(book, learner)
    except BaseException:
        book.history.close()
        raise
