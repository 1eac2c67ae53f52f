"""Random tasks of the kinds that users bring. Each gives a batch, rows to ask about, and their classes."""

import numpy as np
import torch

from fewnode.methods.auto.batch import Batch
from fewnode.methods.auto.views.catalogue import NAMES

SHOTS = {1: 0.27, 2: 0.07, 3: 0.08, 5: 0.24, 10: 0.08, 20: 0.22, 60: 0.04}
MOST_LABELS = 300
FAINT = 0.07


def faint(views, targets, rng):
    """Classes that the graph's clusters say little about: noise, and a cut in a random direction."""
    n_classes = min(targets.max() + 1, rng.integers(2, 8))
    signal = views.values[:, rng.choice([NAMES.index("features"), NAMES.index("columns")])].numpy()
    scores = signal @ rng.normal(size=(signal.shape[1], n_classes))
    scores = rng.uniform(0, 2) * scores + rng.gumbel(size=scores.shape) + 0.5 * rng.normal(size=n_classes)
    changed = scores.argmax(1)
    return changed if np.bincount(changed, minlength=n_classes).min() >= 4 else targets


def draw_task(views, targets, rng):
    if rng.random() < FAINT:
        targets = faint(views, targets, rng)
    members = [
        rows for target in range(targets.max() + 1) if len(rows := np.flatnonzero(targets == target)) >= 4
    ]
    large = [rows for rows in members if len(rows) >= 25]
    if len(large) >= 2 and rng.random() < 0.2:
        return episodes(views, large, rng)
    return whole_graph(views, members, rng)


def whole_graph(views, members, rng, size=2):
    """Equal or unequal label counts; sometimes of well-linked nodes; sometimes a few wrong."""
    shots = min(rng.choice(list(SHOTS), p=list(SHOTS.values())), MOST_LABELS // len(members))
    sizes = np.array([len(rows) for rows in members])
    counts = np.full(len(members), shots)
    uneven = rng.random() < 0.3
    if uneven:
        shares = sizes / sizes.sum() if rng.random() < 0.7 else rng.dirichlet(np.full(len(members), 2))
        counts = rng.multinomial(max(shots, 2) * len(members), shares)
    counts = np.clip(counts, 1, sizes // 2)
    favour = np.ones(len(views.values))
    if uneven and shots <= 5 and rng.random() < 0.5:
        favour += views.degrees.numpy()

    def pick(rows, count):
        return rng.choice(rows, count, replace=False, p=favour[rows] / favour[rows].sum())

    rows = np.stack([np.concatenate(list(map(pick, members, counts))) for _ in range(size)])
    truth = np.full(len(views.values), -1)
    for target, own in enumerate(members):
        truth[own] = target
    given = truth[rows]
    if shots >= 3 and rng.random() < 0.15:
        for labels in given:
            swapped = rng.permutation(len(labels))[: max(2, len(labels) // 7)]
            labels[swapped] = labels[rng.permutation(swapped)]

    pool = rng.permutation(len(truth))[:900]
    asked = pool[truth[pool] >= 0][:300]
    answers = np.stack([np.where(np.isin(asked, own), -1, truth[asked]) for own in rows])
    rows, given, pool, asked, answers = map(torch.tensor, (rows, given, pool, asked, answers))
    return Batch(views, rows, given, pool, closed=True), asked, answers


def episodes(views, members, rng, size=12):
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
    return (
        Batch(views, rows, given, asked if rng.random() < 0.65 else asked[:, :0], closed=False),
        asked,
        answers,
    )
