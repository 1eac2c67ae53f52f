"""Random tasks of the kinds that users bring. Each gives a batch, rows to ask about, and their classes."""

import numpy as np
import torch
from loop import suggested
from torch.nn.functional import normalize

from fewnode.methods.auto.batch import Batch
from fewnode.methods.auto.views.catalogue import NAMES

# Answers that are no class of the task: one that is not known or is given, and one of a class without labels.
IGNORED, OTHER = -1, -2
SHOTS = {1: 0.25, 2: 0.08, 3: 0.1, 5: 0.22, 10: 0.1, 20: 0.2, 60: 0.04, 150: 0.01}
MOST_LABELS, MOST_DRAWN, POOL, ASKED = 480, 320, 800, 320
MOST_SUGGESTED_CLASSES = 20
# How often a task has each trait. Typical labels are clear examples of their classes, as people tend to pick.
FAINT, MERGED, ONE_AGAINST_REST, EPISODES = 0.06, 0.05, 0.06, 0.08
MISSING_CLASSES, WRONG_LABELS, TYPICAL = 0.25, 0.08, 0.08
DRAWS = {"equal": 0.56, "random": 0.23, "picked": 0.1, "suggested": 0.11}


def choose(chances, rng):
    return list(chances)[rng.choice(len(chances), p=list(chances.values()))]


def relabelled(views, targets, rng):
    """Now and then, classes that the graph's clusters say less about."""
    chance, n_classes = rng.random(), targets.max() + 1
    if chance < FAINT:
        signal = views.values[:, NAMES.index(rng.choice(["features", "columns"]))].numpy()
        scores = signal @ rng.normal(size=(signal.shape[1], min(n_classes, rng.integers(2, 8))))
        scores = (
            rng.uniform(0, 2) * scores
            + rng.gumbel(size=scores.shape)
            + rng.choice([0.2, 0.5, 2]) * rng.normal(size=scores.shape[1])
        )
        changed = scores.argmax(1)
    elif chance < FAINT + MERGED:
        changed = (rng.permutation(n_classes) % rng.integers(2, max(3, n_classes)))[targets]
    elif chance < FAINT + MERGED + ONE_AGAINST_REST:
        changed = (targets == rng.integers(n_classes)).astype(int)
    else:
        return targets
    changed = np.where(targets < 0, IGNORED, changed)
    return changed if len(members_of(changed)) > 1 else targets


def members_of(targets):
    return [
        rows for target in range(targets.max() + 1) if len(rows := np.flatnonzero(targets == target)) >= 4
    ]


def draw_task(views, targets, rng, size):
    """A batch of `size` tasks, or of more if they are episodes."""
    members = members_of(relabelled(views, targets, rng))
    large = [rows for rows in members if len(rows) >= 25]
    if len(large) >= 2 and rng.random() < EPISODES:
        return episodes(views, large, rng, 4 * size)
    draw = choose(DRAWS, rng)
    if draw == "suggested" and len(members) <= MOST_SUGGESTED_CLASSES:
        rows, truth = suggested_labels(views, members, rng)
        if truth.max() > 0:
            return whole_graph(views, rows, truth, rng)
    return whole_graph(views, *drawn_labels(views, members, draw, rng, size), rng)


def label_counts(sizes, draw, rng):
    """Labels a class: equal, as a random draw gives them, or as a person picks. Some classes get none."""
    labelled = np.ones(len(sizes), dtype=bool)
    if len(sizes) > 2 and rng.random() < MISSING_CLASSES:
        labelled = (
            rng.permutation(len(sizes))
            < np.clip(len(sizes) * rng.uniform(0.45, 0.95), 2, len(sizes) - 1) // 1
        )
    shots = min(choose(SHOTS, rng), MOST_LABELS // labelled.sum())
    counts = shots * labelled
    if draw == "random":
        shares, total = sizes * labelled, int(np.exp(rng.uniform(np.log(12), np.log(MOST_DRAWN))))
        counts = rng.multinomial(max(total, 2 * labelled.sum()), shares / shares.sum())
        # Someone who has met only one class goes on until they find another.
        counts[np.argsort(-shares)[:2]] = counts[np.argsort(-shares)[:2]].clip(1)
    if draw == "picked":
        counts = labelled * max(shots, 2) * (sizes / sizes.mean()) ** rng.choice([0, 0, 0.5])
        counts = np.ceil(counts * np.exp(rng.uniform(0.1, 0.7) * rng.normal(size=len(sizes)))).astype(int)
    return np.minimum(counts, sizes // 2)


def truth_of(n_nodes, members, labelled):
    """Each node's answer, where only the classes that are `labelled` have a number."""
    truth = np.full(n_nodes, IGNORED)
    for own, has_labels, target in zip(members, labelled, np.cumsum(labelled) - 1, strict=True):
        truth[own] = target if has_labels else OTHER
    return truth


def drawn_labels(views, members, draw, rng, size):
    """Rows (size, l), and the answers."""
    counts = label_counts(np.array([len(rows) for rows in members]), draw, rng)
    by_degree = draw == "picked" and rng.random() < 0.4
    typicality = rng.uniform(2, 8) * (rng.random() < TYPICAL)
    drawn = []
    for rows, count in zip(members, counts, strict=True):
        favour = 1 + by_degree * views.degrees[rows].double()
        if typicality:
            points = views.values[rows, NAMES.index("diffused")]
            favour *= (typicality * points @ normalize(points.sum(0), dim=0)).exp()
        keys = favour.log().numpy() + rng.gumbel(size=(size, len(rows)))
        drawn.append(rows[np.argsort(-keys)[:, :count]])
    return np.hstack(drawn), truth_of(views.n_nodes, members, counts > 0)


def suggested_labels(views, members, rng):
    count = min(len(members) * rng.choice([2, 3, 4, 6, 10, 15, 25]), MOST_DRAWN // 2)
    rows = suggested(views, truth_of(views.n_nodes, members, np.ones(len(members), bool)), count, rng)
    return rows[None], truth_of(views.n_nodes, members, [np.isin(rows, own).any() for own in members])


def whole_graph(views, rows, truth, rng):
    given = truth[rows]
    if np.median(np.bincount(given[0])) >= 3 and rng.random() < WRONG_LABELS:
        for labels in given:
            swapped = rng.permutation(len(labels))[: max(2, len(labels) // 7)]
            labels[swapped] = labels[rng.permutation(swapped)]

    pool = rng.permutation(np.flatnonzero(truth != IGNORED))[:POOL]
    answers = np.stack([np.where(np.isin(pool[:ASKED], own), IGNORED, truth[pool[:ASKED]]) for own in rows])
    rows, given, pool, answers = map(torch.tensor, (rows, given, pool, answers))
    return Batch(views, rows, given, pool, whole_graph=np.mean(truth != IGNORED) > 0.9), pool[:ASKED], answers


def episodes(views, members, rng, size):
    """A few classes among others, with balanced or skewed queries, judged jointly or each alone."""
    ways, shots = min(len(members), rng.choice([2, 2, 5])), rng.choice([1, 1, 3, 5])
    skewed, drawn = rng.random() < 0.3, []
    for _ in range(size):
        chosen = np.stack([rng.permutation(members[i])[:25] for i in rng.permutation(len(members))[:ways]])
        classes = np.arange(ways).repeat(20)
        kept = np.flatnonzero(np.arange(20 * ways) % 2)
        if skewed:
            chances = (rng.dirichlet(np.ones(ways)) + 0.01)[classes]
            kept = rng.choice(len(classes), 10 * ways, replace=False, p=chances / chances.sum())
        support = chosen[:, :shots].flatten(), np.arange(ways).repeat(shots)
        drawn.append((*support, chosen[:, 5:].flatten()[kept], classes[kept]))
    rows, given, asked, answers = (torch.tensor(np.stack(part)) for part in zip(*drawn, strict=True))
    pool = asked if rng.random() < 0.65 else asked[:, :0]
    return Batch(views, rows, given, pool, whole_graph=False), asked, answers
