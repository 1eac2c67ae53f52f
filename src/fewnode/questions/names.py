"""Classes known by name: the nodes that fit a name best stand in for labels, until real ones outvote them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fewnode.core.errors import InputError, some
from fewnode.core.labels import Task
from fewnode.core.prediction import Review
from fewnode.features.guess import Use
from fewnode.methods.model import Fitted, Prepared
from fewnode.questions.matching import Match, match_names
from fewnode.questions.seeds import plain_task, seed_scores, seeded_tasks, trust_in_names

# Seeds are the easy nodes, so a fit to them is too sure of the rest: its logits are scaled by this.
TEMPERING = 0.55
# With this many labels in each class, names have nothing to add.
ENOUGH = 20
_FLOOR = 2e-3


@dataclass(frozen=True, eq=False, repr=False)
class NamedFit(Fitted):
    """`seeded` fits and the fit to the `labelled` nodes alone, whose classes are numbers of the task's.

    `scores` (n, c) chose the seeds. Among the classes that it knows, the labelled fit has the weight `say`.
    """

    scores: np.ndarray
    seeded: list[Fitted]
    labelled: Fitted | None
    say: float
    verdict: Review

    def chances(self, rows: np.ndarray) -> np.ndarray:
        fits = self.seeded or list(filter(None, [self.labelled]))
        chances = np.zeros((len(rows), self.task.labels.n_classes), dtype=np.float32)
        known = np.zeros(chances.shape[1], dtype=bool)
        for fit in fits:
            chances[:, _numbers(fit)] += fit.chances(rows) / len(fits)
            known[_numbers(fit)] = True
        informed = np.ptp(chances[:, known], axis=1) > 0
        if self.seeded:
            logits = TEMPERING * (_log(chances) + self.scores[rows])
            chances[:, known] = _redivided(chances[:, known], logits[:, known])
        if self.seeded and self.labelled is not None:
            own, among = self.labelled.chances(rows), _numbers(self.labelled)
            logits = self.say * _log(own) + (1 - self.say) * _log(chances[:, among])
            chances[:, among] = _redivided(chances[:, among], logits)
        if not known.all() and self.prepared.method.abilities.finds_other_classes:
            # The list of classes is complete, so what is none of the known ones is one of these.
            chances[:, ~known] = (1 - chances.sum(axis=1, keepdims=True)).clip(min=0) / (~known).sum()
        return chances * informed[:, None]

    def review(self) -> Review:
        return self.verdict


def reads_names(task: Task, uses: Iterable[Use]) -> bool:
    """Whether `fit_names` could give anything but the method's own fit."""
    if task.descriptions is None or task.labels.counts.min() >= ENOUGH:
        return False
    return not task.is_plain or any(use.kind in ("text", "tags") for use in uses)


def fit_names(prepared: Prepared, task: Task) -> Fitted:
    """A task whose classes were declared, and whose labels give no node several."""
    labels = task.labels
    has_labels = labels.counts > 0
    match = None if labels.counts.min() >= ENOUGH else match_names(prepared, task)
    trust = 0.0 if match is None else trust_in_names(match, labels)
    if task.is_plain and (match is None or not match.matched.any() or trust < 0.5):
        return prepared.fit_many([task])[0]
    known = has_labels if match is None else has_labels | match.matched
    notes = _notes(task, match, known)
    if known.sum() < 2:
        raise InputError(f"{' '.join(notes)} At least two classes need a label or a name that matches.")
    seeded, scores = [], np.zeros((prepared.graph.n_nodes, labels.n_classes), dtype=np.float32)
    if match is not None and match.matched.any():
        if (kinds := prepared.graph.kinds) is not None and not len(labels) and task.candidates is None:
            task = replace(task, kind=kinds.names[kinds.codes[match.rows[0]]], candidates=match.rows)
        scores = seed_scores(prepared, match, labels, trust)
        seeded = seeded_tasks(prepared, task, match.rows, scores)

    alone = [plain_task(prepared, task, labels.rows, labels.targets)] if has_labels.sum() > 1 else []
    fits = prepared.fit_many([*alone, *seeded])
    labelled = fits.pop(0) if alone else None
    votes = np.sqrt(len(labels) / max(has_labels.sum(), 1))
    say = float(votes / max(votes + trust, 1e-9))
    return NamedFit(prepared, task, None, scores, fits, labelled, say, _review(task, labelled, notes))


def _review(task: Task, labelled: Fitted | None, notes: list[str]) -> Review:
    """The labelled fit's own. It vouches for an accuracy only if it knows every class."""
    if labelled is None:
        return Review(tuple(notes))
    review, numbers = labelled.review(), _numbers(labelled)
    doubtful = {row: numbers[target] for row, target in review.doubtful.items()}
    return Review((*notes, *review.notes), doubtful, review.margin if task.is_plain else None)


def _notes(task: Task, match: Match | None, known: np.ndarray) -> list[str]:
    if task.is_plain:
        return ["The classes' names were matched with the text, and had a say beside the labels."]
    classes = np.fromiter(task.labels.classes, dtype=object)
    if match is None:
        return [
            f"No node has text to match names with, and these classes have no label: {some(classes[~known])}."
        ]
    notes = []
    if known.sum() > 1 and len(named := classes[known & (task.labels.counts == 0)]):
        notes.append(
            f"Found by the {'meaning' if match.by_meaning else 'words'} of their names alone: {some(named)}. "
            "Nothing has checked that: label a few nodes of each class to learn the accuracy."
        )
    if not known.all():
        notes.append(
            "These classes have no label, and their names match nothing in the text: "
            f"{some(classes[~known])}. Describe them in `classes=`."
        )
    if not match.by_meaning:
        notes.append("With `text_model='auto'`, a name also matches texts that say it in other words.")
    return notes


def _numbers(fit: Fitted) -> list[int]:
    return np.array(fit.task.labels.classes).tolist()


def _log(chances: np.ndarray) -> np.ndarray:
    return np.log(chances + _FLOOR)


def _redivided(chances: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Each row's total, shared out as the logits say."""
    return chances.sum(axis=1, keepdims=True) * softmax(logits, axis=1)
