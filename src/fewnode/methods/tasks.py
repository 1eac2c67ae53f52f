"""From a user's labels, candidates, classes and shares to a checked `Task`."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np

from fewnode.core.errors import InputError, some
from fewnode.core.labels import Descriptions, LabelMapping, Labels, Task, class_number
from fewnode.tables.graph import Graph

Nodes = Iterable[Hashable] | None
Classes = Descriptions | Iterable[Hashable] | None
Shares = Mapping[Hashable, float] | str | None

# Typed shares are rounded: 0.33 three times is the whole graph.
_ROUNDING = 0.011


def make_task(
    graph: Graph,
    labels: LabelMapping,
    base: Labels | None = None,
    *,
    candidates: Nodes = None,
    validation: LabelMapping | None = None,
    classes: Classes = None,
    shares: Shares = None,
) -> Task:
    """`base` labels are of other classes. The other arguments are those of `fewnode.fit`."""
    given, descriptions = Labels.from_mapping(graph.ids, labels), None
    if classes is not None:
        given, descriptions = _with_declared(given, classes)
    held = None
    if validation is not None:
        held = Labels.from_mapping(graph.ids, validation, "validation labels", given.classes) or None
    if given.multi_label and (held or base or shares is not None):
        raise InputError(
            "With several classes a node, leave out `validation=`, `base_labels=` and `shares=`."
        )
    taken = given.nodes
    if base is not None:
        _check_agrees_with_base(graph, given, base)
        taken = np.concatenate([taken, base.rows])
    among = None if candidates is None else graph.ids.rows(candidates, "candidates")
    kind, among = _within_kind(graph, given, among)
    if among is not None or base is not None:
        among = np.setdiff1d(np.arange(graph.n_nodes) if among is None else among, taken)
    complete = classes is not None or candidates is not None
    task = Task(given, among, held, None, complete, descriptions, kind)
    return task if shares is None else _with_shares(task, shares)


def is_of_kind(graph: Graph, kind: str | None) -> np.ndarray:
    names = () if graph.kinds is None else graph.kinds.names
    folded = [name.casefold() for name in names]
    if graph.kinds is None or str(kind).casefold() not in folded:
        choice = f"Choose from {some(names, 20)}" if names else "It has one kind: see `node_type_column=`"
        raise InputError(f"The graph has no nodes of the kind {kind!r}. {choice}.")
    return graph.kinds.codes == folded.index(str(kind).casefold())


def _with_declared(given: Labels, classes: Descriptions | Iterable[Hashable]) -> tuple[Labels, Descriptions]:
    """The labels with the declared classes that they lack, and each class's description."""
    declared = dict(classes) if isinstance(classes, Mapping) else dict.fromkeys(classes)
    names = list(declared)
    try:
        listed = {name: names[class_number(names, name)] for name in given.classes}
    except InputError as error:
        raise InputError(f"A label is not in `classes=`. {error} Correct it, or add its class.") from None
    listed |= {name: name for name in sorted(names, key=str) if name not in listed.values()}
    return replace(given, classes=tuple(listed)), {name: declared[entry] for name, entry in listed.items()}


def _within_kind(
    graph: Graph, given: Labels, among: np.ndarray | None
) -> tuple[str | None, np.ndarray | None]:
    """The one kind of node that the labels lie on, and the candidates to fit with."""
    if graph.kinds is None or len(labelled := graph.kinds.among(given.nodes)) != 1:
        return None, among
    kind, of_kind = graph.kinds.names[labelled[0]], graph.kinds.codes == labelled[0]
    if among is None or (len(among) and not of_kind[among].any()):
        # Nodes of another kind can be asked about, but the classes are learned on the labelled one.
        return kind, np.flatnonzero(of_kind)
    return kind if of_kind[among].all() else None, among


def _with_shares(task: Task, shares: Mapping[Hashable, float] | str) -> Task:
    labels = task.labels
    if isinstance(shares, str):
        if shares not in ("labels", "equal"):
            raise InputError(
                f"`shares=` takes 'labels', 'equal' or a share for some classes, not {shares!r}."
            )
        if shares == "labels" and not labels.counts.all():
            raise InputError("`shares='labels'` needs a label in every class. Label more nodes.")
        weights = labels.counts if shares == "labels" else np.ones(labels.n_classes)
        return replace(task, shares=weights / weights.sum(), complete=True)
    known = np.full(labels.n_classes, np.nan)
    for name, share in shares.items():
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise InputError(f"The share of {name!r} (`shares=`) must be between 0 and 1, not {share!r}.")
        known[class_number(labels.classes, name)] = share
    total, every = float(np.nansum(known)), not np.isnan(known).any()
    if every and abs(total - 1) <= _ROUNDING:
        return replace(task, shares=known / total, complete=True)
    if total >= 1 or (every and task.complete):
        wanted = "1" if every else "less than 1, to leave room for the other classes"
        raise InputError(f"The `shares=` add up to {total:g}, but must add up to {wanted}.")
    return replace(task, shares=known)


def _check_agrees_with_base(graph: Graph, given: Labels, base: Labels) -> None:
    rows, here, there = np.intersect1d(given.rows, base.rows, return_indices=True)
    pairs = zip(rows, given.targets[here], base.targets[there], strict=True)
    if clashes := [row for row, a, b in pairs if given.classes[a] != base.classes[b]]:
        raise InputError(
            "These nodes have one class in the labels and another in the base labels: "
            f"{some(graph.ids.values(np.array(clashes)).tolist())}. Keep one."
        )
