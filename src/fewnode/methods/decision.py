"""From class probabilities to each node's label, confidence and status."""

from dataclasses import replace

import numpy as np

from fewnode.core.labels import Labels, Task
from fewnode.core.prediction import Prediction, Review, Status
from fewnode.methods.contract import Inputs


def decide(inputs: Inputs, rows: np.ndarray, task: Task, chances: np.ndarray, review: Review) -> Prediction:
    """The likeliest class of each row of `chances`, and none for a flat row, which means no evidence."""
    targets = chances.argmax(axis=1)
    confidence = chances[np.arange(len(rows)), targets]
    status = np.full(len(rows), Status.PREDICTED, dtype=np.int8)
    blind = ~(confidence > chances.min(axis=1))
    chances[blind] = 1 / task.labels.n_classes
    targets[blind], confidence[blind], status[blind] = -1, 0, Status.NO_EVIDENCE
    return Prediction(
        inputs.graph.ids, rows, task.labels.classes, targets, confidence, status, chances, review
    )


def with_given(prediction: Prediction, known: Labels) -> Prediction:
    """Write the `known` labels over what was predicted for their nodes, in the prediction's own arrays."""
    numbers = {name: number for number, name in enumerate(prediction.classes)}
    renumber = np.array([numbers.setdefault(name, len(numbers)) for name in known.classes])
    at = np.flatnonzero(np.isin(prediction.rows, known.rows))
    order = np.argsort(known.rows)
    targets = renumber[known.targets[order[np.searchsorted(known.rows, prediction.rows[at], sorter=order)]]]
    prediction.targets[at], prediction.confidence[at], prediction.status[at] = targets, 1, Status.GIVEN
    prediction.probabilities[at] = targets[:, None] == np.arange(prediction.probabilities.shape[1])
    return replace(prediction, classes=tuple(numbers))


def has_evidence(inputs: Inputs, labelled: np.ndarray, rows: np.ndarray, uses_features: bool) -> np.ndarray:
    """Whether a path leads from each of `rows` to a label, or to features that compare with a label's."""
    if uses_features and inputs.features.known[labelled].any() and inputs.features.known[rows].all():
        return np.ones(len(rows), dtype=bool)
    components = inputs.graph.components
    informed = np.zeros(components.max() + 1, dtype=bool)
    informed[components[labelled]] = True
    described = components[inputs.features.known]
    if uses_features and informed[described].any():
        informed[described] = True
    return informed[components[rows]]
