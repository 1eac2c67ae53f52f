"""The one path from a graph and labels to a model. It keeps the classes out of the features."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from fewnode import questions
from fewnode.core.errors import InputError, some
from fewnode.core.labels import LabelMapping
from fewnode.core.prediction import Prediction
from fewnode.core.progress import announce
from fewnode.labels.classes import ClassSource, read_classes
from fewnode.labels.leaks import hide_labels
from fewnode.labels.merge import as_table
from fewnode.labels.table import LabelTable, labels_from_column
from fewnode.methods.base import Method
from fewnode.methods.model import Fitted, Prepared
from fewnode.methods.registry import make_method
from fewnode.methods.tasks import Nodes, Shares, make_task
from fewnode.tables.graph import Graph

if TYPE_CHECKING:
    import pandas as pd

    from fewnode.storage import SavedModel

# The episodes that a method rehearses on base labels have at most this many labels a class.
MOST_SHOTS = 5

# {node: class}, a pandas Series, what `read_labels` returns, or the name of a node column.
LabelSource = LabelMapping | str | None


def classify(
    graph: Graph | Prepared,
    labels: LabelSource = None,
    *,
    kind: str | None = None,
    other: bool = False,
    min_confidence: float = 0,
    **options: Any,
) -> Prediction:
    """A class and a confidence for every node of the labelled `kind`. `options` are those of `fit`.

    >>> fewnode.classify(graph, {"P0069": "Theory", "P0110": "Planning"}).to_frame()
    """
    return fit(graph, labels, **options).decide(kind=kind, other=other, min_confidence=min_confidence)


def fit(
    graph: Graph | Prepared,
    labels: LabelSource = None,
    *,
    classes: ClassSource | None = None,
    shares: Shares = None,
    candidates: Nodes = None,
    base_labels: LabelSource = None,
    validation: LabelSource = None,
    keep_spelling: bool = False,
    multi_label: bool | None = None,
    **options: Any,
) -> Fitted:
    """Prepare a method, unless given a prepared one, and fit it: a model to predict with, explain or save.

    `labels` is `{node: class}`, `{node: [classes]}`, a pandas Series, or the name of a node column that is
    blank where the class is unknown. Classes that differ only in case or surrounding spaces are one, unless
    `keep_spelling`. `classes` is the complete list, or `{class: description}`; these need no label.
    `shares` are `{class: share}`, "labels" or "equal". `options` are those of `prepare`.
    """
    classes = None if classes is None else read_classes(classes)
    given = _table(graph, labels, keep_spelling=keep_spelling, multi_label=multi_label, classes=classes)
    held = _table(graph, validation, keep_spelling=keep_spelling)
    if base_labels is not None:
        options["base_labels"] = _table(graph, base_labels, keep_spelling=keep_spelling)
    candidates = candidates if candidates is None or isinstance(candidates, str) else list(candidates)
    asked: dict[str, Any] = {
        "candidates": candidates,
        "validation": held,
        "classes": classes,
        "shares": shares,
    }
    if not isinstance(graph, Prepared):
        try:
            # A task that will be refused is refused before the slow work.
            counts = make_task(_checked(graph).named_like(given), given, **asked).labels.counts
        except InputError:
            # How the labels were read may be the cause.
            announce(given.notes)
            raise
        options = {"ways": max(len(counts), 2), "shots": int(counts.min().clip(1, MOST_SHOTS))} | options
    prepared = _prepared(graph, given, held, **options)
    return questions.answer(prepared, prepared.task(given, **asked))


def prepare(
    graph: Graph,
    *labels: LabelSource,
    method: "str | Method | SavedModel" = "auto",
    base_labels: LabelSource = None,
    base_validation: LabelSource = None,
    ways: int | None = None,
    shots: int | None = None,
    text_model: str | None = None,
    **settings: Any,
) -> Prepared:
    """Do the label-free work of `method` with its `settings`, or take it from a saved model.

    Nothing is learned from `labels`: they only keep the columns that hold them out of the features.
    """
    *tables, base, held = (_table(graph, each) for each in (*labels, base_labels, base_validation))
    graph = _checked(graph).named_like(node for table in (*tables, base) for node in table)
    chosen = make_method(method, **settings) if isinstance(method, str) else method
    if isinstance(chosen, Method):
        graph = hide_labels(graph, *tables, base, held)
        announce(graph.notes)
        prepared = chosen.prepare(
            graph,
            base_labels=base.labels,
            validation_labels=held.labels,
            ways=ways,
            shots=shots,
            text_model=text_model,
        )
    else:
        prepared = chosen.prepared(graph, [*tables, base], base.labels)
        announce(prepared.graph.notes)
    announce(prepared.inputs.features.notes)
    return prepared


def find(
    graph: Graph | Prepared,
    like: Iterable[Hashable],
    unlike: Iterable[Hashable] = (),
    *,
    candidates: Nodes = None,
    top: int | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """The other nodes, the most `like` these first: columns node, rank, score and reason."""
    return rank(graph, like, unlike, candidates=candidates, **options).head(top).to_frame()


def rank(
    graph: Graph | Prepared,
    like: Iterable[Hashable],
    unlike: Iterable[Hashable] = (),
    *,
    candidates: Nodes = None,
    **options: Any,
) -> questions.Ranking:
    """What `find` makes its table of."""
    like = [like] if isinstance(like, str) else list(like)
    if not isinstance(graph, Prepared):
        graph = _checked(graph).named_like(like)
        # A saved model's columns are settled.
        if isinstance(options.get("method", "auto"), str | Method):
            graph = questions.hide_markers(graph, like)
    prepared = _prepared(graph, **options)
    among = None if candidates is None else prepared.rows(candidates, "candidates")
    examples, counter_examples = prepared.rows(like, "examples"), prepared.rows(unlike, "counter-examples")
    questions.refuse_markers(prepared, examples)
    return questions.find(prepared, examples, counter_examples, among)


def suggest(
    graph: Graph | Prepared,
    labels: LabelSource = None,
    count: int = 20,
    *,
    candidates: Nodes = None,
    kind: str | None = None,
    **options: Any,
) -> list[Hashable]:
    """The ids of `count` unlabelled nodes that are most worth labelling, the most useful first."""
    from fewnode.active.suggest import suggest_next

    given = _table(graph, labels)
    prepared = _prepared(graph, given, **options)
    return prepared.graph.ids.values(suggest_next(prepared, given, count, candidates, kind)[0]).tolist()


def _prepared(graph: Graph | Prepared, *labels: LabelTable, **options: Any) -> Prepared:
    if not isinstance(graph, Prepared):
        return prepare(graph, *labels, **options)
    if options:
        raise InputError(f"This model is prepared already. Give {some(options)} to `prepare`.")
    return graph


def _checked(graph: Graph) -> Graph:
    if not isinstance(graph, Graph):
        raise InputError(
            f"Expected a fewnode.Graph, not a {type(graph).__module__}.{type(graph).__name__}. Make one with "
            "read_graph, or with Graph.from_frames, from_arrays, from_networkx or from_pyg."
        )
    return graph


def _table(graph: Graph | Prepared, labels: LabelSource, **reading: Any) -> LabelTable:
    if not isinstance(labels, str):
        return as_table(labels, **reading)
    return labels_from_column(
        graph.graph if isinstance(graph, Prepared) else _checked(graph), labels, **reading
    )
