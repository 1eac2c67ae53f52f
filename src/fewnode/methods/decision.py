"""From class probabilities to each node's label, confidence and status."""

from dataclasses import replace

import numpy as np

from fewnode.core import shards
from fewnode.core.labels import Labels, Task
from fewnode.core.prediction import Prediction, Review, Status
from fewnode.methods.contract import Inputs


def decide(inputs: Inputs, rows: np.ndarray, task: Task, chances: np.ndarray, review: Review) -> Prediction:
    """The likeliest class, or set of classes, for each row of `chances`. A flat row means no evidence."""
    targets = chances.argmax(axis=1)
    confidence = chances[np.arange(len(rows)), targets]
    blind = ~(confidence > chances.min(axis=1))
    members = None
    if task.labels.multi_label:
        blind = ~(confidence > 0)
        members, confidence = best_sets(chances)
        members[blind] = False
        targets[~members.any(axis=1)] = -1
    chances[blind], targets[blind], confidence[blind] = task.prior, -1, 0
    status = np.where(blind, Status.NO_EVIDENCE, Status.PREDICTED).astype(np.int8)
    graph, classes = inputs.graph, task.labels.classes
    return Prediction(
        graph.ids, rows, classes, targets, confidence, status, chances, review, members, graph.columns
    )


def best_sets(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the likeliest classes that give the highest expected F1, and that F1.

    The k likeliest have about 2 (p_1 + ... + p_k) / (k + the sum of all p).
    """
    falling = -np.sort(-chances, axis=1)
    hits = falling.cumsum(axis=1)
    f1 = 2 * hits / (np.arange(1, chances.shape[1] + 1, dtype=hits.dtype) + hits[:, -1:])
    return chances >= np.take_along_axis(falling, f1.argmax(axis=1)[:, None], 1), f1.max(axis=1)


def with_given(prediction: Prediction, known: Labels) -> Prediction:
    """Write the `known` labels over what was predicted for their nodes, in the prediction's own arrays."""
    numbers = {name: number for number, name in enumerate(prediction.classes)}
    renumber = [numbers.setdefault(name, len(numbers)) for name in known.classes]
    nodes, membership = known.membership()
    nodes = nodes - shards.first_row()
    at = np.flatnonzero(np.isin(prediction.rows, nodes))
    given = np.zeros((len(at), len(numbers)), dtype=bool)
    given[:, renumber] = membership[np.searchsorted(nodes, prediction.rows[at])]
    prediction.targets[at] = np.where(given.any(axis=1), given.argmax(axis=1), -1)
    prediction.confidence[at], prediction.status[at] = 1, Status.GIVEN
    prediction.probabilities[at] = given[:, : prediction.probabilities.shape[1]]
    if (members := prediction.members) is not None:
        members = np.pad(members, ((0, 0), (0, len(numbers) - members.shape[1])))
        members[at] = given
    return replace(prediction, classes=tuple(numbers), members=members)


def has_evidence(inputs: Inputs, labelled: np.ndarray, rows: np.ndarray, uses_features: bool) -> np.ndarray:
    """Whether a path leads from each of `rows` to a label, or to features that compare with a label's."""
    known = inputs.features.known
    if uses_features and shards.gather(known, labelled).any() and all(shards.each(bool(known[rows].all()))):
        return np.ones(len(rows), dtype=bool)
    components = inputs.graph.components
    informed = np.zeros(components.max() + 1, dtype=bool)
    informed[components[labelled]] = True
    described = components[shards.joined(known)]
    if uses_features and informed[described].any():
        informed[described] = True
    return informed[components[rows + shards.first_row()]]
