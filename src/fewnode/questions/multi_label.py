"""Several classes a node: the method's own fits and a ridge on its views, mixed and calibrated by class.

Shapes: c classes, l labelled nodes, r rows asked about, m members of the mix.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fewnode.core.labels import Labels, Task
from fewnode.core.prediction import Review
from fewnode.methods.decision import has_evidence
from fewnode.methods.model import Fitted, Prepared
from fewnode.ops.noise import scramble
from fewnode.ops.sparse import SparseMatrix, normalize_rows
from fewnode.questions.matching import Match, match_names
from fewnode.questions.regression import logistic, ridge_over_views
from fewnode.questions.shares import estimate_shares, shift_to_shares
from fewnode.questions.views import ROWS_AT_ONCE, ScaledViews, sample_of

FOLDS = 4
WHITENING = 0.5
# Chances below this share of an even one all count as "no".
FLOOR = 0.05
# The mix before the labels have had their say: of the method's fits alone, or of those and `_Ridge.members`.
LONE_PRIOR, PRIOR = (0.7,), (0.25, 0.6, 0.05, 0.05)
NAMES_PRIOR = 0.6
# How firmly all classes' weights are held to that, and each class's to theirs.
SHARED_PRECISION, OWN_PRECISION = 60.0, 40.0


@dataclass(frozen=True, eq=False)
class _Folds:
    """Fits of the method that each see one class of each labelled node, and lack a quarter of the nodes."""

    fits: list[Fitted]
    n_classes: int

    @classmethod
    def fit(cls, prepared: Prepared, task: Task, rows: np.ndarray, truth: np.ndarray) -> "_Folds":
        ids, n_classes, tasks = prepared.graph.ids, truth.shape[1], []
        for fold in range(FOLDS):
            kept = np.arange(len(rows)) % FOLDS != fold
            shown = _one_class_each(truth[kept], scramble(ids.keys[rows[kept]], prepared.method.seed + fold))
            if len(set(shown)) > 1:
                labels = Labels.from_rows(ids, rows[kept], shown)
                tasks.append(Task(labels, task.candidates, complete=True, kind=task.kind))
        return cls(prepared.fit_many(tasks), n_classes)

    def log_chances(self, rows: np.ndarray, unseen: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """(c, r), from the fits that know the class and, if `unseen`, lack the node; and how many do."""
        total, count = np.zeros((2, self.n_classes + 1, len(rows)), dtype=np.float32)
        for fit in self.fits:
            labels = fit.task.labels
            counted = ~np.isin(rows, labels.rows) if unseen else True
            total[np.array(labels.classes)] += fit.chances(rows).T * counted
            count[np.array(labels.classes)] += counted
        return np.log(total / count.clip(min=1) + FLOOR / self.n_classes)[:-1], count[:-1]


def _one_class_each(truth: np.ndarray, keys: np.ndarray) -> list[int]:
    """One of each node's classes, drawn in favour of the rare ones; or c, for a node that has none."""
    n_classes = truth.shape[1]
    odds = np.cumsum(truth / truth.sum(0).clip(min=1), axis=1)
    return (odds <= keys[:, None] / 2**64 * odds[:, -1:]).sum(1).clip(max=n_classes).tolist()


@dataclass(frozen=True, eq=False)
class _Ridge:
    """`left_out` and `errors` are (c, l), at the labelled `rows`. `together` (c, c) are correlations."""

    views: ScaledViews
    rows: np.ndarray
    weights: Tensor
    left_out: Tensor
    errors: Tensor
    together: Tensor

    @classmethod
    def fit(cls, views: ScaledViews, rows: np.ndarray, truth: Tensor) -> "_Ridge":
        targets = (truth - truth.mean(1, keepdim=True)) / (truth.std(1, keepdim=True, correction=0) + 1e-6)
        weights, left_out = ridge_over_views(views.at(rows), targets)
        together = (targets @ targets.T / len(rows)).fill_diagonal_(0)
        return cls(views, rows, weights, left_out, targets - left_out, together)

    def members(self, rows: np.ndarray, unseen: bool) -> list[Tensor]:
        """Each (c, r): the class's score, those of the classes that go with it, and its errors next door."""
        scores = self.left_out if unseen else self.views.times(rows, self.weights).T
        to_labels = normalize_rows(self.views.prepared.graph.undirected[rows])[:, self.rows]
        nearby = SparseMatrix.from_scipy(to_labels, scores.device) @ self.errors.T
        return [scores, self.together @ scores, nearby.T]


@dataclass(frozen=True, eq=False)
class _Members:
    """What is mixed. `centre` (c, 1) is the folds' mean over the graph; `scale` (c, 1) that of the ridge."""

    folds: _Folds
    ridge: _Ridge | None
    names: Match | None
    centre: Tensor
    scale: Tensor

    @property
    def prior(self) -> Tensor:
        prior = LONE_PRIOR if self.ridge is None else PRIOR
        return self.centre.new_tensor([*prior, *[NAMES_PRIOR] * (self.names is not None)])

    def at(self, rows: np.ndarray, unseen: bool = False) -> Tensor:
        """(c, r, m), the last a constant. If `unseen`, `rows` are the labelled ones, each held out."""
        logs, count = (self.centre.new_tensor(each) for each in self.folds.log_chances(rows, unseen))
        members = [(logs - self.centre) * (count > 0)]
        if self.ridge is not None:
            members += [(each / self.scale).asinh() for each in self.ridge.members(rows, unseen)]
        if self.names is not None:
            members.append(logs.new_tensor(self.names.scores[rows].T).asinh())
        return pad(torch.stack(members, 2), (0, 1), value=1)


@dataclass(frozen=True, eq=False, repr=False)
class MultiLabelFit(Fitted):
    """Class c has the logit `members.at(rows)[c] @ weights[c]`."""

    members: _Members
    weights: Tensor
    verdict: Review

    def chances(self, rows: np.ndarray) -> np.ndarray:
        blocks = np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)
        logits = torch.cat([_logits(self.members.at(block), self.weights) for block in blocks], 1)
        chances = logits.sigmoid().T.cpu().numpy()
        uses_features = self.prepared.method.abilities.uses_features
        chances[~has_evidence(self.prepared.inputs, self.task.labels.nodes, rows, uses_features)] = 0
        return chances

    def review(self) -> Review:
        return self.verdict


def fit_multi_label(prepared: Prepared, task: Task) -> MultiLabelFit:
    labelled, membership = task.labels.membership()
    rows = sample_of(prepared, labelled, len(labelled))
    membership = membership[np.searchsorted(labelled, rows)]
    truth = torch.as_tensor(membership.T, dtype=torch.float32, device=prepared.inputs.device)
    candidates = task.candidate_rows(prepared.graph.n_nodes)
    sample = sample_of(prepared, candidates if len(candidates) > len(rows) else np.union1d(candidates, rows))

    folds = _Folds.fit(prepared, task, rows, membership)
    views = ScaledViews.of(prepared, sample, WHITENING)
    ridge = None if views is None else _Ridge.fit(views, rows, truth)
    centre = truth.new_tensor(folds.log_chances(sample)[0]).mean(1, keepdim=True)
    scale = torch.ones_like(centre)
    if ridge is not None:
        scale = ridge.views.times(sample, ridge.weights).std(0, correction=0)[:, None] + 1e-6
    names = None if task.descriptions is None else match_names(prepared, task)
    members = _Members(folds, ridge, names, centre, scale)

    held_out = members.at(rows, unseen=True)
    weights = _mix(held_out, truth, members.prior)
    logits = _logits(members.at(sample), weights)
    shares = estimate_shares(_logits(held_out, weights).sigmoid(), truth, logits.sigmoid())
    weights[:, -1] += shift_to_shares(logits, shares)
    return MultiLabelFit(prepared, task, None, members, weights, Review())


def _mix(held_out: Tensor, truth: Tensor, prior: Tensor) -> Tensor:
    """Weights (c, m): a logistic regression for all classes, then one for each that is held to it."""
    base_rate = ((truth.sum(1, keepdim=True) + 0.5) / (truth.shape[1] + 1)).logit().expand_as(truth)

    def precision(of_members: float) -> Tensor:
        return pad(torch.full_like(prior, of_members), (0, 1), value=1)

    pooled = held_out.flatten(0, 1), truth.flatten(), base_rate.flatten()
    shared = logistic(*pooled, pad(prior, (0, 1)), precision(SHARED_PRECISION))
    weights = logistic(held_out, truth, base_rate, shared, precision(OWN_PRECISION))
    # Few labels can make a member look worse than nothing, which no member is.
    weights[:, :-1].clamp_(min=0)
    weights[:, -1] += base_rate[:, 0]
    return weights


def _logits(members: Tensor, weights: Tensor) -> Tensor:
    return (members @ weights[..., None])[..., 0]
