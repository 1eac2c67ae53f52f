"""The one-call functions. Each keeps the classes out of the features before a method sees the graph."""

from collections.abc import Hashable
from typing import Any

from fewnode.core.errors import InputError
from fewnode.core.graph import Graph
from fewnode.core.labels import LabelMapping, Labels, Task
from fewnode.core.prediction import Prediction
from fewnode.labels.leaks import hide_labels
from fewnode.labels.merge import as_table
from fewnode.labels.table import LabelTable, labels_from_column
from fewnode.methods.model import Fitted, Nodes, Prepared
from fewnode.methods.registry import make_method

MOST_SHOTS = 5

# {node: class}, a pandas Series, what `read_labels` returns, or the name of a node column.
LabelSource = LabelMapping | str | None


def classify(graph: Graph, labels: LabelSource, *, min_confidence: float = 0, **options: Any) -> Prediction:
    """A class and a confidence for every node. `options` are those of `fit`.

    >>> fewnode.classify(graph, {"P0069": "Theory", "P0110": "Planning"}).to_frame()
    """
    return fit(graph, labels, **options).predict().with_min_confidence(min_confidence)


def fit(
    graph: Graph,
    labels: LabelSource,
    *,
    method: str = "auto",
    candidates: Nodes = None,
    base_labels: LabelSource = None,
    validation: LabelSource = None,
    text_model: str | None = None,
    keep_spelling: bool = False,
    **settings: Any,
) -> Fitted:
    """Prepare `method` with its `settings` and fit it: a model to predict with, explain, report or save.

    `labels` is `{node: class}`, a pandas Series, or the name of a node column that is blank where the
    class is unknown. Classes that differ only in case or surrounding spaces are one, unless `keep_spelling`.
    """
    chosen = make_method(method, **settings)
    given, base, held = (_table(graph, each, keep_spelling) for each in (labels, base_labels, validation))
    ways, shots = task_shape(graph, given.labels)
    graph = hide_labels(graph, given, base, held)
    prepared = chosen.prepare(graph, base_labels=base.labels, ways=ways, shots=shots, text_model=text_model)
    return prepared.fit(given.labels, candidates=candidates, validation=held.labels)


def suggest(
    graph: Graph,
    labels: LabelSource = None,
    count: int = 20,
    *,
    candidates: Nodes = None,
    method: str = "auto",
    text_model: str | None = None,
    **settings: Any,
) -> list[Hashable]:
    """The ids of `count` unlabelled nodes that are most worth labelling, the most useful first."""
    given = _table(graph, labels, keep_spelling=False)
    prepared = make_method(method, **settings).prepare(hide_labels(graph, given), text_model=text_model)
    return suggest_with(prepared, given.labels, count, candidates)


def suggest_with(prepared: Prepared, labels: LabelMapping, count: int, candidates: Nodes) -> list[Hashable]:
    from fewnode.active.suggest import suggest_rows

    ids = prepared.graph.ids
    among = None if candidates is None else ids.rows(candidates, "candidates")
    return ids.values(suggest_rows(prepared, Labels.from_mapping(ids, labels) or None, count, among)).tolist()


def task_shape(graph: Graph, labels: LabelMapping) -> tuple[int, int]:
    """The ways and shots to rehearse on base labels. Raises early if `labels` make no task."""
    counts = Task(Labels.from_mapping(graph.ids, labels)).labels.counts
    return len(counts), min(int(counts.min()), MOST_SHOTS)


def _table(graph: Graph, labels: LabelSource, keep_spelling: bool) -> LabelTable:
    if not isinstance(graph, Graph):
        raise InputError(
            f"Expected a fewnode.Graph, not a {type(graph).__module__}.{type(graph).__name__}. Make one with "
            "read_graph, or with Graph.from_frames, from_arrays, from_networkx or from_pyg."
        )
    if isinstance(labels, str):
        return labels_from_column(graph, labels, keep_spelling=keep_spelling)
    return as_table(labels, keep_spelling)
