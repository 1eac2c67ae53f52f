"""How well chances rank the nodes and match the outcomes, with 95% intervals over the nodes scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, nan

import numpy as np
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from fewnode.core.errors import InputError
from fewnode.evaluation.statistics import estimate

# Precision is taken at this many nodes, or at a class's size if that is less.
USUAL_TOP = 100
TITLES = {
    "accuracy": "accuracy",
    "auroc": "AUROC",
    "average_precision": "average precision",
    "precision_at_k": "precision at k",
    "brier": "Brier score",
}


@dataclass(frozen=True)
class Measure:
    value: float = nan
    low: float = nan
    high: float = nan

    def __str__(self) -> str:
        return "" if isnan(self.value) else f"{self.value:.3f} ({self.low:.3f} - {self.high:.3f})"


@dataclass(frozen=True)
class Share:
    """A number from 0 to 1 that varies from sample to sample as a share of `trials` does."""

    value: float
    trials: float

    @classmethod
    def mean(cls, shares: Sequence["Share"]) -> "Share":
        # One class's error is another's too: c classes are worth c - 1 that are independent.
        trials = len(shares) * max(len(shares) - 1, 1) / sum(1 / share.trials for share in shares)
        return cls(float(np.mean([share.value for share in shares])), trials)

    def measure(self) -> Measure:
        """With Clopper and Pearson's interval, which holds however few the trials, and at 0 and 1."""
        hits, misses = self.value * self.trials, (1 - self.value) * self.trials
        low = stats.beta.ppf(0.025, hits, misses + 1) if hits > 0 else 0
        high = stats.beta.ppf(0.975, hits + 1, misses) if misses > 0 else 1
        return Measure(self.value, float(low), float(high))


@dataclass(frozen=True)
class Ranking:
    """How well one class's scores put its members first. A measure that the nodes cannot give is absent."""

    k: int
    shares: dict[str, Share]

    @classmethod
    def of(cls, scores: np.ndarray, members: np.ndarray, top: int | None = None) -> "Ranking":
        inside, outside = int(members.sum()), int((~members).sum())
        k = min(top or min(USUAL_TOP, inside) or USUAL_TOP, len(scores))
        shares = {}
        if inside and outside:
            area = float(roc_auc_score(members, scores))
            # Hanley and McNeil's variance, in Newcombe's form, which is the same for either class.
            pairs = (len(scores) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
            shares["auroc"] = Share(area, inside * outside / (1 + pairs))
            # Boyd, Eng and Page's interval, which counts the members alone.
            shares["average_precision"] = Share(float(average_precision_score(members, scores)), inside)
        # Nodes that tie for the last places share them.
        last = np.partition(scores, -k)[-k]
        hits = members[scores > last].sum() + (k - (scores > last).sum()) * members[scores == last].mean()
        return cls(k, shares | {"precision_at_k": Share(float(hits / k), k)})


def check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise InputError(f"`top=` must be at least 1, not {top}.")


def ranking_measures(rankings: Sequence[Ranking]) -> dict[str, Measure]:
    """The mean of each measure over the classes that have it."""
    found = {name: [each.shares[name] for each in rankings if name in each.shares] for name in TITLES}
    return {name: Share.mean(shares).measure() for name, shares in found.items() if shares}


def telling_classes(members: np.ndarray) -> list[int]:
    """Of (nodes, classes): those that have members, or the rarer alone where two split the nodes."""
    sizes = members.sum(axis=0)
    if members.shape[1] == 2 and (members.sum(axis=1) == 1).all() and sizes.all():
        return [int(sizes.argmin())]
    return np.flatnonzero(sizes).tolist()


def brier_score(chances: np.ndarray, members: np.ndarray, multi_label: bool = False) -> Measure:
    """A node's squared error, summed over the classes, (nodes, classes).

    With one class a node, what its chances lack of 1 is the chance of one more class: none of these.
    """
    errors = ((chances - members) ** 2).sum(axis=1)
    if not multi_label:
        errors += ((1 - chances.sum(axis=1)).clip(min=0) - ~members.any(axis=1)) ** 2
    found = estimate(errors)
    return Measure(found.mean, max(found.low, 0.0), found.high)
