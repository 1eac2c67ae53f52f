"""The labels' say in which paths are used. A relation can be coherent, and yet not about the classes."""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np
import torch

from fewnode.core.labels import Labels
from fewnode.methods.auto.relations.paths import Mixture, Path

# Labels are held out in so many folds. More classes than `GROUPS` are spread in that many groups.
FOLDS, GROUPS = 5, 6
# Each fold and group is a column to spread, so past `LARGE` nodes there are fewer, and fewer mixtures.
LARGE, FEWER = 250_000, 3
STEPS, RESTART = 5, 0.1
# The best paths are tried alone and together, up to this many.
MOST_TOGETHER = 4
# The least weight of a path that the labels chose.
LEAST_WEIGHT = 0.3
# They must beat the label-free weights by this share of what luck alone can give a path.
MARGIN = 0.4
# They cannot speak against a path on which less than this share of them reach another label.
REACHED = 0.5
# A path within this many standard errors of the best keeps this part of its weight. A labelling loop asks
# about the very nodes on which the paths in use fail, so those always look poor.
LEAD, HEDGE = 2.5, 0.4


@dataclass(frozen=True, eq=False)
class Choice:
    """For each path: its weight, and its `evidence`, in standard errors above chance."""

    weights: np.ndarray
    evidence: np.ndarray

    @classmethod
    def without_labels(cls, weights: np.ndarray) -> "Choice":
        return cls(weights, np.zeros(len(weights)))


def choose_paths(paths: list[Path], usual: np.ndarray, labels: Labels) -> Choice:
    """The `usual` weights, unless the labels are clearly better predicted along a few of the paths."""
    if len(paths) < 2 or labels.counts.max() < 2:
        return Choice.without_labels(usual)
    alone, reached = np.transpose([cross_validate(Mixture([path], np.ones(1)), labels) for path in paths])
    # Doubling back counts for what it adds to the relation's plain edges.
    plain = {path.first: max(score, 0) for path, score in zip(paths, alone, strict=True) if not path.shared}
    alone -= [plain.get(path.first, 0) * path.doubles_back for path in paths]
    # About the highest score that any of so many paths would get by chance.
    luck = sqrt(2 * log(len(paths)))
    best, bar = usual, cross_validate(Mixture(paths, usual), labels)[0] + MARGIN * luck
    order = np.argsort(-alone, kind="stable")
    together = FEWER if len(paths[0].first.start) > LARGE else MOST_TOGETHER
    for count in range(1, min(together, int((alone > luck).sum())) + 1):
        weights = usual * (reached < REACHED)
        weights[order[:count]] = usual[order[:count]].clip(min=LEAST_WEIGHT)
        evidence = cross_validate(Mixture(paths, weights), labels)[0]
        if evidence > bar:
            best, bar = weights / weights.max(), evidence
    return Choice(np.maximum(best, HEDGE * usual * (alone > alone.max() - LEAD)), alone)


def cross_validate(walk: Mixture, labels: Labels) -> tuple[float, float]:
    """How well personalised PageRank from the other folds points to each label's class, as a z-score.

    A label's scores are standardised over the classes, so by chance its own has mean 0 and variance 1.
    Also gives the share of the labels that another one reaches.
    """
    n_folds, most_groups = (FEWER, FEWER) if len(walk.degrees) > LARGE else (FOLDS, GROUPS)
    n_groups, device = min(labels.n_classes, most_groups), walk.degrees.device
    turns = np.argsort(np.argsort(labels.targets, kind="stable"))
    rows, groups, folds = (
        torch.as_tensor(part, device=device)
        for part in (labels.rows, labels.targets % n_groups, turns % n_folds)
    )
    columns, sources = folds * n_groups + groups, walk.inverse_degrees[rows, 0]
    field = sources.new_zeros(len(walk.degrees), n_folds * n_groups).index_put_((rows, columns), sources)
    for _ in range(STEPS):
        field = (walk @ field).mul_(1 - RESTART).index_put_((rows, columns), sources, accumulate=True)

    others = (folds[:, None] != torch.arange(n_folds, device=device))[..., None]
    linked = torch.bincount(columns[sources > 0], minlength=n_folds * n_groups).view(n_folds, n_groups)
    counts = (linked * others).sum(1)
    scores = (field[rows].view(-1, n_folds, n_groups) * others).sum(1).double() / counts.clamp(min=1)
    scores -= scores.mean(1, keepdim=True)
    scores /= scores.square().mean(1, keepdim=True).sqrt() + 1e-30
    # A class's only label cannot be predicted from the others.
    checked = torch.as_tensor(labels.counts[labels.targets] > 1, device=device)
    own = scores.gather(1, groups[:, None])[checked]
    return float(own.sum()) / sqrt(len(own)), float((own != 0).float().mean())
