"""What there is to say about a prediction, for the terminal and for the page."""

from dataclasses import dataclass

import numpy as np

from fewnode.core import shards
from fewnode.core.prediction import Prediction, Status
from fewnode.methods.model import Fitted
from fewnode.methods.registry import method_name

# The summary speaks of nodes outside the classes from this share on, and names this many groups of them.
NOTABLE_SHARE, MOST_GROUPS = 0.15, 5
# Where one class has more than this share, accuracy says little and a ranking is more use.
DOMINANT_SHARE = 0.7


@dataclass(frozen=True)
class ClassSize:
    """`number` indexes the prediction's classes. `confidence` is the mean over the predicted nodes."""

    number: int
    name: str
    given: int
    predicted: int
    confidence: float


@dataclass(frozen=True)
class Doubt:
    """A given label that the other evidence contradicts."""

    node: str
    given: str
    likely: str


@dataclass(frozen=True)
class Summary:
    """`classes` run from the largest to the smallest. `accuracy` is (low, expected, high)."""

    method: str
    classes: list[ClassSize]
    accuracy: tuple[float, float, float] | None
    outcome: str
    notes: list[str]
    warnings: list[str]
    doubts: list[Doubt]


def summarise(fitted: Fitted, prediction: Prediction) -> Summary:
    method, task, whole = fitted.prepared.method, fitted.task, prediction.of_all_shards()
    name, accuracy = method_name(method), whole.expected_accuracy()
    counts = np.bincount(whole.status, minlength=len(Status))
    basis = f"{len(task.labels.nodes):,} labels" if len(task.labels) else "the names of the classes"
    outcome = f"Classified {_nodes(counts[Status.PREDICTED])} from {basis}, with {name}."
    warnings = []
    if accuracy is not None:
        measure = "F1" if task.labels.multi_label else "accuracy"
        outcome += " Expected {0} {2:.0%} (likely {1:.0%} to {3:.0%}).".format(measure, *accuracy)
        warnings += [] if task.labels.multi_label else _near_guessing(prediction, accuracy)
    if not method.abilities.calibrated:
        warnings.append(
            f"{name} is not calibrated: its confidence ranks the nodes, but is not the chance of being right."
        )
    if counts[Status.NO_EVIDENCE]:
        warnings.append(
            f"No evidence for {_nodes(counts[Status.NO_EVIDENCE])}: no link or feature leads to a label."
        )
    warnings += _unlike_any_class(prediction, counts)
    notes = list(prediction.review.notes)
    if task.kind is not None and len(prediction) < fitted.prepared.graph.n_nodes:
        notes.append(f"Classified the nodes of the kind {task.kind!r}; `kind=` lists another, or all.")
    if counts[Status.OTHER]:
        notes.append(f"Left {_nodes(counts[Status.OTHER])} unlabelled, as probably in none of the classes.")
    if counts[Status.UNCERTAIN]:
        notes.append(f"Left {_nodes(counts[Status.UNCERTAIN])} below the minimum confidence unlabelled.")
    return Summary(name, _class_sizes(whole), accuracy, outcome, notes, warnings, _doubts(fitted, prediction))


def _near_guessing(prediction: Prediction, accuracy: tuple[float, float, float]) -> list[str]:
    low, expected, _ = accuracy
    predicted = prediction.status == Status.PREDICTED
    sums = prediction.probabilities.sum(0, np.float64, where=predicted[:, None])
    shares = shards.total(sums) / shards.total(int(predicted.sum()))
    guess = float(shares.max())
    # Under a fifth of the way from guessing to perfect; among many classes, under twice guessing.
    weak = expected < guess + min(guess, (1 - guess) / 5)
    if not weak and low > guess:
        return []
    remedy = "Label more nodes (`fewnode suggest` picks them), or add features."
    if guess > DOMINANT_SHARE:
        remedy = f"To hunt for a rare class, sort by its chance (`rank=`). {remedy}"
    return [
        f"This {'is' if weak else 'may be'} little better than always answering "
        f"{prediction.classes[shares.argmax()]!r}, which gets about {guess:.0%}. {remedy}"
    ]


def _unlike_any_class(prediction: Prediction, counts: np.ndarray) -> list[str]:
    share = float(shards.mean(prediction.other_chance[prediction.status != Status.GIVEN]))
    if share < NOTABLE_SHARE:
        return []
    text = f"About {share:.0%} of the nodes look like none of the classes, so far as these labels show."
    if groups := prediction.review.unseen[:MOST_GROUPS]:
        nodes = shards.gather(prediction.ids.text, np.array([group.row for group in groups])).to_pylist()
        typical = (f"{node} ({group.share:.0%})" for node, group in zip(nodes, groups, strict=True))
        text += f" Label a typical node of each such group: {', '.join(typical)}."
    if not counts[Status.OTHER]:
        text += " `other=True` leaves such nodes unlabelled; `classes=` says that the list is complete."
    return [text]


def _class_sizes(prediction: Prediction) -> list[ClassSize]:
    places, targets = np.flatnonzero(prediction.targets >= 0), prediction.targets[prediction.targets >= 0]
    if prediction.members is not None:
        places, targets = prediction.members.nonzero()

    def tally(status: Status, weights: np.ndarray | None = None) -> np.ndarray:
        chosen = prediction.status[places] == status
        values = None if weights is None else weights[places[chosen]]
        return np.bincount(targets[chosen], values, minlength=len(prediction.classes))

    given, predicted = tally(Status.GIVEN), tally(Status.PREDICTED)
    confidence = tally(Status.PREDICTED, prediction.confidence) / predicted.clip(min=1)
    sizes = (
        ClassSize(number, str(name), int(given[number]), int(predicted[number]), float(confidence[number]))
        for number, name in enumerate(prediction.classes)
    )
    return sorted(sizes, key=lambda size: (-size.given - size.predicted, size.name))


def _doubts(fitted: Fitted, prediction: Prediction) -> list[Doubt]:
    doubtful, names = prediction.review.doubtful, prediction.classes
    if not doubtful:
        return []
    rows = np.fromiter(doubtful, dtype=np.int64)
    given = shards.gather(lambda own: fitted.predict_rows(own).targets, rows)
    nodes = shards.gather(prediction.ids.text, rows).to_pylist()
    return [
        Doubt(node, str(names[target]), str(names[likely]))
        for likely, node, target in zip(doubtful.values(), nodes, given, strict=True)
    ]


def _nodes(count: int) -> str:
    return "1 node" if count == 1 else f"{count:,} nodes"
