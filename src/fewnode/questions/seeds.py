"""Seeds: the nodes that fit a class's name so well that they stand in for its labels."""

import numpy as np
from scipy.special import expit

from fewnode.core.labels import Labels, Task
from fewnode.methods.model import Prepared
from fewnode.questions.matching import Match
from fewnode.questions.views import ScaledViews, sample_of, standardised

# Each fit draws one of these numbers of seeds a class, from the surest of the nodes that fit its name best.
# With few the graph decides where a class ends, and with many the name does.
SEEDS, SUREST = (4, 8, 16, 32), 0.4
# In choosing a class's seeds, its name counts as this many labels.
NAME_AS_LABELS = 8
# A labelled node's score for its own class, above its mean score, where names are of use.
USUAL_LEAD = 0.7
PRIOR_LOGIT = 3


def trust_in_names(match: Match, labels: Labels) -> float:
    """The chance that the names are of use, given how the labelled nodes score for their own classes."""
    scores = match.scores[labels.rows]
    leads = scores[np.arange(len(labels)), labels.targets] - scores.mean(axis=1)
    evidence = USUAL_LEAD * (leads[match.matched[labels.targets]] - USUAL_LEAD / 2).sum()
    return float(expit(PRIOR_LOGIT + evidence))


def seed_scores(prepared: Prepared, match: Match, labels: Labels, trust: float) -> np.ndarray:
    """(n, c): for each class, its name's score and the likeness to its labelled nodes."""
    views = ScaledViews.of(prepared, sample_of(prepared, match.rows)) if len(labels) else None
    if views is None:
        return match.scores
    points = views.at(labels.rows)
    totals = points.new_tensor(labels.targets == np.arange(labels.n_classes)[:, None]) @ points.flatten(1)
    likeness = standardised(views.times(match.rows, totals).cpu().numpy())
    scores = NAME_AS_LABELS * max(trust, 1e-3) * match.scores
    scores[match.rows] = standardised(scores[match.rows] + labels.counts * likeness)
    return scores


def seeded_tasks(prepared: Prepared, task: Task, rows: np.ndarray, scores: np.ndarray) -> list[Task]:
    """The labels, with seeds among `rows` for each class that has few labels and has scores."""
    labels, keys = task.labels, prepared.graph.ids.keys[rows]
    seeded = np.flatnonzero(np.ptp(scores[rows], axis=0))
    scores = np.column_stack([scores[rows][:, seeded], np.full(len(rows), -1e3)])
    best, top = scores.argmax(axis=1), np.partition(scores, -2, axis=1)
    leads = scores - np.where(best[:, None] == np.arange(scores.shape[1]), top[:, -2:-1], top[:, -1:])
    orders = [np.lexsort((keys, -lead)) for lead in leads.T[:-1]]
    given = [each.nodes for each in (labels, task.validation, prepared.base_labels) if each is not None]
    # A class with far fewer seeds than the others have labels would be taken for a rare one.
    usual = len(labels) // max(len(set(labels.targets)), 1)

    def drawn(draw: int, size: int) -> Task:
        size = min(max(size, usual), max(len(rows) // (4 * len(seeded)), 1))
        free, picked, targets = ~np.isin(rows, np.concatenate(given)), [labels.rows], [labels.targets]
        for place, (target, order) in enumerate(zip(seeded, orders, strict=True)):
            surest = order[free[order]][: max(int(SUREST * (best == place).sum()), size)]
            picked.append(sample_of(prepared, rows[surest], max(size - labels.counts[target], 0), draw + 1))
            targets.append(np.full(len(picked[-1]), target))
            free[np.searchsorted(rows, picked[-1])] = False
        return plain_task(prepared, task, np.concatenate(picked), np.concatenate(targets))

    return [drawn(draw, size) for draw, size in enumerate(SEEDS)]


def plain_task(prepared: Prepared, task: Task, rows: np.ndarray, targets: np.ndarray) -> Task:
    """The plain task of these labels. Its classes are numbers of `task`'s."""
    labels = Labels.from_rows(prepared.graph.ids, rows, targets.tolist())
    complete, held = labels.n_classes == task.labels.n_classes, task.validation
    if held is not None:
        kept = np.isin(held.targets, targets)
        held = Labels.from_rows(
            prepared.graph.ids, held.rows[kept], held.targets[kept].tolist(), labels.classes
        )
    candidates = None if task.candidates is None else np.setdiff1d(task.candidates, rows)
    shares = None if task.shares is None else task.shares[np.array(labels.classes)]
    return Task(labels, candidates, held or None, shares, complete, kind=task.kind)
